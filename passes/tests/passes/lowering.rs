//! What lowering takes out of loops.

use trilby_ir::{Op, UnaryOp};

use crate::{core, in_loop};

/// The loads that stay in the one loop of `body`, once no check is left.
fn loads_in_loop(body: &str) -> usize {
    let function = core("a: &mut Array<i32>, b: &mut Array<i32>, n: i32", body);
    in_loop(&function).iter().filter(|op| matches!(op, Op::Load(_))).count()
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

#[test]
fn a_root_that_is_only_compared_with_a_constant_is_not_taken() {
    let roots = |test: &str| {
        let body =
            format!("let r = a.get(kc.x).sqrt(); a.set(kc.x, if {test} {{ 1.0 }} else {{ 0.0 }});");
        let function = core("a: &mut Array<f64>, limit: f64", &body);
        function.insts().filter(|inst| inst.op == Op::Unary(UnaryOp::Sqrt)).count()
    };
    assert_eq!([roots("0.2 < r && r <= 0.4"), roots("r < limit"), roots("r == 2.0")], [0, 1, 1]);
}
