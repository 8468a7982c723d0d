//! Which integers are *positions*: made from ids, arguments and counters, with no bit moved down.
//!
//! One short shift of a position cannot swap bytes, so it need not be hidden. The driver may then
//! prove and fold the indices that come of it, such as `(kc.local_x + 128) / 16`.

use rustc_hash::FxHashSet;
use trilby_ir::BinaryOp::{Add, Max, Min, Mul, Shl, Sub};
use trilby_ir::{Function, Op, Value, Values};

pub(super) fn of(function: &Function) -> FxHashSet<Value> {
    let mut positions: FxHashSet<_> = function.params().iter().copied().collect();
    for data in function.insts() {
        let (sources, made) = match data.op {
            Op::Context(..) | Op::Lane | Op::Subgroup | Op::Length(..) => {
                (&[][..], data.results.clone())
            }
            Op::Binary(Add | Sub | Mul | Shl | Min | Max) | Op::Cast(_) => {
                (&data.operands[..], data.results.clone())
            }
            // A checked index is itself, or else its stand-in.
            Op::Select if function.as_int(data.operands[2]) == Some(0) => {
                (&data.operands[1..], data.results.clone())
            }
            _ if let Some(counted) = function.as_for(data) => {
                (data.own_operands(), Values::from_elem(counted.counter, 1))
            }
            _ => continue,
        };
        if sources.iter().all(|&from| positions.contains(&from) || function.as_int(from).is_some())
        {
            positions.extend(made);
        }
    }
    positions
}
