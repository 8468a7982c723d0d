//! Puts many operations into one kernel, runs it, and judges each result.
//!
//! The kernel has an input and an output buffer for each type. An operand or a result is a column
//! in one of them.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use trilby_ir::builder::{Builder, Val};
use trilby_ir::{Constant, Kernel, Op, Scalar, Type};

use crate::cases::Case;
use crate::inputs::{self, Row};
use crate::judge::{self, Failures};
use crate::machine::{Array, Machine};
use crate::support::Failed;

/// Where an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Loaded,
    Argument,
    Constant(Constant),
}

/// An operation with its inputs. The probes of one batch have as many rows, lanes and launches.
pub(crate) struct Probe {
    pub(crate) case: Case,
    pub(crate) rows: Vec<Row>,
    sources: Vec<Source>,
    /// A work-item takes this many rows as one vector, unless it is 1.
    lanes: u8,
    /// The rows are split evenly among launches, each with its own arguments.
    launches: usize,
}

impl Probe {
    pub(crate) fn of_rows(case: Case, rows: impl IntoIterator<Item = Row>) -> Probe {
        let sources = vec![Source::Loaded; case.operands.len()];
        Probe { case, rows: rows.into_iter().collect(), sources, lanes: 1, launches: 1 }
    }

    pub(crate) fn loaded(case: Case, count: usize) -> Probe {
        let rows = inputs::rows(&case, count);
        Probe::of_rows(case, rows)
    }

    /// All operands after the first are arguments.
    pub(crate) fn uniform(case: Case, first: Source) -> Probe {
        let (launches, items) = (24, 3);
        let mut probe = Probe { launches, ..Probe::loaded(case, launches * items) };
        probe.sources.fill(Source::Argument);
        probe.sources[0] = first;
        probe.share(usize::from(first == Source::Loaded), items);
        probe
    }

    pub(crate) fn constant(case: Case, position: usize, value: Constant) -> Probe {
        let mut probe = Probe::loaded(case, 83);
        probe.sources[position] = Source::Constant(value);
        probe.rows.iter_mut().for_each(|row| row[position] = value);
        probe
    }

    pub(crate) fn vector(case: Case, lanes: u8) -> Probe {
        let mut probe = Probe { lanes, ..Probe::loaded(case, 204) };
        if (1..probe.case.operands.len()).any(|position| !probe.is_vector(position)) {
            probe.share(1, lanes.into());
        }
        probe
    }

    /// Gives each run of rows the same operands from `position` on.
    fn share(&mut self, position: usize, run: usize) {
        for rows in self.rows.chunks_mut(run) {
            let first = rows[0].clone();
            rows.iter_mut().for_each(|row| row[position..].copy_from_slice(&first[position..]));
        }
    }

    /// A count or an exponent of another type is one scalar for all lanes.
    fn is_vector(&self, position: usize) -> bool {
        self.lanes > 1 && self.case.operands[position] == self.case.operands[0]
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {:?}", self.case, self.sources)?;
        if self.lanes > 1 { write!(f, " in {} lanes", self.lanes) } else { Ok(()) }
    }
}

/// The buffers of a batch: the type of each, whether it is written, and how many columns it has.
#[derive(Default)]
struct Buffers(Vec<(Scalar, bool, usize)>);

#[derive(Clone, Copy)]
struct Column {
    buffer: usize,
    start: usize,
}

struct Batch<'p> {
    probes: &'p [Probe],
    /// Rows in one launch.
    height: usize,
    buffers: Buffers,
    /// For each probe, the column of each operand that is loaded, and that of the result.
    columns: Vec<(Vec<Option<Column>>, Column)>,
}

impl Buffers {
    fn column(&mut self, ty: Scalar, written: bool, height: usize) -> Column {
        let ty = if ty == Scalar::Bool { Scalar::U8 } else { ty };
        let known = self.0.iter().position(|buffer| (buffer.0, buffer.1) == (ty, written));
        let buffer = known.unwrap_or_else(|| {
            self.0.push((ty, written, 0));
            self.0.len() - 1
        });
        self.0[buffer].2 += 1;
        Column { buffer, start: (self.0[buffer].2 - 1) * height }
    }
}

impl<'p> Batch<'p> {
    fn of(probes: &'p [Probe]) -> Batch<'p> {
        let (height, mut buffers) = (probes[0].rows.len() / probes[0].launches, Buffers::default());
        let place = |probe: &Probe| {
            let operands = probe.case.operands.iter().zip(&probe.sources);
            let inputs = operands
                .map(|(&ty, &source)| {
                    (source == Source::Loaded).then(|| buffers.column(ty, false, height))
                })
                .collect();
            (inputs, buffers.column(probe.case.result(), true, height))
        };
        Batch { columns: probes.iter().map(place).collect(), probes, height, buffers }
    }

    fn kernel(&self) -> Kernel {
        let built = Builder::kernel("operations", |b| {
            let (item, lanes) = (b.context("kc").x(), self.probes[0].lanes);
            let declare = |(at, &(ty, written, _)): (usize, &(Scalar, bool, usize))| {
                let ty = if written { Type::buffer_mut(1, ty) } else { Type::buffer(1, ty) };
                b.param(&format!("buffer{at}"), ty)
            };
            let buffers: Vec<_> = self.buffers.0.iter().enumerate().map(declare).collect();
            let cell = |column: Column, lane: u8| {
                buffers[column.buffer]
                    .at(item * i32::from(lanes) + (column.start as i32 + i32::from(lane)))
            };
            for (number, (probe, (inputs, output))) in
                self.probes.iter().zip(&self.columns).enumerate()
            {
                let operand = |(position, &ty): (usize, &Scalar)| match (
                    inputs[position],
                    probe.sources[position],
                ) {
                    (None, Source::Constant(value)) => b.value(value),
                    (None, _) => b.param(&format!("argument{number}_{position}"), ty),
                    (Some(column), _) if ty == Scalar::Bool => cell(column, 0).get().ne(0),
                    (Some(column), _) if probe.is_vector(position) => {
                        let members: Vec<_> =
                            (0..lanes).map(|lane| cell(column, lane).get()).collect();
                        b.construct(Type::Vector(ty, lanes), &members)
                    }
                    (Some(column), _) => cell(column, 0).get(),
                };
                let operands: Vec<Val> =
                    probe.case.operands.iter().enumerate().map(operand).collect();
                let result = probe.case.build(&operands);
                for lane in 0..lanes {
                    let value =
                        if lanes > 1 { b.op(Op::Extract(lane.into()), &[result]) } else { result };
                    cell(*output, lane).set(if value.ty() == Type::BOOL {
                        value.cast(Scalar::U8)
                    } else {
                        value
                    });
                }
            }
        });
        built.expect("every case is well typed")
    }

    /// The arguments and the buffers of the launch that starts at row `first`.
    fn arguments(&self, first: usize) -> (Vec<Constant>, Vec<Array>) {
        let array =
            |&(ty, _, columns): &(Scalar, bool, usize)| Array::new(ty, columns * self.height);
        let (mut scalars, mut arrays) =
            (Vec::new(), self.buffers.0.iter().map(array).collect::<Vec<_>>());
        for (probe, (inputs, _)) in self.probes.iter().zip(&self.columns) {
            let rows = &probe.rows[first..first + self.height];
            for (position, &input) in inputs.iter().enumerate() {
                if let Some(Column { buffer, start }) = input {
                    rows.iter()
                        .zip(start..)
                        .for_each(|(row, at)| arrays[buffer].set(at, row[position]));
                } else if probe.sources[position] == Source::Argument {
                    scalars.push(rows[0][position]);
                }
            }
        }
        (scalars, arrays)
    }
}

/// The kernel of a batch.
pub(crate) fn kernel(probes: &[Probe]) -> Kernel {
    Batch::of(probes).kernel()
}

/// The result of each row of each probe.
pub(crate) fn run(machine: &Machine, probes: &[Probe]) -> Result<Vec<Vec<Constant>>, Failed> {
    let batch = Batch::of(probes);
    let executable = machine.load(batch.kernel())?;
    let mut results = vec![Vec::new(); probes.len()];
    for launch in 0..probes[0].launches {
        let (scalars, mut arrays) = batch.arguments(launch * batch.height);
        machine.launch(
            &executable,
            batch.height / usize::from(probes[0].lanes),
            &scalars,
            &mut arrays,
        )?;
        for ((probe, (_, output)), results) in probes.iter().zip(&batch.columns).zip(&mut results) {
            let is_bool = probe.case.result() == Scalar::Bool;
            let stored = (0..batch.height).map(|row| arrays[output.buffer].get(output.start + row));
            results.extend(
                stored.map(|x| if is_bool && x.bits() < 2 { x.as_bool().into() } else { x }),
            );
        }
    }
    Ok(results)
}

/// Fails unless every result is one that the language allows.
pub(crate) fn check(machine: &Machine, probes: &[Probe]) -> Result<(), Failed> {
    check_by(machine, probes, &|case, row, got, wanted| {
        judge::agrees(case, row, got, wanted)
            || (machine.may_flush(case) && judge::agrees_if_flushed(case, row, got))
    })
}

/// Says whether, for a case on a row, the first result may stand for the second.
type Allows<'a> = &'a dyn Fn(&Case, &[Constant], Constant, Constant) -> bool;

/// Fails unless `allows` accepts every result.
pub(crate) fn check_by(machine: &Machine, probes: &[Probe], allows: Allows) -> Result<(), Failed> {
    let mut failures = Failures::default();
    // A driver's time grows faster than the size of a kernel.
    probes.chunks(48).for_each(|probes| collect(machine, probes, allows, &mut failures));
    failures.verdict()
}

/// A batch that does not run is halved until the operations at fault are found.
fn collect(machine: &Machine, probes: &[Probe], allows: Allows, failures: &mut Failures) {
    let outcome = catch_unwind(AssertUnwindSafe(|| run(machine, probes)));
    match (outcome.unwrap_or_else(|_| Err("the compiler panicked".into())), probes) {
        (Err(error), [probe]) => failures.add(probe, error.message().unwrap_or_default().into()),
        (Err(error), _) => {
            let (before, (first, second)) = (failures.count(), probes.split_at(probes.len() / 2));
            collect(machine, first, allows, failures);
            collect(machine, second, allows, failures);
            if failures.count() == before {
                let what = format!("the batch of {} from {}", probes.len(), probes[0]);
                failures.add(what, error.message().unwrap_or_default().into());
            }
        }
        (Ok(results), _) => {
            for (probe, results) in probes.iter().zip(results) {
                for (row, got) in probe.rows.iter().zip(results) {
                    let wanted = probe.case.eval(row).expect("no row faults");
                    if got != wanted && !allows(&probe.case, row, got, wanted) {
                        failures.wrong(probe, row, got, wanted);
                    }
                }
            }
        }
    }
}
