//! Programs in ordinary Rust, with rustc as their judge. The interpreter starts from the IR, so it cannot
//! see a fault in the front end or in its library.

mod iterators;
mod patterns;
mod types;
mod values;

use std::fmt::Write;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::OnceLock;

use fastrand::Rng;
use trilby_backends::{Device, Executable};
use trilby_ir::{Constant, Scalar, Type};

use crate::compare::compiled;
use crate::dumps::check_dumps;
use crate::launch::{Arguments, Array, launch};
use crate::seeds::{on_all_cores, seeds};
use crate::support::{self, Failed, Trial};

const WORK_ITEMS: usize = 19;
/// The length of `a` and of `work`.
const INPUTS: usize = 12;
const INTEGERS: [&str; 9] = ["i32", "i32", "u8", "i8", "i16", "u32", "i64", "u64", "usize"];

const KERNEL: &str = "
#[kernel]
fn each_row(kc: KernelContext, a: &Array2<i32>, work: &mut Array2<i32>, out: &mut Array<i32>) {
    out.set(kc.x, run(&a.array_view()[kc.x], &mut work.array_view()[kc.x]));
}";

/// One generator of programs.
struct Kind {
    name: &'static str,
    /// Gives items, with `pub fn run(a: &[i32], work: &mut [i32]) -> i32` among them.
    generate: fn(Rng) -> String,
    /// Pieces of text, with spaces between, that the first [`COUNT`] programs must have.
    constructs: &'static str,
    judged: OnceLock<Result<Vec<Program>, String>>,
}

/// How many programs of each kind run before any pass, by default. Other targets take the first few.
const COUNT: u64 = 64;

static KINDS: [Kind; 2] = [
    Kind::new("iterators", iterators::program, iterators::CONSTRUCTS),
    Kind::new("patterns", values::program, values::CONSTRUCTS),
];

struct Program {
    seed: u64,
    text: String,
    /// What rustc's code gives for each work-item.
    results: Vec<i32>,
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn prelude() -> String {
    let key = |ty| format!("impl Key for {ty} {{ fn key(&self) -> i32 {{ *self as i32 }} }}\n");
    INTEGERS[1..].iter().map(key).collect::<String>() + include_str!("prelude.rs")
}

/// The first contents of `a` and of `work`. They are small, so that ties and matches are common.
fn inputs() -> Vec<i32> {
    let mut rng = Rng::with_seed(1);
    (0..WORK_ITEMS * INPUTS).map(|_| rng.i32(-1..7)).collect()
}

fn output_of(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let [out, errors] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(out) } else { Err(format!("{command:?} fails:\n{errors}")) }
}

impl Kind {
    const fn new(name: &'static str, generate: fn(Rng) -> String, all: &'static str) -> Kind {
        Kind { name, generate, constructs: all, judged: OnceLock::new() }
    }

    /// Compiles the programs of `seeds` with rustc, as one file, and runs them.
    fn judge(&self, seeds: Range<u64>) -> Result<Vec<Program>, String> {
        let texts: Vec<_> =
            seeds.clone().map(|seed| (self.generate)(Rng::with_seed(seed))).collect();
        let (mut file, mut runs) = (prelude(), String::new());
        for (seed, text) in seeds.clone().zip(&texts) {
            writeln!(file, "mod seed_{seed} {{ use super::*;\n{text}\n}}").unwrap();
            write!(runs, "seed_{seed}::run, ").unwrap();
        }
        file += &format!(
            "fn main() {{
                for run in [{runs}] {{
                    for a in {:?}.chunks({INPUTS}) {{ println!(\"{{}}\", run(a, &mut a.to_vec())); }}
                }}
            }}",
            inputs()
        );
        let folder = tempfile::tempdir().map_err(|error| error.to_string())?;
        let (source, program) = (folder.path().join("judge.rs"), folder.path().join("judge.exe"));
        std::fs::write(&source, file).map_err(|error| error.to_string())?;
        let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
        rustc.args(["--edition=2024", "--cap-lints=allow", "-Cdebug-assertions=off", "-o"]);
        output_of(rustc.args([&program, &source]))?;
        let printed = output_of(&mut Command::new(program))?;
        let results: Vec<i32> = printed.lines().map(|line| line.parse().unwrap()).collect();
        let programs = seeds.zip(texts).zip(results.chunks(WORK_ITEMS));
        Ok(programs
            .map(|((seed, text), all)| Program { seed, text, results: all.into() })
            .collect())
    }

    fn programs(&self) -> Result<&[Program], String> {
        self.judged.get_or_init(|| self.judge(seeds(COUNT))).as_deref().map_err(String::clone)
    }

    fn run(&self, target: Target, count: u64) -> Result<(), Failed> {
        let programs = &self.programs()?[..seeds(count).count()];
        let outcomes = on_all_cores(programs.iter(), |program| {
            let outcome = catch_unwind(AssertUnwindSafe(|| program.check(target)));
            let problem = outcome.unwrap_or(Err("a panic".into())).err()?;
            Some(format!("==== seed {}: {problem}\n{}\n", program.seed, program.text))
        });
        let mut failures: Vec<_> = outcomes.into_iter().flatten().collect();
        println!("{}: {} programs, {} failed", self.name, programs.len(), failures.len());
        failures.sort_by_key(String::len);
        if failures.is_empty() { Ok(()) } else { Err(failures.concat().into()) }
    }

    fn constructs_occur(&self) -> Result<(), Failed> {
        let all: String = (0..COUNT).map(|seed| (self.generate)(Rng::with_seed(seed))).collect();
        let missing: Vec<_> =
            self.constructs.split_whitespace().filter(|piece| !all.contains(piece)).collect();
        assert!(missing.is_empty(), "no program has {missing:?}");
        Ok(())
    }

    fn results_vary(&self) -> Result<(), Failed> {
        let programs = self.programs()?;
        let varies = |program: &&Program| program.results.windows(2).any(|two| two[0] != two[1]);
        assert!(4 * programs.iter().filter(varies).count() >= 3 * programs.len());
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Target<'d> {
    /// Before any pass, under the sanitizer.
    Source,
    Dumps,
    Device(&'d Device),
}

impl Program {
    fn check(&self, target: Target) -> Result<(), String> {
        let kernel = compiled(&[&self.text, "\n", &prelude(), KERNEL].concat())?;
        match target {
            Target::Source => self.agrees(&Executable::sanitized(kernel)),
            Target::Device(device) => self.agrees(&device.load(kernel)),
            Target::Dumps => {
                check_dumps(kernel.source(), |dump| self.agrees(&Executable::reference(dump)))
            }
        }
    }

    fn agrees(&self, executable: &Executable) -> Result<(), String> {
        let array = |name: &str, ty, shape: &[usize]| {
            let mut inputs = inputs().into_iter();
            let shape = shape.iter().map(|&length| length as u32).collect();
            Array::new(name.into(), &ty, shape, |_| Constant::from(inputs.next().unwrap()))
        };
        let arrays = vec![
            array("a", Type::buffer(2, Scalar::I32), &[WORK_ITEMS, INPUTS]),
            array("work", Type::buffer_mut(2, Scalar::I32), &[WORK_ITEMS, INPUTS]),
            array("out", Type::buffer_mut(1, Scalar::I32), &[WORK_ITEMS]),
        ];
        let range = Some([WORK_ITEMS as u32, 1, 1]);
        let outcome = launch(executable, &Arguments { range, arrays, ..Arguments::default() })?;
        outcome.result.map_err(|error| format!("the launch fails: {error}"))?;
        let pairs = outcome.arrays[2].values().into_iter().zip(&self.results);
        match pairs.zip(inputs().chunks(INPUTS)).find(|((it, right), _)| *it != (**right).into()) {
            Some(((found, right), a)) => Err(format!("{found}, not {right}, from {a:?}")),
            None => Ok(()),
        }
    }
}

/// Those on `target`, if it has any.
pub(crate) fn trials_on(target: &str) -> Vec<Trial> {
    let of_kind = |kind: &'static Kind| {
        let name = |last: &str| format!("{}::{last}", kind.name);
        let on_device = |count| {
            support::on(target, kind.name, move |device| kind.run(Target::Device(device), count))
        };
        match target {
            "source" => vec![
                Trial::test(name("source"), || kind.run(Target::Source, COUNT)),
                Trial::test(name("constructs_occur"), || kind.constructs_occur()),
                Trial::test(name("results_vary"), || kind.results_vary()),
            ],
            "dumps" => vec![Trial::test(name("dumps"), || kind.run(Target::Dumps, 2))],
            "interp" => vec![on_device(24)],
            "cpu" | "vulkan" | "cuda" => vec![on_device(4)],
            _ => Vec::new(),
        }
    };
    KINDS.iter().flat_map(of_kind).collect()
}
