//! Patterns, and the expressions that have them.

use super::pick;
use super::types::Ty;
use super::values::{Generator, Variable};

/// How a pattern may bind names.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    /// Not at all, as in one of several alternatives.
    Never,
    Value,
    /// Through the reference that is matched.
    Shared,
    Mutable,
}

impl Generator {
    fn binding(&mut self, ty: &Ty, mode: Mode) -> String {
        let name = self.name();
        let (prefix, text, is_mutable) = match (mode, self.rng.bool()) {
            (Mode::Never, _) => return "_".into(),
            (Mode::Value, true) => ("mut ", name.clone(), true),
            (Mode::Value, false) => ("", name.clone(), false),
            _ => ("", format!("(*{name})"), mode == Mode::Mutable),
        };
        self.scope.push(Variable { text, ty: ty.clone(), is_mutable });
        format!("{prefix}{name}")
    }

    /// Its names come into scope.
    pub(super) fn pattern(&mut self, ty: &Ty, mode: Mode, depth: u8) -> String {
        match self.rng.u8(..12) {
            _ if depth == 0 => self.binding(ty, mode),
            0 => {
                let [a, b] = [0; 2].map(|_| self.shape(ty, Mode::Never, depth));
                format!("({a} | {b})")
            }
            1 if mode != Mode::Never => {
                format!("{} @ {}", self.binding(ty, mode), self.shape(ty, Mode::Never, depth))
            }
            2..6 if depth < 3 => self.binding(ty, mode),
            _ => self.shape(ty, mode, depth),
        }
    }

    fn shape(&mut self, ty: &Ty, mode: Mode, depth: u8) -> String {
        match ty {
            Ty::Bool => self.rng.bool().to_string(),
            Ty::Int(name) => match (self.rng.u8(..6), self.rng.u8(1..4)) {
                (0, low) => format!("{low}..={}", low + 2),
                (1, low) => format!("({low}..)"),
                (2, high) => format!("{name}::MIN..{high}"),
                (3, high) => format!("(..={high})"),
                (_, number) => (number - 1).to_string(),
            },
            Ty::Pair(parts) if parts[0] == parts[1] && self.rng.bool() => {
                let test = self.shape(&parts[0], Mode::Never, depth);
                let name = self.binding(&parts[0], mode);
                format!("(({name}, {test}) | (_, {name}))")
            }
            Ty::Pair(parts) => {
                let [a, b] = [0, 1].map(|at| self.pattern(&parts[at], mode, depth - 1));
                format!("({a}, {b})")
            }
            Ty::Array(element, length) => {
                let count = self.rng.usize(1..=*length);
                let mut parts: Vec<_> =
                    (0..count).map(|_| self.pattern(element, mode, depth - 1)).collect();
                if count < *length {
                    let rest = self.binding(&Ty::Array(element.clone(), length - count), mode);
                    let rest = if mode == Mode::Never { "..".into() } else { rest + " @ .." };
                    parts.insert(self.rng.usize(..=count), rest);
                }
                format!("[{}]", parts.join(", "))
            }
            Ty::Named(_, variants) => self.variant_pattern(variants, mode, depth),
        }
    }

    fn variant_pattern(&mut self, all: &[super::types::Variant], mode: Mode, depth: u8) -> String {
        pick(&mut self.rng, all)
            .written(|_, ty| (self.rng.u8(..6) > 0).then(|| self.pattern(ty, mode, depth - 1)))
    }

    /// What to match, and how its parts are bound. A variable that it borrows leaves the scope.
    pub(super) fn scrutinee(&mut self, depth: u8) -> (String, Ty, Mode) {
        if self.rng.u8(..3) == 0 {
            let ty = match self.ty() {
                ty if self.rng.bool() => Ty::Pair([ty.clone(), ty].into()),
                ty => ty,
            };
            return (format!("({})", self.value(&ty, depth)), ty, Mode::Value);
        }
        let at = self.rng.usize(..self.scope.len());
        let Variable { text, ty, is_mutable } = self.scope[at].clone();
        match self.rng.u8(..3) {
            0 if is_mutable && self.scope.len() > 1 => {
                self.scope.remove(at);
                (format!("&mut {text}"), ty, Mode::Mutable)
            }
            1 => {
                self.scope[at].is_mutable = false;
                (format!("&{text}"), ty, Mode::Shared)
            }
            _ => (text, ty, Mode::Value),
        }
    }

    fn guard(&mut self, depth: u8) -> String {
        match self.rng.u8(..3) {
            0 => format!(" if {}", self.frozen(|it| it.value(&Ty::Bool, depth))),
            _ => String::new(),
        }
    }

    /// A `match` or its like, with `body` in each branch.
    pub(super) fn branches(&mut self, depth: u8, body: &dyn Fn(&mut Self) -> String) -> String {
        self.scoped(|it| {
            let (value, ty, mode) = it.scrutinee(depth);
            let arm = |it: &mut Self| {
                it.scoped(|it| (it.pattern(&ty, mode, 3), it.guard(depth.min(1)), body(it)))
            };
            if it.rng.u8(..4) == 0 {
                let (pattern, guard, then) = arm(it);
                let and = guard.replacen(" if ", " && ", 1);
                return format!(
                    "if let {pattern} = {value}{and} {{ {then} }} else {{ {} }}",
                    body(it)
                );
            }
            let mut arms: Vec<_> = (0..it.rng.u8(1..3)).map(|_| arm(it)).collect();
            let every = match &ty {
                Ty::Named(_, all) if all.len() < 4 && it.rng.bool() => {
                    all.iter().map(Some).collect()
                }
                _ => vec![None],
            };
            for variant in every {
                arms.push(it.scoped(|it| {
                    let pattern = match variant {
                        Some(variant) => variant.written(|_, ty| Some(it.binding(ty, mode))),
                        None => it.binding(&ty, mode),
                    };
                    (pattern, String::new(), body(it))
                }));
            }
            let arms = arms
                .iter()
                .map(|(pattern, guard, body)| format!("{pattern}{guard} => {{ {body} }}\n"));
            format!("match {value} {{\n{}}}", arms.collect::<String>())
        })
    }

    pub(super) fn matches(&mut self, depth: u8) -> String {
        self.scoped(|it| {
            let (value, ty, mode) = it.scrutinee(depth);
            format!("matches!({value}, {}{})", it.pattern(&ty, mode, 3), it.guard(depth))
        })
    }
}
