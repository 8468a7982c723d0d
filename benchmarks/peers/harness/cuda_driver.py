"""The little of CUDA's driver API that loads, launches and times a kernel."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_void_p
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from .programs import MissingError, ProgramError
from .validation import Array

COMPUTE_CAPABILITY = (75, 76)


class Gpu:
    """The first CUDA device, with its primary context current. Memory lasts until exit."""

    def __init__(self) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError as error:
            raise MissingError(f"no CUDA driver: {error}") from None
        self._device, context = c_int(), c_void_p()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(self._device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), self._device)
        self._call("cuCtxSetCurrent", context)

    def _call(self, function: str, *arguments: object) -> None:
        if status := self._driver[function](*arguments):
            name = c_char_p()
            self._driver.cuGetErrorName(status, byref(name))
            raise ProgramError(f"{function}: {name.value.decode() if name.value else status}")

    def _handle(self, function: str, *arguments: object) -> c_void_p:
        handle = c_void_p()
        self._call(function, byref(handle), *arguments)
        return handle

    def _number(self, function: str, *arguments: object) -> int:
        number = c_int()
        self._call(function, byref(number), *arguments)
        return number.value

    def name(self) -> str:
        """The card's name."""
        name = ctypes.create_string_buffer(256)
        self._call("cuDeviceGetName", name, len(name), self._device)
        return name.value.decode()

    def architecture(self) -> str:
        """The card's name for nvcc, such as sm_90."""
        major, minor = (
            self._number("cuDeviceGetAttribute", part, self._device) for part in COMPUTE_CAPABILITY
        )
        return f"sm_{major}{minor}"

    def upload(self, array: Array) -> c_void_p:
        """A new copy of a contiguous array on the device."""
        size = c_size_t(array.nbytes)
        memory = self._handle("cuMemAlloc_v2", size)
        self._call("cuMemcpyHtoD_v2", memory, c_void_p(array.ctypes.data), size)
        return memory

    def download(self, memory: c_void_p, like: Array) -> Array:
        """The device's memory, as an array of the same shape and type as `like`."""
        array = np.empty_like(like)
        self._call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), memory, c_size_t(array.nbytes))
        return array

    def copy(self, target: c_void_p, source: c_void_p, size: int) -> None:
        """Queues a copy within the device."""
        self._call("cuMemcpyDtoDAsync_v2", target, source, c_size_t(size), None)

    def load(self, cubin: Path, function: str) -> c_void_p:
        """A kernel of a compiled file."""
        module = self._handle("cuModuleLoad", bytes(cubin))
        return self._handle("cuModuleGetFunction", module, function.encode())

    def launch(
        self, kernel: c_void_p, grid: Sequence[int], block: Sequence[int], values: Sequence[Array]
    ) -> None:
        """Queues a launch. Each of `values` holds the bytes of one argument."""
        pointers = (c_void_p * len(values))(*(value.ctypes.data for value in values))
        self._call("cuLaunchKernel", kernel, *grid, *block, 0, None, pointers, None)

    def time_ns(self, queue: Callable[[], None], count: int) -> list[float]:
        """The device's time for each of `count` pieces of work, queued back to back."""
        events = [self._handle("cuEventCreate", 0) for _ in range(count + 1)]
        self._call("cuEventRecord", events[0], None)
        for event in events[1:]:
            queue()
            self._call("cuEventRecord", event, None)
        self._call("cuEventSynchronize", events[-1])
        times, milliseconds = [], c_float()
        for start, end in pairwise(events):
            self._call("cuEventElapsedTime", byref(milliseconds), start, end)
            times.append(milliseconds.value * 1e6)
        return times


@cache
def gpu() -> Gpu:
    """The device, opened at first use."""
    return Gpu()
