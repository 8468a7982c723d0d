//! `mul_add` of `f32` among the subnormals, which NVIDIA's instruction takes as 0.

use fastrand::Rng;
use trilby_ir::{Constant, Op, Scalar};
use trilby_passes::lower::lower;

use crate::batch::{self, Probe};
use crate::cases::Case;
use crate::fast_math::{Formula, kernel};
use crate::inputs::Row;
use crate::judge;
use crate::machine::Machine;
use crate::support::{self, Failed, Trial};
use crate::targets::FLUSHING_MUL_ADD;

pub(crate) fn trials() -> Vec<Trial> {
    let name = "underflow::mul_add_is_exact";
    let mut trials = support::on_every_device(name, |device| is_exact(&Machine::real(device)));
    let mut narrow = FLUSHING_MUL_ADD;
    (narrow.name, narrow.target.wide_types) = ("gpu_flushing_fma_without_f64", false);
    trials.extend([FLUSHING_MUL_ADD, narrow].map(|guise| guise.trial(name, is_exact)));
    trials
        .push(FLUSHING_MUL_ADD.trial("underflow::the_instruction_is_not", the_instruction_is_not));
    trials.push(Trial::test("underflow::only_a_strict_mul_add_pays", only_a_strict_mul_add_pays));
    trials
}

/// A number near `2^exponent`. Half of them have few bits, so that products are often ties.
fn near(exponent: i32, rng: &mut Rng) -> f32 {
    let bits = if rng.bool() { 23 } else { rng.u32(..14) };
    let mantissa = 1.0 + f64::from(rng.u32(..1 << bits)) / f64::from(1 << bits);
    (if rng.bool() { mantissa } else { -mantissa } * 2f64.powi(exponent)) as f32
}

fn row(rng: &mut Rng) -> Row {
    let (tiny, any) = (rng.i32(-151..-124), rng.i32(-151..128));
    let (product, part) = (rng.i32(-160..-70), rng.i32(-120..0));
    let exponents = match rng.u8(..4) {
        // A subnormal factor, whose product is near the addend's last bit or far above it.
        0 => [tiny, any, tiny + any + rng.i32(-4..30)],
        // A subnormal addend, which may break a tie.
        1 => [rng.i32(-20..20), any, tiny],
        _ => [part, product - part, product + rng.i32(-30..30)],
    };
    let [a, b, c] = exponents.map(|exponent| near(exponent, rng));
    let c = match rng.u8(..8) {
        0 => 0f32.copysign(c),
        // Only the product's rounding error is left.
        1 | 2 => -(a * b),
        _ => c,
    };
    (if rng.bool() { [a, b, c] } else { [b, a, c] }).map(Constant::from).into()
}

fn probe(op: Op) -> Probe {
    let mut rng = Rng::with_seed(1);
    Probe::of_rows(Case::new(op, &[Scalar::F32; 3]), (0..20_000).map(|_| row(&mut rng)))
}

fn is_exact(machine: &Machine) -> Result<(), Failed> {
    batch::check(machine, &[probe(Op::MulAdd)])
}

/// So those rows, and the guise, do put `mul_add` to the test.
fn the_instruction_is_not(machine: &Machine) -> Result<(), Failed> {
    let probes = [probe(Op::MulAddFtz)];
    let (Probe { case, rows, .. }, results) = (&probes[0], batch::run(machine, &probes)?);
    let is_wrong = |&(row, &got): &(&Row, &Constant)| {
        case.eval(row).is_some_and(|wanted| !judge::agrees(case, row, got, wanted))
    };
    let wrong = rows.iter().zip(&results[0]).filter(is_wrong).count();
    assert!(wrong > rows.len() / 4, "only {wrong} are wrong");
    Ok(())
}

fn only_a_strict_mul_add_pays() -> Result<(), Failed> {
    let table: [(Formula, bool, bool); 4] = [
        (|[a, b, c]| a.mul_add(b, c), false, true),
        (|[a, b, c]| a.mul_add(b, c), true, false),
        (|[a, b, c]| a.mul_add_ftz(b, c), false, false),
        (|[a, ..]| a.exp2(), false, false),
    ];
    for (row, (formula, fast_math, wanted)) in table.into_iter().enumerate() {
        let compiled = trilby_passes::compile(kernel(formula, fast_math))?;
        let lowered = lower(compiled.kernel(), &FLUSHING_MUL_ADD.target)?.function;
        let branches = lowered.insts().any(|inst| matches!(inst.op, Op::If { .. }));
        assert_eq!(branches, wanted, "row {row}");
    }
    Ok(())
}
