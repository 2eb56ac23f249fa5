"""`compare` on the outputs alone, and its ranking of a quantized model's layers."""

import csv
import io
import math

import numpy as np
import pytest
from comparing import row_of
from harness import FAULTS, MODELS, etlens, etlens_json, refusal

INT8, CLIPPED = FAULTS / "int8", FAULTS / "int8_clipped"
MLP = MODELS / "mlp"


def files(case, *suffixes):
    return [case / ("run.etdp" if x == "etdp" else f"model.{x}") for x in suffixes]


def outputs_of(program, call, folder):
    etlens("run", program, "--inputs", call, "--output-dir", folder)
    return np.load(next(folder.rglob("output_0.npy"))).astype(float)


@pytest.fixture
def samples(tmp_path):
    """A folder of three calls of the int8 cases."""
    random = np.random.default_rng(0)
    for number in range(3):
        (tmp_path / "samples" / str(number)).mkdir(parents=True)
        np.save(tmp_path / f"samples/{number}/input_0.npy", random.normal(size=(8, 8)).astype("f"))
    return tmp_path / "samples"


@pytest.mark.parametrize(
    "suffixes", [("pte", "pt2"), ("pte", "etrecord", "pt2"), ("etdp", "etrecord", "pt2")]
)
def test_the_budget_alone_decides(suffixes):
    sound, clipped = files(INT8, *suffixes), files(CLIPPED, *suffixes)
    report = etlens_json("compare", *sound, "--min-snr", "30", "--min-same-top", "0.9")
    assert report["passed"] and 30 < report["snr_db"] < 45
    assert (report["min_snr"], report["min_same_top"]) == (30, 0.9)
    missed = etlens_json("compare", *sound, "--min-snr", "50", status=1)
    assert not missed["passed"] and "at least 50" in missed["verdict"]
    etlens("compare", *clipped, "--min-snr", "30", status=1)
    etlens("compare", *clipped, "--min-snr", "1")  # Although an operator is at fault.


def test_two_programs_over_a_folder_of_calls(samples, tmp_path):
    programs = INT8 / "model.pte", CLIPPED / "model.pte"
    old, new = (
        np.concatenate(
            [outputs_of(program, samples / str(i), tmp_path / f"{side}{i}") for i in range(3)]
        )
        for side, program in enumerate(programs)
    )
    snr = 10 * math.log10((old**2).sum() / ((new - old) ** 2).sum())
    same_top = (old.argmax(-1) == new.argmax(-1)).mean()
    arguments = "compare", *programs, "--inputs", samples
    report = etlens_json(*arguments, "--min-same-top", str(same_top))
    assert (report["snr_db"], report["same_top"]) == pytest.approx((snr, same_top))
    assert len(report["calls"]) == 3 and report["reference"] == str(programs[0])
    etlens(*arguments, "--min-same-top", str(same_top + 0.01), status=1)
    assert etlens_json(*arguments, status=1)["min_snr"] == 70


@pytest.mark.parametrize("budget", ["--min-snr=30", "--min-same-top=0.1"])
@pytest.mark.parametrize("suffixes", [("pte", "pt2"), ("pte", "etrecord", "pt2")])
def test_a_call_whose_outputs_are_all_nan_fails_the_budget(suffixes, budget, tmp_path):
    np.save(tmp_path / "input_0.npy", np.load(MLP / "io/0/input_0.npy") * np.nan)
    calls = "--inputs", MLP / "io/0", "--inputs", tmp_path
    verdict = etlens_json("compare", *files(MLP, *suffixes), *calls, budget, status=1)["verdict"]
    assert "1 of 2 calls" in verdict and "all NaN" in verdict


def test_a_named_program_replaces_that_of_a_folder():
    report = etlens_json("compare", INT8, CLIPPED / "model.pte", "--min-snr", "30", status=1)
    assert report["reference"] == str(INT8 / "model.pt2")


def test_a_folder_of_calls_serves_the_check_of_operators_too(samples):
    report = etlens_json("compare", *files(INT8, "pte", "etrecord", "pt2"), "--inputs", samples)
    assert [call["checked"] for call in report["calls"]] == [13] * 3


def test_state_lasts_from_call_to_call():
    case = MODELS / "stateful"
    for reference in files(case, "pt2"), []:
        arguments = case / "model.pte", *reference, "--inputs", case / "io"
        assert len(etlens_json("compare", *arguments, "--min-snr", "90")["calls"]) > 1


def test_a_quantized_record_is_no_reference(samples):
    arguments = *files(INT8, "pte", "etrecord"), "--inputs", samples, "--min-snr", "1"
    assert "nothing to hold its outputs" in refusal("compare", *arguments)
    assert etlens_json("compare", *files(MLP, "pte", "etrecord"), "--min-snr", "90")["passed"]


def test_small_float16_weights_are_known_to_be_rounded(tmp_path):
    program, record = tmp_path / "f16.pte", tmp_path / "f16.etrecord"
    scheme = "--target", "xnnpack", "--quantize", "f16"
    etlens("compile", MLP / "model.pt2", *scheme, "-o", program, "--record", record)
    report = etlens_json("compare", program, record, MLP / "model.pt2", "--inputs", MLP / "io")
    assert [layer["scheme"] for layer in report["layers"]] == ["f16", "f16"]


def test_what_was_not_measured_has_not_passed():
    report = etlens_json("compare", *files(INT8, "etdp", "etrecord"), "--min-snr", "1", status=1)
    assert report["snr_db"] is None and "could not be held" in report["verdict"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([INT8, "--min-same-top", "99"], "from 0 to 1"),
        ([INT8, "--min-snr", "30", "--rtol", "0.1"], "outputs alone"),
        (files(INT8, "pte", "pt2"), "--min-snr"),
        ([INT8 / "model.pte", CLIPPED / "model.pte", "--min-snr", "1"], "--inputs"),
        ([INT8 / "model.pte", MODELS / "cnn/model.pt2", "--min-snr", "1"], "input"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in refusal("compare", *arguments)


@pytest.mark.parametrize("case", ["int8", "int8_delegated"])
def test_shares_add_up_and_give_the_gain(case):
    report = etlens_json("compare", FAULTS / case)
    layers = report["layers"]
    assert {layer["module"] for layer in layers} == {"first", "last"}
    shares = [layer["weight_share"] + layer["activation_share"] for layer in layers]
    assert sum(shares) == pytest.approx(1) and shares == sorted(shares, reverse=True)
    gains = [-10 * math.log10(1 - share) for share in shares]
    assert [layer["cost_db"] for layer in layers] == pytest.approx(gains)
    parts = [layer[f"{part}_snr_db"] for layer in layers for part in ("weight", "activation")]
    total = -10 * math.log10(sum(10 ** (-snr / 10) for snr in parts))
    assert total == pytest.approx(report["snr_db"], abs=2)


def test_a_clipped_input_is_the_loss_of_its_reader():
    worst = etlens_json("compare", CLIPPED, status=1)["layers"][0]
    assert (worst["name"], worst["input_from"]) == ("last", "first")
    assert worst["activation_share"] > 0.99
    text = etlens("compare", CLIPPED, "--min-snr", "1", "--format", "csv").stdout
    assert [row["name"] for row in csv.DictReader(io.StringIO(text))] == ["last", "first"]


def test_rows_of_conversions_have_a_module_and_real_units():
    report = etlens_json("compare", INT8)
    assert all(row["module"] for row in report["rows"])
    quantize = row_of(report, "quantized_decomposed_quantize_per_tensor_default_1")
    dequantize = row_of(report, "quantized_decomposed_dequantize_per_tensor_default_3")
    assert (quantize["module"], dequantize["module"]) == ("activation", "last")
    assert quantize["mse"] == pytest.approx(dequantize["mse"], rel=1e-3)
