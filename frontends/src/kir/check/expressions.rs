//! Checks expressions: the dispatch, literals, and the making of aggregates.

use trilby_ir::{Check, Constant, Op, Piece, Scalar, Span, Type};

use super::Checker;
use crate::kir::errors::listed;
use crate::kir::syntax::tree::{self, ExprKind, Ident, Number};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind};

/// `number` as a `ty`, if that holds it.
pub(super) fn constant(number: &Number, ty: Scalar) -> Option<Constant> {
    match number {
        &Number::Int(value) => {
            (ty.range().0..=ty.range().1).contains(&value).then(|| Constant::int(ty, value))
        }
        Number::Float(digits) => {
            let value = if ty == Scalar::F32 {
                digits.parse::<f32>().ok()?.into()
            } else {
                digits.parse::<f64>().ok()?
            };
            let rounded = Constant::float(ty, value);
            // The 8-bit floats saturate, where the others overflow.
            let saturated =
                ty.size() == 1 && value.abs() > Constant::float(ty, f64::MAX).as_float();
            (rounded.as_float().is_finite() && !saturated).then_some(rounded)
        }
    }
}

impl Checker<'_> {
    /// An expression whose value is used.
    pub(super) fn value(&mut self, expr: &tree::Expr) -> Expr {
        let checked = self.expr(expr);
        self.copied(checked)
    }

    /// Checks that a place can be read as a whole.
    pub(super) fn copied(&mut self, expr: Expr) -> Expr {
        if let Ty::Slice(_) | Ty::Buffer(..) = expr.ty {
            let message = format!("`{}` cannot be copied", self.show(&expr.ty));
            return self.fail(expr.span, message, "borrow it with `&` or `&mut`, or index it");
        }

        expr
    }

    /// A value that is copied to a `wanted`.
    pub(super) fn value_of(&mut self, expr: &tree::Expr, wanted: &Ty) -> Expr {
        let value = self.value(expr);
        self.expect(&value, wanted);
        value
    }

    pub(super) fn values(&mut self, exprs: &[tree::Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// A value of any integer type, which serves as `what`.
    pub(super) fn integer(&mut self, expr: &tree::Expr, what: &str) -> Expr {
        let value = self.value(expr);
        self.as_integer(value, what)
    }

    pub(super) fn as_integer(&mut self, value: Expr, what: &str) -> Expr {
        if value.ty.is_error() || self.inference.scalar(&value.ty).is_some_and(Scalar::is_int) {
            return value;
        }
        let message = format!("{what} must be an integer, not `{}`", self.show(&value.ty));
        let help = self.conversion(&value.ty, &Ty::I32);
        self.fail(value.span, message, help)
    }

    /// An expression, which may be a place that is not read.
    pub(super) fn expr(&mut self, expr: &tree::Expr) -> Expr {
        let span = expr.span;
        match &expr.kind {
            &ExprKind::Bool(truth) => Expr::constant(truth, span),
            ExprKind::Number(number, suffix) => self.number(number.clone(), *suffix, span),
            ExprKind::Path(path) => self.path(path, span),
            ExprKind::Unary(op, operand) => self.unary(*op, operand, span),
            ExprKind::Binary(op, operands) => self.binary(*op, operands, span),
            ExprKind::Assign(None, sides) => self.assign(sides, span),
            ExprKind::Assign(Some(op), sides) => self.update(*op, sides, span),
            ExprKind::Cast(value, ty) => self.cast(value, ty, span),
            ExprKind::Deref(view) => self.deref(view, span),
            ExprKind::Borrow(mutability, place) => self.borrow(*mutability, place, span),
            ExprKind::Field(base, name) => self.field(base, name, span),
            ExprKind::Index(operands) => self.index(operands, span),
            ExprKind::Call(path, arguments) => self.call(path, arguments, span),
            ExprKind::Method(method) => self.method(method, span),
            ExprKind::Tuple(parts) => {
                let parts = self.values(parts);
                self.tuple(parts, span)
            }
            ExprKind::Array(elements) => self.array(elements, span),
            ExprKind::Repeat(operands) => self.repeat(operands, span),
            ExprKind::Struct(name, fields, base) => {
                self.struct_literal(name, fields, base.as_deref(), span)
            }
            ExprKind::Assert(condition, message) => {
                let condition = self.value_of(condition, &Ty::BOOL);
                let check = Op::Check(Check::assert(message));
                Expr::new(Kind::Op(check, vec![condition]), Ty::unit(), span)
            }
            ExprKind::Print(pieces, values) => self.print(pieces, values, span),
            ExprKind::Block(None, block) => self.block(block),
            ExprKind::Block(Some(label), block) => self.labelled(label, block),
            ExprKind::If(condition, then, otherwise) => {
                self.branch(condition, then, otherwise.as_deref(), span)
            }
            ExprKind::Match(value, arms) => self.choice(value, arms, span),
            ExprKind::For(looped) => self.for_loop(looped, span),
            ExprKind::Loop(label, condition, body) => {
                self.open_loop(label.as_ref(), condition.as_deref(), body, span)
            }
            ExprKind::Break(label, value) => self.leave(label.as_ref(), value.as_deref(), span),
            ExprKind::Continue(label) => self.go_round(label.as_ref(), span),
            ExprKind::Return(value) => self.give_back(value.as_deref(), span),
            ExprKind::Text(_) => {
                let help = "only `println!` and `assert!` take text";
                self.errors.unsupported(span, "strings", help);
                Expr::error(span)
            }
            ExprKind::Range(_) => {
                self.fail(span, "a range is not a value", "use it in `for`, `match` or `&v[a..b]`")
            }
            ExprKind::Hole => self.fail(span, "`_` is not a value", "it can only be assigned to"),
            ExprKind::Error => self.tainted(span),
        }
    }

    pub(super) fn number(&mut self, number: Number, suffix: Option<Scalar>, span: Span) -> Expr {
        let is_float = matches!(number, Number::Float(_));
        let ty = match suffix {
            Some(ty) if is_float && ty.is_int() => {
                return self.fail(
                    span,
                    format!("a float cannot have the suffix `{ty}`"),
                    "use `as`",
                );
            }
            Some(ty) => ty.into(),
            None => self.inference.number(is_float),
        };
        self.literals.push((number, ty.clone(), span));
        Expr::new(Kind::Literal(self.literals.len() - 1), ty, span)
    }

    pub(super) fn refuse_literal(&mut self, ty: Scalar, span: Span) {
        let help = if ty.is_int() {
            format!(
                "`{ty}` holds {} to {}; a suffix gives another type",
                ty.range().0,
                ty.range().1
            )
        } else {
            format!("use a wider type, or `{ty}::MAX`")
        };
        self.fail(span, format!("this literal is out of range for `{ty}`"), help);
    }

    pub(super) fn tuple(&mut self, parts: Vec<Expr>, span: Span) -> Expr {
        let ty = self.tuple_of(parts.iter().map(|part| part.ty.clone()).collect(), span);
        Expr::new(Kind::Tuple(parts), ty, span)
    }

    fn array(&mut self, elements: &[tree::Expr], span: Span) -> Expr {
        let elements = self.values(elements);
        let Some(first) = elements.first() else {
            return self.fail(span, "an array cannot be empty", "give it at least one element");
        };
        let element = self.as_data(first.ty.clone(), "an array", first.span);
        elements[1..].iter().for_each(|other| self.expect(other, &element));
        let ty = self.array_of(element, elements.len() as u32, span);
        Expr::new(Kind::Construct(elements), ty, span)
    }

    fn repeat(&mut self, [element, length]: &[tree::Expr; 2], span: Span) -> Expr {
        let element = self.value(element);
        let ty = self.as_data(element.ty.clone(), "an array", element.span);
        let length = self.size(length, "an array's length");
        let ty = length.map_or(Ty::Error, |length| self.array_of(ty, length, span));
        Expr::new(Kind::Splat(element.into()), ty, span)
    }

    fn struct_literal(
        &mut self,
        name: &Ident,
        fields: &[(Ident, tree::Expr)],
        base: Option<&tree::Expr>,
        span: Span,
    ) -> Expr {
        let values: Vec<_> = fields.iter().map(|(_, value)| self.value(value)).collect();
        let ty = self.named_type(name, &[], name.span);
        let base = base.map(|base| Box::new(self.value_of(base, &ty)));
        let layout = match &ty {
            Ty::Struct(layout) => layout,
            Ty::Error => return Expr::error(span),
            _ => {
                let help = "a vector is made by a call, such as `float2(x, y)`";
                return self.fail(name.span, format!("`{}` is not a struct", name.text), help);
            }
        };
        let whole = Type::Struct(layout.clone());
        let (mut given, mut checked) = (vec![false; layout.fields().len()], Vec::new());
        for ((field, _), value) in fields.iter().zip(values) {
            let Some((index, wanted)) = self.member(&whole, field) else { continue };
            if std::mem::replace(&mut given[index as usize], true) {
                self.fail(field.span, format!("`{}` is given twice", field.text), "remove one");
            }
            self.expect(&value, &wanted);
            checked.push((index, value));
        }
        if base.is_none() && checked.len() == fields.len() && given.contains(&false) {
            let missing = layout.fields().iter().zip(given).filter(|(_, given)| !given);
            let message =
                format!("this `{whole}` lacks {}", listed(missing.map(|(field, _)| &field.name)));
            self.fail(name.span, message, "give every field, or take the rest with `..other`");
        }
        Expr::new(Kind::Struct(checked, base), ty, span)
    }

    fn print(&mut self, pieces: &[Piece], values: &[tree::Expr], span: Span) -> Expr {
        let values: Vec<_> = values.iter().map(|value| self.operand(value)).collect();
        for value in values.iter().filter(|value| !value.ty.is_scalar() && !value.ty.is_error()) {
            let message = format!("cannot print `{}`", self.show(&value.ty));
            self.fail(value.span, message, "print its scalars one by one");
        }
        Expr::new(Kind::Op(Op::Print(pieces.into()), values), Ty::unit(), span)
    }
}
