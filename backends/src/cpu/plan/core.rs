//! A kernel in the core, with the facts that its versions share.

use std::sync::{Arc, OnceLock};

use trilby_ir::Function;
use trilby_passes::Runner;
use trilby_passes::analysis::integers::{Given, Integers};
use trilby_passes::reshape::Known;

pub(in crate::cpu) struct Core {
    pub(in crate::cpu) runner: Runner,
    /// The shape of each buffer, if the code is specialised.
    pub(super) shapes: Option<Vec<Vec<u32>>>,
    /// And its range, before any interchange.
    pub(super) range: Option<[u32; 3]>,
    integers: OnceLock<Integers>,
}

impl Core {
    pub(super) fn new(runner: Runner, known: Option<&Known>) -> Arc<Core> {
        let shapes = known.map(|known| known.shapes.clone());
        Arc::new(Core {
            runner,
            shapes,
            range: known.map(|known| known.range),
            integers: OnceLock::new(),
        })
    }

    /// The same kernel in another form.
    pub(super) fn reshaped(&self, runner: Runner) -> Arc<Core> {
        Arc::new(Core {
            runner,
            shapes: self.shapes.clone(),
            range: self.range,
            integers: OnceLock::new(),
        })
    }

    pub(in crate::cpu) fn function(&self) -> &Function {
        self.runner.function()
    }

    pub(super) fn integers(&self) -> &Integers {
        self.integers.get_or_init(|| Integers::of(self.function(), Given::Nothing))
    }
}
