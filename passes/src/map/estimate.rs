//! The cost model of mappings: how long each loop of a launch is, which way its accesses run through
//! memory, and what its code therefore costs.
//!
//! The unit is one simple operation in one lane of a busy machine. Costs are guesses. Only `length`,
//! `known`, `most_trips`, `fixed_trips` and `sure_arm` give facts on which a result may depend.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Axis, BinaryOp, Builtin, Check, Control, ForLoop, Function, Inst, InstData, Lens, MemoryAccess,
    Op, Region, Scalar, Type, UnaryOp, Value,
};

use super::Machine;
use super::derive::sources;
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
/// Above this, an address that a cache sees has nothing to do with the program's.
const PAGE_BYTES: u32 = 4096;
/// The most operations of the iterations that a thread takes at a time.
const MAX_RUN_OPERATIONS: usize = 256;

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
    /// The strides along each axis, once they have been asked for.
    along: [OnceCell<Strides>; 3],
}

impl<'a> Estimates<'a> {
    pub(super) fn new(
        function: &'a Function,
        machine: &'a Machine,
        launch: LaunchFacts<'a>,
    ) -> Self {
        let integers = Integers::of(function, Given::Launch(launch));
        let shapes = buffers(function).zip(launch.shapes.iter().copied()).collect();
        Estimates {
            function,
            machine,
            range: launch.range,
            integers,
            shapes,
            along: Default::default(),
        }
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

    /// The iterations of `counted`, if it counts `i32`s upwards by one to its end, and its bounds can be
    /// worked out anywhere.
    pub(super) fn fixed_trips(&self, counted: &ForLoop) -> Option<i128> {
        let (function, range) = (self.function, counted.range);
        let is_fixed = |bound| sources(function, bound).is_some_and(|all| all.is_empty());
        let is_plain = range.is_unit(function)
            && function.scalar(range.start) == Scalar::I32
            && !counted.may_stop_early(function);
        (is_plain && is_fixed(range.start) && is_fixed(range.end)).then_some(())?;
        Some(self.known(range.end)? - self.known(range.start)?)
    }

    /// The arm of `branch` that holds `inst`, if every work-item of this launch takes that.
    pub(super) fn sure_arm(&self, branch: Inst, inst: Inst) -> Option<Region> {
        let branch = self.function[branch].as_branch()?;
        let arm = if self.known(branch.condition)? == 1 { branch.then } else { branch.otherwise };
        self.function.walk(arm).any(|it| it == inst).then_some(arm)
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
        let share = || walked().map(|length| length as f64 / self.items() as f64);
        let may_stop =
            function.as_for(&function[inst]).is_some_and(|it| it.may_stop_early(function));
        match self.most_trips(inst).map(|most| most as f64) {
            Some(most) if may_stop => share().map_or(most, |share| share.min(most)),
            most => most.or_else(share).unwrap_or(UNKNOWN_TRIPS),
        }
    }

    /// The likely iterations of the longest of so many `rows` that run the loop `inst` in step, and whose
    /// values differ by these `strides`. Lengths that data decides are taken to be spread evenly from 0.
    pub(super) fn longest_trips(&self, inst: Inst, strides: &Strides, rows: u32) -> f64 {
        let mut bounds = self.function[inst].ranges().flat_map(|range| range.bounds());
        let is_ragged =
            self.most_trips(inst).is_none() && bounds.any(|it| strides.of(it).is_none());
        let spread = if is_ragged { 2.0 * f64::from(rows) / f64::from(rows + 1) } else { 1.0 };
        spread * self.trips(inst)
    }

    /// The strides from one work-item to the next along `axis`.
    pub(super) fn strides_along(&self, axis: Axis) -> &Strides {
        let items = || self.function.insts().filter(|it| it.op == Op::Context(Builtin::Item, axis));
        self.along[axis as usize]
            .get_or_init(|| self.strides(&items().map(|inst| inst.results[0]).collect::<Vec<_>>()))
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

    /// How many elements `access` moves by, if that is known.
    fn step(&self, strides: &Strides, access: MemoryAccess) -> Option<i128> {
        let shape = self.shapes.get(&access.base).filter(|_| access.access.lens == Lens::Elements);
        let scale = |axis: usize| -> i128 {
            let inner = shape.and_then(|shape| shape.get(axis + 1..)).unwrap_or_default();
            inner.iter().map(|&extent| i128::from(extent)).product()
        };
        let step =
            |(axis, &index)| Some(strides.of(index)?.saturating_abs().saturating_mul(scale(axis)));
        let steps = access.indices.iter().enumerate().map(step);
        steps.into_iter().try_fold(0, |sum: i128, step| Some(sum.saturating_add(step?)))
    }

    pub(super) fn locality(&self, strides: &Strides, access: MemoryAccess) -> Locality {
        match self.step(strides, access) {
            Some(0) => Locality::Same,
            Some(..=NEAR) => Locality::Near,
            _ => Locality::Far,
        }
    }

    /// The bytes of a cache that are spoilt for others by what `access` reaches in the loop `inst`. Places
    /// that are a large power of two apart fall into few of its sets, and fill those as if they were
    /// that long.
    pub(super) fn crowded_bytes(&self, inst: Inst, access: MemoryAccess) -> Option<f64> {
        let function = self.function;
        let along = self.strides(&[function.as_for(&function[inst])?.counter]);
        let size = access.access.target(function.ty(access.base))?.size();
        let apart = self.step(&along, access).filter(|&it| it > 0)?.saturating_mul(size.into());
        let period = 1 << apart.trailing_zeros().min(PAGE_BYTES.ilog2());
        (period >= PAGE_BYTES / 8).then(|| self.trips(inst) * f64::from(period))
    }

    /// How many consecutive runs of `region` a thread should take at a time, so that its accesses become
    /// wide ones. Values differ from one run to the next by `along`, and from row to row by `others`.
    pub(super) fn run_length(&self, region: Region, along: &Strides, others: &[&Strides]) -> u32 {
        let function = self.function;
        let accesses = function.walk(region).map(|inst| &function[inst]);
        let streams = accesses.filter_map(|inst| inst.as_load().or(inst.as_store()));
        let streams: Vec<_> = streams
            .filter(|&it| self.length(it.base).is_some() && self.step(along, it) == Some(1))
            .collect();
        let bytes = |it: &MemoryAccess| Some(it.access.target(function.ty(it.base))?.size());
        let Some(widest) = streams.iter().filter_map(bytes).max() else { return 1 };
        let is_aligned = |run: u32| {
            let steps = others.iter().flat_map(|it| streams.iter().map(|&at| self.step(it, at)));
            steps.into_iter().all(|step| step.is_some_and(|step| step % i128::from(run) == 0))
        };
        let suits = |&run: &u32| {
            u64::from(run) * widest <= self.machine.prices().widest_access
                && run as usize * function.walk(region).count() <= MAX_RUN_OPERATIONS
                && is_aligned(run)
        };
        [16, 8, 4, 2].into_iter().find(suits).unwrap_or(1)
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
            Op::For { .. } | Op::While { .. } => {
                self.longest_trips(inst, strides, LANES) * (1.0 + inside())
            }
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
