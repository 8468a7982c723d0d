//! Kernels that are embedded in Rust source. `frontends/macros/tests` has those that must not compile.

#![forbid(unsafe_code)]

mod data;
mod generics;
mod host;
mod hygiene;
mod sharing;

use trilby::{Accelerator, Array, Array2, Error, f16, float3};

/// What `line!()` gives for the store in `scatter`.
const STORE_LINE: u32 = line!() + 7;

#[trilby::kernels]
mod faulty {
    /// Doc comments, é and all, do not move what follows.
    #[kernel]
    fn scatter(kc: KernelContext, to: &Array<i32>, out: &mut Array<u8>) {
        out.array_view()[to.get(kc.x)] = 1;
    }
}

#[trilby::kernels]
mod particles {
    //! Every kind of item.

    const TILE: u32 = 1 << 1;
    const FLOOR: i8 = -128;
    const STEP: f16 = 0.5;
    const SIGNS: [f64; 2] = [1.0, -1.0];
    type Real = f64;

    /// It has padding after `alive` and after `history`.
    #[derive(Clone, Copy)]
    #[repr(C)]
    struct Particle {
        alive: bool,
        mass: Real,
        position: float3,
        r#type: Kind,
        history: [u8; 33],
    }

    struct Kind {
        charge: i16,
    }

    fn moved(position: float3, by: float3) -> float3 {
        position + by * STEP as f32
    }

    #[kernel(group = [TILE])]
    fn advance(kc: KernelContext, all: &mut Array<Particle>, by: float3, kind: Kind, alive: bool) {
        let me = &mut all.array_view()[kc.x];
        me.position = moved(me.position, by);
        me.mass = SIGNS[kc.x % 2];
        (me.r#type, me.alive, me.history[32]) = (kind, alive, 7);
    }

    #[kernel]
    fn triangle(r#in: &mut Array2<i32>) {
        #[parallel]
        for y in 0..r#in.height() {
            'columns: for x in 0..=y {
                if x >= r#in.width() {
                    break 'columns;
                }
                r#in.set(y, x, -1 << x);
            }
        }
    }
}

macro_rules! mapping {
    ($name:ident, $ty:ty, $factor:expr) => {
        #[trilby::kernels]
        mod $name {
            #[kernel]
            fn scale(kc: KernelContext, a: &mut Array<$ty>) {
                a.set(kc.x, a.get(kc.x) * $factor);
            }
        }
    };
}
mapping!(triple, u16, 1 + 2);

mod square {
    trilby::include_kernels!("../../examples/kernels/square.kir");
}

fn fault(outcome: trilby::Result<()>, accelerator: &Accelerator) -> trilby::Fault {
    match outcome.and_then(|()| accelerator.finish()) {
        Err(Error::Fault(fault)) => *fault,
        other => panic!("expected a fault, not {other:?}"),
    }
}

#[test]
fn structs_are_shared_with_the_host() -> trilby::Result<()> {
    use particles::{Kind, Particle};
    let start = Particle { position: float3 { x: 1.0, y: 2.0, z: 3.0 }, ..Particle::default() };
    let mut all = Array::from_slice(&[start; 2])?;
    let (by, kind) = (float3 { x: 2.0, y: 0.0, z: -2.0 }, Kind { charge: -3 });
    Accelerator::reference().launch(particles::advance(&mut all, by, kind, true))?;
    let position = float3 { x: 2.0, y: 2.0, z: 2.0 };
    let mut expected = Particle { alive: true.into(), mass: -1.0, position, r#type: kind, ..start };
    expected.history[32] = 7;
    assert_eq!(all.to_vec()?, [Particle { mass: 1.0, ..expected }, expected]);
    Ok(())
}

#[test]
fn constants_and_aliases_are_shared_with_the_host() {
    assert_eq!((particles::TILE, particles::FLOOR), (2u32, i8::MIN));
    assert_eq!(particles::STEP, f16::from_bits(0x3800));
    assert_eq!(size_of::<particles::Real>(), 8);
    let names: Vec<_> = particles::module().kernels().iter().map(|kernel| kernel.name()).collect();
    assert_eq!(names, ["advance", "triangle"]);
}

#[test]
fn each_launcher_runs_its_own_kernel() -> trilby::Result<()> {
    let mut grid = Array2::new([2, 2])?;
    Accelerator::reference().launch(particles::triangle(&mut grid))?;
    assert_eq!(grid.to_vec()?, [-1, 0, -1, -2]);
    Ok(())
}

#[test]
fn another_macro_can_write_the_module() -> trilby::Result<()> {
    let mut numbers = Array::from_slice(&[1, 10])?;
    Accelerator::reference().launch(triple::scale(&mut numbers))?;
    assert_eq!(numbers.to_vec()?, [3, 30]);
    Ok(())
}

#[test]
fn a_fault_names_the_rust_file_and_line() -> trilby::Result<()> {
    let (accelerator, to) = (Accelerator::reference(), Array::from_slice(&[5])?);
    let fault = fault(accelerator.launch(faulty::scatter(&to, &mut Array::new(1)?)), &accelerator);
    assert_eq!((&*fault.file, fault.span.line, fault.span.column), (file!(), STORE_LINE, 9));
    Ok(())
}

#[test]
fn an_included_file_runs_and_names_itself_in_a_fault() -> trilby::Result<()> {
    let (accelerator, mut numbers) = (Accelerator::reference(), Array::from_slice(&[2, -3])?);
    accelerator.launch(square::views(&mut numbers))?;
    assert_eq!(numbers.to_vec()?, [4, 9]);
    let fault = fault(accelerator.launch(square::views(&mut numbers).range(3)), &accelerator);
    assert_eq!(&*fault.file, "tests/macros/../../examples/kernels/square.kir");
    Ok(())
}

/// A test that a range visits the same numbers in a kernel as in Rust, whose step is a `usize`.
macro_rules! as_in_rust {
    ($($name:ident: |$a:ident, $b:ident: $ty:ty, $step:ident: $step_ty:ty| $range:expr;)*) => {$(
        #[test]
        fn $name() -> trilby::Result<()> {
            #[trilby::kernels]
            mod counting {
                #[kernel]
                fn visit(kc: KernelContext, $a: $ty, $b: $ty, $step: $step_ty, out: &mut Array<u64>) {
                    for i in $range {
                        out.set(0, out.get(0) * 31 + i as u64 + 1);
                    }
                }
            }
            let accelerator = Accelerator::reference();
            let ends = [<$ty>::MIN, <$ty>::MIN + 1, 7, 100, <$ty>::MAX];
            for ($a, $b) in ends.into_iter().flat_map(|a| ends.map(|b| (a, b))) {
                for step in [1, 3, 93, <$step_ty>::MAX] {
                    let mut out = Array::new(1)?;
                    accelerator.launch(counting::visit($a, $b, step, &mut out))?;
                    let $step = step as usize;
                    let mix = |hash: u64, i| hash.wrapping_mul(31).wrapping_add(i as u64).wrapping_add(1);
                    assert_eq!(out.get(0)?, $range.fold(0, mix), "{} {} {step}", $a, $b);
                }
            }
            Ok(())
        }
    )*};
}

as_in_rust! {
    a_step_wider_than_the_counter: |a, b: i8, s: u8| (a..=b).step_by(s);
    a_step_of_64_bits: |a, b: u8, s: u64| (a..b).rev().step_by(s);
    steps_then_backwards: |a, b: i8, s: i32| (a..b).step_by(s).rev();
    inclusive_steps_then_backwards: |a, b: u8, s: i8| (a..=b).step_by(s).rev();
    backwards_twice: |a, b: i8, s: i8| (a..b).rev().step_by(s).rev();
}

#[trilby::kernels]
mod derived {
    #[derive(
        Clone, Copy, core::fmt::Debug, Default, PartialEq, Eq, std::hash::Hash, PartialOrd, Ord,
    )]
    struct Key {
        is_last: bool,
        rank: i32,
    }

    #[derive(Eq, Hash)]
    struct Cell {
        key: Key,
        place: int2,
    }
}

#[test]
fn derives_reach_the_host() {
    use derived::{Cell, Key};
    let key = |is_last: bool, rank| Key { is_last: is_last.into(), rank };
    assert!(key(false, 1) < key(false, 2) && key(false, 2) < key(true, 0));
    let cells = [1, 2, 1].map(|rank| Cell { key: key(true, rank), ..Cell::default() });
    assert_eq!(std::collections::HashSet::from(cells).len(), 2);
}
