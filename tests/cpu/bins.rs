//! The copy that each thread has of a buffer that only atomics reach.

use trilby_backends::cpu::{Isa, Settings};
use trilby_backends::{Device, Executable, Format};

use crate::common::{arguments, kernel};
use crate::launch::launch;
use crate::support::{self, Failed, Trial};
use crate::traces::listing;

const ITEMS: u32 = 20_003;

/// Each kind of bin, and what updates it with `v`. Floats are small whole numbers, so that any order gives one sum.
const UPDATES: [(&str, &str); 7] = [
    ("f32", "atomic_add(1, (v & 3) as f32)"),
    ("f64", "atomic_min(2, -v as f64)"),
    ("f32", "atomic_max(v & 3, v as f32)"),
    ("i32", "atomic_add(v & 7, v)"),
    ("i64", "atomic_min(0, -v as i64)"),
    ("u32", "atomic_xor(v & 7, v as u32)"),
    ("u64", "atomic_or(v & 7, 1 << (v >> 3))"),
];

/// A stencil keeps its guarded gangs, whether the place of its atomic moves or not.
fn a_stencil_gathers_its_atomics(device: &Device) -> Result<(), Failed> {
    for (ty, update) in UPDATES {
        let body = format!(
            "let at = |dx: i32| a.get((kc.x + dx).clamp(0, a.len() - 1));
            let v = at(-2) + at(-1) + at(1) + at(2);
            bins.array_view().{update};"
        );
        let (kernel, mut rng) = (
            kernel(&format!("a: &Array<i32>, bins: &mut Array<{ty}>"), &body),
            fastrand::Rng::with_seed(1),
        );
        let mut given = arguments(&kernel, [ITEMS, 1, 1], &[], ITEMS, || rng.i128(0..100));
        given.arrays[1] = arguments(&kernel, [1; 3], &[], 8, || 5).arrays.remove(1);
        let executable = device.load(kernel.clone()).with_traces();
        let [wanted, found] =
            [&Executable::reference(kernel), &executable].map(|it| launch(it, &given));
        assert_eq!(found?.arrays[1].values(), wanted?.arrays[1].values(), "{update}");

        let trace = executable.take_traces().remove(0);
        let remarks: String = trace.remarks().into_iter().map(|remark| remark.1).collect();
        assert!(
            remarks.contains("each thread gathers the atomics on `bins`"),
            "{update}: {remarks}"
        );
        let code = listing(&trace, Format::Vector).to_string();
        assert!(code.contains("clear of borders") && !code.contains("= atomic"), "{code}");
    }
    Ok(())
}

/// A team adds a row to its thread's bins with whole vectors.
fn a_team_gathers_rows(device: &Device) -> Result<(), Failed> {
    let kernel = kernel(
        "a: &Array<i32>, labels: &Array<i32>, bins: &mut Array<f32>",
        "let first = 64 * labels.get(kc.x);
        for i in 0..64 { bins.array_view().atomic_add(first + i, a.get(64 * kc.x + i) as f32); }",
    );
    let mut rng = fastrand::Rng::with_seed(1);
    let mut given = arguments(&kernel, [2000, 1, 1], &[], 64 * 2000, || rng.i128(0..4));
    given.arrays[2] = arguments(&kernel, [1; 3], &[], 64 * 4, || 5).arrays.remove(2);
    let executable = device.load(kernel.clone()).with_traces();
    let [wanted, found] =
        [&Executable::reference(kernel), &executable].map(|it| launch(it, &given));
    assert_eq!(found?.arrays[2].values(), wanted?.arrays[2].values());

    let trace = executable.take_traces().remove(0);
    let remarks: String = trace.remarks().into_iter().map(|remark| remark.1).collect();
    let has = |words| remarks.contains(words);
    assert!(has("shared among") && has("each thread gathers") && !has("on its own"), "{remarks}");
    let code = listing(&trace, Format::Vector).to_string();
    let adds_vectors = code.lines().any(|line| line.contains("f32x") && line.contains("= add.f32"));
    assert!(adds_vectors && !code.contains("= atomic"), "{code}");
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    let on = |(isa, threads): (Isa, usize)| {
        let settings =
            Settings { isa: Some(isa), threads: threads.try_into().ok(), ..Settings::default() };
        [
            support::on_cpu(
                "bins::a_stencil_gathers_its_atomics",
                settings.clone(),
                a_stencil_gathers_its_atomics,
            ),
            support::on_cpu("bins::a_team_gathers_rows", settings, a_team_gathers_rows),
        ]
    };
    Isa::ALL.into_iter().zip([2, 4, 3]).flat_map(on).collect()
}
