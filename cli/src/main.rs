//! The `trilby` command.

mod bench;
mod device;
mod dump;
mod failure;
mod launch;
mod run;
mod show;
mod source;
mod task;
mod times;
mod value;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use trilby::Accelerator;

use failure::{Outcome, note};
use source::SourceFile;

/// Compiles array-view kernels, and runs them on a GPU or the CPU.
#[derive(Parser)]
#[command(name = "trilby", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the devices that can run kernels
    Devices,
    /// Compile every kernel of a file, and say which buffers each reads and writes
    Check(SourceFile),
    /// Run a kernel
    Run(run::Run),
    /// Run a task of the library on .npy files
    Task(task::Task),
    /// Show a launch between passes, or the code that it runs
    Dump(dump::Dump),
    /// Time and validate the benchmark suite
    Bench(bench::Bench),
    /// Print the script that completes this command in a shell
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let mut out = BufWriter::new(io::stdout());
    let outcome = match command {
        Command::Devices => devices(&mut out),
        Command::Check(file) => check(&file, &mut out),
        Command::Run(run) => run.execute(&mut out),
        Command::Task(task) => task.execute(&mut out),
        Command::Dump(dump) => dump.execute(&mut out),
        Command::Bench(bench) => bench.execute(&mut out),
        Command::Completions { shell } => completions(shell, &mut out),
    };
    outcome.and_then(|()| Ok(out.flush()?)).map_or_else(failure::report, |()| ExitCode::SUCCESS)
}

fn devices(out: &mut dyn Write) -> Outcome {
    for device in Accelerator::devices() {
        match device {
            Ok(info) => writeln!(out, "{:<10}{} ({})", info.id, info.name, info.detail)?,
            Err(reason) => note(reason),
        }
    }
    Ok(())
}

fn completions(shell: Shell, out: &mut dyn Write) -> Outcome {
    // The generator panics if it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "trilby", &mut script);
    Ok(out.write_all(&script)?)
}

fn check(file: &SourceFile, out: &mut dyn Write) -> Outcome {
    let module = file.compile()?;
    module.warnings().inspect(|warnings| failure::say(format!("{warnings}\n")));
    for name in module.unbound_kernels() {
        writeln!(out, "{name}: not checked; give its generic parameters with --define")?;
    }
    for kernel in module.kernels() {
        let used = |verb: &str, is_used: fn(&trilby::Param) -> bool| {
            let names = kernel.params().iter().filter(|param| is_used(param));
            let names: Vec<_> = names.map(|param| &*param.name).collect();
            format!("{verb} {}", if names.is_empty() { "nothing".into() } else { names.join(", ") })
        };
        let (reads, writes) = (used("reads", |it| it.reads), used("writes", |it| it.writes));
        writeln!(out, "{}: ok; {reads}; {writes}", kernel.name())?;
    }
    Ok(())
}
