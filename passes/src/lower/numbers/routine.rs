//! The routine for each operation, and the cache of those that have been built.

use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::builder::{Builder, Val};
use trilby_ir::{BinaryOp, CompareOp, Constant, Function, Op, Scalar, UnaryOp};

use super::mode::Mode;
use super::real::{Real, scalar};
use super::{Target, division, float, integer, lower_function, maths, mul_add, small};

/// A piece of arithmetic that is written in simpler arithmetic.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Routine {
    /// A whole operation.
    Operation(Op),
    /// An operation with this second operand, where [`gains_from`] says so.
    WithConstant(BinaryOp, Constant),
    /// `x as f16 as f32`.
    RoundToHalf,
    /// The first half of `sin`, `cos` and `tan`.
    ReduceAngle,
    /// The second half of one of them.
    OfReducedAngle(UnaryOp),
}

type Types = SmallVec<[Scalar; 3]>;
type Cache = FxHashMap<(Routine, Types, Mode), Arc<Function>>;

impl Routine {
    /// Its code in the core, for arguments of these types.
    pub(super) fn function(self, types: Types, mode: Mode) -> Arc<Function> {
        static CACHE: LazyLock<Mutex<Cache>> = LazyLock::new(Mutex::default);
        // There are too many constants to cache a routine for each, and those routines are short.
        if matches!(self, Routine::WithConstant(..)) {
            return self.build(&types, mode);
        }
        // Building asks for other routines, so the lock is not held across it.
        let cache = || CACHE.lock().expect("nothing panics under the lock");
        let key = (self, types, mode);
        let known = cache().get(&key).cloned();
        known.unwrap_or_else(|| {
            let function = key.0.build(&key.1, mode);
            cache().insert(key, function.clone());
            function
        })
    }

    fn build(&self, types: &[Scalar], mode: Mode) -> Arc<Function> {
        let helper = Builder::helper("routine", |builder| {
            let arguments: Vec<Val> = types.iter().map(|&ty| builder.param("x", ty)).collect();
            self.body(&arguments, mode)
        });
        let mut function = Arc::unwrap_or_clone(helper.expect("every routine is well typed").0);
        lower_function(&mut function, mode).expect("every routine is short");
        Arc::new(function)
    }

    fn body<'b>(&self, arguments: &[Val<'b>], mode: Mode) -> Vec<Val<'b>> {
        let x = arguments[0];
        let real = Real::of(x, mode);
        vec![match *self {
            Routine::Operation(ref op) => operation(op, arguments, mode),
            Routine::WithConstant(op, right) => with_constant(op, x, right),
            Routine::RoundToHalf => small::round_to_half(real, x),
            Routine::ReduceAngle => return maths::reduce_angle(real, x),
            Routine::OfReducedAngle(op) => maths::of_reduced_angle(real, op, arguments),
        }]
    }
}

fn operation<'b>(op: &Op, operands: &[Val<'b>], mode: Mode) -> Val<'b> {
    let (ty, real) = (scalar(operands[0]), Real::of(operands[0], mode));
    match (op, operands) {
        (&Op::Unary(op), &[x]) if ty.is_int() => integer::unary(op, x),
        (&Op::Unary(op), &[x]) => float_unary(real, op, x),
        (&Op::Binary(op), &[a, b]) if ty.is_int() => integer::binary(op, a, b),
        (&Op::Binary(op), &[a, b]) => float_binary(real, op, a, b),
        (Op::Compare(CompareOp::Lt), &[a, b]) => !a & b,
        (Op::Compare(CompareOp::Le), &[a, b]) => !a | b,
        (Op::Compare(op), &[a, b]) => b.compare(op.swapped(), a),
        (Op::MulAdd, &[a, b, c]) if ty.is_small_float() => mul_add::small(mode, [a, b, c]),
        (Op::MulAdd, &[a, b, c]) if mode.flushes_mul_add(ty) => mul_add::guarded(real, [a, b, c]),
        (Op::MulAdd, &[a, b, c]) if mode.fast_math => a * b + c,
        (Op::MulAdd, &[a, b, c]) => mul_add::emulated(real, [a, b, c], real.fraction_bits()),
        (Op::Clamp, &[x, low, high]) if ty.is_int() => x.max(low).min(high),
        (Op::Clamp, &[x, low, high]) => float::clamp(x, low, high),
        (&Op::Cast(to), &[x]) => small::cast(mode, x, to),
        _ => unreachable!("{op:?} on {ty} is in the core"),
    }
}

fn float_unary<'b>(real: Real<'b>, op: UnaryOp, x: Val<'b>) -> Val<'b> {
    match op {
        UnaryOp::Neg => float::flip_sign(x, float::sign_mask(x)),
        UnaryOp::Abs => float::magnitude(x).bitcast(scalar(x)),
        UnaryOp::Signum => x.is_nan().select(x, x.like(1.0).copysign(x)),
        UnaryOp::Round => float::round(real, x),
        UnaryOp::IsNan => x.ne(x),
        UnaryOp::IsFinite => x.abs().lt(f64::INFINITY),
        UnaryOp::Recip => division::recip(real, x),
        UnaryOp::Sqrt => division::sqrt(real, x),
        UnaryOp::Rsqrt => division::rsqrt(real, x),
        UnaryOp::Exp => maths::exp(real, x),
        UnaryOp::Exp2 => maths::exp2(real, x),
        UnaryOp::Ln => maths::ln(real, x),
        UnaryOp::Log2 => maths::log2(real, x),
        UnaryOp::Tanh => maths::tanh(real, x),
        _ => unreachable!("`{op}` has no routine on floats"),
    }
}

fn float_binary<'b>(real: Real<'b>, op: BinaryOp, a: Val<'b>, b: Val<'b>) -> Val<'b> {
    match op {
        BinaryOp::Div => division::divide(real, a, b),
        BinaryOp::Rem => division::remainder(real, a, b),
        BinaryOp::Copysign => float::copysign(a, b),
        BinaryOp::Powi => float::powi(a, b),
        BinaryOp::Powf => maths::powf(real, a, b),
        BinaryOp::Atan2 => maths::atan2(real, a, b),
        _ => unreachable!("`{op}` has no routine on floats"),
    }
}

/// Whether `op` on a `ty` has better code when its second operand is `right`.
pub(super) fn gains_from(op: BinaryOp, ty: Scalar, right: Constant, mode: Mode) -> bool {
    match op {
        BinaryOp::Pow | BinaryOp::Powi => true,
        BinaryOp::Powf if !ty.is_small_float() => {
            // Further out, the roundings of repeated multiplication pass 4 ulp.
            let (exponent, near) =
                (right.as_float(), if mode.fast_math { -1.0..=32.0 } else { -1.0..=4.0 });
            exponent == 0.5 || (exponent.fract() == 0.0 && near.contains(&exponent))
        }
        _ if op.divides(ty) => {
            let divisor = right.as_int().unsigned_abs();
            let Target { divides_by_constants, long_division, .. } = mode.target;
            let is_cheap = if ty.bits() == 64 { long_division } else { divides_by_constants };
            let multiplies = divisor != 0 && !is_cheap;
            let euclidean = matches!(op, BinaryOp::DivEuclid | BinaryOp::RemEuclid);
            // A device's compiler often knows that an index is not negative, and then only shifts.
            let stays = divides_by_constants && ty == Scalar::I32 && right.as_int() > 0;
            (divisor.is_power_of_two() && !stays) || multiplies || euclidean
        }
        _ => false,
    }
}

fn with_constant(op: BinaryOp, x: Val<'_>, right: Constant) -> Val<'_> {
    match op {
        BinaryOp::Pow | BinaryOp::Powi => float::constant_power(x, right.as_int()),
        // Unlike `sqrt`, this power is positive at -0 and at minus infinity.
        BinaryOp::Powf if right.as_float() == 0.5 => {
            x.eq(f64::NEG_INFINITY).select(x, x.sqrt()).abs()
        }
        BinaryOp::Powf => float::constant_power(x, right.as_float() as i128),
        _ => integer::divide_by_constant(op, x, right),
    }
}
