//! Checks operators and casts.

use trilby_ir::{BinaryOp, CompareOp, Op, Scalar, Span, UnaryOp};

use super::expressions::constant;
use super::{Checker, Demand};
use crate::kir::syntax::tree::{self, ExprKind, Number, Operator};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind};

impl Checker<'_> {
    /// A value to compute with. As in Rust, a reference to a number serves for the number.
    pub(super) fn operand(&mut self, expr: &tree::Expr) -> Expr {
        let value = self.value(expr);
        match &value.ty {
            Ty::Reference(_, target) if target.lane().is_some() => self.followed(value).into(),
            _ => value,
        }
    }

    /// Whether `operation`, which `takes` some scalars, works on `ty` or on each of its lanes.
    pub(super) fn demand(
        &mut self,
        operation: &'static str,
        ty: &Ty,
        span: Span,
        takes: impl Fn(Scalar) -> bool + 'static,
    ) -> bool {
        if !ty.lane().and_then(|lane| self.inference.scalar(&lane)).is_some_and(&takes) {
            self.refuse_operand(operation, ty, span);
            return false;
        }
        if self.inference.is_open(ty) {
            self.demands.push(Demand { ty: ty.clone(), span, operation, takes: Box::new(takes) });
        }
        true
    }

    pub(super) fn refuse_operand(&mut self, operation: &str, ty: &Ty, span: Span) {
        let help = match (ty, self.inference.scalar(ty)) {
            (Ty::Error, _) => return,
            (_, Some(Scalar::F8E4M3 | Scalar::F8E5M2)) => {
                "it has no arithmetic; use `as f32` first"
            }
            (_, Some(Scalar::Bool)) => "convert it with `as i32` first",
            (_, Some(scalar))
                if scalar.is_unsigned() && matches!(operation, "-" | "abs" | "signum") =>
            {
                "it has no sign; convert it to a signed type with `as`"
            }
            (_, Some(scalar)) if scalar.is_int() => "this is for floats; convert with `as f32`",
            (_, Some(_)) if operation == "pow" => "floats have `powi` and `powf`",
            (_, Some(_)) => "this is for integers; convert with `as i32`, or use `to_bits()`",
            (Ty::Fragment(_), _) => "`store` it to shared memory, and work on its numbers there",
            (Ty::Vector(..), _) => "work on its lanes, such as `.x`",
            _ => "work on the numbers in it",
        };
        self.fail(span, format!("cannot apply `{operation}` to `{}`", self.show(ty)), help);
    }

    /// The type of a lane-by-lane operation on these, where a scalar stands for every lane.
    pub(super) fn lanewise(&mut self, first: &Ty, others: &[Expr]) -> Ty {
        let mut whole = first.clone();
        for other in others {
            let agrees = match (&whole, &other.ty) {
                (_, Ty::Error) => return Ty::Error,
                (Ty::Vector(..), Ty::Vector(..)) => self.inference.unify(&whole, &other.ty),
                _ => (whole.lane().zip(other.ty.lane()))
                    .is_some_and(|(ours, theirs)| self.inference.unify(&ours, &theirs)),
            };
            if !agrees {
                let wanted = whole.lane().filter(|_| other.ty.is_scalar()).unwrap_or(whole);
                self.mismatch(other.value_span(), &other.ty, &wanted);
                return Ty::Error;
            }
            if let Ty::Vector(..) = other.ty {
                whole = other.ty.clone();
            }
        }
        whole
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &tree::Expr, span: Span) -> Expr {
        let operand = self.operand(operand);
        self.apply_unary(op, operand, span)
    }

    pub(super) fn apply_unary(&mut self, op: UnaryOp, operand: Expr, span: Span) -> Expr {
        if !self.demand(op.name(), &operand.ty, span, move |ty| op.result(ty).is_some()) {
            return Expr::error(span);
        }
        // No operator gives either of these but as a type of its own.
        let own = [Scalar::I64, Scalar::F64]
            .into_iter()
            .find_map(|ty| op.result(ty).filter(|&to| to != ty));
        let ty = match own {
            Some(_) if !operand.ty.is_scalar() => {
                self.refuse_operand(op.name(), &operand.ty, span);
                Ty::Error
            }
            Some(own) => own.into(),
            None => operand.ty.clone(),
        };
        Expr::new(Kind::Op(Op::Unary(op), vec![operand]), ty, span)
    }

    pub(super) fn binary(
        &mut self,
        op: Operator,
        [left, right]: &[tree::Expr; 2],
        span: Span,
    ) -> Expr {
        match op {
            Operator::Arithmetic(op) => {
                let (left, right) = (self.operand(left), self.operand(right));
                self.apply_binary(op, left, right, span)
            }
            Operator::Compare(op) => {
                let (left, right) = (self.operand(left), self.operand(right));
                self.compare(op, left, right, span)
            }
            Operator::And | Operator::Or => {
                let left = self.value_of(left, &Ty::BOOL);
                let skipped = self.flow.clone();
                let right = self.value_of(right, &Ty::BOOL);
                self.flow.join(skipped);
                let parts = match op {
                    Operator::And => [left, right, Expr::constant(false, span)],
                    _ => [left, Expr::constant(true, span), right],
                };
                Expr::new(Kind::If(parts.into()), Ty::BOOL, span)
            }
        }
    }

    pub(super) fn apply_binary(
        &mut self,
        op: BinaryOp,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Expr {
        let ty = self.binary_type(op, &left.ty, &right, span);
        Expr::new(Kind::Binary(op, [left, right].into()), ty, span)
    }

    pub(super) fn binary_type(&mut self, op: BinaryOp, left: &Ty, right: &Expr, span: Span) -> Ty {
        if !self.demand(op.name(), left, span, move |ty| op.takes(ty)) {
            return Ty::Error;
        }
        // No second operand is a `u64` but to match the first.
        match op.right(Scalar::U64) {
            Some(Scalar::U64) => self.lanewise(left, std::slice::from_ref(right)),
            Some(exact) => {
                self.expect(right, &exact.into());
                left.clone()
            }
            None if matches!(right.ty, Ty::Vector(..)) => {
                self.lanewise(left, std::slice::from_ref(right))
            }
            None => {
                self.as_integer(
                    Expr { ty: right.ty.clone(), ..Expr::error(right.span) },
                    "a shift count",
                );
                left.clone()
            }
        }
    }

    fn compare(&mut self, op: CompareOp, left: Expr, right: Expr, span: Span) -> Expr {
        let takes = |ty: Scalar| ty.is_arithmetic() || ty == Scalar::Bool;
        self.scalar_pair(op.name(), &left, &right, takes);
        Expr::new(Kind::Op(Op::Compare(op), vec![left, right]), Ty::BOOL, span)
    }

    /// Checks that two operands are scalars of one type, which `operation` `takes`.
    pub(super) fn scalar_pair(
        &mut self,
        operation: &'static str,
        left: &Expr,
        right: &Expr,
        takes: fn(Scalar) -> bool,
    ) {
        let span = left.span.to(right.span);
        if !left.ty.is_scalar() {
            self.refuse_operand(operation, &left.ty, span);
        } else if self.demand(operation, &left.ty, span, takes) {
            self.expect(right, &left.ty);
        }
    }

    pub(super) fn cast(&mut self, value: &tree::Expr, ty: &tree::Type, span: Span) -> Expr {
        let target = self.any_type(ty);
        let value = match (&value.kind, &target) {
            (ExprKind::Number(number, None), &Ty::Scalar(to)) => {
                self.number(number.clone(), Some(cast_literal_type(number, to)), value.span)
            }
            _ => self.value(value),
        };
        let help = match (self.inference.scalar(&value.ty), &target) {
            (_, Ty::Error) => return Expr::error(span),
            (None, _) if value.ty.is_error() => {
                return Expr { ty: target.lane().unwrap_or(Ty::Error), ..value };
            }
            (Some(from), Ty::Scalar(Scalar::Bool)) if from != Scalar::Bool => {
                "compare it, as in `x != 0`"
            }
            (Some(Scalar::Bool), Ty::Scalar(to)) if to.is_float() => "cast to an integer first",
            (Some(_), &Ty::Scalar(to)) => {
                return Expr::new(Kind::Op(Op::Cast(to), vec![value]), target, span);
            }
            (None, _) if matches!(value.ty, Ty::Reference(..)) => {
                "read it with `*` or an index first"
            }
            _ => "`as` converts one number to another; make a vector from its lanes",
        };
        self.fail(
            span,
            format!("cannot cast `{}` as `{}`", self.show(&value.ty), self.show(&target)),
            help,
        )
    }
}

/// The type of a literal that stands directly before `as to`: the first of these that holds it.
fn cast_literal_type(number: &Number, to: Scalar) -> Scalar {
    let candidates: &[Scalar] = match number {
        Number::Int(_) if to.is_int() => &[to, Scalar::I32, Scalar::I64, Scalar::U64],
        Number::Int(_) => &[Scalar::I32, Scalar::I64, Scalar::U64],
        Number::Float(_) if to.is_float() => &[to, Scalar::F64],
        Number::Float(_) => &[Scalar::F32, Scalar::F64],
    };
    let fitting = candidates.iter().find(|&&ty| constant(number, ty).is_some());
    *fitting.unwrap_or(&candidates[0])
}
