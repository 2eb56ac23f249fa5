"""Measures `etlens run` beside upstream's runtime, each undelegated and delegated to XNNPACK."""

import argparse
from dataclasses import dataclass
from statistics import geometric_mean

from arguments import model_name, require_build
from artifacts import (
    FEED_FORWARD_WIDTH,
    MODELS,
    delegated,
    delegated_for_any_length,
    exported,
)
from harness import ETLENS, format_bytes, format_seconds, print_table, progress
from running import (
    CALLS,
    THREADS,
    UNDELEGATED_CALLS,
    Run,
    median_call,
    memory_budget,
    run_etlens,
    time_upstream,
)

ROUNDS = 2  # etlens and XNNPACK take turns, so that a busy spell does not hit only one of them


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
        memory_budget(ETLENS, model.program),
    )


def print_changing_shapes() -> None:
    program = delegated_for_any_length()
    steady = median_call(program, [(16, FEED_FORWARD_WIDTH)])
    changing = median_call(program, [(rows, FEED_FORWARD_WIDTH) for rows in (15, 16, 17)])
    print(
        f"A delegated call takes {format_seconds(steady)} with one shape, and "
        f"{format_seconds(changing)} with three in turn: {changing / steady:.2f} times as long."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", type=model_name, metavar="MODEL", help=", ".join(MODELS)
    )
    parser.add_argument(
        "--skip-undelegated", action="store_true", help="leave out upstream's slow runs"
    )
    options = parser.parse_args()
    require_build()

    results = {
        name: compare(name, not options.skip_undelegated) for name in options.models or MODELS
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
    print_changing_shapes()


if __name__ == "__main__":
    main()
