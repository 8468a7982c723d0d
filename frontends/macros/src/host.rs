//! Generates the host's side of a file: launchers, structs, aliases and constants.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use trilby_frontends::kir::{Export, Exported, Hygiene, Member};
use trilby_ir::print::is_keyword;
use trilby_ir::{Constant, Mutability, Scalar, Type};

/// What the program compiles when it runs.
pub(crate) struct Source<'a> {
    pub(crate) file: &'a str,
    /// An expression that gives the text.
    pub(crate) text: TokenStream,
    pub(crate) hygiene: Hygiene<'a>,
}

/// The items for `exports`, after `errors`. They are there even with errors, so that the code
/// which uses them has no more.
pub(crate) fn items(
    exports: &[Export],
    Source { file, text, hygiene }: Source,
    errors: Vec<TokenStream>,
    locate: impl Fn(trilby_ir::Span) -> Span,
) -> TokenStream {
    let mut kernels = 0..;
    let items = exports.iter().map(|export| {
        let (name, docs) = (identifier(&export.name, locate(export.span)), docs(&export.docs));
        let item = match &export.kind {
            Exported::Kernel(params) => launcher(&name, params, kernels.next().unwrap_or_default()),
            Exported::Struct { fields, derives } => {
                let derives =
                    derives.iter().filter_map(|(path, span)| derived(path, locate(*span)));
                return structure(&name, &docs, fields, derives.collect());
            }
            Exported::Alias(ty) => {
                let ty = stored(Some(ty));
                quote!(pub type #name = #ty;)
            }
            Exported::Constant(constant) => {
                let (ty, value) = (scalar(constant.ty()), literal(*constant));
                quote!(pub const #name: #ty = #value;)
            }
        };
        quote! {
            #docs
            #[allow(dead_code, missing_docs, unreachable_pub, clippy::too_many_arguments)]
            #item
        }
    });
    let accessor = exports.iter().all(|export| &*export.name != "module").then(|| {
        quote! {
            /// The kernels of this module, which are compiled at the first use.
            #[allow(dead_code, unreachable_pub)]
            pub fn module() -> &'static ::trilby::Module {
                __KERNELS.module()
            }
        }
    });
    let marks =
        hygiene.0.iter().map(|((line, column), context)| quote!(((#line, #column), #context)));
    quote! {
        #(#errors)*
        static __KERNELS: ::trilby::__private::Embedded =
            ::trilby::__private::Embedded::new(#file, #text, &[#(#marks),*]);
        #accessor
        #(#items)*
    }
}

fn identifier(name: &str, span: Span) -> Ident {
    if is_keyword(name) { Ident::new_raw(name, span) } else { Ident::new(name, span) }
}

fn docs(text: &str) -> Option<TokenStream> {
    (!text.is_empty()).then(|| quote!(#[doc = #text]))
}

fn launcher(name: &Ident, params: &[Member], index: usize) -> TokenStream {
    let names: Vec<_> =
        params.iter().map(|param| identifier(&param.name, Span::call_site())).collect();
    let types = params.iter().map(|param| match &param.ty {
        Some(Type::Buffer(mutability, rank, element)) => {
            let keyword = (*mutability == Mutability::Mutable).then(|| quote!(mut));
            let array =
                if *rank == 1 { format_ident!("Array") } else { format_ident!("Array{rank}") };
            let element = stored(Some(element));
            quote!(&'a #keyword ::trilby::#array<#element>)
        }
        Some(Type::Scalar(ty)) => scalar(*ty),
        ty => stored(ty.as_ref()),
    });
    quote! {
        pub fn #name<'a>(#(#names: #types),*) -> ::trilby::Call<'a> {
            __KERNELS.kernel(#index).call() #(.arg(#names))*
        }
    }
}

/// The traits that every struct has, so that a `#[derive]` of Rust's own would clash.
const SUPPLIED: [&str; 5] = ["Clone", "Copy", "Debug", "Default", "PartialEq"];

/// The path in a `#[derive]`, at `span` so that rustc's errors point there, unless it is supplied.
fn derived(text: &str, span: Span) -> Option<syn::Path> {
    let mut path: syn::Path = syn::parse_str(text).ok()?;
    path.segments.iter_mut().for_each(|segment| segment.ident.set_span(span));
    let (first, last) = (&path.segments.first()?.ident, &path.segments.last()?.ident);
    let is_rusts = path.segments.len() == 1 || first == "std" || first == "core";
    (!is_rusts || SUPPLIED.iter().all(|name| last != name)).then_some(path)
}

fn structure(
    name: &Ident,
    outer: &Option<TokenStream>,
    fields: &[Member],
    derives: Vec<syn::Path>,
) -> TokenStream {
    let names: Vec<_> =
        fields.iter().map(|field| identifier(&field.name, Span::call_site())).collect();
    let inner = fields.iter().map(|field| docs(&field.docs));
    let types = fields.iter().map(|field| stored(field.ty.as_ref()));
    let zeros = fields.iter().map(|field| zero(field.ty.as_ref()));
    // Another crate's derive of the same name takes the place of ours.
    let unless_derived = |name: &str, ours: TokenStream| {
        let mut lasts = derives.iter().filter_map(|path| path.segments.last());
        lasts.all(|last| last.ident != name).then_some(ours)
    };
    let debug = unless_derived("Debug", quote!(::core::fmt::Debug,));
    let equality = unless_derived("PartialEq", quote!(::core::cmp::PartialEq,));
    let default = unless_derived(
        "Default",
        quote! {
            #[automatically_derived]
            impl ::core::default::Default for #name {
                fn default() -> Self {
                    Self { #(#names: #zeros,)* }
                }
            }
        },
    );
    quote! {
        ::trilby::element! {
            #outer
            #[allow(dead_code, missing_docs, unreachable_pub)]
            #[derive(#debug #equality #(#derives),*)]
            pub struct #name { #(#inner pub #names: #types,)* }
        }
        #default
    }
}

/// `Default` is not derived, because long arrays lack it.
fn zero(ty: Option<&Type>) -> TokenStream {
    let Some(Type::Array(element, length)) = ty else {
        return quote!(::core::default::Default::default());
    };
    let (element, length) = (zero(Some(element)), *length as usize);
    quote!([#element; #length])
}

fn scalar(ty: Scalar) -> TokenStream {
    let name = format_ident!("{}", ty.name());
    if ty.is_small_float() { quote!(::trilby::#name) } else { quote!(::core::primitive::#name) }
}

/// The Rust type with the layout of `ty`.
fn stored(ty: Option<&Type>) -> TokenStream {
    match ty {
        // A kernel may leave any byte in it, which Rust's `bool` does not allow.
        Some(&Type::BOOL) => quote!(::trilby::Bool),
        Some(Type::Scalar(ty)) => scalar(*ty),
        Some(vector @ Type::Vector(..)) => {
            let name = format_ident!("{}", vector.to_string());
            quote!(::trilby::#name)
        }
        Some(Type::Struct(layout)) => {
            let name = identifier(layout.name(), Span::call_site());
            quote!(#name)
        }
        Some(Type::Array(element, length)) => {
            let (element, length) = (stored(Some(element)), *length as usize);
            quote!([#element; #length])
        }
        // In a module that has an error, the compiler lets an unknown name fit everywhere.
        _ => quote!(__Unknown),
    }
}

fn literal(constant: Constant) -> TokenStream {
    let (ty, bits) = (scalar(constant.ty()), proc_macro2::Literal::u64_unsuffixed(constant.bits()));
    match constant.ty() {
        Scalar::Bool if constant.as_bool() => quote!(true),
        Scalar::Bool => quote!(false),
        float if float.is_float() => quote!(#ty::from_bits(#bits)),
        _ => {
            let value = proc_macro2::Literal::i128_unsuffixed(constant.as_int());
            quote!(#value)
        }
    }
}
