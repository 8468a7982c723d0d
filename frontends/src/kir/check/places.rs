//! Checks places, which are fields, elements and what references refer to, and the borrowing of them.

use trilby_ir::subgroup::LANES;
use trilby_ir::{Axis, Builtin, Lens, Mutability, Name, Op, Span};

use super::Checker;
use super::traits::Bound;
use crate::kir::errors::listed;
use crate::kir::loans::{Cause, Facts, Loan, Owner, Reason};
use crate::kir::syntax::tree::{self, ExprKind, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, PlaceExpr, Root, Step};

/// The fields of the context that have no axis.
const SUBGROUP_FIELDS: [&str; 3] = ["lane", "subgroup", "subgroup_size"];

/// An operation that needs the work-item's context, and takes no operand for it.
pub(super) fn on_context(context: Expr, op: Op, ty: Ty, span: Span) -> Expr {
    let op = Expr::new(Kind::Op(op, Vec::new()), ty.clone(), span);
    Expr::new(Kind::Sequence(vec![context, op]), ty, span)
}

/// `place`, to be only read. If it is a sub-range of a [promotable](PlaceExpr::promotable) array, no block owns it.
fn promoted(mut place: PlaceExpr) -> PlaceExpr {
    if let Root::Target(view, _) = &mut place.root
        && let Kind::Slice(whole, ..) = &mut view.kind
        && matches!(&whole.kind, Kind::Borrow(array) if array.promotable().is_some())
    {
        whole.ty = whole.ty.map_loans(&mut |_| Loan::written(Mutability::ReadOnly));
        view.ty = whole.ty.unsize_views();
    }
    place
}

impl<'a> Checker<'a> {
    /// What the reference `view` refers to.
    pub(super) fn target_of(&self, view: Expr) -> PlaceExpr {
        let view = Expr { ty: self.inference.shallow(&view.ty), ..view };
        let (ty, span) =
            (view.ty.target().map_or(Ty::Error, |ty| self.inference.shallow(ty)), view.span);
        PlaceExpr { root: Root::Target(view.into(), Lens::Elements), steps: Vec::new(), ty, span }
    }

    /// What is behind all references of `expr`, or else the place that it is.
    pub(super) fn followed(&mut self, mut expr: Expr) -> PlaceExpr {
        loop {
            expr.ty = self.known(&expr.ty, expr.span);
            if expr.ty.target().is_none() {
                return expr.into();
            }
            expr = self.target_of(expr).into();
        }
    }

    pub(super) fn deref(&mut self, view: &'a tree::Expr, span: Span) -> Expr {
        let view = self.value(view);
        match self.known(&view.ty, view.span) {
            Ty::Error => Expr::error(span),
            Ty::Reference(..) => PlaceExpr { span, ..self.target_of(view) }.into(),
            ty if self.has_deref(&ty) => self
                .overloaded_place(Mutability::ReadOnly, Expr { ty, ..view }.into(), None, span)
                .into(),
            ty => self.fail(
                span,
                format!("`{}` is not a reference", self.show(&ty)),
                "remove the `*`",
            ),
        }
    }

    pub(super) fn field(&mut self, base: &'a tree::Expr, name: &Ident, span: Span) -> Expr {
        let base = self.expr(base);
        let place = self.followed(base);
        let place = self.autoderef(place, |checker, it| checker.has_field(&it.ty, name));
        let whole = place.ty.clone();
        let number = match &whole {
            Ty::Error => return Expr::error(span),
            Ty::Context => return self.context_field(place.into(), name, span),
            Ty::Tuple(parts) => name.text.parse().ok().filter(|&number| number < parts.len()),
            &Ty::Adt(def, ..) if !self.program.adt(def).is_enum => self
                .variant_of(&whole, 0)
                .fields
                .iter()
                .position(|field| field.name.text == name.text),
            _ => self.field_names(&whole).iter().position(|lane| *lane == name.text),
        };
        let Some(number) = number else { return self.unknown_field(&whole, name) };
        let ty = self.field_type(&whole, 0, number, span);
        place.then(Step::Field(whole, 0, number), ty, span).into()
    }

    fn has_field(&self, ty: &Ty, name: &Ident) -> bool {
        matches!(ty, &Ty::Adt(def, ..) if !self.program.adt(def).is_enum)
            && self.variant_of(ty, 0).fields.iter().any(|field| field.name.text == name.text)
    }

    fn unknown_field(&mut self, ty: &Ty, name: &Ident) -> Expr {
        let (shown, names) = (self.show(ty), self.field_names(ty));
        let methods = [self.built_in_methods(ty), self.member_names(ty, &|_| true)].concat();
        let help = match ty {
            Ty::Tuple(_) => "the parts of a tuple are numbered from 0".into(),
            _ if methods.contains(&name.text.to_string()) => {
                format!("it is a method: `{}()`", name.text)
            }
            &Ty::Adt(def, ..) if self.program.adt(def).is_enum => {
                "reach the fields of a variant with `match` or `if let`".into()
            }
            Ty::Adt(..) | Ty::Vector(..) => return self.refuse_field(&shown, &names, name),
            _ => "only structs, vectors and tuples have fields".into(),
        };
        self.fail(name.span, format!("`{shown}` has no field `{}`", name.text), help)
    }

    fn context_field(&mut self, context: Expr, name: &Ident, span: Span) -> Expr {
        let mut fields = Builtin::ALL
            .iter()
            .flat_map(|&builtin| Axis::ALL.iter().map(move |&axis| (builtin, axis)));
        let names = fields.clone().map(|(builtin, axis)| format!("{builtin}{axis}"));
        let is_named = |(builtin, axis): &(Builtin, Axis)| {
            name.text.strip_prefix(builtin.name()) == Some(axis.name())
        };
        if let Some((builtin, axis)) = fields.find(is_named) {
            return on_context(context, Op::Context(builtin, axis), Ty::I32, span);
        }
        match &*name.text {
            "lane" => return on_context(context, Op::Lane, Ty::I32, span),
            "subgroup" => return on_context(context, Op::Subgroup, Ty::I32, span),
            "subgroup_size" => {
                let size = Expr::constant(LANES as i32, span);
                return Expr::new(Kind::Sequence(vec![context, size]), Ty::I32, span);
            }
            _ => {}
        }
        let all = names.clone().chain(SUBGROUP_FIELDS.map(String::from));
        let help = self.errors.suggest(&name.text, all).unwrap_or_else(|| {
            let (along_x, others) = (listed(names.step_by(3)), listed(SUBGROUP_FIELDS));
            format!("it has {along_x}, the same for y and z, and {others}")
        });
        self.fail(name.span, format!("`KernelContext` has no field `{}`", name.text), help)
    }

    pub(super) fn index(&mut self, [base, index]: &'a [tree::Expr; 2], span: Span) -> Expr {
        let base = self.expr(base);
        let place = self.followed(base);
        let place = self.autoderef(place, |checker, it| checker.has_index(&it.ty));
        let place = self.elements_of(place);
        if let (ExprKind::Range(range), false) = (&index.kind, matches!(place.ty, Ty::Adt(..))) {
            return self.slice(place, range, span);
        }
        let index = self.value(index);
        if let Some(bound) = self.subscript_bound(&place, &index) {
            let part = self.call_member(bound, "_subscript", &[], vec![place.into(), index], span);
            let is_place = self.known(&part.ty, span).target().is_some();
            return if is_place { self.target_of(part).into() } else { part };
        }
        let is_number = !matches!(self.learnt(&index.ty), Ty::Adt(..));
        let is_overloaded = !(place.ty.element().is_some() && is_number || place.ty.is_error())
            && {
                let bound = self.index_bound(Mutability::ReadOnly, &place, &index);
                self.may_hold(&bound)
            };
        match is_overloaded {
            true => self.overloaded_place(Mutability::ReadOnly, place, Some(index), span).into(),
            false => self.element(place, index, span).into(),
        }
    }

    /// The bound by which `place[index]` gives a value, if it has that. `Index` can only give a reference.
    fn subscript_bound(&mut self, place: &PlaceExpr, index: &Expr) -> Option<Bound> {
        matches!(place.ty, Ty::Adt(..)).then_some(())?;
        let of = self.program.known("ops::_Subscript");
        Some(Bound::new(of, [place.ty.clone(), index.ty.clone()])).filter(|it| self.may_hold(it))
    }

    pub(super) fn element(&mut self, place: PlaceExpr, index: Expr, span: Span) -> PlaceExpr {
        let index = self.as_integer(index, "an index");
        match self.element_type(&place) {
            Some(ty) => place.then(Step::Index(index.into(), ty.clone()), ty, span),
            None => Expr::error(span).into(),
        }
    }

    fn element_type(&mut self, place: &PlaceExpr) -> Option<Ty> {
        let help = match &place.ty {
            Ty::Array(element, _) | Ty::Slice(element) => {
                return Some(self.inference.shallow(element));
            }
            Ty::Error => return None,
            Ty::Tuple(_) => "its parts are fields, such as `.0`",
            Ty::Adt(..) => "write an `impl Index` for it, with an index of this type",
            _ => "only arrays and views have elements",
        };
        self.fail(place.span, format!("`{}` cannot be indexed", self.show(&place.ty)), help);
        None
    }

    fn slice(&mut self, place: PlaceExpr, range: &'a tree::Range, span: Span) -> Expr {
        let bounds = [&range.start, &range.end]
            .map(|bound| bound.as_ref().map(|bound| Box::new(self.integer(bound, "a bound"))));
        if self.element_type(&place).is_none() {
            return Expr::error(span);
        }
        let view = self.view_of(place);
        let ty = view.ty.unsize_views();
        self.target_of(Expr::new(Kind::Slice(view.into(), bounds, range.inclusive), ty, span))
            .into()
    }

    /// A view of `place` that allows whatever the place does.
    pub(super) fn view_of(&mut self, place: PlaceExpr) -> Expr {
        let (ty, span) = (Ty::Reference(self.loan_of(&place), place.ty.clone().into()), place.span);
        Expr::new(Kind::Borrow(place), ty, span)
    }

    pub(super) fn borrow(
        &mut self,
        mutability: Mutability,
        written: &'a tree::Expr,
        span: Span,
    ) -> Expr {
        if written.is_empty_array() {
            return self.empty_view(mutability, span);
        }
        let place = PlaceExpr::from(self.expr(written));
        let is_whole = matches!(written.kind, ExprKind::Deref(_))
            && (place.ty.element().is_some()
                || place.ty.lane().is_some()
                || self.is_plain_struct(&place.ty));
        match self.borrow_place(mutability, place, span) {
            // A dump writes a reference to the whole of a view so, and must keep it.
            Expr { kind: Kind::Borrow(place), ty, span }
                if is_whole && !self.program.is_supplied(self.env.item) =>
            {
                Expr::new(Kind::Reborrow(place), ty, span)
            }
            view => view,
        }
    }

    /// `&[]`. No array is empty, so it shows no part of one that has an element.
    pub(super) fn empty_view(&mut self, mutability: Mutability, span: Span) -> Expr {
        let element = Expr::new(Kind::Unspecified, self.unknown(span), span);
        let ty = self.array_of(&element.ty, Ty::Constant(1), span);
        let array = PlaceExpr::temporary(Expr::new(Kind::Splat(element.into()), ty, span));
        let whole = self.borrow_place(mutability, array, span);
        let (ty, end) = (whole.ty.unsize_views(), Expr::constant(0, span));
        Expr::new(Kind::Slice(whole.into(), [None, Some(end.into())], false), ty, span)
    }

    fn is_plain_struct(&self, ty: &Ty) -> bool {
        matches!(ty, Ty::Adt(_, _, arguments) if arguments.is_empty())
            && self.program.layout(ty, Span::NONE).is_some_and(|layout| !layout.is_split)
    }

    pub(super) fn borrow_place(
        &mut self,
        mutability: Mutability,
        place: PlaceExpr,
        span: Span,
    ) -> Expr {
        let place = if mutability == Mutability::Mutable {
            self.changeable(place)
        } else {
            promoted(place)
        };
        let (name, is_view) = (self.root_name(&place), place.ty.target().is_some());
        let mut view = match place {
            PlaceExpr { ty: Ty::Error | Ty::Never, .. } => return place.into(),
            // A buffer is always behind a reference, which serves again.
            PlaceExpr { root: Root::Target(buffer, _), ty: Ty::Buffer(..), .. } => *buffer,
            // What `&mut view` allows is that view's affair, so its variable need not be `mut`.
            PlaceExpr { root: Root::Local(_), .. } if is_view && place.steps.is_empty() => {
                let ty = Ty::Reference(Loan::written(mutability), place.ty.clone().into());
                Expr::new(Kind::Borrow(place), ty, span)
            }
            _ if mutability == Mutability::ReadOnly && place.promotable().is_some() => {
                let ty = Ty::Reference(Loan::written(mutability), place.ty.clone().into());
                Expr::new(Kind::Borrow(place), ty, span)
            }
            _ => self.view_of(PlaceExpr { span, ..place }),
        };
        if !self.is_within_limits(&view.ty, span) {
            return Expr::error(span);
        }
        if let Ty::Reference(loan, _) = &mut view.ty {
            // A mistake here is not reported again at each store through the view.
            let own = self.inference.loans.declared(
                mutability,
                Cause { name, span, reason: Reason::Borrowed },
                None,
            );
            self.inference.loans.flow(std::mem::replace(loan, own), own, span);
        }
        view
    }

    /// What errors call the memory that `place` is in.
    fn root_name(&self, place: &PlaceExpr) -> Name {
        match &place.root {
            &Root::Local(local) => self.locals[local].name.clone(),
            Root::Target(view, _) | Root::Temporary(view) => self.source_name(view),
        }
    }

    fn source_name(&self, view: &Expr) -> Name {
        match &view.kind {
            Kind::Read(inner) | Kind::Borrow(inner) | Kind::Reborrow(inner) => {
                self.root_name(inner)
            }
            Kind::Slice(inner, ..) => self.source_name(inner),
            Kind::Op(Op::View(_) | Op::Reinterpret(_), operands) => self.source_name(&operands[0]),
            Kind::Table(table) => table.name.clone(),
            &Kind::Call(callee, _) if let Some(callee) = &self.callees[callee] => {
                format!("{}(..)", self.program.item(callee.def).name.text).into()
            }
            _ => "(temporary)".into(),
        }
    }

    /// The loan through which `place` is reached, which is new if it is in a variable.
    pub(super) fn loan_of(&mut self, place: &PlaceExpr) -> Loan {
        self.note_change(place);
        let (read_only, span, depth) = match &place.root {
            Root::Target(view, _) => return self.loan_through(view),
            &Root::Local(local) => {
                (self.immutability(local), self.locals[local].span, self.locals[local].depth)
            }
            Root::Temporary(value) => (None, value.span, self.cursor.depth),
        };
        let owner = Some(Owner { name: self.root_name(place), span, depth });
        self.inference
            .loans
            .add(Mutability::Mutable, Facts { read_only, owner, ..Facts::default() })
    }

    /// The loan of `view`. A `&mut` that is itself behind a `&` allows no more than that does.
    fn loan_through(&self, view: &Expr) -> Loan {
        let Ty::Reference(own, _) = view.ty else { return Loan::written(Mutability::Mutable) };
        let is_read_only = |loan| self.inference.loans.frozen(loan).is_read_only();
        match &view.kind {
            Kind::Read(PlaceExpr { root: Root::Target(outer, _), steps, .. })
                if steps.is_empty() && !is_read_only(own) =>
            {
                Some(self.loan_through(outer)).filter(|&outer| is_read_only(outer)).unwrap_or(own)
            }
            _ => own,
        }
    }
}
