//! Chooses the loops that a team shares, and the size of the team.

use trilby_ir::reduction::BLOCK;
use trilby_ir::subgroup::LANES;
use trilby_ir::{Axis, Inst, Op, Region, Span, limits};

use super::Chooser;
use crate::analysis::independence::{Dependence, Variable};
use crate::analysis::uniformity::{Scope, UniformityInfo};
use crate::map::derive::Items;
use crate::map::estimate::{ARM_SHARE, Strides};
use crate::map::parts::levels_for;
use crate::map::share::SharedLoop;
use crate::map::team::{Teams, conflicts};
use crate::map::{Kind, Mapping, Plan, Policy};

/// Teams must take at most this share of the time.
const WORTHWHILE: f64 = 0.75;
/// The operations with which a subgroup merges one variable.
const MERGE: f64 = 12.0;
/// A thread of a team that is larger than a subgroup has at least so many iterations of a loop.
const ITERATIONS_EACH: f64 = 16.0;
/// The largest team while there are work-items enough to fill a GPU with such.
const USUAL_TEAM: u32 = 256;
/// The threads of a group that has several teams.
const SHARED_GROUP: u32 = 128;
/// The sizes of team that leave room for several in a subgroup.
const NARROW_TEAMS: [u32; 3] = [16, 8, 4];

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
    pub(super) fn variables(&self, inst: Inst) -> Option<Result<Vec<Variable>, Dependence>> {
        let function = self.estimates.function;
        let counted = function.as_for(&function[inst])?;
        let is_free = counted.range.count.parallel || !self.names_group || self.is_forced();
        is_free.then(|| self.independence.of(&counted))
    }

    pub(super) fn may_stop_early(&self, inst: Inst) -> bool {
        let function = self.estimates.function;
        function.as_for(&function[inst]).is_some_and(|it| it.may_stop_early(function))
    }

    pub(super) fn teams(&mut self) -> Option<Plan> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (machine, items) = (estimates.machine, estimates.items());
        let (sharing, threads) = self.best_sharing();
        if !self.is_forced() && !self.pays(&sharing, threads) {
            self.explain_unshared();
            return None;
        }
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
        let shares_group = threads <= LANES && self.needs_no_barrier(&sharing);
        let mut teams = Teams {
            threads,
            per_group: if shares_group { SHARED_GROUP / threads } else { 1 },
            rank: Items::rank_of(estimates.range),
            loops: sharing.loops.into_iter().map(|it| self.shared_loop(it, threads)).collect(),
            bins: Vec::new(),
        };
        let all = items.div_ceil(teams.per_group.into()).checked_mul(teams.group().into());
        let all = all.filter(|&all| all <= limits::LENGTH && !teams.loops.is_empty())?;
        teams.bins = self.thread_bins(&self.gatherable());
        let who = machine.prices().name_of_team(threads);
        for SharedLoop { inst, variables, .. } in &teams.loops {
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

    /// The loops that are best shared, and the threads of a team.
    fn best_sharing(&self) -> (Sharing, u32) {
        let body = self.estimates.function.body();
        let among = |lanes| self.sharing(body, lanes, &|inst| self.variables(inst)?.ok());
        let whole = among(LANES);
        let threads = self.team_size(&whole);
        if !self.estimates.machine.has_free_subgroups {
            return (whole, threads);
        }
        let narrow = NARROW_TEAMS.into_iter().map(|lanes| (among(lanes), lanes));
        let mut narrow = narrow.filter(|it| self.suits_narrow_teams(&it.0));
        if let Policy::Teams(wanted) = self.policy {
            return narrow.find(|it| it.1 == wanted).unwrap_or((whole, threads));
        }
        let time = |(sharing, threads): &(Sharing, u32)| self.time(sharing, *threads);
        let (usual, best) = ((whole, threads), narrow.min_by(|a, b| time(a).total_cmp(&time(b))));
        best.filter(|it| time(it) < WORTHWHILE * time(&usual)).unwrap_or(usual)
    }

    /// Whether teams that lie in a subgroup can work apart from the rest of its group.
    fn needs_no_barrier(&self, sharing: &Sharing) -> bool {
        let shared = sharing.loops.iter().map(|it| it.0).collect();
        self.estimates.machine.has_free_subgroups
            && conflicts(self.estimates.function, &shared).is_empty()
    }

    /// Several teams in a subgroup must reach each exchange together, and a tree or a ballot has 32 lanes.
    fn suits_narrow_teams(&self, sharing: &Sharing) -> bool {
        let function = self.estimates.function;
        let suits = |(inst, variables): &(Inst, Vec<Variable>)| {
            function[function.body()].insts.contains(inst)
                && !self.may_stop_early(*inst)
                && !variables.iter().any(|it| matches!(it, Variable::Tree(_)))
        };
        !sharing.loops.is_empty()
            && sharing.loops.iter().all(suits)
            && self.needs_no_barrier(sharing)
    }

    fn shared_loop(&self, (inst, variables): (Inst, Vec<Variable>), threads: u32) -> SharedLoop {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let counted = function.as_for(&function[inst]).expect("it is a counted loop");
        let bits = function.scalar(counted.counter).bits();
        let levels = levels_for(estimates.most_trips(inst).unwrap_or(u64::MAX >> (64 - bits)));
        let is_in_order = variables.iter().any(|it| matches!(it, Variable::InOrder(_)));
        let is_free = !is_in_order && !variables.iter().any(|it| matches!(it, Variable::Tree(_)));
        let keeps_step = threads < LANES && is_in_order && {
            let uniformity = UniformityInfo::of(function, Scope::Group);
            !counted.range.bounds().into_iter().all(|bound| uniformity.is_uniform(bound))
        };
        let others = [Axis::X, Axis::Y, Axis::Z].map(|axis| estimates.strides_along(axis));
        let along = estimates.strides(&[counted.counter]);
        let longest = if is_free { estimates.run_length(counted.body, &along, &others) } else { 1 };
        let each = (estimates.trips(inst) / f64::from(threads)) as u32;
        SharedLoop {
            inst,
            variables,
            levels,
            run: 1 << longest.min(each).max(1).ilog2(),
            keeps_step,
        }
    }

    /// The cheapest way for so many `lanes` of a subgroup to run `region`. `variables` gives those of a
    /// loop that they may share.
    fn sharing(
        &self,
        region: Region,
        lanes: u32,
        variables: &dyn Fn(Inst) -> Option<Vec<Variable>>,
    ) -> Sharing {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let share = f64::from(lanes) / f64::from(LANES);
        let (alike, mut all) = (share * estimates.machine.prices().repeated, Sharing::default());
        for &inst in &function[region].insts {
            let (op, mut own) = (&function[inst].op, Sharing::default());
            if op.regions().is_empty() {
                all.repeated += alike * estimates.cost_of(inst, &Strides::default());
                continue;
            }
            let runs = if matches!(op, Op::If { .. }) { ARM_SHARE } else { estimates.trips(inst) };
            op.regions()
                .into_iter()
                .for_each(|inner| own.add(self.sharing(inner, lanes, variables), runs));
            own.repeated += alike * runs;
            let whole = variables(inst).and_then(|variables| self.shared(inst, lanes, variables));
            let is_better = |whole: &Sharing| match self.is_forced() {
                true => own.loops.is_empty() || whole.cost() < own.cost(),
                false => whole.cost() < own.cost(),
            };
            all.add(whole.filter(is_better).unwrap_or(own), 1.0);
        }
        all
    }

    /// The loop `inst`, shared by so many `lanes` of a subgroup.
    fn shared(&self, inst: Inst, lanes: u32, variables: Vec<Variable>) -> Option<Sharing> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let (counted, prices) = (function.as_for(&function[inst])?, estimates.machine.prices());
        let in_order =
            variables.iter().filter(|it| matches!(it, Variable::InOrder(_))).count() as f64;
        let iteration = 1.0 + estimates.cost(counted.body, &estimates.strides(&[counted.counter]));
        let across = estimates.strides_along(Axis::X);
        let trips = estimates.longest_trips(inst, across, LANES / lanes);
        let (merges, lanes) = (1.0 + variables.len() as f64 - in_order, f64::from(lanes));
        let slots = (trips / lanes).ceil() * lanes;
        let turns = in_order * prices.in_order * lanes / f64::from(LANES);
        // The teams of a subgroup read rows of their own.
        let far = estimates.cost(counted.body, across);
        let scattered = if lanes < f64::from(LANES) { far / lanes } else { 0.0 };
        Some(Sharing {
            shared: slots * (iteration + scattered).max(turns),
            repeated: merges * MERGE * lanes,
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
            _ if sharing.loops.iter().any(|it| self.may_stop_early(it.0)) => LANES,
            Policy::Teams(threads) => threads,
            _ => {
                let by_cost = f64::from(LANES) * sharing.shared / (4.0 * sharing.repeated);
                let by_length = sharing.loops.iter().map(useful).fold(0.0, f64::max);
                (by_length.min(by_cost) as u32).min(if fills { USUAL_TEAM } else { BLOCK })
            }
        };
        1 << wanted.min(machine.largest_team).max(LANES).ilog2()
    }

    /// How long the launch takes in teams of so many `threads`.
    fn time(&self, sharing: &Sharing, threads: u32) -> f64 {
        let fill = self.estimates.machine.threads_to_fill() as f64;
        sharing.cost() * (self.estimates.items() as f64).max(fill / f64::from(threads))
    }

    /// Whether the launch ends sooner in teams of so many `threads`.
    fn pays(&self, sharing: &Sharing, threads: u32) -> bool {
        let (estimates, body) = (self.estimates, self.estimates.function.body());
        let (machine, items) = (estimates.machine, estimates.items() as f64);
        let fill = machine.threads_to_fill() as f64;
        let mut plain = estimates.cost(body, estimates.strides_along(Axis::X)) * items.max(fill);
        if let Some(factor) = machine.prices().scalar {
            let scalar = factor * estimates.cost(body, &Strides::default());
            plain = plain.min(scalar * items.max(machine.cores.into()));
        }
        !sharing.loops.is_empty() && self.time(sharing, threads) <= WORTHWHILE * plain
    }

    /// Remarks on each loop that would be worth sharing, if only it could be, and freely.
    fn explain_unshared(&mut self) {
        let function = self.estimates.function;
        let wished = self.sharing(function.body(), LANES, &|inst| {
            function.as_for(&function[inst]).map(|_| Vec::new())
        });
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
                Some(Err(Dependence::Exit)) => {
                    "it may stop early, and trying iterations past its exit is not safe, or earlier ones decide that exit".into()
                }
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
}
