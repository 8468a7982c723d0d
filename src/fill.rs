//! The library's own kernel: filling an array on a device.

use std::sync::Mutex;

use trilby_ir::builder::Builder;
use trilby_ir::{Constant, Scalar, Type};

use crate::element::is_padded;
use crate::queue::lock;
use crate::storage::{Access, Window};
use crate::task::Launch;
use crate::{Array, Call, Element, Kernel, Module, Result};

/// The call that sets every element of `array` on a device. The old values are not uploaded, unless the
/// elements have padding.
pub fn fill<T: Element, const N: usize>(array: &mut Array<T, N>, value: T) -> Call<'_> {
    let length = array.len();
    match kernel(T::ty(), N) {
        Ok(kernel) => kernel.call().arg(array).arg(value).range(length),
        // A call carries its error to the launch, and any kernel will do for that.
        Err(error) => {
            let mut call = kernel(u8::ty(), 1).expect("bytes can be filled").call();
            call.refuse(error);
            call
        }
    }
}

/// The launch that sets every byte of `array` to zero. `name` is that of the launch.
pub(crate) fn clear(name: &str, array: &Window) -> Result<Launch> {
    // A store leaves the padding of a struct as it is.
    let mut words = [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64].into_iter();
    let word = words.rfind(|word| word.size() <= array.element().align()).unwrap_or(Scalar::U8);
    let array = match is_padded(array.element()) {
        true => &array.recast(word.into(), &[array.byte_size() / word.size() as usize])?,
        false => array,
    };
    let (element, shape) = (array.element(), array.shape());
    let zeros: Vec<_> = element.leaves().into_iter().map(|(ty, _)| Constant::zero(ty)).collect();
    let kernel = kernel(element.clone(), shape.len())?;
    let settings = kernel.call().range(shape.iter().product::<usize>()).settings;
    let arrays = [(array, Access::Overwrite)].into_iter();
    Launch::of(name, &Call::checked(kernel, arrays, &zeros, settings))
}

/// There is one for each array type that a program fills, and it lives as long as the program.
fn kernel(element: Type, rank: usize) -> Result<&'static Kernel> {
    static KERNELS: Mutex<Vec<(Type, &'static Kernel)>> = Mutex::new(Vec::new());
    let key = Type::buffer_mut(rank as u8, element.clone());
    let mut kernels = lock(&KERNELS);
    if let Some(&(_, kernel)) = kernels.iter().find(|(known, _)| *known == key) {
        return Ok(kernel);
    }
    let built = Builder::kernel("fill", |b| {
        let (kc, array) = (b.context("kc"), b.param("array", key.clone()));
        if rank == 1 { array } else { array.flat_view() }.set(kc.x(), b.param("value", element));
    })?;
    let kernel = &Box::leak(Box::new(Module::from_kernels([built])?)).kernels()[0];
    kernels.push((key, kernel));
    Ok(kernel)
}
