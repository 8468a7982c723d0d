//! nbody, with each kernel, against the same steps in f64.

#[path = "../../examples/nbody/galaxies.rs"]
mod galaxies;
#[path = "../../examples/nbody/run.rs"]
mod run;
#[path = "../../examples/nbody/universe.rs"]
mod universe;

use std::array::from_fn;

use clap::{Parser, ValueEnum};
use trilby::benchmark::{self, Timing};
use trilby::{Accelerator, Array, float3};
use trilby_backends::{Device, DeviceKind};

use crate::pictures;
use crate::support::{self, Failed, Trial};
use universe::{Body, SOFTENING, Universe, Variant};

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = support::on_every_device("nbody::energy_matches_f64", energy_matches_f64);
    trials.extend(support::on_every_device("nbody::reports_a_small_drift", reports_a_small_drift));
    trials.push(Trial::test("nbody::goes_on_from_a_file", goes_on_from_a_file));
    for &variant in Variant::value_variants() {
        let name = format!("nbody::{variant:?}::matches_f64").to_lowercase();
        trials.extend(support::on_every_device(&name, move |device| matches_f64(variant, device)));
    }
    trials
}

fn cube(count: usize) -> Vec<Body> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut point = || 2.0 * float3(rng.f32(), rng.f32(), rng.f32()) - 1.0;
    (0..count).map(|_| universe::body(point(), point())).collect()
}

fn output(arguments: &str) -> Result<String, Failed> {
    let options = run::Options::try_parse_from(["nbody"].into_iter().chain(arguments.split(' ')))?;
    let mut printed = Vec::new();
    run::run(&options, &mut printed)?;
    Ok(String::from_utf8(printed)?)
}

/// The position, and then the velocity.
type State = [f64; 6];

fn widened(bodies: &[Body]) -> Vec<State> {
    bodies.iter().map(|b| [b.x, b.y, b.z, b.vx, b.vy, b.vz].map(f64::from)).collect()
}

fn softened_distance(a: &State, b: &State) -> f64 {
    ((0..3).map(|k| (a[k] - b[k]).powi(2)).sum::<f64>() + f64::from(SOFTENING)).sqrt()
}

fn step(bodies: &[State], dt: f64) -> Vec<State> {
    let moved = |me: &State| {
        let pull = |k: usize| {
            bodies.iter().map(move |it| (it[k] - me[k]) / softened_distance(it, me).powi(3))
        };
        let a: [f64; 3] = from_fn(|k| pull(k).sum::<f64>() / bodies.len() as f64);
        from_fn(|k| me[k] + dt * if k < 3 { me[k + 3] + 0.5 * a[k] * dt } else { a[k - 3] })
    };
    bodies.iter().map(moved).collect()
}

fn matches_f64(variant: Variant, device: &Device) -> Result<(), Failed> {
    // Steps this long make the smallest term, a dt^2 / 2, far larger than the tolerance.
    const DT: f32 = 0.03125;
    let start = cube(if device.info().kind == DeviceKind::Interpreter { 37 } else { 301 });
    let mut universe = Universe::new(variant, &start)?;
    benchmark::time(&Accelerator::open(&device.info().id)?, Timing::Execution, |execution| {
        (0..5).try_for_each(|_| universe.step(DT, execution))
    })?;
    let right = (0..5).fold(widened(&start), |bodies, _| step(&bodies, DT.into()));
    let found = widened(&universe.bodies()?);
    assert_eq!(found.len(), right.len());
    for (found, right) in found.iter().zip(&right) {
        assert!((0..6).all(|k| (found[k] - right[k]).abs() < 3e-6), "{found:?} for {right:?}");
    }
    Ok(())
}

fn energy_matches_f64(device: &Device) -> Result<(), Failed> {
    // More than one block of the potential's sum.
    let start = cube(259);
    let (bodies, mass) = (widened(&start), 1.0 / 259.0);
    let mut right = 0.0;
    for (count, me) in bodies.iter().enumerate() {
        right += 0.5 * mass * me[3..].iter().map(|v| v * v).sum::<f64>();
        right -=
            bodies[..count].iter().map(|it| mass * mass / softened_distance(it, me)).sum::<f64>();
    }
    let found = universe::energy(&start, &Accelerator::open(&device.info().id)?)?;
    assert!((found - right).abs() < 1e-6, "{found} for {right}");
    Ok(())
}

fn reports_a_small_drift(device: &Device) -> Result<(), Failed> {
    let printed =
        output(&format!("--bodies 24 --steps 10 --kernel-time --device {}", device.info().id))?;
    assert!(printed.contains(" ms a step in the kernel, "), "{printed}");
    assert!(printed.contains(" interactions a second\n"), "{printed}");
    let drift = printed.split("energy drift ").nth(1).and_then(|rest| rest.split(' ').next());
    let drift: f64 = drift.ok_or("there is no drift")?.parse()?;
    assert!(drift != 0.0 && drift.abs() < 1e-3, "{printed}");
    Ok(())
}

fn goes_on_from_a_file() -> Result<(), Failed> {
    let directory = tempfile::tempdir()?;
    let path = |name| directory.path().join(name).display().to_string();
    let [whole, halves, gif] = ["whole.npy", "halves.npy", "a.gif"].map(path);
    let flags = "--device cpu --dt 0.01";
    output(&format!("{flags} --bodies 51 --steps 20 --save {whole} --gif {gif}"))?;
    output(&format!("{flags} --bodies 51 --steps 10 --save {halves}"))?;
    output(&format!("{flags} --load {halves} --steps 10 --save {halves}"))?;
    for other in ["--load", "--save"] {
        let refusal = output(&format!("{flags} {other} {halves} --gif {halves}")).unwrap_err();
        assert!(refusal.message().is_some_and(|it| it.starts_with(&halves)), "{refusal:?}");
    }
    let bodies = |path| Array::<Body>::load_npy(path)?.to_vec();
    assert_eq!(bodies(&whole)?.len(), 51);
    assert_eq!(bodies(&whole)?, bodies(&halves)?);
    let frames = pictures::gif_frames(gif.as_ref())?;
    assert!(frames.len() == 21 && frames[0] != frames[20]);
    Ok(())
}
