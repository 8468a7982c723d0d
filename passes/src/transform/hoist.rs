//! Loop-invariant code motion: moves what is the same in every iteration out of its loops.
//!
//! ```text
//! for i in 0..n {                       let row = y * width;
//!     sum += v[y * width + i];   ──►    for i in 0..n { sum += v[row + i]; }
//! }
//! ```
//!
//! Nothing leaves a branch, which may be rare. No load or check moves, because the loop may have no
//! iterations; lowering hoists loads later, under a test of that.

use cranelift_entity::SecondaryMap;
use trilby_ir::{Function, Region, Value};

use crate::analysis::cost;

pub(crate) fn run(function: &mut Function) {
    let body = function.body();
    Hoister::default().region(function, body, 0);
}

#[derive(Default)]
struct Hoister {
    /// The regions round the current instruction, outermost first. Each is filled as far as the
    /// instruction that holds the next.
    open: Vec<Region>,
    /// The position in `open` of the region that defines each value.
    depths: SecondaryMap<Value, usize>,
}

impl Hoister {
    /// Hoists from `region`, but to no region further out than `open[floor]`.
    fn region(&mut self, function: &mut Function, region: Region, floor: usize) {
        let depth = self.open.len();
        self.open.push(region);
        function[region].params.iter().for_each(|&param| self.depths[param] = depth);
        for inst in std::mem::take(&mut function[region].insts) {
            let repeats = function[inst].op.is_loop();
            for inner in function[inst].op.regions() {
                self.region(function, inner, if repeats { floor } else { depth + 1 });
            }
            let data = &function[inst];
            let earliest =
                data.operands.iter().map(|&operand| self.depths[operand]).fold(floor, usize::max);
            let target = if cost::speculation(function, data).is_some() { earliest } else { depth };
            data.results.iter().for_each(|&result| self.depths[result] = target);
            function[self.open[target]].insts.push(inst);
        }
        self.open.pop();
    }
}
