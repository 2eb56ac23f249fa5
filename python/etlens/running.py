"""The commands `run` and `bundle`. To call a program as you would the model, see `load`."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import Any

from etlens import _native
from etlens._requests import CallInputs, named_calls, on_device, program_files, unnamed_calls
from etlens._sources import PathLike, path_text, without_kind
from etlens._values import native_value
from etlens.program import Mode
from etlens.results import Run, parse_result


def run(
    *files: Any,
    method: str | None = None,
    input: Sequence[Any] = (),
    inputs: Iterable[CallInputs] = (),
    call: Iterable[tuple[str, CallInputs]] = (),
    seed: int | None = None,
    output_dir: PathLike | None = None,
    repeat: int = 0,
    trace: PathLike | None = None,
    values: PathLike | None = None,
    threads: int | None = None,
    mode: Mode = "tuned",
    max_steps: int | None = None,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    on: str | None = None,
    runner: PathLike | None = None,
) -> Run:
    """Runs and times a program from fresh state, or runs a bundle's test cases.

    Args:
        files: A .pte, a .bpte or an export, and perhaps its .ptd files and its record.
        input: The inputs of one call: arrays, numbers, nested lists, or paths of .npy files.
        inputs, call: Several calls, as for `compare`.
        seed: For the random inputs that are used when none are given.
        output_dir: Where to write <call>/output_<i>.npy.
        repeat: After a warm-up, times the calls so many more times.
        trace, values: Where to write an ETDump, and the debug buffer of every result.
        threads, mode, max_steps: As for `load`.
        rtol, atol: For test cases.
        on: Runs it on ExecuTorch's own runtime: "executorch" for this machine, "ssh://HOST", "adb"
            or "adb:SERIAL".
        runner: etlens's runner or executor_runner, in place of the executorch package there.
    """
    if not isinstance(input, list | tuple):
        raise _native.Error("`input` takes a list of the call's inputs, as in [x, y].")
    request = _native.RunRequest(
        files=program_files(files),
        method=method,
        input=[*map(_argument, input)],
        inputs=unnamed_calls(inputs),
        call=named_calls(call),
        seed=seed,
        output_dir=path_text(output_dir),
        repeat=repeat,
        trace=path_text(trace),
        values=path_text(values),
        threads=threads,
        mode=mode,
        max_steps=max_steps,
        rtol=rtol,
        atol=atol,
        **on_device(on, runner),
    )
    printed = _native.run(request)
    return parse_result(Run, printed, outputs=printed.outputs())


def bundle(
    *files: Any,
    output: PathLike,
    inputs: Iterable[CallInputs] = (),
    call: Iterable[tuple[str, CallInputs]] = (),
    method: str | None = None,
) -> None:
    """Packs a program and test cases into the .bpte at `output`.

    Args:
        inputs: Each is a `TestCase`, or a folder of input_<i>.npy and expected_<i>.npy.
        call: In place of `inputs`, a pair for each test case: its method's name, and such an item.
    """
    request = _native.BundleRequest(
        files=without_kind("etrecord", program_files(files)),
        inputs=unnamed_calls(inputs),
        call=named_calls(call),
        method=method,
        output=path_text(output),
    )
    _native.bundle(request)


def _argument(value: Any) -> Any:
    """A number or a list goes as the command's literal, and so takes the input's dtype."""
    if isinstance(value, bool | int | float | list | tuple):
        return json.dumps(value)
    return os.fspath(value) if isinstance(value, os.PathLike) else native_value(value)
