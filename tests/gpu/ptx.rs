//! The PTX of a launch, which needs no driver.

use trilby_backends::cuda::{Architecture, Reshape};

use crate::harness::{Outcome, all, compile_all, host};
use crate::support::Trial;
use crate::traces::{checked, request, trace_of, usual_cuda_gpu};
use crate::{faults, memory, ptxas};

pub(crate) fn trials() -> Vec<Trial> {
    all([
        host("ptx::strict_floats_name_their_rounding", strict_floats_name_their_rounding),
        host("ptx::newer_gpus_get_their_instructions", newer_gpus_get_their_instructions),
        host("ptx::neighbours_share_an_address", neighbours_share_an_address),
        host("ptx::constants_divide_by_products", constants_divide_by_products),
        host("ptx::widenings_keep_one_sign", widenings_keep_one_sign),
        host("ptx::prefetches_precede_their_barrier", prefetches_precede_their_barrier),
        host("ptx::few_groups_have_their_registers", few_groups_have_their_registers),
        vec![
            ptxas::trial("ptx::odd_accesses_assemble".into(), odd_accesses_assemble),
            ptxas::trial("ptx::names_stay_text".into(), names_stay_text),
            ptxas::trial(
                "ptx::short_private_arrays_are_registers".into(),
                short_private_arrays_are_registers,
            ),
        ],
    ])
}

fn ptx(architecture: Architecture, text: &str) -> String {
    ptxas::text(&checked(&usual_cuda_gpu(Reshape::Off, architecture), &compile_all(text)[0]))
}

fn strict_floats_name_their_rounding() -> Outcome {
    let kernel = |options: &str| {
        let text = format!(
            "#[kernel{options}] fn k(kc: KernelContext, a: &mut Array<f32>, x: f32, y: f32) {{
                a.set(kc.x, (a.get(kc.x) * x + y).sqrt() / x);
            }}"
        );
        ptx(Architecture::Volta, &text)
    };
    let (strict, fast) = (kernel(""), kernel("(fast_math)"));
    assert!(
        ["mul.rn.f32", "add.rn.f32", "sqrt.rn.f32", "div.rn.f32"]
            .iter()
            .all(|it| strict.contains(it)),
        "{strict}"
    );
    assert!(["fma", "ftz", "approx"].iter().all(|it| !strict.contains(it)), "{strict}");
    assert!(fast.contains("fma.rn.f32") && fast.contains("sqrt.approx"), "{fast}");
    Ok(())
}

fn newer_gpus_get_their_instructions() -> Outcome {
    use Architecture::{Ampere, Hopper, Volta};
    let product = "let tile = kc.shared::<[[f16; 16]; 16]>();
        for k in 0..8 { tile[kc.lane / 2][kc.lane % 2 * 8 + k] = a.get(0, k) as f16; }
        kc.barrier();
        let factor = Fragment::load(tile, 0, 0);
        factor.mul_add(factor, Fragment::splat(0.0f32)).store(a.array_view(), 0, 0)";
    let cases = [
        ("a.set(0, kc.x, a.get(0, kc.x) as f16 as f32)", "cvt.rn.f16.f32", Volta),
        ("a.set(0, kc.x, a.get(0, kc.x) as bf16 as f32)", "cvt.rn.bf16.f32", Ampere),
        ("a.set(0, kc.x, a.get(0, kc.x) as f8e4m3 as f32)", "satfinite.e4m3x2.f32", Hopper),
        ("a.set(0, kc.x, kc.subgroup_sum(kc.x) as f32)", "redux.sync.add", Ampere),
        (product, "mma.sync", Ampere),
        (product, "ldmatrix", Ampere),
    ];
    for (body, instruction, since) in cases {
        let text = format!(
            "#[kernel(group = [32])] fn k(kc: KernelContext, a: &mut Array2<f32>) {{ {body}; }}"
        );
        for architecture in Architecture::ALL {
            let code = ptx(architecture, &text);
            assert_eq!(
                code.contains(instruction),
                architecture >= since,
                "`{instruction}`: {code}"
            );
        }
    }
    Ok(())
}

fn neighbours_share_an_address() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &Array<float4>, b: &mut Array<float4>) {
        if kc.x < b.len() && kc.x < a.len() - 3 { b.set(kc.x, a.get(kc.x) + a.get(kc.x + 3)); }
    }";
    let code = ptx(Architecture::Hopper, text);
    assert!(code.matches("ld.global.nc.v4.b32").count() == 2 && code.contains("+48];"), "{code}");
    Ok(())
}

/// The suite `operations` judges the results, on a GPU.
fn constants_divide_by_products() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array<i32>) {
        a.set(kc.x, a.get(kc.x) / -7 + (a.get(kc.x) as u32 % 10) as i32);
    }";
    let code = ptx(Architecture::Volta, text);
    assert!(
        code.contains("mul.hi.u32") && !code.contains("div.") && !code.contains("rem."),
        "{code}"
    );
    Ok(())
}

fn widenings_keep_one_sign() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut [u64], x: u32, y: i32) {
        a[kc.x] = ((x as i64) << 3) as u64 ^ (y as u64) << 3;
    }";
    let code = ptx(Architecture::Hopper, text);
    let spellings = ["cvt.u64.u32", "cvt.s64.s32", "cvt.s64.u32", "cvt.u64.s32"];
    assert_eq!(spellings.map(|it| code.contains(it)), [true, true, false, false], "{code}");
    Ok(())
}

/// A letter for each access and barrier of a loop with this `body`, in a launch that needs no checks.
fn steps(body: &str) -> String {
    let text = format!(
        "#[kernel(group = [32])] fn k(kc: KernelContext, a: &[f32], b: &mut [f32], rounds: i32) {{
            let (t, me, mut s, mut next) = (kc.shared::<[f32; 32]>(), kc.local_x, 0.0, 1.0);
            for round in 0..rounds {{ t[me] = next; kc.barrier(); {body} kc.barrier(); }}
            b[me] = s;
        }}"
    );
    let (gpu, kernel) =
        (usual_cuda_gpu(Reshape::Off, Architecture::Hopper), &compile_all(&text)[0]);
    let code = ptxas::text(&trace_of(&gpu, kernel, &request(kernel, 4096)));
    let letters =
        [("ld.global.nc", 'n'), ("ld.global.b", 'g'), ("ld.shared", 's'), ("bar.sync", '|')];
    let letter = |line: &str| Some(letters.iter().find(|it| line.contains(it.0))?.1);
    code.lines().filter_map(letter).collect()
}

fn prefetches_precede_their_barrier() -> Outcome {
    assert_eq!(steps("next = a[me + 32 * round]; s += t[31 - me];"), "g|s|");
    assert_eq!(steps("next = b[me + 32 * round]; s += t[31 - me];"), "|gs|");
    assert_eq!(steps("s += t[31 - me]; next = a[me + 32 * round];"), "|sn|");
    Ok(())
}

/// The usual GPU has 128 cores, and a group of tiles has 128 threads.
fn few_groups_have_their_registers() -> Outcome {
    let hint = |tile, options: &str| {
        let text = format!(
            "#[kernel{options}] fn k(kc: KernelContext, a: &mut Array2<f32>) {{
                a.set(kc.y, kc.x, kc.local_x as f32);
            }}"
        );
        let text = if options.is_empty() { text.replace("local_x", "x") } else { text };
        let (gpu, kernel) =
            (usual_cuda_gpu(Reshape::Tile(tile), Architecture::Hopper), &compile_all(&text)[0]);
        let code = ptxas::text(&trace_of(&gpu, kernel, &request(kernel, 1024)));
        code.lines().find_map(|line| line.trim().strip_prefix(".minnctapersm ")?.parse().ok())
    };
    assert_eq!([[8, 4, 1], [4, 4, 1], [4, 2, 1]].map(|it| hint(it, "")), [Some(2), Some(4), None]);
    assert_eq!(hint([8, 4, 1], "(group = [128])"), None);
    Ok(())
}

fn odd_accesses_assemble() -> Outcome {
    for kernel in [memory::KERNELS, faults::KERNELS].into_iter().flat_map(compile_all) {
        let trace = checked(&usual_cuda_gpu(Reshape::Off, Architecture::Ampere), &kernel);
        ptxas::assemble(&ptxas::text(&trace), "sm_80")?;
    }
    Ok(())
}

fn names_stay_text() -> Outcome {
    let text = "const TÄBLE: [i32; 3] = [1, 2, 3];
    #[kernel(group = [4])] fn größe(kc: KernelContext, ä: &mut Array<i32>, ö: &Array<i32>, WARP_SZ: i32) {
        let ü = kc.shared::<[i32; 4]>();
        ü[kc.local_x] = ö.get(kc.x) + WARP_SZ;
        kc.barrier();
        ä.set(kc.x, ü[0] + TÄBLE[kc.x % 3]);
    }";
    let code = ptx(Architecture::Hopper, text);
    assert!(code.is_ascii() && code.contains("gr__e"), "{code}");
    ptxas::assemble(&code, "sm_90").map(drop)
}

/// The loops are too long for the passes that all devices share.
fn short_private_arrays_are_registers() -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array<f32>, rounds: i32) {
        let mut sums = [0.0f32; 80];
        for round in 0..rounds {
            for at in 0..80 { sums[at] = sums[at] * 0.5 + round as f32; }
        }
        let mut total = 0.0;
        for at in 0..80 { total += sums[at]; }
        a.set(kc.x, total);
    }";
    let kernel = &compile_all(text)[0];
    assert!(kernel.kernel().to_string().contains("private::"));
    let said = ptxas::assemble(&ptx(Architecture::Hopper, text), "sm_90")?;
    assert!(said.contains(" 0 bytes stack frame"), "{said}");
    Ok(())
}
