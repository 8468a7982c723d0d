//! Drives the builder with a checked tree. A tuple becomes a list of values.

mod control;
mod places;
mod ranges;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use trilby_ir::builder::{Builder, Label, Place, Val};
use trilby_ir::{BinaryOp, Callee, Diagnostic, Kernel, KernelOptions, Name, Op, Span, Type};

use super::typed::{Body, Expr, Kind};
use places::Slot;

/// The helpers that have been built.
pub(super) type Helpers = FxHashMap<Name, Callee>;

/// What a function is called and where it is.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) name: &'a str,
    pub(super) file: &'a str,
    pub(super) span: Span,
}

pub(super) fn kernel(
    site: Site,
    body: &Body,
    options: KernelOptions,
    helpers: &Helpers,
) -> Result<Kernel, Diagnostic> {
    Builder::kernel(site.name, |builder| {
        builder.options(options);
        function(builder, site, body, &body.value, helpers);
    })
}

/// A helper that gives `value`, which is that of `body` or a part of it.
pub(super) fn helper(
    site: Site,
    body: &Body,
    value: &Expr,
    result: &[Type],
    helpers: &Helpers,
) -> Result<Callee, Diagnostic> {
    Builder::helper(site.name, |builder| {
        builder.returns(result);
        function(builder, site, body, value, helpers)
    })
}

fn function<'b>(
    builder: &'b Builder,
    site: Site,
    body: &Body,
    value: &Expr,
    helpers: &Helpers,
) -> Vec<Val<'b>> {
    builder.declared_at(site.file, site.span);
    let lowering =
        Lowering { builder, body, helpers, locals: RefCell::default(), exits: RefCell::default() };
    for (name, ty, binding) in &body.params {
        let parts = body.inference.flatten(ty).into_iter().map(|ty| builder.param(name, ty));
        lowering.bind(binding, &mut parts.collect::<Vec<_>>().into_iter());
    }
    lowering.values(value).unwrap_or_default()
}

/// Control never comes back from an expression, so what follows it is not built.
struct Diverged;

type Lowered<T> = Result<T, Diverged>;

struct Lowering<'a, 'b> {
    builder: &'b Builder,
    body: &'a Body,
    helpers: &'a Helpers,
    locals: RefCell<FxHashMap<usize, Vec<Slot<'b>>>>,
    /// The loops and labelled blocks round the cursor, with the variables that take their values.
    exits: RefCell<Vec<(Label, Vec<Place<'b>>)>>,
}

impl<'b> Lowering<'_, 'b> {
    /// The builder, set to locate what follows at `span`.
    fn at(&self, span: Span) -> &'b Builder {
        self.builder.set_span(span);
        self.builder
    }

    /// The type of an expression that is not a tuple.
    fn ty(&self, expr: &Expr) -> Lowered<Type> {
        self.body.inference.resolve(&expr.ty).ok_or(Diverged)
    }

    /// The value of an expression that is not a tuple.
    fn value(&self, expr: &Expr) -> Lowered<Val<'b>> {
        self.values(expr)?.pop().ok_or(Diverged)
    }

    fn all(&self, exprs: &[Expr]) -> Lowered<Vec<Val<'b>>> {
        let mut values = Vec::new();
        for expr in exprs {
            values.extend(self.values(expr)?);
        }
        Ok(values)
    }

    /// The values of `operands`, with the builder set to `span`.
    fn operands(&self, operands: &[Expr], span: Span) -> Lowered<Vec<Val<'b>>> {
        self.all(operands).inspect(|_| _ = self.at(span))
    }

    fn values(&self, expr: &Expr) -> Lowered<Vec<Val<'b>>> {
        let (builder, span) = (self.builder, expr.span);
        if builder.is_unreachable() {
            return Err(Diverged);
        }
        let value = match &expr.kind {
            &Kind::Literal(index) => builder.value(self.body.literals[index]),
            &Kind::Constant(constant) => builder.value(constant),
            Kind::Table(table) => builder.table(table),
            Kind::Op(op, operands) => {
                return Ok(builder.emit(op.clone(), &self.operands(operands, span)?));
            }
            Kind::Recipe(recipe, operands) => recipe(&self.operands(operands, span)?),
            Kind::Binary(op, operands) => {
                let operands = self.operands(&**operands, span)?;
                binary(*op, operands[0], operands[1])
            }
            Kind::Call(name, arguments) => {
                return Ok(builder.call(&self.helpers[name], &self.operands(arguments, span)?));
            }
            Kind::Tuple(parts) => return self.all(parts),
            Kind::Construct(members) => {
                let members = self.operands(members, span)?;
                builder.construct(self.ty(expr)?, &members)
            }
            Kind::Splat(member) => {
                let member = self.value(member)?;
                self.at(span).splat(self.ty(expr)?, member)
            }
            Kind::Struct(fields, base) => self.structure(expr, fields, base.as_deref())?,
            Kind::Read(place) => return self.read(place),
            Kind::Borrow(place) => self.borrow(place)?,
            Kind::Proxy(place) => self.proxy(place, span)?,
            Kind::Length(place) => self.length(place, span)?,
            Kind::Atomic(op, place, operands) => {
                self.single(place)?.atomic(*op, self.operands(operands, span)?)
            }
            Kind::LoadFragment(corner) => {
                let (place, stride) = self.corner(corner, span)?;
                place.load_fragment(stride, corner.transposed)
            }
            Kind::StoreFragment(fragment, corner) => {
                let (fragment, (place, stride)) =
                    (self.value(fragment)?, self.corner(corner, span)?);
                place.store_fragment(stride, corner.transposed, fragment);
                return Ok(Vec::new());
            }
            Kind::Slice(view, bounds, inclusive) => self.slice(view, bounds, *inclusive, span)?,
            Kind::Assign(targets, value) => return self.assign(targets, value).map(|()| vec![]),
            Kind::Update(op, place, value) => {
                return self.update(*op, place, value, span).map(|()| vec![]);
            }
            Kind::Set(place, value) => {
                let (place, value) = (self.single(place)?, self.value(value)?);
                self.at(span);
                place.set(value);
                return Ok(Vec::new());
            }
            _ => return self.control(expr),
        };
        Ok(vec![value])
    }

    fn structure(
        &self,
        whole: &Expr,
        fields: &[(u32, Expr)],
        base: Option<&Expr>,
    ) -> Lowered<Val<'b>> {
        let field = |(index, value): &(u32, Expr)| Ok((*index, self.value(value)?));
        let mut fields = fields.iter().map(field).collect::<Lowered<Vec<_>>>()?;
        let base = base.map(|base| self.value(base)).transpose()?;
        let builder = self.at(whole.span);
        if let Some(base) = base {
            let insert = |base, (index, value)| builder.op(Op::Insert(index), &[base, value]);
            return Ok(fields.into_iter().fold(base, insert));
        }
        fields.sort_by_key(|&(index, _)| index);
        let members: Vec<_> = fields.into_iter().map(|(_, value)| value).collect();
        Ok(builder.construct(self.ty(whole)?, &members))
    }
}

fn binary<'b>(op: BinaryOp, left: Val<'b>, right: Val<'b>) -> Val<'b> {
    // The builder spreads the left scalar over the lanes for every operator but a shift.
    match (left.ty(), right.ty()) {
        (Type::Scalar(_), vector @ Type::Vector(..)) => left.builder().splat(vector, left),
        _ => left,
    }
    .binary(op, right)
}
