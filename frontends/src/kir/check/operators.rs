//! Checks operators and casts. On what is not a number or a vector, an operator calls its trait.

use trilby_ir::{BinaryOp, CompareOp, Mutability, Op, Scalar, Span, UnaryOp};

use super::literals::cast_literal_type;
use super::traits::Bound;
use super::{Checker, Demand};
use crate::kir::library::OPERATORS;
use crate::kir::syntax::tree::{self, ExprKind, Operator};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, PlaceExpr};

impl<'a> Checker<'a> {
    /// A value to compute with. As in Rust, a reference to a number serves for the number.
    pub(super) fn operand(&mut self, expr: &'a tree::Expr) -> Expr {
        let value = self.value(expr);
        self.as_operand(value)
    }

    fn as_operand(&mut self, mut value: Expr) -> Expr {
        value.ty = self.learnt(&value.ty);
        let target = self.peeled(&value.ty).1;
        if self.learnt(&target).lane().is_some() && value.ty.target().is_some() {
            self.followed(value).into()
        } else {
            value
        }
    }

    /// The types of two operands. One of which nothing is known is taken to have the other's.
    fn pair(&mut self, left: &Ty, right: &Ty, span: Span) -> [Ty; 2] {
        if [left, right].iter().any(|ty| matches!(self.learnt(ty), Ty::Unknown(_))) {
            self.inference.unify(left, right);
        }
        [left, right].map(|ty| self.known(ty, span))
    }

    /// Two operands, each of a known type.
    fn operands(&mut self, [left, right]: &'a [tree::Expr; 2], span: Span) -> [Expr; 2] {
        // Slices can be compared, though not copied.
        let left = self.expr(left);
        let left = self.as_operand(left);
        if self.is_option(&left.ty) {
            self.note_optional(right);
        }
        let right = self.expr(right);
        let right = self.as_operand(right);
        let [ours, theirs] = self.pair(&left.ty, &right.ty, span);
        [Expr { ty: ours, ..left }, Expr { ty: theirs, ..right }]
    }

    /// That the library's trait at `path` holds of `types`, unless the operator is built in for them.
    fn overload(&mut self, path: &str, types: &[&Ty]) -> Option<Bound> {
        (!types.iter().all(|ty| ty.lane().is_some()) && !types.iter().any(|ty| ty.is_error()))
            .then_some(())?;
        let bound = Bound::new(
            self.program.known(path),
            types.iter().map(|&ty| ty.clone()).collect::<Vec<_>>(),
        );
        self.may_hold(&bound).then_some(bound)
    }

    /// Whether `operation`, which `takes` some scalars, works on `ty` or on each of its lanes.
    pub(super) fn demand(
        &mut self,
        operation: &'static str,
        ty: &Ty,
        span: Span,
        takes: impl Fn(Scalar) -> bool + 'static,
    ) -> bool {
        let ty = &self.known(ty, span);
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
            (&Ty::Adt(def, ..), _) if !self.program.is_in_library(def) => match operation {
                "==" | "!=" => "write `#[derive(PartialEq)]` before the type",
                "<" | "<=" | ">" | ">=" => "write `#[derive(PartialOrd)]` before the type",
                _ => "write an `impl` of the operator's trait, from `std::ops`, for these operands",
            },
            _ if self.is_option(ty) => "take its value first, with `if let`, `?` or `unwrap_or`",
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
                (_, Ty::Unknown(_)) => self.inference.unify(&whole, &other.ty),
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

    pub(super) fn unary(&mut self, op: UnaryOp, operand: &'a tree::Expr, span: Span) -> Expr {
        let operand = self.operand(operand);
        let operand = Expr { ty: self.known(&operand.ty, span), ..operand };
        let (path, name) = if op.name() == "!" { ("ops::Not", "not") } else { ("ops::Neg", "neg") };
        match (self.overload(path, &[&operand.ty]), self.decided(&operand)) {
            (Some(bound), _) => self.call_member(bound, name, &[], vec![operand], span),
            (_, Some(truth)) => Expr::constant(!truth, span),
            _ => self.apply_unary(op, operand, span),
        }
    }

    /// The value of a constant condition in the library, which then leaves out what cannot run.
    pub(super) fn decided(&self, condition: &Expr) -> Option<bool> {
        let Kind::Constant(constant) = condition.kind else { return None };
        (condition.ty == Ty::BOOL && self.is_in_library()).then(|| constant.as_bool())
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
        operands: &'a [tree::Expr; 2],
        span: Span,
    ) -> Expr {
        match op {
            Operator::Arithmetic(op) => {
                let [left, right] =
                    self.operands(operands, span).map(|operand| self.copied(operand));
                let (of, name) = trait_of(op);
                match self.overload(&format!("ops::{of}"), &[&left.ty, &right.ty]) {
                    Some(bound) => self.call_member(bound, name, &[], vec![left, right], span),
                    None => self.apply_binary(op, left, right, span),
                }
            }
            Operator::Compare(op) => {
                if is_some_or_none(&operands[1]) {
                    self.note_optional(&operands[0]);
                }
                let [left, right] = self.operands(operands, span);
                self.compare(op, left, right, span)
            }
            Operator::And | Operator::Or => {
                let left = self.value_of(&operands[0], &Ty::BOOL);
                self.short_circuit(matches!(op, Operator::And), left, span, |it| {
                    it.value_of(&operands[1], &Ty::BOOL)
                })
            }
        }
    }

    /// `left && right` or `left || right`.
    fn short_circuit(
        &mut self,
        is_and: bool,
        left: Expr,
        span: Span,
        right: impl FnOnce(&mut Self) -> Expr,
    ) -> Expr {
        match self.decided(&left) {
            Some(truth) if truth != is_and => return left,
            Some(_) => return right(self),
            None => {}
        }
        let skipped = self.cursor.flow.clone();
        let right = right(self);
        self.cursor.flow.join(skipped);
        let decided = Expr::constant(!is_and, span);
        let parts = if is_and { [left, right, decided] } else { [left, decided, right] };
        Expr::new(Kind::If(parts.into()), Ty::BOOL, span)
    }

    /// `left += right` and its like.
    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        [left, right]: &'a [tree::Expr; 2],
        span: Span,
    ) -> Expr {
        let (value, place) = (self.operand(right), PlaceExpr::from(self.expr(left)));
        let [ours, theirs] = self.pair(&place.ty, &value.ty, span);
        let (place, value) = (PlaceExpr { ty: ours, ..place }, Expr { ty: theirs, ..value });
        if let Ty::Reference(..) = place.ty {
            let message = format!("cannot apply `{op}=` to `{}`", self.show(&place.ty));
            return self.fail(span, message, "reach the number with `*` or an index");
        }
        let (of, name) = trait_of(op);
        if let Some(bound) = self.overload(&format!("ops::{of}Assign"), &[&place.ty, &value.ty]) {
            let arguments = vec![self.borrow_place(Mutability::Mutable, place, left.span), value];
            return self.call_member(bound, &format!("{name}_assign"), &[], arguments, span);
        }
        let place = self.store_to(place);
        let ty = self.binary_type(op, &place.ty, &value, span);
        if !self.inference.unify(&ty, &place.ty) {
            self.mismatch(value.span, &ty, &place.ty);
        }
        Expr::new(Kind::Update(op, place, value.into()), Ty::unit(), span)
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

    fn binary_type(&mut self, op: BinaryOp, left: &Ty, right: &Expr, span: Span) -> Ty {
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

    fn compare(&mut self, op: CompareOp, mut left: Expr, mut right: Expr, span: Span) -> Expr {
        let types = [&left.ty, &right.ty];
        if !types.iter().all(|ty| ty.is_scalar()) && !types.iter().any(|ty| ty.is_error()) {
            let places = [self.followed(left), self.followed(right)];
            let (of, name) = match op {
                CompareOp::Eq => ("cmp::PartialEq", "eq"),
                CompareOp::Ne => ("cmp::PartialEq", "ne"),
                CompareOp::Lt => ("cmp::PartialOrd", "lt"),
                CompareOp::Le => ("cmp::PartialOrd", "le"),
                CompareOp::Gt => ("cmp::PartialOrd", "gt"),
                CompareOp::Ge => ("cmp::PartialOrd", "ge"),
            };
            // An array compares as its elements do.
            let types = places
                .each_ref()
                .map(|it| it.ty.element().map_or(it.ty.clone(), |it| Ty::Slice(it.clone().into())));
            let bound = Bound::new(self.program.known(of), types);
            if self.may_hold(&bound) {
                let arguments =
                    places.map(|place| self.borrow_place(Mutability::ReadOnly, place, span));
                return self.call_member(bound, name, &[], arguments.into(), span);
            }
            [left, right] = places.map(Expr::from);
            if !left.ty.is_scalar() && !self.inference.unify(&left.ty, &right.ty) {
                self.mismatch(right.span, &right.ty, &left.ty);
                return Expr { ty: Ty::BOOL, ..Expr::error(span) };
            }
        }
        let takes = |ty: Scalar| ty.is_arithmetic() || ty == Scalar::Bool;
        self.scalar_pair(op.name(), &left, &right, takes);
        self.warn_of_nan(op, [&left, &right], span);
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

    pub(super) fn cast(&mut self, value: &'a tree::Expr, ty: &'a tree::Type, span: Span) -> Expr {
        let target = self.any_type(ty);
        let (to, is_inferred) =
            (self.inference.scalar(&target), matches!(ty.kind, tree::TypeKind::Inferred(_)));
        let mut value = match (&value.kind, to) {
            (ExprKind::Number(number, None), Some(to)) => {
                self.number(number.clone(), Some(cast_literal_type(number, to).into()), value.span)
            }
            _ => self.value(value),
        };
        value.ty = self.known(&value.ty, value.span);
        if let &Ty::Adt(def, ..) = &value.ty
            && self.program.adt(def).variants.iter().all(|variant| variant.fields.is_empty())
            && self.program.adt(def).is_enum
            && to.map_or(is_inferred, Scalar::is_int)
        {
            if is_inferred {
                self.require(
                    Bound::new(self.program.known("marker::Integer"), [target.clone()]),
                    span,
                );
            }
            let number = self.discriminant(value).unwrap_or_else(|| self.tainted(span));
            return Expr::new(Kind::Convert(number.into()), target, span);
        }
        if is_inferred && value.ty.is_scalar() {
            let of = if value.ty == Ty::BOOL { "marker::Integer" } else { "marker::Number" };
            self.require(Bound::new(self.program.known(of), [target.clone()]), span);
            return Expr::new(Kind::Convert(value.into()), target, span);
        }
        let target = if is_inferred { target } else { self.known(&target, ty.span) };
        let help = match (self.inference.scalar(&value.ty), self.inference.scalar(&target)) {
            _ if target.is_error() => return Expr::error(span),
            _ if target.target().is_some() && value.ty.target().is_some() => {
                return self.coerce(value, &target);
            }
            _ if value.ty.is_error() => {
                return Expr { ty: target.lane().unwrap_or(Ty::Error), ..value };
            }
            _ if matches!((&value.ty, &target), (Ty::Vector(_, from), Ty::Vector(_, to)) if from == to) =>
            {
                return Expr::new(Kind::Convert(value.into()), target, span);
            }
            _ if is_inferred => "write the type after `as`",
            (Some(from), Some(Scalar::Bool)) if from != Scalar::Bool => {
                "compare it, as in `x != 0`"
            }
            (Some(Scalar::Bool), Some(to)) if to.is_float() => "cast to an integer first",
            (Some(_), Some(_)) if self.is_in_library() => {
                return Expr::new(Kind::Convert(value.into()), target, span);
            }
            (Some(_), Some(to)) => {
                return Expr::new(Kind::Op(Op::Cast(to), vec![value]), target, span);
            }
            _ if value.ty.target().is_some() => "read it with `*` or an index first",
            _ if matches!(value.ty, Ty::Adt(..)) => {
                "only an enum without fields can be cast, and only to an integer"
            }
            _ if matches!(target, Ty::Adt(..)) => "choose the variant with a `match`",
            _ => "`as` converts one number to another, or a vector to one of as many lanes",
        };
        self.fail(
            span,
            format!("cannot cast `{}` as `{}`", self.show(&value.ty), self.show(&target)),
            help,
        )
    }
}

/// The names of the trait and of the method that an operator calls.
fn trait_of(op: BinaryOp) -> (&'static str, &'static str) {
    let found = OPERATORS.iter().find(|(symbol, ..)| *symbol == op.name());
    found.map(|&(_, of, name)| (of, name)).expect("every operator has a trait")
}

fn is_some_or_none(expr: &tree::Expr) -> bool {
    let head = if let ExprKind::Call(function, _) = &expr.kind { function } else { expr };
    head.as_name().is_some_and(|name| matches!(&*name.text, "Some" | "None"))
}
