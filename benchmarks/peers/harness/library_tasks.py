"""The workloads of trilby's library: their seeded data, and the results they must give."""

import numpy as np

from . import references
from .tasks import Argument, Data, Kernel, Task
from .validation import Array, Expected

# The rows of a product that are checked.
ROWS = 256
# Half the distance between neighbouring f16 values, at most, for their size.
HALF_ROUNDING = 2.0**-11


def factors(data: Data) -> tuple[Array, Array]:
    """Signed factors, of sizes that keep the elements of their product near 1."""
    left, right = data.matrix(), data.uniform(data.width, data.width, low=-1)
    return left, right / np.float32(data.width**0.5)


def product(
    function: str, arguments: dict[str, Argument], expected: Expected, *options: str
) -> list[Task]:
    """A product whose right factor is square, which cuBLAS makes with `function`."""
    rows, width = np.shape(arguments["left"])
    dtype = np.float32 if function == "sgemm" else np.float16
    arguments = {**arguments, "product": np.zeros((rows, width), dtype)}
    ours, theirs = Kernel("library", "gemm"), Kernel("cublas", function)
    command, sizes = ("{left}", "{right}", *options), (width, rows, width)
    return [Task(ours, theirs, arguments, (), sizes, {"product": expected}, command=command)]


def gemm_f32(data: Data) -> list[Task]:
    (left, right), rows = factors(data), data.sample(data.side, ROWS)
    exact = left[rows].astype(np.float64) @ right
    expected = Expected(exact, absolute=1e-7 * data.width**0.5, sample=rows)
    return product("sgemm", {"left": left, "right": right}, expected)


def gemm_f16(data: Data, *, is_layer: bool = False) -> list[Task]:
    left, right = (factor.astype(np.float16) for factor in factors(data))
    arguments: dict[str, Argument] = {"left": left, "right": right, "alpha": np.float32(1)}
    rows, options = data.sample(data.side, ROWS), ["--type=f16"]
    exact = left[rows].astype(np.float64) @ right
    if is_layer:
        arguments["bias"] = bias = data.uniform(data.side, low=-1).astype(np.float16)
        exact = references.gelu(exact + bias)
        options += ["--bias={bias}", "--gelu"]
    expected = Expected(exact, HALF_ROUNDING, 1e-6 * data.side**0.5, rows)
    return product("matmul", arguments, expected, *options)


def gemm_f16_bias_gelu(data: Data) -> list[Task]:
    return gemm_f16(data, is_layer=True)


def gemm_fp8(data: Data) -> list[Task]:
    n, values = data.side, references.e4m3_values()
    # The codes nearest to evenly spread numbers.
    codes = np.nanargmin(abs(np.linspace(-448, 448, 4096)[:, None] - values), 1).astype(np.uint8)
    left, right = codes[data.random.integers(0, len(codes), (2, n, n), np.int16)]
    alpha, rows = np.float32(448**-2 * n**-0.5), data.sample(n, ROWS)
    exact = alpha * (values[left[rows]] @ values[right].T)
    # An H100 keeps only about 14 bits of a sum of 8-bit products, in cuBLAS and so for both.
    expected = Expected(exact, HALF_ROUNDING, 2e-3, rows)
    options = ("--type=f8e4m3", "--transpose-b", "--alpha={alpha}", "--fast-sums")
    return product("matmul", {"left": left, "right": right, "alpha": alpha}, expected, *options)


def reduce(data: Data) -> list[Task]:
    numbers = data.random.random(data.side, np.float32)
    arguments = {"numbers": numbers, "sum": np.zeros(1, np.float32)}
    expected = {"sum": Expected(numbers.sum(dtype=np.float64, keepdims=True), relative=2e-6)}
    ours, theirs = Kernel("library", "sum"), Kernel("cublas", "asum")
    return [Task(ours, theirs, arguments, (), (data.side,), expected, command=("{numbers}",))]
