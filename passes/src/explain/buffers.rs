//! What a kernel does to each buffer.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use trilby_ir::{Kernel, Mutability, Op, SourceLine, Type};

use super::remark::Remarks;

/// A remark on each buffer at the kernel's head. It has no views left.
pub(super) fn remarks(kernel: &Kernel) -> Remarks {
    let function = &kernel.function;
    let mut lines = FxHashMap::<_, [BTreeSet<SourceLine>; 3]>::default();
    for (inst, base) in function.insts().filter_map(|inst| Some((inst, inst.base()?))) {
        let verb = match inst.op {
            Op::Load(_) | Op::LoadFragment(..) => 0,
            Op::Store(_) | Op::StoreFragment(..) => 1,
            Op::Atomic(..) => 2,
            _ => continue,
        };
        lines.entry(base).or_default()[verb].insert(inst.span.first_line());
    }
    let remark = |param| {
        let &Type::Buffer(mutability, ..) = function.ty(param) else { return None };
        let lines = lines.remove(&param).unwrap_or_default();
        let uses = ["read", "written", "updated atomically"].into_iter().zip(&lines);
        let uses: Vec<_> = (uses.filter(|(_, lines)| !lines.is_empty()))
            .map(|(verb, lines)| format!("{verb} ({})", line_list(kernel, lines)))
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

/// As in "lines 3, 4; line 9 of util.kir".
fn line_list(kernel: &Kernel, lines: &BTreeSet<SourceLine>) -> String {
    let in_one_file = |lines: &[&SourceLine]| {
        let numbers: Vec<_> = lines.iter().map(|line| line.number.to_string()).collect();
        let file = kernel.foreign_file_name(lines[0].file).map(|name| format!(" of {name}"));
        let plural = if lines.len() == 1 { "" } else { "s" };
        format!("line{plural} {}{}", numbers.join(", "), file.unwrap_or_default())
    };
    let lines: Vec<_> = lines.iter().collect();
    lines.chunk_by(|a, b| a.file == b.file).map(in_one_file).collect::<Vec<_>>().join("; ")
}
