//! Chooses the loops that a team shares, or the one at which a kernel is split.

use trilby_ir::reduction::BLOCK;
use trilby_ir::subgroup::LANES;
use trilby_ir::{Axis, Inst, Op, Region, Span, limits};

use super::Chooser;
use crate::analysis::independence::{Dependence, Variable};
use crate::map::derive::Items;
use crate::map::estimate::{ARM_SHARE, Strides};
use crate::map::parts::{grain, levels_for};
use crate::map::split::{Prelude, Split};
use crate::map::team::{Teams, conflicts};
use crate::map::{Kind, Mapping, Plan, Policy, Scratch};

/// Teams must take at most this share of the time.
const WORTHWHILE: f64 = 0.75;
/// The operations with which a subgroup merges one variable.
const MERGE: f64 = 12.0;
/// A thread of a team that is larger than a subgroup has at least so many iterations of a loop.
const ITERATIONS_EACH: f64 = 16.0;
/// The largest team while there are work-items enough to fill a GPU with such.
const USUAL_TEAM: u32 = 256;
/// The teams in a group, where each is a subgroup.
const TEAMS_PER_GROUP: u32 = 4;
/// An iteration that costs this much repays a work-item of its own, and the storing of its terms.
const HEAVY: f64 = 256.0;
/// The most parts of all work-items, if they have terms to store.
const MAX_PARTS: u64 = 1 << 23;

/// Some loops of a region that a team shares, and what the region then costs.
#[derive(Default)]
struct Sharing {
    loops: Vec<(Inst, Vec<Variable>)>,
    /// The cost of those loops.
    shared: f64,
    /// That of what every thread does alike.
    repeated: f64,
}

impl Sharing {
    fn cost(&self) -> f64 {
        self.shared + self.repeated
    }

    fn add(&mut self, other: Sharing, factor: f64) {
        self.loops.extend(other.loops);
        self.shared += factor * other.shared;
        self.repeated += factor * other.repeated;
    }
}

impl Chooser<'_> {
    /// The variables of `inst`, if it is a counted loop that may be mapped.
    fn variables(&self, inst: Inst) -> Option<Result<Vec<Variable>, Dependence>> {
        let function = self.estimates.function;
        let counted = function.as_for(&function[inst])?;
        let is_free = counted.range.count.parallel || !self.names_group || self.is_forced();
        is_free.then(|| self.independence.of(&counted))
    }

    pub(super) fn teams(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (machine, items) = (estimates.machine, estimates.items());
        let sharing = self.sharing(function.body(), &|inst| self.variables(inst)?.ok());
        let threads = self.team_size(&sharing);
        if !self.is_forced() && !self.pays(&sharing, threads) {
            self.explain_unshared();
            return None;
        }
        let shared = sharing.loops.iter().map(|it| it.0).collect();
        let mut needs_answer = None;
        estimates.visit(&mut |inst, _, around| {
            let data = &function[inst];
            let is_asked = matches!(data.op, Op::Atomic(..)) && self.independence.is_used(data);
            if is_asked && !around.iter().any(|it| sharing.loops.iter().any(|own| own.0 == *it)) {
                needs_answer = Some(data.span);
            }
        });
        if let Some(span) = needs_answer {
            self.remark(
                span,
                "no team shares the loops, because the old value of this atomic is used".into(),
            );
            return None;
        }
        let shares_group = machine.has_free_subgroups
            && threads == LANES
            && conflicts(function, &shared).is_empty();
        let levels = |inst: Inst| {
            let bits = function.scalar(function[inst].operands[0]).bits();
            levels_for(estimates.most_trips(inst).unwrap_or(u64::MAX >> (64 - bits)))
        };
        let teams = Teams {
            threads,
            per_group: if shares_group { TEAMS_PER_GROUP } else { 1 },
            rank: Items::rank_of(estimates.range),
            loops: sharing.loops.into_iter().map(|(inst, all)| (inst, all, levels(inst))).collect(),
        };
        let all = items.div_ceil(teams.per_group.into()).checked_mul(teams.group().into());
        let all = all.filter(|&all| all <= limits::LENGTH && !teams.loops.is_empty())?;
        let who = machine.prices().name_of_team(threads);
        for (inst, variables, _) in &teams.loops {
            let keeps_order = variables.iter().any(|it| matches!(it, Variable::InOrder(_)));
            let order = if keeps_order {
                ", and its floats are then joined one by one, in order"
            } else {
                ""
            };
            self.remark(function[*inst].span, format!("this loop is shared among {who}{order}"));
        }
        self.remark(Span::NONE, format!("a work-item runs on {who}"));
        Some(Plan {
            mapping: Mapping(Kind::Teams(teams)),
            arguments: Items::arguments(estimates.range),
            scratch: Vec::new(),
            ranges: vec![[all as u32, 1, 1]],
            main: 0,
        })
    }

    /// The cheapest way for a subgroup to run `region`. `variables` gives those of a loop that it may share.
    fn sharing(
        &self,
        region: Region,
        variables: &dyn Fn(Inst) -> Option<Vec<Variable>>,
    ) -> Sharing {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (alike, mut all) = (estimates.machine.prices().repeated, Sharing::default());
        for &inst in &function[region].insts {
            let (op, mut own) = (&function[inst].op, Sharing::default());
            if op.regions().is_empty() {
                all.repeated += alike * estimates.cost_of(inst, &Strides::default());
                continue;
            }
            let runs = if matches!(op, Op::If { .. }) { ARM_SHARE } else { estimates.trips(inst) };
            op.regions()
                .into_iter()
                .for_each(|inner| own.add(self.sharing(inner, variables), runs));
            own.repeated += alike * runs;
            let whole = variables(inst).and_then(|variables| self.shared(inst, variables));
            let is_better = |whole: &Sharing| match self.is_forced() {
                true => own.loops.is_empty() || whole.cost() < own.cost(),
                false => whole.cost() < own.cost(),
            };
            all.add(whole.filter(is_better).unwrap_or(own), 1.0);
        }
        all
    }

    /// The loop `inst`, shared by a subgroup.
    fn shared(&self, inst: Inst, variables: Vec<Variable>) -> Option<Sharing> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (counted, prices) = (function.as_for(&function[inst])?, estimates.machine.prices());
        let in_order =
            variables.iter().filter(|it| matches!(it, Variable::InOrder(_))).count() as f64;
        let iteration = 1.0 + estimates.cost(counted.body, &estimates.strides(&[counted.counter]));
        let lanes = (estimates.trips(inst) / f64::from(LANES)).ceil() * f64::from(LANES);
        Some(Sharing {
            shared: lanes * iteration.max(in_order * prices.in_order),
            repeated: (1.0 + variables.len() as f64) * MERGE * f64::from(LANES),
            loops: vec![(inst, variables)],
        })
    }

    fn team_size(&self, sharing: &Sharing) -> u32 {
        let (estimates, machine) = (self.estimates, self.estimates.machine);
        let useful = |(inst, variables): &(Inst, Vec<Variable>)| {
            // Subgroups take whole blocks of a tree.
            let is_tree = variables.iter().any(|it| matches!(it, Variable::Tree(_)));
            let each = if is_tree { f64::from(BLOCK / LANES) } else { ITERATIONS_EACH };
            estimates.trips(*inst) / each
        };
        let mut variables = sharing.loops.iter().flat_map(|it| &it.1);
        let fills = estimates.items() * u64::from(USUAL_TEAM) >= 4 * machine.threads_to_fill();
        let wanted = match self.policy {
            _ if variables.any(|it| matches!(it, Variable::InOrder(_))) => LANES,
            Policy::Teams(threads) => threads,
            _ => {
                let by_cost = f64::from(LANES) * sharing.shared / (4.0 * sharing.repeated);
                let by_length = sharing.loops.iter().map(useful).fold(0.0, f64::max);
                (by_length.min(by_cost) as u32).min(if fills { USUAL_TEAM } else { BLOCK })
            }
        };
        1 << wanted.min(machine.largest_team).max(LANES).ilog2()
    }

    /// Whether the launch ends sooner in teams of so many `threads`.
    fn pays(&self, sharing: &Sharing, threads: u32) -> bool {
        let (estimates, body) = (self.estimates, self.estimates.function.body());
        let (machine, items) = (estimates.machine, estimates.items() as f64);
        let fill = machine.threads_to_fill() as f64;
        let mut plain = estimates.cost(body, &estimates.strides_along(Axis::X)) * items.max(fill);
        if let Some(factor) = machine.prices().scalar {
            let scalar = factor * estimates.cost(body, &Strides::default());
            plain = plain.min(scalar * items.max(machine.cores.into()));
        }
        let in_teams = sharing.cost() * items.max(fill / f64::from(threads));
        !sharing.loops.is_empty() && in_teams <= WORTHWHILE * plain
    }

    /// Remarks on each loop that would be worth sharing, if only it could be, and freely.
    fn explain_unshared(&mut self) {
        let function = self.estimates.function;
        let wished = self
            .sharing(function.body(), &|inst| function.as_for(&function[inst]).map(|_| Vec::new()));
        if !self.pays(&wished, LANES) {
            return;
        }
        for (inst, _) in wished.loops {
            let in_order = |it: &Variable| matches!(it, Variable::InOrder(_));
            let reason = match self.variables(inst) {
                None => "the launch names a group, and the loop is not `#[parallel]`".into(),
                Some(Ok(variables)) if variables.iter().any(in_order) => {
                    "its floats must be joined in order; `#[parallel]` or `fast_math` lifts that"
                        .into()
                }
                Some(Ok(_)) => continue,
                Some(Err(Dependence::Exit)) => "it may stop early".into(),
                Some(Err(Dependence::Range)) => {
                    "its end may be the greatest number of its type".into()
                }
                Some(Err(Dependence::Print)) => "it prints".into(),
                Some(Err(Dependence::Recurrence(name))) => {
                    let name = name.map_or("a variable".into(), |name| format!("`{name}`"));
                    format!("each iteration needs {name} as the one before left it")
                }
                Some(Err(Dependence::Memory(name))) => {
                    format!("one iteration may write what another reaches of `{name}`")
                }
            };
            self.remark(function[inst].span, format!("this loop is not shared, because {reason}"));
        }
    }

    pub(super) fn split(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let items = estimates.items();
        // The lines of one work-item have to stay together.
        let prints = function.insts().any(|inst| matches!(inst.op, Op::Print(_)));
        let has_few = self.is_forced() || items < estimates.machine.teams_to_fill();
        (has_few && (items == 1 || !prints)).then_some(())?;
        let top = &function[function.body()].insts;
        let (split, parts) = top.iter().find_map(|&inst| self.split_at(inst))?;

        let [saved, partials] = split.scratch(function);
        let buffers = |types: Vec<_>, length: u64| {
            types.into_iter().map(move |element| Scratch { element, shape: vec![length as u32] })
        };
        let (whole, all) = ([items as u32, 1, 1], [(items * parts) as u32, 1, 1]);
        let (head, tail) = (split.has_head(), split.has_tail(function));
        let text = match split.level {
            0 => "each iteration of this loop is a work-item of a launch of its own".into(),
            level => {
                format!("this loop is a launch of its own, in parts of {} iterations", grain(level))
            }
        };
        self.remark(function[split.inst].span, text);
        Some(Plan {
            mapping: Mapping(Kind::Split(split)),
            arguments: [Items::arguments(estimates.range), vec![parts as i32]].concat(),
            scratch: buffers(saved, items).chain(buffers(partials, items * parts)).collect(),
            ranges: head
                .then_some(whole)
                .into_iter()
                .chain([all])
                .chain(tail.then_some(whole))
                .collect(),
            main: head.into(),
        })
    }

    /// The split at `inst`, and the parts of a work-item.
    fn split_at(&self, inst: Inst) -> Option<(Split, u64)> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (counted, trips) = (function.as_for(&function[inst])?, estimates.most_trips(inst)?);
        let iteration = estimates.cost(counted.body, &Strides::default());
        let (machine, items) = (estimates.machine, estimates.items());
        (self.is_forced() || trips as f64 * iteration >= machine.prices().launch).then_some(())?;
        let variables = self.variables(inst)?.ok()?;
        (!variables.iter().any(|it| matches!(it, Variable::InOrder(_)))).then_some(())?;

        let has_atomics =
            function.walk(counted.body).any(|it| matches!(function[it].op, Op::Atomic(..)));
        let least = match self.policy {
            Policy::Split(level) => level,
            _ => u32::from(!(variables.is_empty() || has_atomics || iteration >= HEAVY)),
        };
        // The teams of the next phase must fit a range too.
        let most = if variables.is_empty() && least == 0 { limits::LENGTH } else { MAX_PARTS };
        let parts = |level: u32| trips.div_ceil(grain(level)).max(1);
        let level =
            (least..levels_for(trips) + 1).find(|&it| parts(it).saturating_mul(items) <= most)?;
        let gains = self.is_forced() || (parts(level) > 1 && (level == 0 || machine.cores > 1));
        let is_constant = counted.range.bounds().iter().all(|&it| estimates.known(it).is_some());
        let split = Split {
            inst,
            variables,
            level,
            is_full: is_constant && trips > 0,
            rank: Items::rank_of(estimates.range),
            prelude: Prelude::of(function, inst)?,
        };
        gains.then_some((split, parts(level)))
    }
}
