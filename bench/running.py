"""Times a program's calls, on our runtime and on upstream's."""

import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from artifacts import Exported
from harness import BENCH, ETLENS, Command, output_of

THREADS = 2
CALLS = 20
UNDELEGATED_CALLS = 2
SPARE_BYTES = 50_000_000
TOLERANCE = 1e-3  # of the largest expected magnitude


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    error: float


def checked_error(
    model: Exported, program: Path, found: np.ndarray, tolerance: float = TOLERANCE
) -> float:
    """A time means nothing unless the output is PyTorch's, so a wrong one ends the benchmark."""
    expected = np.load(model.expected)
    if found.shape != expected.shape:
        raise SystemExit(f"{program}: the output is {found.shape}, not {expected.shape}")
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not error <= tolerance:
        raise SystemExit(f"{program}: the output differs from PyTorch's by {error:.1e}")
    return error


def run_etlens(model: Exported, program: Path) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--repeat", str(CALLS), "--threads", str(THREADS), "--format", "json"]
        files: Command = [program, "--inputs", model.folder, "--output-dir", folder]
        text, cost = output_of([ETLENS, "run", *files, *options])
        found = np.load(Path(folder) / "0" / "output_0.npy")
    error = checked_error(model, program, found)
    return Run(json.loads(text)["latency_ms"]["min"] / 1e3, cost.peak_bytes, error)


def median_call(program: Path, shapes: list[tuple[int, int]]) -> float:
    """Seconds, with the input taking these shapes in turn."""
    with tempfile.TemporaryDirectory() as root:
        options = ["--repeat", str(CALLS), "--threads", str(THREADS), "--format", "json"]
        for number, shape in enumerate(shapes):
            (folder := Path(root) / str(number)).mkdir()
            np.save(folder / "input_0.npy", np.ones(shape, np.float32))
            options += ["--inputs", str(folder)]
        text, _ = output_of([ETLENS, "run", program, *options])
    return float(json.loads(text)["latency_ms"]["p50"]) / 1e3


def time_upstream(model: Exported, program: Path, calls: int) -> float:
    script = BENCH / "upstream_runtime.py"
    text, _ = output_of([sys.executable, script, program, str(THREADS), str(calls), *model.inputs])
    return float(text.splitlines()[-1])


def arena_bytes(program: Path, etlens: Path = ETLENS) -> int:
    text, _ = output_of([etlens, "show", program, "--format", "json"])
    return sum(method["arena_bytes"] for method in json.loads(text)["methods"])


def memory_budget(etlens: Path, program: Path) -> int:
    """The file, the arenas, a packed copy of the weights, which are most of the file, and 50 MB."""
    return 2 * program.stat().st_size + arena_bytes(program, etlens) + SPARE_BYTES
