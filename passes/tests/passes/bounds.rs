//! Which checks a launch proves. Each safe case has a neighbour that is off by one.

use trilby_ir::{Constant, Op};
use trilby_passes::analysis::bounds::{LaunchFacts, UnprovedChecks};

use crate::{compile, kernel, operations};

const PARAMS: &str = "a: &mut Array<i32>, g: &Array2<i32>, n: i32";

/// The checks left over a range of 64 by 8, with 64 elements in `a`, 8 rows of 64 in `g`, and `n` at 64.
fn left_at_launch(body: &str) -> usize {
    let compiled = compile(&kernel(PARAMS, body)).unwrap();
    let facts = LaunchFacts {
        range: [64, 8, 1],
        group: Some([16, 1, 1]),
        scalars: &[Constant::from(64)],
        shapes: &[&[64], &[8, 64]],
    };
    UnprovedChecks::of(&compiled.kernel().function, Some(facts)).count()
}

fn left_always(body: &str) -> usize {
    compile(&kernel(PARAMS, body))
        .unwrap()
        .kernel()
        .function
        .insts()
        .filter(|inst| matches!(inst.op, Op::Check(_)))
        .count()
}

/// `body` is safe with `safe` in place of its `@`, and not with `faulty`.
#[track_caller]
fn check(left: fn(&str) -> usize, body: &str, safe: &str, faulty: &str) {
    assert_eq!(left(&body.replace('@', safe)), 0, "with `{safe}`");
    assert_ne!(left(&body.replace('@', faulty)), 0, "with `{faulty}`");
}

#[test]
fn affine_indices() {
    check(left_at_launch, "a.set(kc.x + @, 1);", "0", "1");
    check(left_at_launch, "a.set(n - kc.x - @, 1);", "1", "2");
    check(left_at_launch, "a.set(0, g.flat_view()[kc.y * n + kc.x + @]);", "0", "1");
    check(left_at_launch, "a.set(0, g.get(kc.x / @, kc.x % n));", "8", "7");
    check(left_at_launch, "a.set(kc.group_x * @ + kc.local_x, 1);", "16", "17");
    check(left_at_launch, "a.byte_view()[kc.x * 4 + @] = 1;", "3", "4");
}

#[test]
fn an_index_that_wraps_into_bounds_is_not_trusted() {
    check(left_at_launch, "a.set(kc.x * @ / 67108864, 1);", "1000", "67108864");
    check(left_at_launch, "if kc.x + @ < 0 { a.set(kc.x + 100, 1); }", "5", "2147483647");
}

#[test]
fn border_tests() {
    check(
        left_at_launch,
        "if kc.x > 0 && kc.y < g.height() - @ { a.set(kc.x, g.get(kc.y + 1, kc.x - 1)); }",
        "1",
        "0",
    );
    check(
        left_at_launch,
        "let i = kc.x - 1; if kc.x == 0 || kc.x > 70 { return; } a.set(i - @, 1);",
        "0",
        "1",
    );
    check(left_at_launch, "if kc.x + 2 < n { a.set(kc.x + @, 1); }", "2", "3");
    check(left_at_launch, "let i = kc.x * 3 - 9; if (i as u32) < @ { a.set(i, 1); }", "64", "65");
    check(left_at_launch, "a.set(if kc.x == @ { n - 1 } else { kc.x - 1 }, 1);", "0", "1");
    check(left_at_launch, "if n > @ { a.set(1000, 1); }", "64", "63");
}

#[test]
fn indices_from_data() {
    check(left_at_launch, "a.set(g.get(0, kc.x).clamp(0, n - @), 1);", "1", "0");
    check(left_at_launch, "a.set(g.get(0, kc.x) & @, 1);", "63", "64");
    check(left_at_launch, "a.set(g.get(0, kc.x)@, 1);", ".rem_euclid(n)", " % n");
}

#[test]
fn loops() {
    check(left_at_launch, "for i in 0..n { for j in 0..@ { a.set(i - j, 1); } }", "i", "n");
    check(left_at_launch, "for t in (0..n).step_by(@) { a.set(t + kc.local_x, 1); }", "16", "15");
    check(left_at_launch, "let mut i = kc.x; while i @ n { a.set(i, 1); i += 7; }", "<", "<=");
    check(
        left_at_launch,
        "let mut i = 63; for _ in 0..n { a.set(i, 1); i = i / 2 + @; }",
        "32",
        "33",
    );
    check(
        left_at_launch,
        "let mut s = @; while s > 0 { if kc.x < s { a.set(kc.x + s, 1); } s /= 2; }",
        "32",
        "33",
    );
    check(
        left_at_launch,
        "for d in -n..=n { let x = kc.x + d; if x >= @ && x < n { a.set(x, 1); } }",
        "0",
        "-1",
    );
}

#[test]
fn sub_ranges() {
    check(
        left_at_launch,
        "let w = &g.flat_view()[kc.y * n..kc.y * n + n]; a.set(0, w[kc.x + @]);",
        "0",
        "1",
    );
}

#[test]
fn what_holds_in_every_launch() {
    check(left_always, "for i in @..a.len() { a.set(i, 1); }", "0", "n");
    check(left_always, "if kc.x < @ { a.set(kc.x, 1); }", "a.len()", "n");
    check(left_always, "if n != @ && kc.x < a.len() { a.set(kc.x, 100 / n); }", "0", "1");
}

/// `body` walks `u`, `v` and `w`, whose lengths are `p`, `q` and `r`, with integers of any type `T`.
#[track_caller]
fn check_walk(body: &str, safe: &str, faulty: &str) {
    let views = "let (u, v, w) = (a.array_view(), g.flat_view(), &g.array_view()[0]);
        let (p, q, r) = (u.len() as T, v.len() as T, w.len() as T);";
    for ty in ["i32", "i64", "u64"] {
        let text = format!("if g.height() > 0 {{ {views} {body} }}").replace('T', ty);
        check(left_always, &text, &safe.replace('T', ty), faulty);
    }
}

#[test]
fn the_loops_of_iterators() {
    check_walk("for i in 0..p.min(q) { u[i] *= v[i + @]; }", "0", "1");
    check_walk("for i in 0..p.min(q).min(@) { u[i] = v[i] * w[i]; }", "r", "q");
    check_walk("for i in 0..p { u[p - @ - i] = 1; }", "1", "0");
    check_walk("let m = p.min(q); for i in 0..m { u[m - @ - i] = v[m - 1 - i]; }", "1", "2");
    check_walk("let s = p.min(3); for i in 0..p - s { u[s + i + @] = 1; }", "0", "1");
    check_walk("let s = (n as T).max(0).min(p); for i in 0..p - s { u[s + i - @] = 1; }", "0", "1");
    check_walk("for i in 0..(n as T).min(@) { u[i] = 1; }", "p", "q");
    check_walk("for i in 0..p / @ { let c = &mut u[4 * i..4 * i + 4]; c[0] = c[3]; }", "4", "3");
    check_walk(
        "for i in 0..p / 40 { let c = &mut u[40 * i..40 * i + 40]; for k in 0..@ { c[k] = 1; } }",
        "c.len() as T",
        "41",
    );
    check_walk("for i in 0..p.max(2) - 2 { let c = &mut u[i..i + @]; c[0] = c[2]; }", "3", "4");
    check_walk(
        "let c = &v[q / 2..]; for i in 0..p.min(c.len() as T) { u[i] = c[i + @]; }",
        "0",
        "1",
    );
    let windows =
        "for i in 0..(a.len() - @).max(0) { let c = &mut a.array_view()[i..i + 3]; c[0] = c[2]; }";
    check(left_always, windows, "2", "1");
}

#[test]
fn a_bound_that_bounds_nothing_is_dropped() {
    let [bounded, plain] = ["a.len().min(i32::MAX)", "a.len()"]
        .map(|length| operations(PARAMS, &format!("a.set(0, {length});")));
    assert_eq!(bounded, plain);
}

/// A GPU goes on after a fault.
#[test]
fn a_failed_check_proves_nothing() {
    assert_eq!(left_at_launch("let i = g.get(0, 0); assert!(i >= 0 && i < 64); a.set(i, 1);"), 2);
}
