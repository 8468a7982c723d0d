//! Masks, as packs and as the bits of a word.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, Value, types};
use trilby_ir::Scalar;

use super::{Pack, REGISTER_BYTES, Selector};

impl Selector<'_> {
    /// `mask` at the width of masks that are kept.
    pub(super) fn kept_mask(&mut self, mask: &Pack) -> Pack {
        self.resize_mask(mask, self.mask)
    }

    /// Two packs of `ty`s, at one width.
    pub(super) fn alike(&mut self, ty: Scalar, a: &Pack, b: &Pack) -> (Pack, Pack) {
        if ty != Scalar::Bool || self.lane_of(a) == self.lane_of(b) {
            return (a.clone(), b.clone());
        }
        match self.operand_of(b[0], Opcode::Splat, 0) {
            // A uniform condition costs nothing at any width.
            Some(all) => (a.clone(), self.splat_mask(all, self.lane_of(a))),
            None => (self.kept_mask(a), self.kept_mask(b)),
        }
    }

    /// An `i64` with one bit for each lane that is set.
    pub(super) fn bits(&mut self, mask: &Pack) -> Value {
        // What is the same for all lanes is done on the word.
        let all = self.all_bits();
        if let Some(opposite) = self.operands_of(mask, Opcode::Bnot, 0) {
            let opposite = self.bits(&opposite);
            return self.ins().bxor(opposite, all);
        }
        if let Some(uniform) = self.operands_of(mask, Opcode::Splat, 0) {
            let uniform = self.resize_scalar(uniform[0], true, types::I64);
            return self.ins().band(uniform, all);
        }
        for opcode in [Opcode::Band, Opcode::Bor] {
            if let [Some(a), Some(b)] =
                [0, 1].map(|position| self.operands_of(mask, opcode, position))
                && self.operands_of(&b, Opcode::Splat, 0).is_some()
            {
                let (a, b) = (self.high_bits(&a), self.bits(&b));
                return if opcode == Opcode::Band {
                    self.ins().band(a, b)
                } else {
                    self.ins().bor(a, b)
                };
            }
        }
        self.high_bits(mask)
    }

    /// Whether any lane of `mask` is set.
    pub(super) fn any(&mut self, mask: &Pack) -> Value {
        let all = mask[1..].iter().fold(mask[0], |a, &b| self.ins().bor(a, b));
        let mut bits = self.ins().vhigh_bits(types::I32, all);
        if self.lanes < self.type_of(all).lane_count() {
            let used = (1 << self.lanes) - 1;
            bits = self.ins().band_imm_u(bits, used);
        }
        self.ins().icmp_imm_u(IntCC::NotEqual, bits, 0)
    }

    fn high_bits(&mut self, mask: &Pack) -> Value {
        let is_direct = mask.len() == 1 && self.lane_of(mask) != types::I16;
        let mask = if is_direct { mask.clone() } else { self.resize_mask(mask, types::I8) };
        let mut bits = self.ins().vhigh_bits(types::I64, mask[0]);
        for (position, &more) in mask.iter().enumerate().skip(1) {
            let more = self.ins().vhigh_bits(types::I64, more);
            let more = self.ins().ishl_imm_u(more, position as i64 * i64::from(REGISTER_BYTES));
            bits = self.ins().bor(bits, more);
        }
        if self.lanes < self.type_of(mask[0]).lane_count() {
            let used = self.all_bits();
            bits = self.ins().band(bits, used);
        }
        bits
    }

    /// The [`bits`](Self::bits) of a mask that has every lane set.
    fn all_bits(&mut self) -> Value {
        self.constant((u64::MAX >> (u64::BITS - self.lanes)).into())
    }

    /// The reverse of [`bits`](Self::bits).
    pub(super) fn mask_of(&mut self, bits: Value) -> Pack {
        let lane = if self.mask.bytes() < 4 { types::I8 } else { types::I32 };
        let (word, width) = (self.ins().splat(types::I64X2, bits), lane.bits());
        let bases = (0..self.lanes).step_by(self.lanes_per_register(lane) as usize);
        let register = |base: u32| {
            let parts = self.shuffle(lane, word, word, |at| (base + at) / width);
            let own = self.literal(lane, |at| 1 << ((base + at) % width));
            let set = self.ins().band(parts, own);
            self.ins().icmp(IntCC::Equal, set, own)
        };
        bases.map(register).collect()
    }

    /// `a` where `mask` is set, and `b` elsewhere.
    pub(super) fn blend(&mut self, ty: Scalar, mask: &Pack, a: &Pack, b: &Pack) -> Pack {
        if let Some(opposite) = self.operands_of(mask, Opcode::Bnot, 0) {
            return self.blend(ty, &opposite, b, a);
        }
        let (a, b) = self.alike(ty, a, b);
        let mask = self.resize_mask(mask, self.lane_of(&a).as_int());
        (0..a.len()).map(|at| self.blend_register(mask[at], a[at], b[at])).collect()
    }

    pub(super) fn blend_register(&mut self, mask: Value, a: Value, b: Value) -> Value {
        let ty = self.type_of(a);
        if self.is_zeros(b) && ty.lane_type().is_int() {
            return self.ins().band(mask, a);
        }
        // Cranelift finds a blend or a minimum itself, but only straight after a comparison.
        if self.operand_of(mask, Opcode::Fcmp, 0).is_some()
            || !self.isa.has_blendv_lowering(types::I8X16)
        {
            let mask = self.retype(mask, ty);
            return self.ins().bitselect(mask, a, b);
        }
        let [mask, a, b] = [mask, a, b].map(|value| self.retype(value, types::I8X16));
        let blended = self.ins().blendv(mask, a, b);
        self.retype(blended, ty)
    }

    fn is_zeros(&self, register: Value) -> bool {
        let dfg = &self.cursor.func.dfg;
        match dfg.value_def(register).inst().map(|inst| dfg.insts[inst]) {
            Some(InstructionData::UnaryConst { constant_handle, .. }) => {
                dfg.constants.get(constant_handle).iter().all(|&byte| byte == 0)
            }
            _ => false,
        }
    }
}
