//! `trilby dump`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::str::FromStr;

use clap::{ArgGroup, Args};
use trilby::npy::Destination;
use trilby::{
    Accelerator, DeviceKind, Emit, Inspection, Kernel, LAUNCH_PASSES, PASSES, Pass, Selector,
};

use crate::device;
use crate::failure::{Outcome, note, unknown};
use crate::launch::Launch;
use crate::source::{self, SourceFile};
use crate::value::InputFile;

#[derive(Args)]
#[command(
    group = ArgGroup::new("what").args(["list_passes", "before_passes", "after", "diff", "explain", "html", "emit"]),
    mut_arg("file", |file| file.required(false).required_unless_present("list_passes")),
    after_help = "It shows the launch that `run` would make with the same words, once that has been repeated. \
        What they leave out is assumed. Unless an option chooses something else, it shows the kernel after the \
        launch's last pass, or with no such words after the last pass that all launches share."
)]
pub(crate) struct Dump {
    #[command(flatten)]
    source: SourceFile,
    #[command(flatten)]
    launch: Launch,
    /// A device of `run`, or gpu for a usual GPU, which needs no driver [default: the CPU and a GPU]
    #[arg(long)]
    device: Option<Target>,
    /// List the passes in order: with a file, those of its launch, and their times
    #[arg(long)]
    list_passes: bool,
    /// Show the kernel before any pass
    #[arg(long = "source")]
    before_passes: bool,
    /// Show the kernel after this pass
    #[arg(long, value_name = "PASS", value_parser = pass_name)]
    after: Option<String>,
    /// Show what each pass changed
    #[arg(long)]
    diff: bool,
    /// Say in words what costs most, where views come from, which checks stay, and how each device runs the kernel
    #[arg(long)]
    explain: bool,
    /// Write one web page with the source, each pass and the generated code
    #[arg(long, value_name = "FILE", conflicts_with = "output")]
    html: Option<PathBuf>,
    /// Show a back end's code: vector, clif, asm, spirv, spirv-text, wgsl or ptx
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Emit>,
    /// Write to a file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// A device whose code can be shown.
#[derive(Clone, Copy)]
enum Target {
    Real(Selector),
    UsualGpu,
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Target, String> {
        match name {
            "gpu" => Ok(Target::UsualGpu),
            _ => name
                .parse()
                .map(Target::Real)
                .map_err(|error| format!("{error}, or `gpu` for a usual GPU")),
        }
    }
}

fn pass_name(name: &str) -> Result<String, String> {
    let names: Vec<_> =
        PASSES.iter().chain(LAUNCH_PASSES.iter().copied()).map(|pass| pass.name).collect();
    if names.contains(&name) { Ok(name.into()) } else { Err(unknown("pass", name, &names)) }
}

impl Dump {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Outcome {
        let file = self.html.as_ref().or(self.output.as_ref()).map(Destination::new).transpose()?;
        let bytes = if self.source.path().is_none() {
            PASSES.iter().map(|pass| pass_line(pass, "")).collect::<String>().into()
        } else {
            let module = self.source.compile()?;
            Destination::keep_apart(&file, &module.files().collect::<Vec<_>>())?;
            let kernel = source::choose(&module, self.launch.kernel.as_deref())?;
            InputFile::spare(self.launch.texts(kernel)?.into_iter().flatten(), file.as_ref())?;
            self.contents(kernel, file.is_none() && io::stdout().is_terminal())?
        };
        match file {
            Some(file) => Ok(file.stage(|file| file.write_all(&bytes))?.commit()?),
            None => Ok(out.write_all(&bytes)?),
        }
    }

    fn contents(&self, kernel: &Kernel, is_terminal: bool) -> Outcome<Vec<u8>> {
        if let Some(position) = self.common_dump() {
            return Ok(kernel.dumps()[position].to_string().into());
        }
        if self.emit == Some(Emit::Spirv) && is_terminal {
            return Err("SPIR-V is binary: give -o FILE, or read `--emit spirv-text`"
                .to_string()
                .into());
        }
        let inspection = self.launch.sketch(kernel)?.inspect_on(&self.accelerators()?);
        if self.has_launch() {
            inspection.check()?;
        }
        if !self.explain && self.html.is_none() && !inspection.assumptions().is_empty() {
            note(format!("assuming that {}", inspection.assumptions().join(", ")));
        }
        let wants_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Ok(match self.emit {
            Some(format) => inspection.emit(format)?,
            None if self.explain => inspection.explain().to_string().into(),
            None if self.html.is_some() => inspection.html().into(),
            None if self.diff => changes(&inspection.dumps(), is_terminal && wants_colour).into(),
            None if self.list_passes => pass_list(&inspection.dumps()).into(),
            None => self.launch_dump(&inspection)?.into(),
        })
    }

    fn has_launch(&self) -> bool {
        self.device.is_some() || self.launch.is_given()
    }

    /// The position of the dump that is asked for, if it is the same in every launch.
    fn common_dump(&self) -> Option<usize> {
        let shows_more = self.list_passes
            || self.diff
            || self.explain
            || self.html.is_some()
            || self.emit.is_some();
        match &self.after {
            Some(name) => {
                PASSES.iter().position(|pass| pass.name == name).map(|position| position + 1)
            }
            None if self.before_passes => Some(0),
            None => (!shows_more && !self.has_launch()).then_some(PASSES.len()),
        }
    }

    /// The device that is named. Or else the CPU and a GPU: if the words describe a launch, the one
    /// that `run` would choose comes first.
    fn accelerators(&self) -> Outcome<Vec<Accelerator>> {
        let open = |selector| device::options(selector, self.launch.threads).open();
        let gpu_form = self.emit.filter(|form| !form.is_for_cpu());
        let usual_gpu = || gpu_form.map_or_else(Accelerator::usual_gpu, Emit::accelerator);
        let first = match self.device {
            Some(Target::Real(selector)) => return Ok(vec![open(selector)?]),
            Some(Target::UsualGpu) => return Ok(vec![usual_gpu()?]),
            None => open(if self.launch.is_given() { Selector::Auto } else { Selector::Cpu })?,
        };
        let second =
            if first.info().kind == DeviceKind::Cpu { usual_gpu() } else { open(Selector::Cpu) };
        let mut both = vec![first, second?];
        if let Some(form) = self.emit {
            both.retain(|accelerator| {
                (accelerator.info().kind == DeviceKind::Cpu) == form.is_for_cpu()
            });
        }
        Ok(both)
    }

    /// The kernel after the pass of `--after`, or else after the first device's last.
    fn launch_dump(&self, inspection: &Inspection) -> Outcome<String> {
        inspection.check()?;
        let dumps = inspection.dumps();
        let first_device = dumps.iter().find_map(|dump| dump.device.as_ref());
        let found = match &self.after {
            Some(name) => dumps.iter().find(|dump| dump.pass.is_some_and(|pass| pass.name == name)),
            None => dumps.iter().rfind(|dump| dump.device.as_ref() == first_device),
        };
        let absent = || {
            let name = self.after.as_deref().unwrap_or_default();
            format!(
                "this launch has no `{name}` pass\n  help: --list-passes shows those that it has, and --explain says why"
            )
        };
        Ok(found.ok_or_else(absent)?.to_string())
    }
}

fn pass_line(pass: &Pass, time: &str) -> String {
    format!("{:12}  {time}{}\n", pass.name, pass.description)
}

/// Each pass with its time, and a heading where a device's own begin.
fn pass_list(dumps: &[trilby::Dump]) -> String {
    let mut text = String::new();
    for [before, dump] in dumps.array_windows() {
        if let Some(device) = dump.device.as_ref().filter(|_| dump.device != before.device) {
            text += &format!("\non {device}:\n");
        }
        text.extend(
            dump.pass.map(|pass| {
                pass_line(pass, &format!("{:7.2} ms  ", 1e3 * dump.time.as_secs_f64()))
            }),
        );
    }
    text
}

/// For each pass, a heading and the hunks of its diff.
fn changes(dumps: &[trilby::Dump], colour: bool) -> String {
    let mut lines = Vec::new();
    for after in dumps {
        let Some((pass, before)) = after.pass.zip(after.follows) else { continue };
        let hunks = after.diff(&dumps[before]);
        let summary = if hunks.is_empty() { "no change" } else { pass.description };
        let device =
            after.device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default();
        lines.push(format!("=== {}{device}: {summary}", pass.name));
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
