//! Computes `const` items, and the constant expressions in types.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use trilby_ir::{Constant, Diagnostic, Span, Table, Type};

use super::{Key, Memo, Program, remembered};
use crate::kir::evaluate::{evaluate, execute};
use crate::kir::limits;
use crate::kir::lower::Job;
use crate::kir::syntax::tree::ItemKind;
use crate::kir::ty::Ty;
use crate::kir::typed::{Body, Expr, Kind};

/// What dumps call the table of a promoted literal.
pub(super) const LITERAL: &str = "LITERAL";

type Contents = (Type, Vec<u8>);

#[derive(Default)]
pub(super) struct Constants {
    items: Memo<Key, (Ty, Value)>,
    /// By the address of the expression, and the generic arguments round it.
    numbers: Memo<(usize, Rc<[Ty]>), i128>,
    /// The tables of promoted literals, by their types and bytes.
    literals: RefCell<FxHashMap<Contents, Arc<Table>>>,
    bytes: Cell<u64>,
}

#[derive(Clone)]
pub(crate) enum Value {
    /// A number, or the tag of an enum without fields.
    Scalar(Constant),
    /// For a constant of a reference type, what it refers to.
    Table(Arc<Table>),
    /// Of a type that takes no memory; or `&[]`.
    Empty,
}

impl<'a> Program<'a> {
    /// The type and the value of a `const` that is used at `span`.
    pub(crate) fn constant(&'a self, key: &Key, span: Span) -> Option<(Ty, Value)> {
        remembered(&self.constants.items, key, || self.enter(key, span, || self.compute(key)))
    }

    fn compute(&'a self, key: &Key) -> Option<(Ty, Value)> {
        let item = self.item(key.0);
        let ItemKind::Constant(written, Some(value)) = &item.kind else { return None };
        let is_defined = self.defined.borrow().contains_key(&key.0);
        let (ty, body) = self.checker(key).constant_item(written, value, is_defined)?;
        let layout = self.layout(&body.inference.frozen(&body.code.result), written.span)?;
        if layout.leaves.is_empty() {
            // It may still assert something.
            return self.run(&body.into(), execute).map(|()| (ty, Value::Empty));
        }
        let Some(stored) = layout.memory.as_ref().filter(|stored| stored.is_plain()) else {
            let message = format!("a constant cannot hold `{}`", body.inference.show(&ty));
            let help = match ty.target() {
                Some(_) => {
                    "borrow an array, as in `&[1, 2]` or `&TABLE`, or make this constant an array"
                }
                None => "it can hold numbers and vectors, and what is made of them",
            };
            self.errors.add(written.span, message, help);
            return None;
        };
        self.reserve(stored.size(), written.span)?;
        let value = match self.evaluate(body)? {
            (Type::Scalar(scalar), bytes) if ty.target().is_none() => {
                Value::Scalar(Constant::read(scalar, &bytes))
            }
            (ty, bytes) => Value::Table(Table { name: item.name.text.clone(), ty, bytes }.into()),
        };
        Some((ty, value))
    }

    /// Counts `size` bytes towards the limit on constants.
    fn reserve(&self, size: u64, span: Span) -> Option<()> {
        let total = self.constants.bytes.get().saturating_add(size);
        if total > limits::TABLE_BYTES {
            let message = format!(
                "the constants are larger than the limit of {} MiB",
                limits::TABLE_BYTES >> 20
            );
            self.errors.add(span, message, "pass large data to the kernel in a buffer");
            return None;
        }
        self.constants.bytes.set(total);
        Some(())
    }

    /// The table of a promoted `array` in `body`.
    pub(super) fn literal(&'a self, body: &Rc<Body>, array: &Expr) -> Option<Arc<Table>> {
        let contents = self.run(body, |job| evaluate(job, array))?;
        if !self.constants.literals.borrow().contains_key(&contents) {
            self.reserve(contents.0.size(), array.span)?;
        }
        Some(self.shared(Table { name: LITERAL.into(), ty: contents.0, bytes: contents.1 }))
    }

    /// The one copy of a literal's `table`.
    pub(super) fn shared(&self, table: Table) -> Arc<Table> {
        let contents = (table.ty.clone(), table.bytes.clone());
        self.constants.literals.borrow_mut().entry(contents).or_insert_with(|| table.into()).clone()
    }

    /// The integer that `expr` gives under these generic `arguments`. `check` gives its body.
    pub(crate) fn number<T>(
        &'a self,
        expr: &'a T,
        arguments: Rc<[Ty]>,
        check: impl FnOnce() -> Option<Body>,
    ) -> Option<i128> {
        remembered(&self.constants.numbers, &(std::ptr::from_ref(expr).addr(), arguments), || {
            let (ty, bytes) = self.evaluate(check()?)?;
            Some(Constant::read(ty.as_scalar()?, &bytes).as_int())
        })
    }

    fn evaluate(&'a self, body: Body) -> Option<(Type, Vec<u8>)> {
        if let Kind::Constant(constant) = body.code.value.kind {
            let mut bytes = vec![0; constant.ty().size() as usize];
            constant.write(&mut bytes);
            return Some((constant.ty().into(), bytes));
        }
        self.run(&body.into(), |job| evaluate(job, &job.body.code.value))
    }

    /// Has `compute` build and run some of `body`, and reports its error.
    fn run<T>(
        &'a self,
        body: &Rc<Body>,
        compute: impl FnOnce(Job) -> Result<T, Diagnostic>,
    ) -> Option<T> {
        let span = body.code.value.span;
        let job = Job { name: "constant", file: self.file(span), span, body, instances: &self };
        compute(job).map_err(|found| self.errors.push(found)).ok()
    }
}
