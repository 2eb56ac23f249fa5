"""Measures `etlens compile --quantize` beside torchao with upstream's lowering. Every program is
judged on upstream's runtime, on real inputs that calibration did not see."""

import argparse
import math
import os
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import quantized_runs
import torch
from arguments import model_name, repeat_count, require_build
from artifacts import Quantized, WithRealInputs, arrays_in, quantized_by_upstream, with_real_inputs
from harness import (
    ETLENS,
    Command,
    format_bytes,
    format_seconds,
    least,
    measure,
    print_table,
    progress,
)
from running import THREADS
from turns import forward_on_executorch, load_on_executorch, time_in_turns

# The budget's search is held against upstream's time for a model's first scheme.
SCHEMES = {
    "resnet18": ("int8",),
    "resnet50": ("int8",),
    "mobilenet_v2_trained": ("int8",),
    "vit_tiny_trained": ("int8-dynamic", "int8"),
    "minilm_l6": ("int8-dynamic", "int4"),
    "whisper_tiny_encoder": ("int8-dynamic",),
}
BUDGET_DB = 32
REPEATS = 3  # of loading, and of compiling without samples
TURNS = 3  # after each load
QUICK_CALLS = 6


@dataclass(frozen=True)
class Judged:
    snr_db: float
    file_bytes: int
    cpu_seconds: float


@dataclass(frozen=True)
class SameScheme:
    upstream: Judged
    calibrated: Judged
    uncalibrated: Judged | None  # Static int8 needs samples.
    call_seconds: float
    upstream_call_seconds: float

    @property
    def gain_db(self) -> float:
        return self.calibrated.snr_db - self.upstream.snr_db

    @property
    def speedup(self) -> float:
        return self.upstream_call_seconds / self.call_seconds

    def share_of_time(self, ours: Judged) -> float:
        return ours.cpu_seconds / self.upstream.cpu_seconds

    def program_cells(self) -> list[str]:
        both = (self.calibrated, self.upstream)
        return [
            *(f"{each.snr_db:.1f}" for each in both),
            f"{self.gain_db:+.1f}",
            f"{self.uncalibrated.snr_db:.1f}" if self.uncalibrated else "-",
            *(format_bytes(each.file_bytes) for each in both),
            format_seconds(self.call_seconds),
            format_seconds(self.upstream_call_seconds),
            f"{self.speedup:.2f}x",
        ]

    def time_cells(self) -> list[str]:
        cells = [format_seconds(self.upstream.cpu_seconds)]
        for ours in self.uncalibrated, self.calibrated:
            cells.append(format_seconds(ours.cpu_seconds) if ours else "-")
            cells.append(f"{self.share_of_time(ours):.1%}" if ours else "-")
        return cells

    def shortfalls(self) -> list[str]:
        excess = self.calibrated.file_bytes - self.upstream.file_bytes
        checks = {
            "is less accurate than upstream's": self.gain_db < 0,
            "is less accurate than upstream's without samples": self.uncalibrated is not None
            and self.uncalibrated.snr_db < self.upstream.snr_db,
            f"is {excess:,} bytes larger than upstream's": excess > 0,
        }
        return [text for text, holds in checks.items() if holds]


@dataclass(frozen=True)
class ToBudget:
    ours: Judged
    float_bytes: int
    upstream_seconds: float

    @property
    def share_of_size(self) -> float:
        return self.ours.file_bytes / self.float_bytes

    @property
    def share_of_time(self) -> float:
        return self.ours.cpu_seconds / self.upstream_seconds

    def cells(self) -> list[str]:
        return [
            f"{self.ours.snr_db:.1f}",
            format_bytes(self.ours.file_bytes),
            f"{self.share_of_size:.1%}",
            format_seconds(self.ours.cpu_seconds),
            f"{self.share_of_time:.1%}",
        ]


@dataclass(frozen=True)
class Trial:
    """Makes and judges the programs of one model."""

    model: WithRealInputs
    scratch: Path
    options: argparse.Namespace

    @property
    def repeats(self) -> int:
        return 1 if self.options.quick else REPEATS

    def compiled(self, name: str, *flags: str | Path, repeats: int = 1) -> Quantized:
        """With a record, since upstream's time includes making one."""
        program, record = self.scratch / f"{name}.pte", self.scratch / "model.etrecord"
        files: Command = [self.model.graph, "-o", program, "--record", record]
        command: Command = [self.options.etlens, "compile", *files, "--target", "xnnpack", *flags]
        cost = least([measure(command, cpu_time=True) for _ in range(repeats)])
        record.unlink()
        with program.open("rb") as file:
            os.fsync(file.fileno())  # Or the kernel would write it out while the calls are timed.
        return Quantized(program, cost.seconds)

    def judged(self, made: Quantized) -> Judged:
        """The SNR is that of all the unseen calls' outputs together."""
        forward = forward_on_executorch(made.program, self.options.threads)
        calls = sorted(self.model.unseen.iterdir())
        signal = noise = 0.0
        for call in calls[:QUICK_CALLS] if self.options.quick else calls:
            inputs = [torch.from_numpy(np.load(path)) for path in arrays_in(call, "input")]
            expected = np.load(call / "output_0.npy").astype(np.float64)
            signal += np.square(expected).sum()
            noise += np.square(forward.execute(inputs)[0].numpy() - expected).sum()
        if not math.isfinite(noise):
            raise SystemExit(f"{made.program}: its output is not finite")
        snr_db = 10 * math.log10(signal / noise)
        return Judged(snr_db, made.program.stat().st_size, made.cpu_seconds)

    def at_scheme(self, scheme: str, upstream: Quantized) -> SameScheme:
        flags = ("--quantize", scheme)
        ours = self.compiled(scheme, *flags, "--calibrate", self.model.samples)
        uncalibrated = None
        if scheme != "int8":
            uncalibrated = self.judged(self.compiled("uncalibrated", *flags, repeats=self.repeats))
        programs = [(load_on_executorch, made.program) for made in (ours, upstream)]
        timings = time_in_turns(
            self.model, programs, self.options.threads, self.repeats, TURNS, tolerance=math.inf
        )
        call_seconds = (timing.call_seconds for timing in timings)
        return SameScheme(self.judged(upstream), self.judged(ours), uncalibrated, *call_seconds)

    def to_budget(self, upstream: Quantized) -> ToBudget:
        flags = ("--quantize", "auto", "--min-snr", str(BUDGET_DB))
        ours = self.compiled("auto", *flags, "--calibrate", self.model.samples)
        float_bytes = self.compiled("float").program.stat().st_size
        return ToBudget(self.judged(ours), float_bytes, upstream.cpu_seconds)


def print_tables(schemes: dict[str, SameScheme], budgets: dict[str, ToBudget]) -> None:
    accuracy = ["SNR, dB", "upstream's", "gain", "no samples"]
    print_table(
        ["the program", *accuracy, "size", "upstream's", "a call", "upstream's", "speed-up"],
        [[case, *result.program_cells()] for case, result in schemes.items()],
    )
    print_table(
        ["CPU time", "upstream", "no samples", "share", "with samples", "share"],
        [[case, *result.time_cells()] for case, result in schemes.items()],
    )
    if budgets:
        title = f"auto --min-snr {BUDGET_DB}"
        print_table(
            [title, "SNR, dB", "size", "of float", "CPU time", "of upstream's"],
            [[name, *result.cells()] for name, result in budgets.items()],
        )
    for case, result in schemes.items():
        for shortfall in result.shortfalls():
            print(f"{case} {shortfall}.")


def print_headlines(schemes: list[SameScheme], budgets: list[ToBudget]) -> None:
    if budgets:
        print(
            f"auto reaches at least {min(each.ours.snr_db for each in budgets):.1f} dB, in at most "
            f"{max(each.share_of_size for each in budgets):.0%} of the float size and "
            f"{max(each.share_of_time for each in budgets):.0%} of upstream's CPU time"
        )
    if shares := [each.share_of_time(each.uncalibrated) for each in schemes if each.uncalibrated]:
        print(f"Without samples, at most {max(shares):.1%} of upstream's CPU time")
    share = max(each.share_of_time(each.calibrated) for each in schemes)
    print(f"With samples, at most {share:.0%} of upstream's CPU time")
    speedups = [each.speedup for each in schemes]
    print(
        f"Calls are {geometric_mean(speedups):.2f}x as fast as upstream's programs, "
        f"and at least {min(speedups):.2f}x"
    )
    gains = [each.gain_db for each in schemes]
    print(
        f"{10 ** (fmean(gains) / 10):.1f}x less noise power than upstream at the same scheme: "
        f"{fmean(gains):+.1f} dB on average, and at least {min(gains):+.1f} dB"
    )


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    name = partial(model_name, names=list(SCHEMES))
    parser.add_argument("models", nargs="*", type=name, metavar="MODEL", help=", ".join(SCHEMES))
    parser.add_argument(
        "--quick", action="store_true", help=f"repeat less, and judge on {QUICK_CALLS} calls"
    )
    parser.add_argument(
        "--remake", action="store_true", help="make and time upstream's programs anew"
    )
    parser.add_argument("--skip-auto", action="store_true", help="leave out --quantize auto")
    parser.add_argument("--skip-run", action="store_true", help="leave out `etlens run`")
    parser.add_argument("--threads", type=repeat_count, default=THREADS)
    parser.add_argument("--etlens", type=Path, default=ETLENS, help="another build to measure")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    require_build(options.etlens)
    schemes, budgets, upstream_programs = {}, {}, {}
    for name in options.models or SCHEMES:
        model = with_real_inputs(name)
        upstream = [
            quantized_by_upstream(model, each, not options.remake) for each in SCHEMES[name]
        ]
        with tempfile.TemporaryDirectory() as scratch:
            trial = Trial(model, Path(scratch), options)
            for scheme, made in zip(SCHEMES[name], upstream, strict=True):
                case = f"{name}, {scheme}"
                progress(f"measuring {case}")
                schemes[case] = trial.at_scheme(scheme, made)
                upstream_programs[case] = (model, made.program)
            if not options.skip_auto:
                progress(f"measuring {name}, auto")
                budgets[name] = trial.to_budget(upstream[0])

    print_tables(schemes, budgets)
    if not options.skip_run:
        ratio = quantized_runs.report(
            options.etlens, upstream_programs, options.threads, options.quick
        )
        print(f"`etlens run` takes {ratio:.2f}x XNNPACK's time on upstream's programs")
    if not options.remake:
        print("Upstream's programs and CPU times are cached once made; --remake makes them anew")
    print_headlines(list(schemes.values()), list(budgets.values()))


if __name__ == "__main__":
    main()
