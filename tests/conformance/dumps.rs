//! Checks that a kernel's dumps are source text again.

use std::sync::Arc;

use trilby_frontends::kir;
use trilby_ir::{Diagnostic, Kernel, limits};
use trilby_passes::analysis::bounds::UnprovedChecks;
use trilby_passes::{Compiled, History, compile};

/// The name of the stage before any pass.
const SOURCE: &str = "source";

/// The printed kernel before any pass and after each, with the name of that stage.
pub(crate) fn dumps(kernel: &Kernel) -> Result<Vec<(&'static str, String)>, String> {
    let stages = compile(kernel.clone()).map_err(|error| error.to_string())?.stages();
    let stages = stages.iter().map(|stage| (stage.pass.name, stage.kernel.to_string()));
    Ok([(SOURCE, kernel.to_string())].into_iter().chain(stages).collect())
}

/// The same for the passes of a launch that leave the kernel in the language.
fn launch_dumps(kernel: &Kernel) -> Result<Vec<(&'static str, String)>, Diagnostic> {
    let compiled = compile(kernel.clone())?;
    let checks = UnprovedChecks::all(&compiled.kernel().function);
    limits::with_deep_stack(|| {
        let mut runner = compiled.for_launch(&checks, kernel.options.group, History::Kept)?;
        runner.narrow_lanes()?;
        Ok(runner
            .stages()
            .iter()
            .map(|stage| (stage.pass.name, stage.kernel.to_string()))
            .collect())
    })
}

/// Reads each dump of `kernel` back, checks what holds of all dumps, and then calls `check` on it.
pub(crate) fn check_dumps(
    kernel: &Kernel,
    mut check: impl FnMut(Arc<Compiled>) -> Result<(), String>,
) -> Result<(), String> {
    let mut dumps = dumps(kernel)?;
    dumps.extend(launch_dumps(kernel).map_err(|error| error.to_string())?);
    let mut rewritten = dumps.iter().skip_while(|(stage, _)| *stage != "views").peekable();
    rewritten.peek().ok_or("there is no `views` pass")?;
    if let Some((stage, text)) = rewritten.find(|(_, text)| text.contains("_view(")) {
        return Err(format!("a view is left: after `{stage}`\n{text}"));
    }
    dumps.dedup_by(|later, earlier| later.1 == earlier.1);
    dumps.iter().try_for_each(|(stage, text)| {
        let checked = read_back(kernel, text).and_then(&mut check);
        checked.map_err(|problem| format!("the dump after `{stage}`: {problem}\n{text}"))
    })
}

fn read_back(original: &Kernel, text: &str) -> Result<Arc<Compiled>, String> {
    let render = |errors: &[_]| kir::render("dump.kir", text, errors);
    let kernels = kir::parse("dump.kir", text, &[]).map_err(|errors| render(&errors))?;
    let [kernel] = <[Kernel; 1]>::try_from(kernels).map_err(|_| "it is not one kernel")?;
    let again = kernel.to_string();
    if again != text {
        let diff = similar::TextDiff::from_lines(text, again.as_str());
        return Err(format!("it prints differently\n{}", diff.unified_diff()));
    }
    let same_params = kernel.params().eq(original.params());
    if !same_params || (kernel.name(), kernel.options) != (original.name(), original.options) {
        return Err("its name, parameters or options have changed".into());
    }
    compile(kernel).map(Arc::new).map_err(|error| render(&[error]))
}
