"""Turns results into rows, and rows into a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean, median

from .measure import Result
from .tasks import Size


@dataclass(frozen=True)
class Row:
    """One peer on one workload. Times are of one launch of each of its kernels."""

    name: str
    peer: str
    ratio: float
    lowest_ratio: float
    highest_ratio: float
    trilby_ns: float
    peer_ns: float
    trilby_rounds_ns: list[float]
    peer_rounds_ns: list[float]
    trilby_compile_ns: float | None
    peer_compile_ns: float | None
    peer_setting: str
    size: int
    launches: int


def rows(name: str, size: Size, results: Mapping[str, Result]) -> list[Row]:
    """A row for each peer, if both its result and trilby's are valid."""
    ours = results["trilby"]

    def row(peer: str, theirs: Result) -> Row:
        ratios = [time / own for time, own in zip(theirs.rounds_ns, ours.rounds_ns, strict=True)]
        return Row(
            name=name,
            peer=peer,
            ratio=median(theirs.rounds_ns) / median(ours.rounds_ns),
            lowest_ratio=min(ratios),
            highest_ratio=max(ratios),
            trilby_ns=median(ours.rounds_ns),
            peer_ns=median(theirs.rounds_ns),
            trilby_rounds_ns=ours.rounds_ns,
            peer_rounds_ns=theirs.rounds_ns,
            trilby_compile_ns=ours.compile_ns,
            peer_compile_ns=theirs.compile_ns,
            peer_setting=theirs.setting,
            size=size.side,
            launches=size.launches,
        )

    return [
        row(peer, theirs)
        for peer, theirs in results.items()
        if theirs is not ours and not ours.error and not theirs.error
    ]


def progress(name: str, results: Mapping[str, Result]) -> str:
    """One line for a finished workload."""
    times = (
        f"{contender} " + ("failed" if result.error else f"{median(result.rounds_ns) / 1e6:.3f} ms")
        for contender, result in results.items()
    )
    return f"{name}: {', '.join(times)}"


def table(measured: Sequence[Row]) -> str:
    """The rows in columns."""

    def whole_ms(time: float | None) -> str:
        return "-" if time is None else f"{time / 1e6:.0f}"

    lines = [
        ("workload", "peer", "ratio", "by round", "trilby ms", "peer ms", "compile ms", "best")
    ]
    lines += [
        (
            row.name,
            row.peer,
            f"{row.ratio:.2f}",
            f"{row.lowest_ratio:.2f}-{row.highest_ratio:.2f}",
            f"{row.trilby_ns / 1e6:.3f}",
            f"{row.peer_ns / 1e6:.3f}",
            f"{whole_ms(row.trilby_compile_ns)} / {whole_ms(row.peer_compile_ns)}",
            row.peer_setting,
        )
        for row in measured
    ]
    return columns(lines, "<<>>>>><")


def means(measured: Sequence[Row]) -> str:
    """For each peer, the geometric mean of its ratios and the least of them."""
    lines = [("peer", "workloads", "geometric mean", "least", "on")]
    for peer in dict.fromkeys(row.peer for row in measured):
        own = [row for row in measured if row.peer == peer]
        mean, least = geometric_mean(row.ratio for row in own), min(own, key=lambda row: row.ratio)
        lines.append((peer, str(len(own)), f"{mean:.2f}", f"{least.ratio:.2f}", least.name))
    return columns(lines, "<>>><")


def columns(lines: Sequence[Sequence[str]], sides: str) -> str:
    """The cells, lined up to the left or the right as `sides` says of each column."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    padded = (zip(line, sides, widths, strict=True) for line in lines)
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
        for cells in padded
    )
