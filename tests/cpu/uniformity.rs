//! What the uniformity analysis finds of the value that a kernel stores last.

use trilby_ir::Axis;
use trilby_passes::analysis::uniformity::Uniformity::{self, Strided, Uniform, Varying};
use trilby_passes::analysis::uniformity::{Scope, UniformityInfo};

use crate::common::{self, kernel};
use crate::support::Trial;

/// A block, and its uniformity in a group, in a gang, and in a gang that is clear of borders.
const CASES: &[(&str, [Uniformity; 3])] = &[
    ("n * kc.max_x + kc.group_x", [Uniform, Uniform, Uniform]),
    ("kc.y", [Varying, Uniform, Uniform]),
    ("kc.y * n + kc.x", [Varying, Strided(1), Strided(1)]),
    ("n - 3 * kc.local_x + (kc.x << 3)", [Varying, Strided(5), Strided(5)]),
    ("kc.x * n", [Varying, Varying, Varying]),
    ("kc.x * 100_000_000", [Varying, Varying, Varying]),
    ("a.get(n)", [Uniform, Uniform, Uniform]),
    ("a.get(kc.x)", [Varying, Varying, Varying]),
    ("out.get(n)", [Varying, Uniform, Uniform]),
    ("out.array_view().atomic_add(0, 1)", [Varying, Varying, Varying]),
    ("if n > 0 { kc.x + a.get(0) } else { kc.x }", [Varying, Strided(1), Strided(1)]),
    ("if a.get(kc.x) > 0 { a.get(0) } else { 1 }", [Varying, Varying, Varying]),
    ("let mut s = kc.x; for i in 0..n { s += i; } s", [Varying, Strided(1), Strided(1)]),
    ("let mut s = 0; for i in 0..n { s += kc.x; } s", [Varying, Varying, Varying]),
    ("let mut s = 0; while s < n { s += 2; } s", [Uniform, Uniform, Uniform]),
    (
        "let mut s = 0; for i in 0..n { if a.get(kc.x) == i { break; } s += 1; } s",
        [Varying, Varying, Varying],
    ),
    ("let mut p = [0; 99]; p[n] = 1; p[a.get(0)]", [Uniform, Uniform, Uniform]),
    (
        "let mut p = [0; 99]; if a.get(kc.x) > 0 { p[n] = 1; } p[a.get(0)]",
        [Varying, Varying, Varying],
    ),
    ("(kc.x < n) as i32", [Varying, Varying, Uniform]),
    ("(kc.x - 1).max(0)", [Varying, Varying, Strided(1)]),
    ("kc.x / n", [Varying, Varying, Uniform]),
    ("kc.x % n", [Varying, Varying, Strided(1)]),
    ("kc.x % 3", [Varying, Varying, Varying]),
    ("let mut s = 0; for i in kc.x..kc.x + n { s += 1; } s", [Varying, Varying, Uniform]),
    // A gang cannot start again once it has stored.
    ("out.set(1, 1); (kc.x - 1).max(0)", [Varying, Varying, Varying]),
    (
        "let mut s = 0; for i in 0..n { s += (kc.x < i) as i32; out.set(1, 1); } s",
        [Varying, Varying, Varying],
    ),
];

pub(crate) fn trials() -> Vec<Trial> {
    common::trials(
        "uniformity",
        &[("of_each_form", || {
            for (block, wanted) in CASES {
                let compiled = kernel(
                    "a: &Array<i32>, out: &mut Array<i32>, n: i32",
                    &format!("out.set(0, {{ {block} }});"),
                );
                let function = &compiled.kernel().function;
                let stores = function.insts().filter_map(|inst| inst.as_store()?.stored);
                let stored = stores.last().expect("the kernel stores");
                let scopes = [Scope::Group, Scope::Gang(Axis::X), Scope::GuardedGang(Axis::X)];
                assert_eq!(
                    scopes.map(|scope| UniformityInfo::of(function, scope).get(stored)),
                    *wanted,
                    "{block}"
                );
            }
            Ok(())
        })],
    )
}
