//! Data and control dependence, and the backward slices that follow them.

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Control, Def, Function, Inst, Region, Value, Values};

use super::flow;

/// What each value and each instruction of a function depends on.
pub(crate) struct Dependences<'f> {
    function: &'f Function,
    /// The instruction that holds each region, and the one round each instruction.
    owners: FxHashMap<Region, Inst>,
    parents: FxHashMap<Inst, Inst>,
    /// What may flow into each result of a branch or a loop, and each carried value.
    merges: FxHashMap<Value, Values>,
    /// What writes each private array.
    writers: FxHashMap<Value, Vec<Inst>>,
}

/// Which dependences a slice follows.
pub(crate) trait Criterion {
    /// Whether to go on to what `value` depends on. The value itself is in the slice anyway.
    fn follows(&self, _value: Value) -> bool {
        true
    }

    /// Whether to go on to what decides the course of a branch or a loop.
    fn follows_control(&self, control: Inst) -> bool;

    /// Other values that belong in the slice if `value` does.
    fn companions(&self, _value: Value) -> &[Value] {
        &[]
    }
}

/// All that some values depend on.
#[derive(Default)]
pub(crate) struct Slice {
    pub(crate) values: FxHashSet<Value>,
    /// The branches and loops whose course matters to them.
    pub(crate) controls: FxHashSet<Inst>,
}

impl<'f> Dependences<'f> {
    /// For a function that has no calls or views left.
    pub(crate) fn of(function: &'f Function) -> Dependences<'f> {
        let (owners, parents, merges, writers) = Default::default();
        let mut all = Dependences { function, owners, parents, merges, writers };
        for inst in function.walk(function.body()) {
            let data = &function[inst];
            for region in data.op.regions() {
                all.owners.insert(region, inst);
                all.parents.extend(function[region].insts.iter().map(|&inner| (inner, inst)));
            }
            for merge in flow::merges(function, data) {
                all.merges.entry(merge.to).or_default().push(merge.from);
            }
            if let Some(array) = data.written_base().filter(|&base| function.is_private(base)) {
                all.writers.entry(array).or_default().push(inst);
            }
        }
        all
    }

    /// The instruction that gives `value`, or whose region has it as a parameter.
    fn definer(&self, value: Value) -> Option<Inst> {
        match *self.function.def(value) {
            Def::Result(inst) => Some(inst),
            Def::Param(region) => self.owners.get(&region).copied(),
            Def::Constant(_) | Def::Table(_) => None,
        }
    }

    /// Whether `inst` is `outer`, or lies in one of its regions.
    pub(crate) fn is_within(&self, inst: Inst, outer: Inst) -> bool {
        std::iter::successors(Some(inst), |inner| self.parents.get(inner).copied())
            .any(|around| around == outer)
    }

    /// Whether `value` is defined by `outer`, or inside it.
    pub(crate) fn is_defined_within(&self, value: Value, outer: Inst) -> bool {
        self.definer(value).is_some_and(|inst| self.is_within(inst, outer))
    }

    /// The backward slice of `values`, and of the course of `controls`.
    pub(crate) fn slice(
        &self,
        values: impl IntoIterator<Item = Value>,
        controls: impl IntoIterator<Item = Inst>,
        criterion: &impl Criterion,
    ) -> Slice {
        let (function, mut slice) = (self.function, Slice::default());
        let (mut values, mut controls) = (Vec::from_iter(values), Vec::from_iter(controls));
        loop {
            while let Some(control) = controls.pop() {
                if criterion.follows_control(control) && slice.controls.insert(control) {
                    values.extend(function[control].own_operands());
                    values.extend(function.as_loop(&function[control]).map(|whole| whole.stop));
                    controls.extend(self.parents.get(&control));
                }
            }
            let Some(value) = values.pop() else { return slice };
            if !slice.values.insert(value) || !criterion.follows(value) {
                continue;
            }
            values.extend(criterion.companions(value));
            for writer in self.writers.get(&value).into_iter().flatten() {
                values.extend(&function[*writer].operands);
                controls.extend(self.parents.get(writer));
            }
            let Some(definer) = self.definer(value) else { continue };
            match (self.merges.get(&value), function.as_control(&function[definer])) {
                (Some(sources), _) => values.extend(sources),
                // A counter comes from its range.
                (None, Some(Control::For(_) | Control::Parallel(_)) | None) => {
                    values.extend(function[definer].own_operands())
                }
                (None, Some(_)) => {}
            }
            controls.extend((!function[definer].op.regions().is_empty()).then_some(definer));
        }
    }
}
