import json

import pytest
from harness import MODELS, etlens, etlens_json, real_files, refusal, short_name


@pytest.mark.parametrize("kind", ["pte", "bpte", "ptd", "etrecord", "pt2"])
def test_every_real_file_opens(kind):
    for path in real_files(f"*.{kind}"):
        result = etlens_json("show", path)
        assert result["format"] == kind
        assert not [method for method in result.get("methods", []) if "unreadable" in method]
        assert path.name in etlens("show", path).stdout


@pytest.mark.parametrize(
    "facts",
    [x for x in real_files("facts.json") if x.with_name("model.pte").exists()],
    ids=short_name,
)
def test_a_program_is_as_upstream_describes_it(facts):
    expected = json.loads(facts.read_text())["portable"]
    methods = etlens_json("show", facts.with_name("model.pte"))["methods"]
    assert {op for m in methods for op in m["operators"]} == {
        op.rstrip(".") for op in expected["operators"]
    }
    assert sum(method["arena_bytes"] for method in methods) == expected["arena_bytes"]
    assert sum(len(method["instructions"]) for method in methods) == expected["instructions"]


def test_containers_dynamic_shapes_and_offsets():
    containers = etlens("show", MODELS / "containers/model.pte").stdout
    assert "({'pair': [%1: f32[4], %2: f32[4]], 'scale': %3: f32[2]}, %4: int, bias=" in containers
    assert "f32[<=" in etlens("show", MODELS / "dynamic/model.pte").stdout
    assert "@1+" not in containers
    assert "%1: f32[4] @1+80" in etlens("show", MODELS / "containers/model.pte", "--memory").stdout


def test_backends():
    (method,) = etlens_json("show", MODELS / "mlp/xnnpack/model.pte")["methods"]
    assert (method["backends"], method["operators"]) == (["XnnpackBackend"], [])


def test_one_instruction_with_its_source():
    files = MODELS / "mlp/model.pte", MODELS / "mlp/model.etrecord"
    text = etlens("show", *files, "--instruction", 1).stdout
    assert "aten::addmm.out(" in text and "module  layer1" in text and "models.py:24" in text
    assert "no instruction 99" in refusal("show", *files, "--instruction", 99)
    assert "does not belong" in refusal("show", files[0], MODELS / "cnn/model.etrecord")


def test_a_trace():
    result = etlens_json("show", MODELS / "transformer/run.etdp")
    assert [(x["name"], x["runs"]) for x in result["blocks"]] == [("Default", 1), ("Execute", 5)]
