//! Branches. A uniform one stays as it is. Each arm of a divergent one runs under a mask, and blends
//! its results in, unless no lane takes it.

use trilby_ir::{BinaryOp, Branch, Inst, Region, Span};

use super::{Wide, Widener};
use crate::cpu::abi;
use crate::cpu::vir::{Build, Op};

/// The most branches that lead to one fault path.
const MAX_BRANCHES: usize = 8;

impl Widener<'_> {
    pub(super) fn if_else(&mut self, inst: Inst, branch: Branch) {
        let function = self.function;
        let is_one_armed =
            function[inst].results.is_empty() && function[branch.otherwise].insts.is_empty();
        if is_one_armed && function.is_fault_path(branch.then) {
            return self.fault_if(branch);
        }
        let (condition, results) = (self.get(branch.condition), &function[inst].results);
        let merged = if self.uniformity.diverges(inst) {
            let condition = self.vector(&condition);
            let mut arms =
                [(branch.then, condition), (branch.otherwise, self.builder.not(condition))];
            // An arm without code goes first, as it needs no test.
            if function[branch.otherwise].insts.is_empty() {
                arms.reverse();
            }
            let first = self.masked_arm(inst, arms[0], None);
            self.masked_arm(inst, arms[1], Some(&first))
        } else {
            let condition = self.first(&condition);
            // Selects would have taken the place of a branch without code, unless it is seldom taken.
            let is_rare = branch.arms().iter().all(|&(arm, _)| function[arm].insts.is_empty());
            self.fork(condition, |this, taken| {
                let arm = if taken { branch.then } else { branch.otherwise };
                if (taken && is_rare) || this.is_cold(inst, arm) {
                    this.builder.make_cold();
                }
                this.region(arm);
                this.pass(&function[arm].yields, results)
            })
        };
        self.receive(results, &merged);
    }

    /// A branch whose only arm is a fault path. Nothing comes back from that, so it keeps no value alive for what follows.
    fn fault_if(&mut self, branch: Branch) {
        let condition = self.operands(&[branch.condition])[0];
        let active = self.builder.ty(condition).is_vector().then(|| self.active_where(condition));
        let is_taken = active.map_or(condition, |active| self.builder.any(active));
        let (arm, passed) = (self.builder.cold_block(), self.builder.block());
        for condition in self.disjuncts(is_taken) {
            let goes_on = self.builder.not(condition);
            self.builder.go_on_if(goes_on, arm, &[]);
        }
        self.builder.jump(passed, &[]);
        self.builder.switch_to(arm);
        self.region_under(active, branch.then);
        self.give(abi::FAULTED);
        self.builder.switch_to(passed);
    }

    /// Scalars of which one holds just where `condition` does. A branch that is never taken costs less than an `|`.
    fn disjuncts(&self, condition: Wide) -> Vec<Wide> {
        let (mut pending, mut found) = (vec![condition], Vec::new());
        while let Some(condition) = pending.pop() {
            match self.builder.graph.source(condition) {
                Some((Op::Binary(BinaryOp::Or, _), &[a, b]))
                    if found.len() + pending.len() + 1 < MAX_BRANCHES =>
                {
                    pending.extend([b, a])
                }
                _ => found.push(condition),
            }
        }
        found
    }

    /// Runs `arm` for the active lanes in which `condition` holds, if there are any. In the other lanes
    /// the results are those of `others`, or else unspecified.
    fn masked_arm(
        &mut self,
        inst: Inst,
        (arm, condition): (Region, Wide),
        others: Option<&[Wide]>,
    ) -> Vec<Wide> {
        let blended = |this: &mut Self| {
            let mut own = this.pass(&this.function[arm].yields, &this.function[inst].results);
            for (own, &other) in own.iter_mut().zip(others.unwrap_or_default()) {
                *own = this.builder.select(condition, *own, other);
            }
            own
        };
        if self.function[arm].insts.is_empty() {
            return blended(self);
        }
        let active = self.active_where(condition);
        let (is_needed, mut given) = (self.builder.any(active), Vec::new());
        self.fork(is_needed, |this, taken| match others {
            _ if taken => {
                if this.is_cold(inst, arm) {
                    this.builder.make_cold();
                }
                this.region_under(Some(active), arm);
                given = blended(this);
                given.clone()
            }
            Some(others) => others.into(),
            None => given.iter().map(|&like| this.builder.zero(this.builder.ty(like))).collect(),
        })
    }

    fn is_cold(&self, branch: Inst, arm: Region) -> bool {
        self.function.is_fault_path(arm) || self.is_inside_an_operation(branch, arm)
    }

    /// Whether `arm` is all the code of a branch inside one operation of the source. That is how the
    /// routine of a function such as `sin` treats rare arguments.
    fn is_inside_an_operation(&self, branch: Inst, arm: Region) -> bool {
        let (function, span) = (self.function, self.function[branch].span);
        let is_only_code = |&other: &Region| function[other].insts.is_empty() != (other == arm);
        span != Span::NONE
            && function[branch].op.regions().iter().all(is_only_code)
            && function
                .walk(arm)
                .all(|inst| function[inst].span == span && !function[inst].op.writes())
    }
}
