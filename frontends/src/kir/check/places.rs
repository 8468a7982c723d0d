//! Checks places: fields, elements, borrowing and assignment.

use trilby_ir::subgroup::LANES;
use trilby_ir::{Access, Axis, BinaryOp, Builtin, Lens, Mutability, Name, Op, Span, Type};

use super::Checker;
use crate::kir::errors::listed;
use crate::kir::loans::{Cause, Facts, Loan, Owner, Reason};
use crate::kir::syntax::tree::{self, ExprKind, Ident};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, LocalKind, PlaceExpr, Root, Step, Target};

/// The fields of the context that have no axis.
const SUBGROUP_FIELDS: [&str; 3] = ["lane", "subgroup", "subgroup_size"];

/// An operation that needs the work-item's context, and takes no operand for it.
pub(super) fn on_context(context: Expr, op: Op, ty: Ty, span: Span) -> Expr {
    let op = Expr::new(Kind::Op(op, Vec::new()), ty.clone(), span);
    Expr::new(Kind::Sequence(vec![context, op]), ty, span)
}

impl Checker<'_> {
    /// What `expr` refers to if it is a reference, or else the place that it is.
    pub(super) fn followed(&self, expr: Expr) -> PlaceExpr {
        let Ty::Reference(_, target) = &expr.ty else { return expr.into() };
        let (ty, span) = ((**target).clone(), expr.span);
        PlaceExpr { root: Root::Target(expr.into(), Lens::Elements), steps: Vec::new(), ty, span }
    }

    pub(super) fn deref(&mut self, view: &tree::Expr, span: Span) -> Expr {
        let view = self.value(view);
        match view.ty {
            Ty::Error => view,
            Ty::Reference(..) => PlaceExpr { span, ..self.followed(view) }.into(),
            _ => self.fail(
                span,
                format!("`{}` is not a reference", self.show(&view.ty)),
                "remove the `*`",
            ),
        }
    }

    pub(super) fn field(&mut self, base: &tree::Expr, name: &Ident, span: Span) -> Expr {
        let base = self.expr(base);
        if let Ty::Context = base.ty {
            return self.context_field(base, name, span);
        }
        let place = self.followed(base);
        match (&place.ty, name.text.parse::<usize>()) {
            (Ty::Error, _) => Expr::error(span),
            (Ty::Tuple(parts), Ok(index)) if index < parts.len() => {
                let start: usize = parts[..index].iter().map(|part| part.leaves().len()).sum();
                let ty = parts[index].clone();
                place.then(Step::Part(start..start + ty.leaves().len()), ty, span).into()
            }
            (Ty::Struct(_) | Ty::Vector(..), _) => {
                match self.inference.resolve(&place.ty).and_then(|whole| self.member(&whole, name))
                {
                    Some((_, ty)) => place.then(Step::Field(name.text.clone()), ty, span).into(),
                    None => Expr::error(span),
                }
            }
            (ty, _) => {
                let help = match ty {
                    Ty::Tuple(_) => "the parts of a tuple are numbered from 0".into(),
                    _ if self.method_names(ty).contains(&name.text.to_string()) => {
                        format!("it is a method: `{}()`", name.text)
                    }
                    _ => "only structs, vectors and tuples have fields".into(),
                };
                self.fail(
                    name.span,
                    format!("`{}` has no field `{}`", self.show(ty), name.text),
                    help,
                )
            }
        }
    }

    /// The number and the type of a field or a lane.
    pub(super) fn member(&mut self, whole: &Type, name: &Ident) -> Option<(u32, Ty)> {
        if let Some(index) = whole.member_named(&name.text) {
            return Some((index, Ty::from(&whole.member(index)?.0)));
        }
        let names = || (0..whole.member_count()).filter_map(|index| whole.member_name(index));
        let help = self.errors.suggest(&name.text, names());
        let help = help.unwrap_or_else(|| format!("it has {}", listed(names())));
        self.fail(name.span, format!("`{whole}` has no field `{}`", name.text), help);
        None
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

    pub(super) fn index(&mut self, [base, index]: &[tree::Expr; 2], span: Span) -> Expr {
        let base = self.expr(base);
        let place = self.followed(base);
        if let ExprKind::Range(range) = &index.kind {
            return self.slice(place, range, span);
        }
        let index = self.value(index);
        self.element(place, index, span).into()
    }

    pub(super) fn element(&mut self, place: PlaceExpr, index: Expr, span: Span) -> PlaceExpr {
        let index = self.as_integer(index, "an index");
        match self.element_type(&place) {
            Some(ty) => place.then(Step::Index(index), ty, span),
            None => Expr::error(span).into(),
        }
    }

    fn element_type(&mut self, place: &PlaceExpr) -> Option<Ty> {
        let help = match &place.ty {
            Ty::Array(element, _) | Ty::Slice(element) => return Some((**element).clone()),
            Ty::Error => return None,
            Ty::Buffer(..) => "index a view, made with `.array_view()`, or call `get` and `set`",
            Ty::Vector(..) => "its lanes are fields, such as `.x`",
            Ty::Tuple(_) => "its parts are fields, such as `.0`",
            _ => "only arrays and views have elements",
        };
        self.fail(place.span, format!("`{}` cannot be indexed", self.show(&place.ty)), help);
        None
    }

    fn slice(&mut self, place: PlaceExpr, range: &tree::Range, span: Span) -> Expr {
        let bounds = [&range.start, &range.end]
            .map(|bound| bound.as_ref().map(|bound| Box::new(self.integer(bound, "a bound"))));
        if self.element_type(&place).is_none() {
            return Expr::error(span);
        }
        let view = self.view_of(place);
        let ty = view.ty.unsize_views();
        self.followed(Expr::new(Kind::Slice(view.into(), bounds, range.inclusive), ty, span)).into()
    }

    /// A view of `place` that allows whatever the place does.
    fn view_of(&mut self, place: PlaceExpr) -> Expr {
        // Only a variable or a table that is borrowed whole keeps its lengths in the IR.
        let target = if place.steps.is_empty() { place.ty.clone() } else { place.ty.unsize() };
        let (ty, span) = (Ty::Reference(self.loan_of(&place), target.into()), place.span);
        Expr::new(Kind::Borrow(place), ty, span)
    }

    pub(super) fn borrow(
        &mut self,
        mutability: Mutability,
        written: &tree::Expr,
        span: Span,
    ) -> Expr {
        let operand = self.expr(written);
        let place = self.followed(operand);
        match place.ty {
            Ty::Error => return Expr::error(span),
            Ty::Tuple(_) | Ty::Context | Ty::Never => {
                let message = format!("there are no references to `{}`", self.show(&place.ty));
                return self.fail(span, message, "remove the `&`, and pass it by value");
            }
            _ => {}
        }

        let (name, is_reborrow) =
            (self.root_name(&place), matches!(written.kind, ExprKind::Deref(_)));
        let mut view = match place {
            // A buffer is always behind a reference, which serves again.
            PlaceExpr { root: Root::Target(buffer, _), ty: Ty::Buffer(..), .. } => *buffer,
            // A dump writes a reference to the whole of a view so, and must keep it.
            PlaceExpr { root: Root::Target(view, _), .. } if is_reborrow => {
                let ty = view.ty.unsize_views();
                Expr::new(Kind::Op(Op::Reference(Access::default()), vec![*view]), ty, span)
            }
            _ => self.view_of(PlaceExpr { span, ..place }),
        };
        if let Ty::Reference(loan, _) = &mut view.ty {
            // A mistake here is not reported again at each store through the view.
            let demands_mutable = mutability == Mutability::Mutable;
            let read_only =
                (!demands_mutable).then_some(Cause { name, span, reason: Reason::Borrowed });
            let own = self
                .inference
                .loans
                .add(mutability, Facts { read_only, demands_mutable, ..Facts::default() });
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
            Kind::Read(inner) | Kind::Borrow(inner) => self.root_name(inner),
            Kind::Slice(inner, ..) => self.source_name(inner),
            Kind::Op(Op::View(_) | Op::Reference(_), operands) => self.source_name(&operands[0]),
            Kind::Table(table) => table.name.clone(),
            Kind::Call(helper, _) => format!("{helper}(..)").into(),
            _ => "(temporary)".into(),
        }
    }

    /// The loan through which `place` is reached, which is new if it is in a variable.
    pub(super) fn loan_of(&mut self, place: &PlaceExpr) -> Loan {
        let (read_only, span, depth) = match &place.root {
            Root::Target(view, _) => {
                return view.ty.loans().next().unwrap_or(Loan::written(Mutability::Mutable));
            }
            &Root::Local(local) => {
                (self.immutability(local), self.locals[local].span, self.locals[local].depth)
            }
            Root::Temporary(value) => (None, value.span, self.depth),
        };
        let owner = Some(Owner { name: self.root_name(place), span, depth });
        self.inference
            .loans
            .add(Mutability::Mutable, Facts { read_only, owner, ..Facts::default() })
    }

    /// Why a local cannot be changed here.
    fn immutability(&self, index: usize) -> Option<Cause> {
        let local = &self.locals[index];
        let reason = match local.kind {
            LocalKind::Mutable | LocalKind::Deferred if index < self.parallel.outside => {
                Reason::OutsideParallel
            }
            LocalKind::Mutable => return None,
            LocalKind::Deferred if !self.flow.may_have(index) => return None,
            _ => Reason::Immutable,
        };
        Some(Cause { name: local.name.clone(), span: local.span, reason })
    }

    /// Notes that `place` is stored to.
    pub(super) fn store_to(&mut self, place: &PlaceExpr) {
        match &place.root {
            _ if place.ty.is_error() => {}
            Root::Temporary(_) => {
                self.fail(
                    place.span,
                    "this cannot be assigned to",
                    "assign to a `let mut`, an element or a field",
                );
            }
            // The builder judges whether a whole variable is only reduced in a `#[parallel]` loop.
            &Root::Local(local)
                if self.locals[local].kind == LocalKind::Mutable
                    && place.steps.iter().all(|step| matches!(step, Step::Part(_))) => {}
            &Root::Local(local) => {
                let found =
                    self.immutability(local).map(|cause| cause.error(place.span, "assign to"));
                found.into_iter().for_each(|found| self.errors.push(found));
            }
            Root::Target(..) => {
                let loan = self.loan_of(place);
                self.inference.loans.write(loan, place.span, "store to");
            }
        }
    }

    pub(super) fn assign(&mut self, [left, right]: &[tree::Expr; 2], span: Span) -> Expr {
        let (value, mut targets) = (self.value(right), Vec::new());
        self.targets(left, &value.ty, value.value_span(), &mut targets);
        Expr::new(Kind::Assign(targets, value.into()), Ty::unit(), span)
    }

    /// Adds the places in `left`, which are assigned the `ty` that is written at `from`.
    fn targets(&mut self, left: &tree::Expr, ty: &Ty, from: Span, targets: &mut Vec<Target>) {
        match &left.kind {
            ExprKind::Hole => targets.push(Target::Ignore(ty.leaves().len())),
            ExprKind::Tuple(parts) => {
                for (part, ty) in parts.iter().zip(self.tuple_parts(ty, parts.len(), left.span)) {
                    self.targets(part, &ty, from, targets);
                }
            }
            _ => {
                let place = self.whole_local(left, ty).unwrap_or_else(|| self.target(left));
                if !self.fits(ty, &place.ty, from) {
                    self.mismatch(from, ty, &place.ty);
                }
                targets.push(Target::Place(place));
            }
        }
    }

    fn target(&mut self, left: &tree::Expr) -> PlaceExpr {
        let place = PlaceExpr::from(self.expr(left));
        if let Ty::Slice(_) | Ty::Buffer(..) = place.ty {
            let message = format!("`{}` cannot be assigned whole", self.show(&place.ty));
            return self.fail(place.span, message, "assign its elements in a loop").into();
        }
        self.store_to(&place);
        place
    }

    /// The variable that `left` names, which need not have had a value before this `ty`.
    fn whole_local(&mut self, left: &tree::Expr, ty: &Ty) -> Option<PlaceExpr> {
        let ExprKind::Path(tree::Path { segments, .. }) = &left.kind else { return None };
        let [name] = &segments[..] else { return None };
        let index = self.find_local(name).filter(|&at| self.locals[at].kind != LocalKind::Proxy)?;
        if matches!(self.locals[index].ty, Ty::Never) && self.check_parts(ty, left.span) {
            self.locals[index].ty = self.hold(&ty.unsize_views(), self.locals[index].depth);
        }
        let place = self.variable(index, left.span);
        self.store_to(&place);
        if self.locals[index].kind == LocalKind::Deferred && self.immutability(index).is_none() {
            self.assignments.insert(index, left.span);
        }
        self.flow.assign(index);
        Some(place)
    }

    pub(super) fn update(
        &mut self,
        op: BinaryOp,
        [left, right]: &[tree::Expr; 2],
        span: Span,
    ) -> Expr {
        let (value, place) = (self.operand(right), PlaceExpr::from(self.expr(left)));
        if let Ty::Reference(..) = place.ty {
            let message = format!("cannot apply `{op}=` to `{}`", self.show(&place.ty));
            return self.fail(span, message, "reach the number with `*` or an index");
        }
        self.store_to(&place);
        let ty = self.binary_type(op, &place.ty, &value, span);
        if !self.inference.unify(&ty, &place.ty) {
            self.mismatch(value.span, &ty, &place.ty);
        }
        Expr::new(Kind::Update(op, place, value.into()), Ty::unit(), span)
    }
}
