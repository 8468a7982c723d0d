//! Vectors of two to eight lanes, with the operators and methods that they have in kernels.

#![allow(non_camel_case_types, reason = "they are spelled as in kernels")]

mod lane;
mod methods;
mod operators;

use std::hash::{Hash, Hasher};

use trilby_ir::{Scalar, Type};

use super::{Element, f16};

/// What may stand beside a vector `V` in an operation: another, a scalar that stands for every
/// lane, or a reference to either.
pub trait Broadcast<V>: sealed::Spread<V> {}

impl<V, T: sealed::Spread<V>> Broadcast<V> for T {}

/// What an integer vector `V` may be shifted by: another, an integer of any type, or a reference to
/// either.
pub trait ShiftCount<V>: sealed::Count<V> {}

impl<V, T: sealed::Count<V>> ShiftCount<V> for T {}

#[allow(unreachable_pub, reason = "they seal public traits")]
mod sealed {
    pub trait Spread<V> {
        fn spread(self) -> V;
    }

    pub trait Count<V> {
        fn counts(self) -> V;
    }
}

/// The three vectors of one lane type.
macro_rules! vectors {
    ($two:ident $three:ident $four:ident: $lane:ident = $scalar:ident) => {
        vector!($two { x with_x, y with_y }, 2, $lane = $scalar);
        vector!($three { x with_x, y with_y, z with_z }, 3, $lane = $scalar);
        vector!($four { x with_x, y with_y, z with_z, w with_w }, 4, $lane = $scalar);
    };
}

macro_rules! vector {
    ($name:ident { $($field:ident $with:ident),* }, $count:literal, $lane:ident = $scalar:ident) => {
        #[doc = concat!($count, " packed lanes of `", stringify!($lane), "`.")]
        /// Operators and methods work lane by lane, and a scalar stands for every lane.
        #[derive(Clone, Copy, Debug, Default, PartialEq)]
        #[repr(C)]
        pub struct $name {
            $(#[doc = concat!("Lane ", stringify!($field), ".")] pub $field: $lane,)*
        }

        /// The vector with these lanes.
        #[allow(clippy::too_many_arguments, reason = "there is one for each lane")]
        pub const fn $name($($field: $lane),*) -> $name {
            $name { $($field),* }
        }

        impl $name {
            /// The vector with `lane` in every lane.
            pub const fn splat(lane: $lane) -> $name {
                $name { $($field: lane),* }
            }

            $(
                #[doc = concat!("A copy with `value` in lane ", stringify!($field), ".")]
                pub const fn $with(self, value: $lane) -> $name {
                    $name { $field: value, ..self }
                }
            )*

            #[inline]
            fn lanes(self) -> [$lane; $count] {
                [$(self.$field),*]
            }

            /// `function` of each lane of `vectors`.
            #[inline]
            fn lanewise<const N: usize>(
                vectors: [$name; N],
                function: impl Fn([$lane; N]) -> $lane,
            ) -> $name {
                $name { $($field: function(vectors.map(|vector| vector.$field))),* }
            }
        }

        // SAFETY: `repr(C)` packs lanes of one type, which are elements themselves.
        unsafe impl Element for $name {
            fn ty() -> Type {
                Type::Vector(Scalar::$scalar, $count)
            }
        }

        crate::__pack_as_it_is!([] $name);
        super::spelling::spelled!($name, stringify!($name));

        impl From<[$lane; $count]> for $name {
            fn from([$($field),*]: [$lane; $count]) -> $name {
                $name { $($field),* }
            }
        }

        impl From<$name> for [$lane; $count] {
            fn from(vector: $name) -> [$lane; $count] {
                vector.lanes()
            }
        }

        spread! {
            $name:
            $name => |vector| vector,
            &$name => |&vector| vector,
            $lane => |lane| $name::splat(lane),
            &$lane => |&lane| $name::splat(lane)
        }
    };
}

macro_rules! spread {
    ($name:ident: $($from:ty => |$pattern:pat_param| $vector:expr),*) => {$(
        impl sealed::Spread<$name> for $from {
            #[inline]
            fn spread(self) -> $name {
                let $pattern = self;
                $vector
            }
        }
    )*};
}

vectors!(float2 float3 float4: f32 = F32);
vectors!(double2 double3 double4: f64 = F64);
vectors!(half2 half3 half4: f16 = F16);
vectors!(int2 int3 int4: i32 = I32);
vector!(
    half8 { x with_x, y with_y, z with_z, w with_w, s4 with_s4, s5 with_s5, s6 with_s6, s7 with_s7 },
    8,
    f16 = F16
);

macro_rules! hashable {
    ($($name:ident)*) => {$(
        impl Eq for $name {}

        impl Hash for $name {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.lanes().hash(state);
            }
        }
    )*};
}
hashable!(int2 int3 int4);
