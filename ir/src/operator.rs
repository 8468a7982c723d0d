//! The operators on scalars, and the types that each takes. [`crate::eval`] gives their meaning.
//!
//! One whose name is a word is a method in source text; the others are Rust's operators.

use crate::Scalar;
use crate::scalar::spelled;

spelled! {
    /// An operator with one operand.
    pub UnaryOp {
        Neg = "-",
        Not = "!",
        Abs = "abs",
        Signum = "signum",
        Floor = "floor",
        Ceil = "ceil",
        /// Ties go away from zero.
        Round = "round",
        Trunc = "trunc",
        Sqrt = "sqrt",
        /// `1.0 / x.sqrt()`, with both roundings.
        Rsqrt = "rsqrt",
        Recip = "recip",
        Exp = "exp",
        Exp2 = "exp2",
        Ln = "ln",
        Log2 = "log2",
        Sin = "sin",
        Cos = "cos",
        Tan = "tan",
        Tanh = "tanh",
        IsNan = "is_nan",
        IsFinite = "is_finite",
        CountOnes = "count_ones",
        LeadingZeros = "leading_zeros",
        TrailingZeros = "trailing_zeros",
        /// The device's own `1 / x`, as close as Vulkan promises. Only lowering makes it.
        RecipEstimate = "recip_estimate",
        /// The device's own `1 / sqrt(x)`, as close as Vulkan promises. Only lowering makes it.
        RsqrtEstimate = "rsqrt_estimate",
    }
}

impl UnaryOp {
    /// The result's type, if the operator takes `operand`.
    pub fn result(self, operand: Scalar) -> Option<Scalar> {
        match self {
            Self::Neg | Self::Abs | Self::Signum => {
                (operand.is_signed() || operand.is_real()).then_some(operand)
            }
            Self::Not => (operand.is_int() || operand == Scalar::Bool).then_some(operand),
            Self::IsNan | Self::IsFinite => operand.is_real().then_some(Scalar::Bool),
            Self::CountOnes | Self::LeadingZeros | Self::TrailingZeros => {
                operand.is_int().then_some(Scalar::U32)
            }
            _ => operand.is_real().then_some(operand),
        }
    }

    /// Whether source text may use it.
    pub fn in_source(self) -> bool {
        !matches!(self, Self::RecipEstimate | Self::RsqrtEstimate)
    }

    /// Whether its last bits may differ between devices.
    pub fn is_transcendental(self) -> bool {
        matches!(
            self,
            Self::Exp
                | Self::Exp2
                | Self::Ln
                | Self::Log2
                | Self::Sin
                | Self::Cos
                | Self::Tan
                | Self::Tanh
        )
    }
}

spelled! {
    /// An operator with two operands, whose result has the type of the first.
    pub BinaryOp {
        Add = "+",
        Sub = "-",
        Mul = "*",
        /// On integers it truncates, `MIN / -1` wraps, and a divisor of 0 is a fault.
        Div = "/",
        /// Exact, with the sign of the dividend. An integer divisor of 0 is a fault.
        Rem = "%",
        And = "&",
        Or = "|",
        Xor = "^",
        /// The count, of any integer type, wraps at the width of the first operand.
        Shl = "<<",
        /// The count wraps likewise. A signed operand keeps its sign.
        Shr = ">>",
        /// The second operand if it is less or the first is NaN; else the first.
        Min = "min",
        /// The second operand if it is greater or the first is NaN; else the first.
        Max = "max",
        Copysign = "copysign",
        Powf = "powf",
        /// By repeated squaring, then a reciprocal if the `i32` exponent is negative.
        Powi = "powi",
        Atan2 = "atan2",
        /// It wraps. The exponent is `u32`.
        Pow = "pow",
        RotateLeft = "rotate_left",
        RotateRight = "rotate_right",
        DivEuclid = "div_euclid",
        RemEuclid = "rem_euclid",
        SaturatingAdd = "saturating_add",
        SaturatingSub = "saturating_sub",
    }
}

impl BinaryOp {
    /// Whether the first operand may be `left`.
    pub fn takes(self, left: Scalar) -> bool {
        match self {
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Rem | Self::Min | Self::Max => {
                left.is_arithmetic()
            }
            Self::And | Self::Or | Self::Xor => left.is_int() || left == Scalar::Bool,
            Self::Copysign | Self::Powf | Self::Powi | Self::Atan2 => left.is_real(),
            _ => left.is_int(),
        }
    }

    /// The type of the second operand when the first is `left`. A shift takes any integer.
    pub fn right(self, left: Scalar) -> Option<Scalar> {
        match self {
            Self::Shl | Self::Shr => None,
            Self::Powi => Some(Scalar::I32),
            Self::Pow | Self::RotateLeft | Self::RotateRight => Some(Scalar::U32),
            _ => Some(left),
        }
    }

    /// Whether, on operands of type `ty`, a second operand of 0 is a fault.
    pub fn divides(self, ty: Scalar) -> bool {
        ty.is_int() && matches!(self, Self::Div | Self::Rem | Self::DivEuclid | Self::RemEuclid)
    }

    /// Whether its operands of type `ty` may change places.
    pub fn commutes(self, ty: Scalar) -> bool {
        match self {
            Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor | Self::SaturatingAdd => true,
            // The sign of a zero result comes from the first operand.
            Self::Min | Self::Max => ty.is_int(),
            _ => false,
        }
    }

    /// Whether its last bits may differ between devices.
    pub fn is_transcendental(self) -> bool {
        matches!(self, Self::Powf | Self::Atan2)
    }
}

spelled! {
    /// A comparison of two scalars of one type. With a NaN, only `!=` is true.
    pub CompareOp {
        Eq = "==",
        Ne = "!=",
        Lt = "<",
        Le = "<=",
        Gt = ">",
        Ge = ">=",
    }
}

impl CompareOp {
    /// The same test with the operands exchanged.
    pub fn swapped(self) -> CompareOp {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    /// The opposite test, where neither operand is NaN.
    pub fn negated(self) -> CompareOp {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }
}

spelled! {
    /// An indivisible update of memory, which orders no other access.
    pub AtomicOp {
        Add = "atomic_add",
        Min = "atomic_min",
        Max = "atomic_max",
        And = "atomic_and",
        Or = "atomic_or",
        Xor = "atomic_xor",
        Swap = "atomic_swap",
        /// Takes the expected value, then the new one. It never fails spuriously.
        CompareExchange = "atomic_compare_exchange",
    }
}

impl AtomicOp {
    /// Whether it works on memory of type `ty`.
    pub fn takes(self, ty: Scalar) -> bool {
        match ty {
            Scalar::I32 | Scalar::U32 | Scalar::I64 | Scalar::U64 => true,
            Scalar::F32 | Scalar::F64 => matches!(self, Self::Add | Self::Min | Self::Max),
            _ => false,
        }
    }

    /// What combines the old value with its operand, unless it replaces that.
    pub fn combining(self) -> Option<BinaryOp> {
        Some(match self {
            Self::Add => BinaryOp::Add,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
            Self::And => BinaryOp::And,
            Self::Or => BinaryOp::Or,
            Self::Xor => BinaryOp::Xor,
            Self::Swap | Self::CompareExchange => return None,
        })
    }

    /// How many values it takes beside the place.
    pub fn arity(self) -> usize {
        if self == Self::CompareExchange { 2 } else { 1 }
    }
}
