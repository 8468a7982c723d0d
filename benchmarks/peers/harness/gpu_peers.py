"""CUDA C++ and CUB, timed by events on the device."""

import math
import statistics
from collections.abc import Callable
from ctypes import CDLL, c_size_t, c_void_p
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import numpy as np

from . import programs
from .cuda_driver import gpu
from .tasks import PEER_KERNELS, Run, Task, Variant

# The block shapes to try, by the rank of the range.
BLOCKS = {
    1: [(32, 1, 1), (64, 1, 1), (128, 1, 1), (256, 1, 1), (512, 1, 1), (1024, 1, 1)],
    2: [
        (32, 1, 1),
        (8, 8, 1),
        (16, 16, 1),
        (32, 4, 1),
        (32, 8, 1),
        (32, 32, 1),
        (64, 4, 1),
        (256, 1, 1),
    ],
    3: [(32, 4, 2), (32, 4, 4), (32, 8, 1), (64, 2, 2), (64, 4, 1), (128, 2, 1)],
}


def copy_bandwidth() -> float:
    """The GB/s of a copy within the card, counting bytes read and bytes written."""
    data = np.random.default_rng(0).random(2**27, np.float32)
    source, target = gpu().upload(data), gpu().upload(data)
    times = gpu().time_ns(lambda: gpu().copy(target, source, data.nbytes), 50)
    return 2 * data.nbytes / statistics.median(times)


def with_constant_sizes(source: str, task: Task) -> str:
    """`source`, with the kernel of `task` made for its sizes and integer arguments alone.

    That is what trilby does for a repeated launch. The new kernel has the old one's name and
    parameters, and passes constants in place of its integers.
    """
    parameters, passed, sizes = [], [], [("", np.int32(size)) for size in task.sizes]
    for number, (name, value) in enumerate([*task.arguments.items(), *sizes]):
        if isinstance(value, np.ndarray):
            target = "void" if name in task.expected else "const void"
            parameters.append(f"{target}* __restrict__ a{number}")
            passed.append(f"Pointer{{a{number}}}")
        else:
            is_integer = isinstance(value, np.integer)
            parameters.append(f"{'int' if is_integer else 'float'} a{number}")
            passed.append(str(value) if is_integer else f"a{number}")
    function = task.theirs.function
    inlined = source.replace('extern "C" __global__ void ', "__device__ __forceinline__ void any_")
    return f"""{inlined}
struct Pointer {{
    const void* address;
    template <typename T> __device__ operator T*() const {{ return (T*)address; }}
}};
extern "C" __global__ void {function}({", ".join(parameters)}) {{
    any_{function}({", ".join(passed)});
}}
"""


class Resident:
    """A task's buffers on the device. They go there at first use, when the device is ours."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @cached_property
    def memory(self) -> dict[str, c_void_p]:
        """Where each buffer is."""
        return {name: gpu().upload(array) for name, array in self._task.buffers.items()}

    @cached_property
    def _originals(self) -> dict[str, c_void_p]:
        return {name: gpu().upload(self._task.buffers[name]) for name in self._task.expected}

    def run(self, launch: Callable[[], None], launches: int, keep: bool) -> Run:
        """Puts the outputs back as they were, and then times the launches."""
        memory, buffers = self.memory, self._task.buffers
        for name, original in self._originals.items():
            gpu().copy(memory[name], original, buffers[name].nbytes)
        times = gpu().time_ns(launch, launches)
        kept = self._task.expected if keep else {}
        return Run(
            times, None, {name: gpu().download(memory[name], buffers[name]) for name in kept}
        )


@dataclass(frozen=True)
class Cuda:
    """A kernel in CUDA C++, once for each block shape, with its sizes as arguments and not."""

    architecture: str
    name: str = "cuda"

    def version(self) -> str:
        return programs.output(programs.find("nvcc"), "--version").splitlines()[-2]

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        return self._variants(task, folder, ["-fmad=false" if task.strict else "--use_fast_math"])

    def _variants(self, task: Task, folder: Path, maths: list[str]) -> list[Variant]:
        if task.command:
            return []
        source = (PEER_KERNELS / f"cuda/{task.theirs.file}.cu").read_text()
        sources = {"any sizes": source, "constant sizes": with_constant_sizes(source, task)}
        cubins = {sizes: folder / f"{number}.cubin" for number, sizes in enumerate(sources)}
        for sizes, cubin in cubins.items():
            cubin.with_suffix(".cu").write_text(sources[sizes])
            options = ["-O3", f"-arch={self.architecture}", *maths]
            programs.output("nvcc", *options, "-cubin", cubin.with_suffix(".cu"), "-o", cubin)
        resident = Resident(task)

        def run(cubin: Path, block: tuple[int, ...], launches: int, keep: bool) -> Run:
            kernel = gpu().load(cubin, task.theirs.function)
            items = (*task.range, 1, 1)
            grid = [math.ceil(items[axis] / block[axis]) for axis in range(3)]
            addresses = {name: np.uint64(at.value or 0) for name, at in resident.memory.items()}
            arguments = [*{**task.arguments, **addresses}.values(), *map(np.int32, task.sizes)]
            values = [np.array(argument) for argument in arguments]
            return resident.run(lambda: gpu().launch(kernel, grid, block, values), launches, keep)

        rank, fused = len(task.range), task.strict and not maths
        return [
            Variant(f"{'x'.join(map(str, block[:rank]))}, {sizes}", partial(run, it, block), fused)
            for sizes, it in cubins.items()
            for block in BLOCKS[rank]
        ]


@dataclass(frozen=True)
class CudaDefault(Cuda):
    """A strict kernel with nvcc's default, which fuses multiplies and adds."""

    name: str = "cuda-default"

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        return self._variants(task, folder, []) if task.strict else []


@dataclass(frozen=True)
class Cub(Cuda):
    """The routines of `cub.cu`."""

    name: str = "cub"

    def prepare(self, task: Task, folder: Path) -> list[Variant]:
        if task.theirs.function not in ("scan", "sort"):
            return []
        options = ("-O3", f"-arch={self.architecture}", "-shared", "-Xcompiler=-fPIC")
        programs.output("nvcc", PEER_KERNELS / "cub.cu", *options, "-o", folder / "cub.so")
        resident, routine = Resident(task), CDLL(str(folder / "cub.so"))[task.theirs.function]
        routine.restype = c_size_t

        @cache
        def launch() -> Callable[[], None]:
            arguments = (*task.sizes, *resident.memory.values())
            size = routine(None, c_size_t(), *arguments)
            scratch = gpu().upload(np.zeros(size, np.uint8))
            return partial(routine, scratch, c_size_t(size), *arguments)

        return [Variant("default", lambda launches, keep: resident.run(launch(), launches, keep))]
