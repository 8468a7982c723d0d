//! Loads and stores whose lanes are each at a place of their own: by AVX's gathers and scatters, or
//! lane by lane.

use iced_x86::Mnemonic::*;
use trilby_ir::Scalar;

use super::addresses::Pointer;
use super::emitter::{Emitter, Reg, Shape, imm, result};
use super::masks::all_bits;
use super::{Pack, Selector};
use crate::cpu::vir::{Place, Type};
use crate::cpu::x86::inst::{Address, Class, Constraint, Draft, Name, Step, View};

/// The indices of an access.
struct Indices {
    pack: Pack,
    shape: Shape,
    first: Pointer,
    step: i64,
}

impl Selector<'_> {
    fn indices(&mut self, place: Place, first: Pointer) -> Indices {
        let indices = place.indices.expect("the access is indexed");
        let first = Pointer { address: self.out.flattened(first.address), ..first };
        Indices {
            pack: self.pack(indices),
            shape: self.shape(self.source.ty(indices)),
            first,
            step: place.step,
        }
    }

    /// A pack of `ty`s for each member.
    pub(super) fn gather(
        &mut self,
        place: Place,
        ty: Type,
        first: Pointer,
        members: u32,
        mask: Option<Pack>,
    ) -> Vec<Pack> {
        let (indices, shape, features) =
            (self.indices(place, first), self.shape(ty), self.out.features);
        if !features.gathers(self.source, place, ty, members) {
            let copies = self.out.copies(&indices);
            return self
                .out
                .load_by_lanes(shape, members, |out, lane| out.place_of(&indices, &copies, lane));
        }
        let member = |member: u32| {
            let part = |part: usize| {
                let at = self.out.vector_address(&indices, shape, part);
                let at = self.out.plus(at, member * shape.size);
                self.out.gather(at, shape, mask.as_ref().map(|mask| mask[part]))
            };
            (0..shape.count).map(part).collect()
        };
        (0..members).map(member).collect()
    }

    /// A scatter is no quicker than a store for each lane, but it takes a mask.
    pub(super) fn scatter(
        &mut self,
        place: Place,
        ty: Type,
        first: Pointer,
        members: &[Pack],
        mask: Option<Pack>,
    ) {
        let (indices, shape) = (self.indices(place, first), self.shape(ty));
        let Some(mask) = mask else {
            let copies = self.out.copies(&indices);
            return self
                .out
                .store_by_lanes(members, shape, |out, lane| out.place_of(&indices, &copies, lane));
        };
        for (part, (&x, &mask)) in members[0].iter().zip(&mask).enumerate() {
            let at = self.out.vector_address(&indices, shape, part);
            let mnemonic = if shape.size == 4 { Vpscatterdd } else { Vpscatterdq };
            // It clears its mask as it goes, so it gets a copy.
            let copy = Emitter::step(Kmovq, 8, &[mask.into()]);
            let store = Step {
                mask: Some((Name::Result(0), false)),
                ..Step::new(mnemonic, &[at.address.into(), x.into()])
            };
            self.out.one(Draft::pure([copy, store]).moving(at.of_store()), Class::Mask, 8);
        }
    }
}

impl Emitter {
    /// The address of the lanes of one register of `shape`, with a vector as its index.
    fn vector_address(&mut self, indices: &Indices, shape: Shape, part: usize) -> Pointer {
        let (length, bytes) = (4 * shape.each(), indices.shape.bytes);
        let offset = part as u32 * length;
        let index = self.slice(indices.pack[(offset / bytes) as usize], offset % bytes, length);
        let address = Address { index: Some((index, indices.step as u8)), ..indices.first.address };
        Pointer { address, ..indices.first }.sized(shape.size)
    }

    fn gather(&mut self, at: Pointer, shape: Shape, mask: Option<Reg>) -> Reg {
        let (mnemonic, bytes) =
            (if shape.size == 4 { Vpgatherdd } else { Vpgatherdq }, shape.bytes);
        // It clears its mask as it goes, so it gets a copy. And it would wait for what its
        // destination last held, unless that is cleared.
        let copy = View { register: Name::Result(1), bytes };
        let clear = Emitter::step(self.logic(Vpxor, 4), 16, &[result(16), result(16)]);
        let (steps, class) = if self.features.avx512 {
            let mask = mask.unwrap_or_else(|| self.constant_mask(all_bits(shape.each())));
            let load = Step {
                mask: Some((copy.register, false)),
                ..Emitter::step(mnemonic, bytes, &[at.address.into()])
            };
            ([Step::new(Kmovq, &[copy.into(), mask.into()]), clear, load], Class::Mask)
        } else {
            let mask = mask.unwrap_or_else(|| self.repeated(shape, u64::MAX));
            let load = Emitter::step(mnemonic, bytes, &[at.address.into(), copy.into()]);
            ([Step::new(Vmovaps, &[copy.into(), mask.into()]), clear, load], Class::Vector(bytes))
        };
        let draft = Draft::pure(steps).with(Constraint::Early).moving(at.memory.of_load());
        self.several(draft, &[Class::Vector(bytes), class], bytes)
    }

    fn copies(&mut self, indices: &Indices) -> Vec<Pointer> {
        indices.pack.iter().map(|&part| self.in_memory(part)).collect()
    }

    /// Where one lane lies. `copies` are the registers of its `indices`, in memory.
    fn place_of(&mut self, indices: &Indices, copies: &[Pointer], lane: u32) -> Pointer {
        let (each, size) = (indices.shape.each(), indices.shape.size);
        let at = self.plus(copies[(lane / each) as usize], lane % each * size);
        let index = self.load(at.sized(size), true);
        let mut index = self.extended(if size == 4 { Scalar::I32 } else { Scalar::I64 }, index, 8);
        let scale = 1 << indices.step.trailing_zeros().min(3);
        index = match i32::try_from(indices.step / scale) {
            Ok(1) => index,
            Ok(factor) => self.op(Imul, 8, &[index.into(), imm(factor)]),
            Err(_) => {
                let factor = self.integer((indices.step / scale) as u64, 8);
                self.tied(Imul, index, &[factor.into()])
            }
        };
        let address = Address { index: Some((index, scale as u8)), ..indices.first.address };
        Pointer { address, ..indices.first }
    }

    /// A pack for each of the adjacent `members` at each lane's `place`.
    pub(super) fn load_by_lanes(
        &mut self,
        shape: Shape,
        members: u32,
        mut place: impl FnMut(&mut Self, u32) -> Pointer,
    ) -> Vec<Pack> {
        let places: Vec<Pointer> = (0..shape.lanes).map(|lane| place(self, lane)).collect();
        let mut packs = Vec::new();
        while let left @ 1.. = members - packs.len() as u32 {
            // As many members of a lane as can come in one load do so, and are then sorted.
            let (count, offset) =
                (1 << left.min(16 / shape.size).ilog2(), packs.len() as u32 * shape.size);
            let flat = self.assemble(self.shape(count * shape.size, shape.lanes), |out, lane| {
                let at = out.plus(places[lane as usize], offset);
                out.load(at.sized(count * shape.size), count * shape.size <= 8)
            });
            packs.extend((0..count).map(|member| {
                let source = |lane| (lane < shape.each()).then_some(lane * count + member);
                let part =
                    |sources: &[Reg]| self.permute(shape.size, sources, source).sized(shape.bytes);
                flat.chunks(flat.len() / shape.count).map(part).collect::<Pack>()
            }));
        }
        packs
    }

    /// The reverse of [`Emitter::load_by_lanes`]. Lanes store in order.
    pub(super) fn store_by_lanes(
        &mut self,
        members: &[Pack],
        shape: Shape,
        mut place: impl FnMut(&mut Self, u32) -> Pointer,
    ) {
        for part in 0..shape.count {
            let copies: Vec<Pointer> =
                members.iter().map(|pack| self.in_memory(pack[part])).collect();
            for lane in 0..shape.each() {
                let first = place(self, part as u32 * shape.each() + lane);
                for (&copy, member) in copies.iter().zip(0..) {
                    let (from, to) =
                        (self.plus(copy, lane * shape.size), self.plus(first, member * shape.size));
                    let x = self.load(from.sized(shape.size), true);
                    self.store(x, to.sized(shape.size));
                }
            }
        }
    }
}
