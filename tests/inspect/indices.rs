//! A kernel that counts and indexes in 64 bits gets the code of one that does so in `i32`.

use trilby::{Accelerator, Constant, Emit, Inspection, Options, Scalar, Selector, Source};

/// The side of each square, and so the root of the length of each flat array.
const SIDE: usize = 1024;
const FLAT: usize = SIDE * SIDE;

/// A kernel of `indices.kir`, its range unless it finds that, its `n`, the checks that it keeps, and words of
/// its explanation on a GPU.
type Case = (&'static str, Option<[usize; 2]>, usize, usize, &'static str);

const CASES: &[Case] = &[
    ("saxpy", Some([FLAT, 1]), 0, 0, ""),
    ("life", Some([SIDE, SIDE]), 0, 0, "tile"),
    ("stencil", Some([SIDE - 2, SIDE - 2]), SIDE, 0, "tile"),
    ("blur", Some([SIDE, SIDE]), 0, 0, "tile"),
    ("sgemm", Some([SIDE, SIDE]), 0, 0, "tile"),
    ("gram", Some([SIDE, SIDE]), SIDE, 0, "passes through shared memory"),
    ("matvec", Some([SIDE, 1]), SIDE, 0, "this loop is shared"),
    ("transpose", Some([FLAT, 1]), SIDE, 0, ""),
    ("histogram", Some([FLAT, 1]), 0, 0, "in bins of its own"),
    ("argmax", Some([SIDE, 1]), 0, 0, "this loop is shared"),
    ("search", Some([FLAT, 1]), 0, 0, ""),
    ("dot", None, FLAT, 0, "in parts of 1024 iterations"),
    ("differences", None, FLAT, 0, ""),
    ("sparse", Some([4096, 1]), 0, 3, "this loop is shared"),
];

fn inspect(&(name, range, n, ..): &Case, index: Scalar, on: &Accelerator) -> Inspection {
    let source = Source::new("indices.kir", include_str!("indices.kir")).define("Index", index);
    let module = source.compile().unwrap();
    let kernel = module.kernel(name).unwrap();
    let mut sketch = kernel.sketch();
    for param in kernel.params() {
        sketch = match &*param.name {
            "n" => sketch.value("n", &[Constant::int(index, n as i128)]).unwrap(),
            "filter" => sketch.shape("filter", &[5, 5]).unwrap(),
            "bytes" => sketch.shape("bytes", &[FLAT]).unwrap(),
            "counts" => sketch.shape("counts", &[256]).unwrap(),
            "plane" | "blurred" => sketch.shape(&param.name, &[SIDE, SIDE]).unwrap(),
            _ => sketch,
        };
    }
    range.into_iter().fold(sketch, |it, range| it.range(range)).inspect_on(std::slice::from_ref(on))
}

fn passes(inspection: &Inspection) -> Vec<&'static str> {
    inspection.dumps().iter().filter_map(|dump| Some(dump.pass?.name)).collect()
}

fn checks_left(inspection: &Inspection) -> usize {
    let dumps = inspection.dumps();
    let proved = dumps.iter().find(|dump| dump.pass.is_some_and(|pass| pass.name == "prove"));
    proved.unwrap().to_string().matches("check_").count()
}

/// What is said of the mapping, the gangs, the tiles and each access.
fn remarks(inspection: &Inspection) -> String {
    let mut explanation = inspection.explain();
    explanation.sections.drain(..explanation.sections.len() - 1);
    // A check that only the launch proves counts towards the cost that earns specialised code.
    let text = explanation.to_string();
    text.lines().map(|line| line.split("from launch").next().unwrap_or(line)).collect()
}

/// The lines of the final code that compute in 64 bits. On the CPU, a scalar that long may be an address.
fn long_lines(inspection: &Inspection, is_cpu: bool) -> Vec<String> {
    let last = inspection.dumps().pop().unwrap().to_string();
    let body = last.lines().filter(|line| !line.starts_with("fn "));
    let mut lines: Vec<_> = body.filter(|it| it.contains("i64") || it.contains("u64")).collect();
    let vector = if is_cpu { inspection.emit(Emit::Vector).unwrap() } else { Vec::new() };
    lines.extend(str::from_utf8(&vector).unwrap().lines().filter(|line| line.contains("i64x")));
    lines.into_iter().map(String::from).collect()
}

fn compare(on: &Accelerator, is_cpu: bool) {
    for case @ &(name, _, _, checks, words) in CASES {
        let [narrow, wide] = [Scalar::I32, Scalar::U64].map(|index| inspect(case, index, on));
        assert_eq!([checks_left(&narrow), checks_left(&wide)], [checks; 2], "{name}");
        assert_eq!(passes(&narrow), passes(&wide), "{name}");
        assert_eq!(remarks(&narrow), remarks(&wide), "{name}");
        assert!(is_cpu || remarks(&wide).contains(words), "{name}: {}", remarks(&wide));
        assert_eq!(long_lines(&wide, is_cpu), [""; 0], "{name}");
    }
}

pub(crate) fn long_indices_cost_nothing_on_the_cpu() {
    let cpu = Options::default().device(Selector::Cpu).threads(4.try_into().unwrap());
    compare(&cpu.open().unwrap(), true);
}

pub(crate) fn long_indices_cost_nothing_on_a_gpu() {
    compare(&Accelerator::usual_gpu().unwrap(), false);
}
