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

    @property
    def buffers(self) -> dict[str, Array]:
        """The arguments that are arrays."""
        pairs = self.arguments.items()
        return {name: value for name, value in pairs if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class Run:
    """The time of each launch in a row, and the outputs after the last if they were asked for."""

    kernel_ns: list[float]
    compile_ns: float | None
    outputs: Mapping[str, Array]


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
