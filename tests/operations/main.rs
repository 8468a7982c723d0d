//! Every operation on every type that it takes, on every device, against `eval`; and `eval`
//! against Rust.
//!
//! A failing test lists each operation that failed, with a few of its inputs. `TRILBY_TEST_LONG`
//! runs more on the CPU and on software Vulkan; a real GPU always gets all.

mod accuracy;
mod batch;
mod cases;
mod exact;
mod fast_math;
mod inputs;
mod judge;
mod machine;
mod methods;
mod native;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod underflow;

use trilby_backends::{Device, DeviceKind};
use trilby_ir::{Constant, Op, Scalar, UnaryOp};

use crate::batch::{Probe, Source};
use crate::cases::Case;
use crate::machine::Machine;
use crate::support::{Failed, Trial};

/// Enough rows for every pair of edge values, and no multiple of a group.
const ROWS: usize = 1283;

/// Whether to run all. Otherwise the devices that are slow to compile for get a sample.
fn is_long() -> bool {
    std::env::var_os("TRILBY_TEST_LONG").is_some()
}

type Test = fn(&Machine, Scalar) -> Result<(), Failed>;
type Takes = fn(Scalar) -> bool;

fn main() -> std::process::ExitCode {
    let mut trials = vec![Trial::test("eval_agrees_with_rust", native::check)];
    let forms: [(&str, Test, Takes); 5] = [
        ("loaded", loaded, |_| true),
        ("uniform", uniform, |_| true),
        ("constant", constant, Scalar::is_arithmetic),
        ("vector", vector, |ty| ty.vector_stem().is_some()),
        ("every_code", every_code, Scalar::is_small_float),
    ];
    let is_software = |device: &Device| device.info().kind == DeviceKind::SoftwareGpu;
    for (form, test, takes) in forms {
        for &ty in Scalar::ALL.iter().filter(|&&ty| takes(ty)) {
            let name = format!("{form}::{ty}");
            let in_sample = is_long()
                || matches!(
                    (form, ty),
                    ("loaded" | "every_code", _) | (_, Scalar::I32) | ("constant", Scalar::U64)
                );
            for device in support::DEVICES {
                if in_sample || !support::device(device).as_ref().is_ok_and(is_software) {
                    trials.push(support::on(device, &name, move |device| {
                        test(&Machine::real(device), ty)
                    }));
                }
            }
            if in_sample {
                trials.extend(on_forced_gangs(&name, test, ty));
            }
        }
    }
    trials.extend(support::on_every_device("known_values", |device| {
        known_values(&Machine::real(device))
    }));
    let others = [
        accuracy::trials(),
        fast_math::trials(),
        methods::trials(),
        targets::trials(),
        underflow::trials(),
    ];
    trials.extend(others.into_iter().flatten());
    support::run(trials)
}

/// The CPU chooses between scalar and vector code for each kernel, so a test must force each.
fn on_forced_gangs(name: &str, test: Test, ty: Scalar) -> impl Iterator<Item = Trial> {
    use trilby_backends::cpu::{Isa, Settings};
    // A gang of 4 fills less than a register, and one of 64 fills several.
    let lanes: &[u32] = if is_long() { &[1, 8, 4, 16, 32, 64] } else { &[1, 16] };
    let forced =
        |isa, lanes| Settings { isa: Some(isa), lanes: Some(lanes), ..Settings::default() };
    let mut all = Vec::new();
    for &lanes in lanes {
        all.extend(Isa::ALL.map(|isa| (format!("{name}::lanes_{lanes}"), forced(isa, lanes))));
    }
    if is_long() && cfg!(target_arch = "x86_64") {
        let old = [
            (Isa::Sse4, &["avx", "fma", "bmi1", "bmi2", "lzcnt"][..]),
            (Isa::Avx512, &["avx512vbmi"]),
        ];
        all.extend(old.map(|(isa, without)| {
            let without = without.iter().map(|&extension| extension.into()).collect();
            (format!("{name}::oldest"), Settings { without, ..forced(isa, 32) })
        }));
    }
    all.into_iter().map(move |(name, settings)| {
        support::on_cpu(&name, settings, move |device| test(&Machine::real(device), ty))
    })
}

/// Every operand comes from a buffer, so nothing folds.
fn loaded(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let probes: Vec<_> = cases::on(ty).into_iter().map(|case| Probe::loaded(case, ROWS)).collect();
    batch::check(machine, &probes)
}

/// Operands are scalar arguments: all of them, or all but the first.
fn uniform(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let mut probes = Vec::new();
    for case in cases::on(ty) {
        // The long routines are made of the short operations.
        if case.operands.len() > 1 && !case.is_transcendental() {
            probes.push(Probe::uniform(case.clone(), Source::Loaded));
        }
        probes.push(Probe::uniform(case, Source::Argument));
    }
    batch::check(machine, &probes)
}

/// One operand of each binary operation is a constant, which the compiler may make use of.
fn constant(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let mut probes = Vec::new();
    for case in cases::on(ty).into_iter().filter(|case| case.operands.len() == 2) {
        for position in 0..2 {
            let constants = inputs::constants(&case, position);
            probes.extend(
                constants.into_iter().map(|value| Probe::constant(case.clone(), position, value)),
            );
        }
    }
    batch::check(machine, &probes)
}

fn vector(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let lanes = match ty {
        Scalar::I32 => 4,
        Scalar::F32 => 3,
        _ => 2,
    };
    let lanewise = cases::on(ty).into_iter().filter(|case| case.is_lanewise());
    let probes: Vec<_> = lanewise.map(|case| Probe::vector(case, lanes)).collect();
    batch::check(machine, &probes)
}

/// Widens every code of a small float, and narrows every tie between two and what is beside it.
fn every_code(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let codes = || (0..1u64 << ty.bits()).map(|code| Constant::from_bits(ty, code));
    let widen =
        Probe::of_rows(Case::new(Op::Cast(Scalar::F32), &[ty]), codes().map(|code| vec![code]));
    // One of the three numbers at each tie; the next code has another.
    let ties =
        codes().map(|code| vec![inputs::near_tie(code, Scalar::F32, (code.bits() % 3) as i64 - 1)]);
    let narrow = Probe::of_rows(Case::new(Op::Cast(ty), &[Scalar::F32]), ties);
    batch::check(machine, &[widen, narrow])
}

/// Results that other compilers are known to get wrong, written out so that `eval` has no say.
fn known_values(machine: &Machine) -> Result<(), Failed> {
    let mut known = cases::known();
    // No `f64` is nearer to a multiple of `pi/2`.
    let angle = 6_381_956_970_095_103.0 * 2f64.powi(797);
    known.push((Op::Unary(UnaryOp::Cos), vec![angle.into()], (-4.687165924254628e-19).into()));
    let (probes, wanted): (Vec<_>, Vec<_>) = known
        .into_iter()
        .map(|(op, operands, wanted)| {
            let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
            (Probe::of_rows(Case::new(op, &types), [operands]), wanted)
        })
        .unzip();
    let results = batch::run(machine, &probes)?;
    let mut failures = judge::Failures::default();
    for ((probe, results), wanted) in probes.iter().zip(results).zip(wanted) {
        if !judge::agrees(&probe.case, &probe.rows[0], results[0], wanted) {
            failures.wrong(probe, &probe.rows[0], results[0], wanted);
        }
    }
    failures.verdict()
}
