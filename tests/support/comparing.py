"""What the tests of `etlens compare` share."""

import json

from fixture_calls import with_inputs
from harness import etlens, etlens_json, story_of


def answer_of(case):
    return json.loads((case / "answer.json").read_text())


def divergence_in_story(case):
    """What `compare` should say of one of the corpus's faults."""
    story = story_of(case)
    node = story["first_bad_node"]
    keys = "node", "op", "debug_handle", "instruction", "delegated", "module"
    source = "{file}:{line}".format(**node["source"])
    return {key: node[key] for key in keys} | {"source": source, "kind": story.get("kind", "value")}


def assert_includes(found, expected):
    assert {key: found[key] for key in expected} == expected


def trace_and_record(case):
    return case / "run.etdp", case / "model.etrecord"


def sound(*arguments):
    """The report of a comparison that must find nothing."""
    report = etlens_json("compare", *arguments)
    assert report["passed"] and report["first_divergence"] is None
    assert all(output["passed"] for output in report["outputs"])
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
