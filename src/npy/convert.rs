//! Turns one item of a file into one of the type that is wanted.

use npyz::{DType, Field, TypeChar, TypeStr};
use trilby_ir::{Constant, Scalar, Type};

use super::{Reading, dtype};

/// How to fill one item. It is worked out once for a file.
pub(super) enum Conversion {
    Number(Number),
    /// The same for each of `count` members, with their sizes in the file and in memory.
    Each {
        count: usize,
        sizes: (usize, usize),
        member: Box<Conversion>,
    },
    /// One for each field, with its offsets in the file and in memory.
    Fields(Vec<(usize, usize, Conversion)>),
}

pub(super) struct Number {
    from: Scalar,
    to: Scalar,
    big_endian: bool,
    /// The path of fields that leads to it, or nothing.
    field: String,
}

impl Conversion {
    /// From `stored` to `wanted`, at the path `field`. What a user should know goes to `notes`.
    pub(super) fn new(
        stored: &DType,
        wanted: &Type,
        field: &str,
        reading: Reading,
        notes: &mut Vec<String>,
    ) -> Result<Conversion, String> {
        if let (Some(number), Type::Scalar(to)) = (dtype::number(stored), wanted) {
            return Number::new(number, *to, field, reading, notes).map(Conversion::Number);
        }
        match (stored, wanted, dtype::repeated(wanted)) {
            (DType::Record(stored), Type::Struct(_) | Type::Vector(..), _) => {
                by_name(stored, wanted, field, reading, notes)
            }
            (DType::Array(count, stored), _, Some(member))
                if *count == u64::from(wanted.member_count()) =>
            {
                Ok(Conversion::Each {
                    count: *count as usize,
                    sizes: (size(stored), member.size() as usize),
                    member: Box::new(Conversion::new(stored, &member, field, reading, notes)?),
                })
            }
            _ => Err(mismatch(stored, wanted, field)),
        }
    }

    /// How many of an item's bytes are already right, and in the right place.
    pub(super) fn unchanged_bytes(&self) -> usize {
        match self {
            Conversion::Number(Number { from, to, big_endian: false, .. }) if from == to => {
                to.size() as usize
            }
            Conversion::Each { count, sizes, member } if sizes.0 == sizes.1 => {
                count * member.unchanged_bytes()
            }
            Conversion::Fields(fields) => {
                let in_place = fields.iter().filter(|(source, target, _)| source == target);
                in_place.map(|(.., field)| field.unchanged_bytes()).sum()
            }
            _ => 0,
        }
    }

    /// Fills the item at the start of `to` from that at the start of `from`.
    pub(super) fn apply(&self, from: &[u8], to: &mut [u8]) -> Result<(), String> {
        match self {
            Conversion::Number(number) => number.apply(from, to),
            Conversion::Each { count, sizes, member } => (0..*count).try_for_each(|index| {
                member.apply(&from[index * sizes.0..], &mut to[index * sizes.1..])
            }),
            Conversion::Fields(fields) => fields.iter().try_for_each(|(source, target, field)| {
                field.apply(&from[*source..], &mut to[*target..])
            }),
        }
    }
}

/// Bytes in the file. A header with a type that has no size has been refused.
pub(super) fn size(stored: &DType) -> usize {
    stored.num_bytes().unwrap_or(0)
}

fn by_name(
    stored: &[Field],
    wanted: &Type,
    path: &str,
    reading: Reading,
    notes: &mut Vec<String>,
) -> Result<Conversion, String> {
    let inside = |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
    // Padding has no name.
    let names = stored.iter().map(|field| field.name.as_str()).filter(|name| !name.is_empty());
    let mut fields = Vec::new();
    for (index, (ty, offset)) in (0..).zip(wanted.members()) {
        let name = wanted.member_name(index).unwrap_or_default();
        let Some(position) = stored.iter().position(|field| field.name == name) else {
            let found = names.map(inside).collect::<Vec<_>>().join("`, `");
            let name = inside(name);
            return Err(format!(
                "it has no field `{name}`, which `{wanted}` needs, only `{found}`"
            ));
        };
        let source = stored[..position].iter().map(|field| size(&field.dtype)).sum();
        let conversion =
            Conversion::new(&stored[position].dtype, &ty, &inside(name), reading, notes)?;
        fields.push((source, offset as usize, conversion));
    }
    for name in names.filter(|name| wanted.member_named(name).is_none()) {
        notes.push(format!("left out field `{}`, which `{wanted}` does not have", inside(name)));
    }
    Ok(Conversion::Fields(fields))
}

fn subject(field: &str) -> String {
    if field.is_empty() { "it".into() } else { format!("field `{field}`") }
}

fn mismatch(stored: &DType, wanted: &Type, field: &str) -> String {
    let found = match stored {
        DType::Plain(_) => "has no fields or further axis".into(),
        DType::Array(count, _) => format!("has an axis of {count}"),
        DType::Record(_) => "is a structured array".into(),
    };
    let needed = match wanted {
        Type::Struct(_) => format!("a structured array, such as {}", dtype::of(wanted).descr()),
        Type::Scalar(_) => "a plain number".into(),
        _ => format!("an axis of {}", wanted.member_count()),
    };
    format!("{} {found}, and `{wanted}` needs {needed}", subject(field))
}

impl Number {
    fn new(
        (stored, named): (&TypeStr, Option<Scalar>),
        to: Scalar,
        field: &str,
        reading: Reading,
        notes: &mut Vec<String>,
    ) -> Result<Number, String> {
        let from =
            named.map_or_else(|| dtype::scalar(stored, to, reading), Ok).map_err(|found| {
                format!("{} has type `{stored}`, and holds {found}", subject(field))
            })?;
        if from != to {
            let what = if field.is_empty() { String::new() } else { subject(field) + " " };
            let guess = match stored.type_char() {
                TypeChar::RawData => format!(", taking `{stored}` for ml_dtypes' {from}"),
                _ => String::new(),
            };
            notes.push(format!("converted {what}from {from} to {to}{guess}"));
        }
        Ok(Number { from, to, big_endian: dtype::is_big_endian(stored), field: field.into() })
    }

    fn apply(&self, from: &[u8], to: &mut [u8]) -> Result<(), String> {
        let mut value = Constant::read(self.from, from);
        if self.big_endian {
            let spare = 64 - 8 * self.from.size();
            value = Constant::from_bits(self.from, value.bits().swap_bytes() >> spare);
        }
        if !self.to.is_float() {
            self.check_exact(value)?;
        }
        value.cast(self.to).write(to);
        Ok(())
    }

    fn check_exact(&self, value: Constant) -> Result<(), String> {
        let (least, greatest) = self.to.range();
        let is_float = self.from.is_float();
        let whole = if is_float { value.as_float() as i128 } else { value.as_int() };
        // The fraction of NaN and of infinity is NaN.
        let fault = if is_float && value.as_float().fract() != 0.0 {
            format!("is not a whole number, as `{}` needs", self.to)
        } else if !(least..=greatest).contains(&whole) {
            format!("does not fit `{}`", self.to)
        } else {
            return Ok(());
        };
        Err(format!("{} holds {value:?}, which {fault}", subject(&self.field)))
    }
}
