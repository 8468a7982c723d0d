//! The floats narrower than `f32`. They convert by the compiler's own rules.

#![allow(non_camel_case_types, reason = "they are spelled as in kernels")]

use std::cmp::Ordering;
use std::{fmt, ops};

use trilby_ir::{Constant, Scalar};

use crate::Element;

/// A float narrower than `f32`: [`struct@f16`], [`bf16`], [`f8e4m3`] or [`f8e5m2`].
pub trait SmallFloat: Element + Into<f32> + sealed::Rounded {}

pub(crate) mod sealed {
    #[allow(unreachable_pub, reason = "it seals a public trait")]
    pub trait Rounded {
        fn rounded(value: f32) -> Self;
    }
}

macro_rules! small_floats {
    ($($(#[$doc:meta])* $name:ident($bits:ty) = $scalar:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// The number with these bits.
            pub const fn from_bits(bits: $bits) -> $name {
                $name(bits)
            }

            /// Its bits.
            pub const fn to_bits(self) -> $bits {
                self.0
            }

            /// What `as` gives in a kernel.
            pub fn from_f32(value: f32) -> $name {
                $name::from_f64(value.into())
            }

            /// What `as` gives in a kernel: there is one rounding.
            pub fn from_f64(value: f64) -> $name {
                $name(Constant::float(Scalar::$scalar, value).bits() as $bits)
            }

            /// Its exact value.
            pub fn to_f32(self) -> f32 {
                self.to_f64() as f32
            }

            /// Its exact value.
            pub fn to_f64(self) -> f64 {
                Constant::from_bits(Scalar::$scalar, self.0.into()).as_float()
            }
        }

        impl SmallFloat for $name {}

        impl sealed::Rounded for $name {
            fn rounded(value: f32) -> $name {
                $name::from_f32(value)
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &$name) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &$name) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )*};
}
small_floats! {
    /// IEEE half precision. Arithmetic rounds after each operation.
    f16(u16) = F16;
    /// The upper half of an `f32`. Arithmetic rounds after each operation.
    bf16(u16) = BF16;
    /// Eight bits, four of them exponent. Conversion saturates at 448.
    f8e4m3(u8) = F8E4M3;
    /// Eight bits, five of them exponent. Conversion saturates at 57344.
    f8e5m2(u8) = F8E5M2;
}

macro_rules! arithmetic {
    ($name:ident) => {
        arithmetic!($name: Add::add, Sub::sub, Mul::mul, Div::div);

        impl ops::Neg for $name {
            type Output = $name;

            fn neg(self) -> $name {
                $name(self.0 ^ 0x8000)
            }
        }
    };
    ($name:ident: $($operator:ident::$method:ident),*) => {$(
        impl ops::$operator for $name {
            type Output = $name;

            // An `f64` has more than twice the digits, so rounding through it is one rounding.
            fn $method(self, other: $name) -> $name {
                $name::from_f64(ops::$operator::$method(self.to_f64(), other.to_f64()))
            }
        }
    )*};
}
arithmetic!(f16);
arithmetic!(bf16);
