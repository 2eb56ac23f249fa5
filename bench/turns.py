"""Times programs in turns, in this process, so that a slow spell of the machine hits them all."""

import ctypes
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from artifacts import Exported
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Method, Runtime, Verification
from running import TOLERANCE, checked_error

TURN_SECONDS = 0.2
IDLE_PROBE_SECONDS = 0.02
MOST_IDLE_PROBES = 250

Call = Callable[[], np.ndarray]
Load = Callable[[Path, list[np.ndarray], int], Call]  # from a program, its inputs and threads


@dataclass
class Timing:
    call_seconds: float = math.inf
    load_seconds: float = math.inf
    error: float = 0


def forward_on_executorch(path: Path, threads: int) -> Method:
    if portable_lib._threadpool_get_thread_count() != threads:
        portable_lib._unsafe_reset_threadpool(threads)
    program = Runtime.get().load_program(path, verification=Verification.Minimal)
    return program.load_method("forward")


def load_on_executorch(path: Path, inputs: list[np.ndarray], threads: int) -> Call:
    tensors = [torch.from_numpy(array) for array in inputs]
    method = forward_on_executorch(path, threads)
    return lambda: method.execute(tensors)[0].numpy()


def load_on_onnx_runtime(path: Path, inputs: list[np.ndarray], threads: int) -> Call:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {slot.name: array for slot, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def wait_until_idle() -> None:
    """An idle pool's threads spin for a while, on the cores that the next turn needs."""
    for _ in range(MOST_IDLE_PROBES):
        start = time.process_time()
        time.sleep(IDLE_PROBE_SECONDS)
        if time.process_time() - start < IDLE_PROBE_SECONDS / 20:
            return
    raise SystemExit("a runtime's threads keep spinning, so no other can be timed")


def release_free_memory() -> None:
    """Most of a load's time goes to fresh pages, so one that reused the heap would be flattered."""
    ctypes.CDLL(None).malloc_trim(0)


def fastest_call(call: Call) -> float:
    """Of one turn, which is as many calls as fill it."""
    times: list[float] = []
    while sum(times) < TURN_SECONDS:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def time_in_turns(
    model: Exported,
    programs: Sequence[tuple[Load, Path]],
    threads: int,
    loads: int,
    turns: int,
    tolerance: float = TOLERANCE,
) -> list[Timing]:
    """Loads each program anew `loads` times, and gives it `turns` turns after each."""
    torch.set_num_threads(1)  # Torch only holds the tensors.
    inputs = [np.load(path) for path in model.inputs]
    timings = [Timing() for _ in programs]
    for _ in range(loads):
        calls: list[Call] = []
        for (load, path), timing in zip(programs, timings, strict=True):
            release_free_memory()
            wait_until_idle()
            start = time.perf_counter()
            calls.append(load(path, inputs, threads))
            timing.load_seconds = min(timing.load_seconds, time.perf_counter() - start)
            timing.error = max(timing.error, checked_error(model, path, calls[-1](), tolerance))
        for _ in range(turns):
            for index, timing in enumerate(timings):
                wait_until_idle()
                timing.call_seconds = min(timing.call_seconds, fastest_call(calls[index]))
    return timings
