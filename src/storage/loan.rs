//! The host's access to elements: by value, through a guard, or by indexing.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

use super::host::HEADER_BYTES;
use super::record::{Held, Loan};
use super::{Access, Bytes, Window};
use crate::{Element, Error, Result};

/// A reference from `index` may be alive.
const READ: u8 = 1;
/// Indexing holds the exclusive loan. Without this, `READ` means that it holds a shared one.
const WRITTEN: u8 = 2;

/// A window that user code owns.
///
/// Indexing gives a plain reference, with no guard to end its loan. So the loan lasts until the
/// handle is next borrowed in a way that proves the reference dead.
///
/// The `T` of every method is the window's element, or `u8` for its bytes.
pub(crate) struct Handle {
    window: Window,
    indexed: AtomicU8,
    /// The bytes of the element that `index_mut` last gave. The padding of all others is zero.
    last_written: Bytes,
}

impl Handle {
    pub(crate) fn new(window: Window) -> Handle {
        Handle { window, indexed: AtomicU8::new(0), last_written: 0..0 }
    }

    /// The window, to ask for its type and shape.
    pub(crate) fn describe(&self) -> &Window {
        &self.window
    }

    /// The window, to read. This borrow proves that no `&mut` from indexing is alive.
    pub(crate) fn window(&self) -> &Window {
        if self.indexed.load(Acquire) & WRITTEN != 0 {
            let mut held = self.window.hold();
            let before = self.indexed.fetch_and(!WRITTEN, AcqRel);
            if before & WRITTEN != 0 {
                self.window.end_loan(&mut held, Some(&self.last_written), true);
                held.record
                    .loans
                    .extend((before & READ != 0).then(|| self.window.loan(false, true)));
            }
        }
        &self.window
    }

    /// The window, to write. This borrow proves that no reference from indexing is alive.
    pub(crate) fn window_mut(&mut self) -> &Window {
        let before = std::mem::take(self.indexed.get_mut());
        if before != 0 {
            let written = (before & WRITTEN != 0).then_some(&self.last_written);
            self.window.end_loan(&mut self.window.hold(), written, true);
        }
        &self.window
    }

    pub(crate) fn get<T: Element>(&self, position: usize) -> Result<T> {
        let window = self.window();
        let _held = window.admit(Access::Read)?;
        // SAFETY: the read was admitted, and the lock is still held.
        Ok(unsafe { &*window.as_raw::<T>() }[position])
    }

    pub(crate) fn set<T: Element>(&mut self, position: usize, value: T) -> Result<()> {
        let window = self.window_mut();
        let _held = window.admit(Access::Update)?;
        // SAFETY: the write was admitted, and the lock is still held.
        unsafe {
            (&mut *window.as_raw::<T>())[position] = value;
            window.zero_padding(window.bytes_of::<T>(position));
        }
        Ok(())
    }

    pub(crate) fn read<T: Element>(&self) -> Result<Ref<'_, T>> {
        let window = self.window();
        window.lend(Access::Read, false)?;
        Ok(Ref { window, elements: window.as_raw() })
    }

    /// Its bytes, after the header that describes them.
    pub(crate) fn read_with_header(&self) -> Result<Ref<'_, u8>> {
        if !self.window.is_original {
            return Err(Error::Argument("a slice or a reinterpreted array has no header".into()));
        }
        let mut guard = self.read::<u8>()?;
        // The header lies before the original window, and never changes.
        let start = guard.elements.cast::<u8>().wrapping_sub(HEADER_BYTES);
        guard.elements = std::ptr::slice_from_raw_parts(start, HEADER_BYTES + guard.elements.len());
        Ok(guard)
    }

    /// With [`Access::Overwrite`], the guard's contents are stale until the caller sets them all.
    pub(crate) fn write<T: Element>(&mut self, access: Access) -> Result<RefMut<'_, T>> {
        assert_ne!(access, Access::Read);
        let window = self.window_mut();
        window.lend(access, false)?;
        Ok(RefMut { window, elements: window.as_raw() })
    }

    pub(crate) fn clear(&mut self) -> Result<()> {
        let mut bytes = self.write::<u8>(Access::Overwrite)?;
        bytes.fill(0);
        bytes.window.hold().record.zeros.insert(&bytes.window.bytes);
        Ok(())
    }

    #[inline]
    pub(crate) fn index<T: Element>(&self) -> Result<&[T]> {
        if self.indexed.load(Acquire) & READ == 0 {
            self.lend_to_index()?;
        }
        // SAFETY: `READ` is set, so a loan keeps writers away until `self` is borrowed mutably.
        Ok(unsafe { &*self.window.as_raw() })
    }

    #[inline]
    pub(crate) fn index_mut<T: Element>(&mut self, position: usize) -> Result<&mut T> {
        if *self.indexed.get_mut() & WRITTEN == 0 {
            self.window_mut().lend(Access::Update, true)?;
        } else if self.window.padded {
            // SAFETY: the loan is exclusive, and this borrow proves that the last reference is dead.
            unsafe { self.window.zero_padding(self.last_written.clone()) };
        }
        // SAFETY: the exclusive loan lasts until `self` is borrowed again.
        let elements = unsafe { &mut *self.window.as_raw::<T>() };
        *self.indexed.get_mut() = WRITTEN;
        let element = &mut elements[position];
        self.last_written = self.window.bytes_of::<T>(position);
        Ok(element)
    }

    fn lend_to_index(&self) -> Result<()> {
        // The exclusive loan serves for reading too, unless its end has padding to write.
        let share = || self.indexed.compare_exchange(WRITTEN, WRITTEN | READ, AcqRel, Acquire);
        if !self.window.padded && share().is_ok() {
            return Ok(());
        }
        let mut held = self.window().admit(Access::Read)?;
        if self.indexed.load(Acquire) & READ == 0 {
            held.record.loans.push(self.window.loan(false, true));
            self.indexed.store(READ, Release);
        }
        Ok(())
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.window_mut();
    }
}

impl Window {
    fn loan(&self, exclusive: bool, by_index: bool) -> Loan {
        Loan { claim: self.claim(exclusive), by_index }
    }

    fn lend(&self, access: Access, by_index: bool) -> Result<()> {
        self.admit(access)?.record.loans.push(self.loan(access != Access::Read, by_index));
        Ok(())
    }

    fn bytes_of<T>(&self, position: usize) -> Bytes {
        let start = self.bytes.start + position * size_of::<T>();
        start..start + size_of::<T>()
    }

    /// An exclusive loan comes with the elements that it may have `written`.
    fn end_loan(&self, held: &mut Held, written: Option<&Bytes>, by_index: bool) {
        let (loans, ended) = (&mut held.record.loans, self.loan(written.is_some(), by_index));
        loans
            .swap_remove(loans.iter().position(|loan| *loan == ended).expect("the loan was taken"));
        if let Some(bytes) = written {
            // SAFETY: the loan kept all else away, and the lock does now.
            unsafe { self.zero_padding(bytes.clone()) };
        }
    }
}

/// An array's elements, borrowed for reading. While it lives, nothing can write them.
pub struct Ref<'a, T: Element> {
    window: &'a Window,
    elements: *const [T],
}

/// An array's elements, borrowed for writing. While it lives, nothing else can use them.
pub struct RefMut<'a, T: Element> {
    window: &'a Window,
    elements: *mut [T],
}

macro_rules! guard {
    ($name:ident, exclusive: $exclusive:literal) => {
        // SAFETY: it stands for a reference to elements, which are `Send` and `Sync`.
        unsafe impl<T: Element> Send for $name<'_, T> {}
        // SAFETY: as above.
        unsafe impl<T: Element> Sync for $name<'_, T> {}

        impl<T: Element> Deref for $name<'_, T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                // SAFETY: the guard's loan keeps other writers away.
                unsafe { &*self.elements }
            }
        }

        impl<T: Element> Drop for $name<'_, T> {
            fn drop(&mut self) {
                let written = $exclusive.then_some(&self.window.bytes);
                self.window.end_loan(&mut self.window.hold(), written, false);
            }
        }

        impl<T: Element + fmt::Debug> fmt::Debug for $name<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }
    };
}
guard!(Ref, exclusive: false);
guard!(RefMut, exclusive: true);

impl<T: Element> DerefMut for RefMut<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the guard's loan is exclusive.
        unsafe { &mut *self.elements }
    }
}
