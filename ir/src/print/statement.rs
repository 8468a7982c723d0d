//! Prints a function's signature, its regions and its control flow.

use cranelift_entity::SecondaryMap;

use super::items::Items;
use super::names::{Names, spelled};
use super::text::{Listing, joined, tuple};
use crate::{
    Branch, Builtin, Carried, Control, ForLoop, Function, InstData, LoopRange, Name, Op, Region,
    Span, Type, Value, WhileLoop,
};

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
        match function.as_control(inst) {
            Some(Control::If(Branch { condition, then, otherwise })) => {
                let binding = self.binding(&inst.results);
                self.line(format!("{binding}if {} {{", self.operand(condition)), span);
                self.block(then, span);
                if !(inst.results.is_empty() && function[otherwise].insts.is_empty()) {
                    self.line("} else {", span);
                    self.block(otherwise, span);
                }
                self.line(if binding.is_empty() { "}" } else { "};" }, span);
            }
            Some(Control::For(counted)) => self.counted(&counted, span),
            Some(Control::While(WhileLoop { header, body, stop, carried })) => {
                self.declare(&carried, span);
                self.line("loop {", span);
                self.indented(|printer| {
                    printer.insts(header);
                    printer.line(format!("if {} {{ break; }}", printer.operand(stop)), span);
                    printer.insts(body);
                    printer.advance(&carried, span);
                });
                self.line("}", span);
            }
            Some(Control::Parallel(nest)) => self.nest(&nest.loops, nest.body, span),
            None => {
                let binding = self.binding(&inst.results);
                self.line(format!("{binding}{};", self.expression(inst)), span);
            }
        }
    }

    fn counted(&mut self, counted: &ForLoop, span: Span) {
        let &ForLoop { range, counter, body, stop, ref carried } = counted;
        self.declare(carried, span);
        if range.count.parallel {
            self.line("#[parallel]", span);
        }
        self.open_for(range, counter, span);
        self.indented(|printer| {
            printer.insts(body);
            let mut condition = printer.operand(stop);
            if carried.params.contains(&stop) {
                // The test is on this iteration's value, which the assignment below overwrites.
                let copy = printer.names.fresh(Some(&"stop".into()));
                printer.line(format!("let {copy} = {condition};"), span);
                condition = copy.to_string();
            }
            printer.advance(carried, span);
            if counted.may_stop_early(printer.function) {
                printer.line(format!("if {condition} {{ break; }}"), span);
            }
        });
        self.line("}", span);
    }

    fn nest(&mut self, loops: &[(LoopRange, Value)], body: Region, span: Span) {
        let Some((&(range, counter), inner)) = loops.split_first() else { return self.insts(body) };
        self.line("#[parallel]", span);
        self.open_for(range, counter, span);
        self.indented(|printer| printer.nest(inner, body, span));
        self.line("}", span);
    }

    fn open_for(&mut self, range: LoopRange, counter: Value, span: Span) {
        let LoopRange { count, start, end, step } = range;
        let dots = if count.inclusive { "..=" } else { ".." };
        let range = format!("{}{dots}{}", self.operand(start), self.operand(end));
        let mut adapters = String::from(if count.reverse { ".rev()" } else { "" });
        if self.function.as_int(step) != Some(1) {
            adapters += &format!(".step_by({})", self.operand(step));
        }
        let range = if adapters.is_empty() { range } else { format!("({range}){adapters}") };
        let counter = self.define(counter);
        self.line(format!("for {counter} in {range} {{"), span);
    }

    /// One variable stands for a carried value inside the loop and for its result after it.
    fn declare(&mut self, carried: &Carried, span: Span) {
        for ((&param, &first), &result) in
            carried.params.iter().zip(&carried.entry).zip(&carried.results)
        {
            let (name, ty) = (self.define(param), self.function.ty(param));
            let annotation = if ty.is_reference() { format!(": {ty}") } else { String::new() };
            self.line(format!("let mut {name}{annotation} = {};", self.operand(first)), span);
            self.spelled[result] = Some(name);
        }
    }

    fn advance(&mut self, Carried { params, next, .. }: &Carried, span: Span) {
        if !params.is_empty() {
            self.line(format!("{} = {};", self.operands(params), self.operands(next)), span);
        }
    }
}
