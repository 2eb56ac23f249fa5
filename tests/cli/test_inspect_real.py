"""`inspect` on what the real ExecuTorch wrote."""

import csv
import json
import zipfile

import pytest
from harness import MODELS, etlens, etlens_json, executions, real_files, refusal, short_name
from zip_editor import edited_zip

CORRUPT = ("f16_logged", "bf16_logged")
TRACES = [path for path in real_files("*.etdp") if path.parent.name not in CORRUPT]


def beside(path, *names):
    return [path.with_name(name) for name in names if path.with_name(name).exists()]


def kernels(block):
    return [event for event in block["events"] if event["name"].startswith("native_call_")]


def assert_same_event(ours, theirs, runs):
    for key in "name", "is_delegated_op", "delegate_debug_identifier", "delegate_backend_name":
        assert ours[key] == theirs[key]
    if len(ours["raw"]) == runs:
        for key in "raw", "p10", "p50", "p90", "avg", "min", "max":
            assert ours[key] == pytest.approx(theirs[key], abs=1e-8)
    else:  # Upstream keeps only a loop's last iteration.
        assert ours["raw"][-1] == pytest.approx(theirs["raw"][-1])
    if ours["instruction"] is None:  # Upstream gives these the handles of instruction 0.
        assert ours["debug_handles"] == ours["op_types"] == []
    elif "mapping" in ours:  # Upstream gives XNNPACK's own events no node.
        assert not theirs["debug_handles"] and not theirs["op_types"]
        assert ours["op_types"] or ours["mapping"] != "exact"
    elif (handles := theirs["debug_handles"]) is not None:  # It has none inside bodies.
        assert ours["debug_handles"] == (handles if isinstance(handles, list) else [handles])
        assert ours["op_types"] == theirs["op_types"]
    sums = [value["sum"] for value in ours["values"] if value["kind"] == "tensor"]
    assert sums == pytest.approx(theirs["value_sums"], rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("answer", real_files("inspector.json"), ids=short_name)
def test_agrees_with_upstreams_inspector(answer):
    ours = etlens_json("inspect", *beside(answer, "run.etdp", "model.etrecord"))["blocks"]
    theirs = json.loads(answer.read_text())
    assert [block["name"] for block in ours] == [block["name"] for block in theirs]
    for our_block, their_block in zip(ours, theirs, strict=True):
        for event, expected in zip(our_block["events"], their_block["events"], strict=True):
            assert_same_event(event, expected, our_block["runs"])


@pytest.mark.parametrize("trace", TRACES, ids=short_name)
def test_every_trace_opens_and_its_time_adds_up(trace):
    for grouping in "event", "module":
        files = beside(trace, "model.etrecord", *["model.pte"] * (grouping == "module"))
        result = etlens_json("inspect", trace, *files, "--by", grouping)
        assert not [note for note in result["notes"] if "export" in note or "as well" in note]
        assert result["profiles"]
        for profile in result["profiles"]:
            parts = [row["avg"] for row in profile["rows"]] + [profile["unexplained"] or 0]
            assert sum(parts) == pytest.approx(profile["total"]["avg"])
            assert min(parts) >= -1e-12


@pytest.mark.parametrize(
    "trace", [t for t in TRACES if beside(t, "model.etrecord")], ids=short_name
)
def test_every_kernel_has_its_own_node_with_or_without_the_program(trace):
    def nodes(*names):
        blocks = executions(trace, *beside(trace, *names))
        return [(e["name"], e["node"], e["debug_handles"]) for b in blocks for e in kernels(b)]

    found = nodes("model.etrecord")
    assert found == nodes("model.etrecord", "model.pte")
    assert [name for name, node, _ in found if not node and "copy_" not in name] == []


def test_nodes_that_share_a_handle_are_told_apart():
    permute, addmm = kernels(executions(MODELS / "mlp")[0])[:2]
    assert permute["op_types"] == addmm["op_types"]
    assert (permute["node"], addmm["node"]) == ("aten_permute_copy_default", "aten_addmm_default")
    assert (addmm["module"], addmm["source"]) == ("layer1", "models.py:24")


def test_branches_that_begin_alike_get_their_own_nodes():
    first, second = (
        next(e for e in kernels(block) if "sin" in e["name"])
        for block in executions(MODELS / "cond/run.etdp", MODELS / "cond/model.etrecord")
    )
    assert first["op_types"] == second["op_types"] == ["aten.sin.default"]
    assert first["debug_handles"] < second["debug_handles"]


def test_a_delegate_inside_a_branch_gets_its_nodes():
    first = executions(MODELS / "cond_delegated/xnnpack")[0]
    (call,) = (event for event in first["events"] if event["name"] == "DELEGATE_CALL")
    assert call["op_types"][-2:] == ["aten.add.Tensor", "aten.sigmoid.default"]


@pytest.mark.parametrize("case", real_files("two_methods*"), ids=short_name)
def test_mixed_methods_are_told_apart(case):
    for files in [case], [case / "run.etdp", case / "model.etrecord"]:
        assert [block["method"] for block in executions(*files)] == ["encode", "decode"]
    assert [block["method"] for block in executions(case, "--method", "decode")] == ["decode"]
    assert "Choose one of: decode, encode" in refusal("inspect", case, "--method", "forward")


def test_a_record_works_without_its_maps_and_rezipped(tmp_path):
    case = MODELS / "transformer"
    dropped = dict.fromkeys(["debug_handle_map", "delegate_map"])
    record = edited_zip(case / "model.etrecord", tmp_path / "r", dropped, zipfile.ZIP_DEFLATED)
    nodes = [event["node"] for event in kernels(executions(case / "run.etdp", record)[0])]
    assert nodes == [event["node"] for event in kernels(executions(case)[0])]


def test_a_size_prefix_stripped_by_hand(tmp_path):
    trace = MODELS / "none_output/run.etdp"
    (tmp_path / "bare").write_bytes(trace.read_bytes()[4:])
    assert executions(tmp_path / "bare") == executions(trace)


def test_a_module_total_matches_whole_names():
    (profile,) = etlens_json("inspect", MODELS / "mlp", "--module", "layer1")["profiles"]
    assert {row["module"] for row in profile["rows"]} == {"layer1"}


def test_a_reference_applies_only_when_unique_or_given():
    def reference(case, *flags):
        return executions(MODELS / case, *flags)[0]["outputs"][0]["reference"]

    assert reference("bundled") is None
    assert reference("bundled_once")["mse"] < 1e-10
    assert reference("bundled", "--test-case", 0)["mse"] < 1e-10
    assert reference("bundled", "--test-case", 1)["mse"] > 1e-4


def test_prim_ops_are_named_from_the_program():
    assert "sym_size" in etlens("inspect", MODELS / "map").stdout


def test_a_failed_call_is_reported():
    assert "did not finish" in etlens("inspect", MODELS / "bad_index").stderr


def test_the_table_is_plain_short_and_fitted():
    text = etlens("inspect", MODELS / "transformer", "--top", 3, env={"COLUMNS": "72"}).stdout
    assert text.startswith("forward: ")
    assert "OPERATOR_CALL" not in text and "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 72
    assert "(23 more)" in text
    assert "100.0%      (unexplained)" in text


def test_upstreams_flags(tmp_path):
    case = MODELS / "mlp"
    etlens(
        *("inspect", "--etdump_path", case / "run.etdp", "--debug_buffer_path", case / "run.bin"),
        *("--etrecord_path", case / "model.etrecord", "--target_time_scale", "us"),
        *("--tsv_path", tmp_path / "out.tsv"),
    )
    with (tmp_path / "out.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    expected = json.loads((case / "inspector.json").read_text())[1]["events"][0]
    assert (rows[2][""], rows[2]["event_name"]) == ("2", expected["name"])
    assert float(rows[2]["p50 (us)"]) == pytest.approx(1000 * expected["p50"])
    assert rows[2]["op_types"] == str(expected["op_types"])
    assert "OPERATOR_CALL" not in {row["event_name"] for row in rows}
