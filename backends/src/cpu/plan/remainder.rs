//! Finds the divergent loops whose last lanes can go on in a narrower gang.

use trilby_ir::{Function, Inst, Op, Region, Value};
use trilby_passes::analysis::cost::Cost;
use trilby_passes::analysis::uniformity::{Uniformity, UniformityInfo};

use super::LANES;
use super::cost::{Estimate, Table};

/// Simple instructions that a loop must have taken before it is compacted. That is some ten times
/// what compacting costs, so a loop that then ends at once has lost little.
const PATIENCE: f64 = 2000.0;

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

impl Remainder {
    /// That of `inst`, if it is a loop that can have one and may run for long enough.
    pub(super) fn of(table: &Table, estimate: &Estimate, inst: Inst) -> Option<Remainder> {
        let (function, lanes) = (table.function, table.lanes / 4);
        // A gang of one register is as quick as any narrower.
        let has_registers = table.lanes * estimate.lane_bytes > table.vectors.bytes;
        (LANES.contains(&lanes) && has_registers && can_compact(function, table.uniformity, inst))
            .then_some(())?;
        let length =
            function[inst].op.regions().iter().map(|&it| function.walk(it).count()).sum::<usize>();
        let start = estimate.costs.insts.iter().position(|cost| cost.inst == inst)?;
        let costs = &estimate.costs.insts[start..=start + length];
        let iteration = costs.iter().map(Cost::total).sum::<f64>() / costs[0].executions;
        let patience = (PATIENCE / iteration).ceil() as u32;
        let most = function[inst].ranges().find_map(|range| range.trip_count(function));
        most.is_none_or(|most| most > (4 * u64::from(patience.max(8))).into())
            .then_some(Remainder { lanes, patience })
    }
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
        let is_loop = matches!(data.op, Op::For { .. } | Op::While { .. });
        !is_loop
            && !data.operands.iter().chain(&data.results).any(has_stride)
            && data.base().is_none_or(|origin| uniformity.is_uniform(origin))
            && data.op.regions().iter().all(is_free)
    };
    // The iteration in which the lanes become few starts again.
    let has_quiet_header = function.as_while(data).is_none_or(|tested| {
        let is_quiet = |inner: Inst| {
            matches!(function[inner].op, Op::Check(_) | Op::If { .. })
                || !function[inner].op.has_effect()
        };
        function.walk(tested.header).all(is_quiet)
    });
    let regions = data.op.regions();
    let inside = || regions.iter().flat_map(|&region| function.walk(region));
    function.as_loop(data).is_some()
        && uniformity.diverges(inst)
        && inside().nth(SHORT_LOOP).is_none()
        && inside().all(is_movable)
        && regions.iter().all(is_free)
        && !data.ranges().any(|range| has_stride(&range.end))
        && has_quiet_header
}
