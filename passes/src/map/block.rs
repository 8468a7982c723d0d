//! Blocking: a group computes one block of a contraction, from slabs of its operands that pass through
//! shared memory. Each thread keeps the carried values of a tile of work-items in registers.
//!
//! ```text
//! for k in 0..n {                          for slab in 0..n / 8 {
//!     sum += a[kc.y][k] * b[k][kc.x]; ──►      shared = fetched;  barrier;  fetched = /* the next slab */;
//! }                                            for k in 0..8 { sums[i][j] += shared_a[k][i] * shared_b[k][j]; }
//!                                          }
//! ```
//!
//! One slab is written while the other is read, so an iteration has one barrier (double buffering), and
//! nobody waits for a fetch (software pipelining). Each work-item does the same arithmetic in the same
//! order, so its results keep their bits.

use rustc_hash::FxHashMap;
use trilby_ir::{
    Access, Axis, BinaryOp, Builtin, CompareOp, Cursor, ForLoop, Function, Inst, Lens, Op, Region,
    Scalar, Substitution, Type, Value, Values,
};

use super::derive::{Items, Settled, context, recompute, region_of, set_aside, settle};

/// The neighbours whose operands move as one vector.
const LANES: u32 = 4;
/// Each subgroup lies in a patch of threads of this width, so that it reads few different vectors.
const PATCH: u32 = 8;

/// The sizes of a block. Each pair is for x and y.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    /// Those of a group. Both are powers of two, from [`PATCH`] up.
    pub(super) threads: [u32; 2],
    /// The vectors of work-items in a thread's tile.
    pub(super) vectors: [u32; 2],
    /// The iterations of a slab. Its vectors are a multiple of the group's threads.
    pub(super) depth: u32,
}

impl Shape {
    pub(super) fn group(self) -> u32 {
        self.threads[0] * self.threads[1]
    }

    /// The work-items of a tile along `axis`.
    pub(super) fn tile(self, axis: usize) -> u32 {
        LANES * self.vectors[axis]
    }

    /// Those of a block.
    pub(super) fn extent(self, axis: usize) -> u32 {
        self.tile(axis) * self.threads[axis]
    }

    /// The type of the two slabs of `operand`. A spare vector puts neighbouring rows in different banks.
    pub(super) fn slabs(self, operand: &Operand) -> Type {
        let length = self.extent(operand.axis) / LANES + u32::from(operand.follows_counter);
        let row = Type::array(Type::Vector(operand.staged, LANES as u8), length);
        Type::array(Type::array(row, self.depth), 2)
    }
}

/// A value that every iteration loads, and that depends on x or on y but not on both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Operand {
    /// What makes it: a load, or a cast of one.
    pub(super) inst: Inst,
    /// The axis on which it depends.
    pub(super) axis: usize,
    /// The type in which it is staged, which has all its values.
    pub(super) staged: Scalar,
    /// Whether it is iterations that lie together in memory, and not work-items.
    pub(super) follows_counter: bool,
}

/// A contraction that is blocked. Its kernel neither checks nor prints, and has no effect up to the end
/// of the loop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Blocked {
    /// The branches round the loop.
    pub(super) settled: Settled,
    /// The loop. It counts `i32`s upwards by one, at least once, and alike in all work-items.
    pub(super) inst: Inst,
    pub(super) operands: Vec<Operand>,
    pub(super) shape: Shape,
    /// Whether a block may reach past the range, in x and in y.
    pub(super) is_ragged: [bool; 2],
}

impl Blocked {
    /// The kernel with a group for each block. It takes [`Items`] after the others.
    pub(super) fn apply(&self, function: &Function) -> Function {
        let mut function = function.clone();
        settle(&mut function, &self.settled);
        let counted = function.as_for(&function[self.inst]).expect("it is a counted loop");
        let (items, code) = (Items::declare(&mut function, 3), set_aside(&mut function));
        let top = function[code].insts.clone();
        let at = top.iter().position(|&it| it == self.inst).expect("no branch is round it");
        let [before, after] = [&top[..at], &top[at + 1..]].map(|it| region_of(&mut function, it));
        let is_staged = |inst: &Inst| self.operands.iter().any(|it| it.inst == *inst);
        function[counted.body].insts.retain(|inst| !is_staged(inst));

        let cursor = &mut Cursor::new(&mut function);
        cursor.span = cursor[self.inst].span;
        let mut block = Block::new(cursor, self, items, &counted);
        let entry = block.begin(cursor, before);
        let results = block.contract(cursor, &entry);
        block.finish(cursor, after, &results);
        function
    }
}

/// One work-item of a thread's tile.
struct Member {
    /// Its column and its row in the tile.
    place: [usize; 2],
    /// Its position, which may be past the range, and the nearest that is not.
    wanted: [Value; 2],
    position: [Value; 3],
    copies: Substitution,
}

/// What a thread knows of its block.
struct Block<'a> {
    blocked: &'a Blocked,
    items: Items,
    counted: &'a ForLoop,
    /// The first work-item of the block.
    corner: [Value; 3],
    /// The thread's number in its group, and its position there.
    thread: Value,
    own: [Value; 2],
    /// The shared memory of each operand.
    slabs: Values,
    /// The first and the last counter.
    counters: [Value; 2],
    members: Vec<Member>,
}

fn slab_vector() -> Access {
    Access::indexed(Lens::Elements, 3)
}

/// The remainder and the quotient of `number` by a power of two.
fn digits(cursor: &mut Cursor, number: Value, base: u32) -> [Value; 2] {
    [(BinaryOp::And, base - 1), (BinaryOp::Shr, base.ilog2())]
        .map(|(op, by)| cursor.binary_int(op, number, by.into()))
}

/// `factor * high + low`.
fn scaled(cursor: &mut Cursor, high: Value, factor: u32, low: Value) -> Value {
    let product = cursor.binary_int(BinaryOp::Mul, high, factor.into());
    cursor.binary(BinaryOp::Add, product, low)
}

impl<'a> Block<'a> {
    fn new(cursor: &mut Cursor, blocked: &'a Blocked, items: Items, counted: &'a ForLoop) -> Self {
        let shape = blocked.shape;
        let declare = |operand| cursor.value(Op::Shared(shape.slabs(operand)), &[]);
        let slabs = blocked.operands.iter().map(declare).collect();
        let mut corner = [Axis::X, Axis::Y, Axis::Z].map(|it| context(cursor, Builtin::Group, it));
        for (axis, first) in corner[..2].iter_mut().enumerate() {
            *first = cursor.binary_int(BinaryOp::Mul, *first, shape.extent(axis).into());
        }
        let thread = context(cursor, Builtin::Local, Axis::X);
        let [within, rest] = digits(cursor, thread, PATCH);
        let [y, patch] = digits(cursor, rest, shape.threads[1]);
        let own = [scaled(cursor, patch, PATCH, within), y];
        let [start, end] = items.act_for(cursor, corner, |cursor| {
            [counted.range.start, counted.range.end]
                .map(|bound| recompute(cursor, bound, &mut FxHashMap::default()))
        });
        let counters = [start, cursor.binary_int(BinaryOp::Sub, end, 1)];
        Block { blocked, items, counted, corner, thread, own, slabs, counters, members: Vec::new() }
    }

    /// The position along `axis` of a `lane` of the block's vector number `vector`, and the nearest in
    /// the range.
    fn position(&self, cursor: &mut Cursor, axis: usize, vector: Value, lane: u32) -> [Value; 2] {
        let first = scaled(cursor, vector, LANES, self.corner[axis]);
        let wanted = cursor.binary_int(BinaryOp::Add, first, lane.into());
        if !self.blocked.is_ragged[axis] {
            return [wanted; 2];
        }
        let last = cursor.binary_int(BinaryOp::Sub, self.items.range[axis], 1);
        [wanted, cursor.binary(BinaryOp::Min, wanted, last)]
    }

    /// The number in the block of the thread's vector `number` along `axis`.
    fn own_vector(&self, cursor: &mut Cursor, axis: usize, number: u32) -> Value {
        let before = number * self.blocked.shape.threads[axis];
        cursor.binary_int(BinaryOp::Add, self.own[axis], before.into())
    }

    /// Runs what comes `before` the loop for each work-item of the tile, and gives what they all carry
    /// into it. One that is past the range does as the nearest that is not.
    fn begin(&mut self, cursor: &mut Cursor, before: Region) -> Values {
        let [columns, rows] = [0, 1].map(|axis| {
            let position = |number: u32| {
                let vector = self.own_vector(cursor, axis, number / LANES);
                self.position(cursor, axis, vector, number % LANES)
            };
            (0..self.blocked.shape.tile(axis)).map(position).collect::<Vec<_>>()
        });
        let mut entry = Values::new();
        for (row, y) in rows.iter().enumerate() {
            for (column, x) in columns.iter().enumerate() {
                let (position, mut copies) = ([x[1], y[1], self.corner[2]], Default::default());
                self.items.act_for(cursor, position, |it| it.duplicate(before, &[], &mut copies));
                entry.extend(self.counted.carried.entry.iter().map(|&it| copies.get(it)));
                let (place, wanted) = ([column, row], [x[0], y[0]]);
                self.members.push(Member { place, wanted, position, copies });
            }
        }
        entry
    }

    /// The loop, as one over whole slabs and one over the rest.
    fn contract(&mut self, cursor: &mut Cursor, entry: &[Value]) -> Values {
        let (depth, zero) = (self.blocked.shape.depth, cursor.constant(0));
        let span = cursor.binary(BinaryOp::Sub, self.counters[1], self.counters[0]);
        let trips = cursor.binary_int(BinaryOp::Add, span, 1);
        let [rest, whole] = digits(cursor, trips, depth);
        let state = [entry, &self.fetch(cursor, zero)].concat();
        let state = cursor.repeat(zero, whole, &state, |cursor, slab, state| {
            let (carried, fetched) = state.split_at(entry.len());
            self.share(cursor, slab, fetched);
            let next = cursor.binary_int(BinaryOp::Add, slab, 1);
            let (fetched, mut carried) = (self.fetch(cursor, next), Values::from(carried));
            for row in 0..depth {
                let row = cursor.constant(row as i32);
                carried = self.iteration(cursor, [slab, row], &carried);
            }
            carried.into_iter().chain(fetched).collect()
        });
        let (carried, fetched) = state.split_at(entry.len());
        let has_rest = cursor.compare_int(CompareOp::Ne, rest, 0);
        cursor.when_else(has_rest, carried, |cursor| {
            self.share(cursor, whole, fetched);
            cursor.repeat(zero, rest, carried, |it, row, carried| {
                self.iteration(it, [whole, row], carried)
            })
        })
    }

    /// The row and the vector of each part of a slab of `operand` that this thread brings in.
    fn slots(&self, cursor: &mut Cursor, operand: &Operand) -> Vec<[Value; 2]> {
        let shape = self.blocked.shape;
        let (vectors, group) = (shape.extent(operand.axis) / LANES, shape.group());
        let base = if operand.follows_counter { shape.depth } else { vectors };
        let [low, high] = digits(cursor, self.thread, base);
        let slot = |part: u32| {
            let high = cursor.binary_int(BinaryOp::Add, high, (part * group / base).into());
            if operand.follows_counter { [low, high] } else { [high, low] }
        };
        (0..shape.depth * vectors / group).map(slot).collect()
    }

    /// Loads the thread's parts of a `slab`. Past the end of the loop, it loads the last iteration again.
    fn fetch(&self, cursor: &mut Cursor, slab: Value) -> Values {
        let ([start, last], mut fetched) = (self.counters, Values::new());
        let most = cursor.binary(BinaryOp::Sub, last, start);
        for operand in &self.blocked.operands {
            let value = cursor[operand.inst].results[0];
            cursor.span = cursor[operand.inst].span;
            for [row, vector] in self.slots(cursor, operand) {
                let number = scaled(cursor, slab, self.blocked.shape.depth, row);
                let number = cursor.binary(BinaryOp::Min, number, most);
                let counter = cursor.binary(BinaryOp::Add, start, number);
                for lane in 0..LANES {
                    let mut position = self.corner;
                    position[operand.axis] = self.position(cursor, operand.axis, vector, lane)[1];
                    let known = &mut FxHashMap::from_iter([(self.counted.counter, counter)]);
                    let copy =
                        self.items.act_for(cursor, position, |it| recompute(it, value, known));
                    fetched.push(cursor.cast(copy, operand.staged));
                }
            }
        }
        fetched
    }

    /// Stores what has been `fetched` of a `slab`, and waits until all threads have.
    fn share(&self, cursor: &mut Cursor, slab: Value, fetched: &[Value]) {
        let (side, mut vectors) =
            (cursor.binary_int(BinaryOp::And, slab, 1), fetched.chunks(LANES as usize));
        for (operand, &slabs) in self.blocked.operands.iter().zip(&self.slabs) {
            for ([row, vector], lanes) in self.slots(cursor, operand).into_iter().zip(&mut vectors)
            {
                let whole =
                    cursor.value(Op::Construct(Type::Vector(operand.staged, LANES as u8)), lanes);
                cursor.store(slab_vector(), slabs, &[side, row, vector], whole);
            }
        }
        cursor.emit(Op::Barrier, &[]);
    }

    /// One iteration for all work-items of the tile, whose operands are in this row of this slab.
    fn iteration(
        &mut self,
        cursor: &mut Cursor,
        [slab, row]: [Value; 2],
        carried: &[Value],
    ) -> Values {
        let (shape, side) = (self.blocked.shape, cursor.binary_int(BinaryOp::And, slab, 1));
        for (operand, &slabs) in self.blocked.operands.iter().zip(&self.slabs) {
            let (value, mut lanes) = (cursor[operand.inst].results[0], Values::new());
            cursor.span = cursor[operand.inst].span;
            for number in 0..shape.vectors[operand.axis] {
                let vector = self.own_vector(cursor, operand.axis, number);
                let whole = cursor.load(slab_vector(), slabs, &[side, row, vector]);
                for lane in 0..LANES {
                    let staged = cursor.value(Op::Extract(lane), &[whole]);
                    lanes.push(cursor.cast(staged, cursor.scalar(value)));
                }
            }
            for member in &mut self.members {
                member.copies.insert(value, lanes[member.place[operand.axis]]);
            }
        }
        let number = scaled(cursor, slab, shape.depth, row);
        let counter = cursor.binary(BinaryOp::Add, self.counters[0], number);
        let (counted, mut next) = (self.counted, Values::new());
        let owns = carried.chunks(counted.carried.entry.len());
        for (Member { position, copies, .. }, own) in self.members.iter_mut().zip(owns) {
            let run = |it: &mut Cursor| it.duplicate_iteration(counted, counter, own, copies);
            next.extend(self.items.act_for(cursor, *position, run).next);
        }
        next
    }

    /// Runs what comes `after` the loop for each work-item of the tile that is in the range.
    fn finish(self, cursor: &mut Cursor, after: Region, results: &[Value]) {
        let carried = &self.counted.carried;
        for (mut member, own) in self.members.into_iter().zip(results.chunks(carried.entry.len())) {
            member.copies.replace(cursor, &carried.results, own);
            let mut exists = cursor.constant(true);
            for axis in (0..2).filter(|&axis| self.blocked.is_ragged[axis]) {
                let is_inside =
                    cursor.compare(CompareOp::Lt, member.wanted[axis], self.items.range[axis]);
                exists = cursor.binary(BinaryOp::And, exists, is_inside);
            }
            cursor.when(exists, |cursor| {
                let run = |it: &mut Cursor| it.duplicate(after, &[], &mut member.copies);
                self.items.act_for(cursor, member.position, run);
            });
        }
    }
}
