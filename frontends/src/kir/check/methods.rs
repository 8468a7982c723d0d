//! Checks method calls. As in Rust, the receiver is dereferenced until a type has the method, and is
//! borrowed if that asks for it.

use trilby_ir::{Mutability, Span};

use super::calls::Call;
use super::generics::Omitted;
use super::members::{Among, Member};
use super::program::{Head, Program};
use super::{Checker, hints, memory};
use crate::kir::errors::listed;
use crate::kir::loans::Loan;
use crate::kir::resolve::Def;
use crate::kir::syntax::tree::{self, ExprKind, Ident, ItemKind, TypeKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, PlaceExpr};

/// How a method takes `self`: by value, or by a reference.
fn receiver_of(program: &Program, def: Def) -> Option<Option<Mutability>> {
    let ItemKind::Function(function) = &program.item(def).kind else { return None };
    function.is_method.then(|| match function.params[0].1.kind {
        TypeKind::Reference(mutability, _) => Some(mutability),
        _ => None,
    })
}

/// A method, and how its receiver is made.
struct Pick {
    member: Member,
    dereferences: usize,
    borrow: Option<Mutability>,
}

/// Where a method is looked for.
#[derive(Clone, Copy)]
enum Search<'a> {
    /// With the name that the receiver's type is written as, if that is known.
    Bounds(Option<&'a Ident>),
    Impls(Among),
}

impl<'a> Checker<'a> {
    pub(super) fn method(&mut self, method: &'a tree::Method, span: Span) -> Expr {
        let name = &method.name;
        if let (ExprKind::Range(range), "contains") = (&method.receiver.kind, &*name.text)
            && range.start.is_some()
            && range.end.is_some()
        {
            return self.contains(range, method, span);
        }
        if hints::is_method_of_option(&name.text) {
            self.note_optional(&method.receiver);
        }
        let mut receiver = self.expr(&method.receiver);
        let mut steps = self.dereferences(&receiver.ty, receiver.span);
        let mut written = self.written_owner(&method.receiver);
        if self.needs_deref(&steps, name) {
            written = None;
            let place = self.followed(receiver);
            let has_method = |checker: &mut Self, place: &PlaceExpr| {
                !checker.needs_deref(std::slice::from_ref(&place.ty), name)
            };
            receiver = self.autoderef(place, has_method).into();
            steps = self.dereferences(&receiver.ty, receiver.span);
        }
        if let ("expect", [tree::Expr { kind: ExprKind::Text(text), .. }]) =
            (&*name.text, &method.arguments[..])
        {
            return self.expectation(receiver, text, span);
        }
        let call = &mut Call { name, generics: &method.generics, arguments: Vec::new(), span };
        let base = steps.iter().find(|ty| ty.target().is_none()).unwrap_or(&Ty::Error);
        let mut pick = self.pick(&steps, name, Search::Bounds(written));
        if pick.is_none() {
            pick = match self.is_built_in_method(base, &name.text) {
                true => self.pick_for_reference(&steps, name, Among::Users),
                false => self.pick(&steps, name, Search::Impls(Among::All)),
            };
            pick = self.extension(&steps, base, name, pick.as_ref()).or(pick);
        }
        let member = pick.as_ref().map(|pick| pick.member.0);
        if written.is_none() && !self.opaque.results.is_empty() {
            self.refuse_opaque_clash(member, base, name);
        }
        member.inspect(|&def| self.note_optional_arguments(def, &method.arguments, 1));
        call.arguments = self.values(&method.arguments);
        if pick.is_none() && self.asks_for_option(base, call) {
            pick = self.pick(&steps, name, Search::Impls(Among::All));
        }
        // `a.max(b)` of two references to integers is `Ord`'s, and gives a reference.
        if pick.is_none()
            && matches!(&*name.text, "max" | "min" | "clamp")
            && call.arguments.first().is_some_and(|it| self.learnt(&it.ty).target().is_some())
        {
            pick = self.pick_for_reference(&steps, name, Among::All);
        }
        let result = match pick {
            _ if base.is_error() => None,
            Some(pick) => Some(self.call_method(receiver, pick, call)),
            None => self.built_in_method(receiver, call),
        };
        self.complete(call, result)
    }

    /// The user's method that Rust would call on a `base`, because it would not find the language's, which is
    /// `rival` or else built in. In the body of the user's method the name still means the language's.
    fn extension(
        &mut self,
        steps: &[Ty],
        base: &Ty,
        name: &Ident,
        rival: Option<&Pick>,
    ) -> Option<Pick> {
        let (program, text) = (self.program, &*name.text);
        let owner = rival.and_then(|it| program.owner(it.member.0));
        let is_hidden = match owner {
            _ if self.is_in_library() || *program.item(self.env.item).name.text == *text => false,
            Some(owner) if !program.is_in_library(owner) => false,
            Some(owner) if program.is_trait(owner) => !self.is_in_scope(owner),
            None if matches!(base, Ty::Array(..) | Ty::Slice(_)) => true,
            _ => self.inference.scalar(base).is_some_and(|ty| hints::is_not_rusts(ty, text)),
        };
        let search = |checker: &mut Self| {
            let found = checker.pick(steps, name, Search::Impls(Among::Users))?;
            // A slice has these two in Rust, where only a method of the array comes before them.
            let own = found.member.1.first().map(|ty| checker.inference.shallow(ty));
            (!matches!(text, "len" | "get") || matches!(own, Some(Ty::Array(..)))).then_some(found)
        };
        (is_hidden && self.probe(|checker| search(checker).is_some())).then(|| search(self))?
    }

    /// Whether the last of `steps` has `Deref`, and none of them has the method `name`.
    fn needs_deref(&mut self, steps: &[Ty], name: &Ident) -> bool {
        steps.last().is_some_and(|last| self.has_deref(last))
            && self.probe(|checker| checker.pick(steps, name, Search::Impls(Among::All)).is_none())
    }

    /// `ty`, and each type behind its references. The elements of an array or a buffer come last.
    fn dereferences(&mut self, ty: &Ty, span: Span) -> Vec<Ty> {
        let mut steps = vec![self.known(ty, span)];
        loop {
            steps.push(match &steps[steps.len() - 1] {
                Ty::Reference(_, target) => self.known(target, span),
                Ty::Array(element, _) => Ty::Slice(element.clone()),
                Ty::Buffer(rank, element) => Ty::rows(element, *rank),
                _ => return steps,
            });
        }
    }

    fn is_built_in_method(&self, ty: &Ty, name: &str) -> bool {
        match ty {
            Ty::Error => true,
            Ty::Vector(..)
                if name
                    .strip_prefix("with_")
                    .is_some_and(|lane| trilby_ir::Type::LANES.contains(&lane)) =>
            {
                true
            }
            Ty::Buffer(..) | Ty::Array(..) | Ty::Slice(_) => memory::is_method(ty, name),
            _ => self.built_in_methods(ty).iter().any(|known| known == name),
        }
    }

    /// Whether `call` is Rust's `get`, and not the accessor: its use or its index shows that.
    fn asks_for_option(&mut self, base: &Ty, call: &Call) -> bool {
        let (Some(_), "get", [index]) = (base.element(), &*call.name.text, &call.arguments[..])
        else {
            return false;
        };
        self.optional.contains(&call.span)
            || matches!(self.learnt(&index.ty), Ty::Size(_) | Ty::Adt(..))
    }

    /// Notes that the value of `expr` is used as an `Option`.
    pub(super) fn note_optional(&mut self, expr: &tree::Expr) {
        let mut pending = vec![expr];
        while let Some(expr) = pending.pop() {
            match &expr.kind {
                ExprKind::Method(_) => _ = self.optional.insert(expr.span),
                ExprKind::Block(_, block) => pending.extend(block.tail.as_deref()),
                ExprKind::If(_, then, otherwise) => {
                    pending.extend(then.tail.as_deref().into_iter().chain(otherwise.as_deref()))
                }
                ExprKind::Match(_, arms) => pending.extend(arms.iter().map(|arm| &arm.body)),
                _ => {}
            }
        }
    }

    /// Notes the `arguments` for which `def` takes an `Option`. They start at its parameter number `first`.
    pub(super) fn note_optional_arguments(
        &mut self,
        def: Def,
        arguments: &[tree::Expr],
        first: usize,
    ) {
        for ((_, ty), argument) in self.function_item(def).params.iter().skip(first).zip(arguments)
        {
            if matches!(&ty.kind, TypeKind::Path(path) if &*path.last().name.text == "Option") {
                self.note_optional(argument);
            }
        }
    }

    /// A number's own methods take it by value, so one that takes a reference to it is found first.
    fn pick_for_reference(&mut self, steps: &[Ty], name: &Ident, among: Among) -> Option<Pick> {
        let [_, .., last] = steps else { return None };
        (last.lane().is_some() || self.inference.is_open(last)).then_some(())?;
        self.pick(steps, name, Search::Impls(among)).filter(|it| it.dereferences + 1 < steps.len())
    }

    fn pick(&mut self, steps: &[Ty], name: &Ident, search: Search) -> Option<Pick> {
        let program = self.program;
        if let Search::Impls(Among::All) = search {
            // Most calls are of users' own methods on their own types, which need no library.
            let own = steps
                .iter()
                .find(|ty| ty.target().is_none())
                .filter(|ty| matches!(ty, Ty::Adt(..)));
            let is_own = |ty: &Ty| {
                program
                    .inherent(Head::of(ty), &name.text)
                    .iter()
                    .any(|&it| !program.is_in_library(it))
            };
            if let Some(pick) = own
                .is_some_and(is_own)
                .then(|| self.pick(steps, name, Search::Impls(Among::Users)))
                .flatten()
                // A trait's method that takes `self` comes before one that borrows it.
                .filter(|pick| pick.borrow.is_none() || !program.implements_library_trait())
            {
                return Some(pick);
            }
        }
        let by_value = |def| receiver_of(program, def) == Some(None);
        let by_reference = |def| matches!(receiver_of(program, def), Some(Some(_)));
        let find = |checker: &mut Self, own: &Ty, accepts: &dyn Fn(Def) -> bool| match search {
            Search::Bounds(written) => checker.assumed_member(own, written, name, accepts),
            Search::Impls(among) => checker.find_member(own, name, among, accepts),
        };
        for (dereferences, ty) in steps.iter().enumerate() {
            let pick = |member, borrow| Some(Pick { member, dereferences, borrow });
            if let Some(member) =
                ty.target().and_then(|_| find(self, &steps[dereferences + 1], &by_reference))
            {
                return pick(member, None);
            }
            if let Some(member) = (!ty.is_unsized()).then(|| find(self, ty, &by_value)).flatten() {
                return pick(member, None);
            }
            if let Some(member) = find(self, ty, &by_reference) {
                let borrow = receiver_of(program, member.0)?;
                return pick(member, borrow);
            }
            // The elements of a buffer are reached as its `array_view` reaches them.
            let is_writable_buffer = matches!(&steps[..dereferences], [.., Ty::Reference(loan, _), Ty::Buffer(..)]
                if !self.inference.loans.frozen(*loan).is_read_only());
            let mut borrows = [Mutability::ReadOnly, Mutability::Mutable];
            borrows.rotate_left(is_writable_buffer.into());
            for mutability in borrows {
                if let Some(member) = find(
                    self,
                    &Ty::Reference(Loan::written(mutability), ty.clone().into()),
                    &by_value,
                ) {
                    return pick(member, Some(mutability));
                }
            }
        }
        None
    }

    fn call_method(&mut self, mut receiver: Expr, pick: Pick, call: &mut Call<'a>) -> Expr {
        let Pick { member: (def, outer), dereferences, borrow } = pick;
        let (references, _) = self.peeled(&receiver.ty);
        for _ in 0..dereferences.min(references) {
            receiver = self.target_of(receiver).into();
        }
        if dereferences > references && matches!(receiver.ty, Ty::Buffer(..)) {
            receiver = self.elements_of(receiver.into()).into();
        }
        if self.program.is_in_library(def) {
            self.prefer_usize(&receiver.ty);
        }
        let span = receiver.span;
        call.arguments.insert(
            0,
            match borrow {
                Some(mutability) => self.borrow_place(mutability, receiver.into(), span),
                None => receiver,
            },
        );
        let written = std::mem::take(&mut call.generics);
        let generics = self.instantiate(def, &outer, call.name, written, Omitted::Inferred);
        self.call_function(def, &generics, call)
    }

    fn built_in_method(&mut self, receiver: Expr, call: &mut Call<'a>) -> Option<Expr> {
        let place = self.followed(receiver);
        match place.ty {
            Ty::Fragment(_) => self.fragment_method(place.into(), call),
            _ if memory::is_atomic(call) || place.ty.lane().is_none() => {
                self.memory_method(place, call)
            }
            _ => self.arithmetic(place.into(), call),
        }
    }

    pub(super) fn unknown_method(&mut self, ty: &Ty, call: &Call) -> Option<Expr> {
        let (name, mut names, program) = (&call.name.text, self.built_in_methods(ty), self.program);
        let is_method = |def| receiver_of(program, def).is_some();
        for ty in self.dereferences(ty, call.span) {
            names.extend(self.member_names(&ty, &is_method));
        }
        let is_function = !program.inherent(Head::of(ty), name).iter().all(|&def| is_method(def));
        let help = match self.errors.correct(name, &names) {
            _ if self.field_names(ty).contains(name) => "it is a field; remove the `()`".into(),
            _ if is_function => {
                format!("it takes no `self`; call it as `{}::{name}(..)`", self.show(ty))
            }
            _ if let Some(hint) = hints::for_method(name, ty.element().is_some()) => hint.into(),
            _ if ty.lane().is_some() && hints::is_only_of_option(name) => {
                "an `Option` has it; `get` gives one if its index is a `usize`".into()
            }
            _ if memory::is_atomic(call) => {
                format!("call it on a buffer or a view: `v.{name}(i, ..)`")
            }
            Some(nearest) => nearest,
            None if &**name == "array_view" && ty.element().is_some() => {
                "only a buffer has this; call it on the buffer".into()
            }
            None if matches!(ty, &Ty::Adt(def, ..) if !program.is_in_library(def)) => {
                format!("declare it in an `impl {}`", self.show(ty))
            }
            None => format!("it has {}", listed(&names)),
        };
        self.fail(call.name.span, format!("`{}` has no method `{name}`", self.show(ty)), help);
        None
    }

    /// The value of a `let` that binds a name to a call of `float_view`, which makes a proxy.
    pub(super) fn proxy(&mut self, call: &'a tree::Method, span: Span) -> Expr {
        let mut copy = self.method(call, span);
        if let Kind::Sequence(parts) = &mut copy.kind
            && let Some(vector) = parts.pop()
        {
            copy.kind = Kind::Proxy(PlaceExpr::from(vector));
        }
        copy
    }
}
