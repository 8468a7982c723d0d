//! Each pass and analysis on the least input that shows it. That results stay the same is tested
//! where the kernels run, in the workspace's `tests`.

mod bounds;
mod costs;
mod integers;
mod intervals;
mod limits;
mod lowering;
mod reshaping;
mod rewrites;

use trilby_ir::{Diagnostic, Function, Kernel, Op};
use trilby_passes::Compiled;
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::lower::{Target, lower};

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

/// The kernel with these parameters and this body, lowered for a CPU and without its checks.
fn core(params: &str, body: &str) -> Function {
    let variant = compile(&kernel(params, body)).unwrap().variant(&UnprovedChecks::default());
    trilby_ir::limits::with_deep_stack(|| lower(&variant, &Target::CPU)).unwrap().function
}

/// The operations in the first `for` of `function`.
fn in_loop(function: &Function) -> Vec<Op> {
    let counted = function.insts().find_map(|inst| function.as_for(inst)).unwrap();
    function.walk(counted.body).map(|inst| function[inst].op.clone()).collect()
}
