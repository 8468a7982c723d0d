//! Runs a kernel on host bytes, on a device as it is or in the guise of another.

use std::sync::Arc;

use trilby_backends::{Allocation, Buffer, Device, Executable, Launch, Memory, Subnormals};
use trilby_ir::{Constant, Kernel, Op, Scalar};

use crate::cases::Case;
use crate::support::Failed;
use crate::targets::Guise;

/// Where and how kernels run.
#[derive(Clone)]
pub(crate) struct Machine {
    pub(crate) device: Device,
    pub(crate) guise: Option<Guise>,
    pub(crate) fast_math: bool,
}

impl Machine {
    pub(crate) fn real(device: &Device) -> Machine {
        Machine { device: device.clone(), guise: None, fast_math: false }
    }

    pub(crate) fn may_flush(&self, case: &Case) -> bool {
        match self.guise.map_or(self.device.subnormals(), Guise::subnormals) {
            Subnormals::Kept => self.fast_math && self.device.has_own_memory(),
            Subnormals::FlushedByMulAdd => {
                self.fast_math || (case.op == Op::MulAddFtz && case.result() == Scalar::F32)
            }
            Subnormals::Flushed => true,
        }
    }

    pub(crate) fn load(&self, mut kernel: Kernel) -> Result<Executable, Failed> {
        kernel.options.fast_math = self.fast_math;
        let mut compiled = trilby_passes::compile(kernel)?;
        if let Some(guise) = self.guise {
            compiled = trilby_passes::compile(guise.put_on(compiled.kernel())?)?;
        }
        Ok(self.device.load(Arc::new(compiled)))
    }

    /// Runs `items` work-items, and waits for what they write.
    pub(crate) fn launch(
        &self,
        executable: &Executable,
        items: usize,
        scalars: &[Constant],
        arrays: &mut [Array],
    ) -> Result<(), Failed> {
        let mut allocations: Vec<Allocation> = Vec::new();
        for array in arrays.iter_mut().filter(|_| self.device.has_own_memory()) {
            let allocation = self.device.allocate(array.bytes().len() as u64)?;
            allocation.upload(0, array.bytes())?;
            allocations.push(allocation);
        }
        let shapes: Vec<_> = arrays.iter().map(|array| [array.length as u32]).collect();
        let mut buffers = Vec::new();
        for (at, array) in arrays.iter_mut().enumerate() {
            let memory = allocations
                .get(at)
                .map_or(Memory::Write(array.bytes()), |on| Memory::Device(on, 0));
            buffers.push(Buffer { memory, shape: &shapes[at] });
        }
        let range = Some([items as u32, 1, 1]);
        executable
            .launch(Launch { range, scalars, buffers: &mut buffers, ..Launch::default() })?
            .wait()?;
        for (allocation, array) in allocations.iter().zip(arrays) {
            allocation.download(0, array.bytes())?;
        }
        Ok(())
    }
}

/// Scalars in aligned host memory.
pub(crate) struct Array {
    ty: Scalar,
    length: usize,
    words: Vec<u64>,
}

impl Array {
    /// Filled with a pattern that few operations give.
    pub(crate) fn new(ty: Scalar, length: usize) -> Array {
        Array {
            ty,
            length,
            words: vec![0x5A5A_5A5A_5A5A_5A5A; (length * ty.size() as usize).div_ceil(8)],
        }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length * self.ty.size() as usize]
    }

    pub(crate) fn set(&mut self, at: usize, value: Constant) {
        let offset = at * self.ty.size() as usize;
        value.write(&mut self.bytes()[offset..]);
    }

    pub(crate) fn get(&self, at: usize) -> Constant {
        Constant::read(self.ty, &bytemuck::cast_slice(&self.words)[at * self.ty.size() as usize..])
    }
}
