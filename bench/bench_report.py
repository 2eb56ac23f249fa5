"""Measures `etlens report` and its page beside upstream's Inspector, on one trace and record."""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

from arguments import repeat_count, require_build
from artifacts import exported, traced, traced_with_values
from bench_inspect import measure_upstream
from harness import (
    BENCH,
    CACHE,
    ETLENS,
    best_of,
    format_bytes,
    format_seconds,
    output_of,
    print_table,
    progress,
)

MODEL = "smollm2_135m"
RUNS = 3
REPEATS = 5
TOOLS_PYTHON = CACHE.parent / "tools" / "bin" / "python"  # The one that has Playwright.


@dataclass(frozen=True)
class Report:
    write_seconds: float
    size: int
    open_seconds: float

    @property
    def seconds(self) -> float:
        return self.write_seconds + self.open_seconds

    def cells(self) -> list[str]:
        times = (self.write_seconds, self.open_seconds, self.seconds)
        return [format_bytes(self.size), *map(format_seconds, times)]


def measure_report(*files: Path) -> Report:
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder) / "report.html"
        writing = best_of(REPEATS, [ETLENS, "report", *files, "-o", page])
        opening, _ = output_of([TOOLS_PYTHON, BENCH / "page_timer.py", page, str(REPEATS)])
        return Report(writing.seconds, page.stat().st_size, float(opening))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream-repeats", type=repeat_count, default=1, metavar="N")
    repeats = parser.parse_args().upstream_repeats
    require_build()

    model = exported(MODEL)
    trace = traced(model, RUNS)
    values = traced_with_values(model, model.program, model.record)
    progress(f"measuring {MODEL}")
    upstream = measure_upstream(trace, model.record, repeats).cost.seconds
    ours = measure_report(model.program, model.record, trace)
    rows = [
        ["upstream's table", "", "", "", format_seconds(upstream)],
        ["etlens, same trace", *ours.cells()],
        ["etlens, with values", *measure_report(model.program, model.record, values).cells()],
        ["etlens, program alone", *measure_report(model.program).cells()],
    ]
    print(f"{MODEL}: should be under 5 MB, written in 2 s and interactive in 1 s")
    print_table(["", "size", "write", "interactive", "total"], rows)
    print("Writing and opening the page, against loading the same trace and record:")
    print(f"{upstream / ours.seconds:.1f}x upstream")


if __name__ == "__main__":
    main()
