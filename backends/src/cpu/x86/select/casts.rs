//! Conversions. One that changes the size of a lane may change the number of registers.

use iced_x86::Mnemonic::{self, *};
use smallvec::smallvec;
use trilby_ir::Scalar;

use super::emitter::{Emitter, Input, Reg, Shape, imm};
use super::{Pack, Selector, general_bytes, is_general};
use crate::cpu::graph::Value;
use crate::cpu::vir::{Op, Type};

impl Selector<'_> {
    /// A `Cast`, a `Truncate` or a `Bitcast` of `x`, to `result`.
    pub(super) fn conversion(&mut self, op: Op, x: Value, result: Type) -> Pack {
        let source = self.source.ty(x);
        let (from, to) =
            if let Op::Cast(from, to) = op { (from, to) } else { (source.lane, result.lane) };
        let shapes = [source, result].map(|ty| self.shape(ty));
        if source.is_mask() {
            let (mask, one) = (self.mask(x, shapes[1].size), self.out.repeated(shapes[1], 1));
            return self.out.blend(&mask, Some(&smallvec![one; shapes[1].count]), None);
        }
        let pack = self.pack(x);
        match (op, is_general(source), is_general(result)) {
            (Op::Bitcast, false, false) => pack,
            (Op::Bitcast, true, false) => smallvec![self.out.in_vector(pack[0])],
            (Op::Bitcast, false, true) => {
                smallvec![self.out.in_general(pack[0], general_bytes(to))]
            }
            _ if !result.is_vector() => smallvec![self.out.cast_scalar(from, to, pack[0])],
            _ if from.is_int() && to.is_int() => self.out.resize(&pack, shapes, from.is_signed()),
            _ => self.out.convert(packed(from, to), &pack, shapes),
        }
    }
}

/// The instruction that converts a vector, where at least one type is a float.
fn packed(from: Scalar, to: Scalar) -> Mnemonic {
    use Scalar::*;
    match (from, to) {
        (F16, _) => Vcvtph2ps,
        (_, F16) => Vcvtps2ph,
        (F32, F64) => Vcvtps2pd,
        (F32, I32) => Vcvttps2dq,
        (F32, _) => Vcvttps2qq,
        (F64, F32) => Vcvtpd2ps,
        (F64, I32) => Vcvttpd2dq,
        (F64, _) => Vcvttpd2qq,
        (I32, F32) => Vcvtdq2ps,
        (I32, _) => Vcvtdq2pd,
        (U32, F32) => Vcvtudq2ps,
        (U32, _) => Vcvtudq2pd,
        (I64, F32) => Vcvtqq2ps,
        (I64, _) => Vcvtqq2pd,
        (_, F32) => Vcvtuqq2ps,
        _ => Vcvtuqq2pd,
    }
}

impl Emitter {
    fn cast_scalar(&mut self, from: Scalar, to: Scalar, x: Reg) -> Reg {
        let is_single = from == Scalar::F32 || (to == Scalar::F32 && from != Scalar::F64);
        let mnemonic = |single, double| if is_single { single } else { double };
        match (from, to) {
            (Scalar::F16, _) => {
                // The other lanes are converted too, but at no cost whatever they are.
                let x = self.in_vector(x);
                self.op(Vcvtph2ps, 16, &[x.into()])
            }
            (_, Scalar::F16) => {
                let half = self.op(Vcvtps2ph, 16, &[x.into(), imm(0)]);
                self.in_general(half, 4)
            }
            _ if from.is_float() && to.is_float() => {
                self.binary(mnemonic(Vcvtss2sd, Vcvtsd2ss), x, x)
            }
            _ if from.is_float() => {
                self.op(mnemonic(Vcvttss2si, Vcvttsd2si), to.size(), &[x.into()])
            }
            _ if to.is_float() => {
                let other_lanes = self.literal(4, 16, |_| 0);
                self.op(mnemonic(Vcvtsi2ss, Vcvtsi2sd), 16, &[other_lanes.into(), x.into()])
            }
            _ if to.size() >= from.size() => self.extended(from, x, general_bytes(to)),
            _ if from.size() == 8 => self.op(Mov, 4, &[x.sized(4).into()]),
            _ => x,
        }
    }

    /// Converts with `mnemonic`, whose lanes grow to any size, stay, or shrink to half.
    fn convert(&mut self, mnemonic: Mnemonic, x: &Pack, [from, to]: [Shape; 2]) -> Pack {
        if to.size >= from.size {
            let length = to.each() * from.size;
            let part = |part: u32| {
                let (register, offset) = (part * length / from.bytes, part * length % from.bytes);
                let source = self.slice(x[register as usize], offset, length);
                self.op(mnemonic, to.bytes, &[source.into()])
            };
            return (0..to.count as u32).map(part).collect();
        }
        // This one takes its rounding as an immediate, where 0 is to nearest.
        let rounding = (mnemonic == Vcvtps2ph).then_some(imm(0));
        let halves = self.map(x, |out, x| {
            let inputs: Vec<Input> = [x.into()].into_iter().chain(rounding).collect();
            out.op(mnemonic, (x.bytes / 2).max(16), &inputs)
        });
        halves.chunks(2).map(|pair| self.joined(pair)).collect()
    }

    /// Integers, extended or cut.
    pub(super) fn resize(
        &mut self,
        x: &Pack,
        shapes @ [from, to]: [Shape; 2],
        is_signed: bool,
    ) -> Pack {
        let [zeros, signs, cut] = match (from.size.min(to.size), from.size.max(to.size)) {
            (small, large) if small == large => return x.clone(),
            (1, 2) => [Vpmovzxbw, Vpmovsxbw, Vpmovwb],
            (1, 4) => [Vpmovzxbd, Vpmovsxbd, Vpmovdb],
            (1, _) => [Vpmovzxbq, Vpmovsxbq, Vpmovqb],
            (2, 4) => [Vpmovzxwd, Vpmovsxwd, Vpmovdw],
            (2, _) => [Vpmovzxwq, Vpmovsxwq, Vpmovqw],
            _ => [Vpmovzxdq, Vpmovsxdq, Vpmovqd],
        };
        if to.size > from.size {
            return self.convert(if is_signed { signs } else { zeros }, x, shapes);
        }
        if !self.features.avx512 {
            // Packing saturates, so the high bits go first.
            let words = self.shape(from.size.min(4), from.lanes);
            let low = self.packed_down(x, [from, words], false);
            let low_bits = u64::MAX >> (64 - 8 * to.size);
            let cleared = match to.size {
                4 => low,
                _ => self.map(&low, |out, x| out.logic_with(Vpand, words.size, x, low_bits)),
            };
            return self.packed_down(&cleared, [words, to], false);
        }
        if let [only] = x[..] {
            return smallvec![self.op(cut, to.bytes, &[only.into()])];
        }
        if !self.features.permutes(to.size) && from.size > 2 {
            let halves = self.shape(2, from.lanes);
            let x = self.resize(x, [from, halves], false);
            return self.resize(&x, [halves, to], false);
        }
        let low_parts = |sources: &[Reg]| {
            let source = |lane| (lane < to.each()).then_some(lane * from.size / to.size);
            self.permute(to.size, sources, source).sized(to.bytes)
        };
        x.chunks(from.count / to.count).map(low_parts).collect()
    }

    /// Halves lanes with AVX2 until they have the second shape. Each is small enough for that, as a
    /// signed number or not.
    pub(super) fn packed_down(
        &mut self,
        x: &Pack,
        [from, to]: [Shape; 2],
        is_signed: bool,
    ) -> Pack {
        if from.size == to.size {
            return x.clone();
        }
        let half = self.shape(from.size / 2, from.lanes);
        let pack = |pair: &[Reg]| {
            let (a, b) = (pair[0], pair[pair.len() - 1]);
            let packed = match (from.size, is_signed) {
                (8, _) => self.op(Vshufps, a.bytes, &[a.into(), b.into(), imm(0b10_00_10_00)]),
                (4, true) => self.binary(Vpackssdw, a, b),
                (4, false) => self.binary(Vpackusdw, a, b),
                (_, true) => self.binary(Vpacksswb, a, b),
                (_, false) => self.binary(Vpackuswb, a, b),
            };
            // Those work on each half of a register apart, which leaves the middle quarters exchanged.
            let ordered =
                if a.bytes == 32 { self.with(Vpermq, packed, 0b11_01_10_00) } else { packed };
            ordered.sized(half.bytes)
        };
        let halved: Pack = x.chunks(2).map(pack).collect();
        self.packed_down(&halved, [half, to], is_signed)
    }
}
