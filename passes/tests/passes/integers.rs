//! What the analysis of integers finds of the value that a kernel stores.

use trilby_ir::{Function, Value};
use trilby_passes::analysis::integers::{Given, Integers, Interval};

use crate::core;

/// `body` stores once, and runs on 100 work-items.
fn stored<T>(body: &str, ask: impl Fn(&Integers, &Function, Value) -> T) -> T {
    let function = core("a: &Array<u8>, out: &mut Array<i64>, n: i32", body);
    let value = function.insts().find_map(|inst| inst.as_store()?.stored).unwrap();
    ask(&Integers::of(&function, Given::Items(&[0..100, 0..1, 0..1])), &function, value)
}

#[test]
fn ranges_follow_counters_conditions_and_bits() {
    let range = |body| stored(body, Integers::range);
    assert_eq!(range("for i in 2..50 { out.set(i, (i + kc.x) as i64); }"), Interval::new(2, 148));
    assert_eq!(range("if n > 0 && n < 9 { out.set(0, (2 * n) as i64); }"), Interval::new(2, 16));
    assert_eq!(range("out.set(0, ((8 * n + 5) & 7) as i64);"), Interval::point(5));
}

#[test]
fn low_bits_outlast_wrapping() {
    let zeros = |body| stored(body, Integers::bits).trailing_zeros();
    assert_eq!(zeros("out.set(0, (n * 24 + (kc.x << 4)) as i64);"), 3);
    assert_eq!(zeros("out.set(0, ((n * 4 + 1) * 6 + 2) as i64);"), 3);
    assert_eq!(zeros("out.set(0, (n * 24 + kc.x) as i64);"), 0);
}

#[test]
fn a_form_passes_a_widening_only_where_nothing_wraps() {
    let numbers = |body| {
        let form = stored(body, Integers::affine);
        let mut factors: Vec<i64> = form.terms.iter().map(|term| term.1).collect();
        factors.sort_unstable();
        (factors, form.constant)
    };
    let byte = "out.set(0, (3 * (kc.x + 2) - a.get(0) as i32) as i64 * 2 + 1);";
    assert_eq!(numbers(byte), (vec![-2, 6], 13));
    assert_eq!(numbers("out.set(0, (3 * (kc.x + 2) - n) as i64 * 2 + 1);"), (vec![2], 1));
}
