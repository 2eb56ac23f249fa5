"""Counts PyTorch's operator samples that are right on stock, from etlens and from upstream."""

import argparse
import json
import subprocess
import sys
import textwrap
from collections import Counter

from arguments import require_build
from harness import BENCH, CACHE, print_table, progress

CENSUS = BENCH.parent / "tests" / "support" / "operator_census.py"
OUTCOMES = ("right", "wrong", "refused")

Row = dict[str, str]


def census(exporter: str, operators: list[str]) -> list[Row]:
    progress(f"compiling with {exporter}; the first run takes some minutes")
    command = [sys.executable, str(CENSUS), str(CACHE / "coverage"), exporter, *operators]
    lines = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in lines.splitlines() if line.startswith("{")]


def share_right(rows: list[Row]) -> float:
    return sum(row["outcome"] == "right" for row in rows) / len(rows)


def cells(rows: list[Row]) -> list[str]:
    counts = Counter(row["outcome"] for row in rows)
    return [*(f"{counts[outcome]:,}" for outcome in OUTCOMES), f"{share_right(rows):.1%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help="as in fft.rfft")
    operators = parser.parse_args().operators
    require_build()

    ours, theirs = census("etlens", operators), census("upstream", operators)
    refused = sorted({row["operator"] for row in ours if row["outcome"] == "refused"})
    print(textwrap.fill("etlens refuses samples of: " + ", ".join(refused), 100), end="\n\n")
    for row in ours:
        if row["outcome"] == "wrong":
            print(f"Wrong: {row['sample']}\n  {row['reason']}")
    print_table(
        ["exporter", "right", "wrong or failing", "refused", "share right"],
        [["etlens", *cells(ours)], ["upstream", *cells(theirs)]],
    )
    print(f"{share_right(ours):.1%} of {len(ours):,} samples are right on stock,")
    print(f"{share_right(ours) / share_right(theirs):.2f}x upstream's share")


if __name__ == "__main__":
    main()
