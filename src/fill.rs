//! The library's own kernel: filling an array on a device.

use std::any::TypeId;
use std::sync::Mutex;

use trilby_ir::Type;
use trilby_ir::builder::Builder;

use crate::queue::lock;
use crate::storage::Access;
use crate::{Array, Call, Element, Kernel, Module};

/// The call that sets every element of `array` on a device. The old values are not uploaded.
///
/// # Panics
///
/// If `T` is larger than a kernel's parameter may be.
pub fn fill<T: Element, const N: usize>(array: &mut Array<T, N>, value: T) -> Call<'_> {
    let length = array.len();
    let mut call = kernel::<T, N>().call().arg(array).arg(value).range(length);
    for array in call.arrays.iter_mut().filter(|array| array.window.is_packed()) {
        array.access = Access::Overwrite;
    }
    call
}

/// There is one for each array type that a program fills, and it lives as long as the program.
fn kernel<T: Element, const N: usize>() -> &'static Kernel {
    static KERNELS: Mutex<Vec<(TypeId, &'static Kernel)>> = Mutex::new(Vec::new());
    let (mut kernels, key) = (lock(&KERNELS), TypeId::of::<Array<T, N>>());
    if let Some(&(_, kernel)) = kernels.iter().find(|(known, _)| *known == key) {
        return kernel;
    }
    let built = Builder::kernel("fill", |b| {
        let kc = b.context("kc");
        let array = b.param("array", Type::buffer_mut(N as u8, T::ty()));
        let value = b.param("value", T::ty());
        if N == 1 { array } else { array.flat_view() }.set(kc.x(), value);
    });
    let module = built.map_err(Into::into).and_then(|kernel| Module::from_kernels([kernel]));
    let kernel = &Box::leak(Box::new(module.expect("the element fits a parameter"))).kernels()[0];
    kernels.push((key, kernel));
    kernel
}
