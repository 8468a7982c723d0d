"""Times one workload: picks each contender's best variant, takes turns, and validates."""

import fcntl
import signal
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from .tasks import Run, Settings, Task, Variant
from .validation import validate


class Contender(Protocol):
    """trilby, or a peer."""

    @property
    def name(self) -> str:
        """Its name in the results."""

    def prepare(self, task: Task, folder: Path, /) -> list[Variant]:
        """Compiles a task, without using the device. There is no variant if it does not apply."""


class Peer(Contender, Protocol):
    """What trilby is compared with."""

    def version(self) -> str:
        """Raises `MissingError` if it is not installed."""


@dataclass
class Result:
    """One contender's figures for a workload, each summed over the tasks, or why it has none."""

    rounds_ns: list[float] = field(default_factory=list)
    compile_ns: float | None = None
    setting: str = ""
    error: str | None = None


@dataclass
class Entry:
    """One contender's progress through a workload. Each list has an item for each task."""

    variants: list[list[Variant]] = field(default_factory=list)
    chosen: list[Variant] = field(default_factory=list)
    rounds: list[list[Run]] = field(default_factory=list)
    error: str | None = None

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Keeps a failure for the report, so that the other contenders go on."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 (a peer's compiler may raise anything)
            self.error = str(error) or repr(error)

    def result(self) -> Result:
        """The figures. The compile time is the median of the rounds'."""
        if self.error:
            return Result(error=self.error)
        compiles = [sum(run.compile_ns or 0 for run in runs) for runs in self.rounds]
        return Result(
            rounds_ns=[sum(map(warm_ns, runs)) for runs in self.rounds],
            compile_ns=statistics.median(compiles) or None,
            setting=", ".join(variant.setting for variant in self.chosen),
        )


def warm_ns(run: Run) -> float:
    """The median launch, once the first third have warmed the device up."""
    return statistics.median(run.kernel_ns[len(run.kernel_ns) // 3 :])


@contextmanager
def turn(settings: Settings) -> Iterator[None]:
    """Waits until no other workload is being timed. The lock ends with its process."""
    with (settings.scratch / "device.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def limited(variant: Variant, launches: int, timeout: int, *, keep: bool = False) -> Run:
    """A run that ends the process if it hangs, since nothing else interrupts native code."""
    # A child process is given `timeout`, and must be stopped first.
    previous = signal.alarm(timeout + 5)
    try:
        return variant.run(launches, keep)
    finally:
        signal.alarm(previous)


def fastest(variants: Sequence[Variant], launches: int, timeout: int) -> Variant:
    """The best in a trial. Its time there is not used, as the least of several is biased."""
    if len(variants) == 1:
        return variants[0]
    return min(variants, key=lambda variant: warm_ns(limited(variant, launches, timeout)))


def race(entries: Sequence[Entry], launches: int, settings: Settings) -> None:
    """Runs the rounds. A different contender starts each, and the first keeps its outputs."""
    timeout = settings.timeout
    for entry in entries:
        with entry.attempt():
            entry.chosen = [fastest(variants, launches, timeout) for variants in entry.variants]
    for number in range(settings.rounds):
        for place in range(len(entries)):
            entry = entries[(number + place) % len(entries)]
            if not entry.error:
                with entry.attempt():
                    runs = [limited(v, launches, timeout, keep=number == 0) for v in entry.chosen]
                    entry.rounds.append(runs)


def measure(
    tasks: Sequence[Task], launches: int, contenders: Sequence[Contender], settings: Settings
) -> dict[str, Result]:
    """The result of each contender to which the tasks apply."""
    entries = {}
    with tempfile.TemporaryDirectory(dir=settings.scratch) as folder:
        for contender in contenders:
            entry = Entry()
            with entry.attempt():
                entry.variants = [
                    contender.prepare(task, Path(tempfile.mkdtemp(dir=folder))) for task in tasks
                ]
            if all(entry.variants):
                entries[contender.name] = entry
        with turn(settings):
            race(list(entries.values()), launches, settings)
        for entry in entries.values():
            if not entry.error:
                with entry.attempt():
                    for task, variant, run in zip(
                        tasks, entry.chosen, entry.rounds[0], strict=True
                    ):
                        if run.outputs is not None:
                            validate(task.expected, run.outputs, fused=variant.fused)
    return {name: entry.result() for name, entry in entries.items()}
