//! What is shown of a launch is true of it.

use trilby::{Accelerator, Emit, Explanation, FloatArray, Inspection, Module};

fn sentences<'e>(explanation: &'e Explanation, title: &str) -> Vec<&'e str> {
    let sections = explanation.sections.iter().filter(|section| section.title == title);
    sections
        .flat_map(|section| &section.remarks)
        .flat_map(|remark| &remark.sentences)
        .map(String::as_str)
        .collect()
}

fn text(inspection: &Inspection, form: Emit) -> String {
    inspection.emit(form).unwrap().try_into().unwrap()
}

/// The numbers in `text`, in order.
fn numbers(text: &str) -> Vec<u32> {
    text.split(|symbol: char| !symbol.is_ascii_digit())
        .filter_map(|word| word.parse().ok())
        .collect()
}

pub(crate) fn the_explanation_agrees_with_the_code() {
    let (mut scalar, mut widened, mut tiled) = (0, 0, 0);
    for file in
        ["benchmarks/kernels/euler.kir", "examples/kernels/life.kir", "tests/inspect/sample.kir"]
    {
        for kernel in Module::load(file).unwrap().kernels() {
            for sketch in [kernel.sketch(), kernel.sketch().range(2)] {
                let inspection = sketch.inspect();
                let (explanation, name) = (inspection.explain(), kernel.name());

                let (said, code) =
                    (sentences(&explanation, "On the CPU")[0], text(&inspection, Emit::Vector));
                let (lanes, heading) =
                    (numbers(said).first().copied().unwrap_or(1), code.lines().next().unwrap());
                assert_eq!(numbers(heading)[0], lanes, "{name}: `{said}` beside `{heading}`");
                let first_version = code.split("\n; gangs of").next().unwrap();
                assert_eq!(
                    first_version.contains(&format!("x{lanes} = ")),
                    lanes > 1,
                    "{name}: `{said}`"
                );
                (scalar, widened) =
                    (scalar + usize::from(lanes == 1), widened + usize::from(lanes > 1));

                let (said, shader) =
                    (sentences(&explanation, "On a GPU"), text(&inspection, Emit::SpirvText));
                let (_, size) = shader.split_once("LocalSize").unwrap();
                assert_eq!(numbers(said[1]), numbers(size)[..3], "{name}: {}", said[1]);
                let is_coarsened = inspection.dumps().array_windows().any(|[before, after]| {
                    after.device.as_deref() == Some("gpu")
                        && after.pass.is_some_and(|pass| pass.name == "coarsen")
                        && after.listing.lines.len() > before.listing.lines.len() + 8
                });
                assert_eq!(said[0].contains("a tile of"), is_coarsened, "{name}: {}", said[0]);
                tiled += usize::from(is_coarsened);

                let keeps_checks =
                    sentences(&explanation, "Checks").iter().any(|fate| fate.contains("kept"));
                assert_eq!(
                    [code, shader].map(|code| code.contains("; fault path")),
                    [keeps_checks; 2],
                    "{name}"
                );
            }
        }
    }
    assert!(
        scalar > 0 && widened > 0 && tiled > 0,
        "{scalar} scalar, {widened} widened, {tiled} tiled"
    );
}

pub(crate) fn exact_roots_and_divisions_lead_the_costs() {
    let module = Module::load("examples/kernels/nbody.kir").unwrap();
    let [proxies, vectors] =
        ["proxies", "vectors"].map(|name| module.kernel(name).unwrap().explain());
    assert_eq!(proxies.sections[0].title, "What costs most on the CPU");
    for title in ["What costs most on the CPU", "What costs most on a GPU"] {
        let dearest = sentences(&proxies, title)[..2].concat();
        assert!(dearest.contains("% exact `sqrt`") && dearest.contains("% exact `/`"), "{proxies}");
        assert!(!sentences(&vectors, title).concat().contains("exact"), "{vectors}");
    }
}

pub(crate) fn a_call_is_inspected_with_its_own_sizes() {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array<f32>, b: &Array<f32>) { a.set(kc.x, b.get(kc.x)); }";
    let (kernel, cpu) = (crate::kernel(text), Accelerator::open("cpu").unwrap());
    let mut a = FloatArray::from([1.0; 8]);
    for (length, fate) in
        [(8, "`b` left to the launch, and dropped"), (7, "`b` left to the launch, and kept")]
    {
        let b = FloatArray::new(length).unwrap();
        let inspection = cpu.inspect(&kernel.call().arg(&mut a).arg(&b)).unwrap();
        assert!(inspection.assumptions().is_empty());
        assert!(inspection.explain().to_string().contains(fate), "{}", inspection.explain());
    }
    assert_eq!(a.to_vec().unwrap(), [1.0; 8], "nothing ran");
    assert!(cpu.inspect(&kernel.call().arg(&mut a)).is_err());
}
