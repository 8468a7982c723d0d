//! Replaces values by others.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Function, Region, Value};

/// The values that replace others. It applies once: a replacement is not replaced again.
#[derive(Default)]
pub struct Substitution(SecondaryMap<Value, PackedOption<Value>>);

impl Substitution {
    /// Uses `new` wherever `old` is met from now on.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.0[old] = new.into();
    }

    /// Replaces each of `old` by its partner in `new`, which inherits its name.
    pub fn replace(&mut self, function: &mut Function, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            function.suggest_name(new, function.name(old).cloned());
            self.insert(old, new);
        }
    }

    /// What stands for `value`: itself, if nothing replaces it.
    pub fn get(&self, value: Value) -> Value {
        self.0[value].expand().unwrap_or(value)
    }

    /// Updates each operand and each yield inside `region`.
    pub fn apply_within(&self, function: &mut Function, region: Region) {
        self.apply_from(function, region, 0);
        self.apply(&mut function[region].yields);
    }

    /// Updates the instructions of `region` from position `start` on, and all inside them.
    pub(crate) fn apply_from(&self, function: &mut Function, region: Region, start: usize) {
        for position in start..function[region].insts.len() {
            let inst = function[region].insts[position];
            self.apply(&mut function[inst].operands);
            function[inst].op.regions().into_iter().for_each(|it| self.apply_within(function, it));
        }
    }

    /// Updates each of `values`.
    pub fn apply(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.get(*value));
    }
}
