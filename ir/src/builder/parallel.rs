//! `#[parallel]` loops. They are built as ordinary loops, and judged once their variables are values.
//!
//! The first nest of a kernel without a context gives the work-items. If that is all that it does, it
//! becomes an [`Op::Parallel`]. If it has reduction variables or statements after it, the kernel has
//! one work-item, and an [`Op::WorkItem`] names each iteration for its faults.

use rustc_hash::FxHashSet;

use super::{Bounds, Builder, Label, State, Val};
use crate::limits::REDUCTION_VARIABLES;
use crate::reduction::Chain;
use crate::{
    BinaryOp, Cursor, Diagnostic, ForLoop, Function, Inst, Op, Scalar, Span, Type, Value, ssa,
};

/// How a variable from outside a `#[parallel]` loop may be used in it.
pub const ACCEPTED_FORMS: &str = "a number or a vector from outside may only be updated, and with one \
    operator: `s += x` or `s -= x`; `s *= x`; `s = s.min(x)`; `s = s.max(x)`; `s &= x`; `s |= x`; or \
    `s ^= x`. Read it after the loop, and keep anything else in a buffer";

impl Builder {
    /// A nest of `#[parallel]` loops, outermost first, whose iterations do not depend on each other.
    /// The first in a kernel that has no context gives the work-items. A variable from outside may
    /// only be a reduction variable in it. `continue` ends an iteration.
    #[track_caller]
    pub fn parallel<'b>(&'b self, loops: &[Bounds<'b>], body: impl FnOnce(&[Val<'b>], Label)) {
        let span = self.span();
        if !(1..=3).contains(&loops.len()) {
            self.fail("a nest has one to three `#[parallel]` loops");
            return;
        }
        let mut nest = Vec::new();
        if self.parallel_loops(loops, &mut Vec::new(), &mut nest, span, body) > 0 {
            self.fail("`break` and `return` cannot leave a `#[parallel]` loop");
        }
        self.state.borrow_mut().nests.push(nest);
    }

    /// Adds the first of `loops` to `nest`, round the others. Gives how many exits leave them.
    #[track_caller]
    fn parallel_loops<'b>(
        &'b self,
        loops: &[Bounds<'b>],
        counters: &mut Vec<Val<'b>>,
        nest: &mut Vec<Inst>,
        span: Span,
        body: impl FnOnce(&[Val<'b>], Label),
    ) -> usize {
        let Some((&bounds, inner)) = loops.split_first() else {
            return self.scope(Some(self.flag("stop")), |label| body(counters, label));
        };
        let (region, breaks, _) = self.nested(|region| {
            counters.push(self.counter(region, bounds));
            self.parallel_loops(inner, counters, nest, span, body)
        });
        let never = self.value(false).value;
        self.state.borrow_mut().function[region].yields.push(never);
        self.restore_span(span);
        self.append(Op::For { count: bounds.count, body: region }, &bounds.values);
        let state = self.state.borrow();
        nest.splice(..0, state.function[state.flow.region].insts.last().copied());
        breaks
    }
}

impl State {
    /// Marks the loops and their updates, now that `variables` have been promoted where they can be.
    pub(super) fn finish_parallel_loops(
        &mut self,
        variables: &FxHashSet<Value>,
    ) -> Result<(), Diagnostic> {
        // A loop in code that no path reaches is in no region.
        let reached: FxHashSet<Inst> = self.function.walk(self.function.body()).collect();
        self.nests.retain(|nest| reached.contains(&nest[0]));
        for &inst in self.nests.iter().flatten() {
            if let Op::For { count, .. } = &mut self.function[inst].op {
                count.parallel = true;
            }
            mark_updates(&mut self.function, inst, variables)?;
        }
        Ok(())
    }

    /// Lets the first nest of a kernel that has no context give its work-items.
    pub(super) fn finish_work_items(&mut self) {
        let function = &mut self.function;
        let top = function[function.body()].insts.clone();
        let has_context = function.params().iter().any(|&it| *function.ty(it) == Type::Context);
        let Some(nest) = self.nests.iter().find(|nest| !has_context && top.contains(&nest[0]))
        else {
            return;
        };
        let loops: Vec<ForLoop> =
            nest.iter().filter_map(|&inst| function.as_for(&function[inst])).collect();
        let (body, after) = (loops[loops.len() - 1].body, top.iter().position(|&it| it == nest[0]));
        if top.last() == Some(&nest[0]) && function[nest[0]].results.is_empty() {
            let region = function.add_region();
            let types = loops.iter().map(|it| function.ty(it.counter).clone()).collect::<Vec<_>>();
            let mut counters = crate::Substitution::default();
            for (counted, ty) in loops.iter().zip(types) {
                let counter = function.add_param(region, ty);
                counters.replace(function, &[counted.counter], &[counter]);
            }
            function[region].insts = std::mem::take(&mut function[body].insts);
            let counts = loops.iter().map(|it| crate::Count { parallel: false, ..it.range.count });
            function[nest[0]].op = Op::Parallel { counts: counts.collect(), body: region };
            function[nest[0]].operands = loops.iter().flat_map(|it| it.range.bounds()).collect();
            return counters.apply_within(function, region);
        }
        // A dump has its own.
        if function.insts().any(|inst| inst.op == Op::WorkItem) {
            return;
        }
        let mut cursor = Cursor::new(function);
        cursor.span = cursor[nest[0]].span;
        let mut item = [cursor.constant(0); 3];
        let (rest, whole) = (cursor[cursor.region].insts.clone(), cursor.region);
        let (before, following) = rest.split_at(after.map_or(0, |at| at + 1));
        cursor[whole].insts = before.into();
        cursor.emit(Op::WorkItem, &item);
        cursor[whole].insts.extend(following);
        cursor.within(body, |cursor| {
            let rest = cursor.take_insts();
            for (position, counted) in item.iter_mut().zip(loops.iter().rev()) {
                *position = iteration_number(cursor, counted);
            }
            cursor.emit(Op::WorkItem, &item);
            cursor[body].insts.extend(rest);
        });
    }
}

/// Makes each update of the loop's variables an [`Op::Reduce`], or says which is no reduction variable.
fn mark_updates(
    function: &mut Function,
    inst: Inst,
    variables: &FxHashSet<Value>,
) -> Result<(), Diagnostic> {
    let (counted, span) =
        (function.as_for(&function[inst]).expect("it is a loop"), function[inst].span);
    let refusal = |function: &Function, variable: Value, at: Option<Span>| {
        let name = function.name(variable).map_or("this variable".into(), |it| format!("`{it}`"));
        let message =
            format!("{name} is assigned in a `#[parallel]` loop, but is not only reduced there");
        let error = Diagnostic::new(at.unwrap_or(span), message).with_help(ACCEPTED_FORMS);
        if error.span == span {
            error
        } else {
            error.with_label(span, "its iterations run at once")
        }
    };
    let stores = |op: &Op| matches!(op, Op::Store(_));
    let mut in_memory = ssa::outer_bases(function, function.walk(counted.body), stores);
    if let Some(variable) = in_memory.find(|base| variables.contains(base)) {
        return Err(refusal(function, variable, None));
    }
    drop(in_memory);
    if counted.carried.params.len() > REDUCTION_VARIABLES {
        let message =
            format!("this loop passes the limit of {REDUCTION_VARIABLES} reduction variables");
        return Err(Diagnostic::new(span, message));
    }
    for (position, &variable) in counted.carried.params.iter().enumerate() {
        let chain = Chain::of(function, &counted, position);
        for (update, at) in chain.map_err(|at| refusal(function, variable, at))?.updates {
            if let Op::Binary(op) = function[update].op {
                function[update].op = Op::Reduce(op);
                function[update].operands.swap(0, at);
            }
        }
    }
    Ok(())
}

/// Computes how many iterations of `counted` come before the one in hand.
fn iteration_number(cursor: &mut Cursor, counted: &ForLoop) -> Value {
    let (range, mut number) = (counted.range, counted.counter);
    let unsigned = cursor.scalar(number).unsigned();
    if range.count.reverse {
        let highest = range.highest(cursor);
        number = cursor.binary(BinaryOp::Sub, highest, number);
    } else if cursor.as_int(range.start) != Some(0) {
        number = cursor.binary(BinaryOp::Sub, number, range.start);
    }
    if cursor.as_int(range.step) != Some(1) || unsigned.size() < Scalar::I32.size() {
        let [distance, step] = [number, range.step].map(|it| cursor.cast(it, unsigned));
        number = cursor.binary(BinaryOp::Div, distance, step);
    }
    cursor.cast(number, Scalar::I32)
}
