"""`trilby.Array`, and DLPack on the host."""

import gc
import pickle
import weakref
from typing import Any

import numpy as np
import pytest

import trilby
from common import Numbers, add, iota, kernel, refused


def moved(device: trilby.Device, before: tuple[int, int]) -> list[int]:
    return [now - then for now, then in zip(device.traffic, before, strict=True)]


def test_an_array_stays_on_its_device(device: trilby.Device) -> None:
    a, b = trilby.Array(iota(4), device=device), trilby.Array.zeros(4, "i4", device=device)
    before = device.traffic
    for _ in range(3):
        add()(a, b)
    assert b.numpy().tolist() == np.asarray(b).tolist() == [0, 3, 6, 9]
    assert moved(device, before) == ([0, 0] if device.id == "cpu" else [16, 16])


def test_slices_are_views_and_other_indices_are_copies(device: trilby.Device) -> None:
    grid = trilby.Array(iota(3, 2), device=device)
    add()(grid[:1].reshape(2), grid[-1:].reshape([2]))
    grid[1, 0] = 9
    assert (grid[2, 1], grid[::2, 0].tolist(), grid[5:].shape, len(grid)) == (6, [0, 4], (0, 2), 3)
    assert pickle.loads(pickle.dumps(grid)).numpy().tolist() == [[0, 1], [9, 3], [4, 6]]
    with refused("read-only", ValueError):
        grid[:, 0][0] = 1
    with refused("overlap"):
        add()(grid.reshape(6)[:3], grid.reshape(6)[2:5])


@pytest.mark.parametrize(
    "index", [1, -1, (2, 1), (np.int64(1), slice(1, None)), (0, -2, slice(3)), (1, slice(9, 9)), ()]
)
def test_leading_indices_give_a_view(device: trilby.Device, index: Any) -> None:  # noqa: ANN401
    wanted = iota(3, 4, 5)
    cache = trilby.Array(wanted, device=device)
    view = cache[index]
    assert (view.shape, view.ndim) == (wanted[index].shape, wanted[index].ndim)
    assert (view.size, view.nbytes) == (wanted[index].size, wanted[index].nbytes)
    add()(np.full(view.size, 100, np.int32), view.reshape(-1))
    wanted[index] += 100
    np.testing.assert_array_equal(cache.numpy(), wanted)


def test_an_array_reads_as_numpy_does() -> None:
    grid = trilby.Array(iota(2, 6), device="cpu")
    assert [grid[row].numpy().tolist() for row in range(2)] == iota(2, 6).tolist()
    assert (grid.reshape(3, -1, 2).shape, grid[True].shape) == ((3, 2, 2), (1, 2, 6))
    assert (bool(grid[0, :1]), bool(grid[0, 1:2])) == (False, True)
    with refused("axis 0 of the shape (2, 6) has no index -3", IndexError):
        grid[-3]
    for shape in [(5, -1), (0, -1), (-1, -1), (), (2**40, 2**40)]:
        with refused("shape"):
            grid.reshape(shape)


def test_vectors_and_structs(device: trilby.Device) -> None:
    k = kernel(
        "a: &[[float2]], b: &mut [P]",
        "b[kc.x].n = a[0][kc.x].y as u8;",
        "struct P { x: f32, n: u8 }",
    )
    out = trilby.Array.zeros(2, k.dtype("b"))
    k(trilby.Array([[[1, 2], [3, 4]]], np.float32), out, device=device)
    assert out.numpy().tolist() == [(0, 2), (0, 4)]
    assert out[1]["n"] == 4
    with refused("read-only", ValueError):
        out[1]["n"] = 5
    assert trilby.Array.zeros((1, 2, 3, 4), k.dtype("a")).shape == (1, 2, 3, 4, 2)


def test_what_an_array_cannot_be() -> None:
    with refused("cannot hold `<U1`"):
        trilby.Array(["a"])
    with refused("the mask of a masked array"):
        trilby.Array(np.ma.MaskedArray([1, 2], mask=[False, True]))
    with refused("at least one axis"):
        trilby.Array(1)
    with refused("`-1` is not a shape"):
        trilby.Array.zeros(-1, "f4")
    with refused("passes the limit", trilby.LimitError):
        trilby.Array.zeros(2**40, "f4")
    with refused("an `Array` of 4 items cannot have the shape `5`"):
        trilby.Array(iota(4)).reshape(5)


def test_a_queued_fault_is_raised_by_the_read(device: trilby.Device) -> None:
    b = trilby.Array(iota(3), device=device)
    with refused("has no index", trilby.Fault):
        add()(trilby.Array(iota(2)), b)
        b.numpy()


@pytest.mark.parametrize("share", [np.from_dlpack, lambda array: np.asarray(array, copy=False)])
def test_a_shared_view_stays_in_step(device: trilby.Device, share: Any) -> None:  # noqa: ANN401
    a, b = trilby.Array(iota(3), device=device), trilby.Array(iota(3), device="cpu")
    plan = trilby.TaskGraph().task("add", add(), a, b).plan()
    add()(a, b)
    view = share(b)
    view[0] = 10
    add()(a, b)
    assert view.tolist() == [10, 3, 6]
    view[0] = 20
    plan.execute()
    assert view.tolist() == [20, 4, 8]
    with refused("overlap"):
        add()(view, b)
    view[0] = 30
    del view
    add()(a, b)
    last = share(b[1:])
    del b, plan
    gc.collect()
    assert last.tolist() == [5, 10]


def test_views_stay_in_step_after_a_fault(device: trilby.Device) -> None:
    whole = trilby.Array(iota(4), device=device)
    views = [np.asarray(part, copy=False) for part in (whole[:2], whole[2:])]
    with refused("has no index", trilby.Fault):
        add()(iota(3), whole)
    for view in views:
        view[:] = 7
    add()(iota(4), whole)
    assert whole.numpy().tolist() == [7, 8, 9, 10]


def test_only_the_row_that_is_assigned_moves(device: trilby.Device) -> None:
    grid, ones = trilby.Array(iota(8, 2), device=device), trilby.Array(np.ones(16, np.int32))
    add()(ones, grid.reshape(-1))
    before = device.traffic
    grid[3] = 0
    add()(ones, grid.reshape(-1))
    assert moved(device, before) == ([0, 0] if device.id == "cpu" else [8, 8])
    assert grid[2:5].numpy().tolist() == [[6, 7], [1, 1], [10, 11]]


def test_a_view_that_has_gone_costs_nothing(device: trilby.Device) -> None:
    a, b = trilby.Array(iota(3), device=device), trilby.Array(iota(3), device="cpu")
    np.from_dlpack(b)[0] = 7
    b.__dlpack__()
    add()(a, b)
    before = device.traffic
    add()(a, b)
    assert moved(device, before) == [0, 0]
    assert b.numpy().tolist() == [7, 3, 6]


def test_what_an_export_is_asked_for() -> None:
    array = trilby.Array(iota(2, 3), device="cpu")
    np.from_dlpack(array, copy=True)[0] = 9
    assert np.from_dlpack(Tensor(array, is_legacy=True)).tolist() == iota(2, 3).tolist()
    assert np.from_dlpack(array[:0]).shape == (0, 3)
    for options in ({"stream": 1}, {"dl_device": (10, 0)}):
        with pytest.raises(BufferError):
            array.__dlpack__(**options)
    with refused("DLPack has no structs", BufferError):
        np.from_dlpack(trilby.Array(np.zeros(1, [("x", "f4")]), device="cpu"))


class Tensor:
    """Shows an array only through DLPack, as another library would."""

    def __init__(
        self, array: Numbers | trilby.Array, is_legacy: bool = False, **fixed: bool
    ) -> None:
        self.array, self.is_legacy, self.fixed = array, is_legacy, fixed

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:  # noqa: ANN401
        if self.is_legacy and set(options) - {"stream"}:
            raise TypeError("unexpected keyword")
        options.update(self.fixed)
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("is_legacy", [False, True])
def test_a_tensor_is_written_in_place(device: trilby.Device, is_legacy: bool) -> None:
    a, b = iota(3), iota(3, 2)
    add()(Tensor(a[::-1], is_legacy), Tensor(b[:, 1], is_legacy), device=device)
    assert b.tolist() == [[0, 3], [2, 4], [4, 5]]
    freed = weakref.ref(b)
    del b
    assert freed() is None


def test_an_old_capsule_does_not_make_a_tensor_writable() -> None:
    """As JAX's arrays, it says that it is read-only by another protocol."""

    class Frozen(bytes):
        def __dlpack_device__(self) -> tuple[int, int]:
            return (1, 0)

        def __dlpack__(self, **_: object) -> object:
            return values.__dlpack__()

    values, sums = iota(3), iota(3)
    add()(Frozen(), sums, device="cpu")
    assert sums.tolist() == [0, 2, 4]
    with refused("is read-only"):
        add()(sums, Frozen(), device="cpu")


def test_tensors_that_do_not_fit() -> None:
    class Remote(Tensor):
        def __dlpack_device__(self) -> tuple[int, int]:
            return (10, 0)

    a, frozen = iota(3), np.frombuffer(bytes(12), np.int32)
    add()(Tensor(frozen), a, device="cpu")
    cases = [
        (Tensor(frozen), "is read-only or exports a copy"),
        (Tensor(iota(3), copy=True), "is read-only or exports a copy"),
        (Tensor(a), "overlap"),
        (Tensor(np.zeros(3, np.complex64)), "the language has no such type"),
        (Tensor(np.zeros(3, np.uint32)), "takes `int32`, and was given `uint32`"),
        (Tensor(np.zeros(3, ">i4")), "cannot take this `test_arrays.Tensor`"),
        (Remote(iota(3)), "a device that trilby cannot reach"),
    ]
    for tensor, words in cases:
        with refused(words):
            add()(a, tensor, device="cpu")
