//! The `api` tests.

#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    support::run(Vec::new())
}
