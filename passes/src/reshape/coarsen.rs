//! Thread coarsening: one work-item does the work of several neighbours, so that they share loads
//! and loops.
//!
//! ```text
//! for k in 0..n {                         for k in 0..n {
//!     sum += a[y][k] * b[k][x];    ──►        let shared = b[k][x];
//! }                                           sum_0 += a[y][k] * shared;
//!                                             sum_1 += a[y + 1][k] * shared;
//!                                         }
//! ```
//!
//! What is uniform across the neighbours is done once, and the rest once for each, side by side.
//! A branch or a loop in which they may diverge is copied whole.

use trilby_ir::{
    Axis, BinaryOp, Builtin, Control, Cursor, ForLoop, Function, Inst, Op, Region, Substitution,
    Type, Value, Values, WhileLoop,
};

use crate::analysis::uniformity::{Scope, UniformityInfo};
use crate::transform::{number, tidy};

/// A function in which each work-item also does the work of the next `factor - 1` along `axis`.
///
/// `core` has been lowered. There is no result if it asks about its group, or has a check or a
/// print, which would name the wrong work-item.
pub(super) fn coarsen(core: &Function, axis: Axis, factor: u32) -> Option<Function> {
    if needs_identity(core) {
        return None;
    }
    let mut coarse = core.clone();
    let mut coarsener = Coarsener {
        from: core,
        axis,
        uniformity: UniformityInfo::of(core, Scope::Gang(axis)),
        copies: (0..factor).map(|_| Substitution::default()).collect(),
    };
    let mut cursor = Cursor::new(&mut coarse);
    cursor.take_insts();
    coarsener.contents(&mut cursor, core.body(), &Vec::from_iter(0..factor as usize));
    tidy(&mut coarse);
    number::run(&mut coarse);
    Some(coarse)
}

/// Whether it matters which thread runs a work-item of `core`, and beside which others.
pub(super) fn needs_identity(core: &Function) -> bool {
    core.insts().any(|inst| match inst.op {
        Op::Context(builtin, _) => !matches!(builtin, Builtin::Item | Builtin::Range),
        _ if inst.op.needs_subgroups() => true,
        _ => matches!(inst.op, Op::Check(_) | Op::Print(_) | Op::Barrier | Op::Shared(_)),
    })
}

struct Coarsener<'f> {
    from: &'f Function,
    axis: Axis,
    uniformity: UniformityInfo,
    /// What stands for each value in each neighbour.
    copies: Vec<Substitution>,
}

impl Coarsener<'_> {
    /// Those of `items` that need a copy of their own of `value`.
    fn owners<'i>(&self, value: Value, items: &'i [usize]) -> &'i [usize] {
        if self.uniformity.is_uniform(value) { &items[..1] } else { items }
    }

    /// The copies of `values`, as many of each as its partner in `shapes` has.
    fn gather(&self, values: &[Value], shapes: &[Value], items: &[usize]) -> Values {
        let copies = |(&value, &shape)| {
            self.owners(shape, items).iter().map(move |&item| self.copies[item].get(value))
        };
        values.iter().zip(shapes).flat_map(copies).collect()
    }

    /// The reverse of [`Coarsener::gather`].
    fn bind(&mut self, values: &[Value], mut copies: &[Value], items: &[usize]) {
        for &value in values {
            let own;
            (own, copies) = copies.split_at(self.owners(value, items).len());
            for (&item, &copy) in items.iter().zip(own.iter().cycle()) {
                self.copies[item].insert(value, copy);
            }
        }
    }

    fn contents(&mut self, cursor: &mut Cursor, region: Region, items: &[usize]) {
        for &inst in &self.from[region].insts {
            let data = &self.from[inst];
            let mut values = data.operands.iter().chain(&data.results);
            let is_shared = match data.op.regions().is_empty() {
                true => values.all(|&value| self.uniformity.is_uniform(value)),
                false => !self.uniformity.diverges(inst),
            };
            for items in items.chunks(if is_shared { items.len() } else { 1 }) {
                self.inst(cursor, inst, items);
            }
        }
    }

    /// Copies `inst` once for all of `items`.
    fn inst(&mut self, cursor: &mut Cursor, inst: Inst, items: &[usize]) {
        let (from, data) = (self.from, &self.from[inst]);
        // The values whose uniformity says how many copies each operand and each yield has.
        let (mut operands, mut yields) = (data.operands.clone(), Vec::<Values>::new());
        match from.as_control(data) {
            Some(Control::If(_)) => yields = vec![data.results.clone(); 2],
            Some(Control::For(ForLoop { range, stop, carried, .. })) => {
                operands = range.bounds().into_iter().chain(carried.params.clone()).collect();
                yields = vec![[stop].into_iter().chain(carried.params).collect()];
            }
            Some(Control::While(WhileLoop { stop, carried, .. })) => {
                operands = carried.params.clone();
                yields = vec![[stop][..].into(), carried.params];
            }
            Some(Control::Parallel(_)) | None => {}
        }
        let mut yields = yields.iter();
        let op = data.op.map_regions(|region| {
            self.region(cursor, region, yields.next().expect("each region has yields"), items)
        });
        cursor.span = data.span;
        let mut results = cursor.emit(op, &self.gather(&data.operands, &operands, items));
        if data.op == Op::Context(Builtin::Item, self.axis) {
            results[0] = cursor.binary_int(BinaryOp::Add, results[0], items[0] as i128);
        }
        self.bind(&data.results, &results, items);
    }

    fn region(
        &mut self,
        cursor: &mut Cursor,
        region: Region,
        shapes: &[Value],
        items: &[usize],
    ) -> Region {
        let (from, data) = (self.from, &self.from[region]);
        let copies =
            |&param: &Value| self.owners(param, items).iter().map(move |_| from.ty(param).clone());
        let types: Vec<Type> = data.params.iter().flat_map(copies).collect();
        cursor.region(&types, |cursor, params| {
            self.bind(&data.params, params, items);
            self.contents(cursor, region, items);
            self.gather(&data.yields, shapes, items)
        })
    }
}
