//! How each value varies across work-items that run together.
//!
//! A fact holds among the work-items that reach the value, in the same turn of every loop round
//! it. So a loop's counter is uniform even if some work-items leave early, and what the loop gives
//! is not.
//!
//! The kernel becomes a graph of constraints, which a work list solves. A node changes at most
//! twice, from unknown to a stride and then to varying, so the time is linear.

mod lattice;
mod rules;
mod solver;

pub use self::lattice::{Scope, Uniformity};
pub use self::solver::UniformityInfo;
