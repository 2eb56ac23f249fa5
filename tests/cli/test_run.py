import json
import pickle
import shutil

import numpy as np
import pytest
from fixture_calls import (
    assert_outputs_match,
    calls_by_method,
    inputs_of,
    tolerance_for,
    with_inputs,
)
from harness import (
    MODELS,
    UNSOUND_PLANS,
    etlens,
    etlens_json,
    real_files,
    refusal,
    short_name,
)
from pte_editor import PteEditor
from upstream_runner import trace_on_upstream
from zip_editor import entries_of, with_entry

MLP = MODELS / "mlp"
# These are made to fail, or to differ from PyTorch.
FAULTY = (*UNSOUND_PLANS, "bad_index", "wrong_layer_portable")


def is_undelegated(case):
    """The others are in test_xnnpack_run.py."""
    methods = etlens_json("show", case / "model.pte")["methods"]
    return not any(method["backends"] for method in methods)


SOUND = [
    path.parent
    for path in real_files("model.pte")
    if path.with_name("io").exists()
    and path.parent.name not in FAULTY
    and is_undelegated(path.parent)
]


@pytest.mark.parametrize("mode", ["tuned", "faithful", "plain"])
@pytest.mark.parametrize("case", SOUND, ids=short_name)
def test_gives_pytorchs_outputs(case, mode, tmp_path):
    for method, folders in calls_by_method(case).items():
        result = etlens(
            *("run", case / "model.pte", *case.glob("*.ptd"), "--method", method, "--mode", mode),
            *(*with_inputs(folders), "--output-dir", tmp_path / method, "--format", "json"),
        )
        assert result.stderr == ""
        assert json.loads(result.stdout)["mode"] == mode
        for number, folder in enumerate(folders):
            assert_outputs_match(tmp_path / method / str(number), folder, tolerance_for(case))


@pytest.mark.parametrize("case", [c for n in UNSOUND_PLANS for c in real_files(n)], ids=short_name)
def test_an_unsound_plan_goes_wrong_as_on_upstreams_runtime(case, tmp_path):
    trace_on_upstream(case, tmp_path, "--output-dir", tmp_path / "theirs")
    result = etlens("run", case / "model.pte", "--inputs", case / "io/0", "--output-dir", tmp_path)
    assert "warning: The memory plan of forward is unsound: " in result.stderr
    ours = np.load(tmp_path / "0/output_0.npy")
    np.testing.assert_allclose(ours, np.load(tmp_path / "theirs/0/output_0.npy"), atol=1e-5)
    assert not np.allclose(ours, np.load(case / "io/0/expected_0.npy"), atol=1e-3)


@pytest.mark.parametrize(
    "name", ["transformer", "cond", "scan", "several_results", "channels_last"]
)
def test_a_trace_has_upstreams_events_and_values(name, tmp_path):
    case = MODELS / name
    trace = "--trace", tmp_path / "run.etdp"
    theirs = etlens_json("inspect", case / "run.etdp")["blocks"][:2]
    for flags in trace, (*trace, "--values", tmp_path / "run.bin"):
        etlens("run", case / "model.pte", "--inputs", case / "io/0", *flags)
        ours = etlens_json("inspect", tmp_path, case / "model.etrecord")["blocks"]
        for block, expected in zip(ours, theirs, strict=True):
            assert [(e["name"], e["instruction"]) for e in block["events"]] == [
                (e["name"], e["instruction"]) for e in expected["events"]
            ]
    for event, expected in zip(ours[1]["events"], theirs[1]["events"], strict=True):
        sums = [value["sum"] for value in expected["values"]]
        assert [value["sum"] for value in event["values"]] == pytest.approx(sums, abs=1e-3)
    assert len(ours[1]["inputs"]) == len(inputs_of(case / "io/0"))


def test_a_tuned_trace_says_what_was_hoisted_and_fused(tmp_path):
    def tunings(name):
        etlens("run", MODELS / name / "model.pte", "--trace", tmp_path / "t", "--repeat", 2)
        block = etlens_json("inspect", tmp_path / "t")["blocks"][1]
        assert block["runs"] == 3
        return {
            (event["name"].removeprefix("native_call_"), event.get("tuning"))
            for event in block["events"]
        }

    assert ("permute_copy.out", "hoisted") in tunings("mlp")
    assert ("_native_batch_norm_legit_no_training.out", "fused into 0") in tunings("cnn")


def test_says_why_a_method_is_not_tuned(tmp_path):
    program, int32 = MODELS / "transformer/model.pte", 3
    assert etlens_json("run", program)["why_not_tuned"] == ""
    logging = "--trace", tmp_path / "t", "--values", tmp_path / "v"
    assert etlens_json("run", program, *logging)["why_not_tuned"] == "its values are traced"

    odd = PteEditor(program).set_dtype(26, int32).save(tmp_path / "odd.pte")
    reason = "It was not tuned, because value 26 reinterprets the bytes of value 25."
    assert reason in etlens("run", odd, status=(0, 2)).stderr


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("dtype", "order"), [("<f4", "F"), (">f4", "C"), (">f4", "F")])
def test_npy_as_people_save_it(version, dtype, order, tmp_path):
    case = MODELS / "cnn"
    array = np.load(case / "io/0/input_0.npy").astype(dtype, order=order)
    with (tmp_path / "an input").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    etlens("run", "--input", tmp_path / "an input", case / "model.pte", "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", case / "io/0")


def test_literals(tmp_path):
    case = MODELS / "containers"
    literals = [repr(np.load(path).tolist()) for path in inputs_of(case / "io/0")]
    words = [word for literal in literals for word in ("--input", literal)]
    etlens("run", case / "model.pte", *words, "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", case / "io/0")
    words[7] = "99"
    assert "fixed at" in refusal("run", case / "model.pte", *words)


def test_random_inputs_are_seeded_and_noted():
    def outputs(*flags):
        return etlens_json("run", MLP / "model.pte", *flags)["calls"]

    assert outputs() == outputs() != outputs("--seed", 1)
    assert "random" in etlens("run", MLP / "model.pte").stderr
    latency = etlens_json("run", MLP / "model.pte", "--repeat", 5)["latency_ms"]
    assert 0 < latency["min"] <= latency["p50"] <= latency["p90"]


def test_a_wrong_input_says_what_was_expected(tmp_path):
    def refused(case, change):
        np.save(tmp_path / "x.npy", change(np.load(MODELS / case / "io/0/input_0.npy")))
        return refusal("run", MODELS / case / "model.pte", "--input", tmp_path / "x.npy")

    assert "x.npy: input 0 of forward: wrong dtype: expected f32" in refused("mlp", np.float64)
    assert "wrong shape" in refused("mlp", np.ravel)
    assert "wrong layout" in refused("cnn", lambda x: x.transpose(0, 2, 3, 1))
    assert "dimension 0 is over its bound" in refused("dynamic", lambda x: np.tile(x, (9, 1)))
    assert "expects 1 input" in refusal("run", MLP / "model.pte", "--input", 1, "--input", 2)


def test_what_is_missing_is_listed():
    assert ".ptd" in refusal("run", MODELS / "external_weights/model.pte", "--input", 0)
    assert "--method: decode, encode" in refusal("run", MODELS / "two_methods/model.pte")
    assert "--max-steps" in refusal("run", MLP / "model.pte", "--input", 0, "--max-steps", 2)


@pytest.mark.parametrize("case", real_files("bad_index"), ids=short_name)
def test_a_failing_kernel_is_explained_and_traced(case, tmp_path):
    message = refusal("run", case, "--inputs", case / "io/0", "--trace", tmp_path / "t")
    for part in "aten::embedding.out(f32[", "is out of range", "in module ", ".py:":
        assert part in message
    assert "did not finish" in etlens("inspect", tmp_path / "t").stderr


@pytest.mark.parametrize("case", [c for c in SOUND if (c / "model.bpte").exists()], ids=short_name)
def test_upstreams_bundles_pass(case):
    tolerance = ["--atol", 1e-2] * ("16_logged" in case.name)
    test_cases = etlens_json("run", case / "model.bpte", *case.glob("*.ptd"), *tolerance)[
        "test_cases"
    ]
    assert test_cases and all(test_case["passed"] for test_case in test_cases)


def test_a_bundle_of_ours_passes_and_fails(tmp_path):
    wrong = shutil.copytree(MLP / "io/1", tmp_path / "wrong")
    np.save(wrong / "expected_0.npy", np.load(wrong / "expected_0.npy") + np.float32(0.01))
    bundle = tmp_path / "model.bpte"
    etlens("bundle", MLP / "model.pte", "--inputs", MLP / "io/0", wrong, "-o", bundle)
    assert [x["passed"] for x in etlens_json("run", bundle, status=1)["test_cases"]] == [
        True,
        False,
    ]
    assert "FAILED: output 0: " in etlens("run", bundle, status=1).stdout
    etlens("run", bundle, "--atol", 0.02)
    (wrong / "expected_0.npy").unlink()
    assert "expected_<i>.npy" in refusal("bundle", MLP, "--inputs", wrong, "-o", tmp_path / "no")
    assert not (tmp_path / "no").exists()


def test_call_runs_each_method_in_turn(tmp_path):
    case = MODELS / "two_methods"
    calls = [(name, each) for name, folders in calls_by_method(case).items() for each in folders]
    flags = [word for name, folder in calls[::-1] for word in ("--call", f"{name}={folder}")]
    report = etlens_json("run", case / "model.pte", *flags, "--output-dir", tmp_path)
    assert [call["method"] for call in report["calls"]] == [name for name, _ in calls[::-1]]
    for number, (_, folder) in enumerate(calls[::-1]):
        assert_outputs_match(tmp_path / str(number), folder)

    assert "METHOD=DIR" in refusal("run", case / "model.pte", "--call", "encode")
    assert "encode" in refusal("run", case / "model.pte", "--call", f"encod={case}")
    assert "both --inputs and --call" in refusal(
        "run", case / "model.pte", *flags, "--inputs", case
    )


@pytest.mark.parametrize(
    ("arguments", "source", "seed"),
    [
        (["model.pte"], "random", 0),
        (["model.pt2", "--seed", "7"], "random", 7),
        (["model.pt2"], "example", None),
        (["model.pte", "--input", "1"], "given", None),
    ],
)
def test_json_says_where_the_inputs_came_from(arguments, source, seed):
    report = etlens_json("run", MLP / arguments[0], *arguments[1:])
    assert (report["inputs"], report["seed"]) == (source, seed)


@pytest.mark.parametrize("mode", ["tuned", "faithful", "plain"])
def test_the_mode_is_called_by_its_name(mode):
    assert etlens_json("run", MLP / "model.pte", "--mode", mode)["mode"] == mode
    assert f"({mode} mode)" in etlens("run", MLP / "model.pte", "--mode", mode).stdout


def test_an_earlier_runs_outputs_go_and_nothing_else(tmp_path):
    case = MODELS / "several_results"
    etlens(
        "run", case / "model.pte", *with_inputs([case / "io" / "0"] * 3), "--output-dir", tmp_path
    )
    assert (tmp_path / "0" / "output_1.npy").exists()
    (tmp_path / "1" / "notes.txt").write_text("mine")
    (tmp_path / "golden").mkdir()
    shutil.copy(tmp_path / "0" / "output_1.npy", tmp_path / "golden")
    (tmp_path / "7").symlink_to("golden")
    etlens("run", MLP / "model.pte", "--output-dir", tmp_path)
    left = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")}
    assert left == {"0", "0/output_0.npy", "1", "1/notes.txt", "7", "golden", "golden/output_1.npy"}


def test_a_key_in_two_files_of_weights_is_refused(tmp_path):
    case = MODELS / "external_weights"
    other = shutil.copy(case / "model.ptd", tmp_path / "other.ptd")
    message = refusal("run", case / "model.pte", case / "model.ptd", other)
    assert f"{other}: its key " in message and f"is also in {case / 'model.ptd'}" in message
    etlens("run", case / "model.pte", case / "model.ptd", case)


def test_an_example_that_is_past_a_limit_is_not_replaced_by_random_inputs(tmp_path):
    (name,) = [name for name in entries_of(MLP / "model.pt2") if "sample_inputs" in name]
    example = pickle.dumps((([0] * 1_000_001,), {}), protocol=2)
    export = with_entry(MLP / "model.pt2", tmp_path / "model.pt2", name, example)
    assert f"{export}: its example inputs cannot be read" in refusal("run", export)
    assert etlens_json("run", export, "--seed", "0")["inputs"] == "random"
    assert etlens_json("run", export, "--input", "1")["inputs"] == "given"


def test_a_bundle_that_goes_back_to_a_method(tmp_path):
    case, program, bundle = MODELS / "stateful", tmp_path / "model.pte", tmp_path / "model.bpte"
    etlens("compile", *(f"{name}={case / 'model.pt2'}" for name in "ab"), "-o", program)
    flags, outputs = [], tmp_path / "outputs"
    for number, name in enumerate("abab"):
        flags += ["--call", f"{name}={outputs / str(number)}"]
        (outputs / str(number)).mkdir(parents=True)
        for source in (case / "io/0").glob("input_*"):
            (outputs / str(number) / source.name).write_bytes(source.read_bytes())
    etlens("run", program, *flags, "--output-dir", tmp_path / "results")
    for result in (tmp_path / "results").glob("*/output_*"):
        result.rename(outputs / result.parent.name / result.name.replace("output", "expected"))
    etlens("bundle", program, *flags, "-o", bundle)
    assert [call["method"] for call in etlens_json("run", bundle)["calls"]] == list("abab")
    assert len(etlens_json("run", bundle, "--method", "b")["calls"]) == 2
