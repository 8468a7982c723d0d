//! Reductions and prefix sums. A level of launches leaves fewer numbers for the next.

use trilby_ir::Constant;

use super::program::{is_gpu, program, scalar};
use super::sealed::Sealed;
use crate::storage::Access::{Overwrite, Read};
use crate::storage::Window;
use crate::task::{Kind, Launch, Routine};
use crate::{AnyArray, Array, Element, Error, Result, Task};

/// An element that reductions and prefix sums take: a float or an integer of 32 or 64 bits.
pub trait Number: Element + Sealed {}

impl Sealed for i32 {}
impl Sealed for u32 {}
impl Sealed for i64 {}
impl Sealed for u64 {}
impl Number for i32 {}
impl Number for u32 {}
impl Number for i64 {}
impl Number for u64 {}
impl Number for f32 {}
impl Number for f64 {}

/// Sets the one element of `result` to the sum of `numbers`. Integers wrap.
///
/// The order of the additions depends only on the length, so every device gives the same bits.
pub fn sum<'a, T: Number, const N: usize>(
    numbers: &'a Array<T, N>,
    result: &'a mut Array<T>,
) -> Task<'a> {
    Task(Kind::Routine(reduction("sum", numbers, &mut result.any)))
}

/// Sets the one element of `result` to the least of `numbers`, skipping NaN.
///
/// With no number, it is infinity or the type's greatest.
pub fn min<'a, T: Number, const N: usize>(
    numbers: &'a Array<T, N>,
    result: &'a mut Array<T>,
) -> Task<'a> {
    Task(Kind::Routine(reduction("min", numbers, &mut result.any)))
}

/// Sets the one element of `result` to the greatest of `numbers`, skipping NaN.
///
/// With no number, it is minus infinity or the type's least.
pub fn max<'a, T: Number, const N: usize>(
    numbers: &'a Array<T, N>,
    result: &'a mut Array<T>,
) -> Task<'a> {
    Task(Kind::Routine(reduction("max", numbers, &mut result.any)))
}

/// Sets each `sums[i]` to the sum of `numbers[..=i]`. Integers wrap.
///
/// The order of the additions depends only on `i`, so every device gives the same bits.
pub fn prefix_sum<'a, T: Number>(numbers: &'a Array<T>, sums: &'a mut Array<T>) -> Task<'a> {
    Task(Kind::Routine(prefix(false, numbers, &mut sums.any)))
}

/// Sets each `sums[i]` to the sum of `numbers[..i]`. Otherwise it is as [`prefix_sum`].
pub fn exclusive_prefix_sum<'a, T: Number>(
    numbers: &'a Array<T>,
    sums: &'a mut Array<T>,
) -> Task<'a> {
    Task(Kind::Routine(prefix(true, numbers, &mut sums.any)))
}

fn reduction(name: &'static str, numbers: &AnyArray, result: &mut AnyArray) -> Result<Routine> {
    if result.len() != 1 {
        let length = result.len();
        return Err(Error::Argument(format!(
            "the result of `{name}` is an array of one element, and not of {length}"
        )));
    }
    let numbers =
        numbers.handle.window().recast(numbers.element_type().clone(), &[numbers.len()])?;
    let result = result.handle.window_mut().clone();
    let arrays = vec![("numbers", numbers.clone(), Read), ("result", result.clone(), Overwrite)];
    Routine::new(name, arrays, move |_| reduce(name, &numbers, &result))
}

fn reduce(operation: &str, numbers: &Window, result: &Window) -> Result<Vec<Launch>> {
    const LANES: usize = 32;
    const ROWS: usize = 4;
    const TURNS: usize = 64;
    let ty = scalar(numbers);
    let identity = match (operation, ty.is_float()) {
        ("min", true) => Constant::float(ty, f64::INFINITY),
        ("max", true) => Constant::float(ty, f64::NEG_INFINITY),
        (_, true) => Constant::float(ty, 0.0),
        ("min", false) => Constant::int(ty, ty.range().1),
        ("max", false) => Constant::int(ty, ty.range().0),
        (_, false) => Constant::int(ty, 0),
    };
    let program = program!("reduce.kir").define("T", ty);
    let program = program.define("OPERATION", operation.to_uppercase()).define("LANES", LANES);
    let program = program.define("ROWS", ROWS).define("TURNS", TURNS);

    let blocks = numbers.shape()[0].div_ceil(LANES * ROWS * TURNS).max(1);
    let partial = if blocks == 1 { result.clone() } else { Window::zeroed(ty.into(), &[blocks])? };
    let arrays = [(numbers, Read), (&partial, Overwrite)];
    let mut launches =
        vec![program.launch("reduce", [LANES * blocks, ROWS, 1], &arrays, &[identity])?];
    if blocks > 1 {
        launches.extend(reduce(operation, &partial, result)?);
    }
    Ok(launches)
}

fn prefix(exclusive: bool, numbers: &AnyArray, sums: &mut AnyArray) -> Result<Routine> {
    if numbers.len() != sums.len() {
        let (wanted, given) = (numbers.len(), sums.len());
        return Err(Error::Argument(format!(
            "{wanted} numbers have as many prefix sums, and there is room for {given}"
        )));
    }
    let (numbers, sums) = (numbers.handle.window().clone(), sums.handle.window_mut().clone());
    let arrays = vec![("numbers", numbers.clone(), Read), ("sums", sums.clone(), Overwrite)];
    Routine::new("prefix_sum", arrays, move |device| {
        scan(exclusive, is_gpu(device), &numbers, &sums)
    })
}

fn scan(exclusive: bool, staged: bool, numbers: &Window, sums: &Window) -> Result<Vec<Launch>> {
    const RUN: usize = 16;
    const GROUP: usize = 128;
    let (ty, runs) = (scalar(numbers), numbers.shape()[0].div_ceil(RUN));
    let program = program!("scan.kir").define("T", ty).define("RUN", RUN).define("GROUP", GROUP);
    let program = program.define("EXCLUSIVE", exclusive);
    let (first, last, items) = match staged {
        true => ("staged_totals", "staged_sums", runs.next_multiple_of(GROUP)),
        false => ("totals", "sums", runs),
    };
    let (range, mut launches) = ([items, 1, 1], Vec::new());

    let before = Window::zeroed(ty.into(), &[if runs > 1 { runs } else { 0 }])?;
    if runs > 1 {
        let totals = Window::zeroed(ty.into(), &[runs])?;
        let arrays = [(numbers, Read), (&totals, Overwrite)];
        launches.push(program.launch(first, range, &arrays, &[])?);
        launches.extend(scan(true, staged, &totals, &before)?);
    }
    let arrays = [(numbers, Read), (&before, Read), (sums, Overwrite)];
    launches.push(program.launch(last, range, &arrays, &[])?);
    Ok(launches)
}
