"""The right answers, in NumPy. They share no code with trilby or with any peer."""

import numpy as np

from .validation import Array

MANDELBROT_STEPS = 10000

TRACK_COLOURS = {
    1: (128, 128, 128),
    -1: (0, 0, 0),
    -2: (255, 0, 0),
    -3: (0, 255, 0),
    -4: (0, 0, 255),
    -5: (255, 255, 0),
}


def block_sums(grid: Array) -> Array:
    """For each interior cell, the sum of the block three cells wide that surrounds it."""
    for axis in range(grid.ndim):
        lines = grid.swapaxes(0, axis)
        grid = (lines[:-2] + lines[1:-1] + lines[2:]).swapaxes(0, axis)
    return grid


def smooth(grid: Array) -> Array:
    """The mean of each interior cell's 26 neighbours, with a border of zeros."""
    return np.pad((block_sums(grid) - grid[1:-1, 1:-1, 1:-1]) / 26, 1)


def life(board: Array) -> Array:
    """The next generation. The border keeps its state."""
    following, block = board.copy(), block_sums(board)
    following[1:-1, 1:-1] = (block == 3) | ((block == 4) & (board[1:-1, 1:-1] == 1))
    return following


def correlate(padded: Array, weights: Array) -> Array:
    """The weighted sum at each place where the weights fit wholly inside the image."""
    height, width = np.subtract(padded.shape, weights.shape) + 1
    total = np.zeros((height, width), weights.dtype)
    for (v, u), weight in np.ndenumerate(weights):
        total += weight * padded[v : v + height, u : u + width]
    return total


def blur(plane: Array, bell: Array) -> Array:
    """The plane under the filter `outer(bell, bell)`, with its edges clamped."""
    padded = np.pad(plane, len(bell) // 2, "edge")
    return correlate(correlate(padded, bell[None, :]), bell[:, None]).astype(np.int32)


def normal(x: Array) -> Array:
    """The cumulative normal distribution, by Abramowitz and Stegun 26.2.17."""
    coefficients = [1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530, 0]
    series = np.polyval(coefficients, 1 / (1 + 0.2316419 * abs(x)))
    tail = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * series
    shares: Array = np.where(x < 0, tail, 1 - tail)
    return shares


def black_scholes(*options: Array) -> tuple[Array, Array]:
    """The prices of calls, and from them those of puts, by put-call parity."""
    spot, strike, years, rate, volatility = (column.astype(np.float64) for column in options)
    spread, discounted = volatility * np.sqrt(years), strike * np.exp(-rate * years)
    d1 = np.log(spot / discounted) / spread + spread / 2
    calls = spot * normal(d1) - discounted * normal(d1 - spread)
    return calls, calls - spot + discounted


def monte_carlo(items: Array, points: int) -> Array:
    """The hits of these work-items, in strict f32."""
    seeds, hits = items.astype(np.uint64), np.zeros(len(items), np.int32)

    def coordinate() -> Array:
        for _ in range(2):
            seeds[:] = (seeds * 25214903917 + 11) & (2**48 - 1)
        return (seeds & (2**28 - 1)).astype(np.float32) / 2**28

    for _ in range(points):
        x, y = coordinate(), coordinate()
        hits += np.sqrt(x * x + y * y) <= 1
    return hits


def accelerations(positions: Array, bodies: Array, softening: float) -> Array:
    """The acceleration of these bodies, with a fourth lane of 0."""
    places, masses = positions[:, :3].astype(np.float64), positions[:, 3]
    result = np.zeros((len(bodies), 4))
    for row, body in enumerate(bodies):
        deltas = places - places[body]
        squares = np.einsum("ij,ij->i", deltas, deltas) + softening
        result[row, :3] = np.einsum("i,ij->j", masses / (squares * np.sqrt(squares)), deltas)
    return result


def mandelbrot(pixels: Array, side: int) -> Array:
    """The shades of these pixels, in strict f32."""
    y, x = (axis.astype(np.float32) for axis in np.divmod(pixels, side))
    cr, ci = 2 * x / side - 1.5, 2 * y / side - 1
    re, im = np.zeros_like(cr), np.zeros_like(ci)
    steps, inside = np.zeros(len(pixels), np.int32), np.ones(len(pixels), bool)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(MANDELBROT_STEPS):
            inside &= re * re + im * im <= 4
            steps += inside
            re, im = re * re - im * im + cr, 2 * re * im + ci
    return (255 * steps // MANDELBROT_STEPS).astype(np.int16)


def euler(length: int) -> Array:
    """Lander and Parkin's solution and its multiples. There is no other below 85,359."""
    found = np.zeros((length, length, 4), np.int32)
    for multiple in range(1, (length - 1) // 144 + 1):
        found[144 * multiple, 27 * multiple] = np.multiply((27, 84, 110, 133), multiple)
    return found


def render_track(outcomes: Array) -> Array:
    """The colour of each outcome, which must fit a byte."""
    palette = np.full((256, 3), (255, 128, 128), np.uint8)
    palette[list(TRACK_COLOURS)] = list(TRACK_COLOURS.values())
    return palette.take(outcomes.astype(np.int8), axis=0)


def gelu(x: Array) -> Array:
    """GELU, in its approximation by tanh."""
    activated: Array = x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2
    return activated


def e4m3_values() -> Array:
    """The number that each byte stands for as an E4M3 float."""
    exponent, fraction = np.divmod(np.arange(127), 8)
    sizes = np.where(exponent == 0, fraction, 8 + fraction) * 2.0 ** (exponent.clip(1) - 10)
    return np.concatenate([sizes, [np.nan], -sizes, [np.nan]])


def rotate(image: Array, pixels: Array, cos: np.float32, sin: np.float32) -> Array:
    """These pixels of a square image that is turned about its centre, with its edges clamped."""
    last = len(image) - 1
    offsets = np.array(np.divmod(pixels, len(image))) - last / 2
    points = (np.array([[cos, sin], [-sin, cos]]) @ offsets + last / 2).clip(0, last)
    corners = points.astype(int).clip(max=last - 1)
    total = np.zeros(len(pixels))
    for offset in np.ndindex(2, 2):
        y, x = neighbours = corners + np.array(offset)[:, None]
        total += image[y, x] * (1 - abs(points - neighbours)).prod(axis=0)
    return total


def shades(scene: Array, pixels: Array, side: int) -> Array:
    """The shades of these pixels, in strict f32. A sphere is a centre, a radius and an albedo."""

    def dot(a: Array, b: Array) -> Array:
        products: Array = a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
        return products

    y, x = (axis.astype(np.float32) / side - 0.5 for axis in np.divmod(pixels, side))
    rays = np.stack([x, y, np.ones_like(x)])
    rays /= np.sqrt(dot(rays, rays))
    centres, radii, albedos = scene.T[:3, :, None], scene[:, 3], scene[:, 4]
    along = dot(centres, rays)
    discriminants = along * along - (dot(centres, centres) - radii[:, None] ** 2)
    distances = along - np.sqrt(abs(discriminants))
    distances[(discriminants <= 0) | (distances <= 0)] = np.inf
    hit, nearest = distances.argmin(axis=0), distances.min(axis=0)
    with np.errstate(invalid="ignore"):
        lit = albedos[hit] * dot(centres[:, hit, 0] - rays * nearest, rays) / radii[hit]
    return np.where(np.isfinite(nearest), lit, 0) + np.float32(0.1)


def collatz(last: int) -> Array:
    """The steps that take each of the numbers from 1 to `last` down to 1."""
    steps = np.zeros(last, np.int32)
    starts, numbers = np.arange(1, last), np.arange(2, last + 1, dtype=np.int64)
    while len(starts):
        steps[starts] += 1
        numbers = np.where(numbers & 1, 3 * numbers + 1, numbers >> 1)
        starts, numbers = starts[numbers != 1], numbers[numbers != 1]
    return steps


def murmur(words: Array, rounds: int) -> Array:
    """The 32-bit MurmurHash3 of each word with the seed 0, then of that with 1, and so on."""

    def rotated(words: Array, bits: int) -> Array:
        return words << bits | words >> (32 - bits)

    for seed in range(rounds):
        words = rotated(words * 0xCC9E2D51, 15) * 0x1B873593
        words = (rotated(words ^ seed, 13) * 5 + 0xE6546B64) ^ 4
        for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
            words = (words ^ words >> shift) * factor
    return words
