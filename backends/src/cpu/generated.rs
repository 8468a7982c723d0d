//! The plans for a kernel, as a launch loads them and as a dump shows them.

use std::sync::Arc;

use trilby_passes::Stage;
use trilby_passes::explain::{Remarks, Share, shares};
use trilby_passes::lower::subgroup_remarks;

use super::listing::{self, Form};
use super::machine::Machine;
use super::plan::{LoopVersion, Plan, Plans};
use super::program::first_version;
use crate::trace::Code;
use crate::{Error, Format, Listing};

pub(super) struct Generated {
    pub(super) machine: Machine,
    pub(super) plans: Plans,
    pub(super) threads: u64,
}

impl Generated {
    /// The plan for a launch with this range, and the position of the version that it tries first.
    fn start(&self, mut range: [u32; 3]) -> (&Plan, usize) {
        let plan = self.plans.for_range(range);
        range.swap(0, plan.along as usize);
        (plan, first_version(&plan.gangs(), range, self.threads))
    }

    fn main_version(&self, range: [u32; 3]) -> &LoopVersion {
        let (plan, first) = self.start(range);
        &plan.versions[first]
    }
}

impl Code for Generated {
    fn stages(&self, range: [u32; 3]) -> &[Arc<Stage>] {
        self.main_version(range).core.stages()
    }

    fn remarks(&self, range: [u32; 3]) -> Remarks {
        let (plan, first) = self.start(range);
        let mut remarks = plan.remarks(first);
        if let Some(source) = self.stages(range).first() {
            remarks.extend(subgroup_remarks(&source.kernel.function, &self.machine.target()));
        }
        remarks
    }

    fn shares(&self, range: [u32; 3]) -> Vec<Share> {
        let LoopVersion { core, estimate, .. } = self.main_version(range);
        shares(core.stages(), core.function(), &estimate.costs)
    }

    fn listing(&self, format: Format, range: [u32; 3]) -> Option<Result<Listing, Error>> {
        let form = match format {
            Format::Clif => Form::Clif,
            Format::Assembly => Form::Assembly,
            Format::Spirv | Format::Wgsl => return None,
        };
        let (plan, first) = self.start(range);
        Some(listing::of(&self.machine, plan, first, form))
    }
}
