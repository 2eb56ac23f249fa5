"""Each of the doctor's findings, on real files that call for it and on some that do not."""

import csv
import io
import json
import subprocess

import numpy as np
import pytest
from harness import (
    BUILD,
    CORPUS,
    FAULTS,
    FIXTURES,
    MODELS,
    etlens,
    etlens_json,
    real_files,
    refusal,
    short_name,
)
from pte_editor import PteEditor
from zip_editor import entries_of, with_entry

AILMENTS = FIXTURES / "ailments"
COMMAND = "`etlens compile --target xnnpack`"
NOISE = {"slow_first_run", "high_variance"}  # These depend on the machine.


def findings(*files):
    return etlens_json("doctor", *files)["findings"]


def kinds(*files):
    return [finding["kind"] for finding in findings(*files)]


def finding(kind, *files):
    (found,) = [each for each in findings(*files) if each["kind"] == kind]
    return found


@pytest.mark.parametrize(
    ("kind", "ill", "well"),
    [
        ("divergence", "faults/wrong_middle_weight", "models/mlp"),
        ("unsound_plan", "faults/overwritten", "models/mlp"),
        ("uninitialized_state", "faults/dropped_state", "models/mlp"),
        ("undelegated_operator", "ailments/slow_fallback", "ailments/unsplit"),
        ("many_delegate_calls", "ailments/split", "ailments/unsplit"),
        ("slow_operator", "ailments/slow_addmm", "ailments/fast_addmm"),
        ("not_delegated", "ailments/uneven", "ailments/unsplit"),
        ("constant_work", "ailments/transposed_weight", "ailments/slow_addmm"),
        ("wasteful_plan", "models/cond", "ailments/slow_addmm"),
        ("inflated_bound", "ailments/loose_bound", "ailments/tight_bound"),
        ("duplicate_weights", "xnnpack/tied_weights", "xnnpack/float_embedding"),
        ("unquantized_weights", "xnnpack/float_embedding", "xnnpack/int8_linear"),
        ("one_run", "ailments/one_run", "ailments/tight_bound"),
        ("slow_first_run", "ailments/slow_start", "ailments/uneven"),
        ("high_variance", "ailments/uneven", "ailments/slow_start"),
        ("values_logged", "models/mlp", "ailments/one_run"),
    ],
)
def test_a_finding_is_made_only_where_it_holds(kind, ill, well):
    found = finding(kind, FIXTURES / ill)
    assert found["evidence"].endswith(".") and found["advice"].endswith(".")
    assert kind not in kinds(FIXTURES / well)


def test_an_invalid_program(tmp_path):
    program = MODELS / "mlp" / "model.pte"
    # relu now reads the transposed weight, where the record's graph has addmm's result.
    miswired = PteEditor(program).set_argument(2, 0, 5).save(tmp_path / "miswired.pte")
    assert kinds(miswired, MODELS / "mlp" / "model.etrecord")[0] == "invalid_program"
    assert "invalid_program" not in kinds(program)


@pytest.mark.parametrize(
    ("case", "stock", "own"),
    [("cnn/xnnpack", b"XnnpackBackend", "UnknownBackend"), ("mlp", b"aten::relu", "mine::relu")],
)
def test_code_that_a_stock_build_lacks(case, stock, own, tmp_path):
    program = tmp_path / "model.pte"
    program.write_bytes((MODELS / case / "model.pte").read_bytes().replace(stock, own.encode()))
    assert own in finding("needs_linking", program)["evidence"]
    assert "needs_linking" not in kinds(MODELS / case)


def test_another_backend_gets_none_of_xnnpacks_advice(tmp_path):
    case, program = AILMENTS / "slow_fallback", tmp_path / "model.pte"
    program.write_bytes((case / "model.pte").read_bytes().replace(b"Xnnpack", b"Unknown"))
    assert "XNNPACK takes" in finding("undelegated_operator", case)["advice"]
    assert "backend takes" in finding("undelegated_operator", program, case / "run.etdp")["advice"]
    assert "xnnpack" not in etlens("doctor", program, case / "run.etdp").stdout.lower()


def test_a_unit_that_cannot_be_right():
    assert "wrong_unit" in kinds(AILMENTS / "slow_addmm", "--source-unit", "s")
    assert "wrong_unit" not in kinds(AILMENTS / "slow_addmm")


def test_dropped_events_come_with_a_buffer_that_is_enough(tmp_path):
    case = MODELS / "transformer"

    def trace_with(buffer_bytes):
        command = [BUILD / "etlens-executorch-runner", case / "model.pte", "--repeat", "5"]
        command += ["--input", case / "io/0/input_0.npy", "--buffer-bytes", buffer_bytes]
        subprocess.run([*command, "--trace", tmp_path / "run.etdp"], check=True)
        return tmp_path / "run.etdp"

    advice = finding("dropped_events", trace_with("4096"))["advice"]
    (enough,) = [word for word in advice.split() if word.isdigit()]
    assert "dropped_events" not in kinds(trace_with(enough))


def test_the_top_finding_names_its_line_and_leaves_out_a_slow_first_call():
    case = AILMENTS / "slow_fallback"
    top, *rest = findings(case)
    assert (top["kind"], top["op"]) == ("undelegated_operator", "aten.convolution.default")
    assert (top["node"], top["module"]) == ("aten_convolution_default", "volume")
    assert top["source"].startswith("ailments.py:")
    assert [each["kind"] for each in rest] == ["slow_first_run"]

    events = etlens_json("inspect", case)["blocks"][-1]["events"]
    later = {event["name"]: sum(event["raw"][1:]) for event in events}
    share = later["native_call_convolution.out"] / later["Method::execute"]
    assert top["share"] == pytest.approx(share, abs=0.01)


def test_the_operators_between_calls_are_listed():
    found = finding("many_delegate_calls", AILMENTS / "split")
    assert "5 delegate calls" in found["title"] and "erf (4)" in found["evidence"]
    assert found["op"] == "aten.erf.default" and 0 < found["share"] < 1


def test_a_rate_follows_from_the_shapes():
    case = AILMENTS / "slow_addmm"
    events = etlens_json("inspect", case)["blocks"][-1]["events"]
    (addmm,) = [event for event in events if event["name"] == "native_call_addmm.out"]
    words = finding("slow_operator", case)["evidence"].split()
    rate = float(words[words.index("GFLOP/s,") - 1])
    assert rate == pytest.approx(2 * 256 * 64 * 64 / addmm["avg"] / 1e6, rel=0.02)


def test_no_rate_is_claimed_where_the_shapes_vary():
    assert "FLOP" not in finding("not_delegated", AILMENTS / "uneven")["evidence"]


def test_the_saving_is_what_plan_gives(tmp_path):
    case = MODELS / "cond"
    files = case / "model.pte", case / "model.etrecord"
    (method,) = etlens_json("plan", *files, "-o", tmp_path / "smaller.pte")["methods"]
    saving = method["arena_bytes_before"] - method["arena_bytes"]
    assert finding("wasteful_plan", *files)["bytes"] == saving > 0
    assert "wasteful_plan" not in kinds(tmp_path / "smaller.pte", files[1])


@pytest.mark.parametrize(
    ("kind", "case"), [("uninitialized_state", "stateful"), ("constant_work", "mlp")]
)
def test_compiling_is_the_cure_where_it_says_so(kind, case, tmp_path):
    assert "compile" in finding(kind, MODELS / case)["advice"]
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    etlens("compile", MODELS / case / "model.pt2", "-o", program, "--record", record)
    inputs = MODELS / case / "io" / "0"
    etlens("run", program, "--inputs", inputs, "--trace", tmp_path / "run.etdp")
    assert kind not in kinds(tmp_path)


@pytest.mark.parametrize("mode", ["tuned", "faithful"])
@pytest.mark.parametrize("case", ["slow_fallback", "split", "slow_addmm"])
def test_our_own_times_say_nothing_of_a_device(case, mode, tmp_path):
    files = AILMENTS / case / "model.pte", AILMENTS / case / "model.etrecord"
    etlens("run", files[0], "--mode", mode, "--repeat", 2, "--trace", tmp_path / "run.etdp")
    *found, doubt = findings(*files, tmp_path / "run.etdp")
    assert doubt["kind"] == "emulated_times"
    assert [each["evidence"] for each in found] == [each["evidence"] for each in findings(*files)]


def test_a_delegated_model_is_never_told_to_lose_its_delegate_or_to_delegate():
    delegated = [
        path.parent
        for path in FIXTURES.rglob("model.pte")
        if b"XnnpackBackend" in path.read_bytes()
    ]
    advice = [
        each["advice"].replace(COMMAND, "")
        for case in delegated
        for each in findings(case / "model.pte", *case.glob("run.etdp"))
    ]
    assert advice and not [text for text in advice if "compile" in text or "Delegate it" in text]


def compiled_for_xnnpack(source, folder, traced_on=None):
    """`traced_on` is the shape of an input, on which ExecuTorch then traces the program."""
    program, record = folder / "model.pte", folder / "model.etrecord"
    made = etlens_json("compile", source, "--target", "xnnpack", "-o", program, "--record", record)
    if traced_on:
        np.save(folder / "x.npy", np.ones(traced_on, np.float32))
        runner = [BUILD / "etlens-executorch-runner", program, "--repeat", "5"]
        runner += ["--input", folder / "x.npy", "--trace", folder / "run.etdp"]
        subprocess.run(runner, check=True)
    return made["methods"][0]


def test_the_remedy_for_slow_products_is_the_xnnpack_target(tmp_path):
    case = AILMENTS / "slow_addmm"
    assert COMMAND in finding("slow_operator", case)["advice"]
    assert COMMAND in finding("not_delegated", AILMENTS / "uneven")["advice"]
    compiled_for_xnnpack(case / "model.etrecord", tmp_path, traced_on=(4, 64, 64))
    assert set(kinds(tmp_path)) <= NOISE


def test_upstreams_program_is_offered_our_target_only_where_that_takes_more(tmp_path):
    case = MODELS / "transformer"
    assert COMMAND in finding("many_delegate_calls", case / "xnnpack")["advice"]
    compiled_for_xnnpack(case / "model.pt2", tmp_path)
    assert findings(tmp_path) == []
    assert COMMAND in finding("undelegated_operator", AILMENTS / "slow_fallback")["advice"]
    method = compiled_for_xnnpack(AILMENTS / "slow_fallback/model.etrecord", tmp_path)
    assert "aten.convolution.default" not in [each["op"] for each in method["undelegated"]]
    assert COMMAND not in finding("many_delegate_calls", AILMENTS / "split")["advice"]


def test_the_reasons_in_our_record_are_repeated(tmp_path):
    method = compiled_for_xnnpack(MODELS / "bad_index/model.pt2", tmp_path)
    listed = [{"method": "forward"} | each for each in method["undelegated"]]
    assert listed
    for files in [tmp_path], [tmp_path / "model.etrecord"]:
        assert etlens_json("doctor", *files)["undelegated"] == listed
        assert all(each["reason"] in etlens("doctor", *files).stdout for each in listed)
    assert etlens_json("doctor", AILMENTS / "split")["undelegated"] == []


def test_what_splits_our_program_comes_with_its_reason(tmp_path):
    method = compiled_for_xnnpack(AILMENTS / "split/model.etrecord", tmp_path)
    found = finding("many_delegate_calls", tmp_path)
    assert (
        "erf (4)" in found["evidence"] and method["undelegated"][0]["reason"] in found["evidence"]
    )
    assert COMMAND not in found["advice"]


@pytest.mark.parametrize("case", ["cnn", "dynamic", "stateful", "nested_control", "scan", "mlp"])
def test_our_xnnpack_programs_raise_no_false_alarm(case, tmp_path):
    compiled_for_xnnpack(MODELS / case / "model.pt2", tmp_path)
    assert kinds(tmp_path) == kinds(tmp_path / "model.pte") == []


def test_the_release_that_a_program_needs(tmp_path):
    assert etlens_json("doctor", MODELS / "mlp")["requirements"]["runtime_version"] == "1.0"
    etlens("compile", MODELS / "dynamic/model.pt2", "-o", tmp_path / "model.pte")
    assert etlens_json("doctor", tmp_path)["requirements"]["runtime_version"] == "1.4"
    assert "ExecuTorch 1.4 or later, for the guards" in etlens("doctor", tmp_path).stdout


def test_quantized_weights_are_not_to_be_folded():
    assert "constant_work" not in kinds(FAULTS / "int8")


def test_a_huge_arena_comes_first(tmp_path):
    program = AILMENTS / "loose_bound" / "model.pte"
    assert "large_arena" not in kinds(program)
    huge = PteEditor(program).set_arena_size(1_700_000_000).save(tmp_path / "huge.pte")
    top = findings(huge)[0]
    assert (top["kind"], top["bytes"]) == ("large_arena", 1_700_000_000)
    assert "Input 0 is planned for up to" in top["evidence"]


def test_shared_state_counts_once(tmp_path):
    export, program = MODELS / "stateful" / "model.pt2", tmp_path / "model.pte"

    def state_bytes(*flags):
        etlens("compile", f"a={export}", f"b={export}", "-o", program, *flags)
        assert "uninitialized_state" not in kinds(program)
        ram = etlens_json("doctor", program)["requirements"]["ram"]
        return {part["part"]: part["bytes"] for part in ram if "state" in part["part"]}

    ((part, shared),) = state_bytes().items()
    (separate,) = state_bytes("--separate-state").values()
    assert "share" in part and separate / 2 <= shared
    etlens("compile", *(f"{name}={export}" for name in "abc"), "-o", program)
    assert {"part": part, "bytes": shared} in etlens_json("doctor", program)["requirements"]["ram"]


def test_wrong_results_rank_above_any_saving():
    found = kinds(FAULTS / "overwritten")
    assert found[:2] == ["unsound_plan", "divergence"] and found[-1] == "values_logged"


def test_what_a_device_must_provide():
    case = AILMENTS / "slow_fallback"
    needs = etlens_json("doctor", case)["requirements"]
    (method,) = etlens_json("show", case / "model.pte")["methods"]
    assert needs["operators"] == ["aten::convolution.out"]
    assert needs["backends"] == ["XnnpackBackend"]
    assert [part["bytes"] for part in needs["ram"]] == [method["arena_bytes"], (10 + 1) * 4 * 4]
    assert needs["constant_bytes"] == (4 * 27 + 1) * 4 * 4 + (10 + 1) * 4 * 4
    assert '-DEXECUTORCH_SELECT_OPS_LIST="aten::convolution.out"' in etlens("doctor", case).stdout


def test_with_nothing_to_say_it_says_so():
    text = etlens("doctor", AILMENTS / "unsplit" / "model.pte").stdout
    assert text.startswith("Nothing to fix was found.\n") and "Also pass a trace" in text


def test_a_trace_alone_is_enough_for_time():
    top = findings(AILMENTS / "slow_addmm" / "run.etdp")[0]
    assert (top["kind"], top["op"]) == ("not_delegated", "addmm.out")


def test_the_formats_agree():
    case = AILMENTS / "split"
    rows = list(csv.DictReader(io.StringIO(etlens("doctor", case, "--format", "csv").stdout)))
    text = " ".join(etlens("doctor", case).stdout.split())
    for row, found in zip(rows, findings(case), strict=True):
        assert (row["kind"], float(row["share"])) == (found["kind"], found["share"])
        assert f"{found['evidence']} Remedy: {found['advice']}" in text


def test_a_file_of_no_use_is_refused():
    path = MODELS / "mlp" / "facts.json"
    assert str(path) in refusal("doctor", path)


@pytest.mark.parametrize("program", real_files("*.pte"), ids=short_name)
def test_every_real_program_is_examined(program):
    needs = etlens_json("doctor", program)["requirements"]
    methods = etlens_json("show", program)["methods"]
    assert set(needs["backends"]) == {name for each in methods for name in each["backends"]}


def test_a_slow_fallback_ranks_first():
    assert kinds(AILMENTS / "slow_fallback")[0] == "undelegated_operator"
    for answer in CORPUS.glob("faults/slow_fallback/case.json"):
        right = json.loads(answer.read_text())["right"]
        top = findings(answer.parent)[0]
        assert top["node"] == right["slowest_node"]["node"]
        assert top["share"] == pytest.approx(right["time_share"], abs=0.005)


def test_a_nan_in_a_delegates_weight(tmp_path):
    case, program = FIXTURES / "builds" / "delegated", tmp_path / "model.pte"
    assert "non_finite_weights" not in kinds(case)
    program.write_bytes((case / "model.pte").read_bytes()[:-4] + np.float32("nan").tobytes())
    assert kinds(program)[0] == "non_finite_weights"
    top = findings(program, case / "model.etrecord")[0]
    assert top["module"] == "4" and "is NaN in 1 element" in top["evidence"]


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinite")])
def test_a_weight_that_is_no_number(value, word, tmp_path):
    source = MODELS / "mlp" / "model.pt2"
    entries = entries_of(source)
    (config,) = [json.loads(text) for name, text in entries.items() if "weights_config" in name]
    stored = config["config"]["layer1.weight"]["path_name"]
    (name,) = [name for name in entries if name.endswith(f"/{stored}")]
    export = with_entry(
        source, tmp_path / "model.pt2", name, np.float32(value).tobytes() + entries[name][4:]
    )
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    etlens("compile", export, "-o", program, "--record", record)
    for files in [export], [record], [program, record]:
        evidence = findings(*files)[0]["evidence"]
        assert evidence.startswith("layer1.weight") and f"is {word} in 1 element" in evidence
