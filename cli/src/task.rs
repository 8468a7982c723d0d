//! `trilby task`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use trilby::library::{self, Number, Real};
use trilby::npy::{self, Destination, Staged};
use trilby::{Accelerator, AnyArray, Array, Element, Profile, Selector, bf16, f8e4m3, f8e5m2, f16};

use crate::device::open;
use crate::failure::{Outcome, note};
use crate::times::Times;
use crate::value::InputFile;

#[derive(Args)]
pub(crate) struct Task {
    #[command(subcommand)]
    work: Work,
    /// auto, cpu, vulkan, vulkan:N or interp. TRILBY_DEVICE overrides auto
    #[arg(long, global = true, default_value = "auto")]
    device: Selector,
    /// Save the result. Without this, it is printed
    #[arg(long, global = true, value_name = "FILE.npy")]
    out: Option<PathBuf>,
    /// Threads of the CPU device [default: one for each core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Launch N times in a row
    #[arg(long, global = true, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Save each launch's time on the device
    #[arg(long, global = true, value_name = "FILE.json")]
    profile: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Work {
    /// Multiply two matrices
    Gemm(Gemm),
    /// Add up numbers
    Sum(Numbers),
    /// Find the least of numbers
    Min(Numbers),
    /// Find the greatest of numbers
    Max(Numbers),
    /// Give each number the sum of those up to it
    PrefixSum(Numbers),
}

#[derive(Args)]
struct Gemm {
    /// The left factor
    #[arg(value_name = "A.npy")]
    a: InputFile,
    /// The right factor
    #[arg(value_name = "B.npy")]
    b: InputFile,
    /// The elements of the factors. The result has them too, but is f16 for 8 bits
    #[arg(long = "type", value_name = "T", default_value = "f32")]
    ty: RealType,
    /// Multiply the product by this
    #[arg(long, value_name = "X", default_value = "1", allow_negative_numbers = true)]
    alpha: f64,
    /// Use the transpose of A
    #[arg(long)]
    transpose_a: bool,
    /// Use the transpose of B
    #[arg(long)]
    transpose_b: bool,
    /// Add this to each row
    #[arg(long, value_name = "FILE.npy")]
    bias: Option<InputFile>,
    /// End with GELU
    #[arg(long)]
    gelu: bool,
}

#[derive(Args)]
struct Numbers {
    /// An array with one axis
    #[arg(value_name = "FILE.npy")]
    file: InputFile,
    /// The elements
    #[arg(long = "type", value_name = "T", default_value = "f32")]
    ty: NumberType,
}

#[derive(Clone, Copy, ValueEnum)]
enum RealType {
    F32,
    F64,
    F16,
    Bf16,
    F8e4m3,
    F8e5m2,
}

#[derive(Clone, Copy, ValueEnum)]
enum NumberType {
    F32,
    F64,
    I32,
    U32,
    I64,
    U64,
}

impl Work {
    fn inputs(&self) -> Vec<&Path> {
        match self {
            Work::Gemm(Gemm { a, b, bias, .. }) => {
                [a, b].into_iter().chain(bias).map(|file| &*file.path).collect()
            }
            Work::Sum(numbers)
            | Work::Min(numbers)
            | Work::Max(numbers)
            | Work::PrefixSum(numbers) => {
                vec![&numbers.file.path]
            }
        }
    }
}

/// A result, and the times of the launches that made it.
type Done = (AnyArray, Times);

impl Task {
    pub(crate) fn execute(&self, out: &mut dyn Write) -> Outcome {
        let saved = self.out.as_ref().map(Destination::new).transpose()?;
        let profile = self.profile.as_ref().map(Destination::new).transpose()?;
        Destination::keep_apart(&profile, &self.work.inputs())?;
        Destination::keep_apart(saved.iter().chain(&profile), &[])?;
        let accelerator = open(self.device, self.threads)?;
        let (name, (result, times)) = self.compute(&accelerator)?;

        let mut staged = Vec::new();
        if let Some(file) = &saved {
            staged.push(npy::stage(&result, file)?);
        }
        if let Some(file) = &profile {
            staged.push(
                file.stage(|file| times.write_json(file, name, &accelerator, Duration::ZERO))?,
            );
        }
        staged.into_iter().try_for_each(Staged::commit)?;
        if saved.is_none() { crate::show::buffer(out, name, &result) } else { Ok(()) }
    }

    fn compute(&self, on: &Accelerator) -> Outcome<(&'static str, Done)> {
        let (name, Numbers { file, ty }) = match &self.work {
            Work::Gemm(gemm) => {
                let (alpha, single) = (gemm.alpha, gemm.alpha as f32);
                let done = match gemm.ty {
                    RealType::F32 => self.multiply::<f32, f32>(on, gemm, single),
                    RealType::F64 => self.multiply::<f64, f64>(on, gemm, alpha),
                    RealType::F16 => self.multiply::<f16, f16>(on, gemm, single),
                    RealType::Bf16 => self.multiply::<bf16, bf16>(on, gemm, single),
                    RealType::F8e4m3 => self.multiply::<f8e4m3, f16>(on, gemm, single),
                    RealType::F8e5m2 => self.multiply::<f8e5m2, f16>(on, gemm, single),
                };
                return Ok(("gemm", done?));
            }
            Work::Sum(numbers) => ("sum", numbers),
            Work::Min(numbers) => ("min", numbers),
            Work::Max(numbers) => ("max", numbers),
            Work::PrefixSum(numbers) => ("prefix_sum", numbers),
        };
        let combine = match ty {
            NumberType::F32 => Task::combine::<f32>,
            NumberType::F64 => Task::combine::<f64>,
            NumberType::I32 => Task::combine::<i32>,
            NumberType::U32 => Task::combine::<u32>,
            NumberType::I64 => Task::combine::<i64>,
            NumberType::U64 => Task::combine::<u64>,
        };
        Ok((name, combine(self, on, file)?))
    }

    fn multiply<T: Real, C: Real<Sum = T::Sum>>(
        &self,
        accelerator: &Accelerator,
        options: &Gemm,
        alpha: T::Sum,
    ) -> Outcome<Done> {
        let (a, b) = (load::<T, 2>(&options.a)?, load::<T, 2>(&options.b)?);
        let bias = options.bias.as_ref().map(load::<C, 1>).transpose()?;
        let height = a.shape()[usize::from(options.transpose_a)];
        let mut c = Array::<C, 2>::new([height, b.shape()[usize::from(!options.transpose_b)]])?;
        let times = self.repeated(|| {
            let mut gemm = library::gemm(&a, &b, &mut c).alpha(alpha);
            gemm = if options.transpose_a { gemm.transpose_a() } else { gemm };
            gemm = if options.transpose_b { gemm.transpose_b() } else { gemm };
            gemm = bias.iter().fold(gemm, library::Gemm::bias);
            accelerator.profile(if options.gelu { gemm.gelu() } else { gemm })
        })?;
        Ok((c.into(), times))
    }

    fn combine<T: Number>(&self, accelerator: &Accelerator, file: &InputFile) -> Outcome<Done> {
        let numbers = load::<T, 1>(file)?;
        let length = if let Work::PrefixSum(_) = self.work { numbers.len() } else { 1 };
        let mut result = Array::new(length)?;
        let times = self.repeated(|| {
            accelerator.profile(match self.work {
                Work::Min(_) => library::min(&numbers, &mut result),
                Work::Max(_) => library::max(&numbers, &mut result),
                Work::PrefixSum(_) => library::prefix_sum(&numbers, &mut result),
                _ => library::sum(&numbers, &mut result),
            })
        })?;
        Ok((result.into(), times))
    }

    fn repeated(&self, launch: impl FnMut() -> trilby::Result<Profile>) -> Outcome<Times> {
        Times::of_repeats(self.repeat, self.profile.is_some(), launch)
    }
}

fn load<T: Element, const N: usize>(file: &InputFile) -> Outcome<Array<T, N>> {
    let loaded = npy::load_array_as(&file.path, &T::ty(), N, file.reading)?;
    loaded.notes.iter().for_each(|text| note(format!("{}: {text}", file.path.display())));
    Ok(loaded.contents.try_into()?)
}
