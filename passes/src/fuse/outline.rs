//! What fusion knows of one launch.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;
use trilby_ir::{Constant, Function, Lens, Op, Value, limits};

use super::{Layout, Obstacle, seam, side_of};
use crate::Compiled;
use crate::analysis::bounds::UnprovedChecks;
use crate::analysis::footprint::{Phase, Position, Reach, ReductionNest, Touch};
use crate::analysis::integers::{Given, Integers, LaunchFacts};
use crate::analysis::workload::Workload;
use crate::map::{Machine, Plan};

/// Which scalar arguments something was concluded from, so that it may be false of others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reliance {
    /// None.
    None,
    /// The integers.
    Integers,
    /// The floats too.
    All,
}

/// A kernel with the sizes of a launch, and what its device makes of them.
pub struct Outline {
    pub(super) compiled: Arc<Compiled>,
    pub(super) range: [u32; 3],
    pub(super) group: Option<[u32; 3]>,
    pub(super) shapes: Vec<Vec<u32>>,
    scalars: Vec<Constant>,
    /// The range, or the iterations of the nest if it [`reduces`](Outline::reduces).
    pub(super) items: Result<[u32; 3], Obstacle>,
    /// The loops of its [`ReductionNest`], or 0.
    pub(super) depth: usize,
    /// The value of each [`row_length`](crate::analysis::footprint::Index::row_length) that has one.
    row_lengths: FxHashMap<Value, i128>,
    /// What its items and its [`layout`](Outline::layout)s rest on.
    pub(super) reliance: Reliance,
    pub(super) may_fault: bool,
    pub(super) has_loops: bool,
    pub(super) operations: usize,
    pub(super) is_fused: bool,
    pub(super) floats: seam::Floats,
    pub(super) workload: Workload,
    pub(super) mapping: Option<&'static str>,
    /// Whether it runs as one launch of its own range, mapped or not.
    pub(super) keeps_work_items: bool,
    pub(super) machine: Option<Machine>,
    /// How many buffers a kernel may take on its device.
    pub(super) max_buffers: usize,
    reach: OnceLock<Reach>,
}

impl Outline {
    /// That of `launch`, which leaves `unproved` and runs by `plan`. Only an interpreter has no `machine`.
    pub fn new(
        compiled: &Arc<Compiled>,
        launch: LaunchFacts,
        unproved: &UnprovedChecks,
        plan: Option<&Plan>,
        machine: Option<Machine>,
        max_buffers: usize,
    ) -> Outline {
        let (kernel, function) = (compiled.kernel(), &compiled.kernel().function);
        let nest = ReductionNest::of(kernel);
        let touches = compiled.footprint().buffers.iter().flat_map(|buffer| &buffer.touches);
        let rows: Vec<Value> =
            touches.flat_map(|it| &it.indices).flat_map(|it| it.row_length).collect();
        let integers = (nest.is_some() || !rows.is_empty())
            .then(|| limits::with_deep_stack(|| Integers::of(function, Given::Launch(launch))));
        let known = |value| integers.as_ref()?.range(function, value).as_point();

        let has = |wanted: fn(&Op) -> bool| function.insts().any(|inst| wanted(&inst.op));
        let items = match &nest {
            _ if compiled.usage().sees_groups => Err(Obstacle::Groups),
            _ if compiled.usage().prints => Err(Obstacle::Print),
            Some(nest) => iterations(function, nest, known).ok_or(Obstacle::Loops),
            None if has(|op| *op == Op::WorkItem) => Err(Obstacle::Loops),
            None if kernel.has_context() || kernel.parallel_nest().is_some() => Ok(launch.range),
            None => Err(Obstacle::Loops),
        };
        let counts_by_floats = compiled.range().is_some_and(|range| {
            let function = &range.kernel.function;
            function.uses().any(|it| function.ty(it).lane().is_some_and(|ty| ty.is_float()))
        });
        let reliance = match () {
            _ if counts_by_floats => Reliance::All,
            _ if integers.is_some() || !kernel.has_context() => Reliance::Integers,
            _ => Reliance::None,
        };
        Outline {
            range: launch.range,
            group: launch.group,
            shapes: launch.shapes.iter().map(|shape| shape.to_vec()).collect(),
            scalars: launch.scalars.into(),
            items,
            depth: nest.map_or(0, |nest| nest.nest.loops.len()),
            row_lengths: rows.into_iter().filter_map(|row| Some((row, known(row)?))).collect(),
            reliance,
            may_fault: unproved.count() > 0,
            has_loops: has(Op::is_loop),
            operations: function.insts().count(),
            is_fused: function
                .insts()
                .any(|inst| kernel.calls.chain(inst.span).any(|it| side_of(&it).is_some())),
            floats: seam::Floats::of(kernel),
            workload: compiled.workload(launch, unproved),
            mapping: plan.map(|plan| plan.mapping.name()),
            keeps_work_items: plan.is_none_or(|plan| plan.mapping.keeps_work_items()),
            machine,
            max_buffers,
            reach: OnceLock::new(),
            compiled: compiled.clone(),
        }
    }

    /// Whether it is that of `launch` of `compiled`. No proof looks at a float.
    pub fn describes(&self, compiled: &Arc<Compiled>, launch: LaunchFacts) -> bool {
        let is_alike = |(a, b): (&Constant, &Constant)| a == b || a.ty().is_float();
        Arc::ptr_eq(&self.compiled, compiled)
            && self.range == launch.range
            && self.shapes.iter().eq(launch.shapes)
            && self.scalars.iter().zip(launch.scalars).all(is_alike)
    }

    /// What its bands reach.
    pub(super) fn reach(&self) -> &Reach {
        self.reach.get_or_init(|| {
            let shapes: &Vec<_> = &self.shapes.iter().map(Vec::as_slice).collect();
            let launch = LaunchFacts {
                range: self.range,
                group: self.group,
                scalars: &self.scalars,
                shapes,
            };
            let function = &self.compiled.kernel().function;
            limits::with_deep_stack(|| Reach::of(function, launch, self.band_axis()))
        })
    }

    /// Whether it is a nest with reduction variables, or with statements after it.
    pub(super) fn reduces(&self) -> bool {
        self.depth > 0
    }

    pub(super) fn is_on_gpu(&self) -> bool {
        self.machine.is_some_and(|machine| machine.is_gpu)
    }

    /// Each way in which `touch` is known to keep to what is its work-item's alone. It says
    /// with each whether that is one element, and every element is some work-item's.
    pub(super) fn layouts(&self, buffer: usize, touch: &Touch) -> Vec<(Layout, bool)> {
        let (Ok(items), Phase::Items, Lens::Elements | Lens::Flat) =
            (self.items.clone(), touch.phase, touch.lens)
        else {
            return Vec::new();
        };
        let (shape, mut layouts) = (&self.shapes[buffer], Vec::new());
        let axes: [Option<u8>; 3] = std::array::from_fn(|axis| {
            let own = Some(Position::Item(axis));
            touch.indices.iter().position(|index| index.position == own).map(|index| index as u8)
        });
        let tells_apart = (0..3).all(|axis| items[axis] == 1 || axes[axis].is_some());
        let spans = |axis: usize| axes[axis].is_none_or(|it| shape[usize::from(it)] == items[axis]);
        let has_own_index = touch.indices.len() == shape.len();
        let is_exact = axes.iter().flatten().count() == shape.len() && (0..3).all(spans);
        if tells_apart && has_own_index {
            layouts.push((Layout::Axes(axes), is_exact));
        }
        let is_linear = match &touch.indices[..] {
            [index] => match index.row_length.and_then(|row| self.row_lengths.get(&row)) {
                Some(&length) => length == items[0].into() && items[2] == 1,
                None => tells_apart && axes[0].is_some(),
            },
            _ => tells_apart && is_exact && Layout::Axes(axes) == Layout::row_major(shape.len()),
        };
        if is_linear && volume(&items) <= limits::LENGTH {
            layouts.push((Layout::Linear, volume(shape) == volume(&items)));
        }
        layouts
    }
}

impl Layout {
    /// That of `a[z][y][x]`, for an array with so many axes.
    pub(super) fn row_major(rank: usize) -> Layout {
        Layout::Axes(std::array::from_fn(|axis| rank.checked_sub(axis + 1).map(|it| it as u8)))
    }
}

pub(super) fn volume(extents: &[u32]) -> u64 {
    extents.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent.into()))
}

/// How many iterations each loop has, innermost first, if all count 0, 1, 2 and so on, and none is empty.
fn iterations(
    function: &Function,
    ReductionNest { nest, .. }: &ReductionNest,
    known: impl Fn(Value) -> Option<i128>,
) -> Option<[u32; 3]> {
    let mut items = [1; 3];
    for (items, (range, _)) in items.iter_mut().zip(nest.loops.iter().rev()) {
        let is_plain = range.is_unit(function) && function.as_int(range.start) == Some(0);
        let end = known(range.end).filter(|end| (1..=limits::LENGTH.into()).contains(end));
        *items = end.filter(|_| is_plain)? as u32;
    }
    // With one iteration of an inner loop, an access outside it would seem to be a work-item's own.
    items[..nest.loops.len() - 1].iter().all(|&items| items > 1).then_some(items)
}
