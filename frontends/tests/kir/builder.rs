//! The builder and the text give the same IR.

use trilby_frontends::builder::{Builder, Val};
use trilby_ir::{Scalar, Type};

use crate::dump;

fn same(text: &str, build: impl FnOnce(&Builder)) {
    assert_eq!(Builder::kernel("test", build).unwrap().to_string(), dump(text));
}

/// For a kernel whose parameters are `a: &mut Array<i32>` and `n: i32`.
fn same_body(body: &str, build: impl for<'b> FnOnce(&'b Builder, Val<'b>, Val<'b>)) {
    let text =
        format!("#[kernel] fn test(kc: KernelContext, a: &mut Array<i32>, n: i32) {{ {body} }}");
    same(&text, |b| {
        b.context("kc");
        build(b, b.param("a", Type::buffer_mut(1, Scalar::I32)), b.param("n", Scalar::I32));
    });
}

#[test]
fn branches() {
    same_body("a.set(0, if n > 0 { n * 2 } else { -n });", |b, a, n| {
        a.set(0, b.if_else(n.gt(0), || n * 2, || -n));
    });
    same_body("if n > 0 { if n > 9 { return; } a.set(0, 1); } a.set(1, 1);", |b, a, n| {
        b.if_(n.gt(0), || {
            b.if_(n.gt(9), || b.return_(&[]));
            a.set(0, 1);
        });
        a.set(1, 1);
    });
    same_body("'done: { if n > 0 { break 'done; } a.set(0, 1); } a.set(1, 1);", |b, a, n| {
        b.block(|done| {
            b.if_(n.gt(0), || b.break_(done));
            a.set(0, 1);
        });
        a.set(1, 1);
    });
}

#[test]
fn loops() {
    same_body("let mut i = 1; while i < n { i *= 2; } a.set(0, i);", |b, a, n| {
        let i = b.var("i", 1);
        b.while_(|| i.get().lt(n), |_| i.set(i.get() * 2));
        a.set(0, i.get());
    });
    same_body("loop { a.set(0, 1); if n > 0 { continue; } break; }", |b, a, n| {
        b.loop_(|iteration| {
            a.set(0, 1);
            b.if_(n.gt(0), || b.continue_(iteration));
            b.break_(iteration);
        });
    });
    let nested = "'rows: for y in (0..=n).rev().step_by(2) {
        for x in 0..y { if x == 3 { continue 'rows; } if x == n { break 'rows; } }
        a.set(y, 1);
    }";
    same_body(nested, |b, a, n| {
        b.for_(b.range(0, n).inclusive().rev().step_by(2), |y, rows| {
            b.for_(b.range(0, y.named("y")), |x, _| {
                b.if_(x.named("x").eq(3), || b.continue_(rows));
                b.if_(x.eq(n), || b.break_(rows));
            });
            a.set(y, 1);
        });
    });
}

#[test]
fn parallel_rows() {
    let text = "#[kernel] fn test(g: &mut Array2<u8>) {
        #[parallel] for y in 0..g.height() { #[parallel] for x in 0..4 {
            let row = &mut g.array_view()[y];
            row[x] = 1;
        } }
    }";
    same(text, |b| {
        let g = b.param("g", Type::buffer_mut(2, Scalar::U8));
        b.parallel(&[b.range(0, g.height()), b.range(0, 4)], |at, _| {
            g.at(at[0].named("y")).view().named("row").set(at[1].named("x"), 1);
        });
    });
}

#[test]
fn subgroups() {
    let text = "#[kernel] fn test(kc: KernelContext, a: &Array<f16>, c: &mut Array2<f32>) {
        let (a, c) = (a.array_view(), c.array_view());
        let start = kc.subgroup_broadcast(kc.subgroup_shuffle(kc.subgroup_scan(kc.lane), 1), 2);
        let factor = Fragment::load_transposed(a, start, 16);
        factor.mul_add(factor, Fragment::splat(0.5)).store(c, kc.subgroup, 0);
    }";
    same(text, |b| {
        let kc = b.context("kc");
        let a = b.param("a", Type::buffer(1, Scalar::F16));
        let c = b.param("c", Type::buffer_mut(2, Scalar::F32));
        let (a, c) = (a.array_view().named("a"), c.array_view().named("c"));
        let start = kc.subgroup_broadcast(kc.subgroup_shuffle(kc.subgroup_scan(kc.lane()), 1), 2);
        let factor = a.at(start.named("start")).load_fragment(Some(b.value(16)), true);
        let sum = factor.named("factor").mul_add(factor, b.fragment(0.5f32));
        c.at(kc.subgroup()).at(0).store_fragment(None, false, sum);
    });
}

#[test]
fn nbody() {
    let text = "
        fn pull(delta: float4) -> float4 { delta * (delta.dot(delta) + 0.01).rsqrt() }

        #[kernel(group = [64], fast_math)]
        fn test(kc: KernelContext, positions: &Array<f32>, forces: &mut Array<float4>) {
            let bodies = positions.float4_view();
            let me = bodies[kc.x];
            let mut sum = float4::splat(0.0);
            for i in 0..bodies.len() {
                sum += pull(bodies[i] - me);
            }
            forces.set(kc.x, sum);
        }";
    let float4 = Type::Vector(Scalar::F32, 4);
    let pull = Builder::helper("pull", |b| {
        let delta = b.param("delta", float4.clone());
        vec![delta * (delta.dot(delta) + 0.01).rsqrt()]
    });
    same(text, |b| {
        b.group([64, 1, 1]);
        b.fast_math();
        let kc = b.context("kc");
        let bodies =
            b.param("positions", Type::buffer(1, Scalar::F32)).float4_view().named("bodies");
        let forces = b.param("forces", Type::buffer_mut(1, float4.clone()));
        let me = bodies.get(kc.x()).named("me");
        let sum = b.var("sum", b.splat(float4, 0.0));
        b.for_(b.range(0, bodies.len()), |i, _| {
            let force = b.call(&pull.unwrap(), &[bodies.get(i.named("i")) - me])[0];
            sum.set(sum.get() + force);
        });
        forces.set(kc.x(), sum.get());
    });
}
