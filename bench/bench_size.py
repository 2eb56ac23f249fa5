"""Measures `etlens size` beside upstream's deserializer, the first step of any such analysis."""

import sys

from arguments import require_build
from artifacts import delegated, exported
from harness import (
    BENCH,
    ETLENS,
    Command,
    best_of,
    format_bytes,
    format_seconds,
    output_of,
    print_table,
)

MODEL = "smollm2_135m"
REPEATS = 5
UPSTREAM_REPEATS = 2


def main() -> None:
    require_build()
    model = exported(MODEL)
    command: Command = [sys.executable, BENCH / "upstream_deserializer.py", model.program]
    upstream = min(float(output_of(command)[0]) for _ in range(UPSTREAM_REPEATS))
    cases = {
        "etlens": [model.program],
        "etlens, with the record": [model.program, model.record],
        "etlens, delegated, with the record": [delegated(model), model.delegated_record],
    }
    costs = {name: best_of(REPEATS, [ETLENS, "size", *files]) for name, files in cases.items()}
    rows = [["upstream's deserializer", format_seconds(upstream), ""]]
    for name, cost in costs.items():
        rows.append([name, format_seconds(cost.seconds), format_bytes(cost.peak_bytes)])
    print(f"{MODEL}, {format_bytes(model.program.stat().st_size)}: should take under 1 s")
    print_table(["", "time", "memory"], rows)
    print("Attributing every byte, against only reading the same program:")
    print(f"{upstream / costs['etlens'].seconds:.1f}x upstream")


if __name__ == "__main__":
    main()
