//! Shows errors with their lines of source text.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic as Report, Label};
use codespan_reporting::files::{Files, SimpleFile};
use codespan_reporting::term::{self, Chars, Config};
use trilby_ir::{Diagnostic, Span};

use super::syntax::without_mark;

/// A line with more bytes than this would bury the message, so only its position is given.
const WIDEST_LINE: usize = 1000;

type File<'a> = SimpleFile<&'a str, &'a str>;

/// Errors in rustc's manner, each with `file:line:column`, its line of `text`, and its hint.
pub fn render(file: &str, text: &str, errors: &[Diagnostic]) -> String {
    let file = SimpleFile::new(file, without_mark(text));
    let config = Config { chars: Chars::ascii(), ..Config::default() };
    let show = |error| {
        let shown = term::emit_into_string(&config, &file, &report(&file, error));
        shown.expect("every label lies in the file").trim_end().to_owned() + "\n"
    };
    errors.iter().map(show).collect::<Vec<_>>().join("\n")
}

fn report(file: &File, error: &Diagnostic) -> Report<()> {
    let mut report = Report::error().with_message(&error.message);
    match bytes(file, error.span) {
        Some(range) => report.labels.push(Label::primary((), range)),
        None if error.span.line == 0 => {}
        None => report.notes.push(format!("at {}:{}", file.name(), error.span)),
    }
    for (span, remark) in &error.labels {
        match (bytes(file, *span), report.labels.first_mut()) {
            (Some(_), Some(own)) if *span == error.span => own.message.clone_from(remark),
            (Some(range), Some(_)) => {
                report.labels.push(Label::secondary((), range).with_message(remark))
            }
            _ => {}
        }
    }
    report.with_notes_iter(error.help.iter().map(|help| format!("help: {help}")))
}

/// Where `span` is in the file, if its lines can be shown.
fn bytes(file: &File, span: Span) -> Option<Range<usize>> {
    let offset = |line: u32, column: u32| {
        let range = file.line_range((), line.checked_sub(1)? as usize).ok()?;
        let text = file.source()[range.clone()].trim_end_matches(['\r', '\n']);
        (text.len() <= WIDEST_LINE).then_some(())?;
        let character = text.char_indices().nth(column.saturating_sub(1) as usize);
        Some(range.start + character.map_or(text.len(), |(offset, _)| offset))
    };
    let start = offset(span.line, span.column)?;
    Some(start..offset(span.end_line, span.end_column).unwrap_or(start).max(start))
}
