//! Where a branch decides the next one, runs the arms of the second within the first.
//!
//! ```text
//! let (some, t) = if c { (true, x.sqrt()) }
//!                 else { (false, unspecified::<f32>()) };   ──►   if c { use(x.sqrt()) }
//! if some { use(t) }
//! ```
//!
//! Only a branch that leaves a value unspecified is threaded: the flags of `&&` and of early exits are
//! better served by if-conversion.

use rustc_hash::FxHashSet;
use trilby_ir::{Branch, Cursor, Function, Inst, Op, Region, Substitution, limits};

use super::arm::Arm;
use crate::analysis::cost::speculation;
use crate::transform::algebra::is_unspecified;
use crate::transform::tidy;

/// The most operations that are copied: of an arm, and of those between the two branches.
const COPIED: usize = 12;
/// Branches move no deeper than this, and into none with more results, which keeps the time linear.
const DEPTH: usize = 32;
const RESULTS: usize = 256;

pub(super) fn thread(function: &mut Function) {
    // They are found before `tidy`, which drops a payload that `fold` has taken from outside its branch.
    let (optional, body) = (leaving_unspecified(function), function.body());
    if !optional.is_empty() && height(function, body) + DEPTH < limits::NESTING {
        tidy(function);
        let mut threader = Threader { optional, ..Threader::default() };
        threader.region(&mut Cursor::new(function), body, 0);
        tidy(function);
    }
}

/// The arms that yield an unspecified value.
fn leaving_unspecified(function: &Function) -> FxHashSet<Region> {
    let arms = function.insts().filter_map(|inst| inst.as_branch()).flat_map(Branch::arms);
    let is_blank = |&value: &_| is_unspecified(function, value);
    arms.map(|(arm, _)| arm).filter(|&arm| function[arm].yields.iter().any(is_blank)).collect()
}

fn height(function: &Function, region: Region) -> usize {
    let inner = function[region].insts.iter().flat_map(|&inst| function[inst].op.regions());
    inner.map(|inner| 1 + height(function, inner)).max().unwrap_or(0)
}

#[derive(Default)]
struct Threader {
    /// The arms of the branches that others may join.
    optional: FxHashSet<Region>,
    replaced: Substitution,
    /// What stands for a value in one arm. Between arms, that is the value itself.
    in_arm: Substitution,
}

/// A branch that the next may join, and the operations since then that use its results.
struct Open {
    first: Inst,
    users: Vec<Inst>,
}

impl Threader {
    fn region(&mut self, cursor: &mut Cursor, region: Region, depth: usize) {
        cursor.within(region, |cursor| {
            let mut open: Option<Open> = None;
            for inst in cursor.take_insts() {
                self.replaced.apply(&mut cursor[inst].operands);
                if open.as_mut().is_some_and(|open| self.absorb(cursor, open, inst)) {
                    continue;
                }
                open.take().into_iter().for_each(|open| open.close(cursor));
                let arms = cursor[inst].op.regions();
                match depth < DEPTH && arms.iter().any(|arm| self.optional.contains(arm)) {
                    true => open = Some(Open { first: inst, users: Vec::new() }),
                    false => cursor.keep(inst),
                }
            }
            open.into_iter().for_each(|open| open.close(cursor));
            self.replaced.apply(&mut cursor[region].yields);
            for inst in cursor[region].insts.clone() {
                for inner in cursor[inst].op.regions() {
                    self.region(cursor, inner, depth + 1);
                }
            }
        });
    }

    /// Finds a place for `inst` that leaves `open` open, if there is one.
    fn absorb(&mut self, cursor: &mut Cursor, open: &mut Open, inst: Inst) -> bool {
        let data = &cursor[inst];
        if cursor[open.first].results.len() > RESULTS {
            return false;
        }
        if data.as_branch().is_some() {
            return self.thread(cursor, open, inst);
        }
        if speculation(cursor, data).is_none() || open.users.len() == COPIED {
            return false;
        }
        let is_from_open = |value| open.insts().any(|inst| cursor[inst].results.contains(value));
        match data.operands.iter().any(is_from_open) {
            true => open.users.push(inst),
            false => cursor.keep(inst),
        }
        true
    }

    /// Puts the branch `inst` at the end of each arm of the open one, if that costs little.
    fn thread(&mut self, cursor: &mut Cursor, open: &Open, inst: Inst) -> bool {
        let first = Arm::both(cursor, open.first).expect("only a branch is open");
        let second = cursor[inst].as_branch().expect("only a branch joins it");
        let taken = first.map(|arm| {
            let holds = arm.decides(cursor, second.condition)?;
            Some(if holds { second.then } else { second.otherwise })
        });
        let copied = match taken {
            [Some(a), Some(b)] if a != b => None,
            [Some(arm), None] | [None, Some(arm)] if is_cheap(cursor, arm) => Some(arm),
            _ => return false,
        };
        let results = cursor[inst].results.clone();
        let mut arms = [0, 1].map(|at| (first[at].region, taken[at]));
        // The copy is made before the original changes.
        arms.sort_by_key(|(_, taken)| taken.is_none());
        for (arm, taken) in arms {
            let tail = match taken {
                Some(taken) if copied.is_none() => taken,
                Some(taken) => self.copy(cursor, taken),
                None => cursor.region(&[], |cursor, _| {
                    cursor.span = cursor[inst].span;
                    cursor.emit(cursor[inst].op.clone(), &[second.condition])
                }),
            };
            self.append(cursor, open, arm, tail);
        }
        for result in results {
            let ty = cursor.ty(result).clone();
            let merged = cursor.add_result(open.first, ty);
            self.replaced.replace(cursor, &[result], &[merged]);
        }
        true
    }

    /// A copy of `arm`, which is [cheap](is_cheap).
    fn copy(&mut self, cursor: &mut Cursor, arm: Region) -> Region {
        let copy = cursor.region(&[], |cursor, _| cursor.duplicate(arm, &[], &mut self.in_arm));
        self.forget(cursor, cursor[arm].insts.iter().copied());
        copy
    }

    fn forget(&mut self, function: &Function, insts: impl Iterator<Item = Inst>) {
        let results = insts.flat_map(|inst| &function[inst].results);
        results.for_each(|&value| self.in_arm.insert(value, value));
    }

    /// Moves the code and the yields of `tail` to the end of `arm`, where it takes the arm's own values.
    fn append(&mut self, cursor: &mut Cursor, open: &Open, arm: Region, tail: Region) {
        // It may use the results of a branch that was threaded before it.
        self.replaced.apply_within(cursor, tail);
        let (results, yields) = (cursor[open.first].results.clone(), cursor[arm].yields.clone());
        self.in_arm.replace(cursor, &results, &yields);
        cursor.within(arm, |cursor| {
            for &user in &open.users {
                let mut data = cursor[user].clone();
                self.in_arm.apply(&mut data.operands);
                cursor.span = data.span;
                let copies = cursor.emit(data.op, &data.operands);
                self.in_arm.replace(cursor, &data.results, &copies);
            }
        });
        self.in_arm.apply_within(cursor, tail);
        self.forget(cursor, open.insts());
        let tail = std::mem::take(&mut cursor[tail]);
        cursor[arm].insts.extend(tail.insts);
        cursor[arm].yields.extend(tail.yields);
    }
}

impl Open {
    fn insts(&self) -> impl Iterator<Item = Inst> {
        [self.first].into_iter().chain(self.users.iter().copied())
    }

    fn close(self, cursor: &mut Cursor) {
        self.insts().for_each(|inst| cursor.keep(inst));
    }
}

/// Whether `arm` may be copied. What work-items do together must stay in one place.
fn is_cheap(function: &Function, arm: Region) -> bool {
    let is_plain = |op: &Op| op.regions().is_empty() && *op != Op::Barrier && !op.is_collective();
    let insts = &function[arm].insts;
    insts.len() <= COPIED && insts.iter().all(|&inst| is_plain(&function[inst].op))
}
