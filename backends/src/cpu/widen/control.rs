//! Branches and loops. A uniform one stays as it is; a divergent one runs under masks, for as
//! long as any lane needs it.

use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder};
use trilby_ir::{BinaryOp, CompareOp, Constant, Inst, Region, Scalar, UnaryOp, Value};
use trilby_passes::analysis::variance::Variance;

use super::Widener;
use super::lanes::{Lanes, Registers};
use crate::cpu::select::Pack;

/// What goes round a loop.
#[derive(Clone)]
struct Turn {
    /// The values of the loop's parameters.
    params: Vec<Registers>,
    /// In a divergent loop, the active lanes.
    mask: Option<Pack>,
    /// In a divergent loop, what each lane will give for a result that is used, where the
    /// parameter is one scalar and so cannot hold that.
    kept: Vec<Registers>,
}

/// The carried values of a loop.
struct Carried<'a> {
    params: &'a [Value],
    results: &'a [Value],
}

impl Turn {
    fn parts(&self) -> Vec<Registers> {
        let mask = self.mask.iter().map(|mask| mask[..].into());
        self.params.iter().chain(&self.kept).cloned().chain(mask).collect()
    }

    /// The reverse of [`Turn::parts`], for a turn like this one.
    fn with_parts(&self, mut parts: Vec<Registers>) -> Turn {
        let mask = self.mask.as_ref().and_then(|_| parts.pop()).map(|mask| mask[..].into());
        let kept = parts.split_off(self.params.len());
        Turn { params: parts, mask, kept }
    }
}

impl Widener<'_> {
    pub(super) fn jump(&mut self, to: Block, registers: &[ir::Value]) {
        self.select.ins().jump(to, &arguments(registers));
    }

    pub(super) fn branch(
        &mut self,
        condition: ir::Value,
        then: (Block, &[ir::Value]),
        otherwise: (Block, &[ir::Value]),
    ) {
        let (first, second) = (arguments(then.1), arguments(otherwise.1));
        self.select.ins().brif(condition, then.0, &first, otherwise.0, &second);
    }

    pub(super) fn go_on_if(&mut self, condition: ir::Value, otherwise: Block) {
        let next = self.select.builder.create_block();
        self.branch(condition, (next, &[]), (otherwise, &[]));
        self.select.builder.switch_to_block(next);
    }

    pub(super) fn cold_block(&mut self) -> Block {
        let block = self.select.builder.create_block();
        self.select.builder.set_cold_block(block);
        block
    }

    /// Gives `block` a parameter for each of `parts`.
    pub(super) fn params_like(&mut self, block: Block, parts: &[Registers]) -> Vec<Registers> {
        let mut param = |&like: &ir::Value| {
            let ty = self.select.type_of(like);
            self.select.builder.append_block_param(block, ty)
        };
        parts.iter().map(|part| part.iter().map(&mut param).collect()).collect()
    }

    /// Goes on in a new block, whose parameters start as `entry`.
    pub(super) fn enter_loop(&mut self, entry: &[ir::Value]) -> Block {
        let block = self.select.builder.create_block();
        self.params_like(block, &[entry.into()]);
        self.jump(block, entry);
        self.select.builder.switch_to_block(block);
        block
    }

    /// `sources`, as `targets` take them.
    fn pass(&mut self, sources: &[Value], targets: &[Value]) -> Vec<Registers> {
        let pairs = sources.iter().zip(targets);
        pairs.map(|(&source, &target)| self.registers(target, &self.get(source))).collect()
    }

    fn receive(&mut self, targets: &[Value], parts: &[Registers]) {
        for (&target, part) in targets.iter().zip(parts) {
            self.define(target, self.of_registers(target, part));
        }
    }

    /// The lanes of `mask` in which `condition` is `wanted`.
    fn narrowed(&mut self, mask: &Option<Pack>, condition: &Lanes, wanted: bool) -> Pack {
        let condition = self.pack(Scalar::Bool, condition);
        let mut narrowed = self.select.kept_mask(&condition);
        if !wanted {
            narrowed = self.select.unary(UnaryOp::Not, Scalar::Bool, &narrowed);
        }
        let Some(mask) = mask else { return narrowed };
        let (mask, narrowed) = (Lanes::Varying(mask.clone()), Lanes::Varying(narrowed));
        let both = self.binary(BinaryOp::And, Scalar::Bool, &mask, &narrowed);
        self.pack(Scalar::Bool, &both)
    }

    /// The registers of the varying `target`: `a` where `mask` is set, and `b` elsewhere.
    fn blend(&mut self, target: Value, mask: &Pack, a: &Registers, b: &Registers) -> Registers {
        let ty = self.function.scalar(target);
        self.select.blend(ty, mask, &a[..].into(), &b[..].into())[..].into()
    }

    fn region_under(&mut self, mask: &Option<Pack>, region: Region) {
        let inner = mask.clone().or(self.mask.clone());
        let outer = std::mem::replace(&mut self.mask, inner);
        self.region(region);
        self.mask = outer;
    }

    pub(super) fn if_else(&mut self, inst: Inst, arms: [Region; 2]) {
        let function = self.function;
        let (condition, results) = (self.get(function[inst].operands[0]), &function[inst].results);
        let merged = if self.variances.diverges(inst) {
            let then = self.masked_arm(arms[0], &condition, true, results);
            let otherwise = self.masked_arm(arms[1], &condition, false, results);
            let condition = self.pack(Scalar::Bool, &condition);
            let blend = |at: usize| self.blend(results[at], &condition, &then[at], &otherwise[at]);
            (0..results.len()).map(blend).collect()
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
        let mask = self.narrowed(&self.mask.clone(), condition, wanted);
        let any = self.select.bits(&mask);
        let mut given = Vec::new();
        self.fork(any, |this, taken| {
            if taken {
                this.region_under(&Some(mask.clone()), arm);
                given = this.pass(yields, results);
                return given.clone();
            }
            let mut filler = |&like: &ir::Value| this.select.filler(this.select.type_of(like));
            given.iter().map(|part| part.iter().map(&mut filler).collect()).collect()
        })
    }

    /// The first turn, in which `params` are `entry`. The carried values are the last of those.
    fn first_turn(
        &mut self,
        inst: Inst,
        entry: &[Value],
        params: &[Value],
        carried: &Carried,
    ) -> Turn {
        let mut turn = Turn { params: self.pass(entry, params), mask: None, kept: Vec::new() };
        if self.variances.diverges(inst) {
            let everyone = Lanes::Constant(true.into());
            turn.mask = Some(self.narrowed(&self.mask.clone(), &everyone, true));
            let entry = &entry[entry.len() - carried.params.len()..];
            for at in self.kept_apart(carried) {
                turn.kept.push(self.registers(carried.results[at], &self.get(entry[at])));
            }
        }
        turn
    }

    /// The positions of the carried values that [`Turn::kept`] holds.
    fn kept_apart(&self, carried: &Carried) -> Vec<usize> {
        let is_apart = |&at: &usize| {
            self.used.contains(&carried.results[at])
                && self.variances.get(carried.params[at]) != Variance::Varying
        };
        (0..carried.params.len()).filter(is_apart).collect()
    }

    /// Makes `next` the carried values of `turn`. An idle lane keeps only what outlives the loop.
    fn advance(&mut self, turn: &mut Turn, carried: &Carried, next: &[Value]) {
        let first = turn.params.len() - carried.params.len();
        let mut kept = turn.kept.iter_mut();
        for (at, mut new) in self.pass(next, carried.params).into_iter().enumerate() {
            let (param, result) = (carried.params[at], carried.results[at]);
            match &turn.mask {
                Some(_) if !self.used.contains(&result) => {}
                Some(mask) if self.variances.get(param) == Variance::Varying => {
                    new = self.blend(result, mask, &new, &turn.params[first + at]);
                }
                Some(mask) => {
                    let kept = kept.next().expect("the value is kept apart");
                    let spread = self.registers(result, &self.get(next[at]));
                    *kept = self.blend(result, mask, &spread, kept);
                }
                None => {}
            }
            turn.params[first + at] = new;
        }
    }

    /// Defines the loop's results, from the turn that it ended with.
    fn finish(&mut self, mut last: Turn, carried: &Carried) {
        let mut parts = last.params.split_off(last.params.len() - carried.params.len());
        for (at, kept) in self.kept_apart(carried).into_iter().zip(last.kept) {
            parts[at] = kept;
        }
        for (&result, part) in carried.results.iter().zip(parts) {
            if self.used.contains(&result) {
                self.define(result, self.of_registers(result, &part));
            }
        }
    }

    fn block_like(&mut self, turn: &Turn) -> (Block, Turn) {
        let block = self.select.builder.create_block();
        (block, turn.with_parts(self.params_like(block, &turn.parts())))
    }

    /// Drops the lanes of `turn` whose `condition` is not `wanted`, and says whether any are left.
    fn keep_going(&mut self, turn: &mut Turn, condition: &Lanes, wanted: bool) -> ir::Value {
        if turn.mask.is_some() {
            let mask = self.narrowed(&turn.mask, condition, wanted);
            return self.select.bits(turn.mask.insert(mask));
        }
        let condition = self.first(condition);
        if wanted {
            condition
        } else {
            self.select.unary_scalar(UnaryOp::Not, Scalar::Bool, condition)
        }
    }

    pub(super) fn while_loop(&mut self, inst: Inst, header: Region, body: Region) {
        let function = self.function;
        let carried =
            Carried { params: &function[header].params, results: &function[inst].results };
        let entry = self.first_turn(inst, &function[inst].operands, carried.params, &carried);
        let (top, mut turn) = self.block_like(&entry);
        self.jump(top, &entry.parts().concat());
        self.select.builder.switch_to_block(top);
        self.receive(carried.params, &turn.params);
        self.region_under(&turn.mask, header);

        // A barrier in the header has moved the parameters to other registers.
        turn.params = self.pass(carried.params, carried.params);
        let any = self.keep_going(&mut turn, &self.get(function[header].yields[0]), false);
        let (exit, last) = (self.select.builder.create_block(), turn.clone());
        self.go_on_if(any, exit);
        self.region_under(&turn.mask, body);
        self.advance(&mut turn, &carried, &function[body].yields);
        self.jump(top, &turn.parts().concat());
        self.select.builder.switch_to_block(exit);
        self.finish(last, &carried);
    }

    pub(super) fn for_loop(&mut self, inst: Inst, body: Region) {
        let (function, data) = (self.function, &self.function[inst]);
        let (params, yields) = (&function[body].params, &function[body].yields);
        let (start, end) = (data.operands[0], data.operands[1]);
        if self.variances.is_guarded(inst) {
            [start, end].into_iter().for_each(|bound| self.require_no_wrap(bound));
        }
        let carried = Carried { params: &params[1..], results: &data.results };
        let mut entry =
            self.first_turn(inst, &[&[start], &data.operands[3..]].concat(), params, &carried);
        let ((top, mut turn), (exit, last)) = (self.block_like(&entry), self.block_like(&entry));
        self.repeat_while_below(&mut entry, &self.get(start), end, [top, exit]);

        self.select.builder.switch_to_block(top);
        self.receive(params, &turn.params);
        self.region_under(&turn.mask, body);
        self.advance(&mut turn, &carried, &yields[1..]);
        let next = self.successor(params[0]);
        turn.params[0] = self.registers(params[0], &next);
        if function.as_int(yields[0]) != Some(0) {
            let any = self.keep_going(&mut turn, &self.get(yields[0]), false);
            if turn.mask.is_none() {
                let latch = self.select.builder.create_block();
                self.branch(any, (latch, &[]), (exit, &turn.parts().concat()));
                self.select.builder.switch_to_block(latch);
            }
        }
        self.repeat_while_below(&mut turn, &next, end, [top, exit]);
        self.select.builder.switch_to_block(exit);
        self.finish(last, &carried);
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

    fn repeat_while_below(
        &mut self,
        turn: &mut Turn,
        counter: &Lanes,
        end: Value,
        [top, exit]: [Block; 2],
    ) {
        let mut bounds = [counter.clone(), self.get(end)];
        if turn.mask.is_none() {
            bounds = bounds.map(|bound| Lanes::uniform(self.first(&bound)));
        }
        let below = self.compare(CompareOp::Lt, self.function.scalar(end), &bounds[0], &bounds[1]);
        let any = self.keep_going(turn, &below, true);
        let registers = turn.parts().concat();
        self.branch(any, (top, &registers), (exit, &registers));
    }
}

fn arguments(registers: &[ir::Value]) -> Vec<BlockArg> {
    registers.iter().map(|&register| register.into()).collect()
}
