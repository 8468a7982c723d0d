//! Replaces each value of some kind by several plain ones, through branches and loops.
//!
//! A pass says what the parts of a value are, and rewrites the operations that make and use it.
//! The parts are then yielded, carried and named wherever the value was.

use trilby_ir::{
    Cursor, Diagnostic, Function, Inst, InstData, Op, Region, Substitution, Type, Value, Values,
    limits,
};

pub(crate) trait Expansion {
    /// The types of the parts of `value`, where it is a merge, or `None` if it stays whole.
    fn part_types(&self, function: &Function, value: Value) -> Option<Vec<Type>>;

    /// The parts of `value`, as the merge `to` takes them.
    fn parts(&mut self, cursor: &mut Cursor, value: Value, to: Value) -> Values;

    /// Learns that the merge `value` is made of `parts`.
    fn define(&mut self, cursor: &mut Cursor, value: Value, parts: &[Value]);

    /// Rewrites an instruction without regions. Gives what replaces its first results, or `None`
    /// to keep it.
    fn rewrite(&mut self, cursor: &mut Cursor, inst: &InstData) -> Option<Values>;
}

/// Rewrites the rest of the cursor's function, `insts`, and appends it.
pub(crate) fn expand(
    cursor: &mut Cursor,
    insts: Vec<Inst>,
    expansion: &mut impl Expansion,
) -> Result<(), Diagnostic> {
    let limit = size(cursor) + 2 * limits::OPERATIONS;
    Expander { expansion, replaced: Substitution::default(), limit }.insts(cursor, insts)
}

/// Instructions and values together. Most operations count twice that way, but a value that only
/// passes through a loop needs no instruction, and must count too.
fn size(function: &Function) -> usize {
    function.inst_count() + function.value_count()
}

struct Expander<'e, E> {
    expansion: &'e mut E,
    replaced: Substitution,
    limit: usize,
}

impl<E: Expansion> Expander<'_, E> {
    fn insts(&mut self, cursor: &mut Cursor, insts: Vec<Inst>) -> Result<(), Diagnostic> {
        for inst in insts {
            self.replaced.apply(&mut cursor[inst].operands);
            let data = cursor[inst].clone();
            cursor.span = data.span;
            if !data.op.regions().is_empty() {
                self.control(cursor, &data)?;
            } else if let Some(values) = self.expansion.rewrite(cursor, &data) {
                self.replaced.replace(cursor, &data.results, &values);
            } else {
                cursor.keep(inst);
            }
            if size(cursor) > self.limit {
                let message = format!(
                    "with its views and aggregates split, the kernel passes the limit of {} operations",
                    limits::OPERATIONS
                );
                return Err(Diagnostic::new(data.span, message)
                    .with_help("pass a large array as a view, and not by value"));
            }
        }
        Ok(())
    }

    fn control(&mut self, cursor: &mut Cursor, inst: &InstData) -> Result<(), Diagnostic> {
        let regions = inst.op.regions();
        let carried = cursor.as_loop(inst).map(|repeated| repeated.carried.params);
        let mut operands = inst.operands.clone();
        if let Some(params) = &carried {
            operands = self.split(cursor, &operands, params);
            self.split_params(cursor, regions[0]);
        }
        for &region in &regions {
            cursor.within(region, |cursor| {
                let insts = cursor.take_insts();
                self.insts(cursor, insts)?;
                let mut yields = cursor[region].yields.clone();
                self.replaced.apply(&mut yields);
                let is_header = matches!(inst.op, Op::While { header, .. } if header == region);
                let merges =
                    if is_header { &[][..] } else { carried.as_ref().unwrap_or(&inst.results) };
                cursor.span = inst.span;
                cursor[region].yields = self.split(cursor, &yields, merges);
                Ok::<(), Diagnostic>(())
            })?;
        }

        let mut parts = &cursor.emit(inst.op.clone(), &operands)[..];
        for &result in &inst.results {
            let count = self.expansion.part_types(cursor, result).map(|types| types.len());
            let own = parts.split_off(..count.unwrap_or(1)).expect("each part has a result");
            match count {
                Some(_) => self.expansion.define(cursor, result, own),
                None => self.replaced.replace(cursor, &[result], own),
            }
        }
        Ok(())
    }

    /// `values`, of which the last flow into `merges`, with those split.
    fn split(&mut self, cursor: &mut Cursor, values: &[Value], merges: &[Value]) -> Values {
        let (plain, merged) = values.split_at(values.len() - merges.len());
        let mut split = Values::from(plain);
        for (&value, &to) in merged.iter().zip(merges) {
            match self.expansion.part_types(cursor, to) {
                Some(_) => split.extend(self.expansion.parts(cursor, value, to)),
                None => split.push(value),
            }
        }
        split
    }

    fn split_params(&mut self, cursor: &mut Cursor, region: Region) {
        for param in std::mem::take(&mut cursor[region].params) {
            let Some(types) = self.expansion.part_types(cursor, param) else {
                cursor[region].params.push(param);
                continue;
            };
            let parts: Values = types.into_iter().map(|ty| cursor.add_param(region, ty)).collect();
            self.expansion.define(cursor, param, &parts);
        }
    }
}
