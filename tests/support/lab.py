"""Traces as a device lab would give them, with times that the test chooses."""

import json
import shutil

import numpy as np
from dump_builder import FLOAT32, run, span, write_dump
from harness import FIXTURES, MODELS

BUILDS = FIXTURES / "builds"
OPERATORS = ("conv.out", "relu.out", "conv.out", "softmax.out", "add.out")
TICKS = np.array([4000, 1000, 8000, 2000, 500])
GAP = 100  # The ticks of a call that lie in no operator.


def write_trace(path, calls, operators=OPERATORS, labels=None, unit=None, shape=None):
    """`calls` has each operator's ticks. The last three go into the summary of our tracer."""
    runs, now = [], 1
    for ticks in calls:
        events, start = [], now
        for index, (name, length) in enumerate(zip(operators, map(int, ticks), strict=True)):
            for event in (f"native_call_{name}", "OPERATOR_CALL"):
                events.append(span(event, now, now + length, instruction=index))
            now += length
        now += GAP
        runs.append(run([*events, span("Method::execute", start, now)]))
    if labels or unit or shape:
        inputs = (
            [{"kind": 5, "dtype": FLOAT32, "offset": -1, "layout": [*shape, 1]}] if shape else []
        )
        listed = [{"run": i, "method": "forward", "inputs": inputs} for i in range(len(runs))]
        summary = {"version": 1, "unit": unit or "ns", "runs": listed, "extra": {"labels": labels}}
        runs.append(run(None, name="etlens:" + json.dumps(summary)))
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_dump(path, runs)


def write_lab(folder, ticks_by_device, traces=3, calls=8):
    """Each time has 10% of noise. Returns each device's ticks, by call and operator."""
    random, written = np.random.default_rng(0), {}
    for device, ticks in ticks_by_device.items():
        noisy = (ticks * random.lognormal(0, 0.1, (traces, calls, len(ticks)))).astype(int)
        for index, each in enumerate(noisy):
            write_trace(folder / f"device={device}" / f"{index}.etdp", each)
        written[device] = noisy.reshape(-1, len(ticks))
    return written


def write_lab_with_outlier(folder):
    """One device is three times as slow throughout, and another only in its softmax."""
    return write_lab(folder, {"fast": TICKS, "slow": 3 * TICKS, "odd": TICKS * [1, 1, 1, 4, 1]})


def copy_real_lab(folder):
    """Two devices, with one record for both."""
    for device in "pixel8", "galaxy":
        (folder / f"device={device}/build=1").mkdir(parents=True)
        shutil.copy(MODELS / "transformer/run.etdp", folder / f"device={device}/build=1")
    shutil.copy(MODELS / "transformer/model.etrecord", folder)
    return folder
