//! Estimates the work of one kernel's launches, on the code as each has narrowed it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use trilby_ir::{Function, limits};

use crate::analysis::integers::{LaunchFacts, Words};
use crate::analysis::workload::{Workload, WorkloadModel};
use crate::transform::words;

/// It keeps its models, since a launch mostly narrows what the one before it did.
#[derive(Default)]
pub(crate) struct Estimator {
    plain: OnceLock<WorkloadModel>,
    latest: Mutex<Option<Arc<Narrowed>>>,
}

struct Narrowed {
    words: Words,
    function: Function,
    model: WorkloadModel,
}

impl Estimator {
    /// `function` is the same in each call, and `words` is true of it in `launch`.
    pub(crate) fn estimate(
        &self,
        function: &Function,
        launch: LaunchFacts,
        words: &Words,
    ) -> Workload {
        if words.operations.is_empty() {
            let model = || limits::with_deep_stack(|| WorkloadModel::of(function));
            return self.plain.get_or_init(model).workload(function, launch);
        }
        let latest = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let known = latest().clone().filter(|known| known.words == *words);
        let narrowed = known.unwrap_or_else(|| {
            let made = Arc::new(limits::with_deep_stack(|| Narrowed::of(function, words)));
            latest().insert(made).clone()
        });
        narrowed.model.workload(&narrowed.function, launch)
    }
}

impl Narrowed {
    fn of(function: &Function, words: &Words) -> Narrowed {
        let mut function = function.clone();
        words::narrow(&mut function, words);
        Narrowed { words: words.clone(), model: WorkloadModel::of(&function), function }
    }
}
