//! Branches and loops by their named parts, and the constructors that match.
//!
//! An instruction keeps its operands in one list, and a region its parameters and its yields, so
//! that a pass which only renames values need know no operation. This module knows which position
//! means what. Its views are copies, so a pass may go on emitting code while it holds one.

use smallvec::SmallVec;

use crate::{Cursor, Function, Inst, InstData, LoopRange, Op, Region, Substitution, Value, Values};

/// The parts of an [`Op::If`].
#[derive(Clone, Copy, Debug)]
pub struct Branch {
    /// Chooses the arm.
    pub condition: Value,
    /// Runs if the condition is true.
    pub then: Region,
    /// Runs if it is false.
    pub otherwise: Region,
}

impl Branch {
    /// Each arm, with the value that the condition has in it.
    pub fn arms(self) -> [(Region, bool); 2] {
        [(self.then, true), (self.otherwise, false)]
    }
}

/// The loop-carried values of a loop. The four lists have one length.
#[derive(Clone, Debug, Default)]
pub struct Carried {
    /// What they are before the first iteration.
    pub entry: Values,
    /// What an iteration sees.
    pub params: Values,
    /// What an iteration leaves for the next.
    pub next: Values,
    /// What they are after the loop.
    pub results: Values,
}

/// The parts of an [`Op::For`].
#[derive(Clone, Debug)]
pub struct ForLoop {
    /// The numbers that it visits.
    pub range: LoopRange,
    /// The induction variable: the number that an iteration visits.
    pub counter: Value,
    /// Runs once for each number.
    pub body: Region,
    /// Whether the iteration that has just run is the last, though numbers are left.
    pub stop: Value,
    /// What passes from one iteration to the next.
    pub carried: Carried,
}

impl ForLoop {
    /// Whether it may end before its range does.
    pub fn may_stop_early(&self, function: &Function) -> bool {
        function.as_int(self.stop) != Some(0)
    }
}

/// The parts of an [`Op::While`].
#[derive(Clone, Debug)]
pub struct WhileLoop {
    /// Runs first in each iteration, and computes `stop`.
    pub header: Region,
    /// Runs unless `stop`.
    pub body: Region,
    /// Whether the loop ends before its body.
    pub stop: Value,
    /// What passes from one iteration to the next.
    pub carried: Carried,
}

/// What a [`ForLoop`] and a [`WhileLoop`] have in common.
#[derive(Clone, Debug)]
pub struct Loop {
    /// The region that has the carried parameters.
    pub first: Region,
    /// The region that yields their next values. In a `For` it is `first`.
    pub last: Region,
    /// Whether to leave the loop.
    pub stop: Value,
    /// What passes from one iteration to the next.
    pub carried: Carried,
}

/// The parts of an [`Op::Parallel`].
#[derive(Clone, Debug)]
pub struct ParallelNest {
    /// The range and the counter of each loop, outermost first.
    pub loops: SmallVec<[(LoopRange, Value); 3]>,
    /// What one work-item runs.
    pub body: Region,
}

/// An instruction that holds regions.
#[derive(Clone, Debug)]
pub enum Control {
    /// A branch.
    If(Branch),
    /// A counted loop.
    For(ForLoop),
    /// A loop with a test.
    While(WhileLoop),
    /// A nest of `#[parallel]` loops.
    Parallel(ParallelNest),
}

/// How one iteration of a `For` ends.
#[derive(Clone, Debug)]
pub struct Iteration {
    /// Whether it is the last.
    pub stop: Value,
    /// The carried values that it leaves.
    pub next: Values,
}

impl InstData {
    /// Its parts, if it is an `If`.
    pub fn as_branch(&self) -> Option<Branch> {
        let Op::If { then, otherwise } = self.op else { return None };
        Some(Branch { condition: self.operands[0], then, otherwise })
    }

    /// The operands that it reads itself: all but those which start a loop's carried values.
    pub fn own_operands(&self) -> &[Value] {
        match self.op {
            Op::For { .. } => &self.operands[..LoopRange::OPERANDS],
            Op::While { .. } => &[],
            _ => &self.operands,
        }
    }
}

impl Function {
    /// The parts of `inst`, if it holds regions.
    pub fn as_control(&self, inst: &InstData) -> Option<Control> {
        match inst.op {
            Op::If { .. } => inst.as_branch().map(Control::If),
            Op::For { .. } => self.as_for(inst).map(Control::For),
            Op::While { .. } => self.as_while(inst).map(Control::While),
            _ => self.as_parallel(inst).map(Control::Parallel),
        }
    }

    /// The parts of `inst`, if it is a `For`.
    pub fn as_for(&self, inst: &InstData) -> Option<ForLoop> {
        let Op::For { body, .. } = inst.op else { return None };
        let Loop { stop, carried, .. } = self.as_loop(inst)?;
        let range = inst.ranges().next()?;
        Some(ForLoop { range, counter: self[body].params[0], body, stop, carried })
    }

    /// The parts of `inst`, if it is a `While`.
    pub fn as_while(&self, inst: &InstData) -> Option<WhileLoop> {
        let Op::While { header, body } = inst.op else { return None };
        let Loop { stop, carried, .. } = self.as_loop(inst)?;
        Some(WhileLoop { header, body, stop, carried })
    }

    /// The parts of `inst`, if it is a `For` or a `While`.
    pub fn as_loop(&self, inst: &InstData) -> Option<Loop> {
        // A `For` has its counter before the carried parameters, and `stop` before the next values.
        let (first, last, before) = match inst.op {
            Op::For { body, .. } => (body, body, 1),
            Op::While { header, body } => (header, body, 0),
            _ => return None,
        };
        let carried = Carried {
            entry: inst.operands[inst.own_operands().len()..].into(),
            params: self[first].params[before..].into(),
            next: self[last].yields[before..].into(),
            results: inst.results.clone(),
        };
        Some(Loop { first, last, stop: self[first].yields[0], carried })
    }

    /// Replaces the condition on which the loop `inst` stops.
    pub fn set_stop(&mut self, inst: Inst, stop: Value) {
        let first = self.as_loop(&self[inst]).expect("the instruction is a loop").first;
        self[first].yields[0] = stop;
    }

    /// The parts of `inst`, if it is a `Parallel`.
    pub fn as_parallel(&self, inst: &InstData) -> Option<ParallelNest> {
        let Op::Parallel { body, .. } = inst.op else { return None };
        let loops = inst.ranges().zip(self[body].params.iter().copied()).collect();
        Some(ParallelNest { loops, body })
    }
}

impl Cursor<'_> {
    /// A `For`. `body` takes the counter and the carried values.
    pub fn for_loop(
        &mut self,
        range: LoopRange,
        entry: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Iteration,
    ) -> Values {
        let types = self.types(&[&[range.start], entry].concat());
        let body = self.region(&types, |cursor, params| {
            let Iteration { stop, next } = body(cursor, params[0], &params[1..]);
            [stop].into_iter().chain(next).collect()
        });
        self.emit(Op::For { count: range.count, body }, &[&range.bounds(), entry].concat())
    }

    /// A `While`. `header` takes the carried values and gives whether to stop. `body` takes them
    /// too, and gives the next ones.
    pub fn while_loop(
        &mut self,
        entry: &[Value],
        header: impl FnOnce(&mut Self, &[Value]) -> Value,
        body: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Values {
        let types = self.types(entry);
        let header = self.region(&types, |cursor, params| [header(cursor, params)][..].into());
        let params = self[header].params.clone();
        let body = self.region(&[], |cursor, _| body(cursor, &params));
        self.emit(Op::While { header, body }, entry)
    }

    /// Gives the loop `inst` one more carried value, and returns what that is after the loop. `next`
    /// runs at the end of an iteration, and takes the value that the iteration saw.
    pub fn carry(
        &mut self,
        inst: Inst,
        entry: Value,
        next: impl FnOnce(&mut Self, Value) -> Value,
    ) -> Value {
        let Loop { first, last, .. } =
            self.as_loop(&self[inst]).expect("the instruction is a loop");
        let ty = self.ty(entry).clone();
        let param = self.add_param(first, ty.clone());
        let next = self.within(last, |cursor| next(cursor, param));
        self[last].yields.push(next);
        self[inst].operands.push(entry);
        self.add_result(inst, ty)
    }

    /// Appends a copy of one iteration of `original`, run on this counter and these carried
    /// values. `copies` is scratch space, as for [`Cursor::duplicate`].
    pub fn duplicate_iteration(
        &mut self,
        original: &ForLoop,
        counter: Value,
        carried: &[Value],
        copies: &mut Substitution,
    ) -> Iteration {
        let mut next = self.duplicate(original.body, &[&[counter], carried].concat(), copies);
        Iteration { stop: next.remove(0), next }
    }
}
