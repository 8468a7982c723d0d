//! What a launch adds to the code.

use std::ops::Range;

use trilby_ir::Constant;

/// What the analysis is told beside the code.
#[derive(Clone, Copy, Debug)]
pub enum Given<'a> {
    /// Its facts then hold in every launch.
    Nothing,
    /// The sizes and the arguments of one launch.
    Launch(LaunchFacts<'a>),
    /// That only the work-items in this box run.
    Items(&'a [Range<u32>; 3]),
    /// Only the sizes of a launch's range and group.
    Threads {
        /// Work-items in x, y and z. None is 0.
        range: [u32; 3],
        /// The work-group's size, if it is fixed.
        group: Option<[u32; 3]>,
    },
}

impl Given<'_> {
    /// The sizes of the range and of the group, where they are given.
    pub(super) fn sizes(self) -> [Option<[u32; 3]>; 2] {
        match self {
            Given::Launch(LaunchFacts { range, group, .. }) | Given::Threads { range, group } => {
                [Some(range), group]
            }
            Given::Nothing | Given::Items(_) => [None; 2],
        }
    }
}

/// What is known of one launch.
#[derive(Clone, Copy, Debug)]
pub struct LaunchFacts<'a> {
    /// Work-items in x, y and z. None is 0.
    pub range: [u32; 3],
    /// The work-group's size, if it is fixed.
    pub group: Option<[u32; 3]>,
    /// The scalars of every parameter that is not a buffer, in order.
    pub scalars: &'a [Constant],
    /// The shape of each buffer. No lens shows more of one than a length can hold.
    pub shapes: &'a [&'a [u32]],
}
