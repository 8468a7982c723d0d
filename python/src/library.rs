//! The library's tasks, on arrays whose types are known only at run time.

#![allow(unsafe_code, reason = "it lends its operands")]

use std::sync::Mutex;

use pyo3::prelude::*;
use trilby::{
    AnyArray, Array, Element, Error, Result, Scalar, Task, bf16, f8e4m3, f8e5m2, f16, library,
};

use crate::array::alias;
use crate::device::Device;
use crate::dtype;
use crate::operand::{Lent, Operand, Operands, Slot};
use crate::process::lock;

/// A task of the library with its arguments, which do not overlap.
pub(crate) struct Routine {
    name: String,
    /// The name of each array, and whether it is written.
    params: Vec<(String, bool)>,
    arrays: Vec<Py<PyAny>>,
    product: Option<Product>,
}

/// The options of `gemm`: alpha, beta, the two scales, whether each factor is transposed, GELU, and
/// fast sums.
type Product = (f64, f64, (f64, f64), [bool; 4]);

/// What a task graph passes as the device of a function of the library, to be given the task.
#[pyclass(frozen)]
#[derive(Default)]
pub(crate) struct Recorder(pub(crate) Mutex<Option<Routine>>);

/// Runs the task `name` on `arrays`, each of which comes with its name and with whether it is written.
#[pyfunction]
#[pyo3(signature = (name, arrays, device, product = None))]
pub(crate) fn run_routine(
    name: String,
    arrays: Vec<(String, Py<PyAny>, bool)>,
    device: &Bound<PyAny>,
    product: Option<Product>,
) -> PyResult<()> {
    let (params, arrays) =
        arrays.into_iter().map(|(name, it, writes)| ((name, writes), it)).unzip();
    let (py, routine) = (device.py(), Routine { name, params, arrays, product });
    if let Ok(recorder) = device.cast::<Recorder>() {
        *lock(&recorder.get().0) = Some(routine);
        return Ok(());
    }
    let operands = routine.operands(py)?;
    let accelerator = operands.device(py, Device::given(Some(device))?)?;
    routine.with_task(py, &operands, |task| accelerator.launch(task))
}

impl Routine {
    pub(crate) fn operands(&self, py: Python) -> PyResult<Operands<'_>> {
        let mut operands = Operands::default();
        for (&(ref name, is_mutable), array) in self.params.iter().zip(&self.arrays) {
            let slot = Slot { owner: &self.name, name, is_mutable };
            let operand = Operand::new(array.bind(py), slot)?;
            if !(1..=4).contains(&operand.layout.shape.len()) {
                let shape = dtype::tuple(&operand.layout.shape);
                return Err(slot.refuse(format!("cannot take a shape of {shape}")));
            }
            operands.0.push((name, operand));
        }
        operands.check_apart(py).map(|()| operands)
    }

    /// Does `work` with the task on its `operands`, without the GIL. It keeps the task only if they are all `Array`s.
    pub(crate) fn with_task(
        &self,
        py: Python,
        operands: &Operands,
        work: impl FnOnce(Task) -> Result<()> + Send,
    ) -> PyResult<()> {
        // SAFETY: they are apart, and each is lent here alone.
        let lent = operands
            .0
            .iter()
            .map(|(_, it)| unsafe { it.lend(py, &it.item, it.layout.shape.len()) });
        let lent = lent.collect::<PyResult<Vec<_>>>()?;
        let run = || {
            let arrays = lent.iter().map(|lent| match lent {
                Lent::Own(array) => alias(array),
                // SAFETY: the array and the task end with this function, and only outputs are written.
                Lent::Host(memory) => unsafe { memory.lend() },
            });
            let arrays = arrays.collect::<Result<Vec<_>>>()?;
            self.dispatch(&arrays, Box::new(work))?;
            for ((lent, array), _) in lent.iter().zip(&arrays).zip(&self.params).filter(|it| it.1.1)
            {
                if let Lent::Host(memory) = lent {
                    // SAFETY: an output is mutable, and that is its array.
                    unsafe { memory.take_back(array) }?;
                }
            }
            Ok(())
        };
        operands.run(py, run)
    }

    fn dispatch(
        &self,
        arrays: &[AnyArray],
        work: Box<dyn FnOnce(Task) -> Result<()> + '_>,
    ) -> Result<()> {
        let given = Given { routine: self, arrays };
        /// Evaluates `$body` with `$alias` as the element of the array at `$position`.
        macro_rules! typed {
            ($position:expr, $alias:ident: numbers, $body:expr) => {
                typed!($position, $alias: [F32 f32, F64 f64, I32 i32, U32 u32, I64 i64, U64 u64], $body)
            };
            ($position:expr, $alias:ident: narrow, $body:expr) => {
                typed!($position, $alias: [F32 f32, F16 f16, BF16 bf16, F8E4M3 f8e4m3, F8E5M2 f8e5m2], $body)
            };
            ($position:expr, $alias:ident: [$($scalar:ident $ty:ty),*], $body:expr) => {
                match arrays[$position].element_type().as_scalar() {
                    $(Some(Scalar::$scalar) => {
                        type $alias = $ty;
                        $body
                    })*
                    _ => Err(given.wrong_item($position, &[$(Scalar::$scalar),*])),
                }
            };
        }
        macro_rules! reduction {
            ($task:path) => {
                typed!(0, T: numbers, work($task(&given.flat::<T>(0)?, &mut given.at(1)?)))
            };
        }
        macro_rules! map {
            ($task:path) => {
                typed!(0, T: numbers, work($task(&given.at::<T, 1>(0)?, &mut given.at(1)?)))
            };
        }
        match (&*self.name, arrays.len(), self.product) {
            ("sum", 2, _) => reduction!(library::sum),
            ("min", 2, _) => reduction!(library::min),
            ("max", 2, _) => reduction!(library::max),
            ("argmin", 2, _) => reduction!(library::argmin),
            ("argmax", 2, _) => reduction!(library::argmax),
            ("prefix_sum", 2, _) => map!(library::prefix_sum),
            ("exclusive_prefix_sum", 2, _) => map!(library::exclusive_prefix_sum),
            ("sort", 2, _) => map!(library::sort),
            ("sort_pairs", 4, _) => typed!(0, K: numbers, typed!(1, V: numbers, {
                let (keys, values) = (given.at::<K, 1>(0)?, given.at::<V, 1>(1)?);
                work(library::sort_pairs(&keys, &values, &mut given.at(2)?, &mut given.at(3)?))
            })),
            ("compact", 4, _) => typed!(
                0,
                T: [Bool trilby::Bool, I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64,
                    F16 f16, BF16 bf16, F32 f32, F64 f64, F8E4M3 f8e4m3, F8E5M2 f8e5m2],
                typed!(1, F: [Bool trilby::Bool, U8 u8, I32 i32, U32 u32], {
                    let (items, flags) = (given.at::<T, 1>(0)?, given.at::<F, 1>(1)?);
                    work(library::compact(&items, &flags, &mut given.at(2)?, &mut given.at(3)?))
                })
            ),
            ("gemm", 3 | 4, Some(product)) if *arrays[0].element_type() == f64::ty() => {
                given.gemm::<f64, f64, f64>(product, |it| it, work)
            }
            ("gemm", 3 | 4, Some(product)) => {
                typed!(0, A: narrow, typed!(1, B: narrow, typed!(2, C: narrow, {
                    given.gemm::<A, B, C>(product, |it| it as f32, work)
                })))
            }
            (name, ..) => Err(Error::Argument(format!("the library has no such task `{name}`"))),
        }
    }
}

/// The arrays of a task, on their way to their types.
struct Given<'a> {
    routine: &'a Routine,
    arrays: &'a [AnyArray],
}

impl Given<'_> {
    fn refuse(&self, position: usize, problem: String) -> Error {
        let Routine { name, params, .. } = self.routine;
        Error::Argument(format!("`{}` of `{name}` {problem}", params[position].0))
    }

    fn wrong_item(&self, position: usize, wanted: &[Scalar]) -> Error {
        let wanted: Vec<_> = wanted.iter().map(|&it| dtype::spell(&it.into())).collect();
        let given = dtype::spell(self.arrays[position].element_type());
        self.refuse(position, format!("takes `{}`, and was given `{given}`", wanted.join("` or `")))
    }

    fn at<T: Element, const N: usize>(&self, position: usize) -> Result<Array<T, N>> {
        self.check(position, T::ty().as_scalar().as_slice(), N)?.try_into()
    }

    fn check(&self, position: usize, item: &[Scalar], rank: usize) -> Result<AnyArray> {
        let array = &self.arrays[position];
        if array.element_type().as_scalar().as_slice() != item {
            return Err(self.wrong_item(position, item));
        } else if array.shape().len() != rank {
            let shape = dtype::tuple(array.shape());
            return Err(
                self.refuse(position, format!("is {rank}-D, and was given a shape of {shape}"))
            );
        }
        alias(array)
    }

    fn flat<T: Element>(&self, position: usize) -> Result<Array<T>> {
        let array = &self.arrays[position];
        array.recast(T::ty(), &[array.len()])?.try_into()
    }

    fn gemm<A: library::Real, B: library::Real<Sum = A::Sum>, C: library::Real<Sum = A::Sum>>(
        &self,
        (alpha, beta, scales, [transpose_a, transpose_b, gelu, fast_sums]): Product,
        narrow: fn(f64) -> A::Sum,
        work: Box<dyn FnOnce(Task) -> Result<()> + '_>,
    ) -> Result<()> {
        let (a, b, mut c) = (self.at::<A, 2>(0)?, self.at::<B, 2>(1)?, self.at::<C, 2>(2)?);
        let overflows =
            |it: &f64| it.is_finite() && size_of::<A::Sum>() == 4 && (*it as f32).is_infinite();
        if let Some(factor) = [alpha, beta, scales.0, scales.1].into_iter().find(overflows) {
            let message =
                format!("`gemm` sums these factors in `float32`, which cannot hold {factor:e}");
            return Err(Error::Argument(message));
        }
        let bias = (self.arrays.len() > 3).then(|| self.at(3)).transpose()?;
        let mut gemm = library::gemm(&a, &b, &mut c).alpha(narrow(alpha)).beta(narrow(beta));
        gemm = gemm.scales(narrow(scales.0), narrow(scales.1));
        if transpose_a {
            gemm = gemm.transpose_a();
        }
        if transpose_b {
            gemm = gemm.transpose_b();
        }
        if fast_sums {
            gemm = gemm.fast_sums();
        }
        if let Some(bias) = &bias {
            gemm = gemm.bias(bias);
        }
        work(if gelu { gemm.gelu() } else { gemm }.into())
    }
}
