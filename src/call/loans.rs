//! Calls that take the user's own memory. That is an array only inside these methods, so no array
//! outlives the borrow.

#![allow(unsafe_code, reason = "a window on borrowed memory has no lifetime")]

use super::Call;
use crate::profile::Log;
use crate::storage::{Access, Borrowed, Buffers, Use, Window};
use crate::{Param, Result};

/// An argument that is the user's own memory.
pub(super) struct Loan<'a> {
    /// Its place among all of the call's arrays.
    pub(super) position: usize,
    pub(super) param: &'a Param,
    pub(super) memory: Borrowed<'a>,
    pub(super) access: Access,
}

impl Call<'_> {
    pub(crate) fn borrows_memory(&self) -> bool {
        !self.loans.is_empty()
    }

    /// Whether it is complete, and a kernel on the host can take its borrowed memory as that is.
    pub(crate) fn can_lend_directly(&self) -> bool {
        self.loans.iter().all(|loan| loan.memory.is_ready()) && self.check_arguments().is_ok()
    }

    /// Puts that memory among the `buffers` of its arrays.
    ///
    /// # Safety
    ///
    /// It [can be lent directly](Call::can_lend_directly), and nothing else uses the call while they live.
    pub(crate) unsafe fn lend_directly<'m>(&'m self, buffers: &mut Buffers<'m>) {
        for Loan { position, param, memory, .. } in &self.loans {
            // SAFETY: by the caller's promise. A `&mut` parameter has mutable memory.
            buffers.insert(*position, unsafe { memory.buffer(param.is_mutable()) });
        }
    }

    /// Shows `look` the same call with borrowed memory among its arrays, marked as needing no copy.
    ///
    /// # Safety
    ///
    /// `look` keeps none of those arrays, and does not run the call.
    pub(crate) unsafe fn with_shapes<R>(&self, look: impl FnOnce(&Call) -> Result<R>) -> Result<R> {
        // SAFETY: they end with this function, and the caller uses none of their bytes.
        let windows = self.windows(|memory| unsafe { memory.stand_in() })?;
        let mut call = self.joined(&windows);
        self.loans.iter().for_each(|loan| call.arrays[loan.position].access = Access::Overwrite);
        look(&call)
    }

    /// Has `run` launch the same call with borrowed memory among its arrays, and waits for what it
    /// writes there.
    ///
    /// # Safety
    ///
    /// `run` keeps none of those arrays.
    pub(crate) unsafe fn lend(
        self,
        log: &mut Log,
        run: impl FnOnce(&Call, &mut Log) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: they end with this function. A kernel writes only a `&mut` parameter.
        let windows = self.windows(|memory| unsafe { memory.window() })?;
        let mut call = self.joined(&windows);
        crate::task::note_overwrites(&mut call);
        for (Loan { position, param, memory, .. }, window) in self.loans.iter().zip(&windows) {
            let access = &mut call.arrays[*position].access;
            if !param.reads && !param.writes {
                // The kernel takes only its shape, so there is nothing to move.
                *access = Access::Overwrite;
            }
            // SAFETY: the window is the memory's, and owning `self` keeps others from making one.
            unsafe { memory.import(window, *access) }?;
        }
        run(&call, log)?;
        for (Loan { param, memory, .. }, window) in self.loans.iter().zip(&windows) {
            if param.writes {
                log.about(self.kernel.name(), Some(&param.name));
                // SAFETY: as above.
                unsafe { memory.export(window, log) }?;
            }
        }
        Ok(())
    }

    /// What `make` gives for each loan.
    fn windows(&self, make: impl Fn(&Borrowed) -> Result<Window>) -> Result<Vec<Window>> {
        self.check_arguments()?;
        self.loans.iter().map(|loan| make(&loan.memory)).collect()
    }

    /// The call that takes these `windows` in place of its loans.
    fn joined<'w>(&'w self, windows: &'w [Window]) -> Call<'w> {
        let mut call = Call::checked(self.kernel, std::iter::empty(), &self.scalars, self.settings);
        call.arrays.extend(self.arrays.iter().copied());
        for (&Loan { position, param, access, .. }, window) in self.loans.iter().zip(windows) {
            call.arrays.insert(position, Use::new(window, &param.name, param.is_mutable(), access));
        }
        call.blame = self.blame.clone();
        call
    }
}
