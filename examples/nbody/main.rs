//! Two galaxies that collide, by any of three kernels.
//!
//! ```text
//! cargo run --release --example nbody -- --bodies 16384 --steps 100
//! cargo run --release --example nbody -- --steps 10000 --gif galaxies.gif
//! ```

mod galaxies;
#[path = "../picture/mod.rs"]
mod picture;
mod run;
mod universe;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Err(error) = run::run(&run::Options::parse(), &mut std::io::stdout()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
