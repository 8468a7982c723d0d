//! `trilby.Array`: an array of the library's, with NumPy's idea of its type and shape.

#![allow(unsafe_code, reason = "NumPy is given views of its memory")]

mod lease;
mod shapes;

use std::ops::Range;
use std::sync::Arc;

use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyEllipsis, PyTuple, PyType};
use trilby::{Accelerator, AnyArray, Type};

use self::lease::Lease;
pub(crate) use self::lease::{Leases, alias, with_arrays};
use crate::device::{self, Device};
use crate::dlpack::{self, Place};
use crate::dtype::{self, Dtype};
use crate::error::{OrRaise, argument, unavailable};
use crate::layout::{self, Layout, Shape};
use crate::process::{Local, detached};

/// An array that stays on a device between launches, and moves only when it must.
///
/// It starts as a copy of `data`, which is anything that `numpy.asarray` takes. A launch that takes it and names
/// no device runs on its `device`.
#[pyclass(module = "trilby", frozen)]
pub(crate) struct Array {
    /// Its outermost axis is that of the layout. A launch recasts it as its parameter's type.
    any: Local<AnyArray>,
    pub(crate) item: Type,
    /// Where it is on the host.
    pub(crate) layout: Layout,
    pub(crate) home: Option<Device>,
    pub(crate) leases: Arc<Leases>,
    dtype: Py<PyArrayDescr>,
}

impl Array {
    fn zeroed(shape: &[usize], dtype: &Dtype, home: Option<Device>) -> PyResult<Array> {
        let unfit = |reason| argument(format!("an `Array` cannot hold `{dtype}`: {reason}"));
        let (inner, item) = dtype::item_of(dtype).map_err(unfit)?.axes();
        if shape.is_empty() {
            return Err(argument("an `Array` has at least one axis"));
        }
        let shape: Shape =
            shape.iter().copied().chain(inner.iter().map(|&it| it as usize)).collect();
        let (element, outer) = storage_for(&item, &shape);
        let (any, first) = detached(dtype.py(), || {
            let any = AnyArray::new(element, outer)?;
            any.as_ptr().map(|first| (any, first.expose_provenance()))
        })?;
        Ok(Array {
            any: Local::new(any),
            layout: Layout::row_major(first, item.size() as usize, &shape),
            item,
            home,
            leases: Arc::default(),
            dtype: dtype.base().unbind(),
        })
    }

    pub(crate) fn any(&self) -> PyResult<&AnyArray> {
        match self.any.is_inherited() && device::has_lost_gpu() {
            false => Ok(&self.any),
            true => Err(unavailable(
                "this `Array` was made before a fork, in a process that used a GPU, so its values \
                 may be out of reach\n  help: give the child `array.numpy()`",
            )),
        }
    }

    /// NumPy's view of its latest values. It must be gone before the array is next used.
    fn glance<'py>(this: &Bound<'py, Array>, writes: bool) -> PyResult<Bound<'py, PyAny>> {
        let (py, array) = (this.py(), this.get());
        let any = array.any()?;
        with_arrays(py, [&*array.leases].into_iter(), || any.as_ptr().map(drop))?;
        // SAFETY: that is its memory, which the view keeps alive.
        unsafe { array.layout.view(array.dtype.bind(py), writes, Some(this.clone().into_any())) }
    }

    fn lease_on_host(&self, py: Python) -> PyResult<Arc<Lease>> {
        // SAFETY: there is no stream.
        unsafe { self.leases.grant(py, (self.any()?, self.layout.first), None) }
    }

    /// Its device, if that is one of CUDA's, and what DLPack calls that or else the host.
    fn place(&self, py: Python) -> PyResult<(Option<Accelerator>, Place)> {
        let accelerator = self.home.unwrap_or_default().open(py)?;
        Ok(match accelerator.cuda().map(|cuda| cuda.ordinal()) {
            Some(ordinal) => (Some(accelerator), Place::cuda(ordinal)),
            None => (None, Place::HOST),
        })
    }

    /// The same memory as `any`, which starts at `first`, in this `shape`.
    fn part(&self, py: Python, any: &AnyArray, first: usize, shape: &[usize]) -> PyResult<Array> {
        let (element, outer) = storage_for(&self.item, shape);
        Ok(Array {
            any: Local::new(any.recast(element, outer).or_raise(py)?),
            item: self.item.clone(),
            layout: Layout::row_major(first, self.layout.item_bytes, shape),
            home: self.home,
            leases: self.leases.clone(),
            dtype: self.dtype.clone_ref(py),
        })
    }

    /// The array with the same memory that `index` picks, if that is one.
    fn view<'py>(
        this: &Bound<'py, Array>,
        index: &Bound<PyAny>,
    ) -> PyResult<Option<Bound<'py, Array>>> {
        let (py, whole) = (this.py(), &this.get().layout.shape);
        let Some((kept, left)) = shapes::rows(index, whole)? else { return Ok(None) };
        let (mut view, last) = (this.clone(), kept.len());
        for (axes, rows) in (1..).zip(kept) {
            let shape = if axes == last { &left[..] } else { &whole[axes..] };
            view = Bound::new(py, view.get().rows(py, rows, shape)?)?;
        }
        Ok(Some(view))
    }

    /// These `rows` of its first axis, in this `shape`.
    fn rows(&self, py: Python, rows: Range<usize>, shape: &[usize]) -> PyResult<Array> {
        let layout = &self.layout;
        let offset = if layout.is_empty() { 0 } else { rows.start * layout.strides[0] as usize };
        let any = self.any()?.slice(rows.start, rows.len()).or_raise(py)?;
        self.part(py, &any, layout.first + offset, shape)
    }
}

/// An element and a shape for these items. The last axes go into the element if there are too many, or too
/// many items, as they may for vectors.
fn storage_for<'s>(item: &Type, mut shape: &'s [usize]) -> (Type, &'s [usize]) {
    let mut element = item.clone();
    while let [outer @ .., last] = shape
        && (outer.len() >= 4 || (!outer.is_empty() && shapes::count(shape) > AnyArray::MAX_LEN))
        && let Ok(length @ 1..) = u32::try_from(*last)
    {
        (element, shape) = (Type::array(element, length), outer);
    }
    (element, shape)
}

#[pymethods]
impl Array {
    #[new]
    #[pyo3(signature = (data, dtype = None, *, device = None))]
    fn new<'py>(
        data: &Bound<'py, PyAny>,
        dtype: Option<&Bound<PyAny>>,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Py<Array>> {
        let py = data.py();
        if layout::is_masked(data)? {
            return Err(argument("an `Array` cannot hold the mask of a masked array"));
        }
        let data = py.import("numpy")?.call_method1("asarray", (data, dtype))?;
        let data = data.cast_into::<PyUntypedArray>()?;
        let shape = data.shape().to_vec();
        let array = Bound::new(py, Array::zeroed(&shape, &data.dtype(), Device::given(device)?)?)?;
        Array::__setitem__(&array, &PyEllipsis::get(py), &data)?;
        Ok(array.unbind())
    }

    /// An array of zeros. A GPU makes its own, so nothing is uploaded.
    #[staticmethod]
    #[pyo3(signature = (shape, dtype, *, device = None))]
    fn zeros(
        shape: &Bound<PyAny>,
        dtype: &Bound<PyAny>,
        device: Option<&Bound<PyAny>>,
    ) -> PyResult<Array> {
        Array::zeroed(&shapes::parse(shape, None)?, &dtype::parse(dtype)?, Device::given(device)?)
    }

    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.layout.shape)
    }

    /// The number of its axes.
    #[getter]
    fn ndim(&self) -> usize {
        self.layout.shape.len()
    }

    /// The number of its items.
    #[getter]
    fn size(&self) -> usize {
        shapes::count(&self.layout.shape)
    }

    /// The bytes of all its items.
    #[getter]
    fn nbytes(&self) -> usize {
        self.size() * self.layout.item_bytes
    }

    /// The type of its items.
    #[getter]
    fn dtype(&self, py: Python) -> Py<PyArrayDescr> {
        self.dtype.clone_ref(py)
    }

    /// The device that its launches run on, unless they name another.
    #[getter]
    fn device(&self) -> Device {
        self.home.unwrap_or_default()
    }

    /// A copy of its latest values. It waits for the launches that write them, and raises their fault.
    fn numpy<'py>(this: &Bound<'py, Array>) -> PyResult<Bound<'py, PyAny>> {
        Array::glance(this, false)?.call_method0("copy")
    }

    /// A view of the same items in another shape, of which one length may be -1.
    #[pyo3(signature = (*shape))]
    fn reshape(&self, shape: &Bound<PyTuple>) -> PyResult<Array> {
        let given = if shape.len() == 1 { shape.get_item(0)? } else { shape.clone().into_any() };
        let (py, shape) = (shape.py(), shapes::parse(&given, Some(self.size()))?);
        self.part(py, self.any()?, self.layout.first, &shape)
    }

    /// That of its one item, as for NumPy's arrays.
    fn __bool__(this: &Bound<Array>) -> PyResult<bool> {
        Array::glance(this, false)?.is_truthy()
    }

    fn __len__(&self) -> usize {
        self.layout.shape[0]
    }

    /// `array[i]`, `array[start:stop]`, `array[i, start:stop]` and so on are views, which a kernel can take. One
    /// item, and any other index, gives a read-only copy.
    fn __getitem__<'py>(
        this: &Bound<'py, Array>,
        index: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(view) = Array::view(this, index)? {
            return Ok(view.into_any());
        }
        let found = Array::glance(this, false)?.get_item(index)?;
        // A record of a read-only array is read-only too.
        let copy = this.py().import("numpy")?.call_method1("array", (&found,))?;
        copy.getattr("flags")?.setattr("writeable", false)?;
        if found.is_instance_of::<PyUntypedArray>() { Ok(copy) } else { copy.get_item(()) }
    }

    fn __setitem__(
        this: &Bound<Array>,
        index: &Bound<PyAny>,
        values: &Bound<PyAny>,
    ) -> PyResult<()> {
        let (py, array) = (this.py(), this.get());
        // Then only that part moves.
        if let Some(view) = Array::view(this, index)? {
            return Array::__setitem__(&view, &PyEllipsis::get(py), values);
        }
        // To read another `Array` is a use of that, which must not come between the two steps below.
        let values = values.cast::<Array>().map_or(Ok(values.clone()), Array::numpy)?;
        let written = Array::glance(this, true)?.set_item(index, values);
        written.and(array.leases.note_write(py, array.any()?))
    }

    /// With `copy=False`, a view of the host's memory. While that lives, a GPU copies the array in each launch.
    #[pyo3(signature = (dtype = None, copy = None))]
    fn __array__<'py>(
        this: &Bound<'py, Array>,
        dtype: Option<&Bound<'py, PyAny>>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, array) = (this.py(), this.get());
        let own = array.dtype.bind(py);
        let dtype = dtype.map_or(Ok(own.clone()), dtype::parse)?;
        if copy != Some(false) {
            return Array::glance(this, false)?.call_method1("astype", (dtype,));
        } else if !dtype.is_equiv_to(own) {
            return Err(argument(format!("an `Array` of `{own}` is `{dtype}` only as a copy")));
        }
        let owner = PyCapsule::new_with_value(py, array.lease_on_host(py)?, c"trilby.lease")?;
        // SAFETY: that is its memory, which the lease keeps alive.
        unsafe { array.layout.view(own, true, Some(owner.into_any())) }
    }

    fn __dlpack_device__(&self, py: Python) -> PyResult<(i32, i32)> {
        self.place(py).map(|(_, Place { kind, number })| (kind, number))
    }

    /// A view of it on its CUDA device, or else on the host.
    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        this: &Bound<'py, Array>,
        stream: Option<i128>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let (py, (gpu, own)) = (this.py(), this.get().place(this.py())?);
        let lack = || PyBufferError::new_err("DLPack has no structs: use `numpy.asarray`");
        let item = this.get().item.as_scalar().ok_or_else(lack)?;
        let place = dl_device.map_or(own, Place::from);
        if place != own && (place != Place::HOST || copy == Some(false)) {
            let message = "an `Array` is exported on its own device, or as a copy on the host";
            return Err(PyBufferError::new_err(message));
        }
        let (stream, is_copy) = (place.stream(stream)?, copy == Some(true) || place != own);
        let array = if is_copy { Array::new(this, None, None)? } else { this.clone().unbind() };
        let (array, gpu) = (array.get(), gpu.as_ref().filter(|_| place == own));
        // SAFETY: DLPack's consumer gives a live stream of that device.
        let lease = unsafe {
            array.leases.grant(py, (array.any()?, array.layout.first), gpu.map(|it| (it, stream)))
        }?;
        let layout = Layout { first: lease.address, ..array.layout.clone() };
        dlpack::export(py, (&layout, item, place), Box::new(lease), max_version, is_copy)
    }

    fn __repr__(&self, py: Python) -> String {
        let (shape, dtype) = (dtype::tuple(&self.layout.shape), self.dtype.bind(py));
        format!("<trilby.Array of {dtype}, with the shape {shape}>")
    }

    /// Its values are pickled, and not its device.
    fn __reduce__<'py>(
        this: &Bound<'py, Array>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyAny>,))> {
        Ok((this.get_type(), (Array::numpy(this)?,)))
    }
}
