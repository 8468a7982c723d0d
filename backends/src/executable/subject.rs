//! A kernel and a device, and the two steps from a launch to its code: analysis, then generation.

use std::sync::Arc;

use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::analysis::integers::LaunchFacts;
use trilby_passes::analysis::workload::Workload;
use trilby_passes::{Compiled, History, Runner};

use super::specialisation::MIN_ITEMS;
use super::{arguments, geometry};
use crate::backend::{Backend, Dispatch};
use crate::key::{Key, Request};
use crate::trace::Code;
use crate::{Device, Error};

/// Which checks the code keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checking {
    /// Those that the launch cannot prove.
    Unproved,
    /// The same, but none of an index or a sub-range.
    NoBounds,
    /// The code is the kernel before any pass, and the interpreter checks as it goes.
    Source,
}

pub(super) struct Subject {
    pub(super) device: Device,
    pub(super) compiled: Arc<Compiled>,
    pub(super) checking: Checking,
}

/// What follows from a request whose range is not empty.
pub(super) struct Analysed {
    pub(super) range: [u32; 3],
    pub(super) workload: Workload,
    /// That of the general code which suits it best.
    pub(super) key: Key,
}

impl Analysed {
    pub(super) fn items(&self) -> f64 {
        self.range.map(f64::from).iter().product()
    }
}

impl Subject {
    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.device.backend
    }

    /// Checks all of `request` but its buffers, and proves what it can.
    pub(super) fn analyse(&self, request: &Request) -> Result<Option<Analysed>, Error> {
        let (compiled, function) = (&*self.compiled, &self.compiled.kernel().function);
        arguments::check_scalars(compiled.kernel(), &request.scalars)?;
        let range = geometry::range(compiled, request)?;
        let group = geometry::group(self.device.info(), compiled, request.group, range)?;
        if range.contains(&0) {
            return Ok(None);
        }
        let shapes: Vec<_> = request.buffers.iter().map(|buffer| &*buffer.shape).collect();
        let facts = LaunchFacts { range, group, scalars: &request.scalars, shapes: &shapes };
        let unproved = match self.checking {
            Checking::Source => UnprovedChecks::default(),
            _ => self.kept(UnprovedChecks::of(function, Some(facts))),
        };
        let layout = self.backend().layout(compiled, request, range, group);
        let key =
            Key { group, unproved, layout, has_time_limit: request.has_time_limit, known: None };
        let mut analysed = Analysed { range, workload: Workload::default(), key };
        // A queue is paced by the workload. On the host, it only says whether to specialise.
        if self.device.has_own_memory() || analysed.items() >= MIN_ITEMS {
            analysed.workload = compiled.workload(facts);
        }
        Ok(Some(analysed))
    }

    /// The checks of the code that is safe for any launch.
    pub(super) fn all_checks(&self) -> UnprovedChecks {
        self.kept(UnprovedChecks::all(&self.compiled.kernel().function))
    }

    fn kept(&self, mut unproved: UnprovedChecks) -> UnprovedChecks {
        if self.checking == Checking::NoBounds {
            unproved.trust_bounds(&self.compiled.kernel().function);
        }
        unproved
    }

    /// It needs a deep stack.
    pub(super) fn generate(
        &self,
        key: &Key,
        history: History,
        trial: Option<&Dispatch>,
    ) -> Result<Box<dyn Code>, Error> {
        let runner = if self.checking == Checking::Source {
            let mut source = self.compiled.source().clone();
            source.options.group = key.group;
            Runner::new(source, history)
        } else {
            self.compiled.for_launch(&key.unproved, key.group, history)?
        };
        self.backend().generate(runner, key, trial)
    }
}
