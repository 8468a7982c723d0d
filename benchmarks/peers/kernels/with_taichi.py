"""The CPU workloads in Taichi, which runs each outermost loop in parallel."""

# Taichi fails to compile a kernel that says `-> None`.
# mypy: disable-error-code="no-untyped-def"
# ruff: noqa: ANN201

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import numpy as np
import taichi as ti

from harness.tasks import Task
from harness.validation import Array

P = ParamSpec("P")
R = TypeVar("R")
STEPS = 10000

# Taichi's annotations are values, which a type checker cannot read.
if TYPE_CHECKING:
    Field = Any
else:
    Field = ti.template()


def kernel(function: Callable[P, None]) -> Callable[P, None]:
    """`ti.kernel`, typed."""
    return cast("Callable[P, None]", ti.kernel(function))


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """`ti.func`, typed."""
    return cast("Callable[P, R]", ti.func(function))


def start(task: Task, threads: int) -> None:
    """Starts Taichi and compiles a first kernel, so that no compile time includes that."""
    ti.init(
        arch=ti.cpu,
        cpu_max_num_threads=threads,
        fast_math=not task.strict,
        offline_cache=False,
        # The rows of mandelbrot differ in cost, so equal shares would leave threads idle.
        make_cpu_multithreading_loop=task.theirs.function != "mandelbrot",
    )
    clear(place(np.zeros(1, np.float32), 1))


def place(array: Array, rank: int) -> Field:
    """The array as a field, whose shape Taichi compiles into the kernel."""
    scalar = {"float32": ti.f32, "int16": ti.i16, "uint8": ti.u8}[array.dtype.name]
    shape, lanes = array.shape[:rank], array.shape[rank:]
    field = ti.Vector.field(*lanes, scalar, shape) if lanes else ti.field(scalar, shape)
    field.from_numpy(array)
    return field


def fetch(field: Field) -> Array:
    """What a field holds."""
    return np.asarray(field.to_numpy())


@kernel
def clear(values: Field):
    for i in values:
        values[i] = 0


@kernel
def saxpy(alpha: float, xs: Field, ys: Field):
    for i in range(ys.shape[0]):
        # `+=` would be atomic.
        ys[i] = ys[i] + alpha * xs[i]


@helper
def normal(x: float):
    t = 1.0 / (1.0 + 0.2316419 * abs(x))
    series = t * (
        0.31938153 + t * (-0.35656378 + t * (1.7814779 + t * (-1.821256 + t * 1.3302744)))
    )
    tail = 0.3989423 * ti.exp(-0.5 * x * x) * series
    return tail if x < 0.0 else 1.0 - tail


@kernel
def black_scholes(
    spots: Field,
    strikes: Field,
    years: Field,
    rates: Field,
    volatilities: Field,
    calls: Field,
    puts: Field,
):
    for i in range(spots.shape[0]):
        s, k, t, r, sigma = spots[i], strikes[i], years[i], rates[i], volatilities[i]
        spread = sigma * ti.sqrt(t)
        d1 = (ti.log(s / k) + (r + 0.5 * sigma * sigma) * t) / spread
        d2 = d1 - spread
        discounted = k * ti.exp(-r * t)
        calls[i] = s * normal(d1) - discounted * normal(d2)
        puts[i] = discounted * normal(-d2) - s * normal(-d1)


@kernel
def nbody(
    positions: Field,
    velocities: Field,
    next_positions: Field,
    next_velocities: Field,
    dt: float,
    softening: float,
):
    for i in range(positions.shape[0]):
        me = positions[i]
        acceleration = ti.math.vec3(0.0)
        for j in range(positions.shape[0]):
            delta = positions[j].xyz - me.xyz
            inverse = ti.rsqrt(delta.dot(delta) + softening)
            acceleration += positions[j].w * inverse * inverse * inverse * delta
        v, a = velocities[i], ti.math.vec4(acceleration, 0.0)
        next_positions[i] = me + v * dt + 0.5 * a * dt * dt
        next_velocities[i] = v + a * dt


@kernel
def sgemm(left: Field, right: Field, product: Field):
    # The loop over a row is innermost, which is the faster order.
    for y in range(product.shape[0]):
        for x in range(product.shape[1]):
            product[y, x] = 0.0
        for k in range(right.shape[0]):
            factor = left[y, k]
            for x in range(product.shape[1]):
                product[y, x] = product[y, x] + factor * right[k, x]


@kernel
def mandelbrot(image: Field):
    height, width = image.shape[0], image.shape[1]
    ti.loop_config(block_dim=512)
    for y, x in ti.ndrange(height, width):
        cr, ci = 2.0 * x / width - 1.5, 2.0 * y / height - 1.0
        re, im, n = 0.0, 0.0, 0
        while n < STEPS and re * re + im * im <= 4.0:
            re, im = re * re - im * im + cr, 2.0 * re * im + ci
            n += 1
        image[y, x] = ti.i16(255 * n // STEPS)


@kernel
def life(board: Field, following: Field):
    for y in range(board.shape[0]):
        width = board.shape[1]
        if y == 0 or y == board.shape[0] - 1:
            for x in range(width):
                following[y, x] = board[y, x]
        else:
            following[y, 0], following[y, width - 1] = board[y, 0], board[y, width - 1]
            for x in range(1, width - 1):
                count = board[y, x - 1] + board[y, x + 1]
                for dx in ti.static(range(-1, 2)):
                    count += board[y - 1, x + dx] + board[y + 1, x + dx]
                following[y, x] = ti.u8((count == 3) | ((count == 2) & (board[y, x] == 1)))
