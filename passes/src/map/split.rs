//! Loop fission: cuts a kernel round one long loop, so that the loop's iterations are work-items of a
//! launch of their own.
//!
//! ```text
//! let scale = f();               head    saved[0] = f();
//! for i in 0..n {                parts   for i in part(kc.x) { sum += saved[0] * v[i]; }
//!     sum += scale * v[i];  ──►          partial[kc.x] = sum;
//! }                              tail    for part in 0..parts { sum += partial[part]; }
//! out[0] = sum;                          out[0] = sum;
//! ```
//!
//! A part is a term of the loop's tree, so sums keep their bits. What comes before the loop is done again
//! in each phase if that is harmless and cheap. If all of it is, there is no head.

use rustc_hash::FxHashSet;
use trilby_ir::{
    Access, Axis, BinaryOp, Builtin, CompareOp, Cursor, ForLoop, Function, Inst, InstData,
    Iteration, Lens, LoopRange, Op, Region, Scalar, Substitution, Type, Value, Values,
};

use super::derive::{Items, add_param, context, divide, region_of, set_aside};
use super::merge::{restored, storable, storage, was_assigned};
use super::parts::{Part, grain};
use super::team::is_visible;
use crate::analysis::independence::Variable;
use crate::analysis::usage::contended;

/// The most iterations of a loop that is done again in each phase.
const SHORT: i128 = 64;

/// Where a kernel is cut, and what passes between its phases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Split {
    /// The loop, which stands in the function's body.
    pub(super) inst: Inst,
    pub(super) variables: Vec<Variable>,
    /// A part is a term of a block of this level: one iteration, or 1,024, and so on.
    pub(super) level: u32,
    /// Whether every work-item has an iteration for each of its parts.
    pub(super) is_full: bool,
    /// That of the range.
    pub(super) rank: usize,
    pub(super) prelude: Prelude,
}

/// What comes before a loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Prelude {
    /// The instructions that only the head runs.
    once: Vec<Inst>,
    /// Their results.
    saved: Vec<Value>,
}

impl Prelude {
    /// That of the loop `inst`, unless a private array or a vector would have to pass between phases.
    pub(super) fn of(function: &Function, inst: Inst) -> Option<Prelude> {
        let (changing, top) = (contended(function), &function[function.body()].insts);
        let whole = |inst: Inst| function.walk_whole(inst).map(|inst| &function[inst]);
        let is_dear = |inst: &InstData| {
            let trips = inst.ranges().next().and_then(|range| range.trip_count(function));
            is_visible(function, inst)
                || inst.as_load().is_some_and(|load| changing.contains(&load.base))
                || (function.as_loop(inst).is_some() && trips.is_none_or(|trips| trips > SHORT))
        };
        let before = top.iter().copied().take_while(|&it| it != inst);
        let once: Vec<Inst> = before.filter(|&it| whole(it).any(is_dear)).collect();
        let is_lasting = |array| {
            function.is_private(array)
                && top.iter().any(|&it| function[it].results.contains(&array))
        };
        let mut written = once.iter().flat_map(|&it| whole(it)).filter_map(InstData::written_base);
        let used: FxHashSet<Value> = function.uses().collect();
        let results = once.iter().flat_map(|&it| &function[it].results).copied();
        let saved: Vec<Value> = results.filter(|it| used.contains(it)).collect();
        let are_scalars = saved.iter().all(|&it| function.ty(it).as_scalar().is_some());
        (are_scalars && !written.any(is_lasting)).then(|| Prelude { once: once.clone(), saved })
    }
}

/// The parameters that each phase has after the kernel's own.
struct Extras {
    items: Items,
    /// The parts of each work-item.
    parts: Value,
    /// A buffer for each saved value, with an element for each work-item.
    saved: Values,
    /// One for each carried value and then for each [flag](Split::flagged), with an element for each part.
    partials: Values,
}

impl Split {
    pub(super) fn has_head(&self) -> bool {
        !self.prelude.once.is_empty()
    }

    /// Whether anything but the name of a work-item follows the loop.
    pub(super) fn has_tail(&self, function: &Function) -> bool {
        self.after(function).iter().any(|&inst| function[inst].op != Op::WorkItem)
    }

    fn after<'f>(&self, function: &'f Function) -> &'f [Inst] {
        let top = &function[function.body()].insts;
        top.rsplit(|&inst| inst == self.inst).next().unwrap_or_default()
    }

    /// The type of the elements of each buffer that it adds: those of saved values, and of partial ones.
    pub(super) fn scratch(&self, function: &Function) -> [Vec<Scalar>; 2] {
        let [saved, mut partials]: [Vec<_>; 2] =
            [&self.prelude.saved[..], &function[self.inst].results].map(|values| {
                values.iter().map(|&value| storage(function.scalar(value))).collect()
            });
        partials.extend(self.flagged().map(|_| Scalar::I32));
        [saved, partials]
    }

    /// The positions of the extremes that keep the last of equals. A part has a flag for each, which is 1 if it has
    /// assigned that. Otherwise it holds what the loop started with, which must not win a tie.
    fn flagged(&self) -> impl Iterator<Item = usize> {
        let keeps_last =
            |at: &usize| matches!(&self.variables[*at], Variable::Extreme(it) if it.keeps_last());
        (0..self.variables.len()).filter(keeps_last)
    }

    /// The phases, in order. Each takes [`Items`], the parts of a work-item and the scratch buffers.
    pub(super) fn apply(&self, original: &Function) -> Vec<Function> {
        let mut function = original.clone();
        let items = Items::declare(&mut function, self.rank);
        let parts = add_param(&mut function, "parts", Type::I32);
        let [saved, partials] = self.scratch(original).map(|types| {
            let buffer = |ty| add_param(&mut function, "scratch", Type::buffer_mut(1, ty));
            types.into_iter().map(buffer).collect()
        });
        let (extras, code) = (Extras { items, parts, saved, partials }, set_aside(&mut function));
        let counted = original.as_for(&original[self.inst]).expect("it is a counted loop");
        let phases = Phases { split: self, extras, code, counted: &counted };
        let phase = |build: &dyn Fn(&mut Cursor, Value)| {
            let mut function = function.clone();
            let cursor = &mut Cursor::new(&mut function);
            cursor.span = cursor[self.inst].span;
            let thread = context(cursor, Builtin::Item, Axis::X);
            build(cursor, thread);
            function
        };
        let head = self.has_head().then(|| phase(&|cursor, item| phases.head(cursor, item)));
        let after = self.after(original);
        let tail = self.has_tail(original).then(|| phase(&|it, item| phases.tail(it, item, after)));
        head.into_iter().chain([phase(&|it, thread| phases.part(it, thread))]).chain(tail).collect()
    }
}

struct Phases<'a> {
    split: &'a Split,
    extras: Extras,
    code: Region,
    counted: &'a ForLoop,
}

impl Phases<'_> {
    /// Copies `insts` at the cursor.
    fn copy(cursor: &mut Cursor, insts: &[Inst], copies: &mut Substitution) {
        let region = region_of(cursor, insts);
        cursor.duplicate(region, &[], copies);
    }

    fn before(&self, function: &Function) -> Vec<Inst> {
        function[self.code].insts.iter().copied().take_while(|&it| it != self.split.inst).collect()
    }

    fn act_for(&self, cursor: &mut Cursor, item: Value, build: impl FnOnce(&mut Cursor)) {
        let position = self.extras.items.position(cursor, 0, item);
        self.extras.items.act_for(cursor, position, build);
    }

    fn head(&self, cursor: &mut Cursor, item: Value) {
        self.act_for(cursor, item, |cursor| {
            let (copies, before) = (&mut Substitution::default(), self.before(cursor));
            Phases::copy(cursor, &before, copies);
            let saved: Values = self.split.prelude.saved.iter().map(|&it| copies.get(it)).collect();
            store(cursor, &self.extras.saved, item, &saved);
        });
    }

    /// Has all that comes before the loop at hand again. Gives what stands for its values, with the
    /// loop's range and what that starts its variables at.
    fn resume(&self, cursor: &mut Cursor, item: Value) -> (Substitution, LoopRange, Values) {
        let (Prelude { once, saved }, mut copies) = (&self.split.prelude, Substitution::default());
        let loaded = load(cursor, &self.extras.saved, item, saved);
        copies.replace(cursor, saved, &loaded);
        let again: Vec<Inst> =
            self.before(cursor).into_iter().filter(|it| !once.contains(it)).collect();
        Phases::copy(cursor, &again, &mut copies);
        let [start, end, step] = self.counted.range.bounds().map(|bound| copies.get(bound));
        let entry = self.counted.carried.entry.iter().map(|&value| copies.get(value)).collect();
        (copies, LoopRange { start, end, step, ..self.counted.range }, entry)
    }

    fn part(&self, cursor: &mut Cursor, thread: Value) {
        let Split { ref variables, level, is_full, rank, .. } = *self.split;
        let [item, part] = match rank {
            0 => [cursor.constant(0), thread],
            _ => divide(cursor, thread, self.extras.parts),
        };
        self.act_for(cursor, item, |cursor| {
            let (mut copies, range, entry) = self.resume(cursor, item);
            let mut start: Values =
                variables.iter().zip(entry).map(|(it, x)| it.start(cursor, x)).collect();
            start.extend(self.split.flagged().map(|_| cursor.constant(0)));
            let all = Part::all(cursor, range);
            let part = cursor.cast(part, cursor.scalar(all.count));
            let mut iteration = |cursor: &mut Cursor, number: Value, carried: &[Value]| {
                let (counter, (carried, flags)) =
                    (range.counter(cursor, number), carried.split_at(variables.len()));
                let mut iteration =
                    cursor.duplicate_iteration(self.counted, counter, carried, &mut copies);
                for (key, &flag) in self.split.flagged().zip(flags) {
                    let (is_set, one) =
                        (was_assigned(cursor, self.counted, key, &copies), cursor.constant(1));
                    iteration.next.push(cursor.select(is_set, one, flag));
                }
                iteration
            };
            let results = if level > 0 {
                let own = all.piece(cursor, grain(level), part);
                let numbers = self.like_the_loop(cursor, all.first, own.count);
                cursor.for_loop(numbers, &start, |cursor, number, carried| {
                    let number = cursor.binary(BinaryOp::Add, own.first, number);
                    iteration(cursor, number, carried)
                })
            } else if is_full {
                iteration(cursor, part, &start).next
            } else {
                let exists = cursor.compare(CompareOp::Lt, part, all.count);
                cursor.when_else(exists, &start, |cursor| iteration(cursor, part, &start).next)
            };
            store(cursor, &self.extras.partials, thread, &results);
        });
    }

    /// `start..end`, which is `#[parallel]` if the loop is.
    fn like_the_loop(&self, cursor: &mut Cursor, start: Value, end: Value) -> LoopRange {
        let mut range = LoopRange::unit(cursor, start, end);
        range.count.parallel = self.counted.range.count.parallel;
        range
    }

    fn tail(&self, cursor: &mut Cursor, item: Value, after: &[Inst]) {
        self.act_for(cursor, item, |cursor| {
            let (mut copies, range, entry) = self.resume(cursor, item);
            let parts = Part::all(cursor, range).pieces(cursor, grain(self.split.level));
            let (zero, parts) = (cursor.constant(0), cursor.cast(parts, Scalar::I32));
            // That changes nothing, but shows how long the loop is.
            let parts = cursor.binary(BinaryOp::Min, parts, self.extras.parts);
            let first = cursor.binary(BinaryOp::Mul, item, self.extras.parts);
            let range = self.like_the_loop(cursor, zero, parts);
            let results = cursor.for_loop(range, &entry, |cursor, part, carried| {
                let slot = cursor.binary(BinaryOp::Add, first, part);
                let like: Values =
                    carried.iter().copied().chain(self.split.flagged().map(|_| zero)).collect();
                let terms = load(cursor, &self.extras.partials, slot, &like);
                Iteration { next: self.join(cursor, carried, &terms), stop: cursor.constant(false) }
            });
            copies.replace(cursor, &self.counted.carried.results, &results);
            Phases::copy(cursor, after, &mut copies);
        });
    }

    /// The `carried` values, once they have taken in the `terms` of one part.
    fn join(&self, cursor: &mut Cursor, carried: &[Value], terms: &[Value]) -> Values {
        let (mut next, mut flags) = (Values::from(carried), terms[carried.len()..].iter());
        for (at, variable) in self.split.variables.iter().enumerate() {
            let op = match variable {
                Variable::Unchanged | Variable::AtExit | Variable::Companion => continue,
                &(Variable::Regrouped(op) | Variable::Tree(op) | Variable::InOrder(op)) => op,
                Variable::Extreme(extreme) if extreme.is_by_operator => {
                    if extreme.better == CompareOp::Lt { BinaryOp::Min } else { BinaryOp::Max }
                }
                Variable::Extreme(extreme) => {
                    let mut wins = extreme.is_replaced(cursor, carried[at], terms[at]);
                    if extreme.keeps_last() {
                        let is_set = cursor.compare_int(
                            CompareOp::Ne,
                            *flags.next().expect("it has a flag"),
                            0,
                        );
                        wins = cursor.binary(BinaryOp::And, is_set, wins);
                    }
                    for &member in extreme.companions.iter().chain([&at]) {
                        next[member] = cursor.select(wins, terms[member], carried[member]);
                    }
                    continue;
                }
            };
            let op =
                if self.counted.range.count.parallel { Op::Reduce(op) } else { Op::Binary(op) };
            next[at] = cursor.value(op, &[carried[at], terms[at]]);
        }
        next
    }
}

fn store(cursor: &mut Cursor, buffers: &[Value], slot: Value, values: &[Value]) {
    for (&buffer, &value) in buffers.iter().zip(values) {
        let value = storable(cursor, value);
        cursor.store(Access::indexed(Lens::Elements, 1), buffer, &[slot], value);
    }
}

/// What [`store`] has put there, which has the types of `like`.
fn load(cursor: &mut Cursor, buffers: &[Value], slot: Value, like: &[Value]) -> Values {
    let each = |(&buffer, &like): (&Value, &Value)| {
        let loaded = cursor.load(Access::indexed(Lens::Elements, 1), buffer, &[slot]);
        restored(cursor, loaded, cursor.scalar(like))
    };
    buffers.iter().zip(like).map(each).collect()
}
