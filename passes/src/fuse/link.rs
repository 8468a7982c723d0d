//! What every fusion starts from: an empty kernel with the parameters of both, and the code of each
//! ready to be copied into it.

use rustc_hash::FxHashSet;
use trilby_ir::{
    Axis, BinaryOp, Builtin, Cursor, Diagnostic, Function, Kernel, KernelOptions, Mutability, Op,
    ParallelNest, Scalar, Span, Substitution, Type, Value, Values, rewrite,
};

use super::{Fate, Method, Recipe, seam};
use crate::Compiled;
use crate::analysis::footprint::ReductionNest;

/// How the names of the calls start through which the two kernels are inlined.
pub(super) const SIDES: [&str; 2] = ["first task: ", "second task: "];

/// A fused kernel is named after its parts, up to so many bytes.
const LONGEST_NAME: usize = 60;

pub(super) struct Linked {
    pub(super) kernel: Kernel,
    pub(super) members: [Member; 2],
    pub(super) arrays: Vec<Array>,
}

/// One of the two kernels.
pub(super) struct Member {
    /// Its code, with the spans of the fused kernel.
    pub(super) function: Function,
    /// What the fused kernel has for each of its parameters.
    pub(super) arguments: Vec<Value>,
    /// Whether it has a [`ReductionNest`].
    pub(super) reduces: bool,
}

pub(super) struct Array {
    pub(super) param: Value,
    pub(super) fate: Fate,
    /// If it vanishes, the parameters that give its shape.
    pub(super) shape: Values,
}

/// A work-item's position, and the range that it is in. All are `i32`.
#[derive(Clone, Copy)]
pub(super) struct Item {
    pub(super) position: [Value; 3],
    pub(super) range: [Value; 3],
}

pub(super) fn link(recipe: &Recipe, kernels: [&Compiled; 2]) -> Result<Linked, Diagnostic> {
    let [first, second] = kernels.map(Compiled::kernel);
    let reduces = [first, second].map(|kernel| ReductionNest::of(kernel).is_some());
    let mut name = format!("{}_{}", first.name(), second.name());
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    let options = KernelOptions { group: None, fast_math: recipe.fast_math };
    let mut kernel = Kernel::new(Function::new(&name), options, first.file.clone());
    let mut import = |side: usize| {
        let other = kernels[side].kernel();
        let function = kernel.import(other, format!("{}{}", SIDES[side], other.name()).into());
        let function = function.ok_or_else(|| Diagnostic::new(Span::NONE, "too many files"))?;
        Ok::<_, Diagnostic>(Member { function, arguments: Vec::new(), reduces: reduces[side] })
    };
    let mut members = [import(0)?, import(1)?];
    kernel.function.span = members[0].function.span;

    let has_context = match recipe.method {
        Method::Recompute(_) => second.has_context(),
        _ => reduces == [false; 2],
    };
    let function = &mut kernel.function;
    let context = has_context.then(|| add_param(function, "kc", Type::Context));
    let is_written = |array: usize| {
        let buffers =
            (0..2).flat_map(|it| recipe.arrays[it].iter().zip(&kernels[it].usage().buffers));
        buffers.filter(|(other, _)| **other == array).any(|(_, usage)| usage.writes)
    };
    let mut arrays: Vec<Array> = Vec::new();
    for (member, numbers) in members.iter_mut().zip(&recipe.arrays) {
        let mut numbers = numbers.iter().copied();
        for &param in member.function.params() {
            let name = member.function.origin_name(param);
            member.arguments.push(match member.function.ty(param).clone() {
                // No operation takes the context, so any value will do where there is none.
                Type::Context => context.unwrap_or_else(|| function.constant(false)),
                Type::Buffer(_, rank, element) => {
                    let array = numbers.next().expect("each buffer is an array");
                    if array == arrays.len() {
                        let access = if is_written(array) {
                            Mutability::Mutable
                        } else {
                            Mutability::ReadOnly
                        };
                        let param = add_param(function, &name, Type::Buffer(access, rank, element));
                        arrays.push(Array {
                            param,
                            fate: recipe.fates[array],
                            shape: Values::new(),
                        });
                    }
                    arrays[array].param
                }
                ty => add_param(function, &name, ty),
            });
        }
    }
    for (member, _) in members.iter_mut().zip(recipe.isolates).filter(|(_, isolates)| *isolates) {
        seam::isolate(&mut member.function);
        member.arguments.push(add_param(function, "seam", Type::Scalar(Scalar::F32)));
    }
    for Array { param, shape, .. } in arrays.iter_mut().filter(|it| it.fate == Fate::Vanishes) {
        let (name, rank) = (function.origin_name(*param), rank(function, *param));
        let extents = if rank == 1 { &["len"] } else { &Type::EXTENTS[..rank] };
        let extents = extents.iter().rev();
        shape.extend(extents.map(|it| add_param(function, &format!("{name}_{it}"), Type::I32)));
    }
    Ok(Linked { kernel, members, arrays })
}

/// A last parameter. Its name gets a number if another has it.
pub(super) fn add_param(function: &mut Function, name: &str, ty: Type) -> Value {
    let taken: FxHashSet<_> =
        function.params().iter().map(|&it| function.origin_name(it)).collect();
    let mut names = [name.into()].into_iter().chain((2..).map(|it| format!("{name}_{it}").into()));
    let param = function.add_param(function.body(), ty);
    function.suggest_name(param, names.find(|name| !taken.contains(name)));
    param
}

/// The axes of a buffer.
pub(super) fn rank(function: &Function, buffer: Value) -> usize {
    let Type::Buffer(_, rank, _) = function.ty(buffer) else { unreachable!("it is a buffer") };
    usize::from(*rank)
}

impl Member {
    /// Appends its code as it is.
    pub(super) fn copy(&self, cursor: &mut Cursor) {
        cursor.splice(&self.function, &self.arguments, None);
    }

    /// Makes it a function that does the work of any one work-item, for [`Member::call`].
    pub(super) fn detach(&mut self) {
        let (body, function) = (self.function.body(), &mut self.function);
        let [position, range] =
            [(); 2].map(|()| [(); 3].map(|()| function.add_param(body, Type::I32)));
        rewrite(function, |cursor, inst| match cursor[inst].op {
            Op::Context(Builtin::Item, axis) => Some([position[axis as usize]][..].into()),
            Op::Context(Builtin::Range, axis) => Some([range[axis as usize]][..].into()),
            _ => {
                let ParallelNest { loops, body } = cursor.as_parallel(&cursor[inst])?;
                let axes = loops.iter().zip(position[..loops.len()].iter().rev());
                let counters: Values =
                    axes.map(|((range, _), &at)| range.counter(cursor, at)).collect();
                Some(cursor.duplicate(body, &counters, &mut Substitution::default()))
            }
        });
    }

    /// Appends what `item` does, once it is [detached](Member::detach).
    pub(super) fn call(&self, cursor: &mut Cursor, item: Item) {
        let arguments = [&self.arguments[..], &item.position, &item.range].concat();
        cursor.splice(&self.function, &arguments, None);
    }
}

impl Item {
    /// The one that runs the code.
    pub(super) fn own(cursor: &mut Cursor) -> Item {
        let [position, range] = [Builtin::Item, Builtin::Range].map(|builtin| {
            std::array::from_fn(|axis| cursor.value(Op::Context(builtin, Axis::ALL[axis]), &[]))
        });
        Item { position, range }
    }

    /// The only one of a range.
    pub(super) fn alone(cursor: &mut Cursor) -> Item {
        Item { position: [cursor.constant(0); 3], range: [cursor.constant(1); 3] }
    }

    /// The same, where the work-items of the first `axes` lie in one row. The others have only one.
    pub(super) fn flattened(self, cursor: &mut Cursor, axes: usize) -> Item {
        let outermost_first =
            |values: [Value; 3]| values[..axes].iter().rev().copied().collect::<Values>();
        let (mut flat, range) = (Item::alone(cursor), outermost_first(self.range));
        flat.position[0] = cursor.row_major(&outermost_first(self.position), &range[1..]);
        flat.range[0] = product(cursor, &range);
        flat
    }
}

pub(super) fn product(cursor: &mut Cursor, factors: &[Value]) -> Value {
    factors[1..].iter().fold(factors[0], |all, &factor| cursor.binary(BinaryOp::Mul, all, factor))
}
