//! Code sinking: computes the values in an assertion's message only once it has failed.
//!
//! ```text
//! let norm = x.sqrt();                 if !c {
//! assert!(c, "{}", norm);     ──►          let norm = x.sqrt();
//!                                          assert!(false, "{}", norm);
//!                                      }
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{Check, Cursor, Function, Inst, Op, Piece, Region, UnaryOp, UseCounts, Value};

use super::prune;

/// Whether `op` is an assertion that shows values.
pub(crate) fn shows_values(op: &Op) -> bool {
    matches!(op, Op::Check(Check::Assert(pieces)) if Piece::formats(pieces).next().is_some())
}

pub(crate) fn run(function: &mut Function) {
    // The values of the assertions that the launch has proved go first.
    prune::run(function);
    let uses = function.use_counts();
    let regions: Vec<Region> = function.regions().collect();
    for region in regions {
        let sunk = find(function, region, &uses);
        if !sunk.is_empty() {
            Cursor::new(function).within(region, |cursor| apply(cursor, &sunk));
        }
    }
}

/// For each instruction of `region` that can sink, the assertion that it serves.
fn find(function: &Function, region: Region, uses: &UseCounts) -> FxHashMap<Inst, Inst> {
    let (mut sunk, mut movable) = (FxHashMap::default(), FxHashMap::<Value, Inst>::default());
    let mut recent_loads = Vec::new();
    for &inst in &function[region].insts {
        let data = &function[inst];
        match (&data.op, &data.results[..]) {
            (op, _) if shows_values(op) => {
                let (mut pending, mut seen) = (data.operands[1..].to_vec(), FxHashMap::default());
                while let Some(value) = pending.pop() {
                    let count = seen.entry(value).and_modify(|count| *count += 1).or_insert(1);
                    if let Some(&producer) = movable.get(&value).filter(|_| *count == uses[value]) {
                        sunk.insert(producer, inst);
                        pending.extend(&function[producer].operands);
                    }
                }
            }
            (Op::Check(_), _) => {}
            // A wide load stays beside the `Extract`s that take it apart.
            (Op::Extract(_), _) => {}
            (Op::Load(_), &[result]) => {
                movable.insert(result, inst);
                recent_loads.push(result);
            }
            (op, &[result]) if op.is_pure() => _ = movable.insert(result, inst),
            // Anything else may change what those loads would read.
            _ => recent_loads.drain(..).for_each(|load| _ = movable.remove(&load)),
        }
    }
    sunk
}

fn apply(cursor: &mut Cursor, sunk: &FxHashMap<Inst, Inst>) {
    let mut held = FxHashMap::<Inst, Vec<Inst>>::default();
    for inst in cursor.take_insts() {
        if let Some(&assertion) = sunk.get(&inst) {
            held.entry(assertion).or_default().push(inst);
        } else if let Some(code) = held.remove(&inst) {
            cursor.span = cursor[inst].span;
            let never = cursor.constant(false);
            let condition = std::mem::replace(&mut cursor[inst].operands[0], never);
            let fails = cursor.unary(UnaryOp::Not, condition);
            cursor.when(fails, |cursor| {
                code.into_iter().chain([inst]).for_each(|inst| cursor.keep(inst));
            });
        } else {
            cursor.keep(inst);
        }
    }
}
