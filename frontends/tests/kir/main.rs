//! Tests of the `.kir` front end. `UPDATE_EXPECT=1` rewrites what they expect.

mod builder;
mod constants;
mod coverage;
mod dumps;
mod errors;
mod fuzz;
mod library;
mod limits;
mod manual;
mod suggestions;

use std::path::PathBuf;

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

/// The path and the text of each `.kir` file in `folder`.
fn files(folder: &str) -> Vec<(PathBuf, String)> {
    files_of_kind(folder, "kir")
}

fn files_of_kind(folder: &str, kind: &str) -> Vec<(PathBuf, String)> {
    let mut paths: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|at| at.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == kind));
    paths.sort();
    assert!(!paths.is_empty(), "{folder} has no kernels");
    let read =
        |path: PathBuf| (path.canonicalize().unwrap(), std::fs::read_to_string(path).unwrap());
    paths.into_iter().map(read).collect()
}
