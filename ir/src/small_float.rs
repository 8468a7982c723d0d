//! The floats narrower than `f32`: their formats, and conversion with one rounding.

use crate::Scalar;

/// The bit layout of a small float.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// Bits in the exponent field.
    pub exponent_bits: u32,
    /// Bits in the fraction field.
    pub fraction_bits: u32,
    /// The code of the greatest finite number.
    pub max: u16,
    /// The code of infinity. E4M3 has none.
    pub infinity: Option<u16>,
    /// The code that conversions give a NaN.
    pub nan: u16,
    /// The code that conversions give what is too large: infinity, or `max` for the 8-bit floats.
    pub overflow: u16,
}

impl Format {
    /// The format of `scalar`, if it is a small float.
    pub const fn of(scalar: Scalar) -> Option<Format> {
        let (exponent_bits, fraction_bits, max, infinity, nan, overflow) = match scalar {
            Scalar::F16 => (5, 10, 0x7BFF, Some(0x7C00), 0x7E00, 0x7C00),
            Scalar::BF16 => (8, 7, 0x7F7F, Some(0x7F80), 0x7FC0, 0x7F80),
            Scalar::F8E4M3 => (4, 3, 0x7E, None, 0x7F, 0x7E),
            Scalar::F8E5M2 => (5, 2, 0x7B, Some(0x7C), 0x7E, 0x7B),
            _ => return None,
        };
        Some(Format { exponent_bits, fraction_bits, max, infinity, nan, overflow })
    }

    /// The sign bit.
    pub const fn sign(self) -> u16 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    /// The exponent field of 1.0.
    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// The exact value of `code`.
    pub fn decode(self, code: u16) -> f64 {
        let magnitude = code & (self.sign() - 1);
        let value = if Some(magnitude) == self.infinity {
            f64::INFINITY
        } else if magnitude > self.max {
            f64::NAN
        } else {
            // Subnormals share the scale of the first binade, without its implicit one.
            let binade = (magnitude >> self.fraction_bits).saturating_sub(1);
            let units = magnitude - (binade << self.fraction_bits);
            f64::from(units) * self.unit(binade.into())
        };
        if code & self.sign() == 0 { value } else { -value }
    }

    /// The code nearest to `value`, ties to even.
    pub fn encode(self, value: f64) -> u16 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        if value.is_nan() {
            return sign | self.nan;
        }
        let exponent = (value.abs().to_bits() >> 52) as i32 - 1023;
        let binade = (exponent + self.bias() - 1).clamp(0, 1 << self.exponent_bits);
        let units = (value.abs() / self.unit(binade)).round_ties_even() as u32;
        // A carry out of the fraction lands in the exponent field, where it belongs.
        let code = ((binade as u32) << self.fraction_bits).saturating_add(units);
        sign | if code > self.max.into() { self.overflow } else { code as u16 }
    }

    /// The distance between neighbours in a binade, counting from the lowest normal one.
    fn unit(self, binade: i32) -> f64 {
        let exponent = binade + 1 - self.bias() - self.fraction_bits as i32;
        f64::from_bits(((exponent + 1023) as u64) << 52)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format(scalar: Scalar) -> Format {
        Format::of(scalar).unwrap()
    }

    fn same(a: f64, b: f64) -> bool {
        a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan())
    }

    #[test]
    fn every_code_decodes_as_the_host_types_do() {
        for code in 0..=u16::MAX {
            assert!(same(format(Scalar::F16).decode(code), half::f16::from_bits(code).to_f64()));
            assert!(same(format(Scalar::BF16).decode(code), half::bf16::from_bits(code).to_f64()));
        }
        for code in 0..=u8::MAX {
            let (e4m3, e5m2) = (float8::F8E4M3::from_bits(code), float8::F8E5M2::from_bits(code));
            assert!(same(format(Scalar::F8E4M3).decode(code.into()), e4m3.to_f64()));
            assert!(same(format(Scalar::F8E5M2).decode(code.into()), e5m2.to_f64()));
        }
    }

    #[test]
    fn halfway_goes_to_the_even_code_and_its_neighbours_to_the_nearer() {
        for format in Scalar::ALL.iter().filter_map(|&scalar| Format::of(scalar)) {
            for code in 0..format.max {
                let halfway = (format.decode(code) + format.decode(code + 1)) / 2.0;
                assert_eq!(format.encode(format.decode(code)), code);
                assert_eq!(format.encode(halfway), code + code % 2);
                assert_eq!(format.encode(halfway.next_down()), code);
                assert_eq!(format.encode(-halfway.next_up()), format.sign() | (code + 1));
            }
        }
    }

    #[test]
    fn only_the_eight_bit_floats_saturate() {
        let through = |scalar, value| format(scalar).decode(format(scalar).encode(value));
        assert_eq!(through(Scalar::F16, 65519.0), 65504.0);
        assert_eq!(through(Scalar::F16, 65520.0), f64::INFINITY);
        assert_eq!(through(Scalar::BF16, -1e300), f64::NEG_INFINITY);
        assert_eq!(through(Scalar::F8E4M3, f64::INFINITY), 448.0);
        assert_eq!(through(Scalar::F8E5M2, -1e9), -57344.0);
        assert!(through(Scalar::F8E4M3, f64::NAN).is_nan());
    }
}
