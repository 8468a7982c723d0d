//! Where values meet: the results of a branch, and what a loop carries.

use trilby_ir::{Function, InstData, Op, Region, Value};

/// `to` may hold what `from` held.
pub(crate) struct Merge {
    pub(crate) from: Value,
    pub(crate) to: Value,
    /// The region that yields `from`, if one does.
    pub(crate) leaving: Option<Region>,
}

/// The parts of a `For` or a `While` that concern its carried values. Each is as long as its results.
pub(crate) struct Carried<'f> {
    /// What they start as.
    pub(crate) entry: &'f [Value],
    /// What a turn sees.
    pub(crate) params: &'f [Value],
    /// What a turn leaves.
    pub(crate) next: &'f [Value],
    /// The region that has `params`.
    pub(crate) first: Region,
    /// The region that yields `next`.
    pub(crate) last: Region,
    /// Whether to leave the loop.
    pub(crate) stop: Value,
}

impl<'f> Carried<'f> {
    /// The parts of `inst`, if it is a sequential loop.
    pub(crate) fn of(function: &'f Function, inst: &'f InstData) -> Option<Carried<'f>> {
        let (first, last) = match inst.op {
            Op::For { body, .. } => (body, body),
            Op::While { header, body } => (header, body),
            _ => return None,
        };
        // Carried values come last in every list.
        let tail = |values: &'f [Value]| &values[values.len() - inst.results.len()..];
        let (params, next) = (tail(&function[first].params), tail(&function[last].yields));
        Some(Carried {
            entry: tail(&inst.operands),
            params,
            next,
            first,
            last,
            stop: function[first].yields[0],
        })
    }
}

/// Every merge that `inst` makes. A loop's result is taken to come from its parameter.
pub(crate) fn merges(function: &Function, inst: &InstData) -> Vec<Merge> {
    let mut merges = Vec::new();
    let mut add = |from: &[Value], to: &[Value], leaving| {
        merges.extend(from.iter().zip(to).map(|(&from, &to)| Merge { from, to, leaving }));
    };
    if let Some(carried) = Carried::of(function, inst) {
        add(carried.entry, carried.params, None);
        add(carried.next, carried.params, Some(carried.last));
        add(carried.params, &inst.results, None);
    } else {
        for arm in inst.op.regions() {
            add(&function[arm].yields, &inst.results, Some(arm));
        }
    }
    merges
}
