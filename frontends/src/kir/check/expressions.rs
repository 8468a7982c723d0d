//! Checks expressions: the dispatch, and what has no file of its own.

use trilby_ir::{Piece, Scalar, Span};

use super::Checker;
use crate::kir::inference::Class;
use crate::kir::syntax::tree::{self, ExprKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Formatted, Kind};

impl<'a> Checker<'a> {
    /// An expression whose value is used.
    pub(super) fn value(&mut self, expr: &'a tree::Expr) -> Expr {
        let checked = self.expr(expr);
        self.copied(checked)
    }

    /// Checks that a place can be read as a whole.
    pub(super) fn copied(&mut self, expr: Expr) -> Expr {
        if expr.ty.is_unsized() {
            let message = format!("`{}` cannot be copied", self.show(&expr.ty));
            return self.fail(expr.span, message, "borrow it with `&` or `&mut`, or index it");
        }
        expr
    }

    /// A value that is copied to a `wanted`.
    pub(super) fn value_of(&mut self, expr: &'a tree::Expr, wanted: &Ty) -> Expr {
        if self.is_option(wanted) {
            self.note_optional(expr);
        }
        let value = self.value(expr);
        self.coerce(value, wanted)
    }

    pub(super) fn values(&mut self, exprs: &'a [tree::Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// A value of any integer type, which serves as `what`.
    pub(super) fn integer(&mut self, expr: &'a tree::Expr, what: &str) -> Expr {
        let value = self.value(expr);
        self.as_integer(value, what)
    }

    pub(super) fn as_integer(&mut self, value: Expr, what: &str) -> Expr {
        if let Ty::Unknown(_) = self.learnt(&value.ty) {
            let integer = self.inference.variable(Class::Integer);
            self.inference.unify(&value.ty, &integer);
        }
        let ty = self.inference.shallow(&value.ty);
        if ty.is_error() || self.inference.scalar(&ty).is_some_and(Scalar::is_int) {
            return Expr { ty, ..value };
        }
        let message = format!("{what} must be an integer, not `{}`", self.show(&ty));
        let help = self.conversion(&ty, &Ty::I32);
        self.fail(value.span, message, help)
    }

    /// An expression, which may be a place that is not read.
    pub(super) fn expr(&mut self, expr: &'a tree::Expr) -> Expr {
        let checked = self
            .nested(expr.span, |checker| checker.any_kind(expr))
            .unwrap_or(Expr::error(expr.span));
        Expr { ty: self.inference.shallow(&checked.ty), ..checked }
    }

    fn any_kind(&mut self, expr: &'a tree::Expr) -> Expr {
        let span = expr.span;
        match &expr.kind {
            &ExprKind::Bool(truth) => Expr::constant(truth, span),
            ExprKind::Number(number, suffix) => self.literal(number, suffix.as_deref(), span),
            ExprKind::Path(path) => self.path(path),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, span),
            ExprKind::Binary(op, operands) => self.binary(*op, operands, span),
            ExprKind::Assign(None, sides) => self.assign(sides, span),
            ExprKind::Assign(Some(op), sides) => self.update(*op, sides, span),
            ExprKind::Cast(value, ty) => self.cast(value, ty, span),
            ExprKind::Deref(view) => self.deref(view, span),
            ExprKind::Borrow(mutability, place) => self.borrow(*mutability, place, span),
            ExprKind::Field(base, name) => self.field(base, name, span),
            ExprKind::Index(operands) => self.index(operands, span),
            ExprKind::Range(range) => self.range_value(range, span),
            ExprKind::Call(function, arguments) => self.call(function, arguments, span),
            ExprKind::Method(method) => self.method(method, span),
            ExprKind::Closure(closure) => self.closure(closure, span),
            ExprKind::Tuple(parts) => {
                let parts = self.values(parts);
                self.tuple(parts, span)
            }
            ExprKind::Array(elements) => self.array(elements, span),
            ExprKind::Repeat(operands) => self.repeat(operands, span),
            ExprKind::Struct(path, fields, base) => {
                self.struct_literal(path, fields, base.as_deref(), span)
            }
            ExprKind::Assert(condition, message) => {
                self.assertion(condition.as_deref(), message, span)
            }
            ExprKind::Print(line) => Expr::new(Kind::Print(self.formatted(line)), Ty::unit(), span),
            ExprKind::Block(None, block) => self.block(block),
            ExprKind::Block(Some(label), block) => self.labelled(label, block),
            ExprKind::If(condition, then, otherwise) => {
                self.branch(condition, then, otherwise.as_deref(), span)
            }
            ExprKind::Match(value, arms) => self.choice(value, arms, span),
            ExprKind::Try(value) => self.question_mark(value, span),
            ExprKind::For(looped) => self.for_loop(looped, span),
            ExprKind::Loop(label, condition, body) => {
                self.open_loop(label.as_ref(), condition.as_deref(), body, span)
            }
            ExprKind::Break(label, value) => self.leave(label.as_ref(), value.as_deref(), span),
            ExprKind::Continue(label) => self.go_round(label.as_ref(), span),
            ExprKind::Return(value) => self.give_back(value.as_deref(), span),
            ExprKind::Text(_) => {
                self.errors.unsupported(
                    span,
                    "strings",
                    "only `println!`, `assert!` and `expect` take text",
                );
                Expr::error(span)
            }
            ExprKind::Let(..) => self.fail(
                span,
                "`let` is not a value",
                "use it in `if` or `while`, or use `matches!`",
            ),
            ExprKind::Hole => self.fail(span, "`_` is not a value", "it can only be assigned to"),
            ExprKind::Refusal(text) => {
                let (message, help) =
                    text.split_once("; ").unwrap_or((text, "`compile_error!` says this"));
                self.fail(span, message, help)
            }
            ExprKind::Error => self.tainted(span),
        }
    }

    fn assertion(
        &mut self,
        condition: Option<&'a tree::Expr>,
        message: &'a tree::Formatted,
        span: Span,
    ) -> Expr {
        let condition = condition.map(|condition| Box::new(self.value_of(condition, &Ty::BOOL)));
        let (always_fails, entry) = (condition.is_none(), self.cursor.flow.clone());
        let kind = Kind::Assert(condition, self.formatted(message));
        self.cursor.flow = entry;
        if always_fails { self.diverge(kind, span) } else { Expr::new(kind, Ty::unit(), span) }
    }

    fn formatted(&mut self, written: &'a tree::Formatted) -> Formatted {
        let arguments: Vec<_> = written.arguments.iter().map(|value| self.operand(value)).collect();
        let formats = written.pieces.iter().filter_map(|piece| {
            if let Piece::Value(format) = piece { Some(*format) } else { None }
        });
        for (format, value) in formats.zip(written.shown.iter().map(|&index| &arguments[index])) {
            let ty = self.known(&value.ty, value.span);
            let help = match ty.lane().and_then(|lane| self.inference.scalar(&lane)) {
                Some(scalar) if !format.takes(scalar) => {
                    "`{:x}`, `{:o}` and `{:b}` are for integers"
                }
                None if !format.is_debug() && !ty.is_error() => {
                    "write `{:?}`, or show its numbers one by one"
                }
                _ => continue,
            };
            self.fail(value.span, format!("cannot show `{}` in this format", self.show(&ty)), help);
        }
        Formatted { pieces: written.pieces.clone(), arguments, shown: written.shown.clone() }
    }
}
