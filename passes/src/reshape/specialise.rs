//! Specialisation: makes constants of what stays the same from launch to launch.
//!
//! ```text
//! for i in 0..filter.len() { .. kc.x * scale .. }   ──►   for i in 0..5 { .. kc.x * 3 .. }
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{Builtin, Constant, Cursor, Function, Op, Substitution, Type, Value, rewrite};

use crate::analysis::usage::buffers;
use crate::transform::{hoist, number, tidy};

/// What the launches that a function is made for have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Known {
    /// Work-items in x, y and z.
    pub range: [u32; 3],
    /// Each scalar parameter, if it is known.
    pub scalars: Vec<Option<Constant>>,
    /// The shape of each buffer.
    pub shapes: Vec<Vec<u32>>,
    /// Whether every buffer starts at a multiple of 16 bytes.
    pub aligned: bool,
}

/// `core`, whose parameters, loops and addresses have been lowered, for only these launches. It keeps its parameters.
pub(crate) fn specialise(core: &Function, known: &Known) -> Function {
    let mut function = core.clone();
    let body = function.body();
    let mut scalars = known.scalars.iter();
    let mut argument = |&param: &Value| match core.ty(param) {
        Type::Scalar(_) => scalars.next().copied().flatten().map(|value| function.constant(value)),
        _ => None,
    };
    let arguments: Vec<_> = core.params().iter().map(|p| argument(p).unwrap_or(*p)).collect();
    let original = function.add_region();
    function[original] = function[body].clone();
    function[body].insts.clear();
    Cursor::new(&mut function).duplicate(original, &arguments, &mut Substitution::default());

    let shapes: FxHashMap<_, _> = buffers(core).zip(&known.shapes).collect();
    rewrite(&mut function, |cursor, inst| {
        let extent = match cursor[inst].op {
            Op::Context(Builtin::Range, axis) => known.range[axis as usize],
            Op::Context(Builtin::Item, axis) if known.range[axis as usize] == 1 => 0,
            Op::Length(_, axis) => shapes[&cursor[inst].base()?][usize::from(axis)],
            _ => return None,
        };
        Some([cursor.constant(extent as i32)][..].into())
    });
    simplify(&mut function);
    function
}

pub(super) fn simplify(function: &mut Function) {
    tidy(function);
    hoist::run(function);
    number::run(function);
}
