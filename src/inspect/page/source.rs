//! The page's source text, in which each view is a button.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use trilby_ir::Span;
use trilby_passes::explain::Views;

use super::markup::{code, is_in_word, prose};

/// The buttons of a line: for the byte at which each starts, its end and its views.
type Buttons = BTreeMap<usize, (usize, BTreeSet<usize>)>;

/// Picks a word's bytes, from the words of a line that are before a span and those inside it.
type Choice<'c> = &'c dyn Fn(&[Word], &[Word]) -> Option<Range<usize>>;

/// The file's lines. Those in `used` became part of the kernel, and take the focus.
pub(super) fn lines(lines: &[&str], used: &HashSet<u32>, views: &Views) -> String {
    if lines.is_empty() {
        return "<p class=note>This kernel was made with the builder, and has no text.</p>".into();
    }
    let mut buttons = buttons(lines, views);
    let line = |(number, text): (u32, &&str)| {
        let live = if used.contains(&number) {
            format!(" data-line={number} tabindex=-1")
        } else {
            String::new()
        };
        let html = with_buttons(text, buttons.remove(&number).unwrap_or_default());
        format!("<div{live}><i>{number}</i><span>{html}</span></div>\n")
    };
    // The text of a module in a Rust file starts with as many empty lines as come before it.
    (1..).zip(lines).skip_while(|(_, text)| text.is_empty()).map(line).collect()
}

/// The steps that the script joins into the way from a view to its origins.
pub(super) fn views(views: &Views) -> String {
    let mut html = String::new();
    for (number, view) in views.all.iter().enumerate() {
        let place = match view.span.line {
            0 => "><i></i>".into(),
            line => format!(" data-line={line}><i>{line}</i>"),
        };
        let (from, description) = (spaced(&view.from), prose(&view.description));
        html += &format!("<li id=view-{number} data-from=\"{from}\"{place} {description}\n");
    }
    html
}

fn spaced<'a>(numbers: impl IntoIterator<Item = &'a usize>) -> String {
    numbers.into_iter().map(usize::to_string).collect::<Vec<_>>().join(" ")
}

fn with_buttons(text: &str, buttons: Buttons) -> String {
    let (mut html, mut done) = (String::new(), 0);
    for (start, (end, views)) in buttons {
        let (before, word) = (code(&text[done..start]), code(&text[start..end]));
        html += &format!("{before}<button data-views=\"{}\">{word}</button>", spaced(&views));
        done = end;
    }
    html + &code(&text[done..])
}

/// A view is clicked where it is used, where it is made, and where a `let` names it.
fn buttons(lines: &[&str], views: &Views) -> HashMap<u32, Buttons> {
    let mut buttons = HashMap::<u32, Buttons>::new();
    let mut words_by_line = HashMap::new();
    let mut add = |span: Span, view: usize, choose: Choice| {
        let Some(text) = span.line.checked_sub(1).and_then(|index| lines.get(index as usize))
        else {
            return;
        };
        let words = words_by_line.entry(span.line).or_insert_with(|| words(text));
        let first = words.partition_point(|word| word.column < span.column);
        let last = words
            .partition_point(|word| (span.line, word.column) < (span.end_line, span.end_column));
        if let Some(bytes) = choose(&words[..first], &words[first..last.max(first)]) {
            let button = buttons.entry(span.line).or_default().entry(bytes.start);
            button.or_insert((bytes.end, BTreeSet::new())).1.insert(view);
        }
    };
    for &(span, view) in views.uses.iter().filter(|&&(_, view)| !views.all[view].from.is_empty()) {
        add(span, view, &|_, inside| {
            Some(inside.iter().find(|word| word.text != "mut")?.bytes.clone())
        });
    }
    for (number, view) in views.all.iter().enumerate().filter(|(_, view)| !view.from.is_empty()) {
        let last = |words: &[Word], fits: &dyn Fn(&str) -> bool| {
            words
                .iter()
                .rev()
                .take(NEAR)
                .find(|word| fits(word.text))
                .map(|word| word.bytes.clone())
        };
        add(view.span, number, &|_, inside| last(inside, &|word| word.ends_with("_view")));
        add(view.span, number, &|before, _| {
            last(before, &|word| Some(word) == view.name.as_deref())
        });
    }
    buttons
}

/// How many words are searched for a view's name, so that a very long line takes linear time.
const NEAR: usize = 64;

struct Word<'a> {
    text: &'a str,
    column: u32,
    bytes: Range<usize>,
}

fn words(line: &str) -> Vec<Word<'_>> {
    let mut words: Vec<Word> = Vec::new();
    for (column, (start, symbol)) in
        (1..).zip(line.char_indices()).filter(|(_, (_, symbol))| is_in_word(*symbol))
    {
        let end = start + symbol.len_utf8();
        let (column, start) = match words.pop_if(|word| word.bytes.end == start) {
            Some(word) => (word.column, word.bytes.start),
            None => (column, start),
        };
        words.push(Word { text: &line[start..end], column, bytes: start..end });
    }
    words
}
