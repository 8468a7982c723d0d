//! How much work a launch is, before it is lowered for any device.
//!
//! That decides whether code for its own sizes will repay compiling, and how much of it a GPU may be
//! given at once. The unit is that of the [GPU's cost table](super::cost::gpu).

use rustc_hash::FxHashMap;
use trilby_ir::{Function, Inst, LoopRange, Op};

use super::cost::gpu;
use super::integers::{Given, Integers, LaunchFacts};
use super::uniformity::UniformityInfo;

/// A bound on a loop's iterations that is this high comes only from the type of its counter.
const NO_BOUND: i128 = 1 << 30;

/// The estimate for one launch.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Workload {
    /// The cost of a work-item.
    pub per_item: f64,
    /// How many there are.
    pub items: f64,
    /// Whether each loop has a bound, so that the cost is more than a guess.
    pub is_bounded: bool,
}

impl Workload {
    /// The cost of all work-items.
    pub fn cost(self) -> f64 {
        self.per_item * self.items
    }
}

/// What the estimates for all launches of one function share.
pub(crate) struct WorkloadModel {
    uniformity: UniformityInfo,
    /// The counted loops whose bounds are not constants.
    counted: Vec<Inst>,
    has_while: bool,
    /// The cost of a work-item if there are none of those.
    fixed: f64,
}

impl WorkloadModel {
    /// `function` has been through all of [`PASSES`](crate::PASSES).
    pub(crate) fn of(function: &Function) -> WorkloadModel {
        let is_open = |&inst: &Inst| {
            function
                .as_for(&function[inst])
                .is_some_and(|counted| counted.range.trip_count(function).is_none())
        };
        let uniformity = gpu::uniformity(function);
        WorkloadModel {
            counted: function.walk(function.body()).filter(is_open).collect(),
            has_while: function.insts().any(|inst| matches!(inst.op, Op::While { .. })),
            fixed: gpu::of_item(function, &uniformity, &|_| None),
            uniformity,
        }
    }

    pub(crate) fn workload(&self, function: &Function, launch: LaunchFacts) -> Workload {
        let items = launch.range.map(f64::from).iter().product();
        if self.counted.is_empty() {
            return Workload { per_item: self.fixed, items, is_bounded: !self.has_while };
        }
        let integers = Integers::of(function, Given::Launch(launch));
        let bound = |&inst: &Inst| {
            let most = most_iterations(function, &integers, function[inst].ranges().next()?)?;
            Some((inst, most as f64))
        };
        let bounds: FxHashMap<Inst, f64> = self.counted.iter().filter_map(bound).collect();
        Workload {
            per_item: gpu::of_item(function, &self.uniformity, &|inst| bounds.get(&inst).copied()),
            items,
            is_bounded: !self.has_while && bounds.len() == self.counted.len(),
        }
    }
}

/// A bound on the numbers in `range`, unless only the type of its counter gives one.
pub(crate) fn most_iterations(
    function: &Function,
    integers: &Integers,
    range: LoopRange,
) -> Option<u64> {
    let [start, end, step] = range.bounds().map(|bound| integers.range(function, bound));
    // In `i..i + 16`, the distance is known where neither end is. If the end has wrapped round, that
    // has only made it less.
    let form =
        integers.affine(function, range.end).plus(-1, &integers.affine(function, range.start));
    let distance = form
        .map(|form| integers.extremes(function, &form))
        .filter(|distance| distance.low >= 0)
        .map_or(i128::MAX, |distance| distance.high)
        .min(end.high - start.low);
    let is_exact = start.as_point().and(end.as_point()).is_some();
    let numbers = (distance + i128::from(range.count.inclusive)).max(0) as u128;
    let most = u64::try_from(numbers.div_ceil(step.low.max(1) as u128)).ok();
    most.filter(|_| distance < NO_BOUND || is_exact)
}
