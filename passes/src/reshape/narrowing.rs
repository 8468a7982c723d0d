//! Keeps integers that start narrow as narrow as their bounds allow, so that more fit a register.
//!
//! Source text widens bytes to `i32` before it adds them up. Here the sum is done in 16 bits, and
//! widened afterwards if anything still wants that.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::{Axis, BinaryOp, Cursor, Function, InstData, Op, Scalar, UnaryOp, Value, rewrite};

use crate::analysis::interval::{self, Interval};
use crate::analysis::uniformity::{Scope, Uniformity, UniformityInfo};
use crate::transform::tidy;

/// Narrows what varies along x in `function`, which has been through every listed pass.
pub fn narrow_by_range(function: &mut Function) {
    let mut narrower = Narrower {
        uniformity: UniformityInfo::of(function, Scope::Gang(Axis::X)),
        bounds: FxHashMap::default(),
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
    bounds: FxHashMap<Value, Interval>,
    /// For a varying integer, a narrower one that has the same value.
    sources: FxHashMap<Value, Value>,
    /// For a varying `bool`, the size of what was compared.
    mask_sizes: FxHashMap<Value, u32>,
}

impl Narrower {
    fn bounds(&self, function: &Function, value: Value) -> Interval {
        let known =
            function.as_int(value).map(Interval::point).or(self.bounds.get(&value).copied());
        known.unwrap_or(Interval::of(function.scalar(value)))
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
        let operands: SmallVec<[_; 3]> =
            data.operands.iter().map(|&x| (cursor.scalar(x), self.bounds(cursor, x))).collect();
        let bounds = interval::evaluate(&data.op, &operands, ty);
        self.bounds.insert(result, bounds);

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
        self.bounds.insert(wide, bounds);
        self.sources
            .insert(wide, if cursor.scalar(small).size() < ty.size() { small } else { wide });
        Some(wide)
    }

    /// `x as float` by way of `i32`, which every processor converts quickly.
    fn convert(&self, cursor: &mut Cursor, x: Value, float: Scalar) -> Option<Value> {
        let is_slow = matches!(cursor.scalar(x), Scalar::U32 | Scalar::I64 | Scalar::U64);
        (is_slow && Interval::of(Scalar::I32).covers(self.bounds(cursor, x))).then(|| {
            let word = cursor.cast(self.source(x), Scalar::I32);
            cursor.cast(word, float)
        })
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
                        bounds == self.bounds(cursor, first)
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
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => count.map(|_| (0..2, 2, false))?,
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) => {
                (0..1, (count.filter(|&count| count < 32)? as u32 / 8 + 1).max(2), false)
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
