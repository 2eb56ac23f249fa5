"""Runs the binary, and finds the real files to run it on."""

import json
import os
import subprocess
import zipfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ETLENS_BUILD", ROOT / "build"))
MODELS = ROOT / "tests" / "fixtures" / "models"
CORPUS = ROOT.parent / "shared" / "corpus"  # More real files, on machines that have them.


def real_files(pattern):
    """Matches among the fixtures, and in the corpus if it is there."""
    return [path for root in (MODELS, CORPUS) for path in sorted(root.rglob(pattern))]


def short_name(path):
    return str(path).removeprefix(f"{MODELS}/").removeprefix(f"{CORPUS.parent}/")


def environment_with(changes):
    """Without the width that pytest's workers set, to which tables would be cut."""
    return {key: value for key, value in os.environ.items() if key != "COLUMNS"} | changes


def etlens(*arguments, status=0, env=None):
    result = subprocess.run(
        [BUILD / "etlens", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment_with(env or {}),
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert result.returncode in allowed, result.stdout + result.stderr
    return result


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def etlens_json(*arguments, status=0):
    output = etlens(*arguments, "--format", "json", status=status).stdout
    return json.loads(output, parse_constant=_refuse_constant)


def refusal(*arguments):
    """The one line with which the command fails."""
    result = etlens(*arguments, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line


def edited_zip(source, target, changes, compression=zipfile.ZIP_STORED):
    """A copy with the entries in `changes` replaced by JSON, or removed where that is None."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            if name not in changes:
                new.writestr(name, old.read(name))
        for name, content in changes.items():
            if content is not None:
                new.writestr(name, json.dumps(content))
    return target


def io_folder(case):
    """A delegated variant shares the inputs of the case above it."""
    return (case.parent if case.name == "xnnpack" else case) / "io"


def inputs_of(call_folder):
    count = len(list(call_folder.glob("input_*.npy")))
    return [call_folder / f"input_{index}.npy" for index in range(count)]


def call_folders(case):
    return sorted(io_folder(case).iterdir(), key=lambda folder: int(folder.name))


def assert_outputs_match(output_folder, call_folder, tolerance=1e-4):
    """Against eager PyTorch's, which the call's folder holds."""
    expected = sorted(call_folder.glob("expected_*.npy"))
    assert len(list(output_folder.glob("output_*.npy"))) == len(expected) > 0
    for path in expected:
        found = np.load(output_folder / path.name.replace("expected", "output"))
        np.testing.assert_allclose(found, np.load(path), tolerance, tolerance, strict=True)
