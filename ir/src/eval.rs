//! The meaning of every scalar operation, in Rust's own operators.
//!
//! The interpreter and constant folding both call this, and the code generators are judged
//! against it. Operands must have the types that the verifier asks for.

use std::cmp::Ordering;

use crate::{AtomicOp, BinaryOp, Check, CompareOp, Constant, Op, Scalar, UnaryOp};

/// The result of `op` if it is a scalar operation that does not fault on `operands`.
pub fn fold(op: &Op, operands: &[Constant]) -> Option<Constant> {
    match (op, operands) {
        (&Op::Unary(op), &[x]) => Some(unary(op, x)),
        (&Op::Binary(op) | &Op::Reduce(op), &[a, b]) => binary(op, a, b),
        (&Op::Compare(op), &[a, b]) => Some(compare(op, a, b).into()),
        (Op::MulAdd | Op::MulAddFtz, &[a, b, c]) => Some(mul_add(a, b, c)),
        (Op::Clamp, &[x, low, high]) => clamp(x, low, high),
        (&Op::Cast(ty), &[x]) => Some(x.cast(ty)),
        (&Op::Bitcast(ty), &[x]) => Some(Constant::from_bits(ty, x.bits())),
        (Op::Select, &[condition, a, b]) => Some(if condition.as_bool() { a } else { b }),
        _ => None,
    }
}

/// `op x`.
///
/// Narrower floats are computed in `f64` and rounded. For `+ - * /` and `sqrt` that equals one
/// rounding, because `f64` has more than twice their precision.
pub fn unary(op: UnaryOp, x: Constant) -> Constant {
    let ty = x.ty();
    let float = |function: fn(f64) -> f64| Constant::float(ty, function(x.as_float()));
    let int = |function: fn(i128) -> i128| Constant::int(ty, function(x.as_int()));
    match op {
        UnaryOp::Neg if ty.is_int() => int(|x| -x),
        UnaryOp::Abs if ty.is_int() => int(i128::abs),
        UnaryOp::Signum if ty.is_int() => int(i128::signum),
        UnaryOp::Not => int(|x| !x),
        UnaryOp::Neg => Constant::from_bits(ty, x.bits() ^ sign_bit(ty)),
        UnaryOp::Abs => Constant::from_bits(ty, x.bits() & !sign_bit(ty)),
        UnaryOp::Signum => float(f64::signum),
        UnaryOp::Floor => float(f64::floor),
        UnaryOp::Ceil => float(f64::ceil),
        UnaryOp::Round => float(f64::round),
        UnaryOp::Trunc => float(f64::trunc),
        UnaryOp::Sqrt => float(f64::sqrt),
        UnaryOp::Rsqrt | UnaryOp::RsqrtEstimate => unary(UnaryOp::Recip, float(f64::sqrt)),
        UnaryOp::Recip | UnaryOp::RecipEstimate => float(f64::recip),
        UnaryOp::Exp => float(f64::exp),
        UnaryOp::Exp2 => float(f64::exp2),
        UnaryOp::Ln => float(f64::ln),
        UnaryOp::Log2 => float(f64::log2),
        // Very near a multiple of pi/2, glibc is off by more than the 4 ulp that are promised.
        UnaryOp::Sin => float(libm::sin),
        UnaryOp::Cos => float(libm::cos),
        UnaryOp::Tan => float(libm::tan),
        UnaryOp::Tanh => float(f64::tanh),
        UnaryOp::IsNan => x.as_float().is_nan().into(),
        UnaryOp::IsFinite => x.as_float().is_finite().into(),
        UnaryOp::CountOnes => x.bits().count_ones().into(),
        UnaryOp::LeadingZeros => (x.bits().leading_zeros() - (64 - ty.bits())).into(),
        UnaryOp::TrailingZeros => x.bits().trailing_zeros().min(ty.bits()).into(),
    }
}

/// `a op b`, or nothing for an integer division by zero.
pub fn binary(op: BinaryOp, a: Constant, b: Constant) -> Option<Constant> {
    if a.ty().is_float() { Some(float_binary(op, a, b)) } else { int_binary(op, a, b) }
}

fn int_binary(op: BinaryOp, a: Constant, b: Constant) -> Option<Constant> {
    let (ty, x, y) = (a.ty(), a.as_int(), b.as_int());
    let count = b.bits() as u32 % ty.bits();
    let rotated =
        |left: u32| i128::from(a.bits()) << left | i128::from(a.bits()) >> (ty.bits() - left);
    let saturated = |exact: i128| exact.clamp(ty.range().0, ty.range().1);
    let exact = match op {
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::Div => x.checked_div(y)?,
        BinaryOp::Rem => x.checked_rem(y)?,
        BinaryOp::DivEuclid => x.checked_div_euclid(y)?,
        BinaryOp::RemEuclid => x.checked_rem_euclid(y)?,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
        BinaryOp::Shl => x << count,
        BinaryOp::Shr => x >> count,
        BinaryOp::Min => x.min(y),
        BinaryOp::Max => x.max(y),
        BinaryOp::Pow => x.wrapping_pow(y as u32),
        BinaryOp::RotateLeft => rotated(count),
        BinaryOp::RotateRight => rotated(ty.bits() - count),
        BinaryOp::SaturatingAdd => saturated(x + y),
        BinaryOp::SaturatingSub => saturated(x - y),
        BinaryOp::Copysign | BinaryOp::Powf | BinaryOp::Powi | BinaryOp::Atan2 => {
            unreachable!("`{op}` on {ty}")
        }
    };
    Some(Constant::int(ty, exact))
}

fn float_binary(op: BinaryOp, a: Constant, b: Constant) -> Constant {
    let (ty, x, y) = (a.ty(), a.as_float(), b.as_float());
    let rounded = |value| Constant::float(ty, value);
    match op {
        BinaryOp::Add => rounded(x + y),
        BinaryOp::Sub => rounded(x - y),
        BinaryOp::Mul => rounded(x * y),
        BinaryOp::Div => rounded(x / y),
        BinaryOp::Rem => rounded(x % y),
        // The host's `powf` says otherwise for a signalling NaN.
        BinaryOp::Powf if y == 0.0 || x == 1.0 => rounded(1.0),
        BinaryOp::Powf => rounded(x.powf(y)),
        BinaryOp::Atan2 => rounded(x.atan2(y)),
        BinaryOp::Min if y < x || x.is_nan() => b,
        BinaryOp::Max if y > x || x.is_nan() => b,
        BinaryOp::Min | BinaryOp::Max => a,
        BinaryOp::Copysign => {
            Constant::from_bits(ty, a.bits() & !sign_bit(ty) | b.bits() & sign_bit(ty))
        }
        BinaryOp::Powi => powi(a, b.as_int()),
        _ => unreachable!("`{op}` on {ty}"),
    }
}

fn powi(mut base: Constant, exponent: i128) -> Constant {
    let mut result = Constant::float(base.ty(), 1.0);
    let mut left = exponent.unsigned_abs();
    while left != 0 {
        if left & 1 == 1 {
            result = float_binary(BinaryOp::Mul, result, base);
        }
        base = float_binary(BinaryOp::Mul, base, base);
        left >>= 1;
    }
    if exponent < 0 { unary(UnaryOp::Recip, result) } else { result }
}

fn sign_bit(ty: Scalar) -> u64 {
    1 << (ty.bits() - 1)
}

/// `a op b`.
pub fn compare(op: CompareOp, a: Constant, b: Constant) -> bool {
    let order = if a.ty().is_float() {
        a.as_float().partial_cmp(&b.as_float())
    } else {
        Some(a.as_int().cmp(&b.as_int()))
    };
    match op {
        CompareOp::Eq => order.is_some_and(Ordering::is_eq),
        CompareOp::Ne => !order.is_some_and(Ordering::is_eq),
        CompareOp::Lt => order.is_some_and(Ordering::is_lt),
        CompareOp::Le => order.is_some_and(Ordering::is_le),
        CompareOp::Gt => order.is_some_and(Ordering::is_gt),
        CompareOp::Ge => order.is_some_and(Ordering::is_ge),
    }
}

/// `a * b + c` with one rounding.
pub fn mul_add(a: Constant, b: Constant, c: Constant) -> Constant {
    let (x, y, z) = (a.as_float(), b.as_float(), c.as_float());
    if a.ty() == Scalar::F64 {
        return x.mul_add(y, z).into();
    }
    // The product is exact. Rounding the sum to odd keeps what the last rounding needs to know.
    let product = x * y;
    let sum = product + z;
    let part = sum - product;
    let error = (product - (sum - part)) + (z - part);
    let odd = match error.partial_cmp(&0.0) {
        Some(Ordering::Greater) if sum.to_bits() & 1 == 0 => sum.next_up(),
        Some(Ordering::Less) if sum.to_bits() & 1 == 0 => sum.next_down(),
        _ => sum,
    };
    Constant::float(a.ty(), odd)
}

/// `x.clamp(low, high)`, or nothing unless `low <= high`. A NaN `x` stays NaN.
pub fn clamp(x: Constant, low: Constant, high: Constant) -> Option<Constant> {
    let raised = if compare(CompareOp::Lt, x, low) { low } else { x };
    let clamped = if compare(CompareOp::Gt, raised, high) { high } else { raised };
    compare(CompareOp::Le, low, high).then_some(clamped)
}

/// What `op` leaves in memory that held `old`.
pub fn atomic(op: AtomicOp, old: Constant, operands: &[Constant]) -> Constant {
    match op.combining() {
        Some(op) => binary(op, old, operands[0]).expect("no atomic divides"),
        None if op == AtomicOp::Swap => operands[0],
        None if old == operands[0] => operands[1],
        None => old,
    }
}

/// Whether `check` holds on `operands`.
pub fn passes(check: &Check, operands: &[Constant]) -> bool {
    let int = |position: usize| operands[position].as_int();
    match check {
        Check::Index(_) => (0..int(1)).contains(&int(0)),
        Check::Range(_) => 0 <= int(0) && int(0) <= int(1) && int(1) <= int(2),
        Check::Divisor => int(0) != 0,
        Check::Step => int(0) >= 1,
        Check::Clamp => compare(CompareOp::Le, operands[0], operands[1]),
        Check::Assert(_) | Check::TimeLimit => operands[0].as_bool(),
    }
}
