//! Prints a shader as PTX, one operation at a time. It needs no driver.
//!
//! PTX has as many registers as it likes, and the driver's assembler allocates and schedules them.
//! Registers have sizes and no types, so a `Bitcast` is no instruction.

mod arithmetic;
mod atomics;
mod casts;
mod control;
mod division;
mod fragments;
mod interface;
mod lanes;
mod memory;
mod origins;
mod printer;
mod subgroups;
mod writer;

use trilby_ir::Scalar;
use trilby_passes::gpu::{Quirk, UnrollHints};
use trilby_passes::lower::Target;

pub(super) use self::interface::{Argument, Interface, MAX_PARAMETERS};
pub(super) use self::printer::print;
use crate::gpu::{self, Dialect};
use crate::{Error, Format, Listing};

pub(super) type Profile = gpu::Profile<Architecture>;
pub(super) type Shader = gpu::Shader<Architecture>;

/// A generation of GPUs that PTX is printed for. A driver compiles that PTX for any later GPU too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Architecture {
    /// Compute capability 7.0.
    Volta = 70,
    /// 8.0, which adds `bf16`, sums of a subgroup, and the matrix instructions that fragments use.
    Ampere = 80,
    /// 9.0, which adds the 8-bit floats.
    Hopper = 90,
}

impl Architecture {
    /// All, the oldest first.
    pub const ALL: [Architecture; 3] =
        [Architecture::Volta, Architecture::Ampere, Architecture::Hopper];

    /// The newest that a GPU can run. Its compute `capability` is in tenths.
    pub(super) fn of(capability: u32) -> Option<Architecture> {
        Architecture::ALL.into_iter().rfind(|&architecture| architecture as u32 <= capability)
    }

    /// The shared memory that a group may have on its first GPU: a V100, an A100 or an H100.
    pub(super) fn shared_bytes(self) -> u64 {
        match self {
            Architecture::Volta => 96 << 10,
            Architecture::Ampere => 163 << 10,
            Architecture::Hopper => 227 << 10,
        }
    }

    pub(super) fn profile(self) -> Profile {
        use Scalar::{BF16, F8E4M3, F8E5M2, F16, I8};
        let target = Target {
            exact_division: true,
            small_casts: match self {
                Architecture::Volta => &[F16],
                Architecture::Ampere => &[F16, BF16],
                Architecture::Hopper => &[F16, BF16, F8E4M3, F8E5M2],
            },
            subgroup_arithmetic: self >= Architecture::Ampere,
            fragments: if self >= Architecture::Ampere { &[F16, BF16, I8] } else { &[] },
            ..Target::GPU
        };
        Profile {
            target,
            quirks: Quirk::NVIDIA.into(),
            unrolls: UnrollHints::None,
            ..Profile::usual(self)
        }
    }
}

impl Dialect for Architecture {
    fn listing(shader: &Shader, format: Format) -> Option<Result<Listing, Error>> {
        (format == Format::Ptx).then(|| Ok(print(shader).0))
    }
}
