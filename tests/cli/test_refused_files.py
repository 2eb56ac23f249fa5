"""Files that are too new, ambiguous, of another tool, or do not belong together."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
from dump_builder import FLOAT32, logged, run, span, tensor, write_dump, write_flatbuffer
from harness import FIXTURES, MODELS, XNNPACK, etlens, etlens_json, refusal
from zip_editor import edited_zip, entries_of, with_entry

MLP = MODELS / "mlp"
EXPORT = MLP / "model.pt2"
WEIGHTS = MODELS / "external_weights" / "model.ptd"
BASE, WIDER = FIXTURES / "builds" / "base", FIXTURES / "builds" / "wider"


def entry(source, ending):
    (found,) = [item for item in entries_of(source).items() if item[0].endswith(ending)]
    return found


def replaced(source, target, old, new):
    assert old in source.read_bytes()
    target.write_bytes(source.read_bytes().replace(old, new, 1))
    return target


def with_ptd_header(path):
    """Puts the extended header after the identifier, where a .ptd has it."""
    data = path.read_bytes()
    (root,) = struct.unpack_from("<I", data)
    path.write_bytes(struct.pack("<I", root + 48) + data[4:8] + b"FH01".ljust(48, b"\0") + data[8:])
    return path


@pytest.mark.parametrize(
    ("identifier", "version"), [(b"ET12", 1), (b"FT01", 1), (b"BP08", 3), (b"ED00", 1)]
)
def test_a_newer_schema(identifier, version, tmp_path):
    path = write_flatbuffer(tmp_path / "file", {0: ("Uint32", version)}, identifier)
    if identifier == b"FT01":
        with_ptd_header(path)
    assert f"{path}: it is too new: it has version {version} " in refusal("show", path)


@pytest.mark.parametrize(
    ("source", "known", "newer"),
    [
        (MLP / "model.pte", b"ET12", "ET13"),
        (MLP / "model.pte", b"eh00", "eh01"),
        (WEIGHTS, b"FT01", "FT02"),
        (WEIGHTS, b"FH01", "FH02"),
        (MLP / "model.bpte", b"BP08", "BP09"),
        (MLP / "run.etdp", b"ED00", "ED01"),
    ],
)
def test_a_newer_identifier(source, known, newer, tmp_path):
    message = refusal("show", replaced(source, tmp_path / "file", known, newer.encode()))
    assert "too new" in message and newer in message


def test_a_newer_xnnpack_blob(tmp_path):
    program = replaced(XNNPACK / "unary" / "model.pte", tmp_path / "a.pte", b"XN01", b"XN02")
    assert "too new" in etlens("run", program, status=2).stderr


@pytest.mark.parametrize(
    "change", [{"schema_version": {"major": 9}}, {"opset_version": {"aten": 11}}]
)
def test_a_newer_graph(change, tmp_path):
    name, graph = entry(EXPORT, "models/model.json")
    newer = edited_zip(EXPORT, tmp_path / "a.pt2", {name: json.loads(graph) | change})
    assert "too new" in refusal("compile", newer, "-o", tmp_path / "a.pte")


def test_a_newer_archive(tmp_path):
    export = with_entry(EXPORT, tmp_path / "a.pt2", entry(EXPORT, "archive_version")[0], "1")
    assert "version 1 of the .pt2 archive" in refusal("show", export)
    changes = {"ETRECORD_V0": None, "ETRECORD_V1": ""}
    record = edited_zip(MLP / "model.etrecord", tmp_path / "a.etrecord", changes)
    assert "version 1 of the ETRecord format" in refusal("show", record)


def test_a_newer_summary_of_our_tracer(tmp_path):
    etlens("run", MLP / "model.pte", "--trace", tmp_path / "run.etdp")
    trace = replaced(tmp_path / "run.etdp", tmp_path / "new", b'"version":1', b'"version":2')
    assert "too new" in refusal("inspect", trace)


@pytest.mark.parametrize(
    ("identifier", "root", "message"),
    [
        (b"ET12", {1: ("tables", [{0: ("text", "a")}] * 2)}, "the method a twice"),
        (
            b"ET12",
            {4: ("tables", [{}]), 7: ("tables", [{0: ("text", "a")}] * 2)},
            "the key a twice",
        ),
        (
            b"FT01",
            {1: ("tables", [{}]), 2: ("tables", [{0: ("text", "a")}] * 2)},
            "the key a twice",
        ),
    ],
)
def test_a_doubled_key(identifier, root, message, tmp_path):
    path = write_flatbuffer(tmp_path / "file", root, identifier)
    assert message in refusal("show", with_ptd_header(path) if identifier == b"FT01" else path)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_a_doubled_entry_or_json_key(tmp_path):
    name, config = entry(EXPORT, "weights_config.json")
    doubled = shutil.copy(EXPORT, tmp_path / "a.pt2")
    with zipfile.ZipFile(doubled, "a") as archive:
        archive.writestr(name, config)
    assert f"the entry {name} twice" in refusal("show", doubled)

    (first, _), (second, _), *_ = json.loads(config)["config"].items()
    doubled = with_entry(EXPORT, tmp_path / "b.pt2", name, config.decode().replace(second, first))
    assert f"the key {first} twice" in refusal("run", doubled)


def with_models(target, *names):
    """The mlp under each name. Only the first keeps its weights; the others' are zeros."""
    with zipfile.ZipFile(target, "w") as archive:
        for path, content in entries_of(EXPORT).items():
            folder, _, base = path.rpartition("/")
            if base.startswith("weight_"):
                archive.writestr(f"{folder}/zero_{base}", bytes(len(content)))
            if not base.startswith("model"):
                archive.writestr(path, content)
                continue
            for name in names:
                own = (
                    content if name == names[0] else content.replace(b'"weight_', b'"zero_weight_')
                )
                archive.writestr(f"{folder}/{base.replace('model', name, 1)}", own)
    return target


def test_of_several_models_it_takes_the_one_that_torch_loads(tmp_path):
    export = with_models(tmp_path / "a.pt2", "model", "draft")
    etlens("run", export, "--inputs", MLP / "io/0", "--output-dir", tmp_path / "out")
    (output,) = (tmp_path / "out").rglob("*.npy")
    np.testing.assert_allclose(np.load(output), np.load(MLP / "io/0/expected_0.npy"), atol=1e-5)
    assert etlens_json("show", export)["models"] == ["model", "draft"]
    assert etlens_json("show", export, "--method", "draft")["model"] == "draft"
    assert "programs a, b" in refusal("run", with_models(tmp_path / "b.pt2", "a", "b"))


def test_weights_without_data(tmp_path):
    export = with_entry(EXPORT, tmp_path / "a.pt2", entry(EXPORT, "/weight_0")[0], "")
    assert "meta device" in refusal("compile", export, "-o", tmp_path / "a.pte")


@pytest.mark.parametrize(
    ("entries", "description"),
    [
        (["m/data.pkl", "m/constants.pkl", "m/code/__torch__.py"], "a TorchScript archive"),
        (["m/data.pkl"], "a checkpoint"),
        (["serialized_exported_program.json"], "torch 2.7 or earlier"),
    ],
)
def test_an_archive_of_another_kind(entries, description, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pte", "w") as archive:
        for name in entries:
            archive.writestr(name, "")
    assert description in refusal("show", tmp_path / "model.pte")


@pytest.mark.parametrize("command", ["verify", "doctor", "inspect", "report", "diff"])
def test_a_record_of_other_shapes(command, tmp_path):
    """The two builds have the same operators, inputs and outputs."""
    mixed = shutil.copytree(BASE, tmp_path / "mixed")
    shutil.copy(WIDER / "model.etrecord", mixed)
    more = {"report": ["-o", tmp_path / "a.html"], "diff": [BASE]}.get(command, [])
    message = refusal(command, mixed, *more)
    assert "model.etrecord: " in message and "this record does not belong" in message


def test_a_stale_debug_buffer_of_our_tracer(tmp_path):
    case = MODELS / "varied_inputs"
    for call in "01":
        trace, values = tmp_path / f"{call}.etdp", tmp_path / f"{call}.bin"
        inputs = ["--inputs", case / "io" / call]
        etlens("run", case / "model.pte", *inputs, "--trace", trace, "--values", values)
    assert etlens("inspect", trace, case / "model.etrecord").stderr == ""
    shutil.copy(tmp_path / "0.bin", values)
    refused = "1.bin: this debug buffer does not belong to the trace"
    for command in ["inspect"], ["doctor"], ["report", "-o", tmp_path / "a.html"]:
        assert refused in refusal(*command, trace, "--values", values)
    assert refused in etlens("inspect", trace).stderr
    assert refused in etlens("diff", trace, trace).stdout


@pytest.mark.parametrize(
    ("buffer", "belongs"),
    [
        (b"abcd" + bytes(60) + b"efgh", True),
        (b"abcd" + bytes(60) + b"efgh" + b"x" * 956, True),
        (b"x" * 68, False),
        (b"abcd" + bytes(60) + b"efgh" + b"more", False),
    ],
    ids=["its own", "a fixed size, never cleared", "data in the padding", "more data"],
)
def test_a_stale_debug_buffer_of_upstreams_tracer(buffer, belongs, tmp_path):
    events = [logged(tensor(FLOAT32, [1], offset), 0) for offset in (0, 64)]
    trace = write_dump(tmp_path / "run.etdp", [run([*events, span("Method::execute", 0, 9)])])
    (tmp_path / "values").write_bytes(buffer)
    result = etlens("inspect", trace, "--values", tmp_path / "values", status=0 if belongs else 2)
    assert ("does not belong" in result.stderr) != belongs


@pytest.mark.parametrize(
    ("own", "stale", "difference"),
    [
        (
            struct.pack("<3i", 2, 4, 4),
            struct.pack("<3i", 2, 2, 8),
            "is f32[4, 4] here, but f32[2, 8]",
        ),
        (
            struct.pack("<i2B", 2, 0, 1),
            struct.pack("<i2B", 2, 1, 0),
            "has the dim order [0, 1] here, but [1, 0]",
        ),
    ],
    ids=["shape", "dim_order"],
)
def test_a_ptd_of_another_layout(own, stale, difference, tmp_path):
    case, build = WEIGHTS.parent, tmp_path / "build"
    build.mkdir()
    shutil.copy(case / "model.pte", build)
    weights = replaced(WEIGHTS, build / "model.ptd", own, stale)
    for command in (
        ["verify"],
        ["doctor"],
        ["size"],
        ["compare", case / "model.etrecord"],
        ["diff", "--max-size", "1MB", case],
    ):
        assert f"dense.weight {difference} in {weights}" in refusal(*command, build)
    assert difference in refusal("run", build, "--inputs", case / "io/0")
    assert difference in refusal("bundle", build, "--inputs", case / "io/0", "-o", tmp_path / "b")


def test_a_ptd_of_other_keys_does_not_verify():
    for case in WEIGHTS.parent, XNNPACK / "weights_apart":
        etlens("verify", case / "model.pte", case / "model.ptd")
    result = etlens_json("verify", XNNPACK / "weights_apart/model.pte", WEIGHTS, status=1)
    assert [problem["kind"] for problem in result["problems"]] == ["missing_weights"]


@pytest.mark.parametrize(
    "pair",
    [
        ("int8_linear", "int8_dynamic_linear"),
        ("int8_linear", "int8_conv"),
        ("int8_conv", "int8_dynamic_conv"),
        ("int8_dynamic_linear", "weights_apart"),
    ],
    ids="-".join,
)
def test_delegated_files_of_two_exports(pair, tmp_path):
    for own, other in (XNNPACK / name for name in pair), (XNNPACK / name for name in pair[::-1]):
        assert "not belong" in refusal("verify", own / "model.pte", other / "model.etrecord")
        for file in "model.pte", "model.etrecord":
            etlens("inspect", own / "run.etdp", own / file)
            assert str(other / file) in refusal("inspect", own / "run.etdp", other / file)
        shutil.copy(own / "run.etdp", tmp_path)
        shutil.copy(other / "model.pte", tmp_path)
        assert "model.pte" in refusal("diff", tmp_path, tmp_path, "--max-latency", "+10%")


def test_our_trace_of_another_delegated_export(tmp_path):
    own, other, trace = XNNPACK / "int8_linear", XNNPACK / "int8_conv", tmp_path / "run.etdp"
    etlens("run", own / "model.pte", "--trace", trace)
    for file in "model.pte", "model.etrecord":
        etlens("inspect", trace, own / file)
        assert "a matrix product" in refusal("inspect", trace, other / file)


@pytest.mark.parametrize(
    "arguments",
    [
        ("diff", BASE, BASE, "--max-size"),
        ("diff", BASE, BASE, "--max-arena"),
        ("diff", BASE, BASE, "--max-latency"),
        ("diff", BASE, BASE, "--noise"),
        ("plan", BASE, "--capacity"),
        ("compare", MLP, "--rtol"),
        ("compare", MLP, "--inputs"),
        ("run", MLP / "model.bpte", "--atol"),
    ],
    ids=lambda arguments: arguments[0] + arguments[-1],
)
def test_an_empty_value_is_not_the_default(arguments):
    assert f"{arguments[-1]}: the value is empty" in refusal(*arguments, "")
