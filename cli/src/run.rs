//! `trilby run`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use trilby::ir::Mutability;
use trilby::npy::{self, Destination};
use trilby::{Accelerator, Call, Kernel, Param, Selector};

use crate::device::open;
use crate::failure::{Outcome, unknown};
use crate::show;
use crate::source::{self, SourceFile, assignment};
use crate::times::Times;
use crate::value::{self, Argument, InputFile};

#[derive(Args)]
pub(crate) struct Run {
    #[command(flatten)]
    source: SourceFile,
    /// An argument: a number, a list 1,2,3, a .npy file, or zeros:SHAPE, iota:SHAPE or
    /// random:SHAPE, where a shape is 1024 or 480x640. bits:FILE.npy takes a file's integers as the
    /// bits of floats, and numbers:FILE.npy converts them
    #[arg(value_name = "PARAM=VALUE", value_parser = assignment)]
    arguments: Vec<(String, String)>,
    /// The kernel, if the file has several
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// auto, cpu, vulkan, vulkan:N or interp. TRILBY_DEVICE overrides auto
    #[arg(long, default_value = "auto")]
    device: Selector,
    /// The work-items to run [default: the shape of the first &mut buffer]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    range: Option<[usize; 3]>,
    /// The size of a work-group [default: the kernel's]
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extent)]
    group: Option<[usize; 3]>,
    /// Save a buffer. Without this, the written buffers are printed
    #[arg(long, value_name = "PARAM=FILE.npy", value_parser = assignment)]
    out: Vec<(String, String)>,
    /// Threads of the CPU device [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Launch N times in a row, each time on what the last left in the buffers
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Save the time to compile, and each launch's time on the device
    #[arg(long, value_name = "FILE.json")]
    profile: Option<PathBuf>,
    /// Leave out bounds checks. An index out of bounds may then corrupt memory
    #[arg(long)]
    unchecked: bool,
    /// Run on the interpreter, and report data races and reads of unwritten shared memory
    #[arg(long)]
    sanitize: bool,
}

fn extent(text: &str) -> Result<[usize; 3], String> {
    let lengths: Result<Vec<usize>, _> = text.split(',').map(|axis| axis.trim().parse()).collect();
    match lengths.as_deref() {
        Ok(&[x]) => Ok([x, 1, 1]),
        Ok(&[x, y]) => Ok([x, y, 1]),
        Ok(&[x, y, z]) => Ok([x, y, z]),
        _ => Err("expected one to three whole numbers with commas between, such as 640,480".into()),
    }
}

impl Run {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Outcome {
        let start = Instant::now();
        let module = self.source.compile()?;
        let passes_time = start.elapsed();
        let kernel = source::choose(&module, self.kernel.as_deref())?;
        let texts = self.argument_texts(kernel)?;
        let outputs = self.outputs(kernel)?;
        let profile = self.profile.as_ref().map(Destination::new).transpose()?;
        self.spare_inputs(&texts, &outputs, profile.as_ref())?;
        let parse = |(param, text): (&Param, &str)| {
            value::parse(param, text).map_err(|failure| failure.of_param(&param.name))
        };
        let arguments = kernel.params().iter().zip(texts).map(parse);
        let mut arguments = arguments.collect::<Outcome<Vec<_>>>()?;

        let accelerator = self.accelerator()?;
        let launch = || accelerator.profile(self.call(kernel, &mut arguments));
        let times = Times::of_repeats(self.repeat, profile.is_some(), launch)?;

        // No file is replaced until all are written.
        let mut staged = Vec::new();
        for (position, file) in &outputs {
            if let Argument::Buffer(array) = &arguments[*position] {
                staged.push(npy::stage(array, file)?);
            }
        }
        if let Some(file) = &profile {
            let name = kernel.name();
            staged
                .push(file.stage(|file| times.write_json(file, name, &accelerator, passes_time))?);
        }
        staged.into_iter().try_for_each(npy::Staged::commit)?;
        if outputs.is_empty() { print_written(kernel, &arguments, out) } else { Ok(()) }
    }

    fn accelerator(&self) -> Outcome<Accelerator> {
        match (self.sanitize, self.device) {
            (false, device) => open(device, self.threads),
            (true, Selector::Auto | Selector::Interpreter) => Ok(Accelerator::sanitizer()),
            (true, other) => {
                Err(format!("--sanitize runs on the interpreter, and not on `{other}`").into())
            }
        }
    }

    /// The text of each parameter's argument, in the kernel's order.
    fn argument_texts(&self, kernel: &Kernel) -> Outcome<Vec<&str>> {
        let mut texts = vec![None; kernel.params().len()];
        for (name, text) in &self.arguments {
            if texts[position(kernel, name)?].replace(text.as_str()).is_some() {
                return Err(format!("parameter `{name}` is given twice").into());
            }
        }
        let missing = kernel.params().iter().zip(&texts).filter(|(_, text)| text.is_none());
        let missing: Vec<_> =
            missing.map(|(param, _)| format!("`{}: {}`", param.name, param.ty)).collect();
        if missing.is_empty() {
            return Ok(texts.into_iter().flatten().collect());
        }
        Err(format!(
            "kernel `{}` is missing an argument for {}\n  help: give PARAM=VALUE, where a value is \
             a number, a list 1,2,3, a .npy file, or zeros:SHAPE, iota:SHAPE or random:SHAPE",
            kernel.name(),
            missing.join(", ")
        )
        .into())
    }

    /// Each buffer to save, by its position among the parameters.
    fn outputs(&self, kernel: &Kernel) -> Outcome<Vec<(usize, Destination)>> {
        let output = |(name, path): &(String, String)| {
            let position = position(kernel, name)?;
            match &kernel.params()[position].ty {
                ty if ty.is_reference() => Ok((position, Destination::new(path)?)),
                ty => Err(format!("--out saves buffers, and `{name}` has type `{ty}`").into()),
            }
        };
        self.out.iter().map(output).collect()
    }

    /// Refuses an output that would replace the source, an argument's file or another output. A
    /// buffer may be saved to the file that it came from.
    fn spare_inputs(
        &self,
        texts: &[&str],
        outputs: &[(usize, Destination)],
        profile: Option<&Destination>,
    ) -> Outcome {
        let all = outputs.iter().map(|(_, file)| file).chain(profile);
        Destination::keep_apart(all, self.source.path().as_slice())?;
        let files: Vec<_> = texts.iter().map(|text| InputFile::of_argument(text)).collect();
        let inputs: Vec<_> = files.iter().flatten().map(|file| &*file.path).collect();
        let elsewhere = outputs.iter().filter(|(position, output)| {
            !files[*position].as_ref().is_some_and(|own| output.is_at(&own.path))
        });
        Ok(Destination::keep_apart(elsewhere.map(|(_, file)| file).chain(profile), &inputs)?)
    }

    fn call<'a>(&self, kernel: &'a Kernel, arguments: &'a mut [Argument]) -> Call<'a> {
        let mut call = kernel.call();
        for (param, argument) in kernel.params().iter().zip(arguments) {
            call = match (argument, param.ty.mutability()) {
                (Argument::Scalars(scalars), _) => call.arg(scalars.as_slice()),
                (Argument::Buffer(array), Some(Mutability::Mutable)) => call.arg(array),
                (Argument::Buffer(array), _) => call.arg(&*array),
            };
        }
        call = self.range.into_iter().fold(call, Call::range);
        call = self.group.into_iter().fold(call, Call::group);
        if self.unchecked {
            #[allow(unsafe_code)]
            // SAFETY: with --unchecked, the user vouches that every index is in bounds.
            return unsafe { call.without_bounds_checks() };
        }
        call
    }
}

fn position(kernel: &Kernel, name: &str) -> Result<usize, String> {
    let names: Vec<&str> = kernel.params().iter().map(|param| &*param.name).collect();
    names.iter().position(|&other| other == name).ok_or_else(|| unknown("parameter", name, &names))
}

fn print_written(kernel: &Kernel, arguments: &[Argument], out: &mut dyn Write) -> Outcome {
    for (param, argument) in kernel.params().iter().zip(arguments) {
        if let (Argument::Buffer(array), true) = (argument, param.writes) {
            show::buffer(out, &param.name, array)?;
        }
    }
    Ok(())
}
