//! Collects the errors of a file.

use std::fmt::Display;

use trilby_ir::{Diagnostic, Span};

use super::{limits, spelling};

/// An error with its hint.
pub(super) fn error(span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
    Diagnostic::new(span, message).with_help(help)
}

/// `count` and `noun`, in the plural unless there is one.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `names`, each in backticks.
pub(super) fn listed(names: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter().map(|name| format!("`{name}`"));
    let shown = names.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    if names.next().is_some() { shown + " and more" } else { shown }
}

/// The errors so far.
#[derive(Default)]
pub(super) struct Errors {
    kept: Vec<Diagnostic>,
    count: usize,
}

impl Errors {
    pub(super) fn push(&mut self, error: Diagnostic) {
        self.count += 1;
        if self.count <= limits::ERRORS {
            self.kept.push(error);
        }
    }

    pub(super) fn add(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.push(error(span, message, help));
    }

    /// Reports Rust that is outside the subset.
    pub(super) fn unsupported(&mut self, span: Span, construct: &str, help: &str) {
        self.add(span, format!("the kernel language has no {construct}"), help);
    }

    pub(super) fn count(&self) -> usize {
        self.count
    }

    /// Says where the errors after the first `count` came from.
    pub(super) fn blame(&mut self, count: usize, source: &str) {
        for error in self.kept.iter_mut().skip(count) {
            error.message = format!("in {source}: {}", error.message);
        }
    }

    /// A hint that names the variable, field or label nearest to `name`, if one is near.
    pub(super) fn suggest<S: AsRef<str>>(
        &self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Option<String> {
        self.nearest(name, candidates, spelling::resemblance)
    }

    /// A hint that names the function, type or built-in constant which `name` misspells. A name
    /// that may have a meaning of its own gets none.
    pub(super) fn correct<S: AsRef<str>>(
        &self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Option<String> {
        self.nearest(name, candidates, spelling::slip)
    }

    fn nearest<S: AsRef<str>>(
        &self,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
        distance: fn(&str, &str) -> Option<usize>,
    ) -> Option<String> {
        const LONGEST: usize = 64;
        if self.count >= limits::ERRORS || name.len() > LONGEST {
            return None;
        }
        let near = |candidate: S| {
            let candidate = Some(candidate.as_ref()).filter(|&candidate| candidate != name)?;
            Some((distance(name, candidate)?, candidate.to_owned()))
        };
        let (_, nearest) = candidates.into_iter().filter_map(near).min()?;
        Some(format!("did you mean `{nearest}`?"))
    }

    /// The errors in the order of the file.
    pub(super) fn into_sorted(mut self) -> Vec<Diagnostic> {
        self.kept.sort_by_key(|error| error.span);
        self.kept.dedup();
        if self.count > limits::ERRORS {
            let message = format!("there are more errors than these {}", limits::ERRORS);
            self.kept.push(error(Span::NONE, message, "correct these to see the rest"));
        }
        self.kept
    }
}
