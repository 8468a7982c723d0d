"""Runs a task with the `trilby` command: with no tuning, and with bounds checks."""

import json
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from . import programs
from .tasks import ROOT, Run, Settings, Task, Variant
from .validation import Array

RESHAPE = ("TRILBY_VULKAN_RESHAPE", "TRILBY_CUDA_RESHAPE")
# The options that set a contender apart, for each subcommand that has any.
OPTIONS = {"run": {"--unchecked"}, "bench": {"--unfused", "--skip-parallel"}}


def build() -> Path:
    """The release binary. On a machine without cargo, one that was built elsewhere will do."""
    try:
        cargo = programs.find("cargo")
    except programs.MissingError:
        if (built := ROOT / "target/release/trilby").is_file():
            return built
        raise programs.MissingError("cargo is not on the PATH: give --trilby") from None
    print("building trilby", file=sys.stderr)
    options = ("--release", "--workspace", "--bin", "trilby", "--message-format", "json")
    messages = programs.output(cargo, "build", "--manifest-path", ROOT / "Cargo.toml", *options)
    paths = (json.loads(line).get("executable") for line in messages.splitlines())
    return Path(next(path for path in paths if path))


@dataclass(frozen=True)
class Trilby:
    """Our side of each comparison."""

    settings: Settings
    name: str = "trilby"
    options: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def version(self) -> str:
        """What sets it apart, when it stands as a peer of the default."""
        return " ".join((self.settings.device, *set(self.variables.values()), *self.options))

    def on(self, device: str) -> "Trilby":
        """On another device."""
        return replace(
            self, name=f"trilby-{device}", settings=replace(self.settings, device=device)
        )

    def tuned(self) -> "Trilby":
        """With autotuning."""
        return replace(self, name="trilby-tuned", variables=dict.fromkeys(RESHAPE, "tune"))

    def unchecked(self) -> "Trilby":
        """Without bounds checks."""
        return replace(self, name="trilby-unchecked", options=("--unchecked",))

    def unfused(self) -> "Trilby":
        """With each task of a program launched on its own."""
        return replace(self, name="trilby-unfused", options=("--unfused",))

    def sequential(self) -> "Trilby":
        """Not trilby itself, but the plain Rust that it has beside each program."""
        return replace(self, name="sequential", options=("--skip-parallel",))

    def device_name(self) -> str:
        """The device that the settings choose. Raises if it cannot run a kernel."""
        saxpy = ROOT / "benchmarks/kernels/saxpy.kir"
        profile = self.settings.scratch / "device.json"
        self._run("run", saxpy, "alpha=2", "xs=iota:4", "ys=iota:4", "--profile", profile)
        return str(json.loads(profile.read_text())["device_name"])

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        """Saves the task's data, for each run to load."""
        subcommand = task.command[0] if task.command else "run"
        if not OPTIONS.get(subcommand, set()).issuperset(self.options):
            return []
        if subcommand == "bench":
            return [Variant("default", partial(self._bench, task, folder / "rows.json"))]
        profile = folder / "profile.json"
        files = {name: folder / f"{name}.out.npy" for name in task.expected}
        command = library_command(task, folder) if task.command else kernel_command(task, folder)

        def run(launches: int, keep: bool) -> Run:
            kept = files if keep else {}
            saves = (
                f"--out={file}" if task.command else f"--out={name}={file}"
                for name, file in kept.items()
            )
            self._run(*command, "--profile", profile, "--repeat", str(launches), *saves)
            times = json.loads(profile.read_text())
            outputs = {name: plain(np.load(file, "r")) for name, file in kept.items()}
            return Run(times["kernel_ns"], times["compile_ns"], outputs)

        return [Variant("default", run)]

    def _bench(self, task: Task, rows: Path, launches: int, keep: bool) -> Run:
        options = ["--resident", f"--iterations={launches}"]
        # The baseline's own results are the right ones.
        if "--skip-parallel" not in self.options:
            options += ["--skip-sequential", *(["--validate"] if keep else [])]
        self._run(*task.command, *options, "--json", rows)
        [row] = json.loads(rows.read_text())
        return Run(row["times_ns"], None, None)

    def _run(self, *arguments: str | Path) -> None:
        settings = self.settings
        device = ("--device", settings.device, "--threads", str(settings.threads))
        command = (settings.trilby, *arguments, *self.options, *device)
        programs.output(*command, timeout=settings.timeout, variables=self.variables)


def kernel_command(task: Task, folder: Path) -> list[str]:
    """The arguments that run a kernel, whose data is saved in `folder`."""
    command = ["run", str(ROOT / task.ours.file), "--kernel", task.ours.function]
    source = (ROOT / task.ours.file).read_text()
    ranks = dict(re.findall(r"(\w+): &(?:mut )?Array([23])<", source))
    # A kernel in the loop form has its own range.
    if "KernelContext" in source:
        command += ["--range", ",".join(map(str, task.range))]
    for name, value in task.arguments.items():
        if isinstance(value, np.ndarray):
            command.append(
                f"{name}={spell(value, int(ranks.get(name, 1)), folder / f'{name}.npy')}"
            )
        else:
            command.append(f"{name}={value}")
    return command


def library_command(task: Task, folder: Path) -> list[str]:
    """The same for a library task."""
    files = {name: folder / f"{name}.npy" for name in task.buffers if name not in task.expected}
    for name, file in files.items():
        np.save(file, task.buffers[name])
    # NumPy has no 8-bit floats, so bytes stand for them.
    named = {
        name: f"bits:{file}" if task.buffers[name].dtype == np.uint8 else file
        for name, file in files.items()
    }
    return [word.format_map({**task.arguments, **named}) for word in task.command]


def spell(array: Array, rank: int, file: Path) -> str:
    """The argument for an array. Axes past `rank` are the lanes or the fields of an element."""
    if not plain(array).any():
        return "zeros:" + "x".join(map(str, array.shape[:rank]))
    np.save(file, array)
    return str(file)


def plain(array: Array) -> Array:
    """The array, with the fields of a struct as a last axis, and an 8-bit float as its bits."""
    match array.dtype.names:
        case None:
            return array
        case [only]:
            return array[only]
        case _:
            return structured_to_unstructured(array)
