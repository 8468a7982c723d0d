//! Safepoint insertion: makes each long loop look at the clock now and then.
//!
//! Only a launch that has a time limit gets this. One count of the operations since the last look
//! runs through all loops, so that short loops in a long one need not look each time.
//!
//! ```text
//! while c {                while c {
//!     f();          ──►        f();
//! }                            spent += 12;
//!                              check_time(spent < PERIOD);
//!                              spent = (spent < PERIOD).select(spent, 0);
//!                          }
//! ```

use trilby_ir::{Access, BinaryOp, Check, CompareOp, Cursor, Function, Op, Scalar, ssa};

use crate::analysis::loop_nest::LoopNest;

/// The operations between two looks: well under a millisecond on any device.
const PERIOD: u64 = 1 << 17;

pub(super) fn insert(function: &mut Function) {
    let nest = LoopNest::of(function);
    let loops = nest.select(function, |summary| summary.is_long);
    let mut cursor = Cursor::new(function);
    let code = cursor.take_insts();
    let (spent, zero) = (cursor.value(Op::Private(Scalar::U32.into()), &[]), cursor.constant(0u32));
    cursor.suggest_name(spent, Some("spent".into()));
    cursor.store(Access::default(), spent, &[], zero);
    code.into_iter().for_each(|inst| cursor.keep(inst));
    for inst in loops {
        let whole = cursor.as_loop(&cursor[inst]).expect("only a loop is long");
        cursor.within(whole.last, |cursor| {
            cursor.span = cursor[inst].span;
            let work = nest.summaries[&inst].inside.work.min(PERIOD);
            let before = cursor.load(Access::default(), spent, &[]);
            let after = cursor.binary_int(BinaryOp::Add, before, work.into());
            let is_early = cursor.compare_int(CompareOp::Lt, after, PERIOD.into());
            cursor.emit(Op::Check(Check::TimeLimit), &[is_early]);
            let next = cursor.select(is_early, after, zero);
            cursor.store(Access::default(), spent, &[], next);
        });
    }
    ssa::promote(function, [spent].into_iter().collect());
}
