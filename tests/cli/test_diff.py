"""`etlens diff`, on real builds of one model and on traces with chosen times."""

import csv
import random
import shutil

import pytest
from dump_builder import run, span, write_dump
from harness import FIXTURES, MODELS, etlens, etlens_json, real_files, refusal, short_name

BUILDS = FIXTURES / "builds"
BASE, INSERTED, WIDER, DELEGATED = (
    BUILDS / name for name in ("base", "inserted", "wider", "delegated")
)
LAYER_MS = [4, 1, 3, 1, 1]


def method_diff(*arguments, status=0):
    (method,) = etlens_json("diff", *arguments, status=status)["methods"]
    return method


def layers_with(verdict, method):
    return [layer["name"] for layer in method["latency"]["layers"] if layer["verdict"] == verdict]


def timed_trace(path, calls, name="op"):
    """`calls` has the milliseconds of each instruction in each call."""
    jitter = random.Random(path.name)
    runs, now = [], 1000
    for times in calls:
        start, events = now, []
        for index, time in enumerate(times):
            end = now + int(time * 1e6 * jitter.uniform(1, 1.02))
            events.append(span(f"native_call_{name}{index}.out", now, end, index))
            events.append(span("OPERATOR_CALL", now, end, index))
            now = end
        runs.append(run([*events, span("Method::execute", start, now)]))
    return write_dump(path, runs)


@pytest.fixture
def against_steady(tmp_path):
    """The paths of a steady trace, and of one with the given calls."""
    steady = timed_trace(tmp_path / "old.etdp", [LAYER_MS] * 30)
    return lambda calls: (steady, timed_trace(tmp_path / "new.etdp", calls))


@pytest.mark.parametrize("file", ["", "model.etrecord", "model.pte"])
@pytest.mark.parametrize("kind", ["inserted", "removed"])
def test_one_layer_is_one_change(file, kind):
    builds = [BASE / file, INSERTED / file]
    (change,) = method_diff(*(builds if kind == "inserted" else builds[::-1]))["changes"]
    assert change["kind"] == kind
    assert change["modules"] == ([] if file == "model.pte" else ["1"])
    assert len(change["ops"]) == 2
    assert "permute" in change["ops"][0] and "addmm" in change["ops"][1]


def test_renumbered_layers_keep_their_times():
    layers = method_diff(BASE, INSERTED)["latency"]["layers"]
    names = {layer["name"]: layer["old_name"] for layer in layers}
    assert names == {"0": "0", "1": None, "2": "1", "3": "2", "4": "3", "5": "4"}


def test_a_wider_layer_changes_shape_and_is_slower():
    method = method_diff(BASE, WIDER, "--max-latency", "+5%", status=1)
    assert [(change["kind"], *change["modules"]) for change in method["changes"]] == [
        ("changed", module) for module in "012"
    ]
    assert method["changes"][0]["detail"] == "f32[64, 32] -> f32[64, 96]"
    assert "2" in layers_with("slower", method)
    assert method["arena_bytes"]["new"] > method["arena_bytes"]["old"]


def test_delegation():
    method = method_diff(BASE, DELEGATED)
    *linears, moved = method["changes"]
    assert [change["detail"] for change in linears] == [
        "was aten.permute_copy.default, aten.addmm.default"
    ] * 3
    assert (moved["kind"], moved["detail"]) == ("delegation", "none -> XnnpackBackend")
    assert moved["modules"] == list("01234")
    assert method["delegate_calls"] == {"old": 0, "new": 1}


def test_a_lone_record_is_left_out():
    result = etlens_json("diff", BASE, BASE / "model.pte")
    assert result["methods"][0]["changes"] == []
    assert "Only one build has a record" in result["notes"][0]


@pytest.mark.parametrize("path", real_files("model.pte"), ids=short_name)
def test_a_program_does_not_differ_from_itself(path):
    result = etlens_json("diff", path, path, "--max-size", "+0%", "--max-arena", "+0")
    assert not any(method["changes"] for method in result["methods"])


def test_size_counts_weights_but_not_test_cases():
    folder = MODELS / "external_weights"
    size = sum((folder / name).stat().st_size for name in ("model.pte", "model.ptd"))
    assert etlens_json("diff", folder, folder)["file_bytes"] == {"old": size, "new": size}
    etlens("diff", MODELS / "mlp/model.pte", MODELS / "mlp/model.bpte", "--max-size", "+0")


def test_two_real_traces_of_one_build_show_no_regression(tmp_path):
    again = shutil.copytree(BASE, tmp_path / "again")
    shutil.copy(BUILDS / "base_again.etdp", again / "run.etdp")
    for builds in (BASE, again), (again, BASE):
        method = method_diff(*builds, "--max-latency", "+0%")
        assert method["latency"]["verdict"] == "within_noise"
        assert layers_with("slower", method) == []


@pytest.mark.parametrize(
    "calls",
    [
        [[time * 1.8 for time in LAYER_MS]] * 30,
        [[time * 50 for time in LAYER_MS]] * 3 + [LAYER_MS] * 27,
        [LAYER_MS] * 12 + [[time * 3 for time in LAYER_MS]] * 18,
    ],
    ids=["slower machine", "warm-up", "long disturbance"],
)
def test_noise_is_no_regression(against_steady, calls):
    method = method_diff(*against_steady(calls), "--max-latency", "+1%")
    assert method["latency"]["verdict"] == "within_noise"
    assert layers_with("slower", method) == []


def test_one_slow_layer_is_found(against_steady):
    traces = against_steady([[4, 2, 3, 1, 1]] * 30)
    method = method_diff(*traces, "--max-latency", "+5%", status=1)
    assert layers_with("slower", method) == ["op1_1"]
    assert layers_with("faster", method_diff(*traces[::-1])) == ["op1_1"]
    for budget, status in ("+15%", 0), ("+0.5ms", 1), ("+2ms", 0), ("10500us", 1), ("0.02s", 0):
        etlens("diff", *traces, "--max-latency", budget, status=status)


def test_a_uniform_slow_down_counts_beyond_the_noise(against_steady):
    def slower_by(factor):
        return against_steady([[time * factor for time in LAYER_MS]] * 30)

    etlens("diff", *slower_by(3), "--max-latency", "+5%", status=1)
    etlens("diff", *slower_by(1.2), "--max-latency", "+5%", "--noise", 3, status=1)


def test_too_few_runs_are_not_judged(against_steady):
    traces = against_steady([[40, 1, 3, 1, 1]] * 3)
    assert method_diff(*traces)["latency"]["verdict"] == "too_few_runs"
    assert "too few runs to judge" in etlens("diff", *traces, "--max-latency", "+5%").stdout


def test_size_budgets():
    old, new = ((build / "model.pte").stat().st_size for build in (BASE, INSERTED))
    for budget in new, f"+{new - old}", f"{new / 1000}KB", f"{new / 1024}KiB", "12MB", "+500%":
        etlens("diff", BASE, INSERTED, "--max-size", budget)
    for budget in new - 1, f"+{new - old - 1}B", "1kb", "+5%":
        etlens("diff", BASE, INSERTED, "--max-size", budget, status=1)
    etlens("diff", BASE, WIDER, "--max-arena", "+5%", status=1)
    etlens("diff", WIDER, BASE, "--max-arena", "+0%")


@pytest.mark.parametrize(
    "budget", ["size=big", "size=5%", "size=-1", "size=nan", "arena=3ms", "latency=20", "latency=+"]
)
def test_unreadable_budgets(budget):
    assert "is not a budget" in refusal("diff", BASE, BASE, f"--max-{budget}")


def test_missing_files():
    program, trace = BASE / "model.pte", BASE / "run.etdp"
    assert "a trace of each build" in refusal("diff", program, BASE, "--max-latency", "+5%")
    assert "the program (.pte)" in refusal("diff", trace, trace, "--max-arena", "1MB")
    assert "does not fit" in refusal("diff", trace, trace, "--max-latency", "9cycles")
    assert "two builds" in refusal("diff", BASE)
    etlens("diff", program, BASE, "--max-latency", "1s")


def test_markdown_and_rows():
    text = etlens("diff", BASE, INSERTED, "--max-size=+1%", "--format=markdown", status=1).stdout
    assert "**A budget is exceeded.**" in text
    assert "| `inserted` | `1` |" in text
    rows = csv.DictReader(etlens("diff", BASE, INSERTED, "--format", "csv").stdout.splitlines())
    assert [row["name"] for row in rows if row["kind"] == "inserted"] == ["1"]


def test_names_stay_text_in_markdown(tmp_path):
    old = timed_trace(tmp_path / "old.etdp", [[1]])
    new = timed_trace(tmp_path / "new.etdp", [[1]], name="a|b`<img>\n@all")
    text = etlens("diff", old, new, "--format", "markdown").stdout
    assert "a\\x7cb\\x60<img>" in text
    outside_code = "".join(part for line in text.splitlines() for part in line.split("`")[::2])
    assert "<" not in outside_code and "@" not in outside_code
