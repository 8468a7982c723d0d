//! Generated code knows its source, its loops and its fault paths.

use std::sync::Arc;

use rspirv::binary::Disassemble;
use trilby::Emit;
use trilby_backends::vulkan::Reshape;
use trilby_backends::{Format, Line, LineKind, Listing, cpu};
use trilby_passes::Compiled;

use crate::traces::{checked, general_cpu, listing, narrow_cpu, usual_gpu};

const NESTED: &str = "\
fn root(x: f32) -> f32 { x.sqrt() }
#[kernel]
fn k(kc: KernelContext, out: &mut Array<f32>, a: &Array<f32>, at: &Array<i32>, n: i32) {
    let mut sum = root(a.get(at.get(kc.x)));
    for _ in 0..n {
        for _ in 0..n {
            sum = root(sum);
        }
        sum /= 3.0;
    }
    out.set(kc.x, sum);
}";

fn compiled(text: &str) -> Arc<Compiled> {
    let kernel = trilby_frontends::kir::parse("k.kir", text, &[]).unwrap().remove(0);
    Arc::new(trilby_passes::compile(kernel).unwrap())
}

/// Each form, with how many loops it has round the kernel's own.
fn listings(kernel: &Arc<Compiled>) -> [(Listing, u32); 6] {
    [
        (listing(&checked(&narrow_cpu(), kernel), Format::Clif), 1),
        (listing(&checked(&narrow_cpu(), kernel), Format::Assembly), 1),
        (listing(&checked(&general_cpu(), kernel), Format::Vector), 1),
        (listing(&checked(&general_cpu(), kernel), Format::Assembly), 1),
        (cpu::assembly_for(kernel, "aarch64-unknown-linux-gnu").unwrap(), 1),
        (listing(&checked(&usual_gpu(Reshape::Off, None), kernel), Format::Spirv), 0),
    ]
}

fn distinct<T: Ord>(all: impl Iterator<Item = T>) -> Vec<T> {
    all.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn saying<'l>(listing: &'l Listing, words: &'l [&str]) -> impl Iterator<Item = &'l Line> {
    let says = |line: &&Line| words.iter().any(|word| line.text.to_lowercase().contains(word));
    listing.lines.iter().filter(|line| line.kind == LineKind::Instruction).filter(says)
}

pub(crate) fn instructions_know_their_source_and_their_loops() {
    let kernel = compiled(NESTED);
    for (listing, outer) in listings(&kernel) {
        let place = |line: &Line| {
            let calls = kernel.kernel().calls.chain(line.span).map(|call| call.span.line);
            (line.span.line, calls.collect::<Vec<_>>(), line.loop_depth - outer)
        };
        let roots = distinct(saying(&listing, &["sqrt"]).map(place));
        assert_eq!(roots, [(1, vec![4], 0), (1, vec![7], 2)], "{listing}");
        let divisions =
            distinct(listing.lines.iter().filter(|line| line.span.line == 9).map(place));
        assert_eq!(divisions.last(), Some(&(9, vec![], 1)), "{listing}");
        let headers = listing.lines.iter().filter(|line| line.kind == LineKind::LoopHeader);
        let own = headers.filter(|line| !line.is_fault_path && line.span.line > 4);
        assert_eq!(distinct(own.map(place)), [(5, vec![], 1), (6, vec![], 2)], "{listing}");
    }
}

pub(crate) fn only_reports_are_fault_paths() {
    for (listing, _) in listings(&compiled(NESTED)) {
        let reports =
            saying(&listing, &["call", "blr ", "opatomic"]).map(|line| line.is_fault_path);
        assert_eq!(distinct(reports), [true], "{listing}");
        let work = saying(&listing, &["sqrt"]).map(|line| line.is_fault_path);
        assert_eq!(distinct(work), [false], "{listing}");
    }
}

/// The assembly numbers its blocks anew. If the listing took one for another, a block would have
/// the traits of its neighbour.
pub(crate) fn assembly_and_clif_agree_on_each_line() {
    let barriers = "#[kernel(group = [64])] fn k(kc: KernelContext, a: &mut Array<i32>, n: i32) {
        for i in 0..n {
            if a.get(i) > kc.x { a.set(a.get(kc.x), i); }
            kc.barrier();
        }
    }";
    for text in [NESTED, barriers, include_str!("sample.kir")] {
        let [clif, assembly, ..] = listings(&compiled(text)).map(|(listing, _)| {
            let calls = saying(&listing, &["call", "blr "]);
            let headers = listing.lines.iter().filter(|line| line.kind == LineKind::LoopHeader);
            distinct(
                calls.chain(headers).map(|line| (line.span, line.loop_depth, line.is_fault_path)),
            )
        });
        assert!(!clif.is_empty());
        assert_eq!(clif, assembly, "{text}");
    }
}

pub(crate) fn the_listed_shader_is_the_one_that_runs() {
    let fragments = "#[kernel] fn k(kc: KernelContext, a: &Array<f16>, c: &mut Array<f32>) {
        let factor = Fragment::load(a.array_view(), 0, 16);
        factor.mul_add(factor, Fragment::splat(0.0)).store(c.array_view(), 0, 16);
    }";
    for kernel in [NESTED, fragments].map(compiled) {
        let without_ids = |text: String| -> Vec<String> {
            let code = text.lines().filter_map(|line| line.split(';').next());
            let words = code.flat_map(str::split_whitespace);
            words.map(|word| if word.starts_with('%') { "%" } else { word }.into()).collect()
        };
        let trace = checked(&usual_gpu(Reshape::Off, None), &kernel);
        let module = rspirv::dr::load_words(trace.spirv().unwrap().unwrap()).unwrap();
        assert_eq!(
            without_ids(listing(&trace, Format::Spirv).to_string()),
            without_ids(module.disassemble())
        );
    }
}

pub(crate) fn emitted_text_quotes_the_source() {
    for form in [Emit::Vector, Emit::Clif, Emit::Assembly, Emit::SpirvText] {
        let text = String::from_utf8(crate::kernel(NESTED).emit(form).unwrap()).unwrap();
        for words in [
            "; line 1, called at 7: fn root(x: f32) -> f32 { x.sqrt() }\n",
            ", from line 6: for _ in 0..n {\n",
            "\n; fault path\n",
        ] {
            assert!(text.contains(words), "{words} is not in {text}");
        }
    }
}
