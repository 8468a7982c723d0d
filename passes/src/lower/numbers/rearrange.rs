//! Strength reduction of floats: chooses cheaper operations, before any is lowered.
//!
//! ```text
//! x.sqrt() > 2.0   ──►   x > 4.0000005           x / 4.0   ──►   x * 0.25
//! 1.0 / x.sqrt()   ──►   x.rsqrt()               a * b + c ──►   a.mul_add(b, c), with `fast_math`
//! ```
//!
//! Without `fast_math`, every result keeps its bits.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;
use smallvec::smallvec;
use trilby_ir::{
    BinaryOp, CompareOp, Constant, Cursor, Function, Op, Region, Scalar, UnaryOp, UseCounts, Value,
    Values, eval, rewrite,
};

use super::mode::Mode;

pub(super) fn run(function: &mut Function, mode: Mode) {
    rewrite(function, |cursor, inst| {
        let (&Op::Compare(op), &[a, b]) = (&cursor[inst].op, &cursor[inst].operands[..]) else {
            return None;
        };
        compare_root(cursor, op, a, b).map(|value| smallvec![value])
    });
    rewrite_floats(function, |cursor, uses, op, operands| {
        (op == BinaryOp::Div).then(|| divide(cursor, uses, operands, mode))?
    });
    if mode.fast_math && mode.target.fused_mul_add {
        rewrite_floats(function, fuse);
    }
    // Longer chains of dependent operations cost nothing where other threads fill the waits.
    if mode.fast_math && mode.target.fused_mul_add && mode.target.approximations {
        let homes = homes(function);
        rewrite_floats(function, |cursor, uses, op, operands| match op {
            BinaryOp::Mul => join_factors(cursor, uses, operands),
            _ => lengthen_chain(cursor, uses, &homes, op, operands),
        });
    }
}

/// Offers `replace` each binary operation on floats, with the number of uses of every value.
fn rewrite_floats(
    function: &mut Function,
    replace: impl Fn(&mut Cursor, &UseCounts, BinaryOp, [Value; 2]) -> Option<Value>,
) {
    let uses = function.use_counts();
    rewrite(function, |cursor, inst| match (&cursor[inst].op, &cursor[inst].operands[..]) {
        (&Op::Binary(op), &[a, b]) if cursor.scalar(a).is_float() => {
            replace(cursor, &uses, op, [a, b]).map(|value| smallvec![value])
        }
        _ => None,
    });
}

/// The operands of `value`, if `op` gives it and it has one use.
fn only_use_of(function: &Function, uses: &UseCounts, value: Value, op: Op) -> Option<Values> {
    let producer = function.producer(value)?;
    (producer.op == op && uses[value] == 1).then(|| producer.operands.clone())
}

/// `root op bound`, from the radicand. Rounded roots never fall, so there is a last radicand whose
/// root is within a constant bound.
fn compare_root(cursor: &mut Cursor, op: CompareOp, root: Value, bound: Value) -> Option<Value> {
    let radicand =
        cursor.producer(root).filter(|made| made.op == Op::Unary(UnaryOp::Sqrt))?.operands[0];
    let bound = cursor.as_constant(bound).filter(|bound| {
        matches!(bound.ty(), Scalar::F32 | Scalar::F64) && (1e-15..1e15).contains(&bound.as_float())
    })?;
    let within = match op {
        CompareOp::Lt | CompareOp::Le => op,
        CompareOp::Gt | CompareOp::Ge => op.negated(),
        CompareOp::Eq | CompareOp::Ne => return None,
    };
    // It is a few floats from the bound's square at most.
    let square = eval::binary(BinaryOp::Mul, bound, bound)?.bits();
    let mut near = (square - 8..=square + 8).map(|bits| Constant::from_bits(bound.ty(), bits));
    let last = near.rfind(|&x| eval::compare(within, eval::unary(UnaryOp::Sqrt, x), bound))?;
    let last = cursor.constant(last);
    if within != op {
        return Some(cursor.compare(CompareOp::Gt, radicand, last));
    }
    let (has_root, is_within) = (
        cursor.compare_int(CompareOp::Ge, radicand, 0),
        cursor.compare(CompareOp::Le, radicand, last),
    );
    Some(cursor.binary(BinaryOp::And, has_root, is_within))
}

fn divide(cursor: &mut Cursor, uses: &UseCounts, [a, b]: [Value; 2], mode: Mode) -> Option<Value> {
    if let Some(divisor) = cursor.as_constant(b) {
        let factor = cursor.constant(reciprocal(divisor, mode)?);
        return Some(cursor.binary(BinaryOp::Mul, a, factor));
    }
    let (ty, is_one) =
        (cursor.scalar(a), cursor.as_constant(a).is_some_and(|a| a.as_float() == 1.0));
    let Some(&[radicand]) = only_use_of(cursor, uses, b, Op::Unary(UnaryOp::Sqrt)).as_deref()
    else {
        return (is_one && mode.refines_estimates(ty)).then(|| cursor.unary(UnaryOp::Recip, b));
    };
    if is_one {
        return Some(cursor.unary(UnaryOp::Rsqrt, radicand));
    }
    (mode.approximates(ty) || mode.refines_estimates(ty)).then(|| {
        let factor = cursor.unary(UnaryOp::Rsqrt, radicand);
        cursor.binary(BinaryOp::Mul, a, factor)
    })
}

/// `1 / divisor`, if multiplying by it may stand for dividing.
fn reciprocal(divisor: Constant, mode: Mode) -> Option<Constant> {
    let factor = eval::unary(UnaryOp::Recip, divisor);
    let exact = factor.as_float().mul_add(divisor.as_float(), -1.0) == 0.0;
    // Within this range a GPU flushes neither number, whatever its type.
    let normal = (factor.as_float() as f32).is_normal() && (divisor.as_float() as f32).is_normal();
    (normal && (exact || (mode.fast_math && !divisor.ty().is_small_float()))).then_some(factor)
}

/// Whether `op` on such a `term` can be part of a `MulAdd`. A small float gains nothing by it.
fn may_fuse(function: &Function, op: BinaryOp, term: Value) -> bool {
    matches!(op, BinaryOp::Add | BinaryOp::Sub) && !function.scalar(term).is_small_float()
}

/// `a op b` as a `MulAdd`.
fn fuse(cursor: &mut Cursor, uses: &UseCounts, op: BinaryOp, [a, b]: [Value; 2]) -> Option<Value> {
    may_fuse(cursor, op, a).then_some(())?;
    let [left, right] =
        [a, b].map(|term| only_use_of(cursor, uses, term, Op::Binary(BinaryOp::Mul)));
    let mut signed = |x| if op == BinaryOp::Sub { cursor.unary(UnaryOp::Neg, x) } else { x };
    let operands = match (left, right) {
        (_, Some(factors)) => [signed(factors[0]), factors[1], a],
        (Some(factors), None) => [factors[0], factors[1], signed(b)],
        (None, None) => return None,
    };
    Some(cursor.value(Op::MulAdd, &operands))
}

/// The region that makes each result.
fn homes(function: &Function) -> SecondaryMap<Value, PackedOption<Region>> {
    let mut homes = SecondaryMap::new();
    for region in function.regions() {
        let results = function[region].insts.iter().flat_map(|&inst| &function[inst].results);
        results.for_each(|&result| homes[result] = region.into());
    }
    homes
}

/// `a op b`, where one of the two is a sum of products that is made just for this. The other then starts
/// that chain of `MulAdd`s, which saves an instruction.
fn lengthen_chain(
    cursor: &mut Cursor,
    uses: &UseCounts,
    homes: &SecondaryMap<Value, PackedOption<Region>>,
    op: BinaryOp,
    [a, b]: [Value; 2],
) -> Option<Value> {
    may_fuse(cursor, op, a).then_some(())?;
    // The factors of each product, the last first.
    let products = |mut term: Value| {
        let mut found = Vec::new();
        loop {
            (homes[term] == cursor.region.into()).then_some(())?;
            let Some(operands) = only_use_of(cursor, uses, term, Op::MulAdd) else {
                found.push(only_use_of(cursor, uses, term, Op::Binary(BinaryOp::Mul))?);
                return Some(found);
            };
            term = operands[2];
            found.push(operands);
        }
    };
    let (products, is_right) =
        products(b).zip(Some(true)).or_else(|| products(a).zip(Some(false)))?;
    let signed = |cursor: &mut Cursor, x, is_subtracted| {
        if op == BinaryOp::Sub && is_subtracted { cursor.unary(UnaryOp::Neg, x) } else { x }
    };
    let first = signed(cursor, if is_right { a } else { b }, !is_right);
    Some(products.iter().rfold(first, |sum, factors| {
        let left = signed(cursor, factors[0], is_right);
        cursor.value(Op::MulAdd, &[left, factors[1], sum])
    }))
}

/// `(x * c) * d` as one product, if `c` and `d` are constants whose product is an ordinary number.
fn join_factors(cursor: &mut Cursor, uses: &UseCounts, operands: [Value; 2]) -> Option<Value> {
    let split = |operands: &[Value]| {
        (0..2).find_map(|at| Some((operands[1 - at], cursor.as_constant(operands[at])?)))
    };
    let (inner, d) = split(&operands).filter(|it| !it.1.ty().is_small_float())?;
    let (x, c) = split(&only_use_of(cursor, uses, inner, Op::Binary(BinaryOp::Mul))?)?;
    let factor =
        eval::binary(BinaryOp::Mul, c, d).filter(|it| (it.as_float() as f32).is_normal())?;
    let factor = cursor.constant(factor);
    Some(cursor.binary(BinaryOp::Mul, x, factor))
}
