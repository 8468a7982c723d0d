"""Runs compilers and other programs."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path


class MissingError(Exception):
    """A program, a package or a device is not on this machine."""


class ProgramError(Exception):
    """A program or a library reported a failure."""


def find(name: str) -> Path:
    """Where a program on the PATH is."""
    path = shutil.which(name)
    if path is None:
        raise MissingError(f"{name} is not on the PATH")
    return Path(path)


def output(
    *command: str | Path, timeout: float | None = None, variables: Mapping[str, str] | None = None
) -> str:
    """What a command prints. If it fails, the error has its messages."""
    environment = {**os.environ, **(variables or {})}
    result = subprocess.run(
        command, capture_output=True, text=True, check=False, timeout=timeout, env=environment
    )
    if result.returncode != 0:
        name = Path(command[0]).name
        raise ProgramError(f"{name} ended with status {result.returncode}: {result.stderr.strip()}")
    return result.stdout.strip()


def duration_ns(*command: str | Path) -> float:
    """How long a command takes."""
    start = time.perf_counter_ns()
    output(*command)
    return time.perf_counter_ns() - start
