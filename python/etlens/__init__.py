"""The ExecuTorch developer loop: compile, run, trace, inspect, compare and view.

    program = etlens.compile(torch.export.export(model, (image,)), trace=True)
    scores = program(image)
    etlens.report(program).save("report.html")

Nothing here imports torch unless it is given torch's objects.
"""

from etlens._native import Error
from etlens._native import version as __version__
from etlens.analyses import compare, diff, doctor, plan, size, verify
from etlens.bundles import TestCase, TestResult
from etlens.compiler import compile
from etlens.inspector import (
    Event,
    EventBlock,
    InconsistentRunsError,
    Inspector,
    PerfData,
    TimeScale,
    compare_results,
)
from etlens.program import Method, Program, load
from etlens.reports import Report, report
from etlens.results import Comparison, Diagnosis, Diff, Plan, Sizes, Verification
from etlens.visualization import View, visualize

__all__ = [
    "Comparison",
    "Diagnosis",
    "Diff",
    "Error",
    "Event",
    "EventBlock",
    "InconsistentRunsError",
    "Inspector",
    "Method",
    "PerfData",
    "Plan",
    "Program",
    "Report",
    "Sizes",
    "TestCase",
    "TestResult",
    "TimeScale",
    "Verification",
    "View",
    "__version__",
    "compare",
    "compare_results",
    "compile",
    "diff",
    "doctor",
    "load",
    "plan",
    "report",
    "size",
    "verify",
    "visualize",
]
