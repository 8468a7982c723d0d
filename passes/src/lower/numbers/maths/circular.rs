//! `sin`, `cos`, `tan` and `atan2`.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI};

use trilby_ir::UnaryOp;
use trilby_ir::builder::Val;

use super::polynomials::{ATAN, COS, SIN, TAN};
use crate::lower::numbers::float::{flip_sign, sign_mask};
use crate::lower::numbers::real::Real;

/// `sin`, `cos` or `tan`, of what [`reduce_angle`](super::reduce_angle) gives.
pub(in crate::lower::numbers) fn of_reduced_angle<'b>(
    real: Real<'b>,
    op: UnaryOp,
    angle: &[Val<'b>],
) -> Val<'b> {
    let (r, quadrant, sign) = (angle[0], angle[1], angle[2]);
    let odd = |result| real.identity_near_zero(sign.bitcast(real.ty), result);
    let is_even = (quadrant & 1).eq(0);
    if op == UnaryOp::Tan {
        let tan = TAN.odd(real, r);
        // Odd quadrants alone divide, so that a tiny angle takes no slow path.
        return odd(flip_sign(is_even.select(tan, -1.0 / is_even.select(1.0, tan)), sign));
    }
    let (sin, cos) = (SIN.odd(real, r), real.madd(r * r, COS.at(real, r * r), 1.0));
    let lower_half = |quadrant: Val<'b>| quadrant << (real.ty.bits() - 2);
    if op == UnaryOp::Sin {
        odd(flip_sign(is_even.select(sin, cos), lower_half(quadrant) ^ sign))
    } else {
        flip_sign(is_even.select(cos, sin), lower_half(quadrant + 1))
    }
}

/// Finds the angle in the first octant, and reflects it.
pub(in crate::lower::numbers) fn atan2<'b>(real: Real<'b>, y: Val<'b>, x: Val<'b>) -> Val<'b> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.gt(run);
    let slope = is_steep.select(run, rise) / is_steep.select(rise, run);
    // Two zeros or two infinities have no quotient.
    let diagonal = run.eq(0.0).select(run, FRAC_PI_4);
    let angle =
        rise.eq(run).select(diagonal, real.identity_near_zero(slope, ATAN.odd(real, slope)));
    let angle = is_steep.select(FRAC_PI_2 - angle, angle);
    (x.to_bits() & sign_mask(x)).eq(0).select(angle, PI - angle).copysign(y)
}
