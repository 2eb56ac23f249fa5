"""Takes the flags of upstream's executor_runner and logs its lines, with the wheel's runtime."""

import sys
import time
from pathlib import Path

import numpy as np
from executorch.runtime import Runtime

FLAGS = ["model_path", "data_path", "inputs", "output_file", "num_executions", "method_name"]
FLAGS += ["print_output", "etdump_path", "cpu_threads"]


def log(text):
    print(f"I 00:00:00.000001 executorch:executor_runner.cpp:1] {text}", file=sys.stderr)


def main():
    if "--help" in sys.argv:
        print("\n".join(f"    -{name} (A flag.) type: string" for name in FLAGS))
        sys.exit(1)
    flags = dict(argument.removeprefix("--").split("=", 1) for argument in sys.argv[1:])
    assert flags.keys() <= set(FLAGS)
    started = time.perf_counter()
    program = Runtime.get().load_program(
        Path(flags["model_path"]), enable_etdump=True, data_path=flags.get("data_path")
    )
    method = program.load_method(flags.get("method_name") or program._program.get_method_name(0))
    log(f"Model loaded in {1e3 * (time.perf_counter() - started):f} ms.")
    paths = flags["inputs"].split(",") if "inputs" in flags else []
    infos = map(method.metadata.input_tensor_meta, range(len(paths)))
    inputs = [
        np.fromfile(path, info.dtype_name()).reshape(info.sizes())
        for path, info in zip(paths, infos, strict=True)
    ]
    count, outputs = int(flags["num_executions"]), []
    for number in range(1, count + 1):
        started = time.perf_counter()
        outputs = method.execute(inputs)
        log(f"Iteration {number} of {count}: {1e3 * (time.perf_counter() - started):f} ms")
    for index, output in enumerate(outputs):
        np.asarray(output).tofile(f"{flags['output_file']}-{index}.bin")
    program.write_etdump_result_to_file(flags["etdump_path"], None)


main()
