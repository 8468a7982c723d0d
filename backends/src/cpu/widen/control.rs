//! Branches and loops. A uniform one stays as it is; a divergent one runs under masks, for as
//! long as any lane needs it.
//!
//! Nothing is blended while a divergent loop goes round. A lane that leaves puts aside what
//! outlives the loop, and then computes on, unheeded.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder};
use rustc_hash::FxHashSet;
use smallvec::smallvec;
use trilby_ir::{
    BinaryOp, CompareOp, Constant, Inst, InstData, Op, Region, Scalar, UnaryOp, Value,
};

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::select::Pack;

/// A loop while it is being built.
struct Loop {
    exit: Block,
    /// The positions of the results that are used.
    positions: Vec<usize>,
    /// Those results, and the exit's parameters for them.
    results: (Vec<Value>, Vec<Registers>),
    /// If the loop diverges, the active lanes, then what the others have put aside for each result.
    parted: Vec<Registers>,
}

impl Loop {
    fn active(&self) -> Option<ir::Value> {
        self.parted.first().map(|active| active[0])
    }
}

impl Widener<'_> {
    /// The lanes of `among` in which `condition` is `wanted`.
    fn lanes_where(
        &mut self,
        among: Option<ir::Value>,
        condition: &Lanes,
        wanted: bool,
    ) -> ir::Value {
        let mut condition = self.pack(Scalar::Bool, condition);
        if !wanted {
            condition = self.select.unary(UnaryOp::Not, Scalar::Bool, &condition);
        }
        let bits = self.select.bits(&condition);
        among.map_or(bits, |among| self.select.ins().band(among, bits))
    }

    /// The registers of each of the varying `targets`: `a` where `mask` is set, and `b` elsewhere.
    fn blend(
        &mut self,
        targets: &[Value],
        mask: &Pack,
        a: &[Registers],
        b: &[Registers],
    ) -> Vec<Registers> {
        let blend = |at: usize| {
            let ty = self.function.scalar(targets[at]);
            self.select.blend(ty, mask, &a[at][..].into(), &b[at][..].into())[..].into()
        };
        (0..targets.len()).map(blend).collect()
    }

    fn region_under(&mut self, active: Option<ir::Value>, region: Region) {
        let outer = self.active;
        self.active = active.or(outer);
        self.region(region);
        self.active = outer;
    }

    pub(super) fn if_else(&mut self, inst: Inst, arms: [Region; 2]) {
        let function = self.function;
        let (condition, results) = (self.get(function[inst].operands[0]), &function[inst].results);
        let merged = if self.uniformity.diverges(inst) {
            let then = self.masked_arm(arms[0], &condition, true, results);
            let otherwise = self.masked_arm(arms[1], &condition, false, results);
            let condition = self.pack(Scalar::Bool, &condition);
            self.blend(results, &condition, &then, &otherwise)
        } else {
            let condition = self.first(&condition);
            self.fork(condition, |this, taken| {
                let arm = arms[usize::from(!taken)];
                this.region(arm);
                this.pass(&function[arm].yields, results)
            })
        };
        self.receive(results, &merged);
    }

    /// How many of `insts`, from the first, are selects that one branch does better. It does if
    /// they are several, and turn on an equality, which is seldom true and so is well predicted.
    pub(super) fn selects_as_branch(&self, insts: &[Inst]) -> usize {
        let function = self.function;
        let InstData { op: Op::Select, operands, .. } = &function[insts[0]] else { return 0 };
        let condition = operands[0];
        let is_equality =
            function.producer(condition).is_some_and(|test| test.op == Op::Compare(CompareOp::Eq));
        if !is_equality || !self.uniformity.is_uniform(condition) {
            return 0;
        }
        let mut results = FxHashSet::default();
        let belongs = |&&inst: &&Inst| {
            let data = &function[inst];
            data.op == Op::Select
                && data.operands[0] == condition
                && !self.uniformity.is_guarded(inst)
                && !data.operands.iter().any(|operand| results.contains(operand))
                && results.insert(data.results[0])
        };
        Some(insts.iter().take_while(belongs).count()).filter(|&count| count >= 3).unwrap_or(0)
    }

    pub(super) fn branch_for(&mut self, selects: &[Inst]) {
        let function = self.function;
        let operands =
            |at: usize| selects.iter().map(|&inst| function[inst].operands[at]).collect::<Vec<_>>();
        let results: Vec<Value> = selects.iter().map(|&inst| function[inst].results[0]).collect();
        let condition = self.first(&self.get(operands(0)[0]));
        let merged = self.fork(condition, |this, taken| {
            if taken {
                let rare = this.select.builder.current_block().expect("an arm is open");
                this.select.builder.set_cold_block(rare);
            }
            this.pass(&operands(if taken { 1 } else { 2 }), &results)
        });
        self.receive(&results, &merged);
    }

    /// Runs the arm of the lanes whose `condition` is `wanted`, if there are any.
    fn masked_arm(
        &mut self,
        arm: Region,
        condition: &Lanes,
        wanted: bool,
        results: &[Value],
    ) -> Vec<Registers> {
        let yields = &self.function[arm].yields;
        if self.function[arm].insts.is_empty() {
            return self.pass(yields, results);
        }
        let active = self.lanes_where(self.active, condition, wanted);
        let mut given = Vec::new();
        self.fork(active, |this, taken| {
            if taken {
                this.region_under(Some(active), arm);
                given = this.pass(yields, results);
                return given.clone();
            }
            let mut filler = |&like: &ir::Value| this.select.filler(this.select.type_of(like));
            given.iter().map(|part| part.iter().map(&mut filler).collect()).collect()
        })
    }

    pub(super) fn while_loop(&mut self, inst: Inst, header: Region, body: Region) {
        let function = self.function;
        let (entry, params) = (&function[inst].operands, &function[header].params);
        let mut this_loop = self.open(inst, entry);
        let entry = self.pass(entry, params);
        let top = self.start_turn(&mut this_loop, params, entry);
        self.region_under(this_loop.active(), header);
        self.leave_unless(&mut this_loop, &[(self.get(function[header].yields[0]), false)], params);
        self.region_under(this_loop.active(), body);
        let next = self.pass(&function[body].yields, params);
        self.close(this_loop, top, next);
    }

    pub(super) fn for_loop(&mut self, inst: Inst, body: Region) {
        let (function, operands) = (self.function, &self.function[inst].operands);
        let (params, yields) = (&function[body].params, &function[body].yields);
        let (start, end, entry) = (operands[0], operands[1], &operands[3..]);
        if self.uniformity.is_guarded(inst) {
            [start, end].into_iter().for_each(|bound| self.require_no_wrap(bound));
        }
        let mut this_loop = self.open(inst, entry);
        if function.as_int(start).zip(function.as_int(end)).is_none_or(|(start, end)| start >= end)
        {
            let has_turns = self.is_below(&this_loop, self.get(start), end);
            self.leave_unless(&mut this_loop, &[(has_turns, true)], entry);
        }
        let entry = self.pass(&[&[start], entry].concat(), params);
        let top = self.start_turn(&mut this_loop, params, entry);
        self.region_under(this_loop.active(), body);

        let counter = self.successor(params[0]);
        let mut next = vec![self.registers(params[0], &counter)];
        let going_on: Vec<Value> =
            yields[1..].iter().map(|&value| self.unless_stopped(value, yields[0])).collect();
        next.extend(self.pass(&going_on, &params[1..]));
        let mut conditions =
            vec![(self.get(yields[0]), false), (self.is_below(&this_loop, counter, end), true)];
        if function.as_int(yields[0]) == Some(0) {
            conditions.remove(0);
        }
        self.leave_unless(&mut this_loop, &conditions, &yields[1..]);
        self.close(this_loop, top, next);
    }

    /// What `value` is in a lane that does not `stop`. A search picks its result only as it leaves.
    fn unless_stopped(&self, value: Value, stop: Value) -> Value {
        match self.function.producer(value) {
            // A barrier may stand between the choice and the end of the turn.
            Some(InstData { op: Op::Select, operands, .. })
                if operands[0] == stop
                    && !self.plan.cooperates
                    && self.uniformity.get(value).stride().is_none() =>
            {
                operands[2]
            }
            _ => value,
        }
    }

    fn successor(&mut self, counter: Value) -> Lanes {
        let (ty, lanes) = (self.function.scalar(counter), self.get(counter));
        if lanes.stride().is_none() {
            return self.binary(BinaryOp::Add, ty, &lanes, &Lanes::Constant(Constant::int(ty, 1)));
        }
        let first = self.first(&lanes);
        let next = self.select.ins().iadd_imm_u(first, 1);
        self.shaped_as(counter, next)
    }

    fn is_below(&mut self, this_loop: &Loop, counter: Lanes, end: Value) -> Lanes {
        let mut bounds = [counter, self.get(end)];
        if this_loop.active().is_none() {
            bounds = bounds.map(|bound| Lanes::uniform(self.first(&bound)));
        }
        self.compare(CompareOp::Lt, self.function.scalar(end), &bounds[0], &bounds[1])
    }

    /// A loop whose carried values start as `entry`.
    fn open(&mut self, inst: Inst, entry: &[Value]) -> Loop {
        let all = &self.function[inst].results;
        let positions: Vec<usize> =
            (0..all.len()).filter(|&at| self.used.contains(&all[at])).collect();
        let (exit, results) = (self.select.builder.create_block(), pick(all, &positions));
        let aside = self.pass(&pick(entry, &positions), &results);
        let results = (results, self.params_like(exit, &aside));
        let mut parted = Vec::new();
        if self.uniformity.diverges(inst) {
            parted.push(smallvec![self.active_bits()]);
            parted.extend(aside);
        }
        Loop { exit, positions, results, parted }
    }

    fn start_turn(
        &mut self,
        this_loop: &mut Loop,
        params: &[Value],
        entry: Vec<Registers>,
    ) -> Block {
        let (top, mut parts) = self.enter_loop(&[&entry[..], &this_loop.parted].concat());
        this_loop.parted = parts.split_off(params.len());
        self.receive(params, &parts);
        top
    }

    /// A lane goes on if each of `conditions` is as wanted. Any other leaves with `carried`.
    fn leave_unless(
        &mut self,
        this_loop: &mut Loop,
        conditions: &[(Lanes, bool)],
        carried: &[Value],
    ) {
        let (carried, results) = (pick(carried, &this_loop.positions), &this_loop.results.0);
        let Some(active) = this_loop.active() else {
            let given = self.pass(&carried, results).concat();
            for (condition, wanted) in conditions {
                let mut condition = self.first(condition);
                if !wanted {
                    condition = self.select.unary_scalar(UnaryOp::Not, Scalar::Bool, condition);
                }
                self.go_on_if(condition, this_loop.exit, &given);
            }
            return;
        };
        let narrow = |among, (condition, wanted): &(Lanes, bool)| {
            self.lanes_where(Some(among), condition, *wanted)
        };
        let staying = conditions.iter().fold(active, narrow);
        let (go_on, part) = (self.select.builder.create_block(), self.cold_block());
        let parted = self.params_like(go_on, &this_loop.parted);
        let all_stay = self.select.ins().icmp(IntCC::Equal, staying, active);
        self.branch(all_stay, (go_on, &this_loop.parted.concat()), (part, &[]));

        // A lane that stays puts its values aside too, and will do so again.
        self.select.builder.switch_to_block(part);
        let (mask, given) = (self.select.mask_of(active), self.pass(&carried, results));
        let aside = self.blend(results, &mask, &given, &this_loop.parted[1..]).concat();
        self.branch(staying, (go_on, &[&[staying], &aside[..]].concat()), (this_loop.exit, &aside));
        self.select.builder.switch_to_block(go_on);
        this_loop.parted = parted;
    }

    fn close(&mut self, this_loop: Loop, top: Block, next: Vec<Registers>) {
        self.jump(top, &[next, this_loop.parted].concat().concat());
        self.select.builder.switch_to_block(this_loop.exit);
        self.receive(&this_loop.results.0, &this_loop.results.1);
    }
}

fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&at| values[at]).collect()
}
