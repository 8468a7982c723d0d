//! What routines on `f32` and `f64` share: the layout, and arithmetic that keeps its error.

use trilby_ir::builder::{Builder, Operand, Val};
use trilby_ir::{Constant, Scalar};

use super::mode::Mode;

/// The type of a routine's value.
pub(super) fn scalar(x: Val<'_>) -> Scalar {
    x.ty().as_scalar().expect("routines work on scalars")
}

/// Two to the power of `exponent`, which is that of a normal `f64`.
pub(super) fn two_to(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `a + b`, and what its rounding lost (Knuth).
pub(super) fn two_sum<'b>(a: Val<'b>, b: Val<'b>) -> (Val<'b>, Val<'b>) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// The same in half the steps, where `a` is 0 or no smaller than `b` (Dekker).
pub(super) fn ordered_two_sum<'b>(a: Val<'b>, b: Val<'b>) -> (Val<'b>, Val<'b>) {
    let sum = a + b;
    (sum, (a - sum) + b)
}

/// `f32` or `f64`, in a routine that is being built. Its *word* is the unsigned integer of its size.
#[derive(Clone, Copy)]
pub(super) struct Real<'b> {
    pub(super) builder: &'b Builder,
    pub(super) ty: Scalar,
    pub(super) mode: Mode,
}

impl<'b> Real<'b> {
    pub(super) fn of(x: Val<'b>, mode: Mode) -> Real<'b> {
        Real { builder: x.builder(), ty: scalar(x), mode }
    }

    /// The first for `f32`, and the second for `f64`.
    pub(super) fn pick<T>(self, single: T, double: T) -> T {
        if self.ty == Scalar::F32 { single } else { double }
    }

    pub(super) fn fraction_bits(self) -> i32 {
        self.pick(23, 52)
    }

    pub(super) fn exponent_bits(self) -> i32 {
        self.pick(8, 11)
    }

    /// The exponent field of 1.0.
    pub(super) fn bias(self) -> i32 {
        self.pick(127, 1023)
    }

    /// The nearest value to `value`.
    pub(super) fn constant(self, value: f64) -> Val<'b> {
        self.builder.value(Constant::float(self.ty, value))
    }

    /// What [`Real::constant`] drops of `value`.
    pub(super) fn dropped(self, value: f64) -> f64 {
        value - Constant::float(self.ty, value).as_float()
    }

    /// A word with the low bits of `bits`.
    pub(super) fn word(self, bits: u64) -> Val<'b> {
        self.builder.value(Constant::from_bits(self.ty.unsigned(), bits))
    }

    /// The word of [`Real::constant`].
    pub(super) fn bits_of(self, value: f64) -> Val<'b> {
        self.word(Constant::float(self.ty, value).bits())
    }

    /// The fraction field of `word`.
    pub(super) fn fraction(self, word: Val<'b>) -> Val<'b> {
        word & self.word((1 << self.fraction_bits()) - 1)
    }

    /// Two to the power of an integer, which is the exponent of a normal number.
    pub(super) fn power_of_two(self, exponent: Val<'b>) -> Val<'b> {
        let field = (exponent + self.bias()).cast(self.ty.unsigned());
        (field << self.fraction_bits()).bitcast(self.ty)
    }

    /// Adding this rounds a number to an integer, which the low bits of the sum then hold.
    pub(super) fn rounder(self) -> f64 {
        1.5 * two_to(self.fraction_bits())
    }

    /// Between this and its reciprocal, the error of a product is far from underflow and overflow.
    pub(super) fn tiny(self) -> f64 {
        two_to(self.pick(-64, -896))
    }

    /// Whether `x` lies in that range.
    pub(super) fn is_moderate(self, x: Val<'b>) -> Val<'b> {
        x.abs().gt(self.tiny()) & x.abs().lt(self.tiny().recip())
    }

    /// `result`, of a function that leaves a subnormal `x` as it is, even if a multiply-add has lost that.
    pub(super) fn identity_near_zero(self, x: Val<'b>, result: Val<'b>) -> Val<'b> {
        if self.mode.flushes_mul_add(self.ty) {
            x.abs().lt(f64::from(f32::MIN_POSITIVE)).select(x, result)
        } else {
            result
        }
    }

    /// `a * b + c`, fused if that is the cheaper.
    pub(super) fn madd(self, a: Val<'b>, b: impl Operand<'b>, c: impl Operand<'b>) -> Val<'b> {
        if self.mode.target.fused_mul_add { a.mul_add_ftz(b, c) } else { a * b + c }
    }

    /// `a * b`, and what its rounding lost.
    pub(super) fn two_product(self, a: Val<'b>, b: Val<'b>) -> (Val<'b>, Val<'b>) {
        let product = a * b;
        if self.mode.target.fused_mul_add {
            return (product, a.mul_add_ftz(b, -product));
        }
        // Dekker: the products of halves are exact.
        let [(a_high, a_low), (b_high, b_low)] = [a, b].map(|x| {
            let scaled = x * (two_to(self.fraction_bits() / 2 + 1) + 1.0);
            let high = scaled - (scaled - x);
            (high, x - high)
        });
        (product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
    }

    /// `from - a * b`, with one rounding where the two nearly cancel.
    pub(super) fn residual(self, from: Val<'b>, a: Val<'b>, b: Val<'b>) -> Val<'b> {
        if self.mode.target.fused_mul_add {
            return a.mul_add_ftz(-b, from);
        }
        let (product, error) = self.two_product(a, b);
        from - product - error
    }
}
