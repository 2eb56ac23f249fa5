"""Measures `etlens inspect --group-by` on a device lab's traces, beside upstream's Inspector.

The target is 1,000 traces of 20,000 events in under 10 CPU seconds and 300 MB. The larger the
model, the fewer calls make those events, and the more layers there are to join and to keep.
"""

import argparse
import json
import math
import os
import tempfile
from pathlib import Path

import synthetic
from arguments import repeat_count, require_build
from harness import (
    ETLENS,
    Command,
    Cost,
    format_bytes,
    format_seconds,
    least,
    measure,
    output_of,
    print_table,
    progress,
)
from self_timed import best_of_script

OPERATORS = (100, 1000, 5000)
TRACES = 1000
EVENTS = 20_000
DEVICES = 10
RECORDED = 30  # The others are hard links to these, which saves over a gigabyte.


def events_in(trace: Path) -> int:
    text, _ = output_of([ETLENS, "inspect", trace, "--format", "json"])
    blocks = json.loads(text)["blocks"]
    return sum(len(event["raw"]) for block in blocks for event in block["events"])


def record_traces(folder: Path, operators: int) -> list[Path]:
    """Each has at least EVENTS events."""
    graph, program = folder / "model.pt2", folder / "model.pte"
    synthetic.transformer(graph, operators)
    measure([ETLENS, "compile", graph, "-o", program, "--record", folder / "model.etrecord"])
    traces = [folder / f"{index}.etdp" for index in range(RECORDED)]
    run: Command = [ETLENS, "run", program, "--mode", "plain"]
    measure([*run, "--trace", traces[0]])
    calls = math.ceil(EVENTS / events_in(traces[0]))
    while True:
        repeat = ["--repeat", str(calls - 1)] if calls > 1 else []
        measure([*run, *repeat, "--trace", traces[0]])
        if events_in(traces[0]) >= EVENTS:
            break
        calls += 1
    for trace in traces[1:]:
        measure([*run, *repeat, "--trace", trace])
    return traces


def lay_out_lab(lab: Path, recorded: list[Path], count: int) -> Path:
    for index in range(count):
        folder = lab / f"device={index % DEVICES}"
        folder.mkdir(parents=True, exist_ok=True)
        os.link(recorded[index // DEVICES % RECORDED], folder / f"{index}.etdp")
    return lab


def measure_lab(lab: Path, record: Path, count: int, repeats: int) -> Cost:
    command: Command = [ETLENS, "inspect", lab, record, record.with_suffix(".pte")]
    runs = [output_of([*command, "--group-by", "device"], cpu_time=True) for _ in range(repeats)]
    if f"Read {count:,} traces." not in runs[0][0]:
        raise SystemExit(f"{lab}: not all {count:,} traces were read")
    return least([cost for _, cost in runs])


def measure_model(operators: int, repeats: int) -> tuple[list[str], float]:
    """A row of the table, and the speed-up."""
    progress(f"measuring {operators:,} operators")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        recorded, record = record_traces(folder, operators), folder / "model.etrecord"
        fewer, ours = (
            measure_lab(lay_out_lab(folder / str(count), recorded, count), record, count, repeats)
            for count in (TRACES // 4, TRACES)
        )
        upstream = best_of_script(1, "upstream_inspector.py", recorded[0], record).cost.seconds
        speedup = upstream / (ours.seconds / TRACES)
        row = [
            f"{operators:,} operators",
            f"{events_in(recorded[0]):,}",
            format_seconds(ours.seconds),
            format_bytes(ours.peak_bytes),
            format_bytes(fewer.peak_bytes),
            format_seconds(upstream),
            f"{speedup:,.0f}x",
        ]
    return row, speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=repeat_count, default=2, metavar="N")
    repeats = parser.parse_args().repeats
    require_build()
    results = [measure_model(operators, repeats) for operators in OPERATORS]
    print(
        f"{TRACES:,} traces from {DEVICES} devices: under 10 CPU seconds and 300 MB is the target"
    )
    titles = ["", "events each", "CPU time", "peak memory", f"with {TRACES // 4} traces"]
    print_table([*titles, "upstream, one trace", "speed-up"], [row for row, _ in results])
    print("Lowest speed-up for each trace:")
    print(f"{min(speedup for _, speedup in results):,.0f}x upstream")


if __name__ == "__main__":
    main()
