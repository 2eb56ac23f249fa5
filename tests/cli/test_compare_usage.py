"""The files, flags and output of `compare`."""

import csv
import io
import re
import shutil

import numpy as np
import pytest
from comparing import (
    answer_of,
    diverging,
    first_divergence,
    sound,
    statuses,
    trace_and_record,
    trace_here,
)
from fixture_calls import call_folders, with_inputs
from harness import FAULTS, MODELS, etlens, etlens_json, refusal

MLP = MODELS / "mlp"
FIRST, MIDDLE = FAULTS / "wrong_first_weight", FAULTS / "wrong_middle_weight"


def culprit_of(case):
    return answer_of(case)["first_divergence"]["node"]


@pytest.mark.parametrize(
    "name", ["wrong_first_weight", "wrong_middle_weight", "hidden_overflow", "overwritten"]
)
def test_a_program_and_a_record_are_run_here(name):
    case = FAULTS / name
    assert first_divergence(case / "model.pte", case / "model.etrecord")["node"] == culprit_of(case)


@pytest.mark.parametrize(
    "name", ["cnn", "transformer", "cond", "scan", "stateful", "dynamic", "channels_last"]
)
def test_a_sound_program_and_its_record(name):
    case = MODELS / name
    folders = call_folders(case)
    report = sound(case / "model.pte", case / "model.etrecord", *with_inputs(folders))
    assert [call["unchecked"] for call in report["calls"]] == [0] * len(folders)


def test_two_traces_of_one_program(tmp_path):
    report = sound(MLP / "run.etdp", trace_here(MLP, tmp_path), MLP / "model.etrecord")
    assert set(statuses(report).values()) == {"ok"}
    assert all(row["max_abs_error"] < 1e-5 for row in report["rows"])


def test_two_builds_are_aligned_through_their_records():
    case = MODELS / "partly_delegated"
    report = sound(case, case / "xnnpack")
    assert statuses(report)["aten_cumsum_default"] == "ok"
    assert all(row["max_abs_error"] < 1e-5 for row in report["rows"])


def test_the_first_of_two_traces_is_the_reference():
    """The two programs have the same input, and each has one weight changed."""
    traces = FIRST / "run.etdp", MIDDLE / "run.etdp"
    rest = FIRST / "model.etrecord", "--inputs", FIRST / "io/0"
    one, other = first_divergence(*traces, *rest), first_divergence(*traces[::-1], *rest)
    assert one["node"] == other["node"] == culprit_of(FIRST)
    assert one["worst"]["expected"] == pytest.approx(other["worst"]["actual"])
    assert one["worst"]["actual"] == pytest.approx(other["worst"]["expected"])
    assert one["worst"]["expected"] - one["worst"]["actual"] == pytest.approx(0.5, abs=1e-5)


def test_a_float_model_shows_the_cost_of_quantizing():
    case = FAULTS / "int8"
    alone = sound(*trace_and_record(case))["rows"][-1]
    beside = sound(*trace_and_record(case), case / "model.pt2")["rows"][-1]
    assert alone["max_abs_error"] < beside["max_abs_error"]
    assert 20 < beside["snr_db"] < 60


def test_unknown_inputs_are_never_a_divergence():
    case = MODELS / "varied_inputs"
    report = sound(*trace_and_record(case), "--inputs", case / "io/1")
    assert [call["inputs"] is not None for call in report["calls"][1:]] == [True, False]
    assert report["calls"][2]["checked"] > 0 and report["calls"][2]["unchecked"] > 0
    assert any("--inputs" in note for note in report["notes"])
    chosen = sound(*trace_and_record(case), "--inputs", case / "io/1", "--run", 2)
    assert chosen["call"] == 2
    assert statuses(chosen)["aten_addmm_default"] == "unchecked"
    assert statuses(chosen)["aten_tanh_default"] == "ok"


def test_inputs_are_matched_to_runs_in_any_order():
    case = MODELS / "varied_inputs"
    report = sound(*trace_and_record(case), *with_inputs(call_folders(case)[::-1]))
    assert [call["unchecked"] for call in report["calls"]] == [0, 0, 0]


def test_a_fault_on_an_input_needs_the_inputs_or_the_program():
    sound(*trace_and_record(FIRST))
    for evidence in ["--inputs", FIRST / "io/0"], [FIRST / "model.pte"]:
        assert first_divergence(*trace_and_record(FIRST), *evidence)["node"] == culprit_of(FIRST)


def test_our_own_traces_hold_their_inputs(tmp_path):
    found = first_divergence(trace_here(FIRST, tmp_path), FIRST / "model.etrecord")
    assert found["node"] == culprit_of(FIRST)


def test_a_fault_in_the_middle_needs_neither():
    assert first_divergence(*trace_and_record(MIDDLE))["node"] == culprit_of(MIDDLE)


def test_inputs_of_the_wrong_shape_are_refused(tmp_path):
    np.save(tmp_path / "input_0.npy", np.zeros((3, 5), np.float32))
    assert "shape" in refusal("compare", *trace_and_record(MLP), "--inputs", tmp_path)


@pytest.mark.parametrize("new_name", ["other.npy", "input_9.npy"])
def test_a_gap_among_the_inputs_is_named(new_name, tmp_path):
    case = MODELS / "containers"
    folder = shutil.copytree(case / "io/0", tmp_path / "call")
    (folder / "input_0.npy").rename(folder / new_name)
    message = refusal("compare", *trace_and_record(case), "--inputs", folder)
    assert "input 0: it is missing" in message


def test_run_asks_for_one_call_of_a_folder_of_calls():
    assert "the folder of one call" in refusal("run", MLP / "model.pte", "--inputs", MLP / "io")


def test_tolerances_can_be_overridden():
    """The planted error is at most 0.5."""
    files = trace_and_record(MIDDLE)
    sound(*files, "--atol", 1)
    sound(*files, "--rtol", 1e6)
    assert first_divergence(*files, "--atol", 1e-3, "--rtol", 0)["node"] == culprit_of(MIDDLE)
    case = MODELS / "transformer"
    diverging(case, "--inputs", case / "io/0", "--atol", 0, "--rtol", 0)


def test_values_can_lie_elsewhere_and_are_asked_for(tmp_path):
    files = shutil.copy(MIDDLE / "run.etdp", tmp_path), MIDDLE / "model.etrecord"
    assert "--values" in refusal("compare", *files)
    assert first_divergence(*files, "--values", MIDDLE / "run.bin")["node"] == culprit_of(MIDDLE)


def test_a_trace_of_times_alone_says_how_to_capture_values():
    message = refusal("compare", *trace_and_record(MODELS / "none_output"))
    assert re.search("debug_buffer_size|--values", message)


def test_values_that_were_cut_short_are_not_a_divergence(tmp_path):
    (tmp_path / "short.bin").write_bytes((MLP / "run.bin").read_bytes()[:100])
    message = refusal("compare", *trace_and_record(MLP), "--values", tmp_path / "short.bin")
    assert "short.bin" in message


def test_a_trace_alone_asks_for_a_record():
    assert "record" in refusal("compare", MLP / "run.etdp").lower()


def test_the_verdict_comes_first():
    expected = answer_of(MIDDLE)["first_divergence"]
    verdict = diverging(MIDDLE)["verdict"]
    for part in expected["node"], expected["module"], expected["source"]:
        assert part in verdict
    assert "in instruction 4:" in verdict
    table = etlens("compare", MIDDLE, status=1).stdout
    assert " ".join(table.split()).startswith(" ".join(verdict.split()))
    assert "middle.bias" in table


@pytest.mark.parametrize(("form", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_rows_as_text(form, delimiter):
    text = etlens("compare", MIDDLE, "--format", form, status=1).stdout
    rows = list(csv.DictReader(io.StringIO(text), delimiter=delimiter))
    for row, expected in zip(rows, diverging(MIDDLE)["rows"], strict=True):
        assert (row["node"], row["status"]) == (expected["node"], expected["status"])
        assert float(row["mse"]) == pytest.approx(expected["mse"], rel=1e-5, abs=0)


@pytest.mark.parametrize(
    "files",
    [trace_and_record(MODELS / "bundled_once"), (*trace_and_record(MLP), MLP / "model.bpte")],
    ids=["record", "bundle"],
)
def test_outputs_are_compared_with_the_stored_ones(files):
    outputs = sound(*files)["outputs"]
    assert outputs
    for output in outputs:
        assert (output["index"], output["passed"]) == (0, True)
        assert output["max_abs_error"] < 1e-5 and output["cosine"] == pytest.approx(1)


def test_a_small_error_in_an_output_is_not_rounded_away(tmp_path):
    folder = shutil.copytree(MLP / "io/0", tmp_path / "io")
    np.save(folder / "expected_0.npy", np.load(folder / "expected_0.npy") + np.float32(1e-4))
    etlens("bundle", MLP / "model.pte", "--inputs", folder, "-o", tmp_path / "model.bpte")
    outputs = sound(*trace_and_record(MLP), tmp_path / "model.bpte", "--atol", 1e-3)["outputs"]
    assert max(output["mse"] for output in outputs) == pytest.approx(1e-8, rel=0.05)


def test_a_reduced_bundle_holds_one_instruction_and_fails(tmp_path):
    bundle = tmp_path / "bug.bpte"
    etlens("compare", MIDDLE, "--reduce", bundle, status=1)
    (method,) = etlens_json("show", bundle)["methods"]
    assert method["operators"] == ["aten::addmm.out"]
    (test_case,) = etlens_json("run", bundle, status=1)["test_cases"]
    assert not test_case["passed"]


def test_nothing_is_reduced_from_a_sound_run(tmp_path):
    sound(MLP, "--reduce", tmp_path / "bug.bpte")
    assert list(tmp_path.iterdir()) == []


def test_a_logged_input_that_is_a_known_one_misread(tmp_path):
    case = FAULTS / "wrong_layout"
    image = np.load(case / "io/0/input_0.npy")
    np.save(tmp_path / "pixels.npy", image.transpose(0, 2, 3, 1).reshape(image.shape))
    files = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", case / "model.pte", "--input", tmp_path / "pixels.npy", *files)
    found = first_divergence(tmp_path / "run.etdp", case / "model.etrecord")
    assert (found["node"], found["cause"]["kind"]) == (culprit_of(case), "layout")
