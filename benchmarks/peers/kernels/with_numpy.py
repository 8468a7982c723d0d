"""NumPy's own operations. Each function prepares, untimed, a call that gives the result."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness.validation import Array

Call = Callable[[], Array]


def dot(xs: Array, ys: Array, total: Array) -> Call:
    return lambda: np.add(total, xs @ ys, out=total)


def histogram(text: Array, counts: Array) -> Call:
    return lambda: np.add(counts, np.bincount(text, minlength=256), out=counts)


def scatter(keys: Array, amounts: Array, bins: Array) -> Call:
    def call() -> Array:
        np.add.at(bins, keys, amounts)
        return bins

    return call


def matvec(weights: Array, vector: Array, result: Array) -> Call:
    return lambda: np.matmul(weights, vector, out=result)


def matvec_f16(weights: Array, vector: Array, result: Array) -> Call:
    return matvec(weights.astype(np.float32), vector, result)


def matvec_i8(weights: Array, scales: Array, vector: Array, result: Array) -> Call:
    return matvec(weights * scales[:, None], vector, result)


def softmax(matrix: Array, result: Array) -> Call:
    def call() -> Array:
        np.exp(np.subtract(matrix, matrix.max(1, keepdims=True), out=result), out=result)
        np.multiply(result, 1 / result.sum(1, keepdims=True), out=result)
        return result

    return call


def layer_norm(matrix: Array, gain: Array, bias: Array, result: Array) -> Call:
    def call() -> Array:
        np.subtract(matrix, matrix.mean(1, keepdims=True), out=result)
        scales = 1 / np.sqrt(np.vecdot(result, result) / len(gain) + 1e-5)
        np.multiply(result, scales[:, None], out=result)
        np.add(np.multiply(result, gain, out=result), bias, out=result)
        return result

    return call


def row_max(matrix: Array, result: Array) -> Call:
    return lambda: matrix.max(1, out=result)


def row_argmax(matrix: Array, _result: Array) -> Call:
    return lambda: matrix.argmax(1)


def sparse(starts: Array, columns: Array, values: Array, vector: Array, result: Array) -> Call:
    # `reduceat` cannot give the sum of no entries.
    filled, places = np.flatnonzero(np.diff(starts)), columns.astype(np.intp)
    firsts = starts[filled]

    def call() -> Array:
        result[filled] = np.add.reduceat(values * vector.take(places), firsts)
        return result

    return call


def gram(matrix: Array, result: Array) -> Call:
    # NumPy sees that the result is symmetric, and computes only half of it.
    return lambda: np.matmul(matrix, matrix.T, out=result)


def sgemm(left: Array, right: Array, product: Array) -> Call:
    return lambda: np.matmul(left, right, out=product)


def conv(image: Array, filters: Array, result: Array) -> Call:
    """By im2col: a copy of each window, and one product."""
    windows = sliding_window_view(image, result.shape[1:], (1, 2))
    copy, weights = np.empty(windows.shape, image.dtype), filters.reshape(len(filters), -1)
    multiply = sgemm(weights, copy.reshape(weights.shape[1], -1), result.reshape(len(result), -1))

    def call() -> Array:
        copy[...] = windows
        return multiply()

    return call


def min_plus(left: Array, right: Array, result: Array) -> Call:
    sums = np.empty_like(right)

    def call() -> Array:
        for row, least in zip(left, result, strict=True):
            np.add(row[:, None], right, out=sums).min(0, out=least)
        return result

    return call


def scan(numbers: Array, sums: Array) -> Call:
    return lambda: numbers.cumsum(dtype=sums.dtype, out=sums)


def sort(keys: Array, result: Array) -> Call:
    def call() -> Array:
        result[...] = keys
        result.sort()
        return result

    return call
