//! Operands: edge values, inputs that are hard for one operation, and seeded random ones.

use std::f64::consts::FRAC_PI_2;

use fastrand::Rng;
use trilby_ir::small_float::Format;
use trilby_ir::{BinaryOp, Constant, Op, Scalar, UnaryOp, eval};

use crate::cases::Case;

/// The operands of one evaluation.
pub(crate) type Row = Vec<Constant>;

pub(crate) fn fraction_bits(ty: Scalar) -> u32 {
    Format::of(ty).map_or(if ty == Scalar::F32 { 23 } else { 52 }, |format| format.fraction_bits)
}

/// The value whose bits are `steps` more than those of `x`.
fn step(x: Constant, steps: i64) -> Constant {
    Constant::from_bits(x.ty(), x.bits().wrapping_add_signed(steps))
}

fn edges(ty: Scalar) -> Vec<Constant> {
    if ty == Scalar::Bool {
        return vec![false.into(), true.into()];
    }
    if ty.is_int() {
        let ((min, max), bits) = (ty.range(), i128::from(ty.bits()));
        let root = 1 << (bits / 2);
        let plain =
            [0, 1, 2, 3, 7, -1, -2, -7, 100, 768, -769, bits - 1, bits, bits + 1, root, root - 1];
        let far = [min, min + 1, max, max - 1, max / 2, max / 2 + 1, (1 << 24) + 1, (1 << 53) + 1];
        return plain.into_iter().chain(far).map(|value| Constant::int(ty, value)).collect();
    }
    let float = |value| Constant::float(ty, value);
    let least_normal = Constant::from_bits(ty, 1 << fraction_bits(ty));
    let signed = [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 100.0, f64::INFINITY, f64::NAN].map(float);
    let signed = signed.into_iter().chain([
        step(float(0.0), 1),
        least_normal,
        step(float(f64::INFINITY), -1),
    ]);
    let beside = [(0.5, -1), (1.0, -1), (1.0, 1), (2.0, -1), (f64::INFINITY, 1)];
    let odd = (1u64 << fraction_bits(ty)) as f64 + 1.0;
    let rest = beside.map(|(value, steps)| step(float(value), steps));
    let rest = rest.into_iter().chain([step(least_normal, -1), float(-odd), float(1e18)]);
    signed.flat_map(|x| [x, eval::unary(UnaryOp::Neg, x)]).chain(rest).collect()
}

/// Any bits, or a number of a usual size.
pub(crate) fn random(ty: Scalar, rng: &mut Rng) -> Constant {
    let sign = if rng.bool() { 1 } else { -1 };
    match rng.u8(..3) {
        0 => Constant::from_bits(ty, rng.u64(..)),
        _ if ty.is_float() => {
            Constant::float(ty, f64::from(sign) * (rng.f64() * 18.0 - 8.0).exp2())
        }
        1 => Constant::int(ty, i128::from(sign) * i128::from(rng.u64(..) >> rng.u32(..64))),
        _ => Constant::int(ty, rng.i128(-40..70)),
    }
}

/// The `ty` that is `steps` from halfway between `code` and the next of its type.
pub(crate) fn near_tie(code: Constant, ty: Scalar, steps: i64) -> Constant {
    let (low, high) = (code.as_float(), step(code, 1).as_float());
    let gap = if high.is_finite() { high - low } else { low - step(code, -1).as_float() };
    step(Constant::float(ty, low + gap / 2.0), steps)
}

/// A dividend and a divisor whose quotient is as near a tie as any can be.
fn hard_division(ty: Scalar, rng: &mut Rng) -> Row {
    let precision = fraction_bits(ty) + 1;
    let divisor = rng.u64(1 << (precision - 1)..1 << precision) | 1;
    let newton = |x: u64, _| x.wrapping_mul(2u64.wrapping_sub(divisor.wrapping_mul(x)));
    // Its product with the divisor is 1 away from a multiple of this power of two.
    let (inverse, modulus) = ((0..6).fold(1, newton), 2 << precision);
    let tie = (inverse % modulus).max(modulus - inverse % modulus);
    let dividend = (u128::from(tie) * u128::from(divisor) + 1) / u128::from(modulus);
    vec![Constant::int(ty, dividend as i128), Constant::int(ty, divisor.into())]
}

/// An input on which a careless version of `case` fails.
pub(crate) fn hard(case: &Case, rng: &mut Rng) -> Option<Row> {
    let ty = case.operands[0];
    let float = |value| Constant::float(ty, value);
    let [x, y] = [(); 2].map(|()| random(ty, rng));
    let (steps, spread) = (rng.i64(-1..=1), rng.f64() * 2.0 - 1.0);
    // Two to this power is just out of range.
    let reach = 1.0 - Constant::from_bits(ty, 1).as_float().log2();
    Some(match case.op {
        Op::Cast(to) if to.is_float() => vec![near_tie(random(to, rng), ty, steps)],
        Op::Binary(op) if op.divides(ty) && y.as_int() != 0 => {
            vec![step(Constant::int(ty, x.as_int() / y.as_int() * y.as_int()), steps), y]
        }
        _ if !ty.is_float() => return None,
        Op::Cast(to) => vec![step(
            Constant::int(ty, if rng.bool() { to.range().0 } else { to.range().1 }),
            steps,
        )],
        Op::Unary(UnaryOp::Round) => vec![step(float(x.as_float().trunc() + 0.5), steps)],
        Op::Unary(UnaryOp::Exp) => vec![float(spread * reach * 0.7)],
        Op::Unary(UnaryOp::Exp2) => vec![float(spread * reach)],
        Op::Unary(UnaryOp::Sin | UnaryOp::Cos | UnaryOp::Tan) => {
            let multiple = (rng.u64(..) >> rng.u32(20..64)) as f64 * FRAC_PI_2;
            // No `f32` is nearer to a multiple of `pi/2` than this.
            vec![float(if rng.u8(..20) == 0 { 16_367_173.0 * 2f64.powi(72) } else { multiple })]
        }
        Op::Unary(_) => vec![step(float(1.0), rng.i64(-40..40))],
        Op::Binary(BinaryOp::Div) => hard_division(ty, rng),
        Op::Binary(BinaryOp::Rem) => {
            vec![step(float(y.as_float() * rng.u32(..300) as f64), steps), y]
        }
        Op::Binary(BinaryOp::Powf) => {
            let base = if rng.bool() { float((spread * 0.6).exp2()) } else { x };
            vec![base, float((rng.f64() * 2.0 - 1.0) * reach / base.as_float().abs().log2())]
        }
        // The sum cancels.
        Op::MulAdd | Op::MulAddFtz if rng.bool() => {
            vec![x, y, step(float(-x.as_float() * y.as_float()), steps)]
        }
        // The product is a tie half of the time, which a small addend breaks.
        Op::MulAdd | Op::MulAddFtz => {
            vec![x, float(1.5), float(x.as_float() * spread * (-rng.f64() * 150.0).exp2())]
        }
        _ => return None,
    })
}

/// `count` rows on which `case` does not fault. If there is room, they hold every pair of edges.
pub(crate) fn rows(case: &Case, count: usize) -> Vec<Row> {
    let mut rng = Rng::with_seed(count as u64);
    let edges: Vec<_> = case.operands.iter().map(|&ty| edges(ty)).collect();
    let mut listed: Vec<Row> = match &edges[..] {
        [all] => all.iter().map(|&x| vec![x]).collect(),
        [left, right] => {
            left.iter().flat_map(|&a| right.iter().map(move |&b| vec![a, b])).collect()
        }
        _ => (0..count / 2)
            .map(|_| edges.iter().map(|all| all[rng.usize(..all.len())]).collect())
            .collect(),
    };
    rng.shuffle(&mut listed);
    listed.truncate(count * 5 / 6);
    let drawn = std::iter::repeat_with(|| {
        let hard = rng.bool().then(|| hard(case, &mut rng)).flatten();
        hard.unwrap_or_else(|| case.operands.iter().map(|&ty| random(ty, &mut rng)).collect())
    });
    listed.into_iter().chain(drawn).filter(|row| case.eval(row).is_some()).take(count).collect()
}

/// The values at `position` that a compiler may treat specially.
pub(crate) fn constants(case: &Case, position: usize) -> Vec<Constant> {
    let ty = case.operands[position];
    let (min, max) = ty.range();
    let ints = |values: &[i128]| values.iter().map(|&value| Constant::int(ty, value)).collect();
    let floats = |values: &[f64]| values.iter().map(|&value| Constant::float(ty, value)).collect();
    match (&case.op, position) {
        (Op::Binary(BinaryOp::Powf | BinaryOp::Atan2 | BinaryOp::Rem), 0) if ty.is_float() => {
            floats(&[2.0])
        }
        (Op::Binary(BinaryOp::Atan2 | BinaryOp::Rem), _) if ty.is_float() => floats(&[1.0]),
        (Op::Binary(BinaryOp::Powf), _) => floats(&[-1.0, 0.0, 0.5, 1.0, 2.0, 3.0, 4.0, 2.5]),
        (Op::Binary(BinaryOp::Powi | BinaryOp::Pow), 1) => ints(&[0, 1, 2, 3, 13, -1, -2]),
        (_, 0) if ty.is_float() => floats(&[0.0, 1.0]),
        _ if ty.is_float() => floats(&[0.0, -0.0, 1.0, -2.0, 3.0, f64::NAN]),
        (_, 0) => ints(&[0, -1]),
        (Op::Binary(op), _) if op.divides(ty) => {
            ints(&[1, -1, 3, 7, -7, 8, -8, max / 2 + 1, min | 1, max])
        }
        _ => ints(&[0, 1, -1, 37]),
    }
}
