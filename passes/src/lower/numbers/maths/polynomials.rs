//! The polynomials `P` behind the functions, lowest power first.
//!
//! Each minimises the greatest relative error of the identity above it, and was found by Remez's
//! exchange in 500-bit arithmetic. For those in a square, one coefficient at a time was rounded
//! and the rest were fitted again; for the others, the weight was kept a little above 0 at the
//! origin. The comments give the error that is left, as a power of two.

use trilby_ir::builder::Val;

use crate::lower::numbers::real::Real;

/// The coefficients for each type.
pub(super) struct Polynomial {
    single: &'static [f64],
    double: &'static [f64],
}

impl Polynomial {
    /// `P(x)`.
    pub(super) fn at<'b>(&self, real: Real<'b>, x: Val<'b>) -> Val<'b> {
        let horner = |coefficients: &[f64], stride: usize, x: Val<'b>| {
            let terms = coefficients.iter().step_by(stride).rev().map(|&term| real.constant(term));
            terms.reduce(|sum, term| real.madd(sum, x, term)).expect("a polynomial has a term")
        };
        let all = real.pick(self.single, self.double);
        if all.len() <= 8 {
            return horner(all, 1, x);
        }
        // Each step waits for the last, so a long polynomial runs as two chains side by side.
        let square = x * x;
        let (odd, even) = (horner(&all[1..], 2, square), horner(&all[2..], 2, square));
        real.madd(real.madd(even, x, odd), x, all[0])
    }

    /// `x + x^3 P(x^2)`.
    pub(super) fn odd<'b>(&self, real: Real<'b>, x: Val<'b>) -> Val<'b> {
        let square = x * x;
        real.madd(square * self.at(real, square), x, x)
    }
}

/// `e^r = 1 + r + r^2 P(r)`, for `|r| <= 0.35`. The error is relative to `e^r - 1`.
#[rustfmt::skip]
pub(super) const EXP: Polynomial = Polynomial {
    // -25.7
    single: &[
        0.49999997, 0.1666654, 0.041667163, 0.008367001, 0.0013885444,
    ],
    // -54.5
    double: &[
        0.5000000000000004, 0.16666666666666594, 0.04166666666658335, 0.008333333333388156,
        0.001388888893063731, 0.0001984126972047942, 2.4801505456820162e-05, 2.7557406051032452e-06,
        2.7626226849113054e-07, 2.505465961019773e-08,
    ],
};

/// `ln(1 + f) = f + f^2 P(f)`, for `sqrt(1/2) <= 1 + f <= sqrt(2)`.
#[rustfmt::skip]
pub(super) const LN: Polynomial = Polynomial {
    // -27.0
    single: &[
        -0.4999999, 0.33333325, -0.25001368, 0.20001867, -0.1661316, 0.14185669, -0.1321759,
        0.12873752, -0.07641263,
    ],
    // -57.5
    double: &[
        -0.5, 0.3333333333333344, -0.2499999999999872, 0.19999999999948867, -0.16666666666925373,
        0.14285714293542812, -0.12499999981758783, 0.1111111053228366, -0.10000000389772502,
        0.09090933002951807, -0.08333345446154605, 0.07691723766824804, -0.07142009748502084,
        0.06675046736760713, -0.06269648580715378, 0.058183838355957675, -0.05327987819429687,
        0.05414476984515444, -0.06270898014765154, 0.056967607517635986, -0.02430459801753466,
    ],
};

/// `2 atanh(s) = 2s + 2/3 s^3 + s^5 P(s^2)`, for `s^2 <= 0.0295`.
#[rustfmt::skip]
pub(super) const ATANH: Polynomial = Polynomial {
    // -36.8
    single: &[
        0.40000153, 0.28547075, 0.23420255,
    ],
    // -66.3
    double: &[
        0.4000000000000229, 0.2857142857008284, 0.2222222252304523, 0.18181784082831728,
        0.1538677090451715, 0.132564912774075, 0.13199449287177692,
    ],
};

/// `sin(r) = r + r^3 P(r^2)`, for `|r| <= 0.8`.
#[rustfmt::skip]
pub(super) const SIN: Polynomial = Polynomial {
    // -27.7
    single: &[
        -0.16666654, 0.008332095, -0.0001950554,
    ],
    // -57.5
    double: &[
        -0.1666666666666662, 0.008333333333319728, -0.00019841269827639552, 2.755731293453535e-06,
        -2.5050638887370043e-08, 1.588985629149078e-10,
    ],
};

/// `cos(r) = 1 + r^2 P(r^2)`, for `|r| <= 0.8`.
#[rustfmt::skip]
pub(super) const COS: Polynomial = Polynomial {
    // -32.6
    single: &[
        -0.5, 0.04166664, -0.001388713, 2.4412087e-05,
    ],
    // -63.5
    double: &[
        -0.5, 0.041666666666666574, -0.0013888888888869768, 2.48015872867798e-05,
        -2.755731357646143e-07, 2.0875618440711225e-09, -1.1354251892021591e-11,
    ],
};

/// `tan(r) = r + r^3 P(r^2)`, for `|r| <= 0.8`.
#[rustfmt::skip]
pub(super) const TAN: Polynomial = Polynomial {
    // -29.1
    single: &[
        0.33333355, 0.13332467, 0.05408291, 0.02116064, 0.011156674, -0.00032322522, 0.004582334,
    ],
    // -58.1
    double: &[
        0.3333333333333342, 0.1333333333331937, 0.053968253976096295, 0.02186948831345944,
        0.008863239287731832, 0.003592086837110053, 0.0014561441494289245, 0.0005883766580972693,
        0.0002454814066938172, 7.91442790620991e-05, 7.52529105172591e-05, -3.57912178065698e-05,
        5.711798984644382e-05, -2.847615891893682e-05, 1.0734033931961847e-05,
    ],
};

/// `atan(t) = t + t^3 P(t^2)`, for `|t| <= 1`.
#[rustfmt::skip]
pub(super) const ATAN: Polynomial = Polynomial {
    // -28.5
    single: &[
        -0.333333, 0.1999853, -0.14264017, 0.109508954, -0.08399325, 0.05788039, -0.031093912,
        0.010865596, -0.0017817536,
    ],
    // -56.1
    double: &[
        -0.3333333333333307, 0.1999999999995174, -0.1428571428258725, 0.11111111007313426,
        -0.09090907007257923, 0.07692279882389554, -0.066664043691393, 0.05880529483151331,
        -0.05253525331197707, 0.047223434423856604, -0.04219230698786963, 0.03664289741696069,
        -0.02990532870180316, 0.02198655595440431, -0.013902073211182937, 0.007197513291380603,
        -0.002885407492284918, 0.0008314836123276757, -0.00015219349944960487,
        1.3228098200697663e-05,
    ],
};
