//! What the passes refuse.

use trilby_ir::builder::{Builder, Val};
use trilby_ir::{Mutability, Scalar, Type};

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

/// Source text is refused sooner, by the front end.
#[test]
fn a_helper_that_returns_a_view_of_its_own_array() {
    let row = Type::view(Mutability::Mutable, Type::slice(Scalar::I32));
    let tail = Builder::helper("tail", |b| vec![b.param("v", row).slice(1, 2)]).unwrap();
    let own = Builder::helper("own", |b| b.call(&tail, &[array(b)])).unwrap();
    let kernel = Builder::kernel("k", |b| {
        b.context("kc");
        b.call(&own, &[])[0].set(0, 1);
    });
    let error = trilby_passes::compile(kernel.unwrap()).unwrap_err();
    assert_eq!(error.message, "`own` returns a view of its own `t`");
}

#[test]
fn a_view_that_is_read_in_the_iteration_after_its_array() {
    let compile = |reads_first: bool| {
        let kernel = Builder::kernel("k", |b| {
            let kc = b.context("kc");
            let v = b.var("v", b.param("a", Type::buffer_mut(1, Scalar::I32)).array_view());
            b.for_(b.range(0, kc.x()), |i, _| {
                let old = v.get();
                v.set(array(b));
                if reads_first { old } else { v.get() }.set(0, i);
            });
        });
        trilby_passes::compile(kernel.unwrap())
    };
    assert_eq!(compile(true).unwrap_err().message, "this view outlives `t`");
    compile(false).unwrap();
}

fn array(b: &Builder) -> Val<'_> {
    b.var("t", b.splat(Type::array(Scalar::I32, 2), 0)).view()
}

#[test]
fn a_range_from_the_contents_of_a_buffer() {
    refused(
        "#[kernel] fn k(a: &mut Array<i32>) { #[parallel] for i in 0..a.get(0) { a.set(i, 1); } }",
        "contents of `a`",
    );
}
