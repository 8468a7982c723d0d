//! The user's own memory, as an array for the length of one launch.

use std::marker::PhantomData;
use std::ptr::NonNull;

use smallvec::SmallVec;
use trilby_backends::{Buffer, Memory};
use trilby_ir::{Mutability, Type};

use super::host::HostMemory;
use super::{Access, Window, count};
use crate::element::is_padded;
use crate::profile::Log;
use crate::{Element, Error, Result};

/// Elements that are borrowed for `'a`.
#[derive(Clone)]
pub(crate) struct Borrowed<'a> {
    /// The element whose indices are all 0.
    first: NonNull<u8>,
    element: Type,
    shape: SmallVec<[usize; 4]>,
    /// The shape, as a device takes it.
    lengths: SmallVec<[u32; 4]>,
    /// How many bytes lie together as they would in an array.
    run: usize,
    /// The length of each axis that leads from one such run to another, and its stride in bytes.
    outer: Vec<(usize, isize)>,
    mutability: Mutability,
    /// Whether the elements have padding that Rust may have left unset.
    has_unset_padding: bool,
    lifetime: PhantomData<&'a mut [u8]>,
}

// SAFETY: it stands for a reference to elements, which are `Send` and `Sync`.
unsafe impl Send for Borrowed<'_> {}
// SAFETY: as above. Its methods that write are unsafe.
unsafe impl Sync for Borrowed<'_> {}

impl<'a> Borrowed<'a> {
    /// Row-major `elements`.
    pub(crate) fn shared<T: Element>(elements: &'a [T], shape: &[usize]) -> Result<Self> {
        Borrowed::dense(NonNull::from(elements), shape, Mutability::ReadOnly)
    }

    /// Row-major `elements`, which may be written.
    pub(crate) fn exclusive<T: Element>(elements: &'a mut [T], shape: &[usize]) -> Result<Self> {
        Borrowed::dense(NonNull::from(elements), shape, Mutability::Mutable)
    }

    fn dense<T: Element>(
        elements: NonNull<[T]>,
        shape: &[usize],
        mutability: Mutability,
    ) -> Result<Self> {
        let (element, given) = (T::ty(), elements.len());
        if count(&element, shape)? != given {
            return Err(Error::Argument(format!(
                "{given} elements do not fit a shape of {shape:?}"
            )));
        }
        let layout = (given * size_of::<T>(), std::iter::empty());
        // SAFETY: the elements are one run, which is borrowed so.
        unsafe { Borrowed::strided(elements.cast(), &element, shape, layout, mutability) }
    }

    /// Elements whose bytes lie in runs of `run`, along `axes` that each have a length and a stride in bytes.
    ///
    /// # Safety
    ///
    /// The runs hold just the bytes of `shape`. Each index of the axes leads from `first` to one that is
    /// borrowed for `'a` with this `mutability`. If that is mutable, no two overlap.
    pub(crate) unsafe fn strided(
        first: NonNull<u8>,
        element: &Type,
        shape: &[usize],
        (mut run, axes): (usize, impl DoubleEndedIterator<Item = (usize, isize)>),
        mutability: Mutability,
    ) -> Result<Self> {
        count(element, shape)?;
        let mut outer = Vec::new();
        for (length, stride) in axes.rev().filter(|&(length, _)| length != 1) {
            match outer.is_empty() && stride == run as isize {
                true => run = run.saturating_mul(length),
                false => outer.insert(0, (length, stride)),
            }
        }
        Ok(Borrowed {
            first,
            element: element.clone(),
            shape: shape.into(),
            lengths: shape.iter().map(|&length| length as u32).collect(),
            run,
            outer,
            mutability,
            has_unset_padding: is_padded(element),
            lifetime: PhantomData,
        })
    }

    /// The same memory, whose padding is bytes like any others. It may be the fields of a wider struct.
    pub(crate) fn with_set_padding(self) -> Self {
        Borrowed { has_unset_padding: false, ..self }
    }

    pub(crate) fn element(&self) -> &Type {
        &self.element
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn mutability(&self) -> Mutability {
        self.mutability
    }

    /// Kernels need aligned, row-major elements whose every byte is set, and an address even for no elements.
    fn serves_in_place(&self) -> bool {
        let can_be_set = self.mutability == Mutability::Mutable || !self.has_unset_padding;
        let is_aligned = self.first.addr().get().is_multiple_of(self.element.align() as usize);
        self.outer.is_empty() && is_aligned && can_be_set && !self.shape.contains(&0)
    }

    /// Whether a kernel on the host can take it with no [`import`](Self::import).
    pub(crate) fn is_ready(&self) -> bool {
        self.serves_in_place() && !self.has_unset_padding
    }

    /// # Safety
    ///
    /// It [is ready](Self::is_ready), and mutable if `writable`. Nothing else uses it while the result lives.
    pub(crate) unsafe fn buffer(&self, writable: bool) -> Buffer<'_> {
        let mut bytes = NonNull::slice_from_raw_parts(self.first, self.run);
        // SAFETY: the one run is all of the elements, and the caller keeps to their borrow.
        let memory = unsafe {
            if writable { Memory::Write(bytes.as_mut()) } else { Memory::Read(bytes.as_ref()) }
        };
        Buffer { memory, shape: &self.lengths }
    }

    /// A window on the elements or, if they cannot serve as they lie, on room for a copy. Nothing is
    /// read or written.
    ///
    /// # Safety
    ///
    /// The window and its clones are dropped within `'a`. Their bytes are used only after
    /// [`import`](Self::import), and are written only if the elements are mutable.
    pub(crate) unsafe fn window(&self) -> Result<Window> {
        if !self.serves_in_place() {
            return Window::zeroed(self.element.clone(), &self.shape);
        }
        // SAFETY: those are the bytes of the elements, and the caller keeps to their borrow.
        let host = unsafe { HostMemory::borrowed(self.first, self.run) };
        Ok(Window { is_original: false, ..Window::of(host, self.element.clone(), &self.shape) })
    }

    /// A window with its shape, all of whose bytes are set without an [`import`](Self::import).
    ///
    /// # Safety
    ///
    /// The window and its clones are dropped within `'a`, and nothing reads or writes their bytes.
    pub(crate) unsafe fn stand_in(&self) -> Result<Window> {
        if self.has_unset_padding {
            return Window::zeroed(self.element.clone(), &self.shape);
        }
        // SAFETY: by the caller's promise.
        unsafe { self.window() }
    }

    /// Readies its `window` for a launch with this `access`.
    ///
    /// # Safety
    ///
    /// The window is from [`window`](Self::window), and no other is in use.
    pub(crate) unsafe fn import(&self, window: &Window, access: Access) -> Result<()> {
        let _held = window.admit(Access::Update)?;
        if !self.serves_in_place() && access != Access::Overwrite {
            // SAFETY: the elements may be read, and the copy is ours alone.
            self.each_run(window, |own, copy, bytes| unsafe {
                copy.copy_from_nonoverlapping(own, bytes);
            });
        }
        if self.has_unset_padding {
            // SAFETY: it is that of the copy, or of mutable elements.
            unsafe { window.zero_padding(window.bytes.clone()) };
        }
        Ok(())
    }

    /// Waits for the launch that wrote `window`, and brings its values to the elements.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import).
    pub(crate) unsafe fn export(&self, window: &Window, log: &mut Log) -> Result<()> {
        assert_eq!(self.mutability, Mutability::Mutable);
        window.download(log)?;
        if !self.serves_in_place() {
            // SAFETY: the elements are mutable, any bits are valid in them, and the launch is over.
            self.each_run(window, |own, copy, bytes| unsafe {
                own.copy_from_nonoverlapping(copy, bytes);
            });
        }
        Ok(())
    }

    /// Shows `visit` each run of adjacent elements, its place in the row-major `copy`, and its bytes.
    fn each_run(&self, copy: &Window, mut visit: impl FnMut(*mut u8, *mut u8, usize)) {
        if copy.byte_size() == 0 {
            return;
        }
        let (mut index, mut offset) = (vec![0; self.outer.len()], 0);
        for start in copy.bytes.clone().step_by(self.run) {
            visit(
                self.first.as_ptr().wrapping_offset(offset),
                copy.storage.host.at(start),
                self.run,
            );
            for (index, &(length, stride)) in index.iter_mut().zip(&self.outer).rev() {
                if *index + 1 < length {
                    (*index, offset) = (*index + 1, offset + stride);
                    break;
                }
                offset -= std::mem::take(index) as isize * stride;
            }
        }
    }
}
