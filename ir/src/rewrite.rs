//! Rewrites a function in place, one instruction at a time.

use crate::{Cursor, Function, Inst, Region, Substitution, Values};

/// Shows `visit` each instruction in order, with its operands up to date and the cursor just
/// before it.
///
/// If `visit` gives values, they replace the instruction's results and it is dropped. Otherwise
/// it stays, as `visit` left it, and its regions are visited next. What `visit` emits is not visited.
pub fn rewrite(
    function: &mut Function,
    mut visit: impl FnMut(&mut Cursor, Inst) -> Option<Values>,
) {
    let body = function.body();
    rewrite_region(&mut Cursor::new(function), body, &mut Substitution::default(), &mut visit);
}

fn rewrite_region(
    cursor: &mut Cursor,
    region: Region,
    replaced: &mut Substitution,
    visit: &mut dyn FnMut(&mut Cursor, Inst) -> Option<Values>,
) {
    cursor.within(region, |cursor| {
        for inst in cursor.take_insts() {
            replaced.apply(&mut cursor[inst].operands);
            cursor.span = cursor[inst].span;
            if let Some(values) = visit(cursor, inst) {
                let results = cursor[inst].results.clone();
                replaced.replace(cursor, &results, &values);
                continue;
            }
            for inner in cursor[inst].op.regions() {
                rewrite_region(cursor, inner, replaced, visit);
            }
            cursor.keep(inst);
        }
        replaced.apply(&mut cursor[region].yields);
    });
}
