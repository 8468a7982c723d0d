//! Finds the values that a gang must keep in memory while it waits at a barrier.
//!
//! Barriers, and the edges of the branches and loops round them, cut a kernel into *stretches*.
//! A value that is used outside its own stretch is stored once, where it is defined, and loaded
//! in each stretch that uses it.

use cranelift_entity::{EntitySet, SecondaryMap};
use trilby_ir::{Control, Def, Function, Inst, Op, Region, Value, WhileLoop};

/// What to store, and where to load it.
#[derive(Default)]
pub(in crate::cpu) struct Saved {
    pub(in crate::cpu) values: EntitySet<Value>,
    pub(in crate::cpu) before: SecondaryMap<Inst, Vec<Value>>,
    pub(in crate::cpu) at_end: SecondaryMap<Region, Vec<Value>>,
}

impl Saved {
    pub(in crate::cpu) fn of(function: &Function) -> Saved {
        let mut finder = Finder {
            function,
            saved: Saved::default(),
            waits: EntitySet::new(),
            held_in: SecondaryMap::new(),
            stretch: 0,
            named: &[],
        };
        if finder.mark_waits(function.body()) {
            finder.region(function.body(), &[]);
        }
        finder.saved
    }
}

struct Finder<'f> {
    function: &'f Function,
    saved: Saved,
    /// The barriers, and what holds one.
    waits: EntitySet<Inst>,
    /// The last stretch that defined or loaded each value.
    held_in: SecondaryMap<Value, Option<u32>>,
    stretch: u32,
    /// The work-item that a fault names here, if that is not the gang's own.
    named: &'f [Value],
}

impl Finder<'_> {
    fn mark_waits(&mut self, region: Region) -> bool {
        let mut any = false;
        for &inst in &self.function[region].insts {
            let op = &self.function[inst].op;
            let inside = op.regions().iter().filter(|&&inner| self.mark_waits(inner)).count();
            if *op == Op::Barrier || inside > 0 {
                self.waits.insert(inst);
                any = true;
            }
        }
        any
    }

    /// `afterwards` is what the region's owner needs at its end, beside the yields.
    fn region(&mut self, region: Region, afterwards: &[Value]) {
        let (function, outer) = (self.function, self.named);
        self.stretch += 1;
        self.define(&function[region].params);
        for &inst in &function[region].insts {
            let data = &function[inst];
            self.named = if data.op == Op::WorkItem { &data.operands } else { self.named };
            let mut used = [&data.operands[..], self.named].concat();
            if !self.waits.contains(inst) {
                data.op.regions().iter().for_each(|&inner| uses(function, inner, &mut used));
            }
            self.saved.before[inst] = self.load(used);
            if self.waits.contains(inst) {
                self.inner_regions(inst);
                self.stretch += 1;
            }
            self.define(&data.results);
        }
        self.saved.at_end[region] = self.load([&function[region].yields[..], afterwards].concat());
        self.named = outer;
    }

    fn inner_regions(&mut self, inst: Inst) {
        let (function, data) = (self.function, &self.function[inst]);
        match function.as_control(data) {
            Some(Control::For(counted)) => {
                self.region(counted.body, &[counted.counter, counted.range.end])
            }
            Some(Control::While(WhileLoop { header, body, carried, .. })) => {
                self.region(header, &carried.params);
                self.region(body, &[]);
            }
            _ => data.op.regions().iter().for_each(|&arm| self.region(arm, &[])),
        }
    }

    fn define(&mut self, values: &[Value]) {
        for &value in values {
            // Arguments and origins are at hand everywhere.
            let body = self.function.body();
            let is_argument = matches!(*self.function.def(value), Def::Param(of) if of == body);
            if !is_argument && !self.function.is_origin(value) {
                self.held_in[value] = Some(self.stretch);
            }
        }
    }

    /// Those of `used` that this stretch must load.
    fn load(&mut self, mut used: Vec<Value>) -> Vec<Value> {
        used.retain(|&value| {
            let is_stale = self.held_in[value].is_some_and(|held| held != self.stretch);
            if is_stale {
                self.held_in[value] = Some(self.stretch);
                self.saved.values.insert(value);
            }
            is_stale
        });
        used
    }
}

fn uses(function: &Function, region: Region, used: &mut Vec<Value>) {
    for &inst in &function[region].insts {
        used.extend(&function[inst].operands);
        function[inst].op.regions().iter().for_each(|&inner| uses(function, inner, used));
    }
    used.extend(&function[region].yields);
}
