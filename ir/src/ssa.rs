//! SSA construction: turns private variables into values.
//!
//! ```text
//! let mut x = 0;                 let x = if c { 1 } else { 0 };
//! if c { x = 1; }         ──►
//! ```
//!
//! With structured control flow this needs no dominance frontiers (Brandis and Mössenböck,
//! *Single-pass generation of static single-assignment form for structured languages*): a
//! variable that is stored to inside a branch or a loop, and declared outside it, becomes one of
//! its results. A branch gives only those that may be read later, so that no view leaves the
//! region of its private array for nothing.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    Constant, Count, Cursor, Function, Inst, InstData, MemoryAccess, Op, Region, Step,
    Substitution, Type, Value, Values, typing,
};

/// Promotes those of `variables`, results of [`Op::Private`], that can be.
///
/// One stays in memory if a view is made of it, an index into it is not a constant, an element of
/// it is stored to, or it is stored to where no result can carry it: in a `While` header or a
/// `#[parallel]` loop.
pub fn promote(function: &mut Function, mut variables: FxHashSet<Value>) {
    let body = function.body();
    keep_promotable(function, body, &mut variables);
    if variables.is_empty() {
        return;
    }
    let mut promoter = Promoter { variables, ..Promoter::default() };
    promoter.find_assigned(function, body, &mut BTreeSet::new());
    promoter.region(&mut Cursor::new(function), body);

    let used: FxHashSet<Value> = function.uses().collect();
    for region in promoter.regions {
        let mut insts = std::mem::take(&mut function[region].insts);
        insts.retain(|&inst| {
            function[inst]
                .results
                .first()
                .is_none_or(|result| used.contains(result) || !promoter.blanks.contains(result))
        });
        function[region].insts = insts;
    }
}

/// The base of each of `insts` that `is_wanted`, unless one of them declares it.
pub(crate) fn outer_bases(
    function: &Function,
    insts: impl Iterator<Item = Inst>,
    is_wanted: fn(&Op) -> bool,
) -> impl Iterator<Item = Value> {
    let mut inner = FxHashSet::default();
    insts.map(|inst| &function[inst]).filter_map(move |data| {
        if let Op::Private(_) = data.op {
            inner.insert(data.results[0]);
        }
        data.base().filter(|base| is_wanted(&data.op) && !inner.contains(base))
    })
}

/// The lanes, fields or elements that a load or store passes through, if all are fixed.
fn members(function: &Function, inst: &InstData) -> Option<Vec<u32>> {
    let MemoryAccess { access, base, indices, .. } = inst.as_access()?;
    let (mut ty, mut indices) = (access.lens.target(function.ty(base))?, indices.iter());
    let step = |step: &Step| {
        let member = match *step {
            Step::Field(field) => field,
            Step::Index if matches!(inst.op, Op::Load(_)) => {
                u32::try_from(function.as_int(*indices.next()?)?).ok()?
            }
            Step::Index => return None,
        };
        ty = ty.member(member)?.0;
        Some(member)
    };
    access.path.iter().map(step).collect()
}

/// Drops from `variables` what must stay in memory, and gives the outer ones that `region` stores to.
fn keep_promotable(
    function: &Function,
    region: Region,
    variables: &mut FxHashSet<Value>,
) -> FxHashSet<Value> {
    let mut stored = FxHashSet::default();
    for data in function[region].insts.iter().rev().map(|&inst| &function[inst]) {
        let plain =
            matches!(data.op, Op::Load(_) | Op::Store(_)) && members(function, data).is_some();
        data.operands.iter().skip(plain.into()).for_each(|operand| _ = variables.remove(operand));
        match data.op {
            Op::Store(_) => stored.extend(data.base()),
            Op::Private(_) => _ = stored.remove(&data.results[0]),
            _ => {}
        }
        for inner in data.op.regions().into_iter().rev() {
            let inside = keep_promotable(function, inner, variables);
            if let Op::While { header: stuck, .. }
            | Op::Parallel { body: stuck, .. }
            | Op::For { count: Count { parallel: true, .. }, body: stuck } = data.op
                && stuck == inner
            {
                inside.iter().for_each(|variable| _ = variables.remove(variable));
                // A `While` body also stores to what its header declares.
                for variable in
                    function[inner].insts.iter().flat_map(|&inst| &function[inst].results)
                {
                    stored.remove(variable);
                }
            }
            stored.extend(inside);
        }
    }
    function[region].yields.iter().for_each(|value| _ = variables.remove(value));
    stored
}

#[derive(Default)]
struct Assigned {
    all: Values,
    /// Those that become results.
    leaving: Values,
}

#[derive(Default)]
struct Promoter {
    variables: FxHashSet<Value>,
    /// For each branch and loop, the outer variables that it stores to, in order of declaration.
    assigned: FxHashMap<Inst, Assigned>,
    /// The variables that are read after the point that the backward search has reached, numbered
    /// as it met them.
    read: FxHashMap<Value, usize>,
    /// What each variable holds at the cursor.
    current: FxHashMap<Value, Value>,
    replaced: Substitution,
    /// What variables hold before their first store. The unused ones are removed at the end.
    blanks: FxHashSet<Value>,
    regions: Vec<Region>,
}

impl Promoter {
    /// Adds to `stored` the variables that `region` stores to, and takes out those that it declares.
    fn find_assigned(&mut self, function: &Function, region: Region, stored: &mut BTreeSet<Value>) {
        for &inst in function[region].insts.iter().rev() {
            let data = &function[inst];
            match data.op {
                Op::Store(_) => {
                    stored.extend(data.base().filter(|base| self.variables.contains(base)))
                }
                Op::Private(_) => _ = stored.remove(&data.results[0]),
                _ if let Some(load) = data.as_load() => self.note_read(load.base),
                _ if data.op.regions().is_empty() => {}
                _ => stored.extend(self.find_assigned_inside(function, inst)),
            }
        }
    }

    fn find_assigned_inside(&mut self, function: &Function, inst: Inst) -> Values {
        let (op, read_after) = (&function[inst].op, self.read.len());
        let is_branch = matches!(op, Op::If { .. });
        if !is_branch {
            // The next iteration comes after every point in this one.
            let insts = function.walk_inside(inst);
            let loaded = outer_bases(function, insts, |op| matches!(op, Op::Load(_)));
            loaded.for_each(|variable| self.note_read(variable));
        }
        // Backwards, because a `While` body also stores to what its header declares.
        let mut inside = BTreeSet::new();
        for inner in op.regions().into_iter().rev() {
            self.find_assigned(function, inner, &mut inside);
        }
        let is_read = |variable| self.read.get(&variable).is_some_and(|&met| met < read_after);
        let all: Values = inside.into_iter().collect();
        let leaving =
            all.iter().copied().filter(|&variable| !is_branch || is_read(variable)).collect();
        self.assigned.insert(inst, Assigned { all: all.clone(), leaving });
        all
    }

    fn note_read(&mut self, variable: Value) {
        let next = self.read.len();
        self.read.entry(variable).or_insert(next);
    }

    fn region(&mut self, cursor: &mut Cursor, region: Region) {
        self.regions.push(region);
        cursor.within(region, |cursor| {
            for inst in cursor.take_insts() {
                // The indices of an access are judged as they were written.
                let members = members(cursor, &cursor[inst]).unwrap_or_default();
                self.replaced.apply(&mut cursor[inst].operands);
                cursor.span = cursor[inst].span;
                self.inst(cursor, inst, &members);
            }
            self.replaced.apply(&mut cursor[region].yields);
        });
    }

    fn inst(&mut self, cursor: &mut Cursor, inst: Inst, members: &[u32]) {
        let data = cursor[inst].clone();
        let access = data.as_access().filter(|access| self.variables.contains(&access.base));
        let (variable, stored) = (access.map(|it| it.base), access.and_then(|it| it.stored));
        let InstData { op, operands, results, .. } = data;
        match op {
            Op::Private(ty) if self.variables.contains(&results[0]) => {
                let blank = match ty {
                    Type::Scalar(scalar) => cursor.constant(Constant::zero(scalar)),
                    ty => cursor.value(Op::Unspecified(ty), &[]),
                };
                self.blanks.insert(blank);
                self.current.insert(results[0], blank);
            }
            Op::Load(_) if let Some(variable) = variable => {
                let whole = self.current[&variable];
                let part = members
                    .iter()
                    .fold(whole, |value, &member| cursor.value(Op::Extract(member), &[value]));
                self.replaced.replace(cursor, &results, &[part]);
            }
            Op::Store(_) if let Some((variable, stored)) = variable.zip(stored) => {
                let whole = insert(cursor, self.current[&variable], members, stored);
                self.assign(cursor, variable, whole);
            }
            Op::If { .. } | Op::For { .. } | Op::While { .. } | Op::Parallel { .. } => {
                self.control(cursor, inst)
            }
            Op::Unspecified(_) | Op::Private(_) | Op::Shared(_) => cursor.keep(inst),
            // A view may now have a more exact type, and so may the views made of it.
            _ if results.iter().any(|&result| cursor.ty(result).is_reference()) => {
                let retyped = cursor.emit(op, &operands);
                self.replaced.replace(cursor, &results, &retyped);
            }
            _ => cursor.keep(inst),
        }
    }

    fn control(&mut self, cursor: &mut Cursor, inst: Inst) {
        let Assigned { all, leaving } = self.assigned.remove(&inst).unwrap_or_default();
        let entry = self.holdings(&all);
        let on_entry = || all.iter().copied().zip(entry.iter().copied());
        let op = cursor[inst].op.clone();
        let regions = op.regions();
        let is_branch = matches!(op, Op::If { .. });
        if !is_branch {
            cursor[inst].operands.extend_from_slice(&entry);
            for &variable in &all {
                let Type::View(_, ty) = cursor.ty(variable).clone() else {
                    unreachable!("a variable is a view")
                };
                let param = cursor.add_param(regions[0], (*ty).clone());
                self.assign(cursor, variable, param);
            }
        }
        for &region in &regions {
            self.region(cursor, region);
            if is_branch || Some(&region) == regions.last() {
                let exit = self.holdings(&leaving);
                cursor[region].yields.extend(exit);
                self.current.extend(on_entry());
            }
        }

        let types = typing::result_types(cursor, &op, &cursor[inst].operands)
            .expect("variables keep their types");
        let old = std::mem::take(&mut cursor[inst].results);
        let new: Values = types.into_iter().map(|ty| cursor.add_result(inst, ty)).collect();
        self.replaced.replace(cursor, &old, &new);
        for (&variable, &result) in leaving.iter().zip(&new[old.len()..]) {
            self.assign(cursor, variable, result);
        }
        cursor.keep(inst);
    }

    fn holdings(&self, variables: &[Value]) -> Values {
        variables.iter().map(|variable| self.current[variable]).collect()
    }

    fn assign(&mut self, function: &mut Function, variable: Value, value: Value) {
        function.suggest_name(value, function.name(variable).cloned());
        self.current.insert(variable, value);
    }
}

/// `whole` with the part at `members` replaced by `part`.
fn insert(cursor: &mut Cursor, whole: Value, members: &[u32], part: Value) -> Value {
    let Some((&member, rest)) = members.split_first() else { return part };
    let inner = if rest.is_empty() {
        part
    } else {
        let old = cursor.value(Op::Extract(member), &[whole]);
        insert(cursor, old, rest, part)
    };
    cursor.value(Op::Insert(member), &[whole, inner])
}
