//! Unrolling and wide accesses, for a kernel whose work-items a mapping has dealt out among threads
//! already. It uses its group, so it can have no tiles.

use trilby_ir::Diagnostic;

use super::{MAX_OPERATIONS, unroll, widen};
use crate::analysis::integers::Given;
use crate::reshape::Known;
use crate::reshape::specialise::simplify;
use crate::runner::Runner;
use crate::stages::{UNROLL_TILE, VECTORISE};
use crate::transform::tidy;

impl Runner {
    /// Unrolls the short loops of a core that has been lowered for `known`, and joins the accesses
    /// that lie together in each thread.
    pub fn widen_threads(&mut self, known: &Known) -> Result<(), Diagnostic> {
        let group = self.kernel().options.group;
        if self.function().insts().count() > MAX_OPERATIONS {
            return Ok(());
        }
        self.rewrite(&UNROLL_TILE, |function| {
            unroll::run(function, 1);
            widen::normalise(function);
            simplify(function);
        })?;
        self.rewrite(&VECTORISE, |function| {
            widen::run(function, known, Given::Threads { range: known.range, group });
            tidy(function);
        })
    }
}
