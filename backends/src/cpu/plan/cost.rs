//! The cost table of a processor. It says what a gang costs, well enough to rank the ways to run one kernel.

use trilby_ir::{BinaryOp, Function, Inst, InstData, Op, Scalar, UnaryOp, Value};
use trilby_passes::analysis::cost::{Cost, CostTable, Costs, RARE, is_special_case};
use trilby_passes::analysis::uniformity::UniformityInfo;

use super::pattern::{Pattern, moved};

/// The vector registers of a processor.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Registers {
    pub(in crate::cpu) count: u32,
    pub(in crate::cpu) bytes: u32,
}

/// Simple instructions that a core finishes in a cycle.
const ISSUE_WIDTH: f64 = 3.0;

/// The iterations of a loop whose bounds are not constants.
const UNKNOWN_ITERATIONS: f64 = 32.0;

/// The least that an iteration costs if it carries a float, which waits for the last.
const FLOAT_LATENCY: f64 = 3.5 * ISSUE_WIDTH;

/// A branch or a loop that goes its own way, with its share of mispredictions.
const UNPREDICTABLE: f64 = 8.0;

/// An atomic.
const LOCKED: f64 = 25.0;

/// What the model says of one version.
pub(in crate::cpu) struct Estimate {
    /// What each instruction adds to a gang's time, in simple instructions.
    pub(in crate::cpu) costs: Costs,
    /// The time of one gang.
    pub(in crate::cpu) cycles: f64,
    /// Whether every loop has constant bounds, so that `cycles` is more than a guess.
    pub(in crate::cpu) is_bounded: bool,
    /// Instructions, each counted once.
    pub(super) size: f64,
    /// The size of the varying values that most of the work is on.
    pub(super) lane_bytes: u32,
    /// Registers of varying values that go round the busiest loop.
    pub(super) carried_registers: u32,
}

impl Estimate {
    pub(super) fn of(
        function: &Function,
        uniformity: &UniformityInfo,
        lanes: u32,
        registers: Registers,
    ) -> Estimate {
        let table = Table { function, uniformity, lanes, registers };
        let costs = Costs::of(function, uniformity, &table);
        Estimate {
            cycles: (costs.total() + 2.0) / ISSUE_WIDTH,
            is_bounded: costs.is_bounded,
            size: costs.insts.iter().map(|cost| table.size(cost)).sum(),
            lane_bytes: table.lane_bytes(&costs),
            carried_registers: table.carried_registers(&costs),
            costs,
        }
    }
}

/// Its unit is a simple instruction.
struct Table<'f> {
    function: &'f Function,
    uniformity: &'f UniformityInfo,
    lanes: u32,
    registers: Registers,
}

impl CostTable for Table<'_> {
    fn instruction(&self, inst: Inst, is_masked: bool) -> f64 {
        let (data, diverges) = (&self.function[inst], self.uniformity.diverges(inst));
        let own = match &data.op {
            Op::If { .. } if diverges => {
                return 2.0 + 2.0 * self.pack(Scalar::Bool) + self.packs(&data.results);
            }
            Op::For { .. } | Op::While { .. } if diverges => return 5.0 + self.pack(Scalar::Bool),
            Op::If { .. } | Op::For { .. } | Op::While { .. } => return 2.0,
            Op::Load(_) | Op::Store(_) => self.access(data, is_masked),
            Op::Atomic(..)
                if self.function.scalar(data.results[0]).is_int()
                    && Pattern::of(self.function, self.uniformity, data) == Pattern::Uniform =>
            {
                LOCKED + self.packs(&data.operands)
            }
            Op::Atomic(..) | Op::Print(_) => LOCKED * f64::from(self.lanes),
            Op::Check(_) => 2.0 + 2.0 * self.packs(&data.operands),
            Op::Barrier => 30.0,
            Op::Construct(_) | Op::Extract(_) | Op::Unspecified(_) => 0.0,
            Op::Context(..) | Op::Length(..) | Op::Private(_) | Op::Shared(_) => 0.0,
            _ if self.is_varying(data.results[0]) => self.on_packs(data),
            _ => self.on_scalars(data),
        };
        own + if self.uniformity.is_guarded(inst) { 3.0 } else { 0.0 }
    }

    fn arm_share(&self, branch: Inst) -> f64 {
        match self.uniformity.diverges(branch) {
            _ if is_special_case(self.function, branch) => RARE,
            true => 0.7,
            false => 0.5,
        }
    }

    fn iterations(&self, repeated: Inst, trip_count: Option<f64>) -> f64 {
        // A gang waits for its slowest lane.
        let waiting = if self.uniformity.diverges(repeated) { 1.5 } else { 1.0 };
        waiting * trip_count.unwrap_or(UNKNOWN_ITERATIONS)
    }

    fn least_iteration(&self, repeated: Inst) -> f64 {
        let mut carried = self.function[repeated].results.iter();
        if carried.any(|&value| self.function.scalar(value).is_float()) {
            FLOAT_LATENCY
        } else {
            0.0
        }
    }
}

impl Table<'_> {
    /// The machine instructions of one operation. What is dear is a loop, or one slow instruction.
    fn size(&self, cost: &Cost) -> f64 {
        let is_control = !self.function[cost.inst].op.regions().is_empty();
        if is_control { cost.each } else { cost.each.min(4.0 * f64::from(self.lanes)) }
    }

    fn lane_bytes(&self, costs: &Costs) -> u32 {
        // Bytes of varying results, by the logarithm of their size.
        let mut work = [0.0; 4];
        for cost in &costs.insts {
            let data = &self.function[cost.inst];
            if let [result] = data.results[..]
                && data.op.regions().is_empty()
                && self.is_varying(result)
                && let Some(ty) = self.function.ty(result).lane().filter(|&ty| ty != Scalar::Bool)
            {
                work[ty.size().ilog2() as usize] += cost.executions * f64::from(ty.size());
            }
        }
        // The last of equals wins.
        let commonest =
            [0, 1, 3, 2].into_iter().max_by(|&a, &b| f64::total_cmp(&work[a], &work[b]));
        1 << commonest.unwrap_or(2)
    }

    fn carried_registers(&self, costs: &Costs) -> u32 {
        let loops =
            costs.insts.iter().rev().filter(|cost| cost.executions > 0.0).filter_map(|cost| {
                Some((cost.executions, self.function.as_loop(&self.function[cost.inst])?))
            });
        let Some((_, busiest)) = loops.max_by(|a, b| a.0.total_cmp(&b.0)) else { return 0 };
        // As much again is usually alive from a header to its body.
        let regions = if busiest.first == busiest.last { 1 } else { 2 };
        self.packs(&self.function[busiest.first].params) as u32 * regions
    }

    fn is_varying(&self, value: Value) -> bool {
        self.uniformity.get(value).stride().is_none()
    }

    /// The registers of a pack. A mask is taken to be as wide as a word.
    fn pack(&self, ty: Scalar) -> f64 {
        let bytes = if ty == Scalar::Bool { 4 } else { ty.size() };
        (self.lanes * bytes).div_ceil(self.registers.bytes).into()
    }

    fn packs(&self, values: &[Value]) -> f64 {
        let varying = values.iter().filter(|&&value| self.is_varying(value));
        varying.map(|&value| self.pack(self.function.scalar(value))).sum()
    }

    fn on_scalars(&self, data: &InstData) -> f64 {
        let ty = self.function.scalar(data.operands[0]);
        match data.op {
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) | Op::Unary(UnaryOp::Sqrt) => {
                3.0 * f64::from(ty.size().max(4))
            }
            Op::Cast(to) if to.is_float() != ty.is_float() => 3.0,
            _ => 1.0,
        }
    }

    fn on_packs(&self, data: &InstData) -> f64 {
        let last = data.operands[data.operands.len() - 1];
        let (ty, to) = (self.function.scalar(last), self.function.scalar(data.results[0]));
        let lane_by_lane = f64::from(self.lanes) * (self.on_scalars(data) + 3.0);
        let each = match data.op {
            Op::Binary(op) if op.divides(ty) && ty.size() == 8 => return lane_by_lane,
            Op::Binary(op) if op.divides(ty) => 30.0,
            Op::Binary(BinaryOp::Mul) if ty.is_int() && matches!(ty.size(), 1 | 8) => 6.0,
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) if !self.uniformity.is_uniform(last) => 16.0,
            Op::Unary(UnaryOp::LeadingZeros | UnaryOp::TrailingZeros) => return lane_by_lane,
            Op::Cast(_)
                if ty.is_float() != to.is_float()
                    && [ty, to].iter().any(|t| t.is_int() && t.size() == 8) =>
            {
                return lane_by_lane;
            }
            _ => self.on_scalars(data),
        };
        let strided = data
            .operands
            .iter()
            .filter(|&&x| !self.is_varying(x) && !self.uniformity.is_uniform(x));
        let widest =
            if to == Scalar::Bool { self.pack(ty) } else { self.pack(ty).max(self.pack(to)) };
        widest * (each + strided.count() as f64)
    }

    fn access(&self, data: &InstData, is_masked: bool) -> f64 {
        let (ty, members) = moved(self.function, data);
        let (members, lanes) = (f64::from(members), f64::from(self.lanes));
        let is_load = matches!(data.op, Op::Load(_));
        let is_private = data.base().is_some_and(|origin| self.is_varying(origin));
        let (whole, is_branchless) = match Pattern::of(self.function, self.uniformity, data) {
            Pattern::Uniform if data.operands.iter().all(|&x| self.uniformity.is_uniform(x)) => {
                return members;
            }
            Pattern::Consecutive => (members * self.pack(ty), is_load && is_private),
            Pattern::Shuffled(step) => (members * self.pack(ty) * (1 + step) as f64, false),
            Pattern::Uniform | Pattern::Strided(_) => {
                (lanes * members * if is_load { 1.2 } else { 2.2 }, false)
            }
            Pattern::Scattered => (lanes * (2.0 + 1.5 * members), is_load),
        };
        match is_masked {
            false => whole,
            true if is_branchless => whole + 3.0 * self.pack(Scalar::I32),
            // As often as not, some lanes are idle and the others go one by one.
            true => 0.5 * whole + 0.5 * (2.0 * UNPREDICTABLE + lanes * (8.0 + 2.0 * members)),
        }
    }
}
