//! Each kind of target, without its hardware.
//!
//! A kernel is lowered for the target and then run on the CPU. If the target has estimates, they
//! are first made as bad as Vulkan allows, and its arithmetic is made to flush subnormals.

use trilby_backends::Subnormals;
use trilby_ir::builder::Builder;
use trilby_ir::{
    BinaryOp, CompareOp, Constant, Cursor, Function, InstData, Kernel, Op, Scalar, Type, UnaryOp,
    Value, rewrite,
};
use trilby_passes::lower::{Target, lower};

use crate::batch::{self, Probe};
use crate::judge::Failures;
use crate::machine::Machine;
use crate::support::{self, Failed, Trial};
use crate::{cases, inputs};

/// A target that a device pretends to be.
#[derive(Clone, Copy)]
pub(crate) struct Guise {
    pub(crate) name: &'static str,
    pub(crate) target: Target,
    /// How many ulp of `f32` are added to a correctly rounded estimate.
    skew: i128,
}

pub(crate) const FLUSHING_MUL_ADD: Guise = Guise {
    name: "gpu_flushing_fma",
    target: Target { flushing_mul_add: true, ..Target::GPU },
    skew: 1,
};

pub(crate) const GUISES: [Guise; 5] = [
    FLUSHING_MUL_ADD,
    Guise { name: "gpu_high", target: Target::GPU, skew: 2 },
    Guise { name: "gpu_low", target: Target::GPU, skew: -2 },
    Guise { name: "gpu_unfused", target: Target { fused_mul_add: false, ..Target::GPU }, skew: 2 },
    Guise { name: "cpu_unfused", target: Target { fused_mul_add: false, ..Target::CPU }, skew: 0 },
];

pub(crate) fn trials() -> Vec<Trial> {
    let mut trials = vec![
        Trial::test("only_the_core_is_left", only_the_core_is_left),
        Trial::test("too_much_arithmetic_is_refused", too_much_arithmetic_is_refused),
    ];
    for guise in GUISES {
        let in_sample = |ty| {
            ty == Scalar::F32
                || (ty != Scalar::F16 && guise.skew < 0)
                || (ty == Scalar::BF16 && guise.target.flushing_mul_add)
        };
        let reals =
            Scalar::ALL.iter().filter(|&&ty| ty.is_real() && (crate::is_long() || in_sample(ty)));
        // Its division starts from an estimate too.
        let long = (!guise.target.long_division).then_some(&Scalar::U64);
        for &ty in reals.chain(long) {
            trials.push(
                guise.trial(&format!("loaded::{ty}"), move |machine| crate::loaded(machine, ty)),
            );
        }
    }
    trials
}

impl Guise {
    pub(crate) fn trial(
        self,
        name: &str,
        test: impl FnOnce(&Machine) -> Result<(), Failed> + Send + 'static,
    ) -> Trial {
        support::on("cpu", &format!("{name}::as_{}", self.name), move |device| {
            test(&Machine { guise: Some(self), ..Machine::real(device) })
        })
    }

    pub(crate) fn subnormals(self) -> Subnormals {
        match self.target {
            Target { flushing_mul_add: true, .. } => Subnormals::FlushedByMulAdd,
            Target { exact_division: false, .. } => Subnormals::Flushed,
            _ => Subnormals::Kept,
        }
    }

    /// A kernel that does on any device what `kernel` would do on the target.
    pub(crate) fn put_on(self, kernel: &Kernel) -> Result<Kernel, Failed> {
        let mut kernel = lower(kernel, &self.target)?;
        kernel.options.fast_math = false;
        if !self.target.exact_division {
            rewrite(&mut kernel.function, |cursor, inst| {
                let InstData { op, operands, .. } = cursor[inst].clone();
                let is_arithmetic =
                    op.is_pure() && !matches!(op, Op::Bitcast(_) | Op::Select | Op::Length(..));
                (is_arithmetic && is_native(cursor, *operands.first()?)).then(|| {
                    let flushes = match self.subnormals() {
                        Subnormals::Flushed => true,
                        _ => op == Op::MulAdd && cursor.scalar(operands[0]) == Scalar::F32,
                    };
                    let flush = |cursor: &mut Cursor, x| if flushes { flush(cursor, x) } else { x };
                    let operands: Vec<_> =
                        operands.iter().map(|&operand| flush(cursor, operand)).collect();
                    let result = self.perform(cursor, op, &operands);
                    [flush(cursor, result)].into_iter().collect()
                })
            });
        }
        Ok(kernel)
    }

    fn perform(self, cursor: &mut Cursor, op: Op, operands: &[Value]) -> Value {
        let (x, ty) = (operands[0], cursor.scalar(operands[0]));
        let exact = match op {
            Op::Unary(UnaryOp::RecipEstimate) => UnaryOp::Recip,
            Op::Unary(UnaryOp::RsqrtEstimate) => UnaryOp::Rsqrt,
            _ => return cursor.value(op, operands),
        };
        let wide = cursor.cast(x, Scalar::F64);
        let estimate = cursor.unary(exact, wide);
        let estimate = cursor.cast(estimate, ty);
        let bits = cursor.value(Op::Bitcast(ty.unsigned()), &[estimate]);
        let bits =
            cursor.binary_int(BinaryOp::Add, bits, self.skew << (inputs::fraction_bits(ty) - 23));
        let skewed = cursor.value(Op::Bitcast(ty), &[bits]);
        let finite = cursor.unary(UnaryOp::IsFinite, estimate);
        let zero = cursor.constant(Constant::zero(ty));
        let nonzero = cursor.compare(CompareOp::Ne, estimate, zero);
        let ordinary = cursor.binary(BinaryOp::And, finite, nonzero);
        cursor.select(ordinary, skewed, estimate)
    }
}

fn is_native(function: &Function, x: Value) -> bool {
    matches!(function.ty(x).as_scalar(), Some(Scalar::F32 | Scalar::F64))
}

fn flush(cursor: &mut Cursor, x: Value) -> Value {
    if !is_native(cursor, x) {
        return x;
    }
    let ty = cursor.scalar(x);
    let least = cursor.constant(Constant::from_bits(ty, 1 << inputs::fraction_bits(ty)));
    let (size, zero) = (cursor.unary(UnaryOp::Abs, x), cursor.constant(Constant::zero(ty)));
    let (subnormal, zero) =
        (cursor.compare(CompareOp::Lt, size, least), cursor.binary(BinaryOp::Mul, x, zero));
    cursor.select(subnormal, zero, x)
}

/// The table in the documentation of [`lower`], for a kernel without `fast_math`.
fn is_core(op: &Op, types: &[Scalar], target: Target) -> bool {
    use {BinaryOp::*, UnaryOp::*};
    let (int, real) = (types[0].is_int(), matches!(types[0], Scalar::F32 | Scalar::F64));
    match op {
        Op::Unary(Neg | Abs) | Op::Binary(Add | Sub | Mul | Min | Max) => int || real,
        Op::Binary(Div | Rem) if int => types[0].bits() < 64 || target.long_division,
        Op::Binary(Div) | Op::Unary(Sqrt) => real && target.exact_division,
        Op::Unary(RecipEstimate | RsqrtEstimate) => real && !target.exact_division,
        Op::Binary(Shl | Shr) => int && types[1] == types[0],
        Op::Unary(Not) | Op::Binary(And | Or | Xor) => true,
        Op::Unary(CountOnes | LeadingZeros | TrailingZeros) => types[0] == Scalar::U32,
        Op::Unary(Floor | Ceil | Trunc) => real,
        Op::MulAdd => real && target.fused_mul_add,
        Op::Compare(CompareOp::Eq | CompareOp::Ne) if types[0] == Scalar::Bool => true,
        Op::Compare(_) => int || real,
        Op::Cast(to) => !types[0].is_small_float() && !to.is_small_float(),
        Op::Check(_) => !types[0].is_small_float(),
        Op::Unary(_) | Op::Binary(_) | Op::MulAddFtz | Op::Clamp => false,
        _ => true,
    }
}

/// For a GPU, which may lack them, no 64-bit type comes in either.
fn only_the_core_is_left() -> Result<(), Failed> {
    let mut failures = Failures::default();
    let is_wide = |ty: &Scalar| ty.bits() == 64;
    let (wide, narrow): (Vec<_>, Vec<_>) = (Scalar::ALL.iter().flat_map(|&ty| cases::on(ty)))
        .map(|case| Probe::loaded(case, 1))
        .partition(|probe| probe.case.operands.iter().chain([&probe.case.result()]).any(is_wide));
    for (probes, allows_wide) in [(wide, true), (narrow, false)] {
        let compiled = trilby_passes::compile(batch::kernel(&probes))?;
        let unfused = Target { fused_mul_add: false, ..Target::GPU };
        let flushing = Target { wide_types: false, ..FLUSHING_MUL_ADD.target };
        for target in [Target::CPU, Target::GPU, unfused, flushing] {
            let function = lower(compiled.kernel(), &target)?.function;
            for InstData { op, operands, .. } in function.insts() {
                let types: Vec<_> =
                    operands.iter().filter_map(|&x| function.ty(x).as_scalar()).collect();
                let too_wide = !allows_wide && target != Target::CPU && types.iter().any(is_wide);
                if too_wide || !(types.is_empty() || is_core(op, &types, target)) {
                    failures.add(format!("{op:?} on {types:?}"), format!("is left for {target:?}"));
                }
            }
        }
    }
    failures.verdict()
}

fn too_much_arithmetic_is_refused() -> Result<(), Failed> {
    let compiled = trilby_passes::compile(Builder::kernel("sines", |b| {
        b.context("kc");
        let numbers = b.param("numbers", Type::buffer_mut(1, Scalar::F64));
        numbers.set(0, (0..20_000).fold(numbers.get(0), |x, _| x.sin()));
    })?)?;
    let error = lower(compiled.kernel(), &Target::GPU).err().ok_or("it was lowered")?;
    assert!(error.to_string().contains("passes the limit of 2000000 operations"), "{error}");
    Ok(())
}
