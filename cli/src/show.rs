//! Prints a buffer, with the middle of a long one left out.

use std::io::{self, Write};

use trilby::{AnyArray, Constant, Scalar, Type};

use crate::failure::Outcome;

/// Elements that are printed in full.
const SHORT: usize = 256;

/// What stays at each end of an axis that is shortened.
const EDGE: usize = 4;

pub(crate) fn buffer(out: &mut dyn Write, name: &str, array: &AnyArray) -> Outcome {
    let shape = array.shape();
    let shorten = shape.iter().map(|&length| length.max(1)).fold(1, usize::saturating_mul) > SHORT;
    write!(out, "{name} = ")?;
    let printer = Printer { element: array.element_type(), shorten };
    printer.axes(out, shape, &array.bytes()?, name.chars().count() + " = [".len())?;
    if shorten {
        let lengths: Vec<_> = shape.iter().map(usize::to_string).collect();
        write!(out, " ({} elements)", lengths.join("x"))?;
    }
    Ok(writeln!(out)?)
}

struct Printer<'a> {
    element: &'a Type,
    shorten: bool,
}

impl Printer<'_> {
    /// Each row goes on a line of its own, under the first.
    fn axes(
        &self,
        out: &mut dyn Write,
        shape: &[usize],
        bytes: &[u8],
        indent: usize,
    ) -> io::Result<()> {
        let Some((&length, inner)) = shape.split_first() else {
            return value(out, self.element, bytes);
        };
        let separator = if inner.is_empty() { ", ".into() } else { format!(",\n{:indent$}", "") };
        let stride = bytes.len().checked_div(length).unwrap_or(0);
        list(out, length, self.shorten, &separator, |out, index| {
            self.axes(out, inner, &bytes[index * stride..][..stride], indent + 1)
        })
    }
}

fn list(
    out: &mut dyn Write,
    length: usize,
    shorten: bool,
    separator: &str,
    item: impl Fn(&mut dyn Write, usize) -> io::Result<()>,
) -> io::Result<()> {
    let gap = if shorten && length > 2 * EDGE { EDGE..length - EDGE } else { length..length };
    write!(out, "[")?;
    for index in (0..gap.start).chain(gap.end..length) {
        if index == gap.end {
            write!(out, "{separator}...")?;
        }
        write!(out, "{}", if index > 0 { separator } else { "" })?;
        item(out, index)?;
    }
    write!(out, "]")
}

fn value(out: &mut dyn Write, ty: &Type, bytes: &[u8]) -> io::Result<()> {
    let member = |out: &mut dyn Write, index: usize| {
        let found = ty.member(index as u32);
        found.map_or(Ok(()), |(ty, offset)| value(out, &ty, &bytes[offset as usize..]))
    };
    let count = ty.member_count() as usize;
    match ty {
        Type::Scalar(scalar) => match Constant::read(*scalar, bytes) {
            number if *scalar == Scalar::F64 => write!(out, "{:?}", number.as_float()),
            number if scalar.is_float() => write!(out, "{:?}", number.as_float() as f32),
            number => write!(out, "{number}"),
        },
        Type::Struct(layout) => {
            write!(out, "{ty} {{")?;
            for (index, field) in layout.fields().iter().enumerate() {
                write!(out, "{} {}: ", if index > 0 { "," } else { "" }, field.name)?;
                member(out, index)?;
            }
            write!(out, " }}")
        }
        _ => list(out, count, count > SHORT, ", ", member),
    }
}
