"""The workloads of `trilby bench`, which gives their launches, data, results and tolerances."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from . import programs, references
from .ours import plain
from .tasks import Argument, Data, Kernel, Task, is_strict
from .validation import EPSILON, Array, Expected

Maker = Callable[[Data], list[Task]]

# The rows of a product that are checked against their exact values.
ROWS = 256
# Half the distance between neighbouring f16 values, at most, for their size.
HALF_ROUNDING = 2.0**-11
# An H100 keeps only about 14 bits of a sum of 8-bit products, in cuBLAS and so for both.
FP8_ERROR = 2e-3


@dataclass(frozen=True)
class Saved:
    """What `trilby bench --arrays` saves of one workload."""

    # The contents of `launches.json`.
    described: Any
    # The inputs in their order, and then zeros for each other result.
    buffers: dict[str, Array]
    results: dict[str, Expected]


def saved(name: str, size: int, trilby: Path) -> Saved:
    with tempfile.TemporaryDirectory() as parent:
        once = ("--skip-sequential", "--device=cpu", "--iterations=1", "--arrays", parent)
        programs.output(trilby, "bench", name, f"--size={size}", *once)
        folder = Path(parent, f"{name}-{size}")
        described = json.loads((folder / "launches.json").read_text())
        arrays = {file.stem: plain(np.load(file)) for file in folder.glob("*.npy")}
    buffers, results = {array: arrays[array] for array in described["inputs"]}, {}
    for array, tolerance in described["tolerances"].items():
        results[array] = Expected(arrays[f"{array}.result"], **tolerance)
        buffers.setdefault(array, np.zeros_like(results[array].values))
    return Saved(described, buffers, results)


def kernel(
    name: str, sizes: Callable[[int], tuple[int, ...]] | None = None, theirs: Kernel | None = None
) -> Maker:
    """Makes the first launch of `name`. A peer's `sizes` are by default the range."""

    def make(data: Data) -> list[Task]:
        it = saved(name, data.side, data.trilby)
        launch = it.described["launches"][0]
        arguments: dict[str, Argument] = {}
        for parameter, value in launch["arguments"]:
            if isinstance(value, str):
                arguments[parameter] = it.buffers[value]
            else:
                arguments[parameter] = np.int32(value) if type(value) is int else np.float32(value)
        expected = {key: it.results[to] for key, to in launch["arguments"] if to in it.results}
        ours, items = Kernel(it.described["source"], launch["kernel"]), tuple(launch["range"])
        peer = theirs or Kernel(ours.function, ours.function)
        lengths = sizes(data.side) if sizes else items
        return [Task(ours, peer, arguments, items, lengths, expected, is_strict(ours))]

    return make


def saxpy(data: Data) -> list[Task]:
    """Each launch adds to what the last left, and rounds once."""
    [task] = kernel("saxpy")(data)
    added = data.launches * task.arguments["alpha"] * task.buffers["xs"]
    expected = Expected(task.buffers["ys"] + added, relative=(data.launches + 2) * EPSILON)
    return [replace(task, expected={"ys": expected})]


def stencil(data: Data) -> list[Task]:
    """Its two launches are timed apart, so each writes to an array of zeros."""
    it = saved("stencil", data.side, data.trilby)
    result = it.results["grid"]
    right = np.pad(result.values[1:-1, 1:-1, 1:-1], 1)
    steps = [(it.buffers["grid"], replace(result, values=right)), (right, Expected(right))]
    tasks = []
    for launch, (given, expected) in zip(it.described["launches"], steps, strict=True):
        (source, target), name = dict(launch["arguments"]), launch["kernel"]
        ours, theirs = Kernel(it.described["source"], name), Kernel("stencil", name)
        arguments, items = {source: given, target: np.zeros_like(right)}, tuple(launch["range"])
        tasks.append(Task(ours, theirs, arguments, items, right.shape, {target: expected}))
    return tasks


def commanded(it: Saved, function: str, sizes: tuple[int, ...], *command: str) -> Task:
    """A task that trilby runs by `command`, and a peer by its own `function`."""
    theirs = Kernel("", function)
    return Task(theirs, theirs, it.buffers, (), sizes, it.results, command=command)


def fp8_scale(n: int) -> np.float32:
    return np.float32(448**-2 * n**-0.5)


def exact_rows(data: Data, buffers: dict[str, Array]) -> Expected:
    """Some rows of a product in f64. With no error of their own, they allow a closer check."""
    rows, n = data.sample(data.side, ROWS), data.width
    left, right = buffers["left"][rows], buffers["right"]
    if left.dtype == np.uint8:
        values = references.e4m3_values()
        exact = fp8_scale(n) * (values[left] @ values[right].T)
        return Expected(exact, HALF_ROUNDING, FP8_ERROR, rows)
    exact = left.astype(np.float64) @ right
    if left.dtype == np.float32:
        return Expected(exact, absolute=1e-7 * n**0.5, sample=rows)
    if "bias" in buffers:
        exact = references.gelu(exact + buffers["bias"])
    return Expected(exact, HALF_ROUNDING, 1e-6 * n**0.5, rows)


def product(name: str, function: str, *options: str) -> Maker:
    """The first `side` rows of a product of the library, whose factors have `width` rows."""

    def make(data: Data) -> list[Task]:
        it, rows, n = saved(name, data.width, data.trilby), slice(data.side), data.width
        it.buffers.update({key: it.buffers[key][rows] for key in ("left", "product")})
        whole, exact = it.results["product"], exact_rows(data, it.buffers)
        it.results["product"] = replace(whole, values=whole.values[rows], also=exact)
        command = ("task", "gemm", "{left}", "{right}", *options)
        return [commanded(it, function, (n, data.side, n), *command)]

    return make


def product_fp8(data: Data) -> list[Task]:
    options = ("--type=f8e4m3", "--transpose-b", "--alpha={alpha}", "--fast-sums")
    [task] = product("gemm-fp8", "matmul", *options)(data)
    arguments = {**task.arguments, "alpha": fp8_scale(data.width)}
    expected = {"product": replace(task.expected["product"], absolute=FP8_ERROR)}
    return [replace(task, arguments=arguments, expected=expected)]


def reduce(data: Data) -> list[Task]:
    it = saved("reduce", data.side, data.trilby)
    return [commanded(it, "asum", (data.side,), "task", "sum", "{numbers}")]


def program(name: str) -> Maker:
    """Makes a workload of several launches, which `trilby bench` times as a whole."""

    def make(data: Data) -> list[Task]:
        it = saved(name, data.side, data.trilby)
        return [commanded(it, name, (data.side,), "bench", name, f"--size={data.side}")]

    return make
