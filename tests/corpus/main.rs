//! Ordinary Rust gives the same bits under rustc and on every device.
//!
//! Each file in `cases` is both a module of this program and the source of a kernel. Its `run` gets
//! one work-item's row of each array.

mod cases;
#[path = "../support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::process::ExitCode;

use trilby::{Accelerator, Array2, Module};

use cases::CASES;
use support::{Failed, Trial};

/// Not a whole number of gangs or of subgroups.
const WORK_ITEMS: usize = 77;
const INPUTS: usize = 16;
const OUTPUTS: usize = 32;

/// It follows the text of a case, so that errors and faults give the case's own lines.
const KERNEL: &str = "
#[kernel]
fn each_row(kc: KernelContext, ints: &Array2<i32>, floats: &Array2<f32>, out: &mut Array2<u32>) {
    run(&ints.array_view()[kc.x], &floats.array_view()[kc.x], &mut out.array_view()[kc.x]);
}";

struct Case {
    name: &'static str,
    text: &'static str,
    run: fn(ints: &[i32], floats: &[f32], out: &mut [u32]),
}

/// The rows of one work-item, after the host has run a case on them.
struct Rows {
    ints: [i32; INPUTS],
    floats: [f32; INPUTS],
    out: [u32; OUTPUTS],
}

impl Case {
    fn trials(&'static self) -> Vec<Trial> {
        let mut trials = support::on_every_device(self.name, |device| {
            self.matches_the_host(&Accelerator::open(&device.info().id)?)
        });
        trials.push(Trial::test(format!("{}::source", self.name), || {
            self.matches_the_host(&Accelerator::sanitizer())
        }));
        trials.push(Trial::test(format!("{}::host", self.name), || self.depends_on_its_inputs()));
        trials
    }

    fn on_the_host(&self) -> Vec<Rows> {
        let mut rng = fastrand::Rng::with_seed(1);
        let work_item = |_| {
            // So few values give most rows a tie.
            let ints = std::array::from_fn(|_| rng.i32(-50..50));
            let floats = std::array::from_fn(|_| 2.0 * rng.f32() - 1.0);
            let mut out = [0; OUTPUTS];
            (self.run)(&ints, &floats, &mut out);
            Rows { ints, floats, out }
        };
        (0..WORK_ITEMS).map(work_item).collect()
    }

    fn depends_on_its_inputs(&self) -> Result<(), Failed> {
        let results: HashSet<_> = self.on_the_host().iter().map(|rows| rows.out).collect();
        assert!(results.len() > WORK_ITEMS / 2, "there are only {} results", results.len());
        Ok(())
    }

    fn matches_the_host(&self, accelerator: &Accelerator) -> Result<(), Failed> {
        let file = format!("tests/corpus/cases/{}.rs", self.name);
        let module = Module::parse(&file, &[self.text, KERNEL].concat())?;
        let host = self.on_the_host();
        let ints: Vec<_> = host.iter().flat_map(|rows| rows.ints).collect();
        let floats: Vec<_> = host.iter().flat_map(|rows| rows.floats).collect();
        let ints = Array2::from_shape([WORK_ITEMS, INPUTS], &ints)?;
        let floats = Array2::from_shape([WORK_ITEMS, INPUTS], &floats)?;
        let mut out = Array2::<u32>::new([WORK_ITEMS, OUTPUTS])?;
        let call = module.kernel("each_row")?.call().arg(&ints).arg(&floats).arg(&mut out);
        accelerator.launch(call.range(WORK_ITEMS))?;

        let found = out.to_vec()?;
        for (x, (Rows { ints, floats, out }, found)) in
            host.iter().zip(found.chunks(OUTPUTS)).enumerate()
        {
            if let Some(at) = (0..OUTPUTS).find(|&at| found[at] != out[at]) {
                let (found, right) = (shown(found[at]), shown(out[at]));
                return Err(Failed::from(format!(
                    "in work-item {x}, `out[{at}]` is {found}, and rustc gives {right}\n\
                     ints: {ints:?}\nfloats: {floats:?}"
                )));
            }
        }
        Ok(())
    }
}

/// A word, with the numbers that it may stand for.
fn shown(bits: u32) -> String {
    format!("{bits:#010x} ({} or {:?})", bits as i32, f32::from_bits(bits))
}

fn every_file_is_listed() -> Result<(), Failed> {
    for entry in std::fs::read_dir("tests/corpus/cases")? {
        let path = entry?.path();
        let is_listed = CASES.iter().any(|case| path.file_stem() == Some(case.name.as_ref()));
        assert!(is_listed, "`tests/corpus/cases.rs` lacks {}", path.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    let listed = Trial::test("every_file_is_listed", every_file_is_listed);
    support::run(CASES.iter().flat_map(Case::trials).chain([listed]).collect())
}
