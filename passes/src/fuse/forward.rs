//! Scalar replacement and array contraction: a work-item keeps its own element of an array in a variable.
//!
//! ```text
//! t.set(kc.x, a.get(kc.x) * 2.0);            let t = a.get(kc.x) * 2.0;
//! b.set(kc.x, t.get(kc.x) + 1.0);     ──►    b.set(kc.x, t + 1.0);
//! ```
//!
//! An array that outlives the kernel is loaded at the start and stored at the end. Where that load is
//! not needed, `prune` removes it.

use trilby_ir::{Access, Cursor, Function, Inst, Lens, Op, Type, Value, Values, rewrite};

use super::join::Items;
use super::link::{Array, product, rank};
use super::{Fate, Layout};

pub(super) fn run(function: &mut Function, items: &Items, arrays: &[Array]) {
    let held: Vec<_> = arrays.iter().filter(|array| array.fate != Fate::Kept).collect();
    let buffers: Values = held.iter().map(|array| array.param).collect();
    let cursor = &mut Cursor::new(function);
    cursor.within(items.region, |cursor| {
        let work = cursor[items.region].insts.split_off(items.start);
        let variables = declare(cursor, &buffers);
        let mut stores = Vec::new();
        for (array, &variable) in held.iter().zip(&variables) {
            let Fate::Forwarded(layout) = array.fate else { continue };
            let (access, indices) = own_element(cursor, items, array.param, layout);
            let old = cursor.load(access.clone(), array.param, &indices);
            cursor.store(Access::default(), variable, &[], old);
            stores.push((access, array.param, indices, variable));
        }
        redirect(cursor, &work, &buffers, &variables);
        work.into_iter().for_each(|inst| cursor.keep(inst));
        for (access, buffer, indices, variable) in stores {
            let new = cursor.load(Access::default(), variable, &[]);
            cursor.store(access, buffer, &indices, new);
        }
    });
    remove_vanished(function, arrays);
}

/// A variable for one element of each of `buffers`.
pub(super) fn declare(cursor: &mut Cursor, buffers: &[Value]) -> Values {
    let declare = |&buffer: &Value| {
        let Type::Buffer(_, _, element) = cursor.ty(buffer).clone() else {
            unreachable!("it is a buffer")
        };
        let (variable, name) =
            (cursor.value(Op::Private((*element).clone()), &[]), cursor.origin_name(buffer));
        cursor.suggest_name(variable, Some(name));
        variable
    };
    buffers.iter().map(declare).collect()
}

/// Has each access to one of `buffers`, in `insts` or inside them, reach its variable instead.
pub(super) fn redirect(
    function: &mut Function,
    insts: &[Inst],
    buffers: &[Value],
    variables: &[Value],
) {
    for inst in function.walk_insts(insts).collect::<Vec<_>>() {
        let base = function[inst].as_access().map(|access| access.base);
        let Some(number) = buffers.iter().position(|&buffer| Some(buffer) == base) else {
            continue;
        };
        let outer = outer_indices(function, inst);
        let data = &mut function[inst];
        let access = data.op.access_mut().expect("it is an access");
        *access = Access { lens: Lens::Elements, path: access.path[outer..].into() };
        data.operands.drain(1..=outer);
        data.operands[0] = variables[number];
    }
}

/// How many indices of the access `inst` select an element of its buffer.
pub(super) fn outer_indices(function: &Function, inst: Inst) -> usize {
    let access = function[inst].as_access().expect("it is an access");
    if access.access.lens == Lens::Flat { 1 } else { rank(function, access.base) }
}

/// Removes the parameters of the arrays that vanish, of which by now only the lengths are asked.
pub(super) fn remove_vanished(function: &mut Function, arrays: &[Array]) {
    let vanished =
        |buffer| arrays.iter().find(|it| it.param == buffer && it.fate == Fate::Vanishes);
    rewrite(function, |cursor, inst| {
        let Op::Length(lens, axis) = cursor[inst].op else { return None };
        let shape = &vanished(cursor[inst].base()?)?.shape;
        let length =
            if lens == Lens::Flat { product(cursor, shape) } else { shape[usize::from(axis)] };
        Some(Values::from_elem(length, 1))
    });
    let body = function.body();
    function[body].params.retain(|param| vanished(*param).is_none());
}

fn own_element(
    cursor: &mut Cursor,
    items: &Items,
    buffer: Value,
    layout: Layout,
) -> (Access, Values) {
    let rank = rank(cursor, buffer);
    let Layout::Axes(axes) = layout else {
        let lens = if rank == 1 { Lens::Elements } else { Lens::Flat };
        let number = items.item.flattened(cursor, items.axes).position[0];
        return (Access::indexed(lens, 1), Values::from_elem(number, 1));
    };
    let position = |index: usize| {
        let axis = axes.iter().position(|&own| own == Some(index as u8));
        items.item.position[axis.expect("each index is a position")]
    };
    (Access::indexed(Lens::Elements, rank), (0..rank).map(position).collect())
}
