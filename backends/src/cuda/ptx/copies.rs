//! Asynchronous copies from a buffer to shared memory. They pass through no register, and overlap the work
//! that follows them.
//!
//! ```text
//! next[i] = a[j];                cp.async [next + i], [a + j], 16
//! work(current);          ──►    work(current)
//! kc.barrier();                  cp.async.wait_all;  bar.sync
//! ```
//!
//! A *batch* is some such stores in one region. It is waited for before the next barrier, before any other
//! access to their arrays, or at the end of the region. Nothing orders its copies, so no two may overlap.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use trilby_ir::{Def, Function, Inst, MemoryAccess, Op, Region, Value};

use super::Architecture;
use super::origins::split_index;
use super::printer::Printer;
use crate::key::Misalignment;

/// The size and the alignment of a copy that passes by the first cache.
const BYTES: u64 = 16;
/// With fewer operations than these to overlap, a load and a store are as good.
const MIN_OVERLAP: usize = 32;
/// Each store is compared with all others in its batch.
const MAX_BATCH: usize = 64;

/// What an instruction has to do with the copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It is a store, which is printed as a copy of what this instruction would load.
    Copy(Inst),
    /// It only brings the value to such a store, and is not printed.
    Absorbed,
    /// It is the last that a batch overlaps.
    Last,
}

/// A store that could be a copy.
struct Transfer<'f> {
    store: Inst,
    target: MemoryAccess<'f>,
    load: Inst,
    /// The instructions that take the loaded vector apart and put it together again.
    between: Vec<Inst>,
}

#[derive(Default)]
struct Batch<'f> {
    transfers: Vec<Transfer<'f>>,
    /// The operations since its last store, and the latest instruction among them.
    overlap: usize,
    last: Option<Inst>,
}

impl Batch<'_> {
    /// Ends it, and enters it in `roles` if it overlaps enough work.
    fn close(&mut self, roles: &mut FxHashMap<Inst, Role>) {
        let Batch { transfers, overlap, last } = std::mem::take(self);
        let Some(last) = last.filter(|_| overlap >= MIN_OVERLAP) else { return };
        for Transfer { store, load, between, .. } in transfers {
            roles.extend(between.into_iter().chain([load]).map(|inst| (inst, Role::Absorbed)));
            roles.insert(store, Role::Copy(load));
        }
        roles.insert(last, Role::Last);
    }
}

impl<'a> Printer<'a> {
    /// The role of each instruction that has one.
    pub(super) fn plan_copies(&self) -> FxHashMap<Inst, Role> {
        let (source, shader, mut roles) = (self.source, self.shader, FxHashMap::default());
        if shader.profile.dialect < Architecture::Ampere
            || shader.layout.misalignment == Misalignment::Narrow
        {
            return roles;
        }
        let uses = LazyCell::new(|| {
            let mut uses = FxHashMap::<Value, usize>::default();
            source.uses().for_each(|value| *uses.entry(value).or_default() += 1);
            uses
        });
        for region in source.insts().flat_map(|data| data.op.regions()).chain([source.body()]) {
            self.batch(region, &|value| uses[&value], &mut roles);
        }
        roles
    }

    fn batch(
        &self,
        region: Region,
        uses: &dyn Fn(Value) -> usize,
        roles: &mut FxHashMap<Inst, Role>,
    ) {
        let (source, mut batch) = (self.source, Batch::default());
        // What a copy may absorb cannot be where a batch is waited for.
        let is_carrier = |inst: Inst| {
            matches!(source[inst].op, Op::Extract(_) | Op::Construct(_))
                || source[inst].as_load().is_some_and(|load| self.is_read_only(load.base))
        };
        for &inst in &source[region].insts {
            let targets = || batch.transfers.iter().map(|it| it.target);
            let waits = |inst: Inst| {
                source[inst].op == Op::Barrier
                    || targets().any(|it| source[inst].base() == Some(it.base))
            };
            match self.transfer(inst, uses) {
                Some(transfer) => {
                    let joins = targets().all(|other| are_apart(source, other, transfer.target));
                    if !joins || batch.transfers.len() == MAX_BATCH {
                        batch.close(roles);
                    }
                    batch.transfers.push(transfer);
                    batch.overlap = 0;
                }
                None if batch.transfers.is_empty() || is_carrier(inst) => {}
                None if source.walk_whole(inst).any(waits) => batch.close(roles),
                None => {
                    batch.overlap += source.walk_whole(inst).count();
                    batch.last = Some(inst);
                }
            }
        }
        batch.close(roles);
    }

    /// The parts of `store`, if it puts in shared memory what is loaded for that alone, from a buffer that
    /// nothing changes.
    fn transfer(&self, store: Inst, uses: &dyn Fn(Value) -> usize) -> Option<Transfer<'a>> {
        let source = self.source;
        let target = source[store].as_store().filter(|it| source.is_shared(it.base))?;
        let stored = target.stored.filter(|&it| source.ty(it).size() == BYTES)?;
        let maker = |value: Value, users: usize| match *source.def(value) {
            Def::Result(inst) if uses(value) == users => Some(inst),
            _ => None,
        };
        let whole = maker(stored, 1).filter(|&it| matches!(source[it].op, Op::Construct(_)))?;
        let lanes = source[whole].operands.iter().map(|&lane| maker(lane, 1));
        let mut between: Vec<Inst> = lanes.collect::<Option<_>>()?;
        let loaded = *source[between[0]].operands.first()?;
        let is_in_place = |(&inst, lane): (&Inst, u32)| {
            source[inst].op == Op::Extract(lane) && source[inst].operands[0] == loaded
        };
        let load = maker(loaded, between.len())?;
        let origin = source[load].as_load()?;
        let is_aligned = |at: MemoryAccess| {
            at.access.address(source.ty(at.base)).is_some_and(|(strides, offset)| {
                strides.into_iter().chain([offset]).all(|bytes| bytes.is_multiple_of(BYTES))
            })
        };
        let is_copy = between.iter().zip(0..).all(is_in_place)
            && source.ty(loaded) == source.ty(stored)
            && self.is_read_only(origin.base)
            && [origin, target].into_iter().all(is_aligned);
        between.push(whole);
        is_copy.then_some(Transfer { store, target, load, between })
    }

    pub(super) fn start_copy(&mut self, load: Inst, store: Inst) {
        let source = self.source;
        let [from, to] = [load, store]
            .map(|inst| self.address(source[inst].as_access().expect("both are accesses")));
        self.emit(format!("cp.async.cg.shared.global {to}, {from}, {BYTES}"));
    }
}

/// Whether two aligned accesses of one size are to different arrays, or lie a fixed distance apart.
fn are_apart(function: &Function, a: MemoryAccess, b: MemoryAccess) -> bool {
    let distance = || {
        let (strides, _) =
            a.access.address(function.ty(a.base)).filter(|_| a.access == b.access)?;
        let mut bytes = 0;
        for ((&a, &b), stride) in a.indices.iter().zip(b.indices).zip(strides) {
            let ((a, a_constant), (b, b_constant)) =
                (split_index(function, a), split_index(function, b));
            (a == b).then_some(())?;
            bytes += (a_constant - b_constant) * i128::from(stride);
        }
        // Addresses in shared memory are words.
        Some(bytes as u32)
    };
    a.base != b.base || distance().is_some_and(|bytes| bytes != 0)
}
