//! Reads a file as elements of a given type.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use npyz::{DType, Order};
use trilby_ir::{Type, limits};

use super::convert::{self, Conversion};
use super::header::{self, Header};
use super::{Reading, dtype};

/// A file that is known to hold all that its header promises, in a form that fits the type.
pub(super) struct Reader {
    /// The length of each axis, without those inside an element.
    pub(super) shape: Vec<usize>,
    /// What was converted or left out.
    pub(super) notes: Vec<String>,
    header: Header,
    data: BufReader<Box<dyn Read>>,
    conversion: Conversion,
    /// Bytes in memory for each item of the file: a scalar, or a record.
    item_bytes: usize,
}

impl Reader {
    /// Opens a file of `element`s with `rank` axes.
    pub(super) fn open(
        path: &Path,
        element: &Type,
        rank: usize,
        reading: Reading,
    ) -> Result<Reader, String> {
        if rank > limits::AXES.into() {
            return Err(format!("an array has at most {} axes, and not {rank}", limits::AXES));
        }
        let mut file = File::open(path).map_err(|error| error.to_string())?;
        let (header, header_bytes) = header::read(&mut file)?;
        let stored = &header.stored;
        let (inner_axes, item) = match (stored, element) {
            (DType::Record(_), Type::Vector(..)) if dtype::number(stored).is_none() => {
                (Vec::new(), element.clone())
            }
            _ => element.axes(),
        };
        let mut notes = Vec::new();
        let conversion = Conversion::new(stored, &item, "", reading, &mut notes)?;
        let shape = outer_axes(&header.shape, rank, &inner_axes, element)?;
        let promised = u128::from(header.items) * convert::size(stored) as u128;
        let data = BufReader::new(data(file, header_bytes, promised)?);
        if shape.iter().any(|&length| length as u64 > limits::LENGTH) {
            return Err(format!("it has an axis longer than the limit of {}", limits::LENGTH));
        }
        Ok(Reader { shape, notes, header, data, conversion, item_bytes: item.size() as usize })
    }

    /// Fills `bytes`, which are zero and as many as the shape says, in row-major order.
    pub(super) fn read_into(&mut self, bytes: &mut [u8]) -> Result<(), String> {
        let (axes, order) = (&self.header.shape, self.header.order);
        let stored_bytes = convert::size(&self.header.stored);
        let is_copy = [self.conversion.unchanged_bytes(), stored_bytes] == [self.item_bytes; 2];
        if bytes.is_empty() || is_copy && order == Order::C {
            return self.data.read_exact(bytes).map_err(|error| error.to_string());
        }
        let mut item = vec![0; stored_bytes];
        for number in 0..self.header.items {
            self.data.read_exact(&mut item).map_err(|error| error.to_string())?;
            let position = if order == Order::C { number } else { transposed(number, axes) };
            let target = &mut bytes[position as usize * self.item_bytes..];
            self.conversion.apply(&item, target).map_err(|cause| at(position, axes, cause))?;
        }
        Ok(())
    }
}

/// The first `rank` of `axes`, if the others are `inner`.
fn outer_axes(
    axes: &[u64],
    rank: usize,
    inner: &[u64],
    element: &Type,
) -> Result<Vec<usize>, String> {
    if axes.get(rank..) == Some(inner) {
        return Ok(axes[..rank].iter().map(|&length| length as usize).collect());
    }
    let (wanted, names) = match rank {
        0 => (element.to_string(), &[][..]),
        1 => (format!("Array<{element}>"), &["length"][..]),
        _ => (format!("Array{rank}<{element}>"), &Type::EXTENTS[..rank]),
    };
    let names = names.iter().rev().map(ToString::to_string);
    let needed: Vec<_> = names.chain(inner.iter().map(ToString::to_string)).collect();
    Err(format!(
        "it has rank {} and shape {}, and `{wanted}` needs rank {} and shape {}",
        axes.len(),
        dtype::tuple(axes),
        needed.len(),
        dtype::tuple(&needed)
    ))
}

/// What follows the header, if that is at least `promised` bytes.
fn data(mut file: File, header_bytes: u64, promised: u128) -> Result<Box<dyn Read>, String> {
    let metadata = file.metadata().map_err(|error| error.to_string())?;
    let (found, data): (_, Box<dyn Read>) = if metadata.is_file() {
        (metadata.len().saturating_sub(header_bytes), Box::new(file))
    } else {
        // The length of a pipe is only known by reading it.
        let bytes = header::up_to(&mut file, promised.try_into().unwrap_or(u64::MAX))?;
        (bytes.len() as u64, Box::new(Cursor::new(bytes)))
    };
    if u128::from(found) < promised {
        return Err(format!(
            "it is cut short: its header promises {promised} bytes of data, and {found} follow"
        ));
    }
    Ok(data)
}

/// The row-major position of item `number` of a file in Fortran order.
fn transposed(mut number: u64, axes: &[u64]) -> u64 {
    let mut position = 0;
    for &length in axes {
        position = position * length + number % length;
        number /= length;
    }
    position
}

/// `cause`, after the index of the item at a row-major position.
fn at(mut position: u64, axes: &[u64], cause: String) -> String {
    let mut index = vec![0; axes.len()];
    for (coordinate, &length) in index.iter_mut().zip(axes).rev() {
        (position, *coordinate) = (position / length, position % length);
    }
    if index.is_empty() { cause } else { format!("at index {index:?} {cause}") }
}
