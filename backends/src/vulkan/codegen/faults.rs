//! Checks and prints, which write to the log.
//!
//! A check does not branch. The work-item keeps its first failure in variables, runs on with the
//! check's stand-in, and reports at its next barrier or at its end.

use naga::{AddressSpace, AtomicFunction, Barrier, BinaryOperator as Binary, Statement, TypeInner};
use smallvec::smallvec;
use trilby_ir::{Builtin, Check, Inst, InstData};

use super::builder::{Term, U32};
use super::emitter::Emitter;
use super::interface::Resource;
use super::loops::Escape;
use super::places::Cell;
use crate::vulkan::log::{CHECK_OPERANDS, FAULT_RANK, List};

/// The state of a work-item that has nothing more to report, and is only to finish.
const ABANDONED: u32 = u32::MAX;
/// Turns of steering loops between votes. It is a power of two.
const VOTE_PERIOD: u64 = 64;
/// Turns of watching loops between looks at the log. It is a power of two.
const WATCH_PERIOD: u64 = 1024;

/// The variables of a kernel that has checks.
#[derive(Clone, Copy)]
pub(super) struct FaultState {
    /// 0, or one more than the site that failed first, or [`ABANDONED`].
    state: Term,
    /// The low and the high word of each operand of that check.
    operands: [[Term; 2]; CHECK_OPERANDS as usize],
    watched_turns: Term,
    vote: Option<Vote>,
}

#[derive(Clone, Copy)]
struct Vote {
    /// A shared word, which any faulted work-item sets.
    ballot: Term,
    /// These two are the same throughout the group.
    turns: Term,
    carried: Term,
}

impl Emitter<'_> {
    pub(super) fn prepare_for_faults(&mut self) {
        if !self.loops.checks {
            return;
        }
        let vote = self.loops.votes().then(|| self.prepare_vote());
        let mut variable = |name| self.variable(Some(name), U32);
        self.faults = Some(FaultState {
            state: variable("fault"),
            operands: std::array::from_fn(|_| ["fault_low", "fault_high"].map(&mut variable)),
            watched_turns: variable("watched_turns"),
            vote,
        });
    }

    fn prepare_vote(&mut self) -> Vote {
        let ty = self.ty(TypeInner::Atomic(U32));
        let ballot = Term { expr: self.global("ballot", AddressSpace::WorkGroup, ty).1, ty: U32 };
        self.interface.shared.push((4, 4));
        self.store_word(ballot, 0);
        self.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
        let turns = self.variable(Some("steered_turns"), U32);
        Vote { ballot, turns, carried: self.variable(Some("group_faulted"), naga::Scalar::BOOL) }
    }

    fn fault_state(&self) -> FaultState {
        self.faults.expect("the kernel has checks")
    }

    fn store_word(&mut self, pointer: Term, value: u32) {
        let value = self.word(value);
        self.store(pointer, value);
    }

    pub(super) fn has_faulted(&mut self) -> Term {
        let state = self.builder.load(self.fault_state().state);
        self.binary_with(Binary::NotEqual, state, 0)
    }

    /// Whether any lane of the hardware's subgroup has faulted. If so, all count as faulted: what the
    /// others would go on to report may be its effect.
    pub(super) fn share_fault(&mut self) -> Term {
        let (state, faulted) = (self.fault_state().state, self.has_faulted());
        let any = self.any(faulted);
        let infected = self.binary(Binary::NotEqual, any, faulted);
        self.when(infected, |this| this.store_word(state, ABANDONED));
        any
    }

    pub(super) fn check(&mut self, inst: Inst, data: &InstData, check: &Check) {
        let FaultState { state, operands: kept, .. } = self.fault_state();
        let operands = self.get_all(&data.operands);
        let holds = self.condition(check, &operands);
        let faulted = self.has_faulted();
        let not_first = self.binary(Binary::InclusiveOr, holds, faulted);
        let mut updates = vec![(state, self.builder.word(self.core.log.sites.number(inst) + 1))];
        if !matches!(check, Check::Divisor | Check::Assert(_)) {
            for (&operand, variables) in operands.iter().zip(kept) {
                updates.extend(variables.into_iter().zip(self.split(operand)));
            }
        }
        for (variable, new) in updates {
            let old = self.load(variable);
            let chosen = self.select(not_first, old, new);
            self.store(variable, chosen);
        }
        if let Some(&result) = data.results.first() {
            let (value, stand_in) = match check {
                Check::Index(_) => (self.resize(operands[0], naga::Scalar::I32), 0),
                _ => (operands[0], 1),
            };
            let stand_in = self.literal(value.ty, stand_in);
            let safe = self.select(holds, value, stand_in);
            self.define(result, smallvec![safe]);
        }
    }

    fn condition(&mut self, check: &Check, operands: &[Term]) -> Term {
        match check {
            Check::Index(_) => self.ordered(Binary::Less, operands[0], operands[1]),
            Check::Range(_) => {
                let forwards = self.ordered(Binary::LessEqual, operands[0], operands[1]);
                let inside = self.ordered(Binary::LessEqual, operands[1], operands[2]);
                self.binary(Binary::And, forwards, inside)
            }
            Check::Divisor => self.binary_with(Binary::NotEqual, operands[0], 0),
            Check::Step => self.binary_with(Binary::GreaterEqual, operands[0], 1),
            Check::Clamp => self.binary(Binary::LessEqual, operands[0], operands[1]),
            Check::Assert(_) => operands[0],
        }
    }

    /// Compares integers of any types as unsigned, so that a negative one is above every length.
    fn ordered(&mut self, op: Binary, a: Term, b: Term) -> Term {
        let ty = naga::Scalar { width: a.ty.width.max(b.ty.width), ..U32 };
        let [a, b] = [a, b].map(|term| self.resize(term, ty));
        self.binary(op, a, b)
    }

    /// Enters the work-item's fault in the log, if it has one that outranks those that are there.
    pub(super) fn report_fault(&mut self) {
        let Some(FaultState { state, operands, .. }) = self.faults else { return };
        let current = self.load(state);
        let site = self.binary_with(Binary::Subtract, current, 1);
        let unreported = self.binary_with(Binary::Less, site, (ABANDONED - 1).into());
        let usual = self.provenance;
        self.when(unreported, |this| {
            this.provenance = usual.on_fault_path();
            let (rank, highest) = (this.rank(), this.log_word(FAULT_RANK));
            let before = this.atomic(AtomicFunction::Max, highest, rank);
            let outranks = this.binary(Binary::Greater, rank, before);
            this.when(outranks, |this| {
                let words = operands.map(|pair| pair.map(|word| this.load(word)).to_vec());
                this.enter_in(this.core.log.faults, site, &words);
            });
            this.store_word(state, ABANDONED);
            this.provenance = usual;
        });
    }

    /// The lowest work-item ranks highest, so that a fault reads the same in every run. But past a
    /// barrier one fault may be the effect of another, so there the first in time wins.
    fn rank(&mut self) -> Term {
        let one = self.word(1);
        if self.loops.barriers {
            return one;
        }
        let mut position = self.context(Builtin::Item, 2);
        for axis in [1, 0] {
            let [item, range] = [Builtin::Item, Builtin::Range].map(|b| self.context(b, axis));
            position = self.binary(Binary::Multiply, position, range);
            position = self.binary(Binary::Add, position, item);
        }
        let reversed = self.not(position);
        self.math(naga::MathFunction::Max, &[reversed, one])
    }

    pub(super) fn print(&mut self, inst: Inst, data: &InstData) {
        let log = &*self.core.log;
        let operands = self.get_all(&data.operands);
        let counter = self.log_word(log.lines.counter);
        // Looking first keeps the count from wrapping.
        let offered = self.load(counter);
        let open = self.binary_with(Binary::LessEqual, offered, log.lines.capacity.into());
        self.when(open, |this| {
            let words: Vec<_> = operands.iter().map(|&term| this.split(term).to_vec()).collect();
            let site = this.word(log.sites.number(inst));
            this.enter_in(log.lines, site, &words);
        });
    }

    /// Adds an entry to a list of the log, if it has room.
    fn enter_in(&mut self, list: List, site: Term, operands: &[Vec<Term>]) {
        let (counter, one) = (self.log_word(list.counter), self.word(1));
        let position = self.atomic(AtomicFunction::Add, counter, one);
        let fits = self.binary_with(Binary::Less, position, list.capacity.into());
        self.when(fits, |this| {
            let mut words = vec![Some(site)];
            words.extend((0..3).map(|axis| Some(this.context(Builtin::Item, axis))));
            words.extend(operands.iter().flat_map(|words| [0, 1].map(|at| words.get(at).copied())));
            let before = this.binary_with(Binary::Multiply, position, list.stride.into());
            for (offset, word) in (list.start..).zip(words) {
                let Some(word) = word else { continue };
                let index = this.binary_with(Binary::Add, before, offset.into());
                let pointer = this.log_at(index);
                this.store(pointer, word);
            }
        });
    }

    fn log_word(&mut self, index: u32) -> Term {
        let index = self.word(index);
        self.log_at(index)
    }

    fn log_at(&mut self, index: Term) -> Term {
        let log = self.view(Resource::Log, Cell::Atomic(U32));
        Term { expr: self.element(log, index), ty: U32 }
    }

    /// What each turn of a loop does so as to end after a fault.
    pub(super) fn break_after_fault(&mut self, escape: Escape) {
        let leave = match escape {
            Escape::None | Escape::Skip => return,
            Escape::Alone => self.has_faulted(),
            Escape::Watch => {
                self.watch();
                self.has_faulted()
            }
            Escape::InSubgroups { watches } => {
                if watches {
                    self.watch();
                }
                self.share_fault()
            }
            Escape::Together => self.vote(),
        };
        self.exit_if(leave, Statement::Break);
    }

    fn every(&mut self, period: u64, turns: Term, fill: impl FnOnce(&mut Self)) {
        let before = self.load(turns);
        let after = self.binary_with(Binary::Add, before, 1);
        self.store(turns, after);
        let phase = self.binary_with(Binary::And, after, period - 1);
        let due = self.binary_with(Binary::Equal, phase, 0);
        self.when(due, fill);
    }

    fn watch(&mut self) {
        let FaultState { state, watched_turns, .. } = self.fault_state();
        self.every(WATCH_PERIOD, watched_turns, |this| {
            let highest = this.log_word(FAULT_RANK);
            let highest = this.load(highest);
            let reported = this.binary_with(Binary::NotEqual, highest, 0);
            this.when(reported, |this| this.store_word(state, ABANDONED));
        });
    }

    /// Whether the group is known to have faulted. All its work-items get the same answer.
    fn vote(&mut self) -> Term {
        let FaultState { state, vote, .. } = self.fault_state();
        let Vote { ballot, turns, carried } = vote.expect("a loop ends by a vote");
        self.every(VOTE_PERIOD, turns, |this| {
            let faulted = this.has_faulted();
            this.when(faulted, |this| this.store_word(ballot, 1));
            this.barrier();
            let cast = this.load(ballot);
            let any = this.binary_with(Binary::NotEqual, cast, 0);
            this.store(carried, any);
            this.when(any, |this| this.store_word(state, ABANDONED));
            // Nobody may vote again until all have read this result.
            this.push(Statement::ControlBarrier(Barrier::WORK_GROUP));
        });
        self.load(carried)
    }
}
