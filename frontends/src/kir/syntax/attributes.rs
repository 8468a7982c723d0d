//! Attributes: `#[kernel]`, `#[parallel]`, and those that Rust's tools want and that change nothing.

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use trilby_ir::Span;

use super::tree::KernelAttribute;
use super::{Reader, locate};
use crate::kir::errors::Errors;

const IGNORED: &[&str] =
    &["allow", "deny", "doc", "expect", "inline", "must_use", "rustfmt", "warn"];

/// Reports each attribute that is unknown or out of its place.
pub(super) fn check(file: &syn::File, errors: &mut Errors) {
    Attributes { errors }.visit_file(file);
}

/// The attribute called `name`.
pub(super) fn find<'a>(attributes: &'a [syn::Attribute], name: &str) -> Option<&'a syn::Meta> {
    attributes.iter().map(|attribute| &attribute.meta).find(|meta| meta.path().is_ident(name))
}

/// The text of the doc comments among `attributes`.
pub(super) fn docs(attributes: &[syn::Attribute]) -> String {
    let line = |attribute: &syn::Attribute| match &attribute.meta.require_name_value().ok()?.value {
        syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }) => Some(text.value()),
        _ => None,
    };
    let comments = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
    comments.filter_map(line).collect::<Vec<_>>().join("\n")
}

/// The paths in the `#[derive]`s among `attributes`. They are for the host's copy of a struct.
pub(super) fn derives(attributes: &[syn::Attribute]) -> Vec<(String, Span)> {
    let lists = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    let paths = lists.filter_map(|list| derived(list).ok()).flatten();
    paths.map(|path| (path.span().source_text().unwrap_or_default(), locate(path.span()))).collect()
}

fn derived(attribute: &syn::Attribute) -> syn::Result<Punctuated<syn::Path, syn::Token![,]>> {
    attribute.parse_args_with(Punctuated::parse_terminated)
}

struct Attributes<'e> {
    errors: &'e mut Errors,
}

impl Attributes<'_> {
    /// Visits all of `attributes` but the first that is called `own`.
    fn others(&mut self, attributes: &[syn::Attribute], own: &str) {
        let own = find(attributes, own).map_or(std::ptr::null(), std::ptr::from_ref);
        let others = attributes.iter().filter(|attribute| !std::ptr::eq(&attribute.meta, own));
        others.for_each(|attribute| self.visit_attribute(attribute));
    }
}

impl<'a> Visit<'a> for Attributes<'_> {
    /// An item that the language lacks gets one error, whatever its attributes are.
    fn visit_item(&mut self, item: &'a syn::Item) {
        use syn::Item::{Const, Fn, Struct, Type};
        if matches!(item, Const(_) | Fn(_) | Struct(_) | Type(_)) {
            visit::visit_item(self, item);
        }
    }

    fn visit_item_fn(&mut self, function: &'a syn::ItemFn) {
        self.others(&function.attrs, "kernel");
        visit::visit_signature(self, &function.sig);
        self.visit_block(&function.block);
    }

    fn visit_expr_for_loop(&mut self, for_loop: &'a syn::ExprForLoop) {
        let is_bare = matches!(find(&for_loop.attrs, "parallel"), Some(syn::Meta::Path(_)));
        self.others(&for_loop.attrs, if is_bare { "parallel" } else { "" });
        self.visit_expr(&for_loop.expr);
        self.visit_block(&for_loop.body);
    }

    fn visit_attribute(&mut self, attribute: &'a syn::Attribute) {
        let Some(first) = attribute.path().segments.first() else { return };
        let name = first.ident.to_string();
        let (message, help) = match &*name {
            _ if IGNORED.contains(&&*name) => return,
            "derive" if derived(attribute).is_ok() => return,
            "derive" => (
                "`#[derive]` takes a list of names".into(),
                "write `#[derive(Eq, Hash)]`, for example".into(),
            ),
            "repr" if attribute.parse_args::<syn::Ident>().is_ok_and(|repr| repr == "C") => return,
            "repr" => {
                ("the kernel language has no layout but `#[repr(C)]`".into(), "remove this".into())
            }
            "kernel" => ("`#[kernel]` is out of place".into(), "write it once, before `fn`".into()),
            "parallel" => (
                "`#[parallel]` is out of place".into(),
                "write it once, without options, before `for`".into(),
            ),
            _ => (
                format!("the kernel language has no attribute `{name}`"),
                self.errors.suggest(&name, ["kernel", "parallel"]).unwrap_or("remove it".into()),
            ),
        };
        self.errors.add(locate(attribute.span()), message, help);
    }
}

impl Reader<'_> {
    /// The options in `#[kernel(..)]`.
    pub(super) fn kernel_attribute(&mut self, meta: &syn::Meta) -> KernelAttribute {
        let mut options = KernelAttribute::default();
        if let syn::Meta::Path(_) = meta {
            return options;
        }
        let option = |option: syn::meta::ParseNestedMeta| {
            match option.path.require_ident()?.to_string().as_str() {
                "group" if options.group.is_none() => {
                    options.group = Some(self.expr(&option.value()?.parse()?))
                }
                "fast_math" if !options.fast_math => options.fast_math = true,
                name @ ("group" | "fast_math") => {
                    return Err(option.error(format!("`{name}` is given twice")));
                }
                name => return Err(option.error(format!("a kernel has no option `{name}`"))),
            }
            Ok(())
        };
        if let Err(found) = meta.require_list().and_then(|list| list.parse_nested_meta(option)) {
            let help = "the options are written as in `#[kernel(group = [16, 16], fast_math)]`";
            self.errors.add(self.span(found.span()), found.to_string(), help);
        }
        options
    }
}
