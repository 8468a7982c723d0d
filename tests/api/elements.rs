//! Host types mean what the kernel's types mean.

use trilby::*;

use crate::common::{Outcome, call, refused, trials};

trials! {
    host: padding_is_always_zero;
    everywhere: conversions_agree_bit_for_bit, vector_operators_agree, structs_pass_both_ways,
        arrays_have_up_to_four_axes;
}

element! {
    #[derive(Debug, Default, PartialEq)]
    struct Particle {
        tag: u8,
        /// It is aligned, which leaves a gap.
        mass: f64,
        velocity: float3,
        alive: Bool,
        history: [i16; 2],
    }
}

fn padding_is_always_zero() -> Outcome {
    let mut dirty = Array::<Particle>::wrap({
        let mut bytes = Array::<Particle>::new(1)?.bytes_with_header()?.to_vec();
        bytes[16..].fill(0xFF);
        bytes
    })?;
    let mut particles = Array::from(vec![dirty.get(0)?; 3]);
    particles.set(1, dirty.get(0)?)?;
    // Each index ends the use of the element before, whether it reads or writes.
    let padded = *dirty.write()?.first().unwrap();
    particles[0] = padded;
    particles[1] = particles[0];
    (particles[0], particles[2]) = (padded, padded);
    for bytes in particles.bytes()?.chunks(size_of::<Particle>()) {
        let zeros = (0..bytes.len()).filter(|&at| bytes[at] == 0);
        assert!(zeros.eq((1..8).chain([29]).chain(34..40)), "{bytes:?}");
    }
    Ok(())
}

/// `x as T` in a kernel.
fn cast<From: Element, To: Element>(accelerator: &Accelerator, values: &[From]) -> Result<Vec<To>> {
    let (from, to) = (From::ty(), To::ty());
    let text = format!(
        "#[kernel] fn cast(kc: KernelContext, a: &Array<{from}>, b: &mut Array<{to}>) {{
            b.set(kc.x, a.get(kc.x) as {to});
        }}"
    );
    let (module, mut results) =
        (Module::parse("cast.kir", &text)?, Array::<To>::new(values.len())?);
    accelerator
        .launch(module.kernel("cast")?.call().arg(&Array::from(values)).arg(&mut results))?;
    results.to_vec()
}

fn conversions_agree_bit_for_bit(accelerator: &Accelerator) -> Outcome {
    let mut random = fastrand::Rng::with_seed(4);
    let mut doubles = vec![0.0, -0.0, 1e300, f64::NEG_INFINITY, 65520.0, 464.0, 3e-8, 1e-40];
    // Each lies at or just beside a tie of one of the formats.
    doubles.extend((0..2000).map(|_| {
        let tie =
            1.0 + f64::from(random.u8(..4) * 2 + 1) * 2f64.powi(-[3, 4, 8, 11][random.usize(..4)]);
        (tie + f64::from(random.i8(-1..=1)) * 2f64.powi(-40)) * 2f64.powi(random.i32(-26..17))
    }));
    let floats: Vec<f32> = doubles.iter().map(|&double| double as f32).collect();
    macro_rules! check {
        ($($small:ident)*) => {$(
            let bits = |values: &[$small]| Vec::from_iter(values.iter().map(|value| value.to_bits()));
            let host = Vec::from_iter(doubles.iter().map(|&double| $small::from_f64(double)));
            assert_eq!(bits(&cast(accelerator, &doubles)?), bits(&host));
            let host = Vec::from_iter(floats.iter().map(|&float| $small::from_f32(float)));
            assert_eq!(bits(&cast(accelerator, &floats)?), bits(&host));
            let widened: Vec<f32> = cast(accelerator, &host)?;
            assert!(widened.iter().zip(host).all(|(a, b)| a.to_bits() == b.to_f32().to_bits()));
        )*};
    }
    check!(f16 bf16 f8e4m3 f8e5m2);
    assert_eq!(f16::from_f64(1.0 + 2f64.powi(-11) + 2f64.powi(-40)).to_bits(), 0x3C01);
    Ok(())
}

fn vector_operators_agree(accelerator: &Accelerator) -> Outcome {
    macro_rules! check {
        ($ty:ident, $a:expr, $b:expr, $s:expr) => {{
            let text = "type T = float4; type S = f32;
                #[kernel] fn mix(kc: KernelContext, out: &mut Array<T>, a: T, b: T, s: S) {
                    out.set(kc.x, -(a + b) * s - s / b + a * b);
                }";
            let lane = $ty::ty().lane().unwrap();
            let source = Source::new("mix.kir", text).define("T", $ty::ty()).define("S", lane);
            let (module, mut out, (a, b, s)) =
                (source.compile()?, Array::<$ty>::new(1)?, ($a, $b, $s));
            accelerator.launch(module.kernel("mix")?.call().arg(&mut out).arg(a).arg(b).arg(s))?;
            let mut expected = -(a + b) * s - s / b;
            expected += a * b;
            assert_eq!(out[0], expected);
        }};
    }
    check!(float4, float4(0.1, 2.0, -3.5, 1e8), float4::splat(0.7), 3.0f32);
    check!(double2, double2(0.1, 1e200), double2(3.0, -7.0), 0.3f64);
    check!(int3, int3(i32::MAX, i32::MIN, 5), int3(1, -1, 7), i32::MIN);
    let half = f16::from_f32;
    check!(half2, half2(half(0.1), half(100.3)), half2(half(7.0), half(0.33)), half(1.7));
    assert_eq!(float4(1.0, 2.0, 3.0, 4.0).xyz().dot([4.0, 5.0, 6.0].into()), 32.0);
    Ok(())
}

fn structs_pass_both_ways(accelerator: &Accelerator) -> Outcome {
    let velocity = float3(1.0, 2.0, 3.0);
    let one = Particle { tag: 3, mass: 0.5, velocity, alive: true.into(), history: [-7, 9] };
    let mut particles = Array::from([Particle::default(), one]);
    accelerator.launch(call("push").arg(&mut particles).arg(one).arg(velocity).arg(true))?;
    let twice = Particle {
        tag: 6,
        mass: 1.0,
        velocity: 2.0 * velocity,
        alive: false.into(),
        history: [-7, -7],
    };
    assert_eq!(particles.to_vec()?, [Particle { history: [0, -7], ..one }, twice]);

    mod other {
        trilby::element! { pub(super) struct Particle { mass: f64 } }
    }
    let mut wrong = Array::<other::Particle>::new(1)?;
    refused(
        accelerator.launch(call("push").arg(&mut wrong)),
        "given `&mut Array<Particle { mass: f64 }>`",
    );
    Ok(())
}

fn arrays_have_up_to_four_axes(accelerator: &Accelerator) -> Outcome {
    let text = "#[kernel] fn k(kc: KernelContext, a: &mut Array4<i32>) {
        a[1][kc.z][kc.y][kc.x] += 1000 * a.batches() + 100 * a.depth() + 10 * a.height() + a.width();
    }";
    let (module, mut a) = (Module::parse("k.kir", text)?, Array4::<i32>::new([2, 3, 1, 4])?);
    let kernel = module.kernel("k")?;
    accelerator.launch(kernel.call().arg(&mut a).range([4, 1, 3]))?;
    let graph = TaskGraph::new("g").task("t", kernel.call().arg(&mut a).range([4, 1, 3]));
    graph.snapshot()?.plan(accelerator).execute()?;
    assert_eq!(a.to_vec()?, [[0; 12], [2 * 2314; 12]].as_flattened());
    refused(accelerator.launch(kernel.call().arg(&mut a)), "more axes than a range");
    Ok(())
}
