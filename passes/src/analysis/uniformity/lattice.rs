//! What can be known of a value, and among which work-items.

use trilby_ir::Axis;

/// How a value differs from one work-item to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Uniformity {
    /// It is the same in all.
    #[default]
    Uniform,
    /// It is an integer of 32 or 64 bits that grows by this much, wrapping. A stride of 1 is
    /// *consecutive*. It is not 0, and its size is at most [`Uniformity::MAX_STRIDE`].
    Strided(i32),
    /// Nothing is known.
    Varying,
}

impl Uniformity {
    /// The largest stride that is tracked. The values of 64 neighbours lie within 2^30.
    pub const MAX_STRIDE: i32 = 1 << 24;

    /// The step from one work-item to the next, if it is known.
    pub fn stride(self) -> Option<i32> {
        match self {
            Uniformity::Uniform => Some(0),
            Uniformity::Strided(stride) => Some(stride),
            Uniformity::Varying => None,
        }
    }

    pub(super) fn of_stride(stride: i128) -> Uniformity {
        match stride {
            0 => Uniformity::Uniform,
            _ if stride.abs() <= Uniformity::MAX_STRIDE.into() => {
                Uniformity::Strided(stride as i32)
            }
            _ => Uniformity::Varying,
        }
    }
}

/// The work-items that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One alone, in which everything is uniform.
    Item,
    /// A *gang*: neighbours along an axis, in one group, that finish each operation together.
    /// In a kernel with subgroups, one along x is a subgroup.
    Gang(Axis),
    /// A gang that is taken to be clear of borders: an id compares alike in all of it, is not
    /// clamped, and stays in one row when it is divided. Whoever runs it must test each
    /// [guard](super::UniformityInfo::is_guarded), and start the gang again in other code if one fails.
    GuardedGang(Axis),
    /// A subgroup, which keeps in step only where it does something together.
    Subgroup,
    /// A whole work-group, which keeps in step only at barriers.
    Group,
}
