//! The workarounds for integers.

use rustc_hash::FxHashSet;
use trilby_ir::{
    BinaryOp, CompareOp, Cursor, Function, Inst, InstData, Op, Scalar, Step, UnaryOp, Value,
};

use super::Quirk::{
    self, ByteSwap, LastBitOfLong, LongFromWords, NarrowArithmetic, NegatedFactor, Negation,
    ScaledIndex,
};
use super::opaque::Opaque;

/// A private array with more elements than this on an axis does not stay in registers.
const REGISTER_ELEMENTS: u32 = 128;

pub(super) struct Integers<'a> {
    pub(super) quirks: &'a [Quirk],
    pub(super) opaque: &'a Opaque,
    /// See [`positions`](super::positions).
    pub(super) positions: FxHashSet<Value>,
}

impl Integers<'_> {
    fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// What replaces the result of `inst`, if anything does. An access is changed in place.
    pub(super) fn rewrite(&mut self, cursor: &mut Cursor, inst: Inst) -> Option<Value> {
        let data = cursor[inst].clone();
        if self.has(ScaledIndex) && data.as_access().is_some_and(|at| cursor.is_private(at.base)) {
            limit_indices(cursor, inst);
            return None;
        }
        let is_int = |x: Value| cursor.ty(x).as_scalar().is_some_and(Scalar::is_int);
        let result = match (&data.op, &data.operands[..]) {
            (&Op::Cast(to), &[x]) => self.cast(cursor, x, to),
            (&Op::Unary(op), &[x]) if is_int(x) => self.unary(cursor, op, x),
            (&Op::Binary(op), &[a, b]) if is_int(a) => self.binary(cursor, op, a, b),
            (&Op::Compare(op), &[a, b]) if is_int(a) => self.compare(cursor, op, a, b),
            _ => None,
        }?;
        if self.positions.contains(&data.results[0]) {
            self.positions.insert(result);
        }
        Some(result)
    }

    fn cast(&self, cursor: &mut Cursor, x: Value, to: Scalar) -> Option<Value> {
        let (from, opaque) = (cursor.scalar(x), self.opaque);
        let hide = match (from.bits(), to.bits()) {
            _ if !to.is_int() || from == Scalar::Bool => return None,
            (..32, 32) if self.has(NarrowArithmetic) && is_loaded(cursor, x) => Opaque::times_one,
            _ if !self.has(LongFromWords) => return None,
            // Its low word may else be made by a narrower conversion, which saturates.
            (_, 64) if from.is_float() => Opaque::all_bits,
            // If the driver sees a widened word, and a factor of 2^31, it multiplies by -2^31.
            (32, 64) if from.is_signed() => Opaque::or_zero,
            (64, 32) if from.is_int() => Opaque::all_bits,
            _ => return None,
        };
        let cast = cursor.cast(x, to);
        Some(hide(opaque, cursor, cast))
    }

    fn unary(&self, cursor: &mut Cursor, op: UnaryOp, x: Value) -> Option<Value> {
        match op {
            UnaryOp::CountOnes if self.has(NarrowArithmetic) => {
                let x = self.opaque.plus_zero(cursor, x);
                Some(cursor.unary(op, x))
            }
            _ if !self.has(Negation) => None,
            UnaryOp::Neg => Some(self.opposite(cursor, x)),
            UnaryOp::Abs => {
                let opposite = self.opposite(cursor, x);
                Some(cursor.binary(BinaryOp::Max, x, opposite))
            }
            UnaryOp::Not => {
                let ones = cursor.int(cursor.scalar(x), -1);
                self.binary(cursor, BinaryOp::Xor, x, ones)
            }
            _ => None,
        }
    }

    fn binary(
        &self,
        cursor: &mut Cursor,
        op: BinaryOp,
        mut a: Value,
        mut b: Value,
    ) -> Option<Value> {
        let (ty, opaque) = (cursor.scalar(a), self.opaque);
        let is_long = ty.bits() == 64;
        match (op, cursor.as_int(b)) {
            (BinaryOp::Sub, None) if self.has(Negation) => {
                let a = opaque.plus_zero(cursor, a);
                return Some(self.subtract(cursor, a, b));
            }
            // To a driver that knows the rest of `a`, any constant may make a complement, which is
            // one short of a negation. This also hides the extension of a narrow integer's sign.
            (BinaryOp::Xor, Some(_)) if self.has(Negation) || self.has(NarrowArithmetic) => {
                b = opaque.plus_zero(cursor, b)
            }
            (BinaryOp::Mul, Some(factor)) => return self.product(cursor, a, factor),
            (BinaryOp::Shl | BinaryOp::Shr, Some(count)) => {
                let count = count as u32 % ty.bits();
                self.hides_shift(cursor, op, a, count).then_some(())?;
                b = opaque.count(cursor, count);
            }
            // The driver would make a shift of it.
            (BinaryOp::Div, Some(by)) if by.unsigned_abs().is_power_of_two() => {
                self.hides_shift(cursor, BinaryOp::Shr, a, by.trailing_zeros()).then_some(())?;
                a = opaque.plus_zero(cursor, a);
            }
            (BinaryOp::And | BinaryOp::Or, None) if is_long && self.has(LastBitOfLong) => {
                [a, b] = [a, b].map(|side| opaque.plus_zero(cursor, side));
            }
            // The driver may know the other bits of `a`, so any constant that cuts the low word down
            // towards the last bit is hidden.
            (BinaryOp::And | BinaryOp::Or, Some(bits)) if is_long && self.has(LastBitOfLong) => {
                let kept = if op == BinaryOp::And { bits } else { !bits } as u32;
                (kept & 1 == 1 && kept != u32::MAX).then_some(())?;
                b = opaque.plus_zero(cursor, b);
            }
            _ => return None,
        }
        Some(cursor.binary(op, a, b))
    }

    /// From a test of a sign, the driver may make an `abs`. A test of equality is left alone: a
    /// hidden constant that equals a known number would give the hidden 1 away.
    fn compare(&self, cursor: &mut Cursor, op: CompareOp, a: Value, b: Value) -> Option<Value> {
        let is_order = !matches!(op, CompareOp::Eq | CompareOp::Ne);
        let near_zero = [a, b].map(|side| matches!(cursor.as_int(side), Some(-1..=1)));
        (self.has(Negation)
            && is_order
            && cursor.scalar(a).is_signed()
            && near_zero.contains(&true))
        .then_some(())?;
        let [a, b] = [(a, near_zero[0]), (b, near_zero[1])]
            .map(|(side, hides)| if hides { self.opaque.plus_zero(cursor, side) } else { side });
        Some(cursor.compare(op, a, b))
    }

    /// Every swap of bytes has a right shift. The driver may see a word's left shifts, and one short
    /// right shift of a position, because those build indices.
    fn hides_shift(&self, function: &Function, op: BinaryOp, x: Value, count: u32) -> bool {
        let is_of_index = op == BinaryOp::Shl || (count < 8 && self.positions.contains(&x));
        match function.scalar(x).bits() {
            _ if count == 0 => false,
            64 => self.has(LongFromWords) || self.has(ByteSwap),
            _ => self.has(ByteSwap) && !is_of_index,
        }
    }

    /// The driver makes a shift of a product by a power of two, and negates that for a negative one.
    fn product(&self, cursor: &mut Cursor, x: Value, factor: i128) -> Option<Value> {
        let (ty, count) = (cursor.scalar(x), factor.trailing_zeros());
        let bits = (factor as u64) << (64 - ty.bits());
        let negates =
            !bits.is_power_of_two() && bits.wrapping_neg().is_power_of_two() && self.has(Negation);
        let hides = (negates || bits.is_power_of_two())
            && self.hides_shift(cursor, BinaryOp::Shl, x, count);
        (negates || hides).then_some(())?;
        let count = if hides { self.opaque.count(cursor, count) } else { cursor.constant(count) };
        let raised = cursor.binary(BinaryOp::Shl, x, count);
        Some(if negates { self.opposite(cursor, raised) } else { raised })
    }

    fn opposite(&self, cursor: &mut Cursor, x: Value) -> Value {
        self.subtract(cursor, self.opaque.zero(cursor.scalar(x)), x)
    }

    fn subtract(&self, cursor: &mut Cursor, a: Value, mut b: Value) -> Value {
        if self.has(NegatedFactor) && cursor.scalar(b).bits() == 64 {
            b = self.opaque.or_zero(cursor, b);
        }
        cursor.binary(BinaryOp::Sub, a, b)
    }
}

/// Whether the narrow integer `x` has the bits of something in memory.
fn is_loaded(function: &Function, x: Value) -> bool {
    function.producer(x).is_some_and(|InstData { op, operands, .. }| match op {
        Op::Cast(_) | Op::Bitcast(_) => {
            function.scalar(operands[0]).bits() < 32 && is_loaded(function, operands[0])
        }
        _ => matches!(op, Op::Load(_) | Op::Extract(_)),
    })
}

/// A limit, which changes no index, makes the driver keep all of its bits.
fn limit_indices(cursor: &mut Cursor, inst: Inst) {
    let at = cursor[inst].as_access().expect("it is an access");
    let (mut ty, mut lengths) =
        (at.access.lens.target(cursor.ty(at.base)).expect("the lens fits"), Vec::new());
    for &step in &at.access.path {
        lengths.extend((step == Step::Index).then(|| ty.member_count()));
        ty = step.apply(&ty).expect("the path fits");
    }
    for (position, length) in lengths.into_iter().enumerate() {
        let index = cursor[inst].indices_mut()[position];
        if length <= REGISTER_ELEMENTS && cursor.as_int(index).is_none() {
            let unsigned = cursor.cast(index, Scalar::U32);
            let limited = cursor.binary_int(BinaryOp::Min, unsigned, (length - 1).into());
            cursor[inst].indices_mut()[position] = cursor.cast(limited, Scalar::I32);
        }
    }
}
