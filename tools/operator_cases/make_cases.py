"""Records PyTorch's results for the cases in families/, as tests/fixtures/operators/FAMILY.zip.

Usage: make_cases.py [FAMILY...]

With no family it makes them all, and lists the operators that upstream's runtime registers.
"""

import importlib
import json
import sys
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path

import torch
from case_recording import record
from torch_schemas import describe

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parents[1] / "tests/fixtures/operators"


def write_family(family: str) -> None:
    module = importlib.import_module(f"families.{family}")
    torch.manual_seed(zlib.crc32(family.encode()))
    recorded = defaultdict(list)
    for case in module.cases():
        if entry := record(case):
            recorded[case.operator].append(entry)
    document = {name: describe(name) | {"cases": cases} for name, cases in recorded.items()}
    path = FIXTURES / f"{family}.zip"
    with zipfile.ZipFile(path, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same cases give the same bytes.
        text = json.dumps(document, separators=(",", ":"))
        archive.writestr(zipfile.ZipInfo("cases.json"), text, zipfile.ZIP_DEFLATED, 9)
    count = sum(map(len, recorded.values()))
    print(f"{family}: {count} cases of {len(recorded)} operators, {path.stat().st_size} bytes")


def write_upstream_operators() -> None:
    from executorch.runtime import Runtime

    for library in ("kernels.quantized", "extension.llm.custom_ops.custom_ops"):
        importlib.import_module(f"executorch.{library}")
    names = sorted(Runtime.get().operator_registry.operator_names)
    text = "".join(f"{name}\n" for name in names)
    (FIXTURES / "upstream_operators.txt").write_text(text)


def main(families: list[str]) -> None:
    torch.set_num_threads(1)
    FIXTURES.mkdir(exist_ok=True)
    for family in families or sorted(path.stem for path in HERE.glob("families/[!_]*.py")):
        write_family(family)
    if not families:
        write_upstream_operators()


if __name__ == "__main__":
    main(sys.argv[1:])
