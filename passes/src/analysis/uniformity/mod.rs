//! Uniformity analysis, also called divergence analysis: how each value varies across
//! work-items that run together.
//!
//! A fact holds among the work-items that reach the value, in the same iteration of every loop round
//! it. So a loop's induction variable is uniform even if some work-items leave early, and the loop's
//! results are not.
//!
//! The kernel becomes a graph of constraints, which a work list solves. A node changes at most
//! twice, from unknown to a stride and then to varying, so the time is linear.

mod lattice;
mod rules;
mod solver;

pub use self::lattice::{Scope, Uniformity};
pub use self::solver::UniformityInfo;
