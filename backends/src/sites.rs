//! Numbers a kernel's checks and prints, so that generated code can report one as a number and
//! the bits of its operands.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use trilby_ir::{
    Check, Constant, FileNames, InlinedCalls, Inst, Kernel, Name, Op, Piece, Scalar, Span,
};

use crate::fault::Location;
use crate::{Cause, Fault};

/// Every `Check` and `Print` of a kernel, in order.
pub(crate) struct Sites {
    kernel: Name,
    files: FileNames,
    span: Span,
    calls: InlinedCalls,
    numbers: FxHashMap<Inst, u32>,
    sites: Vec<Site>,
}

struct Site {
    op: Op,
    operands: SmallVec<[Scalar; 4]>,
    span: Span,
}

impl Sites {
    pub(crate) fn of(kernel: &Kernel) -> Sites {
        let function = &kernel.function;
        let (mut numbers, mut sites) = (FxHashMap::default(), Vec::new());
        for inst in function.walk(function.body()) {
            let data = &function[inst];
            if matches!(data.op, Op::Check(_) | Op::Print(_)) {
                numbers.insert(inst, sites.len() as u32);
                let operands =
                    data.operands.iter().map(|&operand| function.scalar(operand)).collect();
                sites.push(Site { op: data.op.clone(), operands, span: data.span });
            }
        }
        let (files, calls) = (kernel.file_names(), kernel.calls.clone());
        Sites { kernel: kernel.name().clone(), files, span: function.span, calls, numbers, sites }
    }

    /// The number of a `Check` or a `Print`.
    pub(crate) fn number(&self, inst: Inst) -> u32 {
        self.numbers[&inst]
    }

    /// The fault when check `number` fails. Only the low bits of each operand matter.
    pub(crate) fn fault(&self, number: u32, bits: &[u64], work_item: [u32; 3]) -> Fault {
        let site = &self.sites[number as usize];
        let Op::Check(check) = &site.op else { unreachable!("site {number} is a check") };
        let cause = Cause::of(check, &site.values(bits));
        let place = Location::of(site.span, &self.calls);
        Fault::in_files(self.kernel.clone(), self.files.clone(), place, cause, work_item)
    }

    /// Whether site `number` only looks at the clock.
    pub(crate) fn is_safepoint(&self, number: u32) -> bool {
        self.sites[number as usize].op == Op::Check(Check::TimeLimit)
    }

    /// The fault of a launch whose time is up while none of its work-items runs.
    pub(crate) fn expiry(&self) -> Fault {
        let place = Location::of(self.span, &self.calls);
        Fault::in_files(self.kernel.clone(), self.files.clone(), place, Cause::TimeLimit, [0; 3])
    }

    /// The line of print `number`. Only the low bits of each operand matter.
    pub(crate) fn line(&self, number: u32, bits: &[u64]) -> String {
        let site = &self.sites[number as usize];
        let Op::Print(pieces) = &site.op else { unreachable!("site {number} is a print") };
        Piece::interpolate(pieces, &site.values(bits))
    }
}

impl Site {
    fn values(&self, bits: &[u64]) -> Vec<Constant> {
        self.operands.iter().zip(bits).map(|(&ty, &bits)| Constant::from_bits(ty, bits)).collect()
    }
}
