"""Usage: run_clang_tidy.py BUILD JOBS. Checks each unit that has not passed as it is now."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
PASSED = Path(os.environ["ETLENS_CACHE"]) / "clang-tidy"


def fingerprint(unit: dict[str, str], version: bytes) -> str:
    """Covers the unit's text with its headers and comments, its flags, and the checks."""
    words = shlex.split(unit["command"])
    flags = words[: words.index("-o")]
    text = subprocess.run(
        [*flags, "-E", "-C", "-P", unit["file"]], cwd=unit["directory"], capture_output=True
    )
    inputs = text.stdout + text.stderr + " ".join(flags).encode() + CONFIG.read_bytes() + version
    return hashlib.sha256(inputs.replace(bytes(ROOT), b"")).hexdigest()


def passes(unit: dict[str, str], build: Path, version: bytes) -> bool:
    stamp = PASSED / fingerprint(unit, version)
    if stamp.exists():
        return True
    # A unity unit includes .cpp files by design.
    options = [f"--config-file={CONFIG}", "--checks=-bugprone-suspicious-include", "--quiet"]
    result = subprocess.run(
        ["clang-tidy", *options, "-p", str(build), unit["file"]], capture_output=True, text=True
    )
    if result.returncode != 0:
        print(result.stdout + result.stderr, file=sys.stderr)
        return False
    stamp.touch()
    return True


def main() -> int:
    build, jobs = Path(sys.argv[1]), int(sys.argv[2])
    units = json.loads((build / "compile_commands.json").read_text())
    version = subprocess.check_output(["clang-tidy", "--version"]).splitlines()[0]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(jobs) as pool:
        results = list(pool.map(lambda unit: passes(unit, build, version), units))
    print(f"clang-tidy: {sum(results)} of {len(units)} units are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
