//! Predictive commoning for searches: a loop carries the *key* by which it compares its best item, and does not
//! work that out again in each iteration.
//!
//! ```text
//!                                           let mut key = if 1 < n { v[at] } else { 0 };
//! for i in 1..n {                           for i in 1..n {
//!     if v[i] > v[at] { at = i; }    ──►        if v[i] > key { (at, key) = (i, v[i]); }
//! }                                         }
//! ```
//!
//! That leaves a plain search for an extreme, which threads can share. The pass comes before any check is
//! proved away, so that the two sides of the comparison still look alike.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    BinaryOp, Check, Constant, Cursor, ForLoop, Function, Inst, InstData, Op, Substitution, Value,
    Values, rewrite,
};

use super::tidy;
use crate::analysis::extremes::choice;

/// Each round copies the loops that gain a key, so more of them would take quadratic time.
const ROUNDS: usize = 32;

pub(crate) fn run(function: &mut Function) {
    let written = function.written_bases();
    // A loop that is rewritten is not looked into, so one within it waits for the next round.
    for _ in 0..ROUNDS {
        let mut has_changed = false;
        rewrite(function, |cursor, inst| {
            let counted = cursor.as_for(&cursor[inst]).filter(|it| !it.range.count.parallel)?;
            let key = Key::of(cursor, &counted, &written)?;
            has_changed = true;
            Some(key.carry(cursor, &counted))
        });
        if !has_changed {
            break;
        }
        tidy(function);
    }
}

/// One function of an item, which a loop applies both to the item that it holds and to a candidate.
struct Key {
    /// Whether the candidate replaces the item.
    condition: Value,
    of_held: Value,
    of_candidate: Value,
    /// What is run before the loop to give the first key: the steps, and if they may fault, all that precedes
    /// them. Running it twice does no harm.
    prefix: Vec<Inst>,
    /// Those that lead from the held item to its key.
    steps: FxHashSet<Inst>,
}

impl Key {
    fn of(function: &Function, counted: &ForLoop, written: &FxHashSet<Value>) -> Option<Key> {
        let mut updates = Vec::<(Value, FxHashMap<Value, Value>)>::new();
        for (&param, &next) in counted.carried.params.iter().zip(&counted.carried.next) {
            let Some([condition, taken, _]) = choice(function, next).filter(|it| it[2] == param)
            else {
                continue;
            };
            match updates.iter_mut().find(|update| update.0 == condition) {
                Some(update) => _ = update.1.insert(param, taken),
                None => updates.push((condition, FxHashMap::from_iter([(param, taken)]))),
            }
        }
        (!updates.is_empty()).then_some(())?;
        let body = &function[counted.body];
        let results = body
            .insts
            .iter()
            .flat_map(|&inst| function[inst].results.iter().map(move |&it| (it, inst)));
        let producers: FxHashMap<Value, Inst> = results.collect();
        updates.iter().find_map(|(condition, taken)| {
            let key = |[of_held, of_candidate]: [Value; 2]| {
                let (last, pairs) = (*producers.get(&of_held)?, FxHashSet::default());
                let mut mirror = Mirror {
                    function,
                    params: &body.params,
                    producers: &producers,
                    written,
                    taken,
                    pairs,
                };
                mirror.matches(of_held, of_candidate).then_some(())?;
                let mut prefix =
                    body.insts[..=body.insts.iter().position(|&it| it == last)?].to_vec();
                let steps: FxHashSet<Inst> =
                    mirror.pairs.iter().map(|pair| producers[&pair.0]).collect();
                if steps.iter().all(|&inst| function[inst].op.is_pure()) {
                    prefix.retain(|inst| steps.contains(inst));
                }
                let is_harmless = prefix.iter().all(|&inst| is_repeatable(&function[inst]));
                is_harmless.then_some(Key {
                    condition: *condition,
                    of_held,
                    of_candidate,
                    prefix,
                    steps,
                })
            };
            comparisons(function, *condition).flat_map(|[a, b]| [[a, b], [b, a]]).find_map(key)
        })
    }

    /// Appends `counted` with the key as one more carried value, and gives its other results.
    fn carry(&self, cursor: &mut Cursor, counted: &ForLoop) -> Values {
        let mut entry = counted.carried.entry.clone();
        entry.push(self.first(cursor, counted));
        self.remove_steps(cursor, counted);
        let mut results = cursor.for_loop(counted.range, &entry, |cursor, counter, carried| {
            let ((&key, others), mut copies) =
                (carried.split_last().expect("it was added"), Substitution::default());
            copies.insert(self.of_held, key);
            let mut iteration = cursor.duplicate_iteration(counted, counter, others, &mut copies);
            let [condition, candidate] =
                [self.condition, self.of_candidate].map(|it| copies.get(it));
            iteration.next.push(cursor.select(condition, candidate, key));
            iteration
        });
        results.pop();
        results
    }

    /// The key of the item that the loop starts with. The same check fails first as in the first iteration.
    fn first(&self, cursor: &mut Cursor, counted: &ForLoop) -> Value {
        let (has_iterations, _) = counted.range.last_iteration(cursor);
        let zero = Constant::zero(cursor.scalar(self.of_held));
        let unused = cursor.constant(zero);
        cursor.when_else(has_iterations, &[unused], |cursor| {
            let (prefix, zero) = (cursor.add_region(), cursor.constant(0));
            cursor[prefix].insts = self.prefix.clone();
            let (counter, mut copies) =
                (counted.range.counter(cursor, zero), Substitution::default());
            copies.insert(counted.counter, counter);
            copies.replace(cursor, &counted.carried.params, &counted.carried.entry);
            cursor.duplicate(prefix, &[], &mut copies);
            Values::from_elem(copies.get(self.of_held), 1)
        })[0]
    }

    /// Drops the steps that only the key needs. Their checks have passed, when the held item was a candidate.
    fn remove_steps(&self, function: &mut Function, counted: &ForLoop) {
        let mut insts = function[counted.body].insts.clone();
        let mut needed: FxHashSet<Value> = function[counted.body].yields.iter().copied().collect();
        insts.reverse();
        insts.retain(|&inst| {
            let data = &function[inst];
            let is_needed = |result: &Value| *result != self.of_held && needed.contains(result);
            let stays = !self.steps.contains(&inst) || data.results.iter().any(is_needed);
            for data in function.walk_whole(inst).filter(|_| stays).map(|it| &function[it]) {
                let yields = data.op.regions().into_iter().flat_map(|it| &function[it].yields);
                needed.extend(data.operands.iter().chain(yields));
            }
            stays
        });
        insts.reverse();
        function[counted.body].insts = insts;
    }
}

/// The sides of `condition` if it is a comparison, or of the two that it joins by `&`.
fn comparisons(function: &Function, condition: Value) -> impl Iterator<Item = [Value; 2]> {
    let joined = function.producer(condition).filter(|it| it.op == Op::Binary(BinaryOp::And));
    let tests = joined.map_or(Values::from_elem(condition, 1), |it| it.operands.clone());
    tests.into_iter().filter_map(|test| {
        let test = function.producer(test).filter(|it| matches!(it.op, Op::Compare(_)))?;
        test.operands[..].try_into().ok()
    })
}

fn is_repeatable(inst: &InstData) -> bool {
    inst.op.is_pure() || matches!(inst.op, Op::Load(_) | Op::Check(Check::Index(_)))
}

/// Finds whether one value would be another, if the carried values were what replaces them.
struct Mirror<'a> {
    function: &'a Function,
    /// Those of the loop's body.
    params: &'a [Value],
    /// The instruction of that body which gives each value.
    producers: &'a FxHashMap<Value, Inst>,
    written: &'a FxHashSet<Value>,
    /// What replaces each carried value.
    taken: &'a FxHashMap<Value, Value>,
    /// The results that have been found to match.
    pairs: FxHashSet<(Value, Value)>,
}

impl Mirror<'_> {
    fn matches(&mut self, held: Value, candidate: Value) -> bool {
        let (Some(&a), Some(&b)) = (self.producers.get(&held), self.producers.get(&candidate))
        else {
            return match self.taken.get(&held) {
                Some(&taken) => taken == candidate,
                None => held == candidate && !self.params.contains(&held),
            };
        };
        let (a, b) = (&self.function[a], &self.function[b]);
        let is_fixed = a.as_load().is_none_or(|load| !self.written.contains(&load.base));
        let is_alike = a.op == b.op && a.operands.len() == b.operands.len() && a.results.len() == 1;
        // One mismatch ends the search, so a pair can be noted before its operands are compared.
        !self.pairs.insert((held, candidate))
            || (is_alike
                && is_fixed
                && is_repeatable(a)
                && a.operands.iter().zip(&b.operands).all(|(&a, &b)| self.matches(a, b)))
    }
}
