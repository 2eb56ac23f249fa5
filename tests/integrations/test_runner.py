"""Our tracer inside the real ExecuTorch runtime."""

import re

import numpy as np
import pytest
from fixture_calls import io_folder
from harness import MODELS, etlens, etlens_json, executions, real_files, short_name
from upstream_runner import trace_on_upstream

CASES = ["mlp", "mlp/xnnpack", "cnn/xnnpack", "transformer", "partly_delegated/xnnpack", "cond"]
CASES += ["map", "several_results", "channels_last", "containers", "stateful"]


def first_call(*files):
    return executions(*files)[0]


@pytest.mark.parametrize("case", [MODELS / name for name in CASES], ids=short_name)
def test_the_same_events_and_values_as_upstreams_tracer(case, tmp_path):
    trace_on_upstream(case, tmp_path)
    ours, theirs = first_call(tmp_path, case / "model.etrecord"), first_call(case)
    for event, expected in zip(ours["events"], theirs["events"], strict=True):
        for key in "name", "instruction", "node":
            assert event[key] == expected[key]
        for value, wanted in zip(event["values"], expected["values"], strict=True):
            assert value["shape"] == wanted["shape"]
            assert value["sum"] == pytest.approx(wanted["sum"], abs=1e-4)
    given = np.load(io_folder(case) / "0/input_0.npy")
    assert ours["inputs"][0]["sum"] == pytest.approx(given.sum(dtype=np.float64))


@pytest.mark.parametrize("case", real_files("*f16_logged"), ids=short_name)
def test_16_bit_floats(case, tmp_path):
    trace_on_upstream(case, tmp_path)
    events = first_call(tmp_path, case / "model.etrecord")["events"]
    (sine,) = next(event["values"] for event in events if "sin" in event["name"])
    assert sine["dtype"] == ("bfloat16" if case.name.startswith("b") else "float16")
    assert -1 <= sine["min"] < sine["max"] <= 1


@pytest.mark.parametrize("case", real_files("none_output"), ids=short_name)
def test_a_none_output(case, tmp_path):
    trace_on_upstream(case, tmp_path)
    assert [output["kind"] for output in first_call(tmp_path)["outputs"]] == ["tensor", "none"]


@pytest.mark.parametrize("case", [MODELS / "mlp", *real_files("small_buffer")], ids=short_name)
@pytest.mark.parametrize("flag", ["--values-bytes", "--buffer-bytes"])
def test_too_little_room_is_reported_with_the_size_that_works(case, flag, tmp_path):
    trace_on_upstream(case, tmp_path, flag, 512, "--repeat", 2)
    message = etlens("inspect", tmp_path, case / "model.etrecord").stderr
    enough = re.search(r"warning: .* dropped .* (\d+) bytes would have been enough", message)[1]
    assert trace_on_upstream(case, tmp_path, flag, enough, "--repeat", 2) == ""
    assert etlens_json("inspect", tmp_path)["warnings"] == []


def test_a_ring_and_the_methods_name(tmp_path):
    flags = "--method", "encode", "--ring", "--repeat", 50, "--buffer-bytes", 2048
    trace_on_upstream(MODELS / "encode_only", tmp_path, *flags)
    (block,) = etlens_json("inspect", tmp_path, "--method", "encode")["blocks"]
    assert (block["method"], block["truncated"]) == ("encode", False)
    assert 1 < block["runs"] < 50


def test_a_failed_call_still_gives_its_trace(tmp_path):
    assert "the call failed" in trace_on_upstream(MODELS / "bad_index", tmp_path, status=2)
    assert "did not finish" in etlens("inspect", tmp_path).stderr
