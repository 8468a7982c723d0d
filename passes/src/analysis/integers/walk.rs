//! The abstract interpretation: walks a function with what is known, and tries each claim where
//! it stands.
//!
//! A loop-carried value is guessed to stay within its range on entry. A guess that an iteration
//! breaks is widened, and the whole function is walked again, until every guess holds.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Branch, Builtin, Carried, Check, CompareOp, Control, ForLoop, Function, Inst, InstData, Lens,
    LoopRange, Op, ParallelNest, Region, Scalar, Type, Value, limits,
};

use super::bits::KnownBits;
use super::interval::Interval;
use super::knowledge::{Facts, Impossible, Knowledge};
use super::launch::{Given, LaunchFacts};
use super::words::{self, Word, Words};

/// After this many walks, nothing is guessed.
const WALKS: usize = 7;
const LENGTHS: Interval = Interval::new(0, limits::LENGTH as i128);

/// Whether `inst` states something that may be proved. Each check does. So does each `for` over
/// `a..=b`: that `b + 1` does not wrap, which makes it a plain loop.
pub(in crate::analysis) fn is_claim(inst: &InstData) -> bool {
    matches!(inst.op, Op::Check(_)) || matches!(inst.op, Op::For { count, .. } if count.inclusive)
}

/// The claims that may be false, and what `launch` lets fit a word.
pub(in crate::analysis) fn prove_claims(
    function: &Function,
    launch: Option<LaunchFacts>,
) -> (FxHashSet<Inst>, Words) {
    let findings = walk(function, launch.map_or(Given::Nothing, Given::Launch));
    let words = launch.map(|_| Words::of_launch(function, &findings));
    (findings.unproved, words.unwrap_or_default())
}

pub(super) struct Findings {
    pub(super) facts: SecondaryMap<Value, Option<Facts>>,
    unproved: FxHashSet<Inst>,
    /// The word, if any, for each operation that needs whole 64-bit operands and may run.
    pub(super) words: FxHashMap<Inst, Option<Word>>,
}

pub(super) fn walk(function: &Function, given: Given) -> Findings {
    let launch = if let Given::Launch(launch) = given { Some(launch) } else { None };
    let mut guesses = Some(FxHashMap::default());
    for walks in 1.. {
        let known = Knowledge::new(function);
        let mut walker = Walker {
            function,
            given,
            launch,
            known,
            arguments: FxHashMap::default(),
            guesses,
            is_settled: true,
            unproved: FxHashSet::default(),
            words: FxHashMap::default(),
        };
        walker.parameters();
        walker.region(function.body());
        if walker.is_settled {
            let Walker { known, unproved, words, .. } = walker;
            return Findings { facts: known.into_facts(), unproved, words };
        }
        guesses = walker.guesses.filter(|_| walks < WALKS);
    }
    unreachable!("a walk without guesses settles")
}

struct Walker<'a> {
    function: &'a Function,
    given: Given<'a>,
    launch: Option<LaunchFacts<'a>>,
    known: Knowledge<'a>,
    /// Where a buffer stands among the launch's shapes, and data among its scalars.
    arguments: FxHashMap<Value, usize>,
    /// The bounds of each carried value.
    guesses: Option<FxHashMap<Value, Interval>>,
    is_settled: bool,
    unproved: FxHashSet<Inst>,
    words: FxHashMap<Inst, Option<Word>>,
}

impl Walker<'_> {
    fn parameters(&mut self) {
        let (mut buffers, mut scalars) = (0, 0);
        for &param in self.function.params() {
            let (next, count) = match self.function.ty(param) {
                Type::Buffer(..) => (&mut buffers, 1),
                data => (&mut scalars, data.leaf_count()),
            };
            self.argument(param, std::mem::replace(next, *next + count));
        }
    }

    fn argument(&mut self, value: Value, position: usize) {
        match self.launch {
            Some(launch) if self.known.tracks(value) => {
                self.known.define(value, Interval::point(launch.scalars[position].as_int()))
            }
            Some(_) => _ = self.arguments.insert(value, position),
            None => {}
        }
    }

    fn region(&mut self, region: Region) {
        for &inst in &self.function[region].insts {
            let data = &self.function[inst];
            match data.op {
                Op::Check(ref check) => self.check(inst, check),
                _ if let Some(control) = self.function.as_control(data) => {
                    self.control(inst, control)
                }
                Op::Context(builtin, axis) => {
                    self.known.define(data.results[0], self.context(builtin, axis as usize))
                }
                Op::Lane => {
                    self.known.define(data.results[0], Interval::new(0, (LANES - 1).into()))
                }
                Op::Subgroup => self.known.define(data.results[0], self.subgroups()),
                Op::Length(lens, axis) if let Some(buffer) = data.base() => {
                    self.known.define(data.results[0], self.length(buffer, lens, axis))
                }
                Op::Extract(index) => self.member(data.operands[0], index, data.results[0]),
                _ if data.results.len() == 1 => self.known.compute(data),
                _ => {}
            }
            if words::needs_whole_operands(self.function, data) {
                self.words.insert(inst, words::word_for(&mut self.known, data));
            }
        }
    }

    fn control(&mut self, inst: Inst, control: Control) {
        match control {
            Control::If(branch) => self.branch(&self.function[inst], branch),
            Control::For(counted) => self.counted(inst, &counted),
            Control::While(tested) => self.repetition(&tested.carried, |walker| {
                walker.region(tested.header);
                walker.known.assume(tested.stop, false).map(|()| walker.region(tested.body))
            }),
            Control::Parallel(ParallelNest { loops, body }) => {
                let mark = self.known.mark();
                if loops.iter().all(|&(range, counter)| self.counter(range, counter).is_ok()) {
                    self.region(body);
                }
                self.known.forget(mark);
            }
        }
    }

    fn context(&self, builtin: Builtin, axis: usize) -> Interval {
        let size = |size: Option<[u32; 3]>| {
            size.map_or(Interval::new(1, LENGTHS.high), |size| Interval::point(size[axis].into()))
        };
        let [range, group] = self.given.sizes().map(size);
        let last_group = Interval::new((range.low - 1) / group.high, (range.high - 1) / group.low);
        match builtin {
            Builtin::Item if let Given::Items(items) = self.given => {
                Interval::of_items(&items[axis])
            }
            Builtin::Item => Interval::new(0, range.high - 1),
            Builtin::Range => range,
            Builtin::Local => Interval::new(0, group.high.min(range.high) - 1),
            Builtin::Group => Interval::new(0, last_group.high),
            Builtin::GroupSize => group,
            Builtin::GroupCount => last_group.plus(Interval::point(1)),
        }
    }

    fn subgroups(&self) -> Interval {
        let [_, group] = self.given.sizes();
        let items = group.map_or(LENGTHS.high, |group| group.map(i128::from).iter().product());
        Interval::new(0, (items - 1) / i128::from(LANES))
    }

    fn length(&self, buffer: Value, lens: Lens, axis: u8) -> Interval {
        let (Some(launch), Type::Buffer(_, _, element)) = (self.launch, self.function.ty(buffer))
        else {
            return LENGTHS;
        };
        Interval::point(
            lens.length(element, launch.shapes[self.arguments[&buffer]], axis.into()).into(),
        )
    }

    fn member(&mut self, aggregate: Value, index: u32, member: Value) {
        let Some(&start) = self.arguments.get(&aggregate) else { return };
        let before = match self.function.ty(aggregate) {
            Type::Array(element, _) => element.leaf_count() * index as usize,
            other => {
                other.members().take(index as usize).map(|(member, _)| member.leaf_count()).sum()
            }
        };
        self.argument(member, start + before);
    }

    fn check(&mut self, inst: Inst, check: &Check) {
        let (data, known) = (&self.function[inst], &mut self.known);
        let operands = &data.operands;
        if !known.tracks(operands[0]) {
            self.unproved.insert(inst);
            return;
        }
        let first = known.get(operands[0]);
        let (holds, result) = match check {
            Check::Index(_) => {
                let valid =
                    Interval::new(0, first.high.min(known.get(operands[1]).high - 1).max(0));
                let holds = known.is_natural(operands[0])
                    && known.holds(CompareOp::Lt, operands[0], operands[1]);
                let low = if holds { first.low.clamp(0, valid.high) } else { 0 };
                (holds, Interval { low, ..valid })
            }
            Check::Divisor => (
                known.is_nonzero(operands[0]),
                first.hull(Interval::point(if first.low > 0 { first.low } else { 1 })),
            ),
            Check::Step => (first.low >= 1, Interval::new(first.low.max(1), first.high.max(1))),
            Check::Range(_) => (
                known.is_natural(operands[0])
                    && operands.windows(2).all(|pair| known.holds(CompareOp::Le, pair[0], pair[1])),
                first,
            ),
            Check::Clamp => (known.holds(CompareOp::Le, operands[0], operands[1]), first),
            Check::Assert(_) | Check::TimeLimit => (first.low == 1, first),
        };
        let bits = match check {
            // The stand-in of an index is 0.
            Check::Index(_) => {
                self.known.bits(operands[0]).wrapped(Scalar::I32).join(KnownBits::point(0))
            }
            _ => KnownBits::ANY,
        };
        data.results.iter().for_each(|&value| self.known.define_with_bits(value, result, bits));
        if !holds {
            self.unproved.insert(inst);
        } else if let [result] = data.results[..] {
            self.known.note_passed(result);
        }
    }

    fn branch(&mut self, inst: &InstData, branch: Branch) {
        let [first, second] = branch.arms().map(|(arm, truth)| {
            let mark = self.known.mark();
            let reached = self.known.assume(branch.condition, truth).map(|()| self.region(arm));
            let yields = reached.map(|()| self.all(&self.function[arm].yields));
            self.known.forget(mark);
            yields.unwrap_or_default()
        });
        for (position, &result) in inst.results.iter().enumerate() {
            let arms = [&first, &second].into_iter().filter_map(|arm| *arm.get(position)?);
            arms.reduce(Interval::hull)
                .into_iter()
                .for_each(|bounds| self.known.define(result, bounds));
        }
    }

    fn all(&mut self, values: &[Value]) -> Vec<Option<Interval>> {
        values
            .iter()
            .map(|&value| self.known.tracks(value).then(|| self.known.get(value)))
            .collect()
    }

    fn counted(&mut self, inst: Inst, counted: &ForLoop) {
        let &ForLoop { range, counter, body, .. } = counted;
        if range.count.inclusive
            && self.known.get(range.end).high == self.function.scalar(counter).range().1
        {
            self.unproved.insert(inst);
        }
        // An iteration of a `#[parallel]` loop sees no earlier one's values, so nothing is guessed.
        let carried = (!range.count.parallel).then_some(&counted.carried);
        self.repetition(carried.unwrap_or(&Carried::default()), |walker| {
            walker.counter(range, counter).map(|()| walker.region(body))
        });
    }

    fn counter(&mut self, range: LoopRange, counter: Value) -> Result<(), Impossible> {
        let (count, [start, end, step]) =
            (range.count, range.bounds().map(|bound| self.known.get(bound)));
        let mut bounds = Interval::new(start.low, end.high - i128::from(!count.inclusive));
        if bounds.is_empty() {
            return Err(Impossible);
        }
        // A fixed step from a fixed beginning may fall short of the other end.
        match step.as_point().map(|step| (bounds.high - bounds.low) % step.max(1)) {
            Some(short) if count.reverse && end.as_point().is_some() => bounds.low += short,
            Some(short) if !count.reverse && start.as_point().is_some() => bounds.high -= short,
            _ => {}
        }
        // Steps leave the bits of the start alone that are below their own.
        let kept = if count.reverse { 0 } else { self.known.bits(range.step).trailing_zeros() };
        self.known.define_with_bits(counter, bounds, self.known.bits(range.start).lowest(kept));
        self.known.assume_order(CompareOp::Ge, counter, range.start)?;
        self.known.assume_order(
            if count.inclusive { CompareOp::Le } else { CompareOp::Lt },
            counter,
            range.end,
        )
    }

    /// Walks one iteration of a loop, which stands for all, and tests the guesses against it.
    fn repetition(
        &mut self,
        carried: &Carried,
        iteration: impl FnOnce(&mut Self) -> Result<(), Impossible>,
    ) {
        for ((&param, &result), entry) in
            carried.params.iter().zip(&carried.results).zip(self.all(&carried.entry))
        {
            if let (Some(guesses), Some(entry)) = (&mut self.guesses, entry) {
                let guess = *guesses
                    .entry(param)
                    .and_modify(|guess| *guess = guess.hull(entry))
                    .or_insert(entry);
                self.known.define(param, guess);
                self.known.define(result, guess);
            }
        }
        let mark = self.known.mark();
        let next = iteration(self).map(|()| self.all(&carried.next)).unwrap_or_default();
        self.known.forget(mark);
        for (param, next) in carried.params.iter().zip(next) {
            let guess = self.guesses.as_mut().and_then(|guesses| guesses.get_mut(param));
            if let Some((guess, next)) =
                guess.zip(next).filter(|(guess, next)| !guess.covers(*next))
            {
                *guess = widen(*guess, next, Interval::of(self.function.scalar(*param)));
                self.is_settled = false;
            }
        }
    }
}

/// A bound that has moved goes to the next threshold: 0, an end of `i32`, or an end of its type.
fn widen(guess: Interval, next: Interval, widest: Interval) -> Interval {
    let word = Interval::of(Scalar::I32).meet(widest);
    let limits = if word.covers(next) && widest.high > u32::MAX.into() { word } else { widest };
    let lowest = if next.low >= 0 { 0 } else { limits.low };
    Interval::new(
        if next.low < guess.low { lowest } else { guess.low },
        if next.high > guess.high { limits.high } else { guess.high },
    )
}
