//! The costs of single instructions, weighed by the loops round them.

use trilby_ir::{BinaryOp, Op};
use trilby_passes::analysis::cost::gpu;

use crate::core;

#[test]
fn the_dearest_span_is_in_the_innermost_loop() {
    let body = "let mut sum = a.get(kc.x) / a.get(0);
        for i in 0..100 {
            for j in 0..50 { sum += a.get(i) / a.get(j); }
        }
        a.set(kc.x, sum);";
    let function = core("a: &mut Array<f32>", body);
    let costs = gpu::of_each(&function);
    let divisions: Vec<_> = costs
        .insts
        .iter()
        .filter(|cost| function[cost.inst].op == Op::Binary(BinaryOp::Div))
        .collect();
    assert_eq!([divisions[0].executions, divisions[1].executions], [1.0, 5000.0]);
    assert!(costs.is_bounded);
}
