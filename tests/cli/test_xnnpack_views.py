"""`inspect`, `show`, `report` and `export` on the nodes inside XNNPACK calls."""

import json
import re

import pytest
from comparing import trace_and_record
from harness import MODELS, XNNPACK, etlens, etlens_json

from delegates import OTHERS, OWN, inner_events, name_of, nodes_of

BLOCKS = XNNPACK / "blocks"
CONVOLUTIONS = ["first.0", "middle.0", "last.0"]
TRACED = [case for case in OWN + OTHERS if (case / "run.etdp").exists()]

with_and_without_program = pytest.mark.parametrize(
    "has_program", [True, False], ids=["program", "record alone"]
)


def files_of(case, has_program):
    return [*trace_and_record(case), *[case / "model.pte"] * has_program]


@with_and_without_program
@pytest.mark.parametrize("case", TRACED, ids=name_of)
def test_upstreams_events_get_their_layers(case, has_program):
    events = inner_events(*files_of(case, has_program))
    assert events
    assert {event["mapping"] for event in events} <= {"exact", "uncertain", "inserted"}
    for event in events:
        if has_program or event["mapping"] == "exact":
            assert event["module"] is not None and event["op_types"], event["name"]
            assert event["source"], event["name"]


@pytest.mark.parametrize("case", TRACED, ids=name_of)
def test_what_is_exact_without_the_program_stays_so_with_it(case):
    alone, whole = (inner_events(*files_of(case, has_program)) for has_program in (False, True))
    for guess, known in zip(alone, whole, strict=True):
        if guess["mapping"] == known["mapping"] == "exact":
            assert guess["node"] == known["node"], guess["name"]


@with_and_without_program
def test_a_layer_lists_what_was_folded_into_it(has_program):
    events = inner_events(*files_of(BLOCKS, has_program))
    layers = [event for event in events if event["name"].startswith("Convolution")]
    assert [(e["module"], e["mapping"]) for e in layers] == [(m, "exact") for m in CONVOLUTIONS]
    assert len({event["source"] for event in layers}) == 3
    for event in layers:
        assert re.fullmatch(r"xnnpack_models\.py:\d+", event["source"])
        assert re.search("convolution.*batch_norm.*relu", " ".join(event["op_types"]))
    transposes = [event for event in events if event not in layers]
    assert [(e["module"], e["mapping"]) for e in transposes] == [
        ("first.0", "inserted"),
        ("last.0", "inserted"),
    ]


@with_and_without_program
def test_a_pointwise_convolution_that_reports_as_fully_connected(has_program):
    events = inner_events(*files_of(XNNPACK / "convolutions", has_program))
    (event,) = (event for event in events if event["name"].startswith("Fully Connected"))
    assert (event["module"], event["op_types"]) == ("pointwise", ["aten.convolution.default"])


def test_the_rest_of_a_call_is_a_row():
    (profile,) = etlens_json("inspect", BLOCKS)["profiles"]
    names = [row["name"] for row in profile["rows"]]
    assert names.count("XnnpackBackend call, the rest") == 1
    total = sum(row["avg"] for row in profile["rows"]) + profile["unexplained"]
    assert total == pytest.approx(profile["total"]["avg"])
    (profile,) = etlens_json("inspect", BLOCKS, "--by", "module")["profiles"]
    assert set(CONVOLUTIONS) <= {row["name"] for row in profile["rows"]}


@pytest.mark.parametrize("case", [*OWN, MODELS / "transformer/xnnpack"], ids=name_of)
def test_a_table_marks_what_is_uncertain(case):
    files = trace_and_record(case)
    doubtful = {e["name"] for e in inner_events(*files) if e["mapping"] == "uncertain"}
    result = etlens_json("inspect", *files)
    rows = {row["name"] for profile in result["profiles"] for row in profile["rows"]}
    assert {name.removesuffix(" (?)") for name in rows if name.endswith("(?)")} == doubtful
    assert any("(?)" in note for note in result["notes"]) == bool(doubtful)


def test_show_lists_the_nodes_of_a_program_alone():
    kinds = ["Transpose", *["Convolution"] * 3, "Transpose"]
    nodes = nodes_of(BLOCKS / "model.pte")
    assert [node["kind"] for node in nodes] == kinds
    assert [node["debug_handle"] is None for node in nodes] == [k == "Transpose" for k in kinds]
    assert nodes[-1]["shape"] == [1, 2, 4, 5]
    for flags in [], ["--instruction", 0]:
        assert etlens("show", BLOCKS / "model.pte", *flags).stdout.count("= Convolution(") == 3


def test_show_gives_the_nodes_their_modules_from_the_record():
    files = BLOCKS / "model.pte", BLOCKS / "model.etrecord"
    first, *layers, last = nodes_of(*files)
    assert [node["module"] for node in layers] == CONVOLUTIONS
    assert first["graph_nodes"] == last["graph_nodes"] == []
    assert "aten_relu_default_1" in layers[1]["graph_nodes"]
    assert "middle.0" in etlens("show", *files).stdout


def reported_nodes(folder, *files):
    etlens("report", *files, "-o", folder / "report.html")
    data = re.search(r'id="data">(.*?)</script>', (folder / "report.html").read_text(), re.DOTALL)
    (method,) = json.loads(data[1])["methods"]
    return method["nodes"]


def test_the_report_draws_the_nodes(tmp_path):
    for files in [BLOCKS / "model.pte"], [BLOCKS / "model.pte", BLOCKS / "run.etdp"]:
        operators = [node["op"] for node in reported_nodes(tmp_path, *files)]
        assert operators.count("xnnpack.Convolution") == 3
    operators = [node["op"] for node in reported_nodes(tmp_path, BLOCKS)]
    assert operators.count("aten.convolution.default") == 3


@pytest.mark.parametrize("files", [BLOCKS / "model.pte", BLOCKS], ids=["program", "all"])
def test_an_exported_graph_has_the_nodes(files, tmp_path):
    etlens("export", files, "--to", "model-explorer", "-o", tmp_path / "graph.json")
    (graph,) = json.loads((tmp_path / "graph.json").read_text())["graphs"]
    layers = [node for node in graph["nodes"] if "convolution" in node["label"].lower()]
    assert len(layers) == 3
    assert all(node["incomingEdges"] and "Xnnpack" in node["namespace"] for node in layers)
    etlens("export", files, "--to", "dot", "-o", tmp_path / "graph.dot")
    text = (tmp_path / "graph.dot").read_text()
    assert len(re.findall(r'label="[\w.]*convolution', text, re.IGNORECASE)) == 3


def test_an_exported_trace_has_the_layers_modules(tmp_path):
    etlens("export", BLOCKS, "--to", "chrome", "-o", tmp_path / "trace.json")
    text = (tmp_path / "trace.json").read_text()
    assert all(f'"{module}"' in text for module in CONVOLUTIONS)
