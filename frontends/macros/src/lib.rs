//! The macros that embed trilby kernels in Rust source. Use them through the `trilby` crate.
//!
//! Each compiles its kernels once, only to find their errors and their signatures. The expansion
//! holds their text, which is compiled again when the program first launches one.

mod files;
mod host;
mod hygiene;
mod job;
mod layout;

use std::sync::{Mutex, PoisonError};

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use trilby_ir::SourceFile;

use files::{File, Files};
use hygiene::Survey;
use job::{Job, Source};
use layout::Layout;

/// Compiles a module that is written in the kernel language.
///
/// A mistake in it is a compile error, and a fault names the line of this Rust file. The module
/// that takes its place has, all `pub`:
///
/// - for each kernel, a function that takes its arguments and gives a `Call` to launch;
/// - each struct and enum of plain data, which is `Copy`, `Debug` and `PartialEq`, and has what else
///   its `#[derive]` names;
/// - each scalar `const`, each `type` that stands for data, and each `mod`;
/// - each item that is marked `#[host]` or `#[cfg(test)]`, as ordinary Rust with its own visibility;
/// - `module()`, which gives the compiled `Module`.
///
/// ```
/// #[trilby::kernels]
/// mod blas {
///     #[kernel]
///     fn saxpy(kc: KernelContext, a: f32, x: &Array<f32>, y: &mut Array<f32>) {
///         y.array_view()[kc.x] += a * x.get(kc.x);
///     }
/// }
///
/// let x = trilby::Array::from_slice(&[1.0, 2.0, 3.0])?;
/// let mut y = trilby::Array::from_slice(&[10.0, 10.0, 10.0])?;
/// trilby::Accelerator::reference().launch(blas::saxpy(2.0, &x, &mut y))?;
/// assert_eq!(y.to_vec()?, [12.0, 14.0, 16.0]);
/// # Ok::<(), trilby::Error>(())
/// ```
#[proc_macro_attribute]
pub fn kernels(
    options: proc_macro::TokenStream,
    module: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    expansion(|| {
        let mut tokens = inline_module.parse(module)?;
        if !options.is_empty() {
            let message = "`kernels` takes no options; give them to each `#[kernel]`";
            tokens.extend(
                syn::Error::new_spanned(TokenStream::from(options), message).into_compile_error(),
            );
        }
        Ok(tokens)
    })
}

/// The rest of the expansion of [`macro@kernels`], once rustc has answered a question on hygiene.
#[doc(hidden)]
#[proc_macro]
pub fn expanded_kernels(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let resume = |input: ParseStream| {
        let (survey, name, body): (_, _, proc_macro2::Group) =
            (input.parse()?, input.parse()?, input.parse()?);
        Ok(module_items(Some(survey), &name, body.stream()))
    };
    expansion(|| resume.parse(input))
}

/// The rest of an expansion, once another module of kernels has given its files.
#[doc(hidden)]
#[proc_macro]
pub fn with_files(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    let resume = |input: ParseStream| {
        let (given, path, job): (_, syn::LitStr, Job) =
            (input.parse()?, input.parse()?, input.parse()?);
        Ok(job.resume(path.value(), given))
    };
    expansion(|| resume.parse(input))
}

/// Compiles a `.kir` file, and declares here what [`macro@kernels`] declares in its module.
///
/// As for `include_str!`, the path starts at the folder of the Rust file, and the crate is built
/// again when the file changes.
///
/// ```
/// mod life {
///     trilby::include_kernels!("../../../examples/kernels/life.kir");
/// }
///
/// let (board, mut next) = (trilby::Array2::new([8, 8])?, trilby::Array2::new([8, 8])?);
/// trilby::Accelerator::reference().launch(life::views(&board, &mut next))?;
/// assert_eq!(next.get([4, 4])?, life::DEAD);
/// # Ok::<(), trilby::Error>(())
/// ```
#[proc_macro]
pub fn include_kernels(path: proc_macro::TokenStream) -> proc_macro::TokenStream {
    expansion(|| included_file(syn::parse(path)?))
}

fn expansion(expand: impl FnOnce() -> syn::Result<TokenStream>) -> proc_macro::TokenStream {
    // A job switches the whole process to another lexer, and editors expand on many threads.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    expand().unwrap_or_else(syn::Error::into_compile_error).into()
}

fn inline_module(input: ParseStream) -> syn::Result<TokenStream> {
    let attributes = input.call(syn::Attribute::parse_outer)?;
    let visibility: syn::Visibility = input.parse()?;
    if !input.peek(syn::Token![mod]) || !input.peek3(syn::token::Brace) {
        let message = "`kernels` goes on a module with a body: `mod name { .. }`\n\
                       help: `include_kernels!` takes a file";
        let (error, item) =
            (input.error(message).into_compile_error(), input.parse::<TokenStream>()?);
        return Ok(quote!(#error #(#attributes)* #visibility #item));
    }
    let (keyword, name): (syn::Token![mod], syn::Ident) = (input.parse()?, input.parse()?);
    let body;
    syn::braced!(body in input);
    let inner = body.call(syn::Attribute::parse_inner)?;
    let items = module_items(None, &name, body.parse()?);
    Ok(quote!(#(#attributes)* #visibility #keyword #name { #(#inner)* #items }))
}

/// What the module `name` holds; or else the next round of the survey, which leads back here.
fn module_items(survey: Option<Survey>, name: &syn::Ident, body: TokenStream) -> TokenStream {
    let (layout, file) = (Layout::of(body.clone()), name.span().file());
    let (positions, names): (Vec<_>, Vec<_>) = layout.names.iter().copied().unzip();
    let survey = survey.unwrap_or_else(|| Survey::new(names.len()));
    let Some(contexts) = survey.result() else {
        return survey.ask(&names, quote!(#name { #body }));
    };
    let marks: Vec<_> =
        positions.into_iter().zip(contexts).filter(|&(_, context)| context != 0).collect();
    let source = SourceFile { name: file.into(), text: layout.text.into() };
    let files = Files(vec![File { path: String::new(), source, contexts: marks }]);
    Job { files, source: Source::Inline(name.clone(), body) }.start()
}

fn included_file(path: syn::LitStr) -> syn::Result<TokenStream> {
    let refusal = |message| syn::Error::new(path.span(), message);
    let [on_disk, shown] =
        job::paths(&path).ok_or_else(|| refusal("this Rust file is not on disk".into()))?;
    let name = shown.display().to_string();
    let text = std::fs::read_to_string(on_disk)
        .map_err(|cause| refusal(format!("cannot read `{name}`: {cause}")))?;
    let source = SourceFile { name: name.into(), text: text.into() };
    let files = Files(vec![File { path: String::new(), source, contexts: Vec::new() }]);
    Ok(Job { files, source: Source::Included(path) }.start())
}
