//! One workload at one size.

use std::path::Path;

use serde_json::{Map, json};
use trilby::benchmark::{self, BenchmarkDriver, Execution, Tolerance, Verdict};
use trilby::npy::Destination;
use trilby::{AnyArray, Error, Module, Result};

use crate::Workload;
use crate::problem::Problem;

/// Runs one workload at one size, on the same seeded data every time.
pub struct Driver {
    workload: &'static Workload,
    size: usize,
    fuses: bool,
    /// Made by the first run after `set_up`, so that its time includes the whole compiler.
    module: Option<Module>,
    problem: Option<Problem>,
    /// The data after one run of the baseline. Every device is judged by the same.
    solved: Option<Problem>,
}

impl Driver {
    /// It is an error if the workload is not defined at `size`.
    pub fn new(workload: &'static Workload, size: usize) -> Result<Driver> {
        let Workload { name, limits, .. } = workload;
        if !limits.contains(&size) {
            let (least, greatest) = (limits.start(), limits.end());
            let message =
                format!("{name} runs at sizes from {least} to {greatest}, and not {size}");
            return Err(Error::Argument(message));
        }
        Ok(Driver { workload, size, fuses: true, module: None, problem: None, solved: None })
    }

    /// Whether a program's tasks are fused, as they are by default.
    #[must_use]
    pub fn with_fusion(self, fuses: bool) -> Driver {
        Driver { fuses, ..self }
    }

    /// The arrays that validation looks at, by name.
    pub fn results(&mut self) -> Result<Vec<(&'static str, &mut AnyArray)>> {
        let results = self.problem()?.buffers.iter_mut().filter(|it| it.tolerance.is_some());
        Ok(results.map(|buffer| (buffer.name, &mut buffer.array)).collect())
    }

    /// Saves each input in `folder` as `NAME.npy`, and each result of the baseline as `NAME.result.npy`.
    /// `launches.json` has the launches of plain kernels, the inputs' names and the results' tolerances.
    pub fn save(&mut self, folder: &Path) -> Result<()> {
        let mut inputs = Vec::new();
        for input in self.fresh()?.buffers.iter().filter(|buffer| buffer.is_input) {
            inputs.push(input.name);
            input.array.save_npy(folder.join(format!("{}.npy", input.name)))?;
        }
        let (source, module) = (self.workload.source.map(|it| it.0), self.workload.module()?);
        let (solved, mut tolerances) = (self.solved()?, Map::new());
        for result in &solved.buffers {
            if let Some(Tolerance { absolute, relative }) = result.tolerance {
                result.array.save_npy(folder.join(format!("{}.result.npy", result.name)))?;
                let tolerance = json!({ "absolute": absolute, "relative": relative });
                tolerances.insert(result.name.into(), tolerance);
            }
        }
        let launches = solved.launches(&module)?;
        let described = json!({
            "source": source, "launches": launches, "inputs": inputs, "tolerances": tolerances
        });
        let file = Destination::new(folder.join("launches.json"))?;
        file.stage(|out| writeln!(out, "{described:#}"))?.commit()
    }

    fn solved(&mut self) -> Result<&Problem> {
        let problem = match self.solved.take() {
            Some(problem) => problem,
            None => {
                let mut problem = self.fresh()?;
                problem.run_baseline()?;
                problem
            }
        };
        Ok(self.solved.insert(problem))
    }

    fn fresh(&self) -> Result<Problem> {
        (self.workload.problem)(self.size)
    }

    fn problem(&mut self) -> Result<&mut Problem> {
        self.problem.as_mut().ok_or_else(not_set_up)
    }
}

fn not_set_up() -> Error {
    Error::Argument("the benchmark has no data before `set_up`".into())
}

impl BenchmarkDriver for Driver {
    fn name(&self) -> &str {
        self.workload.name
    }

    fn sizes(&self) -> Vec<usize> {
        let sides = std::iter::repeat_n(self.size, self.workload.largest.0 as usize);
        sides.chain(self.workload.filter).collect()
    }

    fn set_up(&mut self) -> Result<()> {
        self.problem = Some(self.fresh()?);
        Ok(())
    }

    fn run(&mut self, execution: &mut Execution) -> Result<()> {
        let module = match &mut self.module {
            Some(module) => module,
            slot => slot.insert(self.workload.module()?),
        };
        self.problem.as_mut().ok_or_else(not_set_up)?.run(module, self.fuses, execution)
    }

    fn run_sequential(&mut self) -> Result<()> {
        self.problem()?.run_baseline()
    }

    fn validate(&mut self) -> Result<Verdict> {
        self.solved()?;
        let found = &self.problem.as_ref().ok_or_else(not_set_up)?.buffers;
        for (found, right) in found.iter().zip(self.solved.iter().flat_map(|it| &it.buffers)) {
            if let Some(tolerance) = right.tolerance
                && let Verdict::Invalid(cause) =
                    benchmark::compare(&found.array, &right.array, tolerance)?
            {
                return Ok(Verdict::Invalid(format!("in `{}`, {cause}", right.name)));
            }
        }
        Ok(Verdict::Valid)
    }

    fn tear_down(&mut self) {
        (self.module, self.problem) = (None, None);
    }
}
