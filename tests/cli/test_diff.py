"""`etlens diff`, on real builds of one model and on traces with chosen times."""

import csv
import json
import random
import shutil

import numpy as np
import pytest
from dump_builder import run, span, write_dump
from harness import FIXTURES, MODELS, etlens, etlens_json, real_files, refusal, short_name
from zip_editor import entries_of, with_entry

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
    """`calls` has the milliseconds of each instruction in each call. A shorter call has failed."""
    jitter = random.Random(path.name)
    runs, now = [], 1000
    for times in calls:
        start, events = now, []
        for index, time in enumerate(times):
            end = now + int(time * 1e6 * jitter.uniform(1, 1.02))
            events.append(span(f"native_call_{name}{index}.out", now, end, index))
            events.append(span("OPERATOR_CALL", now, end, index))
            now = end
        if len(times) == len(calls[0]):
            events.append(span("Method::execute", start, now))
        runs.append(run(events))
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
    result = etlens_json("diff", path, path, "--max-arena", "+0")
    assert not any(method["changes"] for method in result["methods"])
    assert not result["weights"] and result["file_bytes"]["old"] == result["file_bytes"]["new"]


def test_size_counts_weights_but_not_test_cases():
    folder = MODELS / "external_weights"
    size = sum((folder / name).stat().st_size for name in ("model.pte", "model.ptd"))
    assert etlens_json("diff", folder, folder)["file_bytes"] == {"old": size, "new": size}
    etlens("diff", MODELS / "mlp/model.pte", MODELS / "mlp/model.bpte", "--max-size", "+0")


def test_two_real_traces_of_one_build_show_no_regression(tmp_path):
    again = shutil.copytree(BASE, tmp_path / "again")
    shutil.copy(BUILDS / "base_again.etdp", again / "run.etdp")
    for builds in (BASE, again), (again, BASE):
        method = method_diff(*builds, "--max-latency", "+0%", "--noise", 100)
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
def test_noise_that_is_allowed_for_is_no_regression(against_steady, calls):
    method = method_diff(*against_steady(calls), "--max-latency", "+1%", "--noise", 200)
    assert method["latency"]["verdict"] == "within_noise"
    assert layers_with("slower", method) == []


def test_one_slow_layer_is_found(against_steady):
    traces = against_steady([[4, 2, 3, 1, 1]] * 30)
    method = method_diff(*traces, "--max-latency", "+5%", status=1)
    assert layers_with("slower", method) == ["op1_1"]
    assert layers_with("faster", method_diff(*traces[::-1])) == ["op1_1"]
    for budget, status in ("+15%", 0), ("+0.5ms", 1), ("+2ms", 0), ("10500us", 1), ("0.02s", 0):
        etlens("diff", *traces, "--max-latency", budget, status=status)


@pytest.mark.parametrize(
    ("factor", "noise", "status"),
    [
        (2.4, [], 1),
        (1.15, [], 1),
        (1.05, [], 0),
        (1.2, ["--noise", 3], 1),
        (2.4, ["--noise", 100], 1),
    ],
)
def test_a_uniform_slow_down_is_the_builds(against_steady, factor, noise, status):
    traces = against_steady([[time * factor for time in LAYER_MS]] * 30)
    latency = method_diff(*traces, "--max-latency", "+10%", *noise, status=status)["latency"]
    if not noise:
        assert (latency["verdict"], latency["machine_factor"]) == ("slower", 1)


def test_a_slow_down_of_most_calls_counts(against_steady):
    traces = against_steady([LAYER_MS] * 12 + [[time * 3 for time in LAYER_MS]] * 18)
    etlens("diff", *traces, "--max-latency", "+10%", status=1)


@pytest.mark.parametrize("budget", ["+5%", "1s"])
@pytest.mark.parametrize(
    ("calls", "status"),
    [
        ([[40, 1, 3, 1, 1]] * 3, "too_few_runs"),
        ([LAYER_MS] * 3, "too_few_runs"),
        ([LAYER_MS] * 30 + [LAYER_MS[:2]], "failed_calls"),
        ([[0] * 5] * 30, "not_measured"),
    ],
)
def test_what_cannot_be_judged_does_not_pass(against_steady, calls, status, budget):
    old, new = against_steady(calls)
    (check,) = etlens_json("diff", old, new, "--max-latency", budget, status=2)["budgets"]
    assert check["status"] == status
    assert check["reason"] in etlens("diff", old, new, "--max-latency", budget, status=2).stderr
    etlens("diff", new, old, "--max-latency", budget, status=2 if budget == "+5%" else 0)
    etlens("diff", old, new)


def test_a_method_that_is_no_longer_traced_does_not_pass(tmp_path):
    case = MODELS / "two_methods"
    for folder, methods in ("old", ["encode", "decode"]), ("new", ["encode"]):
        (tmp_path / folder).mkdir()
        program = shutil.copy(case / "model.pte", tmp_path / folder)
        calls = [f"--call={name}={case}/io/{name == 'decode':d}" for name in methods] * 9
        etlens("run", program, *calls, "--trace", tmp_path / folder / "run.etdp")
    result = etlens_json(
        "diff", tmp_path / "old", tmp_path / "new", "--max-latency", "9s", status=2
    )
    statuses = {check["method"]: check["status"] for check in result["budgets"]}
    assert statuses == {"encode": "met", "decode": "not_measured"}


def test_a_call_that_failed_on_our_executor_does_not_pass(tmp_path):
    case = MODELS / "bad_index"
    trace = tmp_path / "run.etdp"
    etlens("run", case / "model.pte", "--inputs", case / "io/0", "--trace", trace, status=2)
    (check,) = etlens_json("diff", trace, trace, "--max-latency", "1s", status=2)["budgets"]
    assert check["status"] == "failed_calls"


def test_our_executor_is_not_held_against_executorch(tmp_path):
    etlens("run", BASE / "model.pte", "--repeat", 9, "--trace", tmp_path / "run.etdp")
    result = etlens("diff", BASE / "run.etdp", tmp_path, "--max-latency", "+9000%", status=2)
    assert "in the same way" in result.stderr


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--threads", 1, "--mode", "plain"], "in the plain mode"),
        (["--threads", 1, "--mode", "faithful"], "in the faithful mode"),
        (["--threads", 2], "on 2 threads"),
        (["--threads", 1, "--values"], "only one trace logged values"),
    ],
)
def test_our_traces_are_compared_only_if_made_alike(flags, reason, tmp_path):
    old, new = tmp_path / "old.etdp", tmp_path / "new.etdp"
    flags = flags + [tmp_path / "old.bin"] * (flags[-1] == "--values")
    etlens("run", BASE / "model.pte", "--repeat", 9, "--trace", old, *flags)
    etlens("run", BASE / "model.pte", "--repeat", 9, "--trace", new, "--threads", 1)
    (check,) = etlens_json("diff", old, new, "--max-latency", "+9000%", status=2)["budgets"]
    assert check["status"] == "not_measured" and reason in check["reason"]
    etlens("diff", old, old, "--max-latency", "+0%")
    etlens("diff", old, new, "--max-latency", "10s")
    new.write_bytes(new.read_bytes().replace(b'"mode"', b'"none"'))
    assert (
        "did not record its mode"
        in etlens("diff", new, new, "--max-latency", "+0%", status=2).stderr
    )


def test_weights_that_changed_places_are_both_listed(tmp_path):
    export = MODELS / "transformer" / "model.pt2"
    entries = entries_of(export)
    (config,) = [json.loads(text) for name, text in entries.items() if "weights_config" in name]
    by_shape = {}
    for weight, facts in config["config"].items():
        (entry,) = [name for name in entries if name.endswith(f"/{facts['path_name']}")]
        by_shape.setdefault(str(facts["tensor_meta"]["sizes"]), {})[entries[entry]] = weight, entry
    alike = max(by_shape.values(), key=len)
    (first, first_entry), (second, second_entry) = list(alike.values())[-2:]
    half = with_entry(export, tmp_path / "half.pt2", first_entry, entries[second_entry])
    swapped = with_entry(half, tmp_path / "swapped.pt2", second_entry, entries[first_entry])
    weights = etlens_json("diff", export, swapped)["weights"]
    assert sorted(weight["name"] for weight in weights) == sorted([first, second])
    assert all(weight["old_type"] and weight["max_abs_error"] > 0 for weight in weights)


def test_a_size_is_not_judged_without_the_weights():
    folder = MODELS / "external_weights"
    program = folder / "model.pte"
    for old, new, budget in (folder, program, "1MB"), (program, folder, "+900%"):
        (check,) = etlens_json("diff", old, new, "--max-size", budget, status=2)["budgets"]
        assert check["status"] == "missing_weights"
    etlens("diff", program, folder, "--max-size", "1MB")


@pytest.mark.parametrize("file", ["model.pt2", "model.etrecord", ""])
def test_changed_weights_and_their_nans(file, tmp_path):
    export = MODELS / "mlp" / "model.pt2"
    entries = entries_of(export)
    (config,) = [json.loads(text) for name, text in entries.items() if "weights_config" in name]
    biases = [name for name in config["config"] if name.endswith(".bias")]

    def edited(source, target, weight, change):
        stored = config["config"][weight]["path_name"]
        (name,) = [name for name in entries if name.endswith(f"/{stored}")]
        values = np.frombuffer(entries[name], np.float32).copy()
        values[0] += change
        return with_entry(source, target, name, values.tobytes())

    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    new.mkdir()
    shutil.copy(export, old)
    edited(edited(export, tmp_path / "a", biases[0], 0.5), new / "model.pt2", biases[-1], np.nan)
    for folder in old, new:
        outputs = ["-o", folder / "model.pte", "--record", folder / "model.etrecord"]
        etlens("compile", folder / "model.pt2", *outputs)

    broken, shifted = etlens_json("diff", old / file, new / file)["weights"]
    assert (broken["module"], broken["nan_count"]) == (biases[-1].removesuffix(".bias"), 1)
    assert (shifted["name"], shifted["nan_count"]) == (biases[0], 0)
    assert shifted["max_abs_error"] == pytest.approx(0.5)
    assert "NaN in 1 changed weight." in etlens("diff", old / file, new / file).stdout


def test_a_changed_weight_inside_a_delegate(tmp_path):
    program, record = DELEGATED / "model.pte", DELEGATED / "model.etrecord"
    data = bytearray(program.read_bytes())
    data[-4:] = np.float32("nan").tobytes()
    (tmp_path / "model.pte").write_bytes(data)
    shutil.copy(record, tmp_path)
    (weight,) = etlens_json("diff", DELEGATED, tmp_path)["weights"]
    assert (weight["module"], weight["nan_count"]) == ("4", 1)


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
