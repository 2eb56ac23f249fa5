"""Usage: upstream_runtime.py PROGRAM THREADS CALLS INPUT... [--output NPY]

Prints the fastest call's seconds, and saves the first output.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime


def main() -> None:
    path, threads, calls, *input_paths = sys.argv[1:]
    output_path = None
    if "--output" in input_paths:
        *input_paths, _, output_path = input_paths
    portable_lib._unsafe_reset_threadpool(int(threads))
    # Torch only holds the tensors. Its idle threads would spin on the cores being measured.
    torch.set_num_threads(1)
    inputs = [torch.from_numpy(np.load(input_path)) for input_path in input_paths]
    program = Runtime.get().load_program(Path(path))
    method = program.load_method("forward")
    times = []
    for _ in range(int(calls)):
        start = time.perf_counter()
        outputs = method.execute(inputs)
        times.append(time.perf_counter() - start)
    if output_path:
        np.save(output_path, outputs[0].numpy())
    print(min(times))


if __name__ == "__main__":
    main()
