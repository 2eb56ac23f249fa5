"""`compare` passes only on evidence: outputs within tolerance, and files of one build."""

import shutil

import numpy as np
import pytest
from comparing import (
    answer_of,
    assert_includes,
    diverging,
    first_divergence,
    sound,
    trace_and_record,
    trace_here,
)
from fixture_calls import call_folders, calls_by_method, with_inputs
from harness import FAULTS, MODELS, XNNPACK, etlens_json, refusal
from zip_editor import entries_of, with_entry

MLP = MODELS / "mlp"


def program_and_record(case):
    return case / "model.pte", case / "model.etrecord"


def with_expected(folder, destination, change, index=0):
    """A copy of one call's files, in which an expected output is changed."""
    copy = shutil.copytree(folder, destination)
    path = copy / f"expected_{index}.npy"
    np.save(path, change(np.load(path)))
    return copy


@pytest.mark.parametrize(
    "case", [MLP, FAULTS / "int8", FAULTS / "unknown_operator"], ids=lambda case: case.name
)
def test_an_output_that_is_not_the_expected_one(case, tmp_path):
    folder = with_expected(case / "io/0", tmp_path / "io", lambda output: output * np.float32(1.2))
    report = diverging(*trace_and_record(case), "--inputs", folder)
    assert_includes(report["first_divergence"], {"kind": "output", "node": None})
    assert f"Output 0 is not that of {folder} " in report["verdict"]
    assert "wrong" not in {row["status"] for row in report["rows"]}


def test_an_expected_output_of_another_shape(tmp_path):
    folder = with_expected(MLP / "io/0", tmp_path / "io", lambda output: output[:1])
    assert "shape differs" in diverging(*program_and_record(MLP), "--inputs", folder)["verdict"]


def test_the_first_of_several_outputs_is_checked_without_the_others(tmp_path):
    case = MODELS / "several_results"
    folder = with_expected(case / "io/0", tmp_path / "io", lambda output: output + 1)
    (folder / "expected_1.npy").unlink()
    for later in folder.glob("expected_[2-9].npy"):
        later.unlink()
    assert first_divergence(*program_and_record(case), "--inputs", folder)["kind"] == "output"


def test_the_expected_outputs_of_a_model_with_state(tmp_path):
    case = MODELS / "stateful"
    first, second, *rest = call_folders(case)
    changed = with_expected(second, tmp_path / "io", lambda output: output + 1)
    report = diverging(*program_and_record(case), *with_inputs([first, changed, *rest]))
    assert_includes(report["first_divergence"], {"kind": "output", "call": 1})


def test_a_call_that_is_not_shown_still_fails(tmp_path):
    changed = with_expected(MLP / "io/0", tmp_path / "io", lambda output: output + 1)
    calls = with_inputs([MLP / "io/0", changed])
    report = etlens_json("compare", *program_and_record(MLP), *calls, "--run", 0, status=1)
    assert not report["passed"] and report["divergences"] == []
    assert [call["diverges"] for call in report["calls"]] == [False, True]
    assert report["verdict"] == "Call 0 does not diverge, but call 1 does."


@pytest.mark.parametrize("name", ["mlp", "stateful"])
def test_calls_on_equal_inputs_each_have_their_expected_outputs(name, tmp_path):
    case = MODELS / name
    files = trace_here(case, tmp_path / "trace", calls=(0, 0)), case / "model.etrecord"
    changed = with_expected(case / "io/0", tmp_path / "io", lambda output: output + 100)
    report = diverging(*files, *with_inputs([case / "io/0", changed]))
    assert_includes(report["first_divergence"], {"kind": "output", "call": 1})


def test_equal_inputs_in_a_trace_that_lacks_them(tmp_path):
    case = MODELS / "varied_inputs"
    first, *rest = call_folders(case)
    changed = with_expected(first, tmp_path / "io", lambda output: output + 1)
    diverging(*trace_and_record(case), *with_inputs([changed, *rest]))
    surplus = with_inputs([first, *rest, changed])
    assert f"{changed}: no call" in refusal("compare", *trace_and_record(case), *surplus)


def test_inputs_of_no_traced_call_are_refused(tmp_path):
    case = MODELS / "dynamic"
    files = trace_here(case, tmp_path), *program_and_record(case)
    sound(*files, "--inputs", case / "io/0")
    assert f"{case / 'io/1'}: no call" in refusal("compare", *files, "--inputs", case / "io/1")


def test_expected_outputs_of_an_unknown_state_are_refused(tmp_path):
    case = MODELS / "stateful"
    files = trace_here(case, tmp_path / "trace", calls=(0, 1, 2)), case / "model.etrecord"
    sound(*files, "--inputs", case / "io/1")
    changed = with_expected(case / "io/1", tmp_path / "io", lambda output: output + 1)
    assert "could not be checked" in refusal("compare", *files, "--inputs", changed)


def test_calls_that_name_their_methods():
    case = MODELS / "two_methods"
    files = program_and_record(case)
    calls = [(name, folders[0]) for name, folders in calls_by_method(case).items()][::-1]
    report = sound(*files, *(f"--call={name}={folder}" for name, folder in calls))
    assert [(each["method"], each["inputs"]) for each in report["calls"]] == [
        (name, str(folder)) for name, folder in calls
    ]
    name, folder = calls[0]
    assert "nosuch" in refusal("compare", *files, f"--call=nosuch={folder}")
    assert "METHOD=DIR" in refusal("compare", *files, f"--call=={folder}")
    assert "0 inputs" in refusal("compare", *files, f"--call={name}")
    assert "mixed" in refusal("compare", *files, f"--call={name}={folder}", "--inputs", folder)


def test_an_export_of_other_shapes_is_refused():
    other = MODELS / "cnn/model.pt2"
    assert f"{other} takes other inputs" in refusal("compare", *program_and_record(MLP), other)


def test_an_export_that_cannot_be_evaluated_is_no_pass(tmp_path):
    entries = entries_of(MLP / "model.pt2")
    (name,) = (name for name in entries if name.endswith("/model.json"))
    graph = entries[name].replace(b"aten.relu.default", b"mine.unknown.default")
    export = with_entry(MLP / "model.pt2", tmp_path / "model.pt2", name, graph)
    message = refusal("compare", *program_and_record(MLP), export)
    assert f"mine.unknown.default of {export} could not be evaluated" in message


def test_a_record_of_another_model_is_refused():
    record = MODELS / "cnn/model.etrecord"
    assert "does not belong" in refusal("compare", MLP / "model.pte", record)
    assert "does not belong" in refusal("compare", MLP / "run.etdp", record)


def test_a_weight_in_a_ptd_that_is_not_the_records(tmp_path):
    case = MODELS / "external_weights"
    data = bytearray((case / "model.ptd").read_bytes())
    last = len(data.rstrip(b"\0")) - 1
    data[last] ^= 0x80  # The sign of the last weight.
    (tmp_path / "other.ptd").write_bytes(data)
    files = *trace_and_record(case), case / "model.pte"
    sound(*files, case / "model.ptd")
    assert first_divergence(*files, tmp_path / "other.ptd")["cause"]["kind"] == "weight"
    assert any(".ptd that was not given" in note for note in sound(*files)["notes"])
    both = case / "model.ptd", tmp_path / "other.ptd"
    assert "is also in" in refusal("compare", *files, *both)


@pytest.mark.parametrize(
    ("right", "wrong"), [("blocks", "wrong_folded_weight"), ("int8_linear", "wrong_int8_weight")]
)
def test_a_delegated_program_that_is_not_the_one_that_was_traced(right, wrong):
    """The trace agrees with the record, so only the program's own weights can tell."""
    expected = answer_of(XNNPACK / wrong)["first_divergence"]
    cause = {"kind": "weight", "name": expected.pop("weight")}
    files = *trace_and_record(XNNPACK / right), XNNPACK / wrong / "model.pte"
    (found,) = diverging(*files)["divergences"]
    assert_includes(found, expected)
    assert_includes(found["cause"], cause)


def test_a_debug_buffer_of_another_run_is_refused(tmp_path):
    case = MODELS / "varied_inputs"
    trace = trace_here(case, tmp_path / "new", calls=(0,))
    stale = trace_here(case, tmp_path / "old", calls=(1,)).with_suffix(".bin")
    assert str(stale) in refusal("compare", trace, case / "model.etrecord", "--values", stale)
