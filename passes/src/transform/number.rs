//! Global value numbering: an operation, a check or a load that has been done is not done again.
//!
//! ```text
//! let a = v.get(i + 1);           let j = i + 1;
//! w.set(1 + i, a);         ──►    let a = v.get(j);
//! let b = w.get(i + 1);           w.set(j, a);            and `b` is `a`
//! ```
//!
//! What a region computes is known to the end of that region. A load also depends on the *epoch*
//! of its origin, which every store to it advances. Two origins never overlap if one is written.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    Check, Function, Inst, InstData, Mutability, Name, Op, Region, Substitution, Value, Values,
};

pub(crate) fn run(function: &mut Function) {
    let (mut numbering, body) = (Numbering::default(), function.body());
    numbering.survey(function, body);
    numbering.region(function, body);
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    op: Op,
    operands: Values,
    epoch: usize,
}

/// Something after which loads must be done again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Change {
    /// A write to this origin.
    Write(Value),
    /// A barrier, at which other work-items may have written to any origin.
    Barrier,
}

#[derive(Default)]
struct Numbering {
    known: FxHashMap<Key, Values>,
    /// The keys of `known`, oldest first.
    trail: Vec<Key>,
    replaced: Substitution,
    clock: usize,
    epochs: FxHashMap<Change, usize>,
    /// What each loop changes, and so has changed by its second iteration.
    loops: FxHashMap<Inst, FxHashSet<Change>>,
}

fn change(inst: &InstData) -> Option<Change> {
    inst.written_base().map(Change::Write).or((inst.op == Op::Barrier).then_some(Change::Barrier))
}

impl Numbering {
    fn survey(&mut self, function: &Function, region: Region) -> FxHashSet<Change> {
        let mut changes = FxHashSet::default();
        for &inst in &function[region].insts {
            let data = &function[inst];
            let inside: FxHashSet<_> = data
                .op
                .regions()
                .into_iter()
                .flat_map(|inner| self.survey(function, inner))
                .collect();
            changes.extend(inside.iter().copied().chain(change(data)));
            if data.op.is_loop() {
                self.loops.insert(inst, inside);
            }
        }
        changes
    }

    fn region(&mut self, function: &mut Function, region: Region) {
        let mut insts = std::mem::take(&mut function[region].insts);
        insts.retain(|&inst| self.is_new(function, inst));
        function[region].insts = insts;
        self.replaced.apply(&mut function[region].yields);
    }

    fn is_new(&mut self, function: &mut Function, inst: Inst) -> bool {
        self.replaced.apply(&mut function[inst].operands);
        for changed in self.loops.remove(&inst).into_iter().flatten().chain(change(&function[inst]))
        {
            self.clock += 1;
            self.epochs.insert(changed, self.clock);
        }
        let outer = self.trail.len();
        for region in function[inst].op.regions() {
            self.region(function, region);
            if !matches!(function[inst].op, Op::While { header, .. } if header == region) {
                self.trail.drain(outer..).for_each(|key| _ = self.known.remove(&key));
            }
        }

        let Some((key, values)) = self.fact(function, &function[inst]) else { return true };
        if let Some(earlier) = self.known.get(&key) {
            self.replaced.replace(function, &values, earlier);
            return false;
        }
        self.trail.push(key.clone());
        self.known.insert(key, values);
        true
    }

    /// What is known once `inst` has run. A store tells what a load would give.
    fn fact(&self, function: &Function, inst: &InstData) -> Option<(Key, Values)> {
        let (mut op, mut operands, mut values) =
            (inst.op.clone(), inst.operands.clone(), inst.results.clone());
        match &inst.op {
            Op::Store(access) => {
                op = Op::Load(access.clone());
                values.push(
                    operands.pop().filter(|&stored| function.ty(stored).as_scalar().is_some())?,
                );
            }
            &Op::Binary(op) if op.commutes(function.scalar(operands[0])) => operands.sort(),
            // Two arrays of one length need only one check of an index.
            Op::Check(Check::Index(_)) => op = Op::Check(Check::Index(Name::default())),
            Op::Load(_) | Op::LoadFragment(..) | Op::Check(_) => {}
            // A vector is put together for its one store.
            Op::Construct(_) => return None,
            other if other.is_pure() => {}
            _ => return None,
        }
        let epoch = inst.as_access().map_or(0, |access| self.epoch(function, access.base));
        Some((Key { op, operands, epoch }, values))
    }

    fn epoch(&self, function: &Function, origin: Value) -> usize {
        let since = |change: Change| self.epochs.get(&change).copied().unwrap_or(0);
        let others_write = !function.is_private(origin)
            && function.ty(origin).mutability() == Some(Mutability::Mutable);
        since(Change::Write(origin)).max(if others_write { since(Change::Barrier) } else { 0 })
    }
}
