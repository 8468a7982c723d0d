//! Finds the structs, helpers and tables that a kernel uses, and prints the file.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::expression::{aggregate, literal};
use super::names::{Names, spelled};
use super::statement::print_function;
use super::text::{Listing, joined};
use crate::{
    Callee, Def, Function, Kernel, KernelOptions, Name, Op, Span, StructType, Table, Type,
};

/// What a kernel uses, in order of first use.
#[derive(Default)]
pub(super) struct Items {
    structs: Vec<Arc<StructType>>,
    seen_structs: FxHashSet<Name>,
    helpers: Vec<Callee>,
    tables: Vec<Arc<Table>>,
    pub(super) helper_names: FxHashMap<Callee, Name>,
    pub(super) table_names: FxHashMap<*const Table, Name>,
    names: Names,
}

pub(super) fn print(kernel: &Kernel) -> Listing {
    let function = &kernel.function;
    let mut items = Items::default();
    // The kernel and its parameters keep their names, so everything else gives way to them.
    items.names.reserve(function.name.clone());
    function.params().iter().for_each(|&param| items.names.reserve(function.origin_name(param)));
    items.collect(function);
    let outer = items.helper_names.values().chain(items.table_names.values());
    let locals = Names::within(outer.cloned().collect());

    let mut out = Listing::default();
    for layout in &items.structs {
        out.separate();
        out.push(0, format_args!("struct {} {{", layout.name()), Span::NONE);
        layout.fields().iter().for_each(|field| {
            out.push(1, format_args!("{}: {},", spelled(&field.name), field.ty), Span::NONE)
        });
        out.push(0, "}", Span::NONE);
    }
    out.separate();
    out.push(0, attribute(kernel.options), function.span);
    print_function(function, &function.name, &items, locals.clone(), &mut out);
    for helper in &items.helpers {
        out.separate();
        print_function(&helper.0, &items.helper_names[helper], &items, locals.clone(), &mut out);
    }
    for table in &items.tables {
        out.separate();
        print_table(table, &items.table_names[&Arc::as_ptr(table)], &mut out);
    }
    out
}

impl Items {
    fn collect(&mut self, function: &Function) {
        function.params().iter().for_each(|&param| self.collect_type(function.ty(param)));
        for inst in function.insts() {
            inst.results.iter().for_each(|&result| self.collect_type(function.ty(result)));
            if let Op::Call(callee) = &inst.op
                && !self.helper_names.contains_key(callee)
            {
                self.helper_names.insert(callee.clone(), self.names.item(&callee.0.name));
                self.helpers.push(callee.clone());
                self.collect(&callee.0);
            }
        }
        for value in function.uses() {
            if let Def::Table(table) = function.def(value)
                && !self.table_names.contains_key(&Arc::as_ptr(table))
            {
                self.table_names.insert(Arc::as_ptr(table), self.names.item(&table.name));
                self.tables.push(table.clone());
                self.collect_type(&table.ty);
            }
        }
    }

    fn collect_type(&mut self, ty: &Type) {
        match ty {
            Type::Array(inner, _)
            | Type::Slice(inner)
            | Type::View(_, inner)
            | Type::Buffer(_, _, inner) => self.collect_type(inner),
            Type::Struct(layout) if self.seen_structs.insert(layout.name().clone()) => {
                layout.fields().iter().for_each(|field| self.collect_type(&field.ty));
                self.structs.push(layout.clone());
            }
            _ => {}
        }
    }
}

fn attribute(options: KernelOptions) -> String {
    let group = options.group.map(|sizes| {
        let rank = sizes.iter().rposition(|&size| size != 1).unwrap_or(0) + 1;
        format!("group = [{}]", joined(&sizes[..rank]))
    });
    let options = joined(group.into_iter().chain(options.fast_math.then(|| "fast_math".into())));
    if options.is_empty() { "#[kernel]".into() } else { format!("#[kernel({options})]") }
}

fn print_table(table: &Table, name: &str, out: &mut Listing) {
    const WIDTH: usize = 96;
    let start = format!("const {}: {} = ", spelled(name), table.ty);
    if table.ty.element().is_none() {
        return out.push(0, format_args!("{start}{};", data(table, &table.ty, 0)), Span::NONE);
    }
    out.push(0, format_args!("{start}["), Span::NONE);
    let mut line = String::new();
    for element in table.ty.members().map(|(ty, offset)| data(table, &ty, offset)) {
        if !line.is_empty() && line.len() + element.len() >= WIDTH {
            out.push(1, std::mem::take(&mut line).trim_end(), Span::NONE);
        }
        line += &format!("{element}, ");
    }
    out.push(1, line.trim_end(), Span::NONE);
    out.push(0, "];", Span::NONE);
}

fn data(table: &Table, ty: &Type, base: u64) -> String {
    match ty {
        &Type::Scalar(scalar) => match table.read(scalar, base) {
            constant if constant.is_spellable() => literal(constant),
            nan => format!("{scalar}::from_bits({:#x})", nan.bits()),
        },
        _ => {
            aggregate(ty, ty.members().map(|(member, offset)| data(table, &member, base + offset)))
        }
    }
}
