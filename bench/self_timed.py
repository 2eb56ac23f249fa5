"""Runs the scripts that time themselves, so as to leave out their imports."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from harness import BENCH, Cost, least, output_of


@dataclass(frozen=True)
class SelfTimed:
    cost: Cost  # the time leaves out imports; the memory does not
    import_bytes: int
    count: int  # of the events or the rows that it found

    @property
    def net_bytes(self) -> int:
        return self.cost.peak_bytes - self.import_bytes


def best_of_script(repeats: int, script: str, *files: Path) -> SelfTimed:
    """The script's last line is JSON, with "seconds", "count" and perhaps "import_bytes"."""
    costs = []
    for _ in range(repeats):
        text, whole = output_of([sys.executable, BENCH / script, *files])
        report = json.loads(text.splitlines()[-1])
        costs.append(Cost(report["seconds"], whole.peak_bytes))
    return SelfTimed(least(costs), report.get("import_bytes", 0), report["count"])
