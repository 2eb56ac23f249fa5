"""The examples of docs/python.md run, in order, and so does the README's path to a program."""

import os
import re
import subprocess
import sys

import etlens
import numpy
import pytest
import torch
from harness import BUILD, ROOT
from manual import code_blocks


@pytest.mark.filterwarnings("ignore")
def test_the_examples_run(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("BROWSER", "true")
    monkeypatch.setitem(sys.modules, "model_explorer", None)  # So no server is looked for.
    manual = (ROOT / "docs" / "python.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    assert examples
    names = {}
    for example in examples:
        exec(example, names)
    names["test_model"](etlens.visualize)


def test_the_readme_leads_from_a_model_to_a_report(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    readme = ROOT / "README.md"
    (export,) = code_blocks(readme, "python")
    (commands,) = (block for block in code_blocks(readme, "sh") if "etlens compile" in block)
    layers = torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU(), torch.nn.Conv2d(16, 16, 3)
    inputs = list(torch.randn(32, 1, 3, 16, 16))
    names = {"os": os, "numpy": numpy, "torch": torch, "model": torch.nn.Sequential(*layers)}
    exec(export, names | {"example_inputs": (inputs[0],), "real_inputs": inputs})
    environment = os.environ | {"PATH": f"{BUILD}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", commands], env=environment, check=True)
    assert (tmp_path / "report.html").exists()
