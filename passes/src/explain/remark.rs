//! The form of an explanation.

use trilby_ir::Span;

/// Sentences, each about a place in the source.
pub type Remarks = Vec<(Span, String)>;
