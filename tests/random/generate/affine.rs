//! Programs of small integers that come from the work-item's position and the arguments.
//!
//! The hash is as good as noise, so an analysis learns nothing of what is computed from it. Here it
//! is only written. That leaves work for the proof of bounds, and for all that rests on the proof:
//! consecutive accesses, narrow lanes, and several work-items as one.

use trilby_ir::{Scalar, Type};

use super::Generator;
use super::views::Use;

/// The start of the name of a probe's parameter, and of the lines that it prints.
pub(crate) const PROBE: &str = "probe";

impl Generator<'_> {
    pub(super) fn affine_statement(&mut self, nests: bool) {
        match self.below(16) {
            0..=3 => {
                let ty = self.palette_type();
                let value = self.value(&ty, 2);
                self.define(&ty, &value);
            }
            4 | 5 if nests => self.branch(),
            6 | 7 if nests => self.repeat(),
            8 => self.exit(),
            9 if self.scope.together => self.cooperate(nests),
            9 | 10 => self.guarded(),
            11..=13 if self.plan.has_probes => self.probe(),
            11 if self.has_hazard => self.hazard(),
            _ => self.assign(),
        }
    }

    pub(super) fn affine_leaf(&mut self, ty: &Type, depth: usize) -> String {
        if *ty == Type::BOOL {
            let (id, op) = (self.pick(&["x", "x", "y"]), self.pick(&["<", ">=", "==", "!=", ">"]));
            return format!("({id} {op} {})", self.below(20));
        }
        let stored = self.plan.palette.contains(ty);
        let variable = self.place(&|found| found == ty, Use::Read, usize::MAX, 0);
        match (self.below(12), variable) {
            (0 | 1, _) => format!("({}i32 as {ty})", self.rng.i32(-2..12)),
            (2, _) if stored => self.argument(ty),
            (3 | 4, _) if stored => self.buffer_load(ty, depth),
            (5, _) => {
                format!("((x * {} + {}) as {ty})", self.rng.i32(-2..6), self.rng.i32(-40..130))
            }
            (6.., Some(variable)) => variable.text,
            _ => format!("({} as {ty})", self.pick(&["x", "x", "y", "id"])),
        }
    }

    /// An operation whose check follows from the branch that it stands in.
    pub(super) fn guarded(&mut self) {
        let (name, scalar) = (self.fresh("k"), self.scalar_type(Scalar::is_int));
        let (ty, array) =
            (scalar.into(), self.place(&|ty| ty.element().is_some(), Use::Read, usize::MAX, 0));
        let value = format!("{} % {}", self.value(&ty, 2), self.pick(&[4, 9, 100]));
        self.line(format!("let {name} = {value};"));
        if self.one_in(3) {
            let test = self.pick(&["!= 0", "> 0"]);
            self.open(format!("if {name} {test} {{"));
            let quotient = format!("({} {} {name})", self.value(&ty, 1), self.pick(&["/", "%"]));
            self.hash(&quotient, scalar);
        } else {
            let Some(array) = array.or_else(|| self.input_view()) else { return };
            self.open(format!("if {name} >= 0 && ({name} as i32) < {} {{", array.length()));
            self.hash_part(array.at(&name));
        }
        self.close("}");
    }

    /// Prints a value, and asserts that it is between the two numbers of a parameter.
    ///
    /// These are at first the ends of its type. A test then moves each just inside what was
    /// printed, where a proof that claims too much loses the fault.
    fn probe(&mut self) {
        let (name, ty) = (self.fresh(PROBE), self.palette_type());
        let value = self.value(&ty, 2);
        self.params.insert(name.clone(), (Type::array(ty, 2), Vec::new()));
        self.line(format!(
            "let p = {value}; println!(\"{name} {{}}\", p); assert!(p >= {name}[0]); assert!(p <= {name}[1]);"
        ));
    }
}
