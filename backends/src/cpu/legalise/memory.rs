//! Accesses that a selector has only without a mask, and atomics that it has no instruction for.

use trilby_ir::{AtomicOp, BinaryOp, CompareOp, Scalar};

use super::Native;
use crate::cpu::graph::{AliasRegion, InstData, Value, Values};
use crate::cpu::vir::{Build, Builder, Memory, Op, Place, Pointer, Type};

pub(super) fn masked_load(b: &mut Builder, native: &dyn Native, inst: &InstData<Op>) -> Values {
    let (place, mask, _) = masked(inst);
    let (ty, members) = (b.ty(inst.results[0]), inst.results.len() as u32);
    if let Some(indices) = place.indices {
        // An idle lane reads the first element, which is quicker than a branch.
        let zero = b.zero(b.ty(indices));
        let indices = Some(b.select(mask, indices, zero));
        return b.load_members(ty, members, Place { indices, ..place });
    }
    let mut is_readable = is_full(b, mask);
    let reach = place.step * i64::from(ty.lanes - 1);
    let stretch = reach.min(0)..reach.max(0) + i64::from(members * ty.lane.size());
    if let Some(page) = native.page_bytes().filter(|&page| 2 * reach.abs() < page.into()) {
        let [first, last] =
            [stretch.start, stretch.end - 1].map(|at| b.address(place.first.plus(at)));
        let differing = b.combine(BinaryOp::Xor, first, last);
        let is_in_one_page = b.test(CompareOp::Lt, Scalar::U64, differing, page);
        is_readable = b.combine(BinaryOp::Or, is_readable, is_in_one_page);
    }
    let loaded = b.fork(is_readable, |b, is_readable| {
        if is_readable {
            return b.load_members(ty, members, place).into_vec();
        }
        let loaded = b.each_lane(mask, &[], &vec![ty.lane; members as usize], |b, lane, _| {
            let at = b.indexed(place.first, (Scalar::I64, lane), place.step);
            b.load_members(Type::scalar(ty.lane), members, at.strided(0))
        });
        loaded.into_vec()
    });
    loaded.into()
}

/// Loading, blending and storing would race with the owners of the idle lanes.
pub(super) fn masked_store(b: &mut Builder, inst: &InstData<Op>) -> Values {
    let (place, mask, members) = masked(inst);
    let is_full = is_full(b, mask);
    b.fork(is_full, |b, is_full| {
        if is_full {
            b.store_members(members, place);
            return Vec::new();
        }
        b.each_lane(
            mask,
            &[members, place.indices.as_slice()].concat(),
            &[],
            |b, lane, scalars| {
                let index = scalars.get(members.len()).copied().unwrap_or(lane);
                let at = b.indexed(place.first, (b.ty(index).lane, index), place.step);
                b.store_members(&scalars[..members.len()], at.strided(0));
                Values::new()
            },
        );
        Vec::new()
    });
    Values::new()
}

/// The place without its mask, that mask, and what is stored.
fn masked(inst: &InstData<Op>) -> (Place, Value, &[Value]) {
    let (mut place, stored) = inst.access().expect("it is an access");
    let mask = place.mask.take().expect("every selector has all accesses without masks");
    (place, mask, stored)
}

fn is_full(b: &mut Builder, mask: Value) -> Value {
    let idle = b.not(mask);
    let has_idle = b.any(idle);
    b.not(has_idle)
}

/// A gather from a copy of `table` in memory.
pub(super) fn shuffle(b: &mut Builder, table: Value, indices: Value) -> Value {
    let (whole, number) = (b.ty(table), b.ty(indices).lane.unsigned());
    let copy = b.scratch(whole.bytes());
    b.store(table, copy);
    let indices = b.cast(number, Scalar::I32, indices);
    let indices = b.with(BinaryOp::And, Scalar::I32, indices, whole.lanes - 1);
    let place = Place { indices: Some(indices), ..copy.strided(whole.lane.size()) };
    b.load_members(b.ty(indices).of(whole.lane), 1, place)[0]
}

pub(super) fn compare_and_swap_loop(
    b: &mut Builder,
    (op, ty, region): (AtomicOp, Scalar, AliasRegion),
    address: Value,
    operand: Value,
) -> Value {
    let op = op.combining().expect("every selector has the atomics that replace a value");
    let (bits, mut old) = (ty.unsigned(), operand);
    let guess = b.load(Type::scalar(bits), Pointer::new(address, Memory::Mutable(region)));
    b.do_while([guess], |b, [expected]| {
        old = b.bitcast(ty, expected);
        let new = b.binary(op, ty, old, operand);
        let args = [address, expected, b.bitcast(bits, new)];
        let exchange = Op::Atomic(AtomicOp::CompareExchange, bits, region);
        let found = b.value(exchange, &args, Type::scalar(bits));
        (b.compare(CompareOp::Ne, bits, found, expected), [found])
    });
    old
}
