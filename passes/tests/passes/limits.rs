//! What the passes refuse.

use crate::{compile, kernel};

#[track_caller]
fn refused(text: &str, cause: &str) {
    let error = compile(text).expect_err("the kernel is refused");
    assert!(error.message.contains(cause), "{error}");
    assert_ne!(error.span.line, 0);
}

#[test]
fn helpers_that_double() {
    let helpers: String =
        (1..=40).map(|i| format!("fn f{i}(x: i32) -> i32 {{ f{0}(f{0}(x)) }}\n", i - 1)).collect();
    let text = format!(
        "fn f0(x: i32) -> i32 {{ x + 1 }}\n{helpers}{}",
        kernel("a: &mut Array<i32>", "a.set(0, f40(0));")
    );
    refused(&text, "limit of 500000 operations");
}

#[test]
fn a_view_of_too_many_places() {
    let arrays: String = (0..300)
        .map(|i| format!("let mut t{i} = [0; 2]; if kc.x == {i} {{ v = &mut t{i}; }}"))
        .collect();
    refused(
        &kernel("a: &mut Array<i32>", &format!("let mut v = a.array_view(); {arrays} v[0] = 1;")),
        "limit of 256",
    );
}

#[test]
fn too_much_private_memory() {
    let body = "let mut p = [0; 40000]; let mut q = [0; 40000]; p[kc.x] = 1; q[kc.x] = 1; a.set(0, p[kc.y] + q[kc.y]);";
    refused(&kernel("a: &mut Array<i32>", body), "limit of 262144 bytes");
}

#[test]
fn views_that_outlive_their_arrays() {
    let out = "a: &mut Array<i32>";
    let own =
        "fn f() -> &[i32] { let t = [1, 2]; pass(&t) } fn pass(v: &[i32]) -> &[i32] { &v[1..] }";
    refused(&format!("{own} {}", kernel(out, "a.set(0, f()[0]);")), "`t`");
    let turns = "let mut v = a.array_view(); for i in 0..kc.x { v[0] = i; let mut t = [0; 2]; v = &mut t; }";
    refused(&kernel(out, turns), "`t`");
    let unread = "let mut v = a.array_view(); for i in 0..kc.x { let mut t = [0; 2]; v = &mut t; v[0] = i; }";
    compile(&kernel(out, unread)).unwrap();
}

#[test]
fn a_range_from_the_contents_of_a_buffer() {
    refused(
        "#[kernel] fn k(a: &mut Array<i32>) { #[parallel] for i in 0..a.get(0) { a.set(i, 1); } }",
        "contents of `a`",
    );
}
