//! Branches, loops and barriers. Values that leave a region pass through variables.

use naga::{Barrier, BinaryOperator as Binary, Block, Statement};
use smallvec::smallvec;
use trilby_ir::{Inst, InstData, Region, Value};

use super::builder::{Term, Terms, held};
use super::emitter::Emitter;
use super::loops::Escape;

impl Emitter<'_> {
    /// The statements that `fill` appends.
    fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        fill(self);
        std::mem::replace(&mut self.block, outer)
    }

    /// Calls `arm` with true and then with false, for the two arms of an `if`.
    pub(super) fn either(&mut self, condition: Term, mut arm: impl FnMut(&mut Self, bool)) {
        let [accept, reject] = [true, false].map(|taken| self.nested(|this| arm(this, taken)));
        self.push(Statement::If { condition: condition.expr, accept, reject });
    }

    pub(super) fn when(&mut self, condition: Term, fill: impl FnOnce(&mut Self)) {
        let accept = self.nested(fill);
        self.push(Statement::If { condition: condition.expr, accept, reject: Block::new() });
    }

    /// A loop that `body` must leave by a `break`.
    pub(super) fn repeat(&mut self, unroll: bool, body: impl FnOnce(&mut Self)) {
        self.unroll.push(unroll);
        let body = self.nested(body);
        self.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
    }

    fn variables_for(&mut self, values: &[Value]) -> Vec<Terms> {
        let source = self.source;
        let variables = |&value: &Value| match source.ty(value).as_scalar() {
            Some(ty) => smallvec![self.variable(source.name(value).map(|name| &**name), held(ty))],
            None => self.fragment_variables(value),
        };
        values.iter().map(variables).collect()
    }

    fn assign(&mut self, variables: &[Terms], values: &[Value]) {
        for (variables, &value) in variables.iter().zip(values) {
            for (&variable, term) in variables.iter().zip(self.lanes(value)) {
                self.store(variable, term);
            }
        }
    }

    fn define_from(&mut self, values: &[Value], variables: &[Terms]) {
        for (&value, variables) in values.iter().zip(variables) {
            let terms = variables.iter().map(|&variable| self.load(variable)).collect();
            self.define(value, terms);
        }
    }

    fn break_on(&mut self, stop: Value) {
        if self.source.as_int(stop) != Some(0) {
            let stop = self.get(stop);
            self.exit_if(stop, Statement::Break);
        }
    }

    pub(super) fn branch(&mut self, data: &InstData, then: Region, otherwise: Region) {
        let (source, results) = (self.source, self.variables_for(&data.results));
        let condition = self.get(data.operands[0]);
        self.either(condition, |this, taken| {
            let arm = if taken { then } else { otherwise };
            this.region(arm);
            this.assign(&results, &source[arm].yields);
        });
        self.define_from(&data.results, &results);
    }

    pub(super) fn counted_loop(&mut self, inst: Inst, data: &InstData, body: Region) {
        let (source, escape) = (self.source, self.loops.escape(inst));
        let (params, yields) = (&source[body].params, &source[body].yields);
        let variables = self.variables_for(params);
        let (counter, carried) = (variables[0][0], &variables[1..]);
        let [start, mut end] = [0, 1].map(|position| self.get(data.operands[position]));
        if escape == Escape::Skip {
            let faulted = self.has_faulted();
            end = self.select(faulted, start, end);
        }
        self.store(counter, start);
        self.assign(carried, &data.operands[3..]);
        self.repeat(self.loops.unrolls(inst), |this| {
            this.define_from(params, &variables);
            let count = this.get(params[0]);
            let done = this.binary(Binary::GreaterEqual, count, end);
            this.exit_if(done, Statement::Break);
            this.break_after_fault(escape);
            this.region(body);
            this.assign(carried, &yields[1..]);
            this.break_on(yields[0]);
            let next = this.binary_with(Binary::Add, count, 1);
            this.store(counter, next);
        });
        self.define_from(&data.results, carried);
    }

    pub(super) fn open_loop(&mut self, inst: Inst, data: &InstData, header: Region, body: Region) {
        let (source, escape) = (self.source, self.loops.escape(inst));
        let carried = self.variables_for(&source[header].params);
        self.assign(&carried, &data.operands);
        self.repeat(false, |this| {
            this.define_from(&source[header].params, &carried);
            this.region(header);
            this.break_on(source[header].yields[0]);
            this.break_after_fault(escape);
            this.region(body);
            this.assign(&carried, &source[body].yields);
        });
        self.define_from(&data.results, &carried);
    }

    pub(super) fn barrier(&mut self) {
        // What a faulted work-item publishes may make others fault, so its own fault goes first.
        self.report_fault();
        let mut ordered = Barrier::WORK_GROUP;
        ordered.set(Barrier::STORAGE, self.core.usage.buffers.iter().any(|buffer| buffer.writes));
        self.push(Statement::ControlBarrier(ordered));
    }
}
