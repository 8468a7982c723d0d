//! Loop-invariant code motion for loads: takes them out of a counted loop that cannot change them.
//!
//! This comes after the launch has removed the checks that held such loads in place. A load is
//! only known to be in bounds if the loop has an iteration, so both go under that test:
//!
//! ```text
//! for i in a..b {              if a < b {
//!     s += v[i] * v[k];   ──►      let w = v[k];
//! }                                for i in a..b { s += v[i] * w; }
//!                              }
//! ```

use rustc_hash::FxHashSet;
use trilby_ir::{CompareOp, Cursor, ForLoop, Function, Inst, Op, Region, Substitution, Value};

use crate::analysis::cost;

pub(super) fn hoist(function: &mut Function) {
    let body = function.body();
    region(&mut Cursor::new(function), body, &mut Substitution::default());
}

/// What a region changes.
#[derive(Default)]
struct Changes {
    origins: FxHashSet<Value>,
    has_barrier: bool,
}

fn region(cursor: &mut Cursor, outer: Region, replaced: &mut Substitution) -> Changes {
    let mut changes = Changes::default();
    cursor.within(outer, |cursor| {
        for inst in cursor.take_insts() {
            replaced.apply(&mut cursor[inst].operands);
            let data = cursor[inst].clone();
            let mut moved = Vec::new();
            for inner in data.op.regions() {
                let inside = region(cursor, inner, replaced);
                if matches!(data.op, Op::For { .. }) && !inside.has_barrier {
                    moved = take_invariants(cursor, inner, &inside.origins);
                }
                changes.origins.extend(inside.origins);
                changes.has_barrier |= inside.has_barrier;
            }
            changes.has_barrier |= data.op == Op::Barrier;
            changes.origins.extend(data.written_base());
            let Some(ForLoop { range, carried, .. }) =
                cursor.as_for(&data).filter(|_| !moved.is_empty())
            else {
                cursor.keep(inst);
                continue;
            };
            cursor.span = data.span;
            let any = cursor.compare(CompareOp::Lt, range.start, range.end);
            let results = cursor.branch(any, |cursor, any| {
                if !any {
                    return carried.entry.clone();
                }
                moved.iter().for_each(|&inst| cursor.keep(inst));
                cursor.emit(data.op.clone(), &data.operands)
            });
            replaced.replace(cursor, &data.results, &results);
        }
        replaced.apply(&mut cursor[outer].yields);
    });
    changes
}

/// Removes from `body` what is the same in every iteration, if that includes a load.
fn take_invariants(function: &mut Function, body: Region, written: &FxHashSet<Value>) -> Vec<Inst> {
    let mut varying: FxHashSet<Value> = function[body].params.iter().copied().collect();
    let (moved, kept): (Vec<Inst>, Vec<Inst>) = function[body].insts.iter().partition(|&&inst| {
        let data = &function[inst];
        let may_move = match data.as_load() {
            Some(load) => !written.contains(&load.base),
            None => cost::speculation(function, data).is_some(),
        };
        let moves = may_move && !data.operands.iter().any(|operand| varying.contains(operand));
        if !moves {
            varying.extend(data.results.iter().copied());
        }
        moves
    });
    if !moved.iter().any(|&inst| matches!(function[inst].op, Op::Load(_))) {
        return Vec::new();
    }
    function[body].insts = kept;
    moved
}
