//! Scalar replacement of aggregates: splits vectors, structs and arrays into their scalars.
//!
//! ```text
//! let p = float2(x, y) * q;    ──►    let (p_x, p_y) = (x * q_x, y * q_y);
//! ```
//!
//! The devices run many work-items side by side, so nothing is gained by keeping the lanes of one
//! together, and unused lanes can now be dropped. A vector stays whole only on its way to or from
//! a buffer or shared memory, where that makes one wide access. A long array is filled or copied
//! by a loop. A fragment counts as a scalar.

use std::rc::Rc;

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use trilby_ir::{
    Access, Constant, Cursor, Diagnostic, Function, InstData, MemoryAccess, Name, Op, Region, Step,
    Type, Value, Values,
};

use super::expand::{Expansion, expand};

/// An array with more scalars than this is not handled element by element, if a loop will do.
const LONG: usize = 64;

pub(crate) fn run(function: &mut Function) -> Result<(), Diagnostic> {
    let mut scalars = Scalars { trees: FxHashMap::default(), copied: copied_arrays(function) };
    let mut cursor = Cursor::new(function);
    let insts = cursor.take_insts();
    for param in cursor.params().to_vec() {
        if is_aggregate(cursor.ty(param)) {
            let tree = take_apart(&mut cursor, param);
            scalars.bind(&mut cursor, param, tree);
        }
    }
    expand(&mut cursor, insts, &mut scalars)
}

/// A value as the scalars that it is made of.
#[derive(Clone)]
enum Tree {
    Leaf(Value),
    Members(Rc<[Tree]>),
    /// Every member is this one.
    Repeated(Rc<Tree>),
    /// A long array that is still in memory, because it is stored before anything else is.
    Stored(Address),
}

/// A place in memory.
#[derive(Clone)]
struct Address {
    access: Access,
    base: Value,
    indices: Values,
}

struct Scalars {
    trees: FxHashMap<Value, Tree>,
    copied: FxHashSet<Value>,
}

fn is_aggregate(ty: &Type) -> bool {
    ty.member_count() > 0
}

fn leaf_types(ty: &Type) -> Vec<Type> {
    match is_aggregate(ty) {
        true => ty.members().flat_map(|(member, _)| leaf_types(&member)).collect(),
        false => vec![ty.clone()],
    }
}

fn is_long(ty: &Type) -> bool {
    matches!(ty, Type::Array(..)) && ty.leaf_count() > LONG
}

/// The long arrays that are loaded only to be stored at once.
fn copied_arrays(function: &Function) -> FxHashSet<Value> {
    let uses = LazyCell::new(|| function.use_counts());
    let copied = function.regions().flat_map(|region| copies(function, region));
    copied.filter(|&array| uses[array] == 1).collect()
}

fn copies(function: &Function, region: Region) -> impl Iterator<Item = Value> {
    let mut loaded = FxHashSet::default();
    function[region].insts.iter().map(|&inst| &function[inst]).filter_map(move |inst| {
        let stored =
            inst.as_store().and_then(|store| store.stored).filter(|value| loaded.contains(value));
        match inst.op {
            Op::Load(_) if is_long(function.ty(inst.results[0])) => {
                _ = loaded.insert(inst.results[0])
            }
            Op::Check(_) => {}
            _ if inst.op.has_effect() || !inst.op.regions().is_empty() => loaded.clear(),
            _ => {}
        }
        stored
    })
}

impl Expansion for Scalars {
    fn part_types(&self, function: &Function, value: Value) -> Option<Vec<Type>> {
        let ty = function.ty(value);
        is_aggregate(ty).then(|| leaf_types(ty))
    }

    fn parts(&mut self, cursor: &mut Cursor, value: Value, _: Value) -> Values {
        let mut leaves = Values::new();
        self.tree(value).leaves(cursor.ty(value), &mut leaves);
        leaves
    }

    fn define(&mut self, cursor: &mut Cursor, value: Value, parts: &[Value]) {
        let mut parts = parts.iter().copied();
        let tree =
            Tree::grow(cursor.ty(value), &mut || parts.next().expect("each leaf has a part"));
        self.bind(cursor, value, tree);
    }

    fn rewrite(&mut self, cursor: &mut Cursor, inst: &InstData) -> Option<Values> {
        let InstData { op, operands, results, .. } = inst;
        if !matches!(op, Op::Unspecified(Type::Fragment(_)))
            && !operands.iter().chain(results).any(|&value| is_aggregate(cursor.ty(value)))
        {
            return None;
        }
        let operand = |position: usize| self.tree(operands[position]);
        let tree = match op {
            Op::Construct(_) => Tree::Members((0..operands.len()).map(operand).collect()),
            Op::Splat(_) => Tree::Repeated(operand(0).into()),
            &Op::Extract(index) => operand(0).member(index),
            &Op::Insert(index) => {
                let members = 0..cursor.ty(operands[0]).member_count();
                Tree::Members(
                    members
                        .map(
                            |member| {
                                if member == index { operand(1) } else { operand(0).member(member) }
                            },
                        )
                        .collect(),
                )
            }
            Op::Unspecified(ty) => blank(cursor, ty),
            _ if let Some(load) = inst.as_load() => match self.copied.contains(&results[0]) {
                true => Tree::Stored(Address::of(load)),
                false => Address::of(load).load(cursor),
            },
            _ if let Some(store) = inst.as_store() => {
                Address::of(store).store(cursor, &self.tree(store.stored?));
                return Some(Values::new());
            }
            _ => {
                let lanes = (0..cursor.ty(results[0]).member_count()).map(|lane| {
                    let lanes: Values =
                        (0..operands.len()).map(|position| operand(position).lane(lane)).collect();
                    Tree::Leaf(cursor.value(op.clone(), &lanes))
                });
                Tree::Members(lanes.collect())
            }
        };
        if let Tree::Leaf(scalar) = tree {
            return Some([scalar][..].into());
        }
        self.bind(cursor, results[0], tree);
        Some(Values::new())
    }
}

impl Scalars {
    fn tree(&self, value: Value) -> Tree {
        self.trees.get(&value).cloned().unwrap_or(Tree::Leaf(value))
    }

    fn bind(&mut self, function: &mut Function, value: Value, tree: Tree) {
        let ty = function.ty(value).clone();
        if let Some(name) = function.name(value).cloned().filter(|_| ty.leaf_count() <= LONG) {
            tree.name(function, &ty, name);
        }
        self.trees.insert(value, tree);
    }
}

fn take_apart(cursor: &mut Cursor, value: Value) -> Tree {
    match cursor.ty(value).member_count() {
        0 => Tree::Leaf(value),
        count => {
            let members = (0..count).map(|index| {
                let member = cursor.value(Op::Extract(index), &[value]);
                take_apart(cursor, member)
            });
            Tree::Members(members.collect())
        }
    }
}

fn blank(cursor: &mut Cursor, ty: &Type) -> Tree {
    match ty {
        Type::Array(element, _) => Tree::Repeated(blank(cursor, element).into()),
        Type::Scalar(_) => Tree::Leaf(cursor.value(Op::Unspecified(ty.clone()), &[])),
        &Type::Fragment(lane) => {
            let zero = cursor.constant(Constant::zero(lane));
            Tree::Leaf(cursor.value(Op::Splat(ty.clone()), &[zero]))
        }
        _ => Tree::Members(ty.members().map(|(member, _)| blank(cursor, &member)).collect()),
    }
}

impl Tree {
    fn grow(ty: &Type, leaf: &mut dyn FnMut() -> Value) -> Tree {
        match ty.member_count() {
            0 => Tree::Leaf(leaf()),
            _ => Tree::Members(ty.members().map(|(member, _)| Tree::grow(&member, leaf)).collect()),
        }
    }

    fn member(&self, index: u32) -> Tree {
        match self {
            Tree::Members(members) => members[index as usize].clone(),
            Tree::Repeated(member) => (**member).clone(),
            Tree::Leaf(_) | Tree::Stored(_) => unreachable!("the value has no members at hand"),
        }
    }

    /// One lane of a vector, or a scalar that stands for all.
    fn lane(&self, index: u32) -> Value {
        if let Tree::Leaf(scalar) = self { *scalar } else { self.member(index).lane(0) }
    }

    fn leaves(&self, ty: &Type, leaves: &mut Values) {
        match self {
            Tree::Leaf(scalar) => leaves.push(*scalar),
            _ => (0..)
                .zip(ty.members())
                .for_each(|(index, (member, _))| self.member(index).leaves(&member, leaves)),
        }
    }

    /// Names the scalars `p_x`, `p_y` and so on.
    fn name(&self, function: &mut Function, ty: &Type, name: Name) {
        match self {
            Tree::Leaf(scalar) => function.suggest_name(*scalar, Some(name)),
            Tree::Members(members) => {
                for (index, (tree, (member, _))) in (0..).zip(members.iter().zip(ty.members())) {
                    let suffix =
                        ty.member_name(index).map_or_else(|| index.to_string(), Into::into);
                    tree.name(function, &member, format!("{name}_{suffix}").into());
                }
            }
            Tree::Repeated(_) | Tree::Stored(_) => {}
        }
    }
}

impl Address {
    fn of(MemoryAccess { access, base, indices, .. }: MemoryAccess) -> Address {
        Address { access: access.clone(), base, indices: indices.into() }
    }

    fn ty(&self, function: &Function) -> Type {
        self.access.target(function.ty(self.base)).expect("the place is well typed")
    }

    fn element(&self, index: Value) -> Address {
        let indices = self.indices.iter().copied().chain([index]).collect();
        Address { access: self.access.then(Step::Index), base: self.base, indices }
    }

    fn member(&self, function: &mut Function, ty: &Type, index: u32) -> Address {
        match ty {
            Type::Array(..) => self.element(function.constant(index as i32)),
            _ => Address { access: self.access.then(Step::Field(index)), ..self.clone() },
        }
    }

    /// Whether it is a vector in memory that is worth one wide access.
    fn is_wide(&self, function: &Function, ty: &Type) -> bool {
        matches!(ty, Type::Vector(..))
            && (function.is_shared(self.base) || matches!(function.ty(self.base), Type::Buffer(..)))
    }

    fn load(&self, cursor: &mut Cursor) -> Tree {
        let ty = self.ty(cursor);
        if !is_aggregate(&ty) || self.is_wide(cursor, &ty) {
            let loaded = cursor.load(self.access.clone(), self.base, &self.indices);
            return take_apart(cursor, loaded);
        }
        Tree::Members(
            (0..ty.member_count())
                .map(|index| self.member(cursor, &ty, index).load(cursor))
                .collect(),
        )
    }

    fn store(&self, cursor: &mut Cursor, tree: &Tree) {
        let ty = self.ty(cursor);
        let value = match tree {
            Tree::Leaf(scalar) => *scalar,
            Tree::Stored(source) => {
                return self.each_element(cursor, &ty, |cursor, index| {
                    let element = source.element(index);
                    if is_long(&element.ty(cursor)) {
                        Tree::Stored(element)
                    } else {
                        element.load(cursor)
                    }
                });
            }
            Tree::Repeated(element) if is_long(&ty) => {
                return self.each_element(cursor, &ty, |_, _| (**element).clone());
            }
            _ if self.is_wide(cursor, &ty) => {
                let lanes: Values = (0..ty.member_count()).map(|lane| tree.lane(lane)).collect();
                cursor.value(Op::Construct(ty), &lanes)
            }
            _ => {
                return (0..ty.member_count()).for_each(|index| {
                    self.member(cursor, &ty, index).store(cursor, &tree.member(index))
                });
            }
        };
        cursor.store(self.access.clone(), self.base, &self.indices, value);
    }

    /// A loop that stores `element(index)` at each index of an array.
    fn each_element(
        &self,
        cursor: &mut Cursor,
        ty: &Type,
        element: impl FnOnce(&mut Cursor, Value) -> Tree,
    ) {
        let (start, end) = (cursor.constant(0), cursor.constant(ty.member_count() as i32));
        cursor.repeat(start, end, &[], |cursor, index, _| {
            let tree = element(cursor, index);
            self.element(index).store(cursor, &tree);
            Values::new()
        });
    }
}
