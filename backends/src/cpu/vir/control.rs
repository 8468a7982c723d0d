//! Branches and loops, for whatever holds a [`Builder`].

use trilby_ir::{BinaryOp, CompareOp, Scalar, UnaryOp};

use super::{Builder, Op, Pointer, Type};
use crate::cpu::graph::{Block, Value, Values};

/// A value of which any lane can be had by its number.
#[derive(Clone, Copy)]
pub(super) enum Indexable {
    Uniform(Value),
    Ramp(Value, i32),
    Stored(Scalar, Pointer),
}

impl Builder {
    /// A block that is as cold as the current one.
    pub(in crate::cpu) fn block(&mut self) -> Block {
        self.graph.add_block(self.graph[self.current()].is_cold)
    }

    pub(in crate::cpu) fn cold_block(&mut self) -> Block {
        self.graph.add_block(true)
    }

    /// Says that the current block seldom runs.
    pub(in crate::cpu) fn make_cold(&mut self) {
        let current = self.current();
        self.graph[current].is_cold = true;
    }

    /// Gives `block` a parameter of the type of each of `values`.
    pub(in crate::cpu) fn params_like(&mut self, block: Block, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&like| self.graph.add_param(block, self.graph.ty(like))).collect()
    }

    /// Goes on in `block`, after all that jump forwards to it.
    pub(in crate::cpu) fn switch_to(&mut self, block: Block) {
        self.graph.layout.push(block);
    }

    fn end(&mut self, op: Op, args: &[Value], successors: &[Block]) {
        self.emit(op, args, &[]);
        let current = self.current();
        self.graph[current].successors = successors.into();
    }

    pub(in crate::cpu) fn jump(&mut self, to: Block, args: &[Value]) {
        self.end(Op::Jump, args, &[to]);
    }

    /// Nothing else may go to these two blocks.
    pub(in crate::cpu) fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        match self.graph.negated(condition) {
            Some(opposite) => self.branch(opposite, otherwise, then),
            None => self.end(Op::Branch, &[condition], &[then, otherwise]),
        }
    }

    pub(in crate::cpu) fn give(&mut self, status: Value) {
        self.end(Op::Return, &[status], &[]);
    }

    /// Jumps to `exit` unless `condition` holds.
    pub(in crate::cpu) fn go_on_if(&mut self, condition: Value, exit: Block, args: &[Value]) {
        let (next, edge) = (self.block(), self.block());
        self.graph[edge].is_cold |= self.graph[exit].is_cold;
        self.branch(condition, next, edge);
        self.switch_to(edge);
        self.jump(exit, args);
        self.switch_to(next);
    }

    /// Goes on in a new block, and gives it and its parameters, which start as `entry`.
    pub(in crate::cpu) fn enter_loop(&mut self, entry: &[Value]) -> (Block, Vec<Value>) {
        let header = self.block();
        let params = self.params_like(header, entry);
        self.jump(header, entry);
        self.switch_to(header);
        (header, params)
    }

    pub(super) fn lanes_in_memory(&mut self, x: Value) -> Indexable {
        match self.graph.source(x) {
            _ if !self.ty(x).is_vector() => Indexable::Uniform(x),
            Some((Op::Constant(_) | Op::Splat, _)) => Indexable::Uniform(self.extract(x, 0)),
            Some((Op::Ramp(stride), &[first])) => Indexable::Ramp(first, stride),
            _ => {
                let (slot, stored) = (self.scratch(self.ty(x).bytes()), self.storable(x));
                self.store(stored, slot);
                Indexable::Stored(self.ty(x).lane, slot)
            }
        }
    }

    pub(super) fn pick(&mut self, lanes: Indexable, lane: Value) -> Value {
        match lanes {
            Indexable::Uniform(x) => x,
            Indexable::Ramp(first, stride) => {
                let ty = self.ty(first).lane;
                let lane = self.cast(Scalar::I64, ty, lane);
                let distance = self.with(BinaryOp::Mul, ty, lane, stride);
                self.combine(BinaryOp::Add, first, distance)
            }
            Indexable::Stored(ty, slot) => {
                let at = self.indexed(slot, (Scalar::I64, lane), ty.size());
                let stored = if ty == Scalar::Bool { Scalar::U8 } else { ty };
                let loaded = self.load(Type::scalar(stored), at);
                self.restored(ty, loaded)
            }
        }
    }
}

/// The methods pass their holder on to the closures that build the arms and bodies.
pub(in crate::cpu) trait Build: Sized {
    fn builder(&mut self) -> &mut Builder;

    /// Frees the scratch memory that `body` takes.
    fn scoped<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let taken = self.builder().scratch_taken;
        let result = body(self);
        self.builder().scratch_taken = taken;
        result
    }

    /// A loop that runs `iteration` at least once. That gives whether to go on, and the next values
    /// for those that it takes.
    fn do_while<const N: usize>(
        &mut self,
        entry: [Value; N],
        iteration: impl FnOnce(&mut Self, [Value; N]) -> (Value, [Value; N]),
    ) {
        let (header, params) = self.builder().enter_loop(&entry);
        let (again, next) = iteration(self, std::array::from_fn(|at| params[at]));
        let builder = self.builder();
        let (latch, done) = (builder.block(), builder.block());
        builder.branch(again, latch, done);
        builder.switch_to(latch);
        builder.jump(header, &next);
        builder.switch_to(done);
    }

    /// What the arm that `condition` picks gives. `arm` is called with true and then with false, and
    /// gives values of the same types each time.
    fn fork(
        &mut self,
        condition: Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Value>,
    ) -> Vec<Value> {
        let [then, otherwise, merge] = [(); 3].map(|()| self.builder().block());
        self.builder().branch(condition, then, otherwise);
        let mut merged = Vec::new();
        for (block, taken) in [(then, true), (otherwise, false)] {
            self.builder().switch_to(block);
            let given = arm(self, taken);
            if taken {
                merged = self.builder().params_like(merge, &given);
            }
            self.builder().jump(merge, &given);
        }
        self.builder().switch_to(merge);
        merged
    }

    /// Runs `body` only if `condition` holds.
    fn when(&mut self, condition: Value, body: impl FnOnce(&mut Self)) {
        let merge = self.builder().block();
        self.builder().go_on_if(condition, merge, &[]);
        body(self);
        self.builder().jump(merge, &[]);
        self.builder().switch_to(merge);
    }

    /// Runs `body` for each lane of `mask` that is set, of which there is at least one. It takes
    /// the lane's number as an `i64`, and that lane of each input. It gives a scalar of each of the
    /// types of `outputs`, and those make up the vectors that this gives.
    fn each_lane(
        &mut self,
        mask: Value,
        inputs: &[Value],
        outputs: &[Scalar],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Values,
    ) -> Values {
        let lanes = self.builder().ty(mask).lanes;
        if lanes == 1 {
            let lane = self.builder().constant(0_i64);
            return body(self, lane, inputs);
        }
        self.scoped(|this| {
            let builder = this.builder();
            let inputs: Vec<_> = inputs.iter().map(|&x| builder.lanes_in_memory(x)).collect();
            let slots: Vec<_> =
                outputs.iter().map(|ty| builder.scratch(lanes * ty.size())).collect();
            let active = builder.bits(mask);
            this.do_while([active], |this, [left]| {
                let builder = this.builder();
                let lane = builder.unary(UnaryOp::TrailingZeros, Scalar::U64, left);
                let scalars: Values = inputs.iter().map(|&x| builder.pick(x, lane)).collect();
                let results = body(this, lane, &scalars);
                let builder = this.builder();
                for ((&result, ty), &slot) in results.iter().zip(outputs).zip(&slots) {
                    let at = builder.indexed(slot, (Scalar::I64, lane), ty.size());
                    builder.store(result, at);
                }
                let below = builder.with(BinaryOp::Sub, Scalar::U64, left, 1);
                let left = builder.combine(BinaryOp::And, left, below);
                (builder.test(CompareOp::Ne, Scalar::U64, left, 0), [left])
            });
            let output = |(&ty, &slot)| this.builder().load(Type::new(ty, lanes), slot);
            outputs.iter().zip(&slots).map(output).collect()
        })
    }
}

impl Build for Builder {
    fn builder(&mut self) -> &mut Builder {
        self
    }
}
