//! Types, literals, and the kernel's parameters with their arguments.

use fastrand::Rng;
use trilby_ir::{Constant, Mutability, Scalar, Type};

use super::{Form, Generator, PROBE, joined};
use crate::launch::{Arguments, Array};

/// A few types, each of which may hold those before it.
pub(super) fn palette(rng: &mut Rng) -> Vec<Type> {
    let mut types =
        vec![Type::Scalar([Scalar::I32, Scalar::U32, Scalar::F32, Scalar::U8][rng.usize(..4)])];
    for number in 0..rng.usize(1..4) {
        let ty = match rng.u8(..5) {
            0 => rng.choice(Type::vectors().collect::<Vec<_>>()).expect("there are vectors"),
            1 => {
                let names = &["a", "b", "c", "d"][..rng.usize(1..=4)];
                Type::structure(
                    &format!("Record{number}"),
                    names.iter().map(|&name| (name, field(rng, &types))),
                )
            }
            _ => any_scalar(rng).into(),
        };
        types.push(ty);
    }
    types
}

fn field(rng: &mut Rng, earlier: &[Type]) -> Type {
    let ty = if rng.bool() {
        earlier[rng.usize(..earlier.len())].clone()
    } else {
        any_scalar(rng).into()
    };
    if rng.u8(..4) == 0 && ty.size() <= 16 { Type::array(ty, rng.u32(1..=3)) } else { ty }
}

fn any_scalar(rng: &mut Rng) -> Scalar {
    Scalar::ALL[rng.usize(..Scalar::ALL.len())]
}

/// A small value, an extreme one, or any.
fn constant(rng: &mut Rng, ty: Scalar) -> Constant {
    if ty.is_float() {
        let edges = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 65504.0, 3e9, -1e19, f64::INFINITY, f64::NAN];
        let value = match rng.u8(..12) {
            0 => edges[rng.usize(..edges.len())],
            _ => f64::from(rng.i32(-9999..=9999)) / 100.0,
        };
        return Constant::float(ty, value);
    }
    let (least, greatest) = ty.range();
    let value = match rng.u8(..6) {
        0 => [least, greatest, least + 1, greatest / 2 + 1, -1, 0][rng.usize(..6)],
        1 | 2 => rng.i128(-3..10),
        _ => rng.i128(least..=greatest),
    };
    Constant::int(ty, value)
}

/// A constant expression of any data type.
pub(super) fn literal(rng: &mut Rng, ty: &Type) -> String {
    let Type::Scalar(scalar) = ty else {
        return aggregate(ty, ty.members().map(|(member, _)| literal(rng, &member)).collect());
    };
    let text = format!("{:?}", constant(rng, *scalar));
    if text.starts_with('-') { format!("({text})") } else { text }
}

/// A vector, a struct or an array of `members`.
pub(super) fn aggregate(ty: &Type, members: Vec<String>) -> String {
    match ty {
        Type::Struct(layout) => {
            let fields = layout.fields().iter().zip(members);
            format!(
                "({ty} {{ {} }})",
                joined(fields.map(|(field, value)| format!("{}: {value}", field.name)))
            )
        }
        Type::Array(..) => format!("[{}]", joined(members)),
        _ => format!("{ty}({})", joined(members)),
    }
}

/// `ty` as a part of a name.
pub(super) fn word(ty: &Type) -> String {
    ty.to_string().to_lowercase().replace("; ", "x").replace(['[', ']'], "")
}

impl Generator<'_> {
    pub(super) fn palette_type(&mut self) -> Type {
        let index = self.below(self.plan.palette.len());
        self.plan.palette[index].clone()
    }

    /// A scalar type that `fits`, from the palette more often than not.
    pub(super) fn scalar_type(&mut self, fits: fn(Scalar) -> bool) -> Scalar {
        let liked = self.palette_type().lane().filter(|&scalar| fits(scalar) && !self.one_in(4));
        let all: Vec<_> = Scalar::ALL.iter().copied().filter(|&scalar| fits(scalar)).collect();
        liked.unwrap_or_else(|| self.pick(&all))
    }

    pub(super) fn int_type(&mut self) -> Type {
        self.scalar_type(Scalar::is_int).into()
    }

    pub(super) fn data_type(&mut self) -> Type {
        match self.below(10) {
            0 | 1 => self.scalar_type(|_| true).into(),
            2 | 3 => Type::array(self.palette_type(), self.rng.u32(1..=4)),
            4 => Type::array(Type::array(self.palette_type(), self.rng.u32(1..=3)), 2),
            _ => self.palette_type(),
        }
    }

    pub(super) fn view_type(&mut self) -> Type {
        let mutability = self.pick(&[Mutability::ReadOnly, Mutability::Mutable]);
        let item = self.palette_type();
        let target = match self.below(10) {
            0 => Type::slice(self.pick(&[Scalar::U8, Scalar::Bool])),
            1 => item,
            2 | 3 => Type::slice(Type::slice(item)),
            _ => Type::slice(item),
        };
        Type::view(mutability, target)
    }

    /// A parameter that is not a buffer.
    pub(super) fn argument(&mut self, ty: &Type) -> String {
        let name = format!("given_{}", word(ty));
        self.params.insert(name.clone(), (ty.clone(), Vec::new()));
        name
    }

    /// The buffer of `element`s that plays `role`. All roles but `input` may be written.
    pub(super) fn buffer(&mut self, role: &str, element: &Type, shape: &[u32]) -> String {
        let name = format!("{role}{}_{}", shape.len(), word(element));
        let make = if role == "input" { Type::buffer } else { Type::buffer_mut };
        self.params
            .insert(name.clone(), (make(shape.len() as u8, element.clone()), shape.to_vec()));
        name
    }

    /// A read-only buffer. Its shape is near that of the range, so border tests go both ways.
    pub(super) fn input(&mut self, element: &Type, rank: usize) -> String {
        let mut rng = self.rng_of(&format!("{element}{rank}"));
        let near = |axis: usize| (self.plan.range[axis] + rng.u32(..7)).saturating_sub(2);
        let mut shape: Vec<_> =
            (0..rank).rev().map(near).map(|length| length.clamp(1, 80)).collect();
        // Every vector view of it has an item.
        shape[rank - 1] = shape[rank - 1].max(4);
        self.buffer("input", element, &shape)
    }

    pub(super) fn table(&mut self, ty: &Type) -> String {
        let name = format!("TABLE_{}", word(ty).to_uppercase());
        let value = literal(&mut self.rng_of(&name), ty);
        self.item(name, |name| format!("const {name}: {ty} = {value};"))
    }

    pub(super) fn arguments(&self) -> Arguments {
        let mut rng = self.rng_of("launch");
        let range = (self.plan.form != Form::Loops).then_some(self.plan.range);
        let group = (self.plan.form == Form::Plain && rng.bool()).then_some(self.plan.group);
        let mut arguments =
            Arguments { range, group, skew: rng.usize(..5), ..Arguments::default() };
        for (name, (ty, shape)) in &self.params {
            let mut rng = self.rng_of(name);
            // Sums of floats commute only while they are exact.
            let exact = name.starts_with("atomic");
            let mut value = |ty: Scalar| {
                if exact && ty.is_float() { Constant::zero(ty) } else { constant(&mut rng, ty) }
            };
            if let (true, Some(Type::Scalar(probed))) = (name.starts_with(PROBE), ty.element()) {
                let (least, greatest) = probed.range();
                arguments.scalars.extend([least, greatest].map(|end| Constant::int(*probed, end)));
            } else if ty.is_data() {
                arguments.scalars.extend(ty.leaves().into_iter().map(|(ty, _)| value(ty)));
            } else {
                arguments.arrays.push(Array::new(name.as_str().into(), ty, shape.clone(), value));
            }
        }
        arguments
    }
}
