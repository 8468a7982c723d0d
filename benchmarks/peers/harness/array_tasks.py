"""What array libraries do, written as plain kernels: sums, histograms, rows and products."""

from collections.abc import Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .tasks import Data, Task, own_task
from .validation import EPSILON, Array, Expected

# The rows of a large result that are checked.
ROWS = 64


def by_rows(
    name: str, inputs: Mapping[str, Array], result: Array, expected: Expected, file: str = ""
) -> list[Task]:
    """A work-item for each row of the first input. A peer's sizes are its width and its height."""
    rows, width = next(iter(inputs.values())).shape
    arguments = {**inputs, "result": result}
    return own_task(name, arguments, {"result": expected}, (width,), work_items=(rows,), file=file)


def dot(data: Data) -> list[Task]:
    """Each launch adds to the total."""
    # Small whole numbers of either sign keep every partial sum exact, in any order.
    xs, ys = np.array([-2, -1, 1, 2], np.float32)[data.random.integers(0, 4, (2, data.side), "u1")]
    total = data.launches * (xs * ys).sum(dtype=np.float64, keepdims=True)
    arguments = {"xs": xs, "ys": ys, "total": np.zeros(1, np.float32)}
    return own_task("dot", arguments, {"total": Expected(total)}, work_items=xs.shape)


def histogram(data: Data) -> list[Task]:
    text = data.random.integers(0, 256, data.side, np.uint8)
    expected = {"counts": Expected(data.launches * np.bincount(text, minlength=256))}
    arguments = {"bytes": text, "counts": np.zeros(256, np.int32)}
    return own_task("histogram", arguments, expected, work_items=text.shape)


def scatter(data: Data) -> list[Task]:
    keys = data.random.integers(0, data.width, data.side, np.int32)
    amounts = data.random.integers(1, 100, data.side, np.int32)
    expected = {"bins": Expected(data.launches * np.bincount(keys, amounts, data.width))}
    arguments = {"keys": keys, "amounts": amounts, "bins": np.zeros(data.width, np.int32)}
    return own_task("scatter", arguments, expected, work_items=keys.shape)


def weighted(name: str, data: Data, weights: Array, **scales: Array) -> list[Task]:
    """A matrix times a vector, whose size keeps the elements of the result near 1."""
    vector = data.uniform(data.width, low=-1) / np.float32(data.width**0.5)
    exact = weights.astype(np.float64) @ vector * scales.get("scales", 1)
    expected = Expected(exact, absolute=1e-7 * data.width**0.5)
    inputs = {"weights": weights, **scales, "vector": vector}
    return by_rows(name, inputs, np.zeros(data.side, np.float32), expected, "matvec")


def matvec(data: Data) -> list[Task]:
    return weighted("matvec", data, data.matrix())


def matvec_f16(data: Data) -> list[Task]:
    return weighted("matvec_f16", data, data.matrix().astype(np.float16))


def matvec_i8(data: Data) -> list[Task]:
    weights, scales = (data.matrix() * 127).astype(np.int8), data.uniform(data.side, low=0.5) / 127
    return weighted("matvec_i8", data, weights, scales=scales)


def softmax(data: Data) -> list[Task]:
    matrix, rows = 4 * data.matrix(), data.sample(data.side, ROWS)
    powers = np.exp(matrix[rows], dtype=np.float64)
    error = (16 + 2 * data.width**0.5) * EPSILON
    expected = Expected(powers / powers.sum(1, keepdims=True), relative=error, sample=rows)
    return by_rows("softmax", {"matrix": matrix}, np.zeros_like(matrix), expected)


def layer_norm(data: Data) -> list[Task]:
    matrix, rows = data.uniform(data.side, data.width), data.sample(data.side, ROWS)
    gain, bias = data.uniform(2, data.width, low=-1)
    some = matrix[rows].astype(np.float64)
    normal = (some - some.mean(1, keepdims=True)) / np.sqrt(some.var(1, keepdims=True) + 1e-5)
    expected = Expected(normal * gain + bias, absolute=4 * data.width**0.5 * EPSILON, sample=rows)
    inputs = {"matrix": matrix, "gain": gain, "bias": bias}
    return by_rows("layer_norm", inputs, np.zeros_like(matrix), expected)


def row_max(data: Data) -> list[Task]:
    matrix, result = data.matrix(), np.zeros(data.side, np.float32)
    return by_rows("row_max", {"matrix": matrix}, result, Expected(matrix.max(1)))


def row_argmax(data: Data) -> list[Task]:
    matrix, result = data.matrix(), np.zeros(data.side, np.int32)
    return by_rows("row_argmax", {"matrix": matrix}, result, Expected(matrix.argmax(1)))


def sparse(data: Data) -> list[Task]:
    n = data.side
    lengths = data.random.integers(0, 40, n)
    starts = np.pad(lengths.cumsum(), (1, 0)).astype(np.int32)
    columns = data.random.integers(0, n, starts[-1], np.int32)
    values, vector = data.uniform(len(columns)), data.uniform(n)
    exact = np.bincount(np.arange(n).repeat(lengths), values * vector[columns], n)
    arguments = {"starts": starts, "columns": columns, "values": values, "vector": vector}
    arguments["result"] = np.zeros_like(vector)
    return own_task("sparse", arguments, {"result": Expected(exact, relative=8 * EPSILON)})


def gram(data: Data) -> list[Task]:
    n, inner = data.side, data.width
    matrix, rows = data.matrix() / np.float32(inner**0.25), data.sample(n, ROWS)
    # The relative part is for the diagonal, whose terms do not cancel.
    error = inner**0.5 * EPSILON
    expected = Expected(matrix[rows].astype(np.float64) @ matrix.T, error, error, rows)
    arguments: dict[str, Array] = {"matrix": matrix, "result": np.zeros((n, n), np.float32)}
    return own_task("gram", arguments, {"result": expected}, (inner,))


def conv(data: Data) -> list[Task]:
    n, channels = data.side, 128
    image = data.uniform(channels, n + 2, n + 2, low=-1)
    filters = data.uniform(channels, channels, 9, low=-1) / np.float32(3 * channels**0.5)
    some, windows = data.sample(channels, 8), sliding_window_view(image, (n, n), (1, 2))
    exact = np.tensordot(filters[some].astype(np.float64), windows.reshape(channels, 9, n, n))
    # cuDNN may use Winograd's method, which rounds more than a plain sum does.
    expected = {"result": Expected(exact, absolute=1e-4, sample=some)}
    result = np.zeros((channels, n, n), np.float32)
    arguments = {"image": image, "filters": filters, "result": result}
    return own_task("conv", arguments, expected, (channels,))


def min_plus(data: Data) -> list[Task]:
    n = data.side
    (left, right), rows = data.uniform(2, n, n), data.sample(n, ROWS)
    expected = {"result": Expected((left[rows, :, None] + right).min(1), sample=rows)}
    arguments = {"left": left, "right": right, "result": np.zeros_like(left)}
    return own_task("min_plus", arguments, expected, (n,))
