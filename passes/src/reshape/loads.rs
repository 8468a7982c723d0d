//! Moves loads that every turn repeats out of their loops. Inside a loop that lanes leave one by
//! one, such a load would be done lane by lane.

use rustc_hash::FxHashSet;
use trilby_ir::{CompareOp, Cursor, Function, Inst, Op, Region, Value};

use crate::analysis::cost;

/// `core` has been lowered.
pub fn hoist_loads(core: &mut Function) {
    let writes = core.insts().filter(|inst| matches!(inst.op, Op::Store(_) | Op::Atomic(..)));
    let written = writes.map(|write| write.operands[0]).collect();
    let body = core.body();
    visit(&mut Cursor::new(core), body, &written);
}

fn visit(cursor: &mut Cursor, region: Region, written: &FxHashSet<Value>) {
    cursor.within(region, |cursor| {
        for inst in cursor.take_insts() {
            cursor[inst].op.regions().into_iter().for_each(|inner| visit(cursor, inner, written));
            let moved = match cursor[inst].op {
                Op::For { body: first, .. } | Op::While { header: first, .. } => {
                    take_invariants(cursor, first, written)
                }
                _ => Vec::new(),
            };
            if moved.is_empty() || matches!(cursor[inst].op, Op::While { .. }) {
                moved.into_iter().chain([inst]).for_each(|inst| cursor.keep(inst));
            } else {
                unless_empty(cursor, inst, &moved);
            }
        }
    });
}

/// Takes from `region` what is the same in each turn, if a load is among it.
fn take_invariants(
    function: &mut Function,
    region: Region,
    written: &FxHashSet<Value>,
) -> Vec<Inst> {
    let mut changing: FxHashSet<Value> = function[region].params.iter().copied().collect();
    let mut may_load = true;
    let is_invariant = |&inst: &Inst| {
        let data = &function[inst];
        let may_move = match data.op {
            Op::Load(_) => may_load && !written.contains(&data.operands[0]),
            _ => cost::speculation(function, data).is_some(),
        };
        // A later index may have been proved from a check, in here or further in.
        may_load &= !matches!(data.op, Op::Check(_)) && data.op.regions().is_empty();
        let moves = may_move && !data.operands.iter().any(|operand| changing.contains(operand));
        if !moves {
            changing.extend(&data.results);
        }
        moves
    };
    let (moved, kept): (Vec<Inst>, Vec<Inst>) =
        function[region].insts.iter().copied().partition(is_invariant);
    if !moved.iter().any(|&inst| matches!(function[inst].op, Op::Load(_))) {
        return Vec::new();
    }
    function[region].insts = kept;
    moved
}

/// Turns the `For` into a branch that runs `moved` and then the loop, if that has any turns.
fn unless_empty(cursor: &mut Cursor, inst: Inst, moved: &[Inst]) {
    let data = cursor[inst].clone();
    cursor.span = data.span;
    let has_turns = cursor.compare(CompareOp::Lt, data.operands[0], data.operands[1]);
    let then = cursor.region(&[], |cursor, _| {
        moved.iter().for_each(|&inst| cursor.keep(inst));
        cursor.emit(data.op, &data.operands)
    });
    let otherwise = cursor.region(&[], |_, _| data.operands[3..].into());
    cursor[inst].op = Op::If { then, otherwise };
    cursor[inst].operands = [has_turns][..].into();
    cursor.keep(inst);
}
