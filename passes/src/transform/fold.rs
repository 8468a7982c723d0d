//! Constant folding and propagation: works out what is known when compiling. That is constants,
//! identities, and branches and loops whose course is certain.
//!
//! ```text
//! let n = 2 * 4;
//! let y = if n > 3 { x * 1 } else { f(x) };   ──►   let y = x;
//! ```
//!
//! What it leaves unused is dead code, for `prune` to remove.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    Branch, Carried, Cursor, Function, Inst, InstData, Loop, Op, Region, Substitution, Value,
    Values,
};

use super::algebra;

pub(crate) fn run(function: &mut Function) {
    let body = function.body();
    Folder::default().region(&mut Cursor::new(function), body);
}

#[derive(Default)]
struct Folder {
    replaced: Substitution,
    /// The conditions of the branches round the cursor, and the constant that each is here.
    assumed: FxHashMap<Value, Value>,
}

impl Folder {
    fn update(&self, values: &mut [Value]) {
        for value in values {
            let replaced = self.replaced.get(*value);
            *value = self.assumed.get(&replaced).copied().unwrap_or(replaced);
        }
    }

    fn region(&mut self, cursor: &mut Cursor, region: Region) {
        cursor[region].yields = cursor.within(region, |cursor| self.contents(cursor, region));
    }

    /// Moves what `region` holds to the cursor, folded, and gives its yields.
    fn contents(&mut self, cursor: &mut Cursor, region: Region) -> Values {
        for inst in std::mem::take(&mut cursor[region].insts) {
            self.update(&mut cursor[inst].operands);
            let data = cursor[inst].clone();
            cursor.span = data.span;
            let simpler = match data.op {
                _ if let Some(branch) = data.as_branch() => Some(self.branch(cursor, inst, branch)),
                Op::For { .. } | Op::While { .. } | Op::Parallel { .. } => {
                    self.repetition(cursor, &data)
                }
                _ => algebra::simplify(cursor, &data),
            };
            match simpler {
                Some(values) => self.replaced.replace(cursor, &data.results, &values),
                None => cursor.keep(inst),
            }
        }
        let mut yields = cursor[region].yields.clone();
        self.update(&mut yields);
        yields
    }

    fn branch(&mut self, cursor: &mut Cursor, inst: Inst, branch: Branch) -> Values {
        let Branch { condition, then, otherwise } = branch;
        if let Some(known) = cursor.as_constant(condition) {
            return self.contents(cursor, if known.as_bool() { then } else { otherwise });
        }
        for (arm, truth) in branch.arms() {
            self.assumed.insert(condition, cursor.constant(truth));
            self.region(cursor, arm);
        }
        self.assumed.remove(&condition);
        cursor.keep(inst);

        let (mut results, inside) = (cursor[inst].results.clone(), OnceCell::new());
        for (position, result) in results.iter_mut().enumerate() {
            let (a, b) = (cursor[then].yields[position], cursor[otherwise].yields[position]);
            let is_blank = |value| algebra::is_unspecified(cursor, value);
            if a == b || [a, b].iter().all(|&arm| cursor.as_constant(arm).is_some()) {
                *result = algebra::select(cursor, condition, a, b).unwrap_or(*result);
            } else if let Some(given) = [(a, b), (b, a)].iter().find(|it| is_blank(it.1)) {
                let inside = inside.get_or_init(|| defined_in(cursor, [then, otherwise]));
                *result = if inside.contains(&given.0) { *result } else { given.0 };
            }
        }
        results
    }

    fn repetition(&mut self, cursor: &mut Cursor, inst: &InstData) -> Option<Values> {
        if let Some(Loop { carried: Carried { entry, params, next, .. }, .. }) =
            cursor.as_loop(inst)
        {
            // A kernel without a context needs its `#[parallel]` loop, even one without iterations.
            if inst.ranges().any(|it| it.trip_count(cursor) == Some(0) && !it.count.parallel) {
                return Some(entry);
            }
            for (position, &first) in entry.iter().enumerate() {
                if next[position] == params[position] || self.replaced.get(next[position]) == first
                {
                    self.replaced.insert(params[position], first);
                    self.replaced.insert(inst.results[position], first);
                }
            }
        }
        inst.op.regions().into_iter().for_each(|region| self.region(cursor, region));
        None
    }
}

/// The values that `arms` could yield, and that are out of scope after them.
fn defined_in(function: &Function, arms: [Region; 2]) -> FxHashSet<Value> {
    let insts = arms.iter().flat_map(|&arm| &function[arm].insts);
    insts.flat_map(|&inst| &function[inst].results).copied().collect()
}
