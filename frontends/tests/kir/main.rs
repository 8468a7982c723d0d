//! Tests of the `.kir` front end.

mod dumps;

use trilby_frontends::kir;
use trilby_ir::Kernel;

fn kernels(text: &str) -> Vec<Kernel> {
    kir::parse("test.kir", text, &[])
        .unwrap_or_else(|errors| panic!("{}", kir::render("test.kir", text, &errors)))
}

/// The dump of each kernel in `text`, which must parse and print as itself.
fn dump(text: &str) -> String {
    let dumps: Vec<_> = kernels(text).iter().map(Kernel::to_string).collect();
    for dump in &dumps {
        assert_eq!(*dump, kernels(dump)[0].to_string());
    }
    dumps.join("\n")
}
