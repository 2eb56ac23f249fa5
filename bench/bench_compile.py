"""Measures `etlens compile` beside upstream's compiler, and then the programs that both write."""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from arguments import model_name, require_build
from artifacts import MODELS, Exported, delegated, exported
from compiling import COMPILATION_COLUMNS, Compilation, memory_budget
from harness import (
    BENCH,
    ETLENS,
    best_of,
    format_bytes,
    format_seconds,
    output_of,
    print_table,
    progress,
)
from running import CALLS, THREADS, UNDELEGATED_CALLS, arena_bytes, run_etlens, time_upstream

REPEATS = 3


@dataclass(frozen=True)
class Program:
    """An undelegated program, on upstream's runtime."""

    seconds: float
    arena_bytes: int


@dataclass(frozen=True)
class Programs:
    ours: Program
    upstream: Program
    direct_seconds: float  # of `etlens run model.pt2`
    xnnpack_seconds: float

    @property
    def time_of_xnnpack(self) -> float:
        return self.direct_seconds / self.xnnpack_seconds

    def cells(self) -> list[str]:
        return [
            format_seconds(self.ours.seconds),
            format_seconds(self.upstream.seconds),
            f"{self.upstream.seconds / self.ours.seconds:.1f}x",
            format_bytes(self.ours.arena_bytes),
            format_bytes(self.upstream.arena_bytes),
            format_seconds(self.direct_seconds),
            format_seconds(self.xnnpack_seconds),
            f"{self.time_of_xnnpack:.2f}",
        ]


def compile_both(model: Exported, target: Path) -> Compilation:
    """Only etlens is charged for starting, and for reading and writing the files."""
    ours = best_of(REPEATS, [ETLENS, "compile", model.graph, "-o", target])
    text, _ = output_of([sys.executable, BENCH / "upstream_compiler.py", model.graph])
    return Compilation(ours, float(text.splitlines()[-1]), memory_budget(model))


def measure_program(model: Exported, program: Path) -> Program:
    return Program(time_upstream(model, program, UNDELEGATED_CALLS), arena_bytes(program))


def compare(name: str) -> tuple[Compilation, Programs]:
    model = exported(name)
    peer = delegated(model)
    progress(f"measuring {name}")
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "model.pte"
        return compile_both(model, program), Programs(
            measure_program(model, program),
            measure_program(model, model.program),
            run_etlens(model, model.graph).seconds,
            time_upstream(model, peer, CALLS),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", type=model_name, metavar="MODEL", help=", ".join(MODELS)
    )
    options = parser.parse_args()
    require_build()

    results = {name: compare(name) for name in options.models or MODELS}
    print_table(
        ["compiling", *COMPILATION_COLUMNS],
        [[name, *compilation.cells()] for name, (compilation, _) in results.items()],
    )
    header = ["running", "our program", "upstream's", "speed-up", "our arena", "upstream's"]
    print_table(
        [*header, "etlens run", "XNNPACK", "of XNNPACK's time"],
        [[name, *programs.cells()] for name, (_, programs) in results.items()],
    )
    for name, (compilation, programs) in results.items():
        if compilation.is_over_budget:
            print(f"{name} is over its memory budget.")
        if programs.ours.arena_bytes > programs.upstream.arena_bytes:
            print(f"{name} has a larger arena than upstream's.")
    print(f"Geometric means, running on {THREADS} threads:")
    print(f"{geometric_mean(p.time_of_xnnpack for _, p in results.values()):.2f} of XNNPACK's time")
    print(f"{geometric_mean(c.speedup for c, _ in results.values()):.0f}x upstream's compiler")


if __name__ == "__main__":
    main()
