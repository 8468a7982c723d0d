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

fn main() -> std::process::ExitCode {
    support::run(
        [life::trials(), nbody::trials(), network::trials(), patterns::trials(), short::trials()]
            .into_iter()
            .flatten()
            .collect(),
    )
}
