"""The calls that a real case records: their folders, their arrays, and the check of outputs."""

import json

import numpy as np
from harness import MODELS, story_of


def io_folder(case):
    """A delegated variant shares the inputs of the case above it."""
    return (case.parent if case.name == "xnnpack" else case) / "io"


def inputs_of(call_folder):
    count = len(list(call_folder.glob("input_*.npy")))
    return [call_folder / f"input_{index}.npy" for index in range(count)]


def call_folders(case):
    return sorted(io_folder(case).iterdir(), key=lambda folder: int(folder.name))


def traced_folders(case):
    """Of the calls in a case's trace. The corpus's stateless models repeat their first."""
    folders = call_folders(case)
    path = io_folder(case).with_name("facts.json")
    facts = json.loads(path.read_text()) if path.exists() else {}
    if "traced_calls" in facts:
        return [folders[index] for index in facts["traced_calls"]]
    return folders if facts.get("stateful", True) else folders[:1]


def independent_calls(case):
    """Those that give their outputs on a fresh program, as upstream's runner makes each call."""
    return call_folders(case)[: 1 if case.name in ("stateful", "kv_cache") else None]


def calls_by_method(case):
    facts = case / "facts.json"
    described = json.loads(facts.read_text()) if facts.exists() else story_of(case)
    methods = described.get("method_of_call")
    calls = {}
    for folder in call_folders(case):
        calls.setdefault(methods[int(folder.name)] if methods else "forward", []).append(folder)
    return calls


def with_inputs(folders):
    return [word for folder in folders for word in ("--inputs", folder)]


def inputs(name, call=0, root=MODELS):
    return [np.load(path) for path in inputs_of(root / name / "io" / str(call))]


def expected(name, call=0):
    return [np.load(path) for path in sorted((MODELS / name).glob(f"io/{call}/expected_*.npy"))]


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, 1e-4, 1e-4, strict=True)


def tolerance_for(case):
    return 1e-2 if "16_logged" in case.name else 1e-4


def assert_outputs_match(output_folder, call_folder, tolerance=1e-4):
    """Against eager PyTorch's, which the call's folder holds."""
    expected = sorted(call_folder.glob("expected_*.npy"))
    assert len(list(output_folder.glob("output_*.npy"))) == len(expected) > 0
    for path in expected:
        found = np.load(output_folder / path.name.replace("expected", "output"))
        np.testing.assert_allclose(found, np.load(path), tolerance, tolerance, strict=True)
