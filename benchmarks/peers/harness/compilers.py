"""The compilers of the Rust and ISPC peers, and a folder of their code that stands in for them."""

import hashlib
import os
import platform
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from . import programs
from .tasks import PEER_KERNELS, Task

# The targets worth trying on each kind of processor, each with the feature that it needs.
ISPC_TARGETS = {
    "aarch64": dict.fromkeys(("neon-i32x4", "neon-i32x8"), "asimd"),
    "x86_64": {
        **dict.fromkeys(("sse4-i32x4", "sse4-i32x8", "sse4-i8x16"), "sse4_2"),
        **dict.fromkeys(("avx2-i32x8", "avx2-i32x16", "avx2-i16x16", "avx2-i8x32"), "avx2"),
        **dict.fromkeys(("avx512skx-i32x8", "avx512skx-i32x16"), "avx512bw"),
        **dict.fromkeys(("avx512skx-i16x32", "avx512skx-i8x64"), "avx512bw"),
    },
}
RUST_TARGETS = {
    "aarch64": {"generic": "asimd"},
    "x86_64": {"x86-64-v2": "sse4_2", "x86-64-v3": "avx2", "x86-64-v4": "avx512bw"},
}


@dataclass(frozen=True)
class Code:
    """A task's machine code for one target. It has no compile time if it was built earlier."""

    target: str
    file: Path
    compile_ns: float | None


class Supplier(Protocol):
    """Where a peer's code comes from."""

    def version(self) -> str:
        """The compiler's. Raises `MissingError` if there is none."""

    def supply(self, task: Task, folder: Path, /) -> list[Code]:
        """The code for each target that this processor runs, or none if the peer lacks the task."""


class Compiler(Supplier, Protocol):
    """A supplier that can also compile for other processors."""

    @property
    def name(self) -> str:
        """The peer's."""

    @property
    def targets(self) -> Mapping[str, str]:
        """Each target, with the feature that it needs."""

    def source(self, task: Task) -> Path:
        """The task's kernel, which need not exist."""

    def compile(self, task: Task, target: str, folder: Path) -> Code:
        """Compiles into `folder`."""


def processor_features() -> set[str]:
    """Words among which are this processor's features, as Linux names them."""
    return set(Path("/proc/cpuinfo").read_text().split())


def runnable(targets: Mapping[str, str]) -> list[str]:
    """The targets to try on this processor."""
    features = processor_features()
    if "avx2" in features:
        features.discard("sse4_2")  # The 128-bit targets would only lengthen the trial.
    return [target for target, feature in targets.items() if feature in features]


@dataclass(frozen=True)
class Cargo:
    """Makes shared libraries."""

    # All tasks share one build of rayon here.
    scratch: Path
    name: str = "rust"

    @property
    def targets(self) -> Mapping[str, str]:
        return RUST_TARGETS[platform.machine()]

    def version(self) -> str:
        programs.find("cargo")
        return programs.output(programs.find("rustc"), "--version")

    def source(self, task: Task) -> Path:
        return PEER_KERNELS / f"rust/examples/{task.theirs.file}.rs"

    def supply(self, task: Task, folder: Path) -> list[Code]:
        return [self.compile(task, "native", folder)] if self.source(task).exists() else []

    def compile(self, task: Task, target: str, folder: Path) -> Code:
        os.environ["RUSTFLAGS"] = f"-C target-cpu={target}"
        # With `--target`, the flags spare the build scripts, which must run on this processor.
        host = programs.output("rustc", "--print", "host-tuple")
        outputs, example = self.scratch / f"rust-{target}", task.theirs.file
        build: list[str | Path] = ["cargo", "build", "--release", "--locked", "--target", host]
        build += ["--manifest-path", PEER_KERNELS / "rust/Cargo.toml", "--target-dir", outputs]
        programs.output(*build, "--lib")
        compile_ns = programs.duration_ns(*build, "--example", example)
        library = folder / f"{target}.so"
        shutil.copy(outputs / host / f"release/examples/lib{example}.so", library)
        return Code(target, library, compile_ns)


@dataclass(frozen=True)
class IspcCompiler:
    """Makes object files."""

    name: str = "ispc"

    @property
    def targets(self) -> Mapping[str, str]:
        return ISPC_TARGETS[platform.machine()]

    def version(self) -> str:
        return programs.output(programs.find("ispc"), "--version").splitlines()[0]

    def source(self, task: Task) -> Path:
        return PEER_KERNELS / f"ispc/{task.theirs.file}.ispc"

    def supply(self, task: Task, folder: Path) -> list[Code]:
        targets = runnable(self.targets) if self.source(task).exists() else []
        return [self.compile(task, target, folder) for target in targets]

    def compile(self, task: Task, target: str, folder: Path) -> Code:
        code = folder / f"{target}.o"
        maths = ["--opt=disable-fma"] if task.strict else ["--opt=fast-math", "--math-lib=fast"]
        options = ["-O3", "--pic", f"--target={target}", *maths, "-o", str(code)]
        return Code(target, code, programs.duration_ns("ispc", self.source(task), *options))


@dataclass(frozen=True)
class Built:
    """A folder with a compiler's code for every target, for a machine that lacks the compiler."""

    root: Path
    compiler: Compiler

    def version(self) -> str:
        if not self._version_file.is_file():
            raise programs.MissingError(f"{self.root} has no code for {self.compiler.name}")
        return self._version_file.read_text()

    def supply(self, task: Task, _folder: Path) -> list[Code]:
        if not self.compiler.source(task).exists():
            return []
        targets = runnable(self.compiler.targets)
        codes = [Code(target, self._file(task, target), None) for target in targets]
        if not all(code.file.is_file() for code in codes):
            source = self.compiler.source(task).name
            raise programs.ProgramError(f"{self.root} lacks the current {source}: run build.py")
        return codes

    def add(self, task: Task) -> None:
        """Compiles the task for each target that the folder lacks."""
        version = self.compiler.version()
        self._version_file.parent.mkdir(parents=True, exist_ok=True)
        self._version_file.write_text(version)
        for target in self.compiler.targets if self.compiler.source(task).exists() else ():
            if not (file := self._file(task, target)).is_file():
                with tempfile.TemporaryDirectory(dir=self.root) as folder:
                    self.compiler.compile(task, target, Path(folder)).file.rename(file)

    @property
    def _version_file(self) -> Path:
        return self.root / self.compiler.name / "version"

    def _file(self, task: Task, target: str) -> Path:
        """The name has a digest of the kernel and its compiler, so that stale code is not timed."""
        recipe = (self.compiler.source(task).read_text(), task.strict, self.version())
        digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
        return self.root / self.compiler.name / f"{task.theirs.file}-{target}-{digest}"
