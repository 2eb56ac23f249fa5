"""Stands in for `executorch.devtools.inspector`. docs/from-upstream.md lists the differences."""

from etlens.inspector._events import Event, EventBlock, PerfData, TimeScale
from etlens.inspector._inspector import InconsistentRunsError, Inspector
from etlens.inspector._metrics import compare_results

__all__ = [
    "Event",
    "EventBlock",
    "InconsistentRunsError",
    "Inspector",
    "PerfData",
    "TimeScale",
    "compare_results",
]
