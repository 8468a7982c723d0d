//! Runs a kernel with its gangs along y or z, where the range is long enough that way.

use trilby_ir::Axis;

use super::program::CpuProgram;
use crate::backend::{Dispatch, Program};
use crate::{Completion, Error};

pub(super) struct Turned {
    /// The code of the kernel with x and `axis` swapped.
    pub(super) turned: CpuProgram,
    pub(super) axis: Axis,
    /// For a range in which a turned gang does not fit.
    pub(super) upright: CpuProgram,
}

impl Program for Turned {
    fn launch(&self, mut dispatch: Dispatch) -> Result<Completion, Error> {
        if dispatch.range[self.axis as usize] < self.turned.lanes() {
            return self.upright.launch(dispatch);
        }
        dispatch.range.swap(0, self.axis as usize);
        self.turned.launch(dispatch)
    }
}
