//! Chooses the atomics that are gathered, and the groups that do it.

use rustc_hash::FxHashMap;
use trilby_ir::subgroup::LANES;
use trilby_ir::{Access, Axis, Inst, InstData, Lens, Op, Span, Type, Value};

use super::Chooser;
use crate::map::derive::{Items, axis_of, sources};
use crate::map::estimate::Locality;
use crate::map::privatise::{Bins, Privatised};
use crate::map::{Kind, Mapping, Plan};

/// The atomics must be this share of a work-item's cost.
const WORTHWHILE: f64 = 0.2;
/// A group makes at least so many updates for each bin that it has to clear and to hand on.
const UPDATES_PER_BIN: f64 = 8.0;
/// And a thread has at least so many work-items.
const ITEMS_EACH: u64 = 16;

/// A buffer that only atomics of one kind reach, none of which uses the old value. Each comes with how often it runs.
pub(super) struct Gatherable {
    pub(super) buffer: Value,
    /// Those whose place is the same all along x.
    pub(super) fixed: Vec<(Inst, f64)>,
    pub(super) moving: Vec<(Inst, f64)>,
}

impl Chooser<'_> {
    pub(super) fn privatisation(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (machine, items) = (estimates.machine, estimates.items());
        let threads = machine.prices().gathering_group.min(machine.largest_team.max(LANES));
        let gatherable = self.gatherable();
        let thread_bins = self.thread_bins(&gatherable);
        if !thread_bins.is_empty() {
            return Some(Plan {
                mapping: Mapping(Kind::PerThread(thread_bins)),
                arguments: Vec::new(),
                scratch: Vec::new(),
                ranges: vec![estimates.range],
                main: 0,
            });
        }
        (self.is_forced() || estimates.range[0] >= threads / 2).then_some(())?;

        let mut groups =
            machine.gathering_groups().min(items.div_ceil(ITEMS_EACH * u64::from(threads)));
        let (mut in_registers, mut in_bins, mut updates) = (Vec::new(), Vec::new(), 0.0);
        let mut room = machine.shared_bytes;
        for Gatherable { buffer, fixed, moving } in gatherable {
            if machine.is_gpu
                && let Some((bins, most)) = self.bins(buffer, &moving, &mut room)
            {
                groups = groups.min(most);
                updates += moving.iter().map(|it| it.1).sum::<f64>();
                in_bins.push(bins);
            }
            updates += fixed.iter().map(|it| it.1).sum::<f64>();
            in_registers.extend(fixed.into_iter().map(|it| it.0));
        }
        (self.pays_to_gather(updates) && !(in_registers.is_empty() && in_bins.is_empty()))
            .then_some(())?;

        let [width, rows] = [estimates.range[0].into(), items / u64::from(estimates.range[0])];
        let [along, others @ ..] =
            [Axis::X, Axis::Y, Axis::Z].map(|it| estimates.strides_along(it));
        let run = estimates.run_length(function.body(), along, &others);
        let run = if self.is_forced() { run.min(2) } else { run };
        let length =
            u64::div_ceil(width, groups.div_ceil(rows)).next_multiple_of((threads * run).into());
        let (length, per_row) = (length.min(width), width.div_ceil(length));
        let stretches = i32::try_from(rows * per_row).ok()?;
        for &inst in &in_registers {
            self.remark(function[inst].span, "this atomic is gathered in registers".into());
        }
        for bins in &in_bins {
            let name = function.origin_name(bins.buffer);
            self.remark(
                Span::NONE,
                format!("each group gathers the atomics on `{name}` in bins of its own"),
            );
        }
        let groups = groups.min(stretches as u64) as u32;
        self.remark(
            Span::NONE,
            format!("{groups} long-lived groups of {threads} run all the work-items"),
        );
        let rank = Items::rank_of(estimates.range);
        Some(Plan {
            mapping: Mapping(Kind::Privatised(Privatised {
                threads,
                run,
                rank,
                in_registers,
                in_bins,
            })),
            arguments: [
                Items::arguments(estimates.range),
                vec![length as i32, per_row as i32, stretches],
            ]
            .concat(),
            scratch: Vec::new(),
            ranges: vec![[groups * threads, 1, 1]],
            main: 0,
        })
    }

    /// A kernel that prints has none.
    pub(super) fn gatherable(&self) -> Vec<Gatherable> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        if function.insts().any(|inst| matches!(inst.op, Op::Print(_))) {
            return Vec::new();
        }
        let mut accesses = FxHashMap::<Value, Vec<(Inst, f64)>>::default();
        estimates.visit(&mut |inst, runs, _| {
            let base = function[inst].as_access().map(|access| access.base);
            base.into_iter().for_each(|base| accesses.entry(base).or_default().push((inst, runs)));
        });
        let gatherable = |(buffer, all): (Value, Vec<(Inst, f64)>)| {
            let first = &function[all[0].0];
            let is_like = |&(inst, _): &(Inst, f64)| {
                matches!((&function[inst].op, &first.op), (Op::Atomic(a, _), Op::Atomic(b, _)) if a == b)
                    && self.independence.is_blind_atomic(&function[inst])
                    && function.scalar(function[inst].results[0])
                        == function.scalar(first.results[0])
            };
            (estimates.length(buffer).is_some() && all.iter().all(is_like)).then_some(())?;
            let (fixed, moving) =
                all.into_iter().partition(|it| self.has_one_place(&function[it.0]));
            Some(Gatherable { buffer, fixed, moving })
        };
        let mut all: Vec<_> = accesses.into_iter().filter_map(gatherable).collect();
        all.sort_by_key(|it| it.buffer);
        all
    }

    /// Whether so many `updates` in each work-item are enough of its cost.
    pub(super) fn pays_to_gather(&self, updates: f64) -> bool {
        let estimates = self.estimates;
        let cost = estimates.cost(estimates.function.body(), estimates.strides_along(Axis::X));
        self.is_forced() || updates * estimates.machine.prices().atomic >= WORTHWHILE * cost
    }

    /// Whether `atomic` reaches one place in all the work-items along x, and that can be found anywhere.
    fn has_one_place(&self, atomic: &InstData) -> bool {
        let function = self.estimates.function;
        let is_across =
            |&source: &Value| axis_of(function, source).is_some_and(|axis| axis != Axis::X);
        let is_fixed =
            |&index: &Value| sources(function, index).is_some_and(|all| all.iter().all(is_across));
        atomic.as_access().is_some_and(|access| access.indices.iter().all(is_fixed))
    }

    /// The bins for these `atomics` on `buffer`, each with how often it runs, if they are worth some of
    /// the `room` in shared memory. Also gives the most groups that have updates enough for them.
    pub(super) fn bins(
        &mut self,
        buffer: Value,
        atomics: &[(Inst, f64)],
        room: &mut u64,
    ) -> Option<(Bins, u64)> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (Type::Buffer(_, rank, element), first) =
            (function.ty(buffer), &function[atomics.first()?.0])
        else {
            return None;
        };
        let (Op::Atomic(op, _), ty, machine) = (&first.op, element.as_scalar()?, estimates.machine)
        else {
            return None;
        };
        let whole =
            [Access::indexed(Lens::Elements, (*rank).into()), Access::indexed(Lens::Flat, 1)];
        let accesses = || atomics.iter().filter_map(|it| function[it.0].as_access());
        accesses().all(|it| whole.contains(it.access)).then_some(())?;

        let (length, across) =
            (estimates.length(buffer).filter(|&it| it > 0)?, estimates.strides_along(Axis::X));
        let updates = estimates.items() as f64 * atomics.iter().map(|it| it.1).sum::<f64>();
        let most = (updates / (UPDATES_PER_BIN * length as f64)) as u64;
        let collides = accesses().any(|it| estimates.locality(across, it) != Locality::Near);
        (self.is_forced() || (collides && (machine.cores > 1 || !machine.is_gpu))).then_some(())?;
        let capacity = length.next_power_of_two();
        let left = room.checked_sub(capacity * u64::from(ty.size()));
        let fills = self.is_forced() || most >= u64::from(machine.cores);
        let Some(left) =
            left.filter(|_| fills && (ty.size() < 8 || machine.has_long_shared_atomics))
        else {
            let name = function.origin_name(buffer);
            let reason = if left.is_some() && !fills {
                "has too few updates for its size"
            } else {
                "does not suit shared memory"
            };
            self.remark(
                first.span,
                format!("this atomic is not gathered, because `{name}` {reason}"),
            );
            return None;
        };
        *room = left;
        Some((Bins { buffer, op: *op, ty, capacity: capacity as u32 }, most.max(1)))
    }
}
