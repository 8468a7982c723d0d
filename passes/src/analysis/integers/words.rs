//! Which 64-bit integers fit a *word* of 32 bits, and which operations on them can be done in one.
//!
//! The low half of a sum or a product follows from the low halves of its operands, whatever they are.
//! A comparison, a division, a check or a counted loop needs to know that the high halves say nothing.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use trilby_ir::{BinaryOp, Check, Function, Inst, InstData, Op, Scalar, UnaryOp, Value};

use super::interval::Interval;
use super::knowledge::{Facts, Knowledge};
use super::launch::Given;
use super::walk::{Findings, walk};

/// How a 64-bit integer follows from its low half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Word {
    /// It equals that as an `i32`.
    Signed,
    /// It equals that as a `u32`.
    Unsigned,
    /// It is an `i32` cast to `u64`, as `x - 1` is. Such numbers are in the order of their `u32`s.
    Wrapped,
}

impl Word {
    fn holding(range: Interval) -> Option<Word> {
        [Word::Signed, Word::Unsigned].into_iter().find(|it| Interval::of(it.ty()).covers(range))
    }

    /// The type to compute in.
    pub(crate) fn ty(self) -> Scalar {
        if self == Word::Signed { Scalar::I32 } else { Scalar::U32 }
    }

    /// The type to widen from.
    pub(crate) fn extension(self) -> Scalar {
        if self == Word::Unsigned { Scalar::U32 } else { Scalar::I32 }
    }
}

/// What fits a word in one function.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Words {
    /// The operations that need whole operands, where those and the result fit.
    pub(crate) operations: FxHashMap<Inst, Word>,
    /// The values that fit wherever they are in scope.
    pub(crate) values: FxHashMap<Value, Word>,
}

impl Words {
    /// What fits in every launch.
    pub(crate) fn of(function: &Function) -> Words {
        let findings = walk(function, Given::Nothing);
        let fitting = |value| {
            let range = Facts::or_default(findings.facts[value], function, value).range;
            Some((value, Word::holding(range)?))
        };
        let long = function.uses().filter(|&value| is_long(function, value));
        let operations = function.walk(function.body());
        Words {
            values: long.filter_map(fitting).collect(),
            operations: operations.filter_map(|it| operation(function, &findings, it)).collect(),
        }
    }

    /// The operations that fit in the launch of `findings`.
    ///
    /// Launches that differ in them get different code. So it leaves out what comes from an argument's
    /// large numbers, such as the hash of a seed, which fits only by chance.
    pub(super) fn of_launch(function: &Function, findings: &Findings) -> Words {
        let (mut words, mut by_chance) = (Words::default(), EntitySet::new());
        let is_large = |value| {
            let number = findings.facts[value].and_then(|facts: Facts| facts.range.as_point());
            number.is_some_and(|number| {
                Word::holding(Interval::point((number as i64).into())).is_none()
            })
        };
        for inst in function.walk(function.body()) {
            let data = &function[inst];
            if data.own_operands().iter().any(|&it| by_chance.contains(it) || is_large(it)) {
                data.results.iter().for_each(|&result| _ = by_chance.insert(result));
            } else {
                words.operations.extend(operation(function, findings, inst));
            }
        }
        words
    }

    /// Only what fits an `i32`.
    pub(crate) fn signed(mut self) -> Words {
        self.operations.retain(|_, word| *word == Word::Signed);
        self.values.retain(|_, word| *word == Word::Signed);
        self
    }

    /// Whether all of its operations fit in `other` too, in the same way.
    pub(crate) fn is_part_of(&self, other: &Words) -> bool {
        self.operations.iter().all(|(inst, word)| other.operations.get(inst) == Some(word))
    }
}

/// Any word will do for code that never runs, which the walk has passed by.
fn operation(function: &Function, findings: &Findings, inst: Inst) -> Option<(Inst, Word)> {
    needs_whole_operands(function, &function[inst]).then_some(())?;
    Some((inst, findings.words.get(&inst).copied().unwrap_or(Some(Word::Signed))?))
}

/// Whether `value` is an integer of 64 bits.
pub(crate) fn is_long(function: &Function, value: Value) -> bool {
    matches!(function.ty(value).as_scalar(), Some(Scalar::I64 | Scalar::U64))
}

/// The float of which `value` is a conversion, if it is one.
pub(crate) fn converted(function: &Function, value: Value) -> Option<Value> {
    let cast = function.producer(value).filter(|inst| matches!(inst.op, Op::Cast(_)))?;
    Some(cast.operands[0]).filter(|&from| function.scalar(from).is_float())
}

/// Whether `function` uses any integer of 64 bits.
pub(crate) fn has_long(function: &Function) -> bool {
    function.uses().any(|value| is_long(function, value))
}

/// Whether the low half of the result follows from the low halves of the operands.
pub(crate) fn is_modular(function: &Function, inst: &InstData) -> bool {
    use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
    match inst.op {
        Op::Binary(Shl) => {
            function.as_int(inst.operands[1]).is_some_and(|it| (0..32).contains(&it))
        }
        Op::Binary(Add | Sub | Mul | And | Or | Xor) => true,
        Op::Unary(UnaryOp::Not | UnaryOp::Neg) | Op::Select => true,
        Op::Cast(to) => to.is_int() && !function.scalar(inst.operands[0]).is_float(),
        _ => false,
    }
}

/// Whether `inst` takes 64-bit integers, and could take words if those were known to fit.
pub(super) fn needs_whole_operands(function: &Function, inst: &InstData) -> bool {
    let is_candidate = match inst.op {
        Op::Binary(BinaryOp::Pow | BinaryOp::RotateLeft | BinaryOp::RotateRight) => false,
        Op::Binary(_) | Op::Unary(UnaryOp::Abs | UnaryOp::Signum) | Op::Cast(_) => true,
        Op::Compare(_) | Op::Clamp | Op::For { .. } | Op::Parallel { .. } => true,
        Op::Check(Check::Index(_) | Check::Range(_) | Check::Divisor | Check::Step) => true,
        _ => false,
    };
    is_candidate
        && inst.own_operands().iter().any(|&operand| is_long(function, operand))
        && !is_modular(function, inst)
}

/// The word in which `inst`, which [`needs_whole_operands`], can be done where it stands.
pub(super) fn word_for(known: &mut Knowledge, inst: &InstData) -> Option<Word> {
    let function = known.function;
    if let Op::Binary(BinaryOp::Shl | BinaryOp::Shr) = inst.op {
        Interval::new(0, 31).covers(known.get(inst.operands[1])).then_some(())?;
    }
    let results = if inst.op.regions().is_empty() { &inst.results[..] } else { &[] };
    let long = || inst.own_operands().iter().chain(results).filter(|&&it| is_long(function, it));
    // A bound cuts off whatever a conversion to a word would saturate.
    let is_bounded = matches!(inst.op, Op::Binary(BinaryOp::Min) | Op::Clamp);
    let saturated =
        Some(inst.operands[0]).filter(|&it| is_bounded && converted(function, it).is_some());
    let others = long().filter(|&&value| Some(value) != saturated);
    let mut needed = others.map(|&value| known.get(value)).reduce(Interval::hull)?;
    // A range that holds its end may be made one that ends after it.
    needed.high += i128::from(inst.ranges().any(|range| range.count.inclusive));
    let only_orders = matches!(
        inst.op,
        Op::Compare(_)
            | Op::Binary(BinaryOp::Min | BinaryOp::Max)
            | Op::Check(Check::Index(_) | Check::Range(_))
    );
    match Word::holding(needed) {
        Some(Word::Unsigned) if matches!(inst.op, Op::Unary(_)) => None,
        None if only_orders => {
            let mut operands = inst.operands.iter().filter(|&&it| is_long(function, it));
            let fits = operands.all(|&it| Interval::of(Scalar::I32).covers(known.signed(it)));
            fits.then_some(Word::Wrapped)
        }
        word => word,
    }
}
