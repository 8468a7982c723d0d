//! Each pass and analysis on the least input that shows it. That results stay the same is tested
//! where the kernels run, in the workspace's `tests`.

mod bounds;
mod intervals;
mod limits;
mod lowering;
mod rewrites;

use trilby_ir::{Diagnostic, Kernel};
use trilby_passes::Compiled;

/// The first kernel of `text`.
fn parse(text: &str) -> Kernel {
    let parsed = trilby_frontends::kir::parse("test.kir", text, &[]);
    parsed
        .unwrap_or_else(|errors| {
            panic!("{}", trilby_frontends::kir::render("test.kir", text, &errors))
        })
        .remove(0)
}

/// A kernel with a context, these parameters and this body.
fn kernel(params: &str, body: &str) -> String {
    format!("#[kernel] fn k(kc: KernelContext, {params}) {{ {body} }}")
}

fn compile(text: &str) -> Result<Compiled, Diagnostic> {
    trilby_passes::compile(parse(text))
}
