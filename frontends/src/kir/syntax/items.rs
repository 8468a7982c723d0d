//! Reads items and types.

use syn::spanned::Spanned;
use trilby_ir::Mutability;

use super::tree::{Field, Function, Item, ItemKind, Namespace, Type, TypeKind};
use super::{Reader, attributes};

pub(super) fn mutability<T>(keyword: &Option<T>) -> Mutability {
    if keyword.is_some() { Mutability::Mutable } else { Mutability::ReadOnly }
}

impl Reader<'_> {
    /// The items that `item` declares.
    pub(super) fn item(&mut self, item: &syn::Item) -> Vec<Item> {
        let (name, attributes, kind) = match item {
            syn::Item::Fn(item) => (&item.sig.ident, &item.attrs, self.function(item)),
            syn::Item::Struct(item) => (&item.ident, &item.attrs, self.structure(item)),
            syn::Item::Const(item) => {
                let is_plain = self.is_plain(&item.generics);
                let read = || ItemKind::Constant(self.ty(&item.ty), self.expr(&item.expr));
                (&item.ident, &item.attrs, is_plain.then(read))
            }
            syn::Item::Type(item) => {
                let is_plain = self.is_plain(&item.generics);
                (&item.ident, &item.attrs, is_plain.then(|| ItemKind::Alias(self.ty(&item.ty))))
            }
            _ => {
                let names = self.refuse_item(item).into_iter();
                return names.map(|name| self.named(name, &[], None)).collect();
            }
        };
        vec![self.named(name, attributes, kind)]
    }

    /// The item that has just been read, or refused.
    fn named(
        &mut self,
        name: &syn::Ident,
        attributes: &[syn::Attribute],
        kind: Option<ItemKind>,
    ) -> Item {
        Item {
            name: self.ident(name),
            kind: kind.unwrap_or(ItemKind::Error),
            docs: attributes::docs(attributes),
            derives: attributes::derives(attributes),
            uses: std::mem::take(&mut self.uses),
        }
    }

    /// Reports an item outside the language, and gives the names that it declares.
    fn refuse_item<'i>(&mut self, item: &'i syn::Item) -> Vec<&'i syn::Ident> {
        const HELPERS: &str = "write helper functions";
        const ONE_FILE: &str = "put all items in one file, and write paths such as \
                                `std::f32::consts::PI` in full";
        let (keyword, names, construct, help): (&dyn Spanned, _, _, _) = match item {
            syn::Item::Enum(item) => {
                (&item.enum_token, vec![&item.ident], "enums", "use integer constants")
            }
            syn::Item::Static(item) => {
                (&item.static_token, vec![&item.ident], "`static` items", "use `const`")
            }
            syn::Item::Union(item) => {
                (&item.union_token, vec![&item.ident], "unions", "use `to_bits` and `from_bits`")
            }
            syn::Item::Trait(item) => (&item.trait_token, vec![&item.ident], "traits", HELPERS),
            syn::Item::Impl(item) => (&item.impl_token, vec![], "`impl` blocks", HELPERS),
            syn::Item::Macro(item) => (&item.mac.path, vec![], "macros as items", HELPERS),
            syn::Item::Mod(item) => (&item.mod_token, vec![&item.ident], "modules", ONE_FILE),
            syn::Item::Use(item) => {
                (&item.use_token, imported(&item.tree), "`use` declarations", ONE_FILE)
            }
            syn::Item::ExternCrate(_) | syn::Item::ForeignMod(_) => {
                (item, vec![], "`extern` items", ONE_FILE)
            }
            _ => (item, vec![], "items of this form", "use `fn`, `struct`, `const` or `type`"),
        };
        self.refuse(keyword, construct, help);
        names
    }

    /// Reports generics. Lifetimes are let through, and mean nothing.
    fn is_plain(&mut self, generics: &syn::Generics) -> bool {
        let plain = generics.lifetimes().count() == generics.params.len();
        if !plain {
            let help = "declare a `type` or a `const`, which `--define` can override";
            self.refuse(generics, "generics", help);
        } else if let Some(clause) = &generics.where_clause {
            self.refuse(clause, "`where` clauses", "remove it");
        }
        plain
    }

    fn structure(&mut self, item: &syn::ItemStruct) -> Option<ItemKind> {
        if !self.is_plain(&item.generics) {
            return None;
        }
        if !matches!(&item.fields, syn::Fields::Named(fields) if !fields.named.is_empty()) {
            let help = "name each field: `struct Pair { a: f32, b: f32 }`";
            self.refuse(&item.ident, "tuple structs or empty structs", help);
            return None;
        }
        let field = |field: &syn::Field| {
            if let Some((_, value)) = &field.default {
                self.refuse(value, "default values for fields", "give it where the struct is made");
            }
            let docs = attributes::docs(&field.attrs);
            Some(Field { name: self.ident(field.ident.as_ref()?), ty: self.ty(&field.ty), docs })
        };
        Some(ItemKind::Struct(item.fields.iter().filter_map(field).collect()))
    }

    fn function(&mut self, item: &syn::ItemFn) -> Option<ItemKind> {
        let signature = &item.sig;
        if let Some(keyword) = &signature.asyncness {
            self.refuse(keyword, "`async` functions", "remove `async`");
        }
        if let syn::Safety::Unsafe(keyword) = &signature.safety {
            self.refuse(keyword, "`unsafe` functions", "remove `unsafe`");
        }
        if let Some(abi) = &signature.abi {
            self.refuse(abi, "`extern` functions", "remove `extern`");
        }
        if let Some(dots) = &signature.variadic {
            self.refuse(dots, "variadic functions", "pass an array or a view");
        }
        if !self.is_plain(&signature.generics) {
            return None;
        }
        let mut params = Vec::new();
        for input in &signature.inputs {
            let syn::FnArg::Typed(param) = input else {
                self.refuse(input, "`self`", "take an ordinary parameter");
                return None;
            };
            params.push((self.pattern(&param.pat), self.ty(&param.ty)));
        }
        let result = match &signature.output {
            syn::ReturnType::Default => None,
            syn::ReturnType::Type(_, ty) => Some(self.ty(ty)),
        };
        let kernel =
            attributes::find(&item.attrs, "kernel").map(|meta| self.kernel_attribute(meta));
        Some(ItemKind::Function(Function { kernel, params, result, body: self.block(&item.block) }))
    }

    pub(super) fn ty(&mut self, ty: &syn::Type) -> Type {
        let (kind, span) = match ty {
            syn::Type::Paren(inner) => return self.ty(&inner.elem),
            syn::Type::Array(array) => (
                TypeKind::Array(self.ty(&array.elem).into(), self.expr(&array.len).into()),
                self.span(array.bracket_token.span.join()),
            ),
            syn::Type::Slice(slice) => (
                TypeKind::Slice(self.ty(&slice.elem).into()),
                self.span(slice.bracket_token.span.join()),
            ),
            syn::Type::Reference(reference) => {
                let target = self.ty(&reference.elem);
                let span = self.span(reference.and_token.span).to(target.span);
                (TypeKind::Reference(mutability(&reference.mutability), target.into()), span)
            }
            syn::Type::Tuple(tuple) => (
                TypeKind::Tuple(tuple.elems.iter().map(|part| self.ty(part)).collect()),
                self.span(tuple.paren_token.span.join()),
            ),
            syn::Type::Path(syn::TypePath { qself: None, path, .. })
                if path.segments.len() == 1 =>
            {
                let (mut path, span) = self.path(path, Namespace::Type);
                (TypeKind::Named(path.segments.remove(0), path.generics), span)
            }
            _ => (TypeKind::Error, self.refuse_type(ty)),
        };
        Type { kind, span }
    }

    fn refuse_type(&mut self, ty: &syn::Type) -> trilby_ir::Span {
        const WRITE: &str = "write the type in full";
        let (construct, help) = match ty {
            syn::Type::Path(_) => {
                ("paths to types", "name a type of the language or of this file, without a path")
            }
            syn::Type::Ptr(_) => ("raw pointers", "use a view: `&[T]` or `&mut [T]`"),
            syn::Type::FnPtr(_) => ("function pointers", "call the helper by its name"),
            syn::Type::ImplTrait(_) | syn::Type::TraitObject(_) => ("traits", WRITE),
            syn::Type::Infer(_) => ("`_` in types", WRITE),
            syn::Type::Never(_) => ("`!` type", "leave the result out"),
            _ => ("types of this form", WRITE),
        };
        self.refuse(ty, construct, help)
    }
}

fn imported(tree: &syn::UseTree) -> Vec<&syn::Ident> {
    match tree {
        syn::UseTree::Path(path) => imported(&path.tree),
        syn::UseTree::Name(name) => vec![&name.ident],
        syn::UseTree::Rename(rename) => vec![&rename.rename],
        syn::UseTree::Group(group) => group.items.iter().flat_map(imported).collect(),
        _ => Vec::new(),
    }
}
