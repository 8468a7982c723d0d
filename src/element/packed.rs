//! Values whose layout in a kernel is not Rust's, such as enums and tuples, as elements.

use std::fmt;

use trilby_ir::Type;

use super::{Bool, Element, zeroed};

/// A type that can be kept as kernels lay it out. The macros implement it for their structs and enums.
pub trait Pack: Copy + Send + Sync + 'static {
    /// An element with that layout.
    #[doc(hidden)]
    type Stored: Element;

    #[doc(hidden)]
    fn pack(self) -> Self::Stored;

    /// Any bytes give a value.
    #[doc(hidden)]
    fn unpack(stored: Self::Stored) -> Self;
}

/// A `T` as kernels lay it out, so that arrays can hold it.
///
/// Rust's enums allow only some bytes, and a kernel may leave any. So an array holds them packed, and
/// [`get`](Packed::get) reads one as a kernel would.
///
/// ```
/// use trilby::{Array, Packed};
///
/// let hits = Array::from([Some(1.5f32), None].map(Packed::new));
/// assert_eq!(hits.get(0)?.get(), Some(1.5));
/// # Ok::<(), trilby::Error>(())
/// ```
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Packed<T: Pack>(T::Stored);

impl<T: Pack> Packed<T> {
    /// Packs `value`.
    pub fn new(value: T) -> Packed<T> {
        Packed(value.pack())
    }

    /// Its value.
    pub fn get(self) -> T {
        T::unpack(self.0)
    }
}

// SAFETY: it is a transparent wrapper of an element.
unsafe impl<T: Pack> Element for Packed<T> {
    fn ty() -> Type {
        T::Stored::ty()
    }
}

impl<T: Pack> From<T> for Packed<T> {
    fn from(value: T) -> Packed<T> {
        Packed::new(value)
    }
}

/// All of its bytes are zero, as in a new array.
impl<T: Pack> Default for Packed<T> {
    fn default() -> Packed<T> {
        zeroed()
    }
}

impl<T: Pack + PartialEq> PartialEq for Packed<T> {
    fn eq(&self, other: &Packed<T>) -> bool {
        self.get() == other.get()
    }
}

impl<T: Pack + fmt::Debug> fmt::Debug for Packed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// Implements `Pack` for an element, which is stored as it is.
#[doc(hidden)]
#[macro_export]
macro_rules! __pack_as_it_is {
    ([$($params:tt)*] $ty:ty) => {
        impl<$($params)*> $crate::Pack for $ty {
            type Stored = Self;

            fn pack(self) -> Self {
                self
            }

            fn unpack(stored: Self) -> Self {
                stored
            }
        }
    };
}

__pack_as_it_is!([T: Pack] Packed<T>);

impl Pack for bool {
    type Stored = Bool;

    fn pack(self) -> Bool {
        self.into()
    }

    fn unpack(stored: Bool) -> bool {
        stored.into()
    }
}

impl<T: Pack, const N: usize> Pack for [T; N] {
    type Stored = [T::Stored; N];

    fn pack(self) -> Self::Stored {
        self.map(T::pack)
    }

    fn unpack(stored: Self::Stored) -> Self {
        stored.map(T::unpack)
    }
}

/// Declares an element with a field for each generic parameter, which kernels know as `$name`.
macro_rules! record {
    ($record:ident $name:literal: $($field:ident $ty:ident),*) => {
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct $record<$($ty),*> {
            $($field: $ty,)*
        }

        crate::__impl_element!([$($ty),*] $record<$($ty),*>, $name, { $(stringify!($field), $field: $ty;)* });
    };
}

impl<T: Pack> Pack for Option<T> {
    type Stored = StoredOption<Bool, T::Stored>;

    fn pack(self) -> Self::Stored {
        StoredOption { tag: self.is_some().into(), _0: self.map_or_else(zeroed, T::pack) }
    }

    fn unpack(stored: Self::Stored) -> Self {
        bool::from(stored.tag).then(|| T::unpack(stored._0))
    }
}
record!(StoredOption "Option": tag Tag, _0 T);

impl<T: Pack, E: Pack> Pack for Result<T, E> {
    type Stored = StoredResult<Bool, T::Stored, E::Stored>;

    fn pack(self) -> Self::Stored {
        let (value, error) =
            (self.ok().map_or_else(zeroed, T::pack), self.err().map_or_else(zeroed, E::pack));
        StoredResult { tag: self.is_err().into(), _0: value, _1: error }
    }

    fn unpack(stored: Self::Stored) -> Self {
        if stored.tag.into() { Err(E::unpack(stored._1)) } else { Ok(T::unpack(stored._0)) }
    }
}
record!(StoredResult "Result": tag Tag, _0 T, _1 E);

/// Implements `Pack` for each tuple that has the first few of these parts.
macro_rules! tuples {
    ([$($before:tt)*]) => {};
    ([$($field:ident $ty:ident)*] $last:ident $own:ident $($after:tt)*) => {
        const _: () = {
            record!(Tuple "Tuple": $($field $ty,)* $last $own);

            impl<$($ty: Pack,)* $own: Pack> Pack for ($($ty,)* $own,) {
                type Stored = Tuple<$($ty::Stored,)* $own::Stored>;

                fn pack(self) -> Self::Stored {
                    let ($($field,)* $last,) = self;
                    Tuple { $($field: $field.pack(),)* $last: $last.pack() }
                }

                fn unpack(stored: Self::Stored) -> Self {
                    ($($ty::unpack(stored.$field),)* $own::unpack(stored.$last),)
                }
            }
        };
        tuples!([$($field $ty)* $last $own] $($after)*);
    };
}
tuples!([] _0 A _1 B _2 C _3 D _4 E _5 F _6 G _7 H _8 I _9 J _10 K _11 L);
