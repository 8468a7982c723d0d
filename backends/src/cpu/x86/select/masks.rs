//! Masks: their logic, their widths, and the words of bits that they stand for.
//!
//! A mask has one part for each register of a vector whose lanes have some *width*. With AVX-512 a
//! part is a mask register. With AVX2 it is a vector, each of whose lanes is all ones or all zeros.

use iced_x86::Mnemonic::{self, *};
use smallvec::smallvec;
use trilby_ir::BinaryOp;

use super::emitter::{Emitter, Reg, Shape, by_size, imm};
use super::scalars::Test;
use super::{Pack, Selector};
use crate::cpu::graph::{InstData, Value};
use crate::cpu::vir::Op;
use crate::cpu::x86::inst::{Condition, Step};

/// If a mask register is the only part, its bits past the lanes are 0.
#[derive(Clone)]
pub(super) struct Mask {
    pub(super) parts: Pack,
    /// That of the vector that it is for.
    pub(super) shape: Shape,
    /// Whether the lanes that are set are those that the parts have clear. Most users can take either.
    pub(super) is_inverted: bool,
}

impl Mask {
    pub(super) fn inverted(self) -> Mask {
        Mask { is_inverted: !self.is_inverted, ..self }
    }

    /// The entry of `table` for mask registers of 8, 16, 32 or 64 bits.
    fn sized(&self, table: [Mnemonic; 4]) -> Mnemonic {
        by_size(table, self.shape.each().div_ceil(8))
    }
}

/// One bit for each of so many lanes.
pub(super) fn all_bits(lanes: u32) -> u64 {
    u64::MAX >> (64 - lanes)
}

impl Selector<'_> {
    /// `None` is for one that [`Selector::mask`] makes at each use.
    pub(super) fn mask_operation(&mut self, data: &InstData<Op>) -> Option<Mask> {
        let x = &data.args[..];
        let width = x.iter().find_map(|&x| self.width(x)).unwrap_or(self.kept_width);
        Some(match data.op {
            Op::Splat | Op::Mask => return None,
            Op::Compare(op, ty) => self.compare(op, ty, [x[0], x[1]], false, None),
            Op::Unary(..) if let Some(compared) = self.compared(data.results[0], None) => compared,
            Op::Unary(..) => self.mask(x[0], width).inverted(),
            Op::Binary(BinaryOp::And, _)
                if let Some(compared) =
                    self.compared(x[0], Some(x[1])).or_else(|| self.compared(x[1], Some(x[0]))) =>
            {
                compared
            }
            Op::Binary(op, _) => {
                let [a, b] = [x[0], x[1]].map(|x| self.mask(x, width));
                self.out.combine(op, a, b)
            }
            _ => {
                let [condition, a, b] = [x[0], x[1], x[2]].map(|x| self.mask(x, width));
                let a = self.out.combine(BinaryOp::And, condition.clone(), a);
                let b = self.out.combine(BinaryOp::And, condition.inverted(), b);
                self.out.combine(BinaryOp::Or, a, b)
            }
        })
    }

    /// The width that `mask` already has.
    pub(super) fn width(&self, mask: Value) -> Option<u32> {
        self.masks[mask].as_ref().map(|mask| mask.shape.size)
    }

    /// A mask, or a `bool` as one of a single lane, at this `width`.
    pub(super) fn mask(&mut self, value: Value, width: u32) -> Mask {
        let shape = self.out.shape(width, self.source.ty(value).lanes);
        let parts = match self.source.source(value) {
            _ if let Some(mask) = &self.masks[value] => return self.out.at_width(mask, shape),
            Some((Op::Compare(op, ty), &[a, b])) if ty.is_float() && ty.size() == width => {
                return self.compare(op, ty, [a, b], false, None);
            }
            Some((Op::Constant(constant), _)) => {
                let bits = constant.bits().wrapping_neg();
                let part = match self.out.features.avx512 {
                    true => self.out.constant_mask(bits & all_bits(shape.each())),
                    false => self.out.repeated(shape, bits),
                };
                smallvec![part; shape.count]
            }
            Some((Op::Mask, &[bits])) => {
                let bits = self.one(bits);
                self.out.mask_of(bits, shape)
            }
            source => {
                let scalar = if let Some((Op::Splat, &[scalar])) = source { scalar } else { value };
                let scalar = self.one(scalar).sized(8);
                let all = self.out.tied(Neg, scalar, &[]);
                let part = match self.out.features.avx512 {
                    true => self.out.mask_of(all, self.out.shape(width, shape.each()))[0],
                    false => self.out.broadcast(all, 8, shape.bytes),
                };
                smallvec![part; shape.count]
            }
        };
        Mask { parts, shape, is_inverted: false }
    }

    /// The parts of a mask at this `width`, with its own lanes set.
    pub(super) fn set_lanes(&mut self, value: Value, width: u32) -> Pack {
        let mask = self.mask(value, width);
        self.out.upright(mask).parts
    }

    fn at_any_width(&mut self, value: Value) -> Mask {
        self.mask(value, self.width(value).unwrap_or(self.kept_width))
    }

    pub(super) fn bits(&mut self, value: Value) -> Reg {
        let mask = self.at_any_width(value);
        let bits = self.out.bits(&mask);
        if !mask.is_inverted {
            return bits;
        }
        let all = self.out.integer(all_bits(mask.shape.lanes), 8);
        self.out.tied(Xor, bits, &[all.into()])
    }

    pub(super) fn any(&mut self, value: Value) -> Test {
        let Mask { mut parts, shape, is_inverted } = self.at_any_width(value);
        let (avx512, out) = (self.out.features.avx512, &mut self.out);
        let part = |register| Mask { parts: smallvec![register], shape, is_inverted };
        // A test of mask registers takes two.
        while parts.len() > if avx512 && !is_inverted { 2 } else { 1 } {
            let (low, high) = parts.split_at(parts.len() / 2);
            parts = out.zip(&low.into(), &high.into(), |out, a, b| {
                out.combine(BinaryOp::Or, part(a), part(b)).parts[0]
            });
        }
        let (first, last) = (parts[0].into(), parts[parts.len() - 1].into());
        let step = if avx512 && !is_inverted {
            Step::new(
                part(parts[0]).sized([Kortestb, Kortestw, Kortestd, Kortestq]),
                &[first, last],
            )
        } else {
            let one = Mask { parts, shape: out.shape(shape.size, shape.each()), is_inverted };
            let bits = out.bits(&one);
            let none = out.integer(if is_inverted { all_bits(shape.each()) } else { 0 }, 8);
            if is_inverted {
                Step::new(Cmp, &[bits.into(), none.into()])
            } else {
                Step::new(Test, &[bits.into(); 2])
            }
        };
        (step, Condition::EQUAL.negated())
    }
}

impl Emitter {
    /// `a op b`, where both have one shape.
    pub(super) fn combine(&mut self, op: BinaryOp, a: Mask, b: Mask) -> Mask {
        let (tables, is_inverted) = match (op, a.is_inverted, b.is_inverted) {
            (BinaryOp::Xor, ..) => {
                ((Vpxor, [Kxorb, Kxorw, Kxord, Kxorq]), a.is_inverted != b.is_inverted)
            }
            (BinaryOp::Or, false, false) => ((Vpor, [Korb, Korw, Kord, Korq]), false),
            (BinaryOp::And, false, false) => ((Vpand, [Kandb, Kandw, Kandd, Kandq]), false),
            (BinaryOp::And, true, false) => ((Vpandn, [Kandnb, Kandnw, Kandnd, Kandnq]), false),
            (BinaryOp::And, false, true) => return self.combine(op, b, a),
            _ => {
                let dual = if op == BinaryOp::And { BinaryOp::Or } else { BinaryOp::And };
                return self.combine(dual, a.inverted(), b.inverted()).inverted();
            }
        };
        let on_masks = self.features.avx512.then(|| a.sized(tables.1));
        let parts = self.zip(&a.parts, &b.parts, |out, a, b| match on_masks {
            Some(mnemonic) => out.k(mnemonic, &[a.into(), b.into()]),
            None => out.binary(tables.0, a, b),
        });
        Mask { parts, is_inverted, ..a }
    }

    /// The same mask, not inverted.
    pub(super) fn upright(&mut self, mask: Mask) -> Mask {
        if !mask.is_inverted {
            return mask;
        }
        let all = match self.features.avx512 {
            true => self.constant_mask(all_bits(mask.shape.each())),
            false => self.repeated(mask.shape, u64::MAX),
        };
        let all = Mask { parts: smallvec![all; mask.parts.len()], is_inverted: false, ..mask };
        self.combine(BinaryOp::Xor, mask.inverted(), all)
    }

    fn at_width(&mut self, mask: &Mask, shape: Shape) -> Mask {
        let parts = match self.features.avx512 {
            true => self.regrouped(&mask.parts, mask.shape.each(), shape.each()),
            false if shape.size < mask.shape.size => {
                self.packed_down(&mask.parts, [mask.shape, shape], true)
            }
            false => self.resize(&mask.parts, [mask.shape, shape], true),
        };
        Mask { parts, shape, is_inverted: mask.is_inverted }
    }

    /// Mask registers of `from` bits each, as ones of `to` bits.
    fn regrouped(&mut self, parts: &Pack, from: u32, to: u32) -> Pack {
        if from < to {
            let mnemonic = by_size([Kunpckbw, Kunpckwd, Kunpckdq, INVALID], from / 8);
            let joined =
                parts.chunks(2).map(|pair| self.k(mnemonic, &[pair[1].into(), pair[0].into()]));
            let joined: Pack = joined.collect();
            return self.regrouped(&joined, 2 * from, to);
        }
        let pieces =
            parts.iter().flat_map(|&part| (0..from).step_by(to as usize).map(move |at| (part, at)));
        pieces
            .map(
                |(part, at)| if at == 0 { part } else { self.k(Kshiftrq, &[part.into(), imm(at)]) },
            )
            .collect()
    }

    /// One bit for each lane that the parts of `mask` have set.
    fn bits(&mut self, mask: &Mask) -> Reg {
        let Mask { ref parts, shape, .. } = *mask;
        if self.features.avx512 {
            let whole = self.regrouped(parts, shape.each(), shape.lanes)[0];
            let mnemonic = by_size([Kmovb, Kmovw, Kmovd, Kmovq], shape.lanes.div_ceil(8));
            return self
                .op(mnemonic, if shape.lanes > 32 { 8 } else { 4 }, &[whole.into()])
                .sized(8);
        }
        if shape.size == 2 {
            let bytes = self.at_width(mask, self.shape(1, shape.lanes));
            return self.bits(&bytes);
        }
        let mnemonic = by_size([Vpmovmskb, INVALID, Vmovmskps, Vmovmskpd], shape.size);
        let words = self.map(parts, |out, part| out.op(mnemonic, 4, &[part.into()]).sized(8));
        let bits = words.iter().zip(0..).skip(1).fold(words[0], |bits, (&word, number)| {
            let word = self.tied(Shl, word, &[imm(number * shape.each())]);
            self.tied(Or, bits, &[word.into()])
        });
        if shape.filled() < shape.bytes {
            self.tied(And, bits, &[imm(all_bits(shape.lanes) as i64)])
        } else {
            bits
        }
    }

    /// The parts of a mask of this `shape`, from one bit for each lane.
    fn mask_of(&mut self, mut bits: Reg, shape: Shape) -> Pack {
        if self.features.avx512 {
            if shape.lanes < 8 {
                bits = self.tied(And, bits, &[imm(all_bits(shape.lanes) as i64)]);
            }
            let mnemonic = by_size([Kmovb, Kmovw, Kmovd, Kmovq], shape.lanes.div_ceil(8));
            let whole =
                self.k(mnemonic, &[bits.sized(if shape.lanes > 32 { 8 } else { 4 }).into()]);
            return self.regrouped(&smallvec![whole], shape.lanes, shape.each());
        }
        // Each lane gets the byte that has its bit, and then tests that.
        let (word, size) = (self.broadcast(bits, 8, shape.bytes), shape.size);
        let part = |first: u32| {
            let bytes = self.literal(1, shape.bytes, |at| ((first + at / size) / 8 % 8).into());
            let own = self.literal(size, shape.bytes, |at| 1 << ((first + at) % 8));
            let spread = self.binary(Vpshufb, word, bytes);
            let set = self.binary(Vpand, spread, own);
            self.binary(by_size(EQUAL, size), set, own)
        };
        (0..shape.lanes).step_by(shape.each() as usize).map(part).collect()
    }
}

pub(super) const EQUAL: [Mnemonic; 4] = [Vpcmpeqb, Vpcmpeqw, Vpcmpeqd, Vpcmpeqq];
