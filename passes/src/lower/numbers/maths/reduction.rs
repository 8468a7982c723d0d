//! Takes whole quarter turns out of an angle.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, TAU};

use trilby_ir::Scalar;
use trilby_ir::builder::Val;

use crate::lower::numbers::float::{clamp, flip_sign};
use crate::lower::numbers::integer::high_product;
use crate::lower::numbers::real::{Real, two_to};

/// The bits of `2 / pi`, after a word of zeros that stands before the point.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 20] = [
    0x0000_0000_0000_0000, 0xA2F9_836E_4E44_1529, 0xFC27_57D1_F534_DDC0, 0xDB62_9599_3C43_9041,
    0xFE51_63AB_DEBB_C561, 0xB724_6E3A_424D_D2E0, 0x0649_2EEA_09D1_921C, 0xFE1D_EB1C_B129_A73E,
    0xE882_35F5_2EBB_4484, 0xE99C_7026_B45F_7E41, 0x3991_D639_8353_39F4, 0x9C84_5F8B_BDF9_283B,
    0x1FF8_97FF_DE05_980F, 0xEF2F_118B_5A0A_6D1F, 0x6D36_7ECF_27CB_09B7, 0x4F46_3F66_9E5F_EA2D,
    0x7527_BAC7_EBE5_F17B, 0x3D07_39F7_8A52_92EA, 0x6BFB_5FB1_1F8D_5D08, 0x5603_3046_FC7B_6BAB,
];

/// The first bits of `pi / 4`.
const QUARTER_PI: u64 = 0xC90F_DAA2_2168_C234;

/// Gives `r` of at most 0.8, a word whose two low bits are those of `n`, and a word with the sign
/// of `x`, where `|x| = n * pi/2 + r`.
///
/// For the hardware's approximations, it gives only `x` less its whole turns.
pub(in crate::lower::numbers) fn reduce_angle<'b>(real: Real<'b>, x: Val<'b>) -> Vec<Val<'b>> {
    if real.mode.approximates(real.ty) {
        let turns = real.madd(x, TAU.recip(), real.rounder()) - real.rounder();
        return vec![real.madd(turns, -real.dropped(TAU), real.madd(turns, -TAU, x))];
    }
    let size = x.abs();
    let near = cody_waite(real, size);
    if real.mode.fast_math {
        // A huge angle leaves nonsense, which this keeps within reach of the polynomials.
        return vec![clamp(near[0], real.constant(-1.0), real.constant(1.0)), near[1], x.to_bits()];
    }
    let is_far = size.gt(two_to(real.pick(17, 40)));
    let [r, quadrant] = real.builder.if_else(is_far, || payne_hanek(real, size), || near);
    vec![r, quadrant, x.to_bits()]
}

/// Subtracts `n * pi/2` in three parts, of which the first leaves an exact difference.
fn cody_waite<'b>(real: Real<'b>, x: Val<'b>) -> [Val<'b>; 2] {
    let [second, third] =
        real.pick([-4.371139e-8, -1.7151245e-15], [6.123233995736766e-17, -1.4973849048591698e-33]);
    let sum = real.madd(x, FRAC_2_PI, real.rounder());
    let n = sum - real.rounder();
    let r = real.residual(x, n, real.constant(FRAC_PI_2));
    let r = real.residual(r, n, real.constant(second));
    [real.madd(n, -third, r), sum.to_bits()]
}

/// Multiplies by `2 / pi` in integers. Its earlier bits would only add whole turns, and its later
/// ones too little to matter, so three words of it are enough.
fn payne_hanek<'b>(real: Real<'b>, x: Val<'b>) -> [Val<'b>; 2] {
    let (width, word) = (real.ty.bits() as i32, x.to_bits());
    let significand = real.fraction(word) | real.word(1 << real.fraction_bits());
    let field = (word >> real.fraction_bits()).cast(Scalar::I32);
    let [first, second, third] = window(real, field + (62 - real.bias() - real.fraction_bits()));

    // Two words of quarter turns, with two bits before the point.
    let carried = high_product(significand, third);
    let low = significand * second + carried;
    let carry = low.lt(carried).cast(real.ty.unsigned());
    let high = significand * first + high_product(significand, second) + carry;
    let quadrant = (high + real.word(1 << (width - 3))) >> (width - 2);

    // No float is so near a multiple of `pi/2` that the upper word of the distance is 0.
    let (high, low) = (high << 2 | low >> (width - 2), low << 2);
    let negative = 0 - (high >> (width - 1));
    let (high, low) = (high ^ negative, low ^ negative);
    let zeros = high.leading_zeros().cast(Scalar::I32);
    let distance = high << zeros | low >> (width - zeros);
    let radians = high_product(distance, real.word(QUARTER_PI >> (64 - width))) >> 1;
    let r = radians.cast(real.ty.signed()).cast(real.ty) * real.power_of_two(2 - width - zeros);
    [x.is_finite().select(flip_sign(r, negative), f64::NAN), quadrant]
}

/// Three words of [`TWO_OVER_PI`], from bit `start` on. Selects cost a kernel nothing until they
/// run, which a table on a GPU would.
fn window<'b>(real: Real<'b>, start: Val<'b>) -> [Val<'b>; 3] {
    let width = real.ty.bits() as usize;
    let word = |at: usize| real.word(TWO_OVER_PI[at / 64] >> (64 - width - at % 64));
    let mut words: Vec<Val> = (0..real.pick(9, 20)).map(|index| word(index * width)).collect();
    // Each bit of the first word's index moves the words along, and leaves fewer that can matter.
    for step in real.pick(&[4, 2, 1][..], &[16, 8, 4, 2, 1]) {
        let moves = (start & (step * width) as i32).ne(0);
        let moved = |at: usize| match words.get(at + step) {
            Some(&later) => moves.select(later, words[at]),
            None => words[at],
        };
        words = (0..step + 3).map(moved).collect();
    }
    // Counts wrap, so `!start` is one less than the rest of the width.
    std::array::from_fn(|at| words[at] << start | words[at + 1] >> 1 >> !start)
}
