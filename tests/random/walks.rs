//! Loops whose bounds are loaded, and whose counters index arrays: what loop predication rewrites.
//!
//! In most launches one work-item's range is moved to an edge of an array or of its type, or just past that. So a test
//! before the loop that passes too much misses a fault, and one that passes too little makes one.

use std::sync::Arc;

use fastrand::Rng;
use trilby_backends::{Device, Error, Executable};
use trilby_ir::{Constant, Scalar, Type};
use trilby_passes::Stage;

use crate::compare::{compiled, same_arrays};
use crate::cpus::cpus;
use crate::launch::{Arguments, Array, launch};
use crate::seeds::{check_each, seeds};
use crate::support::Failed;

const COUNTERS: [Scalar; 5] = [Scalar::I32, Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];
const ITEMS: u32 = 37;
/// Those of `a` and `b`.
const LENGTHS: [u32; 2] = [60, 57];
/// The most that an index is from its counter.
const OFFSET: i128 = 3;
const LAUNCHES: usize = 12;

fn kernel(rng: &mut Rng, ty: Scalar) -> String {
    let index = |rng: &mut Rng| match rng.u8(..9) {
        0 => "k + by".into(),
        1 => format!("k - {}", rng.i128(1..=OFFSET)),
        2 => "by + k - 1".into(),
        3 => "k as i64 + by as i64".into(),
        4 => "k as u64".into(),
        5 => "k as u32".into(),
        _ => "k".to_string(),
    };
    let statement = |rng: &mut Rng| {
        let load = format!("{}[{}]", rng.choice(["a", "b"]).unwrap(), index(rng));
        match rng.u8(..8) {
            0 => format!("if s & 1 == 0 {{ s += {load}; }}"),
            1 => format!("s ^= b[{load} & 31];"),
            2 => format!("s += {load}; trail[kc.x] = s;"),
            3 if rng.bool() => format!("if {load} == 7 {{ break; }}"),
            _ => format!("s = s * 3 + {load};"),
        }
    };
    let mut body: Vec<_> = (0..rng.u8(..3)).map(|_| statement(rng)).collect();
    // One load is in every iteration, so that a range which runs to the end of its type soon faults.
    body.insert(rng.usize(..=body.len()), format!("s += a[{}];", index(rng)));
    format!(
        "#[kernel]
fn walk(kc: KernelContext, a: &[i32], b: &[i32], bounds: &[{ty}], trail: &mut [i32], out: &mut [i32], by: {ty}) {{
    let mut s = 0;
    for k in bounds[2 * kc.x]..bounds[2 * kc.x + 1] {{
        {}
    }}
    out[kc.x] = s;
}}",
        body.join("\n        ")
    )
}

/// Also gives the one work-item that may fault.
fn arguments(rng: &mut Rng, ty: Scalar) -> (Arguments, usize) {
    let safe = OFFSET..i128::from(LENGTHS[1]) - OFFSET;
    let mut bounds: Vec<i128> = (0..2 * ITEMS).map(|_| rng.i128(safe.clone())).collect();
    let (item, (least, greatest)) = (rng.usize(..ITEMS as usize), ty.range());
    for bound in &mut bounds[2 * item..][..2] {
        let edges = [0, 0, LENGTHS[0].into(), LENGTHS[1].into(), least, greatest, 1 << 32];
        if rng.bool() {
            *bound = rng.choice(edges).unwrap() + rng.i128(-OFFSET..=OFFSET);
        }
    }
    let mut bounds = bounds.into_iter();
    let mut input = |name: &str, length| {
        Array::new(name.into(), &Type::buffer(1, Scalar::I32), vec![length], |ty| {
            Constant::int(ty, rng.i128(-40..40))
        })
    };
    let output = |name: &str| {
        Array::new(name.into(), &Type::buffer_mut(1, Scalar::I32), vec![ITEMS], Constant::zero)
    };
    let arrays = vec![
        input("a", LENGTHS[0]),
        input("b", LENGTHS[1]),
        Array::new("bounds".into(), &Type::buffer(1, ty), vec![2 * ITEMS], |ty| {
            Constant::int(ty, bounds.next().expect("each work-item has two"))
        }),
        output("trail"),
        output("out"),
    ];
    let scalars = vec![Constant::int(ty, rng.i128(1 - OFFSET..=OFFSET))];
    (Arguments { range: Some([ITEMS, 1, 1]), scalars, arrays, ..Arguments::default() }, item)
}

/// Fails if `device` differs from the interpreter on the kernel of `seed`. Gives how many launches faulted, and how many
/// did not, if its loop was predicated.
fn check(seed: u64, device: &Device) -> Result<[usize; 2], String> {
    let rng = &mut Rng::with_seed(seed);
    let ty = rng.choice(COUNTERS).unwrap();
    let text = kernel(rng, ty);
    let kernel = compiled(&text)?;
    let reference = Executable::reference(kernel.clone());
    let (executable, mut endings) = (device.load(kernel).with_traces(), [0; 2]);
    for number in 0..LAUNCHES {
        let (arguments, item) = arguments(rng, ty);
        let (wanted, found) = (launch(&reference, &arguments)?, launch(&executable, &arguments)?);
        let trails = [&wanted, &found].map(|it| it.arrays[3].values()[item]);
        let agreement = match (&wanted.result, &found.result) {
            (Ok(_), Ok(_)) => same_arrays(&wanted, &found),
            (Err(Error::Fault(a)), Err(Error::Fault(b)))
                if (&a.cause, a.work_item, trails[0]) == (&b.cause, b.work_item, trails[1]) =>
            {
                Ok(())
            }
            (wanted, found) => {
                Err(format!("it ends with {found:?}, not {wanted:?}, after {trails:?}"))
            }
        };
        agreement.map_err(|problem| format!("seed {seed}, launch {number}: {problem}\n{text}"))?;
        endings[usize::from(wanted.result.is_ok())] += 1;
    }
    let is_predicated = executable.take_traces().iter().any(|trace| {
        let changes = |pair: &[Arc<Stage>]| {
            pair[1].pass.name == "predicate"
                && pair[0].kernel.to_string() != pair[1].kernel.to_string()
        };
        trace.stages().windows(2).any(changes)
    });
    Ok(if is_predicated { endings } else { [0; 2] })
}

/// Predicated loops must both fault and finish in a good part of the launches.
pub(crate) fn run() -> Result<(), Failed> {
    const ENOUGH: u64 = 12;
    let seeds = seeds(ENOUGH);
    let devices = cpus(&seeds)?;
    let ending = |seed: u64| check(seed, &devices[seed as usize % devices.len()].0);
    let endings: Vec<_> = check_each(seeds, ending)?;
    let counts = [0, 1].map(|ending| endings.iter().map(|it| it[ending]).sum::<usize>());
    println!(
        "walks: {} kernels alike; predicated loops faulted and finished in {counts:?} launches",
        endings.len()
    );
    assert!(
        endings.len() < ENOUGH as usize || counts.iter().all(|&it| it >= endings.len()),
        "{counts:?}"
    );
    Ok(())
}
