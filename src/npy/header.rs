//! The start of a file, which says what follows.
//!
//! npyz parses it, and trusts it. So its length, its nesting and its shape are bounded first.

use std::io::Read;

use npyz::NpyHeader;

const MAGIC: &[u8] = b"\x93NUMPY";

/// A hundred times what NumPy reads by default.
const MAX_BYTES: u32 = 1 << 20;

/// Enough for structs seven deep. The parser's time doubles with each bracket.
const MAX_NESTING: i32 = 16;

/// npyz refuses `<f1`, which is how ml_dtypes saves E5M2. NumPy never writes this in its place.
pub(super) const E5M2: &str = ">b1";

/// The header, and how many bytes it took.
pub(super) fn read(file: &mut impl Read) -> Result<(NpyHeader, u64), String> {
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

fn parse(text: &str) -> Result<NpyHeader, String> {
    if nesting(text) > MAX_NESTING {
        return Err(format!("its header nests more than {MAX_NESTING} brackets"));
    }
    if shape_overflows(text) {
        return Err("its header promises more elements than any file can hold".into());
    }
    let text = text.trim_end().replace("'<f1'", &format!("'{E5M2}'"));
    let framed = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    NpyHeader::from_reader(framed.as_slice()).map_err(|error| {
        // The rest of a syntax error repeats the whole header.
        let cause = error.to_string();
        let cause = cause.split(": syntax error").next().unwrap_or_default();
        format!("its header is damaged, or has a type that trilby does not read ({cause})")
    })
}

fn nesting(text: &str) -> i32 {
    let depths = text.bytes().scan(0, |depth, byte| {
        *depth += i32::from(b"([{".contains(&byte)) - i32::from(b")]}".contains(&byte));
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

/// Whether npyz would overflow when it multiplies the lengths of the axes.
fn shape_overflows(text: &str) -> bool {
    let after_key = text.rsplit("shape").next().unwrap_or_default();
    let shape = after_key.split([')', ']']).next().unwrap_or_default();
    let mut lengths = shape.split(|c: char| !c.is_ascii_digit()).filter(|text| !text.is_empty());
    let times = |product: u64, text: &str| product.checked_mul(text.parse::<u64>().ok()?.max(1));
    lengths.try_fold(1, times).is_none()
}
