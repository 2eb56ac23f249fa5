"""Checks the layers of docs/architecture.md.

Includes point down the table below. A delegate format's folder is private to it, and code that
serves every backend names none.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"

# What each folder may include directly. It may also include whatever those may. A folder's entry
# covers its subfolders, unless some of them have entries: then each needs one.
LAYERS = {
    "core": [],
    "tracer": [],
    "graph": ["core"],
    "program": ["ops"],
    "trace": ["core", "tracer"],
    "ops": ["core"],
    "formats": ["graph", "program", "trace", "tracer"],
    "planner": ["core"],
    "ir": ["graph", "program", "trace"],
    "passes": ["ir"],
    "targets": ["passes"],
    "compiler": ["targets", "planner"],
    "runtime": ["compiler"],
    "evaluator": ["compiler"],
    "delegates": ["formats", "runtime"],
    "api": ["delegates"],
    "quantizer": ["api", "evaluator"],
    "devices": ["api"],
    "analysis": ["devices", "evaluator"],
    "analysis/join": ["analysis"],
    "analysis/inspect": ["analysis/join"],
    "analysis/size": ["analysis/inspect"],
    "analysis/memory": ["analysis/size"],
    "analysis/compare": ["analysis/memory"],
    "analysis/annotate": ["analysis/compare"],
    "analysis/diff": ["analysis/annotate"],
    "analysis/doctor": ["analysis/diff"],
    "analysis/overview": ["analysis/doctor"],
    "views": ["analysis/overview"],
    "viewer": ["views"],
    "commands": ["viewer", "quantizer"],
    "cli": ["commands"],
}

# These serve every backend alike, so no file in them may name one, even in a comment.
NEUTRAL = ("analysis", "quantizer", "views")
REGISTRY = Path("delegates/registry.cpp")


def layer_of(path: Path) -> str:
    """Of a file's path below src/."""
    top = path.parts[0]
    is_divided = any(layer.startswith(f"{top}/") for layer in LAYERS)
    return "/".join(path.parent.parts[: 2 if is_divided else 1])


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, LAYERS[layer]))


def include_violations(path: Path, text: str, formats: list[str]) -> Iterator[str]:
    layer = layer_of(path)
    if layer not in LAYERS:
        yield f"{layer} has no entry in the table of {Path(__file__).name}"
        return
    allowed = reachable(layer)
    for header in map(Path, re.findall(r"#include <etlens/(.+)>", text)):
        if layer_of(header) not in allowed:
            yield f"{layer} may not include {layer_of(header)}"
        for name in formats:
            is_privileged = name in path.parts or path == REGISTRY
            if header.is_relative_to(f"delegates/{name}") and not is_privileged:
                yield f"includes {header}, which is private to its format"


def naming_violations(path: Path, text: str, formats: list[str]) -> Iterator[str]:
    """A backend is named by its format's folder, or by an id such as "VulkanBackend"."""
    if path.parts[0] in NEUTRAL:
        names = [f"(?i:{name})" for name in formats] + [r"""(?<=["'])\w+Backend\b"""]
        for name in sorted(set(re.findall("|".join(names), text))):
            yield f"names the backend {name}; ask its DelegateFormat instead"


def violations(source: Path) -> list[str]:
    formats = [folder.name for folder in (source / "delegates").glob("*") if folder.is_dir()]
    found = []
    for file in sorted(source.rglob("*")):
        if file.suffix in (".h", ".cpp", ".js", ".css", ".html"):
            path, text = file.relative_to(source), file.read_text()
            for check in include_violations, naming_violations:
                found += [f"src/{path}: {each}" for each in check(path, text, formats)]
    return found


def main() -> int:
    found = violations(SOURCE)
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
