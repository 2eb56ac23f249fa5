"""`show`, `size`, `verify`, `inspect`, `diff`, `doctor` and the report, on the other backends."""

import json
import shutil

import numpy as np
import pytest
from backends import BACKENDS, CASES, WITH_BLOBS, ProgramEditor, answer_of, files_of, inputs_of
from dump_builder import run, span, write_dump
from harness import etlens, etlens_json, refusal

from delegates import inner_events, instructions_of, nodes_of


def sizes_by_kind(*files):
    return {row["name"]: row["bytes"] for row in etlens_json("size", *files)["parts"]}


@pytest.mark.parametrize("name", WITH_BLOBS)
def test_each_weighted_layer_has_its_module_and_line(name):
    steps = nodes_of(*files_of(name)) + instructions_of(*files_of(name))
    found = {(step["module"], step["source"]) for step in steps}
    assert set(answer_of(name)["lines"].items()) <= found


@pytest.mark.parametrize("name", CASES)
def test_a_sound_program_verifies_and_every_byte_is_explained(name):
    report = etlens_json("verify", *files_of(name))
    assert report["problems"] == report["warnings"] == []
    sizes = sizes_by_kind(*files_of(name))
    assert sum(sizes.values()) == files_of(name)[0].stat().st_size
    assert not {"unexplained", "named data"} & set(sizes)


@pytest.mark.parametrize("name", ["vulkan-residual", "cpu-residual", "tosa_int-residual"])
def test_a_trace_gives_layers_their_times(name, tmp_path):
    trace = tmp_path / "run.etdp"
    etlens("run", files_of(name)[0], *inputs_of(name), "--trace", trace)
    for files in files_of(name), files_of(name)[1:]:
        modules = {event["module"] for event in inner_events(trace, *files)}
        assert {"stem", "first", "second", "head"} <= modules
    etlens("report", trace, *files_of(name), *inputs_of(name), "-o", tmp_path / "r.html")


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("vulkan-residual", np.float32), ("cpu-residual", np.float32), ("tosa_int-residual", np.int8)],
)
def test_diff_names_a_changed_weight(name, dtype, tmp_path):
    ProgramEditor(name).negate_weight("second", dtype, 3).save(tmp_path)
    shutil.copy(files_of(name)[1], tmp_path)
    assert "second" in etlens("diff", BACKENDS / name, tmp_path).stdout


def test_diff_notes_a_changed_setting(tmp_path):
    changed, _ = ProgramEditor("vulkan-upsampler").replace("<d", 0.1, 0.2).save(tmp_path)
    (note,) = etlens_json("diff", files_of("vulkan-upsampler")[0], changed)["notes"]
    assert "outside its weights" in note


def test_a_channels_last_argument_of_vulkan_is_a_problem(tmp_path):
    editor = ProgramEditor("vulkan-residual").replace(
        "<Q", 0x03020100_00000004, 0x01030200_00000004
    )
    program, _ = editor.save(tmp_path)
    (problem,) = etlens_json("verify", program, status=1)["problems"]
    assert problem["kind"] == "layout" and "contiguous" in refusal("run", program)


def shader(kernel, op, node):
    operator = {"name": op, "delegate_node_id": node, "args": [{"type": "TENSOR"}]}
    return json.dumps({"operator": operator, "kernel_name": kernel, "operator_id": 1})


def vulkan_trace(path):
    """As the backend logs a call: stages on the host's clock, and shaders on the GPU's."""
    layers = ProgramEditor("vulkan-residual").vulkan_layers()
    names = [shader("nchw_to_image", layers[-1].text(1), layers[-1].number(0))]
    names += [shader(f"kernel_{i}", x.text(1), x.number(0)) for i, x in enumerate(layers)]
    host = 1_000_000
    stages = [("COPY_INPUTS", 20, 60), ("COMPUTE_GRAPH_EXECUTE", 100, 9000), ("EXECUTE", 10, 9500)]
    events = [span(None, host + a, host + b, 0, f"ETVK_{name}") for name, a, b in stages]
    events += [span(None, 500 * i + 7, 500 * i + 407, 0, name) for i, name in enumerate(names)]
    events += [span("DELEGATE_CALL", host, host + 9600, 0)]
    write_dump(path, [run([*events, span("Method::execute", host, host + 9700)])])
    return len(names)


@pytest.mark.parametrize("first_file", [0, 1], ids=["with the program", "with the record alone"])
def test_shaders_get_their_layers_and_no_time_counts_twice(first_file, tmp_path):
    trace, files = tmp_path / "run.etdp", files_of("vulkan-residual")[first_file:]
    count = vulkan_trace(trace)
    modules = {x["name"]: x["module"] for x in inner_events(trace, *files)}
    by_kernel = {json.loads(k)["kernel_name"]: v for k, v in modules.items() if k.startswith("{")}
    assert [by_kernel[f"kernel_{i}"] for i in range(3)] == ["stem", "first", "second"]
    assert not by_kernel["nchw_to_image"]

    lines = etlens("inspect", trace, *files, "--unit", "ns", "--top", 0).stdout.splitlines()
    time_of = lambda label: next(float(x.split()[0]) for x in lines if label in x)  # noqa: E731
    assert time_of("kernel_0") == 400
    assert time_of("ETVK_COMPUTE_GRAPH_EXECUTE, the rest") == 8900 - 400 * count
    assert time_of("ETVK_EXECUTE, the rest") == 9490 - 8900 - 40


def test_shaders_lie_inside_the_wait_for_them_in_a_timeline(tmp_path):
    vulkan_trace(tmp_path / "run.etdp")
    out = tmp_path / "trace.json"
    etlens(
        "export", tmp_path / "run.etdp", *files_of("vulkan-residual"), "--to", "chrome", "-o", out
    )
    events = json.loads(out.read_text())["traceEvents"]
    starts = {event["name"]: event["ts"] for event in events if event["ph"] == "B"}
    assert starts["kernel_0"] - starts["ETVK_COMPUTE_GRAPH_EXECUTE"] == pytest.approx(0.5)


def test_a_closed_backends_events_get_layers_from_the_delegate_map(tmp_path):
    events = [span(None, 20, 50, 0, "aten_linear_default:linear"), span(None, 15, 90, 0, "all")]
    events += [span("DELEGATE_CALL", 10, 100, 0), span("Method::execute", 5, 105)]
    write_dump(tmp_path / "run.etdp", [run(events)])
    files = tmp_path / "run.etdp", *files_of("coreml_f32-residual")
    table = etlens("inspect", *files, "--unit", "ns", "--by", "module").stdout.splitlines()
    assert float(next(line for line in table if "head" in line).split()[0]) == 30


def test_the_parts_of_closed_blobs_are_counted():
    assert sizes_by_kind(*files_of("ethos_u-residual"))["Ethos-U commands"] > 0
    full, half = (sizes_by_kind(*files_of(f"{x}-residual")) for x in ("coreml_f32", "coreml"))
    assert 1.5 < full["Core ML weights"] / half["Core ML weights"] < 2


def test_doctor_counts_scratch_memory_and_no_copy_of_the_weights():
    data = files_of("ethos_u-residual")[0].read_bytes()
    scratch = int.from_bytes(data[data.index(b"scratch_size") + 32 :][:4], "little")
    ram = etlens_json("doctor", *files_of("ethos_u-residual"))["requirements"]["ram"]
    assert [part["bytes"] for part in ram if "Ethos-U" in part["part"]] == [scratch]
    assert not any("weights" in part["part"] for part in ram)


@pytest.mark.parametrize("name", CASES)
def test_doctor_gives_no_other_backends_advice(name, tmp_path):
    etlens("run", *files_of(name), *inputs_of(name), "--trace", tmp_path / "run.etdp")
    advice = etlens("doctor", tmp_path / "run.etdp", *files_of(name), status=(0, 1)).stdout
    assert "xnnpack" not in advice.lower()
