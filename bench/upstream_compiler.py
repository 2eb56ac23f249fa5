"""Usage: upstream_compiler.py MODEL.pt2. Prints the seconds that lowering it takes."""

import sys
import time

import torch
from executorch.exir import to_edge


def main() -> None:
    program = torch.export.load(sys.argv[1])
    start = time.perf_counter()
    to_edge(program).to_executorch()
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
