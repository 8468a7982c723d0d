//! Compares a result with the right one.

use trilby_ir::Constant;

use crate::{AnyArray, Result};

/// Whether a result is right.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// It is.
    Valid,
    /// It is not, for this reason.
    Invalid(String),
}

/// How far a number may be from the right one: `absolute + relative * right.abs()`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// The part that is the same for every number.
    pub absolute: f64,
    /// The part that grows with the right number.
    pub relative: f64,
}

impl Tolerance {
    /// No difference at all.
    pub const EXACT: Tolerance = Tolerance::absolute(0.0);

    /// The same distance for every number.
    pub const fn absolute(absolute: f64) -> Tolerance {
        Tolerance { absolute, relative: 0.0 }
    }

    /// A fraction of the right number.
    pub const fn relative(relative: f64) -> Tolerance {
        Tolerance { absolute: 0.0, relative }
    }

    fn allows(self, found: Constant, right: Constant) -> bool {
        let distance = match found.ty().is_float() {
            true => found.as_float() - right.as_float(),
            false => (found.as_int() - right.as_int()) as f64,
        };
        let limit = self.absolute + self.relative * right.as_float().abs();
        // A NaN passes neither test, and an infinity only the first.
        found == right && !found.as_float().is_nan()
            || distance.is_finite() && distance.abs() <= limit
    }
}

/// Compares each number of `found` with that of `right`. A NaN in either is invalid.
pub fn compare(found: &AnyArray, right: &AnyArray, tolerance: Tolerance) -> Result<Verdict> {
    let element = right.element_type();
    if (found.element_type(), found.shape()) != (element, right.shape()) {
        let describe =
            |array: &AnyArray| format!("{:?} of {}", array.shape(), array.element_type());
        let cause = format!("it is {}, and should be {}", describe(found), describe(right));
        return Ok(Verdict::Invalid(cause));
    }
    let (leaves, size) = (element.leaves(), element.size() as usize);
    let (found_bytes, right_bytes) = (found.bytes()?, right.bytes()?);
    for index in 0..right.len() {
        for &(scalar, offset) in &leaves {
            let read =
                |bytes: &[u8]| Constant::read(scalar, &bytes[index * size + offset as usize..]);
            let (found, right) = (read(&found_bytes), read(&right_bytes));
            if !tolerance.allows(found, right) {
                let cause = format!("element {index} has {found:?}, and should have {right:?}");
                return Ok(Verdict::Invalid(cause));
            }
        }
    }
    Ok(Verdict::Valid)
}
