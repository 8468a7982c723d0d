//! What the passes found and did, in words for the author of a kernel.

mod checks;
mod views;

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use trilby_ir::{Function, Kernel, Mutability, Op, Span, Type};

pub use self::views::{View, Views};
use crate::pipeline::{Insight, Pass};

/// Sentences, each about a place in the source.
pub type Remarks = Vec<(Span, String)>;

/// Watches a kernel go through [`compile_observed`](crate::compile_observed).
#[derive(Default)]
pub struct Findings {
    /// Where each view comes from.
    pub views: Views,
    /// What is done to each buffer.
    pub buffers: Remarks,
    checks: checks::History,
}

impl Findings {
    /// Takes in `kernel` as `pass` has left it.
    pub fn observe(&mut self, pass: &Pass, kernel: &Kernel) {
        let mut reason = "nothing needs what it guards";
        match pass.shows {
            Some(Insight::Views) => self.views = Views::of(&kernel.function),
            Some(Insight::Buffers) => self.buffers = buffers(&kernel.function),
            Some(Insight::Removal(own)) => reason = own,
            None => {}
        }
        self.checks.observe(pass.name, reason, &kernel.function);
    }

    /// What became of each check, given the kernel after the last pass.
    pub fn checks(&self, last: &Kernel) -> Remarks {
        self.checks.remarks(&last.function)
    }
}

/// A remark on each buffer at the kernel's head. The function has no views left.
fn buffers(function: &Function) -> Remarks {
    let mut lines = FxHashMap::<_, [BTreeSet<u32>; 3]>::default();
    for inst in function.insts() {
        let verb = match inst.op {
            Op::Load(_) | Op::LoadFragment(..) => 0,
            Op::Store(_) | Op::StoreFragment(..) => 1,
            Op::Atomic(..) => 2,
            _ => continue,
        };
        lines.entry(inst.operands[0]).or_default()[verb].insert(inst.span.line);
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
