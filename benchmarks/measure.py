"""What one process costs. Its peak memory starts at its parent's, so imports here are light."""

import os
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from tempfile import TemporaryFile

FMTCT = (sys.executable, "-c", "from fmtct.pipeline.cli.main import main; main()")
YARDSTICK_HELP = "a program that prints its own seconds last"


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_gb: float  # resident, in the largest of its processes
    printed: str


def measure(*command: object) -> Cost:
    """Run a command to its end. If it fails, so does the benchmark."""
    words = list(map(str, command))
    with TemporaryFile("w+") as output, TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdout=output, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall_s = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            printed = output.read() + errors.read()
            sys.exit(f"{shlex.join(words)} ended with status {child.returncode}:\n{printed}")
        cpu_s, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
        return Cost(wall_s, cpu_s, peak_gb, output.read())


def own_seconds(*command: object) -> float:
    """Of a command that times itself, and prints the seconds last."""
    return float(measure(*command).printed.split()[-1])


def yardstick_seconds(command: str, repeats: int) -> float:
    return median(own_seconds(*shlex.split(command)) for _ in range(repeats))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    """As Markdown."""
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.2f}" if isinstance(cell, float) else cell for cell in row)
        print("|", " | ".join(cells), "|")
    print(flush=True)
