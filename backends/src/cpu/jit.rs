//! Machine code in memory, and the calls into it and out of it.

#![allow(unsafe_code)]

use std::sync::{Mutex, PoisonError};

use cranelift_codegen::ir::Signature;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use super::abi::{ALIGNMENT, Call, Entry, Record, foreign};
use super::cranelift::failure;
use super::machine::Machine;
use super::plan::Plan;
use super::x86;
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
        let builder = JITBuilder::with_isa(machine.cranelift.isa.clone(), default_libcall_names());
        let mut code = Code {
            module: Mutex::new(Some(JITModule::new(builder))),
            entries: Vec::new(),
            storage_bytes: 0,
            shared_bytes: 0,
            stack_bytes: 0,
        };
        let module = code.module.get_mut().ok().and_then(Option::as_mut).expect("it was just made");
        let (mut functions, mut encoder) = (Vec::new(), machine.wide.map(x86::Encoder::new));
        for version in &plan.versions {
            let (legal, flow) = machine.legal(plan, version)?;
            // The module looks at a signature only to link calls between its functions.
            let signature = Signature::new(module.isa().default_call_conv());
            let function = module.declare_anonymous_function(&signature).map_err(failure)?;
            let (entry, frame_bytes) = if let Some(encoder) = &mut encoder {
                let compiled = x86::compile(&legal.function, &flow, encoder, None)?;
                module
                    .define_function_bytes(function, ALIGNMENT.into(), &compiled.bytes, &[])
                    .map_err(failure)?;
                (compiled.entry, compiled.frame_bytes)
            } else {
                let mut context = machine.cranelift.select(&legal.function, &flow);
                module.define_function(function, &mut context).map_err(failure)?;
                let frame = context.compiled_code().and_then(|it| it.buffer.frame_layout());
                (0, frame.map_or(0, |frame| frame.frame_to_fp_offset as usize))
            };
            functions.push((function, entry));
            code.stack_bytes = code.stack_bytes.max(frame_bytes);
            code.storage_bytes = code.storage_bytes.max(legal.storage_bytes);
            code.shared_bytes = legal.shared_bytes;
        }
        module.finalize_definitions().map_err(failure)?;
        for (function, entry) in functions {
            let address = module.get_finalized_function(function).wrapping_add(entry);
            // SAFETY: each selector makes a function of the vector IR into an `Entry`.
            code.entries.push(unsafe { std::mem::transmute::<*const u8, Entry>(address) });
        }
        Ok(code)
    }

    /// Runs the code of one version.
    ///
    /// # Safety
    ///
    /// The words of `call` are those of a validated launch of this kernel, whose buffers are still
    /// borrowed. Its work-items are within the range, and are whole gangs unless the version takes
    /// partial ones. Its shared memory and storage have the sizes that this code needs, and no other
    /// thread uses them. `resume` is `FINISHED`, or what the last call with this storage gave.
    pub(super) unsafe fn call(&self, version: usize, call: &Call) -> u32 {
        // SAFETY: the code lives as long as `self`. Each store, and each active lane's load, lies in that
        // memory: by a check, by a proof, or by the promise of whoever turned the checks off. An idle
        // lane may only read on within a page that an active one reaches.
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

foreign! {
    /// The [`Reporter`](super::abi::Reporter) that generated code calls.
    ///
    /// # Safety
    ///
    /// `record` points at a record and at the words that follow it.
    fn report<const IS_PRINT: bool>(call: &Call, record: *const Record) -> u32 {
        // SAFETY: the caller has just stored it in its own frame.
        let Record { site, item: [x, y, z], count } = unsafe { record.read() };
        // SAFETY: and so many words after it.
        let operands = unsafe { std::slice::from_raw_parts(record.add(1).cast(), count as usize) };
        let (item, record) = ([z, y, x], (site, operands.into()));
        if IS_PRINT {
            call.log.print(item, record);
            return 0;
        }
        call.log.fault(item, record).into()
    }
}
