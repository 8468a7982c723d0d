//! Cuts the iterations of a loop into parts: the blocks of a reduction's tree, and the rounds in which
//! several threads take one each.

use trilby_ir::reduction::BLOCK;
use trilby_ir::{BinaryOp, CompareOp, Cursor, LoopRange, Value, Values};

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
pub(super) fn grain(level: u32) -> u64 {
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

    /// Shares the iterations among so many `threads`, of which this is number `own`. In each round they
    /// take consecutive ones, and only the last round may leave some of them without.
    ///
    /// `round` takes the number of the thread's iteration, whether it has one if that is in doubt, and
    /// the carried values.
    pub(super) fn rounds(
        self,
        cursor: &mut Cursor,
        (own, threads): (Value, u32),
        carried: &[Value],
        mut round: impl FnMut(&mut Cursor, Value, Option<Value>, &[Value]) -> Values,
    ) -> Values {
        let ty = cursor.scalar(self.count);
        let (own, zero) = (cursor.cast(own, ty), cursor.int(ty, 0));
        let [full, rest] = [BinaryOp::Div, BinaryOp::Rem]
            .map(|op| cursor.binary_int(op, self.count, threads.into()));
        let number = |cursor: &mut Cursor, round: Value| {
            let before = cursor.binary_int(BinaryOp::Mul, round, threads.into());
            let first = cursor.binary(BinaryOp::Add, self.first, before);
            cursor.binary(BinaryOp::Add, first, own)
        };
        let carried = cursor.repeat(zero, full, carried, |cursor, counter, carried| {
            let number = number(cursor, counter);
            round(cursor, number, None, carried)
        });
        let has_rest = cursor.compare_int(CompareOp::Ne, rest, 0);
        cursor.when_else(has_rest, &carried, |cursor| {
            let (number, exists) = (number(cursor, full), cursor.compare(CompareOp::Lt, own, rest));
            round(cursor, number, Some(exists), &carried)
        })
    }
}
