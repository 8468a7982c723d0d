//! Copies to and from `ndarray`'s arrays.

use ndarray::{ArrayBase, Data, Dim, Dimension, IntoDimension};

use crate::{Array, Element, Error, Result};

/// Copies the elements, whatever their order in memory.
impl<T, S, const N: usize> TryFrom<&ArrayBase<S, Dim<[usize; N]>>> for Array<T, N>
where
    T: Element,
    S: Data<Elem = T>,
    Dim<[usize; N]>: Dimension,
{
    type Error = Error;

    fn try_from(source: &ArrayBase<S, Dim<[usize; N]>>) -> Result<Self> {
        let mut array = Array::new(std::array::from_fn::<_, N, _>(|axis| source.shape()[axis]))?;
        array.write()?.iter_mut().zip(source).for_each(|(element, value)| *element = *value);
        Ok(array)
    }
}

impl<T: Element, const N: usize> Array<T, N>
where
    [usize; N]: IntoDimension<Dim = Dim<[usize; N]>>,
    Dim<[usize; N]>: Dimension,
{
    /// A copy of the latest values. It needs the `ndarray` feature.
    pub fn to_ndarray(&self) -> Result<ndarray::Array<T, Dim<[usize; N]>>> {
        let shape: [usize; N] = std::array::from_fn(|axis| self.shape()[axis]);
        ndarray::Array::from_shape_vec(shape.into_dimension(), self.to_vec()?)
            .map_err(|error| Error::Limit(error.to_string()))
    }
}
