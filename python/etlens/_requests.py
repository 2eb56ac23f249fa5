"""Gathers files, debug buffers and calls' inputs, as `compare` and the reports take them."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from etlens import _native
from etlens._sources import PathLike, file_source, gather, without_kind
from etlens._values import native_value
from etlens.bundles import TestCase

DebugBuffers: TypeAlias = PathLike | bytes | Sequence[PathLike | bytes]
CallInputs: TypeAlias = PathLike | Sequence[Any] | TestCase
"""A folder of input_<i>.npy, a flat list of inputs, or those with their expected outputs."""


def request_for(
    files: Iterable[Any],
    values: DebugBuffers,
    inputs: Iterable[CallInputs],
    needs_values: bool = False,
    call: Iterable[tuple[str, CallInputs]] = (),
) -> _native.Request:
    sources, buffers = gather(files)
    named = [values] if isinstance(values, str | os.PathLike | bytes) else values
    buffers += [file_source(item, "run.bin") for item in named]
    if needs_values and not buffers:
        sources = without_kind("etdump", sources)  # The program is then run anew.
    unnamed = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    calls = list(call)
    if unnamed and calls:
        raise _native.Error("`inputs` cannot be mixed with `call`.")
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in calls):
        raise _native.Error('`call` takes a pair for each call, as in [("encode", [x, y])].')
    calls += [("", item) for item in unnamed]
    return _native.request(sources, buffers, [_native_call(*pair) for pair in calls])


def _native_call(method: str, item: CallInputs) -> tuple[str, str, list[Any], list[Any]]:
    if isinstance(item, str | os.PathLike):
        return method, os.fspath(item), [], []
    if not isinstance(item, list | tuple | TestCase):
        raise _native.Error("`inputs` takes a list of inputs for each call, as in [[x, y]].")
    case = item if isinstance(item, TestCase) else TestCase(item, [])
    return method, "", [*map(native_value, case.inputs)], [*map(native_value, case.expected)]
