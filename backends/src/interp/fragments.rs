//! Where fragments lie, in lanes and in memory.

use smallvec::SmallVec;
use trilby_ir::subgroup::{LANES, Layout, MISALIGNED, ROW_ALIGNMENT, SHARE, SIDE, least_stride};
use trilby_ir::{Access, Scalar, Type};

use super::datum::View;
use super::memory::{Address, Memory};
use super::place::AccessPath;
use super::trap::Trap;
use crate::Cause;

/// The row and the column of each scalar of a fragment that `lane` holds.
///
/// No device says which those are. They are skewed here so that no kernel's own pattern of accesses
/// matches them by chance, and hides a missing barrier from the sanitizer.
pub(super) fn share(lane: u32) -> impl Iterator<Item = [u32; 2]> {
    let positions = (0..SHARE).map(move |part| part * LANES + (lane + 5 * part + 3) % LANES);
    positions.map(|position| [position / SIDE, position % SIDE])
}

/// A load or a store of a fragment.
pub(super) struct Transfer {
    corner: AccessPath,
    layout: Layout,
    pub(super) lane: Scalar,
    /// The elements in a row.
    row: u32,
    pub(super) stores: bool,
}

impl Transfer {
    pub(super) fn new(access: &Access, layout: Layout, base: &Type, stores: bool) -> Transfer {
        let row = access.target(base).and_then(|element| Layout::row(&element));
        let (lane, row) = row.expect("the elements make a fragment");
        Transfer { corner: AccessPath::new(access, base), layout, lane, row, stores }
    }

    /// How many operands say where it is.
    pub(super) fn operand_count(&self) -> usize {
        self.corner.operand_count() + usize::from(self.layout.strided)
    }

    /// Where the scalars of `lane` are, if the whole fragment is in bounds and aligned. `numbers`
    /// are the indices and any stride.
    pub(super) fn addresses(
        &self,
        base: &View,
        numbers: &[i128],
        lane: u32,
        memory: &Memory,
    ) -> Result<SmallVec<[Address; SHARE as usize]>, Trap> {
        let (indices, stride) = numbers.split_at(self.corner.operand_count() - 1);
        let last = indices.len() - 1;
        let at = |down: i128, along: i128| {
            let mut indices = SmallVec::<[i128; 4]>::from(indices);
            indices[last] += along;
            match stride {
                [stride] => indices[last] += down * stride,
                _ => indices[last - 1] += down,
            }
            self.corner.address(base, indices.into_iter(), memory)
        };
        let first = at(0, 0)?;
        let (least, message) = least_stride(self.stores, self.row);
        if stride.iter().any(|&stride| stride < least.into()) {
            return Err(Cause::Assert(message.into()).into());
        }
        at((SIDE - 1).into(), (self.row - 1).into())?;
        let pitch = at(1, 0)?.offset - first.offset;
        if !(first.offset | pitch).is_multiple_of(ROW_ALIGNMENT) {
            return Err(Cause::Assert(MISALIGNED.into()).into());
        }
        let address = |[row, column]: [u32; 2]| {
            let (down, along) = if self.layout.transposed { (column, row) } else { (row, column) };
            first.plus(u64::from(down) * pitch + u64::from(along * self.lane.size()))
        };
        Ok(share(lane).map(address).collect())
    }
}
