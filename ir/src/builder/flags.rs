//! Finds the exits that need no flag, and reads or drops the flags of the others.

use super::State;
use crate::{Branch, Constant, Inst, Op, Region, Scalar, Value, Values, rewrite, ssa};

impl State {
    /// If `inst` is `if condition { break }` for the loop of `stop`: the condition, and the region
    /// that holds the rest of the iteration.
    pub(super) fn exit_test(&self, inst: Inst, stop: Value) -> Option<(Value, Region)> {
        let function = &self.function;
        let Branch { condition, then, otherwise } = function[inst].as_branch()?;
        // A plain `break` sets the loop's two flags, and does nothing else.
        let [skip, last] = function[then].insts[..] else { return None };
        let sets = |inst: Inst| function[inst].as_store().map(|store| store.base);
        let plain =
            sets(last) == Some(stop) && sets(skip).is_some() && function[inst].results.is_empty();
        plain.then_some((condition, otherwise))
    }

    /// The exit test of an iteration, if what comes before it assigns to no variable from outside.
    pub(super) fn leading_test(&self, iteration: Region, stop: Value) -> Option<(Value, Region)> {
        let function = &self.function;
        let last = *function[iteration].insts.last()?;
        let before = function.walk(iteration).take_while(|&inst| inst != last);
        self.exit_test(last, stop).filter(|_| self.assigned_outside(before).is_none())
    }

    /// A variable that `insts` assign to, but do not declare.
    fn assigned_outside(&self, insts: impl Iterator<Item = Inst>) -> Option<Value> {
        ssa::outer_bases(&self.function, insts, |op| matches!(op, Op::Store(_)))
            .find(|base| self.variables.contains(base))
    }

    /// The value of a loop's `stop` flag at the end of `region`.
    pub(super) fn read_flag(&mut self, region: Region, stop: Value, breaks: usize) -> Value {
        if breaks == 0 {
            return self.function.constant(Constant::zero(Scalar::Bool));
        }
        let span = self.function.span;
        self.cursor(region, span).value(Op::Load(Default::default()), &[stop])
    }

    /// Most flags are never tested. Left in, each would be a result of every branch that sets it.
    pub(super) fn drop_unread_flags(&mut self) {
        for load in self.function.insts().filter_map(|inst| inst.as_load()) {
            self.flags.remove(&load.base);
        }
        rewrite(&mut self.function, |cursor, inst| {
            let data = &cursor[inst];
            let flag = match data.op {
                Op::Private(_) => data.results[0],
                _ => data.as_store()?.base,
            };
            self.flags.contains(&flag).then(Values::new)
        });
    }
}
