//! Runs a kernel with its gangs along y or z, where the range is long enough that way.

use trilby_ir::Axis;

use super::plan::Gang;
use super::program::CpuProgram;
use crate::backend::{Dispatch, Program};
use crate::{Completion, Error};

pub(super) struct Interchanged {
    /// The code of the kernel with x and `axis` swapped.
    pub(super) interchanged: CpuProgram,
    pub(super) axis: Axis,
    /// For a range that is too short that way.
    pub(super) original: CpuProgram,
}

impl Program for Interchanged {
    fn launch(&self, mut dispatch: Dispatch) -> Result<Completion, Error> {
        let gangs = [self.original.gangs(), self.interchanged.gangs()];
        if !Gang::interchange_pays(gangs, self.axis, dispatch.range, self.original.threads()) {
            return self.original.launch(dispatch);
        }
        dispatch.range.swap(0, self.axis as usize);
        self.interchanged.launch(dispatch)
    }
}
