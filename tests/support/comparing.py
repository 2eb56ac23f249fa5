"""What the tests of `etlens compare` share."""

import json

from harness import MODELS, etlens, etlens_json

FAULTS = MODELS.parent / "faults"


def answer_of(case):
    return json.loads((case / "answer.json").read_text())


def trace_and_record(case):
    return case / "run.etdp", case / "model.etrecord"


def with_inputs(folders):
    return [word for folder in folders for word in ("--inputs", folder)]


def sound(*arguments):
    """The report of a comparison that must find nothing."""
    report = etlens_json("compare", *arguments)
    assert report["first_divergence"] is None
    assert report["divergences"] == []
    assert not {"wrong", "downstream"} & set(statuses(report).values())
    return report


def diverging(*arguments):
    report = etlens_json("compare", *arguments, status=1)
    assert report["first_divergence"] == report["divergences"][0]
    return report


def first_divergence(*arguments):
    return diverging(*arguments)["first_divergence"]


def statuses(report):
    return {row["node"]: row["status"] for row in report["rows"]}


def row_of(report, node):
    return next(row for row in report["rows"] if row["node"] == node)


def trace_here(case, folder, calls=(0,)):
    """Traces a case with `etlens run`, whose dumps hold their inputs. Returns the trace."""
    folder.mkdir(exist_ok=True)
    inputs = with_inputs(case / "io" / str(call) for call in calls)
    files = "--trace", folder / "run.etdp", "--values", folder / "run.bin"
    etlens("run", case / "model.pte", *inputs, *files)
    return folder / "run.etdp"
