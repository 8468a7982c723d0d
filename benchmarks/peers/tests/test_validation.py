"""The references are right, and the checks built on them can fail."""

import tempfile
import unittest
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from harness import references
from harness.array_peers import Numpy
from harness.measure import measure
from harness.ours import Trilby
from harness.tasks import Data, Settings, Size, Task
from harness.validation import Array, Expected, WrongResultError, validate
from harness.workloads import ARRAYS, KINDS, LIBRARY, PROGRAMS, SUITE, WORKLOADS

from . import TRILBY, tasks_of


def right_output(blank: Array, expected: Expected) -> Array:
    """An output of the buffer's own type and shape that holds the reference."""
    output = blank.copy()
    if expected.sample is None:
        output[...] = expected.values.reshape(output.shape)
    else:
        output.reshape(-1, *expected.values.shape[1:])[expected.sample] = expected.values
    return output


class Workloads(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.trilby = Trilby(Settings(TRILBY, "cpu", 1, 1, 600, self.folder))

    def test_every_output_of_every_workload_is_checked(self) -> None:
        for name, workload in WORKLOADS.items():
            # The suite's baselines are slow in a debug build. So small a search finds nothing.
            size = Size(workload.small if name in ARRAYS | KINDS | PROGRAMS else 19, 2)
            is_blank, is_run = name == "euler", name in SUITE | LIBRARY
            for task in tasks_of(name, size):
                with self.subTest(name):
                    blanks, expected = task.buffers, task.expected
                    right = {key: right_output(blanks[key], expected[key]) for key in expected}
                    validate(expected, self.trilby_gives(task) if is_run else right)
                    for key, output in right.items():
                        shifted = [np.roll(output, 1)] if output.size > 1 else []
                        moved = [] if is_blank else [blanks[key], *shifted]
                        for wrong in (*moved, *self.spoilt(output)):
                            with self.assertRaisesRegex(WrongResultError, rf"^{key}\["):
                                validate(expected, right | {key: wrong})

    def test_a_product_is_held_to_its_exact_rows(self) -> None:
        for name, step in (("gemm-f32", 1.5e-7 * 19**0.5), ("gemm-f16", 9e-4)):
            [task] = tasks_of(name, Size(19, 2))
            expected = task.expected["product"]
            near = expected.values.astype(np.float64)
            near += step * (near if expected.relative else 1)
            replace(expected, also=None).check(name, near)
            with self.subTest(name), self.assertRaises(WrongResultError):
                expected.check(name, near)

    def trilby_gives(self, task: Task) -> Mapping[str, Array]:
        """The outputs of two launches."""
        [variant] = self.trilby.prepare(task, self.folder)
        return variant.run(2, True).outputs or {}

    @staticmethod
    def spoilt(output: Array) -> list[Array]:
        """Copies of which only the last value is wrong."""
        errors = [0.02, np.nan] if output.dtype.kind == "f" else [2]
        copies = [output.copy() for _ in errors]
        for copy, error in zip(copies, errors, strict=True):
            copy.ravel()[-1:] += error
        return copies

    def test_numpy_agrees_with_the_references(self) -> None:
        others = {name: WORKLOADS[name] for name in ("gemm-f32-4-rows", "scan", "sort")}
        for name, workload in (ARRAYS | others).items():
            with self.subTest(name):
                [task] = tasks_of(name, Size(workload.small, 2, width=37))
                [variant] = Numpy(self.trilby.settings).prepare(task, self.folder)
                validate(task.expected, variant.run(2, True).outputs or {})

    def test_only_programs_run_unfused_and_in_sequential_rust(self) -> None:
        size, peers = Size(19, 2), (self.trilby.unfused(), self.trilby.sequential())
        for name in ("cg", "saxpy", "reduce"):
            contenders = (self.trilby, self.trilby.unchecked(), *peers)
            results = measure(tasks_of(name, size), size.launches, contenders, self.trilby.settings)
            with self.subTest(name):
                self.assertEqual([result.error for result in results.values() if result.error], [])
                self.assertEqual({it.name in results for it in peers}, {name in PROGRAMS})
                self.assertEqual("trilby-unchecked" in results, name in SUITE)

    def test_data_is_the_same_in_every_run(self) -> None:
        first, second = (Data(Size(8, 1), TRILBY).uniform(8) for _ in range(2))
        np.testing.assert_array_equal(first, second)


class Checks(unittest.TestCase):
    def test_the_message_places_a_sampled_value_in_the_output(self) -> None:
        expected = Expected(np.array([0, 9]), sample=np.array([0, 7]))
        with self.assertRaises(WrongResultError) as caught:
            expected.check("hits", np.arange(8))
        self.assertEqual(str(caught.exception), "hits[7] is 7, not 9; 1 of 2 values are wrong")

    def test_fusing_excuses_only_a_few_values(self) -> None:
        expected = {"image": Expected(np.zeros(100))}
        validate(expected, {"image": np.arange(100) < 2}, fused=True)
        with self.assertRaises(WrongResultError):
            validate(expected, {"image": np.arange(100) < 3}, fused=True)


class References(unittest.TestCase):
    def test_murmur_gives_the_published_hashes(self) -> None:
        hashes = references.murmur(np.array([0, 0xFFFFFFFF, 0x87654321], np.uint32), rounds=1)
        self.assertEqual(hashes.tolist(), [0x2362F9DE, 0x76293B50, 0xF55B516B])

    def test_collatz_gives_the_known_steps(self) -> None:
        self.assertEqual(references.collatz(27)[[0, 1, 2, 26]].tolist(), [0, 1, 7, 111])

    def test_a_quarter_turn_only_moves_pixels(self) -> None:
        image = np.arange(9.0).reshape(3, 3)
        turned = references.rotate(image, np.arange(9), np.float32(0), np.float32(1))
        np.testing.assert_array_equal(turned, np.rot90(image).ravel())

    def test_a_ray_takes_the_nearest_sphere_ahead_or_the_background(self) -> None:
        scene = np.array([[0, 0, 9, 1, 0.2], [0, 0, 5, 1, 0.7], [0, 0, -3, 1, 0.4]], np.float32)
        corner_and_centre = references.shades(scene, np.array([0, 3]), side=2)
        np.testing.assert_allclose(corner_and_centre, [0.1, 0.8], rtol=1e-6)
