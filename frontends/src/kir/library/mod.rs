//! The part of `std` that kernels have. It is written in the kernel language, and read at its first use.
//!
//! Its text has these liberties:
//!
//! - An `if` on a constant leaves out the branch that cannot run, so that need not have types that fit.
//! - Members whose names start with `_` are its own, and so are a few [functions](super::check).
//! - The checker decides the traits in `marker`, which have no `impl`s.

use std::sync::LazyLock;

use trilby_ir::{SourceFile, Type, limits};

use super::errors::{Errors, LIBRARY};
use super::hygiene::Hygiene;
use super::syntax::{self, tree::Module};

/// The modules in which a hint looks for a name to import.
pub(super) const PUBLIC: [&str; 14] = [
    "array", "clone", "cmp", "convert", "default", "fmt", "iter", "marker", "mem", "num", "ops",
    "option", "result", "slice",
];

/// The modules that Rust lacks, which are imported from `trilby`.
pub(super) const OWN: [&str; 3] = ["matrix", "random", "strided"];

/// The names that need no `use`.
pub(super) const PRELUDE: [&str; 35] = [
    "AsMut",
    "AsRef",
    "Clone",
    "Copy",
    "Default",
    "DoubleEndedIterator",
    "Drop",
    "Eq",
    "Err",
    "ExactSizeIterator",
    "Extend",
    "Fn",
    "FnMut",
    "FnOnce",
    "From",
    "FromIterator",
    "Into",
    "IntoIterator",
    "Iterator",
    "None",
    "Ok",
    "Option",
    "Ord",
    "PartialEq",
    "PartialOrd",
    "Result",
    "Send",
    "Sized",
    "Some",
    "Sync",
    "TryFrom",
    "TryInto",
    "align_of",
    "drop",
    "size_of",
];

/// Each binary operator, with its trait and that trait's method.
pub(super) const OPERATORS: [(&str, &str, &str); 10] = [
    ("+", "Add", "add"),
    ("-", "Sub", "sub"),
    ("*", "Mul", "mul"),
    ("/", "Div", "div"),
    ("%", "Rem", "rem"),
    ("&", "BitAnd", "bitand"),
    ("|", "BitOr", "bitor"),
    ("^", "BitXor", "bitxor"),
    ("<<", "Shl", "shl"),
    (">>", "Shr", "shr"),
];

macro_rules! texts {
    ($($name:literal)*) => { [$(($name, include_str!(concat!($name, ".kir")))),*] };
}

const MODULES: [(&str, &str); 29] = texts! {
    "adaptors" "array" "ascii" "cmp" "convert" "default" "filters" "floats" "integers" "iter" "iterable"
    "marker" "matrix" "mem" "num" "ops" "option" "overflows" "parts" "prelude" "random" "ranges" "result"
    "slice" "sort" "sources" "strided" "sums" "vectors"
};

pub(super) fn modules() -> &'static [Module] {
    static READ: LazyLock<Vec<Module>> = LazyLock::new(|| {
        let errors = Errors::default();
        let file = SourceFile { name: "std".into(), text: text().into() };
        let read = syntax::read((file, Hygiene::default()), LIBRARY, &syntax::no_files, &errors);
        let [found, _] = errors.into_sorted();
        read.modules
            .filter(|_| found.is_empty())
            .unwrap_or_else(|| panic!("the library is wrong: {found:?}"))
    });
    &READ
}

fn text() -> String {
    let generated = |name| match name {
        "ops" => OPERATORS.map(operator).concat(),
        "convert" => (1..=syntax::TUPLE_PARTS).map(tuple).collect(),
        "num" => OPERATORS.map(wrapping).concat(),
        "cmp" => syntax::for_tuples(),
        "slice" => (1..=limits::AXES).map(buffer).collect(),
        "vectors" => Type::LANE_COUNTS.map(|count| lanes(count.into())).concat(),
        _ => String::new(),
    };
    let module = |(name, text)| format!("pub mod {name} {{\n{text}{}}}\n", generated(name));
    MODULES.map(module).concat() + include_str!("aliases.kir")
}

/// The traits of one operator, and their `impl`s for numbers and vectors.
fn operator((symbol, of, name): (&str, &str, &str)) -> String {
    let output =
        if matches!(symbol, "<<" | ">>") { "<L as Lanewise<L>>" } else { "<L as Lanewise<R>>" };
    format!(
        "pub trait {of}<R = Self> {{ type Output; fn {name}(self, right: R) -> Self::Output; }}
        pub trait {of}Assign<R = Self> {{ fn {name}_assign(&mut self, right: R); }}
        impl<L: Operand, R: Operand> {of}<R> for L {{
            type Output = {output}::Output;
            fn {name}(self, right: R) -> Self::Output {{ self {symbol} right }}
        }}
        impl<L: Lanes, R: Operand> {of}Assign<R> for L {{
            fn {name}_assign(&mut self, right: R) {{ *self {symbol}= right; }}
        }}\n"
    )
}

/// The `impl`s of one operator for `Wrapping`. A shift counts in a plain `usize`.
fn wrapping((symbol, of, name): (&str, &str, &str)) -> String {
    let is_shift = matches!(symbol, "<<" | ">>");
    let (ty, right) = if is_shift { ("usize", "right") } else { ("Wrapping<T>", "right.0") };
    let assigning = |ty, right| {
        format!(
            "impl<T> crate::ops::{of}Assign<{ty}> for Wrapping<T> {{
                fn {name}_assign(&mut self, right: {ty}) {{ self.0 {symbol}= {right}; }}
            }}\n"
        )
    };
    let with_number = if is_shift { String::new() } else { assigning("T", "right") };
    format!(
        "impl<T> crate::ops::{of}<{ty}> for Wrapping<T> {{
            type Output = Self;
            fn {name}(self, right: {ty}) -> Self {{ Wrapping(self.0 {symbol} {right}) }}
        }}
        {}{with_number}",
        assigning(ty, right)
    )
}

/// The conversions between a tuple and an array that have `count` parts.
fn tuple(count: usize) -> String {
    let parts: String = (0..count).map(|at| format!("part{at},")).collect();
    let types = [format!("({})", "T,".repeat(count)), format!("[T; {count}]")];
    let values = [format!("({parts})"), format!("[{parts}]")];
    let conversion = |[from, to]: [usize; 2]| {
        let (source, target, pattern, value) =
            (&types[from], &types[to], &values[from], &values[to]);
        format!(
            "impl<T> From<{source}> for {target} {{ fn from({pattern}: {source}) -> Self {{ {value} }} }}\n"
        )
    };
    [[0, 1], [1, 0]].map(conversion).concat()
}

/// What lets a buffer with so many `axes` be iterated as its `array_view` is.
fn buffer(axes: u8) -> String {
    let name = if axes == 1 { "Array".into() } else { format!("Array{axes}") };
    let item = (1..axes).fold("T".to_string(), |item, _| format!("[{item}]"));
    let through = |(reference, method)| {
        format!(
            "impl<T> IntoIterator for {reference}{name}<T> {{
                type Item = {reference}{item};
                type IntoIter = Items<{reference}[{item}]>;
                fn into_iter(self) -> Self::IntoIter {{ self.{method}() }}
            }}\n"
        )
    };
    [("&", "iter"), ("&mut ", "iter_mut")].map(through).concat()
}

/// What reaches the lanes of vectors that have `count` of them.
fn lanes(count: usize) -> String {
    let each = |write: &dyn Fn(usize, &str) -> String| {
        Type::LANES[..count]
            .iter()
            .enumerate()
            .map(|(at, name)| write(at, name))
            .collect::<String>()
    };
    let read = each(&|_, name| format!("self.{name},"));
    let written = each(&|at, name| format!("all.{name} = lanes[{at}];"));
    let [shared, mutable] =
        ["&", "&mut"].map(|borrow| each(&|at, name| format!("{at} => {borrow} self.{name},")));
    format!(
        "impl<V: Vector<{count}>> Packed<{count}> for V {{
            fn _lanes(self) -> [V::Lane; {count}] {{ [{read}] }}
            fn _from(lanes: [V::Lane; {count}]) -> V {{ let mut all = _filled::<V>(lanes[0]); {written} all }}
            fn _lane(&self, at: i32) -> &V::Lane {{ match at {{ {shared} }} }}
            fn _lane_mut(&mut self, at: i32) -> &mut V::Lane {{ match at {{ {mutable} }} }}
        }}\n"
    )
}
