//! Runs the work-items of a launch in order: x fastest, and group by group if they cooperate.

use trilby_ir::subgroup::LANES;
use trilby_ir::{Diagnostic, Mutability, Type};

use super::code::{Action, Code, Step};
use super::datum::{Datum, Shape, shape_of};
use super::machine::{Machine, World};
use super::memory::{Bytes, Memory};
use super::sanitizer::Sanitizer;
use super::subgroups;
use crate::backend::Dispatch;
use crate::deadline::Deadline;
use crate::fault::Location;
use crate::{Buffer, Error, Report};

/// The step at which a work-item waits, unless it has ended.
type Stop<'c> = Option<&'c Step>;

pub(super) fn run(code: &Code, dispatch: Dispatch, sanitizes: bool) -> Result<Report, Error> {
    let mut world = World {
        range: dispatch.range,
        group: code.kernel.options.group.unwrap_or([1; 3]),
        memory: Memory::new(),
        shared: Default::default(),
        printed: Vec::new(),
        printed_cut: false,
        sanitizer: sanitizes.then(|| Sanitizer::new(code)),
        deadline: Deadline::after(dispatch.time_limit),
        safepoints: 0,
    };
    let machine = Machine::new(code, first_registers(code, dispatch, &mut world));
    let outcome = if code.cooperates() {
        run_groups(&machine, &mut world)
    } else {
        run_apart(machine, &mut world)
    };
    let mut fault = match outcome {
        Err(Error::Fault(fault)) => Some(*fault),
        other => other.map(|()| None)?,
    };
    if let Some(sanitizer) = world.sanitizer {
        fault = sanitizer.finish(fault);
    }
    world.printed.sort_by_key(|&([x, y, z], _)| [z, y, x]);
    let printed = world.printed.into_iter().map(|(_, line)| line).collect();
    let report = Report { times: Vec::new(), printed, printed_cut: world.printed_cut };
    fault.map_or(Ok(report), |fault| Err(fault.into()))
}

/// The registers with which every work-item starts.
fn first_registers<'m>(
    code: &'m Code,
    dispatch: Dispatch<'m, '_>,
    world: &mut World<'m>,
) -> Vec<Datum> {
    let World { memory, sanitizer, .. } = world;
    let mut registers = vec![Datum::UNSET; code.register_count as usize];
    for &(register, constant) in &code.constants {
        registers[register as usize] = Datum::Scalar(constant);
    }
    for (register, table) in &code.tables {
        let origin = memory.add(&table.name, Bytes::Read(&table.bytes));
        registers[*register as usize] = Datum::view(origin, shape_of(&table.ty));
    }
    let function = &code.kernel.function;
    let (mut scalars, mut buffers) =
        (dispatch.scalars.iter().copied(), dispatch.buffers.iter_mut());
    for (&param, &register) in function.params().iter().zip(&code.main.params) {
        registers[register as usize] = match function.ty(param) {
            Type::Context => Datum::UNSET,
            Type::Buffer(mutability, _, element) => {
                let buffer = buffers.next().expect("each buffer parameter has an argument");
                let shape: Shape = buffer.shape.iter().copied().chain(shape_of(element)).collect();
                let name = function.origin_name(param);
                let origin = memory.add(&name, lend(buffer));
                if let (Some(sanitizer), Mutability::Mutable) = (&mut *sanitizer, mutability) {
                    sanitizer.watch(origin, &name, element.size(), false);
                }
                Datum::view(origin, shape)
            }
            data => Datum::take(data, &mut scalars),
        };
    }
    registers
}

fn lend<'m>(buffer: &'m mut Buffer) -> Bytes<'m> {
    match &mut buffer.memory {
        crate::Memory::Read(bytes) => Bytes::Read(bytes),
        crate::Memory::Write(bytes) => Bytes::Write(bytes),
        crate::Memory::Device(..) => unreachable!("the launch was checked against its device"),
    }
}

/// Every position in a box, x fastest.
fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let rows = (0..depth).flat_map(move |z| (0..height).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| (0..width).map(move |x| [x, y, z]))
}

fn run_apart(mut machine: Machine, world: &mut World) -> Result<(), Error> {
    for item in positions(world.range) {
        world.sanitizer.iter_mut().for_each(Sanitizer::start_group);
        machine.start(item);
        machine.run(world)?;
    }
    Ok(())
}

fn run_groups(first: &Machine, world: &mut World) -> Result<(), Error> {
    let (range, size) = (world.range, world.group);
    let mut machines = Vec::new();
    for group in positions(std::array::from_fn(|axis| range[axis].div_ceil(size[axis]))) {
        let corner: [u32; 3] = std::array::from_fn(|axis| group[axis] * size[axis]);
        // A barrier that the passes remove does not ask for whole groups, yet the source has it.
        let extent = std::array::from_fn(|axis| size[axis].min(range[axis] - corner[axis]));
        machines.resize_with(positions(extent).count(), || first.clone());
        for (machine, local) in machines.iter_mut().zip(positions(extent)) {
            machine.start(std::array::from_fn(|axis| corner[axis] + local[axis]));
        }
        world.shared.values().for_each(|&origin| world.memory.forget(origin));
        world.sanitizer.iter_mut().for_each(Sanitizer::start_group);
        while run_phase(&mut machines, world)? {
            world.sanitizer.iter_mut().for_each(Sanitizer::pass_barrier);
        }
    }
    Ok(())
}

/// Runs each work-item of a group to the next barrier. Gives whether there was one.
fn run_phase(machines: &mut [Machine], world: &mut World) -> Result<bool, Error> {
    let mut stops = Vec::with_capacity(machines.len());
    for lanes in machines.chunks_mut(LANES as usize) {
        stops.extend(run_subgroup(lanes, world)?);
    }
    Ok(common_stop(machines, &stops, "work-group reaches this barrier")?.is_some())
}

/// The same for a subgroup. Gives the barrier at which each lane waits, if it has not ended.
fn run_subgroup<'c>(lanes: &mut [Machine<'c>], world: &mut World) -> Result<Vec<Stop<'c>>, Error> {
    loop {
        let stops = lanes.iter_mut().map(|lane| lane.run(world)).collect::<Result<Vec<_>, _>>()?;
        let Some(step) = stops.iter().flatten().find(|step| step.is_meeting()) else {
            return Ok(stops);
        };
        common_stop(lanes, &stops, "subgroup reaches this operation")?;
        match step.action {
            Action::Exchange(exchange) => subgroups::exchange(lanes, step, exchange),
            _ => subgroups::multiply(lanes, step),
        }
    }
}

/// Where all of `machines` have stopped, or else an error about only part of `what`.
fn common_stop<'c>(
    machines: &[Machine],
    stops: &[Stop<'c>],
    what: &str,
) -> Result<Stop<'c>, Error> {
    let mut all = machines.iter().zip(stops);
    let Some((waiting, &Some(step))) = all.clone().find(|(_, stop)| stop.is_some()) else {
        return Ok(None);
    };
    let is_absent =
        |(other, stop): &(&Machine, &Stop)| stop.is_none() || other.position != waiting.position;
    let Some((absent, _)) = all.find(is_absent) else { return Ok(Some(step)) };
    let name = |[x, y, z]: [u32; 3]| format!("work-item ({x}, {y}, {z})");
    let Location { span, calls } = waiting.location();
    Err(Diagnostic::new(span, format!("only part of a {what}"))
        .with_calls(calls)
        .with_help(format!("{} waits here, and {} does not", name(waiting.item), name(absent.item)))
        .into())
}
