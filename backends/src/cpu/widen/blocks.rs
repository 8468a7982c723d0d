//! Cranelift's blocks, and the values that pass between them.

use cranelift_codegen::ir::{self, Block, BlockArg, InstBuilder};
use trilby_ir::Value;

use super::Widener;
use super::lanes::Registers;

impl Widener<'_> {
    pub(super) fn jump(&mut self, to: Block, registers: &[ir::Value]) {
        self.select.ins().jump(to, &arguments(registers));
    }

    pub(super) fn branch(
        &mut self,
        condition: ir::Value,
        then: (Block, &[ir::Value]),
        otherwise: (Block, &[ir::Value]),
    ) {
        if let Some(opposite) = self.select.negated(condition) {
            return self.branch(opposite, otherwise, then);
        }
        let (first, second) = (arguments(then.1), arguments(otherwise.1));
        self.select.ins().brif(condition, then.0, &first, otherwise.0, &second);
    }

    pub(super) fn go_on_if(
        &mut self,
        condition: ir::Value,
        otherwise: Block,
        registers: &[ir::Value],
    ) {
        let next = self.select.builder.create_block();
        self.branch(condition, (next, &[]), (otherwise, registers));
        self.select.builder.switch_to_block(next);
    }

    pub(super) fn cold_block(&mut self) -> Block {
        let block = self.select.builder.create_block();
        self.select.builder.set_cold_block(block);
        block
    }

    /// Gives `block` a parameter for each register of `parts`.
    pub(super) fn params_like(&mut self, block: Block, parts: &[Registers]) -> Vec<Registers> {
        let mut param = |&like: &ir::Value| {
            let ty = self.select.type_of(like);
            self.select.builder.append_block_param(block, ty)
        };
        parts.iter().map(|part| part.iter().map(&mut param).collect()).collect()
    }

    /// Goes on in a new block, and gives it and its parameters, which start as `entry`.
    pub(super) fn enter_loop(&mut self, entry: &[Registers]) -> (Block, Vec<Registers>) {
        let block = self.select.builder.create_block();
        let params = self.params_like(block, entry);
        self.jump(block, &entry.concat());
        self.select.builder.switch_to_block(block);
        (block, params)
    }

    /// A loop of ours, which runs `iteration` at least once. That gives whether to go on, and the next
    /// values for those that it takes.
    pub(super) fn do_while<const N: usize>(
        &mut self,
        entry: [ir::Value; N],
        iteration: impl FnOnce(&mut Self, [ir::Value; N]) -> (ir::Value, [ir::Value; N]),
    ) {
        let (top, params) = self.enter_loop(&[entry[..].into()]);
        let (again, next) = iteration(self, std::array::from_fn(|at| params[0][at]));
        let done = self.select.builder.create_block();
        self.branch(again, (top, &next), (done, &[]));
        self.select.builder.switch_to_block(done);
    }

    /// The arm that `condition` picks, of two that give registers alike. `arm` is called with
    /// true and then with false.
    pub(super) fn fork(
        &mut self,
        condition: ir::Value,
        mut arm: impl FnMut(&mut Self, bool) -> Vec<Registers>,
    ) -> Vec<Registers> {
        let [then, otherwise, merge] = [(); 3].map(|()| self.select.builder.create_block());
        self.branch(condition, (then, &[]), (otherwise, &[]));
        let mut merged = Vec::new();
        for (block, taken) in [(then, true), (otherwise, false)] {
            self.select.builder.switch_to_block(block);
            let given = arm(self, taken);
            if taken {
                merged = self.params_like(merge, &given);
            }
            self.jump(merge, &given.concat());
        }
        self.select.builder.switch_to_block(merge);
        merged
    }

    /// Runs `body` only if `condition` is not 0.
    pub(super) fn when(&mut self, condition: ir::Value, body: impl FnOnce(&mut Self)) {
        let merge = self.select.builder.create_block();
        self.go_on_if(condition, merge, &[]);
        body(self);
        self.jump(merge, &[]);
        self.select.builder.switch_to_block(merge);
    }

    /// `sources`, as `targets` take them.
    pub(super) fn pass(&mut self, sources: &[Value], targets: &[Value]) -> Vec<Registers> {
        let pairs = sources.iter().zip(targets);
        pairs.map(|(&source, &target)| self.registers(target, &self.get(source))).collect()
    }

    pub(super) fn receive(&mut self, targets: &[Value], parts: &[Registers]) {
        for (&target, part) in targets.iter().zip(parts) {
            self.define(target, self.of_registers(target, part));
        }
    }
}

fn arguments(registers: &[ir::Value]) -> Vec<BlockArg> {
    registers.iter().map(|&register| register.into()).collect()
}
