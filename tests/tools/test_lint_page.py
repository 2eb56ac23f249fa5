"""The linter reads the page's syntax, sees across its scripts, and finds nothing in ours."""

import runpy

import pytest
from harness import ROOT

lint = runpy.run_path(str(ROOT / "tools/lint_page.py"))


def test_our_page_passes():
    assert lint["problems"](lint["PAGE"]) == []


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("shared?.run(sharde ?? 1);", "b.js:2: 'sharde' is not defined"),
        ("const idle = shared;", "b.js:2: 'idle' is assigned a value but never used"),
        ("const shared = 2;", "b.js:2: Parsing error"),
        ("document.body.innerHTML = shared;", "b.js:2: 'innerHTML' is restricted"),
    ],
)
def test_a_fault_is_found_in_its_file(line, complaint, tmp_path):
    (tmp_path / "page.html").write_text('<script src="a.js"></script><script src="b.js"></script>')
    (tmp_path / "a.js").write_text("const shared = {};\nshared.count ??= 0;\n")
    (tmp_path / "b.js").write_text(f"// A comment.\n{line}\n")
    (found,) = lint["problems"](tmp_path)
    assert found.startswith(complaint)
