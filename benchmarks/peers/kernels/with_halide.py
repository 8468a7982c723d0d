"""The image pipeline in Halide."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import halide as hl

from harness.validation import Array


def edges(
    picture: Array, counts: Array, marks: Array, scheduler: str, threads: int
) -> Callable[[], dict[str, Array]]:
    """The sizes are constants, as they are in trilby's code for a repeated launch."""
    height, width, _ = picture.shape
    pixels, bounds = hl.Buffer(picture), [(0, width), (0, height)]
    x, y, every = hl.Var("x"), hl.Var("y"), hl.RDom(bounds)

    def image(name: str, value: Any) -> Any:  # noqa: ANN401 (Halide has no types)
        function = hl.Func(name)
        function[x, y] = value
        return function

    def weighted(value: Callable[[int], Any]) -> Any:  # noqa: ANN401
        return value(-1) + 2 * value(0) + value(1)

    red, green, blue = (hl.f32(pixels[channel, x, y]) for channel in range(3))
    grey = image("grey", (77 * red + 150 * green + 29 * blue) / 256)
    grey = hl.BoundaryConditions.repeat_edge(grey, bounds)
    rows = image("rows", weighted(lambda dx: grey[x + dx, y]))
    blurred = image("blurred", weighted(lambda dy: rows[x, y + dy]) / 16)
    blurred = hl.BoundaryConditions.repeat_edge(blurred, bounds)
    across = weighted(lambda dy: blurred[x + 1, y + dy] - blurred[x - 1, y + dy])
    down = weighted(lambda dx: blurred[x + dx, y + 1] - blurred[x + dx, y - 1])
    gradient = image("gradient", hl.abs(across) + hl.abs(down))
    marked = image("edges", hl.select(gradient[x, y] >= 100, hl.u8(255), hl.u8(0)))
    bins = hl.Func("bins")
    bins[x] = 0
    bins[hl.clamp(hl.i32(gradient[every.x, every.y]), 0, 255)] += 1

    marked.set_estimates(bounds).bound(x, 0, width).bound(y, 0, height)
    bins.set_estimates([(0, 256)]).bound(x, 0, 256)
    [plugin] = Path(hl.install_dir()).rglob(f"libautoschedule_{scheduler.lower()}.so")
    hl.load_plugin(str(plugin))
    pipeline, target = hl.Pipeline([marked, bins]), hl.get_jit_target_from_environment()
    settings = hl.AutoschedulerParams(scheduler, {"parallelism": str(threads)})
    pipeline.apply_autoscheduler(target, settings)
    compiled = pipeline.compile_to_callable([], target)
    results = {"edges": marks, "bins": counts}
    buffers = [hl.Buffer(array) for array in results.values()]

    def run() -> dict[str, Array]:
        compiled(*buffers)
        return results

    return run
