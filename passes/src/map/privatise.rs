//! Privatisation of atomics whose old value is unused. A few long-lived groups run all the work-items,
//! gather their updates in registers or in shared memory, and make one real atomic for each place.
//!
//! ```text
//! total.atomic_add(0, a[kc.x]);     ──►    for x in own_items { sum += a[x]; }
//!                                          if lane == 0 { total.atomic_add(0, /* all lanes' sums */); }
//!
//! bins.atomic_add(a[kc.x], 1);      ──►    for x in own_items { shared.atomic_add(a[x], 1); }
//!                                          for bin in own_bins { bins.atomic_add(bin, shared[bin]); }
//! ```

use rustc_hash::FxHashMap;
use trilby_ir::reduction::identity;
use trilby_ir::subgroup::LANES;
use trilby_ir::{
    Access, AtomicOp, Axis, BinaryOp, Builtin, CompareOp, Cursor, Function, Inst, InstData,
    Iteration, Lens, LoopRange, Op, Region, Scalar, Substitution, Type, Value, Values, rewrite,
    ssa,
};

use super::derive::{Items, add_param, context, divide, recompute, set_aside};
use super::merge::{across_lanes, by};
use super::parts::{Part, Team};

/// Which atomics are gathered, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Privatised {
    /// The threads of a group.
    pub(super) threads: u32,
    /// The consecutive work-items that a thread takes at a time.
    pub(super) run: u32,
    /// That of the range.
    pub(super) rank: usize,
    /// The atomics whose place is the same all along x.
    pub(super) in_registers: Vec<Inst>,
    /// The buffers of which a group has a copy.
    pub(super) in_bins: Vec<Bins>,
}

/// A buffer that only atomics with one operator reach, each a whole element.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bins {
    pub(super) buffer: Value,
    pub(super) op: AtomicOp,
    pub(super) ty: Scalar,
    /// The buffer has no more elements.
    pub(super) capacity: u32,
}

/// An atomic that is gathered in registers.
struct Register {
    atomic: InstData,
    op: BinaryOp,
    /// Private variables: the total so far, and whether the atomic has been reached.
    variables: [Value; 2],
}

impl Privatised {
    /// The kernel whose work-items are the threads. It takes [`Items`], and then the work-items of a
    /// *stretch* along x, the stretches of a row, and those of the range. A group takes whole stretches.
    pub(super) fn apply(&self, function: &Function) -> Function {
        let mut function = function.clone();
        let items = Items::declare(&mut function, self.rank);
        let [length, per_row, stretches] = ["stretch", "per_row", "stretches"]
            .map(|name| add_param(&mut function, name, Type::I32));
        let code = set_aside(&mut function);
        let cursor = &mut Cursor::new(&mut function);
        let own = context(cursor, Builtin::Local, Axis::X);
        let copies: Values =
            self.in_bins.iter().map(|bins| self.empty_copy(cursor, bins, own)).collect();
        let registers: Vec<_> =
            self.in_registers.iter().map(|&it| Register::new(cursor, it)).collect();
        self.redirect(cursor, code, &registers, &copies);
        let barrier =
            |cursor: &mut Cursor| (!copies.is_empty()).then(|| cursor.emit(Op::Barrier, &[]));

        barrier(cursor);
        let [start, step] =
            [Builtin::Group, Builtin::GroupCount].map(|it| context(cursor, it, Axis::X));
        let own_stretches = LoopRange { step, ..LoopRange::unit(cursor, start, stretches) };
        cursor.for_loop(own_stretches, &[], |cursor, stretch, _| {
            let [row, within] = divide(cursor, stretch, per_row);
            let (position, first) =
                (items.position(cursor, 1, row), cursor.binary(BinaryOp::Mul, within, length));
            let left = cursor.binary(BinaryOp::Sub, items.range[0], first);
            let count = cursor.binary(BinaryOp::Min, left, length);
            let [first, count] = [first, count].map(|it| cursor.cast(it, Scalar::U32));
            registers.iter().for_each(|register| register.clear(cursor));
            Part { first, count }.rounds(
                cursor,
                Team { threads: self.threads, own, run: self.run },
                &[],
                |cursor, x, exists, _| {
                    let (x, always) = (cursor.cast(x, Scalar::I32), cursor.constant(true));
                    cursor.when_else(exists.unwrap_or(always), &[], |cursor| {
                        let run =
                            |it: &mut Cursor| it.duplicate(code, &[], &mut Substitution::default());
                        items.act_for(cursor, [x, position[1], position[2]], run)
                    })
                },
            );
            items.act_for(cursor, position, |cursor| {
                registers.iter().for_each(|it| it.flush(cursor))
            });
            Iteration { stop: cursor.constant(false), next: Values::new() }
        });
        barrier(cursor);
        self.in_bins
            .iter()
            .zip(&copies)
            .for_each(|(bins, &copy)| self.flush(cursor, bins, copy, own));
        ssa::promote(&mut function, registers.iter().flat_map(|it| it.variables).collect());
        function
    }

    /// Points the atomics in `code` at the `registers` and at the `copies` of buffers.
    fn redirect(
        &self,
        cursor: &mut Cursor,
        code: Region,
        registers: &[Register],
        copies: &[Value],
    ) {
        let body = cursor.body();
        let before = std::mem::take(&mut cursor[body].insts);
        cursor[body].insts = cursor[code].insts.clone();
        rewrite(cursor, |cursor, inst| {
            let data = cursor[inst].clone();
            let at = data.as_access().filter(|_| matches!(data.op, Op::Atomic(..)))?;
            if let Some(position) = self.in_registers.iter().position(|&it| it == inst) {
                registers[position].update(cursor, at.stored?);
                return Some(Values::new());
            }
            let (bins, &copy) =
                self.in_bins.iter().zip(copies).find(|it| it.0.buffer == at.base)?;
            let bin = cursor.flat_index(at.base, at.indices);
            Some(cursor.emit(Op::Atomic(bins.op, element()), &[copy, bin, at.stored?]))
        });
        cursor[code].insts = std::mem::replace(&mut cursor[body].insts, before);
    }

    /// Runs `visit` on each bin of this thread, which is number `own` in its group.
    fn each_bin(
        &self,
        cursor: &mut Cursor,
        bins: &Bins,
        own: Value,
        visit: impl Fn(&mut Cursor, Value),
    ) {
        let count = cursor.value(Op::Length(Lens::Flat, 0), &[bins.buffer]);
        let all = Part { first: cursor.constant(0u32), count: cursor.cast(count, Scalar::U32) };
        all.rounds(
            cursor,
            Team { threads: self.threads, own, run: 1 },
            &[],
            |cursor, bin, exists, _| {
                let (bin, always) = (cursor.cast(bin, Scalar::I32), cursor.constant(true));
                cursor.when(exists.unwrap_or(always), |cursor| visit(cursor, bin));
                Values::new()
            },
        );
    }

    fn empty_copy(&self, cursor: &mut Cursor, bins: &Bins, own: Value) -> Value {
        let copy = cursor.value(Op::Shared(Type::array(bins.ty, bins.capacity)), &[]);
        let name = cursor.origin_name(bins.buffer);
        cursor.suggest_name(copy, Some(format!("own_{name}").into()));
        let nothing = nothing(cursor, bins.op, bins.ty);
        self.each_bin(cursor, bins, own, |cursor, bin| {
            cursor.store(element(), copy, &[bin], nothing)
        });
        copy
    }

    fn flush(&self, cursor: &mut Cursor, bins: &Bins, copy: Value, own: Value) {
        let nothing = nothing(cursor, bins.op, bins.ty);
        self.each_bin(cursor, bins, own, |cursor, bin| {
            let total = cursor.load(element(), copy, &[bin]);
            let [found, empty] = [total, nothing].map(|it| match bins.ty.is_float() {
                true => cursor.value(Op::Bitcast(bins.ty.unsigned()), &[it]),
                false => it,
            });
            let is_hit = cursor.compare(CompareOp::Ne, found, empty);
            let update = Op::Atomic(bins.op, Access::indexed(Lens::Flat, 1));
            cursor.when(is_hit, |cursor| _ = cursor.emit(update, &[bins.buffer, bin, total]));
        });
    }
}

fn element() -> Access {
    Access::indexed(Lens::Elements, 1)
}

/// The operand with which `op` changes nothing.
fn nothing(cursor: &mut Cursor, op: AtomicOp, ty: Scalar) -> Value {
    cursor.constant(op.combining().and_then(|op| identity(op, ty)).expect("the atomic combines"))
}

impl Register {
    fn new(cursor: &mut Cursor, inst: Inst) -> Register {
        let atomic = cursor[inst].clone();
        let Op::Atomic(op, _) = atomic.op else { unreachable!("it is an atomic") };
        let types = [cursor.scalar(atomic.results[0]), Scalar::Bool];
        let variables = types.map(|ty| cursor.value(Op::Private(ty.into()), &[]));
        Register { atomic, op: op.combining().expect("the atomic combines"), variables }
    }

    fn get(&self, cursor: &mut Cursor) -> [Value; 2] {
        self.variables.map(|variable| cursor.load(Access::default(), variable, &[]))
    }

    fn set(&self, cursor: &mut Cursor, total: Value, is_reached: bool) {
        let is_reached = cursor.constant(is_reached);
        for (variable, value) in self.variables.into_iter().zip([total, is_reached]) {
            cursor.store(Access::default(), variable, &[], value);
        }
    }

    fn clear(&self, cursor: &mut Cursor) {
        let nothing = identity(self.op, cursor.scalar(self.atomic.results[0]));
        let nothing = cursor.constant(nothing.expect("the atomic combines"));
        self.set(cursor, nothing, false);
    }

    fn update(&self, cursor: &mut Cursor, operand: Value) {
        let [total, _] = self.get(cursor);
        let total = cursor.binary(self.op, total, operand);
        self.set(cursor, total, true);
    }

    /// Its place may be in bounds only where the atomic is reached.
    fn flush(&self, cursor: &mut Cursor) {
        cursor.span = self.atomic.span;
        let [total, is_reached] = self.get(cursor);
        let total = across_lanes(cursor, LANES, &[total], &by(self.op))[0];
        let is_reached = across_lanes(cursor, LANES, &[is_reached], &by(BinaryOp::Or))[0];
        let lane = cursor.value(Op::Lane, &[]);
        let is_first = cursor.compare_int(CompareOp::Eq, lane, 0);
        let updates = cursor.binary(BinaryOp::And, is_reached, is_first);
        cursor.when(updates, |cursor| {
            let (mut atomic, known) = (self.atomic.clone(), &mut FxHashMap::default());
            atomic.indices_mut().iter_mut().for_each(|it| *it = recompute(cursor, *it, known));
            *atomic.operands.last_mut().expect("an atomic has an operand") = total;
            cursor.emit(atomic.op, &atomic.operands);
        });
    }
}
