//! Finds the gathers from tables that are small enough to be held in registers, and permuted.

use trilby_ir::{Def, InstData, Lens, Type};
use trilby_passes::analysis::usage::buffers;

use super::core::Core;
use super::pattern::moved;
use super::{LANES, Vectors};

/// A load whose index can reach only the first few elements of its origin.
#[derive(Clone, Copy)]
pub(in crate::cpu) struct Lookup {
    /// A power of two that is above every index.
    pub(in crate::cpu) entries: u32,
    /// How many elements there are, unless only a launch can say.
    pub(in crate::cpu) length: Option<u32>,
}

impl Core {
    /// `inst` as a lookup in these `vectors`. It loads from an origin that nothing writes.
    pub(super) fn lookup(&self, inst: &InstData, vectors: Vectors) -> Option<Lookup> {
        let (function, load) = (self.function(), inst.as_load()?);
        let ((ty, members), whole) = (moved(function, inst), function.ty(load.base));
        let (scales, offset) = load.access.address(whole)?;
        let room = vectors.table_bytes[ty.size().ilog2() as usize] / ty.size();
        (room > 0 && members == 1 && scales[..] == [ty.size().into()]).then_some(())?;
        let length = match (function.def(load.base), whole) {
            (Def::Table(_), _) => Some(((whole.size() - offset) / scales[0]) as u32),
            (_, Type::Buffer(_, 1, _)) if load.access.lens == Lens::Elements => {
                let position = buffers(function).position(|buffer| buffer == load.base)?;
                self.shapes.as_ref().map(|shapes| shapes[position][0])
            }
            _ => return None,
        };
        let reach = (self.integers().range(function, load.indices[0]).high + 1)
            .min(length.unwrap_or(u32::MAX).into());
        let reach = u32::try_from(reach).ok().filter(|reach| (1..=room).contains(reach))?;
        Some(Lookup { entries: reach.next_power_of_two().max(*LANES.start()), length })
    }
}
