//! What each pass makes of a small kernel. `UPDATE_EXPECT=1` rewrites the expectations.

use expect_test::{Expect, expect};

use crate::{compile, kernel, parse};

/// Compares the kernel's body after `pass`.
fn check(pass: &str, params: &str, body: &str, expected: Expect) {
    let mut dump = String::new();
    let observe = |ran: &trilby_passes::Pass, kernel: &trilby_ir::Kernel| {
        if ran.name == pass {
            dump = kernel.to_string();
        }
    };
    trilby_passes::compile_observed(parse(&kernel(params, body)), observe).unwrap();
    let lines = dump.lines().skip_while(|line| !line.starts_with("fn k")).skip(1);
    expected.assert_eq(
        &lines
            .map_while(|line| Some(format!("{}\n", line.strip_prefix("    ")?)))
            .collect::<String>(),
    );
}

const TWO: &str = "a: &mut Array<i32>, b: &mut Array<i32>, n: i32";

#[test]
fn a_view_of_one_buffer_vanishes() {
    check("views", TWO, "let v = a.array_view(); v[n] *= v[n];", expect![]);
}

#[test]
fn a_view_of_two_buffers_is_a_selector() {
    let body = "let (mut from, mut to) = (a.array_view(), b.array_view());
                for _ in 0..n { to[0] = from[1]; (from, to) = (to, from); }";
    check("views", TWO, body, expect![]);
}

#[test]
fn rows_and_sub_ranges_are_integers() {
    let body = "let row = &mut g.array_view()[n]; let tail = &mut row[2..]; tail[1] = 7;";
    check("views", "g: &mut Array2<i32>, n: i32", body, expect![]);
}

#[test]
fn a_proxy_goes_back_to_its_vector() {
    let body = "let mut sum = a.get(0); let mut p = sum.float_view(); p = p * 2.0; a.set(0, sum);";
    check("promote", "a: &mut Array<float2>", body, expect![]);
}

#[test]
fn a_written_check_counts_only_if_it_is_the_right_one() {
    let body = r#"a.set(check_index("a", n, a.len()), 1); a.set(check_index("a", n, b.len()), 2);"#;
    check("checks", TWO, body, expect![]);
}

#[test]
fn a_long_array_is_filled_and_copied_by_loops() {
    let body = "let mut t = [7; 1000]; t[n] = 1; let mut u = t; u[n] = 2; a.set(0, u[0]);";
    check("scalars", TWO, body, expect![]);
}

#[test]
fn a_register_tile_leaves_memory() {
    let body = "let mut t = [0; 2]; for i in 0..n { for j in 0..2 { t[j] += i * j + 1; } } a.set(0, t[0] - t[1]);";
    check("promote", TWO, body, expect![]);
}

#[test]
fn a_guarded_load_or_division_stays_in_its_branch() {
    let body =
        "if n > 0 && n < 9 && b.get(n) > 0 { a.set(0, if n != 5 { 9 / (n - 5) } else { 0 }); }";
    check("prune", TWO, body, expect![]);
}

#[test]
fn a_store_ends_what_is_known_of_its_own_buffer() {
    let body = "let (x, y) = (a.get(0), b.get(0)); a.set(n, x + y); b.set(0, a.get(0) + b.get(0) + a.get(n));";
    check("number", TWO, body, expect![]);
}

#[test]
fn reads_and_writes_are_inferred_through_views() {
    let params = "a: &mut Array<u32>, b: &mut Array<u32>, c: &mut Array<u32>, d: &mut Array<u32>, e: &mut Array<u32>";
    let body = "let v = if kc.x > 0 { a.byte_view() } else { b.byte_view() };
                b.set(0, v[0] as u32); c.bit_view()[e.len()] = true; d.array_view().atomic_add(0, 1);";
    let compiled = compile(&kernel(params, body)).unwrap();
    let found: Vec<_> =
        compiled.usage().buffers.iter().map(|buffer| (buffer.reads, buffer.writes)).collect();
    assert_eq!(found, [(true, false), (true, true), (false, true), (true, true), (false, false)]);
}
