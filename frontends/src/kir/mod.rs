//! The `.kir` language.

use trilby_ir::{Diagnostic, Kernel};

/// The kernels of a file, in order, or all of its errors. Each of `defines` overrides a `const`
/// or a `type`.
pub fn parse(
    _file: &str,
    _text: &str,
    _defines: &[(&str, &str)],
) -> Result<Vec<Kernel>, Vec<Diagnostic>> {
    Ok(Vec::new())
}

/// Errors in rustc's manner, each with `file:line:column`, its line of `text`, and its hint.
pub fn render(_file: &str, _text: &str, _errors: &[Diagnostic]) -> String {
    String::new()
}
