//! Range-based narrowing: does integer arithmetic in the narrowest type that its ranges allow.
//!
//! ```text
//! let sum = a as i32 + b as i32;      ──►     let sum = (a as u16 + b as u16) as i32;     // bytes
//! let x = (seed >> 40) as f32;        ──►     let x = (seed >> 40) as i32 as f32;
//! ```
//!
//! An operation is narrowed if its operands are already at hand in a narrow type. The cast back is
//! dead code unless something still wants the wide value. Divisions and conversions to floats are
//! so much slower in 64 bits that their operands are truncated for them.

use rustc_hash::FxHashMap;
use trilby_ir::{Axis, BinaryOp, Cursor, Function, InstData, Op, Scalar, UnaryOp, Value, rewrite};

use crate::analysis::integers::{Given, Integers, Interval};
use crate::analysis::uniformity::{Scope, Uniformity, UniformityInfo};
use crate::transform::tidy;

/// The bytes of a word, which every device computes in at full speed.
const WORD: u32 = 4;

/// Narrows what varies along x, so that more lanes fit a vector register. `function` has been through
/// every listed pass.
pub(super) fn narrow_lanes(function: &mut Function) {
    let mut narrower = Narrower {
        uniformity: UniformityInfo::of(function, Scope::Gang(Axis::X)),
        integers: Integers::of(function, Given::Nothing),
        originals: FxHashMap::default(),
        sources: FxHashMap::default(),
        mask_sizes: FxHashMap::default(),
    };
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        narrower.visit(cursor, &data).map(|value| [value][..].into())
    });
    tidy(function);
}

struct Narrower {
    uniformity: UniformityInfo,
    integers: Integers,
    /// For each new value, the one that it replaces, and of which the analyses know.
    originals: FxHashMap<Value, Value>,
    /// For an integer, a narrower one that has the same value.
    sources: FxHashMap<Value, Value>,
    /// For a varying `bool`, the size of what was compared.
    mask_sizes: FxHashMap<Value, u32>,
}

impl Narrower {
    fn bounds(&self, function: &Function, value: Value) -> Interval {
        self.integers.range(function, self.originals.get(&value).copied().unwrap_or(value))
    }

    fn source(&self, value: Value) -> Value {
        self.sources.get(&value).copied().unwrap_or(value)
    }

    /// The bytes that each lane of `value` takes already, unless it is one scalar for all.
    fn size(&self, function: &Function, value: Value) -> Option<u32> {
        if let Some(&size) = self.mask_sizes.get(&value) {
            return Some(size);
        }
        let ty = function.scalar(self.source(value));
        (self.sources.contains_key(&value) || self.uniformity.get(value) != Uniformity::Uniform)
            .then_some(if ty == Scalar::Bool { 4 } else { ty.size() })
    }

    /// What replaces the result of `data`, if anything does.
    fn visit(&mut self, cursor: &mut Cursor, data: &InstData) -> Option<Value> {
        let &[result] = &data.results[..] else { return None };
        let is_whole =
            |value: &Value| cursor.ty(*value).as_scalar().is_some_and(|ty| !ty.is_float());
        if matches!(data.op, Op::Load(_)) && cursor.ty(result).as_scalar() == Some(Scalar::Bool) {
            self.mask_sizes.insert(result, 1);
        }
        if !data.op.is_pure() || data.operands.is_empty() || !data.operands.iter().all(is_whole) {
            return None;
        }
        let (ty, varies) =
            (cursor.ty(result).as_scalar()?, self.uniformity.get(result) == Uniformity::Varying);
        if ty.is_float() {
            let converts = varies && data.op == Op::Cast(ty);
            return converts.then(|| self.convert(cursor, data.operands[0], ty))?;
        }
        let bounds = self.bounds(cursor, result);

        let held =
            data.operands.iter().filter_map(|&x| self.size(cursor, x)).max().filter(|_| varies)?;
        let Some(small) = self.narrowed(cursor, data, bounds, held) else {
            if ty == Scalar::Bool {
                self.mask_sizes.insert(result, held);
            }
            return None;
        };
        if ty == Scalar::Bool {
            let compared = cursor.producer(small).map_or(small, |compare| compare.operands[0]);
            self.mask_sizes.insert(small, cursor.scalar(compared).size());
            return Some(small);
        }
        let wide = cursor.value(Op::Cast(ty), &[small]);
        self.originals.insert(wide, result);
        self.sources
            .insert(wide, if cursor.scalar(small).size() < ty.size() { small } else { wide });
        Some(wide)
    }

    /// `x as float` by way of a word, if `x` fits one that converts more quickly.
    fn convert(&self, cursor: &mut Cursor, x: Value, float: Scalar) -> Option<Value> {
        let (from, bounds) = (cursor.scalar(x), self.bounds(cursor, x));
        // A processor's vector instructions convert only signed words.
        let is_slow = from.size() > WORD || from == Scalar::U32;
        let word = fitting(bounds, WORD, Scalar::I64).filter(|&word| is_slow && word != from)?;
        let word = cursor.cast(self.source(x), word);
        Some(cursor.cast(word, float))
    }

    /// The result of `data` in a narrower type, of at least `held` bytes.
    fn narrowed(
        &self,
        cursor: &mut Cursor,
        data: &InstData,
        bounds: Interval,
        held: u32,
    ) -> Option<Value> {
        let (first, last) = (data.operands[0], data.operands[data.operands.len() - 1]);
        let count = cursor.as_int(last).filter(|&count| count > 0);
        let (is_long, mut held) = (cursor.scalar(last).size() > WORD, held);
        // The operands that change type, the least size, and whether low bits give low bits.
        let (numbers, least, wraps) = match data.op {
            Op::Cast(to) if cursor.scalar(first) == Scalar::Bool => {
                return fitting(bounds, held, to).map(|small| cursor.cast(first, small));
            }
            Op::Cast(to) => {
                let source = self.source(first);
                return (source != first || cursor.scalar(first).size() < to.size())
                    .then_some(source)
                    .filter(|_| {
                        Interval::of(to).covers(self.bounds(cursor, first))
                            || to.size() <= cursor.scalar(source).size()
                    });
            }
            Op::Select => (1..3, 1, true),
            Op::Unary(UnaryOp::Neg) => (0..1, 1, true),
            Op::Unary(UnaryOp::Abs) => (0..1, 1, false),
            Op::Clamp => (0..3, 1, false),
            Op::Compare(_) | Op::Binary(BinaryOp::Min | BinaryOp::Max) => (0..2, 1, false),
            Op::Binary(
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor,
            ) => (0..2, 1, true),
            Op::Binary(BinaryOp::Mul) => (0..2, 2, true),
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) if is_long => {
                held = held.min(WORD);
                (0..2, if count.is_some() { 2 } else { WORD }, false)
            }
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => count.map(|_| (0..2, 2, false))?,
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
                (0..2, (count.filter(|&count| count < 32)? as u32 / 8 + 1).max(2), false)
            }
            _ => return None,
        };
        let each = data.operands[numbers.clone()].iter().map(|&x| self.bounds(cursor, x));
        let needed = if wraps { bounds } else { each.fold(bounds, Interval::hull) };
        let small = fitting(needed, held.max(least), cursor.scalar(data.operands[numbers.start]))
            .filter(|small| small.is_signed() || !matches!(data.op, Op::Unary(_)))?;
        let mut operands = data.operands.clone();
        for operand in &mut operands[numbers] {
            *operand = cursor.cast(self.source(*operand), small);
        }
        Some(cursor.value(data.op.clone(), &operands))
    }
}

/// The smallest integer that holds `bounds`, of at least `least` bytes and smaller than `wide`.
fn fitting(bounds: Interval, least: u32, wide: Scalar) -> Option<Scalar> {
    let fits =
        |ty: &Scalar| (least..wide.size()).contains(&ty.size()) && Interval::of(*ty).covers(bounds);
    [Scalar::U8, Scalar::I8, Scalar::U16, Scalar::I16, Scalar::I32, Scalar::U32]
        .into_iter()
        .find(fits)
}
