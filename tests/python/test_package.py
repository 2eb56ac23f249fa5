"""What holds for the package as a whole: the GIL, its imports, its stubs and its docstrings."""

import ast
import inspect
import os
import subprocess
import sys
import threading

import etlens
import pytest
from etlens import _native
from fixture_calls import inputs
from harness import BUILD, MODELS

TRANSFORMER = MODELS / "transformer"


def lets_other_threads_run(call):
    """With a switch interval that never ends, the other thread runs only if `call` lets go."""
    has_run, gate = [], threading.Lock()
    gate.acquire()
    other = threading.Thread(target=lambda: has_run.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        for _ in range(20_000):
            call()
            if has_run:
                return True
        return False
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_long_calls_release_the_gil():
    program, tokens = etlens.load(TRANSFORMER, threads=1), inputs("transformer")
    program(*tokens)
    folder = [str(TRANSFORMER)]
    model = [("", f"{TRANSFORMER}/model.pt2")]
    calls = {
        "nothing": lambda: None,
        "load": lambda: _native.Runner(_native.RunRequest(files=folder, threads=1), False, False),
        "run": lambda: program._runner.run("forward", tokens, False),
        "compile": lambda: _native.compile(_native.CompileRequest(files=model)),
        "verify": lambda: _native.verify(_native.VerifyRequest(files=folder)),
        "plan": lambda: _native.plan(_native.PlanRequest(files=folder)),
        "compare": lambda: _native.compare(_native.CompareRequest(files=folder)),
        "report": lambda: _native.report(_native.ReportRequest(files=folder)),
    }
    assert [name for name, call in calls.items() if not lets_other_threads_run(call)] == ["nothing"]


WHOLE_LOOP = """
import sys, numpy, etlens, etlens.pytest_plugin
program = etlens.compile(sys.argv[1], values=True)
program(numpy.ones((2, 8), "float32"))
etlens.verify(program), etlens.plan(program), etlens.compare(program), etlens.report(program).html
"""


def test_torch_is_never_imported(tmp_path):
    for name in "torch", "executorch", "pandas":  # Even an import that is guarded would end it.
        (tmp_path / f"{name}.py").write_text(f"import os; print('{name}', flush=True); os._exit(1)")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{BUILD / 'python'}"}
    command = [sys.executable, "-c", WHOLE_LOOP, MODELS / "mlp" / "model.pt2"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_the_stub_has_every_name_of_the_module_in_python_types():
    """nanobind quotes the C++ name of a type that is not bound."""
    text = (BUILD / "python" / "etlens" / "_native.pyi").read_text()
    defined = {getattr(node, "name", None) for node in ast.parse(text).body}
    assert {name for name in dir(_native) if name[0] != "_"} - defined == {"version"}
    assert "::" not in text


def test_an_unexpected_exception_is_reported_as_a_bug():
    """The package never asks for the graphs of a record that it lacks."""
    inspection = _native.Inspection(_native.InspectRequest(files=[f"{TRANSFORMER}/run.etdp"]))
    with pytest.raises(etlens.InternalError, match="This is a bug in etlens") as raised:
        inspection.graph_names()
    assert not isinstance(raised.value, etlens.Error)


@pytest.mark.parametrize("name", sorted(set(etlens.__all__) - {"__version__"}))
def test_each_public_name_is_documented(name):
    text = inspect.getdoc(getattr(etlens, name))
    assert text and not text.startswith(f"{name}(")  # A dataclass makes up that one.
