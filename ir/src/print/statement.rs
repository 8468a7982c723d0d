//! Prints a function's signature, its regions and its control flow.

use cranelift_entity::SecondaryMap;

use super::items::Items;
use super::names::{Names, spelled};
use super::text::{Listing, joined, tuple};
use crate::{Builtin, Count, Function, InstData, Name, Op, Region, Span, Type, Value};

pub(super) struct Printer<'a> {
    pub(super) function: &'a Function,
    pub(super) items: &'a Items,
    /// The name of each value defined so far.
    pub(super) spelled: SecondaryMap<Value, Option<Name>>,
    /// The name of the function's context.
    pub(super) context: Name,
    names: Names,
    out: &'a mut Listing,
    depth: usize,
}

pub(super) fn print_function(
    function: &Function,
    name: &str,
    items: &Items,
    names: Names,
    out: &mut Listing,
) {
    let mut printer = Printer {
        function,
        items,
        spelled: SecondaryMap::new(),
        context: "kc".into(),
        names,
        out,
        depth: 0,
    };
    let params = joined(
        function
            .params()
            .iter()
            .map(|&param| format!("{}: {}", printer.define(param), function.ty(param))),
    );
    if let Some(&context) =
        function.params().iter().find(|&&param| *function.ty(param) == Type::Context)
    {
        printer.context = printer.operand(context).into();
    }
    let results = if function.results.is_empty() {
        String::new()
    } else {
        format!(" -> {}", tuple(function.results.iter()))
    };
    printer.line(format!("fn {}({params}){results} {{", spelled(name)), function.span);
    printer.block(function.body(), function.span);
    printer.line("}", Span::NONE);
}

impl Printer<'_> {
    fn line(&mut self, text: impl std::fmt::Display, span: Span) {
        self.out.push(self.depth, text, span);
    }

    fn define(&mut self, value: Value) -> Name {
        let function = self.function;
        let hint = function.name(value).cloned().or_else(|| match function.producer(value)?.op {
            Op::Context(Builtin::Item, axis) => Some(axis.name().into()),
            Op::Context(builtin, axis) => Some(format!("{builtin}{axis}").into()),
            Op::Lane => Some("lane".into()),
            Op::Subgroup => Some("subgroup".into()),
            _ => None,
        });
        let name = Name::from(spelled(&self.names.fresh(hint.as_ref())));
        self.spelled[value] = Some(name.clone());
        name
    }

    /// `let (a, b) = `, or nothing if there are no results.
    fn binding(&mut self, results: &[Value]) -> String {
        if results.is_empty() {
            String::new()
        } else {
            format!("let {} = ", tuple(results.iter().map(|&result| self.define(result))))
        }
    }

    fn operands(&self, values: &[Value]) -> String {
        tuple(values.iter().map(|&value| self.operand(value)))
    }

    fn indented(&mut self, print: impl FnOnce(&mut Self)) {
        self.depth += 1;
        print(self);
        self.depth -= 1;
    }

    /// A region whose yields are its last expression.
    fn block(&mut self, region: Region, span: Span) {
        self.indented(|printer| {
            printer.insts(region);
            let yields = &printer.function[region].yields;
            if !yields.is_empty() {
                printer.line(printer.operands(yields), span);
            }
        });
    }

    fn insts(&mut self, region: Region) {
        let function = self.function;
        function[region].insts.iter().for_each(|&inst| self.inst(&function[inst]));
    }

    fn inst(&mut self, inst: &InstData) {
        let (function, span) = (self.function, inst.span);
        match inst.op {
            Op::If { then, otherwise } => {
                let binding = self.binding(&inst.results);
                self.line(format!("{binding}if {} {{", self.operand(inst.operands[0])), span);
                self.block(then, span);
                if !(inst.results.is_empty() && function[otherwise].insts.is_empty()) {
                    self.line("} else {", span);
                    self.block(otherwise, span);
                }
                self.line(if binding.is_empty() { "}" } else { "};" }, span);
            }
            Op::For { count, body } => self.counted(inst, count, body),
            Op::While { header, body } => {
                let carried = &function[header].params;
                self.declare(carried, &inst.operands, inst);
                self.line("loop {", span);
                self.indented(|printer| {
                    printer.insts(header);
                    printer.line(
                        format!("if {} {{ break; }}", printer.operand(function[header].yields[0])),
                        span,
                    );
                    printer.insts(body);
                    printer.advance(carried, &function[body].yields, span);
                });
                self.line("}", span);
            }
            Op::Parallel { ref counts, body } => {
                self.nest(counts, &inst.operands, &function[body].params, body, span)
            }
            _ => {
                let binding = self.binding(&inst.results);
                self.line(format!("{binding}{};", self.expression(inst)), span);
            }
        }
    }

    fn counted(&mut self, inst: &InstData, count: Count, body: Region) {
        let (data, span) = (&self.function[body], inst.span);
        let (carried, stop) = (&data.params[1..], data.yields[0]);
        self.declare(carried, &inst.operands[3..], inst);
        self.open_for(data.params[0], count, &inst.operands, span);
        self.indented(|printer| {
            printer.insts(body);
            let mut condition = printer.operand(stop);
            if carried.contains(&stop) {
                // The test is on this turn's value, which the assignment below overwrites.
                let copy = printer.names.fresh(Some(&"stop".into()));
                printer.line(format!("let {copy} = {condition};"), span);
                condition = copy.to_string();
            }
            printer.advance(carried, &data.yields[1..], span);
            if printer.function.as_int(stop) != Some(0) {
                printer.line(format!("if {condition} {{ break; }}"), span);
            }
        });
        self.line("}", span);
    }

    fn nest(
        &mut self,
        counts: &[Count],
        bounds: &[Value],
        counters: &[Value],
        body: Region,
        span: Span,
    ) {
        let Some((&count, inner)) = counts.split_first() else { return self.insts(body) };
        self.line("#[parallel]", span);
        self.open_for(counters[0], count, bounds, span);
        self.indented(|printer| printer.nest(inner, &bounds[3..], &counters[1..], body, span));
        self.line("}", span);
    }

    fn open_for(&mut self, counter: Value, count: Count, bounds: &[Value], span: Span) {
        let dots = if count.inclusive { "..=" } else { ".." };
        let range = format!("{}{dots}{}", self.operand(bounds[0]), self.operand(bounds[1]));
        let mut adapters = String::from(if count.reverse { ".rev()" } else { "" });
        if self.function.as_int(bounds[2]) != Some(1) {
            adapters += &format!(".step_by({})", self.operand(bounds[2]));
        }
        let range = if adapters.is_empty() { range } else { format!("({range}){adapters}") };
        let counter = self.define(counter);
        self.line(format!("for {counter} in {range} {{"), span);
    }

    /// One variable stands for a carried value inside the loop and for its result after it.
    fn declare(&mut self, carried: &[Value], entry: &[Value], inst: &InstData) {
        for ((&param, &first), &result) in carried.iter().zip(entry).zip(&inst.results) {
            let (name, ty) = (self.define(param), self.function.ty(param));
            let annotation = if ty.is_reference() { format!(": {ty}") } else { String::new() };
            self.line(format!("let mut {name}{annotation} = {};", self.operand(first)), inst.span);
            self.spelled[result] = Some(name);
        }
    }

    fn advance(&mut self, carried: &[Value], next: &[Value], span: Span) {
        if !carried.is_empty() {
            self.line(format!("{} = {};", self.operands(carried), self.operands(next)), span);
        }
    }
}
