//! Tells a user how a kernel was widened, and what in it is slow.

use std::collections::BTreeSet;

use trilby_ir::{Inst, Op, Span};

use super::pattern::Pattern;
use super::{LANES, LoopVersion, Plan, Remainder};

impl Plan {
    /// Sentences on the whole kernel, without a span, and then on single operations, for a launch over
    /// `range` that starts with version number `first`.
    pub(in crate::cpu) fn remarks(&self, first: usize, range: [u32; 3]) -> Vec<(Span, String)> {
        let mut remarks = vec![(Span::NONE, self.summary(first))];
        if self.versions[first].is_guarded {
            let remark = "a gang that is clear of borders runs without masks; \
                          any other starts again in slower code";
            remarks.push((Span::NONE, remark.into()));
        }
        let LoopVersion { lanes, rows, .. } = self.versions[first];
        let [width, height] = self.blocking.block([lanes, rows], range);
        let has_blocks = (width < range[0] && range[1] > 1) || (height < range[1] && range[2] > 1);
        if has_blocks && !self.cooperates {
            let remark = format!(
                "walks the range in blocks {width} wide, so that what neighbours share stays in the cache"
            );
            remarks.push((Span::NONE, remark));
        }
        remarks.extend(self.versions[first].quick_loads().map(|remark| (Span::NONE, remark)));
        remarks.extend(self.slow_operations());
        remarks
    }

    pub(super) fn slow_operations(&self) -> impl Iterator<Item = (Span, String)> {
        // Where scalar code has won, the slow operations of the gangs that lost say why.
        let single_row =
            self.versions.iter().find(|version| version.rows == 1 && version.lanes > 1);
        single_row.or(self.rejected.as_ref()).into_iter().flat_map(move |version| {
            let costs = version.estimate.costs.insts.iter();
            costs.filter_map(move |cost| Some((cost.span, version.remark(cost.inst, self)?)))
        })
    }

    fn summary(&self, first: usize) -> String {
        let LoopVersion { lanes, rows, .. } = self.versions[first];
        let gangs = format!("runs in gangs of {lanes} work-items along {}", self.along);
        let because = match &self.rejected {
            _ if rows > 1 => return format!("{gangs}, {rows} rows at a time"),
            _ if lanes > 1 => return gangs,
            _ if first > 0 => "the range is too small for gangs to pay".into(),
            Some(_) => "gangs would be no quicker".into(),
            None if !self.widest.is_multiple_of(*LANES.start()) => {
                format!("the group's x is no multiple of {}", LANES.start())
            }
            None => "gangs would take too long to compile".into(),
        };
        format!("runs one work-item at a time, because {because}")
    }
}

impl LoopVersion {
    /// A sentence for each origin whose loads have been spared a gather, or share one.
    fn quick_loads(&self) -> impl Iterator<Item = String> {
        let function = self.core.function();
        let name = |&inst: &Inst| function[inst].base().map(|origin| function.origin_name(origin));
        let lookups = self
            .lookups
            .keys()
            .filter_map(name)
            .map(|name| format!("looks `{name}` up in registers"));
        let groups = self
            .groups
            .keys()
            .filter_map(name)
            .map(|name| format!("loads adjacent parts of `{name}` together"));
        lookups.chain(groups).collect::<BTreeSet<_>>().into_iter()
    }

    fn remark(&self, inst: Inst, plan: &Plan) -> Option<String> {
        let vectors = plan.vectors;
        let (function, data) = (self.core.function(), &self.core.function()[inst]);
        let (what, scattered) = match data.op {
            _ if let Some(Remainder { lanes, .. }) = self.remainders.get(&inst) => {
                return Some(format!(
                    "lanes leave this loop apart, so a gang waits until {lanes} are left, which go on in a narrower one"
                ));
            }
            Op::For { .. } | Op::While { .. } if self.uniformity.diverges(inst) => {
                return Some("lanes leave this loop apart, so a gang waits for its slowest".into());
            }
            Op::Load(_) if self.lookups.contains_key(&inst) || self.groups.contains_key(&inst) => {
                return None;
            }
            Op::Load(_) => ("load of", "a gather: each lane loads on its own"),
            Op::Store(_) => ("store to", "a scatter: each lane stores on its own"),
            Op::Atomic(..) => ("atomic on", "done by each lane on its own"),
            _ => return None,
        };
        let how = match Pattern::of(function, &self.uniformity, data, vectors) {
            Pattern::Uniform => return None,
            Pattern::Scattered => format!("is {scattered}"),
            Pattern::Consecutive
                if matches!(data.op, Op::Atomic(op, _) if op.combining().is_some())
                    && plan.has_to_itself(&self.core, data.base()?)
                    && function.uses().all(|it| it != data.results[0]) =>
            {
                return None;
            }
            _ if matches!(data.op, Op::Atomic(..)) => format!("is {scattered}"),
            Pattern::Strided(bytes) => {
                format!("has a stride of {bytes} bytes, and goes lane by lane")
            }
            Pattern::Consecutive | Pattern::Shuffled(_) => return None,
        };
        Some(format!("the {what} `{}` {how}", function.origin_name(data.base()?)))
    }
}
