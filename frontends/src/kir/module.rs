//! Takes the items of a file through the stages, each after those that it uses.

use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Diagnostic, Kernel, Name, SourceFile, Span, limits};

use super::check::{self, Globals};
use super::errors::{Errors, error, listed};
use super::export::Export;
use super::hygiene::Hygiene;
use super::lower::{self, Helpers, Site};
use super::syntax;
use super::syntax::tree::{Function, Item, ItemKind, Namespace};

/// All that is learnt from a file. The macros need it even when the file has errors.
#[derive(Debug, Default)]
pub struct Module {
    /// The kernels, in order. If there are errors, some may be missing.
    pub kernels: Vec<Kernel>,
    /// What a host program sees of the items, in order.
    pub exports: Vec<Export>,
    /// The errors, in order.
    pub errors: Vec<Diagnostic>,
}

impl Module {
    /// Takes what [`parse`](super::parse) takes.
    pub fn parse(file: &str, text: &str, defines: &[(&str, &str)]) -> Module {
        Module::read(file, text, defines, Hygiene::default())
    }

    /// For text that `macro_rules!` may have put together.
    pub fn parse_expanded(file: &str, text: &str, hygiene: Hygiene) -> Module {
        Module::read(file, text, &[], hygiene)
    }

    fn read(file: &str, text: &str, defines: &[(&str, &str)], hygiene: Hygiene) -> Module {
        // The thread's end also frees the copy of the text that the lexer keeps.
        limits::with_deep_stack(|| {
            let mut errors = Errors::default();
            let module = syntax::parse(text, &mut errors)
                .map(|items| Compiler::new(file, hygiene, &mut errors).compile(items, defines));
            let mut module = Module { errors: errors.into_sorted(), ..module.unwrap_or_default() };
            let files: Arc<[_]> = [SourceFile { name: file.into(), text: text.into() }].into();
            module.kernels.iter_mut().for_each(|kernel| kernel.files = files.clone());
            module
        })
    }
}

/// An edge leads from an item to one that it uses, and has the span of the use.
type Uses<'a> = DiGraph<&'a Item, Span>;

struct Compiler<'a> {
    file: &'a str,
    errors: &'a mut Errors,
    globals: Globals<'a>,
    helpers: Helpers,
    /// The longest chain of calls that starts at each function.
    call_depths: FxHashMap<NodeIndex, usize>,
    /// How errors name each `--define`.
    defined: FxHashMap<Name, String>,
    module: Module,
}

impl<'a> Compiler<'a> {
    fn new(file: &'a str, hygiene: Hygiene<'a>, errors: &'a mut Errors) -> Compiler<'a> {
        Compiler {
            file,
            errors,
            globals: Globals::new(hygiene),
            helpers: Helpers::default(),
            call_depths: FxHashMap::default(),
            defined: FxHashMap::default(),
            module: Module::default(),
        }
    }

    fn compile(mut self, mut items: Vec<Item>, defines: &[(&str, &str)]) -> Module {
        defines.iter().for_each(|&(name, value)| self.define(&mut items, name, value));
        items.iter().for_each(|item| self.globals.announce(item));
        let uses = self.uses(&items);
        let (functions, others): (Vec<_>, Vec<_>) = (self.order(&uses).into_iter())
            .partition(|&node| matches!(uses[node].kind, ItemKind::Function(_)));
        others.iter().chain(&functions).for_each(|&node| self.declare(uses[node]));
        for node in functions {
            if let ItemKind::Function(function) = &uses[node].kind {
                self.measure_calls(&uses, node);
                self.function(uses[node], function);
            }
        }
        self.module.kernels.sort_by_key(|kernel| kernel.function.span);
        self.module.exports =
            uses.node_weights().filter_map(|item| self.globals.export(item)).collect();
        self.module
    }

    fn define(&mut self, items: &mut [Item], name: &str, value: &str) {
        let definable =
            |item: &Item| matches!(item.kind, ItemKind::Constant(..) | ItemKind::Alias(_));
        let (source, before) = (format!("`--define {name}={value}`"), self.errors.count());
        match items.iter_mut().find(|item| &*item.name.text == name) {
            Some(item) if definable(item) || matches!(item.kind, ItemKind::Error) => {
                syntax::redefine(item, value, self.errors);
                self.defined.insert(name.into(), source.clone());
            }
            _ => {
                let names =
                    || items.iter().filter(|item| definable(item)).map(|item| &item.name.text);
                let help = self.errors.suggest(name, names()).unwrap_or(match names().next() {
                    Some(_) => format!("it has {}", listed(names())),
                    None => "only what the file declares can be overridden".into(),
                });
                let message = format!("the file has no `const` or `type` called `{name}`");
                self.errors.add(Span::NONE, message, help);
            }
        }
        self.errors.blame(before, &source);
    }

    /// The graph of the items, without those whose name is taken.
    fn uses<'i>(&mut self, items: &'i [Item]) -> Uses<'i> {
        let mut graph = Uses::new();
        let mut nodes = FxHashMap::default();
        for item in items {
            let (name, Some(namespace)) = (&item.name, namespace(item)) else { continue };
            // As in Rust, a constant and a function cannot share a name.
            let key = (namespace == Namespace::Type, &name.text);
            let first = *nodes.entry(key).or_insert_with(|| graph.add_node(item));
            if !std::ptr::eq(graph[first], item) {
                let message = format!("`{}` is defined twice", name.text);
                let found = error(name.span, message, "rename or remove one");
                self.errors.push(found.with_label(graph[first].name.span, "first defined here"));
            }
        }
        for user in graph.node_indices() {
            let in_function = matches!(graph[user].kind, ItemKind::Function(_));
            for (wanted, name) in &graph[user].uses {
                // Functions come after all else, and in them a name may be a local's.
                if in_function == (*wanted == Namespace::Function)
                    && let Some(&used) = nodes.get(&(*wanted == Namespace::Type, &name.text))
                    && namespace(graph[used]) == Some(*wanted)
                    && !matches!(
                        graph[used].kind,
                        ItemKind::Function(Function { kernel: Some(_), .. })
                    )
                {
                    graph.add_edge(user, used, name.span);
                }
            }
        }
        graph
    }

    /// Every item, after those that it uses. Cycles are reported.
    fn order(&mut self, uses: &Uses) -> Vec<NodeIndex> {
        let mut order = Vec::new();
        for mut group in kosaraju_scc(uses) {
            group.sort();
            let members: FxHashSet<_> = group.iter().copied().collect();
            let inside = uses.edges(group[0]).filter(|edge| members.contains(&edge.target()));
            if let Some(edge) = inside.min_by_key(|edge| *edge.weight()) {
                let name = &uses[group[0]].name.text;
                let (mut message, help) = match uses[group[0]].kind {
                    ItemKind::Function(_) => {
                        (format!("`{name}` calls itself"), "there is no recursion; write a loop")
                    }
                    _ => (format!("`{name}` is defined by itself"), "break the cycle"),
                };
                if group.len() > 1 {
                    let others = group[1..].iter().map(|&node| &uses[node].name.text);
                    message += &format!(", through {}", listed(others));
                }
                self.errors.add(*edge.weight(), message, help);
            }
            order.extend(group);
        }
        order
    }

    fn declare(&mut self, item: &Item) {
        let (define, before) = (self.defined.get(&item.name.text), self.errors.count());
        check::declare(item, define.is_some(), &mut self.globals, self.errors);
        define.into_iter().for_each(|source| self.errors.blame(before, source));
    }

    fn measure_calls(&mut self, uses: &Uses, node: NodeIndex) {
        let below = uses.neighbors(node).filter_map(|callee| self.call_depths.get(&callee));
        let depth = below.max().map_or(0, |depth| depth + 1);
        if depth == limits::CALL_DEPTH + 1 {
            let message =
                format!("helpers call one another deeper than the limit of {}", depth - 1);
            self.errors.add(uses[node].name.span, message, "write a loop, or merge some helpers");
        }
        self.call_depths.insert(node, depth);
    }

    fn function(&mut self, item: &Item, function: &Function) {
        let (body, options) = check::function(&item.name, function, &mut self.globals, self.errors);
        if self.errors.count() > 0 {
            return;
        }
        let site = Site { name: &item.name.text, file: self.file, span: item.name.span };
        let built = match options {
            Some(options) => lower::kernel(site, &body, options, &self.helpers)
                .map(|kernel| self.module.kernels.push(kernel)),
            None => {
                let result = body.inference.flatten(&body.result);
                lower::helper(site, &body, &body.value, &result, &self.helpers)
                    .map(|helper| _ = self.helpers.insert(item.name.text.clone(), helper))
            }
        };
        if let Err(mut found) = built {
            found.help.get_or_insert_with(|| "restructure this part of the function".into());
            self.errors.push(found);
        }
    }
}

fn namespace(item: &Item) -> Option<Namespace> {
    match item.kind {
        ItemKind::Constant(..) => Some(Namespace::Constant),
        ItemKind::Alias(_) | ItemKind::Struct(_) => Some(Namespace::Type),
        ItemKind::Function(_) => Some(Namespace::Function),
        ItemKind::Error => None,
    }
}
