//! Reduction variables: how one is told from other carried values, and the order of its terms.
//!
//! In a `#[parallel]` loop each iteration starts a variable at its operator's [`identity`], and what it
//! leaves is one *term*. The result is the variable's first value, joined to the total of the terms.
//! Only sums and products of floats can tell one grouping from another, and [`Tree`] fixes theirs.

use rustc_hash::FxHashSet;

use crate::subgroup::{LANES, halves};
use crate::{BinaryOp, Constant, ForLoop, Function, Inst, Op, Region, Scalar, Span, Value, eval};

/// The terms of one block of a [`Tree`].
pub const BLOCK: u32 = LANES * LANES;

/// What leaves the other operand of `op` as it is, if `op` can be regrouped.
pub fn identity(op: BinaryOp, ty: Scalar) -> Option<Constant> {
    Some(match (op, ty.is_float()) {
        (BinaryOp::Add, true) => Constant::float(ty, -0.0),
        (BinaryOp::Mul, true) => Constant::float(ty, 1.0),
        (BinaryOp::Min | BinaryOp::Max, true) => Constant::float(ty, f64::NAN),
        (BinaryOp::Add | BinaryOp::Or | BinaryOp::Xor, false) => Constant::zero(ty),
        (BinaryOp::Mul, false) => Constant::int(ty, 1),
        (BinaryOp::And, false) => Constant::int(ty, -1),
        (BinaryOp::Min, false) => Constant::int(ty, ty.range().1),
        (BinaryOp::Max, false) => Constant::int(ty, ty.range().0),
        _ => return None,
    })
}

/// Whether each `op` on `ty`s rounds, so that the result depends on how its terms are grouped.
pub fn rounds(op: BinaryOp, ty: Scalar) -> bool {
    ty.is_float() && matches!(op, BinaryOp::Add | BinaryOp::Mul)
}

/// The total of a sequence of terms, in the one order that every device keeps.
///
/// The terms are cut into blocks of 1,024. In a block, term `i` goes to lane `i % 32`, and each lane
/// joins its terms in order. Then lane `j` takes in lane `j + 16`, and so on with 8, 4, 2 and 1. If
/// there are several blocks, their totals are the terms of the next level.
#[derive(Clone, Debug)]
pub struct Tree {
    op: BinaryOp,
    identity: Constant,
    /// The open block of each level, lowest first.
    levels: Vec<Block>,
}

#[derive(Clone, Debug)]
struct Block {
    lanes: [Constant; LANES as usize],
    terms: u32,
}

impl Tree {
    /// One without terms, if `op` can be regrouped.
    pub fn new(op: BinaryOp, ty: Scalar) -> Option<Tree> {
        Some(Tree { op, identity: identity(op, ty)?, levels: Vec::new() })
    }

    /// What an iteration starts from.
    pub fn identity(&self) -> Constant {
        self.identity
    }

    /// Takes the next term.
    pub fn push(&mut self, term: Constant) {
        self.push_at(0, term);
    }

    /// `first`, joined to the total.
    pub fn finish(mut self, first: Constant) -> Constant {
        let mut level = 0;
        while level + 1 < self.levels.len() {
            self.close(level);
            level += 1;
        }
        self.join(first, self.levels.last().map_or(self.identity, |top| self.total(top)))
    }

    fn push_at(&mut self, level: usize, term: Constant) {
        match self.levels.get(level) {
            None => self.levels.push(self.empty()),
            Some(block) if block.terms == BLOCK => self.close(level),
            Some(_) => {}
        }
        let lane = (self.levels[level].terms % LANES) as usize;
        self.levels[level].lanes[lane] = self.join(self.levels[level].lanes[lane], term);
        self.levels[level].terms += 1;
    }

    /// Hands the open block of `level` to the next level, and opens another.
    fn close(&mut self, level: usize) {
        let total = self.total(&self.levels[level]);
        self.levels[level] = self.empty();
        self.push_at(level + 1, total);
    }

    fn empty(&self) -> Block {
        Block { lanes: [self.identity; LANES as usize], terms: 0 }
    }

    fn total(&self, block: &Block) -> Constant {
        let mut lanes = block.lanes;
        for half in halves().rev().map(|half| half as usize) {
            (0..half).for_each(|lane| lanes[lane] = self.join(lanes[lane], lanes[lane + half]));
        }
        lanes[0]
    }

    fn join(&self, a: Constant, b: Constant) -> Constant {
        eval::binary(self.op, a, b).expect("the operator does not divide")
    }
}

/// All that a loop does with a carried value, if that is only to join terms to it by one operator.
#[derive(Debug, Default)]
pub struct Chain {
    /// That operator, unless nothing updates the value. A subtraction counts as a sum.
    pub operator: Option<BinaryOp>,
    /// Each update, with the position of the variable among its operands.
    pub updates: Vec<(Inst, usize)>,
    /// The values that the variable has in the course of an iteration.
    pub values: FxHashSet<Value>,
}

impl Chain {
    /// The chain of the carried value at `position`, or else where it is used in some other way.
    pub fn of(
        function: &Function,
        whole: &ForLoop,
        position: usize,
    ) -> Result<Chain, Option<Span>> {
        let (carried, mut chain) = (&whole.carried, Chain::default());
        chain.values.insert(carried.params[position]);
        chain.region(function, whole.body)?;
        let has = |value: &Value| chain.values.contains(value);
        let next = carried.next[position];
        let is_unchanged = chain.updates.is_empty() && next == carried.entry[position];
        let others = carried.next.iter().enumerate().filter(|&(at, _)| at != position);
        if !(has(&next) || is_unchanged) {
            return Err(function.producer(next).map(|inst| inst.span));
        }
        let escapes = has(&whole.stop) || others.into_iter().any(|(_, next)| has(next));
        if escapes { Err(None) } else { Ok(chain) }
    }

    fn region(&mut self, function: &Function, region: Region) -> Result<(), Span> {
        function[region].insts.iter().try_for_each(|&inst| self.inst(function, inst))
    }

    fn inst(&mut self, function: &Function, inst: Inst) -> Result<(), Span> {
        let data = &function[inst];
        let held = self.held(data.own_operands());
        let operator = match (&data.op, &held[..]) {
            (op, []) if op.regions().is_empty() => return Ok(()),
            (_, []) => return self.control(function, inst),
            (Op::Select, [1, 2]) => None,
            (Op::Binary(BinaryOp::Sub) | Op::Reduce(BinaryOp::Sub), [0])
            | (Op::MulAdd | Op::MulAddFtz, [2]) => Some(BinaryOp::Add),
            (&Op::Binary(op) | &Op::Reduce(op), [_])
                if identity(op, function.scalar(data.results[0])).is_some() =>
            {
                Some(op)
            }
            _ => return Err(data.span),
        };
        if let Some(operator) = operator {
            if *self.operator.get_or_insert(operator) != operator {
                return Err(data.span);
            }
            self.updates.push((inst, held[0]));
        }
        self.values.insert(data.results[0]);
        Ok(())
    }

    /// The variable may pass through a branch or a loop, as long as it does so on every path.
    fn control(&mut self, function: &Function, inst: Inst) -> Result<(), Span> {
        let (data, inner) = (&function[inst], function.as_loop(&function[inst]));
        let regions = data.op.regions();
        if let Some(carried) = inner.as_ref().map(|inner| &inner.carried) {
            self.values.extend(self.held(&carried.entry).into_iter().map(|at| carried.params[at]));
        }
        regions.iter().try_for_each(|&region| self.region(function, region))?;
        let [first, second] = match &inner {
            Some(inner) if self.values.contains(&inner.stop) => return Err(data.span),
            Some(inner) => [&inner.carried.entry, &inner.carried.next],
            None => [regions[0], regions[regions.len() - 1]].map(|arm| &function[arm].yields),
        };
        let held = self.held(first);
        if held != self.held(second) {
            return Err(data.span);
        }
        self.values.extend(held.into_iter().map(|at| data.results[at]));
        Ok(())
    }

    /// The positions of those of `values` that are the variable.
    fn held(&self, values: &[Value]) -> Vec<usize> {
        (0..values.len()).filter(|&at| self.values.contains(&values[at])).collect()
    }
}

impl ForLoop {
    /// The operator of the carried value at `position`, if the loop is `#[parallel]` and that value's
    /// terms are joined in the order of a [`Tree`].
    pub fn tree_operator(&self, function: &Function, position: usize) -> Option<BinaryOp> {
        let ty = function.ty(self.carried.params[position]).lane()?;
        (self.range.count.parallel && ty.is_float()).then_some(())?;
        Chain::of(function, self, position).ok()?.operator.filter(|&op| rounds(op, ty))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sum(terms: impl Iterator<Item = f32>) -> f64 {
        let mut tree = Tree::new(BinaryOp::Add, Scalar::F32).unwrap();
        terms.for_each(|term| tree.push(term.into()));
        tree.finish(0f32.into()).as_float()
    }

    /// The order as the manual words it.
    fn by_definition(terms: &[f32]) -> f32 {
        if terms.len() > 1024 {
            return by_definition(&terms.chunks(1024).map(by_definition).collect::<Vec<_>>());
        }
        let mut lanes = [-0.0; 32];
        terms.iter().enumerate().for_each(|(i, term)| lanes[i % 32] += term);
        for half in [16, 8, 4, 2, 1] {
            (0..half).for_each(|j| lanes[j] += lanes[j + half]);
        }
        lanes[0]
    }

    #[test]
    fn a_million_hundreds_sum_exactly() {
        assert_eq!(sum(std::iter::repeat_n(100.0, 1_000_000)), 1e8);
    }

    #[test]
    fn the_tree_has_the_stated_order() {
        let terms: Vec<f32> =
            (0..(1 << 20) + 1500).map(|i| (i as f32 * 0.37).sin() * 9.1).collect();
        for length in [0, 1, 33, 1024, 1025, 5000, 1 << 20, terms.len()] {
            let terms = &terms[..length];
            assert_eq!(sum(terms.iter().copied()), f64::from(by_definition(terms)), "{length}");
        }
    }
}
