//! Which buffers a kernel reads and writes, and what else a launch must know of it.
//!
//! Once views are accessors, the base of every access is its origin, so this is one walk.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{Builtin, Function, InstData, Kernel, Lens, Name, Op, Type, Value};

/// What a kernel does with one buffer parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferUsage {
    /// The parameter's name.
    pub name: Name,
    /// Its declared type.
    pub ty: Type,
    /// Whether a load or an atomic may read it.
    pub reads: bool,
    /// Whether a store or an atomic may change it. Some elements may be left as they were.
    pub writes: bool,
    /// The lenses through which it is reached or measured.
    pub lenses: BTreeSet<Lens>,
    /// Whether a fragment is loaded from it or stored to it.
    pub has_fragments: bool,
}

impl BufferUsage {
    /// The type of its elements.
    pub fn element(&self) -> &Type {
        let Type::Buffer(_, _, element) = &self.ty else {
            unreachable!("the parameter is a buffer")
        };
        element
    }
}

/// What a kernel does with its buffers and its work-group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// The buffer parameters, in order.
    pub buffers: Vec<BufferUsage>,
    /// Whether it has a barrier, shared memory or subgroups, so that it needs whole groups.
    pub cooperates: bool,
    /// Whether its groups must be made of whole subgroups.
    pub has_subgroups: bool,
    /// Whether its results may depend on the size of a group.
    pub sees_groups: bool,
    /// Whether it has a `println!`.
    pub prints: bool,
    /// Bytes of shared memory in one group.
    pub shared_bytes: u64,
}

impl Usage {
    /// The usage of a kernel that has no views left.
    pub fn of(kernel: &Kernel) -> Usage {
        let function = &kernel.function;
        let mut usage = Usage::default();
        let mut positions = FxHashMap::default();
        for &param in function.params() {
            if let ty @ Type::Buffer(..) = function.ty(param) {
                positions.insert(param, usage.buffers.len());
                let (name, ty) = (function.origin_name(param), ty.clone());
                usage.buffers.push(BufferUsage {
                    name,
                    ty,
                    reads: false,
                    writes: false,
                    lenses: BTreeSet::new(),
                    has_fragments: false,
                });
            }
        }
        for inst in function.insts() {
            usage.has_subgroups |= inst.op.needs_subgroups();
            let (lens, reads, writes) = match &inst.op {
                Op::Load(access) | Op::LoadFragment(access, _) => (access.lens, true, false),
                Op::Store(access) | Op::StoreFragment(access, _) => (access.lens, false, true),
                Op::Atomic(_, access) => (access.lens, true, true),
                Op::Length(lens, _) => (*lens, false, false),
                other => {
                    usage.note(other);
                    continue;
                }
            };
            if let Some(&position) = inst.base().and_then(|base| positions.get(&base)) {
                let buffer = &mut usage.buffers[position];
                buffer.reads |= reads;
                buffer.writes |= writes;
                buffer.lenses.insert(lens);
                buffer.has_fragments |= inst.op.is_on_fragments();
            }
        }
        usage.cooperates |= usage.has_subgroups;
        usage.sees_groups |= usage.cooperates;
        usage
    }

    fn note(&mut self, op: &Op) {
        match op {
            Op::Print(_) => self.prints = true,
            Op::Barrier => self.cooperates = true,
            Op::Shared(ty) => {
                self.cooperates = true;
                self.shared_bytes = self.shared_bytes.saturating_add(ty.size());
            }
            Op::Context(builtin, _) => {
                self.sees_groups |= !matches!(builtin, Builtin::Item | Builtin::Range)
            }
            _ => {}
        }
    }
}

/// The buffer parameters, in order.
pub fn buffers(function: &Function) -> impl Iterator<Item = Value> {
    function.params().iter().copied().filter(|&param| function.is_origin(param))
}

/// The memory that another work-item may change: the buffers and shared arrays that are written.
pub(crate) fn contended(function: &Function) -> FxHashSet<Value> {
    let is_common =
        |&base: &Value| function.is_shared(base) || matches!(function.ty(base), Type::Buffer(..));
    function.insts().filter_map(InstData::written_base).filter(is_common).collect()
}
