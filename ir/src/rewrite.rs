//! Rewrites a function in place, one instruction at a time.

use crate::{Cursor, Function, Inst, Region, Substitution, Values};

/// Shows `visit` each instruction in order, with its operands up to date and the cursor just
/// before it.
///
/// If `visit` gives values, they replace the instruction's results and it is dropped. Otherwise
/// it stays, as `visit` left it, and its regions are visited next. What `visit` emits is not visited,
/// but it may hold the regions of the instruction that it replaces, or copies of them.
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
            let start = cursor[region].insts.len();
            if let Some(mut values) = visit(cursor, inst) {
                // Its regions have not been visited, and so may still use values that were replaced.
                if !cursor[inst].op.regions().is_empty() {
                    replaced.apply_from(cursor, region, start);
                    replaced.apply(&mut values);
                }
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
