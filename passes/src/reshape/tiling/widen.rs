//! Emits the wide accesses that [`vectorisation`] finds, through a lens that shows the buffer as
//! words. It is still the same origin, so no later pass can take the wide and the narrow accesses to
//! be apart.

use rustc_hash::FxHashMap;
use trilby_ir::{
    Access, BinaryOp, CompareOp, Cursor, Function, Lens, Op, Region, Scalar, Substitution, Type,
    Value, Values, rewrite,
};

use super::vectorisation::{self, WideAccess};
use crate::analysis::integers::{Affine, Given, Integers, Terms};
use crate::reshape::Known;

/// How many work-items after number `start` along x the first store is at a multiple of `factor`.
pub(super) fn steps_to_alignment(function: &Function, start: u32, factor: u32) -> u32 {
    let integers = Integers::of(function, Given::Nothing);
    let mut indices = function
        .insts()
        .filter_map(|inst| inst.as_store())
        .filter(|store| matches!(function.ty(store.base), Type::Buffer(..)))
        .map(|store| integers.affine(function, store.indices[0]));
    let consecutive = indices.find(|index| index.axes(function).contains(&(0, 1)));
    let offset = consecutive.map_or(0, |index| index.constant);
    (-offset - i64::from(start)).rem_euclid(factor.into()) as u32
}

/// Writes each index of a buffer as its terms and then its constant, so that equal ones look alike.
pub(super) fn normalise(function: &mut Function) {
    let integers = Integers::of(function, Given::Nothing);
    rewrite(function, |cursor, inst| {
        let access = cursor[inst].as_access()?;
        if let Type::Buffer(..) = cursor.ty(access.base) {
            let index = integers.affine(cursor, access.indices[0]).emit(cursor, Scalar::I32);
            cursor[inst].indices_mut()[0] = index;
        }
        None
    });
}

/// `threads` says which run the function.
pub(super) fn run(function: &mut Function, known: &Known, threads: Given) {
    if !known.aligned {
        return;
    }
    let integers = Integers::of(function, threads);
    let found = vectorisation::find(function, known, &integers);
    let mut places = FxHashMap::default();
    for (number, wide) in found.iter().enumerate() {
        places.extend(wide.members.iter().map(|&(inst, offset)| (inst, (number, offset))));
    }
    let mut widener = Widener::default();
    let mut contents = vec![Values::new(); found.len()];
    rewrite(function, |cursor, inst| {
        let &(number, offset) = places.get(&inst)?;
        let (wide, words, data) = (&found[number], &mut contents[number], cursor[inst].clone());
        let word_bytes = i64::from(wide.word.size());
        let find = |offset| ((offset / word_bytes) as usize, i128::from(offset % word_bytes * 8));
        if let [result] = data.results[..] {
            if words.is_empty() {
                *words = widener.load(cursor, wide);
            }
            let ty = cursor.ty(result).clone();
            let lane = |(lane, within)| {
                let (word, shift) = find(offset + within as i64);
                unpack(cursor, words[word], shift, lane)
            };
            let lanes: Values = ty.leaves().into_iter().map(lane).collect();
            let value = gather(cursor, ty, &lanes);
            widener.loaded.insert(result, value);
            return Some([value][..].into());
        }
        words.resize((wide.size / word_bytes) as usize, cursor.int(wide.word, 0));
        let (word, shift) = find(offset);
        let bits = pack(cursor, data.as_store()?.stored?, shift, wide.word);
        words[word] = cursor.binary(BinaryOp::Or, words[word], bits);
        if wide.members.last().is_some_and(|last| last.0 == inst) {
            widener.store(cursor, wide, words);
        }
        Some(Values::new())
    });
}

#[derive(Default)]
struct Widener {
    bases: FxHashMap<(Region, Terms), Value>,
    /// An address may hold the result of a load that has been replaced.
    loaded: Substitution,
}

impl Widener {
    fn load(&mut self, cursor: &mut Cursor, wide: &WideAccess) -> Values {
        let index = self.index(cursor, wide);
        let whole = cursor.load(access_of(wide), wide.buffer, &[index]);
        lanes(cursor, whole)
    }

    fn store(&mut self, cursor: &mut Cursor, wide: &WideAccess, words: &[Value]) {
        let (index, access) = (self.index(cursor, wide), access_of(wide));
        let ty = access.target(cursor.ty(wide.buffer)).expect("any buffer has words");
        let whole = gather(cursor, ty, words);
        cursor.store(access, wide.buffer, &[index], whole);
    }

    /// The position of `wide` among those of its size.
    fn index(&mut self, cursor: &mut Cursor, wide: &WideAccess) -> Value {
        let scaled = |&(value, factor): &(Value, i64)| (self.loaded.get(value), factor / wide.size);
        let terms: Terms = wide.address.terms.iter().map(scaled).collect();
        let base = self.bases.entry((cursor.region, terms));
        let base = *base.or_insert_with_key(|(_, terms)| {
            Affine { terms: terms.clone(), constant: 0 }.emit(cursor, Scalar::I32)
        });
        cursor.binary_int(BinaryOp::Add, base, (wide.address.constant / wide.size).into())
    }
}

/// The scalars of a scalar or a vector.
fn lanes(cursor: &mut Cursor, whole: Value) -> Values {
    match cursor.ty(whole).member_count() {
        0 => [whole][..].into(),
        lanes => (0..lanes).map(|lane| cursor.value(Op::Extract(lane), &[whole])).collect(),
    }
}

/// The reverse of [`lanes`].
fn gather(cursor: &mut Cursor, ty: Type, lanes: &[Value]) -> Value {
    if let [scalar] = *lanes { scalar } else { cursor.value(Op::Construct(ty), lanes) }
}

fn access_of(wide: &WideAccess) -> Access {
    Access::indexed(Lens::Words(wide.word, (wide.size as u32 / wide.word.size()) as u8), 1)
}

/// The `ty` that starts at bit `shift` of `word`.
fn unpack(cursor: &mut Cursor, word: Value, shift: i128, ty: Scalar) -> Value {
    let low = cursor.binary_int(BinaryOp::Shr, word, shift);
    let bits = cursor.cast(low, if ty.is_int() { ty } else { ty.unsigned() });
    match ty {
        Scalar::Bool => cursor.compare_int(CompareOp::Ne, bits, 0),
        _ if ty.is_float() => cursor.value(Op::Bitcast(ty), &[bits]),
        _ => bits,
    }
}

/// A `word` with `value` from bit `shift` on, and zeros elsewhere.
fn pack(cursor: &mut Cursor, value: Value, shift: i128, word: Scalar) -> Value {
    let ty = cursor.scalar(value);
    let bits = match ty.is_float() {
        true => cursor.value(Op::Bitcast(ty.unsigned()), &[value]),
        false => cursor.cast(value, ty.unsigned()),
    };
    let extended = cursor.cast(bits, word);
    cursor.binary_int(BinaryOp::Shl, extended, shift)
}
