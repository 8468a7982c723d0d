//! Runs a kernel with its gangs along y or z, where the range is long enough that way.

use trilby_ir::Axis;

use super::program::CpuProgram;
use crate::backend::{Dispatch, Program};
use crate::{Completion, Error};

pub(super) struct Interchanged {
    /// The code of the kernel with x and `axis` swapped.
    pub(super) interchanged: CpuProgram,
    pub(super) axis: Axis,
    /// For a range in which an interchanged gang does not fit.
    pub(super) original: CpuProgram,
}

impl Program for Interchanged {
    fn launch(&self, mut dispatch: Dispatch) -> Result<Completion, Error> {
        if dispatch.range[self.axis as usize] < self.interchanged.lanes() {
            return self.original.launch(dispatch);
        }
        dispatch.range.swap(0, self.axis as usize);
        self.interchanged.launch(dispatch)
    }
}
