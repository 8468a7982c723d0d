//! Checks and prints, which tell the host a site and its operands.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self, AbiParam, InstBuilder, Signature, StackSlot, StackSlotData, StackSlotKind, types,
};
use trilby_ir::{Axis, BinaryOp, Check, CompareOp, Constant, Inst, Op, Scalar};

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::abi::{self, Call};
use crate::cpu::select::{ADDRESS, Pointer};
use crate::listing::Provenance;

/// Room on the stack for the operands of a report, and how many it takes.
#[derive(Default)]
pub(super) struct Operands(Option<(StackSlot, u32)>);

impl Widener<'_> {
    pub(super) fn print(&mut self, inst: Inst) {
        self.each_lane(&self.inputs(&self.function[inst].operands), &[], |this, lane, scalars| {
            this.report(inst, lane, scalars);
            Registers::new()
        });
    }

    /// One quick test usually shows that the whole gang passes. Otherwise each lane is tested.
    pub(super) fn check(&mut self, inst: Inst, check: &Check) {
        let data = &self.function[inst];
        let operands = self.inputs(&data.operands);
        let (is_clear, is_exact) = self.clears(check, &operands);
        let is_safepoint = *check == Check::TimeLimit;
        let (suspect, passed) = (self.cold_block(), self.select.builder.create_block());
        self.branch(is_clear, (passed, &[]), (suspect, &[]));

        self.select.builder.switch_to_block(suspect);
        self.attribute(Provenance::of(inst).on_fault_path());
        let first_new = self.select.builder.func.dfg.num_blocks();
        self.each_lane(&operands, &[], |this, lane, scalars| {
            let typed: Vec<_> =
                operands.iter().zip(scalars).map(|(all, one)| (all.0, one.clone())).collect();
            let holds = this.holds(check, &typed);
            let (holds, fault, next) = (this.first(&holds), this.cold_block(), this.cold_block());
            this.branch(holds, (next, &[]), (fault, &[]));
            this.select.builder.switch_to_block(fault);
            let is_fault = this.report(inst, lane, scalars);
            if is_safepoint {
                let expired = this.cold_block();
                this.branch(is_fault, (expired, &[]), (next, &[]));
                this.select.builder.switch_to_block(expired);
            }
            this.give(abi::FAULTED);
            this.select.builder.switch_to_block(next);
            Registers::new()
        });
        for block in first_new..self.select.builder.func.dfg.num_blocks() {
            self.select.builder.set_cold_block(ir::Block::from_u32(block as u32));
        }
        // An exact test leaves no way back, and so nothing to keep alive for one.
        if is_exact && !is_safepoint {
            self.give(abi::FAULTED)
        } else {
            self.jump(passed, &[])
        }

        self.select.builder.switch_to_block(passed);
        self.attribute(Provenance::of(inst));
        if let [result] = data.results[..] {
            let checked = self.cast(operands[0].0, self.function.scalar(result), &operands[0].1);
            self.define(result, checked);
        }
    }

    /// A condition under which no active lane fails, and whether one does fail without it.
    fn clears(&mut self, check: &Check, operands: &[(Scalar, Lanes)]) -> (ir::Value, bool) {
        if let (Check::Index(_), [(ty, index), (_, length)]) = (check, operands)
            && index.stride().is_some_and(|stride| stride != 0)
            && length.is_uniform()
        {
            let (low, _, span) = self.extent(*ty, index);
            let span = Lanes::Constant((span as i32).into());
            let length = self.binary(BinaryOp::Max, Scalar::I32, length, &span);
            let limit = self.binary(BinaryOp::Sub, Scalar::I32, &length, &span);
            let limit = self.cast(Scalar::I32, *ty, &limit);
            let limit = self.first(&limit);
            return (
                self.select.ins().icmp(IntCC::UnsignedLessThan, low, limit),
                self.active.is_none(),
            );
        }
        let holds = self.holds(check, operands);
        if holds.is_uniform() {
            return (self.first(&holds), true);
        }
        let holds = self.pack(Scalar::Bool, &holds);
        let (holds, active) = (self.select.bits(&holds), self.active_bits());
        let failed = self.select.ins().band_not(active, holds);
        (self.select.ins().icmp_imm_u(IntCC::Equal, failed, 0), true)
    }

    /// The condition of `check`.
    fn holds(&mut self, check: &Check, operands: &[(Scalar, Lanes)]) -> Lanes {
        let (ty, first) = (operands[0].0, &operands[0].1);
        let zero = |ty| Lanes::Constant(Constant::zero(ty));
        match check {
            Check::Index(_) => {
                // Without a sign, a negative index is past every length.
                let unsigned = if ty.size() == 8 { Scalar::U64 } else { Scalar::U32 };
                let length =
                    self.binary(BinaryOp::Max, Scalar::I32, &operands[1].1, &zero(Scalar::I32));
                let (index, length) =
                    (self.cast(ty, unsigned, first), self.cast(Scalar::I32, unsigned, &length));
                self.compare(CompareOp::Lt, unsigned, &index, &length)
            }
            Check::Range(_) => {
                let (mut holds, mut below) = (Lanes::Constant(true.into()), zero(Scalar::I64));
                for (ty, bound) in operands {
                    let bound = self.cast(*ty, Scalar::I64, bound);
                    let in_order = self.compare(CompareOp::Le, Scalar::I64, &below, &bound);
                    (holds, below) =
                        (self.binary(BinaryOp::And, Scalar::Bool, &holds, &in_order), bound);
                }
                holds
            }
            Check::Divisor => self.compare(CompareOp::Ne, ty, first, &zero(ty)),
            Check::Step => self.compare(CompareOp::Gt, ty, first, &zero(ty)),
            Check::Clamp => self.compare(CompareOp::Le, ty, first, &operands[1].1),
            Check::Assert(_) | Check::TimeLimit => first.clone(),
        }
    }

    /// Calls the [`abi::Reporter`] for one lane, and gives its answer.
    fn report(&mut self, inst: Inst, lane: ir::Value, operands: &[Lanes]) -> ir::Value {
        let (count, word) = (operands.len() as u32, size_of::<u64>() as u32);
        let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, count.max(1) * word, 3);
        let slot = match self.reported.0 {
            Some((words, room)) if room >= count => words,
            _ => {
                self.reported.0.insert((self.select.builder.create_sized_stack_slot(slot), count)).0
            }
        };
        let words = self.select.ins().stack_addr(ADDRESS, slot, 0);
        for ((operand, &value), position) in
            operands.iter().zip(&self.function[inst].operands).zip(0..)
        {
            let bits = self.first(operand);
            let bits = self.select.bitcast_scalar(self.function.scalar(value).unsigned(), bits);
            let bits = self.select.resize_scalar(bits, false, types::I64);
            self.select.store(bits, Pointer::new(words).plus(position * word));
        }

        let log = self.field(ADDRESS, offset_of!(Call, log));
        let [site, count] =
            [self.plan.sites.number(inst), count].map(|n| self.select.constant(n.into()));
        let x = self.select.ins().iadd(self.x, lane);
        let arguments = [log, site, x, self.item(Axis::Y), self.item(Axis::Z), words, count];
        let mut signature = Signature::new(self.select.builder.func.signature.call_conv);
        signature
            .params
            .extend(arguments.map(|argument| AbiParam::new(self.select.type_of(argument))));
        signature.returns.push(AbiParam::new(types::I32));
        let signature = self.select.builder.import_signature(signature);
        let is_print = matches!(self.function[inst].op, Op::Print(_));
        let reporter = if is_print { offset_of!(Call, print) } else { offset_of!(Call, fault) };
        let reporter = self.field(ADDRESS, reporter);
        let call = self.select.ins().call_indirect(signature, reporter, &arguments);
        self.select.builder.inst_results(call)[0]
    }
}
