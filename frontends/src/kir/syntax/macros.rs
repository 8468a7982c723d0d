//! Reads the macros: `assert!`, `panic!` and their kin, `println!` and `matches!`.

use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use trilby_ir::print::is_identifier;
use trilby_ir::{CompareOp, Diagnostic, Piece, Span};

use super::tree::{Arm, Expr, ExprKind, Formatted, Ident, Operator, Pattern, PatternKind};
use super::{Reader, syntax_error};
use crate::kir::errors::{counted, error, listed};

const MACROS: [&str; 13] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "matches",
    "panic",
    "println",
    "todo",
    "unimplemented",
    "unreachable",
    "compile_error",
];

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
            let help = match self.errors.correct(&name, MACROS) {
                _ if name == "vec" => "there is no heap; use an array, or a buffer".into(),
                nearest => nearest.unwrap_or(format!("the macros are {}", listed(&MACROS[..12]))),
            };
            return Err(error(span, format!("the kernel language has no macro `{name}!`"), help));
        }
        if name == "matches" {
            return self.matches(call, span);
        }
        let written = call
            .parse_body_with(Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated)
            .map_err(|found| syntax_error(self.span(found.span()), &found))?;
        let written: Vec<_> = written.iter().collect();
        let usual = match &*name {
            "println" => return self.formatted(&written).map(ExprKind::Print),
            "compile_error" => {
                let text = |piece| if let Piece::Text(text) = piece { text } else { "".into() };
                let message: String =
                    self.formatted(&written)?.pieces.into_iter().map(text).collect();
                return Ok(ExprKind::Refusal(message.into()));
            }
            "panic" => "explicit panic",
            "unreachable" => "entered unreachable code",
            "todo" | "unimplemented" => "not implemented",
            _ => return self.assertion(&name, &written, span),
        };
        Ok(ExprKind::Assert(None, self.message(&written, usual)?))
    }

    fn assertion(
        &mut self,
        name: &str,
        written: &[&syn::Expr],
        span: Span,
    ) -> Result<ExprKind, Diagnostic> {
        let op = match name.rsplit('_').next() {
            Some("eq") => Some(CompareOp::Eq),
            Some("ne") => Some(CompareOp::Ne),
            _ => None,
        };
        let (condition, text, rest) = match (op, written) {
            (None, [condition, rest @ ..]) => (self.expr(condition), source_text(condition), rest),
            (Some(op), [left, right, rest @ ..]) => {
                let operands = [self.expr(left), self.expr(right)].into();
                let kind = ExprKind::Binary(Operator::Compare(op), operands);
                let text = format!("{} {op} {}", source_text(left), source_text(right));
                (Expr { kind, span }, text, rest)
            }
            _ => {
                let help = "write `assert!(condition)` or `assert_eq!(a, b)`";
                return Err(error(span, format!("`{name}!` lacks an operand"), help));
            }
        };
        Ok(ExprKind::Assert(Some(condition.into()), self.message(rest, &text)?))
    }

    fn matches(&mut self, call: &syn::Macro, span: Span) -> Result<ExprKind, Diagnostic> {
        let parse = |input: ParseStream| {
            let (value, _): (syn::Expr, syn::Token![,]) = (input.parse()?, input.parse()?);
            let pattern = syn::Pat::parse_multi_with_leading_vert(input)?;
            let keyword: Option<syn::Token![if]> = input.parse()?;
            let guard: Option<syn::Expr> = keyword.map(|_| input.parse()).transpose()?;
            input.parse::<Option<syn::Token![,]>>().map(|_| (value, pattern, guard))
        };
        let parsed = call.parse_body_with(parse);
        let (value, pattern, guard) =
            parsed.map_err(|found| syntax_error(self.span(found.span()), &found))?;
        let arm = |pattern, guard, truth| Arm {
            pattern,
            guard,
            body: Expr { kind: ExprKind::Bool(truth), span },
        };
        let arms = vec![
            arm(self.pattern(&pattern), guard.map(|guard| self.expr(&guard)), true),
            arm(Pattern { kind: PatternKind::Ignore, span: Span::NONE }, None, false),
        ];
        Ok(ExprKind::Match(self.expr(&value).into(), arms))
    }

    fn message(&mut self, written: &[&syn::Expr], usual: &str) -> Result<Formatted, Diagnostic> {
        if written.is_empty() { Ok(Formatted::plain(usual)) } else { self.formatted(written) }
    }

    /// A format string, and the arguments after it.
    fn formatted(&mut self, written: &[&syn::Expr]) -> Result<Formatted, Diagnostic> {
        let Some((first, rest)) = written.split_first() else { return Ok(Formatted::default()) };
        let Expr { kind, span } = self.expr(first);
        let ExprKind::Text(text) = kind else {
            return Err(error(span, "expected a format string", "put `\"{}\", ` before this"));
        };
        let (mut read, mut labels, mut next) = (Formatted::default(), Vec::new(), 0..);
        for argument in rest {
            let (label, value) = match self.expr(argument) {
                Expr { kind: ExprKind::Assign(None, sides), .. } => {
                    let [label, value] = *sides;
                    (label.as_name().map(|label| label.text.clone()), value)
                }
                value => (None, value),
            };
            labels.push(label);
            read.arguments.push(value);
        }
        let mut wanted = std::collections::BTreeSet::new();
        for (piece, name) in split(&text, span)? {
            if let Piece::Value(_) = piece {
                let numbered = if name.is_empty() { next.next() } else { name.parse().ok() };
                let given =
                    numbered.or_else(|| labels.iter().position(|it| it.as_deref() == Some(name)));
                wanted.extend(given);
                read.shown.push(given.unwrap_or(read.arguments.len()));
                if given.is_none() {
                    let variable = Ident { text: name.into(), span };
                    self.mentions.push(variable.clone());
                    read.arguments.push(Expr { kind: ExprKind::Path(variable.into()), span });
                }
            }
            read.pieces.push(piece);
        }
        if !wanted.iter().copied().eq(0..rest.len()) {
            let taken = wanted.last().filter(|&&last| last >= rest.len());
            let taken = counted(taken.map_or(wanted.len(), |last| last.saturating_add(1)), "value");
            let message = format!("this format takes {taken}, not {}", rest.len());
            return Err(error(span, message, "give one value for each `{}`"));
        }
        Ok(read)
    }
}

/// `expr` as it is written, on one line.
fn source_text(expr: &syn::Expr) -> String {
    let text = expr.span().source_text().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The pieces of `format`, each with the name or the number that is written inside it.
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
        let is_named = is_identifier(name) || name == "self" || name.parse::<usize>().is_ok();
        let Some(options) = options.parse().ok().filter(|_| is_named || name.is_empty()) else {
            let message = format!("the kernel language has no format `{{{slot}}}`");
            let help =
                "formats are such as `{}`, `{name}`, `{:?}` and `{:8.3}`, with literal sizes";
            return Err(error(span, message, help));
        };
        pieces.push((Piece::Text(std::mem::take(&mut text)), ""));
        pieces.push((Piece::Value(options), name));
        format = rest;
    }
    pieces.push((Piece::Text(text + format), ""));
    pieces.retain(|(piece, _)| *piece != Piece::Text(String::new()));
    Ok(pieces)
}
