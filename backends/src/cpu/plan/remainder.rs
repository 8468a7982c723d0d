//! Finds the divergent loops whose last lanes can go on in a narrower gang.

use rustc_hash::FxHashMap;
use trilby_ir::{Function, Inst, Op, Region, Value};
use trilby_passes::analysis::cost::Cost;
use trilby_passes::analysis::uniformity::{Uniformity, UniformityInfo};

use super::LANES;
use super::cost::{Estimate, Table};

/// Simple instructions that a loop must have taken before it is compacted. That is several times
/// what compacting costs, so a loop that then ends at once has lost little.
const PATIENCE: f64 = 800.0;

/// The operations of a loop that is worth compiling twice.
const SHORT_LOOP: usize = 200;

/// How a loop goes on once few lanes are left in it.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Remainder {
    /// The lanes of the narrower gang.
    pub(in crate::cpu) lanes: u32,
    /// The iterations that come first, however few are left.
    pub(in crate::cpu) patience: u32,
}

/// The loops that can have a remainder, and may run for long enough.
pub(super) fn find(table: &Table, estimate: &Estimate) -> FxHashMap<Inst, Remainder> {
    let (function, lanes, costs) = (table.function, table.lanes / 4, &estimate.costs.insts);
    // A gang of one register is as quick as any narrower.
    if !LANES.contains(&lanes) || table.lanes * estimate.lane_bytes <= table.vectors.bytes {
        return FxHashMap::default();
    }
    let remainder = |(start, own): (usize, &Cost)| {
        let data = &function[own.inst];
        can_compact(function, table.uniformity, own.inst).then_some(())?;
        let length: usize = data.op.regions().iter().map(|&it| function.walk(it).count()).sum();
        let iteration =
            costs[start..=start + length].iter().map(Cost::total).sum::<f64>() / own.executions;
        let patience = (PATIENCE / iteration).ceil() as u32;
        let is_long = |most: i128| most > 4 * i128::from(patience.max(8));
        let most = data.ranges().find_map(|range| range.trip_count(function));
        most.is_none_or(is_long).then_some((own.inst, Remainder { lanes, patience }))
    };
    costs.iter().enumerate().filter_map(remainder).collect()
}

/// Whether the loop `inst` gives the same in any gang of its lanes, in any order.
fn can_compact(function: &Function, uniformity: &UniformityInfo, inst: Inst) -> bool {
    let data = &function[inst];
    // Neighbours would no longer be neighbours.
    let has_stride = |&value: &Value| matches!(uniformity.get(value), Uniformity::Strided(_));
    let is_free = |&region: &Region| {
        !function[region].params.iter().chain(&function[region].yields).any(has_stride)
    };
    let is_movable = |inner: Inst| {
        let data = &function[inner];
        let needs_others = data.op.needs_subgroups() || data.op == Op::Barrier;
        !data.op.is_loop()
            && !needs_others
            && !data.operands.iter().chain(&data.results).any(has_stride)
            && data.base().is_none_or(|origin| uniformity.is_uniform(origin))
            && data.op.regions().iter().all(is_free)
    };
    // The iteration in which the lanes become few starts again.
    let has_quiet_header = || {
        function.as_while(data).is_none_or(|tested| {
            let is_quiet = |inner: Inst| {
                matches!(function[inner].op, Op::Check(_) | Op::If { .. })
                    || !function[inner].op.has_effect()
            };
            function.walk(tested.header).all(is_quiet)
        })
    };
    let regions = data.op.regions();
    let inside = || function.walk_inside(inst);
    function.as_loop(data).is_some()
        && uniformity.diverges(inst)
        && inside().nth(SHORT_LOOP).is_none()
        && inside().all(is_movable)
        && regions.iter().all(is_free)
        && !data.ranges().any(|range| has_stride(&range.end))
        && has_quiet_header()
}
