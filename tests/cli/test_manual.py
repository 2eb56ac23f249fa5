"""The manual's commands run, its outputs and generated pages are current, and its links hold."""

import getpass
import os
import re
import subprocess
import sys

import pytest
from harness import BUILD, IS_WINDOWS, ROOT, etlens
from manual import PAGES, code_blocks, lay_out_examples

DOCS = ROOT / "docs"
EXAMPLE = re.compile(r"^ *((?:build/)?etlens[ -].*?)(?: +#.*)?$", re.MULTILINE)
FINDS_A_FAULT = re.compile(r"bad/|two_conds\.pte|--max-(?!new)")


def help_examples(page):
    """That page is the output of each --help."""
    return [block.partition("Examples:\n")[2] for block in code_blocks(page, "text")]


def shown_commands():
    scripts = [block for page in PAGES for block in code_blocks(page, "sh")]
    scripts += help_examples(DOCS / "commands.md")
    lines = [line for script in scripts for line in EXAMPLE.findall(script.replace("\\\n", ""))]
    return list(dict.fromkeys(lines))


def shown_sessions():
    blocks = [block for page in PAGES for block in code_blocks(page, "text")]
    return dict(block[2:].split("\n", 1) for block in blocks if block.startswith("$ "))


def run_example(command, folder, path=os.environ["PATH"]):
    lay_out_examples(
        folder,
        has_weights_file="model.ptd" in command,
        has_two_methods="llm.pte" in command,
        has_llm="chat." in command,
    )
    (folder / "build").symlink_to(BUILD)
    (folder / "etlens-runner").symlink_to(BUILD / "etlens-executorch-runner")
    environment = os.environ | {"COLUMNS": "100", "BROWSER": "true", "TMPDIR": folder}
    environment["PATH"] = f"{BUILD}:{path}"
    result = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    status = 1 if FINDS_A_FAULT.search(command) else 0
    assert result.returncode == status, result.stdout + result.stderr
    assert "warning:" not in result.stderr
    return result.stdout


@pytest.mark.parametrize("command", shown_commands())
def test_a_command_runs(command, request, tmp_path):
    if command.startswith("etlens view") and "--model-explorer" in command:
        # The default ports may be someone else's.
        command += f" --local-ports {request.getfixturevalue('server_port')}"
    place = re.search(r"--on (executorch|ssh|adb)", command)
    if place and IS_WINDOWS:
        with pytest.raises(AssertionError, match="error: --on does not work on Windows"):
            run_example(command, tmp_path)
    elif place:
        remote = {"executorch": "here", "ssh": "board", "adb": "phone"}[place[1]]
        # The test's sshd has only our own account.
        command = re.sub(r"ssh://\w+@", f"ssh://{getpass.getuser()}@", command)
        run_example(command, tmp_path, request.getfixturevalue(remote).env["PATH"])
    else:
        run_example(command, tmp_path)


@pytest.mark.parametrize(("command", "shown"), shown_sessions().items(), ids=list(shown_sessions()))
def test_an_output_is_real(command, shown, tmp_path):
    """Three dots stand for any text."""
    pattern = ".*".join(map(re.escape, shown.split("...")))
    output = run_example(command, tmp_path)
    assert re.fullmatch(pattern, output, re.DOTALL), output


def test_each_command_has_an_example_of_its_own():
    names = re.findall(r"^  ([a-z]+)  ", etlens("--help").stdout, re.MULTILINE)
    examples = help_examples(DOCS / "commands.md")
    assert "inspect" in names
    assert [text.split()[1] for text in examples] == names


def test_the_generated_pages_are_current(tmp_path):
    generator = ROOT / "tools" / "make_reference.py"
    subprocess.run([sys.executable, generator, BUILD / "etlens", tmp_path], check=True)
    for name in "commands.md", "operators.md", "python-api.md":
        assert (DOCS / name).read_text() == (tmp_path / name).read_text(), "run ./dev docs"


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)


def links_of(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in links_of(page):
        assert target.exists()
        assert not anchor or anchor in anchors_of(target), f"{target.name}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert set(others) <= {target for target, _ in links_of(readme)}


def test_the_options_that_the_pages_name_exist():
    known = set(re.findall(r"--[a-z][\w-]*", (DOCS / "commands.md").read_text()))
    others = ["dev", "python/etlens/pytest_plugin.py", "integrations/executorch/runner.cpp"]
    for path in *(ROOT / name for name in others), *ROOT.glob("bench/*.py"):
        known |= set(re.findall(r"--[a-z][\w-]*", path.read_text()))
    for page in PAGES:
        spans = " ".join(re.findall(r"`([^`]*)`", prose_of(page)))
        assert set(re.findall(r"--[a-z][\w-]*", spans)) <= known, page.name


def test_the_cpp_headers_declare_what_the_page_says():
    rows = re.findall(r"^\| `(\S+\.h)` \| (.*?) \|", prose_of(DOCS / "cpp-api.md"), re.MULTILINE)
    assert rows
    for header, names in rows:
        code = re.sub(r"//.*", "", (ROOT / "src" / header).read_text())
        for name in re.findall(r"\w+", names):
            assert re.search(rf"(class|struct|using) {name}\b| {name}\(", code), (header, name)


def test_the_cpp_examples_compile(tmp_path):
    (tmp_path / "etlens").symlink_to(ROOT / "src")
    source = "".join(code_blocks(DOCS / "cpp-api.md", "cpp"))
    assert source
    command = ["c++", "-std=c++20", "-fsyntax-only", "-I", tmp_path, "-x", "c++", "-"]
    subprocess.run(command, input=source, text=True, check=True)
