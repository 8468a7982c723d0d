//! `trilby dump`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::{ArgGroup, Args};
use trilby::npy::Destination;
use trilby::{Emit, Kernel, PASSES};

use crate::failure::{Outcome, unknown};
use crate::source::{self, SourceFile};

#[derive(Args)]
#[command(
    group = ArgGroup::new("what").args(["list_passes", "before_passes", "after", "diff", "explain", "html", "emit"]),
    mut_arg("file", |file| file.required(false).required_unless_present("list_passes")),
    after_help = "Unless an option chooses something else, it shows the kernel after the last pass."
)]
pub(crate) struct Dump {
    #[command(flatten)]
    source: SourceFile,
    /// The kernel, if the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// List the passes, in order
    #[arg(long)]
    list_passes: bool,
    /// Show the kernel before any pass
    #[arg(long = "source")]
    before_passes: bool,
    /// Show the kernel after this pass
    #[arg(long, value_name = "PASS", value_parser = pass_number)]
    after: Option<usize>,
    /// Show what each pass changed
    #[arg(long)]
    diff: bool,
    /// Say in words where views come from, which checks stay, and how each device runs the kernel
    #[arg(long)]
    explain: bool,
    /// Write one web page with the source, each pass and the generated code
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    html: Option<PathBuf>,
    /// Show a back end's code: clif, asm, spirv, spirv-text or wgsl
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Emit>,
    /// Write to a file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// How many passes have run when this one ends.
fn pass_number(name: &str) -> Result<usize, String> {
    let names: Vec<_> = PASSES.iter().map(|pass| pass.name).collect();
    let position = names.iter().position(|&other| other == name);
    position.map(|position| position + 1).ok_or_else(|| unknown("pass", name, &names))
}

impl Dump {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Outcome {
        let file = self.html.as_ref().or(self.output.as_ref()).map(Destination::new).transpose()?;
        Destination::keep_apart(&file, self.source.path().as_slice())?;
        let is_terminal = file.is_none() && io::stdout().is_terminal();
        let bytes = self.contents(is_terminal)?;
        match file {
            Some(file) => Ok(file.stage(|file| file.write_all(&bytes))?.commit()?),
            None => Ok(out.write_all(&bytes)?),
        }
    }

    fn contents(&self, is_terminal: bool) -> Outcome<Vec<u8>> {
        if self.list_passes {
            return Ok(pass_list().into());
        }
        let module = self.source.compile()?;
        let kernel = source::choose(&module, self.kernel.as_deref())?;
        let passes_run = if self.before_passes { 0 } else { self.after.unwrap_or(PASSES.len()) };
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Ok(match self.emit {
            Some(Emit::Spirv) if is_terminal => {
                let message = "SPIR-V is binary: give -o FILE, or read `--emit spirv-text`";
                return Err(message.to_string().into());
            }
            Some(format) => kernel.emit(format)?,
            None if self.explain => kernel.explain().to_string().into(),
            None if self.html.is_some() => kernel.html().into(),
            None if self.diff => changes(kernel, is_terminal && wants_colour).into(),
            None => kernel.dumps()[passes_run].listing.to_string().into(),
        })
    }
}

fn pass_list() -> String {
    let width = PASSES.iter().map(|pass| pass.name.len()).max().unwrap_or(0);
    PASSES.iter().map(|pass| format!("{:width$}  {}\n", pass.name, pass.description)).collect()
}

/// For each pass, a heading and the hunks of its diff.
fn changes(kernel: &Kernel, colour: bool) -> String {
    let mut lines = Vec::new();
    for (pass, [before, after]) in PASSES.iter().zip(kernel.dumps().array_windows()) {
        let hunks = after.diff(before);
        let summary = if hunks.is_empty() { "no change" } else { pass.description };
        lines.push(format!("=== {}: {summary}", pass.name));
        lines.extend(hunks.lines().map(String::from));
    }
    let [bold, red, green, cyan] = [('=', 1), ('-', 31), ('+', 32), ('@', 36)];
    let styled = |line: &String| match [bold, red, green, cyan]
        .iter()
        .find(|(mark, _)| colour && line.starts_with(*mark))
    {
        Some((_, style)) => format!("\x1b[{style}m{line}\x1b[0m\n"),
        None => format!("{line}\n"),
    };
    lines.iter().map(styled).collect()
}
