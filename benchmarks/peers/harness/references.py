"""The right answers, in NumPy, of the workloads that `trilby bench` does not give.

They share no code with trilby or with any peer.
"""

import numpy as np

from .validation import Array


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
