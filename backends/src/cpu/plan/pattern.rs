//! How the lanes of a gang lie in memory at one access.

use trilby_ir::{Function, InstData, Lens, Scalar};
use trilby_passes::analysis::uniformity::{Uniformity, UniformityInfo};

use super::cost::Vectors;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pattern {
    /// One place for all.
    Uniform,
    /// Whole registers.
    Consecutive,
    /// A few registers, whose scalars are this many apart.
    Shuffled(i64),
    /// Lane by lane, this many bytes apart.
    Strided(i64),
    /// Lane by lane, each at an index of its own.
    Scattered,
}

impl Pattern {
    /// The pattern of a load, a store or an atomic.
    pub(super) fn of(
        function: &Function,
        uniformity: &UniformityInfo,
        inst: &InstData,
        vectors: Vectors,
    ) -> Pattern {
        let access = inst.as_access().expect("the operation is an access");
        let origin = access.base;
        let (ty, members) = moved(function, inst);
        let size = i64::from(ty.size());
        // A bit has no address.
        if access.access.lens == Lens::Bit {
            return match uniformity.get(access.indices[0]) {
                Uniformity::Uniform => Pattern::Uniform,
                Uniformity::Strided(1) => Pattern::Consecutive,
                _ => Pattern::Scattered,
            };
        }
        match uniformity.byte_stride(function, access) {
            Some(0) if uniformity.is_uniform(origin) => Pattern::Uniform,
            // The lanes' private arrays are interleaved.
            Some(0) => Pattern::Consecutive,
            Some(step) if uniformity.is_uniform(origin) => match step / size {
                1 if step == size => Pattern::Consecutive,
                // Each register of memory has at least two of the lanes, or is one whole element.
                scalars
                    if scalars != 0
                        && (2 * step.abs() <= vectors.bytes.into()
                            || scalars == members.into()) =>
                {
                    Pattern::Shuffled(scalars.abs())
                }
                _ => Pattern::Strided(step),
            },
            _ => Pattern::Scattered,
        }
    }
}

/// The type of the scalars that an access moves in each lane, and their number.
pub(super) fn moved(function: &Function, access: &InstData) -> (Scalar, u32) {
    let stored = access.as_access().and_then(|access| access.stored);
    let value = stored.unwrap_or_else(|| access.results[0]);
    (function.scalar(value), function.ty(value).lane_count())
}
