"""NVIDIA's cuBLAS, timed by events on the device.

It is column-major, so each product is asked for as its transpose: right times left.
"""

import ctypes
import sysconfig
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from . import programs
from .cuda_driver import gpu
from .gpu_peers import Resident
from .tasks import Task, Variant

Launch = Callable[[], None]

# Values of the library's enumerations.
REAL_32F, REAL_16F, REAL_8F_E4M3, COMPUTE_32F = 0, 2, 28, 68
TRANSPOSE_FIRST, EPILOGUE, BIAS_POINTER = 3, 7, 8
TRANSPOSED, GELU_AFTER_BIAS, RESULTS_ON_DEVICE = 1, 36, 1

# What NVIDIA recommends for an H100.
WORKSPACE_BYTES = 32 << 20


def path() -> Path:
    """The library in NVIDIA's Python package, which PyTorch loads too, or else the toolkit's."""
    toolkit = programs.find("nvcc").resolve().parents[1]
    packages = Path(sysconfig.get_path("purelib"))
    found = [*packages.glob("nvidia/*/lib/libcublas.so.*"), *toolkit.glob("lib*/libcublas.so.*")]
    if not found:
        raise programs.MissingError(f"neither {toolkit} nor {packages} has libcublas")
    return found[0]


@cache
def library() -> ctypes.CDLL:
    """cuBLAS, through which the functions of cuBLASLt are found too."""
    return ctypes.CDLL(str(path()))


def call(function: str, *arguments: object) -> None:
    """Raises if the function fails."""
    if status := library()[function](*arguments):
        raise programs.ProgramError(f"{function}: status {status}")


def create(function: str, *arguments: object) -> c_void_p:
    """The handle that a function makes."""
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


def full_product(task: Task, memory: dict[str, c_void_p]) -> Launch:
    """A product in f32 or f64."""
    handle, dtype = create("cublasCreate_v2"), task.buffers["product"].dtype
    number, (columns, _, inner) = np.ctypeslib.as_ctypes_type(dtype), task.sizes
    factors = (byref(number(1)), memory["right"], columns, memory["left"], inner)
    result = (byref(number(0)), memory["product"], columns)
    function = "cublasSgemm_v2" if dtype == np.float32 else "cublasDgemm_v2"
    return partial(call, function, handle, 0, 0, *task.sizes, *factors, *result)


def narrow_product(task: Task, memory: dict[str, c_void_p]) -> Launch:
    """A square product into f16, with sums in f32. In 8 bits the right factor is transposed."""
    side, is_fp8 = task.sizes[0], task.buffers["left"].dtype == np.uint8
    operation = create("cublasLtMatmulDescCreate", COMPUTE_32F, REAL_32F)

    def choose(attribute: int, value: c_int | c_void_p) -> None:
        size = c_size_t(ctypes.sizeof(value))
        call("cublasLtMatmulDescSetAttribute", operation, attribute, byref(value), size)

    def matrix(name: str, element: int) -> tuple[c_void_p, c_void_p]:
        shape = (c_uint64(side), c_uint64(side), c_int64(side))
        return memory[name], create("cublasLtMatrixLayoutCreate", element, *shape)

    if is_fp8:
        choose(TRANSPOSE_FIRST, c_int(TRANSPOSED))
    if "bias" in memory:
        choose(EPILOGUE, c_int(GELU_AFTER_BIAS))
        choose(BIAS_POINTER, memory["bias"])
    element, product = REAL_8F_E4M3 if is_fp8 else REAL_16F, matrix("product", REAL_16F)
    alpha = byref(c_float(float(task.arguments.get("alpha", 1))))
    factors = (alpha, *matrix("right", element), *matrix("left", element))
    result = (byref(c_float(0)), *product, *product)
    workspace = (gpu().upload(np.zeros(WORKSPACE_BYTES, np.uint8)), c_size_t(WORKSPACE_BYTES))
    start = (create("cublasLtCreate"), operation)
    return partial(call, "cublasLtMatmul", *start, *factors, *result, None, *workspace, None)


def total(task: Task, memory: dict[str, c_void_p]) -> Launch:
    """The sum of the magnitudes, which for these numbers is their sum."""
    handle = create("cublasCreate_v2")
    call("cublasSetPointerMode_v2", handle, RESULTS_ON_DEVICE)
    return partial(call, "cublasSasum_v2", handle, *task.sizes, memory["numbers"], 1, memory["sum"])


ROUTINES = {"sgemm": full_product, "dgemm": full_product, "matmul": narrow_product, "asum": total}


@dataclass(frozen=True)
class Cublas:
    """The library in its default mode: f32 is not cut to TF32."""

    name: str = "cublas"

    def version(self) -> str:
        return path().resolve().name

    def prepare(self, task: Task, _folder: Path) -> list[Variant]:
        if task.theirs.function not in ROUTINES:
            return []
        resident = Resident(task)

        @cache
        def launch() -> Launch:
            return ROUTINES[task.theirs.function](task, resident.memory)

        return [Variant("default", lambda launches, keep: resident.run(launch(), launches, keep))]
