"""NumPy and Halide on the CPU, and PyTorch on the GPU, each with its own operations for a task."""

import importlib
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .cpu_peers import Package, aligned_copy, time_ns
from .cuda_driver import gpu
from .tasks import Run, Task, Variant
from .validation import Array


@dataclass(frozen=True)
class Numpy(Package):
    """Each function prepares a call, which gives the one output, or each by its name."""

    name: str = "numpy"

    def prepare(self, task: Task, _folder: Path) -> list[Variant]:
        if not (kernels := self.kernels(task)):
            return []

        def run(options: Mapping[str, object], launches: int, keep: bool) -> Run:
            buffers = map(self.place, task.buffers.values())
            call, result = getattr(kernels, task.theirs.function)(*buffers, **options), None

            def launch() -> None:
                nonlocal result
                result = call()

            times = self.time_ns(launch, launches)
            results = result if isinstance(result, dict) else dict.fromkeys(task.expected, result)
            return Run(times, None, {name: self.fetch(it) for name, it in results.items() if keep})

        return [Variant(name, partial(run, options)) for name, options in self.choices().items()]

    def choices(self) -> dict[str, dict[str, object]]:
        """Each setting to try, with the further arguments that it gives the function."""
        return {"default": {}}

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
class Halide(Numpy):
    """With each of its autoschedulers for the CPU."""

    name: str = "halide"

    def choices(self) -> dict[str, dict[str, object]]:
        threads = self.settings.threads
        os.environ["HL_NUM_THREADS"] = str(threads)
        return {it: {"scheduler": it, "threads": threads} for it in ("Adams2019", "Mullapudi2016")}


@dataclass(frozen=True)
class Torch(Numpy):
    """PyTorch works in the primary context and its default stream, where the events are too."""

    name: str = "torch"

    def place(self, array: Array) -> object:
        return importlib.import_module("torch").from_numpy(array).to("cuda", copy=True)

    def fetch(self, result: Any) -> Array:  # noqa: ANN401
        return super().fetch(result.cpu().numpy())

    def time_ns(self, launch: Callable[[], None], launches: int) -> list[float]:
        return gpu().time_ns(launch, launches)
