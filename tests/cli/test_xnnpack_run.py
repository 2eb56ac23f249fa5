"""`run` on programs that are delegated to XNNPACK, against upstream's runtime."""

import re

import numpy as np
import pytest
from fixture_calls import call_folders, calls_by_method, with_inputs
from harness import CORPUS, ROOT, XNNPACK, etlens, etlens_json, refusal
from upstream_runner import trace_on_upstream

from delegates import (
    ODD_ROWS,
    OTHERS,
    OWN,
    inner_events,
    instructions_of,
    name_of,
    nodes_of,
    one_step,
    program_of,
)

MODES = ["tuned", "faithful", "plain"]
NEVER_EMITTED = {"ArgMaxPooling", "Attention"}
QUANTIZED = re.compile("int[48]|bad_calibration|dynamic_rows|dynamic_weight")
PRECISIONS = {"fp16": 2**-9, "bf16": 2**-7}  # Two roundings of the one, and one of the other.


def assert_same_output(case, found, expected):
    if QUANTIZED.search(case.name):
        relative, absolute = 0, one_step(expected)
    else:
        relative = PRECISIONS.get(case.name, 1e-4)
        # A sum that cancels keeps the rounding error of its terms.
        absolute = relative / 10 * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(found, expected, relative, absolute, strict=True)


def assert_same_outputs(case, ours, theirs, prefix):
    count = len(list(theirs.glob(f"{prefix}_*.npy")))
    assert len(list(ours.glob("output_*.npy"))) == count > 0
    for index in range(count):
        found, expected = ours / f"output_{index}.npy", theirs / f"{prefix}_{index}.npy"
        assert_same_output(case, np.load(found), np.load(expected))


def test_the_fixtures_hold_every_kind_of_node():
    source = (ROOT / "src/delegates/xnnpack/node_kinds.cpp").read_text()
    known = set(re.findall(r'\{"(\w+)", ', source))
    found = {node["kind"] for case in OWN for node in nodes_of(case / "model.pte")}
    assert len(known) > 40
    assert found == known - NEVER_EMITTED


def test_the_fixtures_hold_every_length_of_concatenation():
    joins = [n for n in nodes_of(XNNPACK / "joins/model.pte") if n["kind"] == "Concatenate"]
    assert {node["text"].split("Concatenate")[1].count("v") for node in joins} == {2, 3, 4, 5}


PARTLY_PORTABLE = {"float_embedding", "tied_weights"}  # On purpose, for `size`.


@pytest.mark.parametrize("case", [c for c in OWN if c.name not in PARTLY_PORTABLE], ids=name_of)
def test_a_fixture_leaves_no_work_to_other_kernels(case):
    (method,) = etlens_json("show", case / "model.pte")["methods"]
    assert method["backends"] == ["XnnpackBackend"]
    assert set(method["operators"]) <= {"dim_order_ops::_to_dim_order_copy.out"}  # Casts.


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("case", [case for case in OWN if case != ODD_ROWS], ids=name_of)
def test_gives_upstreams_recorded_outputs(case, mode, tmp_path):
    calls = call_folders(case)
    flags = "--mode", mode, "--output-dir", tmp_path
    assert etlens("run", *program_of(case), *with_inputs(calls), *flags).stderr == ""
    for call in calls:
        assert_same_outputs(case, tmp_path / call.name, call, "expected")


@pytest.mark.parametrize("case", OTHERS, ids=name_of)
def test_gives_the_outputs_of_upstreams_runtime(case, tmp_path):
    for method, calls in calls_by_method(case).items():
        for mode in MODES:
            flags = "--method", method, "--mode", mode, "--output-dir", tmp_path / method / mode
            etlens("run", *program_of(case), *with_inputs(calls), *flags)
        for number, call in enumerate(calls):
            theirs = tmp_path / f"theirs_{call.name}"
            flags = "--method", method, "--output-dir", theirs
            trace_on_upstream(case, tmp_path, *flags, call=call.name)
            for mode in MODES:
                ours = tmp_path / method / mode / str(number)
                assert_same_outputs(case, ours, theirs / "0", "output")


@pytest.mark.parametrize("has_values", [False, True], ids=["times", "values"])
@pytest.mark.parametrize("case", OWN, ids=name_of)
def test_a_trace_has_an_event_for_each_node(case, has_values, tmp_path):
    flags = ["--trace", tmp_path / "run.etdp", *["--values", tmp_path / "run.bin"] * has_values]
    etlens("run", *program_of(case), "--inputs", case / "io/0", *flags)
    events = inner_events(tmp_path / "run.etdp", case / "model.etrecord")
    calls = instructions_of(case / "model.pte")
    nodes = [pair for call in calls for pair in enumerate(call.get("nodes", []))]
    for event, (index, node) in zip(events, nodes, strict=True):
        handle = "" if node["debug_handle"] is None else f", handle {node['debug_handle']}"
        assert event["name"] == f"{node['kind']} [node {index}{handle}]"
        assert len(event["raw"]) == 1
        assert [value["has_data"] for value in event["values"]] == [True] * has_values
        if has_values and not case.name.startswith("dynamic"):  # Their shapes are bounds.
            assert event["values"][0]["shape"] == node["shape"]


def test_a_traced_value_is_the_nodes_result(tmp_path):
    case = XNNPACK / "activations"
    files = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", case / "model.pte", "--inputs", case / "io/0", *files)
    events = inner_events(tmp_path / "run.etdp", case / "model.etrecord")
    sums = {event["module"]: event["values"][0]["sum"] for event in events}
    for index, module in enumerate(["gelu", "tanh_gelu", "hardswish", "leaky", "elu", "silu"]):
        expected = np.load(case / f"io/0/expected_{index}.npy").sum()
        assert sums[module] == pytest.approx(expected, rel=1e-4)


def test_weights_that_lie_apart_are_asked_for():
    case = XNNPACK / "weights_apart"
    assert ".ptd" in refusal("run", case / "model.pte", "--inputs", case / "io/0")


def test_a_size_over_its_bound_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((7, 8), np.float32))
    message = refusal("run", XNNPACK / "dynamic_rows/model.pte", "--input", tmp_path / "x.npy")
    assert "over its bound" in message


def test_another_backend_is_named(tmp_path):
    case = XNNPACK / "blocks"
    program = tmp_path / "model.pte"
    content = (case / "model.pte").read_bytes()
    program.write_bytes(content.replace(b"XnnpackBackend", b"UnknownBackend"))
    message = refusal("run", program, "--inputs", case / "io/0")
    assert "UnknownBackend" in message and "--on" in message
    assert nodes_of(program) == []
    for program in CORPUS.glob("public/*_qnn.pte"):
        method = next(m for m in etlens_json("show", program)["methods"] if m["backends"])
        message = etlens("run", program, "--method", method["name"], status=2).stderr
        assert "QnnBackend" in message and "--on" in message
