//! Bounds checks are removed on the word of ranges and known bits, so they are held against `eval`.

use fastrand::Rng;
use trilby_ir::{BinaryOp, CompareOp, Constant, Op, Scalar, UnaryOp, eval};
use trilby_passes::analysis::integers::interval::{Interval, evaluate, restrict};
use trilby_passes::analysis::integers::{KnownBits, bits};

/// A few numbers of `ty`, often near one another, near 0 or near an end of the type.
fn sample(rng: &mut Rng, ty: Scalar) -> (Interval, Vec<Constant>) {
    let (least, most) = ty.range();
    let anchors = [
        0,
        least,
        most,
        ty.bits().into(),
        rng.i128(least..=most),
        rng.i128(least..=most) >> rng.u32(..64),
    ];
    let [a, b] =
        [(); 2].map(|()| (rng.choice(anchors).unwrap() + rng.i128(-4..=4)).clamp(least, most));
    let b = if rng.bool() { b } else { (a + rng.i128(0..6)).min(most) };
    let bounds = Interval::new(a.min(b), a.max(b));
    let numbers =
        [a, b, 0, -1, 1, rng.i128(bounds.low..=bounds.high), rng.i128(bounds.low..=bounds.high)];
    (bounds, numbers.map(|number| Constant::int(ty, number.clamp(bounds.low, bounds.high))).into())
}

fn operations(ty: Scalar) -> Vec<(Op, Vec<Scalar>, Scalar)> {
    let unary =
        UnaryOp::ALL.iter().filter_map(|&op| Some((Op::Unary(op), vec![ty], op.result(ty)?)));
    let binary = BinaryOp::ALL.iter().filter(|op| op.takes(ty));
    let binary =
        binary.map(|&op| (Op::Binary(op), vec![ty, op.right(ty).unwrap_or(Scalar::I32)], ty));
    let compare = CompareOp::ALL.iter().map(|&op| (Op::Compare(op), vec![ty; 2], Scalar::Bool));
    let casts = Scalar::ALL.iter().filter(|to| to.is_int()).map(|&to| (Op::Cast(to), vec![ty], to));
    let others = [(Op::Clamp, vec![ty; 3], ty), (Op::Select, vec![Scalar::Bool, ty, ty], ty)];
    unary.chain(binary).chain(compare).chain(casts).chain(others).collect()
}

#[test]
fn every_result_is_within_its_bounds() {
    let mut rng = Rng::with_seed(1);
    for &ty in Scalar::ALL.iter().filter(|ty| !ty.is_float()) {
        for (op, types, result) in operations(ty) {
            for _ in 0..150 {
                let samples: Vec<_> = types.iter().map(|&ty| sample(&mut rng, ty)).collect();
                let operands: Vec<_> =
                    types.iter().zip(&samples).map(|(&ty, (bounds, _))| (ty, *bounds)).collect();
                let bounds = evaluate(&op, &operands, result);
                for _ in 0..12 {
                    let values: Vec<_> =
                        samples.iter().map(|(_, values)| *rng.choice(values).unwrap()).collect();
                    let Some(exact) = eval::fold(&op, &values) else { continue };
                    assert!(
                        bounds.covers(Interval::point(exact.as_int())),
                        "{op:?} {values:?}: {operands:?} gave {bounds:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_restriction_keeps_every_number_that_passes() {
    let mut rng = Rng::with_seed(2);
    for &op in CompareOp::ALL {
        for _ in 0..500 {
            let [(a, left), (b, right)] = [(); 2].map(|()| sample(&mut rng, Scalar::I8));
            for x in left.into_iter().filter(|&x| right.iter().any(|&y| eval::compare(op, x, y))) {
                assert!(
                    restrict(op, a, b).covers(Interval::point(x.as_int())),
                    "{x} of {a:?} {op} {b:?}"
                );
            }
        }
    }
}

#[test]
fn every_result_has_its_known_bits() {
    let mut rng = Rng::with_seed(3);
    for &ty in Scalar::ALL.iter().filter(|ty| !ty.is_float()) {
        for (op, types, result) in operations(ty) {
            for _ in 0..100 {
                // Up to three numbers for each operand, often with the same low bits.
                let numbers = |&ty: &Scalar| {
                    let (count, shift) = (rng.usize(1..=3), rng.u32(..ty.bits().min(12)));
                    let low = if rng.bool() { 0 } else { rng.i128(0..1 << shift) };
                    let (_, mut numbers) = sample(&mut rng, ty);
                    rng.shuffle(&mut numbers);
                    let shifted = |x: &Constant| Constant::int(ty, x.as_int() << shift | low);
                    numbers[..count].iter().map(shifted).collect()
                };
                let samples: Vec<Vec<Constant>> = types.iter().map(numbers).collect();
                let known = |numbers: &Vec<Constant>| {
                    let each = numbers.iter().map(|x| KnownBits::point(x.as_int()));
                    each.reduce(KnownBits::join).unwrap()
                };
                let operands: Vec<_> = samples.iter().map(known).collect();
                let known = bits::evaluate(&op, &operands, result);
                for _ in 0..8 {
                    let values: Vec<_> =
                        samples.iter().map(|it| *rng.choice(it).unwrap()).collect();
                    let Some(exact) = eval::fold(&op, &values).map(Constant::as_int) else {
                        continue;
                    };
                    let range = known.range(result);
                    assert!(
                        known.admits(exact)
                            && range.covers(Interval::point(exact))
                            && KnownBits::of_range(range).admits(exact),
                        "{op:?} {values:?}: {operands:x?} gave {known:x?}"
                    );
                }
            }
        }
    }
}
