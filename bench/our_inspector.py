"""Usage: our_inspector.py TRACE RECORD. Times etlens.Inspector, apart from its imports."""

import json
import sys
import time

import etlens
import pandas  # noqa: F401  (loaded here so that no lazy import is timed)


def main() -> None:
    trace, record = sys.argv[1:]
    start = time.perf_counter()
    table = etlens.Inspector(etdump_path=trace, etrecord=record).to_dataframe()
    seconds = time.perf_counter() - start
    events = sum(len(samples) for samples in table["raw"] if samples)
    print(json.dumps({"seconds": seconds, "count": events}))


if __name__ == "__main__":
    main()
