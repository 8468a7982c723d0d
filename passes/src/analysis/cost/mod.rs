//! Static cost estimation: what each instruction costs, and how often it is likely to run.
//!
//! One walk weighs a function by its branches and loops. What differs between devices is a
//! [`CostTable`], which prices single instructions in a unit of its own.

pub mod gpu;
mod speculation;

use trilby_ir::{Def, Function, Inst, InstData, Op, Region, Span};

pub(crate) use self::speculation::speculation;
use super::uniformity::UniformityInfo;

/// No instruction is taken to run more often than this, which a deep nest of loops would pass.
const MAX_EXECUTIONS: f64 = 1e15;

/// The share of executions in which a [special case](is_special_case) is taken to run.
pub const RARE: f64 = 0.05;

/// The operations from which an arm counts as long.
const LONG_ARM: usize = 24;

/// Whether a branch either keeps what it has, or works out a replacement at length and from no
/// buffer. That is how routines treat rare arguments.
pub fn is_special_case(function: &Function, branch: Inst) -> bool {
    let arms = function[branch].op.regions();
    let mut work = arms.iter().flat_map(|&arm| function.walk(arm)).map(|inst| &function[inst]);
    let reads_buffer = |inst: &InstData| {
        inst.as_access().is_some_and(|access| !matches!(function.def(access.base), Def::Table(_)))
    };
    arms.iter().any(|&arm| function[arm].insts.is_empty())
        && (0..LONG_ARM).all(|_| work.next().is_some_and(|inst| !reads_buffer(inst)))
}

/// The prices of one kind of device, for the instructions of one function.
pub trait CostTable {
    /// The cost of `inst` without what its regions hold. That of a loop is paid in each iteration.
    /// `is_masked` says whether some of the work-items that run together may be idle there.
    fn instruction(&self, inst: Inst, is_masked: bool) -> f64;

    /// The share of a branch's executions in which each of its arms runs.
    fn arm_share(&self, branch: Inst) -> f64;

    /// The iterations of a loop, whose trip count may be known.
    fn iterations(&self, repeated: Inst, trip_count: Option<f64>) -> f64;

    /// The least that an iteration costs, because it waits for the one before.
    fn least_iteration(&self, _repeated: Inst) -> f64 {
        0.0
    }

    /// The factor by which everything in a loop is slower than its price.
    fn slowdown(&self, _repeated: Inst) -> f64 {
        1.0
    }
}

/// What one instruction costs, without what its regions hold.
#[derive(Clone, Copy, Debug)]
pub struct Cost {
    /// The instruction.
    pub inst: Inst,
    /// The source text that it came from.
    pub span: Span,
    /// The cost of one execution.
    pub each: f64,
    /// How often it runs in one run of the function. For a loop, that counts each iteration.
    pub executions: f64,
}

impl Cost {
    /// The cost of all its executions.
    pub fn total(&self) -> f64 {
        self.each * self.executions
    }
}

/// What every instruction of a function costs.
#[derive(Clone, Debug)]
pub struct Costs {
    /// One for each instruction, in the order of [`Function::walk`].
    pub insts: Vec<Cost>,
    /// Whether every loop has a known trip count, so that the total is more than a guess.
    pub is_bounded: bool,
}

impl Costs {
    /// Weighs `function`, in whose work-items `uniformity` says where branches and loops diverge.
    pub fn of(function: &Function, uniformity: &UniformityInfo, table: &impl CostTable) -> Costs {
        let costs = Costs { insts: Vec::new(), is_bounded: true };
        let mut walker = Walker { function, uniformity, table, costs };
        walker.region(function.body(), Site { executions: 1.0, slowdown: 1.0, is_masked: false });
        walker.costs
    }

    /// The cost of one run of the function.
    pub fn total(&self) -> f64 {
        self.insts.iter().map(Cost::total).sum()
    }
}

/// What the branches and loops round an instruction mean for it.
#[derive(Clone, Copy)]
struct Site {
    executions: f64,
    slowdown: f64,
    is_masked: bool,
}

struct Walker<'a, T> {
    function: &'a Function,
    uniformity: &'a UniformityInfo,
    table: &'a T,
    costs: Costs,
}

impl<T: CostTable> Walker<'_, T> {
    /// Gives the cost of one run of `region`.
    fn region(&mut self, region: Region, site: Site) -> f64 {
        self.function[region].insts.iter().map(|&inst| self.inst(inst, site)).sum()
    }

    /// Gives the cost of one run of `inst`, with all that it holds.
    fn inst(&mut self, inst: Inst, site: Site) -> f64 {
        let (data, position) = (&self.function[inst], self.costs.insts.len());
        let own = self.table.instruction(inst, site.is_masked) * site.slowdown;
        self.costs.insts.push(Cost {
            inst,
            span: data.span,
            each: own,
            executions: site.executions,
        });
        let site = Site { is_masked: site.is_masked || self.uniformity.diverges(inst), ..site };
        match data.op {
            Op::If { .. } => {
                let share = self.table.arm_share(inst);
                own + share
                    * self.contents(inst, Site { executions: site.executions * share, ..site })
            }
            Op::For { .. } | Op::While { .. } => {
                let trip_count = data.ranges().next().and_then(|it| it.trip_count(self.function));
                self.costs.is_bounded &= trip_count.is_some();
                let iterations = self.table.iterations(inst, trip_count.map(|count| count as f64));
                let iterations = iterations.min(MAX_EXECUTIONS / site.executions.max(1.0));
                let (executions, slowdown) =
                    (site.executions * iterations, self.table.slowdown(inst));
                let inside = Site { executions, slowdown: site.slowdown * slowdown, ..site };
                let body = self.contents(inst, inside);
                // The time for which an iteration waits is put down to the loop itself.
                let each = (own * slowdown).max(self.table.least_iteration(inst) - body);
                self.costs.insts[position] = Cost { inst, span: data.span, each, executions };
                iterations * (each + body)
            }
            _ => own + self.contents(inst, site),
        }
    }

    fn contents(&mut self, inst: Inst, site: Site) -> f64 {
        self.function[inst].op.regions().into_iter().map(|region| self.region(region, site)).sum()
    }
}
