"""Every later release must open, whole, the files that an earlier one wrote.

tests/released has a folder for each release, and in it one for each model of tests/fixtures/models.
They are never made anew. Each holds what `compile` wrote with --record and --weights, a bundle of
the model's calls, and what `run` wrote for those calls with --trace and --values.
"""

import pytest
from fixture_calls import assert_outputs_match, call_folders, with_inputs
from harness import MODELS, ROOT, etlens, etlens_json, executions

RELEASED = ROOT / "tests/released"
CASES = sorted(RELEASED.glob("*/*/"))
pytestmark = pytest.mark.parametrize(
    "case", CASES, ids=lambda case: str(case.relative_to(RELEASED))
)


def calls_of(case):
    return call_folders(MODELS / case.name)


def test_each_kind_of_file_is_described(case):
    for name in "model.pte", "model.ptd", "model.bpte", "model.etrecord", "run.etdp":
        assert etlens("show", case / name).stdout.startswith(str(case / name))


def test_the_program_gives_eagers_outputs(case, tmp_path):
    files = case / "model.pte", case / "model.ptd"
    assert etlens_json("verify", *files, case / "model.etrecord")["problems"] == []
    etlens("run", *files, *with_inputs(calls_of(case)), "--output-dir", tmp_path)
    for number, folder in enumerate(calls_of(case)):
        assert_outputs_match(tmp_path / str(number), folder)


def test_the_bundle_passes(case):
    results = etlens_json("run", case / "model.bpte")["test_cases"]
    assert [each["passed"] for each in results] == [True] * len(calls_of(case))


def test_the_trace_has_every_call_and_fits_its_record(case):
    blocks = executions(case)
    assert sum(block["runs"] for block in blocks) == len(calls_of(case))
    assert all(block["method"] == "forward" and block["inputs"] for block in blocks)
    assert all(any(event["source"] for event in block["events"]) for block in blocks)
    compared = etlens_json("compare", case)["calls"]
    assert len(compared) == len(calls_of(case))
    assert all(call["checked"] > 0 and call["unchecked"] == 0 for call in compared)
