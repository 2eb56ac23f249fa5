"""The analyses on programs that `compile --target xnnpack` writes."""

import itertools
import math

import pytest
from comparing import sound
from fixture_calls import call_folders, with_inputs
from harness import FAULTS, MODELS, XNNPACK, etlens, etlens_json
from upstream_runner import trace_on_upstream

from delegates import inner_events, instructions_of

CASES = [
    *(MODELS / name for name in ("cnn", "transformer", "dynamic", "channels_last", "stateful")),
    *(MODELS / name for name in ("cond", "map", "scan", "nested_control", "several_results")),
    FAULTS / "int8",
]


def compiled(case, folder, *flags):
    folder.mkdir(exist_ok=True)
    program, record = folder / "model.pte", folder / "model.etrecord"
    etlens("compile", case / "model.pt2", "-o", program, "--record", record, *flags)
    return program, record


def delegated(case, folder, *flags):
    return compiled(case, folder, "--target", "xnnpack", *flags)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_trace_from_stock_is_sound_and_has_its_layers(case, tmp_path):
    files = delegated(case, tmp_path)
    assert etlens_json("verify", *files)["problems"] == []
    trace_on_upstream(case, tmp_path, program=files[0])
    sound(tmp_path / "run.etdp", *files, case / "model.pt2")
    events = inner_events(tmp_path / "run.etdp", *files)
    assert events and all(event["mapping"] != "uncertain" for event in events)
    assert all(event["op_types"] for event in events)


def test_weights_in_a_ptd_are_run_compared_and_named(tmp_path):
    case, weights = MODELS / "transformer", tmp_path / "model.ptd"
    files = *delegated(case, tmp_path, "--weights", weights), weights
    assert sound(*files, *with_inputs(call_folders(case)))["outputs"]
    modules = [part["name"] for part in etlens_json("size", *files, "--by", "module")["parts"]]
    assert "layers.0.attention.qkv" in modules


def test_a_portable_build_against_a_delegated_one(tmp_path):
    case = MODELS / "transformer"
    compiled(case, tmp_path / "old")
    calls = [
        each for each in instructions_of(*delegated(case, tmp_path / "new")) if "nodes" in each
    ]
    result = etlens_json("diff", tmp_path / "old", tmp_path / "new")
    assert result["methods"][0]["delegate_calls"] == {"old": 0, "new": len(calls)}
    assert any("different backends" in note for note in result["notes"])


def test_plan_counts_the_workspace_of_upstreams_call():
    """Its three convolutions follow a transpose, and none can work in place."""
    files = XNNPACK / "blocks/model.pte", XNNPACK / "blocks/model.etrecord"
    (call,) = instructions_of(*files)
    floats = [math.prod(node["shape"]) for node in call["nodes"][:-1]]
    rounded = [(4 * count + 15) // 16 * 16 for count in floats]
    (method,) = etlens_json("plan", *files)["methods"]
    assert method["workspace_bytes"] == max(map(sum, itertools.pairwise(rounded)))
    (workspace,) = method["workspaces"]
    assert sum(tensor["bytes"] for tensor in workspace["peak_tensors"]) == workspace["bytes"]
    assert all(tensor["module"] for tensor in workspace["peak_tensors"])
    assert "XNNPACK's workspace" in etlens("plan", *files).stdout


def test_a_portable_program_has_no_workspace():
    (method,) = etlens_json("plan", MODELS / "mlp/model.pte")["methods"]
    assert (method["workspace_bytes"], method["workspaces"]) == (0, [])
