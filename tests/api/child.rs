//! Tests that need a process of their own: for its output, its environment or its memory.

use std::process::{Command, ExitCode};

use trilby::*;

use crate::common::{Failed, Outcome, call, divide, iota, trials};

trials! {
    everywhere: the_environment_overrides_auto, kernels_print_in_order, cut_output_has_a_note,
        a_fault_that_nobody_waits_for_is_printed, soak;
}

const SCENE: &str = "TRILBY_TEST_SCENE";

/// Plays a scene, if this process is the child of a test.
pub(crate) fn run_if_asked() -> Option<ExitCode> {
    let scene = std::env::var(SCENE).ok()?;
    let played = Accelerator::new().and_then(|accelerator| play(&scene, &accelerator));
    Some(
        played
            .map_err(|error| eprintln!("failed: {error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    )
}

fn play(scene: &str, accelerator: &Accelerator) -> Result<()> {
    match scene {
        "names" => println!("{} {}", accelerator.info().id, Accelerator::open("interp")?.info().id),
        "print" => {
            accelerator.launch(call("say").arg(&IntArray::from([7, 8])).range(2))?;
            accelerator.launch(call("say").arg(&IntArray::from([9])).range(1))?;
        }
        "flood" => accelerator.launch(call("say").arg(&iota(1)).range(20_000))?,
        "fault" => accelerator.launch(divide(&mut iota(1), 0))?,
        _ => crate::soak::run(accelerator)?,
    }
    Ok(())
}

/// Whether the child succeeded, and its standard output and error.
fn child(scene: &str, device: &str) -> Result<(bool, String, String), Failed> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.env(SCENE, scene).env("TRILBY_DEVICE", device).output()?;
    Ok((output.status.success(), output.stdout.try_into()?, output.stderr.try_into()?))
}

fn the_environment_overrides_auto(accelerator: &Accelerator) -> Outcome {
    let id = &accelerator.info().id;
    assert_eq!(child("names", id)?.1, format!("{id} interp\n"));
    assert!(child("names", "tpu")?.2.contains("TRILBY_DEVICE: there is no device `tpu`"));
    Ok(())
}

fn kernels_print_in_order(accelerator: &Accelerator) -> Outcome {
    let (_, output, errors) = child("print", &accelerator.info().id)?;
    assert_eq!(output, "item 0 has 7\nitem 1 has 8\nitem 0 has 9\n", "{errors}");
    Ok(())
}

fn cut_output_has_a_note(accelerator: &Accelerator) -> Outcome {
    let (_, output, errors) = child("flood", &accelerator.info().id)?;
    let note = format!("note: the kernel's output was cut after {} lines", output.lines().count());
    assert!(errors.contains(&note), "{errors}");
    Ok(())
}

fn a_fault_that_nobody_waits_for_is_printed(accelerator: &Accelerator) -> Outcome {
    let (_, _, errors) = child("fault", &accelerator.info().id)?;
    assert_eq!(errors.matches("division by zero").count(), 1, "{errors}");
    Ok(())
}

fn soak(accelerator: &Accelerator) -> Outcome {
    let (succeeded, output, errors) = child("soak", &accelerator.info().id)?;
    if std::env::var_os(crate::soak::FULL).is_some() {
        print!("\n{output}");
    }
    assert!(succeeded, "{output}{errors}");
    Ok(())
}
