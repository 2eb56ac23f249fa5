"""The command and the package of an installed wheel, on any system."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

import etlens
import numpy as np
import pytest

MODEL = Path(__file__).resolve().parents[1] / "fixtures/models/transformer"
SOURCE, CALLS = MODEL / "model.pt2", MODEL / "io"


def command(*arguments):
    program = shutil.which("etlens", path=sysconfig.get_path("scripts"))
    return subprocess.check_output([program, *map(str, arguments)], encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "模型 é").mkdir()
    return tmp_path / "模型 é"


def test_the_command_quantizes_checks_and_profiles(folder):
    program, record, trace = folder / "a.pte", folder / "a.etrecord", folder / "a.etdp"
    options = "--target", "xnnpack", "--quantize", "int8-dynamic"
    command("compile", SOURCE, *options, "-o", program, "--record", record)
    command("compare", program, SOURCE, "--inputs", CALLS, "--min-snr", 30)
    command("run", program, "--repeat", 5, "--trace", trace)
    assert json.loads(command("inspect", folder, "--format", "json"))["profiles"][0]["rows"]
    command("report", folder, "-o", folder / "report.html")
    assert b"</html>" in (folder / "report.html").read_bytes()


def test_the_package_gives_pytorchs_answer(folder):
    etlens.compile(SOURCE, target="xnnpack").save(folder / "a.pte")
    inputs = map(np.load, sorted(CALLS.glob("0/input_*.npy")))
    found = etlens.load(folder / "a.pte")(*inputs)
    np.testing.assert_allclose(found, np.load(CALLS / "0/expected_0.npy"), 1e-4, 1e-4)


def test_bad_input_raises_an_error(folder):
    with pytest.raises(etlens.Error, match=r"模型 é.nowhere\.pte: cannot read it"):
        etlens.load(folder / "nowhere.pte")
