"""The ExecuTorch developer loop: compile, run, trace, inspect, compare and view.

    program = etlens.compile(torch.export.export(model, (image,)), trace=True)
    scores = program(image)
    etlens.report(program).save("report.html")

Nothing here imports torch unless it is given torch's objects.
"""

from etlens._native import Error, InternalError
from etlens._native import version as __version__
from etlens.analyses import compare, diff, doctor, inspect, operators, plan, show, size, verify
from etlens.bundles import TestCase, TestResult
from etlens.compiler import BudgetError, compile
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
from etlens.reports import Report, export, report
from etlens.results import (
    Comparison,
    Compilation,
    Description,
    Diagnosis,
    Diff,
    Inspection,
    Operator,
    Plan,
    Run,
    Sizes,
    Verification,
)
from etlens.running import bundle, run
from etlens.visualization import View, view, visualize

Error.__module__ = InternalError.__module__ = __name__  # As tracebacks name them.

__all__ = [
    "BudgetError",
    "Comparison",
    "Compilation",
    "Description",
    "Diagnosis",
    "Diff",
    "Error",
    "Event",
    "EventBlock",
    "InconsistentRunsError",
    "Inspection",
    "Inspector",
    "InternalError",
    "Method",
    "Operator",
    "PerfData",
    "Plan",
    "Program",
    "Report",
    "Run",
    "Sizes",
    "TestCase",
    "TestResult",
    "TimeScale",
    "Verification",
    "View",
    "__version__",
    "bundle",
    "compare",
    "compare_results",
    "compile",
    "diff",
    "doctor",
    "export",
    "inspect",
    "load",
    "operators",
    "plan",
    "report",
    "run",
    "show",
    "size",
    "verify",
    "view",
    "visualize",
]
