"""Running programs of Vulkan, TOSA, CpuBackend and Cortex-M, and those of closed backends."""

import numpy as np
import pytest
from backends import (
    CLOSED,
    RUNNABLE,
    ProgramEditor,
    answer_of,
    calls_of,
    files_of,
    inputs_of,
    outputs_in,
)
from harness import etlens, etlens_json, refusal


def snr_db(expected, actual):
    noise = np.square(expected.astype(float) - actual).sum()
    return 10 * np.log10(np.square(expected.astype(float)).sum() / max(noise, 1e-300))


def pairs_of_outputs(name, folder):
    for index, call in enumerate(calls_of(name)):
        given = outputs_in(folder / str(index), "output")
        yield from zip(outputs_in(call, "expected"), given, strict=True)


@pytest.mark.parametrize("mode", ["tuned", "faithful", "plain"])
@pytest.mark.parametrize("name", RUNNABLE)
def test_a_program_runs_from_its_own_bytes(name, mode, tmp_path):
    etlens("run", files_of(name)[0], *inputs_of(name), "--mode", mode, "--output-dir", tmp_path)
    is_integer = name.startswith(("tosa_int", "cortex_m"))
    # Vulkan's exporter drops the rounding between layers in float, which eager keeps.
    least_db = {"vulkan_f16": 55, "vulkan_int8": 30}.get(name.split("-")[0], 110)
    for expected, actual in pairs_of_outputs(name, tmp_path):
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
        if is_integer:
            assert answer_of(name)["is_backends"]
            np.testing.assert_allclose(actual, expected, rtol=2e-7)  # The same levels, as floats.
        else:
            assert snr_db(expected, actual) > least_db


@pytest.mark.parametrize("name", CLOSED)
def test_a_closed_call_is_computed_from_the_record(name, tmp_path):
    result = etlens("run", *files_of(name), *inputs_of(name), "--output-dir", tmp_path)
    assert "from the record" in result.stderr and "not the device's" in result.stderr
    assert all(snr_db(*pair) > 110 for pair in pairs_of_outputs(name, tmp_path))
    assert "1 call of" in etlens_json("run", *files_of(name))["stand_ins"]
    assert "ETRecord" in refusal("run", files_of(name)[0], *inputs_of(name))


@pytest.mark.parametrize(
    "name", ["vulkan-assortment", "vulkan-dynamic_encoder", "cpu-assortment", "tosa_fp-assortment"]
)
def test_a_backend_that_nobody_knows_gets_its_arguments_in_order(name, tmp_path):
    editor = ProgramEditor(name)
    editor.data = editor.data.replace(b"Backend", b"Unknown")
    files = editor.save(tmp_path)
    result = etlens("run", *files, *inputs_of(name), "--output-dir", tmp_path)
    assert "Unknown" in result.stderr
    assert all(snr_db(*pair) > 110 for pair in pairs_of_outputs(name, tmp_path))


def test_a_bundle_whose_blob_never_ran_has_not_passed(tmp_path):
    program, record = files_of("coreml-residual")
    etlens("bundle", program, *inputs_of("coreml-residual"), "-o", tmp_path / "m.bpte")
    assert "has not passed" in etlens("run", tmp_path / "m.bpte", record, status=2).stderr

    for prefix in "input", "expected":
        (value,) = outputs_in(calls_of("coreml-residual")[0], prefix)
        np.save(tmp_path / f"{prefix}_0.npy", value + 1)
    etlens("bundle", program, "--inputs", tmp_path, "-o", tmp_path / "wrong.bpte")
    etlens("run", tmp_path / "wrong.bpte", record, status=1)


def test_the_record_of_another_export_stands_in_for_nothing():
    program, record = files_of("ethos_u-residual")[0], files_of("vulkan-gated")[1]
    assert "does not belong" in refusal("run", program, record)


@pytest.mark.parametrize(
    ("name", "magic"),
    [("vulkan-residual", b"VK00"), ("cpu-residual", b"NPTG"), ("tosa_fp-encoder", b"TOSA")],
)
def test_a_damaged_blob_gets_a_message_and_is_one_unit(name, magic, tmp_path):
    editor = ProgramEditor(name)
    start = editor.data.rindex(magic) - 4
    editor.data[start : start + 4] = b"\xf0\xff\xff\x0f"
    program, record = editor.save(tmp_path)
    assert "damaged" in refusal("run", program, *inputs_of(name))
    assert "damaged" in etlens("show", program).stdout
    assert "damaged" in etlens("run", program, record, *inputs_of(name)).stderr
    assert "has not passed" in refusal("compare", program, record, *inputs_of(name))


def test_an_operator_without_a_rule_is_named(tmp_path):
    editor = ProgramEditor("vulkan-gated")
    editor.data = editor.data.replace(b"et_vk.rms_norm", b"et_vk.new_norm")
    program, record = editor.save(tmp_path)
    assert "new_norm" in refusal("run", program, *inputs_of("vulkan-gated"))
    assert "new_norm" in etlens("run", program, record, *inputs_of("vulkan-gated")).stderr
