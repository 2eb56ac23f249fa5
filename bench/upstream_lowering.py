"""Usage: upstream_lowering.py MODEL.pt2 OUTPUT.pte. Prints the CPU seconds of lowering to XNNPACK.

They leave out the imports, and reading and writing the files.
"""

import os
import sys

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower


def cpu_seconds() -> float:
    """With those of child processes, since upstream runs flatc."""
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


def main() -> None:
    torch.set_num_threads(1)  # Idle threads spin, which would count as work.
    program = torch.export.load(sys.argv[1])
    start = cpu_seconds()
    edge = to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    lowered = edge.to_executorch()
    print(cpu_seconds() - start)
    with open(sys.argv[2], "wb") as file:
        lowered.write_to_file(file)


if __name__ == "__main__":
    main()
