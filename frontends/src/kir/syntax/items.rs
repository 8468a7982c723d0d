//! Reads items.

use std::mem::{replace, take};

use syn::spanned::Spanned;
use trilby_ir::{Mutability, Span};

use super::files::Request;
use super::tree::{
    Adt, Binder, Field, Function, Generics, Ident, Impl, Item, ItemKind, Pattern, PatternKind,
    Style, Type, TypeKind, Variant,
};
use super::{ImplTrait, Reader, attributes};

pub(super) fn mutability<T>(keyword: &Option<T>) -> Mutability {
    if keyword.is_some() { Mutability::Mutable } else { Mutability::ReadOnly }
}

const PUBLIC: bool = true;

fn is_public(visibility: &syn::Visibility) -> bool {
    !matches!(visibility, syn::Visibility::Inherited)
}

impl Reader<'_> {
    /// The items that `item` declares.
    pub(super) fn item(&mut self, item: &syn::Item) -> Vec<Item> {
        let attributes = attributes::of_item(item);
        let mut items = match attributes::is_for_tests(attributes) {
            true => vec![Item::plain(Ident { text: "_".into(), span: Span::NONE }, ItemKind::Test)],
            false => self.read_item(item),
        };
        let is_on_host = |first: &&mut Item| {
            attributes::find(attributes, "host").is_some() || matches!(first.kind, ItemKind::Test)
        };
        if let Some(first) = items.first_mut().filter(is_on_host) {
            first.on_host = Some(self.span(item.span()));
        }
        items
    }

    fn read_item(&mut self, item: &syn::Item) -> Vec<Item> {
        let (name, visibility, generics, kind) = match item {
            syn::Item::Fn(it) => {
                let read = self.function(&it.sig, Some(&it.block), &it.attrs, is_public(&it.vis));
                return vec![read];
            }
            syn::Item::Use(it) => return self.imports(&it.tree, &[], is_public(&it.vis)),
            syn::Item::Impl(it) => return vec![self.implementation(it, false)],
            syn::Item::Struct(it) => {
                let variants = vec![self.variant(&it.ident, &it.fields)];
                let adt = Adt { is_enum: false, repr: None, variants };
                (&it.ident, &it.vis, Some(&it.generics), ItemKind::Adt(adt))
            }
            syn::Item::Enum(it) => (&it.ident, &it.vis, Some(&it.generics), self.enumeration(it)),
            syn::Item::Const(it) => {
                (&it.ident, &it.vis, None, self.constant(&it.ty, Some(&it.expr)))
            }
            syn::Item::Static(it) if matches!(it.mutability, syn::StaticMutability::None) => {
                (&it.ident, &it.vis, None, self.constant(&it.ty, Some(&it.expr)))
            }
            syn::Item::Type(it) => {
                (&it.ident, &it.vis, Some(&it.generics), ItemKind::Alias(Some(self.ty(&it.ty))))
            }
            syn::Item::Trait(it) => {
                let items = it.items.iter().filter_map(|item| self.trait_item(item)).collect();
                (&it.ident, &it.vis, Some(&it.generics), ItemKind::Trait(items))
            }
            syn::Item::Mod(it) => (&it.ident, &it.vis, None, self.module(it)),
            _ => {
                let name = self.refuse_item(item).map(|name| self.ident(name));
                return name.map(|name| Item::plain(name, ItemKind::Error)).into_iter().collect();
            }
        };
        let mut generics = generics.map(|it| self.generics(it)).unwrap_or_default();
        if let syn::Item::Trait(it) = item {
            let own = Ident { text: "Self".into(), span: self.span(name.span()) };
            generics.bounds.push((own.into(), self.bounds(&it.supertraits)));
        }
        let read =
            self.named(name, attributes::of_item(item), is_public(visibility), generics, kind);
        let derived = self.derived(item, &read);
        [read].into_iter().chain(derived).collect()
    }

    /// The item that has just been read.
    fn named(
        &mut self,
        name: &syn::Ident,
        attributes: &[syn::Attribute],
        is_public: bool,
        generics: Generics,
        kind: ItemKind,
    ) -> Item {
        let (docs, derives) = (attributes::docs(attributes), self.derives(attributes));
        let (name, mentions) = (self.ident(name), take(&mut self.mentions));
        Item { name, is_public, generics, kind, docs, derives, mentions, on_host: None }
    }

    /// Reports an item outside the language, and gives the name that it declares.
    fn refuse_item<'i>(&mut self, item: &'i syn::Item) -> Option<&'i syn::Ident> {
        let (keyword, name, construct, help): (&dyn Spanned, _, _, _) = match item {
            syn::Item::Static(item) => {
                (&item.static_token, Some(&item.ident), "`static mut`", "keep it in a buffer")
            }
            syn::Item::Union(item) => {
                (&item.union_token, Some(&item.ident), "unions", "use an enum, or `to_bits`")
            }
            syn::Item::Macro(item) => {
                (&item.mac.path, None, "macros as items", "write a generic function or `impl`")
            }
            syn::Item::ExternCrate(_) | syn::Item::ForeignMod(_) => {
                (item, None, "`extern` items", "share kernel code with `mod` and `use`")
            }
            _ => (item, None, "items of this form", "write it as stable Rust does"),
        };
        self.refuse(keyword, construct, help);
        name
    }

    fn constant(&mut self, ty: &syn::Type, value: Option<&syn::Expr>) -> ItemKind {
        ItemKind::Constant(self.ty(ty), value.map(|value| self.expr(value)))
    }

    fn module(&mut self, item: &syn::ItemMod) -> ItemKind {
        let name = self.ident(&item.ident);
        let module = self.add_module(Some(name.text.clone()));
        match &item.content {
            Some((_, items)) => self.fill_module(module, items),
            None => {
                let path = attributes::texts(&item.attrs, "path").next();
                self.requests.push(Request::Child(module, name, path));
            }
        }
        ItemKind::Module(module)
    }

    /// One item for each leaf of `tree`, which follows `prefix`.
    fn imports(&mut self, tree: &syn::UseTree, prefix: &[Ident], is_public: bool) -> Vec<Item> {
        let extended = |reader: &Self, name: &syn::Ident| {
            let is_own = name == "self" && !prefix.is_empty();
            prefix.iter().cloned().chain((!is_own).then(|| reader.ident(name))).collect::<Vec<_>>()
        };
        let (path, name) = match tree {
            syn::UseTree::Path(it) => {
                return self.imports(&it.tree, &extended(self, &it.ident), is_public);
            }
            syn::UseTree::Group(it) => {
                return it
                    .items
                    .iter()
                    .flat_map(|it| self.imports(it, prefix, is_public))
                    .collect();
            }
            syn::UseTree::Glob(it) => {
                self.note_path(prefix);
                let name = Ident { text: "*".into(), span: self.span(it.star_token.span) };
                return vec![Item {
                    is_public,
                    ..Item::plain(name, ItemKind::Glob(prefix.into()))
                }];
            }
            syn::UseTree::Name(it) => (extended(self, &it.ident), None),
            syn::UseTree::Rename(it) => (extended(self, &it.ident), Some(self.ident(&it.rename))),
        };
        self.note_path(&path);
        let name = name.unwrap_or_else(|| path[path.len() - 1].clone());
        vec![Item { is_public, ..Item::plain(name, ItemKind::Use(path)) }]
    }

    fn enumeration(&mut self, item: &syn::ItemEnum) -> ItemKind {
        let variant = |it: &syn::Variant| Variant {
            discriminant: it.discriminant.as_ref().map(|(_, value)| self.expr(value)),
            is_default: attributes::find(&it.attrs, "default").is_some(),
            docs: attributes::docs(&it.attrs),
            ..self.variant(&it.ident, &it.fields)
        };
        let variants = item.variants.iter().map(variant).collect();
        let repr = item.attrs.iter().find_map(attributes::integer_repr);
        ItemKind::Adt(Adt { is_enum: true, repr, variants })
    }

    fn variant(&mut self, name: &syn::Ident, fields: &syn::Fields) -> Variant {
        let style = match fields {
            syn::Fields::Named(_) => Style::Named,
            syn::Fields::Unnamed(_) => Style::Numbered,
            syn::Fields::Unit => Style::Unit,
        };
        let field = |(number, field): (usize, &syn::Field)| {
            if let Some((_, value)) = &field.default {
                self.refuse(value, "default values for fields", "implement `Default`");
            }
            let ty = self.ty(&field.ty);
            let numbered = || Ident { text: number.to_string().into(), span: ty.span };
            let name = field.ident.as_ref().map_or_else(numbered, |name| self.ident(name));
            Field { name, ty, docs: attributes::docs(&field.attrs) }
        };
        let fields = fields.iter().enumerate().map(field).collect();
        Variant {
            name: self.ident(name),
            style,
            fields,
            discriminant: None,
            is_default: false,
            docs: String::new(),
        }
    }

    pub(super) fn implementation(&mut self, item: &syn::ItemImpl, is_derived: bool) -> Item {
        let (generics, target) = (self.generics(&item.generics), self.ty(&item.self_ty));
        let of_trait = item.trait_.as_ref().map(|(path, _)| self.path(None, path));
        let name = Ident { text: "impl".into(), span: self.span(item.impl_token.span) };
        let items = item.items.iter().filter_map(|item| self.impl_item(item)).collect();
        let kind = ItemKind::Impl(Impl { of_trait, target, items, is_derived });
        self.mentions.clear();
        Item { generics, ..Item::plain(name, kind) }
    }

    fn impl_item(&mut self, item: &syn::ImplItem) -> Option<Item> {
        match item {
            syn::ImplItem::Fn(it) if attributes::is_for_tests(&it.attrs) => None,
            syn::ImplItem::Fn(it) => {
                Some(self.function(&it.sig, Some(&it.block), &it.attrs, PUBLIC))
            }
            syn::ImplItem::Const(it) => {
                let kind = self.constant(&it.ty, Some(&it.expr));
                self.member_item(&it.ident, &it.attrs, &it.generics, kind)
            }
            syn::ImplItem::Type(it) => {
                let kind = ItemKind::Alias(Some(self.ty(&it.ty)));
                self.member_item(&it.ident, &it.attrs, &it.generics, kind)
            }
            _ => self.refuse_member(item),
        }
    }

    fn trait_item(&mut self, item: &syn::TraitItem) -> Option<Item> {
        match item {
            syn::TraitItem::Fn(it) => {
                Some(self.function(&it.sig, it.default.as_ref(), &it.attrs, PUBLIC))
            }
            syn::TraitItem::Const(it) => {
                let kind = self.constant(&it.ty, it.default.as_ref().map(|(_, value)| value));
                self.member_item(&it.ident, &it.attrs, &it.generics, kind)
            }
            syn::TraitItem::Type(it) => {
                let kind = ItemKind::Alias(None);
                let mut item = self.member_item(&it.ident, &it.attrs, &it.generics, kind)?;
                item.generics.bounds.push((item.name.clone().into(), self.bounds(&it.bounds)));
                Some(item)
            }
            _ => self.refuse_member(item),
        }
    }

    /// An associated constant or type.
    fn member_item(
        &mut self,
        name: &syn::Ident,
        attributes: &[syn::Attribute],
        generics: &syn::Generics,
        mut kind: ItemKind,
    ) -> Option<Item> {
        if generics.lifetimes().count() < generics.params.len() {
            self.refuse(generics, "generic associated types", "make the trait generic");
            kind = ItemKind::Error;
        }
        Some(self.named(name, attributes, PUBLIC, Generics::default(), kind))
    }

    fn refuse_member(&mut self, item: &dyn Spanned) -> Option<Item> {
        self.refuse(item, "members of this form", "write a `fn`, a `const` or a `type`");
        None
    }

    fn function(
        &mut self,
        signature: &syn::Signature,
        body: Option<&syn::Block>,
        attributes: &[syn::Attribute],
        is_public: bool,
    ) -> Item {
        self.refuse_qualifiers(signature);
        self.impl_trait = ImplTrait::Parameter(self.generics(&signature.generics));
        let param = |input: &syn::FnArg| match input {
            syn::FnArg::Typed(param) => (self.pattern(&param.pat), self.ty(&param.ty)),
            syn::FnArg::Receiver(receiver) => self.receiver(receiver),
        };
        let params = signature.inputs.iter().map(param).collect();
        let generics = match replace(&mut self.impl_trait, ImplTrait::Result(false)) {
            ImplTrait::Parameter(generics) => generics,
            _ => Generics::default(),
        };
        let result = self.result(&signature.output);
        let opaque = replace(&mut self.impl_trait, ImplTrait::Refused);
        let function = Function {
            kernel: attributes::find(attributes, "kernel").map(|meta| self.kernel_attribute(meta)),
            is_const: signature.constness.is_some(),
            is_method: signature.receiver().is_some(),
            params,
            result,
            is_opaque: matches!(opaque, ImplTrait::Result(true)),
            body: body.map(|body| self.block(body)),
        };
        self.named(&signature.ident, attributes, is_public, generics, ItemKind::Function(function))
    }

    fn refuse_qualifiers(&mut self, signature: &syn::Signature) {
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
    }

    /// `&mut self` and its like, as an ordinary parameter.
    fn receiver(&mut self, receiver: &syn::Receiver) -> (Pattern, Type) {
        let span = self.span(receiver.self_token.span);
        let own = Type::from(Ident { text: "Self".into(), span });
        let ty = match &receiver.kind {
            syn::ReceiverKind::Reference(_, _, keyword) => {
                Type { kind: TypeKind::Reference(mutability(keyword), own.into()), span }
            }
            syn::ReceiverKind::Typed(_, ty) => self.ty(ty),
            _ => own,
        };
        let (name, mutability) =
            (Ident { text: "self".into(), span }, mutability(&receiver.mutability));
        let kind = PatternKind::Name(Binder { name, mutability, is_borrowed: false }, None);
        (Pattern { kind, span }, ty)
    }
}
