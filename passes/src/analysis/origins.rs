//! Points-to analysis: finds the places that each view may refer to, as a fixed point through
//! branches and loops.
//!
//! A place is known here but for its indices, which are values. The sets only grow, and a path
//! cannot grow round a loop because each step leads to a smaller type, so the search ends.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use trilby_ir::{Access, Diagnostic, Function, InstData, Lens, Op, Type, Value, limits};

use super::flow;

/// An origin, and the way from it to what a view shows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Referent {
    pub(crate) origin: Value,
    pub(crate) access: Access,
}

impl Referent {
    /// The place that `access` reaches from here.
    pub(crate) fn join(&self, function: &Function, access: &Access) -> Referent {
        // Only a whole buffer takes a lens, and it has none yet.
        let lens = self.access.lens.max(plainest(access.lens, function.ty(self.origin)));
        let path = self.access.path.iter().chain(&access.path).copied().collect();
        Referent { origin: self.origin, access: Access { lens, path } }
    }
}

/// The simplest lens that shows the same of `origin`: the bytes of an `Array<u8>` are its elements.
fn plainest(lens: Lens, origin: &Type) -> Lens {
    let same = |simpler: &Lens| simpler.target(origin) == lens.target(origin);
    [Lens::Elements, Lens::Flat].into_iter().find(same).unwrap_or(lens)
}

/// What is known of a view, or of a buffer that is passed around, before it runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    /// Empty only for a view that is never read.
    pub(crate) places: BTreeSet<Referent>,
    /// Whether it may be a sub-range, and so has a start and a length of its own.
    pub(crate) windowed: bool,
}

impl Shape {
    /// The shape of an origin itself.
    pub(crate) fn whole(origin: Value) -> Shape {
        Shape { places: [Referent { origin, access: Access::default() }].into(), windowed: false }
    }

    /// The most indices that one of its places takes.
    pub(crate) fn index_count(&self) -> usize {
        self.places.iter().map(|place| place.access.index_count()).max().unwrap_or(0)
    }

    /// The shape of the view that `op` makes of this one.
    pub(crate) fn through(&self, function: &Function, op: &Op) -> Shape {
        let access = match op {
            &Op::View(lens) => Access::indexed(lens, 0),
            Op::Proxy(access) | Op::Reference(access) => access.clone(),
            Op::Slice => return Shape { windowed: true, ..self.clone() },
            _ => return self.clone(),
        };
        let places = self.places.iter().map(|place| place.join(function, &access)).collect();
        Shape { places, windowed: self.windowed && access.path.is_empty() }
    }
}

/// The shape of every view and buffer in a function without calls.
pub(crate) fn shapes(function: &Function) -> Result<FxHashMap<Value, Shape>, Diagnostic> {
    let mut users: FxHashMap<Value, Vec<(Value, &InstData)>> = FxHashMap::default();
    for inst in function.insts() {
        if let Some(base) = inst.base()
            && matches!(inst.op, Op::View(_) | Op::Proxy(_) | Op::Reference(_) | Op::Slice)
        {
            users.entry(base).or_default().push((inst.results[0], inst));
        }
        for merge in flow::merges(function, inst)
            .into_iter()
            .filter(|merge| function.ty(merge.to).is_reference())
        {
            users.entry(merge.from).or_default().push((merge.to, inst));
        }
    }

    let mut changed: BTreeSet<Value> =
        users.keys().copied().filter(|&value| function.is_origin(value)).collect();
    let mut shapes: FxHashMap<Value, Shape> =
        changed.iter().map(|&origin| (origin, Shape::whole(origin))).collect();
    while let Some(value) = changed.pop_first() {
        for &(user, inst) in users.get(&value).into_iter().flatten() {
            let arriving = shapes[&value].through(function, &inst.op);
            let shape = shapes.entry(user).or_default();
            let before = (shape.places.len(), shape.windowed);
            shape.places.extend(arriving.places);
            shape.windowed |= arriving.windowed;
            if shape.places.len() > limits::ORIGINS {
                let message = format!(
                    "this view may refer to more places than the limit of {}",
                    limits::ORIGINS
                );
                return Err(Diagnostic::new(inst.span, message)
                    .with_help("keep them in one array, and choose an index"));
            }
            if before != (shape.places.len(), shape.windowed) {
                changed.insert(user);
            }
        }
    }
    Ok(shapes)
}
