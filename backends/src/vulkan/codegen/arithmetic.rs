//! The core's operators, with Rust's meaning wherever SPIR-V's differs or is undefined.

use naga::{BinaryOperator as Binary, Expression, MathFunction as Math, ScalarKind, UnaryOperator};
use trilby_ir::{BinaryOp, CompareOp, Constant, Scalar, UnaryOp};

use super::builder::{Builder, Term, U32};

/// What else is known of an operation.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    /// The type of its first operand.
    pub(super) ty: Scalar,
    /// Its second operand, if that is a constant integer. Folding puts a factor or a mask there.
    pub(super) right: Option<i128>,
    /// Whether its first operand is one of the [`positions`](super::positions).
    pub(super) of_position: bool,
    pub(super) fast_math: bool,
}

impl Operation {
    /// Whether the driver may see its first operand moved down by `count` bits. It must not where
    /// that may help to swap two bytes, nor in a long, whose sign it loses in `(x + x + 1) >> 1`.
    fn shows_shift(self, count: u64) -> bool {
        self.of_position && count < 8 && self.ty.bits() == 32
    }
}

impl Builder {
    /// The `ty` in the low bits of `x`.
    pub(super) fn wrap(&mut self, x: Term, ty: Scalar) -> Term {
        match 32u32.saturating_sub(ty.bits()) {
            0 => x,
            _ if ty == Scalar::Bool => x,
            _ if ty.is_signed() => self.extend_sign(x, ty.bits()),
            spare => self.binary_with(Binary::And, x, (u32::MAX >> spare).into()),
        }
    }

    pub(super) fn unary_op(&mut self, op: UnaryOp, x: Term, operation: Operation) -> Term {
        let Operation { ty, fast_math, .. } = operation;
        let sign = 1 << (ty.bits() - 1);
        // A GPU's own `-x` and `abs` are arithmetic, which may flush a subnormal.
        let exact = ty.is_float() && !fast_math;
        let result = match op {
            UnaryOp::Neg if exact => self.on_bits(Binary::ExclusiveOr, x, sign),
            UnaryOp::Abs if exact => self.on_bits(Binary::And, x, sign - 1),
            UnaryOp::Abs if ty.is_int() => self.magnitude(x),
            UnaryOp::Neg if ty.is_int() => self.opposite(x),
            UnaryOp::Not if ty.is_int() => self.complement(x),
            UnaryOp::Neg => self.negate(x),
            UnaryOp::Not => self.not(x),
            // lavapipe's own leaves the fraction of a large `f64`.
            UnaryOp::Trunc if ty == Scalar::F64 => {
                let negative = self.binary_with(Binary::Less, x, 0);
                let [up, down] = [Math::Ceil, Math::Floor].map(|round| self.math(round, &[x]));
                self.select(negative, up, down)
            }
            UnaryOp::CountOnes => self.count_ones(x),
            UnaryOp::RecipEstimate => {
                let one = self.constant(Constant::float(ty, 1.0));
                self.binary(Binary::Divide, one, x)
            }
            _ => self.math(function_of(op), &[x]),
        };
        self.wrap(result, ty)
    }

    fn negate(&mut self, x: Term) -> Term {
        self.term(x.ty, Expression::Unary { op: UnaryOperator::Negate, expr: x.expr })
    }

    fn on_bits(&mut self, op: Binary, x: Term, mask: u64) -> Term {
        let bits = self.bitcast(x, naga::Scalar { kind: ScalarKind::Uint, ..x.ty });
        let changed = self.binary_with(op, bits, mask);
        self.bitcast(changed, x.ty)
    }

    pub(super) fn binary_op(&mut self, op: BinaryOp, a: Term, b: Term, how: Operation) -> Term {
        let ty = how.ty;
        let unwrapped = match op {
            BinaryOp::Add => self.binary(Binary::Add, a, b),
            BinaryOp::Sub if ty.is_int() && how.right.is_none() => self.difference(a, b),
            BinaryOp::Sub => self.binary(Binary::Subtract, a, b),
            BinaryOp::Mul => self.product(a, b, how.right),
            BinaryOp::Div if ty.is_float() => self.binary(Binary::Divide, a, b),
            BinaryOp::Div => {
                // The driver would make a shift that it can see through.
                let power = how.right.map(i128::unsigned_abs).filter(|by| by.is_power_of_two());
                let hides = power.is_some_and(|by| !how.shows_shift(by.ilog2().into()));
                let a = if hides { self.blur(a) } else { a };
                self.quotient(a, b, how)
            }
            BinaryOp::Shl => self.shift(Binary::ShiftLeft, a, b, how),
            // The others cannot leave the range of `ty`.
            BinaryOp::Shr => return self.shift(Binary::ShiftRight, a, b, how),
            BinaryOp::Rem => return self.remainder(a, b, how),
            BinaryOp::And => return self.mask(a, b, how.right),
            BinaryOp::Or => return self.fill(a, b, how.right),
            BinaryOp::Xor if ty == Scalar::Bool => return self.binary(Binary::NotEqual, a, b),
            BinaryOp::Xor if how.right.is_some() => return self.flip(a, b),
            BinaryOp::Xor => return self.binary(Binary::ExclusiveOr, a, b),
            BinaryOp::Min => return self.extreme(Math::Min, Binary::Less, a, b, how),
            BinaryOp::Max => return self.extreme(Math::Max, Binary::Greater, a, b, how),
            _ => unreachable!("the core has no `{op}`"),
        };
        self.wrap(unwrapped, ty)
    }

    fn shift(&mut self, op: Binary, a: Term, count: Term, how: Operation) -> Term {
        let mask = u64::from(how.ty.bits() - 1);
        if let Some(count) = how.right {
            let count = count as u64 & mask;
            return match op {
                Binary::ShiftRight if how.shows_shift(count) => self.binary_with(op, a, count),
                _ => self.shift_by(op, a, count),
            };
        }
        let count = self.resize(count, U32);
        let count = self.binary_with(Binary::And, count, mask);
        self.binary(op, a, count)
    }

    fn quotient(&mut self, a: Term, b: Term, how: Operation) -> Term {
        let may_overflow = how.ty.is_signed() && how.ty.bits() >= 32;
        match how.right {
            // No work-item comes here, and naga would refuse the division.
            Some(0) => a,
            None | Some(-1) if may_overflow => {
                let negates = self.binary_with(Binary::Equal, b, u64::MAX);
                let one = self.literal(b.ty, 1);
                let divisor = self.select(negates, one, b);
                let quotient = self.binary(Binary::Divide, a, divisor);
                let negated = self.opposite(a);
                self.select(negates, negated, quotient)
            }
            _ => self.binary(Binary::Divide, a, b),
        }
    }

    /// Vulkan leaves `OpSRem` of a negative number undefined.
    fn remainder(&mut self, a: Term, b: Term, how: Operation) -> Term {
        let quotient = self.quotient(a, b, how);
        let whole = self.product(quotient, b, how.right);
        self.binary(Binary::Subtract, a, whole)
    }

    fn extreme(&mut self, function: Math, beats: Binary, a: Term, b: Term, how: Operation) -> Term {
        // The patch makes the float functions skip a NaN, but they may give either zero.
        if how.ty.is_int() || how.fast_math {
            return self.math(function, &[a, b]);
        }
        let better = self.binary(beats, b, a);
        let missing = self.compare(CompareOp::Ne, a, a);
        let second = self.binary(Binary::InclusiveOr, better, missing);
        self.select(second, b, a)
    }

    pub(super) fn compare(&mut self, op: CompareOp, a: Term, b: Term) -> Term {
        let op = match op {
            // naga's `!=` is false on a NaN.
            CompareOp::Ne if a.ty.kind == ScalarKind::Float => {
                let equal = self.binary(Binary::Equal, a, b);
                return self.not(equal);
            }
            CompareOp::Ne => Binary::NotEqual,
            CompareOp::Eq => Binary::Equal,
            CompareOp::Lt => Binary::Less,
            CompareOp::Le => Binary::LessEqual,
            CompareOp::Gt => Binary::Greater,
            CompareOp::Ge => Binary::GreaterEqual,
        };
        self.binary(op, a, b)
    }
}

fn function_of(op: UnaryOp) -> Math {
    match op {
        UnaryOp::Abs => Math::Abs,
        UnaryOp::Floor => Math::Floor,
        UnaryOp::Ceil => Math::Ceil,
        UnaryOp::Trunc => Math::Trunc,
        UnaryOp::Sqrt => Math::Sqrt,
        UnaryOp::RsqrtEstimate => Math::InverseSqrt,
        UnaryOp::Exp2 => Math::Exp2,
        UnaryOp::Log2 => Math::Log2,
        UnaryOp::Sin => Math::Sin,
        UnaryOp::Cos => Math::Cos,
        UnaryOp::LeadingZeros => Math::CountLeadingZeros,
        UnaryOp::TrailingZeros => Math::CountTrailingZeros,
        _ => unreachable!("the core has no `{op}`"),
    }
}
