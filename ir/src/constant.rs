//! Values known when compiling: scalars and tables.

use std::fmt;

use crate::small_float::Format;
use crate::{Name, Scalar, Type};

/// A scalar's value. Two are equal when their types and bits are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Constant {
    ty: Scalar,
    bits: u64,
}

impl Constant {
    /// The value with the low bits of `bits`.
    pub const fn from_bits(ty: Scalar, bits: u64) -> Constant {
        Constant { ty, bits: bits & (u64::MAX >> (64 - ty.bits())) }
    }

    /// `value` as any type, by the rules of `as`: integers wrap, and floats round once.
    pub fn int(ty: Scalar, value: i128) -> Constant {
        match ty {
            Scalar::F32 => (value as f32).into(),
            Scalar::F64 => (value as f64).into(),
            _ if ty.is_small_float() => {
                // Keeping dropped bits as one sticky bit makes the step to f64 exact and harmless.
                let magnitude = value.unsigned_abs();
                let dropped = (128 - magnitude.leading_zeros()).saturating_sub(53);
                let sticky = u128::from(magnitude & ((1 << dropped) - 1) != 0);
                let near = ((magnitude >> dropped | sticky) << dropped) as f64;
                Constant::float(ty, if value < 0 { -near } else { near })
            }
            _ => Constant::from_bits(ty, value as u64),
        }
    }

    /// `value` as any type, by the rules of `as`: floats round once, integers saturate and take
    /// NaN as 0.
    pub fn float(ty: Scalar, value: f64) -> Constant {
        match (ty, Format::of(ty)) {
            (Scalar::F32, _) => (value as f32).into(),
            (Scalar::F64, _) => value.into(),
            (_, Some(format)) => Constant::from_bits(ty, format.encode(value).into()),
            (_, None) => Constant::int(ty, (value as i128).clamp(ty.range().0, ty.range().1)),
        }
    }

    /// Zero, or false.
    pub const fn zero(ty: Scalar) -> Constant {
        Constant { ty, bits: 0 }
    }

    /// The value at the start of little-endian `bytes`.
    pub fn read(ty: Scalar, bytes: &[u8]) -> Constant {
        let mut word = [0; 8];
        word[..ty.size() as usize].copy_from_slice(&bytes[..ty.size() as usize]);
        let bits = u64::from_le_bytes(word);
        Constant { ty, bits: if ty == Scalar::Bool { (bits != 0).into() } else { bits } }
    }

    /// Writes the value at the start of `bytes`, little-endian.
    pub fn write(self, bytes: &mut [u8]) {
        let size = self.ty.size() as usize;
        bytes[..size].copy_from_slice(&self.bits.to_le_bytes()[..size]);
    }

    /// Its type.
    pub const fn ty(self) -> Scalar {
        self.ty
    }

    /// Its bits, extended with zeros.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// Whether any bit is set: the value of a `bool`.
    pub const fn as_bool(self) -> bool {
        self.bits != 0
    }

    /// The value of an integer or a `bool`.
    pub const fn as_int(self) -> i128 {
        let spare = 64 - self.ty.bits();
        if self.ty.is_signed() {
            ((self.bits << spare) as i64 >> spare) as i128
        } else {
            self.bits as i128
        }
    }

    /// The exact value of a float; the nearest to an integer.
    pub fn as_float(self) -> f64 {
        match (self.ty, Format::of(self.ty)) {
            (Scalar::F32, _) => f32::from_bits(self.bits as u32).into(),
            (Scalar::F64, _) => f64::from_bits(self.bits),
            (_, Some(format)) => format.decode(self.bits as u16),
            (_, None) => self.as_int() as f64,
        }
    }

    /// `self as ty`.
    pub fn cast(self, ty: Scalar) -> Constant {
        match self.ty {
            from if from == ty => self,
            from if from.is_float() => Constant::float(ty, self.as_float()),
            _ => Constant::int(ty, self.as_int()),
        }
    }

    /// Whether source text can spell these very bits. It has a name for only one NaN.
    pub fn is_spellable(self) -> bool {
        !self.as_float().is_nan() || self == Constant::float(self.ty, f64::NAN)
    }
}

macro_rules! constant_from {
    ($($host:ty => $ty:ident $(.$bits:ident())?,)*) => {$(
        impl From<$host> for Constant {
            fn from(value: $host) -> Constant {
                Constant::from_bits(Scalar::$ty, value$(.$bits())? as u64)
            }
        }
    )*};
}
constant_from! {
    bool => Bool, i8 => I8, u8 => U8, i16 => I16, u16 => U16, i32 => I32, u32 => U32,
    i64 => I64, u64 => U64, f32 => F32.to_bits(), f64 => F64.to_bits(),
}

/// As Rust prints the number, with the same options. A small float prints as its `f32`.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            Scalar::Bool => self.as_bool().fmt(f),
            Scalar::F64 => self.as_float().fmt(f),
            ty if ty.is_float() => (self.as_float() as f32).fmt(f),
            _ => self.as_int().fmt(f),
        }
    }
}

/// As source text that names the type: `3u8`, `0.5f32`, `f64::NAN`.
impl fmt::Debug for Constant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (ty, float) = (self.ty, self.as_float());
        match ty {
            Scalar::Bool => write!(f, "{self}"),
            _ if ty.is_int() => write!(f, "{self}{ty}"),
            _ if float.is_nan() => write!(f, "{ty}::NAN"),
            _ if float == f64::INFINITY => write!(f, "{ty}::INFINITY"),
            _ if float == f64::NEG_INFINITY => write!(f, "{ty}::NEG_INFINITY"),
            Scalar::F64 => write!(f, "{float:?}{ty}"),
            _ => write!(f, "{:?}{ty}", float as f32),
        }
    }
}

/// A constant aggregate, which kernels read in place.
#[derive(Debug, PartialEq, Eq)]
pub struct Table {
    /// Its name in source text and in faults.
    pub name: Name,
    /// An array, a struct or a vector.
    pub ty: Type,
    /// Its contents, laid out as `ty`.
    pub bytes: Vec<u8>,
}

impl Table {
    /// A table whose scalars, in order, are `leaves`. Missing ones are zero.
    pub fn new(name: &str, ty: Type, leaves: impl IntoIterator<Item = Constant>) -> Table {
        let mut bytes = vec![0; ty.size() as usize];
        for ((scalar, offset), leaf) in ty.leaves().into_iter().zip(leaves) {
            leaf.cast(scalar).write(&mut bytes[offset as usize..]);
        }
        Table { name: name.into(), ty, bytes }
    }

    /// The scalar at a byte offset.
    pub fn read(&self, ty: Scalar, offset: u64) -> Constant {
        Constant::read(ty, &self.bytes[offset as usize..])
    }
}
