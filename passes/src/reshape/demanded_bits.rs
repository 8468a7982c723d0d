//! Demanded-bits narrowing: computes in 32 bits the 64-bit integers whose high half nothing needs,
//! loop-carried ones too.
//!
//! ```text
//! seed = seed * 25214903917 + 11;    ──►    low = low * 3740067437u32 + 11u32;
//! let x = seed & 0xFFFF;                    let x = (low & 0xFFFF) as u64;
//! ```
//!
//! The low half of a sum or a product depends only on the low halves of its operands. Each such
//! value gets a 32-bit *twin*. The users that want only its low half take the twin, which leaves the
//! wide value as dead code.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    BinaryOp, Cursor, Function, Inst, InstData, Loop, Op, Region, Scalar, UnaryOp, Value, rewrite,
};

use crate::analysis::flow::merges;
use crate::transform::tidy;

const HALF: Scalar = Scalar::U32;

/// `core` has been lowered.
pub(super) fn narrow_by_demand(core: &mut Function) {
    let mut narrower =
        Narrower { whole: needed_whole(core), twins: FxHashMap::default(), yields: Vec::new() };
    rewrite(core, |cursor, inst| narrower.visit(cursor, inst).map(|value| [value][..].into()));
    for (region, position) in std::mem::take(&mut narrower.yields) {
        Cursor::new(core).within(region, |cursor| {
            let low = narrower.low_half(cursor, cursor[region].yields[position]);
            cursor[region].yields.push(low);
        });
    }
    if !narrower.twins.is_empty() {
        tidy(core);
    }
}

fn is_long(function: &Function, value: Value) -> bool {
    matches!(function.ty(value).as_scalar(), Some(Scalar::I64 | Scalar::U64))
}

/// Whether the low half of the result follows from the low halves of the operands.
fn is_modular(function: &Function, inst: &InstData) -> bool {
    use BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
    match inst.op {
        Op::Binary(Shl) => {
            function.as_int(inst.operands[1]).is_some_and(|count| (0..32).contains(&count))
        }
        Op::Binary(Add | Sub | Mul | And | Or | Xor) | Op::Unary(UnaryOp::Not) | Op::Select => true,
        Op::Cast(to) => to.is_int() && function.scalar(inst.operands[0]).is_int(),
        _ => false,
    }
}

/// Whether the whole result follows from the low halves of the operands.
fn takes_low_half(function: &Function, inst: &InstData) -> bool {
    match inst.op {
        Op::Cast(to) => to.is_int() && to.size() <= HALF.size(),
        Op::Binary(BinaryOp::And) => {
            function.as_int(inst.operands[1]).is_some_and(|mask| u32::try_from(mask).is_ok())
        }
        _ => false,
    }
}

/// The values whose high half matters.
fn needed_whole(function: &Function) -> FxHashSet<Value> {
    let mut sources: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    let mut stack = Vec::new();
    for inst in function.insts() {
        match inst.op {
            _ if takes_low_half(function, inst) => {}
            _ if is_modular(function, inst) => {
                sources.entry(inst.results[0]).or_default().extend(&inst.operands)
            }
            _ => stack.extend(inst.own_operands()),
        }
        for merge in merges(function, inst) {
            sources.entry(merge.to).or_default().push(merge.from);
        }
    }
    let mut whole = FxHashSet::default();
    while let Some(value) = stack.pop() {
        if is_long(function, value) && whole.insert(value) {
            stack.extend(sources.remove(&value).unwrap_or_default());
        }
    }
    whole
}

struct Narrower {
    whole: FxHashSet<Value>,
    twins: FxHashMap<Value, Value>,
    /// The yields whose twins are still to be yielded, in order.
    yields: Vec<(Region, usize)>,
}

impl Narrower {
    fn wants_twin(&self, function: &Function, value: Value) -> bool {
        is_long(function, value) && !self.whole.contains(&value)
    }

    fn low_half(&self, cursor: &mut Cursor, value: Value) -> Value {
        self.twins.get(&value).copied().unwrap_or_else(|| cursor.cast(value, HALF))
    }

    /// What replaces the result of `inst`, if anything does.
    fn visit(&mut self, cursor: &mut Cursor, inst: Inst) -> Option<Value> {
        let data = cursor[inst].clone();
        if !data.op.regions().is_empty() {
            self.merge(cursor, inst, &data);
            return None;
        }
        let &result = data.results.first()?;
        let is_sink = takes_low_half(cursor, &data) && self.twins.contains_key(&data.operands[0]);
        let gets_twin = is_modular(cursor, &data) && self.wants_twin(cursor, result);
        if !is_sink && !gets_twin {
            return None;
        }
        let mut operands = data.operands.clone();
        for operand in &mut operands[usize::from(data.op == Op::Select)..] {
            *operand = self.low_half(cursor, *operand);
        }
        let low =
            if let Op::Cast(_) = data.op { operands[0] } else { cursor.value(data.op, &operands) };
        let replacement = is_sink.then(|| cursor.cast(low, cursor.scalar(result)));
        if is_long(cursor, result) {
            self.twins.insert(replacement.unwrap_or(result), low);
        }
        replacement
    }

    /// Gives a branch or a loop more results, for the twins of those that it has.
    fn merge(&mut self, cursor: &mut Cursor, inst: Inst, data: &InstData) {
        let (count, repeated) = (data.results.len(), cursor.as_loop(data));
        for (at, &result) in data.results.iter().enumerate() {
            let leaving = match repeated {
                None if self.wants_twin(cursor, result) => data.op.regions().to_vec(),
                Some(Loop { first, last, ref carried, .. }) => {
                    let param = carried.params[at];
                    if !self.wants_twin(cursor, param) {
                        continue;
                    }
                    let entry = self.low_half(cursor, carried.entry[at]);
                    cursor[inst].operands.push(entry);
                    self.twins.insert(param, cursor.add_param(first, HALF.into()));
                    vec![last]
                }
                None => continue,
            };
            self.twins.insert(result, cursor.add_result(inst, HALF.into()));
            self.yields.extend(
                leaving
                    .into_iter()
                    .map(|region| (region, cursor[region].yields.len() - count + at)),
            );
        }
    }
}
