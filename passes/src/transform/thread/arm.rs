//! What the values after a branch come to, once it has taken one of its arms.

use smallvec::SmallVec;
use trilby_ir::{Constant, Function, Inst, Op, Region, UnaryOp, Value, eval};

/// How many operations back a value is worked out.
const LOOK_BACK: u32 = 3;

/// One way through a branch.
#[derive(Clone, Copy)]
pub(super) struct Arm {
    branch: Inst,
    pub(super) region: Region,
    /// What the condition is.
    pub(super) truth: bool,
}

impl Arm {
    /// Those of `branch`, if it is one.
    pub(super) fn both(function: &Function, branch: Inst) -> Option<[Arm; 2]> {
        let arms = function[branch].as_branch()?.arms();
        Some(arms.map(|(region, truth)| Arm { branch, region, truth }))
    }

    /// Each result of the branch, with what this arm yields for it.
    pub(super) fn outputs(self, function: &Function) -> impl Iterator<Item = (Value, Value)> {
        let yields = function[self.region].yields.iter().copied();
        function[self.branch].results.iter().copied().zip(yields)
    }

    /// What it yields for `value`, if that is a result of the branch, or else `value`.
    pub(super) fn resolve(self, function: &Function, value: Value) -> Value {
        self.outputs(function).find(|&(result, _)| result == value).map_or(value, |it| it.1)
    }

    /// Whether `test` holds after it, if that is certain.
    pub(super) fn decides(self, function: &Function, test: Value) -> Option<bool> {
        self.constant(function, test, LOOK_BACK).map(Constant::as_bool)
    }

    fn constant(self, function: &Function, value: Value, depth: u32) -> Option<Constant> {
        let condition = function[self.branch].as_branch()?.condition;
        if let Some(agrees) = agrees(function, condition, value) {
            return Some((self.truth == agrees).into());
        }
        function.as_constant(self.resolve(function, value)).or_else(|| {
            let (inst, depth) = (function.producer(value)?, depth.checked_sub(1)?);
            let operands = inst.operands.iter().map(|&it| self.constant(function, it, depth));
            eval::fold(&inst.op, &operands.collect::<Option<SmallVec<[_; 3]>>>()?)
        })
    }
}

/// Whether `other` equals `condition` or is its opposite, if it is either. `fold` negates a comparison of
/// integers by making another.
fn agrees(function: &Function, condition: Value, other: Value) -> Option<bool> {
    if condition == other {
        return Some(true);
    }
    let made = function.producer(condition)?;
    match made.op {
        Op::Unary(UnaryOp::Not) => (made.operands[0] == other).then_some(false),
        Op::Compare(op) if !function.scalar(made.operands[0]).is_float() => {
            let again = function.producer(other).filter(|it| it.operands == made.operands)?;
            let is_same = again.op == made.op;
            (is_same || again.op == Op::Compare(op.negated())).then_some(is_same)
        }
        _ => None,
    }
}
