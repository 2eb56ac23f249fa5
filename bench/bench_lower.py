"""Measures `etlens compile --target xnnpack` beside upstream's lowering, and then both programs on
upstream's runtime, beside ONNX Runtime."""

import argparse
import json
import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from arguments import model_name, repeat_count, require_build
from artifacts import DYNAMIC_SUFFIX, captured, converted_to_onnx, lowering_seconds
from compiling import COMPILATION_COLUMNS, Compilation, memory_budget
from harness import (
    ETLENS,
    format_bytes,
    format_seconds,
    least,
    measure,
    output_of,
    print_table,
    progress,
)
from running import THREADS
from turns import Load, Timing, load_on_executorch, load_on_onnx_runtime, time_in_turns

CONVOLUTIONAL = ("resnet18", "mobilenet_v2")
TEXT_MODELS = ("minilm_l6", "distilgpt2", "smollm2_135m")
TRANSFORMERS = (
    "vit_tiny",
    "whisper_tiny_encoder",
    *(name + suffix for name in TEXT_MODELS for suffix in ("", DYNAMIC_SUFFIX)),
)
CASES = CONVOLUTIONAL + TRANSFORMERS
REPEATS = 5  # of compiling and of loading
TURNS = 3  # after each load


@dataclass(frozen=True)
class Program:
    timing: Timing
    file_bytes: int
    delegate_calls: int
    kernel_calls: int


@dataclass(frozen=True)
class Result:
    compilation: Compilation
    ours: Program
    upstream: Program
    onnx: Timing | None

    @property
    def speedup(self) -> float:
        return self.upstream.timing.call_seconds / self.ours.timing.call_seconds

    @property
    def speedup_over_onnx(self) -> float | None:
        return self.onnx.call_seconds / self.ours.timing.call_seconds if self.onnx else None

    def call_cells(self) -> list[str]:
        both = (self.ours, self.upstream)
        return [
            *(format_seconds(program.timing.call_seconds) for program in both),
            f"{self.speedup:.2f}x",
            format_seconds(self.onnx.call_seconds) if self.onnx else "-",
            f"{self.speedup_over_onnx:.2f}x" if self.onnx else "-",
            *(f"{program.delegate_calls} + {program.kernel_calls}" for program in both),
            *(f"{program.timing.error:.0e}" for program in both),
        ]

    def file_cells(self) -> list[str]:
        return [
            format_bytes(self.ours.file_bytes),
            format_bytes(self.upstream.file_bytes),
            f"{self.ours.file_bytes - self.upstream.file_bytes:+,}",
            format_seconds(self.ours.timing.load_seconds),
            format_seconds(self.upstream.timing.load_seconds),
            format_seconds(self.onnx.load_seconds) if self.onnx else "-",
        ]

    def excesses(self) -> list[str]:
        checks = {
            "is over its memory budget": self.compilation.is_over_budget,
            "has a larger file than upstream's": self.ours.file_bytes > self.upstream.file_bytes,
            "loads more slowly than upstream's": self.ours.timing.load_seconds
            > self.upstream.timing.load_seconds,
        }
        return [text for text, holds in checks.items() if holds]


def describe(etlens: Path, program: Path, timing: Timing) -> Program:
    text, _ = output_of([etlens, "show", program, "--format", "json"])
    (method,) = json.loads(text)["methods"]
    kinds = [instruction["kind"] for instruction in method["instructions"]]
    return Program(timing, program.stat().st_size, kinds.count("delegate"), kinds.count("kernel"))


def compare(name: str, folder: Path, options: argparse.Namespace) -> Result:
    model = captured(name)
    upstream_seconds = lowering_seconds(model, reuse=options.quick)
    ours = folder / f"{name}.pte"
    programs: list[tuple[Load, Path]] = [
        (load_on_executorch, ours),
        (load_on_executorch, model.delegated_program),
    ]
    if not options.skip_onnx:
        programs.append((load_on_onnx_runtime, converted_to_onnx(model)))

    progress(f"measuring {name}")
    repeats = 2 if options.quick else REPEATS
    command = [options.etlens, "compile", model.graph, "--target", "xnnpack", "-o", ours]
    costs = []
    for _ in range(repeats):
        ours.unlink(missing_ok=True)  # Freeing the last file's pages is no part of compiling.
        costs.append(measure(command, cpu_time=True))
    with ours.open("rb") as file:
        os.fsync(file.fileno())  # Or the kernel would write it out while the calls are timed.

    our_timing, upstream_timing, *onnx = time_in_turns(
        model, programs, options.threads, repeats, TURNS
    )
    return Result(
        Compilation(least(costs), upstream_seconds, memory_budget(model)),
        describe(options.etlens, ours, our_timing),
        describe(options.etlens, model.delegated_program, upstream_timing),
        onnx[0] if onnx else None,
    )


def print_tables(results: dict[str, Result]) -> None:
    header = ["a call", "our program", "upstream's", "speed-up", "ONNX Runtime", "speed-up"]
    print_table(
        [*header, "delegate + kernel calls", "upstream's", "error", "upstream's"],
        [[name, *result.call_cells()] for name, result in results.items()],
    )
    print_table(
        ["the file", "size", "upstream's", "in bytes", "loading", "upstream's", "ONNX Runtime"],
        [[name, *result.file_cells()] for name, result in results.items()],
    )
    print_table(
        ["compiling, in CPU time", *COMPILATION_COLUMNS],
        [[name, *result.compilation.cells()] for name, result in results.items()],
    )
    for name, result in results.items():
        for excess in result.excesses():
            print(f"{name} {excess}.")


def print_headlines(results: dict[str, Result], threads: int) -> None:
    print(f"Geometric means, on {threads} {'thread' if threads == 1 else 'threads'}:")
    if over_onnx := [ratio for r in results.values() if (ratio := r.speedup_over_onnx)]:
        print(f"{geometric_mean(over_onnx):.2f}x ONNX Runtime")
    if speedups := [results[name].speedup for name in TRANSFORMERS if name in results]:
        print(f"{geometric_mean(speedups):.2f}x upstream's program on the transformers")
    worst = min(results, key=lambda name: results[name].speedup)
    print(f"{results[worst].speedup:.2f}x on the worst model, {worst}")
    compiling = [result.compilation.speedup for result in results.values()]
    print(
        f"{geometric_mean(compiling):.0f}x upstream's lowering, and at least {min(compiling):.0f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    case_name = partial(model_name, names=CASES)
    parser.add_argument("models", nargs="*", type=case_name, metavar="MODEL", help=", ".join(CASES))
    parser.add_argument(
        "--quick", action="store_true", help="repeat less, and reuse upstream's last lowering time"
    )
    parser.add_argument("--skip-onnx", action="store_true", help="leave out ONNX Runtime")
    parser.add_argument("--threads", type=repeat_count, default=THREADS)
    parser.add_argument("--etlens", type=Path, default=ETLENS, help="another build to measure")
    options = parser.parse_args()
    require_build(options.etlens)

    results = {}
    for name in options.models or CASES:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = compare(name, Path(folder), options)
    print_tables(results)
    print_headlines(results, options.threads)


if __name__ == "__main__":
    main()
