//! Keeps `fast_math` from acting across the seam between two kernels.
//!
//! A strict kernel means the same in any company. Under `fast_math`, a product that the first stores would
//! be contracted with a sum of the second, and one that both compute would be shared, and so contracted in
//! neither. So each float that such a kernel takes in passes an optimisation barrier:
//!
//! ```text
//! let x = t.get(i);    ──►    let x = f32::from_bits(t.get(i).to_bits() ^ seam.to_bits());
//! ```
//!
//! `seam` is an argument that is 0. It is a float, since those are never made constants. Each buffer
//! has its own multiple of it, so values that came from two buffers never turn out to be one.

use trilby_ir::{
    BinaryOp, Constant, Function, InstData, Kernel, Op, Scalar, Type, Value, Values, rewrite,
};

use super::Obstacle;

/// What a kernel does with floats.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Floats {
    /// It at most moves them, so `fast_math` means nothing to it.
    Moved,
    Strict,
    Fast,
    /// Under `fast_math`, a loop carries one. How that is regrouped and contracted depends on the mapping.
    Regrouped,
}

impl Floats {
    pub(super) fn of(kernel: &Kernel) -> Floats {
        let function = &kernel.function;
        let any_float = |values: &[Value]| values.iter().any(|&it| is_float(function, it));
        let computes = |inst: &InstData| {
            let moves = matches!(
                inst.op,
                Op::Load(_) | Op::Store(_) | Op::Extract(_) | Op::Construct(_) | Op::Bitcast(_)
            );
            !moves && (any_float(&inst.operands) || any_float(&inst.results))
        };
        let regroups =
            |inst: &InstData| matches!(inst.op, Op::For { .. }) && any_float(&inst.results);
        match () {
            _ if !function.insts().any(computes) => Floats::Moved,
            _ if !kernel.options.fast_math => Floats::Strict,
            _ if function.insts().any(regroups) => Floats::Regrouped,
            _ => Floats::Fast,
        }
    }

    /// Whether its bits depend on the form of its code.
    pub(super) fn is_loose(self) -> bool {
        matches!(self, Floats::Fast | Floats::Regrouped)
    }
}

/// Whether the fusion of two kernels has `fast_math`.
pub(super) fn meet(floats: [Floats; 2]) -> Result<bool, Obstacle> {
    match floats {
        _ if floats.contains(&Floats::Regrouped) => Err(Obstacle::FastMath),
        [Floats::Fast, Floats::Strict] | [Floats::Strict, Floats::Fast] => Err(Obstacle::MixedMath),
        _ => Ok(floats.contains(&Floats::Fast)),
    }
}

pub(super) fn argument() -> Constant {
    Constant::from(0.0f32)
}

/// Gives `function` a last parameter for the [`argument`], and puts the barriers in.
pub(super) fn isolate(function: &mut Function) {
    let seam = function.add_param(function.body(), Type::Scalar(Scalar::F32));
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        let takes_in = match data.op {
            Op::Load(_) | Op::Extract(_) | Op::Bitcast(_) => true,
            Op::Cast(_) => !is_float(cursor, data.operands[0]),
            _ => false,
        };
        let ty = cursor.ty(*data.results.first()?).as_scalar()?;
        (takes_in && ty.is_float()).then_some(())?;
        let word = ty.unsigned();
        let float = cursor.value(data.op.clone(), &data.operands);
        let bits = cursor.value(Op::Bitcast(word), &[float]);
        let zero = cursor.value(Op::Bitcast(Scalar::U32), &[seam]);
        let zero =
            cursor.binary_int(BinaryOp::Mul, zero, 1 + origin(cursor, &data).unwrap_or(0) as i128);
        let zero = cursor.cast(zero, word);
        let hidden = cursor.binary(BinaryOp::Xor, bits, zero);
        Some(Values::from_elem(cursor.value(Op::Bitcast(ty), &[hidden]), 1))
    });
}

/// The position of the parameter that `inst` loads, or converts a load of.
fn origin(function: &Function, inst: &InstData) -> Option<usize> {
    let base = inst.base().or_else(|| function.producer(inst.operands[0])?.base())?;
    function.params().iter().position(|&param| param == base)
}

fn is_float(function: &Function, value: Value) -> bool {
    function.ty(value).lane().is_some_and(Scalar::is_float)
}
