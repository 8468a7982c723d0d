//! Collects the errors and warnings of a program.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;

use rustc_hash::FxHashSet;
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

/// The number of the library's first file. Users are never shown its lines.
pub(super) const LIBRARY: u16 = 1 << 15;

/// Whether `span` is in a file that users have written.
pub(super) fn is_written(span: Span) -> bool {
    span.line > 0 && span.file < LIBRARY
}

/// A file, a line and a column.
type Position = (u16, u32, u32);

/// The errors and warnings so far.
#[derive(Default)]
pub(super) struct Errors {
    kept: RefCell<Vec<Diagnostic>>,
    warnings: RefCell<Vec<Diagnostic>>,
    /// Each instance of a generic function may find the same mistake.
    seen: RefCell<FxHashSet<(Span, String)>>,
    count: Cell<usize>,
    is_muted: Cell<bool>,
    /// The items that allow what is warned of, each by its start, with its end. None is inside another.
    allowed: RefCell<BTreeMap<Position, Position>>,
    /// The calls whose callees are being checked, each with a remark if that is generic.
    calls: RefCell<Vec<(Span, Option<String>)>>,
}

impl Errors {
    pub(super) fn push(&self, mut found: Diagnostic) {
        self.count.set(self.count.get() + usize::from(!found.is_warning));
        if self.is_muted.get() {
            return;
        }
        let calls = self.calls.borrow();
        let call = calls.iter().rfind(|(span, _)| is_written(*span));
        found.labels.retain(|&(span, _)| is_written(span));
        match call {
            Some(&(span, _)) if found.span.file >= LIBRARY => found.span = span,
            Some((span, Some(remark))) if !found.is_warning => {
                found.labels.push((*span, remark.clone()))
            }
            _ => {}
        }
        let mut list = if found.is_warning { &self.warnings } else { &self.kept }.borrow_mut();
        if list.len() <= limits::ERRORS
            && self.seen.borrow_mut().insert((found.span, found.message.clone()))
        {
            list.push(found);
        }
    }

    pub(super) fn add(&self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        self.push(error(span, message, help));
    }

    pub(super) fn warn(&self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        if is_written(span) && !self.is_allowed(span) {
            self.push(Diagnostic::warning(span, message).with_help(help));
        }
    }

    /// Keeps warnings out of the item at `span`. Outer items come first.
    pub(super) fn allow(&self, span: Span) {
        if !self.is_allowed(span) {
            let (start, end) =
                ((span.file, span.line, span.column), (span.file, span.end_line, span.end_column));
            self.allowed.borrow_mut().insert(start, end);
        }
    }

    fn is_allowed(&self, span: Span) -> bool {
        let start = (span.file, span.line, span.column);
        self.allowed.borrow().range(..=start).next_back().is_some_and(|(_, &end)| start < end)
    }

    /// Runs `check`, and reports nothing of it.
    pub(super) fn muted<T>(&self, check: impl FnOnce() -> T) -> T {
        let was_muted = self.is_muted.replace(true);
        let checked = check();
        self.is_muted.set(was_muted);
        checked
    }

    /// Reports Rust that is outside the subset.
    pub(super) fn unsupported(&self, span: Span, construct: &str, help: &str) {
        self.add(span, format!("the kernel language has no {construct}"), help);
    }

    /// How often an error has been met, repeats included.
    pub(super) fn count(&self) -> usize {
        self.count.get()
    }

    /// Runs `check` on what is called at `span`. An error in the library is put there, and any other
    /// gets the `remark` there.
    pub(super) fn in_call<T>(
        &self,
        span: Span,
        remark: Option<String>,
        check: impl FnOnce() -> T,
    ) -> T {
        self.calls.borrow_mut().push((span, remark));
        let checked = check();
        self.calls.borrow_mut().pop();
        checked
    }

    /// Says of the errors that `check` finds that they came from `source`.
    pub(super) fn blame<T>(&self, source: &str, check: impl FnOnce() -> T) -> T {
        let before = self.kept.borrow().len();
        let checked = check();
        for error in &mut self.kept.borrow_mut()[before..] {
            error.message = format!("in {source}: {}", error.message);
        }
        checked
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
        if self.kept.borrow().len() >= limits::ERRORS || name.len() > LONGEST {
            return None;
        }
        let near = |candidate: S| {
            let candidate = Some(candidate.as_ref()).filter(|&candidate| candidate != name)?;
            Some((distance(name, candidate)?, candidate.to_owned()))
        };
        let (_, nearest) = candidates.into_iter().filter_map(near).min()?;
        Some(format!("did you mean `{nearest}`?"))
    }

    /// The errors and the warnings, each in the order of the files.
    pub(super) fn into_sorted(self) -> [Vec<Diagnostic>; 2] {
        [(self.kept, "errors"), (self.warnings, "warnings")].map(|(list, noun)| {
            let mut list = list.into_inner();
            let excess = list.split_off(list.len().min(limits::ERRORS)).pop();
            list.sort_by_key(|found| found.span);
            list.extend(excess.map(|mut last| {
                last.message = format!("there are more {noun} than these {}", limits::ERRORS);
                (last.span, last.labels) = (Span::NONE, Vec::new());
                last.with_help("correct these to see the rest")
            }));
            list
        })
    }
}
