"""NumPy on the CPU and PyTorch on the GPU, each with its own operation for a task."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cpu_peers import aligned_copy, package_version, time_ns
from .cuda_driver import gpu
from .tasks import PEER_KERNELS, Run, Task, Variant
from .validation import Array


@dataclass(frozen=True)
class Numpy:
    """The functions of `kernels/with_NAME.py`, for tasks that have one output."""

    name: str = "numpy"

    def version(self) -> str:
        # This makes OpenBLAS use another processor's kernels, which may be far slower.
        core = os.environ.get("OPENBLAS_CORETYPE")
        return package_version(self.name) + (f", with OPENBLAS_CORETYPE={core}" if core else "")

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        del folder  # Nothing is written.
        module, function = f"with_{self.name}", task.theirs.function
        # To import PyTorch takes seconds, which a task that it lacks is spared.
        if f"\ndef {function}(" not in (PEER_KERNELS / f"{module}.py").read_text():
            return []
        prepare = getattr(importlib.import_module(f"kernels.{module}"), function)
        [output] = task.expected

        def run(launches: int, keep: bool) -> Run:
            call, result = prepare(*map(self.place, task.buffers.values())), None

            def launch() -> None:
                nonlocal result
                result = call()

            times = self.time_ns(launch, launches)
            return Run(times, None, {output: self.fetch(result)} if keep else {})

        return [Variant("default", run)]

    def place(self, array: Array) -> object:
        """A copy, as the library's own kind of array."""
        return aligned_copy(array)

    def fetch(self, result: Any) -> Array:  # noqa: ANN401 (PyTorch's types may be absent)
        """The reverse."""
        array: Array = result
        return array

    def time_ns(self, launch: Callable[[], None], launches: int) -> list[float]:
        """The time of each launch in a row."""
        return [time_ns(launch) for _ in range(launches)]


@dataclass(frozen=True)
class Torch(Numpy):
    """PyTorch works in the primary context and its default stream, where the events are too."""

    name: str = "torch"

    def version(self) -> str:
        return package_version(self.name)

    def place(self, array: Array) -> object:
        return importlib.import_module("torch").from_numpy(array).to("cuda", copy=True)

    def fetch(self, result: Any) -> Array:  # noqa: ANN401
        return super().fetch(result.cpu().numpy())

    def time_ns(self, launch: Callable[[], None], launches: int) -> list[float]:
        return gpu().time_ns(launch, launches)
