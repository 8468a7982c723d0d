//! Machine code in memory, and the calls into it and out of it.

#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError};

use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use super::abi::{Call, Entry};
use super::log::Log;
use super::machine::{Machine, failure};
use super::plan::Plan;
use crate::Error;

/// The code of every version of a plan.
pub(super) struct Code {
    /// A module cannot be shared between threads without a lock. Only `drop` takes it.
    module: Mutex<Option<JITModule>>,
    entries: Vec<Entry>,
    pub(super) storage_bytes: u64,
    pub(super) shared_bytes: u64,
    /// No call takes more of its thread's stack.
    pub(super) stack_bytes: usize,
}

impl Code {
    pub(super) fn new(machine: &Machine, plan: &Plan) -> Result<Code, Error> {
        let builder = JITBuilder::with_isa(machine.isa.clone(), default_libcall_names());
        let mut code = Code {
            module: Mutex::new(Some(JITModule::new(builder))),
            entries: Vec::new(),
            storage_bytes: 0,
            shared_bytes: 0,
            stack_bytes: 0,
        };
        let module = code.module.get_mut().ok().and_then(Option::as_mut).expect("it was just made");
        let mut functions = Vec::new();
        for version in &plan.versions {
            let mut optimised = machine.optimise(plan, version)?;
            let context = &mut optimised.context;
            let function =
                module.declare_anonymous_function(&context.func.signature).map_err(failure)?;
            module.define_function(function, context).map_err(failure)?;
            functions.push(function);
            let frame = context.compiled_code().and_then(|compiled| compiled.buffer.frame_layout());
            code.stack_bytes =
                code.stack_bytes.max(frame.map_or(0, |frame| frame.frame_to_fp_offset as usize));
            code.storage_bytes = code.storage_bytes.max(optimised.storage_bytes);
            code.shared_bytes = optimised.shared_bytes;
        }
        module.finalize_definitions().map_err(failure)?;
        for function in functions {
            let address = module.get_finalized_function(function);
            // SAFETY: `widen` gave it the signature of an `Entry`, in the host's convention.
            code.entries.push(unsafe { std::mem::transmute::<*const u8, Entry>(address) });
        }
        Ok(code)
    }

    /// Runs the code of one version.
    ///
    /// # Safety
    ///
    /// The words of `call` are those of a checked launch of this kernel, whose buffers are still
    /// borrowed. Its work-items are whole gangs of the version, within the range. Its shared memory
    /// and storage have the sizes that this code needs, and no other thread uses them. `resume` is
    /// `FINISHED`, or what the last call with this storage gave.
    pub(super) unsafe fn call(&self, version: usize, call: &Call) -> u32 {
        // SAFETY: the code lives as long as `self`. Every access in it is checked or proved to lie
        // in the memory that the caller vouches for.
        unsafe { self.entries[version](call) }
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(module) = self.module.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            // SAFETY: the code is only reached through `call`, which borrows `self`.
            unsafe { module.free_memory() }
        }
    }
}

/// The [`Reporter`](super::abi::Reporter) that generated code calls.
///
/// # Safety
///
/// `operands` points at `count` words.
pub(super) unsafe extern "C" fn report<const IS_PRINT: bool>(
    log: &Log,
    site: u32,
    x: u32,
    y: u32,
    z: u32,
    operands: *const u64,
    count: u32,
) -> u32 {
    // SAFETY: the caller has just stored them in its own frame.
    let operands = unsafe { std::slice::from_raw_parts(operands, count as usize) };
    let (item, record) = ([z, y, x], (site, operands.into()));
    if IS_PRINT {
        log.print(item, record);
        return 0;
    }
    log.fault(item, record).into()
}
