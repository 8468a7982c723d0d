//! Expressions and statements on structs and enums, with closures, generic helpers and early exits.
//! Operands assign to variables too, so the order of evaluation shows.

use fastrand::Rng;

use super::patterns::Mode;
use super::types::Ty;
use super::{INPUTS, pick};

pub(super) const CONSTRUCTS: &str = "enum struct #[repr Either:: match matches!( @ ..= ::MIN.. )? \
    else &mut move choose( twice( constant( .unwrap_or( .map_or( .and_then( .filter( .take() \
    .get_or_insert( swap( replace( break return while .method( <= ==";

#[derive(Clone)]
pub(super) struct Variable {
    /// Its name, after a `*` if it is a reference.
    pub(super) text: String,
    pub(super) ty: Ty,
    pub(super) is_mutable: bool,
}

pub(super) struct Generator {
    pub(super) rng: Rng,
    pub(super) scope: Vec<Variable>,
    declared: Vec<Ty>,
    /// The few types that most values have, so that variables fit often.
    common: Vec<Ty>,
    /// What `return` gives, where it is allowed.
    result: Option<Ty>,
    names: usize,
}

impl Generator {
    pub(super) fn name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub(super) fn ty(&mut self) -> Ty {
        pick(&mut self.rng, &self.common)
    }

    pub(super) fn scoped<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.scope.clone(), self.result.clone());
        let made = make(self);
        (self.scope, self.result) = outer;
        made
    }

    /// Makes a part that assigns to no outer variable, as Rust may have borrowed it.
    pub(super) fn frozen<T>(&mut self, make: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|it| {
            it.scope.iter_mut().for_each(|variable| variable.is_mutable = false);
            make(it)
        })
    }

    fn declare(&mut self, ty: &Ty) -> String {
        let text = self.name();
        self.scope.push(Variable { text: text.clone(), ty: ty.clone(), is_mutable: true });
        format!("mut {text}: {ty}")
    }

    fn input(&mut self) -> String {
        format!("a[{}]", self.rng.usize(..INPUTS))
    }

    /// A variable or a part of one.
    fn place(&mut self, wanted: impl Fn(&Variable) -> bool) -> Option<Variable> {
        let (mut all, mut at) = (self.scope.clone(), 0);
        while let Some(Variable { text, ty, is_mutable }) = all.get(at).cloned() {
            let parts = match &ty {
                Ty::Pair(parts) => vec![(".0".into(), &parts[0]), (".1".into(), &parts[1])],
                Ty::Array(element, length) => {
                    vec![(format!("[({} + 1) as usize % {length}]", self.input()), &**element)]
                }
                Ty::Named(_, only) if only.len() == 1 => {
                    only[0].fields.iter().map(|(name, ty)| (format!(".{name}"), ty)).collect()
                }
                _ => Vec::new(),
            };
            let part = |(step, ty): (String, &Ty)| Variable {
                text: text.clone() + &step,
                ty: ty.clone(),
                is_mutable,
            };
            all.extend(parts.into_iter().map(part));
            at += 1;
        }
        all.retain(wanted);
        (!all.is_empty()).then(|| pick(&mut self.rng, &all))
    }

    /// `|v: from| to`.
    fn closure(&mut self, from: &Ty, to: &Ty, depth: u8) -> String {
        self.scoped(|it| {
            it.result = Some(to.clone());
            format!("|{}| -> {to} {{ {} }}", it.declare(from), it.block(to, depth))
        })
    }

    fn block(&mut self, ty: &Ty, depth: u8) -> String {
        self.scoped(|it| format!("{} {}", it.statement(depth), it.value(ty, depth)))
    }

    fn built(&mut self, ty: &Ty, depth: u8) -> String {
        let inner = depth.saturating_sub(1);
        match ty {
            Ty::Bool if depth > 0 && self.rng.bool() => self.matches(inner),
            Ty::Bool if depth > 0 => {
                let (ty, order) = (self.ty(), pick(&mut self.rng, &["==", "!=", "<", "<=", ">"]));
                let [a, b] = [0; 2].map(|_| self.frozen(|it| it.value(&ty, inner)));
                format!("(({a}) {order} ({b}))")
            }
            Ty::Bool => format!("({} > 2)", self.input()),
            Ty::Int(name) if depth > 0 => {
                let [a, b] = [0; 2].map(|_| self.value(ty, inner));
                format!("(({a}) {} ({b}) as {name})", pick(&mut self.rng, &["+", "-", "^"]))
            }
            Ty::Int(name) => match self.place(|_| true) {
                Some(place) if self.rng.bool() => format!("(({}.key() & 3) as {name})", place.text),
                _ => format!("({} as {name})", self.input()),
            },
            Ty::Pair(parts) => {
                format!("({}, {})", self.value(&parts[0], inner), self.value(&parts[1], inner))
            }
            Ty::Array(element, length) => {
                let all: Vec<_> = (0..*length).map(|_| self.value(element, inner)).collect();
                format!("[{}]", all.join(", "))
            }
            Ty::Named(_, variants) => {
                let variant = |it: &mut Self| {
                    pick(&mut it.rng, variants).written(|_, ty| Some(it.value(ty, inner)))
                };
                match variant(self) {
                    first if variants.len() == 1 || self.rng.bool() => format!("({first})"),
                    first => format!("choose({} > 2, {first}, {})", self.input(), variant(self)),
                }
            }
        }
    }

    pub(super) fn value(&mut self, ty: &Ty, depth: u8) -> String {
        if depth == 0 || self.rng.u8(..4) == 0 {
            let place = self.place(|it| it.ty == *ty).filter(|_| self.rng.u8(..5) > 0);
            return place.map_or_else(|| self.built(ty, 0), |place| place.text);
        }
        let (depth, other) = (depth - 1, self.ty());
        let is_optional =
            self.result.as_ref().is_some_and(|it| it.to_string().starts_with("Option"));
        match self.rng.u8(..18) {
            0..3 => format!("({})", self.branches(depth, &|it| it.value(ty, depth))),
            3 | 4 => format!("({{ {} }})", self.block(ty, depth)),
            5 => format!("twice({}, {})", self.value(ty, depth), self.closure(ty, ty, depth)),
            6 => format!("constant({})()", self.value(ty, depth)),
            7 => {
                format!("{}.unwrap_or({})", self.value(&ty.option(), depth), self.value(ty, depth))
            }
            8 => {
                let (option, or) = (self.value(&other.option(), depth), self.value(ty, depth));
                format!("{option}.map_or({or}, {})", self.closure(&other, ty, depth))
            }
            9 => {
                let option = self.value(&other.option(), depth);
                let (then, or) = (self.closure(&other, &ty.option(), depth), self.value(ty, 0));
                format!("{option}.and_then({then}).filter(|x| !x.is_like(3)).unwrap_or({or})")
            }
            10..13 if is_optional => format!("({})?", self.value(&ty.option(), depth)),
            10 => {
                let (label, test) = (self.name(), self.value(&Ty::Bool, depth));
                let [early, late] = [0; 2].map(|_| self.value(ty, depth));
                format!("('{label}: {{ if {test} {{ break '{label} {early}; }} {late} }})")
            }
            11 => match self.place(|it| it.is_mutable && it.ty == *ty) {
                Some(place) => {
                    let new = self.value(ty, depth);
                    format!("({{ let new = {new}; std::mem::replace(&mut {}, new) }})", place.text)
                }
                None => self.built(ty, depth),
            },
            _ => self.built(ty, depth + 1),
        }
    }

    fn statement(&mut self, depth: u8) -> String {
        let (inner, ty) = (depth.saturating_sub(1), self.ty());
        let target = self.place(|it| it.is_mutable);
        match (self.rng.u8(..14), target, self.result.clone()) {
            (0..3, ..) if depth > 0 => self.branches(inner, &|it| it.statement(inner)) + ";",
            (3, _, Some(result)) => {
                let (value, or) = (self.value(&ty, depth), self.value(&result, 0));
                let pattern = self.pattern(&ty, Mode::Value, 2);
                format!("let ({pattern}) = ({value}) else {{ return {or}; }};")
            }
            (4, Some(Variable { text, ty: to, .. }), _) => {
                // A closure that moves sees the variables as they were, and changes only its copies.
                let is_move = self.rng.bool() && self.scope.iter().all(|it| !it.text.contains('*'));
                let [first, second] = [0; 2].map(|_| self.value(&ty, inner));
                let closure = self.closure(&ty, &to, inner);
                let (how, between) = match self.place(|it| it.is_mutable && is_move) {
                    Some(place) => {
                        ("move ", format!("{} = {};", place.text, self.value(&place.ty, 0)))
                    }
                    None => ("", String::new()),
                };
                format!(
                    "{text} = {{ let (p, q) = ({first}, {second}); let mut f = {how}{closure}; {between} \
                     choose(f(p).is_like(2), f(q), f(p)) }};"
                )
            }
            (5, Some(Variable { text, ty, .. }), _) => {
                let new = self.value(&ty, depth);
                format!("{{ let mut new = {new}; std::mem::swap(&mut {text}, &mut new); }}")
            }
            (6, Some(Variable { text, ty, .. }), _) => {
                let [option, or] = [ty.option(), ty].map(|ty| self.value(&ty, inner));
                format!("{{ let mut o = {option}; {text} = *o.get_or_insert({or}); }}")
            }
            (7, ..) if depth > 0 => {
                let (name, option) = (self.name(), self.value(&ty.option(), inner));
                let (pattern, body) =
                    self.scoped(|it| (it.pattern(&ty, Mode::Value, 2), it.statement(inner)));
                format!(
                    "let mut {name} = {option}; while let Some({pattern}) = {name}.take() {{ {body} }}"
                )
            }
            (8, ..) if depth > 0 => {
                let (count, test) = (self.input(), self.value(&Ty::Bool, inner));
                let body = self.scoped(|it| it.statement(inner));
                format!("for _ in 0..{count} {{ if {test} {{ break; }} {body} }}")
            }
            (9, Some(Variable { text, ty: Ty::Int(name), .. }), _) => {
                format!("{text} += {};", self.value(&Ty::Int(name), depth))
            }
            (10 | 11, ..) | (_, None, _) => {
                let value = self.value(&ty, depth);
                format!("let {} = {value};", self.declare(&ty))
            }
            (_, Some(Variable { text, ty, .. }), _) => {
                format!("{text} = {};", self.value(&ty, depth))
            }
        }
    }

    /// A trait with one method, which may change `self`, and its `impl` for `ty`.
    fn method(&mut self, ty: &Ty) -> String {
        let result = self.ty().option();
        self.scope = vec![Variable { text: "(*self)".into(), ty: ty.clone(), is_mutable: true }];
        self.result = Some(result.clone());
        let body = self.block(&result, 2);
        format!(
            "trait Method {{ type Output: Key; fn method(&mut self, a: &[i32]) -> Self::Output; }}
impl Method for {ty} {{
type Output = {result};
fn method(&mut self, a: &[i32]) -> {result} {{\n{body}\n}}\n}}\n"
        )
    }
}

pub(super) fn program(rng: Rng) -> String {
    let (scope, declared, common) = (Vec::new(), Vec::new(), vec![Ty::I32]);
    let mut it = Generator { rng, scope, declared, common, result: None, names: 0 };
    let mut text = String::new();
    for _ in 0..2 {
        let (ty, items) = Ty::declare(&mut it.rng, &it.declared);
        it.declared.push(ty.clone());
        it.common.extend([ty, Ty::random(&mut it.rng, &it.declared, 1)]);
        text += &items;
    }
    let receiver = it.ty();
    text += &it.method(&receiver);
    (it.scope, it.result) = (Vec::new(), None);
    text += "pub fn run(a: &[i32], _: &mut [i32]) -> i32 {\n";
    for ty in [receiver, it.ty(), it.ty()] {
        let value = it.built(&ty, 0);
        text += &format!("let {} = {value};\n", it.declare(&ty));
    }
    text += &format!("let h = {}.method(a).key();\n", it.scope[0].text);
    for _ in 0..3 {
        text += &(it.statement(2) + "\n");
    }
    let key = |all, variable: &Variable| format!("mix({all}, {}.key())", variable.text);
    text + &it.scope.iter().fold("h".to_string(), key) + "\n}"
}
