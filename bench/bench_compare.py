"""Checks `etlens compare` for false alarms on real models, and times it beside upstream's gap."""

import argparse
import json
from collections import Counter
from pathlib import Path

from arguments import repeat_count, require_build
from artifacts import MODELS, Exported, delegated, exported, traced_with_values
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
from self_timed import best_of_script

TIMED_MODEL = "minilm_l6"
ETLENS_REPEATS = 5


def compare_command(model: Exported, trace: Path, record: Path) -> Command:
    return [ETLENS, "compare", trace, record, "--inputs", model.folder, "--format", "json"]


def sound_row(label: str, model: Exported, program: Path, record: Path) -> list[str]:
    """A false alarm is exit status 1, which ends the benchmark."""
    trace = traced_with_values(model, program, record)
    progress(f"comparing {label}")
    text, cost = output_of([*compare_command(model, trace, record), program])
    statuses = Counter(row["status"] for row in json.loads(text)["rows"])
    if not statuses["ok"]:
        raise SystemExit(f"{trace}: etlens checked no operator")
    return [
        label,
        f"{statuses['ok']:,}",
        f"{statuses.total() - statuses['ok']:,}",
        format_bytes(trace.with_suffix(".bin").stat().st_size),
        format_seconds(cost.seconds),
        format_bytes(cost.peak_bytes),
    ]


def check_no_false_alarm() -> None:
    rows = []
    for name in MODELS:
        model = exported(name)
        rows.append(sound_row(name, model, model.program, model.record))
        rows.append(sound_row(f"{name}, XNNPACK", model, delegated(model), model.delegated_record))
    print("No false alarm on these traces from upstream's runtime:")
    print_table(["", "rows ok", "other rows", "values", "time", "peak memory"], rows)


def compare_with_upstream(upstream_repeats: int) -> float:
    """Prints the table, and returns the speed-up."""
    model = exported(TIMED_MODEL)
    trace = traced_with_values(model, model.program, model.record)
    progress(f"measuring {TIMED_MODEL}")
    files = trace, trace.with_suffix(".bin"), model.record
    upstream = best_of_script(upstream_repeats, "upstream_gap.py", *files)

    command = compare_command(model, trace, model.record)
    statuses = [row["status"] for row in json.loads(output_of(command)[0])["rows"]]
    checked = statuses.count("ok")
    # A speed-up means nothing if it comes from checking less.
    if not 0 < upstream.count <= checked:
        raise SystemExit(f"etlens checked {checked:,} results, upstream {upstream.count:,}")
    ours = best_of(ETLENS_REPEATS, command)

    def row(label: str, rows: int, cost: Cost) -> list[str]:
        return [label, f"{rows:,}", format_seconds(cost.seconds), format_bytes(cost.peak_bytes)]

    print(f"{TIMED_MODEL}: upstream is its Inspector and calculate_numeric_gap, without imports")
    print_table(
        ["", "rows", "time", "peak memory"],
        [
            row("upstream", upstream.count, upstream.cost),
            ["  net of imports", "", "", format_bytes(upstream.net_bytes)],
            row("etlens", checked, ours),
        ],
    )
    return upstream.cost.seconds / ours.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream-repeats", type=repeat_count, default=3, metavar="N")
    parser.add_argument("--speed-only", action="store_true", help="skip the false-alarm check")
    options = parser.parse_args()
    require_build()

    if not options.speed_only:
        check_no_false_alarm()
    print(f"{compare_with_upstream(options.upstream_repeats):.1f}x upstream")


if __name__ == "__main__":
    main()
