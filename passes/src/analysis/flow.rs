//! Where values meet: the results of a branch, and what a loop carries.

use trilby_ir::{Function, InstData, Loop, Region, Value};

/// `to` may hold what `from` held.
pub(crate) struct Merge {
    pub(crate) from: Value,
    pub(crate) to: Value,
    /// The region that yields `from`, if one does.
    pub(crate) leaving: Option<Region>,
}

/// Every merge that `inst` makes. A loop's result is taken to come from its parameter.
pub(crate) fn merges(function: &Function, inst: &InstData) -> Vec<Merge> {
    let mut merges = Vec::new();
    let mut add = |from: &[Value], to: &[Value], leaving| {
        merges.extend(from.iter().zip(to).map(|(&from, &to)| Merge { from, to, leaving }));
    };
    if let Some(Loop { last, carried, .. }) = function.as_loop(inst) {
        add(&carried.entry, &carried.params, None);
        add(&carried.next, &carried.params, Some(last));
        add(&carried.params, &carried.results, None);
    } else {
        for arm in inst.op.regions() {
            add(&function[arm].yields, &inst.results, Some(arm));
        }
    }
    merges
}
