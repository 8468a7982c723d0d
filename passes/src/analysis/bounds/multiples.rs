//! Which power of two each integer is a multiple of. That proves the rows of fragments aligned.
//!
//! Wrapping changes only high bits, so nothing here needs to know whether it happens.

use cranelift_entity::SecondaryMap;
use trilby_ir::{BinaryOp, Check, Function, InstData, Op, Value};

/// How many low bits of each integer are known to be 0.
#[derive(Default)]
pub(super) struct Multiples(SecondaryMap<Value, u8>);

impl Multiples {
    pub(super) fn zeros(&self, function: &Function, value: Value) -> u8 {
        function.as_int(value).map_or(self.0[value], |known| known.trailing_zeros() as u8)
    }

    pub(super) fn define(&mut self, value: Value, zeros: u8) {
        self.0[value] = self.0[value].max(zeros);
    }

    /// Learns of the result of `inst`, which is an integer.
    pub(super) fn compute(&mut self, function: &Function, inst: &InstData) {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};
        let of = |position: usize| self.zeros(function, inst.operands[position]);
        let bits = function.scalar(inst.results[0]).bits();
        let right = inst.operands.get(1).and_then(|&right| function.as_int(right));
        let zeros = match (&inst.op, right) {
            (Op::Binary(Add | Sub | Or | Xor | Min | Max), _) => of(0).min(of(1)),
            (Op::Binary(Mul), _) => of(0).saturating_add(of(1)),
            (Op::Binary(And), _) => of(0).max(of(1)),
            (Op::Binary(Shl), Some(count)) => of(0).saturating_add((count as u32 % bits) as u8),
            (Op::Binary(Shr), Some(count)) => of(0).saturating_sub((count as u32 % bits) as u8),
            (Op::Binary(Div), Some(by)) if by.count_ones() == 1 => of(0).saturating_sub(of(1)),
            (Op::Select, _) => of(1).min(of(2)),
            // The stand-in of an index is 0.
            (Op::Cast(_) | Op::Check(Check::Index(_)), _) => of(0),
            _ => 0,
        };
        self.define(inst.results[0], zeros);
    }

    /// Whether `inst` is a mask that leaves nothing.
    pub(super) fn clears(&self, function: &Function, inst: &InstData) -> bool {
        let mask =
            (inst.op == Op::Binary(BinaryOp::And)).then(|| function.as_int(inst.operands[1]));
        mask.flatten().is_some_and(|mask| {
            i128::BITS - mask.leading_zeros() <= self.zeros(function, inst.operands[0]).into()
        })
    }
}
