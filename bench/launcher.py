"""Usage: launcher.py OUTPUT COMMAND... Prints a command's seconds, CPU seconds and peak bytes.

A child's peak memory starts at that of the process that spawned it. Spawning from this bare
interpreter keeps that floor at a few megabytes, whatever the benchmark itself has loaded.
"""

import os
import sys
import time

RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024


def main() -> int:
    output, *command = sys.argv[1:]
    redirect = (os.POSIX_SPAWN_OPEN, 1, output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
    start = time.perf_counter()
    child = os.posix_spawnp(command[0], command, os.environ, file_actions=[redirect])
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT_BYTES)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
