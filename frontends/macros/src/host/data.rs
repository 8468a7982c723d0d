//! Declares a struct or an enum on the host, with the traits that take it to kernels.

use std::collections::BTreeMap;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{format_ident, quote};
use trilby_frontends::kir::{Data, HostType, Style, Variant};
use trilby_ir::Scalar;

use super::types::{Generics, identifier, natural, stored};
use super::{Origin, docs};

pub(super) fn items(
    name: &Ident,
    docs: &Option<TokenStream>,
    generics: Generics,
    data: &Data,
    origin: &dyn Origin,
) -> TokenStream {
    let item = Item { name, generics, data };
    let (derives, default) = item.traits(origin);
    let attributes =
        quote!(#docs #[allow(dead_code, missing_docs, unreachable_pub)] #[derive(#(#derives),*)]);
    let (declaration, spelling) = (item.declaration(), item.spelling());
    let element = data.is_element.then(|| item.element());
    let packing = if data.is_element && generics.0.is_empty() {
        Some(quote!(::trilby::__pack_as_it_is!([] #name);))
    } else {
        item.packing()
    };
    quote!(#attributes #declaration #default #spelling #element #packing)
}

struct Item<'a> {
    name: &'a Ident,
    generics: Generics<'a>,
    data: &'a Data,
}

impl Item<'_> {
    /// The type with its generic arguments.
    fn ty(&self) -> TokenStream {
        let (name, arguments) = (self.name, self.generics.used());
        quote!(#name<#arguments>)
    }

    fn field_type(&self, ty: &HostType) -> TokenStream {
        if self.data.is_element { stored(ty) } else { natural(ty) }
    }

    /// What it derives, and any `impl Default`. A trait that is supplied gives way to an `impl` of it,
    /// and to another crate's derive of its name.
    fn traits(&self, origin: &dyn Origin) -> (Vec<syn::Path>, Option<TokenStream>) {
        let written =
            self.data.derives.iter().filter_map(|(text, place)| derived(text, origin.span(*place)));
        let mut derives: Vec<syn::Path> = written.collect();
        let position = |derives: &[syn::Path], name: &str| {
            derives
                .iter()
                .position(|path| path.segments.last().is_some_and(|last| last.ident == name))
        };
        let lacks = |derives: &[syn::Path], name: &str| {
            position(derives, name).is_none()
                && !self.data.implements.iter().any(|it| **it == *name)
        };
        for (module, name) in
            [("clone", "Clone"), ("marker", "Copy"), ("fmt", "Debug"), ("cmp", "PartialEq")]
        {
            if lacks(&derives, name) {
                let (module, name) = (format_ident!("{module}"), format_ident!("{name}"));
                derives.push(syn::parse_quote!(::core::#module::#name));
            }
        }
        // Long arrays lack `Default`, so that of a struct is not left to Rust's derive.
        let is_rusts = |path: &syn::Path| {
            path.segments.len() == 1
                || ["std", "core"].iter().any(|it| path.segments[0].ident == it)
        };
        let asked = position(&derives, "Default")
            .filter(|&at| self.data.tag.is_none() && is_rusts(&derives[at]));
        let is_supplied = asked.map(|at| derives.remove(at)).is_some()
            || (self.data.is_element && lacks(&derives, "Default"));
        (derives, is_supplied.then(|| self.default()))
    }

    fn default(&self) -> TokenStream {
        fn value(ty: &HostType) -> TokenStream {
            let HostType::Array(parts) = ty else {
                return quote!(::core::default::Default::default());
            };
            let element = value(&parts[0]);
            quote!(::core::array::from_fn(|_| #element))
        }
        let (params, ty, only) = (
            self.generics.declared(quote!(::core::default::Default)),
            self.ty(),
            &self.data.variants[0],
        );
        let (names, values) =
            (field_names(only), only.fields.iter().map(|(field, _)| value(&field.ty)));
        // One that holds a type without a default has none either, and that is no error.
        let held =
            only.fields.iter().map(|(field, _)| innermost(&field.ty)).map(|ty| self.field_type(ty));
        quote! {
            #[automatically_derived]
            impl<#params> ::core::default::Default for #ty where #(for<'lazily> #held: ::core::default::Default,)* {
                fn default() -> Self {
                    Self { #(#names: #values,)* }
                }
            }
        }
    }

    fn declaration(&self) -> TokenStream {
        let (name, params) = (self.name, self.generics.declared(quote!()));
        let Some((tag, has_repr)) = self.data.tag else {
            let (only, repr) =
                (&self.data.variants[0], self.data.is_element.then(|| quote!(#[repr(C)])));
            let (fields, end) =
                (self.fields(only, quote!(pub)), (only.style != Style::Named).then(|| quote!(;)));
            return quote!(#repr pub struct #name<#params> #fields #end);
        };
        let is_numbered =
            has_repr || self.data.variants.iter().all(|variant| variant.fields.is_empty());
        let derives_default = self.data.derives.iter().any(|(path, _)| path.ends_with("Default"));
        let variants = self.data.variants.iter().map(|variant| {
            let (name, docs) = (identifier(&variant.name, Span::call_site()), docs(&variant.docs));
            let (fields, number) =
                (self.fields(variant, quote!()), Literal::i128_unsuffixed(variant.discriminant));
            let default = (variant.is_default && derives_default).then(|| quote!(#[default]));
            let number = is_numbered.then(|| quote!(= #number));
            quote!(#docs #default #name #fields #number)
        });
        let repr =
            has_repr.then(|| format_ident!("{}", tag.name())).map(|tag| quote!(#[repr(#tag)]));
        quote!(#repr pub enum #name<#params> { #(#variants,)* })
    }

    fn fields(&self, variant: &Variant, visibility: TokenStream) -> TokenStream {
        let docs = variant.fields.iter().map(|(field, _)| docs(&field.docs));
        let (names, types) = (
            field_names(variant),
            variant.fields.iter().map(|(field, _)| self.field_type(&field.ty)),
        );
        match variant.style {
            Style::Named => quote!({ #(#docs #visibility #names: #types,)* }),
            Style::Numbered => quote!((#(#docs #visibility #types,)*)),
            Style::Unit => quote!(),
        }
    }

    fn spelling(&self) -> TokenStream {
        let (params, ty, name) = (
            self.generics.declared(quote!(::trilby::KernelType)),
            self.ty(),
            self.name.to_string(),
        );
        let arguments = self.generics.spelled(quote!(module));
        quote! {
            impl<#params> ::trilby::KernelType for #ty {
                fn spelled(module: &::core::primitive::str) -> ::std::string::String {
                    ::trilby::__private::path(module, ::core::module_path!(), #name, &[#arguments])
                }
            }
        }
    }

    /// What kernels call each field of a struct, or each slot of an enum.
    fn label(&self, variant: &Variant, field: usize) -> String {
        let (member, slot) = &variant.fields[field];
        if self.data.tag.is_none() && variant.style == Style::Named {
            member.name.to_string()
        } else {
            format!("_{slot}")
        }
    }

    fn element(&self) -> TokenStream {
        let (params, ty, name, only) = (
            self.generics.declared(quote!()),
            self.ty(),
            self.name.to_string(),
            &self.data.variants[0],
        );
        let labels = (0..only.fields.len()).map(|field| self.label(only, field));
        let (names, types) =
            (field_names(only), only.fields.iter().map(|(field, _)| stored(&field.ty)));
        quote!(::trilby::__impl_element!([#params] #ty, #name, { #(#labels, #names: #types;)* });)
    }

    /// The `impl Pack`, unless the type takes no memory or holds one that does not.
    fn packing(&self) -> Option<TokenStream> {
        let mut slots = BTreeMap::new();
        for variant in &self.data.variants {
            for (index, (field, slot)) in variant.fields.iter().enumerate() {
                slots.insert(*slot, (self.label(variant, index), self.field_type(&field.ty)));
            }
        }
        let tag = self.data.tag.map(|(tag, _)| stored(&HostType::Number(tag.name().into())));
        let (params, ty) = (
            self.generics.declared(quote!(::core::marker::Copy + Send + Sync + 'static)),
            self.ty(),
        );
        let (pack, unpack) = (self.pack(), self.unpack());
        let (labels, held): (Vec<_>, Vec<_>) = slots.values().cloned().unzip();
        let names: Vec<_> = slots.keys().map(|slot| format_ident!("_{slot}")).collect();
        let holders: Vec<_> = slots.keys().map(|slot| format_ident!("__T{slot}")).collect();
        let (record, stored) = match (&tag, slots.is_empty()) {
            (None, true) => return None,
            (Some(tag), true) => (quote!(), quote!(#tag)),
            _ => {
                let (name, tag) = (self.name.to_string(), tag.iter().collect::<Vec<_>>());
                let record = quote! {
                    #[derive(::core::clone::Clone, ::core::marker::Copy)]
                    #[repr(C)]
                    #[allow(missing_debug_implementations, unreachable_pub)]
                    pub struct __Stored<#(#holders),*> { #(tag: #tag,)* #(#names: #holders,)* }
                    ::trilby::__impl_element!(
                        [#(#holders),*] __Stored<#(#holders),*>, #name, { #("tag", tag: #tag;)* #(#labels, #names: #holders;)* }
                    );
                };
                (record, quote!(__Stored<#(<#held as ::trilby::Pack>::Stored),*>))
            }
        };
        Some(quote! {
            const _: () = {
                #record
                impl<#params> ::trilby::Pack for #ty where #(for<'lazily> #held: ::trilby::Pack,)* {
                    type Stored = #stored;

                    fn pack(self) -> <Self as ::trilby::Pack>::Stored {
                        #pack
                    }

                    fn unpack(stored: <Self as ::trilby::Pack>::Stored) -> Self {
                        #unpack
                    }
                }
            };
        })
    }

    /// The path of `variant`, and where in `stored` the tag is with its value for that variant.
    fn variant(&self, variant: &Variant) -> (TokenStream, Option<[TokenStream; 2]>) {
        let Some((tag, _)) = self.data.tag else { return (quote!(Self), None) };
        let has_slots = self.data.variants.iter().any(|variant| !variant.fields.is_empty());
        let (name, number) = (
            identifier(&variant.name, Span::call_site()),
            Literal::i128_unsuffixed(variant.discriminant),
        );
        let value = if tag == Scalar::Bool {
            quote!(::trilby::Bool::from(#number != 0))
        } else {
            quote!(#number)
        };
        (
            quote!(Self::#name),
            Some([if has_slots { quote!(stored.tag) } else { quote!(stored) }, value]),
        )
    }

    fn pack(&self) -> TokenStream {
        let arms = self.data.variants.iter().map(|variant| {
            let ((path, tag), names, slots) = (self.variant(variant), field_names(variant), slot_names(variant));
            let tag = tag.map(|[place, value]| quote!(#place = #value;));
            quote!(#path { #(#names: #slots),* } => { #tag #(stored.#slots = ::trilby::Pack::pack(#slots);)* })
        });
        quote! {
            #[allow(unused_assignments)]
            let mut stored: <Self as ::trilby::Pack>::Stored = ::trilby::__private::zeroed();
            match self { #(#arms)* }
            stored
        }
    }

    /// A tag that no variant has counts as that of the last.
    fn unpack(&self) -> TokenStream {
        let mut variants = self.data.variants.iter().rev().map(|variant| {
            let ((path, tag), names, slots) =
                (self.variant(variant), field_names(variant), slot_names(variant));
            (tag, quote!(#path { #(#names: ::trilby::Pack::unpack(stored.#slots)),* }))
        });
        let last = variants.next().map(|(_, value)| value);
        let others = variants.filter_map(|(tag, made)| {
            tag.map(|[place, value]| quote!(if #place == #value { return #made; }))
        });
        quote!(let _ = stored; #(#others)* #last)
    }
}

/// The path in a `#[derive]`, at `span` so that rustc's errors point there.
fn derived(text: &str, span: Span) -> Option<syn::Path> {
    let mut path: syn::Path = syn::parse_str(text).ok()?;
    path.segments.iter_mut().for_each(|segment| segment.ident.set_span(span));
    Some(path)
}

fn innermost(ty: &HostType) -> &HostType {
    if let HostType::Array(parts) = ty { innermost(&parts[0]) } else { ty }
}

fn field_names(variant: &Variant) -> Vec<syn::Member> {
    let name =
        |(index, (field, _)): (usize, &(trilby_frontends::kir::Member, _))| match variant.style {
            Style::Named => identifier(&field.name, Span::call_site()).into(),
            _ => index.into(),
        };
    variant.fields.iter().enumerate().map(name).collect()
}

fn slot_names(variant: &Variant) -> Vec<Ident> {
    variant.fields.iter().map(|(_, slot)| format_ident!("_{slot}")).collect()
}
