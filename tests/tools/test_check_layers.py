"""The layer check finds each kind of violation, and none in our sources."""

import runpy

import pytest
from harness import ROOT

violations = runpy.run_path(str(ROOT / "tools/check_layers.py"))["violations"]


def check(source, path, text):
    (source / "delegates/toy").mkdir(parents=True)
    (source / path).parent.mkdir(parents=True, exist_ok=True)
    (source / path).write_text(text)
    return violations(source)


def including(header):
    return f"#include <etlens/{header}>\n"


def test_our_sources_pass():
    assert violations(ROOT / "src") == []


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("core/a.h", including("graph/graph.h"), "core may not include graph"),
        ("analysis/doctor/a.h", including("analysis/overview/a.h"), "include analysis/overview"),
        ("analysis/a.h", including("analysis/join/a.h"), "may not include analysis/join"),
        ("analysis/new/a.h", "", "analysis/new has no entry"),
        ("api/a.cpp", including("delegates/toy/run/a.h"), "private to its format"),
        ("delegates/a.cpp", including("delegates/toy/a.h"), "private to its format"),
        ("analysis/size/a.cpp", "// TOY pads its weights.", "names the backend TOY"),
        ("views/a.cpp", 'if (id == "NpuBackend") {}', "names the backend NpuBackend"),
        ("views/report/page/a.js", "id === 'NpuBackend'", "names the backend NpuBackend"),
    ],
)
def test_a_violation_is_found(path, text, complaint, tmp_path):
    (found,) = check(tmp_path, path, text)
    assert found.startswith(f"src/{path}: ") and complaint in found


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("analysis/overview/a.h", including("analysis/join/a.h") + including("core/a.h")),
        ("analysis/compare/part/a.h", including("analysis/compare/a.h")),
        ("analysis/size/a.cpp", including("delegates/registry.h") + "GroupBy::Backend"),
        ("delegates/registry.cpp", including("delegates/toy/a.h")),
        ("delegates/toy/run/a.cpp", including("delegates/toy/a.h") + '"ToyBackend"'),
    ],
)
def test_what_is_allowed(path, text, tmp_path):
    assert check(tmp_path, path, text) == []
