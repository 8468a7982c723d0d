//! Makes a failing program small, and writes it as a conformance test would be.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use trilby_frontends::kir;
use trilby_ir::{Constant, Scalar};

use crate::compare::{Target, check};
use crate::generate::{Program, generate};

const PATIENCE: Duration = Duration::from_secs(60);

fn kind(problem: &str) -> &str {
    problem.split(':').next().unwrap_or(problem)
}

/// Prunes each part of the program without which a problem of the same kind remains.
pub(crate) fn shrink(seed: u64, target: Target, mut problem: String) -> (Program, String) {
    let (mut pruned, start) = (HashSet::new(), Instant::now());
    let mut program = generate(seed, &pruned);
    let mut progress = true;
    while std::mem::take(&mut progress) {
        // Later parts go first, as they use what earlier ones define. A part goes before its own.
        for node in program.nodes.clone().into_iter().rev() {
            if !program.nodes.contains(&node) || start.elapsed() > PATIENCE {
                continue;
            }
            pruned.insert(node);
            let smaller = generate(seed, &pruned);
            let shorter = smaller.text.len() < program.text.len();
            match shorter.then(|| check(&smaller, target)) {
                Some(Err(found)) if kind(&found) == kind(&problem) => {
                    (program, problem, progress) = (smaller, found, true)
                }
                _ => _ = pruned.remove(&node),
            }
        }
    }
    (program, problem)
}

/// The program's text, under the `run` directive that launches it.
pub(crate) fn as_test(program: &Program) -> String {
    let arguments = &program.arguments;
    let extents =
        |extents: &[u32]| extents.iter().map(u32::to_string).collect::<Vec<_>>().join("x");
    let mut text = "//@ run".to_string();
    for (option, axes) in [("range", arguments.range), ("group", arguments.group)] {
        text.extend(axes.map(|axes| format!(" {option}={}", extents(&axes))));
    }
    text += ":\n";
    let mut scalars = arguments.scalars.iter().copied();
    for kernel in kir::parse("random.kir", &program.text, &[]).unwrap_or_default() {
        for (name, ty) in kernel.params().filter(|(_, ty)| ty.is_data()) {
            text +=
                &format!("//@   {name} = {};\n", listed(scalars.by_ref().take(ty.leaves().len())));
        }
    }
    for array in &arguments.arrays {
        text += &format!(
            "//@   {} {} = {};\n",
            array.name,
            extents(&array.shape),
            listed(array.values())
        );
    }
    text + &program.text
}

fn listed(values: impl IntoIterator<Item = Constant>) -> String {
    let number =
        |value: Constant| if value.ty() == Scalar::Bool { value.cast(Scalar::U8) } else { value };
    values.into_iter().map(|value| number(value).to_string()).collect::<Vec<_>>().join(", ")
}
