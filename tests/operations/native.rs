//! `eval` against Rust's own operators, and against the `half` and `float8` crates.

use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};
use trilby_ir::{BinaryOp, CompareOp, Constant, Op, Scalar, UnaryOp};

use crate::cases::{self, Case};
use crate::judge::{self, Failures};
use crate::support::Failed;
use crate::{ROWS, inputs};

pub(crate) fn check() -> Result<(), Failed> {
    let mut failures = Failures::default();
    for case in Scalar::ALL.iter().flat_map(|&ty| cases::on(ty)).filter(|case| case.then.is_none())
    {
        for row in inputs::rows(&case, ROWS) {
            let got = case.eval(&row).expect("no row faults");
            let wanted = native(&case.op, &row);
            if !judge::agrees(&case, &row, got, wanted) && !is_open(&case, &row, got, wanted) {
                failures.wrong(&case, &row, got, wanted);
            }
        }
    }
    failures.verdict()
}

/// Rust does not say which of two zeros is the least, nor whether a signalling NaN to the power of
/// 0 is 1.
fn is_open(case: &Case, row: &[Constant], got: Constant, wanted: Constant) -> bool {
    let signals = |x: &Constant| {
        x.as_float().is_nan() && x.bits() >> (inputs::fraction_bits(x.ty()) - 1) & 1 == 0
    };
    match case.op {
        Op::Binary(BinaryOp::Min | BinaryOp::Max) if got.ty().is_float() => {
            got.as_float() == wanted.as_float()
        }
        Op::Binary(BinaryOp::Powf) => row.iter().any(signals),
        _ => false,
    }
}

macro_rules! common {
    ($op:expr, $a:expr, $b:expr, $c:expr) => {
        match *$op {
            Op::Compare(op) => compare(op, $a, $b).into(),
            Op::Binary(BinaryOp::Min) => $a.min($b).into(),
            Op::Binary(BinaryOp::Max) => $a.max($b).into(),
            Op::Clamp => $a.clamp($b, $c).into(),
            Op::Cast(Scalar::I8) => ($a as i8).into(),
            Op::Cast(Scalar::U8) => ($a as u8).into(),
            Op::Cast(Scalar::I16) => ($a as i16).into(),
            Op::Cast(Scalar::U16) => ($a as u16).into(),
            Op::Cast(Scalar::I32) => ($a as i32).into(),
            Op::Cast(Scalar::U32) => ($a as u32).into(),
            Op::Cast(Scalar::I64) => ($a as i64).into(),
            Op::Cast(Scalar::U64) => ($a as u64).into(),
            Op::Cast(Scalar::F32) => ($a as f32).into(),
            Op::Cast(Scalar::F64) => ($a as f64).into(),
            Op::Cast(to) => {
                // An integer is exact as an `i128`, and a float as an `f64`.
                let near = $a as f32;
                let order = (near as i128).cmp(&($a as i128));
                narrow(to, near, order.then(f64::from(near).total_cmp(&($a as f64))))
            }
            _ => unreachable!("{:?}", $op),
        }
    };
}

macro_rules! integer {
    ($ty:ty, $op:expr, $bits:expr) => {{
        let ([a, b, c], count) = ($bits.map(|bits| bits as $ty), $bits[1] as u32);
        match $op {
            Op::Unary(UnaryOp::Neg) => a.wrapping_neg().into(),
            Op::Unary(UnaryOp::Not) => (!a).into(),
            Op::Unary(UnaryOp::Abs) => (a.abs_diff(0) as $ty).into(),
            Op::Unary(UnaryOp::Signum) => (a.cmp(&0) as $ty).into(),
            Op::Unary(UnaryOp::CountOnes) => a.count_ones().into(),
            Op::Unary(UnaryOp::LeadingZeros) => a.leading_zeros().into(),
            Op::Unary(UnaryOp::TrailingZeros) => a.trailing_zeros().into(),
            Op::Binary(BinaryOp::Add) => a.wrapping_add(b).into(),
            Op::Binary(BinaryOp::Sub) => a.wrapping_sub(b).into(),
            Op::Binary(BinaryOp::Mul) => a.wrapping_mul(b).into(),
            Op::Binary(BinaryOp::Div) => a.wrapping_div(b).into(),
            Op::Binary(BinaryOp::Rem) => a.wrapping_rem(b).into(),
            Op::Binary(BinaryOp::And) => (a & b).into(),
            Op::Binary(BinaryOp::Or) => (a | b).into(),
            Op::Binary(BinaryOp::Xor) => (a ^ b).into(),
            Op::Binary(BinaryOp::Shl) => a.wrapping_shl(count).into(),
            Op::Binary(BinaryOp::Shr) => a.wrapping_shr(count).into(),
            Op::Binary(BinaryOp::Pow) => a.wrapping_pow(count).into(),
            Op::Binary(BinaryOp::RotateLeft) => a.rotate_left(count).into(),
            Op::Binary(BinaryOp::RotateRight) => a.rotate_right(count).into(),
            Op::Binary(BinaryOp::DivEuclid) => a.wrapping_div_euclid(b).into(),
            Op::Binary(BinaryOp::RemEuclid) => a.wrapping_rem_euclid(b).into(),
            Op::Binary(BinaryOp::SaturatingAdd) => a.saturating_add(b).into(),
            Op::Binary(BinaryOp::SaturatingSub) => a.saturating_sub(b).into(),
            _ => common!($op, a, b, c),
        }
    }};
}

macro_rules! float {
    ($ty:ty, $op:expr, $bits:expr) => {{
        let [a, b, c] = $bits.map(|bits| <$ty>::from_bits(bits as _));
        match $op {
            Op::Unary(UnaryOp::Neg) => (-a).into(),
            Op::Unary(UnaryOp::Abs) => a.abs().into(),
            Op::Unary(UnaryOp::Signum) => a.signum().into(),
            Op::Unary(UnaryOp::Floor) => a.floor().into(),
            Op::Unary(UnaryOp::Ceil) => a.ceil().into(),
            Op::Unary(UnaryOp::Round) => a.round().into(),
            Op::Unary(UnaryOp::Trunc) => a.trunc().into(),
            Op::Unary(UnaryOp::Sqrt) => a.sqrt().into(),
            Op::Unary(UnaryOp::Rsqrt) => a.sqrt().recip().into(),
            Op::Unary(UnaryOp::Recip) => a.recip().into(),
            Op::Unary(UnaryOp::Exp) => a.exp().into(),
            Op::Unary(UnaryOp::Exp2) => a.exp2().into(),
            Op::Unary(UnaryOp::Ln) => a.ln().into(),
            Op::Unary(UnaryOp::Log2) => a.log2().into(),
            Op::Unary(UnaryOp::Sin) => a.sin().into(),
            Op::Unary(UnaryOp::Cos) => a.cos().into(),
            Op::Unary(UnaryOp::Tan) => a.tan().into(),
            Op::Unary(UnaryOp::Tanh) => a.tanh().into(),
            Op::Unary(UnaryOp::IsNan) => a.is_nan().into(),
            Op::Unary(UnaryOp::IsFinite) => a.is_finite().into(),
            Op::Binary(BinaryOp::Add) => (a + b).into(),
            Op::Binary(BinaryOp::Sub) => (a - b).into(),
            Op::Binary(BinaryOp::Mul) => (a * b).into(),
            Op::Binary(BinaryOp::Div) => (a / b).into(),
            Op::Binary(BinaryOp::Rem) => (a % b).into(),
            Op::Binary(BinaryOp::Copysign) => a.copysign(b).into(),
            Op::Binary(BinaryOp::Powf) => a.powf(b).into(),
            Op::Binary(BinaryOp::Powi) => a.powi($bits[1] as i32).into(),
            Op::Binary(BinaryOp::Atan2) => a.atan2(b).into(),
            Op::MulAdd | Op::MulAddFtz => a.mul_add(b, c).into(),
            _ => common!($op, a, b, c),
        }
    }};
}

#[allow(clippy::unnecessary_cast, reason = "the macros cast every type to every type")]
fn native(op: &Op, operands: &[Constant]) -> Constant {
    let bits: [u64; 3] = std::array::from_fn(|at| operands.get(at).map_or(0, |x| x.bits()));
    match (op, operands[0].ty()) {
        (Op::Select, _) => operands[if bits[0] == 1 { 1 } else { 2 }],
        (&Op::Bitcast(to), _) => Constant::from_bits(to, bits[0]),
        (&Op::Cast(to), from) if to == from => operands[0],
        (Op::Unary(UnaryOp::Not), Scalar::Bool) => (bits[0] == 0).into(),
        (Op::Binary(_), Scalar::Bool) => Constant::as_bool(integer!(u8, op, bits)).into(),
        (_, Scalar::Bool | Scalar::U8) => integer!(u8, op, bits),
        (_, Scalar::I8) => integer!(i8, op, bits),
        (_, Scalar::I16) => integer!(i16, op, bits),
        (_, Scalar::U16) => integer!(u16, op, bits),
        (_, Scalar::I32) => integer!(i32, op, bits),
        (_, Scalar::U32) => integer!(u32, op, bits),
        (_, Scalar::I64) => integer!(i64, op, bits),
        (_, Scalar::U64) => integer!(u64, op, bits),
        (_, Scalar::F32) => float!(f32, op, bits),
        (_, Scalar::F64) => float!(f64, op, bits),
        _ => small(op, operands),
    }
}

fn compare<T: PartialOrd>(op: CompareOp, a: T, b: T) -> bool {
    match op {
        CompareOp::Eq => a == b,
        CompareOp::Ne => a != b,
        CompareOp::Lt => a < b,
        CompareOp::Le => a <= b,
        CompareOp::Gt => a > b,
        CompareOp::Ge => a >= b,
    }
}

/// A small float's arithmetic is that of a wider float, rounded after each step.
fn small(op: &Op, operands: &[Constant]) -> Constant {
    let (x, ty) = (operands[0], operands[0].ty());
    let unary = |op, x| small(&Op::Unary(op), &[x]);
    let times = |a, b| small(&Op::Binary(BinaryOp::Mul), &[a, b]);
    match op {
        Op::Unary(UnaryOp::Rsqrt) => unary(UnaryOp::Recip, unary(UnaryOp::Sqrt, x)),
        Op::Binary(BinaryOp::Powi) => {
            let exponent = operands[1].bits() as i32;
            let squares = std::iter::successors(Some(x), |&square| Some(times(square, square)));
            let bits = 0..32 - exponent.unsigned_abs().leading_zeros();
            let chosen =
                bits.zip(squares).filter(|(bit, _)| exponent.unsigned_abs() >> bit & 1 == 1);
            let power = chosen.fold(native(&Op::Cast(ty), &[1.into()]), |power, (_, square)| {
                times(power, square)
            });
            if exponent < 0 { unary(UnaryOp::Recip, power) } else { power }
        }
        Op::MulAdd | Op::MulAddFtz => {
            let [a, b, c] = [0, 1, 2].map(|at| f64::from(widen(operands[at])));
            let (near, product) = (a.mul_add(b, c) as f32, a * b);
            let (large, little) = if product.abs() > c.abs() { (product, c) } else { (c, product) };
            let order = (f64::from(near) - large).partial_cmp(&little);
            narrow(ty, near, order.unwrap_or(std::cmp::Ordering::Equal))
        }
        _ => {
            let wide = operands.iter().map(|&x| Constant::from(widen(x)));
            let result = native(op, &wide.collect::<Vec<_>>());
            let rounds = result.ty() == Scalar::F32 && !matches!(op, Op::Cast(_));
            if rounds { native(&Op::Cast(ty), &[result]) } else { result }
        }
    }
}

fn widen(x: Constant) -> f32 {
    let wide = match x.ty() {
        Scalar::F16 => f16::from_bits(x.bits() as u16).to_f32(),
        Scalar::BF16 => bf16::from_bits(x.bits() as u16).to_f32(),
        Scalar::F8E4M3 => F8E4M3::from_bits(x.bits() as u8).to_f32(),
        _ => F8E5M2::from_bits(x.bits() as u8).to_f32(),
    };
    wide.copysign(if x.bits() >> (x.ty().bits() - 1) == 1 { -1.0 } else { 1.0 })
}

/// Rounds the number that `near` is nearest to, and stands in `order` to. The crates round once
/// only from `f32`, and an odd `f32` beside the number rounds as the number does.
fn narrow(to: Scalar, near: f32, order: std::cmp::Ordering) -> Constant {
    let odd = match order {
        _ if near.to_bits() & 1 == 1 || !near.is_finite() || order.is_eq() => near,
        std::cmp::Ordering::Less => near.next_up(),
        _ => near.next_down(),
    };
    let bits = match to {
        Scalar::F16 => f16::from_f32(odd).to_bits(),
        Scalar::BF16 => bf16::from_f32(odd).to_bits(),
        Scalar::F8E4M3 => F8E4M3::from_f32(odd.clamp(-448.0, 448.0)).to_bits().into(),
        _ => F8E5M2::from_f32(odd.clamp(-57344.0, 57344.0)).to_bits().into(),
    };
    Constant::from_bits(to, bits.into())
}
