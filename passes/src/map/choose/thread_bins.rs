//! Chooses the buffers of which each thread of the CPU has a copy.

use trilby_ir::{Axis, Span};

use super::Chooser;
use super::atomics::Gatherable;
use crate::analysis::uniformity::{Scope, UniformityInfo};
use crate::analysis::usage::buffers;
use crate::map::ThreadBins;
use crate::map::estimate::Locality;

impl Chooser<'_> {
    /// Atomics that all have one place are left to registers, unless the kernel has borders.
    pub(super) fn thread_bins(&mut self, gatherable: &[Gatherable]) -> Vec<ThreadBins> {
        let (estimates, function) = (self.estimates, self.estimates.function);
        if estimates.machine.is_gpu {
            return Vec::new();
        }
        let has_borders = !gatherable.is_empty() && self.has_borders();
        let (mut room, mut chosen, mut updates) = (estimates.machine.shared_bytes, Vec::new(), 0.0);
        for it in gatherable.iter().filter(|it| has_borders || !it.moving.is_empty()) {
            let remarks = self.remarks.len();
            match self.copy_of(it, &mut room) {
                Some(bins) => {
                    chosen.push((it.buffer, bins));
                    updates += it.fixed.iter().chain(&it.moving).map(|it| it.1).sum::<f64>();
                }
                // Registers may take it, or one thread has it to itself. Then nothing stands in the way.
                None if it.moving.is_empty() || estimates.machine.cores == 1 => {
                    self.remarks.truncate(remarks)
                }
                None => {}
            }
        }
        if chosen.is_empty() || !self.pays_to_gather(updates) {
            return Vec::new();
        }
        for &(buffer, _) in &chosen {
            let name = function.origin_name(buffer);
            let remark = format!("each thread gathers the atomics on `{name}` in bins of its own");
            self.remark(Span::NONE, remark);
        }
        chosen.into_iter().map(|it| it.1).collect()
    }

    /// A thread's copy of one buffer, if that is worth some of the `room`.
    fn copy_of(&mut self, it: &Gatherable, room: &mut u64) -> Option<ThreadBins> {
        let (bins, _) = self.bins(it.buffer, &[&it.fixed[..], &it.moving].concat(), room)?;
        (self.estimates.machine.cores > 1 || !it.fixed.is_empty() || self.is_forced())
            .then_some(())?;
        let buffer = buffers(self.estimates.function).position(|buffer| buffer == it.buffer)?;
        Some(ThreadBins { buffer, op: bins.op.combining()?, ty: bins.ty })
    }

    /// Whether a load moves along with x only away from borders, as one at a clamped index does. That takes
    /// guarded gangs, which a long-lived group cannot have.
    fn has_borders(&self) -> bool {
        let (estimates, function) = (self.estimates, self.estimates.function);
        let along = estimates.strides_along(Axis::X);
        let certain = UniformityInfo::of(function, Scope::Gang(Axis::X));
        function.insts().filter_map(|inst| inst.as_load()).any(|load| {
            estimates.locality(along, load) == Locality::Near
                && load.indices.iter().any(|&index| certain.get(index).stride().is_none())
        })
    }
}
