"""PyTorch's own operations. Each function prepares, untimed, a call that gives the result."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

# No product is cut to TF32, and cuDNN takes the fastest of its algorithms.
torch.backends.cuda.matmul.allow_tf32 = False
torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True

Call = Callable[[], Tensor]


def dot(xs: Tensor, ys: Tensor, total: Tensor) -> Call:
    return lambda: total.add_(torch.dot(xs, ys))


def histogram(text: Tensor, counts: Tensor) -> Call:
    return lambda: counts.add_(torch.bincount(text, minlength=256))


def scatter(keys: Tensor, amounts: Tensor, bins: Tensor) -> Call:
    return lambda: bins.index_add_(0, keys, amounts)


def matvec(weights: Tensor, vector: Tensor, result: Tensor) -> Call:
    return lambda: torch.mv(weights, vector, out=result)


def matvec_f16(weights: Tensor, vector: Tensor, result: Tensor) -> Call:
    return matvec(weights.float(), vector, result)


def matvec_i8(weights: Tensor, scales: Tensor, vector: Tensor, result: Tensor) -> Call:
    return matvec(weights * scales[:, None], vector, result)


def softmax(matrix: Tensor, _result: Tensor) -> Call:
    return lambda: matrix.softmax(1)


def layer_norm(matrix: Tensor, gain: Tensor, bias: Tensor, _result: Tensor) -> Call:
    return lambda: functional.layer_norm(matrix, gain.shape, gain, bias, 1e-5)


def row_max(matrix: Tensor, _result: Tensor) -> Call:
    return lambda: matrix.amax(1)


def row_argmax(matrix: Tensor, _result: Tensor) -> Call:
    return lambda: matrix.argmax(1)


def sparse(starts: Tensor, columns: Tensor, values: Tensor, vector: Tensor, result: Tensor) -> Call:
    shape = (len(result), len(vector))
    matrix = torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)
    return lambda: torch.mv(matrix, vector)


def gram(matrix: Tensor, result: Tensor) -> Call:
    return sgemm(matrix, matrix.T, result)


def sgemm(left: Tensor, right: Tensor, product: Tensor) -> Call:
    return lambda: torch.mm(left, right, out=product)


def conv(image: Tensor, filters: Tensor, _result: Tensor) -> Call:
    batch, weights = image[None], filters.unflatten(2, (3, 3))
    return lambda: functional.conv2d(batch, weights)[0]


def min_plus(left: Tensor, right: Tensor, _result: Tensor) -> Call:
    return lambda: (left[:, :, None] + right).amin(1)


def edges(picture: Tensor, _bins: Tensor, _edges: Tensor) -> Callable[[], dict[str, Tensor]]:
    def padded(image: Tensor) -> Tensor:
        return functional.pad(image[None], (1, 1, 1, 1), "replicate")[0]

    def along_x(image: Tensor) -> Tensor:
        return image[:, :-2] + 2 * image[:, 1:-1] + image[:, 2:]

    def along_y(image: Tensor) -> Tensor:
        return image[:-2] + 2 * image[1:-1] + image[2:]

    def find(picture: Tensor) -> dict[str, Tensor]:
        red, green, blue = picture.float().unbind(2)
        grey = padded((77 * red + 150 * green + 29 * blue) / 256)
        blurred = padded(along_y(along_x(grey)) / 16)
        across, down = blurred[:, 2:] - blurred[:, :-2], blurred[2:] - blurred[:-2]
        gradient = along_y(across).abs() + along_x(down).abs()
        # `bincount` waits for the host, and `index_add` counts by atomics on global memory.
        bins = torch.histc(gradient.clamp(max=255), 256, 0, 256)
        return {"edges": torch.where(gradient >= 100, 255, 0).byte(), "bins": bins}

    compiled = torch.compile(find)
    return lambda: compiled(picture)


def cg(starts: Tensor, columns: Tensor, entries: Tensor, b: Tensor, _x: Tensor) -> Call:
    """No iteration waits for the host."""
    shape = (len(b), len(b))
    matrix = torch.sparse_csr_tensor(starts, columns, entries, shape, check_invariants=True)

    def solve() -> Tensor:
        x, r, p, rr = torch.zeros_like(b), b.clone(), b, b.dot(b)
        for _ in range(min(50, round(len(b) ** 0.5))):
            ap = matrix @ p
            alpha = rr / p.dot(ap)
            x.addcmul_(p, alpha)
            r.addcmul_(ap, alpha, value=-1)
            before, rr = rr, r.dot(r)
            p = torch.addcmul(r, p, rr / before)
        return x

    return solve


def sort(keys: Tensor, _sorted: Tensor) -> Call:
    """It always sorts the indices too."""
    return lambda: torch.sort(keys).values
