//! Interleaved access groups: finds the loads that take adjacent parts of each lane's own place, so
//! that one load of several members can serve them all.
//!
//! ```text
//! pixels[x].r, pixels[x].g, pixels[x].b          a[x][y], a[x][y + 1]
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::{Inst, Op, Region, Scalar, Value};
use trilby_passes::analysis::integers::Terms;

use super::core::Core;
use super::pattern::moved;

/// The most bytes of a lane that a group has.
const GROUP_BYTES: i64 = 64;

/// A load's place in its group.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Grouped {
    /// The first load of the group, which loads for all.
    pub(in crate::cpu) leader: Inst,
    /// Which of the group's members is this load's first.
    pub(in crate::cpu) position: u32,
    /// The members of the group.
    pub(in crate::cpu) members: u32,
}

/// What the loads of a group have in common.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    origin: Value,
    /// How many stores to that have come before.
    stores: u32,
    ty: Scalar,
    /// Each index without its constant, and its scale.
    indices: Vec<(Terms, u64)>,
}

struct Load {
    inst: Inst,
    /// How many loads with its key come before it.
    order: usize,
    /// The bytes that the constants of its indices add, and those with the offset of its field.
    shift: i64,
    start: i64,
    members: u32,
}

/// The groups among the loads that are `candidates`.
pub(super) fn find(core: &Core, candidates: &dyn Fn(Inst) -> bool) -> FxHashMap<Inst, Grouped> {
    let mut finder = Finder { core, candidates, groups: FxHashMap::default() };
    finder.region(core.function().body());
    finder.groups
}

struct Finder<'a> {
    core: &'a Core,
    candidates: &'a dyn Fn(Inst) -> bool,
    groups: FxHashMap<Inst, Grouped>,
}

impl Finder<'_> {
    fn region(&mut self, region: Region) {
        let function = self.core.function();
        // A load cannot be done before a check, which may be what keeps it in bounds.
        let is_in_the_way = |&inst: &Inst| {
            let op = &function[inst].op;
            !op.regions().is_empty() || !(op.is_pure() || matches!(op, Op::Load(_) | Op::Store(_)))
        };
        for stretch in function[region].insts.split(is_in_the_way) {
            if stretch.iter().filter(|&&inst| (self.candidates)(inst)).nth(1).is_some() {
                self.by_key(stretch).into_iter().for_each(|(key, loads)| self.runs(key.ty, loads));
            }
        }
        let inner = function[region].insts.iter().flat_map(|&inst| function[inst].op.regions());
        inner.for_each(|region| self.region(region));
    }

    fn by_key(&self, stretch: &[Inst]) -> FxHashMap<Key, Vec<Load>> {
        let (function, mut found) = (self.core.function(), FxHashMap::<Key, Vec<Load>>::default());
        let mut stores = FxHashMap::<Value, u32>::default();
        for &inst in stretch {
            function[inst]
                .written_base()
                .into_iter()
                .for_each(|origin| *stores.entry(origin).or_default() += 1);
            if !(self.candidates)(inst) {
                continue;
            }
            let (load, (ty, members)) =
                (function[inst].as_load().expect("it is a load"), moved(function, &function[inst]));
            let Some((scales, offset)) = load.access.address(function.ty(load.base)) else {
                continue;
            };
            let forms =
                load.indices.iter().map(|&index| self.core.integers().affine(function, index));
            let (mut indices, mut shift) = (Vec::new(), 0);
            for (form, &scale) in forms.zip(&scales) {
                shift += form.constant * scale as i64;
                indices.push((form.terms, scale));
            }
            let same = found
                .entry(Key {
                    origin: load.base,
                    stores: stores.get(&load.base).copied().unwrap_or(0),
                    ty,
                    indices,
                })
                .or_default();
            same.push(Load {
                inst,
                order: same.len(),
                shift,
                start: shift + offset as i64,
                members,
            });
        }
        found
    }

    /// Makes a group of each run of `loads` without gaps.
    fn runs(&mut self, ty: Scalar, mut loads: Vec<Load>) {
        let size = i64::from(ty.size());
        let end = |load: &Load| load.start + size * i64::from(load.members);
        loads.sort_by_key(|load| load.start);
        let mut rest = &loads[..];
        while let Some(first) = rest.first() {
            let joins =
                |[a, b]: &[Load; 2]| end(a) == b.start && end(b) - first.start <= GROUP_BYTES;
            let (run, later) =
                rest.split_at(1 + rest.array_windows().take_while(|pair| joins(pair)).count());
            rest = later;
            let leader = run.iter().min_by_key(|load| load.order).expect("a run has a load");
            // An idle lane takes index 0 for the leader's, and must not reach below that.
            if run.len() > 1 && leader.shift == first.shift {
                let members = run.iter().map(|load| load.members).sum();
                self.groups.extend(run.iter().map(|load| {
                    let position = ((load.start - first.start) / size) as u32;
                    (load.inst, Grouped { leader: leader.inst, position, members })
                }));
            }
        }
    }
}
