//! Reduces arithmetic to that of the core.
//!
//! An operation outside the core is replaced by a copy of its *routine*: a helper written with the
//! builder, and itself lowered. [`routine`] lists them. They count on each float operation being
//! rounded as written, so nothing may fuse or reorder floats afterwards, even under `fast_math`.
//! They do not count on subnormals, which a GPU may flush.

mod division;
mod float;
mod integer;
mod maths;
mod mode;
mod mul_add;
mod real;
mod rearrange;
mod routine;
mod small;
mod unpacked;

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use trilby_ir::{
    BinaryOp, Check, Constant, Cursor, Diagnostic, Function, Kernel, Op, Region, Scalar, UnaryOp,
    Value, Values, eval, limits, rewrite,
};

use self::mode::Mode;
use self::routine::Routine;
use super::Target;

/// How many operations the routines may add to a kernel.
const ADDED_OPERATIONS: usize = 4 * limits::OPERATIONS;

/// `kernel` is in the core in all but its arithmetic.
pub(super) fn lower(kernel: &mut Kernel, target: &Target) -> Result<(), Diagnostic> {
    let mode = Mode { target: *target, fast_math: kernel.options.fast_math };
    rearrange::run(&mut kernel.function, mode);
    lower_function(&mut kernel.function, mode)
}

fn lower_function(function: &mut Function, mode: Mode) -> Result<(), Diagnostic> {
    let (most_values, mut excess) = (function.value_count() + ADDED_OPERATIONS, None);
    let mut lowering =
        Lowering { mode, angles: FxHashMap::default(), halves: FxHashMap::default() };
    rewrite(function, |cursor, inst| {
        let (op, operands) = (cursor[inst].op.clone(), cursor[inst].operands.clone());
        match op {
            _ if cursor.value_count() > most_values => {
                excess.get_or_insert(cursor.span);
                None
            }
            Op::Check(Check::Clamp) => {
                cursor[inst].operands = lowering.widen(cursor, &operands);
                None
            }
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::MulAdd
            | Op::MulAddFtz
            | Op::Clamp
            | Op::Cast(_) => lowering.replace(cursor, &op, &operands).map(|value| smallvec![value]),
            _ => None,
        }
    });
    excess.map_or(Ok(()), |span| {
        let message = format!("the kernel's arithmetic passes the limit of {ADDED_OPERATIONS} operations once it is expanded");
        Err(Diagnostic::new(span, message).with_help("each use of a function such as `sin` becomes a copy of its code; a loop needs only one"))
    })
}

struct Lowering {
    mode: Mode,
    /// The angles that a region has reduced, so that `sin` and `cos` of one angle share the work.
    angles: FxHashMap<(Region, Value), Values>,
    /// The `f32` from which each `f16` was rounded.
    halves: FxHashMap<Value, Value>,
}

impl Lowering {
    /// Appends `op`, or what replaces it.
    fn emit(&mut self, cursor: &mut Cursor, op: Op, operands: &[Value]) -> Value {
        self.replace(cursor, &op, operands).unwrap_or_else(|| cursor.value(op, operands))
    }

    /// Appends what replaces `op`, unless it can stay.
    fn replace(&mut self, cursor: &mut Cursor, op: &Op, operands: &[Value]) -> Option<Value> {
        let constants: Option<Vec<Constant>> =
            operands.iter().map(|&operand| cursor.as_constant(operand)).collect();
        if let Some(folded) = constants.and_then(|constants| eval::fold(op, &constants)) {
            return Some(cursor.constant(folded));
        }
        let (x, ty) = (operands[0], cursor.scalar(operands[0]));
        if let Op::Binary(op) = *op
            && let Some(right) = cursor.as_constant(operands[1])
            && routine::gains_from(op, ty, right, self.mode)
        {
            return Some(self.call(cursor, Routine::WithConstant(op, right), &[x])[0]);
        }
        Some(match *op {
            Op::Cast(to) => return self.cast(cursor, x, to),
            Op::Binary(BinaryOp::Shl | BinaryOp::Shr) if cursor.scalar(operands[1]) != ty => {
                let count = self.emit(cursor, Op::Cast(ty), &operands[1..]);
                cursor.value(op.clone(), &[x, count])
            }
            // The core's multiply-add is the device's, whether or not that flushes.
            Op::MulAddFtz if self.mode.flushes_mul_add(ty) => cursor.value(Op::MulAdd, operands),
            Op::MulAddFtz => self.emit(cursor, Op::MulAdd, operands),
            _ if self.mode.has(op, ty) => return None,
            _ if ty.is_small_float() && small::rounds_from_f32(op) => {
                self.through_f32(cursor, op, operands)
            }
            Op::Unary(op @ (UnaryOp::Sin | UnaryOp::Cos | UnaryOp::Tan)) => {
                self.circular(cursor, op, x)
            }
            _ => self.call(cursor, Routine::Operation(op.clone()), operands)[0],
        })
    }

    fn call(&self, cursor: &mut Cursor, routine: Routine, arguments: &[Value]) -> Values {
        let types = arguments.iter().map(|&argument| cursor.scalar(argument)).collect();
        let span = cursor.span;
        cursor.splice(&routine.function(types, self.mode), arguments, Some(span))
    }

    fn cast(&mut self, cursor: &mut Cursor, x: Value, to: Scalar) -> Option<Value> {
        let (from, cast) = (cursor.scalar(x), Op::Cast(to));
        if from == to {
            return Some(x);
        }
        if self.mode.has(&cast, from) {
            return None;
        }
        // In a chain of `f16` operations, only the ends need the bits of an `f16`.
        if let Some(&wide) = self.halves.get(&x).filter(|_| to == Scalar::F32) {
            return Some(self.call(cursor, Routine::RoundToHalf, &[wide])[0]);
        }
        let result = self.call(cursor, Routine::Operation(cast), &[x])[0];
        if (from, to) == (Scalar::F32, Scalar::F16) {
            self.halves.insert(result, x);
        }
        Some(result)
    }

    /// `values`, with each small float as an `f32`.
    fn widen(&mut self, cursor: &mut Cursor, values: &[Value]) -> Values {
        let widen = |&value: &Value| {
            let small = cursor.scalar(value).is_small_float();
            if small { self.emit(cursor, Op::Cast(Scalar::F32), &[value]) } else { value }
        };
        values.iter().map(widen).collect()
    }

    fn through_f32(&mut self, cursor: &mut Cursor, op: &Op, operands: &[Value]) -> Value {
        let wide = self.widen(cursor, operands);
        let result = self.emit(cursor, op.clone(), &wide);
        let narrow = Op::Cast(cursor.scalar(operands[0]));
        if cursor.scalar(result).is_float() { self.emit(cursor, narrow, &[result]) } else { result }
    }

    fn circular(&mut self, cursor: &mut Cursor, op: UnaryOp, x: Value) -> Value {
        let key = (cursor.region, x);
        let angle = match self.angles.get(&key) {
            Some(angle) => angle.clone(),
            None => self.call(cursor, Routine::ReduceAngle, &[x]),
        };
        self.angles.insert(key, angle.clone());
        if !self.mode.approximates(cursor.scalar(x)) {
            self.call(cursor, Routine::OfReducedAngle(op), &angle)[0]
        } else if op == UnaryOp::Tan {
            let [sin, cos] = [UnaryOp::Sin, UnaryOp::Cos].map(|op| cursor.unary(op, angle[0]));
            cursor.binary(BinaryOp::Div, sin, cos)
        } else {
            cursor.unary(op, angle[0])
        }
    }
}
