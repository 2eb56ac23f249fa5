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
) -> _native.Request:
    sources, buffers = gather(files)
    named = [values] if isinstance(values, str | os.PathLike | bytes) else values
    buffers += [file_source(item, "run.bin") for item in named]
    if needs_values and not buffers:
        sources = without_kind("etdump", sources)  # The program is then run anew.
    folders, sets = [], []
    for item in [inputs] if isinstance(inputs, str | os.PathLike) else inputs:
        if isinstance(item, str | os.PathLike):
            folders.append(os.fspath(item))
            continue
        if not isinstance(item, list | tuple | TestCase):
            raise _native.Error("`inputs` takes a list of inputs for each call, as in [[x, y]].")
        case = item if isinstance(item, TestCase) else TestCase(item, [])
        sets.append(([*map(native_value, case.inputs)], [*map(native_value, case.expected)]))
    return _native.request(sources, buffers, folders, sets)
