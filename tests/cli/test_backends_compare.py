"""`compare` on programs of the backends other than XNNPACK, sound and with faults planted."""

import numpy as np
import pytest
from backends import (
    BACKENDS,
    CLOSED,
    RUNNABLE,
    WITH_BLOBS,
    ProgramEditor,
    answer_of,
    calls_of,
    files_of,
    inputs_of,
    outputs_in,
)
from comparing import diverging, first_divergence, sound
from dump_builder import FLOAT32, logged, run, span, tensor, write_dump
from harness import etlens, refusal

from delegates import nodes_of


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_sound_program_raises_no_alarm_and_each_layer_is_checked(name):
    report = sound(*files_of(name), *inputs_of(name))
    assert not any("one unit" in note for note in report["notes"])
    checked = {row["module"] for row in report["rows"] if row["status"] == "ok"}
    # A convolution's value is that of the batch norm or the activation after it.
    assert len(checked & set(answer_of(name)["lines"])) >= len(answer_of(name)["lines"]) // 2


@pytest.mark.parametrize(
    ("name", "module", "dtype", "count"),
    [
        ("vulkan-residual", "stem", np.float32, 1),
        ("vulkan-residual", "second", np.float32, 1),
        ("vulkan-residual", "head", np.float32, 320),
        ("vulkan-dynamic_encoder", "key", np.float32, 1024),
        ("vulkan-gated", "up", np.float32, 2048),
        ("vulkan-upsampler", "up", np.float32, 2),
        ("vulkan_f16-residual", "stem", np.float16, 27),
        ("vulkan_int8-depthwise", "expand", np.int8, 64),
        ("vulkan_int8-depthwise", "depthwise", np.int8, 32),
        ("vulkan_8da4w-encoder", "value", np.uint8, 16),
        ("cpu-residual", "first", np.float32, 576),
        ("tosa_fp-encoder", "key", np.float32, 1024),
        ("tosa_fp-upsampler", "grouped", np.float32, 3),
        ("tosa_int-residual", "stem", np.int8, 27),
        ("tosa_int-residual", "second", np.int8, 576),
        ("tosa_int-encoder", "query", np.int8, 64),
        ("tosa_int16-gated", "up", np.int8, 2),
    ],
)
def test_a_wrong_weight_is_placed_and_reduced(name, module, dtype, count, tmp_path):
    files = ProgramEditor(name).negate_weight(module, dtype, count).save(tmp_path)
    reduced = tmp_path / "bad.bpte"
    report = diverging(*files, "--inputs", calls_of(name)[0], "--reduce", reduced)
    (found,) = report["divergences"]
    assert (found["module"], found["source"]) == (module, answer_of(name)["lines"][module])
    assert "before it" not in found["message"]
    assert 0 < len(nodes_of(reduced)) < len(nodes_of(files[0]))
    etlens("run", reduced, status=1)


def source_with(text):
    lines = (BACKENDS.parents[2] / "tools/fixtures/backend_models.py").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if text in line)
    return f"backend_models.py:{number}"


@pytest.mark.parametrize(
    ("name", "change", "line"),
    [
        ("vulkan-upsampler", ("<d", 0.1, 0.2), "leaky_relu"),
        ("vulkan-gated", ("<d", float(np.float32(1e-5)), 0.1), "torch.rsqrt"),
        ("cpu-assortment", ("<d", 1.5, 2.5), "full_like"),
        ("tosa_fp-encoder", ("<f", 0.25, 0.5), "* 0.25"),
        ("tosa_fp-upsampler", ("<f", 0.1, 0.2), "leaky_relu"),
        ("cpu-assortment", ("<d", -0.5, -0.25), "clamp(min"),
    ],
)
def test_a_wrong_constant_or_setting_is_placed(name, change, line, tmp_path):
    files = ProgramEditor(name).replace(*change).save(tmp_path)
    assert first_divergence(*files, *inputs_of(name))["source"] == source_with(line)


def test_a_wrong_rescale_is_blamed_on_its_convolution(tmp_path):
    editor, nodes = ProgramEditor("tosa_int-residual"), nodes_of(*files_of("tosa_int-residual"))
    layer = next(i for i, x in enumerate(nodes) if (x["kind"], x["module"]) == ("RESCALE", "first"))
    editor.data[editor.tosa_constant(layer, 2)] += 1
    assert first_divergence(*editor.save(tmp_path), *inputs_of(editor.name))["module"] == "first"


@pytest.mark.parametrize(
    ("name", "module"), [("tosa_int-residual", "first"), ("vulkan_int8-depthwise", "stem")]
)
def test_an_integer_weight_that_is_one_level_off_is_found(name, module, tmp_path):
    editor = ProgramEditor(name)
    editor.data[editor.filter_of(module) + 1] ^= 1
    found = first_divergence(*editor.save(tmp_path), *inputs_of(name))
    assert (found["module"], found["cause"]["kind"]) == (module, "weight")


def test_an_integer_bias_that_is_less_than_a_step_off_is_found(tmp_path):
    editor, nodes = ProgramEditor("tosa_int-residual"), nodes_of(*files_of("tosa_int-residual"))
    layer = next(i for i, x in enumerate(nodes) if (x["kind"], x["module"]) == ("CONV2D", "first"))
    editor.data[editor.tosa_constant(layer, 2)] ^= 16
    assert first_divergence(*editor.save(tmp_path), *inputs_of(editor.name))["module"] == "first"


def test_a_wrong_cortex_m_weight_is_placed(tmp_path):
    editor = ProgramEditor("cortex_m-depthwise")
    editor.data[-300] ^= 0x40
    found = first_divergence(*editor.save(tmp_path), *inputs_of(editor.name))
    assert found["op"].startswith("cortex_m.") and found["cause"]["kind"] == "weight"


def device_trace(name, folder, error):
    """Of a program that is one call, whose outputs are eager's, but for a relative error."""
    (x,), (y,) = (outputs_in(calls_of(name)[0], prefix) for prefix in ("input", "expected"))
    y = y * (1 + error * np.resize([1, -1], y.shape)).astype(np.float32)
    (folder / "run.bin").write_bytes(x.tobytes() + y.tobytes())
    values = tensor(FLOAT32, x.shape, 0), tensor(FLOAT32, y.shape, x.nbytes)
    events = [logged(value, 0) for value in values]
    events += [span("DELEGATE_CALL", 10, 20, 0), span("Method::execute", 5, 25)]
    write_dump(folder / "run.etdp", [run([*events, logged(values[1], is_output=True)])])
    return folder / "run.etdp"


def test_a_sound_blob_with_wrong_outputs_points_at_the_device(tmp_path):
    name = "vulkan-residual"
    sound(device_trace(name, tmp_path, 0), *files_of(name))
    cause = first_divergence(device_trace(name, tmp_path, 0.05), *files_of(name))["cause"]
    assert cause["kind"] == "backend" and "agrees with the graph" in cause["message"]


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("vulkan-residual", 1),
        ("vulkan_f16-residual", 0),
        ("coreml_f32-residual", 1),
        ("coreml-residual", 0),
    ],
)
def test_the_tolerance_follows_the_backends_precision(name, status, tmp_path):
    etlens("compare", device_trace(name, tmp_path, 1e-3), *files_of(name), status=status)
    etlens("compare", device_trace(name, tmp_path, 0.3), *files_of(name), status=1)


@pytest.mark.parametrize("name", CLOSED)
def test_a_blob_that_never_ran_has_not_passed(name, tmp_path):
    assert "has not passed" in refusal("compare", *files_of(name), *inputs_of(name))
    assert "has not passed" in refusal("compare", *files_of(name), *inputs_of(name), "--min-snr", 9)
    trace = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", *files_of(name), *inputs_of(name), *trace)
    assert "has not passed" in refusal("compare", tmp_path / "run.etdp", files_of(name)[1])


def test_a_fault_around_a_closed_call_is_found(tmp_path):
    name = "ethos_u-residual"
    scale = float(etlens("show", files_of(name)[0]).stdout.split("out(%0, ")[1].split(",")[0])
    files = ProgramEditor(name).replace("<d", scale, scale * 2).save(tmp_path)
    assert "quantize_per_tensor" in first_divergence(*files, *inputs_of(name))["op"]


def test_each_output_of_an_unknown_backend_is_held_against_the_record(tmp_path):
    """Its first call gives two tensors of levels, of which one is read inside it too."""
    editor = ProgramEditor("tosa_int-depthwise")
    editor.data = editor.data.replace(b"Backend", b"Unknown")
    files = tmp_path / "run.etdp", *editor.save(tmp_path)
    etlens("run", *files[1:], "--trace", files[0], "--values", tmp_path / "run.bin")
    files[0].write_bytes(files[0].read_bytes().replace(b"from the record", b"on a device too"))
    sound(*files)
    values = bytearray((tmp_path / "run.bin").read_bytes())
    first = 3 * 12 * 12 * (4 + 1 + 1)  # After the input, its levels, and those as the call's input.
    for inside_output in first + 100, first + 8 * 6 * 6 + 100:
        changed = values.copy()
        changed[inside_output] ^= 0x40
        (tmp_path / "run.bin").write_bytes(changed)
        assert first_divergence(*files)["instruction"] == 1


@pytest.mark.parametrize("name", WITH_BLOBS)
def test_our_own_trace_agrees(name, tmp_path):
    trace = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", files_of(name)[0], *inputs_of(name), *trace)
    sound(tmp_path / "run.etdp", *files_of(name))
    sound(tmp_path / "run.etdp", files_of(name)[1])
