//! Runs one program before any pass and on each target, and compares what they give.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use trilby_backends::{Cause, Device, DeviceKind, Error, Executable, Report, Trace};
use trilby_frontends::kir;
use trilby_ir::Constant;
use trilby_passes::{Compiled, compile};

use crate::dumps::check_dumps;
use crate::generate::{PROBE, Program};
use crate::launch::{Arguments, Outcome, launch, same_value};

/// What is compared with the reference.
#[derive(Clone, Copy)]
pub(crate) enum Target<'d> {
    Device(&'d Device),
    /// The dump after each pass, read back and interpreted.
    Dumps,
    /// A device on which the launch has a time limit, and so looks at the clock.
    Limited(&'d Device),
    /// A device that tiles every launch that it can. A program that stays in bounds runs without
    /// their checks, which would else be in the way.
    Tiled(&'d Device),
}

/// How a program that shows no problem ended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Ending {
    Finished,
    /// It finished, and its code was tiled.
    Tiled,
    Faulted,
}

/// A problem is a message. Up to its first colon, it says the kind.
pub(crate) fn check(program: &Program, target: Target) -> Result<Ending, String> {
    catch_unwind(AssertUnwindSafe(|| compare(program, target))).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        Err(format!(
            "a panic: {}",
            text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default()
        ))
    })
}

pub(crate) fn compiled(text: &str) -> Result<Arc<Compiled>, String> {
    let render = |errors: &[_]| kir::render("random.kir", text, errors);
    let parsed = kir::parse("random.kir", text, &[]);
    let kernel =
        parsed.map_err(|errors| format!("it does not parse: {}", render(&errors)))?.remove(0);
    compile(kernel)
        .map(Arc::new)
        .map_err(|error| format!("a pass refuses it: {}", render(&[error])))
}

fn compare(program: &Program, target: Target) -> Result<Ending, String> {
    let compiled = compiled(&program.text)?;
    let run = |executable: Executable| launch(&executable, &program.arguments);
    let reference = run(Executable::sanitized(compiled.clone()))?;
    if let Err(Error::Fault(fault)) = &reference.result
        && matches!(fault.cause, Cause::Race { .. } | Cause::Unwritten { .. })
    {
        return Err(format!("the sanitizer objects: {fault}"));
    }
    match target {
        Target::Device(device) => {
            agree(&reference, &run(device.load(compiled.clone()))?, true)?;
            // The proof is the same for every device, and the interpreter is the quickest to ask.
            if let (Ok(report), DeviceKind::Interpreter) = (&reference.result, device.info().kind) {
                test_overwrites(&device.load(compiled.clone()), program, &reference)?;
                test_proofs(&device.load(compiled), &program.arguments, report)?;
            }
        }
        Target::Dumps => check_dumps(compiled.source(), |dump| {
            agree(&reference, &run(Executable::reference(dump))?, false)
        })?,
        Target::Limited(device) => {
            let time_limit = Some(Duration::from_secs(3600));
            let arguments = Arguments { time_limit, ..program.arguments.clone() };
            agree(&reference, &launch(&device.load(compiled), &arguments)?, true)?
        }
        Target::Tiled(device) => {
            let mut executable = device.load(compiled);
            if reference.result.is_ok() {
                #[allow(unsafe_code)]
                // SAFETY: the reference has run this launch, which has no race, and checked each index.
                let unchecked = unsafe { executable.without_bounds_checks() };
                executable = unchecked;
            }
            let executable = executable.with_traces();
            agree(&reference, &launch(&executable, &program.arguments)?, true)?;
            let is_tiled =
                |trace: &Trace| trace.stages().iter().any(|stage| stage.pass.name == "tile");
            if executable.take_traces().iter().any(is_tiled) {
                return Ok(Ending::Tiled);
            }
        }
    }
    Ok(if reference.result.is_ok() { Ending::Finished } else { Ending::Faulted })
}

/// The numbers of the arrays that the footprint says `program` overwrites.
pub(crate) fn overwritten(compiled: &Compiled, program: &Program) -> Vec<usize> {
    let (arrays, range) = (&program.arguments.arrays, program.range.map(u64::from));
    let is_overwritten = |&n: &usize| compiled.footprint().overwrites(n, &arrays[n].shape, range);
    (0..arrays.len()).filter(is_overwritten).collect()
}

/// Spoils the arrays that a GPU would not upload, which must change nothing.
fn test_overwrites(
    executable: &Executable,
    program: &Program,
    reference: &Outcome,
) -> Result<(), String> {
    let (mut spoiled, numbers) =
        (program.arguments.clone(), overwritten(executable.compiled(), program));
    if numbers.is_empty() {
        return Ok(());
    }
    for number in numbers {
        spoiled.arrays[number].bytes.iter_mut().for_each(|byte| *byte = !*byte);
    }
    let agreement = agree(reference, &launch(executable, &spoiled)?, true);
    agreement.map_err(|problem| format!("a false overwrite: {problem}"))
}

/// Moves each bound of each probe just past a value that it has printed, which must then fault.
fn test_proofs(
    executable: &Executable,
    arguments: &Arguments,
    report: &Report,
) -> Result<(), String> {
    let mut position = 0;
    for (name, ty) in executable.compiled().source().params().filter(|(_, ty)| ty.is_data()) {
        let label = format!("{name} ");
        let lines = report.printed.iter().filter(|_| name.starts_with(PROBE));
        let values = lines.filter_map(|line| line.strip_prefix(&label)?.parse::<i128>().ok());
        let bounds =
            [values.clone().min().map(|least| least + 1), values.max().map(|most| most - 1)];
        for (slot, bound) in
            (position..).zip(bounds).filter_map(|(slot, bound)| Some((slot, bound?)))
        {
            let mut tight = arguments.clone();
            tight.scalars[slot] = Constant::int(arguments.scalars[slot].ty(), bound);
            // A new executable has no variant with more checks to fall back on.
            let fresh = executable.device().load(executable.compiled().clone());
            if tight.scalars[slot].as_int() == bound && launch(&fresh, &tight)?.result.is_ok() {
                return Err(format!(
                    "a false proof: `{name}[{}]` as {bound} holds",
                    slot - position
                ));
            }
        }
        position += ty.leaf_count();
    }
    Ok(())
}

pub(crate) fn agree(reference: &Outcome, found: &Outcome, same_file: bool) -> Result<(), String> {
    match (&reference.result, &found.result) {
        (Ok(wanted), Ok(report)) if wanted.printed != report.printed && !wanted.printed_cut => {
            Err(format!("other lines: {:?}, not {:?}", report.printed, wanted.printed))
        }
        (Ok(_), Ok(_)) => same_arrays(reference, found),
        (Err(Error::Fault(wanted)), Err(Error::Fault(fault))) => {
            // Only one line can fault, but any of the work-items that fail there may be named.
            let same_line = !same_file || wanted.span.line == fault.span.line;
            let same_calls =
                !same_file || wanted.work_item != fault.work_item || wanted.calls == fault.calls;
            let same_cause = wanted.work_item != fault.work_item || wanted.cause == fault.cause;
            (same_line && same_calls && same_cause)
                .then_some(())
                .ok_or(format!("another fault: {fault}\nnot {wanted}"))
        }
        (Err(Error::Fault(wanted)), Ok(_)) => Err(format!("a fault is missed: {wanted}")),
        (Ok(_) | Err(Error::Fault(_)), Err(error)) => Err(format!("the launch fails: {error}")),
        (Err(error), _) => Err(format!("the reference fails: {error}")),
    }
}

pub(crate) fn same_arrays(reference: &Outcome, found: &Outcome) -> Result<(), String> {
    for (wanted, array) in reference.arrays.iter().zip(&found.arrays) {
        let mut pairs = wanted.values().into_iter().zip(array.values()).enumerate();
        if let Some((index, (wanted, value))) = pairs.find(|&(_, (a, b))| !same_value(a, b)) {
            let name = &array.name;
            return Err(format!(
                "another result: value {index} of `{name}` is {value}, not {wanted}"
            ));
        }
    }
    Ok(())
}
