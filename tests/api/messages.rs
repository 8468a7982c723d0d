//! The message of an assertion shows values, which cost nothing until it fails.

use trilby::builder::{Builder, Val};
use trilby::*;
use trilby_ir::{Check, Op, Piece};

use crate::common::{Outcome, fault, iota, trials};

trials! {
    host: a_dump_shows_the_format, a_proved_assertion_goes_with_its_values, values_are_computed_on_failure;
    everywhere: a_message_shows_every_type, a_message_shows_what_was_loaded, a_mapped_launch_shows_its_values;
}

/// `assert!(condition, ..)`, whose message is these values in these formats, each before a `;`.
fn assert<'b>(b: &'b Builder, condition: Val<'b>, values: &[(&str, Val<'b>)]) {
    let slot =
        |(format, _): &(&str, _)| [Piece::Value(format.parse().unwrap()), Piece::Text(";".into())];
    let check = Check::Assert(values.iter().flat_map(slot).collect());
    let operands: Vec<_> = [condition].into_iter().chain(values.iter().map(|it| it.1)).collect();
    b.emit(Op::Check(check), &operands);
}

/// A kernel that takes an `IntArray`. `body` gets the work-item's x, and that array.
fn kernel(body: impl for<'b> FnOnce(&'b Builder, Val<'b>, Val<'b>)) -> Kernel {
    let built = Builder::kernel("k", |b| {
        body(b, b.context("kc").x(), b.param("a", Type::buffer_mut(1, Scalar::I32)));
    });
    Module::from_kernels([built.unwrap()]).unwrap().kernels()[0].clone()
}

fn failure(accelerator: &Accelerator, call: Call) -> (String, u32) {
    let fault = fault(accelerator.launch(call).and_then(|()| accelerator.finish()));
    let Cause::Assert(message) = &fault.cause else { panic!("{fault}") };
    (message.to_string(), fault.work_item[0])
}

fn a_message_shows_every_type(accelerator: &Accelerator) -> Outcome {
    let kernel = kernel(|b, x, a| {
        let n = a.get(x);
        let values = [
            ("", n),
            ("#x", (-n).cast(Scalar::I8)),
            (">6", (-n).cast(Scalar::I16)),
            ("", n.cast(Scalar::I64) * -(1_i64 << 40)),
            ("?", n.cast(Scalar::F32)),
            (".2e", n.cast(Scalar::F64) / 3.0),
            ("", n.cast(Scalar::F16) * 0.5),
            ("", n.cast(Scalar::F8E4M3)),
            ("", n.gt(0)),
            ("+", b.value(7)),
        ];
        assert(b, n.ne(77), &values);
        // Only the first failure of a work-item counts.
        assert(b, n.ne(77), &[("", x)]);
        a.set(x, 1000 / (n - 77));
    });
    let expected = "77;0xb3;   -77;-84662395338752;77.0;2.57e1;38.5;80;true;+7;";
    assert_eq!(failure(accelerator, kernel.call().arg(&mut iota(300))), (expected.into(), 77));
    accelerator.launch(kernel.call().arg(&mut iota(77)))?;
    Ok(accelerator.finish()?)
}

fn a_message_shows_what_was_loaded(accelerator: &Accelerator) -> Outcome {
    let kernel = kernel(|b, x, a| {
        let (before, shared) = (a.get(x), x * 3);
        a.set(x, -1);
        assert(b, x.ne(500), &[("", shared + 1)]);
        assert(b, x.ne(5), &[("", before * before), ("", shared)]);
    });
    assert_eq!(failure(accelerator, kernel.call().arg(&mut iota(600))), ("25;15;".into(), 5));
    Ok(())
}

fn a_mapped_launch_shows_its_values(accelerator: &Accelerator) -> Outcome {
    let kernel = kernel(|b, x, a| {
        let counts = b.param("counts", Type::buffer_mut(1, Scalar::I32));
        let n = a.get(x);
        assert(b, n.ne(99_999), &[("", n * 2), ("?", n.cast(Scalar::F32))]);
        counts.at(0).atomic(ir::AtomicOp::Add, [1]);
    });
    let (mut numbers, mut counts) = (iota(1 << 20), iota(4));
    let call = kernel.call().arg(&mut numbers).arg(&mut counts).range(1 << 20);
    let dumps = accelerator.inspect(&call)?.dumps();
    let is_mapped = dumps.iter().filter_map(|dump| dump.pass).any(|pass| pass.name == "privatise");
    assert_eq!(is_mapped, accelerator.info().kind != DeviceKind::Interpreter);
    assert_eq!(failure(accelerator, call), ("199998;99999.0;".into(), 99_999));
    Ok(())
}

/// Asserts what `condition` makes of x, and shows a logarithm.
fn with_logarithm(condition: for<'b> fn(Val<'b>) -> Val<'b>) -> Kernel {
    kernel(|b, x, a| {
        assert(b, condition(x), &[(".3", a.get(x).cast(Scalar::F32).ln())]);
        a.set(x, 0);
    })
}

fn after(kernel: &Kernel, pass: &str) -> String {
    let dumps = kernel.sketch().inspect().dumps();
    let dump = dumps.iter().find(|dump| dump.pass.is_some_and(|it| it.name == pass));
    dump.expect(pass).to_string()
}

fn a_dump_shows_the_format() -> Outcome {
    let dump = with_logarithm(|x| x.ne(3)).dumps()[0].to_string();
    assert!(dump.contains(r#"assert!(v1, "{:.3};", v4);"#), "{dump}");
    Ok(())
}

fn a_proved_assertion_goes_with_its_values() -> Outcome {
    let plain = after(&kernel(|_, x, a| a.set(x, 0)), "simplify");
    let conditions: [for<'b> fn(Val<'b>) -> Val<'b>; 3] =
        [|x| x.eq(x), |x| x.ge(0), |x| x.lt(1 << 30)];
    for condition in conditions {
        assert_eq!(after(&with_logarithm(condition), "simplify"), plain);
    }
    Ok(())
}

fn values_are_computed_on_failure() -> Outcome {
    expect_test::expect![[r##"
        #[kernel]
        fn k(kc: KernelContext, a: &mut Array<i32>) {
            let x = kc.x;
            let v1 = x != 3;
            let v2 = !v1;
            if v2 {
                let v3 = a.get(x);
                let v4 = v3 as f32;
                let v5 = v4.ln();
                assert!(false, "{:.3};", v5);
            }
            a.set(x, 0);
        }
    "##]]
    .assert_eq(&after(&with_logarithm(|x| x.ne(3)), "messages"));
    Ok(())
}
