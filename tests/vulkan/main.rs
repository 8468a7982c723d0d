//! What is particular to the Vulkan back end: its SPIR-V, its fallbacks, its limits and its queue.
//!
//! With `TRILBY_TEST_LONG` set, the soaks run at their full length.

mod cache;
mod faults;
mod harness;
mod limits;
mod memory;
mod pipelines;
mod queue;
mod shaders;
#[path = "../support/mod.rs"]
mod support;
mod tiles;
#[path = "../support/traces.rs"]
mod traces;

fn main() -> std::process::ExitCode {
    let groups = [
        shaders::trials,
        memory::trials,
        faults::trials,
        limits::trials,
        queue::trials,
        pipelines::trials,
        cache::trials,
        tiles::trials,
    ];
    support::run(groups.into_iter().flat_map(|trials| trials()).collect())
}
