//! The examples' own code, on every device.

mod life;
mod nbody;
mod patterns;
#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    support::run(
        [life::trials(), nbody::trials(), patterns::trials()].into_iter().flatten().collect(),
    )
}
