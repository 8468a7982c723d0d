//! The examples' own code, on every device.

mod life;
mod nbody;
mod network;
mod patterns;
#[path = "../../examples/picture/mod.rs"]
mod picture;
mod pictures;
mod short;
#[path = "../support/mod.rs"]
mod support;
mod tracer;

fn main() -> std::process::ExitCode {
    let groups = [
        life::trials,
        nbody::trials,
        network::trials,
        patterns::trials,
        short::trials,
        tracer::trials,
    ];
    support::run(groups.iter().flat_map(|trials| trials()).collect())
}
