"""Files beyond 4 GiB. They are sparse, and so take next to no room."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
from fixture_calls import assert_outputs_match
from harness import FAULTS, MODELS, etlens, etlens_json, refusal
from pte_editor import Table

GAP = 1 << 32
ZEROS = bytes(1 << 24)


@pytest.fixture(autouse=True)
def remove_files_afterwards(tmp_path):
    """Holes that were read fill the page cache."""
    yield
    shutil.rmtree(tmp_path)


def with_gap(source, target, in_base):
    """Moves the segments of a .pte or a .ptd along, by their base or by their own offsets."""
    data = bytearray(source.read_bytes())
    base_field, segments_slot = (24, 4) if data[4:8] == b"ET12" else (32, 1)
    (cut,) = struct.unpack_from("<Q", data, base_field)
    fields = [base_field]
    if not in_base:
        root = Table(data, struct.unpack_from("<I", data)[0])
        (count,) = struct.unpack_from("<I", data, root.item_address(segments_slot, -1))
        fields = [root.item(segments_slot, count - 1).address(0), base_field + 8]
        cut += struct.unpack_from("<Q", data, fields[0])[0]
    for field in fields:
        struct.pack_into("<Q", data, field, struct.unpack_from("<Q", data, field)[0] + GAP)
    with target.open("wb") as stream:
        stream.write(data[:cut])
        stream.seek(GAP, 1)
        stream.write(data[cut:])


class SparseFile:
    """Lets zipfile write holes."""

    def __init__(self, stream):
        self.stream = stream
        self.tell, self.seek, self.flush = stream.tell, stream.seek, stream.flush

    def write(self, data):
        if data is ZEROS:
            self.stream.seek(len(data), 1)
        else:
            self.stream.write(data)


def zip_with_gap(source, target):
    """Every entry but the first lies beyond 4 GiB."""
    with (
        zipfile.ZipFile(source) as old,
        target.open("wb") as stream,
        zipfile.ZipFile(stream, "w") as new,
    ):
        new.writestr("first", "")
        new.start_dir += GAP
        for name in old.namelist():
            new.writestr(name, old.read(name))


@pytest.mark.parametrize(
    ("case", "name", "in_base"),
    [
        ("mlp", "model.pte", True),
        ("mlp/xnnpack", "model.pte", False),
        ("external_weights", "model.ptd", True),
        ("external_weights", "model.ptd", False),
    ],
)
def test_segments_and_entries_beyond_4_gib(case, name, in_base, tmp_path):
    small, large = MODELS / case, tmp_path / "large"
    call = MODELS / case.removesuffix("/xnnpack") / "io" / "0"
    shutil.copytree(small, large, ignore=shutil.ignore_patterns("*.bpte"))
    with_gap(small / name, large / name, in_base)
    for archive in "model.etrecord", *(path.name for path in small.glob("*.pt2")):
        zip_with_gap(small / archive, large / archive)

    for file in name, "model.etrecord":
        shown = etlens_json("show", large / file)
        assert shown["file_bytes"] == (large / file).stat().st_size > GAP
        assert shown | {"file_bytes": 0} == etlens_json("show", small / file) | {"file_bytes": 0}
    for command in ["verify"], ["inspect"], ["plan"], ["compare", "--inputs", call]:
        in_csv = [*command, "--format", "csv"]
        assert etlens(*in_csv, large).stdout == etlens(*in_csv, small).stdout
    etlens("diff", small, large, "--max-size", "+4GiB")
    etlens("diff", small, large, "--max-size", "4GiB", status=1)
    for mode in "tuned", "faithful":
        etlens("run", large, "--inputs", call, "--mode", mode, "--output-dir", tmp_path / mode)
        assert_outputs_match(tmp_path / mode / "0", call)


@pytest.mark.parametrize("name", ["model.pt2", "model.etrecord"])
def test_compiling_from_beyond_4_gib(name, tmp_path):
    zip_with_gap(MODELS / "mlp" / name, tmp_path / name)
    etlens("compile", tmp_path / name, "-o", tmp_path / "large.pte")
    etlens("compile", MODELS / "mlp" / name, "-o", tmp_path / "small.pte")
    assert (tmp_path / "large.pte").read_bytes() == (tmp_path / "small.pte").read_bytes()


def test_commands_that_read_every_byte(tmp_path):
    large, planned = tmp_path / "large.pte", tmp_path / "planned.pte"
    case = FAULTS / "overwritten"
    small, call = case / "model.pte", case / "io" / "0"
    with_gap(small, large, in_base=True)
    sizes = [
        {row["name"]: row["bytes"] for row in etlens_json("size", each)["parts"]}
        for each in (small, large)
    ]
    assert sizes[1] == sizes[0] | {"padding": sizes[0]["padding"] + GAP}
    assert etlens_json("doctor", large)["findings"]
    etlens("report", large, case / "run.etdp", "-o", tmp_path / "report.html")

    etlens("verify", large, status=1)
    etlens("plan", large, "-o", planned)
    assert planned.stat().st_size > GAP
    etlens("verify", planned)
    etlens("run", planned, "--inputs", call, "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", call)
    message = refusal("bundle", large, "--inputs", call, "-o", tmp_path / "a.bpte")
    assert "cannot be larger than 2 GiB. Keep the weights in a .ptd" in message


def export_with_huge_table(target):
    """tanh(table[ids + 1]), where the fixture's 8 rows follow 4 GiB of zeros. Returns those."""
    rows = json.dumps({"as_int": GAP // 16 + 8}).encode()
    with (
        zipfile.ZipFile(MODELS / "bad_index/model.pt2") as old,
        target.open("wb") as stream,
        zipfile.ZipFile(SparseFile(stream), "w") as new,
    ):
        for name in old.namelist():
            with new.open(name, "w", force_zip64=True) as entry:
                if name.endswith("weight_0"):
                    table = np.frombuffer(old.read(name), np.float32).reshape(8, 4)
                    for _ in range(GAP // len(ZEROS)):
                        entry.write(ZEROS)
                entry.write(old.read(name).replace(b'{"as_int": 8}', rows))
    return table


def test_a_weight_of_more_than_4_gib_is_compiled_recorded_and_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = export_with_huge_table(tmp_path / "a.pt2")
    np.save("ids.npy", np.array([GAP // 16 + 6, GAP // 16 - 1, 0]))
    etlens("compile", "a.pt2", "-o", "a.pte", "--record", "a.etrecord")
    with zipfile.ZipFile("a.etrecord") as record:
        assert max(entry.file_size for entry in record.infolist()) > GAP
        assert "forward" in json.loads(record.read("debug_handle_map"))
    etlens("compile", "a.etrecord", "-o", "b.pte", "--weights", "b.ptd")
    for files in ["a.pte"], ["b.pte", "b.ptd"]:
        etlens("run", *files, "--input", "ids.npy", "--output-dir", files[-1] + ".out")
        found = np.load(f"{files[-1]}.out/0/output_0.npy")
        np.testing.assert_allclose(found, np.tanh([table[7], table[0], np.zeros(4)]), 1e-5)
