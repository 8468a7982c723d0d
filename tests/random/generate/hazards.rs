//! The one line of a program that may fault. Its result goes into the hash, so it cannot be dropped.

use trilby_ir::{Scalar, Type};

use super::Generator;
use super::views::{Lvalue, Use};

impl Generator<'_> {
    pub(super) fn hazard(&mut self) {
        self.has_hazard = false;
        let (kind, ty) = (self.below(9), self.scalar_type(Scalar::is_int));
        let number = self.value(&ty.into(), 1);
        let to = if kind == 0 { Use::Write } else { Use::Read };
        let array = self.place(&|ty| ty.element().is_some(), to, usize::MAX, 0);
        match (kind, array) {
            (0, Some(array)) => {
                let place = self.descend(near_edge(&array), &Type::is_data, 0);
                let line = format!("{} = {};", place.text, self.value(&place.ty, 0));
                self.line(line);
            }
            (1, Some(array)) => self.hash_part(near_edge(&array)),
            (2, Some(array)) => self.hash_part(array.at(&number)),
            (3, Some(array)) => {
                self.hash(&format!("{}[h % 2..(h >> 1) % 3 + 1].len()", array.text), Scalar::I32)
            }
            (4, _) => {
                self.line(format!("for i in (0..3).step_by({number} % 8) {{ h += i as u32; }}"))
            }
            (5, _) => self.line(format!("assert!(({number} as u32 ^ h) % 16 != 0);")),
            (6 | 7, _) if self.in_kernel() => {
                let (test, load) = self.stencil(&Type::I32, "<=");
                self.hash_part(Lvalue::of(
                    &format!("(if {test} {{ {load} }} else {{ 0 }})"),
                    &Type::I32,
                ));
            }
            _ => self.hash(&format!("(100 / ({number} & 15))"), ty),
        }
    }
}

/// An element, or now and then the one past either end.
fn near_edge(array: &Lvalue) -> Lvalue {
    array.at(&format!("(h >> 4) as i32 % ({} + 1) - (h % 8 == 0) as i32", array.length()))
}
