//! A rough model of a GPU's time: the cycles that one core spends on 32 threads.
//!
//! A core starts four operations in a cycle, and moves 128 bytes of its cache. The model leaves out
//! main memory, whose traffic no tile changes.

use trilby_ir::{Axis, BinaryOp, Function, InstData, Op, Region, Scalar, Type, UnaryOp};

use crate::analysis::uniformity::{Scope, UniformityInfo};

const THREADS: f64 = 32.0;
const LINE_BYTES: f64 = 128.0;
const SIMPLE: f64 = 0.25;
/// A conversion, or a function of the hardware.
const SPECIAL: f64 = 1.0;
const DIVISION: f64 = 4.0;
/// Starting a thread, and finding its work.
const START: f64 = 4.0;
/// The turns of a counted loop whose bounds are not known, and of any other.
const UNKNOWN_TURNS: [f64; 2] = [16.0, 256.0];
/// The words that a loop may carry before its thread takes too many registers.
const MAX_CARRIED_WORDS: u32 = 48;

/// The cost of one work-item of a lowered function. It is only good for comparing.
pub fn estimate(function: &Function) -> f64 {
    of_tile(function, 1)
}

/// The cost of a thread that takes `width` work-items along x.
pub(super) fn of_tile(function: &Function, width: u32) -> f64 {
    let uniformity = UniformityInfo::of(function, Scope::Gang(Axis::X));
    START + Model { function, uniformity, width }.region(function.body())
}

struct Model<'f> {
    function: &'f Function,
    uniformity: UniformityInfo,
    width: u32,
}

impl Model<'_> {
    fn region(&self, region: Region) -> f64 {
        self.function[region].insts.iter().map(|&inst| self.inst(&self.function[inst])).sum()
    }

    fn inst(&self, inst: &InstData) -> f64 {
        let function = self.function;
        let inside =
            || 2.0 * SIMPLE + inst.op.regions().iter().map(|&r| self.region(r)).sum::<f64>();
        let ty = || function.scalar(inst.operands[0]);
        match inst.op {
            Op::If { .. } => inside(),
            Op::For { .. } | Op::While { .. } => self.repetitions(inst) * inside(),
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => 2.0 * SIMPLE + self.lines(inst),
            Op::MultiplyFragments | Op::LoadFragment(..) | Op::StoreFragment(..) => DIVISION,
            Op::Bitcast(_) | Op::Extract(_) | Op::Construct(_) | Op::Context(..) => 0.0,
            Op::Cast(to) if to.is_float() || ty().is_float() => SPECIAL,
            Op::Cast(to) if to.size() >= ty().size() => 0.0,
            Op::Unary(op) if !matches!(op, UnaryOp::Neg | UnaryOp::Not | UnaryOp::Abs) => SPECIAL,
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => {
                match function.as_constant(inst.operands[1]) {
                    Some(_) => SPECIAL,
                    None => DIVISION,
                }
            }
            Op::Binary(_) | Op::MulAdd => SIMPLE * f64::from(words(ty())),
            _ => SIMPLE,
        }
    }

    fn repetitions(&self, inst: &InstData) -> f64 {
        let function = self.function;
        let bound = |at: usize| function.as_int(*inst.operands.get(at)?);
        let turns = match (&inst.op, bound(0).zip(bound(1))) {
            (Op::For { .. }, Some((start, end))) => (end - start).max(0) as f64,
            (Op::For { .. }, None) => UNKNOWN_TURNS[0],
            _ => UNKNOWN_TURNS[1],
        };
        let carried: u32 =
            inst.results.iter().map(|&result| function.ty(result).size().div_ceil(4) as u32).sum();
        turns * (f64::from(carried) / f64::from(MAX_CARRIED_WORDS)).max(1.0)
    }

    /// The lines of cache that the threads reach in one access.
    fn lines(&self, inst: &InstData) -> f64 {
        let base = self.function.ty(inst.operands[0]);
        let (Type::Buffer(..), Some((strides, _))) =
            (base, inst.op.access().and_then(|a| a.address(base)))
        else {
            return 1.0;
        };
        // An index that cannot be followed is most often near the work-item's own.
        let step =
            self.uniformity.get(inst.operands[1]).stride().map_or(self.width, i32::unsigned_abs);
        (THREADS * f64::from(step) * strides[0] as f64 / LINE_BYTES).clamp(1.0, THREADS)
    }
}

fn words(ty: Scalar) -> u32 {
    ty.size().div_ceil(4)
}
