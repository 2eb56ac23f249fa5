"""The ExecuTorch developer loop: compile, run, trace, inspect, compare and view.

    program = etlens.compile(torch.export.export(model, (image,)), trace=True)
    scores = program(image)
    etlens.report(program).save("report.html")

Nothing here imports torch unless it is given torch's objects.
"""

from etlens._native import Error, InternalError
from etlens._native import version as __version__
from etlens.analyses import compare, diff, doctor, operators, plan, show, size, verify
from etlens.bundles import TestCase, TestResult
from etlens.compiler import BudgetError, compile
from etlens.event_tables import events, write_events
from etlens.inspector import (
    Event,
    EventBlock,
    InconsistentRunsError,
    Inspector,
    PerfData,
    TimeScale,
    compare_results,
)
from etlens.llm import compile_llm, generate, text_samples
from etlens.profiling import inspect
from etlens.program import Method, Program, load
from etlens.reports import Report, export, report
from etlens.results import (
    Comparison,
    Compilation,
    Description,
    Diagnosis,
    Diff,
    Generation,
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
    "Generation",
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
    "compile_llm",
    "diff",
    "doctor",
    "events",
    "export",
    "generate",
    "inspect",
    "load",
    "operators",
    "plan",
    "report",
    "run",
    "show",
    "size",
    "text_samples",
    "verify",
    "view",
    "visualize",
    "write_events",
]
