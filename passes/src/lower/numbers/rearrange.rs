//! Chooses cheaper float operations, before any is lowered.

use cranelift_entity::SecondaryMap;
use smallvec::smallvec;
use trilby_ir::{BinaryOp, Constant, Cursor, Function, Op, UnaryOp, Value, Values, eval, rewrite};

use super::Mode;

type Uses = SecondaryMap<Value, u32>;

pub(super) fn run(function: &mut Function, mode: Mode) {
    rewrite_floats(function, |cursor, uses, op, operands| {
        (op == BinaryOp::Div).then(|| divide(cursor, uses, operands, mode))?
    });
    if mode.fast_math && mode.target.fused_mul_add {
        rewrite_floats(function, fuse);
    }
}

/// Offers `replace` each binary operation on floats, with the number of uses of every value.
fn rewrite_floats(
    function: &mut Function,
    replace: impl Fn(&mut Cursor, &Uses, BinaryOp, [Value; 2]) -> Option<Value>,
) {
    let mut uses = Uses::new();
    function.uses().for_each(|value| uses[value] += 1);
    rewrite(function, |cursor, inst| match (&cursor[inst].op, &cursor[inst].operands[..]) {
        (&Op::Binary(op), &[a, b]) if cursor.scalar(a).is_float() => {
            replace(cursor, &uses, op, [a, b]).map(|value| smallvec![value])
        }
        _ => None,
    });
}

/// The operands of `value`, if `op` gives it and it has one use.
fn only_use_of(function: &Function, uses: &Uses, value: Value, op: Op) -> Option<Values> {
    let producer = function.producer(value)?;
    (producer.op == op && uses[value] == 1).then(|| producer.operands.clone())
}

fn divide(cursor: &mut Cursor, uses: &Uses, [a, b]: [Value; 2], mode: Mode) -> Option<Value> {
    if let Some(divisor) = cursor.as_constant(b) {
        let factor = cursor.constant(reciprocal(divisor, mode)?);
        return Some(cursor.binary(BinaryOp::Mul, a, factor));
    }
    let radicand = only_use_of(cursor, uses, b, Op::Unary(UnaryOp::Sqrt))?[0];
    if cursor.as_constant(a).is_some_and(|a| a.as_float() == 1.0) {
        return Some(cursor.unary(UnaryOp::Rsqrt, radicand));
    }
    mode.approximates(cursor.scalar(a)).then(|| {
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

/// `a op b` as a `MulAdd`. A small float gains nothing by it.
fn fuse(cursor: &mut Cursor, uses: &Uses, op: BinaryOp, [a, b]: [Value; 2]) -> Option<Value> {
    if !matches!(op, BinaryOp::Add | BinaryOp::Sub) || cursor.scalar(a).is_small_float() {
        return None;
    }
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
