//! Estimates what a gang costs, well enough to rank the ways to run one kernel.

use trilby_ir::{BinaryOp, Def, Function, Inst, InstData, Op, Region, Scalar, UnaryOp, Value};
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

/// The turns of a loop whose bounds are not constants.
const UNKNOWN_TURNS: f64 = 32.0;

/// The least that a turn costs if it carries a float, which waits for the last.
const FLOAT_LATENCY: f64 = 3.5 * ISSUE_WIDTH;

/// A branch or a loop that goes its own way, with its share of mispredictions.
const UNPREDICTABLE: f64 = 8.0;

/// The operations from which an arm counts as long.
const LONG_ARM: usize = 24;

/// An atomic.
const LOCKED: f64 = 25.0;

/// What the model says of one version.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Estimate {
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
        let mut model = Model {
            function,
            uniformity,
            lanes,
            registers,
            is_bounded: true,
            size: 0.0,
            work_by_size: [0.0; 4],
            busiest_loop: (0.0, 0),
        };
        let instructions = model.region(function.body(), Context { runs: 1.0, is_masked: false });
        let work = |log: &usize| model.work_by_size[*log];
        let commonest = [0, 1, 3, 2].into_iter().max_by(|a, b| work(a).total_cmp(&work(b)));
        Estimate {
            cycles: (instructions + 2.0) / ISSUE_WIDTH,
            is_bounded: model.is_bounded,
            size: model.size,
            lane_bytes: 1 << commonest.unwrap_or(2),
            carried_registers: model.busiest_loop.1,
        }
    }
}

/// Where an instruction stands.
#[derive(Clone, Copy)]
struct Context {
    /// How often it runs.
    runs: f64,
    is_masked: bool,
}

/// Costs are in simple instructions.
struct Model<'f> {
    function: &'f Function,
    uniformity: &'f UniformityInfo,
    lanes: u32,
    registers: Registers,
    is_bounded: bool,
    size: f64,
    /// Bytes of varying results, by the logarithm of their size.
    work_by_size: [f64; 4],
    /// How often it turns, and the registers that it carries.
    busiest_loop: (f64, u32),
}

impl Model<'_> {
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

    fn region(&mut self, region: Region, context: Context) -> f64 {
        self.function[region].insts.iter().map(|&inst| self.inst(inst, context)).sum()
    }

    fn inst(&mut self, inst: Inst, context: Context) -> f64 {
        let data = &self.function[inst];
        let guard = if self.uniformity.is_guarded(inst) { 3.0 } else { 0.0 };
        let own = match &data.op {
            Op::If { .. } => return self.branch(inst, context),
            Op::For { .. } | Op::While { .. } => return self.repeat(inst, context),
            Op::Load(_) | Op::Store(_) => self.access(data, context),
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
        if let [result] = data.results[..]
            && self.is_varying(result)
            && let Some(ty) = self.function.ty(result).lane().filter(|&ty| ty != Scalar::Bool)
        {
            self.work_by_size[ty.size().ilog2() as usize] += context.runs * f64::from(ty.size());
        }
        self.size += own.min(4.0 * f64::from(self.lanes)) + guard;
        own + guard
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

    fn access(&self, data: &InstData, context: Context) -> f64 {
        let (ty, members) = moved(self.function, data);
        let (members, lanes) = (f64::from(members), f64::from(self.lanes));
        let is_load = matches!(data.op, Op::Load(_));
        let is_private = self.is_varying(data.operands[0]);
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
        match context.is_masked {
            false => whole,
            true if is_branchless => whole + 3.0 * self.pack(Scalar::I32),
            // As often as not, some lanes are idle and the others go one by one.
            true => 0.5 * whole + 0.5 * (2.0 * UNPREDICTABLE + lanes * (8.0 + 2.0 * members)),
        }
    }

    /// Whether a branch either keeps what it has, or works out a replacement at length and from no
    /// buffer. That is how routines treat rare arguments.
    fn is_special_case(&self, branch: &InstData) -> bool {
        let function = self.function;
        let arms = branch.op.regions();
        let mut work = arms.iter().flat_map(|&arm| function.walk(arm)).map(|inst| &function[inst]);
        let reads_buffer = |inst: &InstData| {
            inst.op.access().is_some() && !matches!(function.def(inst.operands[0]), Def::Table(_))
        };
        arms.iter().any(|&arm| function[arm].insts.is_empty())
            && (0..LONG_ARM).all(|_| work.next().is_some_and(|inst| !reads_buffer(inst)))
    }

    fn branch(&mut self, inst: Inst, context: Context) -> f64 {
        let data = &self.function[inst];
        let diverges = self.uniformity.diverges(inst);
        let share = if self.is_special_case(data) {
            0.05
        } else if diverges {
            0.7
        } else {
            0.5
        };
        let inside =
            Context { runs: context.runs * share, is_masked: context.is_masked || diverges };
        let arms: f64 = data.op.regions().iter().map(|&arm| self.region(arm, inside)).sum();
        let masks =
            if diverges { 2.0 * self.pack(Scalar::Bool) + self.packs(&data.results) } else { 0.0 };
        self.size += masks + 2.0;
        share * arms + masks + 2.0
    }

    fn repeat(&mut self, inst: Inst, context: Context) -> f64 {
        let (function, data) = (self.function, &self.function[inst]);
        let regions = data.op.regions();
        let known = match data.op {
            Op::For { .. } => {
                function.as_int(data.operands[1]).zip(function.as_int(data.operands[0]))
            }
            _ => None,
        };
        self.is_bounded &= known.is_some();
        let diverges = self.uniformity.diverges(inst);
        let mut turns = known.map_or(UNKNOWN_TURNS, |(end, start)| (end - start).max(0) as f64);
        let mut overhead = 2.0;
        if diverges {
            // A gang waits for its slowest lane.
            turns *= 1.5;
            overhead += self.pack(Scalar::Bool) + 3.0;
        }
        // Deep nests would pass any number.
        turns = turns.min(1e15 / context.runs.max(1.0));
        let inside =
            Context { runs: context.runs * turns, is_masked: context.is_masked || diverges };
        let carried = &function[regions[0]].params;
        if inside.runs > self.busiest_loop.0 {
            // As much again is usually alive from a header to its body.
            self.busiest_loop =
                (inside.runs, (self.packs(carried) as usize * regions.len()) as u32);
        }
        self.size += overhead;
        let turn =
            overhead + regions.iter().map(|&region| self.region(region, inside)).sum::<f64>();
        let waits = carried.iter().any(|&value| function.scalar(value).is_float());
        turns * if waits { turn.max(FLOAT_LATENCY) } else { turn }
    }
}
