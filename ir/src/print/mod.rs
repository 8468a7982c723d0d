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
mod text;

use std::fmt;

pub use names::{FUNCTIONS, is_identifier, is_keyword};
pub use text::Listing;

use crate::Kernel;

/// `kernel` as a whole source file, with the structs, helpers and tables that it uses.
pub fn listing(kernel: &Kernel) -> Listing {
    items::print(kernel)
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        listing(self).fmt(f)
    }
}
