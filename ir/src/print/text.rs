//! Lines of printed text, and lists within them.

use std::fmt;

use crate::Span;

/// Printed text that knows where each line came from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// The lines, without line ends, each with the source of its operation.
    pub lines: Vec<(String, Span)>,
}

impl Listing {
    pub(super) fn push(&mut self, depth: usize, text: impl fmt::Display, span: Span) {
        self.lines.push((format!("{:indent$}{text}", "", indent = 4 * depth), span));
    }

    /// Starts an item, apart from the one before.
    pub(super) fn separate(&mut self) {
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

pub(super) fn joined(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(", ")
}

/// One part alone; any other number as a tuple.
pub(super) fn tuple(parts: impl ExactSizeIterator<Item = impl ToString>) -> String {
    if parts.len() == 1 { joined(parts) } else { format!("({})", joined(parts)) }
}
