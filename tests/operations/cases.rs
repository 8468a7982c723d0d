//! The operations under test.

use std::fmt;

use trilby_ir::builder::Val;
use trilby_ir::{BinaryOp, CompareOp, Constant, Op, Scalar, UnaryOp, eval};

/// An operation with the types of its operands.
#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) op: Op,
    pub(crate) operands: Vec<Scalar>,
    pub(crate) then: Option<Then>,
}

/// A second step, which lowering joins with the first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Then {
    /// `result as f32`.
    Widen,
    /// `1.0 / result`.
    DivideOne,
}

impl Case {
    pub(crate) fn new(op: Op, operands: &[Scalar]) -> Case {
        Case { op, operands: operands.to_vec(), then: None }
    }

    pub(crate) fn build<'b>(&self, operands: &[Val<'b>]) -> Val<'b> {
        let result = operands[0].builder().op(self.op.clone(), operands);
        match self.then {
            None => result,
            Some(Then::Widen) => result.cast(Scalar::F32),
            Some(Then::DivideOne) => 1.0 / result,
        }
    }

    /// What it gives, unless it faults.
    pub(crate) fn eval(&self, operands: &[Constant]) -> Option<Constant> {
        eval::fold(&self.op, operands).map(|result| match self.then {
            None => result,
            Some(Then::Widen) => result.cast(Scalar::F32),
            Some(Then::DivideOne) => eval::unary(UnaryOp::Recip, result),
        })
    }

    pub(crate) fn result(&self) -> Scalar {
        let ones: Vec<_> = self.operands.iter().map(|&ty| Constant::int(ty, 1)).collect();
        self.eval(&ones).expect("nothing faults on ones").ty()
    }

    pub(crate) fn is_transcendental(&self) -> bool {
        matches!(self.op, Op::Unary(op) if op.is_transcendental())
            || matches!(self.op, Op::Binary(op) if op.is_transcendental())
    }

    /// Whether it takes vectors too.
    pub(crate) fn is_lanewise(&self) -> bool {
        matches!(self.op, Op::Unary(_) | Op::Binary(_) | Op::MulAdd | Op::MulAddFtz | Op::Clamp)
            && self.result() == self.operands[0]
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types: Vec<_> = self.operands.iter().map(|ty| ty.name()).collect();
        write!(f, "{:?} on ({})", self.op, types.join(", "))?;
        self.then.map_or(Ok(()), |then| write!(f, ", then {then:?}"))
    }
}

/// Every operation whose first operand is a `ty`, and `select` between two of them.
pub(crate) fn on(ty: Scalar) -> Vec<Case> {
    let mut cases = vec![Case::new(Op::Select, &[Scalar::Bool, ty, ty])];
    for &op in UnaryOp::ALL.iter().filter(|op| op.in_source() && op.result(ty).is_some()) {
        cases.push(Case::new(Op::Unary(op), &[ty]));
    }
    for &op in BinaryOp::ALL.iter().filter(|op| op.takes(ty)) {
        // A shift counts in its own type, and in the narrowest and the widest.
        let mut rights =
            op.right(ty).map_or(vec![Scalar::I8, ty, Scalar::U64], |right| vec![right]);
        rights.dedup();
        cases.extend(rights.into_iter().map(|right| Case::new(Op::Binary(op), &[ty, right])));
    }
    if ty.is_arithmetic() || ty == Scalar::Bool {
        cases.extend(CompareOp::ALL.iter().map(|&op| Case::new(Op::Compare(op), &[ty; 2])));
    }
    if ty.is_arithmetic() {
        cases.push(Case::new(Op::Clamp, &[ty; 3]));
    }
    if ty.is_real() {
        cases.extend([Op::MulAdd, Op::MulAddFtz].map(|op| Case::new(op, &[ty; 3])));
        cases.push(Case {
            then: Some(Then::DivideOne),
            ..Case::new(Op::Unary(UnaryOp::Sqrt), &[ty])
        });
    }
    for &to in Scalar::ALL {
        if to == ty || to.is_int() || (to.is_float() && ty != Scalar::Bool) {
            cases.push(Case::new(Op::Cast(to), &[ty]));
        }
        if (ty.is_float() && to == ty.unsigned()) || (to.is_float() && ty == to.unsigned()) {
            cases.push(Case::new(Op::Bitcast(to), &[ty]));
        }
        if ty == Scalar::F32 && to.is_small_float() {
            cases.push(Case { then: Some(Then::Widen), ..Case::new(Op::Cast(to), &[ty]) });
        }
    }
    cases
}

/// Operations with their operands and their right results.
#[rustfmt::skip]
pub(crate) fn known() -> Vec<(Op, Vec<Constant>, Constant)> {
    use {BinaryOp::*, Op::*, Scalar::*, UnaryOp::*};
    macro_rules! rows {
        ($($op:expr, $($operand:expr),+ => $result:expr;)*) => {
            vec![$(($op, vec![$($operand.into()),+], $result.into())),*]
        };
    }
    let half = |bits| Constant::from_bits(F16, bits);
    rows! {
        Binary(Rem), -1, 768 => -1;
        Binary(Rem), -5, 768 => -5;
        Binary(Rem), -769, 768 => -1;
        Binary(Rem), -1000, 768 => -232;
        Binary(Div), -7, 2 => -3;
        Binary(Div), i8::MIN, -1i8 => i8::MIN;
        Binary(Rem), -5.5f32, 2f32 => -1.5f32;
        Binary(Rem), 1e8f32, 3f32 => 1f32;
        Binary(Shl), 4u16, 17 => 8u16;
        Binary(Shl), 1, 33 => 2;
        Cast(I32), 0xC8u8 => 200;
        Cast(I32), 0xC8u8 as i8 => -56;
        Cast(U32), 1e20f32 => u32::MAX;
        Cast(U32), -1f32 => 0u32;
        Cast(I32), f32::NAN => 0;
        Binary(Min), -1f32, f32::NAN => -1f32;
        Binary(Min), f32::NAN, -1f32 => -1f32;
        Compare(CompareOp::Ne), f32::NAN, f32::NAN => true;
        Unary(Round), 2.5f32 => 3f32;
        Unary(Sin), 3e8f32 => -0.439_552_f32;
        Unary(Sin), 1e9f32 => 0.545_843_4_f32;
        Unary(Sin), 1e18f32 => -0.216_737_9_f32;
        Unary(Sin), -0f32 => -0f32;
        Binary(Powf), -2f32, 2f32 => 4f32;
        Unary(Tanh), 100f32 => 1f32;
        Binary(Atan2), 1f64, 1f64 => std::f64::consts::FRAC_PI_4;
        Cast(F16), 2049 => half(0x6800);
        Cast(F16), 2051f32 => half(0x6802);
        Cast(F16), 65519f32 => half(0x7BFF);
        Cast(F16), 65520f32 => half(0x7C00);
        Cast(F16), 1f32 / 3.0 => half(0x3555);
        Cast(F32), half(0x3555) => 1365f32 / 4096.0;
        Cast(F16), 1.0 + 2f64.powi(-11) + 2f64.powi(-40) => half(0x3C01);
        Cast(BF16), (1u64 << 60) + (1 << 52) + 1 => Constant::from_bits(BF16, 0x5D81);
    }
}
