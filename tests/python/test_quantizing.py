"""`compile` quantizes as the command does, on samples in any form."""

import etlens
import numpy as np
import pytest
from harness import MODELS, etlens_json
from samples import random_calls, save_calls

MLP = MODELS / "mlp/model.pt2"
CALLS = random_calls((2, 8))


def quantized(calibrate, source=MLP, **options):
    options = {"quantize": "int8"} | options
    return etlens.compile(source, target="xnnpack", calibrate=calibrate, **options)


def test_it_says_and_writes_what_the_command_does(tmp_path):
    folder = save_calls(tmp_path / "samples", CALLS)
    options = {"min_snr": 10, "max_kl": 0.5, "max_size": "1MB", "keep_float": "layer10"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--target=xnnpack", "--quantize=int8", "--calibrate", folder, "-o", tmp_path / "a"]
    printed = etlens_json("compile", MLP, *flags)["quantization"]
    program = quantized(folder, **options, save_recipe=tmp_path / "r.json")
    report = program.compilation.quantization
    parts = {"budget": vars(report.budget), "layers": [*map(vars, report.layers)]}
    assert vars(report) | parts == printed
    assert program.buffer == (tmp_path / "a").read_bytes()
    assert quantized(folder, quantize=None, recipe=tmp_path / "r.json").buffer == program.buffer
    assert etlens.compile(MLP).compilation.quantization is None


def from_one_buffer():
    buffer = np.empty((2, 8), "float32")
    for (array,) in CALLS:
        buffer[...] = array
        yield buffer


def test_samples_come_in_any_form(tmp_path):
    folder = save_calls(tmp_path, CALLS)
    expected = quantized(folder).buffer
    for samples in (
        CALLS,
        iter(CALLS),
        from_one_buffer(),
        [array for (array,) in CALLS],
        [[array.tolist()] for (array,) in CALLS],
        np.stack([array for (array,) in CALLS]),
        [*CALLS[:19], folder / "19"],
        {"forward": str(folder)},
    ):
        assert quantized(samples).buffer == expected


def test_each_method_has_its_own_samples():
    source = {name: MODELS / f"two_methods/{name}.pt2" for name in ("encode", "decode")}
    program = quantized({"encode": random_calls((1, 8)), "decode": random_calls((1, 2))}, source)
    assert [layer.scheme for layer in program.compilation.quantization.layers] == ["int8", "int8"]


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        ([*CALLS, (np.full((2, 8), np.nan, "float32"),)], "sample 20: element 0 of input 0 is NaN"),
        ([*CALLS, (np.zeros((8, 2), "float32"),)], "sample 20: .* wrong shape"),
        ([*CALLS, CALLS[0] * 2], "sample 20: forward expects 1 input"),
        (iter([]), "has no samples"),
        (32, "takes a folder"),
    ],
)
def test_bad_samples_are_refused(samples, cause):
    with pytest.raises(etlens.Error, match=cause):
        quantized(samples)


def test_few_samples_get_a_warning():
    with pytest.warns(RuntimeWarning, match="only 4 distinct samples"):
        quantized(CALLS[:4])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"min_snr": float("nan")}, "--min-snr"),
        ({"max_kl": -1}, "--max-kl"),
        ({"max_size": -1}, "--max-size"),
        ({"quantize": "fp16"}, "Did you mean f16"),
        ({"quantize": None}, "--calibrate has no effect"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(etlens.Error, match=cause):
        quantized(CALLS, **options)


def test_an_unmet_budget_raises_with_the_nearest_program(tmp_path):
    with pytest.raises(etlens.BudgetError, match="No program met") as raised:
        quantized(CALLS, min_snr=90, output=tmp_path / "a.pte", save_recipe=tmp_path / "r.json")
    nearest = raised.value.compilation.quantization
    assert not nearest.meets_budget and 20 < nearest.snr_db < 90
    assert isinstance(raised.value, etlens.Error) and not list(tmp_path.iterdir())
