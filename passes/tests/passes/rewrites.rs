//! What each pass makes of a small kernel. `UPDATE_EXPECT=1` rewrites the expectations.

use expect_test::{Expect, expect};

use crate::{compile, kernel};

/// Compares the kernel's body after `pass`.
fn check(pass: &str, params: &str, body: &str, expected: Expect) {
    let stages = compile(&kernel(params, body)).unwrap().stages();
    let dump = stages.iter().find(|stage| stage.pass.name == pass).unwrap().kernel.to_string();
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
    check(
        "views",
        TWO,
        "let v = a.array_view(); v[n] *= v[n];",
        expect![[r#"
        let v1 = a.get(n);
        let v2 = a.get(n);
        let v3 = v2 * v1;
        a.set(n, v3);
    "#]],
    );
}

#[test]
fn a_view_of_two_buffers_is_a_selector() {
    let body = "let (mut from, mut to) = (a.array_view(), b.array_view());
                for _ in 0..n { to[0] = from[1]; (from, to) = (to, from); }";
    check(
        "views",
        TWO,
        body,
        expect![[r#"
        let mut from_origin = 0;
        let mut to_origin = 1;
        for v1 in 0..n {
            let v2 = from_origin < 1;
            let v3 = if v2 {
                let v4 = a.get(1);
                v4
            } else {
                let v5 = b.get(1);
                v5
            };
            let v6 = to_origin < 1;
            if v6 {
                a.set(0, v3);
            } else {
                b.set(0, v3);
            }
            (from_origin, to_origin) = (to_origin, from_origin);
        }
    "#]],
    );
}

#[test]
fn rows_and_sub_ranges_are_integers() {
    let body = "let row = &mut g.array_view()[n]; let tail = &mut row[2..]; tail[1] = 7;";
    check(
        "views",
        "g: &mut Array2<i32>, n: i32",
        body,
        expect![[r#"
        let v1 = g.height();
        let row_index = check_index("g", n, v1);
        let v2 = g.width();
        let v3 = g.width();
        check_range("g", 2, v2, v3);
        let tail_len = v2 - 2;
        let v4 = check_index("g", 1, tail_len);
        let v5 = 2 + v4;
        g.set(row_index, v5, 7);
    "#]],
    );
}

#[test]
fn a_proxy_goes_back_to_its_vector() {
    let body = "let mut sum = a.get(0); let mut p = sum.float_view(); p = p * 2.0; a.set(0, sum);";
    check(
        "promote",
        "a: &mut Array<float2>",
        body,
        expect![[r#"
        let v1 = a.len();
        let v2 = check_index("a", 0, v1);
        let v3 = a.get(v2);
        let sum_x = v3.x;
        let sum_y = v3.y;
        let sum_x_1 = sum_x * 2.0;
        let sum_y_1 = sum_y * 2.0;
        let v4 = a.len();
        let v5 = check_index("a", 0, v4);
        let v6 = float2(sum_x_1, sum_y_1);
        a.set(v5, v6);
    "#]],
    );
}

#[test]
fn a_written_check_counts_only_if_it_is_the_right_one() {
    let body = r#"a.set(check_index("a", n, a.len()), 1); a.set(check_index("a", n, b.len()), 2);"#;
    check(
        "checks",
        TWO,
        body,
        expect![[r#"
        let v1 = a.len();
        let v2 = check_index("a", n, v1);
        a.set(v2, 1);
        let v3 = b.len();
        let v4 = check_index("a", n, v3);
        let v5 = a.len();
        let v6 = check_index("a", v4, v5);
        a.set(v6, 2);
    "#]],
    );
}

#[test]
fn a_long_array_is_filled_and_copied_by_loops() {
    let body = "let mut t = [7; 1000]; t[n] = 1; let mut u = t; u[n] = 2; a.set(0, u[0]);";
    check(
        "scalars",
        TWO,
        body,
        expect![[r#"
        let t = private::<[i32; 1000]>();
        for v1 in 0..1000 {
            t.set(v1, 7);
        }
        let v2 = check_index("t", n, 1000);
        t.set(v2, 1);
        let u = private::<[i32; 1000]>();
        for v3 in 0..1000 {
            let v4 = t.get(v3);
            u.set(v3, v4);
        }
        let v5 = check_index("u", n, 1000);
        u.set(v5, 2);
        let v6 = u.get(0);
        let v7 = a.len();
        let v8 = check_index("a", 0, v7);
        a.set(v8, v6);
    "#]],
    );
}

#[test]
fn a_register_tile_leaves_memory() {
    let body = "let mut t = [0; 2]; for i in 0..n { for j in 0..2 { t[j] += i * j + 1; } } a.set(0, t[0] - t[1]);";
    check(
        "promote",
        TWO,
        body,
        expect![[r#"
        let mut t_0 = 0;
        let mut t_1 = 0;
        for i in 0..n {
            let t_0_1 = t_0 + 1;
            let v1 = i + 1;
            let t_1_1 = t_1 + v1;
            (t_0, t_1) = (t_0_1, t_1_1);
        }
        let v2 = t_0 - t_1;
        let v3 = a.len();
        let v4 = check_index("a", 0, v3);
        a.set(v4, v2);
    "#]],
    );
}

#[test]
fn a_guarded_load_or_division_stays_in_its_branch() {
    let body =
        "if n > 0 && n < 9 && b.get(n) > 0 { a.set(0, if n != 5 { 9 / (n - 5) } else { 0 }); }";
    check(
        "prune",
        TWO,
        body,
        expect![[r#"
        let v1 = n > 0;
        let v2 = n < 9;
        let v3 = v1 & v2;
        let v4 = if v3 {
            let v5 = b.len();
            let v6 = check_index("b", n, v5);
            let v7 = b.get(v6);
            let v8 = v7 > 0;
            v8
        } else {
            false
        };
        if v4 {
            let v9 = n != 5;
            let v10 = if v9 {
                let v11 = n - 5;
                let v12 = check_divisor(v11);
                let v13 = 9 / v12;
                v13
            } else {
                0
            };
            let v14 = a.len();
            let v15 = check_index("a", 0, v14);
            a.set(v15, v10);
        }
    "#]],
    );
}

#[test]
fn a_store_ends_what_is_known_of_its_own_buffer() {
    let body = "let (x, y) = (a.get(0), b.get(0)); a.set(n, x + y); b.set(0, a.get(0) + b.get(0) + a.get(n));";
    check(
        "number",
        TWO,
        body,
        expect![[r#"
        let v1 = a.len();
        let v2 = check_index("a", 0, v1);
        let x = a.get(v2);
        let v3 = b.len();
        let v4 = check_index("b", 0, v3);
        let y = b.get(v4);
        let v5 = x + y;
        let v6 = check_index("a", n, v1);
        a.set(v6, v5);
        let v7 = a.get(v2);
        let v8 = v7 + y;
        let v9 = v8 + v5;
        b.set(v4, v9);
    "#]],
    );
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
