//! What a kernel does to each buffer.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use trilby_ir::{Function, Mutability, Op, Type};

use super::remark::Remarks;

/// A remark on each buffer at the kernel's head. The function has no views left.
pub(super) fn remarks(function: &Function) -> Remarks {
    let mut lines = FxHashMap::<_, [BTreeSet<u32>; 3]>::default();
    for (inst, base) in function.insts().filter_map(|inst| Some((inst, inst.base()?))) {
        let verb = match inst.op {
            Op::Load(_) | Op::LoadFragment(..) => 0,
            Op::Store(_) | Op::StoreFragment(..) => 1,
            Op::Atomic(..) => 2,
            _ => continue,
        };
        lines.entry(base).or_default()[verb].insert(inst.span.line);
    }
    let remark = |param| {
        let &Type::Buffer(mutability, ..) = function.ty(param) else { return None };
        let lines = lines.remove(&param).unwrap_or_default();
        let uses = ["read", "written", "updated atomically"].into_iter().zip(&lines);
        let uses: Vec<_> = (uses.filter(|(_, lines)| !lines.is_empty()))
            .map(|(verb, lines)| format!("{verb} ({})", line_list(lines)))
            .collect();
        let told = match lines.each_ref().map(BTreeSet::is_empty) {
            [true, true, true] => "neither read nor written".into(),
            [false, true, true] if mutability == Mutability::Mutable => {
                format!("only {}, so it need not be `&mut`", uses[0])
            }
            [false, true, true] | [true, false, true] => format!("only {}", uses[0]),
            _ => uses.join(" and "),
        };
        Some((function.span, format!("`{}` is {told}", function.origin_name(param))))
    };
    function.params().iter().copied().filter_map(remark).collect()
}

fn line_list(lines: &BTreeSet<u32>) -> String {
    let numbers: Vec<_> = lines.iter().map(u32::to_string).collect();
    format!("line{} {}", if lines.len() == 1 { "" } else { "s" }, numbers.join(", "))
}
