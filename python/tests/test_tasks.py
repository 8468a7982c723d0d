"""The library, and task graphs."""

import ml_dtypes
import numpy as np

import trilby
from common import add, iota, kernel, refused
from trilby import library


def test_reductions_and_prefix_sums(device: trilby.Device) -> None:
    numbers, results = np.array([[3, -8], [9, 1]], np.int32).T, np.zeros(5, np.int32)
    tasks = [library.sum, library.min, library.max, library.argmin, library.argmax]
    for at, task in enumerate(tasks):
        task(numbers, results[at : at + 1], device=device)
    assert results.tolist() == [5, -8, 9, 2, 1]
    sums = np.zeros((4, 2), np.int32)
    library.prefix_sum(iota(4), sums[:, 0], device=device)
    library.exclusive_prefix_sum(iota(4), sums[:, 1], device=device)
    assert sums.T.tolist() == [[0, 1, 3, 6], [0, 0, 1, 3]]


def test_sorts_and_compaction() -> None:
    keys, rising, order = np.array([2.5, 0.5, 2.5, 1]), np.zeros(4), trilby.Array.zeros(4, "i4")
    library.sort_pairs(keys, iota(4), rising, order, device="cpu")
    assert (rising.tolist(), order.numpy().tolist()) == ([0.5, 1, 2.5, 2.5], [1, 3, 0, 2])
    library.sort(-keys, rising, device="cpu")
    count = np.zeros(1, np.int32)
    library.compact(keys, keys < 2, rising, count, device="cpu")
    assert (rising.tolist(), count.item()) == ([0.5, 1, -1, -0.5], 2)


def test_a_product() -> None:
    a, b = iota(3, 2).astype(ml_dtypes.bfloat16), iota(3, 4).astype(np.float16)
    c, bias = np.ones((2, 4), np.float32), np.arange(4, dtype=np.float32)
    library.gemm(
        a, b, c, transpose_a=True, alpha=2, beta=3, scales=(4, 0.5), bias=bias, device="cpu"
    )
    assert c.tolist() == (4 * iota(3, 2).T @ iota(3, 4) + 3 + bias).tolist()
    wide = np.zeros((3, 3))
    library.gemm(-100 * np.eye(3), np.eye(3), wide, transpose_b=True, gelu=True, device="cpu")
    assert not wide.any()


def test_what_the_library_refuses() -> None:
    a = np.zeros((2, 2), np.float32)
    with refused("`result` of `sum` takes `float32`, and was given `float64`"):
        library.sum(a, np.zeros(1))
    with refused("`keys` of `sort` takes `float32` or `float64` or"):
        library.sort(np.zeros(2, np.uint8), np.zeros(2, np.uint8))
    with refused("`keys` of `sort` is 1-D, and was given a shape of (2, 2)"):
        library.sort(a, a.copy())
    with refused("the arguments `a` and `c` overlap"):
        library.gemm(a, a.copy(), a.T)
    with refused("`float32`, which cannot hold 1e300"):
        library.gemm(a, a, a.copy(), alpha=1e300)
    with refused("`c` must be 2x2"):
        library.gemm(a, a, np.zeros((3, 2), np.float32))


def test_a_plan_fuses_and_changes(device: trilby.Device) -> None:
    scale = kernel("a: &[i32], b: &mut [i32], by: i32", "b[kc.x] = a[kc.x] * by;")
    a, scaled, b, total = (trilby.Array(iota(n), device=device) for n in (4, 4, 4, 1))
    graph = trilby.TaskGraph("g").temporary(scaled).task("scale", scale, a, scaled, by=2)
    plan = graph.task("add", add(), scaled, b).task("sum", library.sum, b, total).plan()
    plan.warm_up()
    plan.repeat(2)
    assert (b.numpy().tolist(), total[0]) == ([0, 5, 10, 15], 30)
    assert "`scale` and `add` are fused" in plan.fusions()[0]
    assert graph.plan(fusion=False).fusions() == []

    plan.set_scalar("scale", "by", -1)
    plan.swap(a, b)
    plan.set_range("add", 3)
    plan.set_task("sum", library.min, a, total)
    assert plan.profile().fusions == plan.fusions()
    assert (a.numpy().tolist(), total[0]) == ([0, -4, -8, 3], -8)
    assert "digraph" in plan.to_dot()


def test_a_plan_repeats_until_told_and_runs_in_batches(device: trilby.Device) -> None:
    test = kernel("a: &[i32], stop: &mut [i32]", "stop[0] = (a[99] > 500) as i32;")
    a, b, stop = trilby.Array(iota(100)), trilby.Array(iota(100)), trilby.Array(iota(1))
    graph = trilby.TaskGraph().task("add", add(), a, b).task("test", test, b, stop, device="cpu")
    plan = graph.plan(device, batch_bytes=200)
    assert (plan.repeat_until(stop, 100), b[99]) == (5, 594)
    assert [it.device for it in plan.profile().events if it.kind == "kernel"] == [device.id] * 2 + [
        "cpu"
    ]


def test_a_plan_follows_a_view_that_has_outlived_its_array(device: trilby.Device) -> None:
    a, b = trilby.Array(iota(2)), trilby.Array(iota(2))
    plan, view = trilby.TaskGraph().task("add", add(), a, b).plan(device), np.asarray(b, copy=False)
    del a, b
    for start in (10, 20):
        view[:] = start
        plan.execute()
        assert view.tolist() == [start, start + 1]


def test_what_a_graph_refuses() -> None:
    with refused("`batch_bytes` is a count"):
        trilby.TaskGraph().plan(batch_bytes=-1)
    a, b = trilby.Array(iota(2)), trilby.Array(iota(3))
    with refused("copy it to a `trilby.Array`"):
        trilby.TaskGraph().task("t", add(), iota(3), b)
    with refused("copy it to a `trilby.Array`"):
        trilby.TaskGraph().task("t", library.sum, iota(3), b[:1])
    with refused("a task is a kernel or a function of `trilby.library`"):
        trilby.TaskGraph().task("t", print)
    plan = trilby.TaskGraph().task("t", add(), a, b).plan("cpu")
    with refused("has no scalar `a`"):
        plan.set_scalar("t", "a", 1)
    with refused("has no task `u`"):
        plan.set_scalar("u", "a", 1)
    with refused("`times` is a count"):
        plan.repeat(-1)
    with refused("in task `t`", trilby.Fault):
        plan.execute()
