//! The operations. Each variant's comment gives its operands, its meaning and its source form.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::scalar::spelled;
use crate::subgroup::{Exchange, Layout};
use crate::{
    Access, AtomicOp, BinaryOp, CompareOp, Function, Items, Lens, Name, Piece, Region, Scalar,
    Type, UnaryOp,
};

/// What an instruction does.
///
/// An *origin* is memory that a view can come from: a buffer parameter, a table, or the result
/// of [`Op::Private`] or [`Op::Shared`]. An access whose base is an origin is an *accessor*.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `(x)`: `-x`, `x.sqrt()`. Lane by lane on a vector, if the result keeps the type.
    Unary(UnaryOp),
    /// `(a, b)`: `a + b`, `a.min(b)`. Lane by lane on vectors of one type; a count or an integer
    /// exponent may be one scalar for all lanes.
    Binary(BinaryOp),
    /// `(variable, term)`: `variable + term`, as [`Op::Binary`], where that updates a
    /// [reduction variable](crate::reduction). No pass rewrites it, so the loop keeps its form.
    Reduce(BinaryOp),
    /// `(a, b)`: `a < b`, on scalars.
    Compare(CompareOp),
    /// `(a, b, c)`: `a.mul_add(b, c)`, with one rounding. Lane by lane on vectors.
    MulAdd,
    /// `(a, b, c)`: `a.mul_add_ftz(b, c)`. The same, but a GPU may flush `f32` subnormals to zero.
    MulAddFtz,
    /// `(x, low, high)`: `x.clamp(low, high)`. A fault unless `low <= high`. Lane by lane on vectors.
    Clamp,
    /// `(x)`: `x as T`, between any numbers, and from `bool` to an integer.
    Cast(Scalar),
    /// `(x)`: `x.to_bits()` or `T::from_bits(x)`, between a float and the unsigned integer of its size.
    Bitcast(Scalar),
    /// `(condition, a, b)`: `condition.select(a, b)`, on scalars.
    Select,

    /// `(members..)`: `float2(x, y)`, `Body { x, y }` or `[x, y]`.
    Construct(Type),
    /// `(member)`: `float4::splat(x)`, `[x; N]`, or `Fragment::splat(x)` of an `x` that is the same
    /// in the whole subgroup.
    Splat(Type),
    /// `(aggregate)`: one lane, field or element: `p.x` or `a[2]`.
    Extract(u32),
    /// `(aggregate, member)`: a copy with one lane or field replaced: `p.with_x(x)` or
    /// `Body { x, ..p }`.
    Insert(u32),
    /// `unspecified::<T>()`: stands for a variable on a path that never reads it.
    Unspecified(Type),

    /// `kc.x`, `kc.local_y`: an `i32` about the work-item.
    Context(Builtin, Axis),
    /// `kc.barrier()`: waits for the work-group, and orders its accesses to all memory.
    Barrier,
    /// `kc.shared::<T>()`: a view of memory that the work-group shares, at first unspecified.
    /// It is the same memory in every iteration of a loop, and separate for each call of a helper.
    Shared(Type),
    /// `private::<T>()`: a view of the work-item's own memory, at first unspecified. It lives to
    /// the end of its region.
    Private(Type),

    /// `(buffer)`: `a.array_view()`, `a.byte_view()`.
    View(Lens),
    /// `(view)`: `v.view_as::<T>()`, `v.bit_view()`, a view of the same memory as other items. The
    /// operand shows an array or a slice, and not bits. The memory need not be aligned for the items.
    Reinterpret(Items),
    /// `(base, indices..)`: `v[i].float_view()`, a view of one float vector that source text
    /// reads and assigns as if it were the vector.
    Proxy(Access),
    /// `(base, indices..)`: `&v[y]`, `&v[i].position`, a view of a part.
    Reference(Access),
    /// `(view, start, end)`: `&v[start..end]`. A fault unless `0 <= start <= end <= v.len()`.
    Slice,
    /// `(base)`: the length along an axis, outermost first: `v.len()`, `g.width()`, `a.byte_len()`.
    /// A view answers only for axis 0.
    Length(Lens, u8),
    /// `(base, indices..)`: `v[i].mass`, or as an accessor `a.get(i)` and `a.at(i).mass`.
    Load(Access),
    /// `(base, indices.., value)`: `v[i] = x`, or as an accessor `a.set(i, x)` and `a.at(i).mass = x`.
    Store(Access),
    /// `(base, indices.., values..)`: `v.atomic_add(i, x)`. Gives what the place held.
    Atomic(AtomicOp, Access),

    /// `kc.lane`: the work-item's position in its subgroup.
    Lane,
    /// `kc.subgroup`: the subgroup's position in its group.
    Subgroup,
    /// `kc.subgroup_sum(x)`, and so on. It orders no accesses to memory.
    Exchange(Exchange),
    /// `(base, indices.., stride)`: `Fragment::load(a.at(y, x))`, from the place of its first corner
    /// in a buffer or in shared memory. Only a strided layout has the stride. All are `i32`, and are
    /// the same in the whole subgroup. A fault unless every row is in bounds and aligned.
    LoadFragment(Access, Layout),
    /// `(base, indices.., stride, fragment)`: `c.store(a.at(y, x))`, likewise, of a sum.
    /// A fault also if its rows overlap.
    StoreFragment(Access, Layout),
    /// `(a, b, c)`: `a.mul_add(b, c)`, the matrix product of two factors of one type, plus a
    /// fragment of their [`sum_type`](crate::subgroup::sum_type). Integers wrap. Of floats, each
    /// term that is a normal `f32` is exact; the order of a sum and its rounding are not said.
    MultiplyFragments,

    /// Ends the launch with a fault unless its condition holds.
    Check(Check),
    /// `(x, y, z)`: `work_item(x, y, z)`. The faults of what follows it in its region name this
    /// work-item, in place of the one that runs it.
    WorkItem,
    /// `(scalars..)`: `println!("{} {}", a, b)`, with one operand for each [`Piece::Value`].
    Print(Arc<[Piece]>),
    /// `(arguments..)`: runs a helper, and gives its results.
    Call(Callee),

    /// `(condition)`: runs one of two regions, and gives its yields.
    If {
        /// Runs if the condition is true.
        then: Region,
        /// Runs if it is false.
        otherwise: Region,
    },
    /// `(start, end, step, carried..)`: counts through a range of any one integer type, and never
    /// wraps. A step below 1 is a fault. Gives the carried values as the last iteration left them.
    For {
        /// Which numbers it visits.
        count: Count,
        /// Takes `(counter, carried..)`, where the counter is the induction variable. Yields
        /// `(stop, carried..)`; if `stop`, this iteration was the last.
        body: Region,
    },
    /// `(carried..)`: runs the header and the body in turn. Gives the carried values with which
    /// the header last started.
    While {
        /// Takes `(carried..)`. Yields `(stop)`; if that is true the loop ends at once.
        header: Region,
        /// Sees the header's values. Yields `(carried..)`.
        body: Region,
    },
    /// `(start, end, step)` for each loop, outermost first: a nest of `#[parallel] for`, which
    /// ends a kernel that has no context. Each work-item runs one iteration; the innermost loop is x.
    Parallel {
        /// Which numbers each loop visits.
        counts: SmallVec<[Count; 3]>,
        /// Takes the counters. Yields nothing.
        body: Region,
    },
}

impl Op {
    /// The regions inside it, in order.
    pub fn regions(&self) -> SmallVec<[Region; 2]> {
        match *self {
            Op::If { then: first, otherwise: second }
            | Op::While { header: first, body: second } => smallvec![first, second],
            Op::For { body, .. } | Op::Parallel { body, .. } => smallvec![body],
            _ => SmallVec::new(),
        }
    }

    /// The same operation on other regions. `map` is called on each in order.
    pub fn map_regions(&self, mut map: impl FnMut(Region) -> Region) -> Op {
        let mut op = self.clone();
        match &mut op {
            Op::If { then: first, otherwise: second }
            | Op::While { header: first, body: second } => {
                (*first, *second) = (map(*first), map(*second))
            }
            Op::For { body, .. } | Op::Parallel { body, .. } => *body = map(*body),
            _ => {}
        }
        op
    }

    /// The place that it reads, writes or refers to.
    pub fn access(&self) -> Option<&Access> {
        match self {
            Op::Proxy(access)
            | Op::Reference(access)
            | Op::Load(access)
            | Op::Store(access)
            | Op::Atomic(_, access)
            | Op::LoadFragment(access, _)
            | Op::StoreFragment(access, _) => Some(access),
            _ => None,
        }
    }

    /// The access that it makes, to change.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Op::Proxy(access)
            | Op::Reference(access)
            | Op::Load(access)
            | Op::Store(access)
            | Op::Atomic(_, access)
            | Op::LoadFragment(access, _)
            | Op::StoreFragment(access, _) => Some(access),
            _ => None,
        }
    }

    /// Whether it makes a view of its first operand.
    pub fn makes_view(&self) -> bool {
        matches!(
            self,
            Op::View(_) | Op::Reinterpret(_) | Op::Proxy(_) | Op::Reference(_) | Op::Slice
        )
    }

    /// Whether it may change the memory behind its first operand.
    pub fn writes(&self) -> bool {
        matches!(self, Op::Store(_) | Op::Atomic(..) | Op::StoreFragment(..))
    }

    /// Whether it makes, multiplies or stores fragments.
    pub fn is_on_fragments(&self) -> bool {
        matches!(
            self,
            Op::Splat(Type::Fragment(_))
                | Op::LoadFragment(..)
                | Op::StoreFragment(..)
                | Op::MultiplyFragments
        )
    }

    /// Whether all work-items of a subgroup do it together.
    pub fn is_collective(&self) -> bool {
        matches!(self, Op::Exchange(_)) || self.is_on_fragments()
    }

    /// Whether it has a meaning only in a group that is made of whole subgroups.
    pub fn needs_subgroups(&self) -> bool {
        matches!(self, Op::Lane | Op::Subgroup) || self.is_collective()
    }

    /// Whether its result depends only on its operands and the work-item, and it changes nothing.
    /// Such an operation faults only where the `checks` pass has not yet guarded it.
    pub fn is_pure(&self) -> bool {
        matches!(
            self,
            Op::Unary(_)
                | Op::Binary(_)
                | Op::Reduce(_)
                | Op::Compare(_)
                | Op::MulAdd
                | Op::MulAddFtz
                | Op::Clamp
                | Op::Cast(_)
                | Op::Bitcast(_)
                | Op::Select
                | Op::Construct(_)
                | Op::Splat(_)
                | Op::Extract(_)
                | Op::Insert(_)
                | Op::Unspecified(_)
                | Op::Context(..)
                | Op::Lane
                | Op::Subgroup
                | Op::View(_)
                | Op::Reinterpret(_)
                | Op::Length(..)
        )
    }

    /// Whether it is a `for` or a `while`.
    pub fn is_loop(&self) -> bool {
        matches!(self, Op::For { .. } | Op::While { .. })
    }

    /// Whether it must run even if nothing uses its results, whatever its regions hold.
    pub fn has_effect(&self) -> bool {
        matches!(
            self,
            Op::Barrier
                | Op::Store(_)
                | Op::Atomic(..)
                | Op::Exchange(_)
                | Op::StoreFragment(..)
                | Op::MultiplyFragments
                | Op::Check(_)
                | Op::WorkItem
                | Op::Print(_)
                | Op::Call(_)
                | Op::Parallel { .. }
        )
    }
}

/// The condition of an [`Op::Check`].
///
/// A check that guards a value also gives it back, so that what it guards depends on it. A
/// device that runs on after a fault gives the stated stand-in instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    /// `(index, length)`: `check_index("origin", i, n)`, that `0 <= index < length`. Gives the
    /// index, of any integer type, as `i32`. The stand-in is 0.
    Index(Name),
    /// `(start, end, length)`: `check_range("origin", a, b, n)`, that `0 <= start <= end <= length`.
    /// Gives nothing.
    Range(Name),
    /// `(divisor)`: `check_divisor(d)`, that an integer is not 0. Gives it. The stand-in is 1.
    Divisor,
    /// `(step)`: `check_step(s)`, that an integer is at least 1. Gives it. The stand-in is 1.
    Step,
    /// `(low, high)`: `check_clamp(low, high)`, that `low <= high`. Gives nothing.
    Clamp,
    /// `(condition, scalars..)`: `assert!(c, "text {}", a)`, with one scalar for each
    /// [`Piece::Value`]. Gives nothing.
    Assert(Arc<[Piece]>),
    /// `(condition)`: `check_time(c)`, that the condition holds or else the launch is within its
    /// time limit. Gives nothing. Only lowering makes it.
    TimeLimit,
}

impl Check {
    /// An assertion whose message shows no values.
    pub fn assert(message: &str) -> Check {
        Check::Assert([Piece::Text(message.into())].into())
    }

    /// Those of its `operands` that decide whether it holds, and those that are only for its message.
    pub fn split_operands<'a, T>(&self, operands: &'a [T]) -> (&'a [T], &'a [T]) {
        operands.split_at(if let Check::Assert(_) = self { 1 } else { operands.len() })
    }
}

/// Which numbers a counted loop visits, and whether in turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Count {
    /// Whether the end belongs to the range: `a..=b`.
    pub inclusive: bool,
    /// Whether it steps down from the range's last number: `(a..b).rev().step_by(s)`.
    pub reverse: bool,
    /// Whether a `For` is `#[parallel]`: no iteration depends on another, none stops the loop, and
    /// each carried value is a [reduction variable](crate::reduction).
    pub parallel: bool,
}

spelled! {
    /// An axis of the range.
    pub Axis {
        X = "x",
        Y = "y",
        Z = "z",
    }
}

spelled! {
    /// A fact about the work-item, spelled as the start of its field in `KernelContext`.
    pub Builtin {
        /// The position in the range.
        Item = "",
        /// The range asked for.
        Range = "max_",
        /// The position in the group.
        Local = "local_",
        /// The group's position.
        Group = "group_",
        GroupSize = "group_size_",
        /// Enough groups to cover the range.
        GroupCount = "num_groups_",
    }
}

/// A helper. Two are equal only if they are one, and none can call itself.
#[derive(Clone)]
pub struct Callee(pub Arc<Function>);

impl PartialEq for Callee {
    fn eq(&self, other: &Callee) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Callee {}

impl Hash for Callee {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for Callee {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}
