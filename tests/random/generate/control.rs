//! Branches, loops, early exits and helpers.

use trilby_ir::Type;

use super::{Form, Generator, Node, STORE_HASH, Scope, U32, joined};

#[derive(Clone)]
pub(super) struct Loop {
    pub(super) label: String,
    /// What a `break` gives.
    pub(super) value: Option<Type>,
    /// Whether it may hold a barrier, so that a group can leave it only as one.
    pub(super) together: bool,
}

/// A function from the hash and its parameters to a result and the next hash.
#[derive(Clone)]
pub(super) struct Helper {
    node: Node,
    name: String,
    params: Vec<Type>,
    result: Type,
}

#[derive(Clone)]
pub(super) struct Returns {
    ty: Type,
    /// The first variables are the parameters that are views. Only what they show outlives the call.
    views: usize,
}

impl Generator<'_> {
    /// The inside of a block that work-items may enter apart, unless `together`.
    pub(super) fn block(&mut self, together: bool) {
        let outer = std::mem::replace(&mut self.scope.together, together);
        self.scope.depth += 1;
        let count = 1 + self.below(4);
        self.statements(count);
        self.scope.depth -= 1;
        self.scope.together = outer;
    }

    pub(super) fn branch(&mut self) {
        if self.one_in(4) {
            let (subject, [first, second]) = self.match_head(1);
            self.open(format!("match {subject} {{"));
            for pattern in [first, second, "_"] {
                self.open(format!("{pattern} => {{"));
                self.node(|this| this.block(false));
                self.close("}");
            }
            return self.close("}");
        }
        let condition = self.value(&Type::BOOL, 2);
        self.arms(&condition, false);
    }

    pub(super) fn arms(&mut self, condition: &str, together: bool) {
        self.open(format!("if {condition} {{"));
        self.block(together);
        if self.one_in(2) {
            self.node(|this| {
                this.scope.indent -= 1;
                this.open("} else {");
                this.block(together);
            });
        }
        self.close("}");
    }

    pub(super) fn loop_body(&mut self, this_loop: Loop) {
        let together = this_loop.together;
        let outer = std::mem::replace(&mut self.scope.together, together);
        self.scope.loops.push(this_loop);
        if self.one_in(3) && !self.plan.is_affine {
            self.node(Self::move_views);
        }
        self.block(together);
        if self.one_in(3) {
            self.node(Self::exit);
        }
        self.scope.loops.pop();
        self.scope.together = outer;
    }

    pub(super) fn repeat(&mut self) {
        let (label, counter) = (self.fresh("'l"), self.fresh("i"));
        let (outer, mut value) = (self.scope.variables.len(), None);
        let result = self.fresh("a");
        match self.below(5) {
            0 => {
                let (iterations, condition) = (self.iterations(), self.rare_condition());
                self.line(format!("let mut {counter} = 0i32;"));
                self.open(format!("{label}: while {counter} < {iterations} && !({condition}) {{"));
                self.line(format!("{counter} += 1;"));
                self.declare(&counter, &Type::I32, false);
            }
            1 => {
                let (ty, iterations) = (self.palette_type(), self.iterations());
                self.line(format!("let mut {counter} = 0i32;"));
                self.open(format!("let {result}: {ty} = {label}: loop {{"));
                self.line(format!("{counter} += 1;"));
                self.declare(&counter, &Type::I32, false);
                let exit =
                    format!("if {counter} > {iterations} {{ break {}; }}", self.value(&ty, 1));
                self.line(exit);
                value = Some(ty);
            }
            _ => {
                let ty = if self.one_in(2) { Type::I32 } else { self.int_type() };
                let range = self.range(&ty);
                self.open(format!("{label}: for {counter} in {range} {{"));
                self.declare(&counter, &ty, false);
                self.node(|this| this.hash(&counter, ty.as_scalar().expect("it is an integer")));
            }
        }
        self.loop_body(Loop { label, value: value.clone(), together: false });
        self.scope.variables.truncate(outer);
        self.close(if value.is_some() { "};" } else { "}" });
        value.inspect(|ty| self.declare(&result, ty, false));
    }

    /// An `i32` that nothing assigns: a loop's counter, or the work-item's position.
    pub(super) fn counter(&mut self) -> String {
        let fixed =
            self.scope.variables.iter().filter(|found| !found.assignable && found.ty == Type::I32);
        self.elect(fixed.map(|found| (found.node, found.name.clone())).collect())
            .unwrap_or("0".into())
    }

    /// An `i32` from 0 to 4.
    fn iterations(&mut self) -> String {
        match self.below(4) {
            0 if self.in_kernel() => self.uniform(),
            1 => format!("{}i32", 1 + self.below(4)),
            _ if self.plan.is_affine => format!("{}.clamp(0, 4)", self.value(&Type::I32, 1)),
            _ => format!("(({} ^ h as i32) & 3)", self.value(&Type::I32, 1)),
        }
    }

    fn range(&mut self, ty: &Type) -> String {
        let (dots, iterations) = (self.pick(&["..", "..", "..="]), self.iterations());
        let range = if self.one_in(2) {
            format!("0{ty}{dots}{iterations} as {ty}")
        } else {
            let start = self.value(ty, 0);
            format!("{start}{dots}{start}.saturating_add({iterations} as {ty})")
        };
        match self.below(8) {
            0 => format!("({range}).rev()"),
            1 => format!("({range}).step_by(2)"),
            2 => format!("({range}).rev().step_by({} % 2 + 1)", self.value(&U32, 0)),
            3 => format!("({range}).step_by(h % 3 + 1).rev()"),
            _ => range,
        }
    }

    /// A `break`, a `continue` or a `return`, under a condition.
    pub(super) fn exit(&mut self) {
        let together = self.scope.together;
        let loops = self.scope.loops.iter().rev();
        let open: Vec<_> = loops.take_while(|outer| together || !outer.together).cloned().collect();
        let returns = match self.plan.form {
            _ if !self.in_kernel() => true,
            Form::Plain => true,
            Form::Groups => together,
            Form::Loops => self.scope.loops.is_empty(),
        };
        if open.is_empty() && !returns {
            return;
        }
        let condition =
            if together { format!("{} == 3", self.uniform()) } else { self.rare_condition() };
        self.open(format!("if {condition} {{"));
        self.node(|this| this.line("h += 1;"));
        let exit = if open.is_empty() || (returns && self.one_in(4)) {
            self.leave()
        } else {
            match self.pick(&open) {
                Loop { label, .. } if self.one_in(2) => format!("continue {label};"),
                Loop { label, value: Some(ty), .. } => {
                    format!("break {label} {};", self.value(&ty, 1))
                }
                Loop { label, .. } => format!("break {label};"),
            }
        };
        self.line(exit);
        self.close("}");
    }

    fn leave(&mut self) -> String {
        match self.plan.form {
            _ if !self.in_kernel() => format!("return {};", self.result()),
            Form::Loops => format!("{STORE_HASH} continue;"),
            _ => format!("{STORE_HASH} return;"),
        }
    }

    /// What the helper in hand gives back.
    fn result(&mut self) -> String {
        let Returns { ty, views } = self.scope.helper.clone().expect("this is a helper");
        let value = self.operand(&ty, views).expect("a parameter has the type of a returned view");
        format!("({value}, h)")
    }

    fn operand(&mut self, ty: &Type, limit: usize) -> Option<String> {
        if ty.is_data() { Some(self.value(ty, 1)) } else { self.view(ty, limit, 1) }
    }

    pub(super) fn call(&mut self) {
        let known = self.helpers.iter().map(|helper| (helper.node, helper.clone())).collect();
        let known = self.elect(known).filter(|_| self.scope.depth < 2 && self.one_in(2));
        let Helper { name, params, result, .. } = known.unwrap_or_else(|| self.helper());
        let arguments: Option<Vec<_>> =
            params.iter().map(|ty| self.operand(ty, usize::MAX)).collect();
        if let Some(arguments) = arguments {
            let pair = self.fresh("pair");
            self.line(format!("let {pair} = {name}(h, {});", joined(arguments)));
            self.line(format!("h = {pair}.1;"));
            self.define(&result, &format!("{pair}.0"));
        }
    }

    fn helper(&mut self) -> Helper {
        let (node, name) = (self.next_node(), self.fresh("helper"));
        let count = 1 + self.below(3);
        let mut params: Vec<_> = (0..count)
            .map(|_| if self.one_in(2) { self.view_type() } else { self.data_type() })
            .collect();
        let result = if self.one_in(2) { params[0].clone() } else { self.data_type() };
        if result.is_reference() {
            params.insert(0, result.clone());
        }
        let views = params.iter().filter(|ty| ty.is_reference()).count();
        let helper = Some(Returns { ty: result.clone(), views });
        let inner = Scope { indent: 1, depth: self.scope.depth + 1, helper, ..Scope::default() };
        let outer = std::mem::replace(&mut self.scope, inner);
        let mut declared = Vec::new();
        for ty in &params {
            let param = self.fresh("p");
            self.declare(&param, ty, false);
            declared.push(format!("{param}: {ty}"));
        }
        self.scope.variables.sort_by_key(|variable| variable.ty.is_data());
        self.declare("h", &U32, false);
        self.statements_then(2 + count, |this| {
            let result = this.result();
            this.line(result);
        });
        let body = std::mem::replace(&mut self.scope, outer).lines.join("\n");
        let signature = format!("fn {name}(mut h: u32, {}) -> ({result}, u32)", joined(declared));
        self.items.insert(name.clone(), format!("{signature} {{\n{body}\n}}"));
        self.helpers.push(Helper { node, name, params, result });
        self.helpers[self.helpers.len() - 1].clone()
    }
}
