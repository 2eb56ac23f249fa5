"""Runs a program on ExecuTorch's own runtime, through the runner in integrations/."""

import subprocess

from fixture_calls import inputs_of, io_folder
from harness import BUILD


def trace_on_upstream(case, folder, *flags, call=0, status=0, program=None):
    """Writes run.etdp and run.bin into `folder`, and returns the runner's messages."""
    command = [BUILD / "etlens-executorch-runner", program or case / "model.pte", *map(str, flags)]
    command += ["--trace", folder / "run.etdp", "--values", folder / "run.bin"]
    for path in inputs_of(io_folder(case) / str(call)):
        command += ["--input", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr
