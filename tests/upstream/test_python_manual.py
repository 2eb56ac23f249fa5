"""The examples of docs/python.md run, in order."""

import re
import sys

import etlens
import pytest
from harness import ROOT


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
