#!/usr/bin/env python3
"""Compares trilby with its peers, on the same data and with every result validated."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.array_peers import Halide, Numpy, Torch
from harness.comparison import Comparison
from harness.compilers import Built, Cargo, Compiler, IspcCompiler, Supplier
from harness.cpu_peers import Ispc, Numba, Rust, Taichi
from harness.cublas import Cublas
from harness.cuda_driver import gpu
from harness.gpu_peers import Cub, Cuda, CudaDefault, copy_bandwidth
from harness.measure import Peer
from harness.ours import Trilby, build
from harness.programs import MissingError, ProgramError
from harness.tasks import Settings, Size
from harness.workloads import GROUPS, WORKLOADS

CORES = len(os.sched_getaffinity(0))
PEERS = {
    "cpu": ("rust", "ispc", "numba", "taichi", "numpy", "halide", "sequential"),
    "gpu": ("cuda", "cuda-default", "cublas", "cub", "torch"),
}


def positive(text: str) -> int:
    """A count on the command line."""
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number above 0")
    return int(text)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    """The options, with `peers` as a list, and `sizes` added for the chosen workloads."""
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suite", choices=PEERS, help="; or ".join(map(", ".join, PEERS.values())))
    groups = ", ".join(GROUPS)
    add("workloads", nargs="*", metavar="WORKLOAD", default=[], help=f"or a group: {groups}")
    add("--peers", metavar="A,B", help="only these peers (default: all of the suite's)")
    add("--built", type=Path, metavar="DIR", help="take Rust and ISPC from what build.py made")
    add("--json", type=Path, metavar="FILE", help="save the rows")
    add("--trilby", type=Path, metavar="FILE", help="the binary (default: build it with cargo)")
    add("--device", metavar="D", help="trilby's device (default: cpu, or vulkan for gpu)")
    add("--threads", type=positive, metavar="N", default=CORES, help="default: one for each core")
    add("--rounds", type=positive, metavar="N", default=3, help="turns for each side (default: 3)")
    add("--timeout", type=positive, metavar="S", default=60, help="seconds a turn (default: 60)")
    add("--small", action="store_true", help="tiny sizes, only to see that everything works")
    add("--tuned", action="store_true", help="add trilby with autotuning as a peer")
    add("--unchecked", action="store_true", help="add trilby without bounds checks as a peer")
    add("--unfused", action="store_true", help="add trilby without fusion as a peer of programs")
    add("--beside", metavar="D", help="add trilby on another device as a peer")
    options = parser.parse_intermixed_args(arguments)

    known = {}
    for name, workload in WORKLOADS.items():
        if size := workload.gpu if options.suite == "gpu" else workload.cpu:
            known[name] = Size(workload.small, 3) if options.small else size
    chosen: dict[str, Size] = {}
    for word in options.workloads:
        named = {name: known[name] for name in GROUPS.get(word, [word]) if name in known}
        if not named:
            parser.error(f"{options.suite} has no workload `{word}`; it has {', '.join(known)}")
        chosen |= named
    peers = PEERS[options.suite]
    options.peers = options.peers.split(",") if options.peers else list(peers)
    for name in options.peers:
        if name not in peers:
            parser.error(f"{options.suite} has no peer `{name}`; it has {', '.join(peers)}")
    if options.built and not options.built.is_dir():
        parser.error(f"{options.built} is not a folder; build.py makes one")
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        parser.error(f"cannot write {options.json}")
    options.sizes = chosen or known
    return options


def cpu_peers(settings: Settings, built: Path | None) -> list[Peer]:
    """With a `built` folder, Rust and ISPC need no compiler."""

    def supplier(compiler: Compiler) -> Supplier:
        return Built(built.absolute(), compiler) if built else compiler

    rust, ispc = supplier(Cargo(settings.scratch)), supplier(IspcCompiler())
    packages = (package(settings) for package in (Numba, Taichi, Numpy, Halide))
    return [Rust(settings, rust), Ispc(settings, ispc), *packages, Trilby(settings).sequential()]


def compare(options: argparse.Namespace, scratch: Path) -> Comparison:
    """Runs the chosen suite."""
    on_gpu = options.suite == "gpu"
    # The card is opened before the long build, and stays awake from then on.
    card = gpu() if on_gpu else None
    binary = options.trilby.absolute() if options.trilby else build()
    device = options.device or ("vulkan" if on_gpu else "cpu")
    settings = Settings(binary, device, options.threads, options.rounds, options.timeout, scratch)
    trilby = Trilby(settings)
    machine: dict[str, object] = {"device": trilby.device_name()}
    peers: list[Peer]
    if card:
        machine |= {"cuda_device": card.name(), "copy_gb_per_s": round(copy_bandwidth())}
        peers = [peer(card.architecture()) for peer in (Cuda, CudaDefault, Cub)]
        peers += [Cublas(), Torch(settings)]
    else:
        machine |= {"threads": settings.threads}
        # OpenBLAS reads this as each workload's process starts.
        os.environ["OPENBLAS_NUM_THREADS"] = str(settings.threads)
        # This makes it use another processor's kernels, which may be far slower.
        if core := os.environ.get("OPENBLAS_CORETYPE"):
            machine |= {"openblas_coretype": core}
        peers = cpu_peers(settings, options.built)
    peers = [peer for peer in peers if peer.name in options.peers]
    peers += [trilby.tuned()] if options.tuned else []
    peers += [trilby.unchecked()] if options.unchecked else []
    peers += [trilby.unfused()] if options.unfused else []
    peers += [trilby.on(options.beside)] if options.beside else []
    comparison = Comparison(settings, machine, options.json)
    # A busy host does not slow the card, but it would slow the CPU's contenders.
    comparison.run(options.sizes, trilby, peers, jobs=CORES if card else 1)
    return comparison


def main(arguments: Sequence[str]) -> int:
    """The exit status."""
    options = parse(arguments)
    try:
        with tempfile.TemporaryDirectory(prefix="trilby-peers-") as scratch:
            comparison = compare(options, Path(scratch))
    except (MissingError, ProgramError, OSError, subprocess.TimeoutExpired) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(comparison.summary())
    return 0 if comparison.succeeded else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
