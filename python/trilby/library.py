"""Tuned tasks: matrix products, reductions, prefix sums, sorts and compaction.

Each takes arrays as a kernel does, writes its results to those that it is given, and runs on
`device`. `TaskGraph.task` takes one in place of a kernel.

Reductions, prefix sums and sorts take floats and integers of 32 or 64 bits. The order of a sum is
fixed, so it has the same bits on every device.
"""

from typing import TypeAlias

from ._native import Device, run_routine

_Device: TypeAlias = Device | str | None


def _run(name: str, device: _Device, read: dict[str, object], **written: object) -> None:
    arrays = [(name, array, name in written) for name, array in (read | written).items()]
    run_routine(name, arrays, device)


def gemm(
    a: object,
    b: object,
    c: object,
    *,
    alpha: float = 1.0,
    beta: float = 0.0,
    transpose_a: bool = False,
    transpose_b: bool = False,
    scales: tuple[float, float] = (1.0, 1.0),
    bias: object = None,
    gelu: bool = False,
    fast_sums: bool = False,
    device: _Device = None,
) -> None:
    """Computes `c = gelu(alpha a b + beta c + bias)`.

    Either all three hold `float64`, or each holds any narrower float. `transpose_a` says that `a`
    is stored transposed. `scales` are those of 8-bit factors, and `bias` is added to each row.
    `fast_sums` lets cuBLASLt multiply two 8-bit factors as they are, with less exact sums.
    """
    arrays = [("a", a, False), ("b", b, False), ("c", c, True)]
    if bias is not None:
        arrays.append(("bias", bias, False))
    switches = (transpose_a, transpose_b, gelu, fast_sums)
    run_routine("gemm", arrays, device, (alpha, beta, (*scales,), switches))


def sum(numbers: object, result: object, *, device: _Device = None) -> None:  # noqa: A001
    """Sets the one element of `result` to the sum of `numbers`. Integers wrap."""
    _run("sum", device, {"numbers": numbers}, result=result)


def min(numbers: object, result: object, *, device: _Device = None) -> None:  # noqa: A001
    """Sets the one element of `result` to the least of `numbers`, skipping NaN."""
    _run("min", device, {"numbers": numbers}, result=result)


def max(numbers: object, result: object, *, device: _Device = None) -> None:  # noqa: A001
    """Sets the one element of `result` to the greatest of `numbers`, skipping NaN."""
    _run("max", device, {"numbers": numbers}, result=result)


def argmin(numbers: object, index: object, *, device: _Device = None) -> None:
    """Sets the one `int32` of `index` to the row-major position of the first least, or to -1."""
    _run("argmin", device, {"numbers": numbers}, index=index)


def argmax(numbers: object, index: object, *, device: _Device = None) -> None:
    """Sets the one `int32` of `index` to the row-major position of the first greatest, or to -1."""
    _run("argmax", device, {"numbers": numbers}, index=index)


def prefix_sum(numbers: object, sums: object, *, device: _Device = None) -> None:
    """Sets `sums[i]` to the sum of `numbers[:i + 1]`."""
    _run("prefix_sum", device, {"numbers": numbers}, sums=sums)


def exclusive_prefix_sum(numbers: object, sums: object, *, device: _Device = None) -> None:
    """Sets `sums[i]` to the sum of `numbers[:i]`."""
    _run("exclusive_prefix_sum", device, {"numbers": numbers}, sums=sums)


def sort(keys: object, sorted_keys: object, *, device: _Device = None) -> None:
    """Copies `keys` in rising order. A NaN goes to the end that has its sign."""
    _run("sort", device, {"keys": keys}, sorted_keys=sorted_keys)


def sort_pairs(
    keys: object,
    values: object,
    sorted_keys: object,
    sorted_values: object,
    *,
    device: _Device = None,
) -> None:
    """As `sort`, with each key's value. Pairs with equal keys keep their order."""
    read = {"keys": keys, "values": values}
    _run("sort_pairs", device, read, sorted_keys=sorted_keys, sorted_values=sorted_values)


def compact(
    items: object, flags: object, kept: object, count: object, *, device: _Device = None
) -> None:
    """Copies the numbers in `items` whose `flags` are set to the start of `kept`, in order.

    The one `int32` of `count` is set to how many there are.
    """
    _run("compact", device, {"items": items, "flags": flags}, kept=kept, count=count)
