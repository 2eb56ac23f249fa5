"""`inspect` of many traces: groups, their percentiles, outliers, and one row for each event."""

import csv
import io
import shutil
import subprocess

import numpy as np
import pytest
from dump_builder import run, span, write_dump
from harness import BUILD, MODELS, etlens, etlens_json, refusal
from lab import (
    BUILDS,
    GAP,
    OPERATORS,
    TICKS,
    copy_real_lab,
    write_lab,
    write_lab_with_outlier,
    write_trace,
)

SKETCH_ERROR = 1 / 256


def by_labels(result):
    return {tuple(group["labels"].values()): group for group in result["groups"]}


def only_profile(group):
    (profile,) = group["profiles"]
    return profile


def csv_rows(*arguments, status=0):
    text = etlens("inspect", *arguments, "--format", "csv", status=status).stdout
    return list(csv.DictReader(io.StringIO(text)))


def assert_describes(statistics, samples):
    for key, rank in {"p10": 10, "p50": 50, "p90": 90}.items():
        assert statistics[key] == pytest.approx(np.percentile(samples, rank), rel=SKETCH_ERROR)
    exact = [samples.mean(), samples.min(), samples.max()]
    assert [statistics[key] for key in ("avg", "min", "max")] == pytest.approx(exact)


def test_percentiles_are_those_of_all_calls(tmp_path):
    written = write_lab_with_outlier(tmp_path)
    groups = by_labels(etlens_json("inspect", tmp_path, "--group-by", "device", "--unit", "ns"))
    assert groups.keys() == {(device,) for device in written}
    for device, ticks in written.items():
        profile = only_profile(groups[device,])
        assert (groups[device,]["traces"], profile["calls"]) == (3, 24)
        assert_describes(profile["total"], ticks.sum(axis=1) + GAP)
        assert len(profile["rows"]) == len(OPERATORS)
        for row in profile["rows"]:
            assert_describes(row, ticks[:, row["instruction"]])


def test_an_outlier_is_slow_beyond_its_device(tmp_path):
    write_lab_with_outlier(tmp_path)
    (outlier,) = etlens_json("inspect", tmp_path, "--group-by", "device")["outliers"]
    assert (outlier["labels"], outlier["name"]) == ({"device": "odd"}, "softmax.out")
    assert outlier["factor"] == pytest.approx(4, rel=0.15)
    lines = etlens("inspect", tmp_path, "--group-by", "device").stdout.splitlines()
    assert any(line.startswith("odd") and "x  3  softmax.out" in line for line in lines)
    marked = [row for row in csv_rows(tmp_path, "--group-by", "device") if row["outlier_factor"]]
    assert [(row["device"], row["name"]) for row in marked] == [("odd", "softmax.out")]


@pytest.mark.parametrize(
    ("others", "odd", "found"),
    [
        (1, [5, 5, 50, 5, 5], [2]),  # It takes most of the call, on a device that is slow anyway.
        (4, [1, 3, 1, 1, 1], [1]),
        (2, [1, 1, 0.1, 1, 1], []),  # Being fast on one device makes it slow on no other.
        (2, [1, 1, 1.3, 1, 1], []),
    ],
)
def test_what_is_an_outlier(others, odd, found, tmp_path):
    write_lab(tmp_path, {"odd": TICKS * odd} | {n: TICKS * (n + 1) for n in range(others)})
    outliers = etlens_json("inspect", tmp_path, "--group-by", "device")["outliers"]
    assert [(x["labels"]["device"], x["instruction"]) for x in outliers] == [
        ("odd", i) for i in found
    ]


def test_too_few_calls_are_not_cleared_of_outliers(tmp_path):
    write_lab(tmp_path, {"a": TICKS, "b": TICKS * [1, 9, 1, 1, 1]}, traces=1, calls=1)
    result = etlens_json("inspect", tmp_path, "--group-by", "device")
    assert result["outliers"] == []
    assert any("2 of 2 groups were not searched" in note for note in result["notes"])


def test_keys_repeat_or_share_an_option(tmp_path):
    lab = copy_real_lab(tmp_path)
    result = etlens_json("inspect", lab, "--group-by", "device,build")
    assert result == etlens_json("inspect", lab, "--group-by", "device", "--group-by", "build")
    assert list(by_labels(result)) == [("galaxy", "1"), ("pixel8", "1")]
    (everything,) = etlens_json("inspect", lab)["groups"]
    assert (everything["labels"], everything["traces"]) == ({}, 2)
    assert everything["devices"] == ["galaxy", "pixel8"]
    assert "Did you mean device?" in refusal("inspect", lab, "--group-by", "devise")


def test_a_folder_wins_over_what_a_trace_says(tmp_path):
    own = {"runtime": "executorch 1.6.0", "device": "Pixel 8"}
    write_trace(tmp_path / "a.etdp", [TICKS], labels=own)
    labelled = write_trace(tmp_path / "device=x/device=rack%2F1/a.etdp", [TICKS], labels=own)
    silent = write_trace(tmp_path / "other/a.etdp", [TICKS])
    groups = by_labels(etlens_json("inspect", tmp_path, "--group-by", "device,runtime"))
    assert groups.keys() == {(None, None), ("Pixel 8", own["runtime"]), ("rack/1", own["runtime"])}
    for command in "inspect", "doctor":
        result = etlens_json(command, labelled)
        assert (result["runtime"], result["device"]) == (own["runtime"], "rack/1")
        assert "Runtime: executorch 1.6.0. Device: rack/1." in etlens(command, labelled).stdout
        assert "Runtime: not recorded. Device: not recorded." in etlens(command, silent).stdout


def test_an_older_trace_of_our_executor_names_it(tmp_path):
    summary = run(None, name='etlens:{"version": 1, "extra": {"fates": [], "labels": [1]}}')
    trace = write_dump(tmp_path / "a.etdp", [run([span("Method::execute", 1, 9)]), summary])
    assert etlens_json("inspect", trace)["labels"] == {"runtime": "etlens"}


@pytest.mark.parametrize("keep", [0, 3, 200], ids=["empty", "no start", "cut short"])
def test_a_damaged_trace_is_named_and_skipped(keep, tmp_path):
    write_lab(tmp_path, {"a": TICKS, "b": TICKS})
    damaged = tmp_path / "device=b/0.etdp"
    damaged.write_bytes(damaged.read_bytes()[:keep])
    for files in [tmp_path], sorted(tmp_path.glob("*/*")):
        result = etlens("inspect", *files, "--group-by", "device", status=1)
        assert f"Skipped {damaged}: " in result.stderr
        assert "Read 5 traces, and skipped 1 file." in result.stdout
    found = etlens_json("inspect", tmp_path, "--group-by", "device", status=1)
    assert [each["file"] for each in found["skipped"]] == [str(damaged)]
    assert [group["traces"] for group in found["groups"]] == [3, 2]
    assert len({row["trace"] for row in csv_rows(tmp_path, "--events", status=1)}) == 5


def test_without_a_good_trace_nothing_is_printed(tmp_path):
    assert "nothing here is a trace" in refusal("inspect", tmp_path, "--group-by", "device")
    for name in "ab":
        (tmp_path / f"{name}.etdp").write_text("no trace")
    assert "a.etdp: " in refusal("inspect", tmp_path)
    assert "a.etdp: " in refusal("inspect", tmp_path, "--events", "--format", "csv")


def test_a_trace_of_another_model_is_not_attributed(tmp_path):
    lab = copy_real_lab(tmp_path)
    shutil.copy(MODELS / "cnn/run.etdp", lab / "device=pixel8/cnn.etdp")
    result = etlens("inspect", lab, "--group-by", "device", status=1)
    assert f"Skipped {lab}/device=pixel8/cnn.etdp: " in result.stderr
    assert "does not belong" in result.stderr
    (lab / "model.etrecord").unlink()
    assert "ran different layers" in etlens("inspect", lab, "--group-by", "device").stderr


@pytest.mark.parametrize("pattern", ["*", "*/*"])
def test_each_build_has_its_own_record(pattern, tmp_path):
    for name in "base", "inserted":
        shutil.copytree(BUILDS / name, tmp_path / f"build={name}")
    files = sorted(tmp_path.glob(pattern))
    groups = by_labels(etlens_json("inspect", *files, "--group-by", "build"))
    for name in "base", "inserted":
        (alone,) = etlens_json("inspect", BUILDS / name)["profiles"]
        merged = only_profile(groups[name,])
        for key in "name", "instruction", "module", "source", "count", "avg", "share":
            assert [x[key] for x in merged["rows"]] == pytest.approx(
                [x[key] for x in alone["rows"]]
            )


def test_layers_are_matched_though_instructions_move(tmp_path):
    write_trace(tmp_path / "build=a/run.etdp", [TICKS] * 3)
    moved = [[700, *(TICKS * [1, 1, 3, 1, 1])]] * 3
    write_trace(tmp_path / "build=b/run.etdp", moved, operators=("pad.out", *OPERATORS))
    (outlier,) = etlens_json("inspect", tmp_path, "--group-by", "build", "--unit", "ns")["outliers"]
    assert (outlier["instruction"], outlier["expected"]) == (3, pytest.approx(8000))


def test_branches_of_one_name_stay_apart(tmp_path):
    for instruction, ticks in (1, 100), (3, 900):
        events = [span("JF_CALL", 1, 2, 0), span("native_call_add.out", 2, 2 + ticks, instruction)]
        write_dump(tmp_path / f"{ticks}.etdp", [run([*events, span("Method::execute", 1, 1000)])])
    result = etlens_json("inspect", tmp_path, "--unit", "ns")
    rows = only_profile(result["groups"][0])["rows"]
    assert {row["instruction"]: row["avg"] for row in rows} == {0: 1, 1: 50, 3: 450}
    assert result["warnings"] == []


def test_cycles_and_time_never_merge(tmp_path):
    for unit in "ns", "cycles":
        write_trace(tmp_path / f"{unit}.etdp", [TICKS], unit=unit)
    result = etlens_json("inspect", tmp_path)
    totals = {x["unit"]: x["total"]["avg"] for x in result["groups"][0]["profiles"]}
    assert totals == pytest.approx({"cycles": 15600, "ms": 0.0156})
    assert result["unit"] is None
    assert "cycles.etdp" in etlens("inspect", tmp_path, "--unit", "us", status=1).stderr


def test_shapes_stay_apart_across_traces(tmp_path):
    def calls_by_shapes(*options):
        (group,) = etlens_json("inspect", tmp_path, *options)["groups"]
        return {profile["shapes"]: profile["calls"] for profile in group["profiles"]}

    write_trace(tmp_path / "a.etdp", [TICKS], shape=[8])
    write_trace(tmp_path / "b.etdp", [TICKS] * 2, unit="ns")
    assert calls_by_shapes() == {None: 3}
    write_trace(tmp_path / "c.etdp", [TICKS] * 4, shape=[64])
    assert calls_by_shapes() == {"[8]": 1, None: 2, "[64]": 4}
    assert calls_by_shapes("--merge-shapes") == {None: 7}


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("transformer", "--skip 2 --by module"),
        ("transformer", "--by op --top 3"),
        ("transformer", "--module layers.0.attention --source-unit cycles"),
        ("transformer/xnnpack", "--by event"),
        ("transformer/xnnpack", "--by line"),
        ("two_methods", "--method decode"),
        ("nested_control", "--by event"),
    ],
)
def test_options_keep_their_meaning(case, options, tmp_path):
    copies = [shutil.copy(MODELS / case / "run.etdp", tmp_path / name) for name in "ab"]
    model = [MODELS / case / "model.etrecord", MODELS / case / "model.pte"]
    (group,) = etlens_json("inspect", *copies, *model, *options.split())["groups"]
    (alone,) = etlens_json("inspect", copies[0], *model, *options.split())["profiles"]
    merged = only_profile(group)
    assert (merged["name"], merged["calls"]) == (alone["name"], 2 * alone["calls"])
    assert merged["unexplained"] == pytest.approx(alone["unexplained"])
    assert alone["rows"]
    for key in "name", "module", "count", "avg", "max":
        ours, theirs = ([x[key] for x in sorted(y["rows"], key=place)] for y in (merged, alone))
        assert ours == pytest.approx(theirs)


def place(row):
    return row["instruction"] or 0, row["name"]


def test_one_trace_keeps_its_output(tmp_path):
    case = MODELS / "transformer"
    assert (case / "xnnpack/run.etdp").exists()
    alone = etlens_json("inspect", case)
    assert "groups" not in alone
    (tmp_path / "deep").mkdir()
    for name in "run.etdp", "run.bin", "model.pte", "model.etrecord":
        shutil.copy(case / name, tmp_path / "deep")
    assert etlens_json("inspect", tmp_path) == alone


@pytest.mark.posix
def test_a_trace_from_a_pipe():
    case = MODELS / "transformer"
    piped = subprocess.run(
        [BUILD / "etlens", "inspect", "/dev/stdin"],
        input=(case / "run.etdp").read_bytes(),
        capture_output=True,
    )
    assert piped.stdout.decode() == etlens("inspect", case / "run.etdp").stdout


def test_a_trace_counts_once(tmp_path):
    lab = copy_real_lab(tmp_path)
    (lab / "device=pixel8/loop").symlink_to(lab)
    again = lab / "device=galaxy/build=1/run.etdp"
    assert etlens_json("inspect", lab, lab / "device=pixel8", again)["groups"][0]["traces"] == 2


@pytest.mark.parametrize(
    "option", ["--values=a", "--outputs", "--run=1", "--tsv_path=a", "--test-case=0"]
)
def test_options_for_one_trace_are_refused(option, tmp_path):
    assert "is for one trace" in refusal("inspect", copy_real_lab(tmp_path), option)


def test_each_event_has_a_row(tmp_path):
    written = write_lab(tmp_path, {"a": TICKS, "b": 2 * TICKS}, traces=1)
    rows = csv_rows(tmp_path, "--events", "--unit", "ns", "--skip", 1)
    assert len(rows) == 2 * 7 * (2 * len(OPERATORS) + 1)
    for device, ticks in written.items():
        layers = [row for row in rows if row["device"] == device and row["layer"]]
        assert [float(row["duration"]) for row in layers] == ticks[1:].ravel().tolist()
        assert [(row["call"], row["layer"]) for row in layers[:2]] == [
            ("1", "conv.out"),
            ("1", "relu.out"),
        ]
    assert "--format csv" in refusal("inspect", tmp_path, "--events")


def test_labels_stay_text(tmp_path):
    hostile = '=cmd|"a",\x1b[2J\n'
    for index in range(2):
        write_trace(tmp_path / f"Method=m{index}/a.etdp", [TICKS], labels={"device": hostile})
    for options in ["--events"], ["--group-by", "device,Method"]:
        row = csv_rows(tmp_path, *options)[0]
        assert row["device"].startswith('\'=cmd|"a",\\x1b')
        assert (row["label_Method"], row["method"]) == ("m0", "forward")
    for arguments in [tmp_path], [tmp_path, "--group-by=device,Method"], [tmp_path / "Method=m0"]:
        assert "\x1b" not in etlens("inspect", *arguments).stdout


def test_traces_that_differ_only_in_times_are_each_read_for_themselves(tmp_path):
    """In the second, the events outlast their delegate call. In the third, time runs backwards."""
    for index, (first, second) in enumerate([(20, 30), (90, 80), (-(2**32), 5), (40, 10), (7, 9)]):
        start = 2**33
        inner = [("a", 0, first), ("b", 50, 50 + second), ("a", 95, 97)]
        events = [span(None, start + a, start + b, 0, delegate=name) for name, a, b in inner]
        events += [span("DELEGATE_CALL", start, start + 100, 0)]
        events += [span("Method::execute", start, start + 110 + index)]
        (tmp_path / f"n={index}").mkdir()
        write_dump(tmp_path / f"n={index}/run.etdp", [run(events)] * 2)
    result = etlens_json("inspect", tmp_path, "--group-by", "n", status=1)
    assert [each["file"] for each in result["skipped"]] == [str(tmp_path / "n=2/run.etdp")]
    for (index,), group in by_labels(result).items():
        (alone,) = etlens_json("inspect", tmp_path / f"n={index}")["profiles"]
        assert only_profile(group) == alone | {"unit": "ms", "traces": 1}
    assert [len(only_profile(group)["rows"]) for group in result["groups"]] == [3, 1, 3, 3]


def test_a_backends_layers_are_matched_though_their_events_are_renamed(tmp_path):
    case = MODELS / "transformer/xnnpack"
    trace = (case / "run.etdp").read_bytes()
    assert b"GEMM #1" in trace
    for name, content in ("a", trace), ("b", trace.replace(b"GEMM #1", b"GEMM #7")):
        (tmp_path / f"{name}.etdp").write_bytes(content)
    result = etlens_json("inspect", tmp_path, case / "model.pte", case / "model.etrecord")
    (alone,) = etlens_json("inspect", case)["profiles"]
    assert len(only_profile(result["groups"][0])["rows"]) == len(alone["rows"])
    assert result["warnings"] == []


def test_a_folders_record_serves_the_traces_named_beside_it(tmp_path):
    copies = [shutil.copy(MODELS / "mlp/run.etdp", tmp_path / name) for name in "ab"]
    folder = shutil.copytree(BUILDS / "base", tmp_path / "out")
    assert "does not belong" in etlens("inspect", *copies, folder, status=1).stderr
    for copy in copies:
        shutil.copy(folder / "run.etdp", copy)
    (group,) = etlens_json("inspect", *copies, folder)["groups"]
    assert (only_profile(group)["name"], group["traces"]) == ("forward", 3)


def test_one_held_up_call_does_not_rank_its_layer_first(tmp_path):
    write_trace(tmp_path / "a.etdp", [TICKS] * 5)
    write_trace(tmp_path / "b.etdp", [TICKS * [1, 1000, 1, 1, 1]])
    layers = etlens("inspect", tmp_path, "--top", 1).stdout.partition("Layers")[2]
    assert "2  conv.out" in layers and "relu.out" not in layers
