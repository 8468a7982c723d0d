//! Loads and stores. An idle lane reaches no memory.
//!
//! A private array that differs between lanes is interleaved, so that one element of all lanes is
//! consecutive.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder};
use smallvec::SmallVec;
use trilby_ir::{Access, CompareOp, Lens, MemoryAccess, Scalar, Value};

use super::Widener;
use super::adjacent::Part;
use super::lanes::{Lanes, Registers, stored};
use crate::cpu::select::{ADDRESS, Pack, Pointer, Selector, scalar_type};

/// What an access reaches, apart from its indices.
#[derive(Clone)]
pub(super) struct Addressing {
    start: Pointer,
    /// Bytes that each index advances by.
    scales: SmallVec<[i64; 2]>,
    /// Bytes from one lane's copy to the next, or 0 if all lanes see one memory.
    interleave: i64,
    /// The type of each member in memory, and their number.
    ty: Scalar,
    members: u32,
}

/// The addresses of all lanes.
struct Addresses {
    first: Pointer,
    /// Bytes from one lane to the next.
    stride: i64,
    /// The varying indices that come on top, each with its scale.
    scattered: SmallVec<[(Pack, i64); 1]>,
}

impl Addresses {
    fn of_lane(&self, select: &mut Selector, lane: u32) -> Pointer {
        self.scattered.iter().fold(
            self.first.plus(self.stride * i64::from(lane)),
            |at, (pack, scale)| {
                let index = select.extract(pack, lane);
                advanced(select, at, (index, false), *scale)
            },
        )
    }
}

/// `at`, moved on by `scale` bytes for each of an `i32`, which is taken as signed or not.
fn advanced(
    select: &mut Selector,
    at: Pointer,
    (index, signed): (ir::Value, bool),
    scale: i64,
) -> Pointer {
    let index = select.resize_scalar(index, signed, ADDRESS);
    let bytes = select.times(index, scale);
    Pointer { base: select.ins().iadd(at.base, bytes), ..at }
}

impl Widener<'_> {
    /// `at`, moved on by `scale` bytes for each of `index`, which is not negative.
    pub(super) fn indexed(&mut self, at: Pointer, index: ir::Value, scale: i64) -> Pointer {
        advanced(&mut self.select, at, (index, false), scale)
    }

    /// The place of an access that moves values like `moved`.
    pub(super) fn place(&self, origin: Value, access: &Access, moved: Value) -> Addressing {
        let (scales, offset) =
            access.address(self.function.ty(origin)).expect("the core has addresses");
        let ty = stored(self.function.scalar(moved));
        let copies = i64::from(self.copies(origin));
        Addressing {
            start: self.frame.start(origin).plus(offset as i64 * copies),
            scales: scales.iter().map(|&scale| scale as i64 * copies).collect(),
            interleave: if copies == 1 { 0 } else { ty.size().into() },
            ty,
            members: self.function.ty(moved).lane_count(),
        }
    }

    /// The members of an interleaved vector are not adjacent, so each is a place of its own.
    fn pieces(&self, place: Addressing) -> Vec<Addressing> {
        if place.interleave == 0 {
            return vec![place];
        }
        let apart = place.interleave * i64::from(self.lanes);
        let member = |at: i64| Addressing {
            start: place.start.plus(at * apart),
            members: 1,
            ..place.clone()
        };
        (0..place.members.into()).map(member).collect()
    }

    /// Where `indices` have strides, every lane must be active.
    fn addresses(&mut self, place: &Addressing, indices: &[Lanes]) -> Addresses {
        let mut all =
            Addresses { first: place.start, stride: place.interleave, scattered: SmallVec::new() };
        for (index, &scale) in indices.iter().zip(&place.scales) {
            match *index {
                Lanes::Constant(index) => all.first = all.first.plus(index.as_int() as i64 * scale),
                Lanes::Affine { base, offset, stride } => {
                    // The sum is in bounds, so the base is below 0 only if the offset is above,
                    // and past `i32::MAX` only if the offset is below.
                    all.first = advanced(&mut self.select, all.first, (base, offset > 0), scale);
                    all.first = all.first.plus(i64::from(offset) * scale);
                    all.stride += i64::from(stride) * scale;
                }
                _ => all.scattered.push((self.pack(Scalar::I32, index), scale)),
            }
        }
        all
    }

    /// The address in one lane, whose `indices` are given as uniform values.
    pub(super) fn address_in(
        &mut self,
        place: &Addressing,
        indices: &[Lanes],
        lane: ir::Value,
    ) -> Pointer {
        let first = self.addresses(place, indices).first;
        if place.interleave == 0 { first } else { self.indexed(first, lane, place.interleave) }
    }

    /// The operands after the origin, with their types.
    pub(super) fn inputs(&self, operands: &[Value]) -> Vec<(Scalar, Lanes)> {
        let members = |&value: &Value| {
            let ty = self.function.scalar(value);
            self.get(value).members().iter().map(|member| (ty, member.clone())).collect::<Vec<_>>()
        };
        operands.iter().flat_map(members).collect()
    }

    /// `access`, with true if every lane is active and otherwise with false.
    fn by_mask(
        &mut self,
        mut access: impl FnMut(&mut Self, bool) -> Vec<Registers>,
    ) -> Vec<Registers> {
        if self.active.is_none() {
            return access(self, true);
        }
        let (active, all) = (self.active_bits(), self.select.all_bits());
        let is_whole = self.select.ins().icmp(IntCC::Equal, active, all);
        self.fork(is_whole, access)
    }

    pub(super) fn load(&mut self, load: MemoryAccess, result: Value) -> Lanes {
        let MemoryAccess { access, base: origin, indices, .. } = load;
        if access.lens == Lens::Bit {
            return self.load_bit(origin, indices[0], result);
        }
        let place = self.place(origin, access, result);
        let indices: Vec<Lanes> = indices.iter().map(|&index| self.get(index)).collect();
        if let Some(first) = self.consecutive_vectors(&place, &indices)
            && let Some(flat) = self.select.load_flat((place.ty, place.members), first)
        {
            self.adjacent.note_flat_load(result, flat);
        }
        let loaded = self.load_from(place, &indices);
        if self.function.scalar(result) == Scalar::Bool {
            return self.compare(CompareOp::Ne, Scalar::U8, &loaded, &Lanes::Constant(0_u8.into()));
        }
        loaded
    }

    pub(super) fn load_from(&mut self, place: Addressing, indices: &[Lanes]) -> Lanes {
        let mut members = Vec::new();
        for piece in self.pieces(place) {
            if piece.interleave == 0 && indices.iter().all(Lanes::is_uniform) {
                let at = self.addresses(&piece, indices).first;
                members.extend(self.load_members(&piece, at).into_iter().map(Lanes::uniform));
            } else {
                let packs = self.load_packs(&piece, indices);
                members.extend(packs.iter().map(|pack| Lanes::Varying(pack[..].into())));
            }
        }
        Lanes::of_members(members)
    }

    /// The first lane's address, if every lane is active and their vectors follow one another.
    fn consecutive_vectors(&mut self, place: &Addressing, indices: &[Lanes]) -> Option<Pointer> {
        (self.active.is_none() && place.members > 1 && place.interleave == 0).then_some(())?;
        let all = self.addresses(place, indices);
        (all.scattered.is_empty() && all.stride == (place.members * place.ty.size()).into())
            .then_some(all.first)
    }

    fn load_members(&mut self, place: &Addressing, at: Pointer) -> Registers {
        let member =
            |member| self.select.load(scalar_type(place.ty), at.plus(member * place.ty.size()));
        (0..place.members).map(member).collect()
    }

    fn load_packs(&mut self, place: &Addressing, indices: &[Lanes]) -> Vec<Registers> {
        if indices.iter().all(|index| index.stride().is_none_or(|stride| stride == 0)) {
            // An idle lane repeats the index of an active one, which is quicker than a branch.
            let mut all = self.addresses(place, indices);
            if let Some(active) = self.active {
                for (pack, _) in &mut all.scattered {
                    *pack = self.select.without_idle(active, pack);
                }
            }
            return self.load_all(place, &all);
        }
        self.by_mask(|this, is_whole| {
            if is_whole {
                let all = this.addresses(place, indices);
                return this.load_all(place, &all);
            }
            let inputs: Vec<_> = indices.iter().map(|index| (Scalar::I32, index.clone())).collect();
            let outputs = vec![place.ty; place.members as usize];
            let loaded = this.each_lane(&inputs, &outputs, |this, lane, indices| {
                let at = this.address_in(place, indices, lane);
                this.load_members(place, at)
            });
            loaded.iter().map(|member| this.pack(place.ty, member)[..].into()).collect()
        })
    }

    fn load_all(&mut self, place: &Addressing, all: &Addresses) -> Vec<Registers> {
        let shape = (place.ty, place.members);
        let packs = match all.scattered.is_empty() {
            true => self.select.load_strided(shape, all.first, all.stride),
            false => self.select.gather(shape, |select, lane| all.of_lane(select, lane)),
        };
        packs.iter().map(|pack| pack[..].into()).collect()
    }

    pub(super) fn store(&mut self, store: MemoryAccess) {
        let MemoryAccess { access, base: origin, indices, stored: Some(value), .. } = store else {
            unreachable!("a store has a value")
        };
        if access.lens == Lens::Bit {
            self.store_parts();
            return self.store_bit(origin, indices[0], value);
        }
        let (place, ty) = (self.place(origin, access, value), self.function.scalar(value));
        let indices: Vec<Lanes> = indices.iter().map(|&index| self.get(index)).collect();
        let members = self.get(value);
        let members: Vec<Lanes> =
            members.members().iter().map(|x| self.cast(ty, place.ty, x)).collect();
        if let (None, &[Lanes::Affine { base, stride: 1.., .. }], [member]) =
            (self.active, &indices[..], &members[..])
        {
            let (all, pack) = (self.addresses(&place, &indices), self.pack(place.ty, member));
            return self.store_part(Part {
                key: (origin, base, all.stride, place.ty),
                first: all.first,
                pack,
            });
        }
        self.store_parts();
        if let Some(first) = self.consecutive_vectors(&place, &indices)
            && let Some(flat) = self.flat_vector(value)
        {
            return self.select.store_strided(&[flat], first, place.ty.size().into());
        }
        let pieces = self.pieces(place);
        for (piece, members) in pieces.iter().zip(members.chunks(members.len() / pieces.len())) {
            if piece.interleave == 0 && indices.iter().chain(members).all(Lanes::is_uniform) {
                let at = self.addresses(piece, &indices).first;
                self.store_members(piece, at, members);
            } else {
                self.store_packs(piece, &indices, members);
            }
        }
    }

    fn store_members(&mut self, place: &Addressing, at: Pointer, members: &[Lanes]) {
        for (member, position) in members.iter().zip(0..) {
            let value = self.first(member);
            self.select.store(value, at.plus(position * place.ty.size()));
        }
    }

    fn store_packs(&mut self, place: &Addressing, indices: &[Lanes], members: &[Lanes]) {
        self.by_mask(|this, is_whole| {
            if is_whole {
                let all = this.addresses(place, indices);
                let packs: Vec<Pack> =
                    members.iter().map(|member| this.pack(place.ty, member)).collect();
                match all.scattered.is_empty() {
                    true => this.select.store_strided(&packs, all.first, all.stride),
                    false => this.select.scatter(&packs, |select, lane| all.of_lane(select, lane)),
                }
            } else {
                let typed = |ty: Scalar| move |lanes: &Lanes| (ty, lanes.clone());
                let inputs = indices
                    .iter()
                    .map(typed(Scalar::I32))
                    .chain(members.iter().map(typed(place.ty)));
                this.each_lane(&inputs.collect::<Vec<_>>(), &[], |this, lane, scalars| {
                    let (indices, members) = scalars.split_at(indices.len());
                    let at = this.address_in(place, indices, lane);
                    this.store_members(place, at, members);
                    Registers::new()
                });
            }
            Vec::new()
        });
    }
}
