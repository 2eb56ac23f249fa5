"""`cmake --install`, used from another prefix after its sources and its build are gone."""

import re
import shutil
import subprocess

import pytest
from fixture_calls import assert_outputs_match
from harness import MODELS, ROOT
from installing import VERSION, built_once, copy_of_tree, run

MLP = MODELS / "mlp"
DOCUMENTED = re.findall(r"^\| `(\S+\.h)`", (ROOT / "docs/cpp-api.md").read_text(), re.MULTILINE)


def install_and_build_example(folder):
    source = copy_of_tree(folder / "source")
    run("cmake", "--preset", "release", "-DETLENS_TESTS=OFF", cwd=source)
    run("cmake", "--build", "--preset", "release", cwd=source)
    run("cmake", "--install", source / "build", "--prefix", folder / "first prefix")
    shutil.rmtree(source)
    prefix = (folder / "first prefix").rename(folder / "moved prefix")

    example = ["-S", ROOT / "examples/cmake", "-B", folder / "example", "-G", "Ninja"]
    run("cmake", *example, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder / "example")


@pytest.fixture
def example(tmp_path_factory):
    return built_once(tmp_path_factory, install_and_build_example) / "example"


@pytest.fixture
def prefix(example):
    return example.with_name("moved prefix")


def test_the_command_is_installed(prefix):
    assert VERSION in run(prefix / "bin/etlens", "--version")


def test_an_outside_project_runs_a_model(example, tmp_path):
    run(example / "run_model", MLP / "model.pte", MLP / "io/0", tmp_path)
    assert_outputs_match(tmp_path, MLP / "io/0")


def test_an_outside_project_uses_the_tracer_alone(example, prefix, tmp_path):
    commands = run("ninja", "-C", example, "-t", "commands", "trace_spans")
    assert "libetlens_tracer.a" in commands
    assert "libetlens.a" not in commands
    run(example / "trace_spans", tmp_path / "run.etdp")
    events = run(prefix / "bin/etlens", "inspect", tmp_path / "run.etdp", "--events")
    assert "wait_for_camera" in events


def compile_includes(prefix, folder, headers, *flags):
    source = folder / "includes.cpp"
    source.write_text("".join(f"#include <etlens/{header}>\n" for header in headers))
    paths = ["-I", prefix / "include", "-isystem", prefix / "include/etlens/third_party"]
    return run("c++", "-std=c++20", *paths, *flags, source)


def test_the_table_has_every_header_that_the_manual_names():
    pages = "".join((ROOT / "docs" / name).read_text() for name in ("cpp-api.md", "tracing.md"))
    assert set(re.findall(r"(?:`|<etlens/)([\w/]+/\w+\.h)[`>]", pages)) == set(DOCUMENTED)


@pytest.mark.parametrize("header", DOCUMENTED)
def test_a_documented_header_compiles_alone(header, prefix, tmp_path):
    compile_includes(prefix, tmp_path, [header], "-fsyntax-only")


def test_no_other_header_is_installed_than_those_need(prefix, tmp_path):
    used = compile_includes(prefix, tmp_path, DOCUMENTED, "-MM")
    folder = prefix / "include/etlens"
    installed = {str(path.relative_to(folder)) for path in folder.rglob("*.h")}
    ours = {header for header in installed if not header.startswith("third_party/")}
    assert ours == set(re.findall(r"/include/etlens/(\S+\.h)", used)) >= {"api/load.h"}


def test_the_headers_need_only_the_prefix_and_the_standard_library(prefix, tmp_path):
    used = compile_includes(prefix, tmp_path, DOCUMENTED, "-M")
    assert "third_party/fmt/core.h" in used
    # This machine has these, so that leaning on them would not fail by itself.
    for library in ("CLI/", "flatbuffers/", "fmt/", "hwy/", "rapidjson/", "zlib.h"):
        assert f"/usr/include/{library}" not in used


def test_one_message_names_all_that_is_missing(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *nowhere]
    message = subprocess.run(command, capture_output=True, text=True).stderr
    assert message.count("CMake Error") == 1
    for name in (
        "apt install",
        "libfast-float-dev",
        "libfmt-dev",
        "libhwy-dev",
        "zlib1g-dev",
        "environment.yml",
    ):
        assert name in message
