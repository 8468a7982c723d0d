//! Chooses the contraction that is blocked, and the shape of its blocks.

use trilby_ir::{
    Axis, BinaryOp, ForLoop, Function, Inst, InstData, Op, Scalar, Span, Value, limits,
};

use super::Chooser;
use crate::analysis::usage::contended;
use crate::map::block::{Blocked, Operand, Shape};
use crate::map::derive::{Items, Settled, axis_of, settle, sources};
use crate::map::estimate::Locality;
use crate::map::team::is_visible;
use crate::map::{Kind, Mapping, Plan};

/// The shapes that are tried, quickest first.
const SHAPES: [Shape; 3] = [
    Shape { threads: [16, 8], vectors: [2, 2], depth: 16 },
    Shape { threads: [16, 8], vectors: [1, 2], depth: 16 },
    Shape { threads: [16, 16], vectors: [1, 1], depth: 16 },
];
/// The most words that a tile may carry through the loop.
const MAX_CARRIED_WORDS: u32 = 64;
/// The most operations that the work-items of a tile may have together.
const MAX_OPERATIONS: usize = 2400;
/// A shorter loop does not repay the barriers.
const MIN_TRIPS: i128 = 32;
/// At least this share of the work-items of all blocks must be in the range.
const MIN_FILLED: f64 = 0.6;
/// Large tiles need fewer threads to fill a device. A shape should leave this share of them, and the
/// last resort half of it.
const MIN_BUSY: f64 = 0.5;

impl Chooser<'_> {
    pub(super) fn blocking(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        (self.is_forced() || (estimates.machine.is_gpu && !self.names_group)).then_some(())?;
        let is_in_the_way =
            |inst: &InstData| matches!(inst.op, Op::Check(_) | Op::Print(_) | Op::Private(_));
        (!function.insts().any(is_in_the_way)).then_some(())?;
        let (inst, settled) = self.only_loop()?;
        let counted = self.contraction(inst, &settled)?;
        let operands = self.operands(&counted)?;
        let shape = self.shape(&counted, &operands)?;

        let [x, y, z] = estimates.range;
        let [across, down] = [x.div_ceil(shape.extent(0)), y.div_ceil(shape.extent(1))];
        let threads =
            across.checked_mul(shape.group()).filter(|&it| it <= limits::LENGTH as u32)?;
        (u64::from(down) * u64::from(shape.extent(1)) <= limits::LENGTH).then_some(())?;
        let is_ragged = [0, 1].map(|it| !estimates.range[it].is_multiple_of(shape.extent(it)));
        for operand in &operands {
            self.remark(
                function[operand.inst].span,
                "this load passes through shared memory".into(),
            );
        }
        let ([width, height], [columns, rows]) =
            ([0, 1].map(|it| shape.extent(it)), [0, 1].map(|it| shape.tile(it)));
        let text = format!(
            "a group takes a block of {width} x {height} work-items, and a thread a tile of {columns} x {rows}"
        );
        self.remark(Span::NONE, text);
        Some(Plan {
            mapping: Mapping(Kind::Blocked(Blocked { settled, inst, operands, shape, is_ragged })),
            arguments: Items::arguments(estimates.range),
            scratch: Vec::new(),
            ranges: vec![[threads, down, z]],
            main: 0,
        })
    }

    /// The kernel's one loop and the branches round it, if every work-item of this launch reaches it.
    fn only_loop(&self) -> Option<(Inst, Settled)> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let mut loops = Vec::new();
        estimates.visit(&mut |inst, _, around| {
            loops.extend(function.as_loop(&function[inst]).map(|_| (inst, around.to_vec())));
        });
        let [(inst, around)] = &loops[..] else { return None };
        let taken = |&branch: &Inst| Some((branch, estimates.sure_arm(branch, *inst)?));
        Some((*inst, around.iter().map(taken).collect::<Option<_>>()?))
    }

    /// The loop `inst`, if all work-items run it alike, and have no effect until its end.
    fn contraction(&self, inst: Inst, settled: &Settled) -> Option<ForLoop> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let counted = function.as_for(&function[inst])?;
        let trips = estimates.fixed_trips(&counted)?;
        let least = if self.is_forced() { 1 } else { MIN_TRIPS };
        let suits = (least..1 << 30).contains(&trips)
            && !counted.range.count.parallel
            && !counted.carried.entry.is_empty();
        let mut straight = function.clone();
        settle(&mut straight, settled);
        let before = straight.walk(straight.body()).take_while(|&it| it != inst);
        let mut early = before.chain(straight.walk(counted.body));
        (suits && !early.any(|it| is_visible(&straight, &straight[it]))).then_some(counted)
    }

    /// The operands of `counted`, if both x and y have some, and no other load moves with both.
    fn operands(&self, counted: &ForLoop) -> Option<Vec<Operand>> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (changing, along) = (contended(function), estimates.strides(&[counted.counter]));
        let across = [Axis::X, Axis::Y].map(|axis| estimates.strides_along(axis));
        let mut operands = Vec::new();
        for inst in function.walk(counted.body) {
            let Some(load) = function[inst].as_load() else { continue };
            let localities = across.each_ref().map(|strides| estimates.locality(strides, load));
            let axis = match localities.map(|it| it == Locality::Same) {
                [true, true] => continue,
                [false, false] => return None,
                [stays_along_x, _] => usize::from(stays_along_x),
            };
            let is_own = |&source: &Value| match axis_of(function, source) {
                Some(other) => other == Axis::Z || other as usize == axis,
                None => source == counted.counter,
            };
            let is_one_sided =
                |&index: &Value| sources(function, index).is_some_and(|all| all.iter().all(is_own));
            let suits = function[counted.body].insts.contains(&inst)
                && estimates.length(load.base).is_some()
                && !changing.contains(&load.base)
                && load.indices.iter().all(is_one_sided);
            let (inst, staged) = staged(function, counted, inst).filter(|_| suits)?;
            let follows_counter = localities[axis] == Locality::Far
                && estimates.locality(&along, load) == Locality::Near;
            operands.push(Operand { inst, axis, staged, follows_counter });
        }
        (0..2).all(|axis| operands.iter().any(|it| it.axis == axis)).then_some(operands)
    }

    /// The quickest shape that fits a core, and whose blocks fill the device.
    fn shape(&self, counted: &ForLoop, operands: &[Operand]) -> Option<Shape> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (machine, range) = (estimates.machine, estimates.range);
        let words = counted.carried.entry.iter().map(|&it| function.scalar(it).size().div_ceil(4));
        let words: u32 = words.sum();
        let fits = |shape: &Shape| {
            let items = shape.tile(0) * shape.tile(1);
            let bytes: u64 = operands.iter().map(|it| shape.slabs(it).size()).sum();
            items * words <= MAX_CARRIED_WORDS
                && items as usize * function.insts().count() <= MAX_OPERATIONS
                && bytes <= machine.block_bytes
                && (shape.group() <= machine.largest_team || !machine.is_gpu)
        };
        let blocks = |shape: &Shape| {
            let counts = [0, 1].map(|it| f64::from(range[it].div_ceil(shape.extent(it))));
            counts[0] * counts[1] * f64::from(range[2])
        };
        let is_filled = |shape: &Shape| {
            let started = blocks(shape) * f64::from(shape.extent(0) * shape.extent(1));
            estimates.items() as f64 >= MIN_FILLED * started
        };
        let fitting = SHAPES.into_iter().filter(fits);
        if self.is_forced() {
            // Tests have small ranges, and are to meet each shape.
            return fitting.cycle().nth(range[0] as usize);
        }
        // Dearer arithmetic hides the loads of a smaller tile, and the code of a larger one is slow.
        let is_cheap = function.walk(counted.body).all(|it| is_one_instruction(function, it));
        let suits = |shape: &Shape| is_filled(shape) && (is_cheap || *shape != SHAPES[0]);
        let filled: Vec<_> = fitting.filter(suits).collect();
        let busy =
            |it: &Shape| blocks(it) * f64::from(it.group()) / machine.threads_to_fill() as f64;
        let smallest = filled.last().filter(|it| busy(it) >= MIN_BUSY / 2.0);
        filled.iter().find(|it| busy(it) >= MIN_BUSY).or(smallest).copied()
    }
}

/// Whether `inst` is no more than a sum or a product, if it computes with floats.
fn is_one_instruction(function: &Function, inst: Inst) -> bool {
    let inst = &function[inst];
    let is_float = |&value: &Value| function.ty(value).lane().is_some_and(Scalar::is_float);
    let is_simple = matches!(inst.op, Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul));
    is_simple
        || matches!(inst.op, Op::MulAdd | Op::MulAddFtz | Op::Cast(_))
        || !inst.operands.iter().any(is_float)
}

/// What is staged of `load`, which stands in `counted`, and in which type. If nothing but a cast uses it,
/// that is done once too.
fn staged(function: &Function, counted: &ForLoop, load: Inst) -> Option<(Inst, Scalar)> {
    let value = function[load].results[0];
    let is_cast = |&inst: &Inst| {
        matches!(function[inst].op, Op::Cast(_)) && function[inst].operands[0] == value
    };
    let cast = function[counted.body].insts.iter().copied().find(is_cast);
    let inst = cast.filter(|_| function.uses().filter(|&it| it == value).count() == 1);
    let inst = inst.unwrap_or(load);
    match function.ty(function[inst].results[0]).as_scalar()? {
        ty @ (Scalar::F32 | Scalar::F64) => Some((inst, ty)),
        ty => (ty.is_int() && ty.size() <= 4).then_some((inst, Scalar::I32)),
    }
}
