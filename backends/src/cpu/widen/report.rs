//! Checks and prints, which tell the host a site and its operands.

use std::mem::offset_of;

use trilby_ir::{Axis, BinaryOp, Check, CompareOp, Inst, Op, Scalar, UnaryOp, Value};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::abi::{self, Call, Record};
use crate::cpu::graph::{Block, Values};
use crate::cpu::vir::{self, Build, Type};
use crate::listing::Provenance;

/// The block that reports a record and ends the launch. Checks share it, as a call is slow to compile.
#[derive(Default)]
pub(super) struct Faults(Option<Block>);

impl Widener<'_> {
    /// Fills the block that failed checks go to.
    pub(super) fn finish_faults(&mut self) {
        if let Some(exit) = self.faults.0 {
            let record = self.builder.graph.add_param(exit, Type::ADDRESS);
            self.builder.switch_to(exit);
            self.builder.provenance = Provenance::default().on_fault_path();
            self.report(offset_of!(Call, fault), record);
            self.give(abi::FAULTED);
        }
    }

    pub(super) fn print(&mut self, inst: Inst) {
        let (active, inputs) = (self.active(), self.reported(inst));
        self.each_lane(active, &inputs, &[], |this, _, scalars| {
            let record = this.record(inst, scalars);
            this.report(offset_of!(Call, print), record);
            Values::new()
        });
    }

    pub(super) fn check(&mut self, inst: Inst, check: &Check) {
        let data = &self.function[inst];
        let (tested, _) = check.split_operands(&data.operands);
        let operands = self.operands(tested);
        let quick_test = self.is_clear(check, tested);
        let is_suspect = match quick_test {
            Some(is_clear) => self.builder.not(is_clear),
            None => {
                let failing = self.failing(check, tested);
                self.builder.any(failing)
            }
        };
        let (suspect, edge, passed) =
            (self.builder.cold_block(), self.builder.block(), self.builder.block());
        // An exact test leaves no way back, and so nothing to keep alive for one.
        let is_exact = quick_test.is_none() || self.gang.active.is_none();
        let may_return = !is_exact || *check == Check::TimeLimit;
        self.builder.branch(is_suspect, suspect, if may_return { edge } else { passed });
        if may_return {
            self.builder.switch_to(edge);
            self.builder.jump(passed, &[]);
        }

        self.builder.switch_to(suspect);
        self.builder.provenance = Provenance::of(inst).on_fault_path();
        let failing = self.failing(check, tested);
        if !is_exact {
            let fails = self.builder.any(failing);
            self.builder.go_on_if(fails, passed, &[]);
        }
        let record = self.record_first(inst, failing);
        if *check == Check::TimeLimit {
            let answer = self.report(offset_of!(Call, fault), record);
            let is_expired = self.builder.test(CompareOp::Ne, Scalar::U32, answer, 0);
            self.builder.go_on_if(is_expired, passed, &[]);
            self.give(abi::FAULTED);
        } else {
            let exit = *self.faults.0.get_or_insert_with(|| self.builder.cold_block());
            self.builder.jump(exit, &[record]);
        }

        self.builder.switch_to(passed);
        self.builder.provenance = Provenance::of(inst);
        if let [result] = data.results[..] {
            let checked = self.checked(data.operands[0], operands[0], result);
            self.define(result, checked);
        }
    }

    /// The `result` of a check of `value`, which is `x`. It keeps its stride, as it does not grow.
    fn checked(&mut self, value: Value, x: Wide, result: Value) -> Lanes {
        let (from, to, lanes) =
            (self.function.scalar(value), self.function.scalar(result), self.get(value));
        match lanes.stride() {
            _ if from == to => lanes,
            Some(stride) if stride == 0 || (4..=from.size()).contains(&to.size()) => {
                let first = self.first(&lanes);
                Lanes::Affine { base: self.builder.cast(from, to, first), offset: 0, stride }
            }
            _ => Lanes::Varying(self.builder.cast(from, to, x)),
        }
    }

    /// For a strided index, a scalar test of whether all lanes pass, idle ones included.
    fn is_clear(&mut self, check: &Check, operands: &[Value]) -> Option<Wide> {
        let (Check::Index(_), [index, length]) = (check, &self.get_all(operands)[..]) else {
            return None;
        };
        (index.stride()? != 0 && length.is_uniform()).then_some(())?;
        let ty = self.function.scalar(operands[0]);
        let ((low, _, span), length) = (self.extent(ty, index), self.first(length));
        let length = self.builder.with(BinaryOp::Max, Scalar::I32, length, span);
        let limit = self.builder.with(BinaryOp::Sub, Scalar::I32, length, span);
        let limit = self.builder.cast(Scalar::I32, ty, limit);
        Some(self.builder.compare(CompareOp::Lt, ty.unsigned(), low, limit))
    }

    /// The mask of the active lanes that fail `check`, or a `bool` if all agree.
    fn failing(&mut self, check: &Check, operands: &[Value]) -> Wide {
        let types: Vec<Scalar> = operands.iter().map(|&x| self.function.scalar(x)).collect();
        let (x, ty) = (self.operands(operands), types[0]);
        let builder = &mut self.builder;
        let fails = match check {
            Check::Index(_) => {
                // Without a sign, a negative index is past every length, whether it was widened or not.
                let (index, ty) = match builder.graph.source(x[0]) {
                    Some((vir::Op::Cast(Scalar::I32, _), &[word])) if ty.size() == 8 => {
                        (word, Scalar::I32)
                    }
                    _ => (x[0], ty),
                };
                let unsigned = if ty.size() == 8 { Scalar::U64 } else { Scalar::U32 };
                let length = builder.with(BinaryOp::Max, Scalar::I32, x[1], 0);
                let (index, length) = (
                    builder.cast(ty, unsigned, index),
                    builder.cast(Scalar::I32, unsigned, length),
                );
                builder.compare(CompareOp::Ge, unsigned, index, length)
            }
            Check::Range(_) => {
                let (mut fails, mut below) = (builder.constant(false), builder.constant(0_i64));
                for (&bound, ty) in x.iter().zip(types) {
                    let bound = builder.cast(ty, Scalar::I64, bound);
                    let falls = builder.compare(CompareOp::Gt, Scalar::I64, below, bound);
                    (fails, below) = (builder.combine(BinaryOp::Or, fails, falls), bound);
                }
                fails
            }
            Check::Divisor => builder.test(CompareOp::Eq, ty, x[0], 0),
            Check::Step => builder.test(CompareOp::Le, ty, x[0], 0),
            Check::Clamp => {
                let holds = builder.compare(CompareOp::Le, ty, x[0], x[1]);
                builder.not(holds)
            }
            Check::Assert(_) | Check::TimeLimit => builder.not(x[0]),
        };
        if self.builder.ty(fails).is_vector() { self.active_where(fails) } else { fails }
    }

    /// The [`record`](Widener::record) of the first lane that is `failing`.
    fn record_first(&mut self, inst: Inst, failing: Wide) -> Wide {
        let failing = if self.builder.ty(failing).is_vector() { failing } else { self.active() };
        let bits = self.builder.bits(failing);
        let lane = self.builder.unary(UnaryOp::TrailingZeros, Scalar::U64, bits);
        let inputs = self.reported(inst);
        let scalars: Values =
            self.scoped(|this| inputs.iter().map(|&x| this.builder.lane_of(x, lane)).collect());
        self.record(inst, &scalars)
    }

    /// The x, the y and the z of each lane, and then the operands of `inst`.
    fn reported(&mut self, inst: Inst) -> Values {
        let data = &self.function[inst];
        let mut reported = match self.gang.named.filter(|_| matches!(data.op, Op::Check(_))) {
            Some(named) => self.operands(&self.function[named].operands),
            None => {
                let xs = match self.gang.positions {
                    Some(positions) => self.builder.combine(BinaryOp::Add, positions, self.gang.x),
                    None => self.builder.ramp(self.gang.x, 1, self.gang.lanes),
                };
                [xs, self.item(Axis::Y), self.item(Axis::Z)][..].into()
            }
        };
        reported.extend(self.operands(&data.operands));
        reported
    }

    /// Calls the [`abi::Reporter`] at this offset in the [`Call`], and gives its answer.
    fn report(&mut self, reporter: usize, record: Wide) -> Wide {
        let args = [self.field(Scalar::U64, reporter), self.frame.call(), record];
        self.builder.value(vir::Op::Call, &args, Type::scalar(Scalar::U32))
    }

    /// Stores one lane of what is [`reported`](Widener::reported) as a [`Record`], and gives its address.
    /// That holds it until scratch memory is next written.
    fn record(&mut self, inst: Inst, scalars: &[Wide]) -> Wide {
        let (item, operands) = scalars.split_at(Axis::ALL.len());
        let [site, count] =
            [self.plan.sites.number(inst), operands.len() as u32].map(|n| self.builder.constant(n));
        let item = (offset_of!(Record, item)..).step_by(size_of::<u32>()).zip(item.iter().copied());
        let fields = [(offset_of!(Record, site), site), (offset_of!(Record, count), count)];
        let fields = fields.into_iter().chain(item);
        self.builder.scoped(|builder| {
            let offsets = (size_of::<Record>()..).step_by(size_of::<u64>());
            let record =
                builder.scratch((size_of::<Record>() + operands.len() * size_of::<u64>()) as u32);
            fields.for_each(|(at, field)| builder.store(field, record.plus(at as i64)));
            for (&operand, at) in operands.iter().zip(offsets) {
                let stored = builder.storable(operand);
                let unsigned = builder.ty(stored).lane.unsigned();
                let bits = builder.bitcast(unsigned, stored);
                let word = builder.cast(unsigned, Scalar::U64, bits);
                builder.store(word, record.plus(at as i64));
            }
            builder.address(record)
        })
    }
}
