//! Conway's life, by any of four kernels.
//!
//! ```text
//! cargo run --release --example life -- [PATTERN.rle] --size 544x544 --generations 1103
//! ```

mod board;
mod pattern;
mod run;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Err(error) = run::run(&run::Options::parse(), &mut std::io::stdout()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
