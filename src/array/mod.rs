//! Typed arrays.

mod any;
mod arguments;
mod floats;
#[cfg(feature = "ndarray")]
mod ndarray;
mod raw;

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut};

pub use any::AnyArray;
pub use arguments::{AsArray, AsArrayMut, Shaped, shaped, shaped_mut};
pub use raw::RawArray;

use crate::element::describe;
use crate::storage::{Access, Window};
use crate::{Element, Error, Ref, RefMut, Result, bf16, f8e4m3, f16, float4};

/// Elements that kernels and the host share, row-major along `N` axes.
///
/// Its host memory is aligned to 64 bytes and never moves, and the CPU works on it in place. A
/// device with its own memory gets a copy when a kernel needs one, and keeps it. Every access from
/// the host sees the latest values: it waits for the kernels that write them, and fails if one of
/// those faulted.
///
/// Its length, shape and bytes come from [`AnyArray`], which it dereferences to.
///
/// # Borrowing
///
/// A [`slice`](Array::slice) or a task graph shares the array's memory, so conflicts among them
/// are found at run time, as by a `RefCell`, and are [`Error::Borrowed`].
///
/// | Access | Borrows the elements |
/// |---|---|
/// | [`get`](Array::get), [`set`](Array::set), [`to_vec`](Array::to_vec), [`fill`](Array::fill) | during the call |
/// | [`read`](Array::read), [`write`](Array::write) | while the guard lives |
/// | `array[index]` | until the array is next passed as `&mut`, or dropped |
///
/// Indexing panics where `get` and `set` give an error.
pub struct Array<T: Element, const N: usize = 1> {
    pub(crate) any: AnyArray,
    element: PhantomData<T>,
}

/// An array with two axes: `[height, width]`.
pub type Array2<T> = Array<T, 2>;
/// An array with three axes: `[depth, height, width]`.
pub type Array3<T> = Array<T, 3>;

/// An array with four axes: `[batches, depth, height, width]`.
pub type Array4<T> = Array<T, 4>;

macro_rules! aliases {
    ($($name:ident = $element:ty,)*) => {$(
        #[doc = concat!("An array of `", stringify!($element), "`.")]
        pub type $name = Array<$element>;
    )*};
}
aliases! {
    FloatArray = f32, DoubleArray = f64, IntArray = i32, LongArray = i64, ShortArray = i16,
    ByteArray = u8, Int8Array = i8, CharArray = u16, HalfFloatArray = f16, BFloat16Array = bf16,
    Fp8Array = f8e4m3, Float4Array = float4,
}

/// One number for each of `N` axes: `[usize; N]`, or for one axis a plain `usize`.
pub trait Axes<const N: usize> {
    /// The numbers.
    fn axes(self) -> [usize; N];
}

impl Axes<1> for usize {
    fn axes(self) -> [usize; 1] {
        [self]
    }
}

impl<const N: usize> Axes<N> for [usize; N] {
    fn axes(self) -> [usize; N] {
        self
    }
}

impl<T: Element, const N: usize> Array<T, N> {
    /// Zeroed elements. Lack of memory is an error, and so are more than 2^31 - 1 elements.
    pub fn new(shape: impl Axes<N>) -> Result<Self> {
        Window::zeroed(T::ty(), &shape.axes()).map(Array::of)
    }

    /// A copy of `elements`, which are row-major.
    pub fn from_shape(shape: impl Axes<N>, elements: &[T]) -> Result<Self> {
        let mut array = Array::new(shape)?;
        array.copy_from_slice(elements)?;
        Ok(array)
    }

    /// The arrays one after another, along the outermost axis.
    pub fn concat(parts: &[&Self]) -> Result<Self> {
        let mut shape = [0; N];
        for (number, part) in parts.iter().enumerate() {
            if number > 0 && part.shape()[1..] != shape[1..] {
                let (first, other) = (parts[0].shape(), part.shape());
                return Err(Error::Argument(format!("shapes {first:?} and {other:?} do not join")));
            }
            shape[1..].copy_from_slice(&part.shape()[1..]);
            shape[0] = part.shape()[0].saturating_add(shape[0]);
        }
        let mut array = Array::new(shape)?;
        let (mut elements, mut start) = (array.write()?, 0);
        for part in parts {
            elements[start..][..part.len()].copy_from_slice(&part.read()?);
            start += part.len();
        }
        drop(elements);
        Ok(array)
    }

    fn of(window: Window) -> Self {
        Array { any: AnyArray::of(window), element: PhantomData }
    }

    /// The element at `index`.
    pub fn get(&self, index: impl Axes<N>) -> Result<T> {
        self.any.handle.get(self.position(index.axes())?)
    }

    /// Changes the element at `index`.
    pub fn set(&mut self, index: impl Axes<N>, value: T) -> Result<()> {
        let position = self.position(index.axes())?;
        self.any.handle.set(position, value)
    }

    /// Borrows the latest values as a slice.
    pub fn read(&self) -> Result<Ref<'_, T>> {
        self.any.handle.read()
    }

    /// Borrows the latest values as a slice, to change them.
    pub fn write(&mut self) -> Result<RefMut<'_, T>> {
        self.any.handle.write(Access::Update)
    }

    /// Borrows the bytes of the latest values, to change them.
    pub fn bytes_mut(&mut self) -> Result<RefMut<'_, u8>> {
        self.any.bytes_mut()
    }

    /// A copy of the latest values.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        Ok(self.read()?.to_vec())
    }

    /// Sets every element, on the host. [`fill`](crate::fill) does so on a device.
    pub fn fill(&mut self, value: T) -> Result<()> {
        self.any.handle.write(Access::Overwrite).map(|mut elements| elements.fill(value))
    }

    /// Zeroes every element.
    pub fn clear(&mut self) -> Result<()> {
        self.any.handle.clear()
    }

    /// Sets every element from a slice of the same length.
    pub fn copy_from_slice(&mut self, elements: &[T]) -> Result<()> {
        let (shape, given) = (self.shape(), elements.len());
        if given != self.len() {
            return Err(Error::Argument(format!(
                "{given} elements do not fit a shape of {shape:?}"
            )));
        }
        self.any.handle.write(Access::Overwrite).map(|mut own| own.copy_from_slice(elements))
    }

    /// A view of `length` elements from `offset` on; with more axes, of rows or planes.
    ///
    /// Nothing is copied: what is written through either array is seen through the other.
    pub fn slice(&self, offset: usize, length: usize) -> Result<Self> {
        self.any.handle.window().slice(offset, length).map(Array::of)
    }

    /// A view of the same elements in another shape.
    pub fn reshape<const M: usize>(&self, shape: impl Axes<M>) -> Result<Array<T, M>> {
        self.any.handle.window().recast(T::ty(), &shape.axes()).map(Array::of)
    }

    /// A view of the same bytes as other elements: E4M3 as E5M2, `f16` as its bits, or `f32` as
    /// `float4`. The innermost axis grows or shrinks to fit.
    pub fn reinterpret<U: Element>(&self) -> Result<Array<U, N>> {
        let mut shape = self.shape().to_vec();
        shape[N - 1] = shape[N - 1].saturating_mul(size_of::<T>()) / size_of::<U>().max(1);
        self.any.handle.window().recast(U::ty(), &shape).map(Array::of)
    }

    #[inline]
    fn position(&self, index: [usize; N]) -> Result<usize> {
        let shape = self.shape();
        let step = |position, (&at, &extent)| (at < extent).then(|| position * extent + at);
        index.iter().zip(shape).try_fold(0, step).ok_or_else(|| outside(&index, shape))
    }
}

#[cold]
fn outside(index: &[usize], shape: &[usize]) -> Error {
    Error::Argument(format!("the index {index:?} is outside a shape of {shape:?}"))
}

impl<T: Element> Array<T> {
    /// A copy of `elements`.
    pub fn from_slice(elements: &[T]) -> Result<Self> {
        Array::from_shape(elements.len(), elements)
    }

    /// A copy of elements given as their bytes, with no header.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut array = Array::new(bytes.len() / size_of::<T>().max(1))?;
        if array.byte_size() != bytes.len() {
            let (given, ty) = (bytes.len(), T::ty());
            return Err(Error::Argument(format!("{given} bytes are not a whole number of `{ty}`")));
        }
        array.bytes_mut()?.copy_from_slice(bytes);
        Ok(array)
    }

    /// Takes over `memory` with no copy: a `Vec<u8>`, a mapped file, or any owner of bytes.
    ///
    /// It starts with a [header](AnyArray::bytes_with_header). The header's type and count, and the
    /// alignment of the elements, are checked first.
    pub fn wrap(memory: impl AsMut<[u8]> + Send + 'static) -> Result<Self> {
        Window::wrap(T::ty(), memory).map(Array::of)
    }
}

/// What cannot return an error panics with it, as a `Vec` does.
#[track_caller]
fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

impl<T: Element, const N: usize, I: Axes<N>> Index<I> for Array<T, N> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: I) -> &T {
        let position = or_panic(self.position(index.axes()));
        &or_panic(self.any.handle.index())[position]
    }
}

impl<T: Element, const N: usize, I: Axes<N>> IndexMut<I> for Array<T, N> {
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut T {
        let position = or_panic(self.position(index.axes()));
        or_panic(self.any.handle.index_mut(position))
    }
}

/// Panics where [`Array::from_slice`] gives an error.
impl<T: Element> From<&[T]> for Array<T> {
    #[track_caller]
    fn from(elements: &[T]) -> Self {
        or_panic(Array::from_slice(elements))
    }
}

/// Panics where [`Array::from_slice`] gives an error.
impl<T: Element, const LENGTH: usize> From<[T; LENGTH]> for Array<T> {
    #[track_caller]
    fn from(elements: [T; LENGTH]) -> Self {
        elements.as_slice().into()
    }
}

/// Panics where [`Array::from_slice`] gives an error.
impl<T: Element> From<Vec<T>> for Array<T> {
    #[track_caller]
    fn from(elements: Vec<T>) -> Self {
        elements.as_slice().into()
    }
}

/// Panics where [`Array::from_slice`] gives an error.
impl<T: Element> FromIterator<T> for Array<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

impl<T: Element, const N: usize> Deref for Array<T, N> {
    type Target = AnyArray;

    fn deref(&self) -> &AnyArray {
        &self.any
    }
}

impl<T: Element, const N: usize> From<Array<T, N>> for AnyArray {
    fn from(array: Array<T, N>) -> AnyArray {
        array.any
    }
}

/// An error unless the element type and the rank are the array's own.
impl<T: Element, const N: usize> TryFrom<AnyArray> for Array<T, N> {
    type Error = Error;

    fn try_from(any: AnyArray) -> Result<Self> {
        let (element, rank) = (any.element_type(), any.shape().len());
        if (element, rank) != (&T::ty(), N) {
            let (found, wanted) = (describe(element), describe(&T::ty()));
            return Err(Error::Argument(format!(
                "a {rank}-D array of `{found}` is not a {N}-D array of `{wanted}`"
            )));
        }
        Ok(Array { any, element: PhantomData })
    }
}

impl<T: Element, const N: usize> fmt::Debug for Array<T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.any.fmt(f)
    }
}
