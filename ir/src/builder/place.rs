//! Places: variables, elements and fields, which can be read, assigned and viewed.

use super::{Operand, Val};
use crate::{Access, AtomicOp, Lens, Op, Scalar, Step, Type};

/// A variable, or a part of what a view or a buffer refers to. Naming one does nothing; each
/// [`get`](Place::get) is a load and each [`set`](Place::set) a store.
#[derive(Clone)]
pub struct Place<'b> {
    pub(super) access: Access,
    /// The base, then the indices.
    pub(super) operands: Vec<Val<'b>>,
}

impl<'b> Place<'b> {
    pub(super) fn new(base: Val<'b>, lens: Lens) -> Place<'b> {
        Place { access: Access::indexed(lens, 0), operands: vec![base] }
    }

    /// The view, buffer or variable that it is a part of.
    pub fn base(&self) -> Val<'b> {
        self.operands[0]
    }

    /// The type of what it holds, unless the way to it is mistaken.
    pub fn ty(&self) -> Option<Type> {
        self.access.target(&self.base().ty())
    }

    /// An element, row or plane of it.
    pub fn at(&self, index: impl Operand<'b>) -> Place<'b> {
        let index = self.base().builder.value(index);
        Place {
            access: self.access.then(Step::Index),
            operands: [&self.operands[..], &[index]].concat(),
        }
    }

    /// A field or lane of it.
    #[track_caller]
    pub fn field(&self, name: &str) -> Place<'b> {
        let index = self.ty().and_then(|ty| ty.member_named(name));
        if index.is_none() {
            self.base().builder.fail(format!("there is no field `{name}` here"));
        }
        Place {
            access: self.access.then(Step::Field(index.unwrap_or(0))),
            operands: self.operands.clone(),
        }
    }

    /// Reads it.
    #[track_caller]
    pub fn get(&self) -> Val<'b> {
        self.base().builder.op(Op::Load(self.access.clone()), &self.operands)
    }

    /// Assigns to it.
    #[track_caller]
    pub fn set(&self, value: impl Operand<'b>) {
        let builder = self.base().builder;
        let value = value.to_val(builder, self.lane());
        builder.emit(Op::Store(self.access.clone()), &[&self.operands[..], &[value]].concat());
    }

    /// Updates it indivisibly, and gives what it held.
    #[track_caller]
    pub fn atomic<O: Operand<'b>>(
        &self,
        op: AtomicOp,
        values: impl IntoIterator<Item = O>,
    ) -> Val<'b> {
        let builder = self.base().builder;
        let values = values.into_iter().map(|value| value.to_val(builder, self.lane()));
        builder.op(
            Op::Atomic(op, self.access.clone()),
            &self.operands.iter().copied().chain(values).collect::<Vec<_>>(),
        )
    }

    /// A view of it: `&place` or `&mut place`, whichever its origin allows.
    #[track_caller]
    pub fn view(&self) -> Val<'b> {
        let base = self.base();
        let is_proxy = base
            .builder
            .state
            .borrow()
            .function
            .producer(base.value)
            .is_some_and(|inst| matches!(inst.op, Op::Proxy(_)));
        match base.ty() {
            Type::Buffer(..) if self.access.path.is_empty() => base.view(self.access.lens),
            // A buffer has accessors for its elements; only a view has rows.
            Type::Buffer(..) if matches!(self.ty(), Some(Type::Slice(_))) => {
                let view = base.view(self.access.lens);
                let access = Access { lens: Lens::Elements, ..self.access.clone() };
                base.builder.op(Op::Reference(access), &[&[view], &self.operands[1..]].concat())
            }
            _ if self.access.path.is_empty() && !is_proxy => base,
            _ => base.builder.op(Op::Reference(self.access.clone()), &self.operands),
        }
    }

    /// A proxy of the float vector here: reading and assigning the proxy reads and assigns this.
    #[track_caller]
    pub fn float_view(&self) -> Place<'b> {
        self.base().builder.op(Op::Proxy(self.access.clone()), &self.operands).place()
    }

    /// Names the variable or proxy that this is, in dumps.
    pub fn named(self, name: &str) -> Place<'b> {
        self.base().named(name);
        self
    }

    fn lane(&self) -> Option<Scalar> {
        self.ty()?.lane()
    }
}
