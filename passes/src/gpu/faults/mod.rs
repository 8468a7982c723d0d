//! Lowers checks and prints to ordinary code that writes a [`Log`].
//!
//! A GPU cannot stop, and a branch round each access is slow. So a work-item notes its first failed
//! check in variables, runs on with the check's stand-in, leaves its long loops, and reports at its
//! next barrier or at its end.
//!
//! ```text
//!                                      let holds = (i as u32) < (n as u32);
//! let j = check_index("a", i, n);  ──► fault = (holds | (fault != 0)).select(fault, SITE);
//! let x = a.get(j);                    let x = a.get(holds.select(i, 0));
//!                                      if fault != 0 { /* enter it in the log */ }
//! ```
//!
//! An assertion that shows values reports at once, so that they hold no registers until then.

mod report;

use rustc_hash::FxHashMap;
use trilby_ir::subgroup::Exchange;
use trilby_ir::{
    Access, AtomicOp, Axis, BinaryOp, Builtin, Check, CompareOp, Constant, Cursor, Function, Inst,
    InstData, Op, Scalar, Type, UnaryOp, Value, Values, rewrite,
};

use self::report::{Reporter, atomic_load, context, words};
use super::escapes::{self, Escape};
use super::hidden::{Hidden, HiddenParams};
use super::log::{CHECK_OPERANDS, FAULT_RANK, Log};
use crate::analysis::loop_nest::LoopNest;
use crate::lower::drop_names;

/// The state of a work-item that has nothing more to report, and is only to finish.
const ABANDONED: u32 = u32::MAX;
/// Iterations of loops between the group's votes. It is a power of two.
const VOTE_PERIOD: i128 = 64;
/// Iterations of watching loops between looks at the log. It is a power of two.
const WATCH_PERIOD: i128 = 1024;

pub(super) fn run(
    function: &mut Function,
    nest: &LoopNest,
    log: &Log,
    reconverges: bool,
    hidden: &mut HiddenParams,
) {
    let is_site = |inst: &Inst| matches!(function[*inst].op, Op::Check(_) | Op::Print(_));
    let sites: FxHashMap<Inst, u32> =
        function.walk(function.body()).filter(is_site).zip(0..).collect();
    if !nest.all.checks {
        drop_names(function);
    }
    if sites.is_empty() {
        return;
    }
    let has_names = function.insts().any(|inst| inst.op == Op::WorkItem);
    let reporter = Reporter { log: hidden.get(function, Hidden::Log), layout: *log };
    let escapes = if nest.all.checks {
        escapes::of(function, nest, reconverges)
    } else {
        FxHashMap::default()
    };
    let votes = escapes.values().any(|&escape| escape == Escape::Together);
    let informed = escapes::informed_exchanges(function);

    let mut cursor = Cursor::new(function);
    let code = cursor.take_insts();
    let faults =
        nest.all.checks.then(|| Faults::declare(&mut cursor, reporter, nest.all.barriers, votes));
    let faults = faults.map(|it| if has_names { it.with_names(&mut cursor) } else { it });
    let declarations = cursor.take_insts();
    code.into_iter().for_each(|inst| cursor.keep(inst));
    rewrite(function, |cursor, inst| {
        let data = cursor[inst].clone();
        if let Op::Print(_) = data.op {
            reporter.print(cursor, sites[&inst], &data.operands);
            return Some(Values::new());
        }
        let faults = faults.as_ref()?;
        match &data.op {
            Op::Check(check) => {
                return Some(faults.check(cursor, sites[&inst], check, &data, hidden));
            }
            Op::WorkItem => {
                faults.name(cursor, &data.operands);
                return Some(Values::new());
            }
            Op::LoadFragment(..) | Op::StoreFragment(..) => {
                return Some(faults.guard(cursor, &data));
            }
            // What a faulted work-item publishes may make others fault, so its own fault goes first.
            Op::Barrier => faults.report(cursor),
            Op::Exchange(_) if !informed.contains(&inst) => _ = faults.share(cursor),
            Op::For { .. } if escapes.get(&inst) == Some(&Escape::Skip) => {
                faults.skip(cursor, inst)
            }
            _ => {}
        }
        None
    });
    let Some(faults) = faults else { return };
    let (body, long) = (function.body(), nest.select(function, |summary| summary.is_long));
    function[body].insts.splice(..0, declarations);
    let mut cursor = Cursor::new(function);
    long.into_iter().for_each(|inst| faults.escape(&mut cursor, inst, escapes[&inst]));
    faults.report(&mut cursor);
}

/// A `u32` of the work-item's own, which starts as 0.
#[derive(Clone, Copy)]
struct Variable(Value);

impl Variable {
    fn declare(cursor: &mut Cursor, name: &str) -> Variable {
        let variable = Variable(cursor.value(Op::Private(Scalar::U32.into()), &[]));
        cursor.suggest_name(variable.0, Some(name.into()));
        variable.set_to(cursor, 0);
        variable
    }

    fn get(self, cursor: &mut Cursor) -> Value {
        cursor.load(Access::default(), self.0, &[])
    }

    fn is_set(self, cursor: &mut Cursor) -> Value {
        let word = self.get(cursor);
        cursor.compare_int(CompareOp::Ne, word, 0)
    }

    fn set(self, cursor: &mut Cursor, word: Value) {
        cursor.store(Access::default(), self.0, &[], word);
    }

    fn set_to(self, cursor: &mut Cursor, word: u32) {
        let word = cursor.constant(word);
        self.set(cursor, word);
    }

    /// Counts one more, and runs `then` each time that the count is a multiple of `period`.
    fn every(self, cursor: &mut Cursor, period: i128, then: impl FnOnce(&mut Cursor)) {
        let before = self.get(cursor);
        let after = cursor.binary_int(BinaryOp::Add, before, 1);
        self.set(cursor, after);
        let phase = cursor.binary_int(BinaryOp::And, after, period - 1);
        let is_due = cursor.compare_int(CompareOp::Eq, phase, 0);
        cursor.when(is_due, then);
    }
}

/// The variables of a kernel that has checks.
struct Faults {
    reporter: Reporter,
    has_barriers: bool,
    /// 0, or one more than the site that failed first, or [`ABANDONED`].
    state: Variable,
    /// The low and the high word of each operand of that check.
    operands: [[Variable; 2]; CHECK_OPERANDS],
    /// The work-item that a fault names, if the kernel may name another than the thread.
    named: Option<[Variable; 3]>,
    watched: Variable,
    vote: Option<Vote>,
}

#[derive(Clone, Copy)]
struct Vote {
    /// A shared word, which any faulted work-item sets.
    ballot: Value,
    /// These two are the same throughout the group.
    iterations: Variable,
    is_carried: Variable,
}

impl Faults {
    fn declare(cursor: &mut Cursor, reporter: Reporter, has_barriers: bool, votes: bool) -> Faults {
        let vote = votes.then(|| {
            let (ballot, zero) =
                (cursor.value(Op::Shared(Scalar::U32.into()), &[]), cursor.constant(0u32));
            cursor.suggest_name(ballot, Some("ballot".into()));
            cursor.store(Access::default(), ballot, &[], zero);
            cursor.emit(Op::Barrier, &[]);
            let [iterations, is_carried] =
                ["since_vote", "group_faulted"].map(|name| Variable::declare(cursor, name));
            Vote { ballot, iterations, is_carried }
        });
        let mut variable = |name| Variable::declare(cursor, name);
        Faults {
            reporter,
            has_barriers,
            state: variable("fault"),
            operands: std::array::from_fn(|_| ["fault_low", "fault_high"].map(&mut variable)),
            named: None,
            watched: variable("since_watch"),
            vote,
        }
    }

    fn with_names(self, cursor: &mut Cursor) -> Faults {
        let named = [Axis::X, Axis::Y, Axis::Z].map(|axis| {
            let variable = Variable::declare(cursor, &format!("fault_{axis}"));
            let own = context(cursor, Builtin::Item, axis);
            variable.set(cursor, own);
            variable
        });
        Faults { named: Some(named), ..self }
    }

    /// Names `item` for the faults to come, unless one has come already.
    fn name(&self, cursor: &mut Cursor, item: &[Value]) {
        let has_faulted = self.state.is_set(cursor);
        for (variable, &position) in self.named.into_iter().flatten().zip(item) {
            let (old, new) = (variable.get(cursor), cursor.cast(position, Scalar::U32));
            let chosen = cursor.select(has_faulted, old, new);
            variable.set(cursor, chosen);
        }
    }

    /// Notes a failure if it is the first, and gives the checked value or its stand-in.
    fn check(
        &self,
        cursor: &mut Cursor,
        site: u32,
        check: &Check,
        data: &InstData,
        hidden: &mut HiddenParams,
    ) -> Values {
        let holds = condition(cursor, check, &data.operands, hidden);
        let has_faulted = self.state.is_set(cursor);
        let is_not_first = cursor.binary(BinaryOp::Or, holds, has_faulted);
        if let (_, [_, ..]) = check.split_operands(&data.operands) {
            let is_first = cursor.unary(UnaryOp::Not, is_not_first);
            cursor.when(is_first, |cursor| {
                let site = cursor.constant(site);
                let operands: Vec<_> = data.operands.iter().map(|&it| words(cursor, it)).collect();
                self.enter(cursor, site, &operands);
            });
            return Values::new();
        }
        let mut updates = vec![(self.state, cursor.constant(site + 1))];
        if !matches!(check, Check::Divisor | Check::Assert(_) | Check::TimeLimit) {
            for (&operand, variables) in data.operands.iter().zip(self.operands) {
                updates.extend(variables.into_iter().zip(words(cursor, operand)));
            }
        }
        for (variable, new) in updates {
            let old = variable.get(cursor);
            let chosen = cursor.select(is_not_first, old, new);
            variable.set(cursor, chosen);
        }
        let checked = |&result: &Value| {
            let ty = cursor.scalar(result);
            let value = cursor.cast(data.operands[0], ty);
            let stand_in = cursor.int(ty, if let Check::Index(_) = check { 0 } else { 1 });
            cursor.select(holds, value, stand_in)
        };
        data.results.iter().map(checked).collect()
    }

    /// Enters the work-item's fault in the log, if it has one that it has not entered.
    fn report(&self, cursor: &mut Cursor) {
        let state = self.state.get(cursor);
        let site = cursor.binary_int(BinaryOp::Sub, state, 1);
        let is_unreported = cursor.compare_int(CompareOp::Lt, site, (ABANDONED - 1).into());
        cursor.when(is_unreported, |cursor| {
            let operands =
                self.operands.map(|pair| pair.iter().map(|word| word.get(cursor)).collect());
            self.enter(cursor, site, &operands);
        });
    }

    /// Enters a failure of check `site` in the log, which leaves the work-item nothing to report.
    fn enter(&self, cursor: &mut Cursor, site: Value, operands: &[Values]) {
        let named = self.named.map(|item| item.map(|position| position.get(cursor)));
        self.reporter.fault(cursor, (site, named), operands, self.has_barriers);
        self.state.set_to(cursor, ABANDONED);
    }

    /// Whether any lane of the subgroup has faulted. If so, all count as faulted: what the others
    /// would go on to report may be its effect.
    fn share(&self, cursor: &mut Cursor) -> Value {
        let has_faulted = self.state.is_set(cursor);
        let lanes = cursor.value(Op::Exchange(Exchange::Ballot), &[has_faulted]);
        let any = cursor.compare_int(CompareOp::Ne, lanes, 0);
        let is_infected = cursor.compare(CompareOp::Ne, any, has_faulted);
        cursor.when(is_infected, |cursor| self.state.set_to(cursor, ABANDONED));
        any
    }

    /// No stand-in keeps a whole fragment in bounds, so after a fault its access is left out.
    fn guard(&self, cursor: &mut Cursor, access: &InstData) -> Values {
        let has_faulted = self.share(cursor);
        cursor.branch(has_faulted, |cursor, has_faulted| {
            if !has_faulted {
                return cursor.emit(access.op.clone(), &access.operands);
            }
            let types = cursor.types(&access.results);
            let zeros = |ty: Type| {
                let Type::Fragment(lane) = ty else { unreachable!("it loads a fragment") };
                let zero = cursor.constant(Constant::zero(lane));
                cursor.value(Op::Splat(ty), &[zero])
            };
            types.into_iter().map(zeros).collect()
        })
    }

    /// Leaves a counted loop no iterations if the work-item has faulted.
    fn skip(&self, cursor: &mut Cursor, inst: Inst) {
        let mut range = cursor[inst].ranges().next().expect("the loop is counted");
        let has_faulted = self.state.is_set(cursor);
        range.end = cursor.select(has_faulted, range.start, range.end);
        cursor[inst].set_range(0, range);
    }

    /// Adds a fault to the reasons for which a loop stops.
    fn escape(&self, cursor: &mut Cursor, inst: Inst, escape: Escape) {
        let whole = cursor.as_loop(&cursor[inst]).expect("only a loop has an escape");
        cursor.within(whole.first, |cursor| {
            cursor.span = cursor[inst].span;
            if let Escape::Alone { watches: true } | Escape::InSubgroups { watches: true } = escape
            {
                self.watch(cursor);
            }
            let leaves = match escape {
                Escape::Skip => return,
                Escape::Alone { .. } => self.state.is_set(cursor),
                Escape::InSubgroups { .. } => self.share(cursor),
                Escape::Together => self.vote(cursor),
            };
            let runs_through = cursor.as_int(whole.stop) == Some(0);
            let stop =
                if runs_through { leaves } else { cursor.binary(BinaryOp::Or, whole.stop, leaves) };
            cursor.set_stop(inst, stop);
        });
    }

    fn watch(&self, cursor: &mut Cursor) {
        self.watched.every(cursor, WATCH_PERIOD, |cursor| {
            let highest = atomic_load(cursor, self.reporter.log, FAULT_RANK);
            let is_reported = cursor.compare_int(CompareOp::Ne, highest, 0);
            cursor.when(is_reported, |cursor| self.state.set_to(cursor, ABANDONED));
        });
    }

    /// Whether the group is known to have faulted. All its work-items get the same answer.
    fn vote(&self, cursor: &mut Cursor) -> Value {
        let Vote { ballot, iterations, is_carried } = self.vote.expect("a loop ends by a vote");
        iterations.every(cursor, VOTE_PERIOD, |cursor| {
            let (has_faulted, one) = (self.state.is_set(cursor), cursor.constant(1u32));
            cursor.when(has_faulted, |cursor| {
                cursor.emit(Op::Atomic(AtomicOp::Or, Access::default()), &[ballot, one]);
            });
            self.report(cursor);
            cursor.emit(Op::Barrier, &[]);
            let cast = cursor.load(Access::default(), ballot, &[]);
            is_carried.set(cursor, cast);
            let any = is_carried.is_set(cursor);
            cursor.when(any, |cursor| self.state.set_to(cursor, ABANDONED));
            // Nobody may vote again until all have read this result.
            cursor.emit(Op::Barrier, &[]);
        });
        is_carried.is_set(cursor)
    }
}

/// Whether `check` holds of `operands`.
fn condition(
    cursor: &mut Cursor,
    check: &Check,
    operands: &[Value],
    hidden: &mut HiddenParams,
) -> Value {
    match check {
        Check::Index(_) => compare_unsigned(cursor, CompareOp::Lt, operands[0], operands[1]),
        Check::Range(_) => {
            let is_forwards = compare_unsigned(cursor, CompareOp::Le, operands[0], operands[1]);
            let is_inside = compare_unsigned(cursor, CompareOp::Le, operands[1], operands[2]);
            cursor.binary(BinaryOp::And, is_forwards, is_inside)
        }
        Check::Divisor => cursor.compare_int(CompareOp::Ne, operands[0], 0),
        Check::Step => cursor.compare_int(CompareOp::Ge, operands[0], 1),
        Check::Clamp => cursor.compare(CompareOp::Le, operands[0], operands[1]),
        Check::Assert(_) => operands[0],
        Check::TimeLimit => {
            let (expired, is_due) =
                (hidden.get(cursor, Hidden::Expired), cursor.unary(UnaryOp::Not, operands[0]));
            cursor.branch(is_due, |cursor, is_due| {
                let flag =
                    if is_due { atomic_load(cursor, expired, 0) } else { cursor.constant(0u32) };
                Values::from_elem(cursor.compare_int(CompareOp::Eq, flag, 0), 1)
            })[0]
        }
    }
}

/// Compares integers of any types without their signs, so that a negative one is above every length.
fn compare_unsigned(cursor: &mut Cursor, op: CompareOp, a: Value, b: Value) -> Value {
    let is_long = [a, b].iter().any(|&side| cursor.scalar(side).size() == 8);
    let [a, b] =
        [a, b].map(|side| cursor.cast(side, if is_long { Scalar::U64 } else { Scalar::U32 }));
    cursor.compare(op, a, b)
}
