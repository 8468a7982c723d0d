//! How the kernel language writes the host's types, which a generic launcher needs to know.

use super::{Bool, Pack, Packed};

/// A type that a generic kernel can take as an argument. The macros implement it for their structs
/// and enums.
pub trait KernelType {
    /// Its text in the module of kernels whose Rust path is `module`.
    #[doc(hidden)]
    fn spelled(module: &str) -> String;
}

/// Implements `KernelType` for a type that has this name everywhere.
macro_rules! spelled {
    ($ty:ty, $name:expr) => {
        impl $crate::KernelType for $ty {
            fn spelled(_: &str) -> String {
                $name.to_string()
            }
        }
    };
}
pub(super) use spelled;

spelled!(bool, "bool");
spelled!(Bool, "bool");
spelled!(usize, "usize");
spelled!(isize, "isize");

impl<T: KernelType + Pack> KernelType for Packed<T> {
    fn spelled(module: &str) -> String {
        T::spelled(module)
    }
}

impl<T: KernelType, const N: usize> KernelType for [T; N] {
    fn spelled(module: &str) -> String {
        format!("[{}; {N}]", T::spelled(module))
    }
}

impl<T: KernelType> KernelType for Option<T> {
    fn spelled(module: &str) -> String {
        format!("std::option::Option<{}>", T::spelled(module))
    }
}

impl<A: KernelType, B: KernelType> KernelType for (A, B) {
    fn spelled(module: &str) -> String {
        format!("({}, {})", A::spelled(module), B::spelled(module))
    }
}

/// The text of the struct or enum `name` of the Rust module `home`, in the module of kernels `user`.
pub fn path(user: &str, home: &str, name: &str, arguments: &[String]) -> String {
    let (user, home): (Vec<_>, Vec<_>) = (user.split("::").collect(), home.split("::").collect());
    let shared = user.iter().zip(&home).take_while(|(ours, theirs)| ours == theirs).count();
    let up = std::iter::repeat_n("super", user.len() - shared);
    let segments: Vec<_> =
        ["crate"].into_iter().chain(up).chain(home[shared..].iter().copied()).collect();
    format!("{}::{name}<{}>", segments.join("::"), arguments.join(", "))
}
