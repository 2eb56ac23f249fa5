"""Holds a compiled program to eager PyTorch's results, on the stock runtime and on ours."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import BUILD, etlens

_TOLERANCES = {"torch.bfloat16": 2e-2, "torch.float16": 2.5e-3}
_FLOAT32_TOLERANCE = 1e-4


@dataclass
class SavedCall:
    """`folder` holds model.pt2. `exact` has the results in float64, where PyTorch gives them."""

    folder: Path
    title: str
    inputs: list
    expected: list
    exact: list | None
    dtypes: list
    is_scaled_up: bool = False


def _wrong_elements(found, expected, exact, dtype, overflows):
    """An element may stray from eager's by rounding, or by as much as eager's is itself wrong.

    With `overflows`, eager is no guide where it left the range of float16.
    """
    if expected.dtype.kind == "c":
        parts = (np.stack([x.real, x.imag], -1) for x in (found, expected, exact))
        return _wrong_elements(*parts, dtype, overflows).any(-1)
    same = (found == expected) | (found == exact)
    if expected.dtype.kind != "f":
        return ~same
    found, expected, exact = (x.astype(np.float64) for x in (found, expected, exact))
    finite = np.abs(expected[np.isfinite(expected)])
    typical = max(finite.mean() if finite.size else 0, 1e-2)
    tolerance = _TOLERANCES.get(dtype, _FLOAT32_TOLERANCE)
    if overflows:
        same |= ~(np.abs(expected) < 65504)
    with np.errstate(invalid="ignore"):
        slack = 2 * np.nan_to_num(np.abs(expected - exact), posinf=0)
        for target in (expected, exact):
            allowed = tolerance * (np.abs(target) + typical) + slack
            same |= np.isfinite(target) & (np.abs(found - target) <= allowed)
            same |= np.isnan(found) & np.isnan(target)
    return ~same


def _differences(outputs, call):
    paths = sorted(outputs.glob("output_*.npy"), key=lambda path: int(path.stem[7:]))
    if len(paths) != len(call.expected):
        yield f"{len(paths)} outputs instead of {len(call.expected)}"
        return
    for index, (found, expected) in enumerate(zip(map(np.load, paths), call.expected, strict=True)):
        if found.shape != expected.shape or (found.ndim and found.dtype != expected.dtype):
            yield f"output {index} is {found!r}, not {expected!r}"
            continue
        has_exact = call.exact and call.exact[index].shape == expected.shape
        exact = call.exact[index] if has_exact else expected
        wrong = _wrong_elements(found, expected, exact, call.dtypes[index], call.is_scaled_up)
        if wrong.any():
            yield f"output {index} has {found[wrong][:4]} for {expected[wrong][:4]}"


def _problems_on(runtime, command, call):
    outputs = call.folder / runtime
    command = [*command, "--output-dir", outputs]
    for index, array in enumerate(call.inputs):
        command += ["--input", call.folder / f"input_{index}.npy"]
        np.save(command[-1], array)
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    failure = [f"status {result.returncode}: {result.stderr}"] if result.returncode else []
    return [f"{runtime}: {problem}" for problem in failure or _differences(outputs / "0", call)]


def problems_on_stock(program, call, name="stock"):
    runner = BUILD / "etlens-executorch-runner", "--trace", call.folder / "run.etdp"
    return _problems_on(name, [*runner, program], call)


def problems_of(call):
    """What any runtime gets wrong, or None if the compiler refuses the model."""
    program = call.folder / "model.pte"
    if etlens("compile", call.folder / "model.pt2", "-o", program, status=(0, 2)).returncode:
        return None
    delegated = call.folder / "xnnpack.pte"
    etlens("compile", call.folder / "model.pt2", "--target", "xnnpack", "-o", delegated)
    run = BUILD / "etlens", "run", "--threads", "1"
    return [
        *problems_on_stock(program, call),
        *_problems_on("etlens", [*run, program], call),
        *_problems_on("host", [*run, call.folder / "model.pt2"], call),
        *problems_on_stock(delegated, call, "xnnpack-stock"),
        *_problems_on("xnnpack-etlens", [*run, delegated], call),
    ]
