"""Times a tiny call, the first result of a new process, and life on 1 and on several workers.

Numba is timed beside the first two if it is installed. Use a release build, as `pip` makes.
"""

import argparse
import importlib.util
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import trilby

LIFE = Path(__file__).parents[2] / "examples" / "kernels" / "life.kir"
HAS_NUMBA = importlib.util.find_spec("numba") is not None

ARRAYS = "import numpy as np\nx, y = np.ones(16, np.float32), np.ones(16, np.float32)\n"
TRILBY = """
import trilby
saxpy = trilby.compile('''#[kernel]
    fn saxpy(kc: KernelContext, a: f32, x: &[f32], y: &mut [f32]) { y[kc.x] += a * x[kc.x]; }
''').saxpy
"""
NUMBA = """
import numba
@numba.njit(parallel=True)
def saxpy(a, x, y):
    for i in numba.prange(len(y)):
        y[i] += a * x[i]
"""
#: What defines `saxpy`, and the call of it.
PROGRAMS = {
    "trilby, on the CPU": (TRILBY, "saxpy(2.0, x, y, device='cpu')"),
    "trilby, on `auto`": (TRILBY, "saxpy(2.0, x, y)"),
} | ({"Numba, parallel": (NUMBA, "saxpy(2.0, x, y)")} if HAS_NUMBA else {})


def show(label: str, samples: list[float], scale: float, unit: str) -> None:
    least, median = min(samples) * scale, statistics.median(samples) * scale
    print(f"  {label:<36} least {least:8.2f} {unit}, median {median:8.2f} {unit}", flush=True)


def call(_: argparse.Namespace) -> None:
    print(f"A call on 16 floats, in 200 runs of 1,000. `auto` is {trilby.Device().id}.")
    for label, (definition, statement) in PROGRAMS.items():
        names: dict[str, object] = {}
        exec(ARRAYS + definition + statement, names)
        show(label, timeit.repeat(statement, globals=names, number=1000, repeat=200), 1e3, "µs")


def start(_: argparse.Namespace) -> None:
    print("From before the first import to the first result, in 15 new processes.")
    programs = {"NumPy alone": ("", "y += 2 * x")} | PROGRAMS
    for label, (definition, statement) in programs.items():
        script = f"import time\nbegun = time.perf_counter()\n{ARRAYS}{definition}{statement}\n"
        command = [
            sys.executable,
            "-c",
            script + "assert y[0] == 3\nprint(time.perf_counter() - begun)",
        ]
        show(label, [float(subprocess.check_output(command)) for _ in range(15)], 1e3, "ms")


def spent(dask_worker: Any) -> tuple[float, int]:  # noqa: ANN401
    """A worker's processor time so far, and the bytes that it has fetched since the last call."""
    log = dask_worker.transfer_incoming_log
    received = sum(transfer["total"] for transfer in log)
    log.clear()
    return time.process_time(), received


def generations(workers: int, options: argparse.Namespace) -> list[float]:
    """The seconds for one, in each of five runs. That includes building and sending the graph."""
    import dask.array as da
    from distributed import Client, wait

    import trilby.dask

    life, side, samples, totals = trilby.load(LIFE), options.side, [], []
    with Client(
        n_workers=workers, threads_per_worker=1, memory_limit=0, dashboard_address=None
    ) as client:
        chunks = (-(-side // options.workers), -1)
        board = da.random.default_rng(0).integers(0, 2, (side, side), np.uint8, chunks=chunks)
        for steps in [2] + [options.steps] * 5:
            begun = time.perf_counter()
            for _ in range(steps):
                board = trilby.dask.launch(life.views, board, da.empty_like(board), device="cpu")
            board = board.persist()
            wait(board)
            samples.append((time.perf_counter() - begun) / steps)
            totals.append(np.sum(list(client.run(spent).values()), axis=0) / options.steps)
    seconds, received = np.transpose(totals)
    show(f"{workers} single-threaded workers", samples[1:], 1e3, "ms")
    show("  their processor time", list(np.diff(seconds)), 1e3, "ms")
    show("  what they send each other", list(received[1:]), 1e-3, "kB")
    return samples[1:]


def scaling(options: argparse.Namespace) -> None:
    side, workers = options.side, options.workers
    print(f"A generation of life on {side} x {side} cells, in {workers} chunks.")
    life = trilby.load(LIFE)
    boards = [trilby.Array.zeros((side, side), np.uint8, device="cpu") for _ in range(2)]
    boards[0][...] = 1
    for threads in (1, workers):
        launch = partial(life.views, *boards, device=trilby.Device("cpu", threads=threads))
        show(f"One launch on {threads} threads", timeit.repeat(launch, number=1), 1e3, "ms")
    del boards, launch
    one, several = (statistics.median(generations(count, options)) for count in (1, workers))
    print(f"  The ratio of the medians is {one / several:.2f}.")


def main() -> None:
    goals: dict[str, Callable[[argparse.Namespace], None]] = {
        "call": call,
        "start": start,
        "scaling": scaling,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=goals, action="append")
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--side", type=int, default=32768)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    for name in options.only or goals:
        goals[name](options)


if __name__ == "__main__":
    main()
