"""Rust, ISPC, Numba and Taichi, each called in this process and timed by its clock."""

import ctypes
import importlib
import importlib.metadata
import os
import time
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from . import programs
from .compilers import Code, Supplier
from .tasks import PEER_KERNELS, Argument, Run, Settings, Task, Variant
from .validation import Array

CACHE_LINE = 64

# Given the arguments, makes the call that is timed.
Binder = Callable[[Mapping[str, Argument]], Callable[[], object]]


def aligned_copy(array: Array) -> Array:
    """A copy that starts on a cache line, which NumPy's own arrays need not."""
    memory = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def host_variant(
    task: Task,
    setting: str,
    compile_ns: float | None,
    bind: Binder,
    place: Callable[[Array], Any] = aligned_copy,
    fetch: Callable[[Any], Array] = np.asarray,
) -> Variant:
    """A variant whose every run starts from a new copy of the task's data, made by `place`."""

    def run(launches: int, keep: bool) -> Run:
        buffers = {name: place(array) for name, array in task.buffers.items()}
        call = bind({**task.arguments, **buffers})
        times = [time_ns(call) for _ in range(launches)]
        outputs = {name: fetch(buffers[name]) for name in task.expected if keep}
        return Run(times, compile_ns, outputs)

    return Variant(setting, run)


def time_ns(call: Callable[[], object]) -> float:
    """How long a call takes."""
    start = time.perf_counter_ns()
    call()
    return time.perf_counter_ns() - start


def native(task: Task, library: Path, buffer: Callable[[Array], object]) -> Binder:
    """Calls the task's function in a shared library. `buffer` says how an array is passed."""
    function = ctypes.CDLL(str(library))[task.theirs.function]
    function.restype = None

    def convert(value: Argument) -> object:
        if isinstance(value, np.ndarray):
            return buffer(value)
        return np.ctypeslib.as_ctypes(np.array(value))

    def bind(arguments: Mapping[str, Argument]) -> Callable[[], object]:
        values = [*map(convert, arguments.values()), *task.sizes]
        return lambda: function(*values)

    return bind


class RustBuffer(ctypes.Structure):
    """`peers::Buffer`."""

    _fields_ = (("start", ctypes.c_void_p), ("bytes", ctypes.c_size_t))


@dataclass(frozen=True)
class Rust:
    """Plain Rust with rayon."""

    settings: Settings
    supplier: Supplier
    name: str = "rust"

    def version(self) -> str:
        return self.supplier.version()

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        os.environ["RAYON_NUM_THREADS"] = str(self.settings.threads)
        return [self._variant(task, code) for code in self.supplier.supply(task, folder)]

    def _variant(self, task: Task, code: Code) -> Variant:
        bind = native(task, code.file, lambda array: RustBuffer(array.ctypes.data, array.nbytes))
        return host_variant(task, f"target-cpu={code.target}", code.compile_ns, bind)


@dataclass(frozen=True)
class Ispc:
    """ISPC with its tasks on OpenMP, once for each target that this processor runs."""

    settings: Settings
    supplier: Supplier
    name: str = "ispc"

    def version(self) -> str:
        programs.find("cc")
        return self.supplier.version()

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        return [self._variant(task, folder, code) for code in self.supplier.supply(task, folder)]

    def _variant(self, task: Task, folder: Path, code: Code) -> Variant:
        library, threads = folder / f"{code.target}.so", f"-DTHREADS={self.settings.threads}"
        link = ("cc", "-O2", "-shared", "-fPIC", "-fopenmp", threads)
        programs.output(*link, PEER_KERNELS / "ispc/tasks.c", code.file, "-o", library)
        bind = native(task, library, lambda array: ctypes.c_void_p(array.ctypes.data))
        return host_variant(task, code.target, code.compile_ns, bind)


@dataclass(frozen=True)
class Package:
    """A peer in Python, whose kernels are the functions of `kernels/with_NAME.py`."""

    settings: Settings
    name: str

    def version(self) -> str:
        try:
            return importlib.metadata.version(self.name)
        except importlib.metadata.PackageNotFoundError:
            raise programs.MissingError(f"this Python has no {self.name} package") from None

    def kernels(self, task: Task) -> ModuleType | None:
        """The module, if it has the task's function. It is slow to import, so its text is asked."""
        module, start = f"with_{self.name}", f"\ndef {task.theirs.function}("
        has_it = start in (PEER_KERNELS / f"{module}.py").read_text()
        return importlib.import_module(f"kernels.{module}") if has_it else None


def jit_variant(
    task: Task, kernels: ModuleType, place: Callable[[Array], Any], fetch: Callable[[Any], Array]
) -> Variant:
    """The task's function in a module whose kernels compile when they are first called."""
    function = getattr(kernels, task.theirs.function)

    def bind(arguments: Mapping[str, Argument]) -> Callable[[], object]:
        return lambda: function(*arguments.values())

    # With a corner of each array, a first call is all compiling.
    corners = {name: place(array[(slice(4),) * array.ndim]) for name, array in task.buffers.items()}
    compile_ns = time_ns(bind({**task.arguments, **corners}))
    return host_variant(task, "default", compile_ns, bind, place, fetch)


@dataclass(frozen=True)
class Numba(Package):
    """Numba, on NumPy's arrays."""

    name: str = "numba"

    def prepare(self, task: Task, _folder: Path) -> list[Variant]:
        os.environ["NUMBA_NUM_THREADS"] = str(self.settings.threads)
        if task.command or not (kernels := self.kernels(task)):
            return []
        kernels.start(task)
        return [jit_variant(task, kernels, aligned_copy, np.asarray)]


@dataclass(frozen=True)
class Taichi(Package):
    """Taichi, on its own fields."""

    name: str = "taichi"

    def prepare(self, task: Task, _folder: Path) -> list[Variant]:
        # Otherwise Taichi prints banners, and asks its makers' server for news.
        os.environ |= {"ENABLE_TAICHI_HEADER_PRINT": "False", "TI_SKIP_VERSION_CHECK": "ON"}
        if task.command or not (kernels := self.kernels(task)):
            return []
        with redirect_stdout(None):
            kernels.start(task, self.settings.threads)
        place = partial(kernels.place, rank=len(task.range))
        return [jit_variant(task, kernels, place, kernels.fetch)]
