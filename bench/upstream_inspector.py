"""Usage: upstream_inspector.py TRACE RECORD. Times upstream's Inspector, apart from its imports."""

import json
import resource
import sys
import time

import pandas  # noqa: F401  (loaded here so that no lazy import is timed)
from executorch.devtools import Inspector
from launcher import RSS_UNIT_BYTES


def main() -> None:
    trace, record = sys.argv[1:]
    import_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * RSS_UNIT_BYTES
    start = time.perf_counter()
    table = Inspector(etdump_path=trace, etrecord=record).to_dataframe()
    seconds = time.perf_counter() - start
    events = sum(len(samples) for samples in table["raw"] if samples)
    print(json.dumps({"seconds": seconds, "import_bytes": import_bytes, "count": events}))


if __name__ == "__main__":
    main()
