//! Writes IR as source text: one operation a line, each value assigned once.
//!
//! The text parses, and the result prints as the same text. Values leave regions in fixed idioms:
//!
//! ```text
//! let (a, b) = if c { ..; (a1, b1) } else { ..; (a2, b2) };
//!
//! let mut sum = 0;                    let mut sum = 0;
//! for i in 0..n {                     loop {
//!     ..                                  ..
//!     sum = sum_1;                        if done { break; }
//!     if found { break; }                 ..
//! }                                       sum = sum_1;
//!                                     }
//! ```

mod expression;
mod items;
mod names;
mod statement;

use std::fmt;

pub use names::{FUNCTIONS, is_identifier, is_keyword};

use crate::{Kernel, Span};

/// Printed text that knows where each line came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// The lines, without line ends, each with the source of its operation.
    pub lines: Vec<(String, Span)>,
}

impl Listing {
    fn push(&mut self, depth: usize, text: impl fmt::Display, span: Span) {
        self.lines.push((format!("{:indent$}{text}", "", indent = 4 * depth), span));
    }

    /// Starts an item, apart from the one before.
    fn separate(&mut self) {
        if !self.lines.is_empty() {
            self.push(0, "", Span::NONE);
        }
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|(line, _)| writeln!(f, "{line}"))
    }
}

/// `kernel` as a whole source file, with the structs, helpers and tables that it uses.
pub fn listing(kernel: &Kernel) -> Listing {
    items::print(kernel)
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        listing(self).fmt(f)
    }
}

fn joined(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}

/// One part alone; any other number as a tuple.
fn tuple(parts: impl ExactSizeIterator<Item = impl ToString>) -> String {
    if parts.len() == 1 { joined(parts) } else { format!("({})", joined(parts)) }
}
