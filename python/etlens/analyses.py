"""The commands that analyse or describe files.

Each takes files as the command does: in any order, as paths or folders. It also takes bytes, a
`Program` with its record and its trace, an ExportedProgram, and upstream's program managers.
"""

import json
from collections.abc import Iterable
from typing import Any, Literal

from etlens import _native
from etlens._requests import (
    CallInputs,
    DebugBuffers,
    Unit,
    named_calls,
    on_device,
    program_files,
    traced_files,
    unnamed_calls,
)
from etlens._sources import FileSource, PathLike, gather, path_text, without_kind
from etlens.results import (
    Comparison,
    Description,
    Diagnosis,
    Diff,
    Operator,
    Plan,
    Sizes,
    Verification,
    parse_result,
)


def verify(*files: Any, method: str | None = None) -> Verification:
    """Finds what would make a program fail to load, or overwrite a value that it still needs."""
    request = _native.VerifyRequest(files=program_files(files), method=method)
    return parse_result(Verification, _native.verify(request))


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
    request = _native.SizeRequest(files=program_files(files), by=by, top=top, method=method)
    return parse_result(Sizes, _native.size(request))


def plan(
    *files: Any,
    output: PathLike | None = None,
    capacity: int | None = None,
    time_limit: float | None = None,
    alignment: int | None = None,
    method: str | None = None,
) -> Plan:
    """Plans a program's memory anew, and says what fills each arena.

    Args:
        files: A program and perhaps its record, or a CSV of buffers.
        output: Where to write the program or the CSV with its new plan.
        capacity: The search stops at the first plan of so many bytes, and fails if there is none.
        time_limit: For the search, in seconds.
        alignment: Of a program's tensors, instead of the file's own.
        method: Reports only this method.
    """
    request = _native.PlanRequest(
        files=program_files(files),
        output=path_text(output),
        capacity=capacity,
        time_limit=time_limit,
        alignment=alignment,
        method=method,
    )
    return parse_result(Plan, _native.plan(request))


def compare(
    *files: Any,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    call: Iterable[tuple[str, CallInputs]] = (),
    method: str | None = None,
    run: int | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    kernels: Literal["plain", "tuned"] | None = None,
    reduce: PathLike | None = None,
    min_snr: float | None = None,
    min_same_top: float | None = None,
    tokens: Iterable[int] = (),
    on: str | None = None,
    runner: PathLike | None = None,
    threads: int | None = None,
) -> Comparison:
    """Names the first operator that goes wrong, and ranks the layers of a quantized model.

    Args:
        files: A record, with a trace that has values or with a program; or two such traces or
            programs, the reference first. An ExportedProgram or a .pt2 serves as the reference.
        values: The debug buffer of each trace, unless it lies beside it as <trace stem>.bin.
        inputs: What the calls ran on, or are to run on; an item for each call, or a folder of them.
        call: In place of `inputs`, a pair for each call: its method's name, and such an item.
        run: The call to show, instead of the first that diverges.
        rtol, atol: In place of the tolerance that follows from each operator.
        kernels: Which compute the reference; by default not those that made the run.
        reduce: Where to write the first bad operator and its inputs, as a .bpte.
        min_snr, min_same_top: A budget, in dB and as a share from 0 to 1. The outputs alone then
            decide `passed`, and a program needs no record.
        tokens: A text for a language model, whose predictions are then judged at each position.
        on, runner, threads: As for `run`. The programs then run there.
    """
    is_on_device = on is not None or runner is not None
    found = traced_files(program_files(files) if is_on_device else files, values, inputs)
    if not found["values"]:
        found["files"] = without_kind("etdump", found["files"])  # The program is then run anew.
    request = _native.CompareRequest(
        **found,
        call=named_calls(call),
        method=method,
        run=run,
        rtol=rtol,
        atol=atol,
        kernels=kernels,
        reduce=path_text(reduce),
        min_snr=min_snr,
        min_same_top=min_same_top,
        tokens=[int(token) for token in tokens],
        **on_device(on, runner),
        threads=threads,
    )
    return parse_result(Comparison, _native.compare(request))


def doctor(
    *files: Any,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    method: str | None = None,
    source_unit: Unit | None = None,
) -> Diagnosis:
    """Says what to fix, the worst first. It takes what `report` does."""
    found = traced_files(files, values, inputs)
    request = _native.OverviewRequest(**found, method=method, source_unit=source_unit)
    return parse_result(Diagnosis, _native.doctor(request))


def diff(
    old: Any,
    new: Any,
    *,
    max_size: int | str | None = None,
    max_arena: int | str | None = None,
    max_latency: str | None = None,
    method: str | None = None,
    noise: float | None = None,
    source_unit: Unit | None = None,
    on: str | None = None,
    runner: PathLike | None = None,
    threads: int | None = None,
    inputs: Iterable[CallInputs] = (),
    call: Iterable[tuple[str, CallInputs]] = (),
) -> Diff:
    """Says what changed between two builds, and whether the new one keeps to its budgets.

    Args:
        old, new: Each is a file, a folder or a `Program`, or a list of the files of one build.
        max_size, max_arena: A limit such as 4096 or "12MB", or a growth such as "+5%".
        max_latency: A limit such as "20ms", or a growth such as "+5%" or "+1ms".
        noise: By how many percent the machine's speed may differ between the traces. The
            default is 0.
        source_unit: What the device's clock counts.
        on, runner, threads: As for `run`. Both builds are then timed there, in turns.
        inputs, call: The call to time for each method, as for `compare`. By default it is random.
    """
    size, arena, latency = (
        None if budget is None else str(budget) for budget in (max_size, max_arena, max_latency)
    )
    is_on_device = on is not None or runner is not None
    request = _native.DiffRequest(
        old_files=_build_files(old, is_on_device),
        new_files=_build_files(new, is_on_device),
        **on_device(on, runner),
        threads=threads,
        inputs=unnamed_calls(inputs),
        call=named_calls(call),
        method=method,
        source_unit=source_unit,
        noise_percent=noise,
        max_size=size,
        max_arena=arena,
        max_latency=latency,
    )
    printed = _native.diff(request)
    return parse_result(Diff, printed, markdown=printed.markdown)


def show(
    *files: Any, memory: bool = False, instruction: int | None = None, method: str | None = None
) -> Description:
    """Describes a program, record, trace, bundle, export or file of weights.

    Args:
        memory: Gives each tensor's arena and offset.
        instruction: Shows just this one, in detail.
    """
    request = _native.ShowRequest(
        files=gather(files)[0], memory=memory, instruction=instruction, method=method
    )
    printed = _native.show(request)
    return parse_result(Description, printed, contents=json.loads(printed.json))


def operators() -> list[Operator]:
    """Lists the operators that etlens can run."""
    return [Operator(**each) for each in json.loads(_native.operators())["operators"]]


def _build_files(build: Any, is_on_device: bool) -> list[FileSource]:
    files = build if isinstance(build, list | tuple) else [build]
    return program_files(files) if is_on_device else gather(files)[0]
