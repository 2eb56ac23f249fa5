"""The commands `verify`, `size`, `plan`, `compare`, `doctor` and `diff`.

Each takes files as the command does: in any order, as paths or folders. It also takes bytes, a
`Program` with its record and its trace, an ExportedProgram, and upstream's program managers.
"""

from collections.abc import Iterable
from typing import Any, Literal

from etlens import _native
from etlens._requests import CallInputs, DebugBuffers, request_for
from etlens._sources import FileSource, PathLike, gather, path_text, without_kind
from etlens.results import Comparison, Diagnosis, Diff, Plan, Sizes, Verification, parse_result


def verify(*files: Any, method: str | None = None) -> Verification:
    """Finds what would make a program fail to load, or overwrite a value that it still needs."""
    return parse_result(Verification, _native.verify(_program_files(files), method or ""))


def size(
    *files: Any,
    by: Literal["kind", "module", "tensor", "method"] = "kind",
    top: int | None = None,
    method: str | None = None,
) -> Sizes:
    """Says where every byte of a program and its .ptd files goes.

    Args:
        top: All but so many of the largest parts become one.
        method: What belongs to other methods alone becomes one part.
    """
    return parse_result(Sizes, _native.size(_program_files(files), by, top or 0, method or ""))


def plan(
    *files: Any,
    output: PathLike | None = None,
    capacity: int | None = None,
    time_limit: float | None = None,
) -> Plan:
    """Plans a program's memory anew, and says what fills each arena.

    Args:
        output: Where to write the program with its new plan.
        capacity: The search stops at the first plan of so many bytes, and fails if there is none.
        time_limit: For the search, in seconds.
    """
    printed = _native.plan(_program_files(files), path_text(output), capacity, time_limit)
    return parse_result(Plan, printed)


def compare(
    *files: Any,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    call: Iterable[tuple[str, CallInputs]] = (),
    method: str | None = None,
    run: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    reduce: PathLike | None = None,
) -> Comparison:
    """Names the first operator that goes wrong.

    Args:
        files: A record, with a trace that has values or with a program; or two such traces, the
            reference first. An ExportedProgram or a .pt2 serves as the reference.
        values: The debug buffer of each trace, unless it lies beside it as <trace stem>.bin.
        inputs: What the calls ran on, or are to run on; an item for each call.
        call: In place of `inputs`, a pair for each call: its method's name, and such an item.
        run: The call to show, instead of the first that diverges.
        rtol, atol: In place of the tolerance that follows from each operator.
        reduce: Where to write the first bad operator and its inputs, as a .bpte.
    """
    request = request_for(files, values, inputs, needs_values=True, call=call)
    printed = _native.compare(request, method or "", run, rtol, atol, path_text(reduce))
    return parse_result(Comparison, printed)


def doctor(*files: Any, values: DebugBuffers = (), method: str | None = None) -> Diagnosis:
    """Says what to fix, the worst first. Any of a program, a record and a trace is enough."""
    overview = _native.overview(request_for(files, values, ()), method or "", "", "")
    return parse_result(Diagnosis, overview.diagnosis())


def diff(
    old: Any,
    new: Any,
    *,
    max_size: int | str | None = None,
    max_arena: int | str | None = None,
    max_latency: str | None = None,
    method: str | None = None,
    noise: float | None = None,
) -> Diff:
    """Says what changed between two builds, and whether the new one keeps to its budgets.

    Args:
        old, new: Each is a file, a folder or a `Program`, or a list of the files of one build.
        max_size, max_arena: A limit such as 4096 or "12MB", or a growth such as "+5%".
        max_latency: A limit such as "20ms", or a growth such as "+5%" or "+1ms".
        noise: By how many percent the machine's speed may differ between the traces. The
            default is 0.
    """
    size, arena, latency = (
        None if budget is None else str(budget) for budget in (max_size, max_arena, max_latency)
    )
    printed, markdown = _native.diff(
        _build_files(old), _build_files(new), method or "", noise, size, arena, latency
    )
    return parse_result(Diff, printed, markdown=markdown)


def _build_files(build: Any) -> list[FileSource]:
    return gather(build if isinstance(build, list | tuple) else [build])[0]


def _program_files(files: Iterable[Any]) -> list[FileSource]:
    return without_kind("etdump", gather(files)[0])
