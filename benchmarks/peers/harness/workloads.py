"""The workloads, with their sizes in each comparison."""

from dataclasses import dataclass, replace

from . import array_tasks, bench_tasks, cpu_tasks
from .bench_tasks import Maker, kernel, product, program
from .tasks import Kernel, Size, own_kernel


@dataclass(frozen=True)
class Workload:
    """One or more tasks, whose times add up, and their size in each comparison."""

    make: Maker
    # Ragged and quick: it shows that everything works, and its times mean nothing.
    small: int
    # On an H100 a launch takes over 0.2 ms, and a memory-bound one moves ten times the cache.
    gpu: Size | None = None
    cpu: Size | None = None

    def written_as(self, name: str) -> "Workload":
        """With another kernel on trilby's side, and the same data and peers."""
        ours = own_kernel(name)
        return replace(self, make=lambda data: [replace(t, ours=ours) for t in self.make(data)])


SGEMM, DGEMM = (
    kernel(name, lambda n: (n, n, n), Kernel("gemm", name)) for name in ("sgemm", "dgemm")
)
CONVOLVE = kernel("convolveimage", lambda n: (n, n, 5, 5), Kernel("convolve", "convolve"))
BLUR = kernel("blurFilter", lambda n: (n, n, 31, 31))
SUITE = {
    "saxpy": Workload(bench_tasks.saxpy, 100_003, Size(2**26, 90), Size(2**24, 30)),
    "addImage": Workload(kernel("addImage"), 131, Size(4096, 90)),
    "stencil": Workload(bench_tasks.stencil, 37, Size(448, 60)),
    "convolveimage": Workload(CONVOLVE, 131, Size(8192, 45)),
    "blackscholes": Workload(kernel("blackscholes"), 10_007, Size(3 * 2**23, 90), Size(2**20, 30)),
    "montecarlo": Workload(kernel("montecarlo"), 131, Size(2**18, 9)),
    "blurFilter": Workload(BLUR, 67, Size(2048, 21)),
    "nbody": Workload(kernel("nbody"), 1031, Size(2**17, 9), Size(2**14, 4)),
    "sgemm": Workload(SGEMM, 131, Size(2048, 21), Size(512, 30)),
    "dgemm": Workload(DGEMM, 131, Size(2048, 21)),
    "mandelbrot": Workload(kernel("mandelbrot"), 67, Size(2048, 9), Size(512, 4)),
    "dft": Workload(kernel("dft"), 331, Size(2**16, 9)),
    "euler": Workload(kernel("euler", lambda n: (n,)), 145, Size(145, 9)),
    "renderTrack": Workload(kernel("renderTrack"), 131, Size(7168, 90)),
    "life": Workload(kernel("life"), 131, Size(2**14, 60), Size(2048, 150)),
}
KINDS = {
    "bilinear": Workload(cpu_tasks.bilinear, 131, cpu=Size(1536, 9)),
    "search": Workload(cpu_tasks.search, 10_007, cpu=Size(2**19, 9)),
    "spheres": Workload(cpu_tasks.spheres, 131, cpu=Size(1024, 9)),
    "collatz": Workload(cpu_tasks.collatz, 1031, cpu=Size(150_000, 9)),
    "kepler": Workload(cpu_tasks.kepler, 10_007, cpu=Size(2**20, 9)),
    "grey": Workload(cpu_tasks.grey, 100_003, cpu=Size(2**24, 9)),
    "lookup": Workload(cpu_tasks.lookup, 100_003, cpu=Size(2**24, 9)),
    "murmur": Workload(cpu_tasks.murmur, 100_003, cpu=Size(2**21, 9)),
    "probe": Workload(cpu_tasks.probe, 10_007, cpu=Size(2**20, 9)),
    "transpose": Workload(cpu_tasks.transpose, 131, cpu=Size(4096, 4)),
}
VECTORS = Size(2**26, 12), Size(2**22, 15)
LAYER = Size(8192, 90), Size(3072, 90, 768)
LONG_ROWS = Size(300, 12, 200_000), Size(30, 30, 100_000)
ARRAYS = {
    "dot": Workload(array_tasks.dot, 10_007, *VECTORS),
    "dot-reduce": Workload(array_tasks.dot, 10_007, *VECTORS).written_as("dot_reduce"),
    "histogram": Workload(array_tasks.histogram, 100_003, Size(2**26, 15), Size(2**26, 4)),
    "scatter": Workload(
        array_tasks.scatter, 10_007, Size(2**22, 60, 2**24), Size(2**19, 30, 2**21)
    ),
    "matvec": Workload(array_tasks.matvec, 131, *LAYER),
    "matvec-f16": Workload(array_tasks.matvec_f16, 131, *LAYER),
    "matvec-i8": Workload(array_tasks.matvec_i8, 131, *LAYER),
    "softmax": Workload(array_tasks.softmax, 131, Size(16384, 45, 4096), Size(512, 15, 4096)),
    "layer-norm": Workload(array_tasks.layer_norm, 131, Size(65536, 45, 768), Size(2048, 30, 768)),
    "row-max": Workload(array_tasks.row_max, 131, *LONG_ROWS),
    "row-argmax": Workload(array_tasks.row_argmax, 131, *LONG_ROWS),
    "sparse": Workload(array_tasks.sparse, 1031, Size(2_000_000, 45), Size(200_000, 15)),
    "gram": Workload(array_tasks.gram, 131, Size(4096, 9, 2048), Size(1024, 6, 512)),
    "product": Workload(SGEMM, 131, Size(1024, 60), Size(1024, 6)),
    "conv": Workload(array_tasks.conv, 13, Size(254, 15), Size(62, 9)),
    "min-plus": Workload(array_tasks.min_plus, 131, Size(1024, 30), Size(512, 9)),
}
GEMM, GEMM_F16 = product("gemm-f32", "sgemm"), product("gemm-f16", "matmul", "--type=f16")
LAYER_F16 = product("gemm-f16-bias-gelu", "matmul", "--type=f16", "--bias={bias}", "--gelu")
LIBRARY = {
    "gemm-f32": Workload(GEMM, 131, Size(4096, 30), Size(2048, 6)),
    "gemm-f32-odd": Workload(GEMM, 67, cpu=Size(1001, 15)),
    "gemm-f32-1-row": Workload(GEMM, 33, cpu=Size(1, 90, 2048)),
    "gemm-f32-4-rows": Workload(GEMM, 4, cpu=Size(4, 60, 2048)),
    "gemm-f32-16-rows": Workload(GEMM, 16, cpu=Size(16, 60, 2048)),
    "gemm-f16": Workload(GEMM_F16, 136, Size(4096, 90)),
    "gemm-f16-bias-gelu": Workload(LAYER_F16, 136, Size(4096, 90)),
    "gemm-fp8": Workload(bench_tasks.product_fp8, 144, Size(4096, 90)),
    "reduce": Workload(bench_tasks.reduce, 10_007, Size(2**28, 90)),
}
LONG = Size(2**26, 30), Size(2**26, 6)
PROGRAMS = {
    "edges": Workload(program("edges"), 67, Size(3840, 30), Size(3840, 15)),
    "cg": Workload(program("cg"), 19, Size(300, 30), Size(300, 15)),
    "cg-large": Workload(program("cg"), 37, Size(2000, 15), Size(2000, 3)),
    "particles": Workload(program("particles"), 1031, Size(200_000, 30), Size(200_000, 15)),
    **{name: Workload(program(name), 1031, *LONG) for name in ("chain", "link", "scan", "sort")},
}
GROUPS = {
    "suite": SUITE,
    "kinds": KINDS,
    "arrays": ARRAYS,
    "library": LIBRARY,
    "programs": PROGRAMS,
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
