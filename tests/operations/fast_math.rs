//! What `fast_math` changes, and that its results stay sane.

use trilby_backends::cpu::{Isa, Settings};
use trilby_ir::builder::{Builder, Val};
use trilby_ir::{BinaryOp, Constant, Kernel, KernelOptions, Op, Scalar, Type, UnaryOp};
use trilby_passes::lower::{Target, lower};

use crate::batch::{self, Probe};
use crate::cases::{self, Case};
use crate::machine::Machine;
use crate::support::{self, Failed, Trial};
use crate::targets::GUISES;

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials =
        support::on_every_device("fast_math::is_close", |device| is_close(&Machine::real(device)));
    trials.extend(support::on_every_device("fast_math::huge_angles_stay_in_range", |device| {
        huge_angles_stay_in_range(&Machine::real(device))
    }));
    trials.extend([Isa::Avx2, Isa::Avx512].map(|isa| {
        let settings = Settings { isa: Some(isa), ..Settings::default() };
        support::on_cpu("fast_math::estimates_are_refined", settings, |device| {
            estimates_are_refined(&Machine::real(device))
        })
    }));
    trials.push(support::on("cpu", "fast_math::exponentials_skip_subnormals", |device| {
        exponentials_skip_subnormals(&Machine::real(device))
    }));
    trials.push(GUISES[0].trial("fast_math::is_close", is_close));
    trials.push(Trial::test("fast_math::picks_cheaper_operations", picks_cheaper_operations));
    trials
}

/// Vulkan's loosest promise is for `sin` and `cos`: an absolute error of `2^-11`.
fn is_close(machine: &Machine) -> Result<(), Failed> {
    const VALUES: [f64; 10] = [-100.0, -7.0, -2.0, -0.3, 0.01, 0.5, 1.0, 2.0, 3.0, 100.0];
    let rows = |case: &Case| -> Vec<Vec<Constant>> {
        let value = |(at, &ty): (usize, &Scalar), row: usize| {
            Constant::float(ty, VALUES[[row, row / 10, row / 3][at] % 10])
        };
        let row =
            |row| case.operands.iter().enumerate().map(|operand| value(operand, row)).collect();
        (0..100).map(row).collect()
    };
    let cases = [Scalar::F16, Scalar::F32, Scalar::F64].into_iter().flat_map(cases::on);
    let probes: Vec<_> = cases
        .filter(|case| case.is_lanewise() && case.op != Op::Clamp)
        .map(|case| Probe::of_rows(case.clone(), rows(&case)))
        .collect();
    let machine = Machine { fast_math: true, ..machine.clone() };
    batch::check_by(&machine, &probes, &|case, row, got, wanted| {
        let error = match case.op {
            Op::Unary(UnaryOp::Tan) => 2e-2,
            Op::Unary(UnaryOp::Sin | UnaryOp::Cos) => 1e-3,
            _ if got.ty() == Scalar::F16 => 2e-3,
            _ => 1e-4,
        };
        // The hardware's functions need not give NaN outside their domain.
        let undefined = wanted.as_float().is_nan() && (row.len() == 1 || got.as_float().is_nan());
        undefined
            || (got.as_float() - wanted.as_float()).abs()
                <= error * wanted.as_float().abs().max(1.0)
    })
}

/// The estimate depends only on the top bits of the significand, and on whether the exponent is odd.
fn estimates_are_refined(machine: &Machine) -> Result<(), Failed> {
    let edges =
        [0.0, -0.0, -1.0, f32::MIN_POSITIVE, 1e-40, 1e37, f32::MAX, f32::INFINITY, f32::NAN];
    let inputs = (1f32.to_bits()..4f32.to_bits()).step_by(251).map(f32::from_bits).chain(edges);
    let probes = [UnaryOp::Recip, UnaryOp::Rsqrt].map(|op| {
        Probe::of_rows(
            Case::new(Op::Unary(op), &[Scalar::F32]),
            inputs.clone().map(|x| vec![x.into()]),
        )
    });
    let machine = Machine { fast_math: true, ..machine.clone() };
    batch::check_by(&machine, &probes, &|_, row, got, wanted| {
        let is_subnormal = |x: Constant| (x.as_float() as f32).is_subnormal();
        let is_flushed = (is_subnormal(row[0]) && got == f32::INFINITY.into())
            || (is_subnormal(wanted) && got.as_float() == 0.0);
        let both_nan = got.as_float().is_nan() && wanted.as_float().is_nan();
        got.bits().abs_diff(wanted.bits()) <= 4 || both_nan || is_flushed
    })
}

/// Every normal result is as close as a strict kernel's.
fn exponentials_skip_subnormals(machine: &Machine) -> Result<(), Failed> {
    let probes = [(Scalar::F32, 0.125), (Scalar::F64, 1.0)].map(|(ty, step)| {
        let edges = [f64::NEG_INFINITY, -1e30, 1e30, f64::INFINITY, f64::NAN];
        let inputs = (-1250..1250).map(move |it| f64::from(it) * step).chain(edges);
        [UnaryOp::Exp, UnaryOp::Exp2].map(|op| {
            let rows = inputs.clone().map(|x| vec![Constant::float(ty, x)]);
            Probe::of_rows(Case::new(Op::Unary(op), &[ty]), rows)
        })
    });
    let machine = Machine { fast_math: true, ..machine.clone() };
    batch::check_by(&machine, probes.as_flattened(), &|_, _, got, wanted| {
        let is_single = got.ty() == Scalar::F32;
        let least = if is_single { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        match wanted.as_float() {
            wanted if wanted.is_nan() => got.as_float().is_nan(),
            wanted if wanted < least => got.bits() == 0,
            _ => got.bits().abs_diff(wanted.bits()) <= 4,
        }
    })
}

fn huge_angles_stay_in_range(machine: &Machine) -> Result<(), Failed> {
    let angles = || (10..38).map(|power| vec![10f32.powi(power).into()]);
    let probes = [UnaryOp::Sin, UnaryOp::Cos]
        .map(|op| Probe::of_rows(Case::new(Op::Unary(op), &[Scalar::F32]), angles()));
    let machine = Machine { fast_math: true, ..machine.clone() };
    batch::check_by(&machine, &probes, &|_, _, got, _| got.as_float().abs() <= 1.001)
}

pub(crate) type Formula = for<'b> fn([Val<'b>; 3]) -> Val<'b>;

pub(crate) fn kernel(formula: Formula, fast_math: bool) -> Kernel {
    let built = Builder::kernel("formula", |b| {
        b.options(KernelOptions { fast_math, ..KernelOptions::default() });
        b.context("kc");
        let numbers = b.param("numbers", Type::buffer_mut(1, Scalar::F32));
        numbers.set(0, formula([0, 1, 2].map(|at| numbers.get(at))));
    });
    built.expect("the formula is well typed")
}

fn picks_cheaper_operations() -> Result<(), Failed> {
    use {BinaryOp::*, Op::*, UnaryOp::*};
    // How often the operation is in the lowered formula: without `fast_math`, and with it.
    let table: [(Formula, Target, Op, [usize; 2]); 13] = [
        (|[a, b, c]| a * a + b * b + c, Target::GPU, MulAdd, [0, 2]),
        (|[a, b, c]| c - (a * a - b * b), Target::GPU, MulAdd, [0, 2]),
        (|[a, b, c]| a * a + b * b + c, Target::CPU, MulAdd, [0, 1]),
        (|[a, ..]| 3.0 * a * 7.0, Target::GPU, Binary(Mul), [2, 1]),
        (|[a, b, c]| a * b + c, Target::CPU, MulAdd, [0, 1]),
        (|[a, b, c]| c - a * b, Target::GPU, MulAdd, [0, 1]),
        (|[a, b, c]| a * b + c, Target { fused_mul_add: false, ..Target::CPU }, MulAdd, [0, 0]),
        (
            |[a, b, c]| [a * b].map(|shared| (shared + c).min(shared))[0],
            Target::CPU,
            MulAdd,
            [0, 0],
        ),
        (|[a, ..]| a / 3.0, Target::CPU, Binary(Div), [1, 0]),
        (|[a, ..]| a / 4.0, Target::CPU, Binary(Div), [0, 0]),
        (|[a, ..]| 1.0 / a.sqrt(), Target::GPU, Binary(Div), [0, 0]),
        (|[a, ..]| a.exp(), Target::GPU, Unary(Exp2), [0, 1]),
        (|[a, ..]| a.sin(), Target::GPU, Unary(Sin), [0, 1]),
    ];
    for (row, (formula, target, op, wanted)) in table.into_iter().enumerate() {
        for (fast_math, wanted) in [false, true].into_iter().zip(wanted) {
            let compiled = trilby_passes::compile(kernel(formula, fast_math))?;
            let lowered = lower(compiled.kernel(), &target)?;
            let count = lowered.function.insts().filter(|inst| inst.op == op).count();
            assert_eq!(count, wanted, "{op:?} in row {row}, with fast_math {fast_math}");
        }
    }
    Ok(())
}
