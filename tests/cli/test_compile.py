import json
import shutil
import zipfile

import numpy as np
import pytest
from fixture_calls import (
    assert_outputs_match,
    call_folders,
    independent_calls,
    tolerance_for,
    with_inputs,
)
from harness import FIXTURES, MODELS, etlens, etlens_json, real_files, refusal, short_name
from upstream_runner import trace_on_upstream
from zip_editor import edited_zip

MLP = MODELS / "mlp"
# The inputs of the first are bad, and the others' outputs are not their export's.
NOT_COMPARABLE = ("bad_index", "bad_calibration", "wrong_layer")
CASES = [
    path.parent
    for path in real_files("model.pt2")
    if not path.parent.name.startswith(NOT_COMPARABLE)
]


def assert_runs_right(program, case, folder, *flags):
    calls = with_inputs(call_folders(case))
    assert etlens("run", program, *calls, "--output-dir", folder, *flags).stderr == ""
    for number, call in enumerate(call_folders(case)):
        assert_outputs_match(folder / str(number), call, tolerance_for(case))


@pytest.mark.parametrize("level", ["-O0", "-O1"])
@pytest.mark.parametrize("case", CASES, ids=short_name)
def test_gives_pytorchs_outputs_on_both_runtimes(case, level, tmp_path):
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    etlens("compile", case / "model.pt2", level, "-o", program, "--record", record)
    verified = etlens_json("verify", program, record)
    assert verified["problems"] == verified["warnings"] == []
    assert set(verified["kernel_libraries"]) <= {"portable"}
    assert_runs_right(program, case, tmp_path / "tuned")
    assert_runs_right(program, case, tmp_path / "faithful", "--mode", "faithful")

    for number, call in enumerate(independent_calls(case)):
        outputs = tmp_path / f"upstream_{number}"
        trace_on_upstream(case, tmp_path, "--output-dir", outputs, call=number, program=program)
        assert_outputs_match(outputs / "0", call, tolerance_for(case))

    result = etlens_json("inspect", tmp_path / "run.etdp", record)
    assert not [note for note in result["notes"] if "export" in note]
    events = [event for block in result["blocks"] for event in block["events"]]
    unplaced = [e["name"] for e in events if e["name"].startswith("native_") and not e["node"]]
    assert set(unplaced) <= {"native_call_copy_", "native_call_alias_copy.out"}


@pytest.mark.parametrize(
    "case", [case for case in CASES if (case / "model.etrecord").exists()], ids=short_name
)
def test_the_edge_graph_of_a_record_compiles(case, tmp_path):
    etlens("compile", case / "model.etrecord", "-o", tmp_path / "model.pte")
    if case.name == "map_dynamic":  # Upstream's record has only the example's static shape.
        case = shutil.copytree(case / "io/0", tmp_path / "case/io/0").parents[1]
    assert_runs_right(tmp_path / "model.pte", case, tmp_path)


def test_our_own_record_compiles_to_the_same_results(tmp_path):
    case = MODELS / "nested_control"
    etlens("compile", case / "model.pt2", "-o", tmp_path / "a", "--record", tmp_path / "record")
    etlens("compile", tmp_path / "record", "-o", tmp_path / "b")
    assert_runs_right(tmp_path / "b", case, tmp_path)


def test_the_same_input_gives_the_same_bytes(tmp_path):
    for name in "ab":
        outputs = "-o", tmp_path / f"{name}.pte", "--record", tmp_path / f"{name}.record"
        (method,) = etlens_json("compile", MODELS / "transformer/model.pt2", *outputs)["methods"]
    assert method["arena_bytes"] == method["lower_bound_bytes"] > 0
    for suffix in "pte", "record":
        assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()


def test_run_compiles_in_memory_and_takes_the_sample_inputs(tmp_path):
    assert etlens("run", MLP / "model.pt2", "--output-dir", tmp_path).stderr == ""
    assert_outputs_match(tmp_path / "0", MLP / "io/0")
    case = MODELS / "bad_index"
    assert "models.py:" in refusal("run", case / "model.pt2", "--inputs", case / "io/0")


def test_methods_share_their_weights(tmp_path):
    source = MODELS / "transformer/model.pt2"
    etlens("compile", source, "-o", tmp_path / "one", "--weights", tmp_path / "one.ptd")
    etlens(
        "compile",
        f"a={source}",
        f"b={source}",
        "-o",
        tmp_path / "two",
        "--weights",
        tmp_path / "two.ptd",
    )
    assert (tmp_path / "two.ptd").stat().st_size < 1.1 * (tmp_path / "one.ptd").stat().st_size
    case = source.parent
    assert_runs_right(tmp_path / "two", case, tmp_path, tmp_path / "two.ptd", "--method", "b")
    flags = "--weights", tmp_path / "two.ptd", "--method", "b", "--output-dir", tmp_path / "theirs"
    trace_on_upstream(case, tmp_path, *flags, program=tmp_path / "two")
    assert_outputs_match(tmp_path / "theirs/0", case / "io/0")


def test_dump_after_shows_what_a_pass_did():
    def dump(name):
        return etlens("compile", MODELS / "cnn/model.pt2", "--dump-after", name).stdout

    assert "aten.conv2d" in dump("functionalize")
    assert "aten.convolution" in dump("decompose") and "batch_norm" in dump("decompose")
    assert "aten._native_batch_norm" not in dump("schedule")


def edited_export(case, target, change):
    with zipfile.ZipFile(case / "model.pt2") as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("models/model.json"))
        graph = json.loads(archive.read(name))
    change(graph)
    return edited_zip(case / "model.pt2", target, {name: graph})


def test_every_unsupported_operator_is_listed_with_its_line(tmp_path):
    def rename(graph):
        for node in graph["graph_module"]["graph"]["nodes"]:
            node["target"] = node["target"].replace("aten.", "mine.")

    source = edited_export(MLP, tmp_path / "model.pt2", rename)
    message = refusal("compile", source, "-o", tmp_path / "out.pte", "--record", tmp_path / "r")
    assert "mine.linear.default at models.py:24" in message and "mine.relu.default at" in message
    assert list(tmp_path.iterdir()) == [source]


def test_an_unbounded_dimension_is_named(tmp_path):
    def unbind(graph):
        for bounds in graph["range_constraints"].values():
            bounds["max_val"] = None

    source = edited_export(MODELS / "dynamic", tmp_path / "model.pt2", unbind)
    message = refusal("compile", source, "-o", tmp_path / "out.pte")
    assert "dimension 0 of the input x" in message and "max=" in message


def test_a_bad_output_path_leaves_nothing(tmp_path):
    refusal("compile", MLP / "model.pt2", "-o", tmp_path / "no/out", "--record", tmp_path / "r")
    assert list(tmp_path.iterdir()) == []


def test_what_stays_outside_a_delegate_is_listed(tmp_path):
    command = "compile", MODELS / "partly_delegated/model.pt2", "-o", tmp_path / "model.pte"
    (method,) = etlens_json(*command, "--target", "xnnpack")["methods"]
    (outside,) = method["undelegated"]
    assert method["delegate_calls"] == 2
    assert (outside["op"], outside["module"]) == ("aten.cumsum.default", "")
    text = etlens(*command, "--target", "xnnpack").stdout
    assert f"Because {outside['reason']}:\n    (top level): cumsum at {outside['source']}\n" in text

    (method,) = etlens_json(*command)["methods"]
    assert (method["delegate_calls"], method["undelegated"]) == (0, [])
    assert "deleg" not in etlens(*command).stdout


def test_a_faster_target_is_named_only_for_much_arithmetic(tmp_path):
    def named(source, *flags):
        command = "compile", source, "-o", tmp_path / "model.pte", *flags
        target = etlens_json(*command)["faster_target"]
        assert ("--target xnnpack" in etlens(*command).stdout) == (target is not None)
        return target

    heavy = FIXTURES / "ailments/slow_addmm/model.etrecord"
    assert named(heavy) == "xnnpack"
    assert named(heavy, "--target", "xnnpack") is None
    assert named(MLP / "model.pt2") is None


def test_dump_after_takes_the_passes_of_the_chosen_target():
    command = "compile", MLP / "model.pt2", "--dump-after", "partition"
    assert "forward, after partition" in etlens(*command, "--target", "xnnpack").stdout
    assert "the target portable has no pass called partition" in refusal(*command)


@pytest.mark.parametrize(
    ("case", "target", "needed", "cause"),
    [
        ("mlp", "xnnpack", "1.0", None),
        ("dynamic", "portable", "1.4", "the guards on its sizes"),
        ("dynamic", "xnnpack", "1.4", "the guards on its sizes"),
        ("several_results", "portable", "1.0", None),
        ("several_results", "xnnpack", "1.1", "XNNPACK's Sin"),
    ],
)
def test_the_needed_release_is_told_and_can_be_lowered(case, target, needed, cause, tmp_path):
    case, program = MODELS / case, tmp_path / "model.pte"
    command = "compile", case / "model.pt2", "--target", target, "-o", program
    made, text = etlens_json(*command), etlens(*command).stdout
    assert made["runtime_version"] == needed
    assert made["runtime_version_causes"] == ([cause] if cause else [])
    assert (f"ExecuTorch {needed} or later, for {cause}. --runtime-version" in text) == bool(cause)
    assert etlens_json(*command, "--runtime-version", needed) == made

    assert etlens_json(*command, "--runtime-version", "1.0")["runtime_version"] == "1.0"
    assert_runs_right(program, case, tmp_path / "ours")
    trace_on_upstream(case, tmp_path, "--output-dir", tmp_path / "theirs", program=program)
    assert_outputs_match(tmp_path / "theirs/0", case / "io/0")


@pytest.mark.parametrize("mode", ["tuned", "faithful"])
def test_the_guards_for_an_older_runtime_fail_a_bad_call(mode, tmp_path):
    program, call = tmp_path / "model.pte", tmp_path / "io/0"
    etlens("compile", MODELS / "dynamic/model.pt2", "--runtime-version", "1.3", "-o", program)
    call.mkdir(parents=True)
    np.save(call / "input_0.npy", np.zeros((4, 2), np.float32))  # Its width must be 4.
    assert "size rule" in refusal("run", program, "--inputs", call, "--mode", mode)
    assert "floor_divide" in trace_on_upstream(tmp_path, tmp_path, program=program, status=2)


def test_a_kernel_that_the_release_lacks_is_refused_with_its_line(tmp_path):
    def shift(graph):
        for node in graph["graph_module"]["graph"]["nodes"]:
            node["target"] = node["target"].replace("aten.add.", "aten.bitwise_left_shift.")

    source = edited_export(MODELS / "bad_index", tmp_path / "model.pt2", shift)
    command = "compile", source, "-o", tmp_path / "out.pte", "--runtime-version"
    message = refusal(*command, "1.0.1")
    assert f"{source}: ExecuTorch 1.0 has no kernel for aten::bitwise_left_shift" in message
    assert "at models.py:282" in message and "--runtime-version 1.1" in message
    assert list(tmp_path.iterdir()) == [source]
    assert etlens_json(*command, "2.0")["runtime_version"] == "1.1"


@pytest.mark.parametrize("given", ["1", "new", "1.x", "1.-1", "1.2.3.4", "0.7"])
def test_a_runtime_version_must_be_a_release(given, tmp_path):
    message = refusal(
        "compile", MLP / "model.pt2", "-o", tmp_path / "a", "--runtime-version", given
    )
    assert given in message and "from 1.0 to 1.6" in message
