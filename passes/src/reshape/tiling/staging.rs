//! Staging through shared memory: a stream that all threads read alike is loaded once for a group.
//!
//! ```text
//! for i in 0..n {                  for round in 0..n / 128 {
//!     f(v[i]);             ──►         shared[local] = v[128 * round + local];    between barriers
//! }                                    for i in 0..128 { f(shared[i]); }
//!                                  }
//! ```

use rustc_hash::FxHashSet;
use trilby_ir::{
    Access, Axis, BinaryOp, Builtin, Cursor, ForLoop, Function, Inst, Lens, Mutability, Op, Scalar,
    Substitution, Type, Value, Values, rewrite,
};

use super::extent::GROUP;
use crate::analysis::cost::speculation;
use crate::analysis::uniformity::{Scope, UniformityInfo};

/// The most bytes that one iteration may load. For a group, that is what every GPU has of shared memory.
const MAX_BYTES: u64 = 128;
/// A shorter loop does not repay the barriers.
const MIN_ITERATIONS: i128 = 16;

/// Stages the first suitable loop that is in no branch. The barriers require that every thread of
/// every group runs `function`.
pub(super) fn run(function: &mut Function) {
    let uniformity = UniformityInfo::of(function, Scope::Group);
    let candidate = |&inst: &Inst| {
        let counted = function.as_for(&function[inst])?;
        let (start, end) =
            (function.as_int(counted.range.start)?, function.as_int(counted.range.end)?);
        let suits = end - start >= MIN_ITERATIONS
            && start >= 0
            && function.scalar(counted.counter) == Scalar::I32;
        Some((inst, start..end, Stream::of(function, &uniformity, &counted).filter(|_| suits)?))
    };
    let Some((chosen, iterations, stream)) =
        function[function.body()].insts.iter().find_map(candidate)
    else {
        return;
    };
    rewrite(function, |cursor, inst| {
        let counted = cursor.as_for(&cursor[inst]).filter(|_| inst == chosen)?;
        Some(stream.stage(cursor, &counted, iterations.clone()))
    });
}

/// The loads of a loop, and what computes their indices from its counter.
struct Stream {
    loads: Vec<Inst>,
    addressing: Vec<Inst>,
}

impl Stream {
    /// The stream of `counted`, if that never stops early, and each access in it is a uniform load
    /// from a read-only buffer.
    fn of(function: &Function, uniformity: &UniformityInfo, counted: &ForLoop) -> Option<Stream> {
        let body = counted.body;
        let mut stream = Stream { loads: Vec::new(), addressing: Vec::new() };
        let mut unknown = FxHashSet::from_iter(counted.carried.params.iter().copied());
        for &inst in &function[body].insts {
            let data = &function[inst];
            let is_known = !data.operands.iter().any(|operand| unknown.contains(operand));
            if is_known && speculation(function, data).is_some() {
                stream.addressing.push(inst);
                continue;
            }
            unknown.extend(data.results.iter().copied());
            if let Some(load) = data.as_load()
                && is_known
                && uniformity.is_uniform(data.results[0])
            {
                let read_only =
                    matches!(function.ty(load.base), Type::Buffer(Mutability::ReadOnly, ..));
                stream.loads.extend(read_only.then_some(inst));
            }
        }
        let accesses = function.walk(body).filter(|&inst| function[inst].op.access().is_some());
        let bytes: u64 =
            stream.loads.iter().map(|&load| function.ty(function[load].results[0]).size()).sum();
        let runs_through = !counted.may_stop_early(function);
        (runs_through && accesses.count() == stream.loads.len() && (1..=MAX_BYTES).contains(&bytes))
            .then_some(stream)
    }

    /// Runs the `iterations` of `counted` a group's worth at a time, and gives the loop's results.
    fn stage(
        &self,
        cursor: &mut Cursor,
        counted: &ForLoop,
        iterations: std::ops::Range<i128>,
    ) -> Values {
        let (group, element) = (i128::from(GROUP), Access::indexed(Lens::Elements, 1));
        let share = |&load: &Inst| {
            let ty = cursor.ty(cursor[load].results[0]).clone();
            cursor.value(Op::Shared(Type::array(ty, GROUP)), &[])
        };
        let arrays: Values = self.loads.iter().map(share).collect();
        let own = cursor.value(Op::Context(Builtin::Local, Axis::X), &[]);
        let [zero, rounds, end] =
            [0, (iterations.end - iterations.start + group - 1) / group, iterations.end]
                .map(|n| cursor.int(Scalar::I32, n));
        cursor.repeat(zero, rounds, &counted.carried.entry, |cursor, round, carried| {
            let before = cursor.binary_int(BinaryOp::Mul, round, group);
            let first = cursor.binary_int(BinaryOp::Add, before, iterations.start);
            let left = cursor.binary(BinaryOp::Sub, end, first);
            let count = match (iterations.end - iterations.start) % group {
                0 => cursor.int(Scalar::I32, group),
                _ => cursor.binary_int(BinaryOp::Min, left, group),
            };
            // Threads beyond the last iteration load that again, so as to stay in bounds.
            let last = cursor.binary_int(BinaryOp::Sub, count, 1);
            let within = cursor.binary(BinaryOp::Min, own, last);
            let iteration = cursor.binary(BinaryOp::Add, first, within);
            let values = self.fetch(cursor, counted, iteration);
            cursor.emit(Op::Barrier, &[]);
            for (&array, value) in arrays.iter().zip(values) {
                cursor.store(element.clone(), array, &[own], value);
            }
            cursor.emit(Op::Barrier, &[]);
            cursor.repeat(zero, count, carried, |cursor, within, carried| {
                for (&load, &array) in self.loads.iter().zip(&arrays) {
                    cursor[load].op = Op::Load(element.clone());
                    cursor[load].operands = [array, within][..].into();
                }
                let iteration = cursor.binary(BinaryOp::Add, first, within);
                cursor
                    .duplicate_iteration(counted, iteration, carried, &mut Substitution::default())
                    .next
            })
        })
    }

    /// What the loads of `counted` give in one iteration.
    fn fetch(&self, cursor: &mut Cursor, counted: &ForLoop, iteration: Value) -> Values {
        let (region, mut copies) = (cursor.add_region(), Substitution::default());
        cursor[region].insts = [&self.addressing[..], &self.loads].concat();
        cursor[region].yields = self.loads.iter().map(|&load| cursor[load].results[0]).collect();
        copies.insert(counted.counter, iteration);
        cursor.duplicate(region, &[], &mut copies)
    }
}
