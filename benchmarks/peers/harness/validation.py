"""Compares a kernel's outputs with reference values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(np.float32).eps)

# The share of a strict kernel's results that fusing a multiply and an add may change.
FUSED_OUTLIERS = 0.02


class WrongResultError(Exception):
    """An output differs from its reference."""


@dataclass(frozen=True)
class Expected:
    """What one output buffer must hold. With no tolerance given, it must be exact."""

    values: Array
    relative: float = 0.0
    absolute: float = 0.0
    # Where the reference is costly, the row-major positions of the elements that `values` has.
    sample: Array | None = None
    # A second reference, which the output must agree with too.
    also: "Expected | None" = None

    def check(self, name: str, output: Array, outliers: float = 0.0) -> None:
        """Raises unless all but a share `outliers` of the values agree. NaN never agrees."""
        if self.also:
            self.also.check(name, output, outliers)
        if self.sample is not None:
            output = output.reshape(-1, *self.values.shape[1:])[self.sample]
        output = output.reshape(self.values.shape)
        if self.relative or self.absolute:
            wrong = ~np.isclose(output, self.values, self.relative, self.absolute)
        else:
            wrong = output != self.values
        count = np.count_nonzero(wrong)
        if count > outliers * wrong.size:
            first = [int(index) for index in np.unravel_index(wrong.argmax(), wrong.shape)]
            found, wanted = output[tuple(first)], self.values[tuple(first)]
            if self.sample is not None:
                first[0] = int(self.sample[first[0]])
            raise WrongResultError(
                f"{name}{first} is {found}, not {wanted}; {count} of {wrong.size} values are wrong"
            )


def validate(
    expected: Mapping[str, Expected], outputs: Mapping[str, Array], *, fused: bool = False
) -> None:
    """Checks every output. `fused` is for a strict kernel compiled with leave to fuse."""
    for name, reference in expected.items():
        reference.check(name, outputs[name], FUSED_OUTLIERS if fused else 0.0)
