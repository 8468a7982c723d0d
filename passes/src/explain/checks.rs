//! What became of each check: which pass removed it, or what it depends on if none did.
//!
//! Passes copy and merge checks, so they are followed as counts, by their line and their kind.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use trilby_ir::{Check, Function, InstData, Op, Region, SourceLine, Value};

use super::remark::Remarks;
use crate::analysis::flow;

/// A line, and the words for its checks of one kind: those before a plural's `s`, and those after.
type Kind = (SourceLine, &'static str, String);

fn kind(inst: &InstData) -> Option<Kind> {
    let Op::Check(check) = &inst.op else { return None };
    let (noun, object) = match check {
        Check::Index(origin) => ("index check", format!(" on `{origin}`")),
        Check::Range(origin) => ("sub-range check", format!(" on `{origin}`")),
        Check::Divisor => ("divisor check", String::new()),
        Check::Step => ("step check", String::new()),
        Check::Clamp => ("check", " of `clamp`".into()),
        Check::Assert(_) | Check::TimeLimit => ("assertion", String::new()),
    };
    Some((inst.span.first_line(), noun, object))
}

#[derive(Default)]
pub(super) struct History {
    counts: BTreeMap<Kind, usize>,
    /// How many checks of each kind have met each fate.
    fates: BTreeMap<(Kind, String), usize>,
}

impl History {
    pub(super) fn observe(&mut self, pass: &str, reason: &str, function: &Function) {
        self.settle(&format!("removed by `{pass}`: {reason}"), function);
    }

    /// Gives `fate` to the checks that `function` no longer has.
    fn settle(&mut self, fate: &str, function: &Function) {
        let mut counts = BTreeMap::new();
        function.insts().filter_map(kind).for_each(|kind| *counts.entry(kind).or_default() += 1);
        for (kind, before) in std::mem::replace(&mut self.counts, counts) {
            let removed = before.saturating_sub(self.counts.get(&kind).copied().unwrap_or(0));
            if removed > 0 {
                *self.fates.entry((kind, fate.into())).or_default() += removed;
            }
        }
    }

    /// `launched` is `last` without the checks that a launch has proved.
    pub(super) fn remarks(&self, last: &Function, launched: Option<&Function>) -> Remarks {
        let mut fates = self.fates.clone();
        if let Some(launched) = launched {
            let mut history = History { counts: self.counts.clone(), fates };
            history.settle(
                "left to the launch, and dropped: its sizes and arguments prove it",
                launched,
            );
            fates = history.fates;
        }
        let (last, mut sources) = (launched.unwrap_or(last), SecondaryMap::new());
        trace(last, last.body(), &mut sources);
        for (inst, kind) in last.insts().filter_map(|inst| Some((inst, kind(inst)?))) {
            let Op::Check(check) = &inst.op else { continue };
            let (tested, _) = check.split_operands(&inst.operands);
            let fate = match computed(last, tested, &sources) {
                Source::Launch if launched.is_some() => {
                    "left to the launch, and kept: its sizes and arguments do not prove it".into()
                }
                Source::Launch => {
                    "left to the launch: dropped there if the sizes and arguments allow".into()
                }
                Source::Float => "kept: it depends on a float".into(),
                Source::Carried => "kept: it depends on a value that changes round a loop".into(),
                Source::Exchanged => "kept: it depends on other lanes of the subgroup".into(),
                Source::Data(origin) => {
                    format!("kept: it depends on data in `{}`", last.origin_name(origin))
                }
            };
            *fates.entry((kind, fate)).or_default() += 1;
        }
        let remark = |(((line, noun, object), fate), count): ((Kind, String), usize)| {
            let plural = if count == 1 { "" } else { "s" };
            (line.start(), format!("{count} {noun}{plural}{object} {fate}"))
        };
        fates.into_iter().map(remark).collect()
    }
}

/// What a value is computed from, from the easiest to bound to the hardest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// Constants, work-item ids, integer arguments, lengths, and counters between those.
    #[default]
    Launch,
    Float,
    Carried,
    Exchanged,
    /// The contents of this origin.
    Data(Value),
}

/// The source of what is computed from `operands`.
fn computed(
    function: &Function,
    operands: &[Value],
    sources: &SecondaryMap<Value, Source>,
) -> Source {
    let source = |&value: &Value| match function.ty(value).lane() {
        Some(lane) if lane.is_float() => sources[value].max(Source::Float),
        _ => sources[value],
    };
    operands.iter().map(source).max().unwrap_or_default()
}

fn trace(function: &Function, region: Region, sources: &mut SecondaryMap<Value, Source>) {
    for inst in function[region].insts.iter().map(|&inst| &function[inst]) {
        let source = match inst.op {
            Op::Load(_) | Op::Atomic(..) if let Some(base) = inst.base() => Source::Data(base),
            Op::Exchange(_) => Source::Exchanged,
            Op::If { .. } => Source::Launch,
            Op::For { .. } => computed(function, inst.own_operands(), sources),
            _ => computed(function, &inst.operands, sources),
        };
        inst.results.iter().for_each(|&result| sources[result] = source);
        let carried = function.as_loop(inst).map(|it| it.carried.params).unwrap_or_default();
        for inner in inst.op.regions() {
            for param in &function[inner].params {
                sources[*param] = source;
            }
            carried.iter().for_each(|&param| sources[param] = Source::Carried);
            trace(function, inner, sources);
        }
        for merge in flow::merges(function, inst) {
            sources[merge.to] = sources[merge.to].max(sources[merge.from]);
        }
    }
}
