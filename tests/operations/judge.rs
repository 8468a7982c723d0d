//! Which results the language allows, and the list of those that it does not.

use std::collections::BTreeMap;
use std::fmt::Display;

use trilby_ir::{BinaryOp, Constant, Op, Scalar, eval};

use crate::cases::Case;
use crate::inputs::fraction_bits;
use crate::support::Failed;

/// Whether `got` may stand for `wanted`, on a device that keeps subnormals.
pub(crate) fn agrees(case: &Case, operands: &[Constant], got: Constant, wanted: Constant) -> bool {
    let moves_bits = matches!(case.op, Op::Bitcast(_) | Op::Select);
    if got == wanted || moves_bits || !wanted.ty().is_float() {
        return got == wanted;
    }
    if got.as_float().is_nan() || wanted.as_float().is_nan() {
        return got.as_float().is_nan() && wanted.as_float().is_nan();
    }
    // At zeros and infinities a function has one right value.
    let ordinary = |x: &Constant| x.as_float().is_finite() && x.as_float() != 0.0;
    let ulps = if wanted.ty().is_small_float() { 1 } else { 4 };
    case.is_transcendental()
        && operands.iter().all(ordinary)
        && got.bits().abs_diff(wanted.bits()) <= ulps
}

/// The same on a GPU, which may take any subnormal operand or result of arithmetic as 0.
pub(crate) fn agrees_if_flushed(case: &Case, operands: &[Constant], got: Constant) -> bool {
    let exact = match case.op {
        Op::Cast(to) => to.is_small_float() || case.operands[0].is_small_float(),
        Op::Bitcast(_) | Op::Select => true,
        _ => false,
    };
    // A result may be flushed before it is rounded up to the least normal number.
    let result_agrees = |operands: &[Constant], wanted: Constant| {
        agrees(case, operands, got, wanted)
            || (flushed(got, 0) == flushed(wanted, if case.is_transcendental() { 5 } else { 1 }))
    };
    let with_flushed = |chosen: u32| {
        let flush =
            |(at, &x): (usize, &Constant)| if chosen >> at & 1 == 1 { flushed(x, 0) } else { x };
        let operands: Vec<_> = operands.iter().enumerate().map(flush).collect();
        case.eval(&operands).is_some_and(|wanted| result_agrees(&operands, wanted))
    };
    !exact && ((0..1 << operands.len()).any(with_flushed) || power_underflows(case, operands, got))
}

/// A negative `powi` is the reciprocal of a product, which may be flushed.
fn power_underflows(case: &Case, operands: &[Constant], got: Constant) -> bool {
    case.op == Op::Binary(BinaryOp::Powi) && operands[1].as_int() < 0 && {
        let positive = Constant::int(Scalar::I32, -operands[1].as_int());
        let power = eval::binary(BinaryOp::Powi, operands[0], positive).expect("no power faults");
        got.as_float() == flushed(power, 1).as_float().recip()
    }
}

/// A zero for a subnormal `x`, or for one of the `margin` least normal numbers. `f16` has none, as
/// its arithmetic is done in `f32`.
fn flushed(x: Constant, margin: u64) -> Constant {
    let (ty, sign) = (x.ty(), 1 << (x.ty().bits() - 1));
    let flushes = matches!(ty, Scalar::BF16 | Scalar::F32 | Scalar::F64)
        && x.bits() & !sign < (1 << fraction_bits(ty)) + margin;
    if flushes { Constant::from_bits(ty, x.bits() & sign) } else { x }
}

/// What has gone wrong, by operation.
#[derive(Default)]
pub(crate) struct Failures(BTreeMap<String, Vec<String>>);

impl Failures {
    pub(crate) fn add(&mut self, what: impl Display, how: String) {
        self.0.entry(what.to_string()).or_default().push(how);
    }

    pub(crate) fn wrong(
        &mut self,
        what: impl Display,
        row: &[Constant],
        got: Constant,
        wanted: Constant,
    ) {
        let bits = |x: Constant| format!("{x:?} ({:#x})", x.bits());
        self.add(what, format!("{row:?} gave {}, not {}", bits(got), bits(wanted)));
    }

    pub(crate) fn count(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn verdict(self) -> Result<(), Failed> {
        let describe = |(what, hows): (&String, &Vec<String>)| {
            format!(
                "{what}: {} wrong\n    {}",
                hows.len(),
                hows[..hows.len().min(3)].join("\n    ")
            )
        };
        let lines: Vec<_> = self.0.iter().map(describe).collect();
        if lines.is_empty() { Ok(()) } else { Err(lines.join("\n").into()) }
    }
}
