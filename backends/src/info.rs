//! What a device says of itself.

use std::fmt;

use trilby_ir::Scalar;

/// What sort of thing runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// The reference interpreter.
    Interpreter,
    /// Machine code on the host's cores.
    Cpu,
    /// A hardware GPU, through Vulkan or CUDA.
    Gpu,
    /// A Vulkan driver that runs on the host's cores.
    SoftwareGpu,
}

/// A device's name and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// What selects it: `interp`, `cpu`, `vulkan:N` or `cuda:N`.
    pub id: String,
    /// What sort it is.
    pub kind: DeviceKind,
    /// The hardware's name.
    pub name: String,
    /// Its driver, or its threads and instructions.
    pub detail: String,
    /// Bytes in one buffer argument.
    pub max_buffer_bytes: u64,
    /// Work-items in one group.
    pub max_group_items: u32,
    /// Bytes of shared memory in one group.
    pub max_shared_bytes: u64,
    /// Bytes in the vector registers that kernels use, if it is the CPU.
    pub vector_bytes: Option<u32>,
    /// The threads that run kernels, if it is the CPU.
    pub threads: Option<usize>,
    /// Whether it is a GPU with instructions for subgroups, which need no shared memory or barriers.
    pub has_subgroups: bool,
    /// Whether it multiplies fragments as cooperative matrices, and not by ordinary code.
    pub has_matrix_units: bool,
    /// The types of factor for which it does.
    pub matrix_factors: &'static [Scalar],
    /// Whether a strict `mul_add` of `f32` may have to test its operands to keep subnormals, so that
    /// `mul_add_ftz` is quicker.
    pub guards_mul_add: bool,
}

impl DeviceInfo {
    /// A device that works on host memory. Its limits are above those of any GPU.
    pub(crate) fn host(id: &str, kind: DeviceKind, name: String, detail: String) -> DeviceInfo {
        let (max_buffer_bytes, max_group_items, max_shared_bytes) =
            (isize::MAX as u64, 4096, 16 << 20);
        DeviceInfo {
            id: id.into(),
            kind,
            name,
            detail,
            max_buffer_bytes,
            max_group_items,
            max_shared_bytes,
            vector_bytes: None,
            threads: None,
            has_subgroups: false,
            has_matrix_units: false,
            matrix_factors: &[],
            guards_mul_add: false,
        }
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.name)
    }
}

/// What a device's arithmetic does with subnormal floats, `fast_math` aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subnormals {
    /// It keeps them.
    Kept,
    /// It keeps them, except in a `mul_add_ftz` of `f32`.
    FlushedByMulAdd,
    /// It may take any as 0.
    Flushed,
}
