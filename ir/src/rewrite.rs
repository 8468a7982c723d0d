//! Rewrites a function in place, one instruction at a time.

use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::{Cursor, Function, Inst, Region, Value, Values};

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

    /// Updates each of `values`.
    pub fn apply(&self, values: &mut [Value]) {
        values.iter_mut().for_each(|value| *value = self.get(*value));
    }
}

/// Shows `visit` each instruction in order, with its operands up to date and the cursor just
/// before it.
///
/// If `visit` gives values, they replace the instruction's results and it is dropped. Otherwise
/// it stays, as `visit` left it, and its regions are visited next. What `visit` emits is not visited.
pub fn rewrite(
    function: &mut Function,
    mut visit: impl FnMut(&mut Cursor, Inst) -> Option<Values>,
) {
    let body = function.body();
    rewrite_region(&mut Cursor::new(function), body, &mut Substitution::default(), &mut visit);
}

fn rewrite_region(
    cursor: &mut Cursor,
    region: Region,
    replaced: &mut Substitution,
    visit: &mut dyn FnMut(&mut Cursor, Inst) -> Option<Values>,
) {
    cursor.within(region, |cursor| {
        for inst in cursor.take_insts() {
            replaced.apply(&mut cursor[inst].operands);
            cursor.span = cursor[inst].span;
            if let Some(values) = visit(cursor, inst) {
                let results = cursor[inst].results.clone();
                replaced.replace(cursor, &results, &values);
                continue;
            }
            for inner in cursor[inst].op.regions() {
                rewrite_region(cursor, inner, replaced, visit);
            }
            cursor.keep(inst);
        }
        replaced.apply(&mut cursor[region].yields);
    });
}
