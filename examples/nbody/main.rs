//! A cluster of stars under its own gravity, by any of three kernels.
//!
//! ```text
//! cargo run --release --example nbody -- --bodies 16384 --steps 100
//! ```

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
