//! Rows that atomics join to the row which a label picks, as in k-means. On the CPU a team does that with
//! whole vectors, in bins of its thread.

use fastrand::Rng;
use trilby_ir::{Constant, Scalar, Type};
use trilby_passes::map::Policy;

use crate::launch::{Arguments, Array};
use crate::mappings::Family;

pub(crate) const SEGMENTS: Family = Family {
    name: "segments",
    generate,
    mappings: &[(Policy::Teams(32), "teams"), (Policy::Privatise, "privatise")],
    enough: 12,
};

fn generate(seed: u64) -> (String, Arguments) {
    use Scalar::*;
    let rng = &mut Rng::with_seed(seed);
    let ty = rng.choice([F32, F32, F64, I32, U32, I64, U64]).unwrap();
    let operators = ["add", "add", "min", "max", "and", "or", "xor"];
    let op = operators[rng.usize(..if ty.is_float() { 4 } else { 7 })];
    let (items, width, bins) = (rng.u32(1..70), rng.u32(1..150), rng.u32(1..5));
    let place = rng.choice(["i", "i", "i + 1", "w - 1 - i", "i / 2", "(i + kc.x) % w"]).unwrap();
    let end = rng.choice(["w", "w", "w - 1", "w - kc.x % 5"]).unwrap();
    let guard = rng.choice(["true", "true", "i % 3 != 1", "row[i] as i32 & 1 == 0"]).unwrap();
    let text = format!(
        "#[kernel]
fn segments(kc: KernelContext, rows: &Array2<{ty}>, labels: &[i32], sums: &mut Array2<{ty}>) {{
    let (row, sum) = (&rows.array_view()[kc.x], &mut sums.array_view()[labels[kc.x]]);
    let w = row.len() as i32;
    for i in 0..{end} {{ if {guard} {{ sum.atomic_{op}({place}, row[i]); }} }}
}}"
    );
    // Floats are small whole numbers, so that any order gives one sum.
    let mut numbers = |name: &str, buffer: Type, shape: Vec<u32>| {
        Array::new(name.into(), &buffer, shape, |ty| match ty.is_float() {
            true => Constant::float(ty, rng.i8(..).into()),
            false => Constant::int(ty, rng.i64(..).into()),
        })
    };
    let rows = numbers("rows", Type::buffer(2, ty), vec![items, width]);
    let sums = numbers("sums", Type::buffer_mut(2, ty), vec![bins, width + 1]);
    let label = |_| rng.i32(0..bins as i32).into();
    let labels = Array::new("labels".into(), &Type::buffer(1, I32), vec![items], label);
    let arrays = vec![rows, labels, sums];
    (text, Arguments { range: Some([items, 1, 1]), arrays, ..Arguments::default() })
}
