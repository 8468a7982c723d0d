//! A kernel whose spans lie in two files, on lines that have the same numbers.

use trilby::builder::Builder;
use trilby::{Kernel, Module, Scalar, Type};
use trilby_ir::{Op, SourceFile, Span};

const MAIN: &str = "\
mod unused; mod util;
#[kernel]
fn k(kc: KernelContext, a: &mut Array<i32>, i: i32) {
    a.set(a.get(0), util::at(a, i));
}
";

const UTIL: &str = "\
// </script> stays text

pub fn at(a: &mut Array<i32>, i: i32) -> i32 {
    a.get(i)
}
";

pub(crate) fn in_main(line: u32, column: u32) -> Span {
    Span::point(line, column)
}

pub(crate) fn in_util(line: u32, column: u32) -> Span {
    Span { file: 2, ..Span::point(line, column) }
}

/// The kernel of `MAIN`. If `waits`, its helper has a barrier that only some work-items reach.
pub(crate) fn compile(waits: bool) -> trilby::Result<Kernel> {
    let buffer = || Type::buffer_mut(1, Scalar::I32);
    let at = Builder::helper("at", |b| {
        b.declared_at("main.kir", in_util(3, 8));
        let (a, i) = (b.param("a", buffer()), b.param("i", Scalar::I32));
        b.set_span(in_util(4, 5));
        let value = a.get(i);
        if waits {
            b.if_(value.gt(0), || _ = b.emit(Op::Barrier, &[]));
        }
        vec![value]
    })?;
    let mut kernel = Builder::kernel("k", |b| {
        b.declared_at("main.kir", in_main(3, 4));
        b.context("kc");
        let (a, i) = (b.param("a", buffer()), b.param("i", Scalar::I32));
        b.set_span(in_main(4, 11));
        let target = a.get(0);
        b.set_span(in_main(4, 21));
        let value = b.call(&at, &[a, i])[0];
        b.set_span(in_main(4, 5));
        a.set(target, value);
    })?;
    let files = [("main.kir", MAIN), ("unused.kir", "fn idle() {}\n"), ("<b>util.kir", UTIL)];
    kernel.files =
        files.map(|(name, text)| SourceFile { name: name.into(), text: text.into() }).into();
    Ok(Module::from_kernels([kernel])?.kernels()[0].clone())
}
