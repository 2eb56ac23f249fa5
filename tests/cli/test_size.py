"""`etlens size`, on real programs."""

import csv
import io

import pytest
from harness import (
    CORPUS,
    CORPUS_FOLDERS,
    FIXTURES,
    MODELS,
    XNNPACK,
    etlens,
    etlens_json,
    refusal,
    short_name,
)

FILES = [
    path
    for root in (FIXTURES, *CORPUS_FOLDERS)
    for pattern in ("*.pte", "*.bpte", "*.ptd")
    for path in sorted(root.rglob(pattern))
]


def parts_of(*arguments):
    result = etlens_json("size", *arguments)
    parts = {part["name"]: part["bytes"] for part in result["parts"]}
    assert sum(parts.values()) == result["file_bytes"]
    return parts


@pytest.mark.parametrize("path", FILES, ids=short_name)
def test_every_byte_is_explained(path):
    parts = parts_of(path)
    assert sum(parts.values()) == path.stat().st_size
    assert "unexplained" not in parts


@pytest.mark.parametrize("by", ["kind", "module", "tensor", "method"])
def test_the_largest_few_and_the_rest_add_up(by):
    case = MODELS / "two_methods"
    parts = parts_of(case, "--by", by, "--top", 1)
    assert len(parts) == 2 and sum(parts.values()) == (case / "model.pte").stat().st_size


def test_bytes_that_nothing_refers_to(tmp_path):
    original = MODELS / "mlp" / "model.pte"
    path = tmp_path / "longer.pte"
    path.write_bytes(original.read_bytes() + bytes(1000))
    assert parts_of(path)["padding"] == parts_of(original)["padding"] + 1000
    path.write_bytes(original.read_bytes() + b"x" * 1000)
    assert parts_of(path)["unexplained"] == 1000


@pytest.mark.parametrize("case", ["cnn", "transformer", "cnn/xnnpack", "transformer/xnnpack"])
def test_a_record_names_the_weights(case):
    assert any(name.endswith(".weight") for name in parts_of(MODELS / case, "--by", "tensor"))
    modules = parts_of(MODELS / case, "--by", "module")
    assert "(XNNPACK weights (float32))" not in modules
    assert "ETRecord" in etlens("size", MODELS / case / "model.pte", "--by", "module").stderr


@pytest.mark.parametrize(
    ("case", "weight"),
    [("transformer", "layers.0.attention.qkv.weight_folded"), ("cnn", "conv.bias_folded")],
)
@pytest.mark.parametrize("is_apart", [False, True])
def test_what_the_compiler_folds_keeps_its_place(case, weight, is_apart, tmp_path):
    outputs = ["-o", tmp_path / "model.pte", "--record", tmp_path / "model.etrecord"]
    outputs += ["--weights", tmp_path / "model.ptd"] if is_apart else []
    etlens("compile", MODELS / case / "model.pt2", *outputs)
    assert weight in parts_of(tmp_path, "--by", "tensor")
    assert "(model)" not in parts_of(tmp_path, "--by", "module")
    assert "unexplained" not in parts_of(tmp_path)


def test_quantized_weights_and_their_scales():
    kinds = parts_of(XNNPACK / "int4_groups")
    assert kinds["XNNPACK weights (int4)"] == 5 * 64 // 2
    assert kinds["XNNPACK scales"] == 5 * 2 * 2


@pytest.mark.parametrize("case", [MODELS / "external_weights", XNNPACK / "weights_apart"])
def test_weights_in_a_file_of_their_own(case):
    files = case / "model.pte", case / "model.ptd"
    parts = parts_of(*files)
    assert sum(parts.values()) == sum(path.stat().st_size for path in files)
    assert "named data" not in parts
    assert "Not counted" in etlens("size", files[0]).stderr


def test_weights_that_are_stored_twice():
    result = etlens_json("size", XNNPACK / "tied_weights")
    table, reordered_filter = result["duplicates"]
    assert table["bytes"] == 32 * 16 * 4
    assert reordered_filter == {
        "name": "conv.weight",
        "bytes": 8 * 4 * 3 * 3 * 4,
        "places": ["forward", "forward (XnnpackBackend)"],
    }
    assert result["duplicate_bytes"] == table["bytes"] + reordered_filter["bytes"]
    assert "Stored more than once" in etlens("size", XNNPACK / "tied_weights").stdout
    assert etlens_json("size", XNNPACK / "float_embedding")["duplicate_bytes"] == 0


def test_a_weight_that_two_methods_share():
    assert etlens_json("size", MODELS / "two_methods")["duplicate_bytes"] == 0
    for case in CORPUS.glob("faults/two_methods_*"):
        spare = 4096 if case.name.endswith("mixed") else 0
        assert etlens_json("size", case)["duplicate_bytes"] == spare


def test_float_weights_in_a_quantized_model():
    def found(case):
        return etlens_json("size", case)["float_weights"]

    embedding = {"name": "0.weight", "bytes": 4096, "type": "f32[64, 16]"}
    assert found(XNNPACK / "float_embedding") == [embedding]
    assert found(XNNPACK / "int8_linear") == found(XNNPACK / "tied_weights") == []


def test_constants_that_no_instruction_reads():
    assert parts_of(MODELS / "cnn")["constants (unused)"] == 8  # A batch norm's count of batches.
    for program in CORPUS.glob("public/keyword_spotting.pte"):
        assert parts_of(program)["constants (unused)"] > 10_000
    assert "constants (unused)" not in parts_of(MODELS / "nested_control")


def test_one_method():
    case = MODELS / "two_methods"
    methods = parts_of(case, "--by", "method")
    assert parts_of(case, "--method", "encode")["(other methods)"] == methods["decode"]
    assert "decode, encode" in refusal("size", case, "--method", "forward")


@pytest.mark.parametrize(("name", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_rows_for_a_spreadsheet(name, delimiter):
    text = etlens("size", MODELS / "mlp", "--format", name).stdout
    rows = csv.DictReader(io.StringIO(text), delimiter=delimiter)
    assert {row["name"]: int(row["bytes"]) for row in rows} == parts_of(MODELS / "mlp")


def test_files_that_do_not_serve():
    record = MODELS / "cnn" / "model.etrecord"
    assert "not a program" in refusal("size", record)
    assert "does not belong" in refusal("size", MODELS / "mlp" / "model.pte", record)
