//! The one cache of code: it chooses the code for a launch, and makes it if there is none yet.
//!
//! The lock guards only lists. Proofs and compilations happen outside it, so a launch whose code
//! is ready never waits for another's.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use trilby_ir::limits;
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::map::Mapping;

use super::phases::Phases;
use super::specialisation::{Steadiness, launches_to_earn, serves};
use super::subject::{Analysed, Subject};
use super::{Executable, history};
use crate::backend::{Dispatch, Program};
use crate::key::{Key, Request};
use crate::sync::lock;
use crate::{Error, Launch, Trace};

/// Past this many sets of checks for one group, a launch takes any that is safe for it.
const CHECK_SETS: usize = 4;
/// How many launches are remembered, so that one like them needs no proof.
const RECENT: usize = 8;
/// How many kinds of launch get code for their sizes, and how many others may be earning it.
const SPECIALISED: usize = 8;
/// How many mappings are kept.
const MAPPINGS: usize = 16;

/// The work of making an executable's code so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Compilation {
    /// How many codes were made.
    pub codes: usize,
    /// The time that they took.
    pub time: Duration,
}

impl Compilation {
    fn plus(self, other: Compilation) -> Compilation {
        Compilation { codes: self.codes + other.codes, time: self.time + other.time }
    }
}

#[derive(Default)]
pub(super) struct Cache {
    state: Mutex<State>,
    /// Whether to keep a [`Trace`] of each code that is made.
    pub(super) traces: bool,
}

#[derive(Default)]
struct State {
    /// The latest is first. A launch with an empty range has no choice.
    recent: VecDeque<(Request, Option<Arc<Choice>>)>,
    /// The codes that serve any sizes.
    general: Vec<Arc<Entry>>,
    specialised: Vec<Arc<Entry>>,
    /// Specialised codes that their launches have not yet earned. The latest is last.
    warming: VecDeque<Arc<Entry>>,
    /// The phases of each mapping, after the key of the kernel that they come from. The latest is last.
    mapped: VecDeque<(Key, Mapping, Arc<Phases>)>,
    steadiness: Steadiness,
    compilation: Compilation,
    traces: Vec<Trace>,
}

/// A place for one code.
struct Entry {
    key: Key,
    program: OnceLock<Arc<dyn Program>>,
    /// Held while it is made, so that it is made once.
    making: Mutex<()>,
    launches: AtomicU32,
}

impl Entry {
    fn new(key: Key) -> Arc<Entry> {
        let (program, making, launches) = Default::default();
        Arc::new(Entry { key, program, making, launches })
    }
}

/// The codes that all launches like one request may run.
pub(super) struct Choice {
    pub(super) analysed: Analysed,
    general: Arc<Entry>,
    /// The code for their sizes, and the launch that earns it.
    specialised: Option<(Arc<Entry>, u32)>,
    /// The phases of their plan, once it is known whether the device can run those.
    phases: OnceLock<Option<Arc<Phases>>>,
}

/// What a use of a [`Choice`] does towards earning specialised code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// Nothing, but it gets what the next launch will.
    Preparation,
    Launch,
    /// As much as this many launches.
    Recording(u32),
}

impl Cache {
    pub(super) fn compilation(&self) -> Compilation {
        let state = lock(&self.state);
        state.phases().map(Executable::compilation).fold(state.compilation, Compilation::plus)
    }

    pub(super) fn take_traces(&self) -> Vec<Trace> {
        if !self.traces {
            return Vec::new();
        }
        let state = &mut *lock(&self.state);
        let own = std::mem::take(&mut state.traces);
        own.into_iter().chain(state.phases().flat_map(Executable::take_traces)).collect()
    }

    /// The phases of `choice`, unless it has no plan or they pass a limit of the device. The first
    /// launch finds that out with `prepare`.
    pub(super) fn phases(
        &self,
        subject: &Subject,
        choice: &Choice,
        prepare: impl FnOnce(&Phases) -> Result<(), Error>,
    ) -> Result<Option<Arc<Phases>>, Error> {
        let (Analysed { key, plan: Some(plan), .. }, None) =
            (&choice.analysed, choice.phases.get())
        else {
            return Ok(choice.phases.get().cloned().flatten());
        };
        let is_same = |(other, mapping, _): &&(Key, Mapping, _)| {
            (&other.unproved, other.group, mapping) == (&key.unproved, key.group, &plan.mapping)
        };
        let known = lock(&self.state).mapped.iter().find(is_same).map(|it| it.2.clone());
        let phases = match known {
            Some(phases) => phases,
            None => {
                let make = || Phases::new(subject, &choice.analysed, plan, self.traces);
                let phases = Arc::new(limits::with_deep_stack(make)?);
                lock(&self.state).remember((key.clone(), plan.mapping.clone(), phases.clone()));
                phases
            }
        };
        let usable = match prepare(&phases) {
            Err(Error::Limit(_)) => None,
            prepared => prepared.map(|()| Some(phases))?,
        };
        Ok(choice.phases.get_or_init(|| usable).clone())
    }

    /// The buffers of `launch` have been checked. There is no choice if its range is empty.
    pub(super) fn choose(
        &self,
        subject: &Subject,
        launch: &Launch,
    ) -> Result<Option<Arc<Choice>>, Error> {
        let (floats_matter, alignment) =
            (subject.compiled.range().is_some(), subject.backend().alignment());
        let is_like =
            |(request, _): &&(Request, _)| request.is_like(launch, floats_matter, alignment);
        if let Some((_, choice)) = lock(&self.state).recent.iter().find(is_like) {
            return Ok(choice.clone());
        }
        let request = Request::of(launch);
        let analysed = subject.analyse(&request)?;
        let state = &mut *lock(&self.state);
        let choice = analysed.map(|analysed| Arc::new(state.choice(subject, &request, analysed)));
        state.recent.truncate(RECENT - 1);
        state.recent.push_front((request, choice.clone()));
        Ok(choice)
    }

    /// The code that `dispatch` is to run.
    pub(super) fn program(
        &self,
        subject: &Subject,
        choice: &Choice,
        dispatch: &Dispatch,
        occasion: Occasion,
    ) -> Result<Arc<dyn Program>, Error> {
        let general = || self.load(subject, &choice.general, &choice.analysed, None, None);
        let Some((entry, needed)) = &choice.specialised else { return general() };
        if let Some(program) = entry.program.get() {
            return Ok(program.clone());
        }
        let weight = match occasion {
            Occasion::Preparation => 0,
            Occasion::Launch => 1,
            Occasion::Recording(launches) => launches,
        };
        let before = entry.launches.update(Relaxed, Relaxed, |count| count.saturating_add(weight));
        if before.saturating_add(weight.max(1)) < *needed || !lock(&self.state).admit(entry) {
            return general();
        }
        // What the buffers hold while launches are recorded is not what they will run on.
        let trial = (!matches!(occasion, Occasion::Recording(_))).then_some(dispatch);
        match self.load(subject, entry, &choice.analysed, Some(*needed), trial) {
            // Specialised code may pass a limit that the general code does not.
            Err(Error::Limit(_)) => {
                let program = general()?;
                Ok(entry.program.get_or_init(|| program).clone())
            }
            loaded => loaded,
        }
    }

    fn load(
        &self,
        subject: &Subject,
        entry: &Entry,
        launch: &Analysed,
        specialised_from: Option<u32>,
        trial: Option<&Dispatch>,
    ) -> Result<Arc<dyn Program>, Error> {
        let _making = entry.program.get().is_none().then(|| lock(&entry.making));
        if let Some(program) = entry.program.get() {
            return Ok(program.clone());
        }
        let (start, history, range) = (Instant::now(), history(self.traces), launch.range);
        let (code, program) = limits::with_deep_stack(|| {
            let code = subject.generate(&entry.key, history, trial)?;
            subject.backend().load(&*code).map(|program| (code, program))
        })?;
        let (time, device) = (start.elapsed(), subject.device.info());
        ::log::info!(
            "`{}`: made {} code for {device} in {time:.1?}, with {} unproved checks, for a range of {range:?}",
            subject.compiled.kernel().name(),
            if entry.key.known.is_some() { "specialised" } else { "general" },
            entry.key.unproved.count()
        );
        let state = &mut *lock(&self.state);
        state.compilation = state.compilation.plus(Compilation { codes: 1, time });
        state.traces.extend(self.traces.then(|| subject.trace(launch, specialised_from, code)));
        Ok(entry.program.get_or_init(|| program).clone())
    }
}

impl State {
    fn phases(&self) -> impl Iterator<Item = &Executable> {
        self.mapped.iter().flat_map(|mapped| &mapped.2.0)
    }

    fn remember(&mut self, mapped: (Key, Mapping, Arc<Phases>)) {
        let is_full = self.mapped.len() == MAPPINGS;
        if let Some((.., oldest)) = self.mapped.pop_front_if(|_| is_full) {
            let made = oldest.0.iter().map(Executable::compilation);
            self.compilation = made.fold(self.compilation, Compilation::plus);
        }
        self.mapped.push_back(mapped);
    }

    fn choice(&mut self, subject: &Subject, request: &Request, analysed: Analysed) -> Choice {
        let key = Key { unproved: self.checks_for(subject, &analysed.key), ..analysed.key.clone() };
        let general = match self.general.iter().find(|entry| entry.key == key) {
            Some(entry) => entry.clone(),
            None => self.general.push_mut(Entry::new(key.clone())).clone(),
        };
        let needed = launches_to_earn(subject.backend().specialisation(), &analysed);
        let specialised = needed.map(|needed| (self.specialised_for(request, &analysed), needed));
        Choice { analysed, general, specialised, phases: OnceLock::new() }
    }

    /// The checks that `wanted` keeps, unless its group has enough sets of them. Then it is the
    /// least set that is safe, or else every check.
    fn checks_for(&self, subject: &Subject, wanted: &Key) -> UnprovedChecks {
        let mut sets: Vec<&UnprovedChecks> = Vec::new();
        for entry in self.general.iter().filter(|entry| entry.key.group == wanted.group) {
            if !sets.contains(&&entry.key.unproved) {
                sets.push(&entry.key.unproved);
            }
        }
        if sets.len() < CHECK_SETS {
            return wanted.unproved.clone();
        }
        let safe = sets.into_iter().filter(|set| set.covers(&wanted.unproved));
        safe.min_by_key(|set| set.count()).cloned().unwrap_or_else(|| subject.all_checks())
    }

    fn specialised_for(&mut self, request: &Request, analysed: &Analysed) -> Arc<Entry> {
        let mut entries = self.specialised.iter().chain(&self.warming);
        if let Some(entry) = entries.find(|entry| serves(&entry.key, request, analysed)) {
            return entry.clone();
        }
        let known = self.steadiness.known(request, analysed);
        if self.warming.len() == SPECIALISED {
            self.warming.pop_front();
        }
        self.warming
            .push_back_mut(Entry::new(Key { known: Some(known), ..analysed.key.clone() }))
            .clone()
    }

    /// Whether `entry`, which has been earned, may have its code.
    fn admit(&mut self, entry: &Arc<Entry>) -> bool {
        let is_entry = |other: &Arc<Entry>| Arc::ptr_eq(other, entry);
        if self.specialised.len() < SPECIALISED && !self.specialised.iter().any(is_entry) {
            self.warming.retain(|other| !is_entry(other));
            self.specialised.push(entry.clone());
        }
        self.specialised.iter().any(is_entry)
    }
}
