"""Times `etlens run` on upstream's quantized programs beside XNNPACK, and measures its memory."""

import json
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from artifacts import Exported
from harness import BENCH, Command, format_bytes, format_seconds, output_of, print_table, progress
from running import memory_budget

CALLS = 10
ROUNDS = 2  # etlens and XNNPACK take turns, so that a busy spell does not hit only one of them

# Dynamic ranges turn the last bit of a float into whole steps, so two runtimes drift apart by
# nearly as much as quantization costs. A wrong kernel is far below this.
LEAST_SNR_DB = 15


@dataclass(frozen=True)
class Turn:
    seconds: float
    output: np.ndarray
    peak_bytes: int = 0


def on_etlens(etlens: Path, model: Exported, program: Path, threads: int, calls: int) -> Turn:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--repeat", str(calls), "--threads", str(threads), "--format", "json"]
        files: Command = [program, "--inputs", model.folder, "--output-dir", folder]
        text, cost = output_of([etlens, "run", *files, *options])
        output = np.load(Path(folder) / "0" / "output_0.npy")
    return Turn(json.loads(text)["latency_ms"]["min"] / 1e3, output, cost.peak_bytes)


def on_xnnpack(model: Exported, program: Path, threads: int, calls: int) -> Turn:
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder) / "output.npy"
        command: Command = [BENCH / "upstream_runtime.py", program, str(threads), str(calls + 1)]
        text, _ = output_of([sys.executable, *command, *model.inputs, "--output", saved])
        return Turn(float(text.splitlines()[-1]), np.load(saved))


def agreement(program: Path, ours: np.ndarray, theirs: np.ndarray) -> str:
    """A time means nothing unless the output is XNNPACK's, so a wrong one ends the benchmark."""
    if np.array_equal(ours, theirs):
        return "same bits"
    snr = 10 * np.log10(np.square(theirs).sum() / np.square(ours - theirs).sum())
    if not snr >= LEAST_SNR_DB:
        raise SystemExit(f"{program}: the output has {snr:.1f} dB against XNNPACK's")
    return f"{snr:.0f} dB"


def report(
    etlens: Path, programs: Mapping[str, tuple[Exported, Path]], threads: int, quick: bool
) -> float:
    """Prints a row for each program. Returns the geometric mean of our time over XNNPACK's."""
    rows, ratios = [], []
    calls = 3 if quick else CALLS
    for label, (model, program) in programs.items():
        progress(f"running {label}")
        ours, theirs = [], []
        for _ in range(1 if quick else ROUNDS):
            ours.append(on_etlens(etlens, model, program, threads, calls))
            theirs.append(on_xnnpack(model, program, threads, calls))
        seconds = [min(turn.seconds for turn in turns) for turns in (ours, theirs)]
        ratios.append(seconds[0] / seconds[1])
        sizes = ours[0].peak_bytes, memory_budget(etlens, program)
        rows.append(
            [
                label,
                *map(format_seconds, seconds),
                f"{ratios[-1]:.2f}",
                *map(format_bytes, sizes),
                agreement(program, ours[0].output, theirs[0].output),
            ]
        )
    header = ["", "etlens run", "XNNPACK", "of XNNPACK's time", "peak memory", "budget", "output"]
    print_table(header, rows)
    return geometric_mean(ratios)
