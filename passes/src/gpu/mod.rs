//! Turns the core into a *shader*: what any GPU's code generator can print one operation at a time.
//!
//! A shader is still valid IR, and the interpreter runs it. Beyond the rules of the
//! [core](crate::lower):
//!
//! - It has no `Check` and no `Print`. It writes both to a [`Log`].
//! - It has [`Hidden`] parameters, after all of the kernel's own.
//! - Integers narrower than 32 bits are only moved, as small floats are: loaded, stored, carried,
//!   and `Cast` to and from their unsigned type or `u32`.
//! - No signed division overflows, and no signed 64-bit integer is cast to `f32`.
//! - Nothing depends on the integer that a NaN is cast to, nor on which zero is the lesser.
//! - No atomic updates private memory.
//! - The count of a shift may have any integer type.

mod empty;
mod escapes;
mod faults;
mod hidden;
mod legalise;
mod log;
mod progress;
mod quirks;
mod unroll;

use rustc_hash::FxHashSet;
use trilby_ir::{AtomicOp, Diagnostic, Function, Lens, Op, Region};

pub use self::escapes::needs_reconvergence;
pub use self::hidden::{Hidden, HiddenParams};
pub use self::log::{List, Log};
pub use self::quirks::Quirk;
use crate::analysis::loop_nest::LoopNest;
use crate::runner::Runner;
use crate::stages::{EMPTY, FAULTS, LEGALISE, PROGRESS, QUIRKS, UNROLL_SHORT};

/// The loops that a driver can be asked to unroll.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnrollHints {
    /// None, so short ones are unrolled for it.
    None,
    /// Short ones. Mesa unrolls any hinted loop whole if it finds a bound, and may then lose its exits.
    Short,
    /// Also those of unknown length, which it unrolls in part.
    All,
}

/// What the last passes must know of a GPU and of a launch.
#[derive(Clone, Copy, Debug)]
pub struct Conditions<'a> {
    /// The faults of the driver's compiler.
    pub quirks: &'a [Quirk],
    /// Whether a subgroup meets again after a branch, wherever the rest of its group is.
    pub reconverges: bool,
    /// The loops that the driver can be asked to unroll.
    pub unrolls: UnrollHints,
    /// Each buffer, by its position, with a lens that shows nothing of it.
    pub empty: &'a [(usize, Lens)],
}

/// What a code generator needs beside the code.
#[derive(Clone, Debug)]
pub struct Shader {
    /// The parameters that were added.
    pub hidden: HiddenParams,
    /// The layout of [`Hidden::Log`]. Its sites are the checks and prints of the core, in order.
    pub log: Log,
    /// The bodies of the loops that the driver should be asked to unroll.
    pub unrolled: FxHashSet<Region>,
}

impl Shader {
    /// Whether `region` of its `function` enters a fault in the log.
    pub fn reports_fault(&self, function: &Function, region: Region) -> bool {
        function[region].insts.iter().any(|&inst| {
            let data = &function[inst];
            let is_log = |origin| self.hidden.iter().any(|hidden| hidden == (Hidden::Log, origin));
            matches!(data.op, Op::Atomic(AtomicOp::Max, _)) && data.base().is_some_and(is_log)
        })
    }
}

impl Runner {
    /// Makes a shader of the core.
    pub fn finish_for_gpu(&mut self, conditions: Conditions) -> Result<Shader, Diagnostic> {
        let function = self.function();
        let (nest, log, mut hidden) =
            (LoopNest::of(function), Log::of(function), HiddenParams::default());
        let in_part = conditions.unrolls != UnrollHints::Short;
        let hinted = nest
            .select(function, |it| it.unrolls_whole || (in_part && it.unrolls_in_part))
            .into_iter();
        let unrolled: FxHashSet<_> = hinted.flat_map(|inst| function[inst].op.regions()).collect();
        self.rewrite(&FAULTS, |function| {
            faults::run(function, &nest, &log, conditions.reconverges, &mut hidden)
        })?;
        if conditions.unrolls == UnrollHints::None && !unrolled.is_empty() {
            self.rewrite(&UNROLL_SHORT, |function| unroll::run(function, &unrolled))?;
        }
        if !conditions.empty.is_empty() {
            self.rewrite(&EMPTY, |function| empty::run(function, conditions.empty))?;
        }
        if progress::is_needed(self.function()) {
            self.rewrite(&PROGRESS, |function| progress::run(function, &mut hidden))?;
        }
        let fast_math = self.kernel().options.fast_math;
        self.rewrite(&LEGALISE, |function| legalise::run(function, fast_math))?;
        if !conditions.quirks.is_empty() {
            self.rewrite(&QUIRKS, |function| {
                quirks::run(function, conditions.quirks, &mut hidden)
            })?;
        }
        Ok(Shader { hidden, log, unrolled })
    }
}
