"""Checks that includes in src/ point down the layers of docs/architecture.md."""

import re
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# What each folder may include directly. It may also include whatever those may.
LAYERS = {
    "core": [],
    "tracer": [],
    "graph": ["core"],
    "program": ["core"],
    "trace": ["core", "tracer"],
    "ops": ["core"],
    "formats": ["graph", "program", "trace", "tracer"],
    "planner": ["core"],
    "runtime": ["program", "trace", "ops", "planner", "tracer"],
    "compiler": ["graph", "runtime"],
    "delegates": ["formats", "compiler"],
    "api": ["delegates"],
    "analysis": ["api"],
    "views": ["analysis"],
    "viewer": ["views"],
    "cli": ["viewer"],
}


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, LAYERS[layer]))


def violations(path: Path) -> list[str]:
    layer = path.relative_to(SOURCE).parts[0]
    included = re.findall(r"#include <etlens/(\w+)/", path.read_text())
    return [
        f"{path.relative_to(SOURCE.parent)}: {layer} may not include {other}"
        for other in sorted(set(included) - reachable(layer))
    ]


def main() -> int:
    files = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".h", ".cpp"))
    found = [line for path in files for line in violations(path)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
