//! Arithmetic on the builder's values. A scalar beside a vector stands for every lane.

use std::ops;

use super::{Operand, Val};
use crate::{BinaryOp, CompareOp, Op, Scalar, Type, UnaryOp};

impl<'b> Val<'b> {
    /// `op self`.
    #[track_caller]
    pub fn unary(self, op: UnaryOp) -> Val<'b> {
        self.builder.op(Op::Unary(op), &[self])
    }

    /// `self op right`.
    #[track_caller]
    pub fn binary(self, op: BinaryOp, right: impl Operand<'b>) -> Val<'b> {
        let lane = self.ty().lane();
        let wanted = lane.and_then(|lane| op.right(lane));
        let right = right.to_val(self.builder, wanted);
        if wanted == lane {
            self.lanewise(Op::Binary(op), [self, right])
        } else {
            self.builder.op(Op::Binary(op), &[self, right])
        }
    }

    /// `self op right`.
    #[track_caller]
    pub fn compare(self, op: CompareOp, right: impl Operand<'b>) -> Val<'b> {
        self.builder.op(Op::Compare(op), &[self, self.like(right)])
    }

    /// `self * factor + addend`: of numbers with one rounding, or of fragments as matrices.
    #[track_caller]
    pub fn mul_add(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Val<'b> {
        if let Type::Fragment(_) = self.ty() {
            let [factor, addend] = [self.builder.value(factor), self.builder.value(addend)];
            return self.builder.op(Op::MultiplyFragments, &[self, factor, addend]);
        }
        self.lanewise(Op::MulAdd, [self, self.like(factor), self.like(addend)])
    }

    /// [`Val::mul_add`] of numbers, where a GPU may flush `f32` subnormals to zero.
    #[track_caller]
    pub fn mul_add_ftz(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Val<'b> {
        self.lanewise(Op::MulAddFtz, [self, self.like(factor), self.like(addend)])
    }

    /// The nearest value between `low` and `high`.
    #[track_caller]
    pub fn clamp(self, low: impl Operand<'b>, high: impl Operand<'b>) -> Val<'b> {
        self.lanewise(Op::Clamp, [self, self.like(low), self.like(high)])
    }

    /// `self as ty`.
    #[track_caller]
    pub fn cast(self, ty: Scalar) -> Val<'b> {
        self.builder.op(Op::Cast(ty), &[self])
    }

    /// The bits of a float.
    #[track_caller]
    pub fn to_bits(self) -> Val<'b> {
        self.bitcast(self.ty().lane().unwrap_or(Scalar::U32).unsigned())
    }

    /// The same bits as a `ty`, between a float and the unsigned integer of its size.
    #[track_caller]
    pub fn bitcast(self, ty: Scalar) -> Val<'b> {
        self.builder.op(Op::Bitcast(ty), &[self])
    }

    /// The scalar `a` if this is true, else `b`. Both are computed.
    #[track_caller]
    pub fn select(self, a: impl Operand<'b> + Copy, b: impl Operand<'b> + Copy) -> Val<'b> {
        // Whichever of the two is a literal takes the type of the other.
        let a = self.builder.value(b).like(a);
        self.builder.op(Op::Select, &[self, a, a.like(b)])
    }

    /// The first three lanes of a vector.
    #[track_caller]
    pub fn xyz(self) -> Val<'b> {
        let ty = Type::Vector(self.ty().lane().unwrap_or(Scalar::F32), 3);
        self.builder.construct(ty, &[self.field("x"), self.field("y"), self.field("z")])
    }

    /// The sum of the lanes' products, added from the first to the last.
    #[track_caller]
    pub fn dot(self, other: Val<'b>) -> Val<'b> {
        let products = self * other;
        let mut sum = products.field("x");
        for lane in Type::LANES.iter().take(products.ty().member_count() as usize).skip(1) {
            sum = sum + products.field(lane);
        }
        sum
    }

    /// The cross product of two vectors of three lanes.
    #[track_caller]
    pub fn cross(self, other: Val<'b>) -> Val<'b> {
        let mut lanes = Vec::new();
        for (a, b) in [("y", "z"), ("z", "x"), ("x", "y")] {
            lanes.push(self.field(a) * other.field(b) - self.field(b) * other.field(a));
        }
        self.builder.construct(self.ty(), &lanes)
    }

    /// The Euclidean length of a vector.
    #[track_caller]
    pub fn length(self) -> Val<'b> {
        self.dot(self).sqrt()
    }

    /// `operand`, with a literal taken as this value's type.
    pub fn like(self, operand: impl Operand<'b>) -> Val<'b> {
        operand.to_val(self.builder, self.ty().lane())
    }

    #[track_caller]
    fn lanewise<const N: usize>(self, op: Op, mut operands: [Val<'b>; N]) -> Val<'b> {
        if let Some(vector) =
            operands.iter().map(|operand| operand.ty()).find(|ty| matches!(ty, Type::Vector(..)))
        {
            for operand in
                operands.iter_mut().filter(|operand| operand.ty().as_scalar() == vector.lane())
            {
                *operand = self.builder.splat(vector.clone(), *operand);
            }
        }
        self.builder.op(op, &operands)
    }
}

macro_rules! unary_methods {
    ($($method:ident => $op:ident),*) => {
        impl<'b> Val<'b> {$(
            #[doc = concat!("`self.", stringify!($method), "()`, as in source text.")]
            #[track_caller]
            pub fn $method(self) -> Val<'b> {
                self.unary(UnaryOp::$op)
            }
        )*}
    };
}
unary_methods! {
    abs => Abs, signum => Signum, floor => Floor, ceil => Ceil, round => Round, trunc => Trunc,
    sqrt => Sqrt, rsqrt => Rsqrt, recip => Recip, exp => Exp, exp2 => Exp2, ln => Ln, log2 => Log2,
    sin => Sin, cos => Cos, tan => Tan, tanh => Tanh, is_nan => IsNan, is_finite => IsFinite,
    count_ones => CountOnes, leading_zeros => LeadingZeros, trailing_zeros => TrailingZeros
}

macro_rules! binary_methods {
    ($through:ident, $ops:ident: $($method:ident => $op:ident),*) => {
        impl<'b> Val<'b> {$(
            #[doc = concat!("[`", stringify!($ops), "::", stringify!($op), "`] of `self` and `right`.")]
            #[track_caller]
            pub fn $method(self, right: impl Operand<'b>) -> Val<'b> {
                self.$through($ops::$op, right)
            }
        )*}
    };
}
binary_methods! { compare, CompareOp: eq => Eq, ne => Ne, lt => Lt, le => Le, gt => Gt, ge => Ge }
binary_methods! {
    binary, BinaryOp: min => Min, max => Max, copysign => Copysign, powf => Powf, powi => Powi,
    atan2 => Atan2, pow => Pow, rotate_left => RotateLeft, rotate_right => RotateRight,
    div_euclid => DivEuclid, rem_euclid => RemEuclid, saturating_add => SaturatingAdd,
    saturating_sub => SaturatingSub
}

macro_rules! operators {
    ($($op:ident: $trait:ident::$method:ident, literals [$($literal:ty),*];)*) => {$(
        impl<'b, R: Operand<'b>> ops::$trait<R> for Val<'b> {
            type Output = Val<'b>;

            #[track_caller]
            fn $method(self, right: R) -> Val<'b> {
                self.binary(BinaryOp::$op, right)
            }
        }

        $(impl<'b> ops::$trait<Val<'b>> for $literal {
            type Output = Val<'b>;

            #[track_caller]
            fn $method(self, right: Val<'b>) -> Val<'b> {
                right.like(self).binary(BinaryOp::$op, right)
            }
        })*
    )*};
}
operators! {
    Add: Add::add, literals [i32, f64];
    Sub: Sub::sub, literals [i32, f64];
    Mul: Mul::mul, literals [i32, f64];
    Div: Div::div, literals [i32, f64];
    Rem: Rem::rem, literals [i32, f64];
    And: BitAnd::bitand, literals [i32];
    Or: BitOr::bitor, literals [i32];
    Xor: BitXor::bitxor, literals [i32];
    Shl: Shl::shl, literals [i32];
    Shr: Shr::shr, literals [i32];
}

impl<'b> ops::Neg for Val<'b> {
    type Output = Val<'b>;

    #[track_caller]
    fn neg(self) -> Val<'b> {
        self.unary(UnaryOp::Neg)
    }
}

impl<'b> ops::Not for Val<'b> {
    type Output = Val<'b>;

    #[track_caller]
    fn not(self) -> Val<'b> {
        self.unary(UnaryOp::Not)
    }
}
