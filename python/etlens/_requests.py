"""Turns arguments that several commands share into the fields of their requests."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias, TypedDict

from etlens import _native
from etlens._sources import FileSource, PathLike, file_source, gather, without_kind
from etlens._values import native_value
from etlens.bundles import TestCase

DebugBuffers: TypeAlias = PathLike | bytes | Sequence[PathLike | bytes]
CallInputs: TypeAlias = PathLike | Sequence[Any] | TestCase
"""A folder of input_<i>.npy, a flat list of inputs, or those with their expected outputs."""
Unit: TypeAlias = Literal["ns", "us", "ms", "s", "cycles"]


class TracedFiles(TypedDict):
    files: list[FileSource]
    values: list[FileSource]
    inputs: list[_native.Call]


class OnDevice(TypedDict):
    on: str | None
    runner: str | None


def on_device(on: str | None, runner: PathLike | None) -> OnDevice:
    return {"on": on, "runner": None if runner is None else os.fspath(runner)}


def traced_files(
    files: Iterable[Any], values: DebugBuffers, inputs: Iterable[CallInputs] = ()
) -> TracedFiles:
    sources, buffers = gather(files)
    named = [values] if isinstance(values, str | os.PathLike | bytes) else values
    buffers += [file_source(item, "run.bin") for item in named]
    return {"files": sources, "values": buffers, "inputs": unnamed_calls(inputs)}


def program_files(files: Iterable[Any]) -> list[FileSource]:
    return without_kind("etdump", gather(files)[0])


def unnamed_calls(inputs: Iterable[CallInputs]) -> list[_native.Call]:
    items = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return named_calls(("", item) for item in items)


def named_calls(call: Iterable[tuple[str, CallInputs]]) -> list[_native.Call]:
    pairs = list(call)
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise _native.Error('`call` takes a pair for each call, as in [("encode", [x, y])].')
    return [native_call(f"input set {number}", *pair) for number, pair in enumerate(pairs)]


def native_call(name: str, method: str, item: CallInputs) -> _native.Call:
    if isinstance(item, str | os.PathLike):
        folder = os.fspath(item)
        return _native.Call(name=name, method=method, folder=folder, inputs=[], expected=[])
    if not isinstance(item, list | tuple | TestCase):
        raise _native.Error("`inputs` takes a list of inputs for each call, as in [[x, y]].")
    case = item if isinstance(item, TestCase) else TestCase(item, [])
    method = method or case.method or ""
    inputs, expected = ([*map(native_value, each)] for each in (case.inputs, case.expected))
    return _native.Call(name=name, method=method, folder="", inputs=inputs, expected=expected)
