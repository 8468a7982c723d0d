//! Loads and stores.
//!
//! A private array that differs between lanes is interleaved, so that one element of all lanes is
//! consecutive.

use smallvec::SmallVec;
use trilby_ir::{Access, BinaryOp, CompareOp, Inst, Lens, MemoryAccess, Scalar, Value};

use super::adjacent::Part;
use super::lanes::Lanes;
use super::{Wide, Widener};
use crate::cpu::graph::Values;
use crate::cpu::plan::{AHEAD_BYTES, Grouped, LINE_BYTES, Lookup};
use crate::cpu::vir::{Op, Place, Pointer, Type};

/// What an access reaches, apart from its indices.
#[derive(Clone)]
pub(super) struct Addressing {
    start: Pointer,
    /// Bytes that each index advances by.
    scales: SmallVec<[i64; 2]>,
    /// Bytes from one lane's copy to the next, or 0 if all lanes see one memory.
    interleave: i64,
    /// The type that can count the bytes of the origin.
    distance: Scalar,
    /// The type of each member in memory, and their number.
    ty: Scalar,
    members: u32,
}

impl Widener<'_> {
    /// For an access that moves values like `moved`.
    pub(super) fn addressing(&self, origin: Value, access: &Access, moved: Value) -> Addressing {
        let whole = self.function.ty(origin);
        let (scales, offset) = access.address(whole).expect("the core has addresses");
        let ty = Some(self.function.scalar(moved)).filter(|&ty| ty != Scalar::Bool);
        let (ty, copies) = (ty.unwrap_or(Scalar::U8), i64::from(self.copies(origin)));
        let is_small = !matches!(whole, trilby_ir::Type::Buffer(..))
            && i32::try_from(whole.size() * copies as u64).is_ok();
        Addressing {
            start: self.frame.start(origin).plus(offset as i64 * copies),
            scales: scales.iter().map(|&scale| scale as i64 * copies).collect(),
            interleave: if copies == 1 { 0 } else { ty.size().into() },
            distance: if is_small { Scalar::I32 } else { Scalar::I64 },
            ty,
            members: self.function.ty(moved).lane_count(),
        }
    }

    /// The members of an interleaved vector are not adjacent, so each is reached on its own.
    fn pieces(&self, whole: Addressing) -> Vec<Addressing> {
        if whole.interleave == 0 {
            return vec![whole];
        }
        let apart = whole.interleave * i64::from(self.gang.lanes);
        let member = |at: i64| Addressing {
            start: whole.start.plus(at * apart),
            members: 1,
            ..whole.clone()
        };
        (0..whole.members.into()).map(member).collect()
    }

    /// Where each active lane's members lie.
    fn place(&mut self, addressing: &Addressing, indices: &[Lanes]) -> Place {
        let mut place = Place { mask: self.gang.active, ..addressing.start.strided(0) };
        let is_scattered = indices.iter().any(|index| index.stride().is_none());
        let mut scattered = SmallVec::<[_; 2]>::new();
        for (index, &scale) in indices.iter().zip(&addressing.scales) {
            match index.stride() {
                Some(stride) if stride == 0 || !is_scattered => {
                    place.first = self.advanced(place.first, index, scale);
                    place.step += i64::from(stride) * scale;
                }
                _ => scattered.push((self.vector(index), scale)),
            }
        }
        if !is_scattered {
            return Place { step: place.step + addressing.interleave, ..place };
        }
        if addressing.interleave != 0 {
            let first = self.builder.constant(0);
            scattered.push((self.builder.ramp(first, 1, self.gang.lanes), addressing.interleave));
        }
        let (indices, step) = self.summed(addressing, &scattered);
        Place { indices: Some(indices), step, ..place }
    }

    /// `at`, moved on by `scale` bytes for each of the first lane's `index`.
    fn advanced(&mut self, at: Pointer, index: &Lanes, scale: i64) -> Pointer {
        let Lanes::Affine { base, offset, stride } = *index else {
            unreachable!("it has a stride")
        };
        if let Some(base) = self.builder.graph.constant(Scalar::I32, base).filter(|_| stride == 0) {
            return at.plus(i64::from((base.as_int() as i32).wrapping_add(offset)) * scale);
        }
        // Some lane's index is in bounds. So a base below that index fits an `i32`, and one above it a `u32`.
        let ty = |is_below| if is_below { Scalar::I32 } else { Scalar::U32 };
        if self.gang.active.is_some() && stride != 0 {
            let first = self.first(index);
            return self.builder.indexed(at, (ty(stride > 0), first), scale);
        }
        self.builder.indexed(at, (ty(offset > 0), base), scale).plus(i64::from(offset) * scale)
    }

    /// One index and its scale, for the sum of several.
    fn summed(&mut self, addressing: &Addressing, terms: &[(Wide, i64)]) -> (Wide, i64) {
        if let [only] = *terms {
            return only;
        }
        let (ty, unit) = (addressing.distance, i64::from(addressing.ty.size()));
        let mut sum = self.builder.int(ty, 0);
        for &(index, scale) in terms {
            let index = self.builder.cast(Scalar::I32, ty, index);
            let term = self.builder.with(BinaryOp::Mul, ty, index, scale / unit);
            sum = self.builder.combine(BinaryOp::Add, sum, term);
        }
        (sum, unit)
    }

    /// The address in one `lane`, whose `indices` are scalars.
    pub(super) fn address_in(&mut self, of: &Addressing, indices: &[Wide], lane: Wide) -> Pointer {
        let indices: Vec<Lanes> = indices.iter().map(|&index| Lanes::uniform(index)).collect();
        let Place { first, step, .. } = self.place(of, &indices);
        if step == 0 { first } else { self.builder.indexed(first, (Scalar::I64, lane), step) }
    }

    pub(super) fn load(&mut self, inst: Inst, load: MemoryAccess) -> Lanes {
        let (MemoryAccess { access, base: origin, .. }, result) =
            (load, self.function[inst].results[0]);
        if access.lens == Lens::Bit {
            return self.load_bit(origin, load.indices[0], result);
        }
        let (addressing, indices) =
            (self.addressing(origin, access, result), self.get_all(load.indices));
        self.prefetch(origin, &addressing, &indices, self.version.streams.contains(&inst));
        if let Some(first) = self.consecutive_vectors(&addressing, &indices) {
            self.load_flat(result, first);
        }
        let loaded = match self.version.lookups.get(&inst) {
            Some(&lookup) => vec![self.look_up(origin, &addressing, lookup, &indices[0])],
            None if let Some(&group) = self.version.groups.get(&inst) => {
                self.load_in_group(inst, group, addressing, &indices)
            }
            None => self.load_from(addressing, &indices),
        };
        let ty = self.function.scalar(result);
        Lanes::of_members(loaded.into_iter().map(|member| {
            let member = self.builder.restored(ty, member);
            self.of_operand(member)
        }))
    }

    /// Asks for what a consecutive access will reach in the next block, or later in its stream, if the plan says so.
    fn prefetch(&mut self, origin: Value, of: &Addressing, indices: &[Lanes], is_stream: bool) {
        let (lanes, blocking) = (self.gang.lanes, self.plan.blocking);
        let next_block = blocking.prefetch_distance(lanes).filter(|_| {
            matches!(self.function.ty(origin), trilby_ir::Type::Buffer(..))
                && indices.iter().all(|index| matches!(index.stride(), Some(0 | 1)))
        });
        if next_block.is_none() && !is_stream {
            return;
        }
        let Place { first, step, .. } = self.place(of, indices);
        let ahead = match next_block {
            Some(items) if step <= LINE_BYTES => step * i64::from(items),
            // A narrow block leaves the row before it gets there.
            None if step * i64::from(blocking.row) > AHEAD_BYTES => AHEAD_BYTES,
            _ => return,
        };
        for line in 0..step * i64::from(lanes) / LINE_BYTES {
            let address = self.builder.address(first.plus(ahead + line * LINE_BYTES));
            self.builder.emit(Op::Prefetch, &[address], &[]);
        }
    }

    /// Each member, as a scalar if all lanes load the same.
    pub(super) fn load_from(&mut self, whole: Addressing, indices: &[Lanes]) -> Vec<Wide> {
        let mut members = Vec::new();
        for piece in self.pieces(whole) {
            let (mut place, is_one_element) =
                (self.place(&piece, indices), indices.iter().all(Lanes::is_uniform));
            // Even an idle lane has that element of an interleaved array.
            place.mask = place.mask.filter(|_| !is_one_element);
            let is_uniform = is_one_element && piece.interleave == 0;
            let ty = Type::new(piece.ty, if is_uniform { 1 } else { self.gang.lanes });
            members.extend(self.builder.load_members(ty, piece.members, place));
        }
        members
    }

    /// The members of one load of a group. The leader loads them all.
    fn load_in_group(
        &mut self,
        inst: Inst,
        group: Grouped,
        own: Addressing,
        indices: &[Lanes],
    ) -> Vec<Wide> {
        let range = group.position as usize..(group.position + own.members) as usize;
        if inst == group.leader {
            let start = own.start.plus(-i64::from(group.position * own.ty.size()));
            let all = self.load_from(Addressing { start, members: group.members, ..own }, indices);
            self.adjacent.groups.insert(inst, all);
        }
        self.adjacent.groups[&group.leader][range].into()
    }

    /// Loads all of a small table, and picks each lane's entry from that.
    fn look_up(&mut self, origin: Value, of: &Addressing, lookup: Lookup, index: &Lanes) -> Wide {
        let (lanes, number) = (lookup.entries, of.ty.unsigned());
        let mask = lookup.length.is_none_or(|length| length < lanes).then(|| {
            let length = match lookup.length {
                Some(length) => self.builder.constant(length),
                None => self.length(origin, 0),
            };
            let builder = &mut self.builder;
            let length = builder.with(BinaryOp::Min, Scalar::U32, length, lanes);
            let last = builder.with(BinaryOp::Sub, Scalar::U32, length, 1);
            let (first, last) = (builder.int(number, 0), builder.cast(Scalar::U32, number, last));
            let numbers = builder.ramp(first, 1, lanes);
            builder.compare(CompareOp::Le, number, numbers, last)
        });
        let place = Place { mask, ..of.start.strided(of.ty.size()) };
        let table = self.builder.load_members(Type::new(of.ty, lanes), 1, place)[0];
        let indices = self.vector(index);
        self.builder.shuffle(table, indices)
    }

    /// The first lane's address, if every lane is active and their vectors follow one another.
    fn consecutive_vectors(&mut self, of: &Addressing, indices: &[Lanes]) -> Option<Pointer> {
        (self.gang.active.is_none() && of.members > 1 && of.interleave == 0).then_some(())?;
        let place = self.place(of, indices);
        (place.indices.is_none() && place.step == (of.members * of.ty.size()).into())
            .then_some(place.first)
    }

    /// The place of the lanes, if there are several and their scalars follow one another.
    pub(super) fn consecutive_scalars(
        &mut self,
        of: &Addressing,
        indices: &[Value],
    ) -> Option<Place> {
        let indices = self.get_all(indices);
        let step = |(index, scale): (&Lanes, &i64)| Some(i64::from(index.stride()?) * scale);
        let step = indices.iter().zip(&of.scales).map(step).sum::<Option<i64>>()?;
        (self.gang.lanes > 1 && of.interleave == 0 && step == of.ty.size().into())
            .then(|| self.place(of, &indices))
    }

    pub(super) fn store(&mut self, store: MemoryAccess) {
        let MemoryAccess { access, base: origin, indices, stored: Some(value), .. } = store else {
            unreachable!("a store has a value")
        };
        if access.lens == Lens::Bit {
            self.store_parts();
            return self.store_bit(origin, indices[0], value);
        }
        let (addressing, indices) = (self.addressing(origin, access, value), self.get_all(indices));
        self.prefetch(origin, &addressing, &indices, false);
        let members: Values =
            self.operands(&[value]).into_iter().map(|x| self.builder.storable(x)).collect();
        let is_spread = |lanes: &Lanes| {
            let bytes = lanes.stride().map(|stride| i64::from(stride) * addressing.scales[0]);
            addressing.interleave == 0
                && bytes.is_none_or(|it| it.abs() > addressing.ty.size().into())
        };
        if let ([lanes], &[member], None) = (&indices[..], &members[..], self.gang.active)
            && is_spread(lanes)
        {
            let index = self.version.core.integers().affine(self.function, store.indices[0]);
            let (scale, offset) = (addressing.scales[0], addressing.start.offset);
            let place = self.place(&addressing, &indices);
            let vector = self.builder.splat(member, self.gang.lanes);
            return self.store_part(Part { origin, index, scale, offset, place, vector });
        }
        self.store_parts();
        if let Some(first) = self.consecutive_vectors(&addressing, &indices)
            && self.store_flat(value, first)
        {
            return;
        }
        let pieces = self.pieces(addressing);
        for (piece, members) in pieces.iter().zip(members.chunks(members.len() / pieces.len())) {
            let place = self.place(piece, &indices);
            let is_uniform = piece.interleave == 0
                && indices.iter().all(Lanes::is_uniform)
                && members.iter().all(|&member| !self.builder.ty(member).is_vector());
            let lanes = if is_uniform { 1 } else { self.gang.lanes };
            let members: Values = members.iter().map(|&x| self.builder.splat(x, lanes)).collect();
            self.builder.store_members(&members, place);
        }
    }
}
