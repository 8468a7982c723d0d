//! The start of a file, which says what follows.

use std::io::Read;

use npyz::{DType, Order};

use super::literal::{self, damaged};

const MAGIC: &[u8] = b"\x93NUMPY";

/// A hundred times what NumPy reads by default.
const MAX_BYTES: u32 = 1 << 20;

pub(super) struct Header {
    /// The type of each item. Its size fits a `usize`.
    pub(super) stored: DType,
    pub(super) order: Order,
    pub(super) shape: Vec<u64>,
    /// The product of the shape.
    pub(super) items: u64,
}

/// The header, and how many bytes it took.
pub(super) fn read(file: &mut impl Read) -> Result<(Header, u64), String> {
    let start = up_to(file, MAGIC.len() as u64 + 2)?;
    let Some(&[major, minor]) = start.strip_prefix(MAGIC) else {
        return Err(other_format(&start).into());
    };
    let length_bytes = match (major, minor) {
        (1, 0) => 2,
        (2 | 3, 0) => 4,
        _ => return Err(format!("its format version is {major}.{minor}, and not 1, 2 or 3")),
    };
    let digits = exactly(file, length_bytes)?;
    let length = digits.iter().rev().fold(0, |length, &digit| length << 8 | u32::from(digit));
    if length > MAX_BYTES {
        return Err(format!("its header claims {length} bytes, and the limit is {MAX_BYTES}"));
    }
    let bytes = exactly(file, length.into())?;
    let text = match major {
        3 => String::from_utf8_lossy(&bytes).into_owned(),
        _ => bytes.into_iter().map(char::from).collect(),
    };
    Ok((parse(&text)?, start.len() as u64 + length_bytes + u64::from(length)))
}

/// The next `limit` bytes, or as many as there are. Memory grows only with what is found.
pub(super) fn up_to(file: &mut impl Read, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

const CUT: &str = "it is cut short, inside its header";

fn exactly(file: &mut impl Read, count: u64) -> Result<Vec<u8>, String> {
    let bytes = up_to(file, count)?;
    if bytes.len() as u64 == count { Ok(bytes) } else { Err(CUT.into()) }
}

fn other_format(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        [b'P', b'K', ..] => "it is an .npz or zip archive: save the one array with `numpy.save`",
        [0x80, 2..=5, ..] => "it is a Python pickle: save the array with `numpy.save`",
        [0x1f, 0x8b, ..] => "it is compressed with gzip: unpack it first",
        _ if MAGIC.starts_with(start) || start.starts_with(MAGIC) => CUT,
        _ => "it is not a .npy file, as `numpy.save` writes them",
    }
}

fn parse(text: &str) -> Result<Header, String> {
    let dictionary = literal::parse(text)?;
    let entry = |key: &str| {
        let mut entries = dictionary.as_dict().into_iter().flatten();
        let found = entries.find(|(name, _)| name.as_string().is_some_and(|name| name == key));
        found.map(|(_, value)| value).ok_or_else(|| damaged(format!("it has no `{key}`")))
    };
    let stored = literal::stored_type(entry("descr")?)?;
    if stored.uses_pickled_array() {
        return Err("it holds pickled Python objects, and not numbers".into());
    }
    let order = match entry("fortran_order")?.as_boolean() {
        Some(true) => Order::Fortran,
        Some(false) => Order::C,
        None => return Err(damaged("`fortran_order` is neither True nor False")),
    };
    let shape = literal::lengths(entry("shape")?)?;
    let items = shape.iter().try_fold(1, |items: u64, &length| items.checked_mul(length));
    let items = items.filter(|_| stored.num_bytes().is_some());
    let items = items.ok_or("its header promises more elements than any file can hold")?;
    Ok(Header { stored, order, shape, items })
}
