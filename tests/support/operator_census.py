"""Usage: operator_census.py CACHE EXPORTER [OPERATOR...], where EXPORTER is etlens or upstream.

Compiles PyTorch's samples of each operator, and runs the programs on the stock runtime. Prints a
line of JSON for each sample: its operator, its outcome (right, wrong or refused) and the reason.
CACHE keeps the exports, and what upstream's exporter made of them.
"""

import json
import pickle
import shutil
import sys
import warnings
from pathlib import Path

from differential import problems_on_stock
from harness import etlens

SAMPLES_BY_DTYPE = {"float32": 2, "float16": 1, "int64": 1}


def _cached(path, make):
    if not path.exists():
        partial = path.with_suffix(".partial")
        partial.write_bytes(pickle.dumps(make()))
        partial.rename(path)
    return pickle.loads(path.read_bytes())


def _operator_names():
    from operator_samples import operators

    return sorted(operators())


def _export_samples(name, folder):
    import torch
    from operator_samples import operators, saved_samples

    shutil.rmtree(folder, ignore_errors=True)
    return [
        call
        for dtype, count in SAMPLES_BY_DTYPE.items()
        for call in saved_samples(operators()[name], (getattr(torch, dtype), 1), count, folder)
    ]


def _outcome(program, call):
    problems = problems_on_stock(program, call, program.stem)
    return ("wrong", problems[0]) if problems else ("right", "")


def _by_etlens(call):
    program = call.folder / "etlens.pte"
    result = etlens("compile", call.folder / "model.pt2", "-o", program, status=(0, 2))
    return ("refused", result.stderr) if result.returncode else _outcome(program, call)


def _by_upstream(call):
    import torch
    from executorch.exir import to_edge_transform_and_lower

    program = call.folder / "upstream.pte"
    try:
        with warnings.catch_warnings(action="ignore"):
            exported = torch.export.load(call.folder / "model.pt2")
            program.write_bytes(to_edge_transform_and_lower(exported).to_executorch().buffer)
    except Exception as error:  # It fails in many ways.
        return "refused", str(error)[:200]
    return _outcome(program, call)


def _report(cache, exporter, name):
    for call in _cached(cache / f"{name}.pickle", lambda: _export_samples(name, cache / name)):
        if exporter == "etlens":
            outcome, reason = _by_etlens(call)
        else:
            outcome, reason = _cached(
                call.folder / "upstream.pickle", lambda c=call: _by_upstream(c)
            )
        row = {"operator": name, "sample": call.title, "outcome": outcome, "reason": reason}
        print(json.dumps(row), flush=True)


def main(cache, exporter, *names):
    Path(cache).mkdir(parents=True, exist_ok=True)
    for name in names or _cached(Path(cache, "operators.pickle"), _operator_names):
        _report(Path(cache), exporter, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
