//! Turns a kernel into constraints, and finds their least solution.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use smallvec::SmallVec;
use trilby_ir::{
    Axis, Builtin, Carried, Control, Def, Function, Inst, MemoryAccess, Op, Region, Type, Value,
};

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

    /// The bytes from one work-item's place in `access` to the next one's, if that is fixed.
    pub fn byte_stride(&self, function: &Function, access: MemoryAccess) -> Option<i64> {
        let (scales, _) = access.access.address(function.ty(access.base))?;
        let step = |(&index, scale): (&Value, u64)| {
            Some(i64::from(self.get(index).stride()?) * scale as i64)
        };
        access.indices.iter().zip(scales).map(step).sum()
    }

    /// Whether work-items that enter a branch or a loop together may take different arms, or
    /// different numbers of iterations.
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

/// How the state of a node constrains that of another.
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
        solver.written.extend(function.insts().filter_map(|inst| inst.written_base()));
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
        self.function[inst].own_operands()
    }

    /// `reach` is varying if only some work-items may run the region.
    fn region(&mut self, region: Region, reach: Node) {
        let function = self.function;
        for &inst in &function[region].insts {
            match function.as_control(&function[inst]) {
                Some(control) => self.control(inst, control, reach),
                None => self.operation(inst, reach),
            }
        }
    }

    fn operation(&mut self, inst: Inst, reach: Node) {
        let data = &self.function[inst];
        if let Some(write) = data.as_access().filter(|_| data.op.writes())
            && self.function.is_private(write.base)
        {
            let contents = write.base.index();
            self.taint(write.indices, contents);
            self.taint(&write.values(), contents);
            let stores = matches!(data.op, Op::Store(_));
            self.edges[reach].push(Edge::Taint(contents));
            self.raise(contents, if stores { Uniform } else { Varying });
        }
        let Some(result) = data.results.first().map(|result| result.index()) else { return };
        let is_along_x = matches!(self.scope, Scope::Gang(Axis::X) | Scope::GuardedGang(Axis::X));
        let is_subgroup = is_along_x || self.scope == Scope::Subgroup;
        match data.op {
            Op::Context(builtin, axis) => self.raise(result, self.context(builtin, axis)),
            Op::Lane if is_along_x => self.raise(result, Strided(1)),
            Op::Subgroup if is_subgroup => self.raise(result, Uniform),
            Op::Exchange(it) if it.is_uniform() && is_subgroup => self.raise(result, Uniform),
            Op::Atomic(..) | Op::Lane | Op::Subgroup | Op::Exchange(_) => {
                self.raise(result, Varying)
            }
            _ if data.as_load().is_some_and(|load| self.may_change_between_items(load.base)) => {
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

    fn control(&mut self, inst: Inst, control: Control, reach: Node) {
        let function = self.function;
        let results = &function[inst].results;
        let (fork, inside) = (self.control_node(), self.control_node());
        self.forks.push((inst, fork));
        self.edges[reach].push(Edge::Taint(inside));
        self.edges[fork].push(Edge::Taint(inside));
        self.edges[fork].extend(results.iter().map(|result| Edge::Taint(result.index())));
        match control {
            Control::If(branch) => {
                self.taint(&[branch.condition], fork);
                self.flow(&function[branch.then].yields, results);
                self.flow(&function[branch.otherwise].yields, results);
            }
            Control::For(counted) => {
                let (range, counter) = (counted.range, counted.counter);
                self.rule(inst, fork);
                self.taint(&[counted.stop], fork);
                self.flow(&[range.start], &[counter]);
                self.taint(&[range.step], counter.index());
                if range.count.reverse {
                    self.taint(&[range.start, range.end], counter.index());
                }
                self.carry(&counted.carried);
            }
            Control::While(tested) => {
                self.taint(&[tested.stop], fork);
                self.carry(&tested.carried);
            }
            Control::Parallel(nest) => {
                nest.loops.iter().for_each(|(_, counter)| self.raise(counter.index(), Varying));
            }
        }
        for region in function[inst].op.regions() {
            self.region(region, inside);
        }
    }

    fn carry(&mut self, carried: &Carried) {
        self.flow(&carried.entry, &carried.params);
        self.flow(&carried.next, &carried.params);
        self.flow(&carried.params, &carried.results);
    }

    fn raise(&mut self, node: Node, uniformity: Uniformity) {
        let old = self.states[node];
        let new = Some(if old.is_none_or(|old| old == uniformity) { uniformity } else { Varying });
        if new != old {
            self.states[node] = new;
            self.changed.push(node);
        }
    }

    /// The uniformity of the result of `inst`, or `None` while that of an operand is unknown.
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
            _ if let Some(store) = data.as_store() => function.is_private(store.base),
            Op::Check(_) => true,
            ref op => {
                !op.has_effect()
                    && op.regions().iter().all(|&inner| before_any_effect(function, inner, found))
            }
        };
        // In a loop, the start of one iteration comes after the effects of the last.
        if !quiet && !matches!(data.op, Op::If { .. }) {
            found.truncate(outside);
        }
        quiet
    })
}
