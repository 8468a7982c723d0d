//! Says how a kernel meets a GPU, and which of its accesses are slow there.

use trilby_ir::{Axis, Function, InstData, Kernel, Lens, Op, Span, Type};
use trilby_passes::analysis::uniformity::{Scope, Uniformity, UniformityInfo};

use super::codegen::usual_group;

/// `core` has been lowered.
pub(super) fn remarks(core: &Kernel) -> Vec<(Span, String)> {
    let (function, [x, y, z]) = (&core.function, usual_group(core));
    let repeated = match obstacle(core) {
        Some(reason) => format!("but keeps one work-item a thread, because {reason}"),
        None => {
            "in which a thread may take several work-items, if all its checks are proved".into()
        }
    };
    let whole = [
        format!("a group has {x} x {y} x {z} threads"),
        format!("a large launch that is repeated gets code for its sizes, {repeated}"),
    ];
    let uniformity = UniformityInfo::of(function, Scope::GuardedGang(Axis::X));
    let accesses = function
        .insts()
        .filter_map(|inst| Some((inst.span, slowness(function, &uniformity, inst)?)));
    whole.into_iter().map(|remark| (Span::NONE, remark)).chain(accesses).collect()
}

fn obstacle(core: &Kernel) -> Option<&'static str> {
    let has = |test: fn(&Op) -> bool| core.function.insts().any(|inst| test(&inst.op));
    if has(|op| matches!(op, Op::Print(_))) {
        Some("the kernel prints")
    } else if core.options.group.is_some() {
        Some("the kernel names or uses its group")
    } else {
        None
    }
}

fn slowness(function: &Function, uniformity: &UniformityInfo, inst: &InstData) -> Option<String> {
    let (access, origin) = (inst.op.access()?, inst.operands[0]);
    let Type::Buffer(..) = function.ty(origin) else { return None };
    let name = function.origin_name(origin);
    let (what, scattered) = match inst.op {
        Op::LoadFragment(..) | Op::StoreFragment(..) => return None,
        Op::Load(_) => (format!("the load of `{name}`"), "gather"),
        Op::Store(_) if access.lens == Lens::Bit => {
            return Some(format!("the store of a bit to `{name}` is an atomic"));
        }
        Op::Store(_) => (format!("the store to `{name}`"), "scatter"),
        _ => (format!("the atomic on `{name}`"), "scatter"),
    };
    match uniformity.get(inst.operands[1]) {
        Uniformity::Uniform if matches!(inst.op, Op::Atomic(..)) => {
            Some(format!("{what} is to one place, so neighbours take turns"))
        }
        Uniformity::Uniform | Uniformity::Strided(-1 | 1) => None,
        Uniformity::Strided(stride) => Some(format!("{what} has a stride of {stride} elements")),
        Uniformity::Varying => Some(format!("{what} may be a {scattered}")),
    }
}
