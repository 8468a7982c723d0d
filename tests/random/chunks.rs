//! Cuts random launches into boxes that each run on copies of their parts, as on a cluster, and merges what
//! they write.

use std::collections::HashSet;
use std::ops::Range;

use fastrand::Rng;
use trilby::partition::{Absent, Chunk, Merge, Phase};
use trilby::{Accelerator, AnyArray, Constant, Error, Module, Type};
use trilby_backends::{Executable, Report};
use trilby_ir::eval;

use crate::compare::{agree, compiled};
use crate::generate::generate;
use crate::launch::{Arguments, Array, Outcome, launch};
use crate::rows;
use crate::seeds::{on_all_cores, seeds};
use crate::support::Failed;

/// What became of one launch.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Note {
    /// A chunk took less than all of an array.
    Part,
    /// The launch had several phases.
    Phases,
    /// Parts were joined by the operator of some atomics.
    Atomics,
    /// Its chunks could not run apart.
    Refused,
}

pub(crate) fn run() -> Result<(), Failed> {
    let (accelerator, seeds) = (Accelerator::open("cpu")?, seeds(6));
    let outcomes = on_all_cores(seeds.clone(), |seed| {
        let (text, arguments) = if seed % 2 == 0 {
            let program = generate(seed / 2, &HashSet::new());
            (program.text, program.arguments)
        } else {
            (rows::ROWS.generate)(seed / 2)
        };
        // The lines of different chunks have no order.
        let text = text.replace("println!(", "assert!(true, ");
        let checked = check(&accelerator, &text, &arguments, Rng::with_seed(seed));
        checked.map_err(|problem| format!("seed {seed}: {problem}\n{text}"))
    });
    let (notes, wrong): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(Result::is_ok);
    let counts = [Note::Part, Note::Phases, Note::Atomics, Note::Refused]
        .map(|note| (note, notes.iter().flatten().filter(|notes| notes.contains(&note)).count()));
    println!("chunks: {} alike, with {counts:?}; {} failed", notes.len(), wrong.len());
    if let Some(shortest) = wrong.into_iter().filter_map(Result::err).min_by_key(String::len) {
        return Err(shortest.into());
    }
    assert!(seeds.count() < 6 || counts[..3].iter().all(|&(_, count)| count > 0), "{counts:?}");
    Ok(())
}

fn check(
    accelerator: &Accelerator,
    text: &str,
    arguments: &Arguments,
    mut rng: Rng,
) -> Result<Vec<Note>, String> {
    let reference = launch(&Executable::reference(compiled(text)?), arguments)?;
    let (mut arrays, mut notes) = (arguments.arrays.clone(), Vec::new());
    let result = match in_chunks(accelerator, text, arguments, &mut arrays, &mut rng, &mut notes) {
        Ok(()) => Ok(Report::default()),
        Err(Error::Fault(fault)) => Err(trilby_backends::Error::Fault(fault)),
        Err(Error::Limit(why)) if why.contains("cannot be split") => {
            return Ok(vec![Note::Refused]);
        }
        Err(other) => return Err(other.to_string()),
    };
    agree(&reference, &Outcome { result, arrays }, true).map(|()| notes)
}

fn in_chunks(
    accelerator: &Accelerator,
    text: &str,
    arguments: &Arguments,
    arrays: &mut Vec<Array>,
    rng: &mut Rng,
    notes: &mut Vec<Note>,
) -> trilby::Result<()> {
    let module = Module::parse("random.kir", text)?;
    let kernel = &module.kernels()[0];
    let (mut call, mut own, mut scalars) = (kernel.call(), arrays.iter(), &arguments.scalars[..]);
    for param in kernel.params() {
        call = match param.ty {
            Type::Buffer(..) => call.arg(Absent(&lengths(own.next().expect("it has an array")))),
            _ => call.arg(scalars.split_off(..param.ty.leaf_count()).expect("it has a value")),
        };
    }
    if let Some(range) = arguments.range {
        call = call.range(range.map(|items| items as usize));
    }
    if let Some(group) = arguments.group {
        call = call.group(group.map(|items| items as usize));
    }
    let partition = call.partition()?;
    notes.extend((partition.phases().len() > 1).then_some(Note::Phases));
    arrays.extend(partition.scratch().iter().map(|&(element, length)| {
        let ty = Type::buffer_mut(1, element);
        Array::new("scratch".into(), &ty, vec![length as u32], |ty| Constant::int(ty, 77))
    }));
    for phase in partition.phases() {
        let chunks = cut(phase, rng)?;
        let (merges, old) = (phase.merges(&chunks)?, arrays.clone());
        notes.extend(
            merges.iter().any(|it| matches!(it, Merge::Atomics { .. })).then_some(Note::Atomics),
        );
        for chunk in &chunks {
            let is_less =
                chunk.parts().iter().zip(&old).any(|(it, all)| it.shape() != lengths(all));
            notes.extend(is_less.then_some(Note::Part));
            run_chunk(accelerator, chunk, &merges, &old, arrays)?;
        }
    }
    Ok(())
}

/// Up to three stretches of each axis.
fn cut(phase: &Phase, rng: &mut Rng) -> trilby::Result<Vec<Chunk>> {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| {
        let (items, grain) = (phase.range()[axis], phase.grain()[axis]);
        let mut cuts = vec![0, items];
        cuts.extend([(); 2].map(|()| rng.usize(..=items) / grain * grain));
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>()
    });
    let rows = zs.iter().flat_map(|z| ys.iter().map(move |y| (y, z)));
    rows.flat_map(|(y, z)| xs.iter().map(move |x| phase.chunk([x, y, z].map(Range::clone))))
        .collect()
}

fn run_chunk(
    accelerator: &Accelerator,
    chunk: &Chunk,
    merges: &[Merge],
    old: &[Array],
    arrays: &mut [Array],
) -> trilby::Result<()> {
    let mut copies = Vec::new();
    for ((part, merge), array) in chunk.parts().iter().zip(merges).zip(old) {
        let mut copy = AnyArray::new(array.element.clone(), &part.shape())?;
        let mut bytes = copy.bytes_mut()?;
        match merge {
            _ if part.is_overwritten => bytes.fill(0xA5),
            Merge::Atomics { identity, .. } => {
                bytes.chunks_mut(identity.ty().size() as usize).for_each(|it| identity.write(it));
            }
            _ => {
                let taken = places(array, &part.taken).into_iter().flat_map(|it| &array.bytes[it]);
                bytes.iter_mut().zip(taken).for_each(|(copy, old)| *copy = *old);
            }
        }
        drop(bytes);
        copies.push(copy);
    }
    accelerator.launch(copies.iter_mut().fold(chunk.call()?, |call, it| call.arg(it)).finish())?;

    for (buffer, (part, copy)) in chunk.parts().iter().zip(&copies).enumerate() {
        let Some(written) = &part.written else { continue };
        let written: HashSet<_> = places(&old[buffer], written).into_iter().collect();
        let (bytes, taken) = (copy.bytes()?, places(&old[buffer], &part.taken));
        for (new, place) in bytes.chunks(copy.element_size()).zip(taken) {
            if written.contains(&place) {
                let (old, total) =
                    (&old[buffer].bytes[place.clone()], &mut arrays[buffer].bytes[place]);
                merge(merges[buffer], old, new, total);
            }
        }
    }
    Ok(())
}

fn merge(merge: Merge, old: &[u8], new: &[u8], total: &mut [u8]) {
    let Merge::Atomics { operator, identity } = merge else {
        let changes = old.iter().zip(new).map(|(old, new)| (old ^ new, new));
        return total
            .iter_mut()
            .zip(changes)
            .for_each(|(it, (mask, new))| *it = *it & !mask | new & mask);
    };
    let (ty, size) = (identity.ty(), identity.ty().size() as usize);
    for (total, new) in total.chunks_mut(size).zip(new.chunks(size)) {
        let joined = eval::binary(operator, Constant::read(ty, total), Constant::read(ty, new));
        joined.expect("no atomic divides").write(total);
    }
}

fn lengths(array: &Array) -> Vec<usize> {
    array.shape.iter().map(|&length| length as usize).collect()
}

/// The bytes of each element in a box of `array`, in order.
fn places(array: &Array, bounds: &[Range<usize>]) -> Vec<Range<usize>> {
    let positions = bounds.iter().zip(lengths(array)).fold(vec![0], |outer, (indices, length)| {
        outer
            .into_iter()
            .flat_map(|at| indices.clone().map(move |it| at * length + it % length))
            .collect()
    });
    let size = array.element.size() as usize;
    positions.into_iter().map(|at| at * size..(at + 1) * size).collect()
}
