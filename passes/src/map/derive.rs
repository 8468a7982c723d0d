//! What every mapping does to make a kernel of its own from the launch's: it takes more arguments, and
//! works out which work-item a thread acts for.

use rustc_hash::FxHashMap;
use trilby_ir::{
    Axis, BinaryOp, Builtin, Cursor, Def, Function, Inst, Op, ParallelNest, Region, Scalar,
    Substitution, Type, Value, Values, rewrite,
};

use crate::analysis::cost::speculation;
use crate::transform::tidy;

/// Gives `function` a context if it has none, and the work-item in place of a nest of loops.
pub(super) fn add_context(function: &mut Function) {
    let body = function.body();
    if function.params().first().is_some_and(|&first| *function.ty(first) == Type::Context) {
        return;
    }
    add_param(function, "kc", Type::Context);
    function[body].params.rotate_right(1);
    rewrite(function, |cursor, inst| {
        let ParallelNest { loops, body } = cursor.as_parallel(&cursor[inst])?;
        let mut counters = Values::new();
        for ((range, _), &axis) in loops.iter().rev().zip(Axis::ALL) {
            let item = context(cursor, Builtin::Item, axis);
            counters.insert(0, range.counter(cursor, item));
        }
        Some(cursor.duplicate(body, &counters, &mut Substitution::default()))
    });
    tidy(function);
}

/// A parameter after all others, with a name that no other has.
pub(super) fn add_param(function: &mut Function, name: &str, ty: Type) -> Value {
    let is_taken =
        |name: &String| function.params().iter().any(|&it| *function.origin_name(it) == **name);
    let names = std::iter::successors(Some(format!("__{name}")), |name| Some(format!("{name}_")));
    let name = names.into_iter().find(|name| !is_taken(name));
    let param = function.add_param(function.body(), ty);
    function.suggest_name(param, name.map(Into::into));
    param
}

pub(super) fn context(cursor: &mut Cursor, builtin: Builtin, axis: Axis) -> Value {
    cursor.value(Op::Context(builtin, axis), &[])
}

/// Moves the function's code to a region of its own, for a mapping to copy from.
pub(super) fn set_aside(function: &mut Function) -> Region {
    let (body, code) = (function.body(), function.add_region());
    function[code].insts = std::mem::take(&mut function[body].insts);
    code
}

/// A region of these `insts`, for a mapping to copy from.
pub(super) fn region_of(function: &mut Function, insts: &[Inst]) -> Region {
    let region = function.add_region();
    function[region].insts = insts.into();
    region
}

/// Some nested branches, outermost first, each with the arm that all work-items of a launch take.
pub(super) type Settled = Vec<(Inst, Region)>;

/// Puts those arms in the place of their branches.
pub(super) fn settle(function: &mut Function, settled: &Settled) {
    for &(branch, arm) in settled {
        rewrite(function, |cursor, inst| {
            (inst == branch).then_some(())?;
            cursor[arm].insts.clone().into_iter().for_each(|inner| cursor.keep(inner));
            Some(cursor[arm].yields.clone())
        });
    }
}

/// The quotient and the remainder of two `i32`s that are not negative.
pub(super) fn divide(cursor: &mut Cursor, number: Value, by: Value) -> [Value; 2] {
    let [number, by] = [number, by].map(|it| cursor.cast(it, Scalar::U32));
    let quotient = cursor.binary(BinaryOp::Div, number, by);
    let whole = cursor.binary(BinaryOp::Mul, quotient, by);
    [quotient, cursor.binary(BinaryOp::Sub, number, whole)].map(|it| cursor.cast(it, Scalar::I32))
}

/// The range of the launch that was asked for, as three arguments.
#[derive(Clone, Copy)]
pub(super) struct Items {
    pub(super) range: [Value; 3],
    /// The axes up to the last that has several work-items.
    rank: usize,
}

impl Items {
    pub(super) fn rank_of(range: [u32; 3]) -> usize {
        range.iter().rposition(|&items| items > 1).map_or(0, |last| last + 1)
    }

    /// What a launch passes for them.
    pub(super) fn arguments(range: [u32; 3]) -> Vec<i32> {
        range.map(|items| items as i32).into()
    }

    pub(super) fn declare(function: &mut Function, rank: usize) -> Items {
        let range = ["max_x", "max_y", "max_z"].map(|name| add_param(function, name, Type::I32));
        Items { range, rank }
    }

    /// How many there are.
    pub(super) fn count(self, cursor: &mut Cursor) -> Value {
        let one = cursor.constant(1);
        self.range[..self.rank].iter().fold(one, |all, &it| cursor.binary(BinaryOp::Mul, all, it))
    }

    /// The position of the one with this `number`, where the axes from `first` on are counted.
    pub(super) fn position(
        self,
        cursor: &mut Cursor,
        first: usize,
        mut number: Value,
    ) -> [Value; 3] {
        let mut position = [cursor.constant(0); 3];
        for (axis, own) in position.iter_mut().enumerate().take(self.rank).skip(first) {
            *own = number;
            if axis + 1 < self.rank {
                [number, *own] = divide(cursor, number, self.range[axis]);
            }
        }
        position
    }

    /// Has the code that `build` appends act for the work-item at `position`.
    pub(super) fn act_for<T>(
        self,
        cursor: &mut Cursor,
        position: [Value; 3],
        build: impl FnOnce(&mut Cursor) -> T,
    ) -> T {
        cursor.emit(Op::WorkItem, &position);
        let (region, start) = (cursor.region, cursor[cursor.region].insts.len());
        let built = build(cursor);
        let added: Vec<Inst> = cursor.walk_insts(&cursor[region].insts[start..]).collect();
        for inst in added {
            let value = match cursor[inst].op {
                Op::Context(Builtin::Item, axis) => position[axis as usize],
                Op::Context(Builtin::Range, axis) => self.range[axis as usize],
                _ => continue,
            };
            // `fold` removes a cast to the same type.
            (cursor[inst].op, cursor[inst].operands) = (Op::Cast(Scalar::I32), [value][..].into());
        }
        built
    }
}

/// What `value` is worked out from, unless that takes more than arithmetic which is safe anywhere. It is
/// the work-item's positions and the parameters of regions, without those of the function.
pub(super) fn sources(function: &Function, value: Value) -> Option<Vec<Value>> {
    let (mut pending, mut seen, mut found) = (vec![value], FxHashMap::default(), Vec::new());
    while let Some(value) = pending.pop() {
        match *function.def(value) {
            _ if seen.insert(value, ()).is_some() => {}
            Def::Param(region) if region != function.body() => found.push(value),
            Def::Result(inst) if matches!(function[inst].op, Op::Context(Builtin::Item, _)) => {
                found.push(value)
            }
            Def::Result(inst) => {
                speculation(function, &function[inst])?;
                pending.extend(&function[inst].operands);
            }
            _ => {}
        }
    }
    Some(found)
}

/// The axis along which `value` is the work-item's position, if it is that.
pub(super) fn axis_of(function: &Function, value: Value) -> Option<Axis> {
    let Op::Context(Builtin::Item, axis) = function.producer(value)?.op else { return None };
    Some(axis)
}

/// Works out `value`, which has [`sources`], once more. `known` has what stands for some values.
pub(super) fn recompute(
    cursor: &mut Cursor,
    value: Value,
    known: &mut FxHashMap<Value, Value>,
) -> Value {
    if let Some(&copy) = known.get(&value) {
        return copy;
    }
    let Some(inst) = cursor.producer(value).cloned() else { return value };
    let operands: Values = inst.operands.iter().map(|&it| recompute(cursor, it, known)).collect();
    let copy = cursor.value(inst.op, &operands);
    known.insert(value, copy);
    copy
}
