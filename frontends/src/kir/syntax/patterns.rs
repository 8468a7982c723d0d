//! Reads the patterns that bind names, and those of `match`.

use syn::visit::{self, Visit};
use trilby_ir::{Name, Span};

use super::Reader;
use super::items::mutability;
use super::tree::{Arm, Expr, ExprKind, Namespace, Path, Pattern, PatternKind};

impl Reader<'_> {
    pub(super) fn pattern(&mut self, pattern: &syn::Pat) -> Pattern {
        let (kind, span) = match pattern {
            syn::Pat::Paren(inner) => return self.pattern(&inner.pat),
            syn::Pat::Wild(wild) => (PatternKind::Ignore, self.span(wild.underscore_token.span)),
            syn::Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => {
                let ident = self.ident(&name.ident);
                (PatternKind::Name(ident.text, mutability(&name.mutability)), ident.span)
            }
            syn::Pat::Tuple(tuple)
                if !tuple.elems.iter().any(|part| matches!(part, syn::Pat::Rest(_))) =>
            {
                let parts = tuple.elems.iter().map(|part| self.pattern(part)).collect();
                (PatternKind::Tuple(parts), self.span(tuple.paren_token.span.join()))
            }
            _ => {
                let help = "bind a name, `_`, or a tuple of these";
                (PatternKind::Error(names(pattern)), self.refuse_pattern(pattern, help))
            }
        };
        Pattern { kind, span }
    }

    pub(super) fn arm(&mut self, arm: &syn::Arm) -> Arm {
        let (mut cases, errors) = (Vec::new(), self.errors.count());
        self.cases(&arm.pat, &mut cases);
        let mut body = self.expr(&arm.body);
        // It would use names that the refused pattern binds.
        if self.errors.count() > errors && !names(&arm.pat).is_empty() {
            body.kind = ExprKind::Error;
        }
        Arm { cases, body }
    }

    fn cases(&mut self, pattern: &syn::Pat, cases: &mut Vec<Expr>) {
        let case = match pattern {
            syn::Pat::Or(or) => return or.cases.iter().for_each(|case| self.cases(case, cases)),
            syn::Pat::Paren(inner) => return self.cases(&inner.pat, cases),
            syn::Pat::Lit(literal) => self.literal(&literal.lit, None),
            syn::Pat::Path(path) => self.expr(&syn::Expr::Path(path.clone())),
            syn::Pat::Range(range) => self.range(range),
            syn::Pat::Wild(wild) => {
                Expr { kind: ExprKind::Hole, span: self.span(wild.underscore_token.span) }
            }
            syn::Pat::Ident(syn::PatIdent {
                ident,
                by_ref: None,
                mutability: None,
                subpat: None,
                ..
            }) => {
                let ident = self.ident(ident);
                self.uses.push((Namespace::Constant, ident.clone()));
                let span = ident.span;
                let path = Path { segments: vec![ident], generics: Vec::new() };
                Expr { kind: ExprKind::Path(path), span }
            }
            _ => {
                let help =
                    "match on literals, constants, ranges and `_`, and test the rest with `if`";
                Expr { kind: ExprKind::Error, span: self.refuse_pattern(pattern, help) }
            }
        };
        cases.push(case);
    }

    fn refuse_pattern(&mut self, pattern: &syn::Pat, help: &str) -> Span {
        let construct = match pattern {
            syn::Pat::Guard(_) => "match guards",
            syn::Pat::Ident(name) if name.subpat.is_some() => "`@` patterns",
            syn::Pat::Ident(name) if name.by_ref.is_some() => "`ref` patterns",
            syn::Pat::Reference(_) => "`&` patterns",
            syn::Pat::Slice(_) => "array patterns",
            syn::Pat::Struct(_) => "struct patterns",
            syn::Pat::TupleStruct(_) => "enum patterns",
            syn::Pat::Tuple(_) => "tuple patterns with `..` or in `match`",
            _ => "such pattern in this place",
        };
        self.refuse(pattern, construct, help)
    }
}

/// The names that `pattern` binds.
fn names(pattern: &syn::Pat) -> Vec<Name> {
    struct Names(Vec<Name>);
    impl Visit<'_> for Names {
        fn visit_pat_ident(&mut self, name: &syn::PatIdent) {
            self.0.push(name.ident.to_string().into());
            visit::visit_pat_ident(self, name);
        }
    }
    let mut names = Names(Vec::new());
    names.visit_pat(pattern);
    names.0
}
