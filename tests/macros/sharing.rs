//! Modules of kernels that use one another's items.

use trilby::{Accelerator, Array, Error, Result};

/// What `line!()` gives for the load in `pick`.
const LOAD_LINE: u32 = line!() + 21;

#[trilby::kernels]
mod mover {
    use super::geometry::{Point, pick};

    #[kernel]
    fn shift(kc: KernelContext, steps: &Array<i32>, points: &mut Array<Point>) {
        points.array_view()[kc.x].x += pick(steps.array_view(), kc.x) * super::units::METRE;
    }
}

#[trilby::kernels]
mod geometry {
    pub struct Point {
        pub x: i32,
        pub y: i32,
    }

    /// It fails past the end.
    pub fn pick(v: &[i32], at: i32) -> i32 {
        v[at]
    }

    pub fn area(point: Point) -> i32 {
        point.x * point.y / super::units::METRE
    }
}

mod units {
    trilby::include_kernels!("files/units.kir");
}

mod survey {
    trilby::include_kernels!("files/survey.kir");
}

/// The caller's `sum` is not the macro's, also where another module reads the text.
macro_rules! tally {
    ($name:ident, $own:ident) => {
        #[trilby::kernels]
        mod $name {
            pub fn both() -> i32 {
                let $own = 1;
                let sum = 20;
                sum + $own
            }
        }
    };
}
tally!(tallied, sum);

#[trilby::kernels]
mod reader {
    #[kernel]
    fn read(kc: KernelContext, out: &mut Array<i32>) {
        out.set(kc.x, super::tallied::both());
    }
}

#[test]
fn a_shared_struct_is_one_type() -> Result<()> {
    let (accelerator, mut areas) = (Accelerator::new()?, Array::new(1)?);
    let mut points = Array::from([geometry::Point { x: 100, y: 3 }]);
    accelerator.launch(mover::shift(&Array::from([2]), &mut points))?;
    accelerator.launch(survey::measure(&points, units::scales::Scale(2), &mut areas))?;
    assert_eq!((points.get(0)?.x, areas.get(0)?), (100 + 2 * units::METRE, 18));
    Ok(())
}

#[test]
fn a_fault_names_the_line_of_the_helper() -> Result<()> {
    let (steps, mut points) = (Array::from([1]), Array::new(2)?);
    let Err(Error::Fault(fault)) = Accelerator::new()?.launch(mover::shift(&steps, &mut points))
    else {
        panic!("the launch must fault");
    };
    assert_eq!((&*fault.file, fault.span.line), (file!(), LOAD_LINE));
    Ok(())
}

#[test]
fn hygiene_goes_with_the_text() -> Result<()> {
    let mut out = Array::new(1)?;
    Accelerator::new()?.launch(reader::read(&mut out))?;
    assert_eq!(out.get(0)?, 21);
    Ok(())
}
