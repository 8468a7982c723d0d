//! Compaction: once few lanes are left in a divergent loop, packs them into a narrow gang that
//! does the rest of it.
//!
//! ```text
//! active   . . x . . . . x . x . . . . . .        positions   2 7 9 0
//! ranks    0 0 0 0 0 0 0 1 0 2 0 0 0 0 0 0   ──►  active      x x x .
//! ```

use cranelift_entity::EntitySet;
use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp, Value};

use super::lanes::Lanes;
use super::loops::{Loop, State};
use super::{Gang, Wide, Widener};
use crate::cpu::graph::Block;
use crate::cpu::plan::Remainder;
use crate::cpu::vir::{Build, Type};

impl Widener<'_> {
    /// The iterations of a loop, the last of them in a narrower gang.
    pub(super) fn iterate_with_remainder(
        &mut self,
        this_loop: &mut Loop,
        entry: State,
        Remainder { lanes, patience }: Remainder,
    ) {
        let remainder = self.builder.block();
        let state = entry.with(&self.builder.params_like(remainder, &entry.flattened()));
        this_loop.remainder = Some((remainder, lanes));
        let patience = Some(self.builder.constant(i64::from(patience)));
        self.iterate(this_loop, &State { patience, ..entry });

        self.builder.switch_to(remainder);
        let active = state.active.expect("the loop diverges");
        let has_lanes = self.builder.any(active);
        self.builder.go_on_if(has_lanes, this_loop.exit, &state.aside);
        let (positions, ranks) = self.enumerate(active, lanes);
        let mut results = self.compacted(this_loop, &state, positions);
        for (result, &aside) in results.iter_mut().zip(&state.aside) {
            let spread = self.shuffled(*result, ranks);
            *result = self.builder.select(active, spread, aside);
        }
        self.builder.jump(this_loop.exit, &results);
    }

    /// Goes to `remainder` if no lane is active, or at most so many `lanes` once patience is spent. A
    /// tested loop will run its header again there, which the plan has found to be harmless.
    pub(super) fn leave_if_few(&mut self, state: &mut State, remainder: Block, lanes: u32) {
        let count = self.count(state.active.expect("the loop diverges"));
        let (builder, patience) =
            (&mut self.builder, state.patience.take().expect("the loop has a remainder"));
        let patience = builder.with(BinaryOp::Sub, Scalar::I64, patience, 1);
        let is_waiting = builder.test(CompareOp::Gt, Scalar::I64, patience, 0);
        let [none, lanes] = [0, lanes].map(|count| builder.constant(count));
        let few = builder.select(is_waiting, none, lanes);
        let has_many = builder.compare(CompareOp::Gt, Scalar::I32, count, few);
        builder.go_on_if(has_many, remainder, &state.flattened());
        state.patience = Some(patience);
    }

    fn count(&mut self, mask: Wide) -> Wide {
        let bits = self.builder.bits(mask);
        let count = self.builder.unary(UnaryOp::CountOnes, Scalar::U64, bits);
        self.builder.cast(Scalar::U64, Scalar::I32, count)
    }

    /// The position of each of the `active` lanes, in a vector of so many `lanes`; and for each of
    /// them, how many come before it.
    fn enumerate(&mut self, active: Wide, lanes: u32) -> (Wide, Wide) {
        self.scoped(|this| {
            let (ty, builder) = (Type::new(Scalar::I32, lanes), &mut this.builder);
            let (positions, bits) = (builder.scratch(ty.bytes()), builder.bits(active));
            let ranks = builder.each_lane(active, &[], &[Scalar::I32], |builder, lane, _| {
                let one = builder.constant(1_u64);
                let own = builder.combine(BinaryOp::Shl, one, lane);
                let below = builder.combine(BinaryOp::Sub, own, one);
                let before = builder.combine(BinaryOp::And, bits, below);
                let rank = builder.unary(UnaryOp::CountOnes, Scalar::U64, before);
                let at = builder.indexed(positions, (Scalar::I64, rank), ty.lane.size());
                let [lane, rank] = [lane, rank].map(|x| builder.cast(Scalar::I64, Scalar::I32, x));
                builder.store(lane, at);
                [rank][..].into()
            });
            (builder.load(ty, positions), ranks[0])
        })
    }

    /// Runs the loop to its end for the lanes at `positions`, and gives what they put aside.
    fn compacted(&mut self, wide: &Loop, state: &State, positions: Wide) -> Vec<Wide> {
        let (lanes, count) =
            (self.builder.ty(positions).lanes, self.count(state.active.expect("it diverges")));
        let packed: Vec<Wide> =
            state.flattened().into_iter().map(|x| self.shuffled(x, positions)).collect();
        let first = self.builder.constant(0);
        let numbers = self.builder.ramp(first, 1, lanes);
        let active = self.builder.compare(CompareOp::Lt, Scalar::I32, numbers, count);
        let entry = State { active: Some(active), ..state.with(&packed) };

        let outside: Vec<(Value, Lanes)> =
            self.free_values(wide).into_iter().map(|value| (value, self.get(value))).collect();
        for (value, lanes) in &outside {
            let members = lanes.members().iter().map(|member| match *member {
                Lanes::Varying(vector) => Lanes::Varying(self.shuffled(vector, positions)),
                _ => member.clone(),
            });
            self.values[*value] = Some(Lanes::of_members(members));
        }
        let narrow = Gang { lanes, active: Some(active), positions: Some(positions), ..self.gang };
        let (gang, exit) = (std::mem::replace(&mut self.gang, narrow), self.builder.block());
        let results = self.builder.params_like(exit, &entry.aside);
        let positions = wide.positions.clone();
        self.iterate(&Loop { inst: wide.inst, positions, exit, remainder: None }, &entry);
        self.builder.switch_to(exit);
        self.gang = gang;
        outside.into_iter().for_each(|(value, lanes)| self.values[value] = Some(lanes));
        results
    }

    /// The values from outside a loop that it uses, unless they are uniform.
    fn free_values(&self, this_loop: &Loop) -> Vec<Value> {
        let (function, data) = (self.function, &self.function[this_loop.inst]);
        let (mut defined, mut used) = (EntitySet::new(), data.operands.to_vec());
        let mut regions = data.op.regions().to_vec();
        while let Some(region) = regions.pop() {
            function[region].params.iter().for_each(|&param| _ = defined.insert(param));
            used.extend(&function[region].yields);
            for inner in function[region].insts.iter().map(|&inst| &function[inst]) {
                inner.results.iter().for_each(|&result| _ = defined.insert(result));
                used.extend(&inner.operands);
                regions.extend(inner.op.regions());
            }
        }
        used.retain(|&value| !self.uniformity.is_uniform(value) && defined.insert(value));
        used
    }

    /// The lanes of `x` that `indices` number. A scalar stays as it is.
    fn shuffled(&mut self, x: Wide, indices: Wide) -> Wide {
        let ty = self.builder.ty(x);
        if !ty.is_vector() {
            return x;
        }
        let table = self.builder.storable(x);
        let shuffled = self.builder.shuffle(table, indices);
        self.builder.restored(ty.lane, shuffled)
    }
}
