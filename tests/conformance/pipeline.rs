//! What directives cannot say: the text of dumps, equal code, and kernels too large to write out.

use std::sync::Arc;

use trilby_backends::vulkan::Reshape;
use trilby_backends::{Buffer, Device, Format, Launch, Memory, Report};
use trilby_frontends::kir;
use trilby_ir::{Kernel, limits};
use trilby_passes::{Compiled, compile};

use crate::dumps::dumps;
use crate::launch::{Arguments, launch};
use crate::support::{Failed, Trial, on_every_device};
use crate::traces::{checked, general_cpu, listing, usual_gpu};

/// Each is a file of `tests/kernels`, and a kernel in it.
const SNAPSHOTS: [(&str, &str); 5] = [
    ("views/buffers", "square"),
    ("views/merges", "ping_pong"),
    ("views/proxies", "of_an_element"),
    ("control/loops", "labels"),
    ("faults/proofs", "stencil"),
];

/// The parameters of a kernel, its body with accessors, and the same with views.
const TWINS: [[&str; 3]; 3] = [
    [
        "numbers: &mut Array<i32>",
        "numbers.set(kc.x, numbers.get(kc.x) * numbers.get(kc.x));",
        "let arr = numbers.array_view(); arr[kc.x] *= arr[kc.x];",
    ],
    [
        "from: &Array2<u8>, to: &mut Array2<u8>",
        "let (x, y) = (kc.x, kc.y); to.set(y, x, from.get(x, y));",
        "let (x, y) = (kc.x, kc.y); to.array_view()[y][x] = from.array_view()[x][y];",
    ],
    [
        "points: &mut Array<float4>",
        "let mut p = points.get(kc.x); p = p + p; points.set(kc.x, p);",
        "let v = points.array_view(); let mut p = v[kc.x]; let mut q = p.float_view(); q += q; v[kc.x] = p;",
    ],
];

pub(crate) fn trials() -> Vec<Trial> {
    let snapshots = SNAPSHOTS.map(|(file, name)| {
        Trial::test(format!("snapshots::{name}"), move || snapshot(file, name))
    });
    let others = [
        Trial::test("views_cost_nothing", views_cost_nothing),
        Trial::test("limits::doubling_helpers", doubling_helpers),
        Trial::test("limits::long_view", long_view),
    ];
    let printing = on_every_device("limits::printing", printing_is_bounded);
    snapshots.into_iter().chain(others).chain(printing).collect()
}

fn parse(text: &str) -> Result<Vec<Kernel>, String> {
    kir::parse("test.kir", text, &[]).map_err(|errors| kir::render("test.kir", text, &errors))
}

fn compiled(text: &str) -> Result<Compiled, Failed> {
    Ok(compile(parse(text)?.remove(0))?)
}

fn snapshot(file: &str, name: &str) -> Result<(), Failed> {
    let kernels = parse(&std::fs::read_to_string(format!("tests/kernels/{file}.kir"))?)?;
    let kernel = kernels.iter().find(|kernel| **kernel.name() == *name);
    let mut dumps = dumps(kernel.ok_or("there is no such kernel")?)?;
    dumps.dedup_by(|later, earlier| later.1 == earlier.1);
    let sections: Vec<_> =
        dumps.iter().map(|(stage, text)| format!("// {stage}\n{text}")).collect();
    let path = std::path::absolute(format!("tests/conformance/snapshots/{name}.txt"))?;
    expect_test::expect_file![path].assert_eq(&sections.join("\n"));
    Ok(())
}

fn views_cost_nothing() -> Result<(), Failed> {
    for [params, accessors, views] in TWINS {
        let code = |body| -> Result<_, Failed> {
            let kernel =
                compiled(&format!("#[kernel] fn twin(kc: KernelContext, {params}) {{ {body} }}"))?;
            let kernel = std::sync::Arc::new(kernel);
            Ok([
                kernel.kernel().to_string(),
                listing(&checked(&general_cpu(), &kernel), Format::Vector).to_string(),
                listing(&checked(&usual_gpu(Reshape::Off, None), &kernel), Format::Spirv)
                    .to_string(),
            ])
        };
        for (plain, viewed) in code(accessors)?.iter().zip(&code(views)?) {
            let diff = similar::TextDiff::from_lines(plain.as_str(), viewed.as_str());
            assert!(plain == viewed, "`{views}` gives other code:\n{}", diff.unified_diff());
        }
    }
    Ok(())
}

/// Inlined, this would be 2^40 operations: the test ends only if the refusal comes first.
fn doubling_helpers() -> Result<(), Failed> {
    let mut text = "fn f0(v: &[i32]) -> i32 { v[0] }\n".to_string();
    for level in 1..=40 {
        text += &format!("fn f{level}(v: &[i32]) -> i32 {{ f{0}(v) + f{0}(v) }}\n", level - 1);
    }
    text +=
        "#[kernel] fn k(kc: KernelContext, a: &mut Array<i32>) { a.set(0, f40(a.array_view())); }";
    let error = compile(parse(&text)?.remove(0)).err().ok_or("the kernel compiles")?;
    let limit = format!("limit of {} operations", limits::OPERATIONS);
    assert!(error.message.contains(&limit), "{error}");
    Ok(())
}

/// The bytes are never touched, so they cost no memory.
fn long_view() -> Result<(), Failed> {
    let text =
        "#[kernel] fn k(kc: KernelContext, a: &Array<u8>) { assert!(a.bit_view().len() > 0); }";
    let (executable, bytes) =
        (Device::interpreter().load(compiled(text)?.into()), vec![0; 1 << 28]);
    let run = |length: u32| {
        let buffers =
            &mut [Buffer { memory: Memory::Read(&bytes[..length as usize]), shape: &[length] }];
        executable.launch(Launch { range: Some([1; 3]), buffers, ..Launch::default() })?.wait()
    };
    run((1 << 28) - 1)?;
    let error = run(1 << 28).err().ok_or("a view of 2^31 bits is taken")?.to_string();
    assert!(error.contains("bit view of `a`") && error.contains("2147483647"), "{error}");
    Ok(())
}

fn printing_is_bounded(device: &Device) -> Result<(), Failed> {
    let kernel = compiled(r#"#[kernel] fn k(kc: KernelContext) { println!("{}", kc.x); }"#)?;
    let (executable, most) = (device.load(Arc::new(kernel)), Report::PRINTED_LINES);
    for count in [most + 1, most, 1] {
        let arguments = Arguments { range: Some([count as u32, 1, 1]), ..Arguments::default() };
        let report = launch(&executable, &arguments)?.result?;
        let items =
            report.printed.iter().map(|line| line.parse()).collect::<Result<Vec<usize>, _>>()?;
        assert_eq!((items.len(), report.printed_cut), (count.min(most), count > most));
        assert!(items.is_sorted_by(|a, b| a < b), "the lines are out of order");
    }
    Ok(())
}
