//! Chooses the versions of one kernel, and the lanes of each.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trilby_ir::{Axis, Builtin, Diagnostic, Inst, Op, subgroup};
use trilby_passes::analysis::uniformity::{Scope, UniformityInfo};

use super::core::Core;
use super::cost::{Estimate, Table};
use super::pattern::Pattern;
use super::tables::Lookup;
use super::{CLEARLY_WORTHWHILE, LANES, LoopVersion, Vectors, groups, remainder, streams};

/// Registers that one value should fill, so that their operations overlap.
const REGISTERS_PER_VALUE: u32 = 4;

/// Vector instructions that one version may come to, so that a huge kernel still compiles soon.
const CODE_BUDGET: f64 = 60_000.0;

/// The heights of a gang to try.
const ROWS: [u32; 3] = [2, 4, 8];

/// The most registers that one value of a tall gang takes, in all its rows.
const TALL_REGISTERS: u32 = 16;

/// The operations of a kernel that may have tall gangs and small ones.
const SHORT_KERNEL: usize = 500;

/// Those of all rows of a gang that takes the whole of a thin range.
const TALL_OPERATIONS: usize = 2000;

/// A version must take at most this share of the next one's time.
const WORTHWHILE: f64 = 0.9;

/// The lines that a set of the first-level cache holds. Lanes that each walk a row of their own may all
/// need the same set, so no more than this many do that together.
const CACHE_WAYS: u32 = 8;

/// A partial gang takes the place of scalar code too, if it is no more than this much slower even with
/// one lane.
const IDLE_LANES_FACTOR: f64 = 2.5;

pub(super) struct Planner {
    pub(super) core: Arc<Core>,
    pub(super) vectors: Vectors,
    /// The most lanes that the group allows.
    pub(super) widest: u32,
    /// The rows of the range, if a tall gang is to take them all.
    pub(super) height: Option<u32>,
    pub(super) forced: Option<u32>,
    pub(super) cooperates: bool,
    pub(super) has_one_thread: bool,
    /// Whether a gang has to be one subgroup.
    pub(super) is_subgroup: bool,
}

impl Planner {
    pub(super) fn versions(&self) -> Result<Vec<LoopVersion>, Diagnostic> {
        if self.is_subgroup {
            return Ok(vec![self.version(
                &self.core,
                Scope::Gang(Axis::X),
                subgroup::LANES,
                false,
            )]);
        }
        let mut versions = vec![self.version(&self.core, Scope::Item, 1, false)];
        if self.cooperates {
            self.offer(&mut versions, self.masked(self.widest), WORTHWHILE);
            return Ok(versions.split_off(versions.len() - 1));
        }
        let guarded = self.widened(&self.core, Scope::GuardedGang(Axis::X), self.widest);
        let guarded = guarded.filter(|version| version.is_guarded);
        // Gangs only get narrower, so each starts at a multiple of its lanes, within a group.
        let (widest, share) = guarded
            .as_ref()
            .map_or((self.widest, WORTHWHILE), |version| (version.lanes, CLEARLY_WORTHWHILE));
        self.offer(&mut versions, self.masked(widest), share);
        self.offer(&mut versions, guarded, WORTHWHILE);
        if versions.len() > 1 {
            self.add_narrow(&mut versions);
            let single = &versions[versions.len() - 1];
            let heights = self.height.as_ref().map_or(&ROWS[..], std::slice::from_ref);
            let tall: Vec<_> = (heights.iter())
                .map(|&rows| self.coarsened(single, rows))
                .collect::<Result<_, _>>()?;
            let tall = tall
                .into_iter()
                .flatten()
                .min_by(|a, b| a.cycles_per_item().total_cmp(&b.cycles_per_item()));
            // The model does not see that stores of whole rows are done together.
            self.offer(&mut versions, tall, if self.height.is_some() { 1.0 } else { WORTHWHILE });
        }
        let transposing = self.transposing(versions.last().expect("there is a version"))?;
        self.offer(&mut versions, transposing, WORTHWHILE);
        versions.reverse();
        Ok(versions)
    }

    pub(super) fn masked(&self, widest: u32) -> Option<LoopVersion> {
        self.widened(&self.core, Scope::Gang(Axis::X), widest)
    }

    /// Puts `version` ahead of those that there are, if it takes at most `share` of their time.
    fn offer(&self, versions: &mut Vec<LoopVersion>, version: Option<LoopVersion>, share: f64) {
        let best = versions.last().map_or(f64::INFINITY, LoopVersion::cycles_per_item);
        versions.extend(
            version.filter(|version| {
                self.forced.is_some() || version.cycles_per_item() <= share * best
            }),
        );
    }

    /// Adds narrow versions ahead of the scalar one, for the tails and borders that the others leave.
    fn add_narrow(&self, versions: &mut Vec<LoopVersion>) {
        let (scalar, main) = (versions[0].cycles_per_item(), &versions[versions.len() - 1]);
        let one_register = (self.vectors.bytes / main.estimate.lane_bytes).max(*LANES.start());
        let lanes = if self.forced.is_some() { main.lanes } else { main.lanes.min(one_register) };
        let takes_masks = self.vectors.least_masked.is_some();
        let partial =
            takes_masks.then(|| self.version(&self.core, Scope::Gang(Axis::X), lanes, true));
        let partial = partial
            .filter(|it| self.forced.is_some() || it.cycles_per_item() <= WORTHWHILE * scalar);

        // A masked load is slow to come from memory, so partial gangs alone will do only where a launch
        // has one tail and no borders.
        let has_rows = self.has(|op| matches!(op, Op::Context(Builtin::Item, Axis::Y | Axis::Z)));
        let scope =
            if main.is_guarded { Scope::GuardedGang(Axis::X) } else { Scope::Gang(Axis::X) };
        let may_pay = lanes < main.lanes
            && self.is_short()
            && (partial.is_none() || has_rows || main.is_guarded);
        let small = may_pay.then(|| self.version(&self.core, scope, lanes, false));
        let small = small.filter(|small| small.cycles_per_item() <= CLEARLY_WORTHWHILE * scalar);

        let Some(partial) = partial else { return drop(versions.splice(1..1, small)) };
        // It takes the place of masked gangs behind guarded ones, and perhaps that of scalar code.
        let first = usize::from(partial.estimate.cycles > IDLE_LANES_FACTOR * scalar);
        versions.splice(first..versions.len() - 1, [partial].into_iter().chain(small));
    }

    /// Whether the kernel is short enough for more versions than it needs.
    fn is_short(&self) -> bool {
        self.operations() <= SHORT_KERNEL
    }

    fn operations(&self) -> usize {
        self.core.function().insts().count()
    }

    fn has(&self, wanted: fn(&Op) -> bool) -> bool {
        self.core.function().insts().any(|inst| wanted(&inst.op))
    }

    /// Gangs of several rows, which can share what a loop of the `single` row loads, or load adjacent
    /// elements together.
    fn coarsened(
        &self,
        single: &LoopVersion,
        rows: u32,
    ) -> Result<Option<LoopVersion>, Diagnostic> {
        let loops = self.has(|op| matches!(op, Op::For { .. }));
        let bytes = rows * single.lanes * single.estimate.lane_bytes;
        let may_share = match self.height {
            Some(height) => height > 1 && height as usize * self.operations() <= TALL_OPERATIONS,
            None if rows <= 4 => loops || single.estimate.is_mostly_by_lanes,
            None => loops && bytes <= TALL_REGISTERS * self.vectors.bytes,
        };
        let may_pay = may_share
            && self.has(|op| *op == Op::Context(Builtin::Item, Axis::Y))
            && self.is_short();
        let runner = if may_pay { self.core.runner.coarsened(Axis::Y, rows)? } else { None };
        let version = runner.and_then(|runner| {
            self.widened(&self.core.reshaped(runner), Scope::GuardedGang(Axis::X), self.widest)
        });
        let is_wanted = |version: &LoopVersion| self.forced.is_some() || !self.spills(version);
        Ok(version.filter(is_wanted).map(|version| LoopVersion { rows, ..version }))
    }

    /// Gangs that load a piece of each lane's row at a time, if the `best` so far are held up by such rows.
    fn transposing(&self, best: &LoopVersion) -> Result<Option<LoopVersion>, Diagnostic> {
        let may_pay = best.rows == 1
            && self.vectors.are_wide()
            && self.is_short()
            && (best.lanes == 1 || best.estimate.walks_rows || self.forced.is_some());
        let runner = if may_pay { self.core.runner.with_rows_unrolled()? } else { None };
        // Gangs only get narrower from one version to the next.
        let lanes = self.forced.unwrap_or(CACHE_WAYS).max(best.lanes);
        let fits = LANES.contains(&lanes) && lanes <= self.widest;
        let version =
            |runner| self.version(&self.core.reshaped(runner), Scope::Gang(Axis::X), lanes, false);
        Ok(runner.filter(|_| fits).map(version).filter(|version| !version.groups.is_empty()))
    }

    fn spills(&self, version: &LoopVersion) -> bool {
        version.estimate.carried_registers > self.vectors.registers * 5 / 8
    }

    fn widened(&self, core: &Arc<Core>, scope: Scope, widest: u32) -> Option<LoopVersion> {
        let version =
            |lanes| LANES.contains(&lanes).then(|| self.version(core, scope, lanes, false));
        if let Some(lanes) = self.forced {
            return version(lanes.min(widest));
        }
        let Estimate { lane_bytes, is_mostly_by_lanes, walks_rows, .. } =
            version((self.vectors.bytes / 4).min(widest))?.estimate;
        // Without a loop such loads and stores wait for nothing, so more of them would only be more code.
        // But a gather is little code, and slow enough to gain by a second beside it. And updates of a thread's
        // bins go quickest when many places are known early.
        let has_bins = !core.runner.thread_bins().is_empty()
            || (self.has_one_thread && self.has(|op| matches!(op, Op::Atomic(..))));
        let registers =
            if is_mostly_by_lanes && !has_bins && self.vectors.are_wide() && !self.has(Op::is_loop)
            {
                1 + u32::from(self.vectors.has_gathers)
            } else {
                REGISTERS_PER_VALUE
            };
        let most = if walks_rows { CACHE_WAYS } else { *LANES.end() };
        let mut lanes = (registers * self.vectors.bytes / lane_bytes).min(widest).min(most);
        loop {
            let version = version(lanes)?;
            let can_halve = lanes * lane_bytes > 2 * self.vectors.bytes && lanes > *LANES.start();
            if version.estimate.size <= CODE_BUDGET && !(self.spills(&version) && can_halve) {
                return Some(version);
            }
            lanes /= 2;
        }
    }

    fn version(&self, core: &Arc<Core>, scope: Scope, lanes: u32, is_partial: bool) -> LoopVersion {
        let (function, vectors) = (core.function(), self.vectors);
        let uniformity = UniformityInfo::of(function, scope);
        let lookups = self.lookups(core, &uniformity);
        let is_spread = |inst: Inst| {
            let data = &function[inst];
            data.as_load().is_some_and(|load| uniformity.is_uniform(load.base))
                && !matches!(
                    Pattern::of(function, &uniformity, data, vectors),
                    Pattern::Uniform | Pattern::Consecutive
                )
                && !lookups.contains_key(&inst)
        };
        let groups = groups::find(core, &is_spread);
        let table = Table {
            core,
            function,
            uniformity: &uniformity,
            lookups: &lookups,
            groups: &groups,
            lanes,
            is_partial,
            vectors,
        };
        let estimate = Estimate::of(&table);
        // Without permutes, compacting costs more than it saves.
        let may_compact = !self.cooperates && (vectors.are_wide() || self.forced.is_some());
        // A narrower gang would lose the names of its work-items.
        let may_compact = may_compact && !self.has(|op| *op == Op::WorkItem);
        let mut remainders =
            if may_compact { remainder::find(&table, &estimate) } else { FxHashMap::default() };
        if self.forced.is_some() {
            remainders.values_mut().for_each(|remainder| remainder.patience = 1);
        }
        let streams = streams::find(&table, &estimate);
        LoopVersion {
            streams,
            core: core.clone(),
            lanes,
            rows: 1,
            is_guarded: function.walk(function.body()).any(|inst| uniformity.is_guarded(inst)),
            is_partial,
            remainders,
            groups,
            lookups,
            uniformity,
            estimate,
        }
    }

    fn lookups(&self, core: &Core, uniformity: &UniformityInfo) -> FxHashMap<Inst, Lookup> {
        let function = core.function();
        let written = function.written_bases();
        let lookup = |inst: Inst| {
            let data = &function[inst];
            let is_gather = !written.contains(&data.as_load()?.base)
                && Pattern::of(function, uniformity, data, self.vectors) == Pattern::Scattered;
            Some((inst, is_gather.then(|| core.lookup(data, self.vectors))??))
        };
        function.walk(function.body()).filter_map(lookup).collect()
    }
}
