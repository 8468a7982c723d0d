//! Turns a kernel into constraints, and finds their least solution.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;
use trilby_ir::{Axis, Builtin, Def, Function, Inst, Op, Region, Type, Value};

use super::lattice::Scope;
use super::lattice::Uniformity::{self, Strided, Uniform, Varying};
use super::rules;

/// The uniformity of every value of a kernel that has no calls or views left.
#[derive(Debug)]
pub struct UniformityInfo {
    values: SecondaryMap<Value, Uniformity>,
    divergent: EntitySet<Inst>,
    guarded: EntitySet<Inst>,
}

impl UniformityInfo {
    /// Analyses `function`.
    pub fn of(function: &Function, scope: Scope) -> UniformityInfo {
        let mut uniformity = UniformityInfo {
            values: SecondaryMap::new(),
            divergent: EntitySet::new(),
            guarded: EntitySet::new(),
        };
        if scope == Scope::Item {
            return uniformity;
        }
        let mut solver = Solver::new(function, scope);
        let everyone = solver.control_node();
        solver.region(function.body(), everyone);
        solver.propagate();

        for value in (0..function.value_count()).map(Value::new) {
            uniformity.values[value] = solver.states[value.index()].unwrap_or(Uniform);
        }
        let varies = |node: Node| solver.states[node] == Some(Varying);
        uniformity.divergent.extend(solver.forks.iter().filter(|f| varies(f.1)).map(|f| f.0));
        let is_guarded = |&&(inst, node): &&(Inst, Node)| {
            !varies(node) && solver.evaluate(inst, false) == Some(Varying)
        };
        uniformity.guarded.extend(solver.ruled.iter().filter(is_guarded).map(|rule| rule.0));
        uniformity
    }

    /// The uniformity of `value`. That of a private array is that of its contents.
    pub fn get(&self, value: Value) -> Uniformity {
        self.values[value]
    }

    /// Whether `value` is the same in all work-items.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.get(value) == Uniformity::Uniform
    }

    /// Whether work-items that enter a branch or a loop together may take different arms, or
    /// different numbers of turns.
    pub fn diverges(&self, inst: Inst) -> bool {
        self.divergent.contains(inst)
    }

    /// Whether what is known of `inst` rests on an assumption. Nothing that another work-item or
    /// the host could see has happened when such an instruction runs.
    pub fn is_guarded(&self, inst: Inst) -> bool {
        self.guarded.contains(inst)
    }
}

/// A value's number, or after those a fact about control, which is uniform or varying.
type Node = usize;

/// What follows from a node.
#[derive(Clone, Copy)]
enum Edge {
    /// The other node may be this one.
    Flow(Node),
    /// The other node is varying unless this one is uniform.
    Taint(Node),
    /// The other node follows from the operands of this instruction, by [`rules`].
    Rule(Inst, Node),
}

struct Solver<'f> {
    function: &'f Function,
    scope: Scope,
    /// The origins that the kernel changes.
    written: EntitySet<Value>,
    /// The instructions that may take a guard.
    restartable: EntitySet<Inst>,
    states: Vec<Option<Uniformity>>,
    edges: Vec<SmallVec<[Edge; 2]>>,
    changed: Vec<Node>,
    /// Each branch and loop, with the node that says whether it diverges.
    forks: Vec<(Inst, Node)>,
    ruled: Vec<(Inst, Node)>,
}

impl<'f> Solver<'f> {
    fn new(function: &'f Function, scope: Scope) -> Solver<'f> {
        let mut solver = Solver {
            function,
            scope,
            written: EntitySet::new(),
            restartable: EntitySet::new(),
            states: vec![None; function.value_count()],
            edges: vec![SmallVec::new(); function.value_count()],
            changed: Vec::new(),
            forks: Vec::new(),
            ruled: Vec::new(),
        };
        let writes = function.insts().filter(|inst| inst.op.writes());
        solver.written.extend(writes.map(|inst| inst.operands[0]));
        if matches!(scope, Scope::GuardedGang(_)) {
            let mut restartable = Vec::new();
            before_any_effect(function, function.body(), &mut restartable);
            solver.restartable.extend(restartable);
        }
        for value in (0..function.value_count()).map(Value::new) {
            match *function.def(value) {
                Def::Constant(_) | Def::Table(_) => solver.raise(value.index(), Uniform),
                Def::Param(region) if region == function.body() => {
                    solver.raise(value.index(), Uniform)
                }
                _ => {}
            }
        }
        solver
    }

    fn control_node(&mut self) -> Node {
        self.states.push(Some(Uniform));
        self.edges.push(SmallVec::new());
        self.states.len() - 1
    }

    fn flow(&mut self, from: &[Value], to: &[Value]) {
        for (from, to) in from.iter().zip(to) {
            self.edges[from.index()].push(Edge::Flow(to.index()));
        }
    }

    fn taint(&mut self, from: &[Value], to: Node) {
        from.iter().for_each(|from| self.edges[from.index()].push(Edge::Taint(to)));
    }

    fn rule(&mut self, inst: Inst, to: Node) {
        self.ruled.push((inst, to));
        for operand in self.inputs(inst) {
            self.edges[operand.index()].push(Edge::Rule(inst, to));
        }
    }

    /// The operands that an instruction's rule reads.
    fn inputs(&self, inst: Inst) -> &'f [Value] {
        let data = &self.function[inst];
        if matches!(data.op, Op::For { .. }) { &data.operands[..3] } else { &data.operands }
    }

    /// `reach` is varying if only some work-items may run the region.
    fn region(&mut self, region: Region, reach: Node) {
        let function = self.function;
        for &inst in &function[region].insts {
            if function[inst].op.regions().is_empty() {
                self.operation(inst, reach);
            } else {
                self.control(inst, reach);
            }
        }
    }

    fn operation(&mut self, inst: Inst, reach: Node) {
        let data = &self.function[inst];
        if matches!(data.op, Op::Store(_) | Op::Atomic(..))
            && self.function.is_private(data.operands[0])
        {
            let contents = data.operands[0].index();
            self.taint(&data.operands[1..], contents);
            let stores = matches!(data.op, Op::Store(_));
            self.edges[reach].push(Edge::Taint(contents));
            self.raise(contents, if stores { Uniform } else { Varying });
        }
        let Some(result) = data.results.first().map(|result| result.index()) else { return };
        match data.op {
            Op::Context(builtin, axis) => self.raise(result, self.context(builtin, axis)),
            Op::Subgroup if self.scope == Scope::Subgroup => self.raise(result, Uniform),
            Op::Exchange(exchange) if exchange.is_uniform() && self.scope == Scope::Subgroup => {
                self.raise(result, Uniform)
            }
            Op::Atomic(..) | Op::Lane | Op::Subgroup | Op::Exchange(_) => {
                self.raise(result, Varying)
            }
            Op::Load(_) if self.may_change_between_items(data.operands[0]) => {
                self.raise(result, Varying)
            }
            _ if data.operands.is_empty() || data.operands.len() > 3 => {
                self.raise(result, Uniform);
                self.taint(&data.operands, result);
            }
            _ => self.rule(inst, result),
        }
    }

    fn context(&self, builtin: Builtin, axis: Axis) -> Uniformity {
        match (builtin, self.scope) {
            (Builtin::Item | Builtin::Local, Scope::Group | Scope::Subgroup) => Varying,
            (Builtin::Item | Builtin::Local, Scope::Gang(along) | Scope::GuardedGang(along))
                if along == axis =>
            {
                Strided(1)
            }
            _ => Uniform,
        }
    }

    fn may_change_between_items(&self, origin: Value) -> bool {
        let is_buffer = matches!(self.function.ty(origin), Type::Buffer(..));
        matches!(self.scope, Scope::Group | Scope::Subgroup)
            && (self.function.is_shared(origin) || (is_buffer && self.written.contains(origin)))
    }

    fn control(&mut self, inst: Inst, reach: Node) {
        let function = self.function;
        let (operands, results) = (&function[inst].operands, &function[inst].results);
        let (fork, inside) = (self.control_node(), self.control_node());
        self.forks.push((inst, fork));
        self.edges[reach].push(Edge::Taint(inside));
        self.edges[fork].push(Edge::Taint(inside));
        self.edges[fork].extend(results.iter().map(|result| Edge::Taint(result.index())));
        match function[inst].op {
            Op::If { then, otherwise } => {
                self.taint(operands, fork);
                self.flow(&function[then].yields, results);
                self.flow(&function[otherwise].yields, results);
            }
            Op::For { count, body } => {
                let (counter, carried) = function[body].params.split_at(1);
                let (stop, next) = function[body].yields.split_at(1);
                self.rule(inst, fork);
                self.taint(stop, fork);
                self.flow(operands, counter);
                self.taint(&operands[if count.reverse { 0..3 } else { 2..3 }], counter[0].index());
                self.carry(&operands[3..], carried, next, results);
            }
            Op::While { header, body } => {
                self.taint(&function[header].yields, fork);
                self.carry(operands, &function[header].params, &function[body].yields, results);
            }
            Op::Parallel { body, .. } => {
                function[body].params.iter().for_each(|id| self.raise(id.index(), Varying));
            }
            _ => unreachable!("only branches and loops have regions"),
        }
        for region in function[inst].op.regions() {
            self.region(region, inside);
        }
    }

    fn carry(&mut self, entry: &[Value], carried: &[Value], next: &[Value], results: &[Value]) {
        self.flow(entry, carried);
        self.flow(next, carried);
        self.flow(carried, results);
    }

    fn raise(&mut self, node: Node, uniformity: Uniformity) {
        let old = self.states[node];
        let new = Some(if old.is_none_or(|old| old == uniformity) { uniformity } else { Varying });
        if new != old {
            self.states[node] = new;
            self.changed.push(node);
        }
    }

    /// Nothing, while an operand is unknown.
    fn evaluate(&self, inst: Inst, may_guard: bool) -> Option<Uniformity> {
        let states = self.inputs(inst).iter().map(|operand| self.states[operand.index()]);
        let operands: SmallVec<[Uniformity; 3]> = states.collect::<Option<_>>()?;
        Some(match rules::certain(self.function, &self.function[inst], &operands) {
            Varying if may_guard => rules::assumed(self.function, &self.function[inst], &operands),
            certain => certain,
        })
    }

    fn propagate(&mut self) {
        while let Some(node) = self.changed.pop() {
            let state = self.states[node].expect("a node that has changed is known");
            for position in 0..self.edges[node].len() {
                match self.edges[node][position] {
                    Edge::Flow(to) => self.raise(to, state),
                    Edge::Taint(to) if state != Uniform => self.raise(to, Varying),
                    Edge::Taint(_) => {}
                    Edge::Rule(inst, to) => {
                        if let Some(result) = self.evaluate(inst, self.restartable.contains(inst)) {
                            self.raise(to, result);
                        }
                    }
                }
            }
        }
    }
}

/// Lists the instructions that only ever start before the first visible effect. Says whether
/// `region` has none.
fn before_any_effect(function: &Function, region: Region, found: &mut Vec<Inst>) -> bool {
    function[region].insts.iter().all(|&inst| {
        let data = &function[inst];
        found.push(inst);
        let outside = found.len();
        let quiet = match data.op {
            Op::Store(_) => function.is_private(data.operands[0]),
            Op::Check(_) => true,
            ref op => {
                !op.has_effect()
                    && op.regions().iter().all(|&inner| before_any_effect(function, inner, found))
            }
        };
        // In a loop, the start of one turn comes after the effects of the last.
        if !quiet && !matches!(data.op, Op::If { .. }) {
            found.truncate(outside);
        }
        quiet
    })
}
