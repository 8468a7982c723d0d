//! Task graphs and their plans.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use trilby::{ExecutionPlan, Task, Type};

use crate::arguments::{Arguments, append_value, extents, not_a_task};
use crate::array::{Array, Leases, alias, with_arrays};
use crate::device::Device;
use crate::dtype;
use crate::error::{OrRaise, argument, class_of, unavailable};
use crate::inspection;
use crate::kernel::Kernel;
use crate::library::Recorder;
use crate::operand::Operands;
use crate::process::{Local, detached, lock};
use crate::values::Scalars;

/// What the library does not keep of a task.
#[derive(Clone)]
struct Note {
    /// Unless it is of the library.
    kernel: Option<trilby::Kernel>,
    /// The one that it names.
    device: Option<Device>,
    /// The first that one of its arrays has.
    home: Option<Device>,
    leases: Vec<Arc<Leases>>,
}

impl Note {
    fn new(
        kernel: Option<&trilby::Kernel>,
        device: Option<Device>,
        operands: &Operands,
    ) -> PyResult<Note> {
        let mut note = Note { kernel: kernel.cloned(), device, home: None, leases: Vec::new() };
        for (name, operand) in &operands.0 {
            let borrowed = || {
                argument(format!(
                    "`{name}` is borrowed memory, which a task graph cannot keep\n  help: copy it to a `trilby.Array`"
                ))
            };
            let array = operand.own().ok_or_else(borrowed)?.get();
            note.home = note.home.or(array.home);
            note.leases.push(array.leases.clone());
        }
        Ok(note)
    }
}

/// Gives `keep` the task that `work` would launch with these arguments, without the GIL.
fn record(
    work: &Bound<PyAny>,
    args: &Bound<PyTuple>,
    kwargs: Option<&Bound<PyDict>>,
    keep: impl FnOnce(Task, Note) -> trilby::Result<()> + Send,
) -> PyResult<()> {
    let py = work.py();
    if let Ok(kernel) = work.cast::<Kernel>() {
        let kernel = &*kernel.get().kernel;
        return Arguments::new(kernel, args, kwargs)?.with_call(py, |call, arguments| {
            let note = Note::new(Some(kernel), arguments.options.device, &arguments.operands)?;
            detached(py, || keep(call.into(), note))
        });
    } else if !work.getattr("__module__").and_then(|it| it.eq("trilby.library")).unwrap_or(false) {
        return Err(not_a_task(work));
    }
    let kwargs = kwargs.map_or(Ok(PyDict::new(py)), |it| it.copy())?;
    let (device, recorder) =
        (Device::given(kwargs.get_item("device")?.as_ref())?, Bound::new(py, Recorder::default())?);
    kwargs.set_item("device", &recorder)?;
    work.call(args, Some(&kwargs))?;
    let routine = lock(&recorder.get().0).take().ok_or_else(|| not_a_task(work))?;
    let operands = routine.operands(py)?;
    let note = Note::new(None, device, &operands)?;
    routine.with_task(py, &operands, |task| keep(task, note))
}

/// Named tasks, to be executed many times. The result is always that of running them in the order given.
///
/// A graph takes only `Array`s, and keeps them alive.
#[pyclass(module = "trilby", frozen)]
pub(crate) struct TaskGraph(Local<Mutex<Declared>>);

struct Declared {
    graph: trilby::TaskGraph,
    notes: Vec<(String, Note)>,
}

impl Declared {
    fn change(&mut self, change: impl FnOnce(trilby::TaskGraph) -> trilby::TaskGraph) {
        self.graph = change(std::mem::replace(&mut self.graph, trilby::TaskGraph::new("")));
    }
}

fn inherited(what: &str) -> PyErr {
    unavailable(format!("this {what} was made before a fork, and the child must make its own"))
}

impl TaskGraph {
    fn declared(&self) -> PyResult<&Mutex<Declared>> {
        if self.0.is_inherited() { Err(inherited("task graph")) } else { Ok(&self.0) }
    }
}

#[pymethods]
impl TaskGraph {
    #[new]
    #[pyo3(signature = (name = "graph"))]
    fn new(name: &str) -> TaskGraph {
        TaskGraph(Local::new(Mutex::new(Declared {
            graph: trilby::TaskGraph::new(name),
            notes: Vec::new(),
        })))
    }

    /// Adds a kernel or a function of `trilby.library`, with its arguments and keywords. Gives the graph.
    #[pyo3(signature = (name, work, /, *args, **kwargs))]
    fn task<'py>(
        this: Bound<'py, Self>,
        name: &str,
        work: &Bound<PyAny>,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
    ) -> PyResult<Bound<'py, Self>> {
        let declared = this.get().declared()?;
        record(work, args, kwargs, |task, note| {
            let declared = &mut *lock(declared);
            declared.change(|graph| graph.task(name, task));
            declared.notes.push((name.into(), note));
            Ok(())
        })?;
        Ok(this)
    }

    /// Says that `array` only passes values between tasks, and gives the graph.
    ///
    /// The tasks see an array like it, of zeros at first, which vanishes if they are fused.
    fn temporary<'py>(this: Bound<'py, Self>, array: &Bound<PyAny>) -> PyResult<Bound<'py, Self>> {
        let (declared, array) = (this.get().declared()?, own(array)?.any()?);
        detached(this.py(), || {
            lock(declared).change(|graph| graph.temporary(array));
            Ok(())
        })?;
        Ok(this)
    }

    /// A plan for the tasks so far. Those that name no device run on `device`: by default that of the arrays.
    ///
    /// `fusion` says whether tasks may be fused. A task with an array of more than `batch_bytes` runs in chunks.
    #[pyo3(signature = (device = None, *, fusion = None, batch_bytes = None))]
    fn plan(
        &self,
        py: Python,
        device: Option<&Bound<PyAny>>,
        fusion: Option<bool>,
        batch_bytes: Option<&Bound<PyAny>>,
    ) -> PyResult<Plan> {
        let batch_bytes = batch_bytes.map(|it| count("batch_bytes", it)).transpose()?;
        let declared = self.declared()?;
        let (snapshot, notes) = detached(py, || {
            let Declared { graph, notes } = &*lock(declared);
            Ok((graph.snapshot()?, notes.clone()))
        })?;
        let device =
            Device::given(device)?.or_else(|| notes.iter().find_map(|(_, note)| note.home));
        let mut plan = snapshot.plan(&device.unwrap_or_default().open(py)?);
        for (name, device) in notes.iter().filter_map(|(name, note)| Some((name, note.device?))) {
            plan = plan.with_task_device(name, &device.open(py)?).or_raise(py)?;
        }
        plan = fusion.into_iter().fold(plan, ExecutionPlan::with_fusion);
        plan = batch_bytes.into_iter().fold(plan, |plan, bytes| plan.with_batches(bytes as u64));
        let (kernels, leases) = Default::default();
        let plan = Plan { plan: Local::new(Mutex::new(plan)), kernels, leases };
        notes.into_iter().for_each(|(name, note)| plan.note(name, note));
        Ok(plan)
    }
}

fn own<'a>(array: &'a Bound<PyAny>) -> PyResult<&'a Array> {
    let wrong = |_| {
        argument(format!("a task graph takes a `trilby.Array`, and not a `{}`", class_of(array)))
    };
    Ok(array.cast::<Array>().map_err(wrong)?.get())
}

/// A task graph with a device for each task. It fuses them where that pays, and a GPU replays them as one.
#[pyclass(module = "trilby", frozen)]
pub(crate) struct Plan {
    /// It is locked while it runs.
    plan: Local<Mutex<ExecutionPlan>>,
    kernels: Mutex<HashMap<String, Option<Local<trilby::Kernel>>>>,
    /// Those of the arrays that it has been given, by their address, while they [matter](Leases::matter).
    leases: Mutex<HashMap<usize, Arc<Leases>>>,
}

impl Plan {
    fn note(&self, name: String, note: Note) {
        lock(&self.kernels).insert(name, note.kernel.map(Local::new));
        note.leases.iter().for_each(|leases| self.watch(leases));
    }

    fn watch(&self, leases: &Arc<Leases>) {
        lock(&self.leases).insert(Arc::as_ptr(leases).addr(), leases.clone());
    }

    fn plan(&self) -> PyResult<&Mutex<ExecutionPlan>> {
        if self.plan.is_inherited() { Err(inherited("plan")) } else { Ok(&self.plan) }
    }

    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut ExecutionPlan) -> trilby::Result<T> + Send,
    ) -> PyResult<T> {
        let plan = self.plan()?;
        detached(py, || work(&mut lock(plan)))
    }

    /// The same, for `work` that uses the arrays.
    fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut ExecutionPlan) -> trilby::Result<T> + Send,
    ) -> PyResult<T> {
        let plan = self.plan()?;
        let leases: Vec<_> = {
            let mut all = lock(&self.leases);
            all.retain(|_, leases| leases.matter());
            all.values().cloned().collect()
        };
        with_arrays(py, leases.iter().map(|it| &**it), || work(&mut lock(plan)))
    }
}

fn count(name: &str, value: &Bound<PyAny>) -> PyResult<usize> {
    value.extract().map_err(|_| argument(format!("`{name}` is a count, and not `{value}`")))
}

#[pymethods]
impl Plan {
    /// Runs the tasks, and waits.
    fn execute(&self, py: Python) -> PyResult<()> {
        self.run(py, ExecutionPlan::execute)
    }

    /// Runs the tasks so many `times`, and waits. A GPU does not wait for the host in between.
    fn repeat(&self, times: &Bound<PyAny>) -> PyResult<()> {
        let (py, times) = (times.py(), count("times", times)?);
        self.run(py, |plan| plan.repeat(times))
    }

    /// The same, until the one `int32` of `stop` is not zero, or `limit` times. Gives the number of iterations.
    fn repeat_until(&self, stop: &Bound<PyAny>, limit: &Bound<PyAny>) -> PyResult<usize> {
        let (py, stop, limit) = (stop.py(), own(stop)?, count("limit", limit)?);
        let stop = self.plan().and_then(|_| stop.any()).inspect(|_| self.watch(&stop.leases))?;
        self.run(py, |plan| plan.repeat_until(&alias(stop)?.try_into()?, limit))
    }

    /// Executes once, and says where the time went and what was fused.
    fn profile<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        inspection::report(py, &self.run(py, ExecutionPlan::profile)?)
    }

    /// Compiles, uploads and records. No task runs.
    fn warm_up(&self, py: Python) -> PyResult<()> {
        self.run(py, ExecutionPlan::warm_up)
    }

    /// From now on, gives `value` to the `parameter` of `task` that is no array.
    fn set_scalar(&self, task: &str, parameter: &str, value: &Bound<PyAny>) -> PyResult<()> {
        let (py, mut scalars) = (value.py(), Scalars::new());
        // What is wrong with the two names is for the library to say.
        let kernel = self.with(py, |_| {
            Ok(lock(&self.kernels).get(task).and_then(|it| it.as_deref().cloned()))
        })?;
        if let Some(kernel) = kernel
            && let Some(param) = kernel.params().iter().find(|param| param.name == parameter)
            && !matches!(param.ty, Type::Buffer(..))
        {
            append_value(&kernel, param, value, &mut scalars)?;
        }
        self.with(py, |it| it.set_scalar(task, parameter, &scalars[..]))
    }

    /// From now on, gives `task` this range.
    fn set_range(&self, task: &str, range: &Bound<PyAny>) -> PyResult<()> {
        let (py, range) = (range.py(), extents("range", range)?);
        self.with(py, |it| it.set_range(task, range))
    }

    /// From now on, runs `work` with these arguments in place of the task called `name`, on the same device.
    #[pyo3(signature = (name, work, /, *args, **kwargs))]
    fn set_task(
        &self,
        name: &str,
        work: &Bound<PyAny>,
        args: &Bound<PyTuple>,
        kwargs: Option<&Bound<PyDict>>,
    ) -> PyResult<()> {
        let plan = self.plan()?;
        record(work, args, kwargs, |task, note| {
            if note.device.is_some() {
                return Err(trilby::Error::Argument("a task of a plan keeps its device".into()));
            }
            lock(plan).set_task(name, task).map(|()| self.note(name.into(), note))
        })
    }

    /// From now on, each task takes `b` where it took `a`, and `a` where it took `b`. No element moves.
    fn swap(&self, a: &Bound<PyAny>, b: &Bound<PyAny>) -> PyResult<()> {
        let (py, a, b) = (a.py(), own(a)?, own(b)?);
        if !dtype::is_alike(&a.item, &b.item) || a.layout.shape != b.layout.shape {
            return Err(argument(
                "two arrays cannot be swapped unless they have one dtype and shape",
            ));
        }
        let arrays = [a.any()?, b.any()?];
        self.with(py, |plan| {
            [a, b].iter().for_each(|array| self.watch(&array.leases));
            plan.swap(arrays[0], arrays[1])
        })
    }

    /// A sentence on each pair of tasks that it fuses, or does not. Nothing runs.
    fn fusions(&self, py: Python) -> PyResult<Vec<String>> {
        self.with(py, |it| Ok(it.fusions()?.iter().map(ToString::to_string).collect()))
    }

    /// Its tasks, dependencies and fusions, for Graphviz.
    fn to_dot(&self, py: Python) -> PyResult<String> {
        self.with(py, |it| Ok(it.to_dot()))
    }
}
