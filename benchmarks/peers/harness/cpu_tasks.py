"""Kinds of kernel that `trilby bench` lacks: gathers, searches, divergence, bytes and hashing."""

import numpy as np
from numpy.lib.recfunctions import unstructured_to_structured

from . import references
from .tasks import Argument, Data, Task, own_task
from .validation import Array, Expected

SPHERE = np.dtype([("centre", np.float32, 3), ("radius", np.float32), ("albedo", np.float32)])


def bilinear(data: Data) -> list[Task]:
    n, cos, sin = data.side, np.float32(0.8), np.float32(0.6)
    image = data.uniform(n, n)
    sample = data.sample(n * n, 2**18)
    # A coordinate is rounded to f32 a few times, and neighbouring pixels differ by up to 1.
    expected = Expected(
        references.rotate(image, sample, cos, sin), absolute=n * 3e-7, sample=sample
    )
    arguments: dict[str, Argument] = {"image": image, "turned": np.zeros_like(image)}
    return own_task("bilinear", arguments | {"cos": cos, "sin": sin}, {"turned": expected})


def search(data: Data) -> list[Task]:
    table = np.sort(data.random.integers(0, 2**30, 50_000, np.int32))
    keys = data.random.integers(0, 2**30, data.side, np.int32)
    arguments = {"table": table, "keys": keys, "places": np.zeros_like(keys)}
    expected = {"places": Expected(np.searchsorted(table, keys))}
    return own_task("search", arguments, expected, (len(table),))


def spheres(data: Data) -> list[Task]:
    n, count = data.side, 48
    # The ranges of x, y, z, the radius and the albedo.
    ranges = [(-4, 4), (-4, 4), (6, 12), (0.3, 1), (0.3, 0.9)]
    scene = np.stack([data.uniform(count, low=low, high=high) for low, high in ranges], axis=1)
    image, sample = np.zeros((n, n), np.float32), data.sample(n * n, 2**16)
    expected = {"image": Expected(references.shades(scene, sample, n), sample=sample)}
    arguments = {"scene": unstructured_to_structured(scene, SPHERE), "image": image}
    return own_task("spheres", arguments, expected, (count,))


def collatz(data: Data) -> list[Task]:
    expected = {"steps": Expected(references.collatz(data.side))}
    return own_task("collatz", {"steps": np.zeros(data.side, np.int32)}, expected)


def kepler(data: Data) -> list[Task]:
    n = data.side
    # The equation is easy the other way, so the answers are chosen first.
    angles, eccentricities = data.uniform(n, high=2 * np.pi), data.uniform(n, high=0.95)
    means = (angles - eccentricities * np.sin(angles, dtype=np.float64)).astype(np.float32)
    arguments = {"means": means, "eccentricities": eccentricities, "angles": np.zeros_like(means)}
    # An error in the mean, or in a sine, grows by up to 1 / (1 - 0.95).
    return own_task("kepler", arguments, {"angles": Expected(angles, absolute=2e-5)})


def grey(data: Data) -> list[Task]:
    pixels = data.random.integers(0, 256, (data.side, 3), np.uint8)
    greys = pixels @ np.array([77, 150, 29], np.uint16) // 256
    structs = unstructured_to_structured(pixels, names=("r", "g", "b"))
    arguments = {"pixels": structs, "greys": np.zeros(data.side, np.uint8)}
    return own_task("grey", arguments, {"greys": Expected(greys)})


def lookup(data: Data) -> list[Task]:
    table = data.random.permutation(256).astype(np.uint8)
    text = data.random.integers(0, 256, data.side, np.uint8)
    arguments = {"table": table, "bytes": text, "mapped": np.zeros_like(text)}
    return own_task("lookup", arguments, {"mapped": Expected(table[text])})


def murmur(data: Data) -> list[Task]:
    keys, rounds = data.random.integers(0, 2**32, data.side, np.uint32), 8
    arguments: dict[str, Argument] = {"keys": keys, "hashes": np.zeros_like(keys)}
    expected = {"hashes": Expected(references.murmur(keys, rounds))}
    return own_task("murmur", arguments | {"rounds": np.int32(rounds)}, expected)


def hash_table(keys: Array, values: Array) -> Array:
    """The slots that `probe` searches, of which these keys fill half."""
    slots = np.zeros((2 * len(keys), 2), np.uint32)
    for home, key, value in zip(((keys * 0x9E3779B1) >> 8).tolist(), keys, values, strict=True):
        at = home % len(slots)
        while slots[at, 0]:
            at = (at + 1) % len(slots)
        slots[at] = key, value
    return unstructured_to_structured(slots, names=("key", "value"))


def probe(data: Data) -> list[Task]:
    stored = 2**15
    # Half of the keys that are asked for are absent. None is 0, which marks an empty slot.
    keys = (data.random.choice(2**32 - 1, 2 * stored, replace=False) + 1).astype(np.uint32)
    values = np.pad(data.random.integers(1, 2**32, stored, np.uint32), (0, stored))
    table = hash_table(keys[:stored], values[:stored])
    asked = data.random.integers(0, len(keys), data.side)
    arguments = {"table": table, "keys": keys[asked], "values": np.zeros(data.side, np.uint32)}
    return own_task("probe", arguments, {"values": Expected(values[asked])}, (len(table),))


def transpose(data: Data) -> list[Task]:
    matrix = data.uniform(data.side, data.side)
    arguments = {"matrix": matrix, "transposed": np.zeros_like(matrix)}
    return own_task("transpose", arguments, {"transposed": Expected(matrix.T)})
