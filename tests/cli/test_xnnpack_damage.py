"""A blob that is damaged, or too new, gets a message and spoils nothing around it."""

import random
import subprocess

import pytest
from comparing import trace_and_record
from harness import BUILD, MODELS, XNNPACK, etlens, etlens_json, refusal

from delegates import BlobEditor, inner_events, instructions_of

CASE = MODELS / "partly_delegated/xnnpack"
INPUTS = "--inputs", CASE.parent / "io/0"
FLIPS = 40
DAMAGES = {
    "unknown kind": (lambda blob: blob.set_kind(0, 200), "kind 200, which etlens does not know"),
    "truncated": (lambda blob: blob.truncate(24), "damaged"),
}


@pytest.mark.parametrize(("damage", "words"), DAMAGES.values(), ids=list(DAMAGES))
def test_only_the_call_with_that_blob_stays_closed(damage, words, tmp_path):
    program = damage(BlobEditor(CASE / "model.pte")).save(tmp_path / "model.pte")
    message = refusal("run", program, *INPUTS)
    assert "XNNPACK blob" in message and words in message

    instructions = instructions_of(program)
    assert len(instructions) == len(instructions_of(CASE / "model.pte"))
    (problem,) = (each["problem"] for each in instructions if "problem" in each)
    assert words in problem
    assert sum("nodes" in each for each in instructions) == 1
    assert words in etlens("show", program).stdout

    files = *trace_and_record(CASE), program
    assert any(words in note for note in etlens_json("inspect", *files)["notes"])
    assert len(inner_events(*files)) == len(inner_events(CASE))
    report = etlens_json("compare", *files)
    assert report["first_divergence"] is None
    assert any(words in note for note in report["notes"])
    etlens("report", *files, "-o", tmp_path / "report.html")


def assert_no_crash(case, program, description):
    files = *trace_and_record(case), program
    for arguments, statuses in [
        (("show", program, case / "model.etrecord"), {0}),
        (("inspect", *files), {0}),
        (("run", program, "--inputs", case / "io/0"), {0, 2}),
        (("compare", *files), {0, 1, 2}),
    ]:
        result = subprocess.run([BUILD / "etlens", *arguments], capture_output=True, timeout=20)
        context = f"{arguments[0]} with {description}: {result.stderr}"
        assert result.returncode in statuses, context
        assert b"an internal check failed" not in result.stderr, context
        assert result.returncode != 2 or result.stderr, context


def test_no_truncation_crashes(tmp_path):
    case = XNNPACK / "blocks"
    whole = BlobEditor(case / "model.pte")
    size = whole.end - whole.graph
    for kept in (*range(0, size, size // 40), 2**31, 2**32 - 1):
        program = BlobEditor(case / "model.pte").truncate(kept).save(tmp_path / "model.pte")
        assert_no_crash(case, program, f"{kept} bytes")


@pytest.mark.parametrize(
    "name", ["blocks", "pools", "moves", "moves_of_images", "int8_channels_conv", "int4_groups"]
)
def test_no_flipped_byte_crashes(name, tmp_path):
    case, chooser = XNNPACK / name, random.Random(name)
    for _ in range(FLIPS):
        blob = BlobEditor(case / "model.pte")
        position, mask = chooser.randrange(blob.start, blob.end), chooser.choice([1, 4, 128, 255])
        program = blob.flip(position, mask).save(tmp_path / "model.pte")
        assert_no_crash(case, program, f"byte {position} ^ {mask}")
