//! Refuses a barrier that only part of a group can reach.

use trilby_ir::{Diagnostic, Function, Inst, Kernel, Op, Span};

use crate::analysis::variance::{Scope, Variances};

pub(crate) fn run(kernel: &Kernel) -> Result<(), Diagnostic> {
    let function = &kernel.function;
    if !function.insts().any(|inst| inst.op == Op::Barrier) {
        return Ok(());
    }
    let variances = Variances::of(function, Scope::Group);
    let mut regions = vec![function.body()];
    while let Some(region) = regions.pop() {
        for &inst in &function[region].insts {
            let inner = function[inst].op.regions();
            if !variances.diverges(inst) {
                regions.extend(inner);
                continue;
            }
            let mut inside = inner.into_iter().flat_map(|region| function.walk(region));
            if let Some(barrier) = inside.find(|&inst| function[inst].op == Op::Barrier) {
                return Err(refusal(function, &variances, inst, function[barrier].span));
            }
        }
    }
    Ok(())
}

fn refusal(function: &Function, variances: &Variances, fork: Inst, barrier: Span) -> Diagnostic {
    let data = &function[fork];
    let (deciders, label) = match data.op {
        Op::For { body, .. } => (
            [&data.operands[..3], &function[body].yields[..1]].concat(),
            "so work-items may leave the loop in different turns",
        ),
        Op::While { header, .. } => (
            function[header].yields.to_vec(),
            "so work-items may leave the loop in different turns",
        ),
        _ => (data.operands.to_vec(), "and decides whether a work-item reaches the barrier"),
    };
    let varying = deciders.into_iter().find(|&value| !variances.is_uniform(value));
    // One `kc.x` stands for all, so its place says nothing of this use.
    let condition = varying
        .and_then(|value| function.producer(value))
        .filter(|inst| !matches!(inst.op, Op::Context(..)) && inst.span != Span::NONE);
    Diagnostic::new(barrier, "only part of a work-group may reach this barrier")
        .with_label(
            condition.map_or(data.span, |inst| inst.span),
            format!("this can differ within a group, {label}"),
        )
        .with_help(
            "a barrier may depend only on constants, scalar arguments, lengths, sizes, group ids \
             and read-only data; move it out of the branch or loop, and ahead of any early `return`",
        )
}
