"""What trilby and its peers are asked to do, and what comes back from a run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .validation import Array, Expected

ROOT = Path(__file__).resolve().parents[3]
PEER_KERNELS = ROOT / "benchmarks/peers/kernels"

Argument = Array | np.float32 | np.int32


@dataclass(frozen=True)
class Size:
    """The length of each axis, and how many launches in a row make one run."""

    side: int
    launches: int
    # The length of a row, for a workload that need not be square.
    width: int | None = None


class Data:
    """Makes the same arrays in every run. The binary `trilby` makes those of its own suite."""

    def __init__(self, size: Size, trilby: Path) -> None:
        self.trilby = trilby
        self.side, self.width, self.launches = size.side, size.width or size.side, size.launches
        self.random = np.random.default_rng(0)

    def uniform(self, *shape: int, low: float = 0.0, high: float = 1.0) -> Array:
        """Random f32 values."""
        return self.random.random(shape, np.float32) * (high - low) + low

    def matrix(self) -> Array:
        """`side` rows of `width` values from -1 to 1."""
        return self.uniform(self.side, self.width, low=-1)

    def sample(self, length: int, count: int) -> Array:
        """The first and last of `length` positions, and `count` more at random."""
        chosen = self.random.choice(length, min(count, length), replace=False)
        return np.union1d(chosen, [0, length - 1])


@dataclass(frozen=True)
class Kernel:
    """A function in a file. A peer's file is named without its folder and suffix."""

    file: str
    function: str


@dataclass(frozen=True)
class Task:
    """One kernel with its data. A peer in C, ISPC or Rust takes `arguments` and then `sizes`."""

    ours: Kernel
    theirs: Kernel
    arguments: Mapping[str, Argument]
    range: tuple[int, ...]
    sizes: tuple[int, ...]
    expected: Mapping[str, Expected]
    strict: bool = False
    # If it is no single kernel, the arguments of `trilby`, with names of `arguments` in braces.
    command: tuple[str, ...] = ()

    @property
    def buffers(self) -> dict[str, Array]:
        """The arguments that are arrays."""
        pairs = self.arguments.items()
        return {name: value for name, value in pairs if isinstance(value, np.ndarray)}


def own_kernel(name: str, file: str = "") -> Kernel:
    """A kernel of `kernels/trilby/`."""
    return Kernel(f"benchmarks/peers/kernels/trilby/{file or name}.kir", name)


def is_strict(kernel: Kernel) -> bool:
    """Whether trilby's `kernel` rounds each operation as it is written."""
    return "fast_math" not in (ROOT / kernel.file).read_text()


def own_task(
    name: str,
    arguments: Mapping[str, Argument],
    expected: Mapping[str, Expected],
    lengths: tuple[int, ...] = (),
    *,
    work_items: tuple[int, ...] = (),
    file: str = "",
) -> list[Task]:
    """The kernel `name` of `kernels/`, by default with a work-item for each element of its output.

    A peer's sizes are `lengths` and then the range. `file` is for a kernel that shares one.
    """
    [output] = expected
    work_items = work_items or np.shape(arguments[output])[::-1]
    kernel = own_kernel(name, file)
    theirs, sizes = Kernel(file or name, name), (*lengths, *work_items)
    return [Task(kernel, theirs, arguments, work_items, sizes, expected, is_strict(kernel))]


@dataclass(frozen=True)
class Run:
    """The time of each launch in a row, and the outputs after the last if they were asked for."""

    kernel_ns: list[float]
    compile_ns: float | None
    # None if the run has validated them itself.
    outputs: Mapping[str, Array] | None


@dataclass(frozen=True)
class Variant:
    """A task as one contender compiled it, with one choice of target or block shape."""

    setting: str
    # Launches this many times, starting from the task's data, and returns the outputs if told to.
    run: Callable[[int, bool], Run]
    # Whether a strict kernel was compiled with leave to fuse, and so may differ a little.
    fused: bool = False


@dataclass(frozen=True)
class Settings:
    """The options of one comparison."""

    trilby: Path
    device: str
    threads: int
    rounds: int
    timeout: int
    scratch: Path
