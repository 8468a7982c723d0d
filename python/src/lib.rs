//! The extension module of the Python package: `trilby._native`.
//!
//! It turns Python's objects into the arguments of the `trilby` library, and does nothing else. Each module
//! imports only from those before it:
//!
//! | Module | Job |
//! |---|---|
//! | `error` | The library's errors as exceptions |
//! | `process` | The GIL, signals and forks |
//! | `device` | Devices by name |
//! | `dtype`, `values` | NumPy's types as the language's, and Python's values as scalars |
//! | `layout`, `dlpack` | Where elements are, and the protocol by which libraries tell each other that |
//! | `array` | `trilby.Array` |
//! | `operand`, `arguments` | One array of a call, and all that a call is given |
//! | `inspection`, `kernel`, `library`, `graph`, `partition` | What Python calls |

mod arguments;
mod array;
mod device;
mod dlpack;
mod dtype;
mod error;
mod graph;
mod inspection;
mod kernel;
mod layout;
mod library;
mod operand;
mod partition;
mod process;
mod values;

use pyo3::prelude::*;

// Locks that are taken without the GIL may be held at a fork. `process` then refuses all work in the child.
#[pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use super::array::Array;
    #[pymodule_export]
    use super::device::{Device, after_fork, at_exit, devices};
    #[pymodule_export]
    use super::graph::{Plan, TaskGraph};
    #[pymodule_export]
    use super::inspection::Inspection;
    #[pymodule_export]
    use super::kernel::{Kernel, compile_source};
    #[pymodule_export]
    use super::library::run_routine;
    #[pymodule_export]
    use super::partition::{Partition, Step};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
