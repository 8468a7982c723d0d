//! Resolves `use` items, and reports the paths that lead nowhere.

use super::{Def, Definitions, Meaning, Namespace};
use crate::kir::syntax::tree::{Ident, ItemKind, OUTSIDE};
use crate::kir::{limits, numbers};

impl<'a> Definitions<'a> {
    /// An import may need others, so they are tried in rounds until none can be added.
    pub(super) fn import_all(&mut self, mut imports: Vec<Def>) {
        let is_too_deep = (0..limits::IMPORT_CHAIN).all(|_| {
            let before = imports.len();
            imports.retain(|&import| self.import(import).is_err());
            imports.len() < before
        });
        if is_too_deep && let Some(&first) = imports.first() {
            let message = format!(
                "imports need one another deeper than the limit of {}",
                limits::IMPORT_CHAIN
            );
            self.errors.add(
                self[first].item.name.span,
                message,
                "import the item from where it is declared",
            );
            return imports.into_iter().for_each(|import| self.declare_unknown(import));
        }
        for import in imports {
            if let Err((owner, name)) = self.import(import) {
                self.report_missing(self[import].scope, owner.as_ref(), name);
                self.declare_unknown(import);
            }
        }
    }

    /// If that fails, gives the name that is missing, and what it was looked for in.
    fn import(&mut self, def: Def) -> Result<(), (Option<Meaning>, &'a Ident)> {
        let (item, scope) = (self[def].item, self[def].scope);
        let (ItemKind::Use(path) | ItemKind::Glob(path)) = &item.kind else { return Ok(()) };
        let is_glob = matches!(item.kind, ItemKind::Glob(_));
        let (modules, last) = path.split_at(path.len() - usize::from(!is_glob));
        // It does not wait for itself.
        self.scopes[scope].awaited.remove(&item.name.text);
        let mut owner = None;
        let outcome = modules.iter().try_for_each(|name| {
            let found = self.step(scope, owner.as_ref(), Namespace::Type, &name.text);
            owner = Some(found.ok_or((owner.take(), name))?);
            Ok(())
        });
        let outcome = outcome.and_then(|()| {
            let [name] = last else {
                self.scopes[scope].globs.extend(owner.map(|opened| (opened, def)));
                return Ok(());
            };
            let found = [Namespace::Type, Namespace::Value].into_iter().filter_map(|namespace| {
                Some((namespace, self.step(scope, owner.as_ref(), namespace, &name.text)?))
            });
            let found: Vec<_> = found.collect();
            let outcome = if found.is_empty() { Err((owner, name)) } else { Ok(()) };
            found
                .into_iter()
                .for_each(|(namespace, meaning)| self.declare(namespace, meaning, def));
            outcome
        });
        outcome.inspect_err(|_| _ = self.scopes[scope].awaited.insert(item.name.text.clone()))
    }

    /// Reports that a path in `scope` has gone wrong at `name`.
    pub(in crate::kir) fn report_missing(
        &mut self,
        scope: usize,
        owner: Option<&Meaning>,
        name: &Ident,
    ) {
        let text = &name.text;
        let declared =
            |all: &Self, at| all.names_in(at).map(|(name, _)| name.to_string()).collect();
        let (place, names, usual): (_, Vec<String>, _) = match owner {
            None => {
                ("this scope", declared(self, scope), "declare it, or import it with `use`".into())
            }
            Some(Meaning::Module(OUTSIDE)) => (
                "the files beside this one",
                Vec::new(),
                format!(
                    "`super` leads to a file such as `{text}.kir`, or to another module of kernels"
                ),
            ),
            Some(&Meaning::Module(at)) if self.library.is_none_or(|first| at < first) => {
                ("this module", declared(self, at), "declare it there".into())
            }
            Some(&Meaning::Consts(ty)) => {
                let names = numbers::mathematical(ty).into_iter().map(|(name, _)| name.into());
                ("`consts`", names.collect(), "write it as a `const`".into())
            }
            Some(&Meaning::Item(def)) => {
                let names = self[def].members.keys().map(|(_, name)| name.to_string());
                ("this type", names.collect(), "only an enum's variants can be imported".into())
            }
            Some(owner) => {
                let at = if let &Meaning::Module(at) = owner { at } else { self.library() };
                let usual = "kernels have a part of `std`, which the manual lists; it has no heap";
                ("the kernels' library", declared(self, at), usual.into())
            }
        };
        let help = self.errors.correct(text, names).unwrap_or(usual);
        self.errors.add(name.span, format!("cannot find `{text}` in {place}"), help);
    }
}
