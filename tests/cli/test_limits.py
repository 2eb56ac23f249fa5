"""A file past a limit of docs/limits.md is refused by name, in little memory and time."""

import json
import os
import resource
import struct
import subprocess
import zipfile

import flatbuffers
import pytest
from harness import BUILD, MODELS, etlens
from pte_editor import PteEditor
from zip_editor import edited_zip, entries_of, with_entry

pytestmark = pytest.mark.posix

MLP = MODELS / "mlp"
GRAPH, WEIGHTS = "model/models/model.json", "model/data/weights/model_weights_config.json"
CPU_SECONDS, MEBIBYTES = 30, 2048
HAS_ASAN = b"__asan_init" in (BUILD / "etlens").read_bytes()


def set_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    if not HAS_ASAN:  # It reserves terabytes of addresses, and has a cap of its own.
        resource.setrlimit(resource.RLIMIT_AS, (MEBIBYTES << 20, MEBIBYTES << 20))


def capped_refusal(command, path, *options, env=None):
    result = subprocess.run(
        [BUILD / "etlens", command, path, *options],
        capture_output=True,
        text=True,
        preexec_fn=set_caps,
        env=os.environ | {"ASAN_OPTIONS": f"hard_rss_limit_mb={MEBIBYTES}"} | (env or {}),
    )
    assert result.returncode == 2, result.stderr
    (line,) = result.stderr.splitlines()
    assert str(path) in line
    return line


def entry(name):
    return json.loads(entries_of(MLP / "model.pt2")[name])


def compile_refusal(tmp_path, name, content):
    export = with_entry(MLP / "model.pt2", tmp_path / "model.pt2", name, content)
    message = capped_refusal("compile", export, "-o", tmp_path / "model.pte")
    assert list(tmp_path.iterdir()) == [export]
    return message


def test_an_arena(tmp_path):
    program = PteEditor(MLP / "model.pte").set_arena_size(1 << 40).save(tmp_path / "model.pte")
    message = capped_refusal("run", program, "--mode=faithful")
    assert "1.0 TiB of memory in one block, above the limit of 64.0 GiB" in message
    assert "ETLENS_MAX_BLOCK_BYTES" in message
    assert "forward" in etlens("show", program).stdout


def test_the_largest_block_can_be_set(tmp_path):
    program = PteEditor(MLP / "model.pte").set_arena_size(1 << 24).save(tmp_path / "model.pte")
    small, large = ({"ETLENS_MAX_BLOCK_BYTES": str(1 << bits)} for bits in (23, 24))
    assert "limit of 8.0 MiB" in capped_refusal("run", program, "--mode=faithful", env=small)
    etlens("run", program, "--mode=faithful", env=large)
    unreadable = {"ETLENS_MAX_BLOCK_BYTES": "8G"}
    assert "a whole number of bytes" in etlens("run", program, status=2, env=unreadable).stderr


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([1 << 20, 1 << 20], "a tensor repeats 4 B to fill 4.0 TiB, above the limit of 1.0 GiB"),
        ([1 << 40, 1 << 40], "is not a possible shape"),
        ([1] * 17, "more than 16 dimensions"),
    ],
)
def test_a_weight(sizes, expected, tmp_path):
    weights = entry(WEIGHTS)
    meta = weights["config"]["layer1.weight"]["tensor_meta"]
    meta["sizes"] = [{"as_int": size} for size in sizes]
    meta["strides"] = [{"as_int": 0} for _ in sizes]
    assert expected in compile_refusal(tmp_path, WEIGHTS, json.dumps(weights))


def test_nested_graphs(tmp_path):
    model = entry(GRAPH)
    graph = model["graph_module"]["graph"]
    for _ in range(70):
        body = {"name": "body", "arg": {"as_graph": {"name": "body", "graph": graph}}}
        graph = graph | {"nodes": [graph["nodes"][0] | {"inputs": [body]}]}
    model["graph_module"]["graph"] = graph
    assert "nests more than 64 deep" in compile_refusal(tmp_path, GRAPH, json.dumps(model))


def test_nested_json(tmp_path):
    assert "should have an object" in compile_refusal(tmp_path, GRAPH, "[" * 10**6 + "]" * 10**6)


def test_outputs_in_too_many_containers_are_flat(tmp_path):
    model = entry(GRAPH)
    opening = '{"type": "builtins.list", "context": "null", "children_spec": ['
    signature = model["graph_module"]["module_call_graph"][0]["signature"]
    signature["out_spec"] = f"[1, {opening * 10_000}{']}' * 10_000}]"
    export = with_entry(MLP / "model.pt2", tmp_path / "model.pt2", GRAPH, json.dumps(model))
    etlens("compile", export, "-o", tmp_path / "model.pte")
    assert "output 0: f32[2, 4]" in etlens("run", tmp_path / "model.pte").stdout


def test_decompression(tmp_path):
    export = edited_zip(MLP / "model.pt2", tmp_path / "model.pt2", {GRAPH: None})
    with (
        zipfile.ZipFile(export, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open(GRAPH, "w") as graph,
    ):
        for _ in range(1025):
            graph.write(bytes(1 << 20))
    assert "it unpacks to more than 1.0 GiB" in capped_refusal("show", export)


def text(letters):
    return b"X" + struct.pack("<I", len(letters)) + letters


@pytest.mark.parametrize(
    ("pickle", "expected"),
    [
        (b"cos\nsystem\n" + text(b"true") + b"\x85R", "names os.system"),
        (b"N" * 5_000_000, "more than 4,000,000 objects"),
        (
            b"c_codecs\nencode\nq\x00" + text(b"a" * 10**6) + b"\x85q\x01" + b"h\x00h\x01R" * 10**5,
            "the calls in its pickle unfold to more than",
        ),
    ],
    ids=["an unknown global", "objects", "recalled arguments"],
)
def test_a_pickle(pickle, expected, tmp_path):
    name = "edge_dialect_exported_program/forward_state_dict"
    record = with_entry(MLP / "model.etrecord", tmp_path / "r", name, b"\x80\x02" + pickle + b".")
    assert expected in capped_refusal("compile", record, "-o", tmp_path / "model.pte")


@pytest.mark.parametrize("magic", [b"ET12", b"ED00", b"BP08"])
def test_tables_that_share_one_name(magic, tmp_path):
    """In each of these formats, slot 1 of the root lists tables whose slot 0 is a name."""
    builder, count = flatbuffers.Builder(), 100_000
    name = builder.CreateString("a" * 10**6)
    builder.StartObject(1)
    builder.PrependUOffsetTRelativeSlot(0, name, 0)
    table = builder.EndObject()
    builder.StartVector(4, count, 4)
    for _ in range(count):
        builder.PrependUOffsetTRelative(table)
    tables = builder.EndVector()
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(1, tables, 0)
    builder.Finish(builder.EndObject(), magic)
    (tmp_path / "file").write_bytes(builder.Output())
    assert "its names and lists unfold to more than" in capped_refusal("show", tmp_path / "file")
