//! Each way of widening gives what the interpreter gives, at every width and with every tail.

use std::sync::{Arc, LazyLock};

use trilby_backends::cpu::{Isa, Settings};
use trilby_backends::{Device, Executable};
use trilby_passes::Compiled;

use crate::common::{self, arguments, kernel, kernels};
use crate::launch::{launch, same_value};
use crate::support::{Failed, Trial};

/// A gang of the widest, and a tail.
pub(crate) const ROW: [u32; 3] = [71, 1, 1];

const LENGTH: u32 = 1500;

/// The cost model's choice, and then some widths with each instruction set. The last two are
/// processors from before AVX, and from before the later parts of AVX-512.
static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| {
    let forced =
        |isa, lanes| Settings { isa: Some(isa), lanes: Some(lanes), ..Settings::default() };
    let mut settings = vec![
        Settings::default(),
        Settings { gathers: Some(false), ..forced(Isa::Avx512, 64) },
        Settings { gathers: Some(true), ..forced(Isa::Avx512, 4) },
        Settings { gathers: Some(true), ..forced(Isa::Avx2, 32) },
        Settings { gathers: Some(false), ..forced(Isa::Avx2, 8) },
        forced(Isa::Avx2, 1),
        forced(Isa::Sse4, 64),
    ];
    if cfg!(target_arch = "x86_64") {
        let without = ["avx", "fma", "bmi1", "bmi2", "lzcnt"].map(String::from).into();
        settings.push(Settings { without, ..forced(Isa::Sse4, 8) });
        let without = vec!["avx512vbmi".into()];
        settings.push(Settings { without, gathers: Some(true), ..forced(Isa::Avx512, 32) });
    }
    let open = |settings| Device::cpu_with(&Settings { threads: 1.try_into().ok(), ..settings });
    settings.into_iter().map(|settings| open(settings).expect("the CPU opens")).collect()
});

/// Runs `kernel` on random data with each list of scalars.
pub(crate) fn agree(
    kernel: &Arc<Compiled>,
    range: [u32; 3],
    runs: &[&[i128]],
) -> Result<(), Failed> {
    let executables: Vec<Executable> =
        DEVICES.iter().map(|device| device.load(kernel.clone())).collect();
    let mut random = fastrand::Rng::with_seed(7);
    for scalars in runs {
        let fill = || [0, -1, random.i64(..), random.i64(-200..200)][random.usize(..4)].into();
        let arguments = arguments(kernel, range, scalars, LENGTH, fill);
        let wanted = launch(&Executable::reference(kernel.clone()), &arguments)?;
        wanted.result?;
        for (device, executable) in executables.iter().enumerate() {
            let found = launch(executable, &arguments)?;
            found.result?;
            for (wanted, found) in wanted.arrays.iter().zip(&found.arrays) {
                let mut pairs = wanted.values().into_iter().zip(found.values()).enumerate();
                if let Some((at, (wanted, found))) = pairs.find(|&(_, (a, b))| !same_value(a, b)) {
                    return Err(format!(
                        "device {device}, scalars {scalars:?}: value {at} is {found}, not {wanted}"
                    )
                    .into());
                }
            }
        }
    }
    Ok(())
}

/// Stores each of `values` as an `i64`, after all are computed.
fn storing(values: &[&str]) -> String {
    let lets = values.iter().zip(0..).map(|(value, at)| format!("let v{at} = {{ {value} }};"));
    let stores =
        (0..values.len()).map(|at| format!("out.set({at} * kc.max_x + kc.x, v{at} as i64);"));
    lets.chain(stores).collect()
}

/// Each guard stands alone in its kernel, so that no other gives the gang up for it.
fn guards(ty: &str, least: i128, greatest: i128) -> Result<(), Failed> {
    let forms = [
        "x < n",
        "x <= n",
        "n < x",
        "n - x >= n",
        "x == n",
        "x.min(n)",
        "x.max(n)",
        "x / n",
        "x % n",
        "x >> 8",
        "x & 255",
        "x",
        "if x < n { n } else { x }",
        "let mut s: i64 = 0; for i in x..x + 3 { s = s * 5 + i as i64; } s",
    ];
    // Borders fall inside gangs and between them, and ids wrap.
    let starts = [0, 1, -32, -41, 230, greatest - 31, greatest - 45, least];
    let runs: Vec<[i128; 2]> =
        starts.into_iter().flat_map(|start| [32, start + 31, -64].map(|n| [start, n])).collect();
    for form in forms {
        let body = format!("let x = start + kc.x as {ty}; {}", storing(&[form]));
        let kernel = kernel(&format!("out: &mut Array<i64>, start: {ty}, n: {ty}"), &body);
        agree(&kernel, ROW, &runs.iter().map(|run| &run[..]).collect::<Vec<_>>())
            .map_err(|error| format!("{form}: {error:?}"))?;
    }
    Ok(())
}

fn strides() -> Result<(), Failed> {
    for ty in ["u8", "i16", "f32", "u64", "float2", "float3", "float4", "double2", "half4"] {
        let copy = |(stride, row): (i32, i32)| {
            format!("to.set({row} * 71 + kc.x, from.get(150 + {stride} * kc.x));")
        };
        let loads: String = [-2, -1, 2, 3, 4, 7].into_iter().zip(0..).map(copy).collect();
        // Whole elements, and then elements with a gap that must stay as it is.
        let parts = [(500, 2, 2), (650, 3, 3), (900, 4, 4), (1200, 3, 2), (1499, -1, 1)].map(
            |(start, stride, parts)| {
                (0..parts)
                    .map(|part| {
                        format!(
                            "to.set({start} + {stride} * kc.x + {part}, from.get(kc.x + {part}));"
                        )
                    })
                    .collect::<String>()
            },
        );
        agree(
            &kernel(
                &format!("from: &Array<{ty}>, to: &mut Array<{ty}>"),
                &(loads + &parts.concat()),
            ),
            ROW,
            &[&[]],
        )?;
    }
    Ok(())
}

fn flat_vectors() -> Result<(), Failed> {
    for (ty, lane) in [("float3", "f32"), ("float4", "f32"), ("double2", "f64")] {
        let body = "let (a, b) = (from.get(kc.x), to.get(kc.x + 1000));
            to.set(kc.x, (a * k + b).abs().max(a));
            to.set(kc.x + 100, a * b.x);
            to.set(kc.x + 200, a * kc.x as T);
            let mut swapped = a; swapped.x = a.y; swapped.y = a.x;
            to.set(kc.x + 300, swapped + b);";
        agree(
            &kernel(
                &format!("from: &Array<{ty}>, to: &mut Array<{ty}>, k: {lane}"),
                &body.replace('T', lane),
            ),
            ROW,
            &[&[3]],
        )?;
    }
    Ok(())
}

fn bits() -> Result<(), Failed> {
    let body = "let (from, to) = (a.bit_view(), out.bit_view());
        to[kc.x + n] = from[kc.x + from.len() - 71 - n] != from[n];
        if from[3 * kc.x] { to[kc.x + n + 200] = from[kc.x]; }
        if kc.x >= 5 { to[kc.x - 5 + 400] = from[kc.x * n]; }";
    agree(&kernel("a: &Array<u8>, out: &mut Array<u8>, n: i32", body), ROW, &[&[0], &[3], &[8]])
}

/// An idle lane's index is far outside all memory, and its divisor is 0.
fn idle_lanes() -> Result<(), Failed> {
    let body = "let own = a.get(kc.x);
        let index = if own > 0 { (own % 1000) as i32 } else { i32::MAX };
        if own > 0 { out.set(kc.x, a.get(index) / own + 1000 % own as i64); }
        if kc.x >= 37 { out.set(kc.x + 100, a.get((kc.x - 37) * 40)); }
        if kc.x < 2 { out.set(kc.x + 200, a.get(kc.x * 1000 + 499)); }
        if kc.x < 0 { out.set(i32::MAX, a.get(i32::MAX - 1) / n); }
        let mut sum = 0;
        for i in 0..n { sum += a.get(kc.x + 2_000_000_000); }
        for i in 0..own.clamp(0, 3) { sum += a.get(index); }
        out.set(kc.x + 300, sum);";
    let kernel = kernel("a: &Array<i64>, out: &mut Array<i64>, n: i64", body);
    agree(&kernel, ROW, &[&[0]])
}

fn narrow_lanes() -> Result<(), Failed> {
    let values = [
        "(a + b + a) / 3",
        "(a - b).abs()",
        "(a * b) >> 7",
        "(s * s - a) % 7",
        "(a - 3 * b).clamp(0, 255) as u8",
        "-s",
        "s as u32 >> 3",
        "(a << 8) + b",
        "(a << 9) + b",
        "if a > b { a - s } else { 7 }",
        "(a < s) as i32 + b",
        "(a ^ s).min(b)",
        "(a + b) as i8",
        "(s - a) as u16 as i32 + 1",
        "((a as u64 * 1000) as f32) as i32",
        "s / 2",
    ];
    let lets = "let (a, b, s) = (bytes.get(kc.x) as i32, bytes.get(kc.x + 99) as i32, signed.get(kc.x) as i32);";
    let kernel = kernel(
        "bytes: &Array<u8>, signed: &Array<i8>, out: &mut Array<i64>",
        &(lets.to_owned() + &storing(&values)),
    );
    agree(&kernel, ROW, &[&[][..]; 6])
}

fn low_halves() -> Result<(), Failed> {
    let values = [
        "(x * x + (x << 31)) as i32",
        "(x << 32 | x) as u16",
        "((x * 3) >> 8) as i32",
        "(x * n) & 0xffff_ffff",
        "(x * n) & 0x1_ffff_ffff",
        "let (mut s, mut t) = (x, n); for i in 0..n { (s, t) = (t * 0x5_deec_e66d + i, s); } s as u32",
        "let (mut s, mut t) = (x, 0); while s & 7 != 0 { s += 1; t += s * s; } t as i32 as i64 + s",
        "(if x > 0 { a.get(kc.x + 1) * x } else { !x }) as i32",
        "x / 1_000_000_007 + x % 10 + (x as u64 / 7) as i64",
    ];
    let kernel = kernel(
        "a: &Array<i64>, out: &mut Array<i64>, n: i64",
        &format!("let x = a.get(kc.x); {}", storing(&values)),
    );
    agree(&kernel, ROW, &[&[0], &[5]])
}

/// Rows share the first loop, part in the second, and each have an array.
fn tall_gangs() -> Result<(), Failed> {
    let body = "let mut sum = 0;
        for k in 0..n { sum += a.get(kc.y * n + k) * a.get(k * 40 + kc.x); }
        for k in 0..kc.y { if k != 2 { sum ^= a.get(k + kc.z); } }
        let mut seen = [0; 70];
        seen[kc.y & 63] = sum;
        out.array_view().atomic_add(1499, 1);
        out.set((kc.z * kc.max_y + kc.y) * kc.max_x + kc.x, seen[kc.x & 7] + sum);";
    agree(&kernel("a: &Array<i32>, out: &mut Array<i32>, n: i32", body), [37, 11, 2], &[&[0], &[5]])
}

/// Neighbours in x part ways, and those along another axis do not. Some ranges are too short that way.
fn interchanged_gangs() -> Result<(), Failed> {
    for (along, other) in [("y", "z"), ("z", "y")] {
        let body = format!(
            "let mut sum = kc.max_y - 2 * kc.max_z;
            for k in kc.x..kc.max_x + kc.{other} {{ sum = sum * 3 + (a.get(k) ^ kc.y * 5 + kc.z); }}
            out.set((kc.z * kc.max_y + kc.y) * kc.max_x + kc.x, sum);"
        );
        let kernel = kernel("a: &Array<i32>, out: &mut Array<i32>", &body);
        let summary = crate::common::remarks(&kernel, [64; 3]).remove(0).1;
        assert!(summary.contains(&format!("along {along}")), "{summary}");
        for range in [[5, 37, 3], [5, 3, 37], [40, 2, 2], [1, 35, 35]] {
            agree(&kernel, range, &[&[]])?;
        }
    }
    Ok(())
}

/// What a search finds is chosen as it stops, or by a branch where it goes on.
fn searches() -> Result<(), Failed> {
    let values = [
        "let mut at = -1; for i in 0..n { if a.get(i) & 7 == a.get(kc.x) & 7 { at = i; break; } } at",
        "let (mut p, mut q, mut r) = (0, kc.x, 0); for i in 0..n { if a.get(i) == 0 { (p, q, r) = (i, r, q); } } p + 3 * q - r",
        "let (mut p, mut q, mut r) = (0, kc.x, 0); for i in 0..n { if a.get(i) == a.get(kc.x) { (p, q, r) = (i, r, q); } } p + 3 * q - r",
        "let (mut p, mut q, mut r) = (0, kc.x, 0); for i in 0..n { let v = a.get(i); if v > p { (p, q, r) = (v, i, q); } } p + 3 * q - r",
    ];
    agree(
        &kernel("a: &Array<i32>, out: &mut Array<i64>, n: i32", &storing(&values)),
        ROW,
        &[&[0], &[20]],
    )
}

fn combined_atomics() -> Result<(), Failed> {
    let update = |(op, at)| {
        format!("v.atomic_{op}({at}, x); if x & 3 == 2 {{ v.atomic_{op}({at} + 10, x); }}")
    };
    let updates: String =
        ["add", "min", "max", "and", "or", "xor"].into_iter().zip(0..).map(update).collect();
    for ty in ["i32", "u32"] {
        let body = format!("let (v, x) = (out.array_view(), a.get(kc.x)); {updates}");
        agree(
            &kernel(&format!("a: &Array<{ty}>, out: &mut Array<{ty}>"), &body),
            ROW,
            &[&[][..]; 3],
        )?;
    }
    Ok(())
}

/// Values of every form cross barriers, in a loop and in a branch.
fn barriers() -> Result<(), Failed> {
    for (width, height) in [(32, 2), (12, 3), (5, 1)] {
        let text = format!(
            "#[kernel(group = [{width}, {height}])]
            fn test(kc: KernelContext, a: &Array<float4>, out: &mut Array<float4>, n: i32) {{
                let tile = kc.shared::<[f32; 64]>();
                let (me, at) = (kc.local_y * {width} + kc.local_x, kc.y * kc.max_x + kc.x);
                let (mut v, flag, mut own) = (a.get(at), at % 3 == 0, [me; 70]);
                for i in 0..n {{
                    tile[me] = v.x;
                    kc.barrier();
                    if flag {{ v.x = tile[(me + i) % {width}]; }}
                    own[(i + me) % 70] += at;
                    if i % 2 == 0 {{ kc.barrier(); }} else {{ v.y += 1.0; kc.barrier(); }}
                }}
                v.z = own[me] as f32;
                out.set(at, v);
            }}"
        );
        agree(&kernels(&text)[0], [2 * width, 2 * height, 1], &[&[0], &[3]])?;
    }
    Ok(())
}

/// Before AVX, an instruction faults on an operand in memory that is not aligned.
fn unaligned_operands() -> Result<(), Failed> {
    let tests = ["==", "!=", "<", "<=", ">", ">="].map(|op| format!("A {op} B"));
    let shared =
        ["A + B", "A - B", "A * B", "A.min(B)", "A.max(B)", "A as f32", "A as f64", "A as i32"];
    for ty in ["f32", "f64", "u8", "i16", "i32", "i64"] {
        let own = if ty.starts_with('f') {
            ["A / B", "A.sqrt()", "A.floor()"]
        } else {
            ["A & B", "A ^ B", "A >> 3"]
        };
        // Each load has one use, so that it could become an operand.
        let forms = tests.iter().map(String::as_str).chain(shared).chain(own).zip(0..);
        let store = |(form, at): (&str, i32)| {
            let load = |offset| format!("a.get(kc.x + {})", 16 * at + offset);
            format!(
                "out.set({at} * 71 + kc.x, ({}) as i32);",
                form.replace('A', &load(1)).replace('B', &load(3))
            )
        };
        agree(
            &kernel(
                &format!("a: &Array<{ty}>, out: &mut Array<i32>"),
                &forms.map(store).collect::<String>(),
            ),
            ROW,
            &[&[]],
        )?;
    }
    Ok(())
}

/// Without the instruction, `mul_add` must still round once.
fn mul_add() -> Result<(), Failed> {
    for ty in ["f32", "f64"] {
        let body = "let x = a.get(kc.x) / 3.0; out.set(kc.x, x.mul_add(x, -(x * x)));";
        agree(&kernel(&format!("a: &Array<{ty}>, out: &mut Array<{ty}>"), body), ROW, &[&[]])?;
    }
    Ok(())
}

pub(crate) fn trials() -> Vec<Trial> {
    common::trials(
        "widening",
        &[
            ("guards_i32", || guards("i32", i32::MIN.into(), i32::MAX.into())),
            ("guards_u64", || guards("u64", 1 << 63, u64::MAX.into())),
            ("strides", strides),
            ("flat_vectors", flat_vectors),
            ("bits", bits),
            ("idle_lanes", idle_lanes),
            ("narrow_lanes", narrow_lanes),
            ("low_halves", low_halves),
            ("tall_gangs", tall_gangs),
            ("interchanged_gangs", interchanged_gangs),
            ("searches", searches),
            ("combined_atomics", combined_atomics),
            ("barriers", barriers),
            ("unaligned_operands", unaligned_operands),
            ("mul_add", mul_add),
        ],
    )
}
