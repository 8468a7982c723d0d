//! Turns text into HTML in which it stays text.

use trilby_ir::print::is_keyword;

/// `text`, for use between tags.
pub(super) fn escaped(text: &str) -> String {
    // A parser would read a lone carriage return as the end of a line, and drop a NUL.
    text.replace('&', "&amp;").replace('<', "&lt;").replace('\r', "&#13;").replace('\0', "\u{fffd}")
}

/// A sentence, with code between backticks.
pub(super) fn prose(text: &str) -> String {
    let part = |(position, part): (usize, &str)| match position % 2 {
        0 => escaped(part),
        _ => format!("<code>{}</code>", escaped(part)),
    };
    text.split('`').enumerate().map(part).collect()
}

pub(super) fn is_in_word(symbol: char) -> bool {
    symbol.is_alphanumeric() || symbol == '_'
}

/// Part of a line in the kernel language, with its keywords and its comment set off.
pub(super) fn code(text: &str) -> String {
    let start = text.find("//").filter(|&start| !text[..start].contains('"')).unwrap_or(text.len());
    let (text, comment) = text.split_at(start);
    let mut html = String::new();
    for piece in text.split_inclusive(|symbol| !is_in_word(symbol)) {
        let (word, mark) =
            piece.split_at(piece.trim_end_matches(|symbol| !is_in_word(symbol)).len());
        html += &if is_keyword(word) { format!("<b>{word}</b>") } else { word.into() };
        html += &escaped(mark);
    }
    if comment.is_empty() { html } else { format!("{html}<em>{}</em>", escaped(comment)) }
}
