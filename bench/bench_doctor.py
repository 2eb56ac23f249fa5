"""Confirms the doctor's top finding on each model: applies its remedy, and times upstream again."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import geometric_mean

from artifacts import MODELS, Exported, delegated, exported, traced
from harness import ETLENS, format_seconds, measure, output_of, print_table, progress
from running import time_upstream

TRACED_RUNS = 2
# A remedy counts as confirmed if it saves this much of the share that the finding gives.
LEAST_PART_SAVED = 0.5


def with_remedy(model: Exported, advice: str, folder: Path) -> tuple[str, Path]:
    if advice.startswith("Delegate it"):
        return "delegate", delegated(model)
    if "`etlens compile`" in advice:
        measure([ETLENS, "compile", model.graph, "-o", folder / "model.pte"])
        return "etlens compile", folder / "model.pte"
    raise SystemExit(f"{model.folder.name}: this cannot be applied by a script: {advice}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", metavar="MODEL", default=MODELS)
    rows, speedups, unconfirmed = [], [], []
    for name in parser.parse_args().models:
        model = exported(name)
        files = model.program, model.record, traced(model, TRACED_RUNS)
        progress(f"measuring {name}")
        text, cost = output_of([ETLENS, "doctor", *files, "--format", "json"])
        top = json.loads(text)["findings"][0]
        with tempfile.TemporaryDirectory() as folder:
            remedy, cured = with_remedy(model, top["advice"], Path(folder))
            before = time_upstream(model, model.program, 1)
            after = time_upstream(model, cured, 3)
        if 1 - after / before < LEAST_PART_SAVED * top["share"]:
            unconfirmed.append(name)
        speedups.append(before / after)
        times = map(format_seconds, (before, after, cost.seconds))
        rows.append([name, top["kind"], top["op"], f"{top['share']:.1%}", remedy, *times])
    header = ["", "top finding", "operator", "share", "remedy", "before", "after", "doctor's time"]
    print_table(header, rows)
    if unconfirmed:
        raise SystemExit(f"The remedy saved too little on {', '.join(unconfirmed)}")
    print("Upstream's runtime with each remedy, against without it, in the geometric mean:")
    print(f"{geometric_mean(speedups):.1f}x upstream")


if __name__ == "__main__":
    main()
