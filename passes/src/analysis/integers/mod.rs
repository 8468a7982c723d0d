//! What is known of each integer: its range, its known bits and its affine form.
//!
//! ```text
//! for i in 0..16 {                range      low bits    affine form
//!     let row = 8 * i;            0..=120    000         8 i
//!     let at = row + kc.x + 1;    any        unknown     8 i + x + 1
//! }
//! ```
//!
//! Each of the three has one file, with its transfer functions. Ranges and known bits come from an
//! abstract interpretation of the function, in which each sharpens the other, and which learns
//! from the conditions of branches. Affine forms are then built over the values that are no sums.
//! Where ranges cannot prove a check, `relations` tries symbolic bounds. `words` says what fits 32 bits.
//!
//! A GPU runs on after a fault. So nothing is learnt from a check but the range of its result,
//! and that includes its stand-in. It also leaves its loops early, so nothing is learnt from the
//! end of a loop.

mod affine;
pub mod bits;
pub mod interval;
mod knowledge;
mod launch;
mod relations;
mod walk;
mod words;

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use trilby_ir::{Function, InstData, Op, Value};

pub use self::affine::{Affine, Terms};
pub use self::bits::KnownBits;
pub use self::interval::Interval;
use self::knowledge::Facts;
pub use self::launch::{Given, LaunchFacts};
pub(super) use self::walk::{is_claim, prove_claims};
pub(crate) use self::words::{Word, Words, converted, has_long, is_long, is_modular};

/// The facts about every integer of a function. Each holds wherever its value is in scope.
pub struct Integers {
    facts: SecondaryMap<Value, Option<Facts>>,
    forms: FxHashMap<Value, Affine>,
    /// The work-items that run, if they were given.
    items: Option<[Range<u32>; 3]>,
}

impl Integers {
    /// Analyses `function`, which has no views, and no aggregates but its parameters and wide
    /// accesses.
    pub fn of(function: &Function, given: Given) -> Integers {
        let items = if let Given::Items(items) = given { Some(items.clone()) } else { None };
        let facts = walk::walk(function, given).facts;
        let mut integers = Integers { facts, forms: FxHashMap::default(), items };
        function.insts().for_each(|inst| integers.update(function, inst));
        integers
    }

    /// The least and the greatest that an integer or a `bool` can be.
    pub fn range(&self, function: &Function, value: Value) -> Interval {
        if let Some(items) = &self.items
            && let Some(axis) = affine::axis_of(function, value)
        {
            return Interval::of_items(&items[axis]);
        }
        Facts::or_default(self.facts[value], function, value).range
    }

    /// The bits that an integer or a `bool` always has.
    pub fn bits(&self, function: &Function, value: Value) -> KnownBits {
        Facts::or_default(self.facts[value], function, value).bits
    }

    /// A form that equals the integer `value` in the wrapping arithmetic of its type.
    pub fn affine(&self, function: &Function, value: Value) -> Affine {
        self.forms.get(&value).cloned().unwrap_or_else(|| Affine::of_value(function, value))
    }

    /// A form that equals `value` in exact arithmetic, if it is an integer and that is certain.
    pub fn exact(&self, function: &Function, value: Value) -> Option<Affine> {
        let ty = function.ty(value).as_scalar().filter(|ty| ty.is_int())?;
        let form = self.affine(function, value);
        Interval::of(ty).covers(self.extremes(function, &form)).then_some(form)
    }

    /// The range of `form`, in exact arithmetic.
    pub fn extremes(&self, function: &Function, form: &Affine) -> Interval {
        form.extremes(|value| self.range(function, value))
    }

    /// Takes only these work-items to run along `axis`, from now on. They are among those that
    /// were given, so that all other facts stay true.
    pub fn restrict_items(&mut self, axis: usize, items: Range<u32>) {
        self.items.as_mut().expect("the work-items were given")[axis] = items;
    }

    /// Works out the form of the result of `inst` again, after a rewrite has changed its operands.
    pub fn update(&mut self, function: &Function, inst: &InstData) {
        let &[result] = &inst.results[..] else { return };
        match self.form_of_result(function, inst, result) {
            Some(form) => self.forms.insert(result, form),
            None => self.forms.remove(&result),
        };
    }

    fn form_of_result(
        &self,
        function: &Function,
        inst: &InstData,
        result: Value,
    ) -> Option<Affine> {
        let ty = function.ty(result).as_scalar().filter(|ty| ty.is_int())?;
        let form = match (&inst.op, &inst.operands[..]) {
            (Op::Cast(_), &[x]) if !function.scalar(x).is_int() => return None,
            (Op::Cast(_), &[x]) if ty.size() <= function.scalar(x).size() => {
                self.affine(function, x)
            }
            // The form of a large unsigned constant is negative, which widening would keep.
            (Op::Cast(_), &[x]) if let Some(known) = function.as_int(x) => {
                Affine::constant(known as i64)
            }
            // Widening shows where the operand has wrapped.
            (Op::Cast(_), &[x]) => {
                self.exact(function, x).unwrap_or_else(|| Affine::of_value(function, x))
            }
            _ => {
                let Affine { terms, constant } = Affine::of_operation(function, inst)?;
                terms.iter().try_fold(Affine::constant(constant), |sum, &(value, factor)| {
                    sum.plus(factor, &self.affine(function, value))
                })?
            }
        };
        Some(form.wrapped(ty))
    }
}
