//! Chooses the load of a contraction that is packed.

use trilby_ir::{Axis, Inst, MemoryAccess, Scalar, Value};

use super::Chooser;
use crate::analysis::usage::contended;
use crate::map::derive::{Items, axis_of, sources};
use crate::map::estimate::Locality;
use crate::map::pack::Packed;
use crate::map::{Kind, Mapping, Plan, Scratch};

/// Each element must be read by so many rows of the range.
const REUSE: u64 = 8;
/// And by so many, if neighbours along x are adjacent already.
const CROWDED_REUSE: u64 = 64;
/// The second-level cache of a usual processor.
const CACHE_BYTES: f64 = (1 << 20) as f64;
/// The most bytes of a packed copy.
const MAX_BYTES: u64 = 1 << 27;
/// Its rows are an odd number of cache lines apart, so that a column spreads over all sets of a cache.
const LINE_BYTES: u64 = 64;

impl Chooser<'_> {
    pub(super) fn packing(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (width, across) = (estimates.range[0], estimates.strides_along(Axis::X));
        let is_reused = estimates.items() >= REUSE * u64::from(width) && !self.names_group;
        (self.is_forced() || is_reused).then_some(())?;
        let (changing, mut found) = (contended(function), None);
        estimates.visit(&mut |inst, runs, around| {
            let load = function[inst].as_load().filter(|it| estimates.length(it.base).is_some());
            let Some(load) = load.filter(|it| found.is_none() && !changing.contains(&it.base))
            else {
                return;
            };
            let saved = estimates.items() as f64 * runs * estimates.machine.prices().far_access;
            let is_crowded = around.iter().any(|&it| self.crowds_cache(it, load));
            let is_far = estimates.locality(across, load) == Locality::Far;
            let pays = (is_far || is_crowded) && saved >= 4.0 * estimates.machine.prices().launch;
            if self.is_forced() || pays {
                found = self.packed(inst, load.indices, around).map(|it| (it, is_far));
            }
        });
        let ((packed, rows), is_far) = found?;
        let element = packed.element(function);
        let lines = (u64::from(width) * u64::from(element.size())).div_ceil(LINE_BYTES) | 1;
        (rows.saturating_mul(lines * LINE_BYTES) <= MAX_BYTES).then_some(())?;
        let pitch = lines * LINE_BYTES / u64::from(element.size());

        let name = function.origin_name(function[packed.load].base()?);
        let gain = match is_far {
            true => "in which neighbours along x are adjacent",
            false => "whose rows spread over the sets of the cache",
        };
        let text = format!("this load reads a packed copy of `{name}`, {gain}");
        self.remark(function[packed.load].span, text);
        Some(Plan {
            mapping: Mapping(Kind::Packed(packed)),
            arguments: Items::arguments(estimates.range),
            scratch: vec![Scratch { element, shape: vec![rows as u32, pitch as u32] }],
            ranges: vec![[width, rows as u32, 1], estimates.range],
            main: 1,
        })
    }

    /// Whether what `load` reads in the loop `inst` leaves a processor's cache before the next rows of
    /// the range need it.
    fn crowds_cache(&self, inst: Inst, load: MemoryAccess) -> bool {
        let estimates = self.estimates;
        !estimates.machine.is_gpu
            && estimates.items() >= CROWDED_REUSE * u64::from(estimates.range[0])
            && estimates.crowded_bytes(inst, load).is_some_and(|bytes| bytes > CACHE_BYTES)
    }

    /// The packing of `load`, which has these `indices` and stands in the branches and loops `around`,
    /// with its rows. Every element of it must be one that the kernel is sure to load.
    fn packed(&self, load: Inst, indices: &[Value], around: &[Inst]) -> Option<(Packed, u64)> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let sources = indices.iter().map(|&index| sources(function, index));
        let mut sources: Vec<Value> = sources.collect::<Option<Vec<_>>>()?.concat();
        let (mut loops, mut rows) = (Vec::new(), 1u64);
        for &control in around {
            if function[control].as_branch().is_some() {
                estimates.sure_arm(control, load)?;
                continue;
            }
            let counted =
                function.as_for(&function[control]).filter(|it| !it.may_stop_early(function))?;
            let (range, before) = (counted.range, sources.len());
            (estimates.known(range.end)? > estimates.known(range.start)?).then_some(())?;
            sources.retain(|&source| source != counted.counter);
            if sources.len() < before {
                rows = rows.checked_mul(estimates.fixed_trips(&counted)? as u64)?;
                loops.push(control);
            }
        }
        let is_along_x = sources.iter().all(|&it| axis_of(function, it) == Some(Axis::X));
        let is_number = function.ty(function[load].results[0]).as_scalar()? != Scalar::Bool;
        (is_along_x && is_number && !sources.is_empty() && !loops.is_empty())
            .then_some((Packed { load, loops }, rows))
    }
}
