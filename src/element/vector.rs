//! Vectors of two to eight lanes, with the operators that they have in kernels.

#![allow(non_camel_case_types, reason = "they are spelled as in kernels")]

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use trilby_ir::{Scalar, Type};

use super::{Element, f16};

/// The three vectors of one lane type. The functions are a lane's `+`, `-`, `*`, `/` and negation.
macro_rules! vectors {
    ($two:ident $three:ident $four:ident: $lane:ident = $scalar:ident, $functions:tt) => {
        vector!($two { x, y }, 2, $lane = $scalar, $functions);
        vector!($three { x, y, z }, 3, $lane = $scalar, $functions);
        vector!($four { x, y, z, w }, 4, $lane = $scalar, $functions);

        impl $four {
            /// The first three lanes.
            pub const fn xyz(self) -> $three {
                $three(self.x, self.y, self.z)
            }
        }
    };
}

macro_rules! vector {
    (
        $name:ident $fields:tt, $count:literal, $lane:ident = $scalar:ident,
        [$add:ident $sub:ident $mul:ident $div:ident $neg:ident]
    ) => {
        vector!($name $fields, $count, $lane = $scalar, $add $mul $neg);
        operator!($name $fields, $lane::$add, Add::add, AddAssign::add_assign);
        operator!($name $fields, $lane::$sub, Sub::sub, SubAssign::sub_assign);
        operator!($name $fields, $lane::$mul, Mul::mul, MulAssign::mul_assign);
        operator!($name $fields, $lane::$div, Div::div, DivAssign::div_assign);
    };
    (
        $name:ident { $($field:ident),* }, $count:literal, $lane:ident = $scalar:ident,
        $add:ident $mul:ident $neg:ident
    ) => {
        #[doc = concat!($count, " packed lanes of `", stringify!($lane), "`.")]
        /// Operators work lane by lane, with a scalar on either side.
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

            /// The sum of the lanes' products, from the first on.
            pub fn dot(self, other: $name) -> $lane {
                let [first, rest @ ..] = [$($lane::$mul(self.$field, other.$field)),*];
                rest.into_iter().fold(first, $lane::$add)
            }
        }

        // SAFETY: `repr(C)` packs lanes of one type, which are elements themselves.
        unsafe impl Element for $name {
            fn ty() -> Type {
                Type::Vector(Scalar::$scalar, $count)
            }
        }

        impl From<[$lane; $count]> for $name {
            fn from([$($field),*]: [$lane; $count]) -> $name {
                $name { $($field),* }
            }
        }

        impl From<$name> for [$lane; $count] {
            fn from(vector: $name) -> [$lane; $count] {
                [$(vector.$field),*]
            }
        }

        impl Neg for $name {
            type Output = $name;

            fn neg(self) -> $name {
                $name { $($field: $lane::$neg(self.$field)),* }
            }
        }
    };
}

macro_rules! operator {
    (
        $name:ident { $($field:ident),* }, $lane:ident::$function:ident,
        $operator:ident::$method:ident, $assign:ident::$assign_method:ident
    ) => {
        impl $operator for $name {
            type Output = $name;

            fn $method(self, other: $name) -> $name {
                $name { $($field: $lane::$function(self.$field, other.$field)),* }
            }
        }

        impl $operator<$lane> for $name {
            type Output = $name;

            fn $method(self, other: $lane) -> $name {
                self.$method($name::splat(other))
            }
        }

        impl $operator<$name> for $lane {
            type Output = $name;

            fn $method(self, other: $name) -> $name {
                $name::splat(self).$method(other)
            }
        }

        impl<Other> $assign<Other> for $name
        where
            $name: $operator<Other, Output = $name>,
        {
            fn $assign_method(&mut self, other: Other) {
                *self = (*self).$method(other);
            }
        }
    };
}

vectors!(float2 float3 float4: f32 = F32, [add sub mul div neg]);
vectors!(double2 double3 double4: f64 = F64, [add sub mul div neg]);
vectors!(half2 half3 half4: f16 = F16, [add sub mul div neg]);
vector!(half8 { x, y, z, w, s4, s5, s6, s7 }, 8, f16 = F16, [add sub mul div neg]);
vectors!(int2 int3 int4: i32 = I32, [wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_neg]);

macro_rules! hashable {
    ($($name:ident $count:literal),*) => {$(
        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                <[i32; $count]>::from(*self).hash(state);
            }
        }
    )*};
}
hashable!(int2 2, int3 3, int4 4);
