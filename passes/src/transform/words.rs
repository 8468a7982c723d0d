//! Range-based and demanded-bits narrowing: computes in 32 bits the 64-bit integers that fit those,
//! or whose high half nothing needs. So an index costs the same whatever its type.
//!
//! ```text
//! for k in 0..v.len() as u64 {                    for k in 0..v.len() {
//!     sum += v[k / 2];                     ──►        sum += v[k / 2];
//!     seed = seed * 25214903917 + k;                  low = low * -554899859 + k;
//! }                                               }
//! let x = seed as i32;                            let x = low;
//! ```
//!
//! Such a value gets a *twin*, the `i32` that is its low half. Twins pass through sums, products,
//! branches and loops. The [operations that fit](Words) take them in place of the wide values, which
//! are then dead code. A value that fits, and is still needed whole, is widened from its twin.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    BinaryOp, Cursor, Function, Inst, InstData, LoopRange, Op, Region, Scalar, Substitution, Value,
    Values,
};

use super::{fold, hoist, number, select, tidy};
use crate::analysis::flow::merges;
use crate::analysis::integers::{Word, Words, converted, has_long, is_long, is_modular};

const TWIN: Scalar = Scalar::I32;

/// Narrows only to `i32`. What fits a `u32` here will mostly fit an `i32` in a launch.
pub(crate) fn run(function: &mut Function) {
    if !has_long(function) {
        return;
    }
    // Values that have just been found equal may cancel.
    fold::run(function);
    narrow(function, &Words::of(function).signed());
}

/// Narrows `function`, of which `words` is true.
pub(crate) fn narrow(function: &mut Function, words: &Words) {
    if !has_long(function) {
        return;
    }
    let (whole, body) = (needed_whole(function, words), function.body());
    let (twins, replaced) = Default::default();
    let mut narrower = Narrower { words, whole, twins, replaced, has_replaced: false };
    narrower.region(&mut Cursor::new(function), body, &[], &[]);
    narrower.replaced.apply_within(function, body);
    tidy(function);
    if narrower.has_replaced {
        // Casts may have been all that kept a branch from becoming a select.
        select::run(function);
        hoist::run(function);
        number::run(function);
    }
}

fn is_truncation(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Cast(to) if to.is_int() && to.size() <= TWIN.size())
        && is_long(function, inst.operands[0])
}

/// The values whose high half matters.
fn needed_whole(function: &Function, words: &Words) -> FxHashSet<Value> {
    let mut sources: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut stack = Vec::new();
    for inst in function.walk(function.body()) {
        let data = &function[inst];
        match data.op {
            _ if words.operations.contains_key(&inst) => {}
            _ if is_modular(function, data) => {
                sources.entry(data.results[0]).or_default().extend(&data.operands)
            }
            _ => stack.extend(data.own_operands()),
        }
        // A reduction variable keeps its form.
        let parallel = function.as_for(data).filter(|counted| counted.range.count.parallel);
        stack.extend(parallel.into_iter().flat_map(|counted| counted.carried.params));
        for merge in merges(function, data) {
            sources.entry(merge.to).or_default().push(merge.from);
        }
    }
    let mut whole = FxHashSet::default();
    while let Some(value) = stack.pop() {
        if is_long(function, value) && whole.insert(value) && !words.values.contains_key(&value) {
            stack.extend(sources.remove(&value).unwrap_or_default());
        }
    }
    whole
}

/// It sees each instruction with its first operands, of which the analyses know.
struct Narrower<'w> {
    words: &'w Words,
    whole: FxHashSet<Value>,
    twins: FxHashMap<Value, Value>,
    replaced: Substitution,
    has_replaced: bool,
}

impl Narrower<'_> {
    /// `counters` have each counter that has been narrowed, with the new one. The twins of `leaving`
    /// are yielded too.
    fn region(
        &mut self,
        cursor: &mut Cursor,
        region: Region,
        counters: &[(Value, Value)],
        leaving: &[Value],
    ) {
        cursor.within(region, |cursor| {
            let insts = cursor.take_insts();
            for &(wide, narrow) in counters {
                self.widen(cursor, wide, narrow, cursor.scalar(narrow));
            }
            for param in cursor[region].params.clone() {
                self.widen_if_it_fits(cursor, param);
            }
            for inst in insts {
                let data = cursor[inst].clone();
                cursor.span = data.span;
                if !data.op.regions().is_empty() {
                    self.control(cursor, inst, &data);
                } else if let Some(&word) = self.words.operations.get(&inst) {
                    self.in_word(cursor, &data, word);
                } else {
                    cursor.keep(inst);
                    self.modular(cursor, &data);
                }
            }
            for &value in leaving {
                let twin = self.low_half(cursor, value, TWIN);
                cursor[region].yields.push(twin);
            }
        });
    }

    /// The low half of `value` as a `ty`. An operand that is not long stays as it is.
    fn low_half(&self, cursor: &mut Cursor, value: Value, ty: Scalar) -> Value {
        if !is_long(cursor, value) {
            return value;
        }
        cursor.cast(self.twins.get(&value).copied().unwrap_or(value), ty)
    }

    fn low_halves(&self, cursor: &mut Cursor, values: &[Value], ty: Scalar) -> Values {
        values.iter().map(|&value| self.low_half(cursor, value, ty)).collect()
    }

    fn set_twin(&mut self, function: &mut Function, wide: Value, twin: Value) {
        function.suggest_name(twin, function.name(wide).cloned());
        self.twins.insert(wide, twin);
    }

    fn replace(&mut self, function: &mut Function, old: Value, new: Value) {
        self.replaced.replace(function, &[old], &[self.replaced.get(new)]);
        self.has_replaced = true;
    }

    /// Replaces `wide` by its low half `narrow`, widened as a `from`.
    fn widen(&mut self, cursor: &mut Cursor, wide: Value, narrow: Value, from: Scalar) {
        let [twin, source] = [TWIN, from].map(|ty| cursor.cast(narrow, ty));
        self.set_twin(cursor, wide, twin);
        let widened = cursor.cast(source, cursor.scalar(wide));
        self.replace(cursor, wide, widened);
    }

    fn widen_if_it_fits(&mut self, cursor: &mut Cursor, value: Value) {
        if let Some((&twin, word)) = self.twins.get(&value).zip(self.words.values.get(&value))
            && self.whole.contains(&value)
        {
            self.widen(cursor, value, twin, word.extension());
        }
    }

    fn wants_twin(&self, function: &Function, value: Value) -> bool {
        is_long(function, value)
            && (!self.whole.contains(&value) || self.words.values.contains_key(&value))
    }

    /// Follows `inst` with the same on low halves, if it is modular and those are of use.
    fn modular(&mut self, cursor: &mut Cursor, inst: &InstData) {
        if !is_modular(cursor, inst) {
            return;
        }
        let (first, result) = (inst.operands[0], inst.results[0]);
        let has_twins = inst.operands.iter().any(|operand| self.twins.contains_key(operand));
        if is_truncation(cursor, inst) && has_twins {
            let narrow = self.low_half(cursor, first, cursor.scalar(result));
            return self.replace(cursor, result, narrow);
        }
        let is_cast = matches!(inst.op, Op::Cast(_));
        if is_cast && is_long(cursor, result) && !is_long(cursor, first) {
            let twin = cursor.cast(first, TWIN);
            self.twins.insert(result, twin);
        } else if self.wants_twin(cursor, result) && (has_twins || !self.whole.contains(&result)) {
            let operands = self.low_halves(cursor, &inst.operands, TWIN);
            let twin = if is_cast { operands[0] } else { cursor.value(inst.op.clone(), &operands) };
            self.set_twin(cursor, result, twin);
            self.widen_if_it_fits(cursor, result);
        }
    }

    /// Does in `word` what `inst` does.
    fn in_word(&mut self, cursor: &mut Cursor, inst: &InstData, word: Word) {
        let mut operands = self.low_halves(cursor, &inst.operands, word.ty());
        // A fault shows the numbers as the source has them.
        if word == Word::Wrapped && matches!(inst.op, Op::Check(_)) {
            for (operand, &wide) in operands.iter_mut().zip(&inst.operands) {
                let signed = self.low_half(cursor, wide, word.extension());
                *operand = cursor.cast(signed, cursor.scalar(wide));
            }
        }
        let stops_at_zero = cursor.scalar(inst.operands[0]) == Scalar::U64;
        // Converted straight to a word, a float is the same if it fits, and else saturates.
        if let Some(float) = converted(cursor, inst.operands[0])
            && is_long(cursor, inst.operands[0])
            && word != Word::Wrapped
        {
            operands[0] = cursor.cast(float, word.ty());
            if stops_at_zero {
                operands[0] = cursor.binary_int(BinaryOp::Max, operands[0], 0);
            }
        }
        let results = match inst.op {
            Op::Binary(BinaryOp::SaturatingAdd) => {
                cursor.emit(Op::Binary(BinaryOp::Add), &operands)
            }
            Op::Binary(BinaryOp::SaturatingSub) if word == Word::Signed => {
                let difference = cursor.value(Op::Binary(BinaryOp::Sub), &operands);
                let least = if stops_at_zero { 0 } else { TWIN.range().0 };
                [cursor.binary_int(BinaryOp::Max, difference, least)][..].into()
            }
            _ => cursor.emit(inst.op.clone(), &operands),
        };
        self.has_replaced = true;
        for (&old, new) in inst.results.iter().zip(results) {
            match is_long(cursor, old) {
                true => self.widen(cursor, old, new, word.extension()),
                false => self.replace(cursor, old, new),
            }
        }
    }

    /// Narrows the counters of a loop, and gives a branch or a loop more results for the twins of its own.
    fn control(&mut self, cursor: &mut Cursor, inst: Inst, data: &InstData) {
        let (regions, repeated) = (data.op.regions(), cursor.as_loop(data));
        let merged = repeated.as_ref().map_or(&data.results, |repeated| &repeated.carried.params);
        let twinned: Vec<usize> =
            (0..merged.len()).filter(|&at| self.wants_twin(cursor, merged[at])).collect();
        let pick = |values: &[Value]| twinned.iter().map(|&at| values[at]).collect::<Values>();
        let counters = self.narrow_ranges(cursor, inst, data);
        if let Some(repeated) = &repeated {
            for &at in &twinned {
                let entry = self.low_half(cursor, repeated.carried.entry[at], TWIN);
                cursor[inst].operands.push(entry);
                let twin = cursor.add_param(repeated.first, TWIN.into());
                self.set_twin(cursor, merged[at], twin);
            }
        }
        for region in regions {
            let leaving = match &repeated {
                Some(repeated) if region == repeated.last => pick(&repeated.carried.next),
                Some(_) => Values::new(),
                None => pick(&cursor[region].yields),
            };
            self.region(cursor, region, &counters, &leaving);
        }
        cursor.keep(inst);
        for result in pick(&data.results) {
            let twin = cursor.add_result(inst, TWIN.into());
            self.set_twin(cursor, result, twin);
            self.widen_if_it_fits(cursor, result);
        }
    }

    /// Has `inst` count in words if it can. Gives each long counter, with the one that takes its place.
    fn narrow_ranges(
        &self,
        cursor: &mut Cursor,
        inst: Inst,
        data: &InstData,
    ) -> Vec<(Value, Value)> {
        let Some(word) = self.words.operations.get(&inst) else { return Vec::new() };
        let (body, mut counters) = (data.op.regions()[0], Vec::new());
        for (at, range) in data.ranges().enumerate() {
            if is_long(cursor, range.start) {
                let [start, end, step] =
                    range.bounds().map(|it| self.low_half(cursor, it, word.ty()));
                cursor[inst].set_range(at, LoopRange { start, end, step, ..range });
                let narrow = cursor.add_param(body, word.ty().into());
                counters.push((cursor[body].params.swap_remove(at), narrow));
            }
        }
        counters
    }
}
