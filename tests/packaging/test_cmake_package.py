"""`cmake --install`, used from another prefix after its sources and its build are gone."""

import shutil

import pytest
from fixture_calls import assert_outputs_match
from harness import MODELS, ROOT
from installing import VERSION, built_once, copy_of_tree, run

MLP = MODELS / "mlp"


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


def test_the_headers_need_only_the_prefix_and_the_standard_library(prefix, tmp_path):
    include = prefix / "include"
    third_party = include / "etlens/third_party"
    headers = [path for path in include.rglob("*.h") if not path.is_relative_to(third_party)]
    source = tmp_path / "all.cpp"
    source.write_text("".join(f"#include <{path.relative_to(include)}>\n" for path in headers))
    used = run("c++", "-std=c++20", "-M", "-I", include, "-isystem", third_party, source)
    assert "third_party/fmt/core.h" in used
    # This machine has these, so that leaning on them would not fail by itself.
    for library in ("CLI/", "flatbuffers/", "fmt/", "hwy/", "protozero/", "rapidjson/", "zlib.h"):
        assert f"/usr/include/{library}" not in used
