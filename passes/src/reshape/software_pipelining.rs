//! Software pipelining: starts a loop's divisions and square roots a turn before they are needed.
//!
//! In a short loop, all that follows such an operation waits for it in the processor's queue, until
//! the queue is full and the divider idles. Here each is computed in one turn and carried to the
//! next, and its operand a turn earlier still. The cheap work that leads up to it is repeated where
//! a later stage needs that too. Past the end, the last turn is done again, so nothing is loaded
//! that the loop would not load.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    Axis, BinaryOp, CompareOp, Cursor, Function, Inst, InstData, Op, Region, UnaryOp, Value, Values,
};

use crate::analysis::uniformity::{Scope, Uniformity, UniformityInfo};
use crate::transform::tidy;

/// A longer body has other work to do meanwhile.
const MAX_OPERATIONS: usize = 48;

/// Results that are computed ahead. More would not stay in registers.
const MAX_STAGES: usize = 4;

/// `core` has been lowered.
pub fn pipeline_loops(core: &mut Function) {
    let uniformity = UniformityInfo::of(core, Scope::Gang(Axis::X));
    let plan = |inst: Inst| match core[inst].op {
        Op::For { body, .. } if !uniformity.diverges(inst) => {
            Some((inst, body, queue(core, &uniformity, body)?))
        }
        _ => None,
    };
    let loops: Vec<_> = core.walk(core.body()).filter_map(plan).collect();
    if loops.is_empty() {
        return;
    }
    let mut cursor = Cursor::new(core);
    for (inst, body, queue) in loops {
        // The instruction keeps its results, as a branch that is always taken and so folds away.
        let original = cursor[inst].clone();
        cursor.span = original.span;
        let arm = cursor.region(&[], |cursor, _| {
            let (start, end) = (original.operands[0], original.operands[1]);
            let has_turns = cursor.compare(CompareOp::Lt, start, end);
            cursor.branch(has_turns, |cursor, has_turns| {
                if !has_turns {
                    return original.operands[3..].into();
                }
                let last = cursor.binary_int(BinaryOp::Sub, end, 1);
                Pipeline { original: &original, body, queue: &queue, last }.emit(cursor)
            })
        });
        let never = cursor.region(&[], |_, _| original.operands[3..].into());
        let always = cursor.constant(true);
        (cursor[inst].op, cursor[inst].operands) =
            (Op::If { then: arm, otherwise: never }, [always][..].into());
    }
    tidy(core);
}

/// What the loop is to carry: each staged result, for this turn and so many turns ahead.
fn queue(
    function: &Function,
    uniformity: &UniformityInfo,
    body: Region,
) -> Option<Vec<(Value, usize)>> {
    let (region, insts) =
        (&function[body], function[body].insts.iter().map(|&inst| &function[inst]));
    let is_plain = |inst: &InstData| !inst.op.has_effect() && inst.op.regions().is_empty();
    (region.insts.len() <= MAX_OPERATIONS
        && function.as_int(region.yields[0]) == Some(0)
        && insts.clone().all(is_plain))
    .then_some(())?;

    let mut from_last_turn: FxHashSet<Value> = region.params[1..].iter().copied().collect();
    for inst in insts.clone() {
        if inst.operands.iter().any(|operand| from_last_turn.contains(operand)) {
            from_last_turn.insert(inst.results[0]);
        }
    }
    let (mut queue, mut staged) = (Vec::new(), FxHashSet::default());
    let mut wanted_ahead: FxHashMap<Value, usize> = FxHashMap::default();
    for inst in insts.rev() {
        let result = inst.results[0];
        if matches!(inst.op, Op::Binary(BinaryOp::Div) | Op::Unary(UnaryOp::Sqrt))
            && function.scalar(result).is_float()
            && uniformity.get(result) == Uniformity::Varying
            && !from_last_turn.contains(&result)
        {
            staged.extend([result, inst.operands[inst.operands.len() - 1]]);
        }
        let mut ahead = wanted_ahead.get(&result).copied().unwrap_or(0);
        if staged.contains(&result) && !uniformity.is_uniform(result) {
            ahead += 1;
            queue.extend((0..ahead).map(|turn| (result, turn)));
        }
        for &operand in &inst.operands {
            let wanted = wanted_ahead.entry(operand).or_default();
            *wanted = ahead.max(*wanted);
        }
    }
    let stages = queue.iter().filter(|entry| entry.1 == 0).count();
    (1..=MAX_STAGES).contains(&stages).then_some(queue)
}

/// A loop that has at least one turn.
struct Pipeline<'a> {
    original: &'a InstData,
    body: Region,
    queue: &'a [(Value, usize)],
    last: Value,
}

impl Pipeline<'_> {
    fn emit(&self, cursor: &mut Cursor) -> Values {
        let (bounds, entry) = self.original.operands.split_at(3);
        let turns = self.turns(cursor, &[&bounds[..1], entry].concat(), &[]);
        let queued = self.queue.iter().map(|&(value, turn)| turns[turn][&value]);
        let carried: Vec<Value> = entry.iter().copied().chain(queued).collect();
        let results = cursor.repeat(bounds[0], bounds[1], &carried, |cursor, counter, carried| {
            let (own, queued) = carried.split_at(entry.len());
            let turns = self.turns(cursor, &[&[counter], own].concat(), queued);
            let next = cursor[self.body].yields[1..].iter().map(|&value| copy_of(&turns[0], value));
            next.chain(self.queue.iter().map(|&(value, turn)| turns[turn + 1][&value])).collect()
        });
        results[..entry.len()].into()
    }

    /// Copies of the body for the turn that has `arguments`, and for those after it. They take
    /// what is `queued` as it is. Most of each copy is unused, and is pruned.
    fn turns(
        &self,
        cursor: &mut Cursor,
        arguments: &[Value],
        queued: &[Value],
    ) -> Vec<FxHashMap<Value, Value>> {
        let body = cursor[self.body].clone();
        let mut counter = arguments[0];
        let turn = |turn: usize| {
            let mut copies: FxHashMap<Value, Value> =
                body.params.iter().copied().zip(arguments.iter().copied()).collect();
            copies.insert(body.params[0], counter);
            copies.extend(
                self.queue
                    .iter()
                    .zip(queued)
                    .filter(|(entry, _)| entry.1 == turn)
                    .map(|(entry, &value)| (entry.0, value)),
            );
            for &inst in &body.insts {
                let InstData { op, mut operands, results, span } = cursor[inst].clone();
                operands.iter_mut().for_each(|operand| *operand = copy_of(&copies, *operand));
                cursor.span = span;
                copies.entry(results[0]).or_insert_with(|| cursor.value(op, &operands));
            }
            let next = cursor.binary_int(BinaryOp::Add, counter, 1);
            counter = cursor.binary(BinaryOp::Min, next, self.last);
            copies
        };
        (0..=MAX_STAGES).map(turn).collect()
    }
}

/// A value from outside the loop stands for itself.
fn copy_of(copies: &FxHashMap<Value, Value>, value: Value) -> Value {
    copies.get(&value).copied().unwrap_or(value)
}
