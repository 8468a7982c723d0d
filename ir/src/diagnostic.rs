//! Source positions, and the errors that point at them.

use std::fmt;

use crate::InlinedAt;

/// A stretch of source text. Lines and columns count from 1, columns in characters; the end is
/// exclusive. Line 0 means that there is no position.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The number of its file among those of the kernel. The root file is 0.
    pub file: u16,
    /// The first line.
    pub line: u32,
    /// The first column.
    pub column: u32,
    /// The last line.
    pub end_line: u32,
    /// The column after the last.
    pub end_column: u32,
    /// The call that this copy of a helper's text came through, once that is inlined.
    #[doc(hidden)]
    pub inlined_at: Option<InlinedAt>,
}

impl Span {
    /// No position.
    pub const NONE: Span =
        Span { file: 0, line: 0, column: 0, end_line: 0, end_column: 0, inlined_at: None };

    /// The one character at `line` and `column`.
    pub fn point(line: u32, column: u32) -> Span {
        Span { file: 0, line, column, end_line: line, end_column: column + 1, inlined_at: None }
    }

    /// From the start of `self` to the end of `end`.
    pub fn to(self, end: Span) -> Span {
        Span { end_line: end.end_line, end_column: end.end_column, ..self }
    }

    /// The line on which it starts.
    #[doc(hidden)]
    pub fn first_line(self) -> SourceLine {
        SourceLine { file: self.file, number: self.line }
    }

    /// The text alone, which is the same for every copy of it.
    #[doc(hidden)]
    pub fn written(self) -> Span {
        Span { inlined_at: None, ..self }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// A line of one of a kernel's files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceLine {
    /// The file, as in a [`Span`].
    pub file: u16,
    /// Its number there, from 1. Line 0 is nowhere.
    pub number: u32,
}

impl SourceLine {
    /// Its first character.
    pub fn start(self) -> Span {
        Span { file: self.file, ..Span::point(self.number, 1) }
    }
}

/// A compile error, or a warning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Diagnostic {
    /// The cause, in one line.
    pub message: String,
    /// Where it is.
    pub span: Span,
    /// Other places that take part, each with a few words.
    pub labels: Vec<(Span, String)>,
    /// What to do about it.
    pub help: Option<String>,
    /// Whether the kernel compiles all the same.
    pub is_warning: bool,
}

impl Diagnostic {
    /// An error at `span`.
    pub fn new(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic {
            message: message.into(),
            span,
            labels: Vec::new(),
            help: None,
            is_warning: false,
        }
    }

    /// A warning at `span`.
    pub fn warning(span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic { is_warning: true, ..Diagnostic::new(span, message) }
    }

    /// Adds a remark on a place, which may be the error's own.
    pub fn with_label(mut self, span: Span, label: impl Into<String>) -> Diagnostic {
        self.labels.push((span, label.into()));
        self
    }

    /// Adds the hint.
    pub fn with_help(mut self, help: impl Into<String>) -> Diagnostic {
        self.help = Some(help.into());
        self
    }
}
