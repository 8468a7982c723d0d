//! Splits text into tokens, and refuses what would make the parser recurse too deeply.

use proc_macro2::{Delimiter, Spacing, TokenStream, TokenTree};
use trilby_ir::print::is_keyword;
use trilby_ir::{Diagnostic, Span};

use super::locate;
use crate::kir::errors::error;
use crate::kir::limits::{BRACKETS, CHAIN, SOURCE_BYTES, WORD};

/// The tokens of `text`, if it is within the limits.
pub(super) fn lex(text: &str) -> Result<TokenStream, Diagnostic> {
    if text.len() > SOURCE_BYTES {
        let message = format!("the file is larger than the limit of {} MiB", SOURCE_BYTES >> 20);
        return Err(error(Span::NONE, message, "pass large data to the kernel in a buffer"));
    }
    let tokens = text.parse::<TokenStream>().map_err(|found| explain(text, found.span()))?;
    measure(tokens.clone(), 0)?;
    Ok(tokens)
}

/// The lexer says only where it stopped; the character there shows why.
fn explain(text: &str, span: proc_macro2::Span) -> Diagnostic {
    let rest = text.get(span.byte_range().start..).unwrap_or_default();
    let first = rest.chars().next().unwrap_or(' ');
    let (message, help) = match first {
        '(' | '[' | '{' => (format!("this `{first}` is never closed"), "add its closing bracket"),
        ')' | ']' | '}' => (
            format!("this `{first}` does not match the last open bracket"),
            "look before it for a bracket that is missing or of the wrong kind",
        ),
        '"' => ("this string has no end, or a bad escape".into(), "end it with `\"`"),
        _ if rest.starts_with("/*") => ("this comment is never closed".into(), "end it with `*/`"),
        '0'..='9' => ("this is not a valid number".into(), "write it as in Rust: `0xff`, `1.5e3`"),
        _ => (
            format!("unexpected character `{}` (U+{:04X})", first.escape_debug(), u32::from(first)),
            "remove it, or type it again in plain ASCII",
        ),
    };
    let start = locate(span);
    error(Span::point(start.line, start.column), message, help)
}

/// Gives the length of the longest chain in `tokens`, with those inside it. No syntax tree of
/// them is deeper.
fn measure(tokens: TokenStream, brackets: usize) -> Result<usize, Diagnostic> {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let (mut chain, mut longest) = (Chain::default(), 0);
    for (position, token) in tokens.iter().enumerate() {
        chain.add(&tokens[..position], token, &tokens[position + 1..]);
        let refuse = |message, help| {
            let start = locate(token.span());
            Err(error(Span::point(start.line, start.column), message, help))
        };
        match token {
            TokenTree::Group(_) if brackets == BRACKETS => {
                let message = format!("brackets nest deeper than the limit of {BRACKETS}");
                return refuse(message, "move inner parts into `let`s or helpers");
            }
            TokenTree::Group(group) => {
                chain.inner = chain.inner.max(measure(group.stream(), brackets + 1)?)
            }
            TokenTree::Punct(_) => {}
            word if is_too_long(&word.to_string()) => {
                let message = format!("this is longer than the limit of {WORD} characters");
                return refuse(message, "shorten it");
            }
            _ => {}
        }
        longest = longest.max(chain.length + chain.inner);
        if longest > CHAIN {
            let message = format!("this chain is longer than the limit of {CHAIN} tokens");
            return refuse(message, "split it with `let`s");
        }
    }
    Ok(longest)
}

fn is_too_long(word: &str) -> bool {
    word.chars().nth(WORD).is_some() && !word.ends_with(['"', '#'])
}

/// The tokens since the last point at which the parser must have come back to a list.
#[derive(Default)]
struct Chain {
    length: usize,
    /// The longest chain inside its brackets.
    inner: usize,
    /// How many `<` may be open. A comma inside generics does not end the chain.
    angles: usize,
    /// Whether it may hold a closure, whose parameters have commas too.
    closure: bool,
}

impl Chain {
    fn add(&mut self, before: &[TokenTree], token: &TokenTree, after: &[TokenTree]) {
        let previous = before.last();
        let joined_to = |mark| match previous {
            Some(TokenTree::Punct(punct)) => {
                punct.as_char() == mark && punct.spacing() == Spacing::Joint
            }
            _ => false,
        };
        if previous.is_some_and(|previous| starts_statement(previous, token)) {
            *self = Chain::default();
        }
        match mark(token) {
            Some(';') => *self = Chain::default(),
            Some('>') if joined_to('=') => *self = Chain::default(),
            Some(',') if self.angles == 0 && !self.closure => *self = Chain::default(),
            Some('>') if !joined_to('-') => self.angles = self.angles.saturating_sub(1),
            Some('<') if may_open_generics(before, after) => self.angles += 1,
            Some('|') if !joined_to('|') && !ends_operand(before) => self.closure = true,
            _ => {}
        }
        // Doc comments are attributes, which make a list and not a chain.
        let is_attribute = mark(token) == Some('#') || previous.and_then(mark) == Some('#');
        self.length += usize::from(!is_attribute);
    }
}

fn mark(token: &TokenTree) -> Option<char> {
    if let TokenTree::Punct(punct) = token { Some(punct.as_char()) } else { None }
}

fn starts_statement(previous: &TokenTree, token: &TokenTree) -> bool {
    matches!(previous, TokenTree::Group(group) if group.delimiter() == Delimiter::Brace)
        && match token {
            TokenTree::Ident(word) => word != "else" && word != "as" && word != "in",
            _ => matches!(mark(token), Some('#' | '\'')),
        }
}

/// Whether a `<` between these tokens may be anything but an operator.
fn may_open_generics(before: &[TokenTree], after: &[TokenTree]) -> bool {
    let is_angle = |token| mark(token) == Some('<');
    match (before, after) {
        ([.., TokenTree::Literal(_)], _) => false,
        ([.., TokenTree::Literal(_), first], _) if is_angle(first) => false,
        (_, [second, TokenTree::Literal(_), ..]) if is_angle(second) => false,
        ([.., first], [TokenTree::Literal(_), ..]) if is_angle(first) => false,
        _ => true,
    }
}

/// Whether a `|` after these tokens must be an operator.
fn ends_operand(before: &[TokenTree]) -> bool {
    match before {
        [.., quote, _] if matches!(mark(quote), Some('\'' | '#')) => false,
        [.., TokenTree::Ident(word)] => !is_keyword(&word.to_string()),
        [.., TokenTree::Group(group)] => group.delimiter() != Delimiter::Brace,
        [.., TokenTree::Literal(_)] => true,
        _ => false,
    }
}
