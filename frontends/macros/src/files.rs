//! The files that a macro compiles. Those of the modules beside it are known only to their own macros.
//!
//! So each module of kernels declares a macro that hands its files on. One that needs another
//! expands to a call of that, which leads back here:
//!
//! ```text
//! super::geometry::kernel_source! { "geometry.kir" rest }    // with_files! { [files] "geometry.kir" rest }
//! ```

use std::path::Path;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use trilby_frontends::kir::{Context, Hygiene};
use trilby_ir::SourceFile;

#[derive(Clone)]
pub(crate) struct File {
    /// From the folder of the first file, which has none itself.
    pub(crate) path: String,
    pub(crate) source: SourceFile,
    pub(crate) contexts: Vec<((u32, u32), Context)>,
}

impl File {
    pub(crate) fn loaded(&self) -> (SourceFile, Hygiene<'_>) {
        (self.source.clone(), Hygiene(&self.contexts))
    }

    pub(crate) fn is_at(&self, path: &Path) -> bool {
        Path::new(&self.path) == path
    }

    /// An expression that gives it as an `EmbeddedFile`.
    pub(crate) fn embedded(&self) -> TokenStream {
        let (path, name, text) = (&self.path, &*self.source.name, &*self.source.text);
        let contexts = self
            .contexts
            .iter()
            .map(|((line, column), context)| quote!(((#line, #column), #context)));
        quote!(::trilby::__private::EmbeddedFile { path: #path, name: #name, text: #text, contexts: &[#(#contexts),*] })
    }
}

/// A list of files, as it passes from one macro to another.
#[derive(Clone, Default)]
pub(crate) struct Files(pub(crate) Vec<File>);

impl Files {
    /// The macro that hands these on.
    pub(crate) fn offer(&self) -> TokenStream {
        quote! {
            #[allow(unused_macros)]
            macro_rules! __kernel_source {
                ($($rest:tt)*) => { ::trilby::__private::with_files! { #self $($rest)* } };
            }
            #[allow(unused_imports)]
            pub(crate) use __kernel_source as kernel_source;
        }
    }

    /// Asks the module beside this one for the file at `path`, unless no module can have that name.
    pub(crate) fn ask(path: &Path, rest: impl FnOnce() -> TokenStream) -> Option<TokenStream> {
        let (path, name) = (path.to_str()?, path.to_str()?.strip_suffix(".kir")?);
        let name: syn::Ident =
            syn::parse_str(name).ok().filter(|_| !name.starts_with(char::is_uppercase))?;
        let rest = rest();
        Some(quote!(super::#name::kernel_source! { #path #rest }))
    }
}

impl ToTokens for Files {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let files = self.0.iter().map(|File { path, source, contexts }| {
            let (name, text) = (&*source.name, &*source.text);
            let contexts =
                contexts.iter().map(|((line, column), context)| quote!(#line #column #context));
            quote!(#path #name #text [#(#contexts)*])
        });
        tokens.extend(quote!([#(#files)*]));
    }
}

impl Parse for Files {
    fn parse(input: ParseStream) -> syn::Result<Files> {
        let (list, mut files) = (bracketed(input)?, Vec::new());
        while !list.is_empty() {
            let text = || list.parse::<syn::LitStr>().map(|text| text.value());
            let (path, source) =
                (text()?, SourceFile { name: text()?.into(), text: text()?.into() });
            let (numbers, mut contexts) = (bracketed(&list)?, Vec::new());
            let number = || numbers.parse::<syn::LitInt>()?.base10_parse();
            while !numbers.is_empty() {
                contexts.push(((number()?, number()?), number()?));
            }
            files.push(File { path, source, contexts });
        }
        Ok(Files(files))
    }
}

fn bracketed<'a>(input: &syn::parse::ParseBuffer<'a>) -> syn::Result<syn::parse::ParseBuffer<'a>> {
    let inner;
    syn::bracketed!(inner in input);
    Ok(inner)
}
