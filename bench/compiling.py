"""What a compile costs, beside upstream's and beside our budget."""

import zipfile
from dataclasses import dataclass

from artifacts import Exported
from harness import Cost, format_bytes, format_seconds

SPARE_BYTES = 100_000_000
COMPILATION_COLUMNS = ("etlens", "upstream", "speed-up", "peak memory", "budget")


@dataclass(frozen=True)
class Compilation:
    ours: Cost
    upstream_seconds: float
    budget_bytes: int

    @property
    def speedup(self) -> float:
        return self.upstream_seconds / self.ours.seconds

    @property
    def is_over_budget(self) -> bool:
        return self.ours.peak_bytes > self.budget_bytes

    def cells(self) -> list[str]:
        return [
            format_seconds(self.ours.seconds),
            format_seconds(self.upstream_seconds),
            f"{self.speedup:.0f}x",
            format_bytes(self.ours.peak_bytes),
            format_bytes(self.budget_bytes),
        ]


def memory_budget(model: Exported) -> int:
    with zipfile.ZipFile(model.graph) as archive:
        weight_bytes = sum(
            entry.file_size
            for entry in archive.infolist()
            if "/data/weights/" in entry.filename or "/data/constants/" in entry.filename
        )
    return 2 * weight_bytes + SPARE_BYTES
