"""Bad input gets exit status 2, and one line that names the file and the cause."""

import itertools
import shutil

import pytest
from harness import MODELS, etlens, real_files, refusal, short_name
from zip_editor import edited_zip

MLP = MODELS / "mlp"


@pytest.mark.parametrize("name", ["run.etdp", "model.etrecord", "model.pte", "model.bpte"])
def test_a_truncated_file(name, tmp_path):
    whole = (MLP / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) * 2 // 3])
    assert f"{tmp_path / name}: truncated" in refusal("show", tmp_path / name)


def test_a_truncated_debug_buffer(tmp_path):
    shutil.copy(MLP / "run.etdp", tmp_path)
    (tmp_path / "run.bin").write_bytes(bytes(10))
    assert "run.bin: truncated" in refusal("inspect", tmp_path, "--values", tmp_path / "run.bin")
    assert "warning: " in etlens("inspect", tmp_path).stderr


def test_a_file_of_another_kind():
    assert "it is a program (.pte), not a trace" in refusal("inspect", MLP / "model.pte")
    assert "facts.json: it is not an ExecuTorch file" in refusal("inspect", MLP / "facts.json")
    assert "goes after --values" in refusal("inspect", MLP / "run.bin")
    assert "not a debug buffer" in refusal("inspect", MLP, "--values", MLP / "model.pte")
    assert "No such file" in refusal("show", MLP / "missing")


def test_an_input_is_never_overwritten(tmp_path):
    trace = shutil.copy(MLP / "run.etdp", tmp_path)
    assert "an input" in refusal("inspect", trace, "--tsv_path", trace)


CASES = ["mlp", "mlp/xnnpack", "cnn", "cnn/xnnpack", "cond", "map", "scan", "dynamic", "stateful"]


@pytest.mark.parametrize(("traced", "other"), list(itertools.permutations(CASES, 2)))
def test_files_of_another_model(traced, other):
    for name in "model.etrecord", "model.pte":
        message = refusal("inspect", MODELS / traced / "run.etdp", MODELS / other / name)
        assert f"{other}/{name}: this " in message and "does not belong to the trace" in message


@pytest.mark.parametrize("trace", real_files("*f16_logged/run.etdp"), ids=short_name)
def test_upstreams_corrupt_dump_is_explained(trace):
    assert "float16 (f16) or bfloat16 (bf16)" in refusal("inspect", trace)


def test_a_record_from_before_any_supported_release(tmp_path):
    old = {"edge_dialect_exported_program/forward": {"schema_version": 1}}
    for record in edited_zip(MLP / "model.etrecord", tmp_path / "r", old), *real_files("old_rec*"):
        assert "release before 0.4" in refusal("show", record)


def test_bad_usage():
    assert "is not one of event, op" in refusal("inspect", MLP, "--by", "colour")
    assert "--top" in refusal("inspect", MLP, "--top", "many")
    assert "no files" in refusal("inspect")
    assert "inspect" in etlens(status=2).stderr
