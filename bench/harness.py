"""What every benchmark shares: measuring a child process, and printing the results."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ETLENS = BENCH.parent / "build" / "etlens"
CACHE = Path(os.environ.get("ETLENS_CACHE", Path.home() / ".cache" / "etlens")) / "bench"

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_bytes: int


def measure(command: Command, output: Path = Path(os.devnull), cpu_time: bool = False) -> Cost:
    """Wall or CPU time and peak resident memory of one run, whose standard output is `output`."""
    launcher: Command = [sys.executable, "-I", "-S", BENCH / "launcher.py", output, *command]
    result = subprocess.run(launcher, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    seconds, cpu_seconds, peak_bytes = result.stdout.split()
    return Cost(float(cpu_seconds if cpu_time else seconds), int(peak_bytes))


def output_of(command: Command, cpu_time: bool = False) -> tuple[str, Cost]:
    with tempfile.NamedTemporaryFile("r") as output:
        cost = measure(command, Path(output.name), cpu_time)
        return output.read(), cost


def least(costs: Sequence[Cost]) -> Cost:
    """Noise only ever adds, so the minima are the best estimates."""
    return Cost(min(cost.seconds for cost in costs), min(cost.peak_bytes for cost in costs))


def best_of(repeats: int, command: Command) -> Cost:
    return least([measure(command) for _ in range(repeats)])


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def format_seconds(seconds: float) -> str:
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def format_bytes(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column holds labels and the others numbers."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for label, *cells in (header, *rows):
        numbers = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        print("  ".join([label.ljust(widths[0]), *numbers]).rstrip())
    print(flush=True)
