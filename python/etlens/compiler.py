"""Compiles exports for ExecuTorch's stock runtime."""

from collections.abc import Mapping
from typing import Any

from etlens import _native
from etlens._sources import PathLike, file_source, file_written_by, is_exported_program
from etlens.program import Mode, Program


def compile(
    source: PathLike | Mapping[str, Any] | Any,
    *,
    method: str | None = None,
    optimize: bool = True,
    separate_state: bool = False,
    no_guards: bool = False,
    trace: bool = False,
    values: bool = False,
    mode: Mode = "tuned",
    threads: int | None = None,
) -> Program:
    """Compiles and loads a model. `Program.save` writes the .pte and its ETRecord.

    Args:
        source: An ExportedProgram or an EdgeProgramManager; the path or the bytes of a .pt2 or an
            ETRecord; or a dict of those, by the names of their methods.
        method: What to call a lone method, instead of "forward".
        optimize: False keeps the graph as it was exported.
        separate_state: True gives each method its own buffers. By default, buffers of the same
            name, type and initial value are one, as in PyTorch.
        no_guards: True leaves out the checks of inputs against the export's size rules.
        trace, values, mode, threads: As for `load`.
    """
    named: Mapping[str, Any] = source if isinstance(source, Mapping) else {method or "": source}
    sources = [(name, file_source(item, "model.pt2")) for name, item in named.items()]
    compiled = _native.compile(sources, optimize, separate_state, not no_guards)
    return Program(
        [compiled.program()],
        trace=trace,
        values=values,
        mode=mode,
        threads=threads,
        make_record=lambda: file_written_by("model.etrecord", compiled.write_record),
        output_specs={
            name or "forward": item.call_spec.out_spec
            for name, item in named.items()
            if is_exported_program(item)
        },
    )
