//! Reads `assert!`, its kin, and `println!`.

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use trilby_ir::print::is_identifier;
use trilby_ir::{CompareOp, Diagnostic, Piece, Span};

use super::tree::{Expr, ExprKind, Ident, Operator, Path};
use super::{Reader, syntax_error};
use crate::kir::errors::{counted, error};

const MACROS: [&str; 4] = ["assert", "assert_eq", "assert_ne", "println"];

impl Reader<'_> {
    pub(super) fn invocation(&mut self, call: &syn::Macro) -> Expr {
        let span = self.span(call.path.span()).to(self.span(call.delimiter.span().join()));
        let kind = self.expand(call, span).unwrap_or_else(|found| {
            self.errors.push(found);
            ExprKind::Error
        });
        Expr { kind, span }
    }

    fn expand(&mut self, call: &syn::Macro, span: Span) -> Result<ExprKind, Diagnostic> {
        let name = call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default();
        if !MACROS.contains(&&*name) {
            let all = "the macros are `assert!`, `assert_eq!`, `assert_ne!` and `println!`";
            let help = self.errors.correct(&name, MACROS).unwrap_or(all.into());
            return Err(error(span, format!("the kernel language has no macro `{name}!`"), help));
        }
        let written = call
            .parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated)
            .map_err(|found| syntax_error(self.span(found.span()), &found))?;
        let mut arguments = written.iter().map(|argument| self.expr(argument));
        if name == "println" {
            let (pieces, values) = format(arguments.collect())?;
            return Ok(ExprKind::Print(pieces, values));
        }
        let mut operand = || {
            let help = "write `assert!(condition)` or `assert_eq!(a, b)`";
            arguments.next().ok_or_else(|| error(span, format!("`{name}!` lacks an operand"), help))
        };
        let (condition, text) = if name == "assert" {
            (operand()?, source_text(&written[0]))
        } else {
            let op = if name == "assert_eq" { CompareOp::Eq } else { CompareOp::Ne };
            let kind = ExprKind::Binary(Operator::Compare(op), [operand()?, operand()?].into());
            let text = format!("{} {op} {}", source_text(&written[0]), source_text(&written[1]));
            (Expr { kind, span }, text)
        };
        let rest: Vec<Expr> = arguments.collect();
        let message = if rest.is_empty() { text } else { message(rest, span)? };
        Ok(ExprKind::Assert(condition.into(), message.into()))
    }
}

/// `expr` as it is written, on one line.
fn source_text(expr: &syn::Expr) -> String {
    let text = expr.span().source_text().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn message(arguments: Vec<Expr>, span: Span) -> Result<String, Diagnostic> {
    let text = |piece| match piece {
        Piece::Text(text) => Ok(text),
        Piece::Value(_) => Err(error(
            span,
            "the message of an assertion cannot show values",
            "use plain text, and show values with `println!`",
        )),
    };
    format(arguments)?.0.into_iter().map(text).collect()
}

/// The pieces of a format string, which is the first argument, and the value for each slot.
fn format(arguments: Vec<Expr>) -> Result<(Vec<Piece>, Vec<Expr>), Diagnostic> {
    let mut arguments = arguments.into_iter();
    let Some(Expr { kind, span }) = arguments.next() else { return Ok(Default::default()) };
    let ExprKind::Text(text) = kind else {
        return Err(error(span, "expected a format string", "put `\"{}\", ` before this"));
    };
    let (given, mut slots) = (arguments.len(), 0);
    let (mut pieces, mut values) = (Vec::new(), Vec::new());
    for (piece, name) in split(&text, span)? {
        match piece {
            Piece::Value(_) if name.is_empty() => {
                slots += 1;
                values.extend(arguments.next());
            }
            Piece::Value(_) => {
                let segments = vec![Ident { text: name.into(), span }];
                let kind = ExprKind::Path(Path { segments, generics: Vec::new() });
                values.push(Expr { kind, span });
            }
            Piece::Text(_) => {}
        }
        pieces.push(piece);
    }
    if slots != given {
        let message = format!("this format takes {}, not {given}", counted(slots, "value"));
        return Err(error(span, message, "give one value for each `{}`"));
    }
    Ok((pieces, values))
}

/// The pieces of `format`, each with the name that is written inside it.
fn split(mut format: &str, span: Span) -> Result<Vec<(Piece, &str)>, Diagnostic> {
    let (mut pieces, mut text) = (Vec::new(), String::new());
    while let Some(brace) = format.find(['{', '}']) {
        text += &format[..brace];
        format = &format[brace..];
        if format.starts_with("{{") || format.starts_with("}}") {
            text += &format[..1];
            format = &format[2..];
            continue;
        }
        let Some((slot, rest)) = format.strip_prefix('{').and_then(|rest| rest.split_once('}'))
        else {
            let help = "write `{{` or `}}` for a brace";
            return Err(error(span, "a brace in this format has no partner", help));
        };
        let (name, options) = slot.split_once(':').unwrap_or((slot, ""));
        let decimals = options.parse().ok().filter(|_| {
            options.strip_prefix('.').is_some_and(|digits| digits.parse::<u8>().is_ok())
        });
        if (decimals.is_none() && !options.is_empty()) || !(name.is_empty() || is_identifier(name))
        {
            let message = format!("the kernel language has no format `{{{slot}}}`");
            return Err(error(span, message, "the formats are `{}`, `{name}` and `{:.3}`"));
        }
        pieces.push((Piece::Text(std::mem::take(&mut text)), ""));
        pieces.push((Piece::Value(decimals.unwrap_or_default()), name));
        format = rest;
    }
    pieces.push((Piece::Text(text + format), ""));
    pieces.retain(|(piece, _)| *piece != Piece::Text(String::new()));
    Ok(pieces)
}
