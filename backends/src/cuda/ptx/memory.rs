//! Loads and stores, each in the widest pieces that its alignment allows.

use trilby_ir::{InstData, Lens, MemoryAccess, Scalar};

use super::origins::{Address, Space};
use super::printer::Printer;
use super::writer::Class::Word;
use super::writer::{Class, Register, Registers, braced};

/// One instruction's share of an access.
#[derive(Clone, Copy)]
struct Piece {
    ty: Scalar,
    bytes: u64,
}

impl Piece {
    /// That of an access to `count` lanes of type `ty`. A lane is always aligned.
    fn of(address: Address, ty: Scalar, count: usize) -> Piece {
        let whole = u64::from(ty.size()) * count as u64;
        let bytes = 1u64 << (address.alignment | whole).trailing_zeros();
        Piece { ty, bytes: bytes.max(ty.size().into()) }
    }

    fn lanes(self) -> usize {
        (self.bytes / u64::from(self.ty.size())) as usize
    }

    /// The registers that it moves: their class, and how many.
    fn registers(self) -> (Class, u64) {
        (Class::of(self.ty.unsigned()), self.bytes.div_ceil(self.ty.size().max(4).into()))
    }

    /// The type of its instruction, and `registers` as the operand.
    fn spelled(self, registers: &[Register]) -> (String, String) {
        match (self.bytes, registers) {
            (bytes @ ..4, [one]) => (format!("u{}", 8 * bytes), one.to_string()),
            (_, [one]) => (one.class.to_string(), one.to_string()),
            _ => (format!("v{}.{}", registers.len(), registers[0].class), braced(registers)),
        }
    }
}

impl Printer<'_> {
    pub(super) fn read(&mut self, data: &InstData) -> Registers {
        let (at, result) = (data.as_access().expect("a load is an access"), data.results[0]);
        let (ty, count) = (self.source.scalar(result), self.source.ty(result).lane_count());
        if let Some(cells) = self.cells(at, ty, count) {
            return cells.into_iter().map(|cell| self.copy(cell)).collect();
        }
        let (mut address, is_volatile) = (self.address(at), self.raced.contains(&result));
        if self.is_prefetching {
            address.space = Space::Global;
        }
        self.load(address, ty, count as usize, is_volatile)
    }

    pub(super) fn load(
        &mut self,
        address: Address,
        ty: Scalar,
        count: usize,
        is_volatile: bool,
    ) -> Registers {
        let (piece, mut lanes) = (Piece::of(address, ty, count), Registers::new());
        let (class, words) = piece.registers();
        let opcode =
            if is_volatile && address.space != Space::ReadOnly { "ld.volatile" } else { "ld" };
        for start in (0..).step_by(piece.bytes as usize).take(count / piece.lanes()) {
            let words: Registers = (0..words).map(|_| self.fresh(class)).collect();
            let (name, operand) = piece.spelled(&words);
            self.emit(format!(
                "{opcode}.{}.{name} {operand}, {}",
                address.space,
                address.plus(start)
            ));
            lanes.extend(self.unpack(&words, ty, piece.lanes()));
        }
        lanes
    }

    pub(super) fn write(&mut self, data: &InstData) {
        let at = data.as_access().expect("a store is an access");
        let value = at.stored.expect("a store has a value");
        let (ty, lanes) = (self.source.scalar(value), self.lanes(value));
        if at.access.lens == Lens::Bit {
            return self.write_bit(at, lanes[0]);
        }
        if let Some(cells) = self.cells(at, ty, lanes.len() as u32) {
            return cells.into_iter().zip(lanes).for_each(|(cell, lane)| self.assign(cell, lane));
        }
        let address = self.address(at);
        self.store(address, ty, &lanes);
    }

    pub(super) fn store(&mut self, address: Address, ty: Scalar, lanes: &[Register]) {
        let piece = Piece::of(address, ty, lanes.len());
        for (lanes, start) in lanes.chunks(piece.lanes()).zip((0..).step_by(piece.bytes as usize)) {
            let (name, operand) = piece.spelled(&self.pack(lanes, ty));
            self.emit(format!("st.{}.{name} {}, {operand}", address.space, address.plus(start)));
        }
    }

    /// Other work-items may be writing the bits beside it.
    fn write_bit(&mut self, at: MemoryAccess, is_set: Register) {
        let index = self.register(at.indices[0]);
        let ((word, position), one) = (self.bit(at.base, index), self.constant(1u32.into()));
        let bit = self.compute(Word, format!("shl.b32 {one}, {position}"));
        let others = self.compute(Word, format!("not.b32 {bit}"));
        self.emit(format!("@{is_set} red.global.or.b32 {word}, {bit}"));
        self.emit(format!("@!{is_set} red.global.and.b32 {word}, {others}"));
    }
}
