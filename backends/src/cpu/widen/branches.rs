//! Branches. A uniform one stays as it is. Each arm of a divergent one runs under a mask, and blends
//! its results in, unless no lane takes it.

use trilby_ir::{Branch, Inst, Region, Span};

use super::{Wide, Widener};
use crate::cpu::vir::Build;

impl Widener<'_> {
    pub(super) fn if_else(&mut self, inst: Inst, branch: Branch) {
        let function = self.function;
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
        self.function.is_fault_path(arm) || self.is_special_case(branch, arm)
    }

    /// Whether `arm` is all the code of a branch inside one operation of the source. That is how the
    /// routine of a function such as `sin` treats rare arguments.
    fn is_special_case(&self, branch: Inst, arm: Region) -> bool {
        let (function, span) = (self.function, self.function[branch].span);
        let is_only_code = |&other: &Region| function[other].insts.is_empty() != (other == arm);
        span != Span::NONE
            && function[branch].op.regions().iter().all(is_only_code)
            && function
                .walk(arm)
                .all(|inst| function[inst].span == span && !function[inst].op.writes())
    }
}
