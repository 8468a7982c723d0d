//! Cuts the iterations of a loop into parts: the blocks of a reduction's tree, and the rounds in which
//! several threads take one each.

use trilby_ir::reduction::BLOCK;
use trilby_ir::subgroup::Exchange;
use trilby_ir::{BinaryOp, CompareOp, Cursor, LoopRange, Op, Value, Values};

/// Consecutive iterations of a loop, by their numbers. Both values have one unsigned type.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    pub(crate) first: Value,
    pub(crate) count: Value,
}

/// How many levels of blocks a tree of at most so many terms has.
pub(crate) fn levels_for(terms: u64) -> u32 {
    terms.saturating_sub(1).max(1).ilog(BLOCK.into()) + 1
}

/// The terms that a block of `level` has in each of its own terms.
pub(crate) fn grain(level: u32) -> u64 {
    u64::from(BLOCK).pow(level)
}

impl Part {
    /// All of `range`, which does not have every number of its type.
    pub(crate) fn all(cursor: &mut Cursor, range: LoopRange) -> Part {
        let (any, last) = range.last_iteration(cursor);
        let (first, count) =
            (cursor.int(cursor.scalar(last), 0), cursor.binary_int(BinaryOp::Add, last, 1));
        Part { first, count: cursor.select(any, count, first) }
    }

    /// How many pieces of `size` iterations cover it.
    pub(super) fn pieces(self, cursor: &mut Cursor, size: u64) -> Value {
        if size == 1 {
            return self.count;
        }
        let [whole, rest] =
            [BinaryOp::Div, BinaryOp::Rem].map(|op| cursor.binary_int(op, self.count, size.into()));
        let more = cursor.binary_int(BinaryOp::Min, rest, 1);
        cursor.binary(BinaryOp::Add, whole, more)
    }

    /// The piece with this `number`. One past the last is empty.
    pub(super) fn piece(self, cursor: &mut Cursor, size: u64, number: Value) -> Part {
        let before = cursor.binary_int(BinaryOp::Mul, number, size.into());
        let first = cursor.binary(BinaryOp::Add, self.first, before);
        let left = cursor.binary(BinaryOp::Sub, self.count, before);
        let (left, pieces) =
            (cursor.binary_int(BinaryOp::Min, left, size.into()), self.pieces(cursor, size));
        let (exists, none) =
            (cursor.compare(CompareOp::Lt, number, pieces), cursor.int(cursor.scalar(left), 0));
        Part { first, count: cursor.select(exists, left, none) }
    }

    /// A loop over the terms of a block of this `level`. `body` takes the number of each, the
    /// iterations that it stands for, and the carried values.
    pub(crate) fn each(
        self,
        cursor: &mut Cursor,
        level: u32,
        carried: &[Value],
        body: impl FnOnce(&mut Cursor, Value, Part, &[Value]) -> Values,
    ) -> Values {
        let (zero, terms) =
            (cursor.int(cursor.scalar(self.count), 0), self.pieces(cursor, grain(level)));
        cursor.repeat(zero, terms, carried, |cursor, number, carried| {
            let part = self.piece(cursor, grain(level), number);
            body(cursor, number, part, carried)
        })
    }

    /// Shares the iterations among the threads of a `team`. In each round they take consecutive runs of
    /// iterations, or near the end single ones, and only the last round may leave some of them without.
    ///
    /// `round` takes the number of an iteration of the thread's, whether it has that if it is in doubt, and
    /// the carried values. It meets those iterations in their order.
    pub(super) fn rounds(
        self,
        cursor: &mut Cursor,
        team: Team,
        carried: &[Value],
        mut round: impl FnMut(&mut Cursor, Value, Option<Value>, &[Value]) -> Values,
    ) -> Values {
        let (mut part, mut carried) = (self, Values::from(carried));
        for run in [team.run].into_iter().chain((team.run > 1).then_some(1)) {
            let (team, size) = (Team { run, ..team }, i128::from(team.threads * run));
            let [full, rest] =
                [BinaryOp::Div, BinaryOp::Rem].map(|op| cursor.binary_int(op, part.count, size));
            let zero = cursor.int(cursor.scalar(full), 0);
            carried = cursor.repeat(zero, full, &carried, |cursor, counter, carried| {
                let first = team.first_of(cursor, part, counter);
                (0..run).fold(carried.into(), |carried, within| {
                    let number = cursor.binary_int(BinaryOp::Add, first, within.into());
                    round(cursor, number, None, &carried)
                })
            });
            let done = cursor.binary_int(BinaryOp::Mul, full, size);
            part = Part { first: cursor.binary(BinaryOp::Add, part.first, done), count: rest };
        }
        let has_rest = cursor.compare_int(CompareOp::Ne, part.count, 0);
        cursor.when_else(has_rest, &carried, |cursor| {
            let own = cursor.cast(team.own, cursor.scalar(part.count));
            let number = cursor.binary(BinaryOp::Add, part.first, own);
            let exists = cursor.compare(CompareOp::Lt, own, part.count);
            round(cursor, number, Some(exists), &carried)
        })
    }

    /// The same for one of several teams in a subgroup, which all make as many rounds as the longest
    /// needs. So they can exchange values in each.
    pub(super) fn rounds_in_step(
        self,
        cursor: &mut Cursor,
        team: Team,
        carried: &[Value],
        mut round: impl FnMut(&mut Cursor, Value, Option<Value>, &[Value]) -> Values,
    ) -> Values {
        let (zero, own) =
            (cursor.int(cursor.scalar(self.count), 0), self.pieces(cursor, team.threads.into()));
        let most = cursor.value(Op::Exchange(Exchange::Max), &[own]);
        cursor.repeat(zero, most, carried, |cursor, counter, carried| {
            let within = team.first_of(cursor, Part { first: zero, ..self }, counter);
            let exists = cursor.compare(CompareOp::Lt, within, self.count);
            let number = cursor.binary(BinaryOp::Add, self.first, within);
            round(cursor, number, Some(exists), carried)
        })
    }
}

/// The threads that share some iterations.
#[derive(Clone, Copy)]
pub(super) struct Team {
    /// How many there are, which is a power of two.
    pub(super) threads: u32,
    /// This one's position among them.
    pub(super) own: Value,
    /// The consecutive iterations that each takes at a time.
    pub(super) run: u32,
}

impl Team {
    /// The first iteration of `part` that this thread has in a `round`.
    fn first_of(self, cursor: &mut Cursor, part: Part, round: Value) -> Value {
        let before = cursor.binary_int(BinaryOp::Mul, round, (self.threads * self.run).into());
        let first = cursor.binary(BinaryOp::Add, part.first, before);
        let own = cursor.cast(self.own, cursor.scalar(round));
        let own = cursor.binary_int(BinaryOp::Mul, own, self.run.into());
        cursor.binary(BinaryOp::Add, first, own)
    }
}
