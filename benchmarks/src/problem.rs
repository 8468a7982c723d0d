//! A workload's data at one size, with the launches and the baseline that compute on it.

use fastrand::Rng;
use serde_json::{Value, json};
use trilby::benchmark::{Execution, Timing, Tolerance};
use trilby::{AnyArray, Array, Constant, Element, Module, Result, TaskGraph};

pub(crate) struct Problem {
    pub(crate) buffers: Vec<Buffer>,
    tasks: Vec<Task>,
    /// What comes after `tasks`: library tasks and task graphs.
    steps: Vec<Box<Step>>,
    baseline: Box<Baseline>,
}

/// It is told whether a task graph is to be fused.
type Step = dyn FnMut(&mut Execution, bool) -> Result<()>;
type Baseline = dyn Fn(Vec<&mut [u8]>);

pub(crate) struct Buffer {
    pub(crate) name: &'static str,
    pub(crate) array: AnyArray,
    /// Whether an execution uploads it.
    pub(crate) is_input: bool,
    /// How right it must be, if it is a result, which an execution downloads.
    pub(crate) tolerance: Option<Tolerance>,
}

/// One launch. Its buffers and its scalars are each in the order of the kernel's parameters.
struct Task {
    kernel: &'static str,
    buffers: Vec<&'static str>,
    scalars: Vec<Constant>,
    range: Vec<usize>,
}

impl Buffer {
    /// An input, with its elements in row-major order from `element`.
    pub(crate) fn input<T: Element, const N: usize>(
        name: &'static str,
        shape: [usize; N],
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Buffer> {
        let mut array = Array::<T, N>::new(shape)?;
        array.write()?.iter_mut().enumerate().for_each(|(index, slot)| *slot = element(index));
        Ok(Buffer { name, array: array.into(), is_input: true, tolerance: None })
    }

    /// An input from random numbers. The name seeds them.
    pub(crate) fn random<T: Element, const N: usize>(
        name: &'static str,
        shape: [usize; N],
        element: impl Fn(&mut Rng) -> T,
    ) -> Result<Buffer> {
        let mut rng =
            Rng::with_seed(name.bytes().fold(0, |seed, byte| seed << 5 ^ u64::from(byte)));
        Buffer::input(name, shape, |_| element(&mut rng))
    }

    /// Room for what one task hands to the next. Every bit starts as 1, which is NaN or -1 and
    /// never a right result, so that an element that is left out shows.
    pub(crate) fn scratch<T: Element, const N: usize>(
        name: &'static str,
        shape: [usize; N],
    ) -> Result<Buffer> {
        let mut array = AnyArray::new(T::ty(), &shape)?;
        array.bytes_mut()?.fill(u8::MAX);
        Ok(Buffer { name, array, is_input: false, tolerance: None })
    }

    /// Room for a result.
    pub(crate) fn output<T: Element, const N: usize>(
        name: &'static str,
        shape: [usize; N],
        tolerance: Tolerance,
    ) -> Result<Buffer> {
        Ok(Buffer::scratch::<T, N>(name, shape)?.checked(tolerance))
    }

    /// The same buffer, as a result.
    pub(crate) fn checked(self, tolerance: Tolerance) -> Buffer {
        Buffer { tolerance: Some(tolerance), ..self }
    }

    /// Adds it to `all`, and gives a view of it for a library task or a task graph.
    pub(crate) fn join<T: Element, const N: usize>(
        self,
        all: &mut Vec<Buffer>,
    ) -> Result<Array<T, N>> {
        let array = Array::<T, N>::try_from(self.array)?;
        let view = array.slice(0, array.shape()[0])?;
        all.push(Buffer { array: array.into(), ..self });
        Ok(view)
    }
}

impl Problem {
    /// `baseline` gets the bytes of each of the `N` buffers.
    pub(crate) fn new<const N: usize>(
        buffers: impl Into<Vec<Buffer>>,
        baseline: impl Fn([&mut [u8]; N]) + 'static,
    ) -> Problem {
        let baseline = Box::new(move |bytes: Vec<&mut [u8]>| {
            baseline(bytes.try_into().expect("there are bytes for each buffer"))
        });
        Problem { buffers: buffers.into(), tasks: Vec::new(), steps: Vec::new(), baseline }
    }

    /// Adds a launch on all the buffers, in their order.
    pub(crate) fn task(
        self,
        kernel: &'static str,
        scalars: &[Constant],
        range: &[usize],
    ) -> Problem {
        let buffers: Vec<_> = self.buffers.iter().map(|buffer| buffer.name).collect();
        self.task_on(kernel, &buffers, scalars, range)
    }

    /// Adds a launch on these buffers.
    pub(crate) fn task_on(
        mut self,
        kernel: &'static str,
        buffers: &[&'static str],
        scalars: &[Constant],
        range: &[usize],
    ) -> Problem {
        let (buffers, scalars, range) = (buffers.into(), scalars.into(), range.into());
        self.tasks.push(Task { kernel, buffers, scalars, range });
        self
    }

    /// Adds the launch of a library task.
    pub(crate) fn library(
        mut self,
        mut launch: impl FnMut(&mut Execution) -> Result<()> + 'static,
    ) -> Problem {
        self.steps.push(Box::new(move |execution, _| launch(execution)));
        self
    }

    /// Adds a task graph, which runs so many `times` in a row. The first execution makes its plan.
    pub(crate) fn graph(mut self, graph: &TaskGraph, times: usize) -> Result<Problem> {
        let (snapshot, mut plan) = (graph.snapshot()?, None);
        self.steps.push(Box::new(move |execution, fuses| {
            let make = || snapshot.plan(execution.accelerator()).with_fusion(fuses);
            let plan = plan.get_or_insert_with(make);
            execution.repeat(plan, times)
        }));
        Ok(self)
    }

    /// Each launch of a kernel of `module`, for another program to repeat.
    pub(crate) fn launches(&self, module: &Module) -> Result<Vec<Value>> {
        self.tasks.iter().map(|task| task.describe(module)).collect()
    }

    pub(crate) fn run_baseline(&mut self) -> Result<()> {
        let guards = self.buffers.iter_mut().map(|buffer| buffer.array.bytes_mut());
        let mut guards = guards.collect::<Result<Vec<_>>>()?;
        (self.baseline)(guards.iter_mut().map(|guard| &mut **guard).collect());
        Ok(())
    }

    pub(crate) fn run(
        &mut self,
        module: &Module,
        fuses: bool,
        execution: &mut Execution,
    ) -> Result<()> {
        // Data moves only when the other side needs it, so the host has to ask for it.
        let transfers = execution.timing() == Timing::Execution;
        for buffer in self.buffers.iter_mut().filter(|buffer| transfers && buffer.is_input) {
            buffer.array.bytes_mut()?;
        }
        for task in &self.tasks {
            task.launch(module, &mut self.buffers, execution)?;
        }
        self.steps.iter_mut().try_for_each(|step| step(execution, fuses))?;
        for buffer in self.buffers.iter().filter(|buffer| transfers && buffer.tolerance.is_some()) {
            buffer.array.bytes()?;
        }
        Ok(())
    }
}

impl Task {
    fn describe(&self, module: &Module) -> Result<Value> {
        let (mut buffers, mut scalars) = (self.buffers.iter(), self.scalars.iter());
        let number = |it: &Constant| match it.ty().is_float() {
            true => json!(it.as_float()),
            false => json!(it.as_int() as i64),
        };
        let arguments = module.kernel(self.kernel)?.params().iter().map(|param| {
            match param.ty.is_reference() {
                true => json!([&*param.name, buffers.next()]),
                false => json!([&*param.name, scalars.next().map(number)]),
            }
        });
        let arguments: Vec<_> = arguments.collect();
        Ok(json!({ "kernel": self.kernel, "range": self.range, "arguments": arguments }))
    }

    fn launch(&self, module: &Module, all: &mut [Buffer], execution: &mut Execution) -> Result<()> {
        let position = |buffer: &Buffer| self.buffers.iter().position(|&name| name == buffer.name);
        let mut buffers: Vec<_> = all.iter_mut().filter(|it| position(it).is_some()).collect();
        buffers.sort_by_key(|buffer| position(buffer));
        let (mut buffers, mut scalars) = (buffers.into_iter(), self.scalars.iter());
        let kernel = module.kernel(self.kernel)?;
        let range = [0, 1, 2].map(|axis| self.range.get(axis).copied().unwrap_or(1));
        let mut call = kernel.call().range(range);
        for param in kernel.params() {
            call = match param.ty.is_reference() {
                true => call.arg(&mut buffers.next().expect("the task names each buffer").array),
                false => call.arg(*scalars.next().expect("the task has each scalar")),
            };
        }
        execution.launch(call)
    }
}
