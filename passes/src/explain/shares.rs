//! What a kernel's time goes to, in the terms of its source.
//!
//! A cost table prices the lowered code, in which one `exp` has become twenty operations. Each of
//! those keeps the span of the `exp`, and so its cost can be put down to that.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use trilby_ir::{BinaryOp, Check, Def, Function, InstData, Kernel, Op, Span, UnaryOp};

use crate::Stage;
use crate::analysis::cost::Costs;

/// One kind of work on one line of source.
#[derive(Clone, Debug, PartialEq)]
pub struct Share {
    /// Where the first of it is.
    pub span: Span,
    /// What it is, such as "exact `sqrt`".
    pub what: String,
    /// What would make it cheaper, if that is known.
    pub advice: Option<&'static str>,
    /// Its part of the time, from 0 to 1.
    pub fraction: f64,
}

/// A kind of work, and advice on it.
type Kind = (String, Option<&'static str>);

/// Divides the `costs` of `core` among the source, dearest first. `stages` are how the core came about.
pub fn shares(stages: &[Arc<Stage>], core: &Function, costs: &Costs) -> Vec<Share> {
    let mut operations = FxHashMap::<Span, Kind>::default();
    if let Some(Stage { kernel, .. }) = stages.first().map(Arc::as_ref) {
        let named = |inst: &InstData| {
            Some((inst.span, access(&kernel.function, inst).or_else(|| operation(kernel, inst))?))
        };
        operations.extend(kernel.function.insts().filter_map(named));
    }
    let (mut shares, mut positions, total) = (Vec::new(), FxHashMap::default(), costs.total());
    for cost in costs.insts.iter().filter(|cost| cost.total() > 0.0) {
        let inst = &core[cost.inst];
        let kind = check(inst)
            .or_else(|| access(core, inst))
            .or_else(|| operations.get(&cost.span).cloned());
        let (what, advice) = kind.unwrap_or_else(|| (plain(inst).into(), None));
        let position =
            *positions.entry((cost.span.first_line(), what.clone())).or_insert_with(|| {
                shares.push(Share { span: cost.span, what, advice, fraction: 0.0 });
                shares.len() - 1
            });
        shares[position].fraction += cost.total() / total;
    }
    shares.sort_by(|a, b| b.fraction.total_cmp(&a.fraction));
    shares
}

fn check(inst: &InstData) -> Option<Kind> {
    match &inst.op {
        Op::Check(Check::Index(origin) | Check::Range(origin)) => {
            Some((format!("checking indices of `{origin}`"), None))
        }
        Op::Check(_) => Some(("checks".into(), None)),
        _ => None,
    }
}

/// The tables of maths routines have no name in the source.
fn access(function: &Function, inst: &InstData) -> Option<Kind> {
    let origin = inst.base().filter(|&origin| !matches!(function.def(origin), Def::Table(_)))?;
    let what = match inst.op {
        Op::Load(_) | Op::LoadFragment(..) => "loads of",
        Op::Store(_) | Op::StoreFragment(..) => "stores to",
        Op::Atomic(..) => "atomics on",
        _ => return None,
    };
    Some((format!("{what} `{}`", function.origin_name(origin)), None))
}

/// An operation of the source that is dear enough to have a name of its own.
fn operation(kernel: &Kernel, inst: &InstData) -> Option<Kind> {
    let ty = inst.operands.first().and_then(|&operand| kernel.function.ty(operand).lane());
    let rounded = |name: &str, advice| match kernel.options.fast_math {
        true => (format!("`{name}`"), None),
        false => (format!("exact `{name}`"), Some(advice)),
    };
    Some(match inst.op {
        Op::Unary(UnaryOp::Sqrt) => {
            rounded("sqrt", "`rsqrt` with `fast_math` is an estimate, and quicker")
        }
        Op::Binary(BinaryOp::Div) if ty?.is_float() => {
            rounded("/", "multiply by a reciprocal, or allow `fast_math`")
        }
        Op::Binary(op) if op.divides(ty?) => {
            let is_variable = kernel.function.as_constant(inst.operands[1]).is_none();
            (
                format!("integer `{op}`"),
                is_variable.then_some("a constant divisor needs only a multiplication"),
            )
        }
        Op::Unary(op) if op.is_transcendental() => (format!("`{op}`"), None),
        Op::Binary(op) if op.is_transcendental() || op == BinaryOp::Rem => {
            (format!("`{op}`"), None)
        }
        Op::Barrier => ("barriers".into(), None),
        Op::Exchange(_) => ("subgroup operations".into(), None),
        Op::MultiplyFragments => ("products of fragments".into(), None),
        Op::Print(_) => ("printing".into(), None),
        _ => return None,
    })
}

fn plain(inst: &InstData) -> &'static str {
    match inst.op {
        Op::For { .. } | Op::While { .. } => "looping",
        Op::If { .. } => "branching",
        _ => "simple arithmetic",
    }
}
