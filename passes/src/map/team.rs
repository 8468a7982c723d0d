//! Gives each work-item a *team* of threads: a subgroup, or a whole group.
//!
//! The team [shares](super::share) the work-item's long loops. All its threads run the rest alike, so
//! that each has the values that it needs, but only the first has effects there.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::reduction::Chain;
use trilby_ir::{
    Axis, BinaryOp, Builtin, CompareOp, Cursor, Function, Inst, InstData, Op, Region, Substitution,
    Value, Values, rewrite,
};

use super::derive::{Items, context, set_aside};
use super::share::Shared;
use crate::analysis::independence::{Extreme, Variable};

/// How work-items meet teams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Teams {
    /// The threads of each.
    pub(super) threads: u32,
    /// The teams of a group. If there are several, each is one subgroup and needs no barrier.
    pub(super) per_group: u32,
    /// That of the range.
    pub(super) rank: usize,
    /// Each loop that is shared, with its variables and the levels of its trees.
    pub(super) loops: Vec<(Inst, Vec<Variable>, u32)>,
}

impl Teams {
    pub(super) fn group(&self) -> u32 {
        self.threads * self.per_group
    }

    /// The kernel whose work-items are the threads. It takes [`Items`] after the others.
    pub(super) fn apply(&self, function: &Function) -> Function {
        let (mut function, shared) = (function.clone(), self.loops.iter().map(|it| it.0).collect());
        let fenced = conflicts(&function, &shared);
        rewrite(&mut function, |cursor, inst| {
            fenced.contains(&inst).then(|| cursor.emit(Op::Barrier, &[]));
            None
        });
        for (inst, variables, _) in &self.loops {
            compare_with_numbers(&mut function, *inst, variables);
        }
        let items = Items::declare(&mut function, self.rank);
        let own = if self.per_group > 1 { Op::Lane } else { Op::Context(Builtin::Local, Axis::X) };
        let loops: FxHashMap<_, _> = self.loops.iter().map(|it| (it.0, it)).collect();
        let mut results = Substitution::default();
        rewrite(&mut function, |cursor, inst| {
            let data = cursor[inst].clone();
            // A loop that is replaced is not visited, and may use what an earlier one has found.
            let bodies = data.op.regions().into_iter().filter(|_| loops.contains_key(&inst));
            bodies.for_each(|body| results.apply_within(cursor, body));
            (loops.contains_key(&inst) || is_visible(cursor, &data)).then_some(())?;
            let member = cursor.value(own.clone(), &[]);
            if let Some((&(_, variables, levels), counted)) =
                loops.get(&inst).zip(cursor.as_for(&data))
            {
                let (counted, threads, levels) = (&counted, self.threads, *levels);
                let found = Shared { counted, variables, levels, threads, member }.emit(cursor);
                results.replace(cursor, &data.results, &found);
                return Some(found);
            }
            let is_first = cursor.compare_int(CompareOp::Eq, member, 0);
            cursor.when(is_first, |cursor| cursor.keep(inst));
            Some(Values::new())
        });

        let code = set_aside(&mut function);
        let cursor = &mut Cursor::new(&mut function);
        let (mut number, mut exists) =
            (context(cursor, Builtin::Group, Axis::X), cursor.constant(true));
        if self.per_group > 1 {
            let before = cursor.binary_int(BinaryOp::Mul, number, self.per_group.into());
            let (subgroup, count) = (cursor.value(Op::Subgroup, &[]), items.count(cursor));
            number = cursor.binary(BinaryOp::Add, before, subgroup);
            exists = cursor.compare(CompareOp::Lt, number, count);
        }
        cursor.when(exists, |cursor| {
            let position = items.position(cursor, 0, number);
            items.act_for(cursor, position, |it| {
                it.duplicate(code, &[], &mut Substitution::default())
            });
        });
        function
    }
}

/// Turns `best.max(x)` into `if x > best { x } else { best }` where the loop `inst` starts `best` at a
/// number. It can then never be a NaN, and the comparison alone is quicker.
fn compare_with_numbers(function: &mut Function, inst: Inst, variables: &[Variable]) {
    let counted = function.as_for(&function[inst]).expect("it is a counted loop");
    let mut updates = FxHashMap::default();
    for (at, variable) in variables.iter().enumerate() {
        let first = function.as_constant(counted.carried.entry[at]);
        if let Variable::Extreme(Extreme { better, is_by_operator: true, .. }) = *variable
            && first.is_some_and(|first| !first.as_float().is_nan())
            && let Ok(chain) = Chain::of(function, &counted, at)
        {
            updates.extend(chain.updates.into_iter().map(|(update, _)| (update, better)));
        }
    }
    if updates.is_empty() {
        return;
    }
    rewrite(function, |cursor, inst| {
        let (better, &[best, term]) = (*updates.get(&inst)?, &cursor[inst].operands[..]) else {
            return None;
        };
        let is_better = cursor.compare(better, term, best);
        Some(Values::from_elem(cursor.select(is_better, term, best), 1))
    });
}

/// Whether the host or another work-item could tell how often `inst` has run.
pub(super) fn is_visible(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Print(_))
        || inst.written_base().is_some_and(|it| !function.is_private(it))
}

/// The accesses and the `shared` loops that may reach what another thread of the team has reached since
/// the last of these, where one of the two writes it.
pub(super) fn conflicts(function: &Function, shared: &FxHashSet<Inst>) -> FxHashSet<Inst> {
    let mut walk = Conflicts { function, shared, found: FxHashSet::default() };
    walk.region(function.body(), &mut Reached::default());
    walk.found
}

/// Buffers, each with whether it is written.
type Reached = FxHashSet<(Value, bool)>;

struct Conflicts<'a> {
    function: &'a Function,
    shared: &'a FxHashSet<Inst>,
    found: FxHashSet<Inst>,
}

impl Conflicts<'_> {
    /// What `inst` and all in it reach.
    fn reached(&self, inst: Inst) -> Reached {
        let function = self.function;
        let inner = function[inst].op.regions().into_iter().flat_map(|it| function.walk(it));
        let accesses = inner.chain([inst]).filter_map(|inst| {
            Some((function[inst].as_access()?.base, function[inst].op.writes()))
        });
        accesses.filter(|&(base, _)| !function.is_private(base)).collect()
    }

    fn region(&mut self, region: Region, pending: &mut Reached) {
        let function = self.function;
        for &inst in &function[region].insts {
            let (own, regions) = (self.reached(inst), function[inst].op.regions());
            if regions.is_empty() || self.shared.contains(&inst) {
                let clashes = |&(base, writes): &(Value, bool)| {
                    pending.contains(&(base, true)) || (writes && pending.contains(&(base, false)))
                };
                if own.iter().any(clashes) {
                    self.found.insert(inst);
                    pending.clear();
                }
            } else {
                // An iteration comes after those before it, and no barrier in here need be reached.
                let repeats = function.as_loop(&function[inst]).is_some();
                pending.extend(own.iter().filter(|_| repeats));
                regions.into_iter().for_each(|inner| self.region(inner, &mut pending.clone()));
            }
            pending.extend(own);
        }
    }
}
