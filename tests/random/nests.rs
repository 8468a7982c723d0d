//! Nests of counted loops, whose counters are each used once with a constant added: in the bounds of the
//! next loop, or in the body. Loop canonicalisation moves such a constant into the bounds, unless one could wrap.

use fastrand::Rng;
use trilby_ir::{Constant, Scalar, Type};
use trilby_passes::Stage;

use crate::compare::compiled;
use crate::launch::{Arguments, Array};
use crate::mappings::Family;

pub(crate) const NESTS: Family = Family { name: "nests", generate, mappings: &[], enough: 12 };

const ITEMS: u32 = 5;
const NESTS_IN_A_KERNEL: u32 = 12;

/// A nest that adds to this row of `out`. Only the bounds of bytes may wrap, so that no loop is long.
fn nest(rng: &mut Rng, row: u32) -> String {
    let ty = rng.choice([Scalar::U8, Scalar::U8, Scalar::I8, Scalar::U32, Scalar::I32]).unwrap();
    let (least, greatest) = if ty.size() == 1 { ty.range() } else { (0, 255) };
    let first = rng.i128(least..greatest - 8);
    let shifted = |rng: &mut Rng, counter: &str, most_taken: i128| match rng.u8(..5) {
        0 => counter.into(),
        1 | 2 => format!("{counter} + {}", rng.u8(1..128)),
        _ => format!("{counter} - {}", rng.i128(0..=most_taken.min(127))),
    };
    let moving = shifted(rng, "i", if ty.size() == 1 { 127 } else { first });
    let fixed = match rng.u8(..4) {
        0 => format!("(own as {ty})"),
        _ => rng.i128(least..=greatest).to_string(),
    };
    let (start, end) = if rng.bool() { (moving, fixed) } else { (fixed, moving) };
    let end = if rng.u8(..6) == 0 { format!("(({end}) as {ty}).max(0)") } else { end };
    let (term, dots) = (shifted(rng, "j", 127), rng.choice(["..", "..", "..="]).unwrap());
    let inner = format!("for j in {start}{dots}{end} {{ sum = sum * 31 + ({term}) as u32; }}");
    let inner = if rng.u8(..6) == 0 { format!("if {start} < {end} {{ {inner} }}") } else { inner };
    format!(
        "    let mut sum = 0u32;
    for i in {first}{ty}..{first} + 7 + (own & 1) as {ty} {{ {inner} }}
    out.set({row}, kc.x, sum);\n"
    )
}

fn generate(seed: u64) -> (String, Arguments) {
    let rng = &mut Rng::with_seed(seed);
    let nests: String = (0..NESTS_IN_A_KERNEL).map(|row| nest(rng, row)).collect();
    let text = format!(
        "#[kernel]
fn nests(kc: KernelContext, a: &Array<u8>, out: &mut Array2<u32>) {{
    let own = a.get(kc.x);
{nests}}}"
    );
    let [bytes, words] = [Type::buffer(1, Scalar::U8), Type::buffer_mut(2, Scalar::U32)];
    let arrays = vec![
        Array::new("a".into(), &bytes, vec![ITEMS], |_| rng.u8(..).into()),
        Array::new("out".into(), &words, vec![NESTS_IN_A_KERNEL, ITEMS], Constant::zero),
    ];
    (text, Arguments { range: Some([ITEMS, 1, 1]), arrays, ..Arguments::default() })
}

/// Whether the `counters` pass changes a constant start of a loop in the kernel of `seed`.
pub(crate) fn is_rebased(seed: u64) -> Result<bool, String> {
    let starts = |stage: &Stage| -> Vec<_> {
        let function = &stage.kernel.function;
        let loops = function.insts().filter_map(|inst| function.as_for(inst));
        loops.filter_map(|it| function.as_int(it.range.start)).collect()
    };
    let stages = compiled(&generate(seed).0)?.stages();
    Ok(stages.array_windows().any(|[before, after]| {
        after.pass.name == "counters" && starts(after).iter().any(|it| !starts(before).contains(it))
    }))
}
