//! What each value, and the decision to run each region, depends on: the work-item's position,
//! memory that it chose, or the range.
//!
//! Dependences flow along the edges of a graph of values, regions and private or shared arrays.
//! A node can change only once for each bit of a [`Dependence`], so the fixed point takes linear time.

use std::ops::{BitAnd, BitOr};

use cranelift_entity::EntityRef;
use rustc_hash::FxHashMap;
use trilby_ir::{
    Axis, BinaryOp, Builtin, Check, Control, Def, Function, InstData, MemoryAccess, Op, Region,
    UnaryOp, Value,
};

use super::position::holds_positions;
use crate::analysis::flow::merges;

/// A set of things that a value depends on.
///
/// A value that is made from positions by sums, products and choices alone keeps work-items apart,
/// and has the bits of those positions. A position in the range counts as one in the group together
/// with the group's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dependence(u16);

impl Dependence {
    /// Nothing.
    pub const NONE: Dependence = Dependence(0);
    /// Every position, on every axis.
    pub const POSITIONS: Dependence = Dependence(0b11_1111);
    /// A position, through an operation that may give many work-items one result, such as `%`.
    pub const FOLDED: Dependence = Dependence(1 << 6);
    /// Memory that differs between work-items.
    pub const LOADED: Dependence = Dependence(1 << 7);
    /// The range, or the number of groups.
    pub const RANGE: Dependence = Dependence(1 << 8);

    /// The position in the group, along axis 0, 1 or 2.
    pub fn local(axis: usize) -> Dependence {
        Dependence(1 << axis)
    }

    /// The group's position.
    pub fn group(axis: usize) -> Dependence {
        Dependence(8 << axis)
    }

    /// The position in the range.
    pub fn item(axis: usize) -> Dependence {
        Dependence::local(axis) | Dependence::group(axis)
    }

    /// Whether it has all of `other`.
    pub fn contains(self, other: Dependence) -> bool {
        self & other == other
    }

    /// Whether it has any of `other`.
    pub fn intersects(self, other: Dependence) -> bool {
        self & other != Dependence::NONE
    }

    /// Whether the value may differ between work-items.
    pub fn varies(self) -> bool {
        self.intersects(Dependence::POSITIONS | Dependence::FOLDED | Dependence::LOADED)
    }

    fn when(self, condition: bool) -> Dependence {
        if condition { self } else { Dependence::NONE }
    }
}

impl BitOr for Dependence {
    type Output = Dependence;

    fn bitor(self, other: Dependence) -> Dependence {
        Dependence(self.0 | other.0)
    }
}

impl BitAnd for Dependence {
    type Output = Dependence;

    fn bitand(self, other: Dependence) -> Dependence {
        Dependence(self.0 & other.0)
    }
}

/// How a dependence changes along an edge.
#[derive(Clone, Copy)]
enum Edge {
    Keep,
    Fold,
    /// From an index to what is loaded there.
    Load,
}

impl Edge {
    fn apply(self, from: Dependence) -> Dependence {
        let others = Dependence::FOLDED | Dependence::LOADED | Dependence::RANGE;
        match self {
            Edge::Keep => from,
            Edge::Fold => {
                from & others | Dependence::FOLDED.when(from.intersects(Dependence::POSITIONS))
            }
            Edge::Load => Dependence::LOADED.when(from.varies()),
        }
    }
}

/// The solution for one function. The node of a private or shared array stands for its contents.
pub(super) struct Dependences {
    /// Those of the values by their numbers, then those of the regions.
    nodes: Vec<Dependence>,
    edges: Vec<Vec<(usize, Edge)>>,
    regions: FxHashMap<Region, usize>,
    /// The positions that the function asks for.
    pub(super) asked: Dependence,
}

impl Dependences {
    pub(super) fn of(function: &Function) -> Dependences {
        let count = function.value_count();
        let mut graph = Dependences {
            nodes: vec![Dependence::NONE; count],
            edges: vec![Vec::new(); count],
            regions: FxHashMap::default(),
            asked: Dependence::NONE,
        };
        graph.add_region(function, function.body());
        let mut pending: Vec<usize> = (0..graph.nodes.len()).collect();
        while let Some(from) = pending.pop() {
            for &(to, edge) in &graph.edges[from] {
                let joined = graph.nodes[to] | edge.apply(graph.nodes[from]);
                if std::mem::replace(&mut graph.nodes[to], joined) != joined {
                    pending.push(to);
                }
            }
        }
        graph
    }

    /// What any of `values` depends on.
    pub(super) fn values(&self, values: &[Value]) -> Dependence {
        values.iter().fold(Dependence::NONE, |all, value| all | self.nodes[value.index()])
    }

    /// What decides whether and how often `region` runs, once its instruction is reached.
    pub(super) fn control(&self, region: Region) -> Dependence {
        self.nodes[self.regions[&region]]
    }

    /// Gives the region's node.
    fn add_region(&mut self, function: &Function, region: Region) -> usize {
        let node = self.nodes.len();
        self.nodes.push(Dependence::NONE);
        self.edges.push(Vec::new());
        self.regions.insert(region, node);
        for &inst in &function[region].insts {
            match function[inst].op.regions().is_empty() {
                true => self.add_operation(function, &function[inst]),
                false => self.add_control(function, &function[inst]),
            }
        }
        node
    }

    fn add_control(&mut self, function: &Function, inst: &InstData) {
        let mut deciders = inst.own_operands().to_vec();
        match function.as_control(inst) {
            Some(Control::For(counted)) => self.connect(&deciders, &[counted.counter], Edge::Keep),
            Some(Control::Parallel(nest)) => {
                for (axis, &(_, counter)) in nest.loops.iter().rev().enumerate() {
                    self.seed(counter, Dependence::item(axis));
                }
            }
            _ => {}
        }
        deciders.extend(function.as_loop(inst).map(|parts| parts.stop));
        for region in inst.op.regions() {
            let node = self.add_region(function, region);
            deciders.iter().for_each(|value| self.edges[value.index()].push((node, Edge::Fold)));
        }
        self.connect(&deciders, &inst.results, Edge::Fold);
        for merge in merges(function, inst) {
            self.connect(&[merge.from], &[merge.to], Edge::Keep);
        }
    }

    fn add_operation(&mut self, function: &Function, inst: &InstData) {
        if let Some(parts) = inst.as_access() {
            return self.add_access(function, inst, parts);
        }
        let InstData { op, operands, results, .. } = inst;
        match *op {
            Op::Context(builtin, along) => {
                let axis = Axis::ALL.iter().position(|&axis| axis == along).expect("it is an axis");
                let dependence = match builtin {
                    Builtin::Item => Dependence::item(axis),
                    Builtin::Local => Dependence::local(axis),
                    Builtin::Group => Dependence::group(axis),
                    Builtin::Range | Builtin::GroupCount => Dependence::RANGE,
                    Builtin::GroupSize => Dependence::NONE,
                };
                self.seed(results[0], dependence);
            }
            Op::Lane | Op::Subgroup => self.seed(results[0], Dependence::local(0)),
            Op::Length(..) => {}
            Op::Select => {
                self.connect(&operands[..1], results, Edge::Fold);
                self.connect(&operands[1..], results, Edge::Keep);
            }
            Op::Check(Check::Index(_)) => self.connect(&operands[..1], results, Edge::Keep),
            Op::Cast(ty) if holds_positions(ty) && function.scalar(operands[0]).is_int() => {
                self.connect(operands, results, Edge::Keep)
            }
            Op::Unary(UnaryOp::Neg | UnaryOp::Not)
            | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
            | Op::Binary(BinaryOp::Shl | BinaryOp::Or | BinaryOp::Xor) => {
                self.connect(operands, results, Edge::Keep)
            }
            _ => self.connect(operands, results, Edge::Fold),
        }
    }

    fn add_access(&mut self, function: &Function, inst: &InstData, parts: MemoryAccess) {
        if let Op::Atomic(..) = inst.op {
            // Each work-item finds another value there.
            inst.results.iter().for_each(|&old| self.seed(old, Dependence::LOADED));
        }
        match function.def(parts.base) {
            Def::Param(_) => self.connect(&parts.position(), &inst.results, Edge::Load),
            _ if inst.op.writes() => self.connect(&inst.operands, &[parts.base], Edge::Fold),
            _ => self.connect(&inst.operands, &inst.results, Edge::Fold),
        }
    }

    fn seed(&mut self, value: Value, dependence: Dependence) {
        self.nodes[value.index()] = dependence;
        self.asked = self.asked | dependence & Dependence::POSITIONS;
    }

    fn connect(&mut self, from: &[Value], to: &[Value], edge: Edge) {
        for from in from {
            self.edges[from.index()].extend(to.iter().map(|to| (to.index(), edge)));
        }
    }
}
