//! The code that adds an entry to the log.

use trilby_ir::{
    Access, AtomicOp, Axis, BinaryOp, Builtin, CompareOp, Cursor, Lens, Op, Scalar, UnaryOp, Value,
    Values,
};

use crate::gpu::log::{FAULT_RANK, List, Log};

#[derive(Clone, Copy)]
pub(super) struct Reporter {
    /// The hidden parameter.
    pub(super) log: Value,
    pub(super) layout: Log,
}

impl Reporter {
    /// Enters a fault, if it outranks those that are there.
    ///
    /// The lowest work-item ranks highest, so that a fault reads the same in every run. But past a
    /// barrier one fault may be the effect of another, so there the first in time wins.
    pub(super) fn fault(
        self,
        cursor: &mut Cursor,
        (site, named): (Value, Option<[Value; 3]>),
        operands: &[Values],
        has_barriers: bool,
    ) {
        let rank = if has_barriers { cursor.constant(1u32) } else { rank(cursor) };
        let before = atomic(cursor, AtomicOp::Max, self.log, FAULT_RANK, rank);
        let outranks = cursor.compare(CompareOp::Gt, rank, before);
        cursor.when(outranks, |cursor| {
            self.enter(cursor, self.layout.faults, (site, named), operands)
        });
    }

    pub(super) fn print(self, cursor: &mut Cursor, site: u32, operands: &[Value]) {
        let lines = self.layout.lines;
        // Looking first keeps the count from wrapping.
        let offered = atomic_load(cursor, self.log, lines.counter);
        let is_open = cursor.compare_int(CompareOp::Le, offered, lines.capacity.into());
        cursor.when(is_open, |cursor| {
            let operands: Vec<_> = operands.iter().map(|&operand| words(cursor, operand)).collect();
            let site = cursor.constant(site);
            self.enter(cursor, lines, (site, None), &operands);
        });
    }

    /// Adds an entry to `list`, if it has room. It is of the `named` work-item, or else of the thread's own.
    fn enter(
        self,
        cursor: &mut Cursor,
        list: List,
        (site, named): (Value, Option<[Value; 3]>),
        operands: &[Values],
    ) {
        let one = cursor.constant(1u32);
        let position = atomic(cursor, AtomicOp::Add, self.log, list.counter, one);
        let fits = cursor.compare_int(CompareOp::Lt, position, list.capacity.into());
        cursor.when(fits, |cursor| {
            let mut entry = vec![Some(site)];
            let own = || [Axis::X, Axis::Y, Axis::Z].map(|it| context(cursor, Builtin::Item, it));
            entry.extend(named.unwrap_or_else(own).map(Some));
            entry.extend(operands.iter().flat_map(|words| [0, 1].map(|at| words.get(at).copied())));
            let position = cursor.cast(position, Scalar::I32);
            let before = cursor.binary_int(BinaryOp::Mul, position, list.stride.into());
            for (offset, word) in (list.start..).zip(entry) {
                let Some(word) = word else { continue };
                let index = cursor.binary_int(BinaryOp::Add, before, offset.into());
                // With atomics alone, a shader sees the log through one variable.
                let store = Op::Atomic(AtomicOp::Swap, Access::indexed(Lens::Elements, 1));
                cursor.emit(store, &[self.log, index, word]);
            }
        });
    }
}

/// A number above 0 that falls as the work-item's position in the range rises.
fn rank(cursor: &mut Cursor) -> Value {
    let mut position = context(cursor, Builtin::Item, Axis::Z);
    for axis in [Axis::Y, Axis::X] {
        let [item, range] = [Builtin::Item, Builtin::Range].map(|fact| context(cursor, fact, axis));
        position = cursor.binary(BinaryOp::Mul, position, range);
        position = cursor.binary(BinaryOp::Add, position, item);
    }
    let reversed = cursor.unary(UnaryOp::Not, position);
    cursor.binary_int(BinaryOp::Max, reversed, 1)
}

pub(super) fn context(cursor: &mut Cursor, builtin: Builtin, axis: Axis) -> Value {
    let fact = cursor.value(Op::Context(builtin, axis), &[]);
    cursor.cast(fact, Scalar::U32)
}

fn atomic(cursor: &mut Cursor, op: AtomicOp, buffer: Value, index: u32, operand: Value) -> Value {
    let index = cursor.constant(index as i32);
    cursor.value(Op::Atomic(op, Access::indexed(Lens::Elements, 1)), &[buffer, index, operand])
}

/// A word that others change meanwhile. A code generator makes a load of an update that changes nothing.
pub(super) fn atomic_load(cursor: &mut Cursor, buffer: Value, index: u32) -> Value {
    let nothing = cursor.constant(0u32);
    atomic(cursor, AtomicOp::Or, buffer, index, nothing)
}

/// The bits of a scalar as `u32`s, the low one first.
pub(super) fn words(cursor: &mut Cursor, mut scalar: Value) -> Values {
    let ty = cursor.scalar(scalar);
    if ty.is_float() {
        scalar = cursor.value(Op::Bitcast(ty.unsigned()), &[scalar]);
    }
    let high = (ty.size() == 8).then(|| cursor.binary_int(BinaryOp::Shr, scalar, 32));
    [scalar].into_iter().chain(high).map(|part| cursor.cast(part, Scalar::U32)).collect()
}
