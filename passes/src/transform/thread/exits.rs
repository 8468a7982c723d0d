//! Where one arm of a branch only ends a loop, makes the condition of the branch the test of the loop.
//!
//! ```text
//! loop {                                                  loop {
//!     if stop { break; }                                      if !c { break; }
//!     stop = if c { work(); stop } else { true };   ──►       work();
//! }                                                       }
//! ```
//!
//! The branch stands last in the loop's header, or, as here, last in the body of a loop that tests a flag.
//! Either way it then opens the body, with a constant condition for `fold` to find.

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use trilby_ir::{Cursor, Function, Inst, Op, Region, UnaryOp, Value, WhileLoop};

use super::arm::Arm;
use crate::analysis::cost::speculation;
use crate::transform::tidy;

pub(super) fn thread(function: &mut Function) {
    let is_while = |&inst: &Inst| matches!(function[inst].op, Op::While { .. });
    let loops: Vec<Inst> = function.walk(function.body()).filter(is_while).collect();
    if loops.is_empty() {
        return;
    }
    let mut used = EntitySet::new();
    function.uses().for_each(|value| _ = used.insert(value));
    let mut has_changed = false;
    for inst in loops {
        let whole = function.as_while(&function[inst]).expect("it is one");
        if let Some(exit) = in_header(function, &whole).or_else(|| by_flag(function, &whole, &used))
        {
            exit.make_test(function, inst, &whole);
            has_changed = true;
        }
    }
    if has_changed {
        tidy(function);
    }
}

/// A branch that decides whether a loop goes on.
struct Exit {
    /// How many operations of an iteration come before it, counting from the start of the header.
    position: usize,
    /// The arm that ends the loop, and does nothing else.
    leaving: Arm,
    staying: Arm,
}

impl Exit {
    /// The branch after which `region` has no effects, if `stop` holds after an arm that has none either.
    fn find(function: &Function, region: Region, stop: Value) -> Option<Exit> {
        let is_harmless = |&inst: &Inst| speculation(function, &function[inst]).is_some();
        let position = function[region].insts.iter().rposition(|inst| !is_harmless(inst))?;
        let [a, b] = Arm::both(function, function[region].insts[position])?;
        let (leaving, staying) = [(a, b), (b, a)].into_iter().find(|(arm, _)| {
            arm.decides(function, stop) == Some(true)
                && function[arm.region].insts.iter().all(is_harmless)
        })?;
        Some(Exit { position, leaving, staying })
    }

    fn make_test(self, function: &mut Function, inst: Inst, whole: &WhileLoop) {
        let mut iteration = std::mem::take(&mut function[whole.header].insts);
        iteration.append(&mut function[whole.body].insts);
        let branch = iteration[self.position];
        function[whole.body].insts = iteration.split_off(self.position);
        function[whole.header].insts = iteration;

        let stays = function.constant(self.staying.truth);
        let condition = std::mem::replace(&mut function[branch].operands[0], stays);
        let stop = Cursor::new(function).within(whole.header, |cursor| {
            cursor.span = cursor[branch].span;
            if self.leaving.truth { condition } else { cursor.unary(UnaryOp::Not, condition) }
        });
        function.set_stop(inst, stop);
    }
}

fn in_header(function: &Function, whole: &WhileLoop) -> Option<Exit> {
    let exit = Exit::find(function, whole.header, whole.stop)?;
    (exit.staying.decides(function, whole.stop) == Some(false)).then_some(exit)
}

/// The branch that alone sets the flag which the loop tests, if the last iteration leaves nothing that is `used`.
fn by_flag(function: &Function, whole: &WhileLoop, used: &EntitySet<Value>) -> Option<Exit> {
    let &WhileLoop { header, body, stop, ref carried } = whole;
    let flag = carried.params.iter().position(|&param| param == stop)?;
    (function[header].insts.is_empty() && function.as_int(carried.entry[flag]) == Some(0))
        .then_some(())?;
    let exit = Exit::find(function, body, carried.next[flag])?;
    let is_only_exit = exit.staying.resolve(function, carried.next[flag]) == stop
        || exit.staying.decides(function, carried.next[flag]) == Some(false);
    let last: FxHashMap<Value, Value> = exit.leaving.outputs(function).collect();
    let keeps_results = carried.next.iter().enumerate().all(|(at, next)| {
        !used.contains(carried.results[at]) || *last.get(next).unwrap_or(next) == carried.params[at]
    });
    // An array that a header stores to cannot be kept in registers.
    let branch = function[body].insts[exit.position];
    let before = function.walk(body).take_while(|&inst| inst != branch);
    let mut stores = before.filter_map(|inst| function[inst].as_store());
    (is_only_exit && keeps_results && !stores.any(|store| function.is_private(store.base)))
        .then_some(exit)
}
