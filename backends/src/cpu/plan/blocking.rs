//! Cache blocking: how much of a row or of a plane can run before what the next one needs again has
//! left the cache.
//!
//! ```text
//! out[y][x] = a[x][y]          the next row needs the same lines of `a`
//! sum += a[y][k] * b[k][x]     it needs the same columns of `b`
//! a[y - 1][x] + a[y + 1][x]    it needs some of the same rows of `a`
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{Axis, Builtin, Op, Value};
use trilby_passes::analysis::uniformity::{Scope, UniformityInfo};

use super::LoopVersion;

/// A part of the second-level cache of any processor.
const CACHE_BYTES: f64 = 256.0 * 1024.0;

pub(in crate::cpu) const LINE_BYTES: i64 = 64;

/// What a line counts for if neighbours in x are a row apart. That is often a power of two, and then
/// their lines fall into few of the cache's sets.
const DISTANT_LINE_BYTES: i64 = 16 * 1024;

/// The most work-items in a row that is too short to start the processor's own prefetcher.
const BRIEF_ROW: u32 = 32;

/// How many times longer than the cost model's guess a loop with unknown bounds is taken to be. Blocks
/// cost little if it is short.
const UNKNOWN_LOOP_FACTOR: f64 = 16.0;

/// The most work-items that should run before the next row, and before the next plane.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Blocking {
    pub(in crate::cpu) row: u32,
    pub(in crate::cpu) plane: u32,
    /// Whether a row of a block is over too soon for the processor to see where its accesses lead.
    has_brief_rows: bool,
}

impl Blocking {
    pub(super) fn of(version: &LoopVersion) -> Blocking {
        let [row, plane] =
            [Axis::Y, Axis::Z].map(|axis| (CACHE_BYTES / reused_bytes(version, axis)) as u32);
        let has_brief_rows =
            row <= BRIEF_ROW && !version.core.function().insts().any(|inst| inst.op.is_loop());
        Blocking { row, plane, has_brief_rows }
    }

    /// How many work-items ahead along x a gang of so many `lanes` should prefetch: as far as the next block.
    pub(in crate::cpu) fn prefetch_distance(self, lanes: u32) -> Option<u32> {
        self.has_brief_rows.then(|| (self.row / lanes).max(1) * lanes)
    }

    /// The work-items of a block along x and along y: whole `tile`s, and no more than cover `range`.
    pub(in crate::cpu) fn block(self, tile: [u32; 2], range: [u32; 3]) -> [u32; 2] {
        let fitted = |most: u32, axis: usize| {
            (most / tile[axis]).clamp(1, range[axis].div_ceil(tile[axis]).max(1)) * tile[axis]
        };
        let width = fitted(self.row, 0);
        [width, fitted(self.plane / width, 1)]
    }
}

/// The bytes of the cache that a work-item fills with what its neighbours along `axis` read too.
fn reused_bytes(version: &LoopVersion, axis: Axis) -> f64 {
    let (function, estimate) = (version.core.function(), &version.estimate);
    if !function.insts().any(|inst| inst.op == Op::Context(Builtin::Item, axis)) {
        return 0.0;
    }
    let [along_x, across] =
        [Axis::X, axis].map(|axis| UniformityInfo::of(function, Scope::GuardedGang(axis)));
    let accesses = estimate.costs.insts.iter().filter_map(|cost| {
        let access = function[cost.inst].as_access().filter(|it| !function.is_private(it.base))?;
        let is_guessed = !estimate.is_bounded && cost.executions > 1.0;
        Some((access, cost.executions * if is_guessed { UNKNOWN_LOOP_FACTOR } else { 1.0 }))
    });
    let mut reads = FxHashMap::<Value, f64>::default();
    for (access, executions) in accesses.clone().filter(|(access, _)| access.stored.is_none()) {
        *reads.entry(access.base).or_default() += executions;
    }
    let bytes = accesses.map(|(access, executions)| {
        let [step, step_across] =
            [&along_x, &across].map(|it| it.byte_stride(function, access).map(i64::abs));
        let is_near = |step: Option<i64>| step.filter(|&step| step < LINE_BYTES);
        let is_stencil = reads.get(&access.base).is_some_and(|&reads| reads > 1.0);
        let each = match (is_near(step), is_near(step_across)) {
            (_, None) if !is_stencil => 0,
            (Some(step), _) => step,
            (None, Some(1..)) => DISTANT_LINE_BYTES,
            (None, _) => LINE_BYTES,
        };
        executions * each as f64
    });
    bytes.sum()
}
