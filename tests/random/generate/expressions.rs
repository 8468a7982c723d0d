//! Expressions of data types. None has an effect, and each can stand before a dot.

use fastrand::Rng;
use trilby_ir::{Scalar, Type};

use super::data::{aggregate, literal};
use super::views::Use;
use super::{Form, Generator, U32};

impl Generator<'_> {
    /// An expression with at most `depth` levels of operations.
    pub(super) fn value(&mut self, ty: &Type, depth: usize) -> String {
        let made = self.node(|this| match depth.checked_sub(1) {
            Some(depth) if !this.one_in(5) => this.operation(ty, depth),
            _ if this.plan.is_affine && ty.as_scalar().is_some() => {
                this.affine_leaf(ty, depth.min(1))
            }
            _ => this.leaf(ty, depth.min(1)),
        });
        made.unwrap_or_else(|| literal(&mut Rng::with_seed(1), ty))
    }

    /// A variable or a load if there is one at hand, with `depth` levels in its indices.
    fn leaf(&mut self, ty: &Type, depth: usize) -> String {
        let stored = self.in_kernel() && self.plan.palette.contains(ty) && *ty != Type::BOOL;
        match self.below(12) {
            0 => return literal(&mut self.rng, ty),
            1 if stored => return self.argument(ty),
            2..=4 if stored => return self.buffer_load(ty, depth),
            _ => {}
        }
        if let Some(place) = self.place(&|found| found == ty, Use::Read, usize::MAX, depth) {
            return place.text;
        }
        match ty {
            Type::Scalar(Scalar::Bool) => format!("(h & {} == 0)", 1 << self.below(20)),
            Type::Scalar(scalar) if scalar.is_float() => {
                format!("(((h >> {}) as i8 as f32 * 1.1) as {ty})", self.below(24))
            }
            Type::Scalar(_) => format!("(h.rotate_left({}) as {ty})", self.below(32)),
            _ => self.construct(ty, 0),
        }
    }

    fn construct(&mut self, ty: &Type, depth: usize) -> String {
        let (first, _) = ty.member(0).expect("an aggregate has a member");
        match ty {
            Type::Array(_, length) if self.one_in(2) => {
                format!("[{}; {length}]", self.value(&first, depth))
            }
            Type::Vector(..) if self.one_in(3) => {
                format!("{ty}::splat({})", self.value(&first, depth))
            }
            _ => {
                aggregate(ty, ty.members().map(|(member, _)| self.value(&member, depth)).collect())
            }
        }
    }

    fn operation(&mut self, ty: &Type, depth: usize) -> String {
        if self.one_in(9) {
            return self.choice(depth, |this| this.value(ty, depth));
        }
        match *ty {
            Type::Scalar(Scalar::Bool) => self.condition(depth),
            Type::Scalar(scalar) if !scalar.is_arithmetic() || self.one_in(4) => {
                self.cast(scalar, depth)
            }
            Type::Scalar(scalar) if scalar.is_int() => self.int_operation(scalar, depth),
            Type::Scalar(scalar) => self.float_operation(scalar, depth),
            Type::Vector(lane, _) if !self.one_in(4) => self.vector_operation(ty, lane, depth),
            _ => self.construct(ty, depth.min(1).saturating_sub(usize::from(ty.size() > 16))),
        }
    }

    /// An `if` or a `match`, with arms that `arm` makes.
    pub(super) fn choice(
        &mut self,
        depth: usize,
        mut arm: impl FnMut(&mut Self) -> String,
    ) -> String {
        if self.one_in(4) {
            let (subject, [first, second]) = self.match_head(depth);
            return format!(
                "(match {subject} {{ {first} => {}, {second} => {}, _ => {} }})",
                arm(self),
                arm(self),
                arm(self)
            );
        }
        format!(
            "(if {} {{ {} }} else {{ {} }})",
            self.value(&Type::BOOL, depth.max(1)),
            arm(self),
            arm(self)
        )
    }

    /// What to match on, and two patterns.
    pub(super) fn match_head(&mut self, depth: usize) -> (String, [&'static str; 2]) {
        let ty = self.int_type();
        let patterns = self.pick(&[["0", "1..=3"], ["1 | 4 | 7", "0..3"], ["2..=5", "0 | 5..=6"]]);
        (format!("{} & 7", self.value(&ty, depth)), patterns)
    }

    fn condition(&mut self, depth: usize) -> String {
        match self.below(8) {
            0 | 1 => {
                let op = self.pick(&["&&", "||", "&&", "||", "&", "|", "^", "=="]);
                format!(
                    "({} {op} {})",
                    self.value(&Type::BOOL, depth),
                    self.value(&Type::BOOL, depth)
                )
            }
            2 => format!("(!{})", self.value(&Type::BOOL, depth)),
            3 if self.in_kernel() => self.uniform_condition(),
            4 => {
                let ty = self.int_type();
                format!("({} & {} == 0)", self.value(&ty, depth), self.pick(&[1, 2, 3]))
            }
            _ => {
                let ty = self.scalar_type(Scalar::is_arithmetic).into();
                let op = self.pick(&["<", "<=", ">", ">=", "<", ">", "==", "!="]);
                format!("({} {op} {})", self.value(&ty, depth), self.value(&ty, depth))
            }
        }
    }

    /// True about one time in five, so that an exit leaves most of the code after it alive.
    pub(super) fn rare_condition(&mut self) -> String {
        if self.plan.is_affine {
            return self.value(&Type::BOOL, 2);
        }
        format!("({} ^ h >> 3) % 5 == 0", self.value(&U32, 1))
    }

    /// An `i32` from 0 to 3 that is the same in the whole group.
    pub(super) fn uniform(&mut self) -> String {
        let number = match self.below(4) {
            0 if self.plan.form == Form::Groups => "(kc.group_x + kc.group_y + 1)".into(),
            1 => format!("{}.get(1)", self.input(&Type::I32, 1)),
            2 => "out.len()".into(),
            _ => self.argument(&Type::I32),
        };
        format!("({number} >> {} & 3)", self.below(2))
    }

    pub(super) fn uniform_condition(&mut self) -> String {
        format!("({} {})", self.uniform(), self.pick(&["> 0", "< 2", "!= 2"]))
    }

    fn cast(&mut self, to: Scalar, depth: usize) -> String {
        let from =
            self.scalar_type(if to.is_int() { |_| true } else { |from| from != Scalar::Bool });
        let cast = format!("({} as {to})", self.value(&from.into(), depth));
        if from == Scalar::F64 && to.is_real() { self.tamed(to, &cast) } else { cast }
    }

    fn int_operation(&mut self, scalar: Scalar, depth: usize) -> String {
        let ty = &Type::Scalar(scalar);
        let a = self.value(ty, depth);
        match if self.plan.is_affine && self.one_in(3) { 8 } else { self.below(16) } {
            0..=6 => format!(
                "({a} {} {})",
                self.pick(&["+", "-", "*", "+", "-", "^", "&", "|"]),
                self.value(ty, depth)
            ),
            7 => format!("({a} {} ({} | 1))", self.pick(&["/", "%"]), self.value(ty, depth)),
            8 => {
                let op = self.pick(&["+", "-", "*", "/", "%", "&", "<<", ">>"]);
                format!("({a} {op} {})", self.pick(&[1, 2, 3, 4, 7, 8, 16, 127]))
            }
            9 => {
                let count = self.int_type();
                format!("({a} {} {})", self.pick(&["<<", ">>"]), self.value(&count, depth))
            }
            10 | 11 => {
                let method =
                    self.pick(&["min", "max", "saturating_add", "saturating_sub", "wrapping_mul"]);
                format!("{a}.{method}({})", self.value(ty, depth))
            }
            12 => format!(
                "{a}.{}({} | 1)",
                self.pick(&["div_euclid", "rem_euclid"]),
                self.value(ty, depth)
            ),
            13 => format!(
                "{a}.{}({} % 67)",
                self.pick(&["rotate_left", "rotate_right", "pow"]),
                self.value(&U32, depth)
            ),
            14 if scalar.is_signed() => {
                self.pick(&[format!("(-{a})"), format!("{a}.abs()"), format!("{a}.clamp(-5, 90)")])
            }
            _ if self.one_in(2) => format!("(!{a})"),
            _ => format!(
                "({a}.{}() as {ty})",
                self.pick(&["count_ones", "leading_zeros", "trailing_zeros"])
            ),
        }
    }

    /// A float that no product with it is nearer to 0 than the other factor, unless it is 0.
    fn factor(&mut self, ty: Scalar, depth: usize) -> String {
        if self.one_in(2) {
            return format!("{}{ty}", self.pick(&["1.0", "1.1", "2.0", "3.3", "0.0"]));
        }
        format!("({} as {ty})", self.value(&Scalar::I8.into(), depth))
    }

    /// `value`, or 0 if it is so small that later arithmetic might reach the subnormals.
    pub(super) fn tamed(&mut self, ty: Scalar, value: &str) -> String {
        let helper = self.item(format!("tame_{ty}"), |name| {
            format!("fn {name}(x: {ty}) -> {ty} {{ if x.abs() < 0.001 {{ 0.0 }} else {{ x }} }}")
        });
        format!("{helper}({value})")
    }

    fn float_operation(&mut self, scalar: Scalar, depth: usize) -> String {
        let ty = &Type::Scalar(scalar);
        let a = self.value(ty, depth);
        let shrinking = match self.below(14) {
            0..=3 => return format!("({a} {} {})", self.pick(&["+", "-"]), self.value(ty, depth)),
            4 | 5 => return format!("({a} * {})", self.factor(scalar, depth)),
            6 => {
                return format!(
                    "{a}.{}({}, {})",
                    self.pick(&["mul_add", "mul_add", "mul_add_ftz"]),
                    self.factor(scalar, depth),
                    self.value(ty, depth)
                );
            }
            7 => return format!("{a}.{}({})", self.pick(&["min", "max"]), self.value(ty, depth)),
            8 => return format!("{a}.copysign({})", self.factor(scalar, depth)),
            9 | 10 => {
                let methods = [
                    "abs()",
                    "floor()",
                    "ceil()",
                    "round()",
                    "trunc()",
                    "signum()",
                    "abs().sqrt()",
                    "clamp(-2.5, 40.0)",
                ];
                return format!("(-{a}).{}", self.pick(&methods));
            }
            11 => format!("{a}.{}", self.pick(&["recip()", "abs().rsqrt()", "powi(3)"])),
            _ => format!("{a} {} {}", self.pick(&["*", "*", "/", "/", "%"]), self.value(ty, depth)),
        };
        self.tamed(scalar, &shrinking)
    }

    fn vector_operation(&mut self, ty: &Type, lane: Scalar, depth: usize) -> String {
        let a = self.value(ty, depth);
        match self.below(7) {
            0 | 1 => format!("({a} {} {})", self.pick(&["+", "-"]), self.value(ty, depth)),
            2 => format!("({} - {a})", self.value(&lane.into(), depth)),
            3 => format!("{a}.{}({})", self.pick(&["min", "max"]), self.value(ty, depth)),
            4 if lane.is_float() || lane.is_signed() => format!("(-{a}.abs())"),
            _ if lane.is_int() => format!(
                "({a} {} ({} | 1))",
                self.pick(&["*", "/", "%"]),
                self.value(&lane.into(), depth)
            ),
            5 => format!("({a} * {})", self.factor(lane, depth)),
            _ => format!("{ty}::splat({a}.dot({ty}::splat({})))", self.factor(lane, depth)),
        }
    }

    /// A `u32` that depends on all bits of the scalar `value`, unless it is a NaN.
    pub(super) fn digest(&mut self, value: &str, ty: Scalar) -> String {
        let helper = match ty {
            Scalar::I64 | Scalar::U64 => "(x ^ x >> 32) as u32",
            Scalar::F64 => "if x.is_nan() { 1 } else { (x.to_bits() ^ x.to_bits() >> 32) as u32 }",
            Scalar::F32 => "if x.is_nan() { 1 } else { x.to_bits() }",
            _ if ty.is_float() => return self.digest(&format!("{value} as f32"), Scalar::F32),
            _ => return format!("{value} as u32"),
        };
        let helper = self.item(format!("digest_{ty}"), |name| {
            format!("fn {name}(x: {ty}) -> u32 {{ {helper} }}")
        });
        format!("{helper}({value})")
    }
}
