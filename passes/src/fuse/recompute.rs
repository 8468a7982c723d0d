//! Inlines a producer into its consumer: each load of a temporary becomes the work-item that would
//! have stored it.
//!
//! ```text
//! t.set(kc.x, a.get(kc.x) * 2.0);
//!                                              ──►    b.set(kc.x, a.get(kc.x) * 2.0 + a.get(kc.x + 1) * 2.0);
//! b.set(kc.x, t.get(kc.x) + t.get(kc.x + 1));
//! ```
//!
//! The consumer keeps the checks of its indices, so the producer runs only at positions of its own range.

use trilby_ir::{Cursor, Inst, Scalar, Type, Value, Values, rewrite};

use super::Layout;
use super::forward::{declare, outer_indices, redirect, remove_vanished};
use super::link::{Item, Linked, add_param};

pub(super) fn run(linked: &mut Linked, layouts: &[Option<Layout>]) {
    let Linked { kernel, members: [producer, consumer], arrays } = linked;
    let function = &mut kernel.function;
    let range =
        ["x", "y", "z"].map(|axis| add_param(function, &format!("first_max_{axis}"), Type::I32));
    let outputs: Vec<_> =
        arrays.iter().zip(layouts).filter_map(|(it, &layout)| Some((it, layout?))).collect();
    let buffers: Values = outputs.iter().map(|(array, _)| array.param).collect();
    producer.detach();
    consumer.copy(&mut Cursor::new(function));
    rewrite(function, |cursor, inst| {
        let base = cursor[inst].as_load()?.base;
        let (array, layout) = outputs.iter().find(|(array, _)| array.param == base)?;
        let position = position_of(cursor, inst, *layout, &array.shape);
        let (variables, start) = (declare(cursor, &buffers), cursor[cursor.region].insts.len());
        producer.call(cursor, Item { position, range });
        let accesses = [&cursor[cursor.region].insts[start..], &[inst]].concat();
        redirect(cursor, &accesses, &buffers, &variables);
        None
    });
    remove_vanished(function, arrays);
}

/// That of the work-item whose element `load` reads.
fn position_of(cursor: &mut Cursor, load: Inst, layout: Layout, shape: &[Value]) -> [Value; 3] {
    let outer = outer_indices(cursor, load);
    let indices = Values::from(&cursor[load].indices_mut()[..outer]);
    let indices: Values = indices.into_iter().map(|it| cursor.cast(it, Scalar::I32)).collect();
    let zero = cursor.constant(0);
    match layout {
        Layout::Axes(axes) => axes.map(|index| index.map_or(zero, |it| indices[usize::from(it)])),
        Layout::Linear => [cursor.row_major(&indices, &shape[1..]), zero, zero],
    }
}
