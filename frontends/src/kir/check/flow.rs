//! Which variables have been given a value, on the paths that reach a point.

use std::collections::BTreeMap;
use std::ops::Range;

/// Each local that may have no value at the cursor, and whether it has none on every path. There is
/// no map if control cannot reach the cursor.
#[derive(Clone)]
pub(super) struct Flow(Option<BTreeMap<usize, bool>>);

impl Flow {
    pub(super) const START: Flow = Flow(Some(BTreeMap::new()));
    pub(super) const UNREACHABLE: Flow = Flow(None);

    pub(super) fn is_reached(&self) -> bool {
        self.0.is_some()
    }

    /// Adds the paths of `other`.
    pub(super) fn join(&mut self, other: Flow) {
        let Some(theirs) = other.0 else { return };
        let Some(ours) = &mut self.0 else { return self.0 = Some(theirs) };
        ours.iter_mut().for_each(|(local, always)| *always &= theirs.get(local) == Some(&true));
        theirs.into_keys().for_each(|local| _ = ours.entry(local).or_insert(false));
    }

    /// Adds locals that have no value. Gives how many may now have none.
    pub(super) fn declare(&mut self, locals: Range<usize>) -> usize {
        let Some(unassigned) = &mut self.0 else { return 0 };
        unassigned.extend(locals.map(|local| (local, true)));
        unassigned.len()
    }

    pub(super) fn assign(&mut self, local: usize) {
        self.0.as_mut().map(|unassigned| unassigned.remove(&local));
    }

    /// Drops the locals from `first` on, whose block has ended.
    pub(super) fn forget(&mut self, first: usize) {
        self.0.as_mut().map(|unassigned| unassigned.split_off(&first));
    }

    /// Whether some path gives `local` no value.
    pub(super) fn may_lack(&self, local: usize) -> bool {
        self.0.as_ref().is_some_and(|unassigned| unassigned.contains_key(&local))
    }

    /// Whether some path gives `local` a value.
    pub(super) fn may_have(&self, local: usize) -> bool {
        self.0.as_ref().is_some_and(|unassigned| unassigned.get(&local) != Some(&true))
    }

    /// The locals that had no value at `earlier`, and may have one here.
    pub(super) fn assigned_since(&self, earlier: &Flow) -> Vec<usize> {
        let locals = earlier.0.iter().flat_map(BTreeMap::keys).copied();
        locals.filter(|&local| !earlier.may_have(local) && self.may_have(local)).collect()
    }
}
