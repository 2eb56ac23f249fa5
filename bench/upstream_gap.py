"""Usage: upstream_gap.py TRACE VALUES RECORD. Times upstream's numeric gap, without its imports."""

import json
import resource
import sys
import time

import pandas  # noqa: F401  (loaded here so that no lazy import is timed)
from executorch.devtools import Inspector
from launcher import RSS_UNIT_BYTES


def main() -> None:
    trace, values, record = sys.argv[1:]
    import_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT_BYTES
    start = time.perf_counter()
    inspector = Inspector(etdump_path=trace, etrecord=record, debug_buffer_path=values)
    rows = len(inspector.calculate_numeric_gap("MSE"))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "import_bytes": import_bytes, "count": rows}))


if __name__ == "__main__":
    main()
