//! Types as the checker sees them, and the inference of the types of literals.
//!
//! Beside the IR's types there are tuples, `!`, and numbers whose type is still open. Nothing
//! else is ever unknown, so each expression is checked in one visit.

use std::rc::Rc;
use std::sync::Arc;

use petgraph::unionfind::UnionFind;
use trilby_ir::{Scalar, StructType, Type};

use super::loans::{Loan, Loans};

#[derive(Clone)]
pub(super) enum Ty {
    Scalar(Scalar),
    /// The type of a literal without a suffix, by its number in [`Inference`].
    Number(u32),
    Vector(Scalar, u8),
    Struct(Arc<StructType>),
    Array(Rc<Ty>, u32),
    /// With the type of its lanes.
    Fragment(Rc<Ty>),
    /// Only stands behind a reference.
    Slice(Rc<Ty>),
    /// With its rank. Only stands behind a reference.
    Buffer(u8, Rc<Ty>),
    Reference(Loan, Rc<Ty>),
    Context,
    Tuple(Rc<[Ty]>),
    /// Of what never gives a value.
    Never,
    /// Of what has been reported. It fits everywhere, so that no error follows from it.
    Error,
}

impl From<Scalar> for Ty {
    fn from(scalar: Scalar) -> Ty {
        Ty::Scalar(scalar)
    }
}

impl From<&Type> for Ty {
    fn from(ty: &Type) -> Ty {
        let inner = |ty: &Type| Rc::new(Ty::from(ty));
        match ty {
            &Type::Scalar(scalar) => Ty::Scalar(scalar),
            &Type::Vector(lane, count) => Ty::Vector(lane, count),
            Type::Struct(layout) => Ty::Struct(layout.clone()),
            Type::Array(element, length) => Ty::Array(inner(element), *length),
            &Type::Fragment(lane) => Ty::Fragment(Ty::Scalar(lane).into()),
            Type::Slice(element) => Ty::Slice(inner(element)),
            Type::View(mutability, target) => {
                Ty::Reference(Loan::written(*mutability), inner(target))
            }
            Type::Buffer(mutability, rank, element) => {
                Ty::Reference(Loan::written(*mutability), Ty::Buffer(*rank, inner(element)).into())
            }
            Type::Context => Ty::Context,
        }
    }
}

impl Ty {
    pub(super) const BOOL: Ty = Ty::Scalar(Scalar::Bool);
    pub(super) const I32: Ty = Ty::Scalar(Scalar::I32);

    pub(super) fn unit() -> Ty {
        Ty::Tuple(Rc::new([]))
    }

    pub(super) fn is_unit(&self) -> bool {
        matches!(self, Ty::Tuple(parts) if parts.is_empty())
    }

    pub(super) fn is_error(&self) -> bool {
        matches!(self, Ty::Error)
    }

    pub(super) fn is_scalar(&self) -> bool {
        matches!(self, Ty::Scalar(_) | Ty::Number(_))
    }

    pub(super) fn is_data(&self) -> bool {
        self.is_scalar()
            || matches!(self, Ty::Vector(..) | Ty::Struct(_) | Ty::Array(..) | Ty::Fragment(_))
    }

    /// Whether it is a fragment, or an array of them at any depth.
    pub(super) fn holds_fragments(&self) -> bool {
        self.element().map_or(matches!(self, Ty::Fragment(_)), Ty::holds_fragments)
    }

    /// The scalar that this is, or that its lanes are.
    pub(super) fn lane(&self) -> Option<Ty> {
        match self {
            &Ty::Vector(lane, _) => Some(lane.into()),
            _ => self.is_scalar().then(|| self.clone()),
        }
    }

    /// The element of an array or a slice.
    pub(super) fn element(&self) -> Option<&Ty> {
        if let Ty::Array(element, _) | Ty::Slice(element) = self { Some(element) } else { None }
    }

    /// With its leading array lengths forgotten.
    pub(super) fn unsize(&self) -> Ty {
        self.element().map_or_else(|| self.clone(), |element| Ty::Slice(element.unsize().into()))
    }

    /// With each reference replaced by what `map` makes of its loan and its target.
    pub(super) fn map_references(&self, map: &mut impl FnMut(Loan, &Rc<Ty>) -> Ty) -> Ty {
        match self {
            Ty::Reference(loan, target) => map(*loan, target),
            Ty::Tuple(parts) => {
                Ty::Tuple(parts.iter().map(|part| part.map_references(map)).collect())
            }
            _ => self.clone(),
        }
    }

    /// As a variable holds it: a view forgets its array lengths.
    pub(super) fn unsize_views(&self) -> Ty {
        self.map_references(&mut |loan, target| Ty::Reference(loan, target.unsize().into()))
    }

    /// What is left when tuples are taken apart.
    pub(super) fn leaves(&self) -> Vec<&Ty> {
        match self {
            Ty::Tuple(parts) => parts.iter().flat_map(Ty::leaves).collect(),
            _ => vec![self],
        }
    }

    /// The loan of each reference in it.
    pub(super) fn loans(&self) -> impl Iterator<Item = Loan> {
        let loan = |ty: &Ty| if let Ty::Reference(loan, _) = ty { Some(*loan) } else { None };
        self.leaves().into_iter().filter_map(loan)
    }

    /// How many parts a tuple has, with those of the tuples in it.
    pub(super) fn parts(&self) -> usize {
        let Ty::Tuple(parts) = self else { return 0 };
        parts.iter().map(|part| 1 + part.parts()).sum()
    }

    /// How deeply arrays and tuples nest in it.
    pub(super) fn depth(&self) -> usize {
        match self {
            Ty::Array(inner, _) | Ty::Slice(inner) => 1 + inner.depth(),
            Ty::Reference(_, inner) | Ty::Buffer(_, inner) => inner.depth(),
            Ty::Tuple(parts) => 1 + parts.iter().map(Ty::depth).max().unwrap_or(0),
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    Integer,
    Float,
    Exactly(Scalar),
}

/// What is known of the types in one function.
#[derive(Default)]
pub(super) struct Inference {
    classes: UnionFind<u32>,
    /// Up to date for the representative of each class.
    known: Vec<Knowledge>,
    pub(super) loans: Loans,
}

impl Inference {
    /// The type of a new literal.
    pub(super) fn number(&mut self, is_float: bool) -> Ty {
        self.known.push(if is_float { Knowledge::Float } else { Knowledge::Integer });
        Ty::Number(self.classes.new_set())
    }

    fn knowledge(&self, ty: &Ty) -> Option<Knowledge> {
        match *ty {
            Ty::Scalar(scalar) => Some(Knowledge::Exactly(scalar)),
            Ty::Number(number) => Some(self.known[self.classes.find(number) as usize]),
            _ => None,
        }
    }

    /// Whether `ty` is a number that nothing has given a type yet.
    pub(super) fn is_open(&self, ty: &Ty) -> bool {
        matches!(self.knowledge(ty), Some(Knowledge::Integer | Knowledge::Float))
    }

    /// The scalar that `ty` is, or will be if nothing more is learnt.
    pub(super) fn scalar(&self, ty: &Ty) -> Option<Scalar> {
        self.knowledge(ty).map(|knowledge| match knowledge {
            Knowledge::Integer => Scalar::I32,
            Knowledge::Float => Scalar::F32,
            Knowledge::Exactly(scalar) => scalar,
        })
    }

    /// Makes two types that hold no references equal, if they can be.
    pub(super) fn unify(&mut self, a: &Ty, b: &Ty) -> bool {
        match (a, b) {
            (Ty::Error, _) | (_, Ty::Error) | (Ty::Context, Ty::Context) => true,
            (Ty::Vector(a, m), Ty::Vector(b, n)) => a == b && m == n,
            (Ty::Struct(a), Ty::Struct(b)) => Arc::ptr_eq(a, b),
            (Ty::Array(a, m), Ty::Array(b, n)) => m == n && self.unify(a, b),
            (Ty::Buffer(m, a), Ty::Buffer(n, b)) => m == n && self.unify(a, b),
            (Ty::Slice(a), Ty::Slice(b)) | (Ty::Fragment(a), Ty::Fragment(b)) => self.unify(a, b),
            _ => self.unify_scalars(a, b).is_some(),
        }
    }

    fn unify_scalars(&mut self, a: &Ty, b: &Ty) -> Option<()> {
        let admits = |open, exact| match (open, exact) {
            (Knowledge::Integer, Knowledge::Exactly(scalar)) => scalar.is_int(),
            (Knowledge::Float, Knowledge::Exactly(scalar)) => scalar.is_float(),
            _ => open == exact,
        };
        let (first, second) = (self.knowledge(a)?, self.knowledge(b)?);
        let both =
            if admits(first, second) { second } else { admits(second, first).then_some(first)? };
        if let (&Ty::Number(a), &Ty::Number(b)) = (a, b) {
            self.classes.union(a, b);
        }
        if let (&Ty::Number(number), _) | (_, &Ty::Number(number)) = (a, b) {
            self.known[self.classes.find(number) as usize] = both;
        }
        Some(())
    }

    /// `ty` in the IR, as far as it is known. Tuples and `!` have no such type.
    pub(super) fn resolve(&self, ty: &Ty) -> Option<Type> {
        Some(match ty {
            Ty::Scalar(_) | Ty::Number(_) => self.scalar(ty)?.into(),
            &Ty::Vector(lane, count) => Type::Vector(lane, count),
            Ty::Struct(layout) => Type::Struct(layout.clone()),
            Ty::Array(element, length) => Type::array(self.resolve(element)?, *length),
            Ty::Fragment(lane) => Type::Fragment(self.scalar(lane)?),
            Ty::Slice(element) => Type::slice(self.resolve(element)?),
            Ty::Buffer(rank, element) => Type::buffer(*rank, self.resolve(element)?),
            Ty::Reference(loan, target) => {
                let mutability = self.loans.mutability(*loan);
                match self.resolve(target)? {
                    Type::Buffer(_, rank, element) => Type::Buffer(mutability, rank, element),
                    target => Type::view(mutability, target),
                }
            }
            Ty::Context => Type::Context,
            Ty::Tuple(_) | Ty::Never | Ty::Error => return None,
        })
    }

    /// The types of the IR values that stand for one `ty`.
    pub(super) fn flatten(&self, ty: &Ty) -> Vec<Type> {
        ty.leaves().into_iter().filter_map(|leaf| self.resolve(leaf)).collect()
    }

    /// `ty` as an error shows it.
    pub(super) fn show(&self, ty: &Ty) -> String {
        match ty {
            _ if self.knowledge(ty) == Some(Knowledge::Integer) => "{integer}".into(),
            _ if self.knowledge(ty) == Some(Knowledge::Float) => "{float}".into(),
            Ty::Array(element, length) => format!("[{}; {length}]", self.show(element)),
            Ty::Slice(element) => format!("[{}]", self.show(element)),
            Ty::Buffer(1, element) => format!("Array<{}>", self.show(element)),
            Ty::Buffer(rank, element) => format!("Array{rank}<{}>", self.show(element)),
            Ty::Reference(loan, target) => {
                let mutability = self.loans.mutability(*loan);
                format!("{mutability}{}", self.show(target))
            }
            Ty::Tuple(parts) => {
                let shown: Vec<_> = parts.iter().map(|part| self.show(part)).collect();
                format!("({}{})", shown.join(", "), if parts.len() == 1 { "," } else { "" })
            }
            Ty::Never => "!".into(),
            _ => self.resolve(ty).map_or("_".into(), |ty| ty.to_string()),
        }
    }
}
