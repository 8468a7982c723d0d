//! If-conversion: turns a branch whose arms are short and harmless into `select`s.
//!
//! ```text
//! let y = if c { x + 1 } else { 0 };   ──►   let y = c.select(x + 1, 0);
//! ```
//!
//! Both arms then run, which costs less than a divergent branch. Most `&&` and `||` become `&` and
//! `|` here.

use trilby_ir::{
    Branch, Constant, Cursor, Function, Inst, Op, Region, Substitution, Type, Values, rewrite,
};

use super::tidy;
use crate::analysis::cost;

/// The most that both arms may cost together, in simple operations.
const CHEAP: u32 = 12;

pub(crate) fn run(function: &mut Function) {
    let body = function.body();
    convert(&mut Cursor::new(function), body, &mut Substitution::default());
    tidy(function);
    settle(function);
}

/// Makes zeros of the unspecified values that no select has dropped. Later passes prove facts about
/// values, which must then stay what they are.
fn settle(function: &mut Function) {
    let mut has_changed = false;
    rewrite(function, |cursor, inst| {
        let Op::Unspecified(Type::Scalar(ty)) = cursor[inst].op else { return None };
        has_changed = true;
        Some([cursor.constant(Constant::zero(ty))][..].into())
    });
    if has_changed {
        tidy(function);
    }
}

fn convert(cursor: &mut Cursor, region: Region, replaced: &mut Substitution) {
    cursor.within(region, |cursor| {
        for inst in cursor.take_insts() {
            replaced.apply(&mut cursor[inst].operands);
            cursor[inst]
                .op
                .regions()
                .into_iter()
                .for_each(|inner| convert(cursor, inner, replaced));
            match flatten(cursor, inst) {
                Some(values) => {
                    let results = cursor[inst].results.clone();
                    replaced.replace(cursor, &results, &values);
                }
                None => cursor.keep(inst),
            }
        }
        replaced.apply(&mut cursor[region].yields);
    });
}

fn flatten(cursor: &mut Cursor, inst: Inst) -> Option<Values> {
    let Branch { condition, then, otherwise } = cursor[inst].as_branch()?;
    let arms = [&cursor[then].insts[..], &cursor[otherwise].insts].concat();
    let cost: u32 =
        arms.iter().map(|&inst| cost::speculation(cursor, &cursor[inst])).sum::<Option<_>>()?;
    if cost > CHEAP
        || cursor[inst].results.iter().any(|&result| cursor.ty(result).as_scalar().is_none())
    {
        return None;
    }
    arms.into_iter().for_each(|inst| cursor.keep(inst));
    cursor.span = cursor[inst].span;

    let yields = cursor[then].yields.clone().into_iter().zip(cursor[otherwise].yields.clone());
    Some(yields.map(|(a, b)| cursor.select(condition, a, b)).collect())
}
