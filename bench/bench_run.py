"""Measures `etlens run` beside upstream's runtime, each undelegated and delegated to XNNPACK."""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from artifacts import Exported, delegated, exported
from harness import BENCH, ETLENS, format_bytes, format_seconds, output_of, print_table, progress

MODELS = (
    "resnet18",
    "mobilenet_v2",
    "minilm_l6",
    "distilgpt2",
    "whisper_tiny_encoder",
    "smollm2_135m",
)
THREADS = 2
CALLS = 20
ROUNDS = 2  # etlens and XNNPACK take turns, so that a busy spell does not hit only one of them
UNDELEGATED_CALLS = 2
TOLERANCE = 1e-3  # of the largest expected magnitude
SPARE_BYTES = 50_000_000


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    error: float


@dataclass(frozen=True)
class Comparison:
    ours: Run
    ours_delegated: Run
    xnnpack_seconds: float
    undelegated_seconds: float | None
    budget_bytes: int

    @property
    def speedup(self) -> float | None:
        return self.undelegated_seconds and self.undelegated_seconds / self.ours.seconds

    @property
    def time_of_xnnpack(self) -> float:
        return self.ours.seconds / self.xnnpack_seconds

    @property
    def delegated_time_of_xnnpack(self) -> float:
        return self.ours_delegated.seconds / self.xnnpack_seconds

    def cells(self) -> list[str]:
        return [
            format_seconds(self.ours.seconds),
            format_seconds(self.undelegated_seconds) if self.undelegated_seconds else "-",
            f"{self.speedup:.0f}x" if self.speedup else "-",
            format_seconds(self.xnnpack_seconds),
            f"{self.time_of_xnnpack:.2f}",
            format_seconds(self.ours_delegated.seconds),
            f"{self.delegated_time_of_xnnpack:.2f}",
            format_bytes(self.ours.peak_bytes),
            format_bytes(self.budget_bytes),
            f"{max(self.ours.error, self.ours_delegated.error):.0e}",
        ]


def run_etlens(model: Exported, program: Path) -> Run:
    """A time means nothing unless the output is PyTorch's."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--repeat", str(CALLS), "--threads", str(THREADS), "--format", "json"]
        text, cost = output_of(
            [
                ETLENS,
                "run",
                program,
                "--inputs",
                model.folder,
                "--output-dir",
                folder,
                *options,
            ]
        )
        found = np.load(Path(folder) / "0" / "output_0.npy")
    expected = np.load(model.expected)
    if found.shape != expected.shape:
        raise SystemExit(f"{program}: the output is {found.shape}, not {expected.shape}")
    error = float(np.abs(found - expected).max() / np.abs(expected).max())
    if not error <= TOLERANCE:
        raise SystemExit(f"{program}: the output differs from PyTorch's by {error:.1e}")
    return Run(json.loads(text)["latency_ms"]["min"] / 1e3, cost.peak_bytes, error)


def time_upstream(model: Exported, program: Path, calls: int) -> float:
    script = BENCH / "upstream_runtime.py"
    text, _ = output_of([sys.executable, script, program, str(THREADS), str(calls), *model.inputs])
    return float(text.splitlines()[-1])


def memory_budget(model: Exported) -> int:
    """The file, the arenas, a packed copy of the weights, which are most of the file, and 50 MB."""
    text, _ = output_of([ETLENS, "show", model.program, "--format", "json"])
    arenas = sum(method["arena_bytes"] for method in json.loads(text)["methods"])
    return 2 * model.program.stat().st_size + arenas + SPARE_BYTES


def compare(name: str, with_undelegated: bool) -> Comparison:
    model = exported(name)
    peer = delegated(model)
    progress(f"measuring {name}")
    ours, ours_delegated, theirs = [], [], []
    for _ in range(ROUNDS):
        ours.append(run_etlens(model, model.program))
        ours_delegated.append(run_etlens(model, peer))
        theirs.append(time_upstream(model, peer, CALLS))
    return Comparison(
        min(ours, key=lambda run: run.seconds),
        min(ours_delegated, key=lambda run: run.seconds),
        min(theirs),
        time_upstream(model, model.program, UNDELEGATED_CALLS) if with_undelegated else None,
        memory_budget(model),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument(
        "--skip-undelegated", action="store_true", help="leave out upstream's slow runs"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.models) - set(MODELS):
        parser.error(f"there is no model {min(unknown)}; choose from {', '.join(MODELS)}")
    if not ETLENS.exists():
        raise SystemExit(f"{ETLENS} does not exist; run ./dev build first")

    results = {
        name: compare(name, not arguments.skip_undelegated) for name in arguments.models or MODELS
    }
    header = ["", "etlens", "upstream", "speed-up", "XNNPACK", "of XNNPACK's time"]
    print_table(
        [*header, "etlens, delegated", "of XNNPACK's time", "peak memory", "budget", "error"],
        [[name, *result.cells()] for name, result in results.items()],
    )
    for name, result in results.items():
        if result.ours.peak_bytes > result.budget_bytes:
            print(f"{name} is over its memory budget.")
    print(f"Geometric means, on {THREADS} threads:")
    delegated_ratio = geometric_mean(r.delegated_time_of_xnnpack for r in results.values())
    print(f"{delegated_ratio:.2f} of XNNPACK's time, on the delegated programs")
    print(f"{geometric_mean(r.time_of_xnnpack for r in results.values()):.2f} of XNNPACK's time")
    if speedups := [result.speedup for result in results.values() if result.speedup]:
        print(f"{geometric_mean(speedups):.0f}x upstream")


if __name__ == "__main__":
    main()
