//! Gives each work-item a *team* of threads: part of a subgroup, a subgroup, or a whole group.
//!
//! The team [shares](super::share) the work-item's long loops. All its threads run the rest alike, so
//! that each has the values that it needs, but only the first has effects there. What follows the last
//! of those loops is left to the first.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::reduction::Chain;
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Axis, BinaryOp, Builtin, CompareOp, Cursor, Function, Inst, InstData, Op, Region, Substitution,
    UnaryOp, Value, Values, rewrite,
};

use super::ThreadBins;
use super::derive::{Items, context, region_of, set_aside};
use super::share::{Shared, SharedLoop};
use crate::analysis::independence::{Extreme, Variable};

/// How work-items meet teams.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Teams {
    /// The threads of each.
    pub(super) threads: u32,
    /// The teams of a group. If there are several, each lies in a subgroup and needs no barrier.
    pub(super) per_group: u32,
    /// That of the range.
    pub(super) rank: usize,
    /// The loops that are shared. If a subgroup has several teams, all of it reaches each.
    pub(super) loops: Vec<SharedLoop>,
    /// The buffers of which each thread of the CPU has a copy.
    pub(super) bins: Vec<ThreadBins>,
}

impl Teams {
    pub(super) fn group(&self) -> u32 {
        self.threads * self.per_group
    }

    /// The kernel whose work-items are the threads. It takes [`Items`] after the others.
    pub(super) fn apply(&self, function: &Function) -> Function {
        let mut function = function.clone();
        let items = Items::declare(&mut function, self.rank);
        let alone = (self.threads < LANES).then(|| copy_of_body(&mut function));
        self.share_loops(&mut function);
        let code = set_aside(&mut function);
        let run = |cursor: &mut Cursor, condition: Value, code: Region, number: Value| {
            cursor.when(condition, |cursor| {
                let position = items.position(cursor, 0, number);
                let copy = |it: &mut Cursor| it.duplicate(code, &[], &mut Substitution::default());
                items.act_for(cursor, position, copy);
            })
        };

        let cursor = &mut Cursor::new(&mut function);
        let (group, always) = (context(cursor, Builtin::Group, Axis::X), cursor.constant(true));
        if self.per_group == 1 {
            run(cursor, always, code, group);
            return function;
        }
        let (teams, count) = (i128::from(LANES / self.threads), items.count(cursor));
        let [lane, subgroup] = [Op::Lane, Op::Subgroup].map(|op| cursor.value(op, &[]));
        let before = cursor.binary_int(BinaryOp::Mul, group, self.per_group.into());
        let within = cursor.binary_int(BinaryOp::Mul, subgroup, teams);
        let first = cursor.binary(BinaryOp::Add, before, within);
        let left = cursor.binary(BinaryOp::Sub, count, first);
        let is_full = cursor.compare_int(CompareOp::Ge, left, teams);
        let Some(alone) = alone else {
            run(cursor, is_full, code, first);
            return function;
        };
        let team = cursor.binary_int(BinaryOp::Shr, lane, self.threads.ilog2().into());
        let number = cursor.binary(BinaryOp::Add, first, team);
        run(cursor, is_full, code, number);
        // Teams that would leave part of a subgroup idle are not formed.
        let (is_left, is_short) =
            (cursor.compare(CompareOp::Lt, lane, left), cursor.unary(UnaryOp::Not, is_full));
        let runs_alone = cursor.binary(BinaryOp::And, is_left, is_short);
        let number = cursor.binary(BinaryOp::Add, first, lane);
        run(cursor, runs_alone, alone, number);
        function
    }

    /// Makes `function` the code of one thread of a work-item's team.
    fn share_loops(&self, function: &mut Function) {
        let (shared, body) = (self.loops.iter().map(|it| it.inst).collect(), function.body());
        let (fenced, tail) = (conflicts(function, &shared), tail(function, &shared).to_vec());
        rewrite(function, |cursor, inst| {
            fenced.contains(&inst).then(|| cursor.emit(Op::Barrier, &[]));
            None
        });
        for how in &self.loops {
            compare_with_numbers(function, how.inst, &how.variables);
        }
        let start = function[body].insts.iter().position(|inst| tail.contains(inst));
        let tail = start.map(|start| function[body].insts.split_off(start)).unwrap_or_default();
        let loops: FxHashMap<_, _> = self.loops.iter().map(|it| (it.inst, it)).collect();
        let mut results = Substitution::default();
        rewrite(function, |cursor, inst| {
            let data = cursor[inst].clone();
            (loops.contains_key(&inst) || is_visible(cursor, &data)).then_some(())?;
            let member = self.member(cursor);
            if let Some((how, counted)) = loops.get(&inst).zip(cursor.as_for(&data)) {
                let shared = Shared { counted: &counted, how, threads: self.threads, member };
                let found = shared.emit(cursor);
                results.replace(cursor, &data.results, &found);
                return Some(found);
            }
            let is_first = cursor.compare_int(CompareOp::Eq, member, 0);
            cursor.when(is_first, |cursor| cursor.keep(inst));
            Some(Values::new())
        });
        let tail = region_of(function, &tail);
        let cursor = &mut Cursor::new(function);
        let member = self.member(cursor);
        let is_first = cursor.compare_int(CompareOp::Eq, member, 0);
        cursor.when(is_first, |cursor| _ = cursor.duplicate(tail, &[], &mut results));
    }

    /// The thread's position in its team.
    fn member(&self, cursor: &mut Cursor) -> Value {
        if self.per_group == 1 {
            return context(cursor, Builtin::Local, Axis::X);
        }
        let lane = cursor.value(Op::Lane, &[]);
        match self.threads {
            LANES => lane,
            threads => cursor.binary_int(BinaryOp::And, lane, (threads - 1).into()),
        }
    }
}

/// A region that does what the function now does.
fn copy_of_body(function: &mut Function) -> Region {
    let insts = function[function.body()].insts.clone();
    let code = region_of(function, &insts);
    Cursor::new(function).region(&[], |it, _| it.duplicate(code, &[], &mut Substitution::default()))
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

/// The instructions of the function's body that follow all the `shared` loops.
fn tail<'f>(function: &'f Function, shared: &FxHashSet<Inst>) -> &'f [Inst] {
    let shares = |&inst: &Inst| function.walk_whole(inst).any(|it| shared.contains(&it));
    function[function.body()].insts.rsplit(shares).next().unwrap_or_default()
}

/// The accesses and the `shared` loops that may reach what another thread of the team has reached since
/// the last of these, where one of the two writes it. The first instruction of the tail stands for all.
pub(super) fn conflicts(function: &Function, shared: &FxHashSet<Inst>) -> FxHashSet<Inst> {
    let mut walk = Conflicts { function, shared, found: FxHashSet::default() };
    let (top, tail) = (&function[function.body()].insts, tail(function, shared));
    let mut pending = Reached::default();
    walk.insts(&top[..top.len() - tail.len()], &mut pending);
    if tail.iter().any(|&inst| clashes(&walk.reached(inst), &pending)) {
        walk.found.insert(tail[0]);
    }
    walk.found
}

/// Buffers, each with whether it is written.
type Reached = FxHashSet<(Value, bool)>;

fn clashes(own: &Reached, pending: &Reached) -> bool {
    own.iter().any(|&(base, writes)| {
        pending.contains(&(base, true)) || (writes && pending.contains(&(base, false)))
    })
}

struct Conflicts<'a> {
    function: &'a Function,
    shared: &'a FxHashSet<Inst>,
    found: FxHashSet<Inst>,
}

impl Conflicts<'_> {
    /// What `inst` and all in it reach.
    fn reached(&self, inst: Inst) -> Reached {
        let function = self.function;
        let accesses = function.walk_whole(inst).filter_map(|inst| {
            Some((function[inst].as_access()?.base, function[inst].op.writes()))
        });
        accesses.filter(|&(base, _)| !function.is_private(base)).collect()
    }

    fn insts(&mut self, insts: &[Inst], pending: &mut Reached) {
        let function = self.function;
        for &inst in insts {
            let (own, regions) = (self.reached(inst), function[inst].op.regions());
            if regions.is_empty() || self.shared.contains(&inst) {
                if clashes(&own, pending) {
                    self.found.insert(inst);
                    pending.clear();
                }
            } else {
                // An iteration comes after those before it, and no barrier in here need be reached.
                let repeats = function.as_loop(&function[inst]).is_some();
                pending.extend(own.iter().filter(|_| repeats));
                regions
                    .into_iter()
                    .for_each(|inner| self.insts(&function[inner].insts, &mut pending.clone()));
            }
            pending.extend(own);
        }
    }
}
