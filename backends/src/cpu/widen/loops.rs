//! Loops. A uniform one stays as it is. A divergent one runs under a mask, for as long as any lane
//! needs it.
//!
//! Only the values that outlive a divergent loop are blended. Each active lane puts those *aside*
//! where it may leave, and what an idle lane goes on computing is ignored.

use trilby_ir::{
    BinaryOp, CompareOp, Control, ForLoop, Inst, InstData, LoopRange, Op, Scalar, Value, WhileLoop,
};

use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::graph::Block;
use crate::cpu::vir;

/// What a loop has at the start of an iteration.
#[derive(Clone)]
pub(super) struct State {
    /// The parameters of its first region.
    pub(super) params: Vec<Wide>,
    /// The lanes that are still in it, if it diverges.
    pub(super) active: Option<Wide>,
    /// If so, what each lane has last put aside for each result that is used.
    pub(super) aside: Vec<Wide>,
    /// The iterations that must still pass before it may be compacted, if it may.
    pub(super) patience: Option<Wide>,
}

impl State {
    pub(super) fn flattened(&self) -> Vec<Wide> {
        [&self.params, self.active.as_slice(), &self.aside, self.patience.as_slice()].concat()
    }

    /// The reverse of [`State::flattened`], for a state like this one.
    pub(super) fn with(&self, values: &[Wide]) -> State {
        let (params, rest) = values.split_at(self.params.len());
        let (active, rest) = rest.split_at(self.active.as_slice().len());
        let (aside, patience) = rest.split_at(self.aside.len());
        let [active, patience] = [active, patience].map(|it| it.first().copied());
        State { params: params.into(), active, aside: aside.into(), patience }
    }
}

/// A loop while it is being built.
pub(super) struct Loop {
    pub(super) inst: Inst,
    /// The positions of the results that are used.
    pub(super) positions: Vec<usize>,
    /// It takes those results.
    pub(super) exit: Block,
    /// Where the state goes once at most so many lanes are left, if there is such a place.
    pub(super) remainder: Option<(Block, u32)>,
}

impl Widener<'_> {
    pub(super) fn repeat(&mut self, inst: Inst) {
        let (function, data) = (self.function, &self.function[inst]);
        let positions: Vec<usize> =
            (0..data.results.len()).filter(|&at| self.used.contains(data.results[at])).collect();
        let (exit, results) = (self.builder.block(), pick(&data.results, &positions));
        let mut this_loop = Loop { inst, positions, exit, remainder: None };
        let (control, diverges) = (function.as_control(data), self.uniformity.diverges(inst));
        let (entry, start, first) = match &control {
            Some(Control::For(it)) => (&it.carried.entry, Some(it.range.start), it.body),
            Some(Control::While(it)) => (&it.carried.entry, None, it.header),
            _ => unreachable!("it is a loop"),
        };
        let aside = self.pass(&pick(entry, &this_loop.positions), &results);
        let given = self.builder.params_like(exit, &aside);
        let mut state = State {
            params: self.pass(&[start.as_slice(), entry].concat(), &function[first].params),
            active: diverges.then(|| self.active()),
            aside: if diverges { aside } else { Vec::new() },
            patience: None,
        };
        if let Some(Control::For(counted)) = &control {
            self.enter_range(&this_loop, &mut state, counted);
        }
        match self.version.remainders.get(&inst) {
            Some(&remainder) => self.iterate_with_remainder(&mut this_loop, state, remainder),
            None => self.iterate(&this_loop, &state),
        }
        self.builder.switch_to(exit);
        self.receive(&results, &given);
    }

    /// Leaves a counted loop that has no iterations.
    fn enter_range(&mut self, this_loop: &Loop, state: &mut State, counted: &ForLoop) {
        let LoopRange { start, end, .. } = counted.range;
        if self.uniformity.is_guarded(this_loop.inst) {
            [start, end].into_iter().for_each(|bound| self.require_no_wrap(bound));
        }
        if counted.range.trip_count(self.function).is_none_or(|count| count == 0) {
            let start = self.get(start);
            let has_iterations = self.is_below(state, &start, end);
            match state.active {
                // What is aside is already what the loop starts with.
                Some(_) => self.narrow_to(this_loop, state, &[has_iterations]),
                None => {
                    self.leave_unless(this_loop, state, &[has_iterations], &counted.carried.entry)
                }
            }
        }
    }

    /// The iterations of a loop, from one that some lane needs.
    pub(super) fn iterate(&mut self, this_loop: &Loop, entry: &State) {
        let (header, params) = self.builder.enter_loop(&entry.flattened());
        let mut state = entry.with(&params);
        match self.function.as_control(&self.function[this_loop.inst]) {
            Some(Control::For(it)) => self.counted_iteration(this_loop, &mut state, &it),
            Some(Control::While(it)) => self.tested_iteration(this_loop, &mut state, &it),
            _ => unreachable!("it is a loop"),
        }
        self.builder.jump(header, &state.flattened());
    }

    fn tested_iteration(&mut self, this_loop: &Loop, state: &mut State, tested: &WhileLoop) {
        let WhileLoop { header, body, stop, ref carried } = *tested;
        self.receive(&carried.params, &state.params);
        self.region_under(state.active, header);
        let goes_on = self.opposite(stop);
        self.leave_unless(this_loop, state, &[goes_on], &carried.params);
        self.region_under(state.active, body);
        state.params = self.pass(&carried.next, &carried.params);
    }

    fn counted_iteration(&mut self, this_loop: &Loop, state: &mut State, counted: &ForLoop) {
        let ForLoop { range: LoopRange { end, .. }, counter, body, stop, ref carried } = *counted;
        self.receive(&self.function[body].params, &state.params);
        self.region_under(state.active, body);

        let current = self.pass(&[counter], &[counter])[0];
        let following = self.builder.with(BinaryOp::Add, self.function.scalar(counter), current, 1);
        let going_on: Vec<Value> =
            carried.next.iter().map(|&value| self.unless_stopped(value, stop)).collect();
        state.params = [vec![following], self.pass(&going_on, &carried.params)].concat();
        let mut conditions = vec![self.is_below(state, &self.received(counter, following), end)];
        if counted.may_stop_early(self.function) {
            conditions.insert(0, self.opposite(stop));
        }
        self.leave_unless(this_loop, state, &conditions, &carried.next);
    }

    fn opposite(&mut self, condition: Value) -> Wide {
        let condition = self.operands(&[condition])[0];
        self.builder.not(condition)
    }

    /// What `value` is in a lane that does not `stop`. A search picks its result only as it leaves.
    fn unless_stopped(&self, value: Value, stop: Value) -> Value {
        match self.function.producer(value) {
            // A barrier may stand between the choice and the end of the iteration. And a compacted gang
            // has only the values that the loop uses, which the arms of a hoisted select are not.
            Some(InstData { op: Op::Select, operands, .. })
                if operands[0] == stop
                    && !self.plan.cooperates
                    && self.gang.positions.is_none()
                    && self.uniformity.get(value).stride().is_none() =>
            {
                operands[2]
            }
            _ => value,
        }
    }

    fn is_below(&mut self, state: &State, counter: &Lanes, end: Value) -> Wide {
        let (ty, end) = (self.function.scalar(end), self.get(end));
        let [counter, end] = [counter, &end].map(|bound| match state.active {
            Some(_) => self.operand(bound),
            None => self.first(bound),
        });
        self.builder.compare(CompareOp::Lt, ty, counter, end)
    }

    /// A lane goes on if all `conditions` hold. Any other leaves with `carried`.
    fn leave_unless(
        &mut self,
        this_loop: &Loop,
        state: &mut State,
        conditions: &[Wide],
        carried: &[Value],
    ) {
        let results = pick(&self.function[this_loop.inst].results, &this_loop.positions);
        let given = self.pass(&pick(carried, &this_loop.positions), &results);
        let Some(active) = state.active else {
            return conditions
                .iter()
                .for_each(|&it| self.builder.go_on_if(it, this_loop.exit, &given));
        };
        for (aside, given) in state.aside.iter_mut().zip(given) {
            *aside = self.builder.select(active, given, *aside);
        }
        self.narrow_to(this_loop, state, conditions);
    }

    /// Keeps the lanes in which all `conditions` hold, and leaves the loop if there are none.
    fn narrow_to(&mut self, this_loop: &Loop, state: &mut State, conditions: &[Wide]) {
        let mut staying = state.active.expect("the loop diverges");
        for condition in conditions.iter().flat_map(|&it| self.conjuncts(it)).collect::<Vec<_>>() {
            match self.builder.ty(condition).is_vector() {
                true => staying = self.builder.combine(BinaryOp::And, condition, staying),
                false => self.builder.go_on_if(condition, this_loop.exit, &state.aside),
            }
        }
        state.active = Some(staying);
        match this_loop.remainder {
            Some((remainder, lanes)) => self.leave_if_few(state, remainder, lanes),
            None => {
                let has_lanes = self.builder.any(staying);
                self.builder.go_on_if(has_lanes, this_loop.exit, &state.aside);
            }
        }
    }

    /// Conditions that all hold just where `condition` does. One that is the same in all lanes comes
    /// as a scalar, so that a branch can test it.
    fn conjuncts(&self, condition: Wide) -> Vec<Wide> {
        let scalar = |x| match self.builder.graph.source(x) {
            Some((vir::Op::Splat, &[scalar])) => Some(scalar),
            _ => None,
        };
        match self.builder.graph.source(condition) {
            Some((vir::Op::Binary(BinaryOp::And, Scalar::Bool), &[a, b]))
                if let Some(b) = scalar(b) =>
            {
                vec![b, a]
            }
            _ => vec![condition],
        }
    }
}

pub(super) fn pick(values: &[Value], positions: &[usize]) -> Vec<Value> {
    positions.iter().map(|&at| values[at]).collect()
}
