//! Sums and products under `fast_math`, which a GPU's passes regroup.
//!
//! Floats are small integers, so every grouping is exact and has one right answer.

use fastrand::Rng;
use trilby_backends::{Device, Executable};
use trilby_ir::{Op, Scalar, Type, limits};
use trilby_passes::lower::{Target, lower};

use crate::compare::{agree, compiled};
use crate::launch::{Arguments, Array, launch};

const ITEMS: u32 = 40;
const FORMULAS: u32 = 6;

fn factor(rng: &mut Rng) -> &'static str {
    ["x", "y", "z", "kept", "3.0", "-2.0"][rng.usize(..6)]
}

fn sum(rng: &mut Rng, depth: u32) -> String {
    match rng.u32(if depth < 3 { 0..9 } else { 5..9 }) {
        ..5 => format!(
            "({} {} {})",
            sum(rng, depth + 1),
            ['+', '-'][rng.usize(..2)],
            sum(rng, depth + 1)
        ),
        5 => factor(rng).into(),
        6 => format!("{} * {} * {}", factor(rng), factor(rng), factor(rng)),
        _ => format!("{} * {}", factor(rng), factor(rng)),
    }
}

/// Parts of a formula in the loop may be the same in every iteration.
fn kernel(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let statement = |row| format!("out[{row}][kc.x] += ({}) as i32;\n        ", sum(rng, 0));
    let statements: String = (0..FORMULAS).map(statement).collect();
    format!(
        "#[kernel(fast_math)]
fn formulas(kc: KernelContext, a: &Array2<f32>, out: &mut Array2<i32>) {{
    let (a, out) = (a.array_view(), out.array_view());
    let (x, y) = (a[0][kc.x], a[1][kc.x]);
    let kept = x * y;
    for row in a {{
        let z = row[kc.x];
        {statements}
    }}
}}"
    )
}

/// Fails if `device` differs from the interpreter on the kernel of `seed`.
pub(crate) fn check(seed: u64, device: &Device) -> Result<(), String> {
    let (text, mut rng) = (kernel(seed), Rng::with_seed(seed));
    let [floats, integers] = [Type::buffer(2, Scalar::F32), Type::buffer_mut(2, Scalar::I32)];
    let arrays = vec![
        Array::new("a".into(), &floats, vec![3, ITEMS], |_| f32::from(rng.i8(-7..8)).into()),
        Array::new("out".into(), &integers, vec![FORMULAS, ITEMS], |_| 0.into()),
    ];
    let arguments = Arguments { range: Some([ITEMS, 1, 1]), arrays, ..Arguments::default() };
    let compare = || {
        let kernel = compiled(&text)?;
        let reference = launch(&Executable::sanitized(kernel.clone()), &arguments)?;
        reference.result.as_ref().map_err(|error| format!("the reference fails: {error}"))?;
        agree(&reference, &launch(&device.load(kernel), &arguments)?, true)
    };
    compare().map_err(|problem| format!("seed {seed}: {problem}\n{text}"))
}

/// Whether a GPU fuses more of the kernel of `seed` than the CPU does.
pub(crate) fn is_regrouped(seed: u64) -> Result<bool, String> {
    let kernel = compiled(&kernel(seed))?;
    let [gpu, cpu] = [Target::GPU, Target::CPU].map(|target| {
        let core = limits::with_deep_stack(|| lower(kernel.kernel(), &target));
        let core = core.map_err(|error| error.to_string())?;
        Ok::<_, String>(core.function.insts().filter(|inst| inst.op == Op::MulAdd).count())
    });
    Ok(gpu? > cpu?)
}
