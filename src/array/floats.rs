//! What arrays of small floats have besides.

use crate::{Array, Axes, Error, Result, SmallFloat, f16, half2};

impl<T: SmallFloat, const N: usize> Array<T, N> {
    /// The element at `index`, widened.
    pub fn get_f32(&self, index: impl Axes<N>) -> Result<f32> {
        self.get(index).map(T::into)
    }

    /// Changes the element at `index`. It rounds as `as` does in a kernel.
    pub fn set_f32(&mut self, index: impl Axes<N>, value: f32) -> Result<()> {
        self.set(index, T::rounded(value))
    }
}

impl Array<f16> {
    /// The elements at `index`, which is even, and at `index + 1`.
    pub fn get_half2(&self, index: usize) -> Result<half2> {
        self.check_pair(index)?;
        self.read().map(|halves| half2(halves[index], halves[index + 1]))
    }

    /// Changes the elements at `index`, which is even, and at `index + 1`.
    pub fn set_half2(&mut self, index: usize, value: half2) -> Result<()> {
        self.check_pair(index)?;
        self.write().map(|mut halves| halves[index..][..2].copy_from_slice(&[value.x, value.y]))
    }

    fn check_pair(&self, index: usize) -> Result<()> {
        if !index.is_multiple_of(2) {
            return Err(Error::Argument(format!("a `half2` starts at an even index, not {index}")));
        }
        self.position([index + 1]).map(drop)
    }
}
