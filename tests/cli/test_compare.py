"""The verdicts of `compare`: one culprit for each fault, and none for a sound run."""

import numpy as np
import pytest
from comparing import (
    answer_of,
    assert_includes,
    divergence_in_story,
    diverging,
    first_divergence,
    row_of,
    sound,
    statuses,
    trace_and_record,
    trace_here,
)
from fixture_calls import call_folders, traced_folders, with_inputs
from harness import CORPUS, FAULTS, MODELS, UNSOUND_PLANS, real_files, short_name, story_of

PLANTED = sorted(path.parent for path in FAULTS.glob("*/answer.json"))
HARMLESS = [case for case in PLANTED if answer_of(case)["first_divergence"] is None]
HARMFUL = [case for case in PLANTED if case not in HARMLESS]

UNLOGGABLE = ("f16_logged", "bf16_logged", "none_output")  # Upstream cannot trace their values.


def by_name(case):
    return case.name


def right_node(case):
    """What the corpus says goes wrong first, or None."""
    return story_of(case).get("first_bad_node")


def is_sound(case):
    names = (*UNSOUND_PLANS, *UNLOGGABLE, "nan", "bad_index")
    return case.name not in names and right_node(case) is None


SOUND = [
    path.parent
    for path in real_files("run.bin")
    if path.with_name("model.etrecord").exists() and is_sound(path.parent)
]
CORPUS_FAULTS = [path.parent for path in sorted(CORPUS.glob("faults/*/case.json"))]


def test_the_planted_faults_are_real():
    """Upstream's runtime disagrees with PyTorch on each, unless PyTorch overflows too."""
    assert [case.name for case in HARMFUL if answer_of(case)["matches_eager"]] == [
        "hidden_overflow"
    ]


@pytest.mark.parametrize("case", HARMFUL, ids=by_name)
def test_a_fault_gives_one_culprit_and_its_cause(case):
    expected = answer_of(case)["first_divergence"]
    cause = expected.pop("cause")
    report = diverging(case, "--inputs", case / "io/0")
    (found,) = report["divergences"]
    assert_includes(found, expected | {"delegated": answer_of(case)["delegated"]})
    if cause is None:
        assert found["cause"] is None
    else:
        if "fraction" in cause:
            cause["fraction"] = pytest.approx(cause["fraction"], abs=0.03)
        assert_includes(found["cause"], cause)


@pytest.mark.parametrize("case", HARMLESS, ids=by_name)
def test_what_only_resembles_a_fault_raises_no_alarm(case):
    sound(case)
    sound(*trace_and_record(case))
    report = sound(case, *with_inputs(call_folders(case)))
    assert report["rows"] and "unchecked" not in statuses(report).values()


@pytest.mark.parametrize("case", SOUND, ids=short_name)
def test_a_sound_trace_raises_no_alarm(case):
    sound(case)
    sound(*trace_and_record(case))


@pytest.mark.parametrize(
    "case", [case for case in SOUND if "two_methods" not in case.name], ids=short_name
)
def test_a_sound_trace_is_checked_whole_given_its_inputs(case):
    report = sound(case, *with_inputs(traced_folders(case)))
    assert report["calls"]
    assert [call["unchecked"] for call in report["calls"]] == [0] * len(report["calls"])


@pytest.mark.parametrize("case", [c for n in UNLOGGABLE for c in real_files(n)], ids=short_name)
def test_what_upstream_cannot_log_is_sound_when_traced_here(case, tmp_path):
    report = sound(trace_here(case, tmp_path), case / "model.etrecord")
    assert set(statuses(report).values()) == {"ok"}
    narrow = {"f16_logged": "float16", "bf16_logged": "bfloat16"}.get(case.name, "float32")
    assert narrow in {row["dtype"] for row in report["rows"]}


def test_the_faults_of_the_corpus_and_a_born_nan():
    found = first_divergence(MODELS / "nan")
    assert_includes(found, {"kind": "nan", "node": "aten_log_default", "instruction": 1})
    assert found["worst"]["actual"] == "NaN"
    for case in CORPUS_FAULTS:
        right = right_node(case)
        if right is None or right["delegated"] or case.name == "bad_index":
            continue
        for files in [case], trace_and_record(case):
            assert_includes(first_divergence(*files), divergence_in_story(case))


@pytest.mark.parametrize(
    "case",
    [FAULTS / "wrong_delegated_weight"]
    + [case for case in CORPUS_FAULTS if (right_node(case) or {}).get("delegated")],
    ids=by_name,
)
def test_a_fault_inside_a_delegate_names_its_call(case):
    instruction = (right_node(case) or {"instruction": 0})["instruction"]
    found = first_divergence(case, "--inputs", case / "io/0")
    assert_includes(found, {"delegated": True, "instruction": instruction})


@pytest.mark.parametrize("case", [c for n in UNSOUND_PLANS for c in real_files(n)], ids=short_name)
def test_an_unsound_plan_is_the_cause(case):
    found = first_divergence(case, *with_inputs(call_folders(case)))
    assert found["cause"]["kind"] == "overwritten"
    assert found["cause"]["instruction"] <= found["instruction"]


@pytest.mark.parametrize("case", real_files("bad_index"), ids=short_name)
def test_a_kernel_that_fails(case):
    found = first_divergence(case / "model.pte", case / "model.etrecord", "--inputs", case / "io/0")
    assert_includes(found, {"kind": "failure", "op": "aten.embedding.default"})


def test_later_operators_are_merely_downstream():
    report = diverging(FAULTS / "wrong_middle_weight")
    computing = {node: s for node, s in statuses(report).items() if "permute" not in node}
    assert computing == {
        "aten_addmm_default": "ok",
        "aten_tanh_default": "ok",
        "aten_addmm_default_1": "wrong",
        "aten_tanh_default_1": "downstream",
        "aten_addmm_default_2": "downstream",
    }
    inherited = row_of(report, "aten_tanh_default_1")
    assert inherited["new_error"] <= inherited["tolerance"] < inherited["max_abs_error"]


def test_the_worst_element_and_the_metrics():
    """The fault adds 0.5 to bias[1], and so to column 1 of both rows."""
    case = FAULTS / "wrong_first_weight"
    report = diverging(case, "--inputs", case / "io/0")
    worst, row = report["first_divergence"]["worst"], row_of(report, "aten_addmm_default")
    assert worst["index"] in ([0, 1], [1, 1])
    assert worst["actual"] - worst["expected"] == pytest.approx(0.5, abs=1e-5)
    assert row["max_abs_error"] == pytest.approx(0.5, abs=1e-5)
    assert row["mse"] == pytest.approx(2 * 0.5**2 / 16, rel=1e-4)
    assert_includes(row, {"dtype": "float32", "shape": [2, 8], "nan_count": 0, "inf_count": 0})
    assert row["snr_db"] < 30 and 0 < row["cosine"] < 1


def test_harmless_nans_and_infinities_are_still_counted():
    rows = sound(FAULTS / "masked_softmax")["rows"]
    assert max(row["inf_count"] for row in rows) == 10
    assert next(row["nan_count"] for row in rows if "softmax" in row["op"]) == 4
    negative = np.sin(np.load(FAULTS / "guarded_log/io/0/input_0.npy")) < 0
    assert row_of(sound(FAULTS / "guarded_log"), "aten_log_default")["nan_count"] == negative.sum()


@pytest.mark.parametrize(
    ("name", "op"), [("unknown_operator", "indices_backward"), ("random_operator", "rand")]
)
def test_an_operator_that_cannot_be_evaluated_is_skipped_with_a_note(name, op):
    report = sound(FAULTS / name)
    (skipped,) = (row for row in report["rows"] if row["status"] == "skipped")
    assert op in skipped["op"]
    assert any(op in note for note in report["notes"])
    assert statuses(report)["aten_addmm_default"] == "ok"


@pytest.mark.parametrize("name", ["int8_clipped", "int8_delegated_clipped"])
def test_clipping_is_a_divergence_only_beside_the_float_model(name):
    case = FAULTS / name
    assert any("clip" in note for note in sound(*trace_and_record(case))["notes"])
    found = first_divergence(*trace_and_record(case), case / "model.pt2")
    assert found["cause"]["kind"] == "clipping"


def test_each_iteration_of_a_loop_has_a_row():
    report = sound(MODELS / "map", "--inputs", MODELS / "map/io/0")
    sines = [row for row in report["rows"] if row["op"] == "aten.sin.default"]
    assert [(row["iteration"], row["status"]) for row in sines] == [(n, "ok") for n in range(3)]


def test_each_result_of_an_operator_has_a_row():
    rows = [row for row in sound(FAULTS / "tied_topk")["rows"] if "topk" in row["op"]]
    assert [(row["result"], row["dtype"]) for row in rows] == [(0, "float32"), (1, "int64")]
