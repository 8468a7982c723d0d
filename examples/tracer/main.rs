//! A path tracer: glass, metal and lamps at dusk, with the same bits on every device.
//!
//! ```text
//! cargo run --release --example tracer -- marbles.png --width 1280 --samples 4096
//! ```

#[path = "../picture/mod.rs"]
mod picture;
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
