//! The operators of vectors, and their sums and products.

use std::iter::{Product, Sum};
use std::ops;

use trilby_ir::{BinaryOp, Constant, UnaryOp};

use super::lane::Lane;
use super::sealed::Count;
use super::*;

/// A unary operator, of a vector or a reference to one.
macro_rules! unary {
    ($name:ident: $op:ident, $operator:ident::$method:ident) => {
        unary!($name, $name: $op, $operator::$method);
        unary!($name, &$name: $op, $operator::$method);
    };
    ($name:ident, $operand:ty: $op:ident, $operator:ident::$method:ident) => {
        impl ops::$operator for $operand {
            type Output = $name;

            #[inline]
            fn $method(self) -> $name {
                $name::lanewise([sealed::Spread::spread(self)], |[x]| x.unary(UnaryOp::$op))
            }
        }
    };
}

/// A binary operator and its assignment. `$convert` makes a vector of a right operand.
macro_rules! binary {
    (
        $name:ident of $lane:ident, $bound:ident.$convert:ident:
        $($op:ident = $operator:ident::$method:ident, $assign:ident::$assign_method:ident;)*
    ) => {$(
        impl<Right: $bound<$name>> ops::$operator<Right> for $name {
            type Output = $name;

            #[inline]
            fn $method(self, right: Right) -> $name {
                $name::lanewise([self, right.$convert()], |[a, b]| a.binary(BinaryOp::$op, b))
            }
        }

        impl<Right: $bound<$name>> ops::$operator<Right> for &$name {
            type Output = $name;

            #[inline]
            fn $method(self, right: Right) -> $name {
                ops::$operator::$method(*self, right)
            }
        }

        impl<Right> ops::$assign<Right> for $name
        where
            $name: ops::$operator<Right, Output = $name>,
        {
            #[inline]
            fn $assign_method(&mut self, right: Right) {
                *self = ops::$operator::$method(*self, right);
            }
        }

        scalar_first! {
            $name, $operator::$method: $lane, $name; $lane, &$name; &$lane, $name; &$lane, &$name;
        }
    )*};
}

macro_rules! scalar_first {
    ($name:ident, $operator:ident::$method:ident: $($left:ty, $right:ty;)*) => {$(
        impl ops::$operator<$right> for $left {
            type Output = $name;

            #[inline]
            fn $method(self, right: $right) -> $name {
                ops::$operator::$method(sealed::Spread::<$name>::spread(self), right)
            }
        }
    )*};
}

/// A fold of vectors, or of references to them, from the first on.
macro_rules! fold {
    ($name:ident of $lane:ident: $fold:ident::$method:ident, $operator:ident::$step:ident from $start:literal) => {
        impl<Item: Broadcast<$name>> $fold<Item> for $name {
            fn $method<I: Iterator<Item = Item>>(items: I) -> $name {
                let start = Constant::from($start).cast(<$lane>::default().to_constant().ty());
                items.fold($name::splat(Lane::from_constant(start)), ops::$operator::$step)
            }
        }
    };
}

macro_rules! arithmetic {
    ($lane:ident: $($name:ident)*) => {$(
        binary! {
            $name of $lane, Broadcast.spread:
            Add = Add::add, AddAssign::add_assign;
            Sub = Sub::sub, SubAssign::sub_assign;
            Mul = Mul::mul, MulAssign::mul_assign;
            Div = Div::div, DivAssign::div_assign;
            Rem = Rem::rem, RemAssign::rem_assign;
        }
        // As in Rust, a sum of floats starts from the zero that changes no other.
        fold!($name of $lane: Sum::sum, Add::add from -0.0);
        fold!($name of $lane: Product::product, Mul::mul from 1.0);
    )*};
}

macro_rules! bitwise {
    ($lane:ident: $($name:ident)*) => {$(
        unary!($name: Not, Not::not);
        binary! {
            $name of $lane, Broadcast.spread:
            And = BitAnd::bitand, BitAndAssign::bitand_assign;
            Or = BitOr::bitor, BitOrAssign::bitor_assign;
            Xor = BitXor::bitxor, BitXorAssign::bitxor_assign;
        }
        binary! {
            $name of $lane, ShiftCount.counts:
            Shl = Shl::shl, ShlAssign::shl_assign;
            Shr = Shr::shr, ShrAssign::shr_assign;
        }
        counts!($name: i8 u8 i16 u16 i32 u32 i64 u64 isize usize);
    )*};
}

macro_rules! counts {
    ($name:ident: $($integer:ident)*) => {
        impl Count<$name> for $name {
            fn counts(self) -> $name {
                self
            }
        }

        impl<T: Count<$name> + Copy> Count<$name> for &T {
            fn counts(self) -> $name {
                (*self).counts()
            }
        }

        $(impl Count<$name> for $integer {
            // A count wraps at the width of a lane, so its high bits do not matter.
            fn counts(self) -> $name {
                $name::splat(self as _)
            }
        })*
    };
}

macro_rules! operators {
    (float $lane:ident = $scalar:ident: $($name:ident)*) => {
        arithmetic!($lane: $($name)*);
        $(unary!($name: Neg, Neg::neg);)*
    };
    (signed $lane:ident = $scalar:ident: $($name:ident)*) => {
        operators!(float $lane = $scalar: $($name)*);
        bitwise!($lane: $($name)*);
    };
    (unsigned $lane:ident = $scalar:ident: $($name:ident)*) => {
        arithmetic!($lane: $($name)*);
        bitwise!($lane: $($name)*);
    };
}
for_each_lane!(operators);
