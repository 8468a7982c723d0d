//! Loads and stores for all lanes at once.

use cranelift_codegen::ir::{AliasRegionData, InstBuilder, MemFlagsData, Type, Value, types};
use smallvec::{SmallVec, smallvec};
use trilby_ir::Scalar;

use super::{ADDRESS, Pack, REGISTER_BYTES, Selector, integer, register, scalar_type};
use crate::cpu::vir::Memory;

/// An address, and how it may be used.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub(super) base: Value,
    pub(super) offset: i64,
    pub(super) flags: MemFlagsData,
}

impl Pointer {
    pub(super) fn plus(self, bytes: impl Into<i64>) -> Pointer {
        Pointer { offset: self.offset + bytes.into(), ..self }
    }
}

impl Selector<'_> {
    pub(super) fn flags(&mut self, memory: Memory) -> MemFlagsData {
        let flags = MemFlagsData::new().with_notrap();
        match memory {
            Memory::Fixed => flags.with_readonly().with_can_move(),
            Memory::ReadOnly => flags.with_readonly(),
            Memory::Mutable(number) => {
                // Cranelift has room for only so many kinds of access. Memories may share a region.
                let region =
                    AliasRegionData { user_id: number % 256, description: "memory".into() };
                flags.with_alias_region(Some(self.cursor.func.dfg.alias_regions.insert(region)))
            }
        }
    }

    /// `first`, moved on by `scale` bytes for each of one lane of `indices`.
    pub(super) fn indexed(
        &mut self,
        first: Pointer,
        indices: &Pack,
        lane: u32,
        scale: i64,
    ) -> Pointer {
        let index = self.extract(indices, lane);
        let index = self.resize_scalar(index, true, ADDRESS);
        let bytes = self.times(index, scale);
        Pointer { base: self.ins().iadd(first.base, bytes), ..first }
    }

    fn displaced(&mut self, at: Pointer) -> (Value, i32) {
        match i32::try_from(at.offset) {
            Ok(offset) => (at.base, offset),
            Err(_) => (self.ins().iadd_imm_s(at.base, at.offset), 0),
        }
    }

    /// One scalar or register.
    pub(super) fn load(&mut self, ty: Type, at: Pointer) -> Value {
        let (base, offset) = self.displaced(at);
        self.ins().load(ty, at.flags, base, offset)
    }

    /// One scalar or register.
    pub(super) fn store(&mut self, value: Value, at: Pointer) {
        let (base, offset) = self.displaced(at);
        self.ins().store(at.flags, value, base, offset);
    }

    /// A register of `lane`s whose first `bytes` are loaded.
    fn load_low(&mut self, lane: Type, bytes: u32, at: Pointer) -> Value {
        if bytes == REGISTER_BYTES {
            return self.load(register(lane), at);
        }
        let low = self.load(integer(bytes), at);
        let low = self.in_first_lane(low);
        self.retype(low, register(lane))
    }

    fn store_low(&mut self, value: Value, bytes: u32, at: Pointer) {
        if bytes == REGISTER_BYTES {
            return self.store(value, at);
        }
        let low = self.retype(value, register(integer(bytes)));
        let low = self.ins().extractlane(low, 0);
        self.store(low, at);
    }

    /// `members` adjacent `ty`s for each lane, the first lane's at `first` and each next lane's
    /// `stride` bytes on. Gives a pack for each member.
    pub(super) fn load_strided(
        &mut self,
        (ty, members): (Scalar, u32),
        first: Pointer,
        stride: i64,
    ) -> SmallVec<[Pack; 1]> {
        let lane = scalar_type(ty);
        let (size, count) = (i64::from(ty.size()), self.lanes_per_register(lane));
        let reach = (i64::from(count) - 1) * stride.abs() + size;
        let windows = (reach as u64).div_ceil(REGISTER_BYTES.into());
        let is_dense =
            stride % size == 0 && reach >= REGISTER_BYTES.into() && 2 * windows <= count.into();
        if stride != size && !is_dense {
            return self.gather((ty, members), |_, lane| first.plus(stride * i64::from(lane)));
        }
        let mut packs: SmallVec<[Pack; 1]> = smallvec![Pack::new(); members as usize];
        for base in (0..self.lanes).step_by(count as usize) {
            for (pack, member) in packs.iter_mut().zip(0..) {
                let at = first.plus(stride * i64::from(base) + size * member);
                pack.push(match stride == size {
                    true => self.load_low(lane, count * ty.size(), at),
                    false => self.load_dense(lane, at, (stride / size) as i32),
                });
            }
        }
        packs
    }

    /// One register of lanes that are `step` lanes apart, picked from a few whole registers.
    fn load_dense(&mut self, lane: Type, first: Pointer, step: i32) -> Value {
        let (count, width) =
            (self.lanes_per_register(lane) as i32, register(lane).lane_count() as i32);
        let ends = [0, (count - 1) * step];
        let (lowest, last_start) = (ends[0].min(ends[1]), ends[0].max(ends[1]) + 1 - width);
        let mut picked: Option<(Value, i32)> = None;
        for start in (lowest..last_start).step_by(width as usize).chain([last_start]) {
            let window = self.load(register(lane), first.plus(start * lane.bytes() as i32));
            let is_last = start == last_start;
            // The first window is kept as it is until there is a second to pick from with it.
            let Some((earlier, earlier_start)) = picked.or(is_last.then_some((window, start)))
            else {
                picked = Some((window, start));
                continue;
            };
            let merged = self.shuffle(lane, earlier, window, |at| {
                let wanted = (at as i32).min(count - 1) * step;
                match (wanted - start, wanted.wrapping_sub(earlier_start)) {
                    (here, _) if (0..width).contains(&here) => (width + here) as u32,
                    (_, there) if (0..width).contains(&there) => there as u32,
                    _ => at,
                }
            });
            picked = Some((merged, i32::MIN));
        }
        picked.expect("there is a last window").0
    }

    /// `members` adjacent `ty`s from each lane's own `place`.
    pub(super) fn gather(
        &mut self,
        (ty, members): (Scalar, u32),
        mut place: impl FnMut(&mut Self, u32) -> Pointer,
    ) -> SmallVec<[Pack; 1]> {
        let lane = scalar_type(ty);
        let places: Vec<Pointer> = (0..self.lanes).map(|lane| place(self, lane)).collect();
        if is_square(lane, members) {
            let mut packs: SmallVec<[Pack; 1]> = smallvec![Pack::new(); members as usize];
            for square in places.chunks(members as usize) {
                let rows = square.iter().map(|&at| self.load(register(lane), at)).collect();
                packs.iter_mut().zip(self.transpose(rows)).for_each(|(pack, row)| pack.push(row));
            }
            return packs;
        }
        let member = |member: u32| {
            self.assemble(ty, |this, at| {
                this.load(lane, places[at as usize].plus(member * ty.size()))
            })
        };
        (0..members).map(member).collect()
    }

    /// The reverse of [`load_strided`](Self::load_strided).
    pub(super) fn store_strided(&mut self, members: &[Pack], first: Pointer, stride: i64) {
        let lane = self.lane_of(&members[0]);
        let is_consecutive = stride == members.len() as i64 * i64::from(lane.bytes());
        let width = register(lane).lane_count();
        if is_consecutive
            && members.len() > 1
            && !is_square(lane, members.len() as u32)
            && self.lanes >= width
        {
            let flat = self.interleave(members);
            return self.store_strided(&[flat], first, lane.bytes().into());
        }
        if members.len() > 1 || !is_consecutive {
            return self.scatter(members, |_, lane| first.plus(stride * i64::from(lane)));
        }
        let bytes = self.lanes_per_register(lane) * lane.bytes();
        for (&value, position) in members[0].iter().zip(0..) {
            self.store_low(value, bytes, first.plus(position * bytes));
        }
    }

    /// All members of all lanes, in the order of memory. The lanes fill their registers.
    fn interleave(&mut self, members: &[Pack]) -> Pack {
        let (lane, count) = (self.lane_of(&members[0]), members.len() as u32);
        let width = register(lane).lane_count();
        let mut flat = Pack::new();
        for (position, &first) in members[0].iter().enumerate() {
            for start in (0..count).map(|part| part * width) {
                let merge =
                    |so_far, member: u32| {
                        self.shuffle(lane, so_far, members[member as usize][position], |at| {
                            match (start + at) % count {
                                wanted if wanted == member => width + (start + at) / count,
                                0 if member == 1 => (start + at) / count,
                                _ => at,
                            }
                        })
                    };
                flat.push((1..count).fold(first, merge));
            }
        }
        flat
    }

    /// The reverse of [`gather`](Self::gather). Lanes store in order.
    pub(super) fn scatter(
        &mut self,
        members: &[Pack],
        mut place: impl FnMut(&mut Self, u32) -> Pointer,
    ) {
        let lane = self.lane_of(&members[0]);
        let count = self.lanes_per_register(lane);
        for (position, base) in (0..self.lanes).step_by(count as usize).enumerate() {
            let columns: Pack = members.iter().map(|pack| pack[position]).collect();
            if is_square(lane, members.len() as u32) {
                for (row, at) in self.transpose(columns).into_iter().zip(base..) {
                    let at = place(self, at);
                    self.store(row, at);
                }
                continue;
            }
            for within in 0..count {
                let at = place(self, base + within);
                for (&column, member) in columns.iter().zip(0..) {
                    // An integer lane goes to memory in one instruction.
                    let column = self.retype(column, register(lane.as_int()));
                    let value = self.ins().extractlane(column, within as u8);
                    self.store(value, at.plus(member * lane.bytes()));
                }
            }
        }
    }

    /// Exchanges the rows and columns of two registers of two lanes, or four of four.
    fn transpose(&mut self, rows: Pack) -> Pack {
        let ty = self.type_of(rows[0]);
        let mut interleave = |lane: Type, a: Value, b: Value| {
            let width = register(lane).lane_count();
            [0, width / 2].map(|half| {
                let mixed = self.shuffle(lane, a, b, |at| half + at / 2 + at % 2 * width);
                self.retype(mixed, ty)
            })
        };
        let [a, b, c, d] = rows[..] else {
            return interleave(types::I64, rows[0], rows[1]).into_iter().collect();
        };
        let (upper, lower) = (interleave(types::I32, a, b), interleave(types::I32, c, d));
        (0..2).flat_map(|half| interleave(types::I64, upper[half], lower[half])).collect()
    }
}

/// Whether vectors of so many `lane`s fill a register each, and can be transposed.
fn is_square(lane: Type, members: u32) -> bool {
    members == register(lane).lane_count() && members <= 4
}
