"""The CPU workloads in Numba. Constants are spelt as f32, since a Python float widens to f64."""

from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar, cast

import numba
import numpy as np
from numpy import float32 as f32
from numpy.typing import NDArray

from harness.tasks import Task

P = ParamSpec("P")
R = TypeVar("R")
Floats = NDArray[np.float32]
STEPS = 10000

prange: Callable[[int], Iterable[int]] = numba.prange


def jit(
    *, parallel: bool = True, fastmath: bool = True
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """`numba.njit`, with no test for division by zero to keep a loop from vectorising."""
    decorator = numba.njit(parallel=parallel, fastmath=fastmath, error_model="numpy")
    return cast("Callable[[Callable[P, R]], Callable[P, R]]", decorator)


def start(task: Task) -> None:
    """Starts Numba and compiles a first kernel, so that no compile time includes that."""
    if task.theirs.function == "mandelbrot":
        # The rows differ in cost, so equal shares would leave threads idle.
        numba.set_parallel_chunksize(1)
    clear(np.zeros(1, f32))


@jit()
def clear(values: Floats) -> None:
    for i in prange(len(values)):
        values[i] = 0


@jit()
def saxpy(alpha: f32, xs: Floats, ys: Floats) -> None:
    for i in prange(len(ys)):
        ys[i] += alpha * xs[i]


@jit(parallel=False)
def normal(x: f32) -> f32:
    t = f32(1) / (f32(1) + f32(0.2316419) * abs(x))
    high = f32(1.7814779) + t * (f32(-1.821256) + t * f32(1.3302744))
    series = t * (f32(0.31938153) + t * (f32(-0.35656378) + t * high))
    tail: f32 = f32(0.3989423) * np.exp(f32(-0.5) * x * x) * series
    return tail if x < 0 else f32(1) - tail


@jit()
def black_scholes(
    spots: Floats,
    strikes: Floats,
    years: Floats,
    rates: Floats,
    volatilities: Floats,
    calls: Floats,
    puts: Floats,
) -> None:
    for i in prange(len(spots)):
        s, k, t, r, sigma = spots[i], strikes[i], years[i], rates[i], volatilities[i]
        spread = sigma * np.sqrt(t)
        d1 = (np.log(s / k) + (r + f32(0.5) * sigma * sigma) * t) / spread
        d2 = d1 - spread
        discounted = k * np.exp(-r * t)
        calls[i] = s * normal(d1) - discounted * normal(d2)
        puts[i] = discounted * normal(-d2) - s * normal(-d1)


@jit()
def nbody(
    positions: Floats,
    velocities: Floats,
    next_positions: Floats,
    next_velocities: Floats,
    dt: f32,
    softening: f32,
) -> None:
    # Flat, so that the compiler knows the stride.
    bodies = positions.reshape(-1)
    for i in prange(len(positions)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        ax, ay, az = f32(0), f32(0), f32(0)
        for j in range(len(positions)):
            dx, dy, dz = bodies[4 * j] - x, bodies[4 * j + 1] - y, bodies[4 * j + 2] - z
            inverse = f32(1) / np.sqrt(dx * dx + dy * dy + dz * dz + softening)
            pull = bodies[4 * j + 3] * inverse * inverse * inverse
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        for lane, a in enumerate((ax, ay, az, f32(0))):
            v = velocities[i, lane]
            next_positions[i, lane] = positions[i, lane] + v * dt + f32(0.5) * a * dt * dt
            next_velocities[i, lane] = v + a * dt


@jit()
def sgemm(left: Floats, right: Floats, product: Floats) -> None:
    """The loop over a row is innermost, since Numba vectorises no other."""
    for y in prange(len(product)):
        sums = product[y]
        sums[:] = 0
        for k in range(len(right)):
            factor, others = left[y, k], right[k]
            for x in range(len(sums)):
                sums[x] += factor * others[x]


@jit(fastmath=False)
def mandelbrot(image: NDArray[np.int16]) -> None:
    height, width = image.shape
    for y in prange(height):
        ci = f32(2) * f32(y) / f32(height) - f32(1)
        for x in range(width):
            cr = f32(2) * f32(x) / f32(width) - f32(1.5)
            re, im, n = f32(0), f32(0), 0
            while n < STEPS and re * re + im * im <= f32(4):
                re, im = re * re - im * im + cr, f32(2) * re * im + ci
                n += 1
            image[y, x] = 255 * n // STEPS


@jit()
def life(board: NDArray[np.uint8], following: NDArray[np.uint8]) -> None:
    height, width = board.shape
    for x in range(width):
        following[0, x], following[-1, x] = board[0, x], board[-1, x]
    for y in prange(height - 2):
        a, b, c, out = board[y], board[y + 1], board[y + 2], following[y + 1]
        out[0], out[-1] = b[0], b[-1]
        # Counting from 0 shows that no index is negative, and so none wraps round.
        for x in range(width - 2):
            count = np.uint8(
                a[x] + a[x + 1] + a[x + 2] + b[x] + b[x + 2] + c[x] + c[x + 1] + c[x + 2]
            )
            out[x + 1] = (count == 3) | ((count == 2) & (b[x + 1] == 1))
