//! Loops of integer sums, comparisons and conditional updates, on numbers that are often about to
//! wrap. They are what reassociation, narrowing and reverse if-conversion rewrite, and the general
//! programs seldom have them.

use fastrand::Rng;
use trilby_backends::vulkan::Reshape;
use trilby_backends::{Device, Executable};
use trilby_ir::{Constant, Diagnostic, Scalar, Type, limits};
use trilby_passes::lower::{Target, lower};
use trilby_passes::{History, Runner};

use crate::compare::compiled;
use crate::launch::{Arguments, Array, launch};
use crate::seeds::{check_each, seeds};
use crate::support::{self, Failed};

const TYPES: [Scalar; 6] =
    [Scalar::I16, Scalar::U8, Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];
const ITEMS: u32 = 40;
const LOOPS: u32 = 6;

struct Generator(Rng);

impl Generator {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// A `ty` that changes with the counter `i`, or one that is loop-invariant.
    fn term(&mut self, ty: Scalar, changes: bool) -> String {
        let from = if self.0.bool() { ty } else { self.pick(&TYPES) };
        let leaf = match self.0.u8(..4) {
            0 if changes => "i".into(),
            _ if changes => format!("in_{from}.get(i)"),
            0 => "kc.x".into(),
            1 => format!("own_{from}"),
            _ => format!("arg_{from}"),
        };
        match self.0.u8(..8) {
            0 => format!("(({leaf} & 63) as {ty})"),
            1 => format!("(({leaf} >> {}) as {ty})", self.pick(&[3, 31, 32, 33])),
            2 => format!("({leaf} as {ty} * {})", self.0.u8(2..100)),
            _ => format!("({leaf} as {ty})"),
        }
    }

    fn sum(&mut self, ty: Scalar, changes: bool) -> String {
        let mut sum = self.term(ty, changes);
        for _ in 0..self.0.u8(1..4) {
            let changes = self.0.u8(..5) == 0;
            let (op, term) = (self.pick(&["+", "-"]), self.term(ty, changes));
            sum = if self.0.bool() {
                format!("({sum} {op} {term})")
            } else {
                format!("({term} {op} {sum})")
            };
        }
        sum
    }

    /// A loop that stores what it finds in this row of `out`.
    fn repeat(&mut self, row: u32) -> String {
        let ty = self.pick(&TYPES);
        let (sum, other) = (self.sum(ty, true), self.sum(ty, false));
        let order = self.pick(&["==", "!=", "<", "<=", ">", ">="]);
        let statement = match self.0.u8(..7) {
            0 => format!("p = p * 3 ^ {sum};"),
            1 => format!("p ^= {sum} {} ({} | 1);", self.pick(&["/", "%"]), self.term(ty, true)),
            2 => format!("q ^= ({sum} as f32).to_bits() as i32;"),
            3 => format!("let v = {sum}; if v > p {{ (p, q, r) = (v, i, q); }}"),
            4 => format!("if in_{ty}.get(i) == own_{ty} {{ (p, q, r) = (arg_{ty}, i, q); }}"),
            _ => format!("q = q * 3 + ({sum} {order} {other}) as i32;"),
        };
        format!(
            "let (mut p, mut q, mut r) = (0{ty}, 0, kc.x);
            for i in 0..in_u8.len() {{ {statement} }}
            out.set({row}, kc.x, p as i64 ^ (q * 64 + r) as i64);\n"
        )
    }

    fn kernel(&mut self) -> String {
        let params = TYPES.map(|ty| format!("in_{ty}: &Array<{ty}>, arg_{ty}: {ty}, ")).concat();
        let own = TYPES.map(|ty| format!("let own_{ty} = in_{ty}.get(kc.x);\n")).concat();
        let loops: String = (0..LOOPS).map(|row| self.repeat(row)).collect();
        format!(
            "#[kernel]\nfn sums(kc: KernelContext, {params}out: &mut Array2<i64>) {{\n{own}{loops}}}"
        )
    }

    fn number(&mut self, ty: Scalar) -> Constant {
        let ((least, greatest), any) = (ty.range(), self.0.i128(..));
        Constant::int(ty, self.pick(&[0, 0, least, greatest, 1 << 31, any]) + self.0.i128(-2..=2))
    }

    fn arguments(&mut self) -> Arguments {
        let mut input = |ty| {
            Array::new(format!("in_{ty}").into(), &Type::buffer(1, ty), vec![ITEMS], |ty| {
                self.number(ty)
            })
        };
        let mut arrays = TYPES.map(&mut input).to_vec();
        let out = Type::buffer_mut(2, Scalar::I64);
        arrays.push(Array::new("out".into(), &out, vec![LOOPS, ITEMS], Constant::zero));
        let scalars = TYPES.map(|ty| self.number(ty)).into();
        Arguments { range: Some([ITEMS, 1, 1]), scalars, arrays, ..Arguments::default() }
    }
}

/// A GPU reassociates only what it tiles, so there every launch is tiled.
pub(crate) fn run(device: &Device) -> Result<(), Failed> {
    let tiled = || support::reopen(device, Reshape::Tile([2, 1, 1]), None);
    let tiled = device.has_own_memory().then(tiled).transpose()?;
    check_each(seeds(8), |seed| check(seed, tiled.as_ref().unwrap_or(device)))
}

/// Fails if `device` differs from the interpreter on the kernel of `seed`.
fn check(seed: u64, device: &Device) -> Result<(), String> {
    let mut generator = Generator(Rng::with_seed(seed));
    let text = generator.kernel();
    let kernel = compiled(&text)?;
    let (reference, executable) = (Executable::reference(kernel.clone()), device.load(kernel));
    for _ in 0..2 {
        let arguments = generator.arguments();
        let stored = |executable| {
            let outcome = launch(executable, &arguments)?;
            outcome.result.map_err(|error| error.to_string())?;
            Ok::<_, String>(outcome.arrays[TYPES.len()].values())
        };
        let (wanted, found) = (stored(&reference)?, stored(&executable)?);
        if let Some(at) = wanted.iter().zip(&found).position(|(a, b)| a != b) {
            return Err(format!("seed {seed}: loop {} is wrong in\n{text}", at / ITEMS as usize));
        }
    }
    Ok(())
}

/// Whether each of the three rewrites changes the kernel of `seed`.
pub(crate) fn rewritten(seed: u64) -> Result<[bool; 3], String> {
    type Rewrite = fn(&mut Runner) -> Result<(), Diagnostic>;
    let rewrites: [Rewrite; 3] =
        [Runner::reassociate, Runner::narrow_to_words, Runner::branch_on_rare_updates];
    let kernel = compiled(&Generator(Rng::with_seed(seed)).kernel())?;
    limits::with_deep_stack(|| {
        let core = lower(kernel.kernel(), &Target::CPU).map_err(|error| error.to_string())?;
        Ok(rewrites.map(|rewrite| {
            let mut runner = Runner::new(core.clone(), History::Dropped);
            rewrite(&mut runner).is_ok() && runner.kernel().to_string() != core.to_string()
        }))
    })
}
