//! The convergence check: refuses a barrier that only part of a group can reach, and likewise an
//! operation that a subgroup does together. It changes no code.
//!
//! ```text
//! if kc.group_x < n { kc.barrier(); }     accepted: the condition is uniform in a group
//! if kc.x < n { kc.barrier(); }           refused: the branch diverges
//! ```

use trilby_ir::subgroup::{Exchange, LANES};
use trilby_ir::{Diagnostic, Function, Inst, InstData, Kernel, Op, Region, Span, Value, Values};

use crate::analysis::uniformity::{Scope, UniformityInfo};

/// Work-items that must all reach some operations, and how an error speaks of them.
struct Party {
    scope: Scope,
    meets_at: fn(&Op) -> bool,
    name: &'static str,
    short_name: &'static str,
    operation: &'static str,
    help: &'static str,
}

const GROUP: Party = Party {
    scope: Scope::Group,
    meets_at: |op| *op == Op::Barrier,
    name: "work-group",
    short_name: "group",
    operation: "barrier",
    help: "a barrier may depend only on constants, scalar arguments, lengths, sizes, group ids \
           and read-only data; move it out of the branch or loop, and ahead of any early `return`",
};

const SUBGROUP: Party = Party {
    scope: Scope::Subgroup,
    meets_at: Op::is_collective,
    name: "subgroup",
    short_name: "subgroup",
    operation: "operation",
    help: "it may depend only on `kc.subgroup`, on results that all lanes share, such as that of \
           `subgroup_broadcast`, and on what a barrier may depend on",
};

pub(crate) fn run(kernel: &Kernel) -> Result<(), Diagnostic> {
    let function = &kernel.function;
    judge_parallel_loops(function, function.body(), None)?;
    if let Some(first) = function.insts().find(|inst| inst.op.needs_subgroups()) {
        judge_group(kernel, first.span)?;
    }
    for party in [GROUP, SUBGROUP] {
        if function.insts().any(|inst| (party.meets_at)(&inst.op)) {
            let uniformity = UniformityInfo::of(function, party.scope);
            party.judge_control(function, &uniformity)?;
            let mut meetings = function.insts().filter(|inst| (party.meets_at)(&inst.op));
            meetings.try_for_each(|inst| judge_operands(function, &uniformity, inst))?;
        }
    }
    Ok(())
}

/// `around` is the `#[parallel]` loop that holds `region`, if one does.
fn judge_parallel_loops(
    function: &Function,
    region: Region,
    around: Option<Span>,
) -> Result<(), Diagnostic> {
    function[region].insts.iter().map(|&inst| &function[inst]).try_for_each(|inst| {
        if let Some(span) = around.filter(|_| inst.op == Op::Barrier || inst.op.is_collective()) {
            return Err(Diagnostic::new(
                inst.span,
                "work-items cannot meet in a `#[parallel]` loop",
            )
            .with_label(span, "its iterations run in any order")
            .with_help("move this out of the loop, or make that an ordinary `for`"));
        }
        let own = inst.ranges().any(|range| range.count.parallel).then_some(inst.span);
        let mut regions = inst.op.regions().into_iter();
        regions.try_for_each(|inner| judge_parallel_loops(function, inner, own.or(around)))
    })
}

fn judge_group(kernel: &Kernel, span: Span) -> Result<(), Diagnostic> {
    if !kernel.has_context() {
        return Err(Diagnostic::new(
            span,
            "`#[parallel]` loops have no subgroups to hold a fragment",
        )
        .with_help("give the kernel a `KernelContext`"));
    }
    let items = kernel.options.group.map(|group| group.map(u128::from).iter().product::<u128>());
    match items.filter(|items| !items.is_multiple_of(LANES.into())) {
        Some(items) => {
            let message = format!("this needs whole subgroups, but a group has {items} work-items");
            Err(Diagnostic::new(span, message)
                .with_help(format!("make the group's size a multiple of {LANES}")))
        }
        None => Ok(()),
    }
}

fn judge_operands(
    function: &Function,
    uniformity: &UniformityInfo,
    inst: &InstData,
) -> Result<(), Diagnostic> {
    let (common, what): (Values, _) = match (&inst.op, &inst.operands[..]) {
        (Op::Exchange(Exchange::Broadcast), &[_, lane]) => {
            ([lane][..].into(), "the lane of a broadcast")
        }
        (Op::Splat(_), filler) => (filler.into(), "the value that fills a fragment"),
        _ if let Some(access) = inst.as_access() => (access.position(), "the place of a fragment"),
        _ => return Ok(()),
    };
    let Some(&varying) = common.iter().find(|&&value| !uniformity.is_uniform(value)) else {
        return Ok(());
    };
    let error = Diagnostic::new(inst.span, format!("{what} must be the same in a whole subgroup"))
        .with_help(SUBGROUP.help);
    Err(match source(function, varying).filter(|&span| span != inst.span) {
        Some(span) => error.with_label(span, "this can differ within a subgroup"),
        None => error,
    })
}

/// Where `value` is computed. Value numbering has merged all uses of an id such as `kc.x`, so the
/// span of that would mislead.
fn source(function: &Function, value: Value) -> Option<Span> {
    let inst = function.producer(value)?;
    let is_id = matches!(inst.op, Op::Context(..) | Op::Lane | Op::Subgroup);
    (!is_id && inst.span != Span::NONE).then_some(inst.span)
}

impl Party {
    fn judge_control(
        &self,
        function: &Function,
        uniformity: &UniformityInfo,
    ) -> Result<(), Diagnostic> {
        let mut regions = vec![function.body()];
        while let Some(region) = regions.pop() {
            for &inst in &function[region].insts {
                if !uniformity.diverges(inst) {
                    regions.extend(function[inst].op.regions());
                    continue;
                }
                let mut inside = function.walk_inside(inst);
                if let Some(meeting) = inside.find(|&inst| (self.meets_at)(&function[inst].op)) {
                    return Err(self.refusal(function, uniformity, inst, function[meeting].span));
                }
            }
        }
        Ok(())
    }

    fn refusal(
        &self,
        function: &Function,
        uniformity: &UniformityInfo,
        fork: Inst,
        meeting: Span,
    ) -> Diagnostic {
        let (Party { name, short_name, operation, .. }, data) = (self, &function[fork]);
        let stop = function.as_loop(data).map(|repeated| repeated.stop);
        let mut deciders = data.own_operands().iter().copied().chain(stop);
        let effect = match data.op {
            Op::If { .. } => format!("and decides whether a work-item reaches the {operation}"),
            _ => "so work-items may leave the loop in different iterations".into(),
        };
        let varying = deciders.find(|&value| !uniformity.is_uniform(value));
        Diagnostic::new(meeting, format!("only part of a {name} may reach this {operation}"))
            .with_label(
                varying.and_then(|value| source(function, value)).unwrap_or(data.span),
                format!("this can differ within a {short_name}, {effect}"),
            )
            .with_help(self.help)
    }
}
