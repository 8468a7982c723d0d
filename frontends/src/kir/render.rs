//! Shows errors and warnings with their lines of source text.

use std::ops::Range;

use codespan_reporting::diagnostic::{Diagnostic as Report, Label, LabelStyle, Severity};
use codespan_reporting::files::{Files, SimpleFile, SimpleFiles};
use codespan_reporting::term::{self, Chars, Config};
use trilby_ir::{Diagnostic, SourceFile, Span};

use super::syntax::without_mark;

/// A line with more bytes than this would bury the message, so only its position is given.
const WIDEST_LINE: usize = 1000;

type Sources<'a> = SimpleFiles<&'a str, &'a str>;

/// Errors in rustc's manner, each with `file:line:column`, its line of `text`, and its hint.
pub fn render(file: &str, text: &str, errors: &[Diagnostic]) -> String {
    render_files(&[SourceFile { name: file.into(), text: text.into() }], errors)
}

/// Errors and warnings as [`render`] shows them, with each span in its own one of `files`.
pub fn render_files(files: &[SourceFile], diagnostics: &[Diagnostic]) -> String {
    let mut sources = Sources::new();
    for SourceFile { name, text } in files {
        sources.add(name, without_mark(text));
    }
    let config = Config { chars: Chars::ascii(), ..Config::default() };
    let show = |diagnostic| {
        let shown = term::emit_into_string(&config, &sources, &report(&sources, diagnostic));
        shown.expect("every label lies in its file").trim_end().to_owned() + "\n"
    };
    diagnostics.iter().map(show).collect::<Vec<_>>().join("\n")
}

fn report(sources: &Sources, diagnostic: &Diagnostic) -> Report<usize> {
    let Diagnostic { message, span, labels, help, is_warning, .. } = diagnostic;
    let label = |style, span: Span| {
        let file = usize::from(span.file);
        Some(Label::new(style, file, bytes(sources.get(file).ok()?, span)?))
    };
    let severity = if *is_warning { Severity::Warning } else { Severity::Error };
    let mut report = Report::new(severity).with_message(message);
    if let Some(own) = label(LabelStyle::Primary, *span) {
        report.labels.push(own);
        for (other, remark) in labels {
            if other == span {
                report.labels[0].message.clone_from(remark);
            } else if let Some(other) = label(LabelStyle::Secondary, *other) {
                report.labels.push(other.with_message(remark));
            }
        }
    } else if let (1.., Ok(name)) = (span.line, sources.name(span.file.into())) {
        report.notes.push(format!("at {name}:{span}"));
    }
    report.with_notes_iter(help.iter().map(|help| format!("help: {help}")))
}

/// The text of `files` at `span`.
pub fn text_at(files: &[SourceFile], span: Span) -> &str {
    let text = without_mark(&files[usize::from(span.file)].text);
    let offset = |line: u32, column: u32| {
        let start: usize = text.split_inclusive('\n').take(line as usize - 1).map(str::len).sum();
        start + text[start..].chars().take(column as usize - 1).map(char::len_utf8).sum::<usize>()
    };
    &text[offset(span.line, span.column)..offset(span.end_line, span.end_column)]
}

/// Where `span` is in the file, if its lines can be shown.
fn bytes(file: &SimpleFile<&str, &str>, span: Span) -> Option<Range<usize>> {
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
