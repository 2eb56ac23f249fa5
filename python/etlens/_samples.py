"""Turns the `calibrate` argument of `compile` into the calls of its request."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from etlens import _native
from etlens._requests import native_call
from etlens._sources import PathLike
from etlens._values import is_torch_tensor, native_value
from etlens.bundles import TestCase
from etlens.program import FLAT_CALL_HINT, Program

Samples: TypeAlias = PathLike | Iterable[Any]
"""A folder of call folders; or items that are each such a folder, or the inputs of one call."""


def calibration_calls(
    calibrate: Samples | Mapping[str, Samples], scratch: str, float_program: Callable[[], Program]
) -> Iterator[_native.Call]:
    """What an iterator yields is saved below `scratch`, as it may be large or reuse its arrays.

    `float_program` is asked for only if inputs come in containers, which it knows how to flatten.
    """
    by_method = calibrate if isinstance(calibrate, Mapping) else {"": calibrate}
    for method, given in by_method.items():
        samples = [given] if isinstance(given, str | os.PathLike) else given
        if not isinstance(samples, Iterable) and not hasattr(samples, "__getitem__"):
            raise _native.Error("`calibrate` takes a folder, or inputs as in [(x, y), (z, w)].")
        folder = Path(tempfile.mkdtemp(prefix="samples-", dir=scratch))
        for number, sample in enumerate(samples):
            name = f"sample {number}" + (f" of {method}" if method else "")
            if not isinstance(sample, str | os.PathLike | TestCase):
                sample = _flat_inputs(sample, name, method, float_program)
                if not isinstance(samples, Sequence):
                    sample = _saved(sample, folder / str(number))
            yield native_call(name, method, sample)


def _is_leaf(value: object) -> bool:
    kinds = np.ndarray | np.generic | int | float | str | None
    return isinstance(value, kinds) or is_torch_tensor(value)


def _flat_inputs(
    sample: Any, name: str, method: str, float_program: Callable[[], Program]
) -> list[Any]:
    args, kwargs = sample if isinstance(sample, list | tuple) else [sample], {}
    if isinstance(sample, Mapping):
        args, kwargs = [], dict(sample)
    if not kwargs and all(map(_is_leaf, args)):
        return list(args)
    called = float_program().method(method or None)
    try:
        return called._native_inputs(called._flatten(args, kwargs))
    except _native.Error as error:
        cause = str(error).removesuffix(FLAT_CALL_HINT)
        remedy = "Give a tuple of the arguments, or a dict if the export took all by keyword."
        raise _native.Error(f"{name}: {cause} {remedy}") from None


def _saved(inputs: list[Any], folder: Path) -> Path | list[Any]:
    """A call that files cannot hold stays as it is."""
    if any(isinstance(value, str | None) for value in inputs):
        return inputs
    folder.mkdir()
    for index, value in enumerate(map(native_value, inputs)):
        is_bfloat16 = is_torch_tensor(value) and str(value.dtype) == "torch.bfloat16"
        np.save(folder / f"input_{index}.npy", value.float() if is_bfloat16 else value)
    return folder
