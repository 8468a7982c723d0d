//! How each value varies across work-items that run together.
//!
//! A fact holds among the work-items that reach the value, in the same turn of every loop round
//! it. So a loop's counter is uniform even if some work-items leave early, and what the loop gives
//! is not.
//!
//! The kernel becomes a graph of constraints, which a work list solves. A node changes at most
//! twice, from unknown to a stride and then to varying, so the time is linear.

mod rules;
mod solver;

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::{Axis, Function, Inst, Value};

/// How a value differs from one work-item to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Variance {
    /// It is the same in all.
    #[default]
    Uniform,
    /// It is an integer of 32 or 64 bits that grows by this much, wrapping. A stride of 1 is
    /// *consecutive*. It is not 0, and its size is at most [`Variance::MAX_STRIDE`].
    Strided(i32),
    /// Nothing is known.
    Varying,
}

impl Variance {
    /// The largest stride that is tracked. The values of 64 neighbours lie within 2^30.
    pub const MAX_STRIDE: i32 = 1 << 24;

    /// The step from one work-item to the next, if it is known.
    pub fn stride(self) -> Option<i32> {
        match self {
            Variance::Uniform => Some(0),
            Variance::Strided(stride) => Some(stride),
            Variance::Varying => None,
        }
    }

    fn of_stride(stride: i128) -> Variance {
        match stride {
            0 => Variance::Uniform,
            _ if stride.abs() <= Variance::MAX_STRIDE.into() => Variance::Strided(stride as i32),
            _ => Variance::Varying,
        }
    }
}

/// The work-items that are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// One alone, in which everything is uniform.
    Item,
    /// A *gang*: neighbours along an axis, in one group, that finish each operation together.
    Gang(Axis),
    /// A gang that is taken to be clear of borders: an id compares alike in all of it, is not
    /// clamped, and stays in one row when it is divided. Whoever runs it must test each
    /// [guard](Variances::is_guarded), and start the gang again in other code if one fails.
    GuardedGang(Axis),
    /// A subgroup, which keeps in step only where it does something together.
    Subgroup,
    /// A whole work-group, which keeps in step only at barriers.
    Group,
}

/// The variance of every value of a kernel that has no calls or views left.
#[derive(Debug)]
pub struct Variances {
    values: SecondaryMap<Value, Variance>,
    divergent: EntitySet<Inst>,
    guarded: EntitySet<Inst>,
}

impl Variances {
    /// Analyses `function`.
    pub fn of(function: &Function, scope: Scope) -> Variances {
        solver::solve(function, scope)
    }

    /// The variance of `value`. That of a private array is that of its contents.
    pub fn get(&self, value: Value) -> Variance {
        self.values[value]
    }

    /// Whether `value` is the same in all work-items.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.get(value) == Variance::Uniform
    }

    /// Whether work-items that enter a branch or a loop together may take different arms, or
    /// different numbers of turns.
    pub fn diverges(&self, inst: Inst) -> bool {
        self.divergent.contains(inst)
    }

    /// Whether what is known of `inst` rests on an assumption. Nothing that another work-item or
    /// the host could see has happened when such an instruction runs.
    pub fn is_guarded(&self, inst: Inst) -> bool {
        self.guarded.contains(inst)
    }
}
