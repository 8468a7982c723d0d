//! What to write in place of a name that Rust or a shading language has, and this language lacks.

use trilby_ir::Scalar;

const NO_HEAP: &str = "there is no heap; use a buffer, or an array `[T; N]`";
const FILL: &str = "there is no heap; fill an array in a loop, or with `std::array::from_fn`";

pub(super) fn for_type(name: &str) -> Option<&'static str> {
    Some(match name {
        "i128" | "u128" => {
            "the widest integers have 64 bits; `carrying_mul` gives both halves of a product"
        }
        "char" | "str" | "String" => "there is no text; use bytes, such as `b'a'`",
        "Vec" | "Box" | "Rc" | "Arc" | "VecDeque" | "HashMap" | "HashSet" | "BTreeMap" => NO_HEAP,
        "half" | "float" | "double" => "the floats are `f16`, `f32` and `f64`",
        "int" | "uint" | "long" => "integers are named by their bits, as `i32` and `u64` are",
        _ => return None,
    })
}

/// For a method that a type lacks. `has_elements` if that is an array or a view.
pub(super) fn for_method(name: &str, has_elements: bool) -> Option<&'static str> {
    Some(match name {
        "unzip" | "partition" => FILL,
        "to_vec" | "push" | "pop" | "concat" if has_elements => NO_HEAP,
        "get_unchecked" | "get_unchecked_mut" => "index it; a check that cannot fail is removed",
        "zip" | "enumerate" | "sum" | "fold" | "rev" | "map" if has_elements => {
            "call `.iter()` first"
        }
        _ => return None,
    })
}

/// For one of the library's traits that a type lacks. `is_own` if users have declared that type.
pub(super) fn for_trait(name: &str, is_own: bool) -> Option<String> {
    let hint = match name {
        "PartialEq" | "PartialOrd" | "Ord" | "Default" if is_own => {
            return Some(format!("write `#[derive({name})]` before the type"));
        }
        "Ord" => "floats have no total order; use `total_cmp`, as in `max_by(f32::total_cmp)`",
        "FromIterator" if !is_own => FILL,
        "Try" => "give an `Option`, a `Result` or a `ControlFlow`",
        "Fn" | "FnMut" | "FnOnce" => "pass a closure or a function",
        "IntoIterator" | "Iterator" if !is_own => "go over a range, an array, a buffer or a view",
        "Integer" | "Count" | "Length" => "an integer is needed here",
        "Lanewise" | "Operand" | "Lanes" | "Number" | "Float" | "Scalar" => {
            "numbers of one type are needed here; convert with `as`"
        }
        "From" | "Into" if !is_own => "convert a number with `as`, or write an `impl From`",
        _ => return None,
    };
    Some(hint.into())
}

/// Whether an `Option` has this method, and no iterator does.
pub(super) fn is_only_of_option(name: &str) -> bool {
    ["unwrap", "is_some", "is_none", "map_or", "ok_or"].iter().any(|it| name.starts_with(it))
}

/// Whether a call of this method on the result of `get` shows that to be an `Option`.
pub(super) fn is_method_of_option(name: &str) -> bool {
    is_only_of_option(name)
        || matches!(
            name,
            "copied"
                | "cloned"
                | "expect"
                | "map"
                | "and"
                | "and_then"
                | "or"
                | "or_else"
                | "filter"
                | "zip"
        )
}

/// Whether numbers of type `ty` have this method here, but not in stable Rust.
pub(super) fn is_not_rusts(ty: Scalar, name: &str) -> bool {
    let of_unsigned = ["div_ceil", "is_multiple_of", "next_multiple_of", "power_of_two"];
    let of_signed = ["abs", "signum", "is_negative", "is_positive", "neg"];
    match name {
        "erf" | "erfc" | "mul_add_ftz" | "rsqrt" | "select" => true,
        _ if !ty.is_int() => false,
        _ if ty.is_signed() => of_unsigned.iter().any(|it| name.ends_with(it)),
        _ => of_signed.contains(&name),
    }
}
