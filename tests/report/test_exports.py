"""`etlens export`, read back with the other tools' own parsers."""

import json
import shutil
import subprocess
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from xml.etree import ElementTree

import pytest
from harness import FAULTS, MODELS, etlens, etlens_json, refusal
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

DELEGATED = MODELS / "partly_delegated" / "xnnpack"
WRONG = FAULTS / "wrong_middle_weight"
CASES = ["transformer", "cnn/xnnpack", "nested_control", "map", "two_methods", "several_results"]


@pytest.fixture
def export(tmp_path):
    def run(target, *arguments):
        output = tmp_path / "out.data"
        etlens("export", *arguments, "--to", target, "-o", output)
        return output

    return run


@dataclass
class Slice:
    name: str
    start: int
    depth: int
    annotations: dict
    end: int = 0


def nested_slices(events):
    """By track, from (track, time, name, annotations), where an end has no name."""
    slices, open_slices, now = defaultdict(list), defaultdict(list), defaultdict(int)
    for track, time, name, annotations in events:
        assert time >= now[track]
        now[track] = time
        if name is None:
            open_slices[track].pop().end = time
        else:
            slices[track].append(Slice(name, time, len(open_slices[track]), annotations))
            open_slices[track].append(slices[track][-1])
    assert not any(open_slices.values())
    return slices


def read_perfetto(path):
    """The slices by track, and the counter's times and values."""
    names, events, counts = {}, [], []
    for packet in Trace.FromString(path.read_bytes()).packet:
        if packet.HasField("track_descriptor"):
            names[packet.track_descriptor.uuid] = packet.track_descriptor.name
            continue
        event = packet.track_event
        track = names[event.track_uuid]
        if event.type == TrackEvent.TYPE_COUNTER:
            counts.append((packet.timestamp, event.counter_value))
            continue
        name = event.name if event.type == TrackEvent.TYPE_SLICE_BEGIN else None
        notes = {a.name: getattr(a, a.WhichOneof("value")) for a in event.debug_annotations}
        events.append((track, packet.timestamp, name, notes))
    return nested_slices(events), counts


def read_chrome(path):
    events = json.loads(path.read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e.get("name") == "thread_name"}
    slices = nested_slices(
        (names[e["tid"]], round(e["ts"] * 1000), e.get("name"), e.get("args"))
        for e in events
        if e["ph"] in "BE"
    )
    return slices, [(round(e["ts"] * 1000), e["args"]["bytes"]) for e in events if e["ph"] == "C"]


def graphviz(path, output_format):
    result = subprocess.run(["dot", f"-T{output_format}", path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.mark.parametrize("case", CASES)
def test_both_traces_nest_and_agree(export, case):
    slices, counts = read_perfetto(export("perfetto", MODELS / case))
    assert max(item.depth for item in slices["Calls"]) > 0
    assert counts == sorted(counts, key=lambda count: count[0])
    assert counts[-1][1] == 0 < counts[0][1]
    assert read_chrome(export("chrome", MODELS / case)) == (slices, counts)


def test_every_call_and_load_has_its_traced_duration(export):
    slices, _ = read_perfetto(export("perfetto", MODELS / "mlp"))
    blocks = etlens_json("inspect", MODELS / "mlp", "--unit", "ns")["blocks"]
    events = [event for block in blocks for event in block["events"]]
    for name in ("Method::init", "Method::execute"):
        traced = [time for event in events if event["name"] == name for time in event["raw"]]
        assert [s.end - s.start for s in slices["Calls"] if s.name == name] == traced != []


def test_slices_say_where_they_come_from(export):
    slices, _ = read_perfetto(export("perfetto", MODELS / "transformer"))
    wanted = {"instruction", "node", "module", "source"}
    assert any(wanted <= item.annotations.keys() for item in slices["Calls"])


def test_each_delegate_has_a_track(export):
    slices, _ = read_perfetto(export("perfetto", DELEGATED))
    calls = slices.pop("Calls")
    assert slices.keys() == {item.name for item in calls if item.name.startswith("XnnpackBackend")}
    assert len(slices) > 1


def test_a_cycle_counts_as_a_nanosecond(export):
    trace = MODELS / "mlp" / "run.etdp"
    in_nanoseconds = read_perfetto(export("perfetto", trace))
    in_cycles = export("perfetto", trace, "--source-unit", "cycles")
    assert read_perfetto(in_cycles) == in_nanoseconds
    assert b"1 ns = 1 cycle" in in_cycles.read_bytes()


@pytest.mark.parametrize("case", CASES)
def test_graphviz_lays_out_the_graph(export, case):
    graph = json.loads(graphviz(export("dot", MODELS / case), "json0"))
    assert any(item["name"].startswith("cluster") for item in graph["objects"])
    assert any("f32[" in edge["label"] for edge in graph["edges"])


@pytest.mark.parametrize("case", CASES)
def test_model_explorer_graphs_refer_only_to_what_they_hold(export, case):
    graphs = json.loads(export("model-explorer", MODELS / case).read_text())["graphs"]
    bodies = []
    for graph in graphs:
        ports = {
            n["id"]: [port["id"] for port in n.get("outputsMetadata", [])] for n in graph["nodes"]
        }
        assert len(ports) == len(graph["nodes"])
        for node in graph["nodes"]:
            bodies += node.get("subgraphIds", [])
            for edge in node.get("incomingEdges", []):
                assert edge["sourceNodeOutputId"] in ports[edge["sourceNodeId"]]
    assert sorted(bodies) == sorted(graph["id"] for graph in graphs if "/" in graph["id"])
    assert bool(bodies) == (case in ("nested_control", "map"))


def test_edges_leave_by_the_port_of_their_result(export):
    output = export("model-explorer", MODELS / "several_results")
    (graph,) = json.loads(output.read_text())["graphs"]
    edges = [edge for node in graph["nodes"] for edge in node["incomingEdges"]]
    assert {"0", "1"} <= {edge["sourceNodeOutputId"] for edge in edges}


def test_overlays_are_written_where_there_is_data(tmp_path):
    def written(files):
        result = etlens_json("export", files, "--to", "model-explorer", "-o", tmp_path / "g.json")
        assert all(file["path"] in result["command"] for file in result["files"])
        return [file["path"].removeprefix(f"{tmp_path}/") for file in result["files"]]

    assert written(MODELS / "mlp" / "model.pt2") == ["g.json", "g.memory.json"]
    assert written(WRONG) == ["g.json", "g.time.json", "g.error.json", "g.memory.json"]
    errors = json.loads((tmp_path / "g.error.json").read_text())["forward"]["results"]
    assert [node for node in errors if "bgColor" in errors[node]] == ["aten_addmm_default_1"]


def test_the_time_overlay_counts_delegate_calls(export, tmp_path):
    (graph,) = json.loads(export("model-explorer", DELEGATED).read_text())["graphs"]
    times = json.loads((tmp_path / "out.time.json").read_text())["forward"]["results"]
    calls = [node["id"] for node in graph["nodes"] if node["label"] == "delegate call"]
    assert len(calls) == 2
    assert all(times[call]["value"] > 0 for call in calls)


def test_odd_names_stay_text(export, tmp_path):
    name = 'a/b"<i>&lt\\N\\'
    record = tmp_path / "odd.etrecord"
    with zipfile.ZipFile(WRONG / "model.etrecord") as old, zipfile.ZipFile(record, "w") as new:
        for entry in old.namelist():
            content = old.read(entry)
            if content.startswith(b"{"):
                content = content.replace(b",middle,", f",{json.dumps(name)[1:-1]},".encode())
            new.writestr(entry, content)

    picture = ElementTree.fromstring(graphviz(export("dot", record), "svg"))
    assert name in [text.text for text in picture.findall(".//{*}text")]
    (graph,) = json.loads(export("model-explorer", record).read_text())["graphs"]
    assert name.replace("/", "\\/") in [node["namespace"].strip() for node in graph["nodes"]]
    slices, _ = read_perfetto(export("perfetto", record, WRONG / "run.etdp"))
    assert name in [item.annotations.get("module") for item in slices["Calls"]]


@pytest.mark.parametrize(
    ("target", "file", "remedy"),
    [
        ("perfetto", "model.pte", "--trace"),
        ("chrome", "model.etrecord", "--trace"),
        ("dot", "run.etdp", ".etrecord"),
        ("model-explorer", "run.etdp", ".etrecord"),
    ],
)
def test_a_missing_file_is_named(tmp_path, target, file, remedy):
    assert remedy in refusal("export", MODELS / "mlp" / file, "--to", target, "-o", tmp_path / "o")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["g.json", "g.memory.json"])
def test_no_input_is_replaced(tmp_path, name):
    program = shutil.copy(MODELS / "mlp" / "model.pte", tmp_path / name)
    line = refusal("export", program, "--to", "model-explorer", "-o", tmp_path / "g.json")
    assert "it is an input" in line
    assert list(tmp_path.iterdir()) == [program]


def test_no_file_appears_unless_all_do(tmp_path):
    obstacle = tmp_path / "g.memory.json"
    obstacle.mkdir()
    refusal("export", MODELS / "mlp", "--to", "model-explorer", "-o", tmp_path / "g.json")
    assert list(tmp_path.iterdir()) == [obstacle]


def test_quantization_is_a_property_of_edges(export):
    case = FAULTS / "int8"
    dot = export("dot", case).read_text()
    assert 'label=" f32[8, 8]\\nint8, scale 0.02865, zero point 10"' in dot
    assert 'label="quantized_decomposed' not in dot
    path = export("model-explorer", case)
    (graph,) = json.loads(path.read_text())["graphs"]
    names = {node["id"] for node in graph["nodes"]}
    assert not any("quantize" in name for name in names)
    for node in graph["nodes"]:
        assert {edge["sourceNodeId"] for edge in node["incomingEdges"]} <= names
    (times,) = json.loads(next(path.parent.glob("*.time.*")).read_text()).values()
    rows = etlens_json("inspect", case)["profiles"][0]["rows"]
    drawn = sum(result["value"] for result in times["results"].values())
    assert drawn == pytest.approx(sum(row["avg"] for row in rows), rel=0.01)
