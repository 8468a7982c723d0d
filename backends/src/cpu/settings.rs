//! What a user may choose about the CPU.

use std::fmt;
use std::num::NonZeroUsize;

use crate::Error;

const ISA_VARIABLE: &str = "TRILBY_CPU_ISA";

/// An instruction set of x86-64, and so a width of vectors. Each has those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// `sse4`: vectors of 128 bits. They still have fused multiply-adds if the processor does, so that
    /// results keep their bits.
    Sse4,
    /// `avx2`: vectors of 256 bits.
    Avx2,
    /// `avx512`: vectors of 512 bits, and mask registers.
    Avx512,
}

impl Isa {
    /// All of them, in order.
    pub const ALL: [Isa; 3] = [Isa::Sse4, Isa::Avx2, Isa::Avx512];

    /// The extensions for wider vectors than its own, by Cranelift's names.
    pub(super) fn wider_extensions(self) -> &'static [&'static str] {
        let all = &["avx2", "avx512f", "avx512dq", "avx512vl", "avx512vbmi", "avx512bitalg"];
        match self {
            Isa::Sse4 => all,
            Isa::Avx2 => &all[1..],
            Isa::Avx512 => &[],
        }
    }
}

/// As `TRILBY_CPU_ISA` spells it.
impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["sse4", "avx2", "avx512"][*self as usize])
    }
}

/// How to open the CPU. Settings change only those results that the language leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings {
    /// Threads that work on one launch. By default, one for each core.
    pub threads: Option<NonZeroUsize>,
    /// The most that an x86 processor may use. By default, all that it has.
    pub isa: Option<Isa>,
    /// Work-items in a gang, whatever it costs: 1, 4, 8, 16, 32 or 64. A group may allow only fewer.
    /// By default a cost model chooses for each kernel.
    pub lanes: Option<u32>,
    /// Whether every launch gets code for its own sizes, or none does. By default a large one does
    /// once it has been repeated.
    pub specialise: Option<bool>,
    /// Whether to use the gather instructions of AVX2 and AVX-512. By default, on the processors on
    /// which they are quicker than a load for each lane.
    pub gathers: Option<bool>,
    /// Extensions of the instruction set to leave unused, by Cranelift's names: `avx`, `fma`.
    pub without: Vec<String>,
}

impl Settings {
    /// The defaults, with the instruction set that `TRILBY_CPU_ISA` names.
    pub fn from_env() -> Result<Settings, Error> {
        let name = std::env::var_os(ISA_VARIABLE).unwrap_or_default();
        let isa = Isa::ALL.into_iter().find(|isa| name == *isa.to_string());
        if isa.is_none() && !name.is_empty() {
            let name = name.display();
            return Err(Error::Unavailable(format!(
                "{ISA_VARIABLE} is `{name}`: choose sse4, avx2 or avx512"
            )));
        }
        Ok(Settings { isa, ..Settings::default() })
    }
}
