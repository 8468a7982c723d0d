//! What would panic in Rust, as every device reports it.

use std::fmt;

use trilby_ir::{CallSite, Check, Constant, FileNames, InlinedCalls, Kernel, Name, Piece, Span};

/// A failed check. If several work-items fail, it is that of any one of them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Fault {
    /// What failed.
    pub cause: Cause,
    /// The task whose launch it was, if that was one of a graph or of the library.
    pub task: Option<Name>,
    /// Which launch of a recording it was.
    #[doc(hidden)]
    pub recorded_launch: usize,
    /// The kernel's name.
    pub kernel: Name,
    /// The file that holds the operation. For that of a call, see [`Fault::file_of`].
    pub file: Name,
    /// The operation's place in that file.
    pub span: Span,
    /// If that is in a helper, the calls that led to it, innermost first.
    pub calls: Vec<CallSite>,
    /// For a data race, the calls that led to the other access.
    pub conflict_calls: Vec<CallSite>,
    /// The work-item's x, y and z. It means nothing for a time limit, which is the whole launch's.
    pub work_item: [u32; 3],
    /// What else the sanitizer found in the launch. Other devices stop at one fault.
    pub others: Vec<Fault>,
    pub(crate) files: FileNames,
}

impl Fault {
    pub(crate) fn new(
        kernel: &Kernel,
        place: Location,
        cause: Cause,
        work_item: [u32; 3],
    ) -> Fault {
        Fault::in_files(kernel.name().clone(), kernel.file_names(), place, cause, work_item)
    }

    pub(crate) fn in_files(
        kernel: Name,
        files: FileNames,
        Location { span, calls }: Location,
        cause: Cause,
        work_item: [u32; 3],
    ) -> Fault {
        let (task, recorded_launch, conflict_calls, others) = Default::default();
        Fault {
            cause,
            task,
            recorded_launch,
            kernel,
            file: files.get(span).cloned().unwrap_or_default(),
            span,
            calls,
            conflict_calls,
            work_item,
            others,
            files,
        }
    }

    /// The name of the file that holds `span`, which is that of a call or of a race's other access.
    pub fn file_of(&self, span: Span) -> &str {
        self.files.get(span).unwrap_or(&self.file)
    }

    /// Makes it a fault of a larger range, in which that of its launch starts at `origin`.
    #[doc(hidden)]
    pub fn shift(&mut self, origin: [u32; 3]) {
        let shift =
            |item: &mut [u32; 3]| *item = std::array::from_fn(|axis| item[axis] + origin[axis]);
        shift(&mut self.work_item);
        if let Cause::Race { other, .. } = &mut self.cause {
            shift(&mut other.work_item);
        }
        self.others.iter_mut().for_each(|other| other.shift(origin));
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { cause, kernel, file, span, work_item: [x, y, z], others, .. } = self;
        let write_calls = |f: &mut fmt::Formatter<'_>, calls: &[CallSite]| {
            calls.iter().try_for_each(|CallSite { helper, span, .. }| {
                write!(f, "\n  in `{helper}`, called at {}:{span}", self.file_of(*span))
            })
        };
        write!(f, "{cause}\n  --> {file}:{span}")?;
        write_calls(f, &self.calls)?;
        write!(f, "\n  in kernel `{kernel}`")?;
        if *cause != Cause::TimeLimit {
            write!(f, ", work-item ({x}, {y}, {z})")?;
        }
        self.task.iter().try_for_each(|task| write!(f, "\n  in task `{task}`"))?;
        if let Cause::Race { other: Conflict { touch, span, work_item: [x, y, z] }, .. } = cause {
            let file = self.file_of(*span);
            write!(f, "\n  that {touch} is at {file}:{span}, in work-item ({x}, {y}, {z})")?;
            write_calls(f, &self.conflict_calls)?;
        }
        others.iter().try_for_each(|other| write!(f, "\n\nerror: {other}"))
    }
}

/// A place in a kernel's source, and the calls that led to it.
pub(crate) struct Location {
    pub(crate) span: Span,
    pub(crate) calls: Vec<CallSite>,
}

impl Location {
    /// That of an instruction with this span.
    pub(crate) fn of(span: Span, inlined: &InlinedCalls) -> Location {
        Location { span: span.written(), calls: inlined.chain(span).collect() }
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
    /// The launch has run past its time limit. The place is a loop that was running, or else the
    /// kernel.
    #[error("the launch was ended, because it ran past its time limit")]
    TimeLimit,
    /// Two work-items reach the same memory in no set order, and one changes it. Only the
    /// sanitizer finds this.
    #[error("data race: this {touch} of element {element} of `{origin}` meets another work-item's {}", other.touch)]
    Race {
        /// The buffer or shared array.
        origin: Name,
        /// The element, counted as in a flat view.
        element: u64,
        /// What this work-item does to it.
        touch: Touch,
        /// What the other does.
        other: Conflict,
    },
    /// A read of shared memory that its group has not written. Only the sanitizer finds this.
    #[error("element {element} of the shared array `{origin}` is read, but nothing wrote it")]
    Unwritten {
        /// The shared array.
        origin: Name,
        /// The element, counted as in a flat view.
        element: u64,
    },
}

/// The other access of a data race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conflict {
    /// What it does.
    pub touch: Touch,
    /// Its place, in the file that [`Fault::file_of`] names.
    pub span: Span,
    /// Its work-item's x, y and z.
    pub work_item: [u32; 3],
}

/// What an access does to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Touch {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An atomic operation.
    Atomic,
}

impl fmt::Display for Touch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Touch::Read => "read",
            Touch::Write => "write",
            Touch::Atomic => "atomic update",
        })
    }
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
            Check::Assert(pieces) => {
                Cause::Assert(Piece::interpolate(pieces, &operands[1..]).into())
            }
            Check::TimeLimit => Cause::TimeLimit,
        }
    }
}
