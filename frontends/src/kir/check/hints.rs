//! What to write in place of a name that Rust or a shading language has, and this language lacks.

pub(super) const NO_ENUMS: &str = "there are no enums; use a tuple with a `bool`";
const SWAP: &str = "assign a tuple, as in `(a, b) = (b, a)`";

pub(super) fn is_variant(name: &str) -> bool {
    matches!(name, "Some" | "None" | "Ok" | "Err")
}

/// Whether it is a trait of Rust's prelude whose functions are called by a path, or `Self`.
pub(super) fn is_trait(name: &str) -> bool {
    matches!(name, "Self" | "Default" | "Clone" | "From" | "Into" | "Ord" | "Iterator")
}

pub(super) fn for_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "usize" | "isize" => "use `i32`: lengths have that type, and any integer is an index",
        "i128" | "u128" => "the widest integers are `i64` and `u64`",
        "char" | "str" | "String" => "there is no text; use bytes, such as `b'a'`",
        "Vec" | "Box" => "nothing is allocated; use a buffer, or an array `[T; N]`",
        "Option" | "Result" => NO_ENUMS,
        "half" | "float" | "double" => "the floats are `f16`, `f32` and `f64`",
        "int" | "uint" | "long" => "integers are named by their bits, as `i32` and `u64` are",
        _ => return None,
    })
}

pub(super) fn for_function(name: &str) -> Option<&'static str> {
    Some(match name {
        "swap" => SWAP,
        "drop" => "nothing needs dropping; remove the call",
        "size_of" => "write the size as a `const`",
        "default" => "write the value out",
        _ => return None,
    })
}

/// For a path that leads to none of the language's constants and functions.
pub(super) fn for_path(segments: &[&str]) -> String {
    let name = segments.last().copied().unwrap_or_default();
    match segments {
        ["super" | "crate", ..] => {
            "a kernel sees nothing outside its own file or module; declare it there, or pass an argument".into()
        }
        ["self", _] => format!("write `{name}` alone"),
        ["consts", _] => format!("write `std::f32::consts::{name}`, or the same with `f64`"),
        _ => for_function(name)
            .unwrap_or("paths are such as `i32::MAX`, `std::f32::consts::PI` and `float4::splat(x)`")
            .into(),
    }
}

/// For a method that an array or a view lacks.
pub(super) fn for_slice_method(name: &str) -> Option<&'static str> {
    Some(match name {
        "iter" | "iter_mut" | "into_iter" | "chunks" | "windows" | "fill" | "map" => {
            "there are no iterators; write `for i in 0..v.len()`, and index with `i`"
        }
        "swap" => "assign a tuple, as in `(v[i], v[j]) = (v[j], v[i])`",
        "is_empty" => "write `v.len() == 0`",
        "get_mut" | "get_unchecked" | "get_unchecked_mut" | "first" | "last" => "index it: `v[i]`",
        "split_at" | "split_at_mut" => "take two sub-ranges: `&v[..i]` and `&v[i..]`",
        _ => return None,
    })
}
