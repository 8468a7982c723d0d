//! The error of each transcendental function against the true value, and that division and square
//! roots have none.
//!
//! `TRILBY_ULP_SURVEY=N` takes `2^N` inputs for each `f32` function and a 16th as many for `f64`,
//! and prints the greatest errors. A function of one `f32` gets distinct inputs, so at 32 it gets all.

use fastrand::Rng;
use trilby_ir::builder::Builder;
use trilby_ir::{BinaryOp, Constant, Op, Scalar, Type, UnaryOp};

use crate::cases::{self, Case};
use crate::exact::{self, Pair, scale};
use crate::inputs;
use crate::judge::{self, Failures};
use crate::machine::{Array, Machine};
use crate::support::{self, Failed, Trial};
use crate::targets::GUISES;

pub(crate) fn survey_size() -> Option<u32> {
    let size = std::env::var("TRILBY_ULP_SURVEY").ok()?;
    Some(
        size.parse()
            .ok()
            .filter(|size| (8..=32).contains(size))
            .expect("TRILBY_ULP_SURVEY is from 8 to 32"),
    )
}

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for ty in [Scalar::F32, Scalar::F64] {
        let name = format!("accuracy::{ty}");
        trials.extend(support::on_every_device(&name, move |device| {
            survey(&Machine::real(device), ty)
        }));
        if survey_size().is_some() {
            trials
                .extend(GUISES.map(|guise| guise.trial(&name, move |machine| survey(machine, ty))));
        }
    }
    trials
}

fn survey(machine: &Machine, ty: Scalar) -> Result<(), Failed> {
    let count =
        1u64 << survey_size().map_or(10, |size| if ty == Scalar::F32 { size } else { size - 4 });
    let refined = |case: &Case| {
        matches!(
            case.op,
            Op::Binary(BinaryOp::Div) | Op::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt | UnaryOp::Recip)
        )
    };
    let cases = cases::on(ty).into_iter().filter(|case| case.then.is_none());
    let (mut failures, mut table) = (Failures::default(), String::new());
    for case in cases.filter(|case| case.is_transcendental() || refined(case)) {
        let (error, row) = greatest_error(machine, &case, count)?;
        let line = format!("{error:.2} ulp at {row:?}");
        table += &format!("\n  {:30} {line}", case.to_string());
        if error > 4.0 {
            failures.add(case, line);
        }
    }
    if survey_size().is_some() {
        let guise = machine.guise.map_or(String::new(), |guise| format!(" as {}", guise.name));
        println!("\n{}{guise}, {count} inputs each:{table}", machine.device.info());
    }
    failures.verdict()
}

/// The error in ulp, and where it is.
type Worst = (f64, [Constant; 2]);

fn greatest_error(machine: &Machine, case: &Case, count: u64) -> Result<Worst, Failed> {
    let (ty, arity) = (case.operands[0], case.operands.len());
    let executable = machine.load(Builder::kernel("survey", |b| {
        let item = b.context("kc").x();
        let buffers = ["first", "second"].map(|name| b.param(name, Type::buffer_mut(1, ty)));
        buffers[0].set(item, case.build(&buffers.map(|buffer| buffer.get(item))[..arity]));
    })?)?;
    let length = count.min(1 << 16);
    let measure = |start: u64| -> Result<Worst, Failed> {
        let mut rng = Rng::with_seed(start);
        let rows: Vec<_> =
            (start..start + length).map(|index| input(case, index, &mut rng)).collect();
        let mut arrays = [(); 2].map(|()| Array::new(ty, rows.len()));
        for (at, row) in rows.iter().enumerate() {
            arrays.iter_mut().zip(row).for_each(|(array, &operand)| array.set(at, operand));
        }
        machine.launch(&executable, rows.len(), &[], &mut arrays)?;
        let errors = rows
            .iter()
            .enumerate()
            .map(|(at, row)| (error(machine, case, &row[..arity], arrays[0].get(at)), *row));
        Ok(errors.reduce(worse).expect("there are rows"))
    };
    let threads = std::thread::available_parallelism()
        .map_or(1, |threads| threads.get() as u64)
        .min(count / length);
    let share = |thread: u64| {
        (thread..count / length)
            .step_by(threads as usize)
            .map(|part| measure(part * length))
            .collect::<Vec<_>>()
    };
    let parts: Result<Vec<Worst>, Failed> = std::thread::scope(|scope| {
        let workers: Vec<_> =
            (0..threads).map(|thread| scope.spawn(move || share(thread))).collect();
        workers.into_iter().flat_map(|worker| worker.join().expect("no worker panics")).collect()
    });
    Ok(parts?.into_iter().reduce(worse).expect("there are parts"))
}

fn worse(a: Worst, b: Worst) -> Worst {
    if b.0 > a.0 { b } else { a }
}

/// The operands, or the one operand twice.
fn input(case: &Case, index: u64, rng: &mut Rng) -> [Constant; 2] {
    let ty = case.operands[0];
    if case.operands == [Scalar::F32] {
        // An odd factor visits every word once.
        return [Constant::from_bits(ty, index.wrapping_mul(0x9E37_79B1)); 2];
    }
    let hard = (rng.u8(..4) == 0).then(|| inputs::hard(case, rng)).flatten();
    let row =
        hard.unwrap_or_else(|| case.operands.iter().map(|&ty| inputs::random(ty, rng)).collect());
    [row[0], row[row.len() - 1]]
}

/// In ulp of the true value. It is infinite if a result that has one right value has another.
fn error(machine: &Machine, case: &Case, row: &[Constant], got: Constant) -> f64 {
    let (ty, wanted) = (got.ty(), case.eval(row).expect("no float operation faults"));
    let is_normal = |x: &Constant| {
        x.as_float().abs() > Constant::from_bits(ty, 1 << inputs::fraction_bits(ty)).as_float()
    };
    let values = || row.iter().chain([&wanted, &got]);
    let flushes = machine.may_flush(case) && !values().all(is_normal);
    let special = values().any(|x| !x.as_float().is_finite() || x.as_float() == 0.0);
    if flushes || special || !case.is_transcendental() {
        let allowed = judge::agrees(case, row, got, wanted)
            || (flushes && judge::agrees_if_flushed(case, row, got));
        return if allowed { 0.0 } else { f64::INFINITY };
    }
    let (x, y) = (row[0].as_float(), row[row.len() - 1].as_float());
    let (value, exponent) = if ty == Scalar::F64 {
        exact::eval(&case.op, x, y)
    } else {
        let wide = [x.into(), y.into()];
        (Pair::from(case.eval(&wide[..row.len()]).expect("nor does this").as_float()), 0)
    };
    // A value just below a power of two has the ulp of the binade below.
    let size = if value.0 * value.1 < 0.0 { value.0.abs().next_down() } else { value.0.abs() };
    let least = if ty == Scalar::F64 { -1022 } else { -126 };
    let binade = ((size.to_bits() >> 52) as i32 - 1023 + exponent).max(least);
    let difference = (value - scale(got.as_float(), -exponent)).0.abs();
    let error = scale(difference, exponent + inputs::fraction_bits(ty) as i32 - binade);
    if error.is_nan() { f64::INFINITY } else { error }
}
