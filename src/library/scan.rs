//! Prefix sums.

use trilby_ir::{Constant, Scalar};

use super::program::{Program, program, same_length, scalar};
use super::sums::Number;
use crate::storage::Access::{Overwrite, Read, Update};
use crate::storage::Window;
use crate::task::{Kind, Launch, Routine};
use crate::{AnyArray, Array, DeviceInfo, Result, Task};

/// Sets each `sums[i]` to the sum of `numbers[..=i]`. Integers wrap.
///
/// The order of the additions depends only on `i`, so every device gives the same bits.
pub fn prefix_sum<'a, T: Number>(numbers: &'a Array<T>, sums: &'a mut Array<T>) -> Task<'a> {
    Task(Kind::Routine(routine(false, numbers, &mut sums.any)))
}

/// Sets each `sums[i]` to the sum of `numbers[..i]`. Otherwise it is as [`prefix_sum`].
pub fn exclusive_prefix_sum<'a, T: Number>(
    numbers: &'a Array<T>,
    sums: &'a mut Array<T>,
) -> Task<'a> {
    Task(Kind::Routine(routine(true, numbers, &mut sums.any)))
}

fn routine(exclusive: bool, numbers: &AnyArray, sums: &mut AnyArray) -> Result<Routine> {
    same_length("prefix_sum", ("numbers", numbers), ("sums", sums))?;
    let (numbers, sums) = (numbers.handle.window().clone(), sums.handle.window_mut().clone());
    let arrays = vec![("numbers", numbers.clone(), Read), ("sums", sums.clone(), Overwrite)];
    Routine::new("prefix_sum", arrays, move |device| scan(exclusive, device, &numbers, &sums))
}

pub(super) fn scan(
    exclusive: bool,
    device: &DeviceInfo,
    numbers: &Window,
    sums: &Window,
) -> Result<Vec<Launch>> {
    const SUBGROUPS: usize = 8;
    const ROWS: usize = 8;
    const RUN_BYTES: usize = 16;
    // Integers wrap, so their sign makes no difference.
    let ty = Some(scalar(numbers)).filter(|ty| ty.is_float()).unwrap_or(scalar(numbers).unsigned());
    let [numbers, sums] = [numbers, sums].map(|array| array.recast(ty.into(), array.shape()));
    let (numbers, sums) = (&numbers?, &sums?);
    if let Some(threads) = device.threads.filter(|_| ty.is_int()) {
        return in_parts(exclusive, threads, numbers, sums);
    }
    let tiles = numbers.byte_size().div_ceil(32 * SUBGROUPS * ROWS * RUN_BYTES);
    let define = |program: Program| {
        let program = program.define("T", ty).define("EXCLUSIVE", exclusive);
        program.define("SUBGROUPS", SUBGROUPS).define("ROWS", ROWS)
    };
    let (range, slots) = ([32 * tiles, SUBGROUPS, 1], 2 * tiles);

    // A look-back pays where groups start in order, and their subgroups can go separate ways.
    if device.has_subgroups && tiles > 1 {
        let program = define(program!("scan_once.kir", after "scan_tile.kir"));
        let words = slots * ty.size() as usize / 2;
        let board = Window::zeroed(Scalar::U32.into(), &[words])?;
        let arrays = [(numbers, Read), (&board, Update), (sums, Overwrite)];
        return Ok(vec![
            program.launch("clear", [words, 1, 1], &[(&board, Overwrite)], &[])?,
            program.launch("scan", range, &arrays, &[])?,
        ]);
    }
    let program = define(program!("scan_levels.kir", after "scan_tile.kir"));
    let (nodes, mut launches) = (Window::zeroed(ty.into(), &[slots])?, Vec::new());
    if tiles > 1 {
        launches.push(program.launch(
            "totals",
            range,
            &[(numbers, Read), (&nodes, Overwrite)],
            &[],
        )?);
    }
    for level in (1usize..).take_while(|level| tiles >> (5 * level) > 0) {
        let range = [32 * (tiles >> (5 * level)), 1, 1];
        launches.push(program.launch(
            "parents",
            range,
            &[(&nodes, Update)],
            &[Constant::from(level as i32)],
        )?);
    }
    let arrays = [(numbers, Read), (&nodes, Read), (sums, Overwrite)];
    launches.push(program.launch("sums", range, &arrays, &[])?);
    Ok(launches)
}

/// The launches for integers on so many `threads` of the CPU. One thread reads the numbers only once.
fn in_parts(
    exclusive: bool,
    threads: usize,
    numbers: &Window,
    sums: &Window,
) -> Result<Vec<Launch>> {
    /// A shorter part is not worth a thread.
    const LEAST_LENGTH: usize = 1 << 16;
    let (ty, count) = (scalar(numbers), numbers.shape()[0]);
    let length = count.div_ceil(threads).max(LEAST_LENGTH);
    let (parts, length) = (count.div_ceil(length).max(1), [Constant::from(length as i32)]);
    let program = program!("scan_cpu.kir").define("T", ty).define("EXCLUSIVE", exclusive);
    let (totals, mut launches) = (Window::zeroed(ty.into(), &[parts - 1])?, Vec::new());
    if parts > 1 {
        let arrays = [(numbers, Read), (&totals, Overwrite)];
        launches.push(program.launch("totals", [parts - 1, 1, 1], &arrays, &length)?);
    }
    let arrays = [(numbers, Read), (&totals, Read), (sums, Overwrite)];
    launches.push(program.launch("sums", [parts, 1, 1], &arrays, &length)?);
    Ok(launches)
}
