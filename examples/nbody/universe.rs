//! The bodies, laid out as each kernel wants them. They stay on the device until `bodies` asks.
//!
//! The gravitational constant and the total mass are 1.

use std::mem::swap;

use clap::ValueEnum;
use trilby::benchmark::Execution;
use trilby::{Accelerator, Array, Result, float3, float4};

pub(crate) use nbody::Body;

mod nbody {
    trilby::include_kernels!("../kernels/nbody.kir");
}

mod potential {
    trilby::include_kernels!("../kernels/potential.kir");
}

/// What is added to each squared distance, so that a close pass has no huge force.
pub(crate) const SOFTENING: f32 = 0.01;

/// The kernels of `nbody.kir`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Variant {
    /// An array of structs
    Structs,
    /// float4 views of flat arrays, with fast_math
    Vectors,
    /// Arrays of float4, through float_view proxies
    Proxies,
}

pub(crate) enum Universe {
    Structs { now: Array<Body>, next: Array<Body> },
    Vectors(Columns<f32>),
    Proxies(Columns<float4>),
}

/// Four floats a body in each array.
pub(crate) struct Columns<T: trilby::Element> {
    positions: Array<T>,
    velocities: Array<T>,
    next: Array<T>,
}

impl<T: trilby::Element> Columns<T> {
    fn new(bodies: &[Body]) -> Result<Columns<T>> {
        let column =
            |of: fn(&Body) -> float4| bodies.iter().map(of).collect::<Array<_>>().reinterpret();
        Ok(Columns {
            positions: column(position)?,
            velocities: column(velocity)?,
            next: column(position)?,
        })
    }

    fn bodies(&self) -> Result<Vec<Body>> {
        let column = |array: &Array<T>| array.reinterpret::<float4>()?.to_vec();
        let pairs = column(&self.positions)?.into_iter().zip(column(&self.velocities)?);
        Ok(pairs.map(|(position, velocity)| body(position.xyz(), velocity.xyz())).collect())
    }
}

impl Universe {
    pub(crate) fn new(variant: Variant, bodies: &[Body]) -> Result<Universe> {
        Ok(match variant {
            Variant::Structs => Universe::Structs {
                now: Array::from_slice(bodies)?,
                next: Array::new(bodies.len())?,
            },
            Variant::Vectors => Universe::Vectors(Columns::new(bodies)?),
            Variant::Proxies => Universe::Proxies(Columns::new(bodies)?),
        })
    }

    pub(crate) fn step(&mut self, dt: f32, execution: &mut Execution) -> Result<()> {
        match self {
            Universe::Structs { now, next } => {
                execution.launch(nbody::structs(now, next, mass(now.len()), dt, SOFTENING))?;
                swap(now, next);
            }
            Universe::Vectors(Columns { positions, velocities, next }) => {
                let count = positions.len() / 4;
                let call = nbody::vectors(positions, velocities, next, mass(count), dt, SOFTENING);
                execution.launch(call.range(count))?;
                swap(positions, next);
            }
            Universe::Proxies(Columns { positions, velocities, next }) => {
                let mass = mass(positions.len());
                execution
                    .launch(nbody::proxies(positions, velocities, next, mass, dt, SOFTENING))?;
                swap(positions, next);
            }
        }
        Ok(())
    }

    pub(crate) fn bodies(&self) -> Result<Vec<Body>> {
        match self {
            Universe::Structs { now, .. } => now.to_vec(),
            Universe::Vectors(columns) => columns.bodies(),
            Universe::Proxies(columns) => columns.bodies(),
        }
    }
}

/// Kinetic plus potential energy. The pairs are summed on the device, at the cost of a step.
pub(crate) fn energy(bodies: &[Body], accelerator: &Accelerator) -> Result<f64> {
    let (positions, mass): (Array<_>, _) =
        (bodies.iter().map(position).collect(), mass(bodies.len()));
    let mut potentials = Array::new(bodies.len())?;
    accelerator.launch(potential::potential(&positions, &mut potentials, mass, SOFTENING))?;
    // Each pair is in the potential of both its bodies, so that is halved too.
    let doubled = |(body, potential): (&Body, f32)| {
        f64::from(velocity(body).dot(velocity(body))) + f64::from(potential)
    };
    Ok(0.5 * f64::from(mass) * bodies.iter().zip(potentials.to_vec()?).map(doubled).sum::<f64>())
}

fn mass(count: usize) -> f32 {
    1.0 / count as f32
}

pub(crate) fn body(position: float3, velocity: float3) -> Body {
    let ([x, y, z], [vx, vy, vz]) = (position.into(), velocity.into());
    Body { x, y, z, vx, vy, vz }
}

fn position(body: &Body) -> float4 {
    float4(body.x, body.y, body.z, 0.0)
}

fn velocity(body: &Body) -> float4 {
    float4(body.vx, body.vy, body.vz, 0.0)
}
