//! What lowering takes out of loops.

use trilby_ir::{Op, limits};
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::lower::{Target, lower};

use crate::{compile, kernel};

/// The loads that stay in the one loop of `body`, once no check is left.
fn loads_in_loop(body: &str) -> usize {
    let compiled =
        compile(&kernel("a: &mut Array<i32>, b: &mut Array<i32>, n: i32", body)).unwrap();
    let core = limits::with_deep_stack(|| {
        lower(&compiled.variant(&UnprovedChecks::default()), &Target::CPU)
    });
    let function = core.unwrap().function;
    let found = function.insts().find(|inst| matches!(inst.op, Op::For { .. })).unwrap();
    function
        .walk(found.op.regions()[0])
        .filter(|&inst| matches!(function[inst].op, Op::Load(_)))
        .count()
}

#[test]
fn a_load_that_never_changes_leaves_its_loop() {
    assert_eq!(loads_in_loop("for i in 0..n { a.set(i, b.get(i) * b.get(b.get(kc.x))); }"), 1);
}

#[test]
fn a_load_that_may_change_or_not_run_stays() {
    assert_eq!(loads_in_loop("for i in 0..n { a.set(i, a.get(kc.x) + 1); }"), 1);
    assert_eq!(loads_in_loop("for i in 0..n { a.set(i, b.get(kc.x)); kc.barrier(); }"), 1);
    assert_eq!(loads_in_loop("for i in 0..n { if i > 3 { a.set(i, b.get(kc.x)); } }"), 1);
}
