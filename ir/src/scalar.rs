//! The scalar types.

/// Declares a field-less enum whose variants each have one spelling in source text.
macro_rules! spelled {
    ($(#[$meta:meta])* $vis:vis $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $vis enum $name {
            $(#[doc = concat!("`", $text, "`.")] $(#[$doc])* $variant,)*
        }

        impl $name {
            /// Every variant.
            $vis const ALL: &[$name] = &[$($name::$variant),*];

            /// How source text spells it.
            $vis const fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }

            /// The variant spelled `name`.
            $vis fn from_name(name: &str) -> Option<$name> {
                Self::ALL.iter().copied().find(|variant| variant.name() == name)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    };
}
pub(crate) use spelled;

spelled! {
    /// A truth value or a number.
    pub Scalar {
        /// One byte in memory, where anything but 0 reads as true.
        Bool = "bool",
        I8 = "i8",
        U8 = "u8",
        I16 = "i16",
        U16 = "u16",
        I32 = "i32",
        U32 = "u32",
        I64 = "i64",
        U64 = "u64",
        F16 = "f16",
        BF16 = "bf16",
        F32 = "f32",
        F64 = "f64",
        /// Stored and cast, with no arithmetic.
        F8E4M3 = "f8e4m3",
        /// Stored and cast, with no arithmetic.
        F8E5M2 = "f8e5m2",
    }
}

impl Scalar {
    /// Bytes in memory, which is also the alignment.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Bits that carry the value: 1 for `bool`.
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { self.size() * 8 }
    }

    /// Whether it is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether it is an unsigned integer.
    pub const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    /// Whether it is an integer.
    pub const fn is_int(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    /// Whether it is a float of any width.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64) || self.is_small_float()
    }

    /// Whether it is a float narrower than `f32`.
    pub const fn is_small_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F8E4M3 | Self::F8E5M2)
    }

    /// Whether it is a float that has arithmetic: any but the 8-bit ones.
    pub const fn is_real(self) -> bool {
        self.is_float() && self.size() > 1
    }

    /// Whether it has arithmetic.
    pub const fn is_arithmetic(self) -> bool {
        self.is_int() || self.is_real()
    }

    /// The unsigned integer of the same size.
    pub const fn unsigned(self) -> Scalar {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The signed integer of the same size.
    pub const fn signed(self) -> Scalar {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The least and the greatest value of an integer type or of `bool`.
    pub const fn range(self) -> (i128, i128) {
        let bits = self.bits();
        if self.is_signed() {
            (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)
        } else {
            (0, (1 << bits) - 1)
        }
    }

    /// The stem of the vector types with lanes of this type, if there are any: `float` for `f32`.
    pub const fn vector_stem(self) -> Option<&'static str> {
        match self {
            Self::F32 => Some("float"),
            Self::F64 => Some("double"),
            Self::I32 => Some("int"),
            Self::F16 => Some("half"),
            Self::BF16 => Some("bfloat"),
            Self::U32 => Some("uint"),
            Self::I8 => Some("char"),
            Self::U8 => Some("uchar"),
            Self::I16 => Some("short"),
            Self::U16 => Some("ushort"),
            Self::I64 => Some("long"),
            Self::U64 => Some("ulong"),
            _ => None,
        }
    }
}
