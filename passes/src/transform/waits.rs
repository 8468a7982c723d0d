//! Refuses busy-waiting: a loop that can end only when another work-item changes memory.
//!
//! No device promises that the other work-item runs meanwhile. It may be a lane of the same gang or
//! subgroup, which stands still until this one leaves the loop, or belong to a group that starts
//! only when this one ends.
//!
//! ```text
//! while locks.atomic_compare_exchange(i, 0, 1) != 0 {}
//! ```
//!
//! A loop is taken to make progress of its own if its test depends on a recurrence, such as a count
//! of tries or the value that a compare-exchange last saw, on a variable that it sets whatever it finds,
//! or on memory that it changes.

use rustc_hash::FxHashSet;
use trilby_ir::{
    AtomicOp, CompareOp, Diagnostic, Function, Inst, InstData, Kernel, Op, Type, UnaryOp, Value,
    WhileLoop, eval,
};

use crate::analysis::dependence::{Criterion, Dependences, Slice};
use crate::analysis::usage::contended;

const HELP: &str = "\
work-items cannot wait for each other, except at `kc.barrier()`. Use another launch, or retry an update \
that needs no lock:
let mut old = v.atomic_add(i, 0);
loop {
    let seen = v.atomic_compare_exchange(i, old, update(old));
    if seen == old { break; }
    old = seen;
}";

pub(crate) fn run(kernel: &Kernel) -> Result<(), Diagnostic> {
    let function = &kernel.function;
    let mut loops = (function.walk(function.body()))
        .filter_map(|inst| Some((inst, function.as_while(&function[inst])?)))
        .peekable();
    if loops.peek().is_none() {
        return Ok(());
    }
    let dependences = Dependences::of(function);
    let contended = contended(function);
    for (inst, whole) in loops {
        let inside = Inside { function, dependences: &dependences, inst, whole };
        if let Some(poll) = inside.awaited(&contended) {
            let name = function.origin_name(poll.base().expect("a poll is an access"));
            let message = "this loop only waits for another work-item, which may never run";
            return Err(Diagnostic::new(function[inst].span, message)
                .with_label(
                    poll.span,
                    format!("only another work-item can change what this finds in `{name}`"),
                )
                .with_help(HELP));
        }
    }
    Ok(())
}

/// One loop, and the slices that stay inside an iteration of it and pass on to the next.
struct Inside<'a> {
    function: &'a Function,
    dependences: &'a Dependences<'a>,
    inst: Inst,
    whole: WhileLoop,
}

impl Criterion for Inside<'_> {
    fn follows(&self, value: Value) -> bool {
        self.dependences.is_defined_within(value, self.inst)
    }

    fn follows_control(&self, control: Inst) -> bool {
        control != self.inst && self.dependences.is_within(control, self.inst)
    }
}

impl<'a> Inside<'a> {
    fn slice(&self, values: impl IntoIterator<Item = Value>) -> Slice {
        self.dependences.slice(values, [], self)
    }

    fn insts(&self) -> impl Iterator<Item = &'a InstData> + use<'a> {
        let (function, WhileLoop { header, body, .. }) = (self.function, &self.whole);
        function.walk(*header).chain(function.walk(*body)).map(move |inst| &function[inst])
    }

    /// The access whose result the loop waits for, if it does nothing else to end.
    fn awaited(&self, contended: &FxHashSet<Value>) -> Option<&'a InstData> {
        let test = self.slice([self.whole.stop]);
        let is_tested = |inst: &InstData| inst.results.iter().any(|r| test.values.contains(r));
        let is_poll = |inst: &InstData| {
            is_tested(inst) && inst.as_access().is_some_and(|at| contended.contains(&at.base))
        };
        let first = self.insts().find(|inst| is_poll(inst))?;
        let changes_outcome = |inst: &InstData| {
            inst.written_base().is_some_and(|base| test.values.contains(&base))
                && !(is_poll(inst) && self.is_settled(inst))
        };
        let polled: Vec<Value> =
            self.insts().filter(|inst| is_poll(inst)).flat_map(|it| &it.results).copied().collect();
        (!self.advances(&test, &polled) && !self.insts().any(changes_outcome)).then_some(first)
    }

    /// Whether `test` depends on a carried value that is computed without those `polled`, or on a number
    /// that is computed from its own last value. A flag that is so only remembers that the loop is over.
    fn advances(&self, test: &Slice, polled: &[Value]) -> bool {
        let carried = self.whole.carried.params.iter().zip(&self.whole.carried.next);
        carried.filter(|&(param, _)| test.values.contains(param)).any(|(param, &next)| {
            let inputs = self.slice([next]).values;
            !polled.iter().any(|it| inputs.contains(it))
                || (*self.function.ty(*param) != Type::BOOL && inputs.contains(param))
        })
    }

    /// Whether to repeat `atomic` changes neither memory nor the course of the loop.
    fn is_settled(&self, atomic: &InstData) -> bool {
        let (Op::Atomic(op, _), Some(access)) = (&atomic.op, atomic.as_access()) else {
            return false;
        };
        let inputs = self.slice(access.values());
        let mut reads =
            self.insts().filter(|inst| inst.as_access().is_some()).flat_map(|inst| &inst.results);
        let is_invariant = !reads.any(|read| inputs.values.contains(read))
            && !self.whole.carried.params.iter().any(|param| inputs.values.contains(param));
        let stored = access.stored.expect("an atomic stores a value");
        is_invariant
            && match op {
                AtomicOp::Add | AtomicOp::Xor => {
                    self.function.as_constant(stored).is_some_and(|by| by.bits() == 0)
                }
                // The next swap finds what this one has left, and that may end the loop.
                AtomicOp::Swap => {
                    self.outcome(self.whole.stop, atomic.results[0], stored) != Some(true)
                }
                _ => true,
            }
    }

    /// `condition`, if it is a plain test and is decided once `found` is `stored`.
    fn outcome(&self, condition: Value, found: Value, stored: Value) -> Option<bool> {
        let (function, inst) = (self.function, self.function.producer(condition)?);
        match (&inst.op, &inst.operands[..]) {
            (Op::Unary(UnaryOp::Not), &[opposite]) => {
                self.outcome(opposite, found, stored).map(|truth| !truth)
            }
            (&Op::Compare(op), &[a, b]) => {
                let [a, b] = [a, b].map(|side| if side == found { stored } else { side });
                match function.as_constant(a).zip(function.as_constant(b)) {
                    Some((a, b)) => Some(eval::compare(op, a, b)),
                    None => (a == b)
                        .then_some(matches!(op, CompareOp::Eq | CompareOp::Le | CompareOp::Ge)),
                }
            }
            _ => None,
        }
    }
}
