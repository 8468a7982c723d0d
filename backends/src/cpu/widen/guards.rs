//! Tests what the uniformity analysis has assumed of a gang that is clear of borders.
//!
//! Once a guard has passed, the operation on the first lane gives the whole result.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder};
use trilby_ir::{BinaryOp, CompareOp, Constant, InstData, Op, Scalar, Value};

use super::Widener;
use super::lanes::Lanes;

#[derive(Default)]
pub(super) struct Guards {
    /// Where a guard goes when it fails.
    give_up: Option<Block>,
    /// The strided values that a guard has found not to wrap, on the way here.
    unwrapped: Vec<Value>,
}

impl Guards {
    /// A point to come back to at the end of a region, whose guards say nothing of later code.
    pub(super) fn mark(&self) -> usize {
        self.unwrapped.len()
    }

    pub(super) fn forget(&mut self, mark: usize) {
        self.unwrapped.truncate(mark);
    }
}

impl Widener<'_> {
    /// Fills the block that failed guards go to, which tells the host where the gang starts.
    pub(super) fn finish_guards(&mut self) {
        if let Some(give_up) = self.guards.give_up {
            self.select.builder.switch_to_block(give_up);
            self.select.ins().return_(&[self.x]);
        }
    }

    /// Leaves the gang to other code unless the assumption holds. May give the result's first lane.
    pub(super) fn guard(&mut self, data: &InstData, operands: &[Lanes]) -> Option<ir::Value> {
        if data.op == Op::Select {
            return Some(self.require_arm(operands, data.results[0]));
        }
        let at = usize::from(operands[0].is_uniform());
        let (ty, id) = (self.function.scalar(data.operands[at]), &operands[at]);
        let (low, high, span) = self.extent(ty, id);
        if !matches!(
            data.op,
            Op::Compare(CompareOp::Eq | CompareOp::Ne) | Op::Binary(BinaryOp::And | BinaryOp::Shr)
        ) {
            self.require_no_wrap(data.operands[at]);
        }
        let other = operands.get(1 - at).map(|other| self.first(other));
        match (&data.op, other) {
            (&Op::Compare(op), Some(bound)) => {
                self.require_agreement(if at == 0 { op } else { op.swapped() }, low, span, bound)
            }
            (&Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max)), Some(bound)) => {
                let (less, greater) =
                    if op == BinaryOp::Min { (high, bound) } else { (bound, low) };
                let holds = self.select.compare_scalar(CompareOp::Le, ty, less, greater);
                self.require(holds);
                return Some(self.first(id));
            }
            (&Op::Binary(op @ (BinaryOp::Div | BinaryOp::Rem)), Some(row)) => {
                let (quotient, remainder) = self.require_one_row(ty, low, span, row);
                return Some(if op == BinaryOp::Div { quotient } else { remainder });
            }
            (&Op::Binary(op), Some(operand)) => self.require_no_carry(op, ty, (low, span), operand),
            _ => {}
        }
        None
    }

    /// The least and the greatest lane of what has a stride, and the distance between them.
    pub(super) fn extent(&mut self, ty: Scalar, id: &Lanes) -> (ir::Value, ir::Value, i64) {
        let reach =
            i64::from(id.stride().expect("the value has a stride")) * i64::from(self.lanes - 1);
        let (first, distance) =
            (self.first(id), self.select.constant(Constant::int(ty, reach.into())));
        let last = self.select.ins().iadd(first, distance);
        if reach < 0 { (last, first, -reach) } else { (first, last, reach) }
    }

    /// That the lanes of a strided value do not pass from the greatest number to the least.
    pub(super) fn require_no_wrap(&mut self, value: Value) {
        if self.function.producer(value).is_some_and(|id| matches!(id.op, Op::Context(..))) {
            return;
        }
        if self.guards.unwrapped.last() == Some(&value) {
            return;
        }
        self.guards.unwrapped.push(value);
        let ty = self.function.scalar(value);
        let (low, _, span) = self.extent(ty, &self.get(value));
        let limit = self.select.constant(Constant::int(ty, ty.range().1 - i128::from(span)));
        let holds = self.select.compare_scalar(CompareOp::Le, ty, low, limit);
        self.require(holds);
    }

    /// That a select picks the operand that has the stride of its `result`. Gives its first lane.
    fn require_arm(&mut self, operands: &[Lanes], result: Value) -> ir::Value {
        let wants_first = operands[1].stride() == self.uniformity.get(result).stride();
        let (test, arm) = if wants_first { (IntCC::NotEqual, 1) } else { (IntCC::Equal, 2) };
        let condition = self.first(&operands[0]);
        let holds = self.select.ins().icmp_imm_u(test, condition, 0);
        self.require(holds);
        self.first(&operands[arm])
    }

    /// That lanes differ only in the low bits that an `&` keeps or a `>>` drops.
    fn require_no_carry(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        (low, span): (ir::Value, i64),
        operand: ir::Value,
    ) {
        let mut low_bits = operand;
        if op == BinaryOp::Shr {
            let ones = self.select.constant(Constant::int(ty, -1));
            let high_bits = self.select.ins().ishl(ones, operand);
            low_bits = self.select.ins().bnot(high_bits);
        }
        let room = self.select.ins().band_not(low_bits, low);
        let holds = self.select.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, room, span);
        self.require(holds);
    }

    /// That `id op bound` is the same for every id from `low` to `low + span`.
    fn require_agreement(&mut self, op: CompareOp, low: ir::Value, span: i64, bound: ir::Value) {
        let (first_split, splits) = match op {
            CompareOp::Lt | CompareOp::Ge => (1, span),
            CompareOp::Le | CompareOp::Gt => (0, span),
            CompareOp::Eq | CompareOp::Ne => (0, span + 1),
        };
        let bound = if first_split == 0 {
            bound
        } else {
            self.select.ins().iadd_imm_s(bound, -first_split)
        };
        let distance = self.select.ins().isub(bound, low);
        let holds =
            self.select.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, distance, splits);
        self.require(holds);
    }

    /// That all lanes have one quotient. Gives it, and the first remainder.
    fn require_one_row(
        &mut self,
        ty: Scalar,
        low: ir::Value,
        span: i64,
        row: ir::Value,
    ) -> (ir::Value, ir::Value) {
        if ty.is_signed() {
            let signs = self.select.ins().bor(low, row);
            let holds = self.select.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, signs, 0);
            self.require(holds);
        }
        let quotient = self.select.ins().udiv(low, row);
        let whole = self.select.ins().imul(quotient, row);
        let remainder = self.select.ins().isub(low, whole);
        let room = self.select.ins().isub(row, remainder);
        let holds = self.select.ins().icmp_imm_u(IntCC::UnsignedGreaterThan, room, span);
        self.require(holds);
        (quotient, remainder)
    }

    fn require(&mut self, holds: ir::Value) {
        let give_up = self.guards.give_up.unwrap_or_else(|| self.cold_block());
        self.guards.give_up = Some(give_up);
        self.go_on_if(holds, give_up, &[]);
    }
}
