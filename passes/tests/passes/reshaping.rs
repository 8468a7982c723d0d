//! That the rewrites which a code generator picks take place, and where they must not.

use trilby_ir::{BinaryOp, Op, Scalar};

use crate::{in_loop, lowered};

/// How many operations reassociation takes out of a loop that does `statement`.
fn hoisted(statement: &str) -> usize {
    let body = format!("let mut s = 0; for i in 0..a.len() {{ {statement} }} out.set(kc.x, s);");
    let params = "a: &Array<i32>, bytes: &Array<u8>, out: &mut Array<i32>, p: i32, q: i32, r: u8";
    let mut core = lowered(params, &body);
    let before = in_loop(core.function()).len();
    core.reassociate().unwrap();
    before - in_loop(core.function()).len()
}

#[test]
fn invariant_terms_leave_a_loop() {
    assert_eq!(hoisted("s ^= p + a.get(i) + q - kc.x;"), 2);
    assert_eq!(hoisted("s ^= p - a.get(i) + 7;"), 0, "a negation would take the place of the sum");
    assert_eq!(hoisted("s ^= 3 * (a.get(i) + p) + q;"), 1);
    assert_eq!(hoisted("if p + a.get(i) == q { s = i; }"), 1);
    assert_eq!(hoisted("if p - a.get(i) != bytes.get(i) as i32 + q { s = i; }"), 1);
}

#[test]
fn an_order_is_regrouped_only_where_nothing_wraps() {
    assert_eq!(hoisted("if r as i32 + (bytes.get(i) as i32) < (p & 511) { s = i; }"), 1);
    assert_eq!(hoisted("if a.get(i) + (r as i32) < (p & 511) { s = i; }"), 0);
    assert_eq!(hoisted("if r as i32 + (bytes.get(i) as i32) < p { s = i; }"), 0);
}

/// The types in which `wanted` takes its first operand in `expression`, once that is narrowed.
fn narrowed(expression: &str, wanted: Op) -> Vec<Scalar> {
    let body = format!(
        "let (long, word) = (a.get(kc.x), b.get(kc.x)); out.set(kc.x, ({expression}) as f32);"
    );
    let mut core = lowered("a: &Array<u64>, b: &Array<i16>, out: &mut Array<f32>", &body);
    core.narrow_to_words().unwrap();
    let function = core.function();
    let found = function.insts().filter(|inst| inst.op == wanted);
    found.map(|inst| function.scalar(inst.operands[0])).collect()
}

#[test]
fn what_fits_a_word_is_computed_in_one() {
    let (converted, binary) = (|| Op::Cast(Scalar::F32), Op::Binary);
    assert_eq!(narrowed("long >> 40", converted()), [Scalar::I32]);
    assert_eq!(narrowed("long % 4000000000", converted()), [Scalar::U32]);
    assert_eq!(narrowed("long >> 31", converted()), [Scalar::U64]);
    assert_eq!(narrowed("word as i64 * word as i64", binary(BinaryOp::Mul)), [Scalar::I32]);
    assert_eq!(narrowed("word as i64 * 100000", binary(BinaryOp::Mul)), [Scalar::I64]);
    assert_eq!(narrowed("(long >> 32) / (long >> 50 | 1)", binary(BinaryOp::Div)), [Scalar::U32]);
    assert_eq!(narrowed("(long * long) & 0xFFFF", binary(BinaryOp::Mul)), [Scalar::I32]);
}

/// The selects that are left of `update`, which assigns to three variables in a loop.
fn selects_left(update: &str) -> usize {
    let body = format!(
        "let (mut p, mut q, mut r) = (0, 0, 0);
        for i in 0..a.len() {{ let v = a.get(i); {update} }}
        out.set(kc.x, p + q + r);"
    );
    let mut core = lowered("a: &Array<i32>, out: &mut Array<i32>, key: i32", &body);
    core.branch_on_rare_updates().unwrap();
    in_loop(core.function()).into_iter().filter(|op| *op == Op::Select).count()
}

#[test]
fn only_a_search_or_a_record_becomes_a_branch() {
    assert_eq!(selects_left("if v == key { (p, q, r) = (i, p, q); }"), 0);
    assert_eq!(selects_left("if v > p { (p, q, r) = (v, i, q); }"), 0);
    assert_eq!(selects_left("if v & 3 == key & 3 { (p, q, r) = (i, p, q); }"), 3);
    assert_eq!(selects_left("if v == key { (p, q, r) = (p + 1, q + i, r ^ i); }"), 3);
    assert_eq!(selects_left("if v > key { (p, q, r) = (v, i, q); }"), 3);
}
