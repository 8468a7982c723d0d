//! Casts on packs. One that changes the size of a lane changes the number of registers.

use cranelift_codegen::ir::{InstBuilder, Type, Value, types};
use trilby_ir::Scalar;

use super::{Pack, Selector, integer, register, scalar_type};

impl Selector<'_> {
    /// `x as to`.
    pub(super) fn cast(&mut self, from: Scalar, to: Scalar, x: &Pack) -> Pack {
        match (from, to) {
            (Scalar::Bool, _) => {
                let mask = self.resize_mask(x, scalar_type(to));
                self.map(&mask, |this, mask| this.ins().ineg(mask))
            }
            _ if from.is_int() && to.is_int() => self.resize(x, from.is_signed(), scalar_type(to)),
            (Scalar::F32, Scalar::F64) => {
                self.spread(x, |this, half| this.ins().fvpromote_low(half))
            }
            (Scalar::F64, Scalar::F32) => self.join_pairs(x, |this, low, high| {
                let (low, high) = (this.ins().fvdemote(low), this.ins().fvdemote(high));
                this.shuffle(types::F32, low, high, |at| at % 2 + at / 2 * 4)
            }),
            (_, Scalar::F32 | Scalar::F64) => self.int_to_float(from, to, x),
            (_, Scalar::I32) => self.map(x, |this, x| this.ins().fcvt_to_sint_sat(types::I32X4, x)),
            _ => self.map(x, |this, x| this.ins().fcvt_to_uint_sat(types::I32X4, x)),
        }
    }

    /// The bits of each lane as a `to`.
    pub(super) fn bitcast(&mut self, to: Scalar, x: &Pack) -> Pack {
        self.map(x, |this, x| this.retype(x, register(scalar_type(to))))
    }

    fn int_to_float(&mut self, from: Scalar, to: Scalar, x: &Pack) -> Pack {
        let words = self.resize(x, from.is_signed(), types::I32);
        match (from, to) {
            (Scalar::U32, Scalar::F32) => {
                self.map(&words, |this, x| this.ins().fcvt_from_uint(types::F32X4, x))
            }
            (_, Scalar::F32) => {
                self.map(&words, |this, x| this.ins().fcvt_from_sint(types::F32X4, x))
            }
            (Scalar::U32, _) => self.spread(&words, |this, half| {
                let long = this.ins().uwiden_low(half);
                this.ins().fcvt_from_uint(types::F64X2, long)
            }),
            _ => self.spread(&words, |this, half| {
                let long = this.ins().swiden_low(half);
                this.ins().fcvt_from_sint(types::F64X2, long)
            }),
        }
    }

    /// Integers, extended or cut.
    fn resize(&mut self, x: &Pack, signed: bool, to: Type) -> Pack {
        let from = self.lane_of(x);
        if from == types::I64 && to != from {
            let words = self.low_words(x);
            return self.resize(&words, signed, to);
        }
        if to.bytes() >= from.bytes() {
            return self.widen(x, signed, to);
        }
        // Narrowing saturates, so the high bits go first.
        let low_bits = self.literal(from, |_| (1 << to.bits()) - 1);
        let mut x = self.map(x, |this, x| this.ins().band(x, low_bits));
        while self.lane_of(&x) != to {
            x = self.join_pairs(&x, |this, low, high| this.ins().unarrow(low, high));
        }
        x
    }

    pub(super) fn resize_mask(&mut self, mask: &Pack, to: Type) -> Pack {
        let mut mask = mask.clone();
        while self.lane_of(&mask).bytes() > to.bytes() {
            mask = match self.lane_of(&mask) {
                types::I64 => self.low_words(&mask),
                _ => self.join_pairs(&mask, |this, low, high| this.ins().snarrow(low, high)),
            };
        }
        self.widen(&mask, true, to)
    }

    fn low_words(&mut self, x: &Pack) -> Pack {
        self.join_pairs(x, |this, low, high| this.shuffle(types::I32, low, high, |at| 2 * at))
    }

    fn widen(&mut self, x: &Pack, signed: bool, to: Type) -> Pack {
        let from = self.lane_of(x);
        if from == to {
            return x.clone();
        }
        let mut wider = Pack::new();
        for &x in x {
            wider.extend(match signed {
                true => [self.ins().swiden_low(x), self.ins().swiden_high(x)],
                false => [self.ins().uwiden_low(x), self.ins().uwiden_high(x)],
            });
        }
        wider.truncate(self.registers(integer(2 * from.bytes())));
        self.widen(&wider, signed, to)
    }

    /// Makes a register of 64-bit lanes from each half of each register of 32-bit lanes. `convert`
    /// finds its half in the low one.
    fn spread(&mut self, x: &Pack, mut convert: impl FnMut(&mut Self, Value) -> Value) -> Pack {
        let lane = self.lane_of(x);
        let mut wider = Pack::new();
        for &x in x {
            let high = self.shuffle(lane, x, x, |at| at | 2);
            wider.extend([convert(self, x), convert(self, high)]);
        }
        wider
    }

    fn join_pairs(
        &mut self,
        x: &Pack,
        mut join: impl FnMut(&mut Self, Value, Value) -> Value,
    ) -> Pack {
        x.chunks(2).map(|pair| join(self, pair[0], pair[pair.len() - 1])).collect()
    }
}
