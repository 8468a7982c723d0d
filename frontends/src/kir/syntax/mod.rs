//! From text to the syntax tree. syn parses all of Rust; what the language lacks is reported here.

mod attributes;
mod expressions;
mod items;
mod macros;
mod patterns;
mod tokens;
pub(super) mod tree;

use syn::ext::IdentExt;
use syn::parse::Parse;
use syn::spanned::Spanned;
use trilby_ir::{Diagnostic, Span};

use super::errors::{Errors, error};
use tree::{Ident, Item, ItemKind, Namespace};

/// `text` without the byte order mark that some editors save.
pub(super) fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The items of a file. There are none if it is not Rust.
pub(super) fn parse(text: &str, errors: &mut Errors) -> Option<Vec<Item>> {
    let file: syn::File = parse_as(without_mark(text)).map_err(|error| errors.push(error)).ok()?;
    attributes::check(&file, errors);
    let mut reader = Reader { errors, uses: Vec::new(), fixed: None };
    Some(file.items.iter().flat_map(|item| reader.item(item)).collect())
}

/// Gives a `const` or a `type` the definition in `text`, which is all located at the item's name.
pub(super) fn redefine(item: &mut Item, text: &str, errors: &mut Errors) {
    let span = item.name.span;
    let mut reader = Reader { errors, uses: Vec::new(), fixed: Some(span) };
    let read = match &mut item.kind {
        ItemKind::Constant(_, value) => {
            // The type stays, and still needs what it used.
            reader.uses.extend(item.uses.drain(..).filter(|(_, name)| name.span < value.span));
            parse_as(text).map(|new| *value = reader.expr(&new))
        }
        ItemKind::Alias(ty) => parse_as(text).map(|new| *ty = reader.ty(&new)),
        _ => Ok(()),
    };
    item.uses = reader.uses;
    if let Err(mut found) = read {
        (item.kind, found.span) = (ItemKind::Error, span);
        errors.push(found);
    }
}

fn parse_as<T: Parse>(text: &str) -> Result<T, Diagnostic> {
    let tokens = tokens::lex(text)?;
    let last = tokens.clone().into_iter().last().map(|token| locate(token.span()));
    syn::parse2(tokens).map_err(|found| {
        // An error at the end of the text has no token to point at.
        let at_end = found.span().byte_range().is_empty();
        let end = last.map_or(Span::NONE, |last| Span::point(last.end_line, last.end_column));
        syntax_error(if at_end { end } else { locate(found.span()) }, &found)
    })
}

fn syntax_error(span: Span, found: &syn::Error) -> Diagnostic {
    let message = found.to_string();
    let help = match &*message {
        "expected `;`" => "the statement before this needs a `;` at its end",
        "expected `,`" => "put a `,` before this",
        _ => "kernels are written in Rust's syntax; look here and just before",
    };
    error(span, message, help)
}

fn locate(span: proc_macro2::Span) -> Span {
    let (start, end) = (span.start(), span.end());
    Span {
        file: 0,
        line: start.line as u32,
        column: start.column as u32 + 1,
        end_line: end.line as u32,
        end_column: end.column as u32 + 1,
        inlined_at: None,
    }
}

/// Turns syn's tree into ours.
struct Reader<'e> {
    errors: &'e mut Errors,
    /// The names that the current item has used.
    uses: Vec<(Namespace, Ident)>,
    /// The span of everything, if the text is not part of the file.
    fixed: Option<Span>,
}

impl Reader<'_> {
    fn span(&self, span: proc_macro2::Span) -> Span {
        self.fixed.unwrap_or_else(|| locate(span))
    }

    fn ident(&self, ident: &syn::Ident) -> Ident {
        Ident { text: ident.unraw().to_string().into(), span: self.span(ident.span()) }
    }

    /// Reports a construct outside the language, and gives its span.
    fn refuse(&mut self, node: &dyn Spanned, construct: &str, help: &str) -> Span {
        let span = self.span(node.span());
        self.errors.unsupported(span, construct, help);
        span
    }
}
