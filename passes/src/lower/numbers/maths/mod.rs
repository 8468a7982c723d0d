//! The transcendental functions on `f32` and `f64`, within 4 ulp for every argument.
//!
//! Each reduces its argument and evaluates a polynomial. There are no tables, and only rare
//! arguments take a branch, so neighbouring work-items run as one.

mod circular;
mod exponential;
mod logarithm;
mod polynomials;
mod reduction;

pub(super) use circular::{atan2, of_reduced_angle};
pub(super) use exponential::{exp, exp2, powf, tanh};
pub(super) use logarithm::{ln, log2};
pub(super) use reduction::reduce_angle;
