//! That 64-bit integers become `i32` where they fit, and only there.

use trilby_ir::{Constant, Function, Scalar};
use trilby_passes::History;
use trilby_passes::analysis::bounds::{LaunchFacts, UnprovedChecks};

use crate::{compile, kernel, operations};

const PARAMS: &str = "a: &mut Array<f32>, bytes: &Array<u8>, n: u64";

/// `body` comes to the same operations whichever type `@` is.
#[track_caller]
fn check(body: &str) {
    let text = format!("let (v, i) = (a.array_view(), kc.x as @); {body}");
    let [narrow, signed, unsigned] =
        ["i32", "i64", "u64"].map(|ty| operations(PARAMS, &text.replace('@', ty)));
    assert_eq!([&signed, &unsigned], [&narrow; 2]);
}

#[test]
fn indices() {
    check("v[i] += 1.0;");
    check("if i > 0 { v[i] = v[i - 1]; }");
    check("if i < v.len() as @ { v[i] = v[i / 2] + v[i % 3] + v[i >> 4] + i as f32; }");
    check("v[i.min(9)] = v[i.clamp(2, 5)] + v[i.max(3)] + v[bytes.get(i) as @ * 4 + 1];");
    check("let j = i % 1000; let w = &v[j * 4..j * 4 + 4]; v[i] = w[0] + w[3];");
}

#[test]
fn loops() {
    check("let mut s = 0.0; for k in 0..v.len() as @ { s += v[k]; } v[i] = s;");
    check("for k in (0..1000 as @).rev().step_by(3) { v[k] = v[k + 1]; }");
    check("let end = v.len() as @; for k in 0..end { v[end - 1 - k] = 0.0; }");
    check("for k in 0..v.len() as @ / 4 { let w = &mut v[4 * k..4 * k + 4]; w[0] = w[3]; }");
    check("let end = v.len() as @; let s = end.min(3); for k in 0..end - s { v[s + k] = 0.0; }");
    check("for k in 0..3 as @ { v[k] = 0.0; }");
    check("let mut k = 0; while k < v.len() as @ { v[k] = 0.0; k += 1; }");
    check("let mut at = 0; for k in 0..v.len() as @ { if v[k] > 0.0 { at = k; } } v[at] = 1.0;");
}

#[test]
fn saturation() {
    let same = |wide, narrow| assert_eq!(operations(PARAMS, wide), operations(PARAMS, narrow));
    same("a.set((kc.x as u64).saturating_sub(2), 0.0);", "a.set((kc.x - 2).max(0), 0.0);");
    same("a.set((a.get(0) as u64).min(9), 0.0);", "a.set((a.get(0) as i32).max(0).min(9), 0.0);");
}

/// What a launch proves that has 64 work-items, 4,096 elements and this `n`.
fn proof(function: &Function, n: u64) -> UnprovedChecks {
    let (scalars, shapes) = (&[Constant::from(n)], &[&[4096][..]; 2]);
    UnprovedChecks::of(
        function,
        Some(LaunchFacts { range: [64, 1, 1], group: None, scalars, shapes }),
    )
}

/// The checks that such a launch keeps, and the 64-bit values that it computes.
fn left_at_launch(body: &str, n: u64) -> [usize; 2] {
    let compiled = compile(&kernel(PARAMS, &format!("let i = kc.x as u64; {body}"))).unwrap();
    let unproved = proof(&compiled.kernel().function, n);
    let runner = compiled.for_launch(&unproved, None, History::Dropped).unwrap();
    let function = runner.function();
    let is_long = |&&value: &&_| matches!(function.scalar(value), Scalar::U64 | Scalar::I64);
    [unproved.count(), function.insts().flat_map(|inst| &inst.results).filter(is_long).count()]
}

#[test]
fn a_launch_narrows_what_its_arguments_let_fit() {
    let rows = "for k in 0..n { a.set(i * n + k, 0.0); }";
    assert_eq!([64, 65].map(|n| left_at_launch(rows, n)), [[0, 0], [1, 0]]);
    assert_eq!(left_at_launch(rows, 1 << 40), [1, 3]);
    assert_eq!(left_at_launch("let j = i - 1; if j < n { a.set(j, 0.0); }", 64), [0, 0]);
    assert_eq!(left_at_launch("a.set(i - 1 + n, 0.0);", 1), [0, 0]);
    assert_eq!(left_at_launch("a.set(i - 1 + n, 0.0);", 0), [1, 1], "the fault shows a `u64`");
}

#[test]
fn narrow_code_serves_only_the_launches_that_fit_it() {
    let proofs = |body: &str, arguments: [u64; 2]| {
        let compiled = compile(&kernel(PARAMS, body)).unwrap();
        arguments.map(|n| proof(&compiled.kernel().function, n))
    };
    let [small, large] = proofs("a.set(0, (kc.x as u64 / n) as f32);", [5, 1 << 40]);
    assert!(large.covers(&small) && !small.covers(&large));
    let [low, high] = proofs("a.set(0, ((n * n) >> 32) as f32);", [1 << 40, u32::MAX.into()]);
    assert_eq!(low, high, "a hash that fits by chance gets no code of its own");
}
