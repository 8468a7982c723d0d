//! Exchanges, in branches and loops that each subgroup of a group takes on its own.

use trilby_ir::subgroup::Exchange;
use trilby_ir::{Scalar, Type};

use super::Generator;

/// How deep those branches and loops nest.
const DEPTH: usize = 2;

impl Generator<'_> {
    /// A statement for a place that each subgroup reaches as one, `depth` levels after they parted.
    pub(super) fn in_subgroups(&mut self, depth: usize) {
        match self.below(5) {
            0 if depth < DEPTH => {
                let number = self.of_subgroup();
                self.open(format!("if {number} < 2 {{"));
                self.apart(depth);
                self.scope.indent -= 1;
                self.open("} else {");
                self.apart(depth);
                self.close("}");
            }
            1 | 2 if depth < DEPTH => self.subgroup_loop(depth),
            _ => self.exchange(),
        }
    }

    fn subgroup_loop(&mut self, depth: usize) {
        let (counter, iterations) = (self.fresh("i"), self.of_subgroup());
        if self.one_in(2) {
            self.open(format!("for {counter} in 0..{iterations} {{"));
        } else {
            self.line(format!("let mut {counter} = 0i32;"));
            self.open(format!("while {counter} < {iterations} {{"));
            self.line(format!("{counter} += 1;"));
        }
        if self.one_in(2) {
            let (number, exit) = (self.of_subgroup(), self.pick(&["break", "continue"]));
            self.line(format!("if {number} == {counter} {{ h += 1; {exit}; }}"));
        }
        self.apart(depth);
        self.close("}");
    }

    /// The inside of a block that only some subgroups enter.
    fn apart(&mut self, depth: usize) {
        let outer = std::mem::replace(&mut self.scope.together, false);
        self.scope.depth += 1;
        let count = self.below(3);
        self.statements_then(count, |this| _ = this.node(|this| this.in_subgroups(depth + 1)));
        self.scope.depth -= 1;
        self.scope.together = outer;
    }

    /// A number from 0 to 3 that the lanes of a subgroup share.
    fn of_subgroup(&mut self) -> String {
        match self.below(3) {
            0 => "((kc.subgroup_broadcast(h, 9) >> 30) as i32)".into(),
            1 => "((kc.subgroup_ballot(h > 0x7FFFFFFF) & 3) as i32)".into(),
            _ => format!("(kc.subgroup + {} & 3)", self.uniform()),
        }
    }

    fn exchange(&mut self) {
        let exchange = self.pick(Exchange::ALL);
        let taken = match exchange {
            Exchange::Ballot => Scalar::Bool,
            _ if exchange.names_a_lane() => self.scalar_type(|_| true),
            _ => self.scalar_type(Scalar::is_arithmetic),
        };
        let lane = match exchange {
            Exchange::Broadcast => format!(", {} * 11", self.of_subgroup()),
            Exchange::Shuffle => format!(", {}", self.value(&Type::I32, 1)),
            _ => String::new(),
        };
        let ty = exchange.result(taken).expect("it takes this type");
        let call = format!("kc.{exchange}({}{lane})", self.value(&taken.into(), 2));
        let value = if ty.is_real() { self.tamed(ty, &call) } else { call };
        let name = self.fresh("e");
        self.line(format!("let {name}: {ty} = {value};"));
        self.hash(&name, ty);
        self.declare(&name, &ty.into(), false);
    }
}
