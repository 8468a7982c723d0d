//! Conway's life, by any of four kernels.
//!
//! ```text
//! cargo run --release --example life -- [PATTERN.rle] --size 544x544 --generations 1103
//! cargo run --release --example life -- gosper-gun --animate
//! ```

mod board;
mod formats;
mod pattern;
#[path = "../picture/mod.rs"]
mod picture;
mod run;
mod view;

use std::process::ExitCode;

use clap::Parser;

fn main() -> ExitCode {
    if let Err(error) = run::run(&run::Options::parse(), &mut std::io::stdout()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
