//! Kernels that are one contraction and nothing else, as only those are blocked.
//!
//! They are strict, and blocks keep the order of each work-item's arithmetic, so they have one right answer.

use fastrand::Rng;
use trilby_ir::{Constant, Scalar, Type};
use trilby_passes::map::Policy;

use crate::launch::{Arguments, Array};
use crate::mappings::Family;

pub(crate) const CONTRACTIONS: Family = Family {
    name: "contractions",
    generate,
    mappings: &[(Policy::Block, "block"), (Policy::Pack, "pack")],
    enough: 2,
};

/// The most iterations of all work-items, which the interpreter has to run.
const ITERATIONS: u32 = 40_000;

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// An element of the factor `name`, which moves with `position` and with the counter `k`.
fn operand(rng: &mut Rng, name: &str, position: &str) -> String {
    let layer = pick(rng, &["0", "kc.z"]);
    match rng.u32(..7) {
        0 | 1 => format!("{name}.get({layer}, {position}, k)"),
        2 | 3 => format!("{name}.get({layer}, k, {position})"),
        4 => format!("{name}.flat_view()[{position} * n + k]"),
        5 => format!("{name}.get({layer}, 1, {position} + k)"),
        _ => format!("{name}.get({layer}, {position}, n - 1 - k)"),
    }
}

/// What an iteration does with the operands `p` and `q`, of type `ty`.
fn update(rng: &mut Rng, ty: Scalar) -> &'static str {
    match rng.u32(..8) {
        0 => "s = s.min(p + q);",
        1 => "s += (p - q) * (p - q);",
        2 => "if p + q > s { (s, at) = (p + q, k); }",
        3 => "s += p * q + weights.get(k);",
        4 if ty.is_float() => "s = p.mul_add(q, s);",
        _ => "s += p * q;",
    }
}

fn generate(seed: u64) -> (String, Arguments) {
    use Scalar::{F16, F32, F64, I8, I32, I64, U16};
    let rng = &mut Rng::with_seed(seed);
    let sum = pick(rng, &[F32, F32, F32, F64, I32, I64]);
    let factors = if sum.is_float() { [sum, sum, F16, I8] } else { [I32, I32, I8, U16] };
    let (a, b) = (pick(rng, &factors), pick(rng, &factors));
    let (p, q, update) = (operand(rng, "a", "kc.y"), operand(rng, "b", "kc.x"), update(rng, sum));
    let first = pick(rng, &["weights.get(0)", "weights.get(kc.x)", "c.get(kc.z, kc.y, kc.x)"]);
    let (guard, start) = (pick(rng, &["true", "kc.x < c.width()"]), rng.u32(..2));
    let result = pick(rng, &["s", "s + weights.get(kc.y)", "s.max(weights.get(1))"]);
    let end = pick(rng, &["n", "n", "n.min(kc.max_x)", "n.min(kc.max_y)"]);
    let text = format!(
        "#[kernel]
fn contraction(kc: KernelContext, a: &Array3<{a}>, b: &Array3<{b}>, weights: &Array<{sum}>, c: &mut Array3<{sum}>, n: i32) {{
    if {guard} {{
        let (mut s, mut at) = ({first}, 0);
        for k in {start}..{end} {{
            let (p, q) = ({p} as {sum}, {q} as {sum});
            {update}
        }}
        c.set(kc.z, kc.y, kc.x, {result} + at as {sum});
    }}
}}"
    );

    let sizes = std::iter::repeat_with(|| {
        let [x, y] = [[7, 64, 67, 128, 131, 256], [2, 5, 30, 64, 64, 66]].map(|it| pick(rng, &it));
        [x, y, rng.u32(1..3), pick(rng, &[2, 8, 9, 16, 21, 33, 48])]
    });
    let [x, y, z, n] = { sizes }.find(|it| it.iter().product::<u32>() <= ITERATIONS).unwrap();
    let (skew, side) = (rng.usize(..4), x.max(y) + n);
    let mut array = |name: &str, ty: Type, shape: &[u32]| {
        Array::new(name.into(), &ty, shape.into(), |ty| match ty.is_float() {
            true => Constant::float(ty, (0.5 + rng.f64()) * pick(rng, &[1.0, -1.0])),
            false => Constant::int(ty, rng.i32(0..100).into()),
        })
    };
    let arrays = vec![
        array("a", Type::buffer(3, a), &[z, y + n, y + n]),
        array("b", Type::buffer(3, b), &[z, x + n, x + n]),
        array("weights", Type::buffer(1, sum), &[side]),
        array("c", Type::buffer_mut(3, sum), &[z, y, x]),
    ];
    let (range, scalars) = (Some([x, y, z]), vec![(n as i32).into()]);
    (text, Arguments { range, scalars, arrays, skew, ..Arguments::default() })
}
