//! Checks method calls: the dispatch, and the methods of numbers and vectors.

use trilby_ir::{BinaryOp, Op, Scalar, Span, Type, UnaryOp};

use super::Checker;
use super::calls::Call;
use super::{hints, memory};
use crate::kir::errors::listed;
use crate::kir::syntax::tree::{self, ExprKind};
use crate::kir::ty::Ty;
use crate::kir::typed::{Expr, Kind, Recipe};

/// Integers always wrap, so these are the operators.
const WRAPPING: [(&str, BinaryOp); 3] = [
    ("wrapping_add", BinaryOp::Add),
    ("wrapping_sub", BinaryOp::Sub),
    ("wrapping_mul", BinaryOp::Mul),
];

impl Checker<'_> {
    pub(super) fn method(&mut self, method: &tree::Method, span: Span) -> Expr {
        if let (ExprKind::Range(range), "contains") = (&method.receiver.kind, &*method.name.text) {
            return self.contains(range, method, span);
        }
        let receiver = self.expr(&method.receiver);
        let arguments = self.values(&method.arguments);
        let call = &mut Call { name: &method.name, generics: &method.generics, arguments, span };
        let place = self.followed(receiver);
        let result = match place.ty {
            Ty::Error => None,
            Ty::Fragment(_) => self.fragment_method(place.into(), call),
            _ if memory::is_atomic(call) || place.ty.lane().is_none() => {
                self.memory_method(place, call)
            }
            _ => self.arithmetic(place.into(), call),
        };
        self.complete(call, result)
    }

    /// `(start..end).contains(&x)`.
    fn contains(&mut self, range: &tree::Range, method: &tree::Method, span: Span) -> Expr {
        let (Some(start), Some(end), [x], []) =
            (&range.start, &range.end, &method.arguments[..], &method.generics[..])
        else {
            let help = "write `(a..b).contains(&x)`, or compare with `<` and `>=`";
            return self.fail(span, "`contains` takes two bounds and one number", help);
        };
        // A borrow would move the variable to memory for nothing.
        let x = if let ExprKind::Borrow(_, x) = &x.kind { x } else { x };
        let operands = [&**start, end, x].map(|operand| self.operand(operand));
        self.scalar_pair("contains", &operands[0], &operands[1], Scalar::is_arithmetic);
        self.expect(&operands[2], &operands[0].ty);
        let recipe: Recipe = match range.inclusive {
            true => |x| x[2].ge(x[0]) & x[2].le(x[1]),
            false => |x| x[2].ge(x[0]) & x[2].lt(x[1]),
        };
        Expr::new(Kind::Recipe(recipe, operands.into()), Ty::BOOL, span)
    }

    /// The methods of `ty`, which is not a reference.
    pub(super) fn method_names(&self, ty: &Ty) -> Vec<String> {
        let Some(lane) = ty.lane().and_then(|lane| self.inference.scalar(&lane)) else {
            return self.inference.resolve(ty).map_or(Vec::new(), |ty| memory::method_names(&ty));
        };
        let is_vector = !ty.is_scalar();
        let groups: [(bool, &[&str]); 9] = [
            (is_vector, &["dot"]),
            (matches!(ty, Ty::Vector(_, 3)), &["cross"]),
            (matches!(ty, Ty::Vector(_, 3..)), &["xyz"]),
            (is_vector && lane.is_real(), &["length", "float_view"]),
            (lane.is_arithmetic(), &["clamp"]),
            (lane.is_real(), &["mul_add", "mul_add_ftz"]),
            (lane.is_float() && !is_vector, &["to_bits"]),
            (lane.is_int(), &WRAPPING.map(|(name, _)| name)),
            (lane == Scalar::Bool, &["select"]),
        ];
        let unary = UnaryOp::ALL.iter().filter(|op| op.in_source() && op.result(lane).is_some());
        let binary = BinaryOp::ALL.iter().filter(|op| op.takes(lane));
        let names = (unary.map(|op| op.name()).chain(binary.map(|op| op.name()))).chain(
            groups
                .iter()
                .filter(|(applies, _)| *applies)
                .flat_map(|(_, names)| names.iter().copied()),
        );
        names.filter(|name| name.starts_with(char::is_alphabetic)).map(String::from).collect()
    }

    pub(super) fn unknown_method(&mut self, ty: &Ty, call: &Call) -> Option<Expr> {
        let (name, names) = (&call.name.text, self.method_names(ty));
        let is_field = self.inference.resolve(ty).is_some_and(|ty| ty.member_named(name).is_some());
        let help = match self.errors.correct(name, &names) {
            _ if is_field => "it is a field; remove the `()`".into(),
            _ if &**name == "clone" => "every value is copied; remove the call".into(),
            _ if let Some(hint) = ty.element().and(hints::for_slice_method(name)) => hint.into(),
            _ if memory::is_atomic(call) => {
                format!("call it on a buffer or a view: `v.{name}(i, ..)`")
            }
            Some(nearest) => nearest,
            None if name.ends_with("_view") && ty.element().is_some() => {
                "only a buffer has this; call it on the buffer".into()
            }
            None if names.is_empty() => "write a helper function".into(),
            None => format!("it has {}", listed(&names)),
        };
        self.fail(call.name.span, format!("`{}` has no method `{name}`", self.show(ty)), help);
        None
    }

    /// A method of a scalar or a vector.
    pub(super) fn arithmetic(&mut self, receiver: Expr, call: &mut Call) -> Option<Expr> {
        let (name, span) = (&*call.name.text, call.span);
        // How to call a method is no help to one whose type lacks it.
        let unary = UnaryOp::from_name(name).map(|_| 0);
        let arity = unary.or(BinaryOp::from_name(name).map(|_| 1));
        if arity.is_some_and(|arity| arity != call.arguments.len())
            && !self.method_names(&receiver.ty).iter().any(|known| known == name)
        {
            return self.unknown_method(&receiver.ty, call);
        }
        if let Some(op) = UnaryOp::from_name(name).filter(|op| op.in_source()) {
            return self.arguments(call, []).map(|[]| self.apply_unary(op, receiver, span));
        }
        let wrapping = WRAPPING.iter().find(|(known, _)| *known == name);
        if let Some((name, _)) = wrapping {
            self.demand(name, &receiver.ty, span, Scalar::is_int).then_some(())?;
        }
        if let Some(op) = BinaryOp::from_name(name).or(wrapping.map(|&(_, op)| op)) {
            let [other] = self.arguments(call, ["other"])?;
            return Some(self.apply_binary(op, receiver, other, span));
        }
        match (name, self.inference.scalar(&receiver.ty)) {
            ("mul_add", _) => {
                self.demand("mul_add", &receiver.ty, span, Scalar::is_real).then_some(())?;
                self.ternary(receiver, call, ["factor", "addend"], |x| x[0].mul_add(x[1], x[2]))
            }
            ("mul_add_ftz", _) => {
                self.demand("mul_add_ftz", &receiver.ty, span, Scalar::is_real).then_some(())?;
                self.ternary(receiver, call, ["factor", "addend"], |x| x[0].mul_add_ftz(x[1], x[2]))
            }
            ("clamp", _) => {
                self.demand("clamp", &receiver.ty, span, Scalar::is_arithmetic).then_some(())?;
                self.ternary(receiver, call, ["low", "high"], |x| x[0].clamp(x[1], x[2]))
            }
            ("to_bits", Some(float)) if float.is_float() => {
                let [] = self.arguments(call, [])?;
                // The result's type depends on it, so it cannot stay open.
                self.inference.unify(&receiver.ty, &float.into());
                let bits = float.unsigned();
                Some(Expr::new(Kind::Op(Op::Bitcast(bits), vec![receiver]), bits.into(), span))
            }
            ("select", Some(Scalar::Bool)) => {
                let [a, b] = self.arguments(call, ["a", "b"])?;
                self.scalar_pair("select", &a, &b, |_| true);
                let ty = a.ty.clone();
                Some(Expr::new(Kind::Op(Op::Select, vec![receiver, a, b]), ty, span))
            }
            _ => self.vector_method(receiver, call),
        }
    }

    fn ternary(
        &mut self,
        receiver: Expr,
        call: &mut Call,
        names: [&str; 2],
        recipe: Recipe,
    ) -> Option<Expr> {
        let others = self.arguments(call, names)?;
        let ty = self.lanewise(&receiver.ty, &others);
        Some(Expr::new(
            Kind::Recipe(recipe, [receiver].into_iter().chain(others).collect()),
            ty,
            call.span,
        ))
    }

    fn vector_method(&mut self, receiver: Expr, call: &mut Call) -> Option<Expr> {
        let (whole, span) = (receiver.ty.clone(), call.span);
        let Ty::Vector(lane, count) = whole else { return self.unknown_method(&whole, call) };
        let replaced = call.name.text.strip_prefix("with_");
        if let Some(index) = replaced.and_then(|name| Type::Vector(lane, count).member_named(name))
        {
            let [value] = self.arguments(call, ["value"])?;
            self.expect(&value, &lane.into());
            return Some(Expr::new(
                Kind::Op(Op::Insert(index), vec![receiver, value]),
                whole,
                span,
            ));
        }
        let (recipe, takes_other, ty): (Recipe, _, _) = match &*call.name.text {
            "float_view" if lane.is_float() => {
                // A copy, unless a `let` makes a proxy of the place in it.
                let copy = Expr::new(Kind::Sequence(vec![receiver]), whole, span);
                return self.arguments(call, []).map(|[]| copy);
            }
            "xyz" if count >= 3 => (|x| x[0].xyz(), false, Ty::Vector(lane, 3)),
            "length" if lane.is_float() => (|x| x[0].length(), false, lane.into()),
            "dot" => (|x| x[0].dot(x[1]), true, lane.into()),
            "cross" if count == 3 => (|x| x[0].cross(x[1]), true, whole.clone()),
            name @ ("xyz" | "cross") => {
                let message = format!("`{}` has no method `{name}`", self.show(&whole));
                return Some(self.fail(call.name.span, message, "it works on three lanes"));
            }
            _ => return self.unknown_method(&whole, call),
        };
        self.takes(call, takes_other.into(), if takes_other { "other" } else { "" })
            .then_some(())?;
        call.arguments.iter().for_each(|other| self.expect(other, &whole));
        let operands = [receiver].into_iter().chain(call.arguments.drain(..)).collect();
        Some(Expr::new(Kind::Recipe(recipe, operands), ty, span))
    }
}
