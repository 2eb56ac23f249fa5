"""What `./dev release` made, as a user gets it: with no compiler, and on glibc 2.28."""

import os
import re
import shlex
import subprocess
import tarfile
from pathlib import Path

import pytest
from fixture_calls import assert_outputs_match
from harness import BUILD, MODELS, ROOT
from manual import code_blocks, lay_out_examples
from remotes import write_script

CONDA = Path(os.environ["ETLENS_CONDA"])
(OLD_GLIBC,) = CONDA.glob("*/sysroot/lib64")
PYTHONS = {prefix.name: prefix for prefix in CONDA.glob("pythons/*")}
(ARCHIVE,) = (ROOT / "dist").glob("*.tar.gz")
MLP = MODELS / "mlp"


def on_old_glibc(program, *folders):
    path = ":".join(map(str, [OLD_GLIBC, *folders]))
    return [OLD_GLIBC / "ld-2.28.so", "--inhibit-cache", "--library-path", path, program]


def run(*command, cwd=None, path=""):
    result = subprocess.run(command, cwd=cwd, env={"PATH": path}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=sorted(PYTHONS))
def environment(request, tmp_path_factory):
    """Of a conda Python, which runs on an old glibc. Nothing is on the path while it installs."""
    folder, python = tmp_path_factory.mktemp("env"), PYTHONS[request.param]
    run(python / "bin/python", "-m", "venv", folder)
    sources = "--no-index", "--only-binary=:all:", "-f", python / "wheels", "-f", ROOT / "dist"
    run(folder / "bin/pip", "install", *sources, "etlens", "pytest")
    return folder


def test_the_workflows_tests_pass(environment, tmp_path):
    tests = Path(__file__).with_name("test_installed.py")
    assert "3 passed" in run(environment / "bin/pytest", "--noconftest", tests, cwd=tmp_path)


def test_the_wheel_has_its_tag_and_needs_nothing_of_the_build(environment):
    (description,) = environment.glob("lib/*/*/etlens-*.dist-info/WHEEL")
    assert "manylinux_2_28" in description.read_text()
    for binary in environment / "bin/etlens", *environment.glob("lib/*/*/etlens/*.so"):
        section = subprocess.check_output(["readelf", "--dynamic", binary], text=True)
        assert not re.search(r"RPATH|RUNPATH|libstdc|libgcc", section)


def test_the_readmes_commands_run(environment, phone, tmp_path):
    (tmp_path / "bin").mkdir()
    command = shlex.join(map(str, on_old_glibc(environment / "bin/etlens")))
    write_script(tmp_path / "bin/etlens", f'#!/bin/sh\nexec {command} "$@"\n')
    lay_out_examples(tmp_path)
    scripts = "".join(code_blocks(ROOT / "README.md", "sh")).replace("\\\n", "")
    lines = re.findall(r"^etlens .*", scripts, re.MULTILINE)
    assert len(lines) > 3
    (tmp_path / "etlens-runner").symlink_to(BUILD / "etlens-executorch-runner")
    path = f"{tmp_path / 'bin'}:{phone.env['PATH']}"
    for line in lines:
        run("/bin/sh", "-c", line, cwd=tmp_path, path=path)


def test_the_package_compiles_and_runs_a_model(environment, tmp_path):
    (packages,) = environment.glob("lib/*/site-packages")
    script = f"""
import os, sys
sys.path.insert(0, {str(packages)!r})
import etlens, numpy
numpy.save("output_0.npy", etlens.compile(sys.argv[1], target="xnnpack")(numpy.load(sys.argv[2])))
print(os.confstr("CS_GNU_LIBC_VERSION"))
"""
    interpreter = (environment / "bin/python").resolve()
    python = on_old_glibc(interpreter, interpreter.parents[1] / "lib", CONDA / "lib")  # For NumPy.
    files = MLP / "model.pt2", MLP / "io/0/input_0.npy"
    assert run(*python, "-c", script, *files, cwd=tmp_path) == "glibc 2.28\n"
    assert_outputs_match(tmp_path, MLP / "io/0")


def test_the_archive_has_the_command(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        assert sorted(archive.getnames()) == ["LICENSE", "etlens"]
        archive.extractall(tmp_path, filter="data")
    flags = "--inputs", MLP / "io/0", "--output-dir", tmp_path
    run(*on_old_glibc(tmp_path / "etlens"), "run", MLP / "model.pte", *flags)
    assert_outputs_match(tmp_path / "0", MLP / "io/0")
