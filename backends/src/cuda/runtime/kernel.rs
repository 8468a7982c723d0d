//! PTX that the driver has compiled.
//!
//! The driver keeps what it compiles in a cache of its own. Its linker would hand us the code to keep, but makes
//! that relocatable, so that each exact division is a call that costs registers.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use super::context::{Context, Owned};
use super::driver::{self, Handle};
use crate::Error;
use crate::cuda::ptx::{self, Interface, Shader};
use crate::gpu::Pace;

/// The most of the compiler's complaints that an error quotes.
const LOG_BYTES: usize = 2048;

pub(super) struct Kernel {
    _module: Owned,
    pub(super) function: Handle,
    pub(super) interface: Interface,
    pub(super) threads: [u32; 3],
    pub(super) pace: Pace,
}

impl Kernel {
    /// It needs a deep stack.
    pub(super) fn new(context: &Arc<Context>, shader: &Shader) -> Result<Kernel, Error> {
        let ((listing, interface), name) = (ptx::print(shader), shader.runner.kernel().name());
        check_limits(context, shader, &interface)?;
        let text: Vec<u8> = listing
            .lines
            .iter()
            .flat_map(|line| line.text.bytes().chain([b'\n']))
            .chain([0])
            .collect();
        let action = format!("compile kernel `{name}`");
        let module = load(context, &action, &text)?;
        let entry_point = CString::new(&*interface.entry).expect("an identifier has no zeros");
        let shared_bytes = interface.dynamic_shared_bytes() as i32;
        // SAFETY: the module has that entry point, and the attribute is a function's.
        unsafe {
            let function = context.make(&action, |driver, out| {
                (driver.function)(out, module.handle, entry_point.as_ptr())
            })?;
            if shared_bytes > 0 {
                context.call(&action, |driver| {
                    (driver.set_function_attribute)(
                        function,
                        driver::FUNCTION_MOST_DYNAMIC_SHARED_BYTES,
                        shared_bytes,
                    )
                })?;
            }
            let (threads, pace) = (shader.layout.threads, Pace::new(context.card.cores));
            Ok(Kernel { _module: module, function, interface, threads, pace })
        }
    }
}

fn check_limits(context: &Context, shader: &Shader, interface: &Interface) -> Result<(), Error> {
    let (info, name, threads) =
        (&context.card.info, shader.runner.kernel().name(), shader.layout.threads);
    let beyond = |wants, most| {
        Err(Error::Limit(format!("kernel `{name}` {wants}, but the limit of {info} is {most}")))
    };
    if !shader.profile.allows(threads) {
        let (size, items) = (shader.profile.max_group, shader.profile.max_group_threads);
        return beyond(
            format!("has a group of {threads:?}"),
            format!("{size:?}, and {items} work-items in all"),
        );
    }
    match interface.shared_bytes {
        bytes if bytes > info.max_shared_bytes => beyond(
            format!(
                "needs {bytes} bytes of shared memory, with padding and any to agree on a fault"
            ),
            info.max_shared_bytes.to_string(),
        ),
        _ => Ok(()),
    }
}

/// `text` ends in a zero.
fn load(context: &Arc<Context>, action: &str, text: &[u8]) -> Result<Owned, Error> {
    let mut log = vec![0u8; LOG_BYTES + 1];
    let mut options = [driver::JIT_ERROR_LOG, driver::JIT_ERROR_LOG_BYTES];
    let mut values = [log.as_mut_ptr().expose_provenance(), LOG_BYTES];
    // SAFETY: each option has its value, and the log has room. Queued work keeps the kernels that it uses.
    let loaded = unsafe {
        let made = context.make(action, |driver, out| {
            (driver.load_module)(
                out,
                text.as_ptr(),
                options.len() as u32,
                options.as_mut_ptr(),
                values.as_mut_ptr(),
            )
        });
        made.map(|module| context.own(module, context.card.driver.unload_module))
    };
    loaded.map_err(|error| match (error, CStr::from_bytes_until_nul(&log).unwrap_or_default()) {
        (Error::Driver(message), log) if !log.is_empty() => {
            Error::Driver(format!("{message}\n{}", log.to_string_lossy().trim_end()))
        }
        (error, _) => error,
    })
}
