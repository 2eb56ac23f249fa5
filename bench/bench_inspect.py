"""Measures `etlens inspect` and `etlens.Inspector` beside upstream's, on the same files."""

import argparse
import json
import os
from pathlib import Path

from arguments import repeat_count, require_build
from artifacts import MODELS, delegated, exported, traced, traced_with_values
from harness import (
    ETLENS,
    Command,
    Cost,
    best_of,
    format_bytes,
    format_seconds,
    output_of,
    print_table,
    progress,
)
from self_timed import SelfTimed, best_of_script

RUNS_BY_MODEL = {"small_transformer": 1000, "smollm2_135m": 3}
SCALING_MODEL = "small_transformer"
FORMATS = ("json", "table")
ETLENS_REPEATS = 10
PYTHON_REPEATS = 3


def inspect_command(trace: Path, record: Path, output_format: str) -> Command:
    return [ETLENS, "inspect", trace, record, "--format", output_format]


def measure_upstream(trace: Path, record: Path, repeats: int) -> SelfTimed:
    return best_of_script(repeats, "upstream_inspector.py", trace, record)


def measure_python(trace: Path, record: Path, expected_events: int) -> Cost:
    ours = best_of_script(PYTHON_REPEATS, "our_inspector.py", trace, record)
    if ours.count != expected_events:
        raise SystemExit(f"{trace}: {ours.count:,} events, upstream {expected_events:,}")
    return ours.cost


def check_event_count(trace: Path, record: Path, expected: int) -> None:
    """A speed-up means nothing unless both tools read the whole trace."""
    text, _ = output_of(inspect_command(trace, record, "json"))
    blocks = json.loads(text)["blocks"]
    found = sum(len(event["raw"] or []) for block in blocks for event in block["events"])
    if found != expected:
        raise SystemExit(f"{trace}: etlens reports {found:,} events, upstream {expected:,}")


def compare_with_upstream(name: str, runs: int, upstream_repeats: int) -> float:
    """Prints one model's table, and returns the lowest of its speed-ups."""
    model = exported(name)
    trace = traced(model, runs)
    progress(f"measuring {name}")
    upstream = measure_upstream(trace, model.record, upstream_repeats)
    check_event_count(trace, model.record, upstream.count)

    seconds, peak = upstream.cost.seconds, upstream.cost.peak_bytes
    rows = [
        ["upstream", format_seconds(seconds), format_bytes(peak), "", "", ""],
        ["  net of imports", "", format_bytes(upstream.net_bytes), "", "", ""],
    ]
    costs = {
        each: best_of(ETLENS_REPEATS, inspect_command(trace, model.record, each))
        for each in FORMATS
    }
    costs["data frame"] = measure_python(trace, model.record, upstream.count)
    speedups = []
    for output_format, ours in costs.items():
        speedups.append(seconds / ours.seconds)
        rows.append(
            [
                f"etlens, {output_format}",
                format_seconds(ours.seconds),
                format_bytes(ours.peak_bytes),
                f"{speedups[-1]:.0f}x",
                f"{ours.peak_bytes / peak:.1%}",
                f"{ours.peak_bytes / upstream.net_bytes:.1%}",
            ]
        )
    print(
        f"{name}: {runs:,} runs, {upstream.count:,} events, "
        f"trace {format_bytes(trace.stat().st_size)}, "
        f"record {format_bytes(model.record.stat().st_size)}"
    )
    print_table(["", "time", "peak memory", "speed-up", "of whole", "of net"], rows)
    return min(speedups)


def report_scaling() -> None:
    model = exported(SCALING_MODEL)
    runs = RUNS_BY_MODEL[SCALING_MODEL]
    traces = [traced(model, runs), traced(model, 10 * runs)]
    rows = []
    for output_format in FORMATS:
        short, long = (
            best_of(ETLENS_REPEATS, inspect_command(trace, model.record, output_format)).seconds
            for trace in traces
        )
        times = [format_seconds(short), format_seconds(long)]
        rows.append([f"etlens, {output_format}", *times, f"{long / short:.1f}x"])
    print(f"{SCALING_MODEL}: ten times the events should take at most 12 times as long")
    print_table(["", f"{runs:,} runs", f"{10 * runs:,} runs", "growth"], rows)


def mapped_shares(*files: Path) -> tuple[float, float]:
    """Of the time in XNNPACK's events: what gets a layer, and what gets one beyond doubt."""
    text, _ = output_of([ETLENS, "inspect", *files, "--format", "json"])
    events = [
        event
        for block in json.loads(text)["blocks"]
        for event in block["events"]
        if event["delegate_debug_identifier"] is not None and event["raw"]
    ]
    # The root module's name is empty.
    mapped = [e for e in events if e["module"] is not None and e["source"] and e["op_types"]]
    certain = [event for event in mapped if event["mapping"] != "uncertain"]
    total = sum(event["avg"] for event in events)
    return sum(e["avg"] for e in mapped) / total, sum(e["avg"] for e in certain) / total


def report_xnnpack_mapping() -> None:
    rows = []
    for name in MODELS:
        model = exported(name)
        program, record = delegated(model), model.delegated_record
        trace = traced_with_values(model, program, record)
        shares = *mapped_shares(trace, record, program), *mapped_shares(trace, record)
        rows.append([name, *(f"{share:.1%}" for share in shares)])
    print("The time in XNNPACK's events that gets a module, a source and op_types (at least 95%)")
    print_table(["", "with the program", "and certain", "without it", "and certain"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream-repeats", type=repeat_count, default=2, metavar="N")
    parser.add_argument(
        "--only-xnnpack", action="store_true", help="only map XNNPACK's events to layers"
    )
    options = parser.parse_args()
    repeats = options.upstream_repeats
    require_build()
    os.environ.setdefault("PYTHONPATH", str(ETLENS.parent / "python"))

    report_xnnpack_mapping()
    if options.only_xnnpack:
        return
    speedups = [compare_with_upstream(name, runs, repeats) for name, runs in RUNS_BY_MODEL.items()]
    report_scaling()
    print("Lowest speed-up over the models and formats:")
    print(f"{min(speedups):.0f}x upstream")


if __name__ == "__main__":
    main()
