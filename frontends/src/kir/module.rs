//! Takes all items of a file through the stages, and collects its kernels.

use std::rc::Rc;
use std::sync::Arc;

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashMap;
use trilby_ir::{Diagnostic, Kernel, Name, SourceFile, Span, limits};

use super::check::Program;
use super::errors::{Errors, error, listed};
use super::export::Export;
use super::exporter;
use super::hygiene::Hygiene;
use super::resolve::{Def, Meaning, Namespace};
use super::syntax::tree::{self, Function, Item, ItemKind, ROOT};
use super::syntax::{self, Crate, Loader, no_files};

/// All that is learnt from a file. The macros need it even when the file has errors.
#[derive(Debug, Default)]
pub struct Module {
    /// The kernels, in order. If there are errors, some may be missing.
    pub kernels: Vec<Kernel>,
    /// The generic kernels that lack arguments, each with the error of using it.
    pub unbound: Vec<(Name, Diagnostic)>,
    /// What a host program sees of the items, in order, if that was asked for.
    pub exports: Vec<Export>,
    /// The errors, in order.
    pub errors: Vec<Diagnostic>,
    /// The warnings, in order.
    pub warnings: Vec<Diagnostic>,
    /// The file and those that it refers to, by their numbers in spans.
    pub files: Arc<[SourceFile]>,
    /// The names of the modules that it has looked for beside itself.
    pub siblings: Vec<Name>,
}

/// What a file is compiled with.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// Each overrides a `const` or a `type`, or gives a generic parameter of the kernels.
    pub defines: &'a [(&'a str, &'a str)],
    /// For text that `macro_rules!` may have put together.
    pub hygiene: Hygiene<'a>,
    /// Gives the files of its modules.
    pub load: Loader<'a>,
    /// The only kernel to compile, with the text of each of its generic arguments.
    pub instance: Option<(&'a str, &'a [String])>,
    /// Whether to find what a host program sees.
    pub exports: bool,
}

impl Default for Options<'_> {
    fn default() -> Self {
        Options {
            defines: &[],
            hygiene: Hygiene::default(),
            load: &no_files,
            instance: None,
            exports: false,
        }
    }
}

impl Module {
    /// Compiles `text`, which is in `file`.
    pub fn parse(file: &str, text: &str, options: Options) -> Module {
        // The thread's end also frees the copy of the text that the lexer keeps.
        limits::on_deep_thread(|| {
            let errors = Errors::default();
            let first = (SourceFile { name: file.into(), text: text.into() }, options.hygiene);
            let Crate { files, hygiene, siblings, modules } =
                syntax::read(first, 0, options.load, &errors);
            let module = modules
                .map(|modules| compile(modules, &files, &hygiene, options, &errors))
                .unwrap_or_default();
            let [errors, warnings] = errors.into_sorted();
            let mut module = Module { errors, warnings, files: files.into(), siblings, ..module };
            module.kernels.iter_mut().for_each(|kernel| kernel.files = module.files.clone());
            module
        })
    }
}

/// What `--define` has given.
#[derive(Default)]
struct Defined {
    /// How errors name each definition of an item.
    items: FxHashMap<Name, String>,
    /// The argument of each generic parameter, by where that is declared.
    arguments: FxHashMap<Span, Option<tree::Type>>,
}

fn compile(
    mut modules: Vec<tree::Module>,
    files: &[SourceFile],
    hygiene: &[Hygiene],
    options: Options,
    errors: &Errors,
) -> Module {
    let mut defined = Defined::default();
    for &(name, value) in options.defines {
        let source = format!("`--define {name}={value}`");
        errors.blame(&source, || defined.add(&mut modules, name, value, &source, errors));
    }
    if let Some((kernel, arguments)) = options.instance {
        let items = modules.iter().flat_map(|module| &module.items);
        let params = items
            .filter(|item| *item.name.text == *kernel && as_kernel(item).is_some())
            .flat_map(|item| &item.generics.params);
        let read = |(param, text): (&tree::GenericParam, &String)| {
            (param.name.span, syntax::generic_argument(text, param.name.span, errors))
        };
        defined.arguments.extend(params.zip(arguments.iter().cycle()).map(read));
    }
    let program = &Program::new(&modules, files, hygiene, errors);
    let own: Vec<Def> = program.definitions.borrow().own();
    for &def in
        own.iter().filter(|&&def| program.scope(def) == ROOT && program.owner(def).is_none())
    {
        let source = defined
            .items
            .get(&program.item(def).name.text)
            .filter(|_| is_definable(program.item(def)));
        program.defined.borrow_mut().extend(source.map(|source| (def, source.clone())));
    }
    let mut module = Module::default();
    for def in in_order(program, &own) {
        match as_kernel(program.item(def)) {
            Some(_)
                if options
                    .instance
                    .is_some_and(|(only, _)| *only != *program.item(def).name.text) => {}
            Some(_) => add_kernel(program, def, &defined, &mut module),
            None => program.check(def),
        }
    }
    module.kernels.sort_by_key(|kernel| kernel.function.span);
    check_names(program, &own);
    if options.exports {
        module.exports = exporter::exports(program, &own);
    }
    module
}

fn as_kernel(item: &Item) -> Option<&Function> {
    if let ItemKind::Function(function @ Function { kernel: Some(_), .. }) = &item.kind {
        Some(function)
    } else {
        None
    }
}

fn is_definable(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Constant(..) | ItemKind::Alias(_) | ItemKind::Error)
}

impl Defined {
    fn add(
        &mut self,
        modules: &mut [tree::Module],
        name: &str,
        value: &str,
        source: &str,
        errors: &Errors,
    ) {
        let items = modules.iter().flat_map(|module| &module.items);
        let params: Vec<_> = items
            .filter(|item| as_kernel(item).is_some())
            .flat_map(|item| &item.generics.params)
            .map(|it| it.name.clone())
            .collect();
        let given = params.iter().filter(|param| &*param.text == name);
        self.arguments.extend(
            given.map(|param| (param.span, syntax::generic_argument(value, param.span, errors))),
        );
        let items = &mut modules[ROOT].items;
        if let Some(item) =
            items.iter_mut().find(|item| &*item.name.text == name && is_definable(item))
        {
            syntax::redefine(item, value, errors);
            self.items.insert(name.into(), source.into());
        } else if params.iter().all(|param| &*param.text != name) {
            let names = items
                .iter()
                .filter(|item| is_definable(item))
                .map(|item| &item.name)
                .chain(&params)
                .map(|it| &it.text);
            let help = errors.suggest(name, names.clone()).unwrap_or(match names.clone().next() {
                Some(_) => format!("it has {}", listed(names)),
                None => "only what the file declares can be overridden".into(),
            });
            errors.add(
                Span::NONE,
                format!("the file has no `const`, `type` or generic parameter called `{name}`"),
                help,
            );
        }
    }
}

/// The items, each after those that it names if it can be. A long chain then needs no deep recursion.
fn in_order(program: &Program, own: &[Def]) -> Vec<Def> {
    let mut uses = DiGraphMap::<Def, (), rustc_hash::FxBuildHasher>::default();
    for &user in own {
        uses.add_node(user);
        let scope = program.scope(user);
        for (name, namespace) in program
            .item(user)
            .mentions
            .iter()
            .flat_map(|it| [(it, Namespace::Type), (it, Namespace::Value)])
        {
            if let Some(Meaning::Item(used)) =
                program.definitions.borrow().declared_in(scope, namespace, &name.text)
            {
                uses.add_edge(user, used, ());
            }
        }
    }
    let (mut walk, mut order) = (DfsPostOrder::empty(&uses), Vec::new());
    for &def in own {
        walk.move_to(def);
        order.extend(std::iter::from_fn(|| walk.next(&uses)));
    }
    order.retain(|def| own.binary_search(def).is_ok());
    order
}

fn add_kernel<'a>(program: &'a Program<'a>, def: Def, defined: &'a Defined, module: &mut Module) {
    let item = program.item(def);
    if program.owner(def).is_some() {
        return program.errors.add(
            item.name.span,
            "a kernel cannot be a member",
            "make it a function of its own",
        );
    }
    if let Some(param) = item.generics.params.iter().find(|param| param.is_anonymous()) {
        let help = "name the type, as in `fn kernel<T: Trait>(x: T)`, so that it can be given";
        return program.errors.add(param.name.span, "a kernel cannot take an `impl Trait`", help);
    }
    let argument = |param: &'a tree::GenericParam| {
        defined
            .arguments
            .get(&param.name.span)
            .map(Option::as_ref)
            .or(param.default.as_ref().map(Some))
    };
    let missing: Vec<_> =
        item.generics.params.iter().filter(|param| argument(param).is_none()).collect();
    if let [first, ..] = missing[..] {
        let names = listed(missing.iter().map(|param| &param.name.text));
        let example = if first.constant.is_some() { "16" } else { "f32" };
        let help = format!("give each a value, as in `--define {}={example}`", first.name.text);
        let found = error(
            item.name.span,
            format!("the generic kernel `{}` needs {names}", item.name.text),
            help,
        );
        return module.unbound.push((item.name.text.clone(), found));
    }
    let written: Option<Vec<_>> =
        item.generics.params.iter().map(|param| argument(param).flatten()).collect();
    let arguments: Option<Rc<[_]>> = written.and_then(|written| program.arguments(def, &written));
    module.kernels.extend(arguments.and_then(|arguments| program.kernel(&(def, arguments))));
}

/// Reports kernels of different modules that have one name, by which a launch could not tell them apart.
fn check_names(program: &Program, own: &[Def]) {
    let mut seen = FxHashMap::default();
    for &def in own.iter().filter(|&&def| as_kernel(program.item(def)).is_some()) {
        let (name, first) =
            (&program.item(def).name, *seen.entry(&program.item(def).name.text).or_insert(def));
        if program.scope(first) != program.scope(def) {
            let found =
                error(name.span, format!("two kernels are called `{}`", name.text), "rename one");
            program
                .errors
                .push(found.with_label(program.item(first).name.span, "this is the other"));
        }
    }
}
