//! Register promotion: keeps a private array in values, not in memory, if every index into it is a
//! constant.
//!
//! ```text
//! let mut sums = [0.0; 2];                       let (mut sums_0, mut sums_1) = (0.0, 0.0);
//! for i in 0..n { sums[1] += v[i]; }      ──►    for i in 0..n { sums_1 += v[i]; }
//! ```
//!
//! This is also where the variable behind a proxy or a reference becomes plain values again.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    Access, Diagnostic, Function, InstData, MemoryAccess, Op, Step, Type, Value, Values, limits,
    rewrite, ssa,
};

use super::{fragments, tidy};

/// No device has registers for more scalars than this.
const MOST_SCALARS: usize = 256;

pub(crate) fn run(function: &mut Function) -> Result<(), Diagnostic> {
    let mut arrays = promotable(function);
    if !arrays.is_empty() {
        let mut variables: FxHashMap<(Value, Members), Value> = FxHashMap::default();
        rewrite(function, |cursor, inst| {
            let data = cursor[inst].clone();
            if let Some(scalars) = data.results.first().and_then(|array| arrays.remove(array)) {
                for (members, (ty, name)) in scalars {
                    let variable = cursor.value(Op::Private(ty), &[]);
                    cursor.suggest_name(variable, Some(name.into()));
                    variables.insert((data.results[0], members), variable);
                }
                return Some(Values::new());
            }
            let access = data.as_access()?;
            let variable = *variables.get(&(access.base, scalar(cursor, &data)?.0))?;
            let Some(stored) = access.stored else {
                return Some([cursor.load(Access::default(), variable, &[])][..].into());
            };
            cursor.store(Access::default(), variable, &[], stored);
            Some(Values::new())
        });
        ssa::promote(function, variables.into_values().collect::<FxHashSet<_>>());
        tidy(function);
    }
    fragments::judge_arrays(function)?;
    check_size(function)
}

/// The element, field or lane taken at each step.
type Members = Vec<u32>;

/// The arrays to split, each with the type and name of every scalar that is used.
fn promotable(function: &Function) -> FxHashMap<Value, BTreeMap<Members, (Type, String)>> {
    let mut arrays = FxHashMap::default();
    for inst in function.insts() {
        if let Op::Private(_) = inst.op {
            arrays.insert(inst.results[0], BTreeMap::new());
        } else if let Some(origin) = inst.base()
            && let Some(scalars) = arrays.get_mut(&origin)
        {
            match scalar(function, inst).filter(|_| scalars.len() <= MOST_SCALARS) {
                Some((members, ty, name)) => _ = scalars.insert(members, (ty, name)),
                None => _ = arrays.remove(&origin),
            }
        }
    }
    arrays
}

/// The scalar that a load or a store reaches, if that is fixed, with its type and a name.
fn scalar(function: &Function, inst: &InstData) -> Option<(Members, Type, String)> {
    let MemoryAccess { access, base: origin, indices, .. } = inst.as_load().or(inst.as_store())?;
    let (mut ty, mut name) =
        (access.lens.target(function.ty(origin))?, function.origin_name(origin).to_string());
    let (mut members, mut indices) = (Members::new(), indices.iter());
    for &step in &access.path {
        let member = match step {
            Step::Field(field) => field,
            Step::Index => function.as_int(*indices.next()?)?.try_into().ok()?,
        };
        name = format!(
            "{name}_{}",
            ty.member_name(member).map_or_else(|| member.to_string(), Into::into)
        );
        ty = ty.member(member)?.0;
        members.push(member);
    }
    Some((members, ty, name))
}

fn check_size(function: &Function) -> Result<(), Diagnostic> {
    let mut bytes: u64 = 0;
    for inst in function.insts() {
        if let Op::Private(ty) = &inst.op {
            bytes = bytes.saturating_add(ty.size());
        }
        if bytes > limits::PRIVATE_BYTES {
            let message = format!(
                "the private arrays of a work-item pass the limit of {} bytes",
                limits::PRIVATE_BYTES
            );
            return Err(Diagnostic::new(inst.span, message)
                .with_help("give each work-item a row of a buffer"));
        }
    }
    Ok(())
}
