//! The calls that inlining has dissolved, so that an instruction can still say how it was reached.
//!
//! This is LLVM's `inlinedAt`. A [`Span`] in an inlined body holds the number of its call, whose
//! own span holds the number of the call around that one. So the table has one entry for each
//! call, however deep, and a pass that copies a span keeps the whole chain without knowing of it.

use std::num::NonZeroU32;
use std::sync::Arc;

use crate::{Diagnostic, Name, Span};

/// A call of a helper.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallSite {
    /// The helper's name.
    pub helper: Name,
    /// The call's place.
    pub span: Span,
}

impl CallSite {
    /// A call of `helper` at `span`.
    pub fn new(helper: Name, span: Span) -> CallSite {
        CallSite { helper, span }
    }
}

/// The number of a call among the [`InlinedCalls`] of its kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct InlinedAt(NonZeroU32);

/// The calls that were inlined into a kernel. Its clones share them.
#[derive(Clone, Debug, Default)]
pub struct InlinedCalls(Arc<Vec<CallSite>>);

impl InlinedCalls {
    pub(crate) fn add(&mut self, call: CallSite) -> InlinedAt {
        Arc::make_mut(&mut self.0).push(call);
        let number = u32::try_from(self.0.len()).ok().and_then(NonZeroU32::new);
        InlinedAt(number.expect("the limit on operations holds the calls too"))
    }

    /// The call that has this number. Its span says which call it lies in, in turn.
    pub fn get(&self, InlinedAt(number): InlinedAt) -> &CallSite {
        &self.0[number.get() as usize - 1]
    }

    /// The calls that the code at `span` came through, innermost first, each as it was written.
    pub fn chain(&self, span: Span) -> impl Iterator<Item = CallSite> {
        let around = |span: Span| span.inlined_at.map(|number| self.get(number));
        std::iter::successors(around(span), move |call| around(call.span))
            .map(|call| CallSite::new(call.helper.clone(), call.span.written()))
    }

    /// `error`, with a label on each call that its place came through.
    pub fn label(&self, mut error: Diagnostic) -> Diagnostic {
        let calls = self.chain(error.span);
        error.span = error.span.written();
        error.labels.iter_mut().for_each(|(span, _)| *span = span.written());
        error.with_calls(calls)
    }
}

impl Diagnostic {
    /// Adds a label on each of the calls that led to the error's place.
    #[doc(hidden)]
    pub fn with_calls(self, calls: impl IntoIterator<Item = CallSite>) -> Diagnostic {
        calls.into_iter().fold(self, |error, CallSite { helper, span }| {
            error.with_label(span, format!("in this call of `{helper}`"))
        })
    }
}
