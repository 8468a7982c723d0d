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
    /// auto, cpu, vulkan, vulkan:N, cuda, cuda:N or interp. TRILBY_DEVICE overrides auto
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
    /// Find the index of the least of numbers
    Argmin(Numbers),
    /// Find the index of the greatest of numbers
    Argmax(Numbers),
    /// Put numbers in rising order
    Sort(Sort),
    /// Keep the numbers whose flags are set
    Compact(Compact),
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
    /// Let cuBLASLt multiply 8-bit factors as they are, with less exact sums
    #[arg(long)]
    fast_sums: bool,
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

#[derive(Args)]
struct Sort {
    #[command(flatten)]
    keys: Numbers,
    /// Give these values in the order of their keys, in place of the keys
    #[arg(long, value_name = "FILE.npy")]
    values: Option<InputFile>,
    /// The elements of the values
    #[arg(long, value_name = "T", default_value = "i32", requires = "values")]
    value_type: NumberType,
}

#[derive(Args)]
struct Compact {
    #[command(flatten)]
    items: Numbers,
    /// A bool or a byte for each number
    #[arg(value_name = "FLAGS.npy")]
    flags: InputFile,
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

/// `$work`, with `$T` standing for the Rust type of a [`NumberType`].
macro_rules! with_type {
    ($ty:expr, $T:ident => $work:expr) => {
        with_type!($ty, $T => $work, F32 f32, F64 f64, I32 i32, U32 u32, I64 i64, U64 u64)
    };
    ($ty:expr, $T:ident => $work:expr, $($variant:ident $rust:ty),*) => {
        match $ty {
            $(NumberType::$variant => {
                type $T = $rust;
                $work
            })*
        }
    };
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
            | Work::PrefixSum(numbers)
            | Work::Argmin(numbers)
            | Work::Argmax(numbers) => vec![&numbers.file.path],
            Work::Sort(Sort { keys, values, .. }) => {
                [&keys.file].into_iter().chain(values).map(|file| &*file.path).collect()
            }
            Work::Compact(Compact { items, flags }) => vec![&items.file.path, &flags.path],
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
            Work::Argmin(numbers) => ("argmin", numbers),
            Work::Argmax(numbers) => ("argmax", numbers),
            Work::Sort(Sort { keys, .. }) => ("sort", keys),
            Work::Compact(Compact { items, .. }) => ("compact", items),
        };
        Ok((name, with_type!(ty, T => self.compute_on::<T>(on, &load(file)?))?))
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
            gemm = if options.fast_sums { gemm.fast_sums() } else { gemm };
            gemm = bias.iter().fold(gemm, library::Gemm::bias);
            accelerator.profile(if options.gelu { gemm.gelu() } else { gemm })
        })?;
        Ok((c.into(), times))
    }

    fn compute_on<T: Number>(&self, on: &Accelerator, numbers: &Array<T>) -> Outcome<Done> {
        let length = numbers.len();
        match &self.work {
            Work::Gemm(_) => unreachable!("a product has matrices"),
            Work::Sum(_) => self.apply(on, library::sum, numbers, 1),
            Work::Min(_) => self.apply(on, library::min, numbers, 1),
            Work::Max(_) => self.apply(on, library::max, numbers, 1),
            Work::PrefixSum(_) => self.apply(on, library::prefix_sum, numbers, length),
            Work::Argmin(_) => self.apply(on, library::argmin, numbers, 1),
            Work::Argmax(_) => self.apply(on, library::argmax, numbers, 1),
            Work::Sort(Sort { values: None, .. }) => self.apply(on, library::sort, numbers, length),
            Work::Sort(Sort { values: Some(file), value_type, .. }) => {
                with_type!(value_type, V => self.sort_values::<T, V>(on, numbers, &load(file)?))
            }
            Work::Compact(Compact { flags, .. }) => {
                let (flags, mut kept) = (load::<u8, 1>(flags)?, Array::new(length)?);
                let mut count = Array::new(1)?;
                let times = self.repeated(|| {
                    on.profile(library::compact(numbers, &flags, &mut kept, &mut count))
                })?;
                Ok((kept.slice(0, count.get(0)? as usize)?.into(), times))
            }
        }
    }

    /// Runs a `task` whose result has this `length`.
    fn apply<T: Number, R: Element>(
        &self,
        on: &Accelerator,
        task: for<'a> fn(&'a Array<T>, &'a mut Array<R>) -> trilby::Task<'a>,
        numbers: &Array<T>,
        length: usize,
    ) -> Outcome<Done> {
        let mut result = Array::new(length)?;
        let times = self.repeated(|| on.profile(task(numbers, &mut result)))?;
        Ok((result.into(), times))
    }

    fn sort_values<K: Number, V: Number>(
        &self,
        on: &Accelerator,
        keys: &Array<K>,
        values: &Array<V>,
    ) -> Outcome<Done> {
        let (mut sorted, mut result) = (Array::new(keys.len())?, Array::new(keys.len())?);
        let times = self
            .repeated(|| on.profile(library::sort_pairs(keys, values, &mut sorted, &mut result)))?;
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
