//! The cost model of mappings: how long each loop of a launch is, which way its accesses run through
//! memory, and what its code therefore costs.
//!
//! The unit is one simple operation in one lane of a busy machine. Nothing here is a proof, apart from
//! [`Estimates::most_trips`].

use rustc_hash::FxHashMap;
use trilby_ir::{
    Axis, BinaryOp, Builtin, Check, Control, Function, Inst, InstData, Lens, MemoryAccess, Op,
    Region, Type, UnaryOp, Value,
};

use super::Machine;
use crate::analysis::cost::speculation;
use crate::analysis::integers::{Given, Integers, LaunchFacts};
use crate::analysis::usage::buffers;
use crate::analysis::workload::most_iterations;

/// The iterations of a loop of which nothing is known.
const UNKNOWN_TRIPS: f64 = 16.0;
/// The share of a branch's executions in which each arm runs.
pub(super) const ARM_SHARE: f64 = 0.6;
/// Places that are no more than so many elements apart are loaded together.
const NEAR: i128 = 4;

/// How an access moves through memory from one thread to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Locality {
    /// Not at all.
    Same,
    /// By a few elements.
    Near,
    /// By more, or in a way that is not known.
    Far,
}

/// How much each value grows when one counter or position does. One that is absent stays as it is, and
/// `None` changes in some other way.
#[derive(Default)]
pub(super) struct Strides(FxHashMap<Value, Option<i128>>);

impl Strides {
    pub(super) fn of(&self, value: Value) -> Option<i128> {
        self.0.get(&value).copied().unwrap_or(Some(0))
    }
}

/// One launch of a function.
pub(super) struct Estimates<'a> {
    pub(super) function: &'a Function,
    pub(super) machine: &'a Machine,
    pub(super) range: [u32; 3],
    pub(super) integers: Integers,
    shapes: FxHashMap<Value, &'a [u32]>,
}

impl<'a> Estimates<'a> {
    pub(super) fn new(
        function: &'a Function,
        machine: &'a Machine,
        launch: LaunchFacts<'a>,
    ) -> Self {
        let integers = Integers::of(function, Given::Launch(launch));
        let shapes = buffers(function).zip(launch.shapes.iter().copied()).collect();
        Estimates { function, machine, range: launch.range, integers, shapes }
    }

    pub(super) fn items(&self) -> u64 {
        self.range.map(u64::from).iter().product()
    }

    /// How many elements `origin` has, if it is a buffer.
    pub(super) fn length(&self, origin: Value) -> Option<u64> {
        Some(self.shapes.get(&origin)?.iter().map(|&extent| u64::from(extent)).product())
    }

    /// The one number that an integer or a `bool` is in this launch, if it is.
    pub(super) fn known(&self, value: Value) -> Option<i128> {
        self.integers.range(self.function, value).as_point()
    }

    /// A bound on the iterations of `inst`, if it is a counted loop that has one.
    pub(super) fn most_trips(&self, inst: Inst) -> Option<u64> {
        most_iterations(self.function, &self.integers, self.function[inst].ranges().next()?)
    }

    /// The likely iterations of the loop `inst`. Where data decides, the work-items are taken to divide
    /// among them a buffer that the loop walks along, as the rows of a sparse matrix do.
    pub(super) fn trips(&self, inst: Inst) -> f64 {
        let function = self.function;
        let walked = || {
            let counted = function.as_for(&function[inst])?;
            let along = self.strides(&[counted.counter]);
            let accesses = function.walk(counted.body).filter_map(|it| function[it].as_access());
            let near = accesses.filter(|&access| self.locality(&along, access) == Locality::Near);
            near.filter_map(|access| self.length(access.base)).min()
        };
        let guess = || walked().map_or(UNKNOWN_TRIPS, |length| length as f64 / self.items() as f64);
        self.most_trips(inst).map_or_else(guess, |most| most as f64)
    }

    /// The strides from one work-item to the next along `axis`.
    pub(super) fn strides_along(&self, axis: Axis) -> Strides {
        let items = self.function.insts().filter(|it| it.op == Op::Context(Builtin::Item, axis));
        self.strides(&items.map(|inst| inst.results[0]).collect::<Vec<_>>())
    }

    /// The strides when each of `seeds` grows by one.
    pub(super) fn strides(&self, seeds: &[Value]) -> Strides {
        let (function, mut strides) = (self.function, Strides::default());
        strides.0.extend(seeds.iter().map(|&seed| (seed, Some(1))));
        for inst in function.insts() {
            let stays = |values: &[Value]| values.iter().all(|&value| strides.of(value) == Some(0));
            let changes: Vec<_> = match function.as_control(inst) {
                None if stays(&inst.operands) => continue,
                None => inst.results.iter().map(|&it| (it, self.stride(&strides, inst))).collect(),
                Some(control) => {
                    let mut changes: Vec<_> = inst.results.iter().map(|&it| (it, None)).collect();
                    let carried = function.as_loop(inst).map(|whole| whole.carried.params);
                    changes.extend(carried.into_iter().flatten().map(|param| (param, None)));
                    if let Control::For(counted) = control {
                        changes.push((counted.counter, strides.of(counted.range.start)));
                    }
                    changes
                }
            };
            changes
                .into_iter()
                .for_each(|(value, stride)| _ = strides.0.entry(value).or_insert(stride));
        }
        strides
    }

    fn stride(&self, strides: &Strides, inst: &InstData) -> Option<i128> {
        let of = |at: usize| strides.of(inst.operands[at]);
        let times = |at: usize| of(at)?.checked_mul(self.known(inst.operands[1 - at])?);
        match inst.op {
            _ if !self.function.scalar(inst.results[0]).is_int() => None,
            Op::Cast(_) | Op::Check(Check::Index(_)) => of(0),
            Op::Unary(UnaryOp::Neg) => of(0)?.checked_neg(),
            Op::Binary(BinaryOp::Add) => of(0)?.checked_add(of(1)?),
            Op::Binary(BinaryOp::Sub) => of(0)?.checked_sub(of(1)?),
            Op::Binary(BinaryOp::Mul) => times(0).or_else(|| times(1)),
            Op::Binary(BinaryOp::Shl) => {
                of(0)?.checked_mul(1 << (self.known(inst.operands[1])? & 63))
            }
            // A clamp is seldom in force, and a remainder seldom wraps.
            Op::Binary(BinaryOp::Min | BinaryOp::Max | BinaryOp::Rem) if of(1) == Some(0) => of(0),
            Op::Clamp => of(0),
            _ => None,
        }
    }

    pub(super) fn locality(&self, strides: &Strides, access: MemoryAccess) -> Locality {
        let shape = self.shapes.get(&access.base).filter(|_| access.access.lens == Lens::Elements);
        let scale = |axis: usize| -> i128 {
            let inner = shape.and_then(|shape| shape.get(axis + 1..)).unwrap_or_default();
            inner.iter().map(|&extent| i128::from(extent)).product()
        };
        let step =
            |(axis, &index)| Some(strides.of(index)?.saturating_abs().saturating_mul(scale(axis)));
        let steps = access.indices.iter().enumerate().map(step);
        match steps.into_iter().try_fold(0, |sum: i128, step| Some(sum.saturating_add(step?))) {
            Some(0) => Locality::Same,
            Some(..=NEAR) => Locality::Near,
            _ => Locality::Far,
        }
    }

    /// The cost of one run of `region`, in threads whose values differ by these `strides`.
    pub(super) fn cost(&self, region: Region, strides: &Strides) -> f64 {
        if self.function.is_fault_path(region) {
            return 0.0;
        }
        self.function[region].insts.iter().map(|&inst| self.cost_of(inst, strides)).sum()
    }

    /// The same for one instruction, with all that it holds.
    pub(super) fn cost_of(&self, inst: Inst, strides: &Strides) -> f64 {
        let (function, data) = (self.function, &self.function[inst]);
        let inside = || data.op.regions().into_iter().map(|it| self.cost(it, strides)).sum::<f64>();
        match data.op {
            Op::If { .. } => 1.0 + ARM_SHARE * inside(),
            Op::For { .. } | Op::While { .. } => self.trips(inst) * (1.0 + inside()),
            Op::WorkItem => 0.0,
            _ if let Some(access) = data.as_access() => {
                let is_buffer = matches!(function.ty(access.base), Type::Buffer(..));
                let is_far = is_buffer && self.locality(strides, access) == Locality::Far;
                if is_far { self.machine.prices().far_access } else { 1.0 }
            }
            _ => speculation(function, data).unwrap_or(1).into(),
        }
    }

    /// Each instruction with how often a work-item runs it, and the branches and loops round it.
    pub(super) fn visit(&self, visit: &mut dyn FnMut(Inst, f64, &[Inst])) {
        self.visit_region(self.function.body(), 1.0, &mut Vec::new(), visit);
    }

    fn visit_region(
        &self,
        region: Region,
        runs: f64,
        around: &mut Vec<Inst>,
        visit: &mut dyn FnMut(Inst, f64, &[Inst]),
    ) {
        for &inst in &self.function[region].insts {
            visit(inst, runs, around);
            let op = &self.function[inst].op;
            for inner in op.regions() {
                let factor = if matches!(op, Op::If { .. }) { ARM_SHARE } else { self.trips(inst) };
                around.push(inst);
                self.visit_region(inner, runs * factor, around, visit);
                around.pop();
            }
        }
    }
}
