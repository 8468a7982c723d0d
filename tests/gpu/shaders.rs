//! The SPIR-V itself, which needs no driver.

use std::io::Write;
use std::process::Command;
use std::sync::Arc;

use libtest_mimic::Completion;
use rspirv::binary::Disassemble;
use trilby_backends::vulkan::{Reshape, Simulation};
use trilby_backends::{Format, Request, Trace};
use trilby_ir::{BinaryOp, InstData, Op};
use trilby_passes::Compiled;

use crate::harness::{Outcome, compile_all};
use crate::support::{Failed, Trial};
use crate::traces::{self, checked, listing, usual_gpu};
use crate::{faults, memory};

const SQUARE: &str = include_str!("../../examples/kernels/square.kir");
const LIFE: &str = include_str!("../../examples/kernels/life.kir");
const NBODY: &str = include_str!("../../examples/kernels/nbody.kir");
const EXCHANGES: &str = include_str!("../kernels/subgroups/exchanges.kir");
const FRAGMENTS: &str = include_str!("../kernels/subgroups/fragments.kir");

pub(crate) fn trials() -> Vec<Trial> {
    let tests = [
        ("views_cost_nothing", views_cost_nothing as fn() -> Outcome),
        ("plain_kernels_are_plain", plain_kernels_are_plain),
        ("only_short_shifts_of_positions_are_bare", only_short_shifts_of_positions_are_bare),
        ("only_nvidia_pays_for_its_faults", only_nvidia_pays_for_its_faults),
        ("nvidia_cannot_see_what_a_long_negates", nvidia_cannot_see_what_a_long_negates),
        ("a_loop_that_may_not_end_is_needed", a_loop_that_may_not_end_is_needed),
        ("moltenvk_multiplies_and_adds_with_fma", moltenvk_multiplies_and_adds_with_fma),
        ("subgroups_ask_to_reconverge", subgroups_ask_to_reconverge),
        ("a_raced_index_is_loaded_once", a_raced_index_is_loaded_once),
        ("only_a_time_limit_reads_the_clock", only_a_time_limit_reads_the_clock),
        ("vectors_are_wide", vectors_are_wide),
        ("bytes_are_bytes", bytes_are_bytes),
        ("tables_are_not_copied", tables_are_not_copied),
        ("floats_are_strict", floats_are_strict),
        ("only_simple_loops_are_unrolled", only_simple_loops_are_unrolled),
        ("only_steering_loops_vote", only_steering_loops_vote),
        ("barriers_order_only_what_precedes_them", barriers_order_only_what_precedes_them),
        ("halves_go_round_loops_in_words", halves_go_round_loops_in_words),
        ("subgroups_use_their_instructions", subgroups_use_their_instructions),
        ("fragments_are_cooperative_matrices", fragments_are_cooperative_matrices),
    ];
    let mut trials =
        Vec::from(tests.map(|(name, test)| Trial::test(format!("shaders::{name}"), test)));
    trials.push(Trial::ignorable_test("shaders::are_valid", are_valid));
    trials
}

fn kernel_of(body: &str) -> Arc<Compiled> {
    let text = format!(
        "const TABLE: [f32; 4] = [1.0, 2.0, 4.0, 3.0];
        #[kernel(group = [64])]
        fn k(kc: KernelContext, from: &Array<f32>, to: &mut Array<f32>, n: i32) {{ {body} }}"
    );
    compile_all(&text).remove(0)
}

/// The shader for any sizes, with its checks.
fn general(kernel: &Arc<Compiled>, simulate: Option<Simulation>) -> Trace {
    checked(&usual_gpu(Reshape::Off, simulate), kernel)
}

fn words(shader: &Trace) -> Result<Vec<u32>, Failed> {
    Ok(shader.spirv().ok_or("it is a shader")??)
}

fn disassembled(shader: &Trace) -> Result<String, Failed> {
    Ok(rspirv::dr::load_words(words(shader)?)?.disassemble())
}

/// The SPIR-V of a kernel with this body.
fn text_of(body: &str) -> Result<String, Failed> {
    disassembled(&general(&kernel_of(body), None))
}

/// How many lines have all these words.
fn count(text: &str, words: &[&str]) -> usize {
    let has =
        |line: &&str| words.iter().all(|&word| line.split_whitespace().any(|found| found == word));
    text.lines().filter(has).count()
}

fn are_valid() -> Result<Completion, Failed> {
    let kernels = [SQUARE, LIFE, NBODY, EXCHANGES, FRAGMENTS, memory::KERNELS, faults::KERNELS];
    for kernel in kernels.into_iter().flat_map(compile_all) {
        let shader = general(&kernel, Some(Simulation::Nvidia));
        assert!(listing(&shader, Format::Wgsl).to_string().contains("@compute"));
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(bytemuck::cast_slice(&words(&shader)?))?;
        let validator =
            Command::new("spirv-val").args(["--target-env", "vulkan1.2"]).arg(file.path()).output();
        if validator.is_err() && std::env::var_os("TRILBY_VULKAN_VALIDATE").is_none() {
            return Ok(Completion::ignored_with("spirv-val is not installed"));
        }
        let (name, output) = (kernel.kernel().name(), validator?);
        assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
    }
    Ok(Completion::Completed)
}

fn views_cost_nothing() -> Outcome {
    let kernels = compile_all(SQUARE);
    assert_eq!(words(&general(&kernels[0], None))?, words(&general(&kernels[1], None))?);
    Ok(())
}

fn plain_kernels_are_plain() -> Outcome {
    let text =
        text_of("if kc.x < to.len() && kc.x < from.len() { to.set(kc.x, from.get(kc.x)); }")?;
    assert_eq!([count(&text, &["Binding"]), count(&text, &["NonWritable"])], [2, 1], "{text}");
    for unwanted in ["OpAtomic", "Aliased", "Coherent", "Int64", "Int8", "Int16"] {
        assert!(!text.contains(unwanted), "{unwanted} in {text}");
    }
    Ok(())
}

fn only_short_shifts_of_positions_are_bare() -> Outcome {
    for (index, is_hidden) in [
        ("(kc.local_x + 128) / 16", false),
        ("(kc.x * n) >> 7", false),
        ("kc.x / 256", true),
        ("kc.x >> 8", true),
        ("kc.x / 16 >> 4", true),
        ("from.get(0).to_bits() as i32 >> 1", true),
    ] {
        let shader =
            general(&kernel_of(&format!("to.set(0, ({index}) as f32);")), Some(Simulation::Nvidia));
        let text = listing(&shader, Format::Wgsl).to_string();
        assert_eq!(text.contains("arguments.one"), is_hidden, "{index}: {text}");
    }
    Ok(())
}

fn vectors_are_wide() -> Outcome {
    let text = text_of("to.float4_view()[kc.x] = from.float4_view()[kc.x] * 2.0;")?;
    assert_eq!((count(&text, &["ArrayStride", "16"]), count(&text, &["Aliased"])), (1, 0));
    let wide = text.lines().find(|line| line.contains("OpTypeVector") && line.ends_with(" 4"));
    let wide = wide.and_then(|line| line.split(' ').next()).expect("a type of four words");
    assert_eq!(count(&text, &["OpLoad", wide]), 1, "{text}");
    let text = text_of("to.float4_view()[kc.x] = float4::splat(to.get(n));")?;
    assert_eq!(count(&text, &["Aliased"]), 2, "{text}");
    Ok(())
}

fn bytes_are_bytes() -> Outcome {
    let text = text_of("if kc.x < to.byte_len() { to.byte_view()[kc.x] = n as u8; }")?;
    assert_eq!(count(&text, &["OpTypeInt", "8"]) + count(&text, &["ArrayStride", "1"]), 2);
    assert!(!text.contains("16BitAccess") && !text.contains("Int16"), "{text}");
    Ok(())
}

fn tables_are_not_copied() -> Outcome {
    let text = text_of("to.set(kc.x, TABLE[kc.x & 3]);")?;
    assert_eq!([count(&text, &["OpTypeArray"]), count(&text, &["NonWritable"])], [0, 1], "{text}");
    Ok(())
}

fn floats_are_strict() -> Outcome {
    let text = text_of("let x = from.get(kc.x); to.set(kc.x, (x * x + 1.5).mul_add(x, x) - x);")?;
    assert_eq!(count(&text, &["NoContraction"]), 4, "{text}");
    assert_eq!(count(&text, &["OpExecutionMode", "SignedZeroInfNanPreserve", "32"]), 1);
    Ok(())
}

fn only_simple_loops_are_unrolled() -> Outcome {
    let text = text_of(
        "let mut x = 1.0;
        for _ in 0..n { for _ in 0..kc.x { x = x * x + 0.5; } }
        for _ in 0..1_000_000 { x = x * x + 0.25; }
        to.set(0, x);",
    )?;
    let merges = text.lines().filter(|line| line.contains("OpLoopMerge"));
    let hints: Vec<_> = merges.map(|line| line.contains("Unroll")).collect();
    assert_eq!(hints, [false, true, false]);
    Ok(())
}

/// A vote is two barriers, and one more clears the ballot.
fn only_steering_loops_vote() -> Outcome {
    let barriers = |condition| {
        let text = text_of(&format!(
            "let mut counts = [0; 2];
            for i in 0..n {{ counts[i & 1] += from.get(i) as i32; }}
            let mut x = from.get(kc.x);
            while x < 100.0 {{ x *= 2.0; }}
            if {condition} {{ kc.barrier(); }}
            to.set(kc.x, x + counts[n & 1] as f32);"
        ));
        text.map(|text| count(&text, &["OpControlBarrier"]))
    };
    assert_eq!([barriers("n > 3")?, barriers("counts[n & 1] > 3")?], [1, 4]);
    Ok(())
}

/// Hardware may add floats in any order, so those go by five shuffles and a broadcast.
fn subgroups_use_their_instructions() -> Outcome {
    let text =
        text_of("to.set(kc.x, kc.subgroup_sum(from.get(kc.x)) + kc.subgroup_sum(n) as f32);")?;
    let wanted = ["OpGroupNonUniformShuffle", "OpGroupNonUniformIAdd", "OpControlBarrier"];
    assert_eq!(wanted.map(|op| count(&text, &[op])), [6, 1, 0], "{text}");
    Ok(())
}

/// In Vulkan's memory model, a barrier orders only the accesses that ask for it.
fn fragments_are_cooperative_matrices() -> Outcome {
    let text = text_of(
        "let tile = kc.shared::<[f16; 256]>();
        tile[kc.local_x] = from.get(kc.x) as f16;
        kc.barrier();
        let factor = Fragment::load(tile, 0, 16);
        factor.mul_add(factor, Fragment::splat(0.0)).store(to.array_view(), 0, 16);
        kc.barrier();",
    )?;
    let lines = |op: &str, flag: &str| {
        text.lines().filter(|line| line.contains(op) && line.contains(flag)).count()
    };
    assert_eq!(count(&text, &["OpCooperativeMatrixMulAddKHR"]), 1, "{text}");
    assert_eq!(lines("OpCooperativeMatrixLoadKHR", "MakePointerVisible"), 2, "{text}");
    assert_eq!(lines("OpCooperativeMatrixStoreKHR", "MakePointerAvailable"), 1, "{text}");
    assert_eq!(lines("OpStore", "MakePointerAvailable"), 1, "{text}");
    Ok(())
}

fn barriers_order_only_what_precedes_them() -> Outcome {
    let coherent = |body| text_of(body).map(|text| count(&text, &["Coherent"]));
    assert_eq!(coherent("kc.barrier(); if kc.x < to.len() { to.set(kc.x, 1.0); }")?, 0);
    assert_eq!(coherent("if kc.x < to.len() { to.set(kc.x, 1.0); } kc.barrier();")?, 1);
    let looped = "for _ in 0..n { kc.barrier(); if kc.x < to.len() { to.set(kc.x, 1.0); } }";
    assert_eq!(coherent(looped)?, 1);
    Ok(())
}

fn halves_go_round_loops_in_words() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array<half8>) {
        let mut last = half8::splat(0.0);
        for i in 0..a.len() { let next = a.get(i); a.set(i, last); last = next; }
    }";
    let text = disassembled(&general(&compile_all(text)[0], None))?;
    let variables =
        text.lines().filter(|line| line.contains("OpVariable") && line.contains("Function"));
    assert_eq!(variables.count(), 5, "a counter and four words: {text}");
    Ok(())
}

fn only_nvidia_pays_for_its_faults() -> Outcome {
    let kernel = kernel_of("to.set(kc.x, kc.x.max(-n).max(kc.y) as f32);");
    let hides = |simulate| {
        listing(&general(&kernel, simulate), Format::Wgsl).to_string().contains("arguments.one")
    };
    assert_eq!([None, Some(Simulation::Nvidia)].map(hides), [false, true]);
    Ok(())
}

/// Its compiler may negate the argument's own register, and then read that as the argument.
fn nvidia_cannot_see_what_a_long_negates() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array<i64>, n: i64) { a.set(0, a.get(0) * -n + n); }";
    let shader = general(&compile_all(text)[0], Some(Simulation::Nvidia));
    let function = &shader.stages().last().ok_or("it has stages")?.kernel.function;
    let is_long = |inst: &&InstData| {
        inst.op == Op::Binary(BinaryOp::Sub) && function.scalar(inst.results[0]).bits() == 64
    };
    let negated: Vec<_> = function.insts().filter(is_long).map(|inst| inst.operands[1]).collect();
    assert!(!negated.is_empty() && negated.iter().all(|value| !function.params().contains(value)));
    Ok(())
}

/// A driver deletes a loop without effects, so a store must seem to depend on it.
fn a_loop_that_may_not_end_is_needed() -> Outcome {
    let has_pass = |step: &str, write: &str| {
        let body = format!("let mut i = n; while i < 9 {{ {step} }} {write}");
        general(&kernel_of(&body), None).stages().iter().any(|stage| stage.pass.name == "progress")
    };
    let fragment = "Fragment::<f32>::splat(i as f32).store(to.array_view(), 0, 16);";
    for write in ["to.set(0, 1.0);", fragment] {
        assert_eq!([has_pass("i *= 2;", write), has_pass("i += 1;", write)], [true, false]);
    }
    Ok(())
}

fn moltenvk_multiplies_and_adds_with_fma() -> Outcome {
    let kernel = kernel_of("let x = from.get(kc.x); to.set(kc.x, x * x + 1.5 - x);");
    let text = disassembled(&general(&kernel, Some(Simulation::MoltenVk)))?;
    assert_eq!(
        ["OpFMul", "OpFAdd", "OpFSub", "Fma"].map(|op| count(&text, &[op])),
        [0, 0, 0, 3],
        "{text}"
    );
    Ok(())
}

fn subgroups_ask_to_reconverge() -> Outcome {
    let asks = |body| text_of(body).map(|text| count(&text, &["SubgroupUniformControlFlowKHR"]));
    assert_eq!([asks("to.set(kc.x, kc.subgroup_sum(1.0));")?, asks("to.set(kc.x, 1.0);")?], [1, 0]);
    Ok(())
}

/// A driver may repeat a plain load. If another work-item has stored there meanwhile, the access
/// would use an index that was never checked.
fn a_raced_index_is_loaded_once() -> Outcome {
    let volatile = |body| text_of(body).map(|text| count(&text, &["OpLoad", "Volatile"]));
    assert_eq!(volatile("to.set(to.get(kc.x) as i32, 1.0);")?, 1);
    assert_eq!(volatile("to.set(from.get(kc.x) as i32, 1.0);")?, 0, "nothing writes `from`");
    assert_eq!(volatile("to.set(kc.x, to.get(kc.x) + 1.0);")?, 0, "it is no index");
    let bounded = "let (m, i) = (to.get(0) as i32, kc.x & 0xffff);
        if m >= 0 && m < 1000 && 2 * i + m < to.len() { to.set(i, 1.0); }";
    assert_eq!(volatile(bounded)?, 1, "it proves that an index is in bounds");
    Ok(())
}

fn only_a_time_limit_reads_the_clock() -> Outcome {
    let kernel = kernel_of("let mut x = 0.0; for _ in 0..n { x = x * x + 0.5; } to.set(kc.x, x);");
    let atomics = |has_time_limit| {
        let request = Request { has_time_limit, ..traces::request(&kernel, 1 << 20) };
        let shader = traces::trace_of(&usual_gpu(Reshape::Off, None), &kernel, &request);
        disassembled(&shader).map(|text| text.contains("OpAtomic"))
    };
    assert_eq!([atomics(false)?, atomics(true)?], [false, true]);
    Ok(())
}
