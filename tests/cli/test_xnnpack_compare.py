"""`compare` inside XNNPACK calls."""

import shutil

import numpy as np
import pytest
from comparing import (
    answer_of,
    assert_includes,
    divergence_in_story,
    diverging,
    first_divergence,
    sound,
    statuses,
)
from fixture_calls import call_folders, calls_by_method, with_inputs
from harness import CORPUS, FAULTS, XNNPACK, etlens, etlens_json, story_of

from delegates import (
    MISPLACED_SOFTMAX,
    ODD_ROWS,
    OTHERS,
    OWN,
    WRONG_WEIGHTS,
    name_of,
    nodes_of,
    program_of,
)


def in_corpus(*names):
    return [CORPUS / "faults" / name for name in names if CORPUS.exists()]


def is_sound(case):
    if case in (ODD_ROWS, MISPLACED_SOFTMAX):
        return False
    is_planted = (case / "answer.json").exists() and answer_of(case)["first_divergence"]
    return not is_planted and not story_of(case).get("first_bad_node")


SOUND = [case for case in OWN + OTHERS if is_sound(case)]
REDUCIBLE = [*WRONG_WEIGHTS, FAULTS / "wrong_delegated_weight", *in_corpus("wrong_layer_xnnpack")]
DELEGATED_FAULTS = [
    FAULTS / "wrong_delegated_weight",
    *in_corpus("wrong_layer_xnnpack", "nan_in_delegate", "alpha_dropped"),
]
CLIPPED = [
    FAULTS / "int8_delegated_clipped",
    *in_corpus("bad_calibration_mlp", "bad_calibration_conv"),
]


def trace_here(case, folder, *flags):
    files = "--trace", folder / "run.etdp", "--values", folder / "run.bin"
    etlens("run", *program_of(case), *flags, *files)
    return folder / "run.etdp"


@pytest.mark.parametrize("case", [c for c in SOUND if (c / "run.bin").exists()], ids=name_of)
def test_upstreams_sound_trace_raises_no_alarm(case):
    files = case / "run.etdp", case / "model.etrecord"
    sound(*files)
    report = sound(*files, *program_of(case))
    assert any(row["delegated"] and row["status"] == "ok" for row in report["rows"])


@pytest.mark.parametrize("case", SOUND, ids=name_of)
def test_a_sound_program_raises_no_alarm(case):
    for method, calls in calls_by_method(case).items():
        flags = "--method", method, *with_inputs(calls)
        report = sound(*program_of(case), case / "model.etrecord", *flags)
        assert report["rows"] and "unchecked" not in statuses(report).values()


@pytest.mark.parametrize("case", SOUND, ids=name_of)
def test_our_sound_trace_raises_no_alarm(case, tmp_path):
    for method, calls in calls_by_method(case).items():
        trace = trace_here(case, tmp_path, "--method", method, *with_inputs(calls))
        sound(trace, case / "model.etrecord")
        sound(trace, case / "model.etrecord", *program_of(case))


def test_the_planted_faults_are_real():
    """The dynamic one is left out: there, PyTorch rounds otherwise even with the right weight."""
    twins = {"wrong_folded_weight": "blocks", "wrong_int8_weight": "int8_linear"}
    for wrong, right in twins.items():
        assert answer_of(XNNPACK / right)["matches_eager"]
        assert not answer_of(XNNPACK / wrong)["matches_eager"]


def test_a_softmax_that_upstream_exports_over_the_channels():
    found = first_divergence(MISPLACED_SOFTMAX)
    assert_includes(found, {"op": "aten._softmax.default", "module": "1", "delegated": True})
    assert found["cause"] is None


def test_rows_of_half_bytes_that_upstreams_runtime_misreads():
    assert first_divergence(ODD_ROWS)["cause"]["kind"] == "backend"
    files = ODD_ROWS / "model.pte", ODD_ROWS / "model.etrecord"
    report = diverging(*files, "--inputs", ODD_ROWS / "io/0")  # It expects upstream's outputs.
    assert set(statuses(report).values()) == {"ok"}
    assert report["first_divergence"]["kind"] == "output"


@pytest.mark.parametrize("evidence", ["upstream's trace", "our trace", "no trace"])
@pytest.mark.parametrize("case", WRONG_WEIGHTS, ids=name_of)
def test_a_wrong_weight_gives_its_node_and_its_name(case, evidence, tmp_path):
    inputs = with_inputs(call_folders(case))
    if evidence == "our trace":
        inputs = [trace_here(case, tmp_path, *inputs)]
    elif evidence == "upstream's trace":
        inputs = [case / "run.etdp"]
    expected = answer_of(case)["first_divergence"]
    cause = {"kind": "weight", "name": expected.pop("weight")}
    (found,) = diverging(case / "model.pte", case / "model.etrecord", *inputs)["divergences"]
    assert_includes(found, expected | {"kind": "value", "delegated": True})
    assert_includes(found["cause"], cause)


def test_layers_before_a_fault_are_sound_and_those_after_it_downstream():
    rows = diverging(XNNPACK / "wrong_folded_weight")["rows"]
    by_block = {row["module"].split(".")[0]: row["status"] for row in rows}
    assert by_block == {"first": "ok", "middle": "wrong", "last": "downstream"}


@pytest.mark.parametrize("case", DELEGATED_FAULTS, ids=name_of)
def test_a_fault_in_a_call_gives_its_node(case):
    files = case / "model.pte", case / "model.etrecord"
    expected = divergence_in_story(case) if story_of(case) else answer_of(case)["first_divergence"]
    expected.pop("cause", None)
    for evidence in [case / "run.etdp"], ["--inputs", case / "io/0"]:
        assert_includes(first_divergence(*files, *evidence), expected)


@pytest.mark.parametrize(
    "case", [FAULTS / "int8_delegated", *in_corpus("alpha_guarded")], ids=name_of
)
def test_the_sound_twin_of_a_fault_raises_no_alarm(case):
    sound(case)


def clipping_in(case):
    """The node that clips, the node whose result it clips, and how much of that."""
    if right := story_of(case):
        nodes = right["first_bad_node"]["node"], right["clipped_node"]["node"]
        return *nodes, right["clipped_fraction"]
    right = answer_of(case)["first_divergence"]
    return right["node"], right["cause"]["name"], right["cause"]["fraction"]


@pytest.mark.parametrize("case", CLIPPED, ids=name_of)
def test_a_clipped_activation_is_named_beside_the_float_model(case):
    node, clipped, fraction = clipping_in(case)
    found = first_divergence(case)
    assert found["node"] == node
    cause = {"kind": "clipping", "name": clipped, "fraction": pytest.approx(fraction, abs=0.03)}
    assert_includes(found["cause"], cause)


@pytest.mark.parametrize("name", ["blocks", "int8_linear", "int4_groups"])
def test_an_output_that_the_blob_does_not_give_blames_the_backend(name, tmp_path):
    case = shutil.copytree(XNNPACK / name, tmp_path / name)
    output = np.load(case / "io/0/expected_0.npy")
    altered = output.copy()
    altered.flat[1] += np.ptp(output)
    values = (case / "run.bin").read_bytes()
    assert output.tobytes() in values
    (case / "run.bin").write_bytes(values.replace(output.tobytes(), altered.tobytes()))
    found = first_divergence(case)
    assert (found["cause"]["kind"], found["delegated"]) == ("backend", True)
    assert found["worst"]["actual"] == pytest.approx(altered.flat[1])


@pytest.mark.parametrize("case", REDUCIBLE, ids=name_of)
def test_a_reduction_is_one_node_that_fails(case, tmp_path):
    bundle = tmp_path / "bug.bpte"
    etlens("compare", case, "--reduce", bundle, status=1)
    layer = "Convolution" if "folded" in case.name else "FullyConnected"
    # No call can take a value that is quantized at run time.
    kinds = ["Convert", layer] if "dynamic" in case.name else [layer]
    assert [node["kind"] for node in nodes_of(bundle)] == kinds
    (test_case,) = etlens_json("run", bundle, status=1)["test_cases"]
    assert not test_case["passed"]
