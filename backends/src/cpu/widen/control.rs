//! Branches and loops. A uniform one stays as it is; a divergent one runs under masks, for as
//! long as any lane needs it.
//!
//! No blend is needed in each iteration of a divergent loop. A lane that leaves puts aside the values
//! that outlive the loop, and what it goes on computing is ignored.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, Block, InstBuilder};
use smallvec::smallvec;
use trilby_ir::{
    BinaryOp, Branch, Carried, CompareOp, Constant, ForLoop, Inst, InstData, LoopRange, Op, Region,
    Scalar, UnaryOp, Value, WhileLoop,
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

    pub(super) fn if_else(&mut self, inst: Inst, branch: Branch) {
        let function = self.function;
        let (condition, results) = (self.get(branch.condition), &function[inst].results);
        let merged = if self.uniformity.diverges(inst) {
            let then = self.masked_arm(branch.then, &condition, true, results);
            let otherwise = self.masked_arm(branch.otherwise, &condition, false, results);
            let condition = self.pack(Scalar::Bool, &condition);
            self.blend(results, &condition, &then, &otherwise)
        } else {
            let condition = self.first(&condition);
            // Selects would have taken the place of a branch without code, unless it is seldom taken.
            let is_rare = branch.arms().iter().all(|&(arm, _)| function[arm].insts.is_empty());
            self.fork(condition, |this, taken| {
                if taken && is_rare {
                    let block = this.select.builder.current_block().expect("an arm is open");
                    this.select.builder.set_cold_block(block);
                }
                let arm = if taken { branch.then } else { branch.otherwise };
                this.region(arm);
                this.pass(&function[arm].yields, results)
            })
        };
        self.receive(results, &merged);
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

    pub(super) fn while_loop(&mut self, inst: Inst, tested: &WhileLoop) {
        let &WhileLoop {
            header,
            body,
            stop,
            carried: Carried { ref entry, ref params, ref next, .. },
        } = tested;
        let mut this_loop = self.open(inst, entry);
        let entry = self.pass(entry, params);
        let top = self.start_iteration(&mut this_loop, params, entry);
        self.region_under(this_loop.active(), header);
        self.leave_unless(&mut this_loop, &[(self.get(stop), false)], params);
        self.region_under(this_loop.active(), body);
        let next = self.pass(next, params);
        self.close(this_loop, top, next);
    }

    pub(super) fn for_loop(&mut self, inst: Inst, counted: &ForLoop) {
        let &ForLoop { range: LoopRange { start, end, .. }, counter, body, stop, ref carried } =
            counted;
        let (function, entry) = (self.function, &carried.entry[..]);
        let params = &function[body].params;
        if self.uniformity.is_guarded(inst) {
            [start, end].into_iter().for_each(|bound| self.require_no_wrap(bound));
        }
        let mut this_loop = self.open(inst, entry);
        if counted.range.trip_count(function).is_none_or(|count| count == 0) {
            let has_iterations = self.is_below(&this_loop, self.get(start), end);
            self.leave_unless(&mut this_loop, &[(has_iterations, true)], entry);
        }
        let entry = self.pass(&[&[start], entry].concat(), params);
        let top = self.start_iteration(&mut this_loop, params, entry);
        self.region_under(this_loop.active(), body);

        let following = self.successor(counter);
        let mut next = vec![self.registers(counter, &following)];
        let going_on: Vec<Value> =
            carried.next.iter().map(|&value| self.unless_stopped(value, stop)).collect();
        next.extend(self.pass(&going_on, &carried.params));
        let mut conditions = vec![(self.is_below(&this_loop, following, end), true)];
        if counted.may_stop_early(function) {
            conditions.insert(0, (self.get(stop), false));
        }
        self.leave_unless(&mut this_loop, &conditions, &carried.next);
        self.close(this_loop, top, next);
    }

    /// What `value` is in a lane that does not `stop`. A search picks its result only as it leaves.
    fn unless_stopped(&self, value: Value, stop: Value) -> Value {
        match self.function.producer(value) {
            // A barrier may stand between the choice and the end of the iteration.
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

    fn start_iteration(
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
