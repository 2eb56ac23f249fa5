"""What holds for the package as a whole: the GIL, its imports, its stubs and its docstrings."""

import ast
import inspect
import os
import re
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
    request = _native.request(folder, [], [])
    calls = {
        "nothing": lambda: None,
        "load": lambda: _native.Runner(folder, "tuned", 1, False, False),
        "run": lambda: program._runner.run("forward", tokens, False),
        "compile": lambda: _native.compile([("", f"{TRANSFORMER}/model.pt2")], True, False, True),
        "verify": lambda: _native.verify(folder, ""),
        "plan": lambda: _native.plan(folder, "", None, None),
        "compare": lambda: _native.compare(request, "", None, None, None, ""),
        "report": lambda: _native.overview(request, "", "", ""),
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


# What stubtest says of any class or function of nanobind's.
NANOBINDS_WAYS = re.compile(
    r"disjoint base|metaclass differs|is not a function|is a staticmethod but"
    r"|__init__ is inconsistent, stub does not have \*args"
)


def test_the_stubs_match_the_module(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nignore_missing_imports = True\n")
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "mypy.ini", "--concise"]
    folder = str(BUILD / "python")
    result = subprocess.run(
        [*command, "etlens._native"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": folder, "MYPYPATH": folder},
        capture_output=True,
        text=True,
    )
    assert result.stderr == "" and "etlens._native." in result.stdout, result.stdout
    assert [line for line in result.stdout.splitlines() if not NANOBINDS_WAYS.search(line)] == []


def test_the_stubs_name_the_modules_parameters():
    """stubtest cannot see into nanobind's functions, but each docstring begins with a signature."""

    def functions_in(body, owner):
        for node in body:
            if isinstance(node, ast.ClassDef):
                yield from functions_in(node.body, getattr(owner, node.name))
            elif isinstance(node, ast.FunctionDef) and callable(getattr(owner, node.name)):
                yield node, getattr(owner, node.name)

    stubs = ast.parse((BUILD / "python" / "etlens" / "_native.pyi").read_text())
    for stub, function in functions_in(stubs.body, _native):
        names = re.findall(r"[( ](\w+): ", function.__doc__.splitlines()[0])
        assert names == [each.arg for each in stub.args.args if each.arg != "self"], stub.name


@pytest.mark.parametrize("name", sorted(set(etlens.__all__) - {"__version__"}))
def test_each_public_name_is_documented(name):
    text = inspect.getdoc(getattr(etlens, name))
    assert text and not text.startswith(f"{name}(")  # A dataclass makes up that one.
