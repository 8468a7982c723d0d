//! What would panic in Rust, as every device reports it.

use std::fmt;

use trilby_ir::{Check, Constant, Kernel, Name, Span};

/// A failed check. If several work-items fail, it is that of any one of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Fault {
    /// What failed.
    pub cause: Cause,
    /// The kernel's name.
    pub kernel: Name,
    /// The file that holds it.
    pub file: Name,
    /// The operation's place in that file.
    pub span: Span,
    /// The work-item's x, y and z.
    pub work_item: [u32; 3],
}

impl Fault {
    pub(crate) fn new(kernel: &Kernel, span: Span, cause: Cause, work_item: [u32; 3]) -> Fault {
        Fault { cause, kernel: kernel.name().clone(), file: kernel.file.clone(), span, work_item }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { cause, kernel, file, span, work_item: [x, y, z] } = self;
        write!(f, "{cause}\n  --> {file}:{span}\n  in kernel `{kernel}`, work-item ({x}, {y}, {z})")
    }
}

/// The kind of a fault, with the values that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// An index outside its view or axis.
    #[error("out of bounds: `{origin}` has no index {index}, as the length is {length}")]
    Index {
        /// The buffer, table or array behind the view.
        origin: Name,
        /// The index.
        index: i128,
        /// The length of the view or axis.
        length: i128,
    },
    /// A sub-range that is backwards, or reaches outside its view.
    #[error("out of bounds: `{origin}` has no range {start}..{end}, as the length is {length}")]
    Range {
        /// The buffer, table or array behind the view.
        origin: Name,
        /// The first index.
        start: i128,
        /// The index after the last.
        end: i128,
        /// The length of the view.
        length: i128,
    },
    /// An integer `/` or `%` by 0.
    #[error("division by zero")]
    DivisionByZero,
    /// A loop's step, which is below 1.
    #[error("the step of a loop is {0}, and must be at least 1")]
    Step(i128),
    /// The bounds of a `clamp`, which are out of order or NaN.
    #[error("the bounds of `clamp` are out of order: {0} and {1}")]
    Clamp(Constant, Constant),
    /// An `assert!`, with its message.
    #[error("assertion failed: {0}")]
    Assert(Name),
}

impl Cause {
    /// The cause when `check` fails on `operands`.
    pub(crate) fn of(check: &Check, operands: &[Constant]) -> Cause {
        let int = |position: usize| operands[position].as_int();
        match check {
            Check::Index(origin) => {
                Cause::Index { origin: origin.clone(), index: int(0), length: int(1) }
            }
            Check::Range(origin) => {
                Cause::Range { origin: origin.clone(), start: int(0), end: int(1), length: int(2) }
            }
            Check::Divisor => Cause::DivisionByZero,
            Check::Step => Cause::Step(int(0)),
            Check::Clamp => Cause::Clamp(operands[0], operands[1]),
            Check::Assert(message) => Cause::Assert(message.clone()),
        }
    }
}
