//! Runs one case, and compares what comes of it with what its directives say.

use trilby_backends::{Cause, Conflict, Error, Executable, Fault, Report};
use trilby_ir::{Constant, Kernel, Scalar, Type};

use crate::directives::{Case, Failure, Finding};
use crate::launch::{Arguments, Array, launch, same_value};
use crate::values::Binding;

/// Whether a fault's line is that of the test file. A dump has lines of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lines {
    Source,
    Dump,
}

/// A case that fails is run again, which tells wrong code from a race.
pub(crate) fn judge(case: &Case, executable: &Executable, lines: Lines) -> Result<(), String> {
    attempt(case, executable, lines).map_err(|problem| match attempt(case, executable, lines) {
        Ok(()) => format!("{problem}\nA second launch of the same code passed."),
        Err(_) => problem,
    })
}

fn attempt(case: &Case, executable: &Executable, lines: Lines) -> Result<(), String> {
    let arguments = arguments(case, executable.compiled().source())?;
    let outcome = launch(executable, &arguments)?;
    match (&case.failure, &outcome.result) {
        (None, Ok(report)) => {
            check_printed(case, report)?;
            check_arrays(case, &arguments.arrays, &outcome.arrays)
        }
        (Some(Failure::Fault(line, text)), Err(Error::Fault(fault)))
            if describe(fault).contains(text)
                && fault.others.is_empty()
                && *fault.kernel == case.kernel
                && (fault.span.line == *line || lines == Lines::Dump) =>
        {
            Ok(())
        }
        (Some(Failure::Findings(wanted)), Err(Error::Fault(fault))) if finds(fault, wanted) => {
            Ok(())
        }
        (Some(Failure::Refusal(text)), Err(Error::Launch(message) | Error::Limit(message)))
            if message.contains(text) =>
        {
            Ok(())
        }
        (None, Err(error)) => Err(error.to_string()),
        (Some(failure), Err(error)) => Err(format!("wanted {failure:?}, but got: {error}")),
        (Some(failure), Ok(_)) => Err(format!("wanted {failure:?}, but the launch succeeded")),
    }
}

fn conflict(fault: &Fault) -> Option<Conflict> {
    if let Cause::Race { other, .. } = fault.cause { Some(other) } else { None }
}

fn describe(fault: &Fault) -> String {
    let place = |[x, y, z]: [u32; 3]| format!("({x}, {y}, {z})");
    let other = conflict(fault).map(|other| format!(" and {}", place(other.work_item)));
    format!("{} in {}{}", fault.cause, place(fault.work_item), other.unwrap_or_default())
}

fn finds(first: &Fault, wanted: &[Finding]) -> bool {
    let found = || std::iter::once(first).chain(&first.others);
    let is_found = |(fault, (lines, text)): (&Fault, &Finding)| {
        let spans = std::iter::once(fault.span).chain(conflict(fault).map(|other| other.span));
        spans.map(|span| span.line).eq(lines.iter().copied()) && describe(fault).contains(text)
    };
    found().count() == wanted.len() && found().zip(wanted).all(is_found)
}

fn scalars_of(ty: &Type) -> Vec<Scalar> {
    ty.leaves().into_iter().map(|(scalar, _)| scalar).collect()
}

fn arguments(case: &Case, kernel: &Kernel) -> Result<Arguments, String> {
    let skew = case.skew.unwrap_or(case.line as usize % 4);
    let mut arguments =
        Arguments { range: case.range, group: case.group, skew, ..Default::default() };
    for (name, ty) in kernel.params() {
        let binding = case.arguments.iter().find(|binding| binding.name == *name);
        let binding = binding.ok_or(format!("`{name}` has no argument"))?;
        let element = scalars_of(if let Type::Buffer(_, _, element) = ty { element } else { ty });
        let values: Option<Vec<_>> = binding.values(&element)?.into_iter().collect();
        let values = values.ok_or("an argument cannot be `_`")?;
        if ty.is_data() {
            arguments.scalars.extend(values);
            continue;
        }
        let shape = binding.shape.clone().unwrap_or(vec![(values.len() / element.len()) as u32]);
        if shape.iter().product::<u32>() as usize * element.len() != values.len() {
            return Err(format!("the values of `{name}` do not fill its shape"));
        }
        let mut values = values.into_iter();
        arguments
            .arrays
            .push(Array::new(name, ty, shape, |_| values.next().expect("just counted")));
    }
    Ok(arguments)
}

fn check_printed(case: &Case, report: &Report) -> Result<(), String> {
    if report.printed == case.printed && !report.printed_cut {
        return Ok(());
    }
    Err(format!("wanted the lines {:?}, but got {report:?}", case.printed))
}

fn check_arrays(case: &Case, before: &[Array], after: &[Array]) -> Result<(), String> {
    for (binding, error) in &case.wanted {
        let array = after.iter().find(|array| *array.name == binding.name);
        check_values(binding, *error, array.ok_or(format!("`{}` is not a buffer", binding.name))?)?;
    }
    let named = |array: &Array| case.wanted.iter().any(|(binding, _)| binding.name == *array.name);
    match before.iter().zip(after).find(|(old, new)| !named(old) && old.bytes != new.bytes) {
        Some((_, new)) => Err(format!("`{}` has changed to {}", new.name, listed(&new.values()))),
        None => Ok(()),
    }
}

fn check_values(binding: &Binding, error: f64, array: &Array) -> Result<(), String> {
    let (name, found) = (&array.name, array.values());
    let wanted = binding.values(&scalars_of(&array.element))?;
    if wanted.len() != found.len() {
        return Err(format!("`{name}` has {} values, not {}", found.len(), wanted.len()));
    }
    let near =
        |a: Constant, b: Constant| error > 0.0 && (a.as_float() - b.as_float()).abs() <= error;
    for (index, (wanted, &value)) in wanted.into_iter().zip(&found).enumerate() {
        if let Some(wanted) = wanted.filter(|&want| !same_value(want, value) && !near(want, value))
        {
            return Err(format!(
                "value {index} of `{name}` is {value}, not {wanted}: {}",
                listed(&found)
            ));
        }
    }
    Ok(())
}

fn listed(values: &[Constant]) -> String {
    values.iter().take(80).map(Constant::to_string).collect::<Vec<_>>().join(", ")
}
