"""Compiles exports for ExecuTorch's stock runtime."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias

from etlens import _native
from etlens._sources import PathLike, file_source, file_written_by, is_exported_program, path_text
from etlens.program import Mode, Program
from etlens.results import Compilation, parse_result

Target: TypeAlias = Literal["portable", "xnnpack"]


def compile(
    source: PathLike | Mapping[str, Any] | Any,
    *,
    target: Target = "portable",
    runtime_version: str | None = None,
    output: PathLike | None = None,
    record: PathLike | None = None,
    weights: PathLike | None = None,
    method: str | None = None,
    optimize: bool = True,
    separate_state: bool = False,
    no_guards: bool = False,
    dump_after: str | None = None,
    trace: bool = False,
    values: bool = False,
    mode: Mode = "tuned",
    threads: int | None = None,
    max_steps: int | None = None,
) -> Program:
    """Compiles and loads a model. `Program.save` can write the .pte and its ETRecord later.

    Args:
        source: An ExportedProgram or an EdgeProgramManager; the path or the bytes of a .pt2 or an
            ETRecord; or a dict of those, by the names of their methods.
        target: "xnnpack" delegates all that XNNPACK can take, which is far faster on a device.
            The program's `compilation` lists what stays outside, and why.
        runtime_version: The oldest ExecuTorch that must run the program, such as "1.0".
        output, record, weights: Where to write the .pte, its ETRecord, and a .ptd that then keeps
            the weights.
        method: What to call a lone method, instead of "forward".
        optimize: False keeps the graph as it was exported.
        separate_state: True gives each method its own buffers. By default, buffers of the same
            name, type and initial value are one, as in PyTorch.
        no_guards: True leaves out the checks of inputs against the export's size rules.
        dump_after: The name of a pass. The program's `dump` is then the graph after it.
        trace, values, mode, threads, max_steps: As for `load`.
    """
    named: Mapping[str, Any] = source if isinstance(source, Mapping) else {method or "": source}
    request = _native.CompileRequest(
        files=[(name, file_source(item, "model.pt2")) for name, item in named.items()],
        target=target,
        runtime_version=runtime_version,
        output=path_text(output),
        record=path_text(record),
        weights=path_text(weights),
        optimize=optimize,
        separate_state=separate_state,
        no_guards=no_guards,
        dump_after=dump_after,
    )
    compiled = _native.compile(request)
    return Program(
        [compiled.program()],
        trace=trace,
        values=values,
        mode=mode,
        threads=threads,
        max_steps=max_steps,
        compilation=parse_result(Compilation, compiled.printed()),
        make_record=lambda: file_written_by("model.etrecord", compiled.write_record),
        output_specs={
            name or "forward": item.call_spec.out_spec
            for name, item in named.items()
            if is_exported_program(item)
        },
    )
