//! The library's own kernel: filling an array on a device.

use std::any::TypeId;
use std::sync::Mutex;

use trilby_ir::Type;
use trilby_ir::builder::Builder;

use crate::queue::lock;
use crate::{Array, Call, Element, Kernel, Module, Result};

/// The call that sets every element of `array` on a device. The old values are not uploaded.
pub fn fill<T: Element, const N: usize>(array: &mut Array<T, N>, value: T) -> Call<'_> {
    let length = array.len();
    match kernel::<T, N>() {
        Ok(kernel) => kernel.call().arg(array).arg(value).range(length),
        // A call carries its error to the launch, and any kernel will do for that.
        Err(error) => {
            let mut call = kernel::<u8, 1>().expect("bytes can be filled").call();
            call.refuse(error);
            call
        }
    }
}

/// There is one for each array type that a program fills, and it lives as long as the program.
fn kernel<T: Element, const N: usize>() -> Result<&'static Kernel> {
    static KERNELS: Mutex<Vec<(TypeId, &'static Kernel)>> = Mutex::new(Vec::new());
    let (key, element) = (TypeId::of::<Array<T, N>>(), T::ty());
    let mut kernels = lock(&KERNELS);
    if let Some(&(_, kernel)) = kernels.iter().find(|(known, _)| *known == key) {
        return Ok(kernel);
    }
    let built = Builder::kernel("fill", |b| {
        let kc = b.context("kc");
        let array = b.param("array", Type::buffer_mut(N as u8, element.clone()));
        if N == 1 { array } else { array.flat_view() }.set(kc.x(), b.param("value", element));
    })?;
    let kernel = &Box::leak(Box::new(Module::from_kernels([built])?)).kernels()[0];
    kernels.push((key, kernel));
    Ok(kernel)
}
