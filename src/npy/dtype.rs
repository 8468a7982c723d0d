//! NumPy's types and trilby's, each as the other.

use npyz::{DType, Endianness, Field, TypeChar, TypeStr};
use trilby_ir::{Scalar, StructType, Type};

use super::header::E5M2;

/// The scalar that a file's numbers are, when `wanted` is asked for; or else what they are.
pub(super) fn scalar(stored: &TypeStr, wanted: Scalar) -> Result<Scalar, &'static str> {
    let sized = |is_kind: fn(Scalar) -> bool| {
        let mut scalars = Scalar::ALL.iter().copied();
        scalars.find(|&scalar| is_kind(scalar) && u64::from(scalar.size()) == stored.size_field())
    };
    let found = match (stored.type_char(), stored.size_field()) {
        (TypeChar::Bool, _) if stored.to_string() == E5M2 => Some(Scalar::F8E5M2),
        (TypeChar::Bool, _) => Some(Scalar::Bool),
        (TypeChar::Int, _) => sized(Scalar::is_signed),
        (TypeChar::Uint, size) if is_saved_as_bits(wanted) && size == u64::from(wanted.size()) => {
            Some(wanted)
        }
        (TypeChar::Uint, _) => sized(Scalar::is_unsigned),
        (TypeChar::Float, _) => sized(|scalar| scalar.is_float() && !is_saved_as_bits(scalar)),
        // ml_dtypes saves these two as bytes of no type.
        (TypeChar::RawData, 2) => Some(Scalar::BF16),
        (TypeChar::RawData, 1) => Some(Scalar::F8E4M3),
        _ => None,
    };
    found.ok_or(match stored.type_char() {
        TypeChar::Float => "long doubles, whose format depends on the machine that saved them",
        TypeChar::Complex => "complex numbers: save their parts as a last axis of 2",
        TypeChar::ByteStr | TypeChar::UnicodeStr => "strings, and not numbers",
        TypeChar::DateTime | TypeChar::TimeDelta => "dates or times, and not numbers",
        _ => "bytes of no type",
    })
}

/// Whether NumPy has no such type.
fn is_saved_as_bits(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::BF16 | Scalar::F8E4M3 | Scalar::F8E5M2)
}

pub(super) fn is_big_endian(stored: &TypeStr) -> bool {
    stored.endianness() == Endianness::Big
}

/// The axes that vectors and fixed arrays add, and the scalar or struct inside them.
pub(super) fn axes(ty: &Type) -> (Vec<u64>, Type) {
    let (mut lengths, mut item) = (Vec::new(), ty.clone());
    while let Some(inner) = repeated(&item) {
        lengths.push(item.member_count().into());
        item = inner;
    }
    (lengths, item)
}

/// The lane of a vector, or the element of a fixed array.
pub(super) fn repeated(ty: &Type) -> Option<Type> {
    match ty {
        Type::Vector(lane, _) => Some((*lane).into()),
        _ => ty.element().cloned(),
    }
}

/// How data of type `ty` is saved: exactly as it lies in memory.
pub(super) fn of(ty: &Type) -> DType {
    match (ty, repeated(ty)) {
        (_, Some(inner)) => DType::Array(ty.member_count().into(), Box::new(of(&inner))),
        (Type::Struct(layout), _) => record(layout, ty.size()),
        (Type::Scalar(Scalar::Bool), _) => plain('b', 1),
        (Type::Scalar(scalar), _) if scalar.is_signed() => plain('i', ty.size()),
        (Type::Scalar(scalar), _) if scalar.is_float() && !is_saved_as_bits(*scalar) => {
            plain('f', ty.size())
        }
        _ => plain('u', ty.size()),
    }
}

fn record(layout: &StructType, size: u64) -> DType {
    let padding = |bytes| (bytes > 0).then(|| Field { name: "".into(), dtype: plain('V', bytes) });
    let (mut fields, mut end) = (Vec::new(), 0);
    for field in layout.fields() {
        fields.extend(padding(field.offset - end));
        fields.push(Field { name: field.name.to_string(), dtype: of(&field.ty) });
        end = field.offset + field.ty.size();
    }
    fields.extend(padding(size - end));
    DType::Record(fields)
}

fn plain(kind: char, size: u64) -> DType {
    let order = if size == 1 || kind == 'V' { '|' } else { '<' };
    DType::Plain(format!("{order}{kind}{size}").parse().expect("NumPy has each of these types"))
}

/// A shape as NumPy prints it.
pub(super) fn tuple(lengths: &[impl ToString]) -> String {
    let lengths: Vec<_> = lengths.iter().map(ToString::to_string).collect();
    format!("({}{})", lengths.join(", "), if lengths.len() == 1 { "," } else { "" })
}
