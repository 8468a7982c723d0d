//! Finds data races, and reads of shared memory that nothing wrote.
//!
//! Two accesses by different work-items are ordered only if those are in one group and a barrier
//! lies between. Call the stretch between two barriers of a group a *phase*. Groups run one after
//! another, and in a phase so do work-items. So of all earlier reads of a bit, one is enough to
//! remember: one by an earlier group if there is any, else the first of the latest phase. If any
//! of them races with an access, that one does. The same goes for writes, and for atomics.
//!
//! The lanes of a subgroup take turns within a phase if they meet, so the first reader may come back
//! and write. In such a kernel, one more access of each sort is remembered, by another work-item.
//!
//! Two accesses by one work-item race if they are in different iterations of one `#[parallel]` loop. So
//! its own access takes the place of an earlier one, unless they are such a pair.

use std::collections::TryReserveError;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use trilby_ir::{Name, Scalar, SourceLine, Span};

use super::code::{Code, Position};
use super::memory::{Address, Origin};
use super::parallel::ParallelLoops;
use super::shadow::Shadow;
use super::trap::Trap;
use crate::fault::Location;
use crate::{Cause, Conflict, Fault, Touch};

/// An access that is remembered. In phase 0 there is none.
#[derive(Clone, Copy, Default, PartialEq)]
struct Mark {
    phase: u64,
    item: [u32; 3],
    site: u32,
    /// The moment, by the clock of that work-item's loops.
    moment: u64,
}

const TOUCHES: [Touch; 3] = [Touch::Read, Touch::Write, Touch::Atomic];

/// An origin that several work-items can write.
struct Watched {
    name: Name,
    element_bits: u64,
    /// Whether each group has it anew.
    is_shared: bool,
    /// The marks of each sort of [`Touch`].
    firsts: [Shadow<Mark>; 3],
    /// Those of second work-items.
    seconds: [Shadow<Mark>; 3],
}

/// An access of a work-item to one scalar.
#[derive(Clone, Copy)]
pub(super) struct Event<'a> {
    pub(super) item: [u32; 3],
    pub(super) loops: &'a ParallelLoops,
    /// What [`Sanitizer::site`] gives for the step that makes it.
    pub(super) site: u32,
    pub(super) touch: Touch,
    pub(super) address: Address,
    pub(super) ty: Scalar,
    /// Whether what it does depends on what the scalar held.
    pub(super) needs_value: bool,
}

pub(super) struct Sanitizer<'c> {
    watched: FxHashMap<Origin, Watched>,
    /// The phase in hand. Those of all groups are numbered together.
    phase: u64,
    first_phase_of_group: u64,
    /// Whether the marks of second work-items are needed.
    interleaves: bool,
    findings: Findings<'c>,
}

impl<'c> Sanitizer<'c> {
    pub(super) fn new(code: &'c Code) -> Sanitizer<'c> {
        let (sites, site_numbers, faults, known) = Default::default();
        let findings = Findings { code, sites, site_numbers, faults, known };
        Sanitizer {
            watched: FxHashMap::default(),
            phase: 0,
            first_phase_of_group: 0,
            interleaves: code.interleaves(),
            findings,
        }
    }

    pub(super) fn watch(
        &mut self,
        origin: Origin,
        name: &Name,
        element_size: u64,
        is_shared: bool,
    ) {
        let (name, element_bits) = (name.clone(), element_size * 8);
        let (firsts, seconds) = Default::default();
        self.watched.insert(origin, Watched { name, element_bits, is_shared, firsts, seconds });
    }

    /// A number for a step with the calls that led to it, which is small enough to keep in a mark.
    pub(super) fn site(&mut self, position: &Position) -> u32 {
        let Findings { sites, site_numbers, .. } = &mut self.findings;
        site_numbers.get(position).copied().unwrap_or_else(|| {
            let number = sites.len() as u32;
            sites.push(position.clone());
            site_numbers.insert(position.clone(), number);
            number
        })
    }

    /// A work-item of a kernel with no barriers counts as a group.
    pub(super) fn start_group(&mut self) {
        self.pass_barrier();
        self.first_phase_of_group = self.phase;
    }

    pub(super) fn pass_barrier(&mut self) {
        self.phase += 1;
    }

    pub(super) fn observe(&mut self, event: Event) -> Result<(), Trap> {
        self.check_and_mark(event).map_err(|_| {
            // The error needs some memory too.
            self.watched.clear();
            Trap::ShadowMemory
        })
    }

    fn check_and_mark(&mut self, event: Event) -> Result<(), TryReserveError> {
        let Event { item, touch, address, .. } = event;
        let Some(watched) = self.watched.get_mut(&address.origin) else { return Ok(()) };
        let Watched { name, element_bits, is_shared, firsts, seconds } = watched;
        let (start, width) = address.bits(event.ty);
        let (bits, element) = (start..start + width, start / *element_bits);
        let this_group = self.first_phase_of_group;
        let oldest = if *is_shared { this_group } else { 1 };
        let by_other_group = |mark: &Mark| (oldest..this_group).contains(&mark.phase);
        // A kernel without a context runs no two work-items in a phase, whatever it names.
        let has_peers = self.findings.code.kernel.has_context();
        let is_beside = |mark: &Mark| {
            mark.phase == self.phase
                && ((has_peers && mark.item != item) || event.loops.is_beside(mark.moment))
        };

        let shadows = TOUCHES.into_iter().cycle().zip(firsts.iter().chain(&*seconds));
        for (other, shadow) in shadows {
            if shadow.is_empty() || (other == touch && touch != Touch::Write) {
                continue;
            }
            for (_, mark) in shadow.runs(bits.clone()) {
                if by_other_group(&mark) || is_beside(&mark) {
                    self.findings.race(event, name, element, other, &mark);
                }
            }
        }
        let without = |touch: Touch, bits| {
            let runs = firsts[touch as usize].runs(bits);
            runs.filter_map(|(bits, mark)| (mark.phase < this_group).then_some(bits))
        };
        if *is_shared
            && event.needs_value
            && without(Touch::Write, bits.clone())
                .any(|bits| without(Touch::Atomic, bits).count() > 0)
        {
            self.findings.unwritten(event, name, element);
        }

        let own = Mark { phase: self.phase, item, site: event.site, moment: event.loops.now() };
        let earlier: SmallVec<[_; 2]> = firsts[touch as usize].runs(bits).collect();
        for (bits, mark) in earlier {
            let is_stale = mark.phase != self.phase || mark.moment != own.moment;
            if is_stale && !by_other_group(&mark) && !is_beside(&mark) {
                firsts[touch as usize].set(bits, own)?;
            } else if mark.item != item && self.interleaves {
                seconds[touch as usize].set(bits, own)?;
            }
        }
        Ok(())
    }

    /// Everything that was found, and then the fault that `ended` the launch, as one fault.
    pub(super) fn finish(self, ended: Option<Fault>) -> Option<Fault> {
        let mut faults = self.findings.faults;
        // A read that comes too early for want of a barrier is one mistake, and that is the race.
        let racing: FxHashSet<(Name, SourceLine)> = faults.iter().flat_map(racing_lines).collect();
        faults.retain(|fault| match &fault.cause {
            Cause::Unwritten { origin, .. } => {
                !racing.contains(&(origin.clone(), fault.span.first_line()))
            }
            _ => true,
        });
        let mut faults = faults.into_iter().chain(ended);
        faults.next().map(|first| Fault { others: faults.collect(), ..first })
    }
}

fn racing_lines(fault: &Fault) -> Vec<(Name, SourceLine)> {
    let Cause::Race { origin, other, .. } = &fault.cause else { return Vec::new() };
    [fault.span, other.span].map(|span| (origin.clone(), span.first_line())).into()
}

/// The first case of each mistake.
struct Findings<'c> {
    code: &'c Code,
    sites: Vec<Position>,
    site_numbers: FxHashMap<Position, u32>,
    faults: Vec<Fault>,
    /// The origin and the line of each, and for a race the later of its two lines.
    known: FxHashSet<(Name, SourceLine, Option<SourceLine>)>,
}

impl Findings<'_> {
    fn span(&self, site: u32) -> Span {
        self.code.steps[self.sites[site as usize].next - 1].span.written()
    }

    fn location(&self, site: u32) -> Location {
        self.code.locate(&self.sites[site as usize])
    }

    fn race(&mut self, event: Event, origin: &Name, element: u64, touch: Touch, mark: &Mark) {
        let span = self.span(mark.site);
        let [own, theirs] = [self.span(event.site), span].map(Span::first_line);
        if self.known.insert((origin.clone(), own.min(theirs), Some(own.max(theirs)))) {
            let other = Conflict { touch, span, work_item: mark.item };
            let cause = Cause::Race { origin: origin.clone(), element, touch: event.touch, other };
            let conflict_calls = self.location(mark.site).calls;
            self.faults.push(Fault { conflict_calls, ..self.fault(event, cause) });
        }
    }

    fn unwritten(&mut self, event: Event, origin: &Name, element: u64) {
        if self.known.insert((origin.clone(), self.span(event.site).first_line(), None)) {
            self.faults
                .push(self.fault(event, Cause::Unwritten { origin: origin.clone(), element }));
        }
    }

    fn fault(&self, event: Event, cause: Cause) -> Fault {
        Fault::new(&self.code.kernel, self.location(event.site), cause, event.item)
    }
}
