//! Load and store vectorisation: finds the loads, and the stores, that lie together in a few aligned
//! bytes of a buffer, so that one wide access can take their place.
//!
//! ```text
//! let (a, b) = (v[2 * x], v[2 * x + 1]);   ──►   let (a, b) = the two words at byte 8 * x;
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Function, Inst, Lens, MemoryAccess, Op, Region, Scalar, Type, Value};

use crate::analysis::integers::{Affine, Integers, Terms};
use crate::analysis::usage::buffers;
use crate::reshape::Known;

const WIDEST: i64 = 16;
const NARROWEST: i64 = 4;

/// Bytes that one access can take.
pub(super) struct WideAccess {
    pub(super) buffer: Value,
    /// Where it starts. Every number in this is a multiple of the size.
    pub(super) address: Affine,
    pub(super) size: i64,
    /// The type of the words that it is taken as.
    pub(super) word: Scalar,
    /// The accesses in their order, each with its offset from its start.
    pub(super) members: Vec<(Inst, i64)>,
}

/// The wide accesses that each take the place of several. A load moves up to the first of its
/// members, and a store down to the last.
pub(super) fn find(function: &Function, known: &Known, integers: &Integers) -> Vec<WideAccess> {
    let length = |(buffer, shape): (Value, &Vec<u32>)| match function.ty(buffer) {
        Type::Buffer(_, _, element) => (buffer, Lens::Byte.length(element, shape, 0) as i64),
        _ => unreachable!("a buffer has a buffer's type"),
    };
    let mut finder = Finder {
        function,
        integers,
        lengths: buffers(function).zip(&known.shapes).map(length).collect(),
        written: function.written_bases(),
        found: Vec::new(),
    };
    finder.region(function.body());
    finder.found
}

/// What the accesses that may be joined have in common.
#[derive(Clone, PartialEq, Eq)]
struct Family {
    buffer: Value,
    stores: bool,
    word: Scalar,
    terms: Terms,
}

#[derive(Clone, Copy)]
struct Member {
    inst: Inst,
    offset: i64,
    size: i64,
}

impl Member {
    fn overlaps(&self, other: &Member) -> bool {
        self.offset < other.offset + other.size && other.offset < self.offset + self.size
    }
}

struct Finder<'f> {
    function: &'f Function,
    integers: &'f Integers,
    /// The bytes of each buffer.
    lengths: FxHashMap<Value, i64>,
    written: FxHashSet<Value>,
    found: Vec<WideAccess>,
}

impl Finder<'_> {
    fn region(&mut self, region: Region) {
        let function = self.function;
        let mut open = Vec::<(Family, Vec<Member>)>::new();
        for &inst in &function[region].insts {
            function[inst].op.regions().into_iter().for_each(|inner| self.region(inner));
            let all = || function.walk_whole(inst);
            let touched: FxHashSet<Value> =
                all().filter_map(|inst| Some(function[inst].as_access()?.base)).collect();
            // A check may be what keeps an access in bounds, and a barrier what keeps it from a race.
            if all().any(|inst| matches!(function[inst].op, Op::Check(_) | Op::Barrier)) {
                open.drain(..).for_each(|(family, members)| self.close(&family, members));
            }
            let found = self.member(inst);

            // In a buffer that is written, nothing moves past an access that may be to its bytes.
            let is_stopped = |(family, members): &mut (Family, Vec<Member>)| {
                let passes = found.as_ref().is_some_and(|(other, new)| match family.stores {
                    true => other == family && !members.iter().any(|member| member.overlaps(new)),
                    false => !other.stores,
                });
                touched.contains(&family.buffer) && self.written.contains(&family.buffer) && !passes
            };
            let stopped: Vec<_> = open.extract_if(.., is_stopped).collect();
            stopped.into_iter().for_each(|(family, members)| self.close(&family, members));
            if let Some((family, member)) = found {
                match open.iter_mut().find(|(other, _)| *other == family) {
                    Some((_, members)) => members.push(member),
                    None => open.push((family, vec![member])),
                }
            }
        }
        open.into_iter().for_each(|(family, members)| self.close(&family, members));
    }

    /// `inst` as a load, or a store of one scalar, in a buffer and at a known sum of bytes.
    fn member(&self, inst: Inst) -> Option<(Family, Member)> {
        let (function, data) = (self.function, &self.function[inst]);
        let MemoryAccess { access, base, indices, .. } = data.as_load().or(data.as_store())?;
        let buffer = Some(base).filter(|origin| self.lengths.contains_key(origin))?;
        let (target, stores) = (access.target(function.ty(buffer))?, data.results.is_empty());
        let lane = if stores { target.as_scalar() } else { target.lane() }?;
        let (strides, offset) = access.address(function.ty(buffer))?;
        let mut address = Affine::constant(offset as i64);
        for (stride, &index) in strides.into_iter().zip(indices) {
            address = address.plus(stride as i64, &self.integers.exact(function, index)?)?;
        }
        let word = if lane.size() == 8 { Scalar::U64 } else { Scalar::U32 };
        let family = Family { buffer, stores, word, terms: address.terms };
        Some((family, Member { inst, offset: address.constant, size: target.size() as i64 }))
    }

    fn close(&mut self, family: &Family, mut members: Vec<Member>) {
        let size = 1 << family.terms.iter().fold(WIDEST, |all, term| all | term.1).trailing_zeros();
        let start = |member: &Member| member.offset.div_euclid(size) * size;
        members.sort_by_key(start);
        for together in members.chunk_by(|a, b| start(a) == start(b)) {
            self.cover(family, together, start(&together[0]), size);
        }
    }

    /// Makes a wide access of these bytes, or else of parts of them.
    fn cover(&mut self, family: &Family, members: &[Member], start: i64, size: i64) {
        let inside = |member: &&Member| {
            start <= member.offset && member.offset + member.size <= start + size
        };
        let members: Vec<Member> = members.iter().filter(inside).copied().collect();
        if members.len() < 2 || size < NARROWEST {
            return;
        }
        let bytes = |member: &Member| ((1u32 << member.size) - 1) << (member.offset - start);
        let (used, half) = (members.iter().map(bytes).fold(0, |all, one| all | one), size / 2);
        // Bytes that nobody asked for may be read, if they are in the buffer and cannot change.
        let may_spill =
            !self.written.contains(&family.buffer) && self.lengths[&family.buffer] % size == 0;
        let spans = used >> half != 0 && used & ((1 << half) - 1) != 0;
        if used == (1 << size) - 1 || (may_spill && spans) {
            self.found.push(WideAccess {
                buffer: family.buffer,
                address: Affine { terms: family.terms.clone(), constant: start },
                size,
                word: family.word,
                members: members
                    .iter()
                    .map(|member| (member.inst, member.offset - start))
                    .collect(),
            });
        } else {
            self.cover(family, &members, start, half);
            self.cover(family, &members, start + half, half);
        }
    }
}
