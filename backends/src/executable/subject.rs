//! A kernel and a device, and the two steps from a launch to its code: analysis, then generation.

use std::sync::{Arc, Mutex};

use trilby_ir::limits;
use trilby_ir::subgroup::LANES;
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::analysis::integers::LaunchFacts;
use trilby_passes::analysis::workload::Workload;
use trilby_passes::explain::Remarks;
use trilby_passes::map::{Machine, Plan, Policy};
use trilby_passes::{Compiled, History, Runner};

use super::{arguments, geometry};
use crate::backend::{Backend, Dispatch};
use crate::key::{Key, Request};
use crate::sync::lock;
use crate::trace::Code;
use crate::{Device, Error, Trace};

/// With fewer work-items, a launch on the host that has nothing to map is too short to be worth estimating.
const MIN_ITEMS: f64 = 4096.0;
/// The least cost of a launch that is mapped, in the unit of a [`Workload`]; or the least elements of a
/// buffer, if data decides how long it takes.
const MIN_MAPPED: f64 = (1 << 16) as f64;

/// The cost of work that is so long that an interrupt cannot wait for its end: some tenths of a second.
const UNINTERRUPTED: f64 = (1u64 << 33) as f64;

/// Which checks the code keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Checking {
    /// Those that the launch cannot prove.
    Unproved,
    /// The same, but none of an index or a sub-range.
    NoBounds,
    /// The kernel is a phase of a mapping, and keeps those that it has been left.
    Inherited,
    /// The code is the kernel before any pass, and the interpreter checks as it goes.
    Source,
}

pub(super) struct Subject {
    pub(super) device: Device,
    pub(super) compiled: Arc<Compiled>,
    pub(super) checking: Checking,
    pub(super) policy: Policy,
    /// Whether a launch on the host may be [interrupted](crate::interrupt).
    pub(super) is_interruptible: bool,
    /// Sentences on the mappings that made it, if it is a phase.
    pub(super) remarks: Remarks,
    /// The kernel in which a mapping was last sought, after its key. A launch at another size mostly proves the same.
    pub(super) proved: Mutex<Option<Arc<(Key, Runner)>>>,
}

/// What follows from a request whose range is not empty.
pub(super) struct Analysed {
    pub(super) range: [u32; 3],
    pub(super) workload: Workload,
    /// That of the general code which suits it best.
    pub(super) key: Key,
    /// How it is run in phases, if it is, and sentences on that.
    pub(super) plan: Option<Plan>,
    pub(super) remarks: Remarks,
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
            Checking::Source | Checking::Inherited => UnprovedChecks::default(),
            _ => self.kept(UnprovedChecks::of(function, Some(facts))),
        };
        let layout = self.backend().layout(compiled, request, range, group);
        let key =
            Key { group, unproved, layout, has_time_limit: request.has_time_limit, known: None };
        let (workload, plan, remarks) = Default::default();
        let mut analysed = Analysed { range, workload, key, plan, remarks };
        let machine = self.machine();
        // A queue is paced by the workload. On the host, it only says whether to map, to specialise, or to
        // have safepoints.
        let is_asked = self.device.has_own_memory() || machine.is_some() || self.is_interruptible;
        if is_asked || analysed.items() >= MIN_ITEMS {
            analysed.workload = compiled.workload(facts, &analysed.key.unproved);
        }
        analysed.key.has_time_limit |= self.needs_safepoints(analysed.workload);
        if let Some(machine) = machine.filter(|_| self.is_worth_mapping(analysed.workload, &shapes))
        {
            (analysed.plan, analysed.remarks) = limits::with_deep_stack(|| {
                self.proved(&analysed.key).map(|proved| proved.1.plan(facts, &machine, self.policy))
            })?;
        }
        Ok(Some(analysed))
    }

    /// The kernel with only the checks that `key` keeps. It needs a deep stack.
    fn proved(&self, key: &Key) -> Result<Arc<(Key, Runner)>, Error> {
        let is_same = |known: &Arc<(Key, _)>| {
            (&known.0.unproved, known.0.group) == (&key.unproved, key.group)
        };
        if let Some(known) = lock(&self.proved).clone().filter(is_same) {
            return Ok(known);
        }
        let runner = self.compiled.for_launch(&key.unproved, key.group, History::Dropped)?;
        Ok(lock(&self.proved).insert(Arc::new((key.clone(), runner))).clone())
    }

    /// Whether an interrupt has to be noticed inside a work-item. Otherwise that is done between the shares of
    /// threads, each of which is a few percent of the range, and at least a gang.
    fn needs_safepoints(&self, Workload { per_item, items, is_bounded }: Workload) -> bool {
        let share = (items / 32.0).clamp(16.0, 65536.0);
        self.is_interruptible
            && !self.device.has_own_memory()
            && (!is_bounded || per_item * share > UNINTERRUPTED)
    }

    /// What its launches are mapped to, if they may be. A forced mapping needs no real machine.
    fn machine(&self) -> Option<Machine> {
        (self.compiled.may_be_mapped() && self.checking != Checking::Source).then_some(())?;
        match self.policy {
            Policy::Off => None,
            Policy::Auto => self.backend().machine(),
            _ => self.backend().machine().or(Some(Machine::GPU)),
        }
    }

    /// Whether a launch may take so long that the search for a mapping is short beside it.
    fn is_worth_mapping(&self, workload: Workload, shapes: &[&[u32]]) -> bool {
        let is_large =
            |shape: &&[u32]| shape.iter().map(|&it| f64::from(it)).product::<f64>() >= MIN_MAPPED;
        // A thread of a GPU takes as long alone as it does in company.
        let company = if self.device.has_own_memory() { f64::from(LANES) } else { 1.0 };
        self.policy != Policy::Auto
            || workload.per_item * workload.items.max(company) >= MIN_MAPPED
            || (!workload.is_bounded && shapes.iter().any(is_large))
    }

    /// The trace of `code`, which was made for a launch.
    pub(super) fn trace(
        &self,
        launch: &Analysed,
        specialised_from: Option<u32>,
        code: Box<dyn Code>,
    ) -> Trace {
        let (device, range) = (self.device.info().clone(), launch.range);
        let mapping = [&self.remarks[..], &launch.remarks].concat();
        Trace { device, range, specialised_from, code, threads: range, mapping }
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
