"""Usage: upstream_deserializer.py PROGRAM. Times upstream's reading of it, without its imports."""

import sys
import time
from pathlib import Path

from executorch.exir._serialize._program import deserialize_pte_binary


def main() -> None:
    start = time.perf_counter()
    deserialize_pte_binary(Path(sys.argv[1]).read_bytes())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    main()
