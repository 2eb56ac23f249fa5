"""--on gives what `run`, `generate`, `compare` and `diff` give, from ExecuTorch's own runtime."""

import json
import socket
import sys

import numpy as np
import pytest
from fixture_calls import assert_outputs_match, call_folders, calls_by_method, with_inputs
from harness import BUILD, FAULTS, FIXTURES, LLM, MODELS, ROOT, etlens, etlens_json, short_name
from remotes import PATH, write_script

pytestmark = pytest.mark.posix

MLP = MODELS / "mlp"
PACKAGE = ["--on", "executorch"]
OUR_RUNNER = [*PACKAGE, "--runner", BUILD / "etlens-executorch-runner"]
each_runner = pytest.mark.parametrize("on", [PACKAGE, OUR_RUNNER], ids=["package", "ours"])

CASES = ["mlp", "cnn/xnnpack", "transformer", "cond", "map", "scan", "several_results", "dynamic"]
CASES += ["channels_last", "containers", "stateful", "two_methods", "varied_inputs"]
CASES += ["external_weights", "partly_delegated/xnnpack"]


def on_stock(*arguments, status=0):
    return etlens(*arguments, status=status, env={"PATH": PATH})


def json_on_stock(*arguments, status=0):
    return json.loads(on_stock(*arguments, "--format", "json", status=status).stdout)


def program_of(case):
    return [case / "model.pte", *case.glob("*.ptd")]


def calls_of(case):
    method_of = {path: name for name, paths in calls_by_method(case).items() for path in paths}
    return [f"--call={method_of[folder]}={folder}" for folder in call_folders(case)]


def events_of(*files):
    blocks = etlens_json("inspect", *files)["blocks"]
    return [
        (block["method"], block["runs"], event["name"], event["instruction"], event["values"])
        for block in blocks
        if block["name"] == "Execute"
        for event in block["events"]
        if event["name"].startswith("native_call")
    ]


@each_runner
@pytest.mark.parametrize("case", [MODELS / name for name in CASES], ids=short_name)
def test_the_outputs_are_eagers_and_the_values_pass_compare(case, on, tmp_path):
    files = ["--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"]
    ran = json_on_stock(
        "run", *program_of(case), *calls_of(case), *on, *files, "--output-dir", tmp_path
    )
    assert (ran["runtime"], ran["device"]) == ("executorch 1.6.0", socket.gethostname())
    for number, folder in enumerate(call_folders(case)):
        assert_outputs_match(tmp_path / str(number), folder)
    compared = etlens_json("compare", tmp_path / "run.etdp", case / "model.etrecord")
    assert [call["unchecked"] for call in compared["calls"]] == [0] * len(ran["calls"])


@each_runner
def test_the_trace_has_the_events_and_values_of_our_own_and_names_its_maker(on, tmp_path):
    traces = {}
    for name, flags in {"ours": [], "stock": on}.items():
        trace = tmp_path / f"{name}.etdp"
        files = ["--trace", trace, "--values", trace.with_suffix(".bin"), "--repeat", 2]
        on_stock("run", MLP / "model.pte", "--inputs", MLP / "io/0", *files, *flags)
        traces[name] = events_of(trace)
        shown = etlens("inspect", trace).stdout
        assert ("executorch 1.6.0" if flags else "etlens") in shown
        assert socket.gethostname() in shown
    assert len(traces["ours"]) > 3
    for (*ours, our_values), (*stock, values) in zip(*traces.values(), strict=True):
        assert ours == stock
        assert [each["sum"] for each in values] == pytest.approx(
            [each["sum"] for each in our_values], abs=1e-4
        )


@each_runner
@pytest.mark.parametrize("name", ["f16_logged", "bf16_logged", "none_output"])
def test_outputs_that_upstreams_tracer_cannot_log(name, on, tmp_path):
    case = MODELS / name
    on_stock("run", case / "model.pte", "--inputs", case / "io/0", *on, "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", case / "io/0", 2e-2)


@pytest.mark.parametrize("name", ["f16_logged", "bf16_logged", "none_output"])
def test_some_values_need_our_runner(name):
    case = MODELS / name
    files = [case / "model.pte", case / "model.etrecord", "--inputs", case / "io/0"]
    message = on_stock("compare", *files, *PACKAGE, status=2).stderr
    assert "--runner" in message
    assert ("cannot log 16-bit floats" in message) == ("16" in name)
    assert json_on_stock("compare", *files, *OUR_RUNNER)["calls"][0]["checked"] > 0


@each_runner
def test_it_reports_times_and_memory(on):
    case = MODELS / "dynamic"
    ran = json_on_stock("run", case / "model.pte", *on, "--repeat", 7, "--threads", 1)
    assert 0 < ran["latency_ms"]["min"] <= ran["latency_ms"]["max"] and ran["load_ms"] > 0
    assert 0 <= ran["peak_memory_bytes"] < 16 << 20  # Python's own memory is not the program's.
    assert "Over 7 calls" in on_stock("run", case / "model.pte", *on, "--repeat", 7).stdout


@each_runner
def test_methods_keep_their_state_apart_unless_they_share_it(on, tmp_path):
    source, folder = MODELS / "stateful/model.pt2", MODELS / "stateful/io/0"
    calls = [f"--call={name}={folder}" for name in "abab"]
    results = []
    for flags in [], ["--separate-state"]:
        program = tmp_path / "model.pte"
        etlens("compile", f"a={source}", f"b={source}", "-o", program, *flags)
        files = ["--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"]
        ours, stock = (json_on_stock("run", program, *calls, *files, *where) for where in ([], on))
        sums = [[call["outputs"][0]["sum"] for call in ran["calls"]] for ran in (ours, stock)]
        assert sums[1] == pytest.approx(sums[0], abs=1e-4)
        assert {event[:2] for event in events_of(tmp_path / "run.etdp")} == {("a", 2), ("b", 2)}
        results.append(sums[1])
    assert results[0] != pytest.approx(results[1], abs=1e-4)


@each_runner
def test_weights_in_several_files_or_in_none(on, tmp_path):
    case, other = MODELS / "external_weights", tmp_path / "other.ptd"
    etlens("compile", MODELS / "cnn/model.pt2", "-o", tmp_path / "other.pte", "--weights", other)
    flags = ["--inputs", case / "io/0", *on, "--output-dir", tmp_path]
    on_stock("run", other, *program_of(case), *flags)
    assert_outputs_match(tmp_path / "0", case / "io/0")
    assert "Pass the .ptd" in on_stock("run", case / "model.pte", *flags, status=2).stderr


def test_a_tolerance_holds_for_what_a_delegate_gave_on_the_device(tmp_path):
    case = MLP / "xnnpack"
    files = ["--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"]
    flags = ["--inputs", MLP / "io/0", *PACKAGE, "--output-dir", tmp_path]
    on_stock("run", case / "model.pte", *flags, *files)
    output, values = np.load(tmp_path / "0/output_0.npy"), (tmp_path / "run.bin").read_bytes()
    # The last copy is the method's output, whose bytes tell the debug buffer from another run's.
    shifted = (output + np.float32(1e-6)).tobytes()
    (tmp_path / "run.bin").write_bytes(values.replace(output.tobytes(), shifted, 1))
    traced = [tmp_path / "run.etdp", case / "model.pte", case / "model.etrecord"]
    etlens("compare", *traced, "--atol", 1e-5)
    (divergence, *_) = etlens_json("compare", *traced, "--atol", 5e-7, status=1)["divergences"]
    assert divergence["node"] is not None


@each_runner
def test_an_export_is_compiled_for_the_runtime(on, tmp_path):
    on_stock("run", MLP / "model.pt2", "--inputs", MLP / "io/0", *on, "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", MLP / "io/0")


@each_runner
def test_a_bundle_passes_or_fails_there(on, tmp_path):
    assert json_on_stock("run", MLP / "model.bpte", *on)["test_cases"][0]["passed"]
    assert "FAILED" not in on_stock("run", MODELS / "stateful/model.bpte", *on).stdout
    wrong = FAULTS / "wrong_middle_weight"
    etlens("bundle", wrong / "model.pte", "--inputs", wrong / "io/0", "-o", tmp_path / "a.bpte")
    assert "FAILED" in on_stock("run", tmp_path / "a.bpte", *on, status=1).stdout


@each_runner
def test_a_failed_call_names_its_line_and_keeps_its_trace(on, tmp_path):
    case = MODELS / "bad_index"
    files = [case / "model.pte", case / "model.etrecord", "--inputs", case / "io/0"]
    message = on_stock("run", *files, *on, "--trace", tmp_path / "run.etdp", status=2).stderr
    assert "its log:" in message and "KernelCall failed" in message and ".py:" in message
    assert "did not finish" in etlens("inspect", tmp_path).stderr
    assert json_on_stock("compare", *files, *on, status=1)["divergences"]


@each_runner
@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (FIXTURES / "backends/cortex_m-depthwise/model.pte", "has no kernel for cortex_m::"),
        (FIXTURES / "backends/coreml-residual/model.pte", "lacks the backend CoreMLBackend"),
    ],
)
def test_what_the_runtime_lacks_is_named(program, cause, on, tmp_path):
    outputs = ["--trace", tmp_path / "run.etdp", "--output-dir", tmp_path / "out"]
    message = on_stock("run", program, *on, *outputs, status=2).stderr
    assert str(program) in message and cause in message and "its log:" in message
    assert list(tmp_path.iterdir()) == []


def test_a_python_without_the_package(tmp_path):
    write_script(tmp_path / "python3", f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    result = etlens("run", MLP, *PACKAGE, status=2, env={"PATH": f"{tmp_path}:{PATH}"})
    assert "pip install --no-deps executorch" in result.stderr


@each_runner
@pytest.mark.parametrize("name", ["wrong_middle_weight", "wrong_delegated_weight", "overwritten"])
def test_compare_names_the_operator_that_is_wrong_there(name, on):
    case = FAULTS / name
    files = [case / "model.pte", case / "model.etrecord", *with_inputs(call_folders(case))]
    found, here = (json_on_stock("compare", *files, *flags, status=1) for flags in (on, []))
    assert found["divergences"][0]["node"] == here["divergences"][0]["node"]
    assert any("executorch 1.6.0" in note for note in found["notes"])


@each_runner
def test_compare_passes_sound_programs_and_passes_over_a_folders_trace(on):
    for files in [MLP], [MLP / "xnnpack"], [MODELS / "stateful"], [MODELS / "two_methods"]:
        assert json_on_stock("compare", *files, *on)["calls"]
    two = [MLP / "model.pte", MLP / "xnnpack/model.pte", "--inputs", MLP / "io"]
    assert json_on_stock("compare", *two, *on)["passed"]
    assert "trace of its own" in on_stock("compare", MLP, MLP / "run.etdp", *on, status=2).stderr


@each_runner
def test_generate_continues_as_pytorch_does(on, tmp_path):
    text = np.load(LLM / "tokens.npy").tolist()
    program, prompt = tmp_path / "chat.pte", ["--tokens", ",".join(map(str, text[:11]))]
    etlens(
        "compile", LLM / "model.pt2", "--llm", "--no-llm-kernels", "--target=xnnpack", "-o", program
    )
    made = json_on_stock("generate", program, *prompt, *on, "--trace", tmp_path / "run.etdp")
    assert made["tokens"][: len(text) - 11] == text[11:]
    assert made["runtime"] == "executorch 1.6.0" and made["decode_per_s"] > 0
    blocks = etlens_json("inspect", tmp_path / "run.etdp")["blocks"]
    calls = sum(each["runs"] for each in blocks if each["name"] == "Execute")
    assert calls == 1 + len(made["tokens"])  # The prompt takes two.
    assert (
        len(json_on_stock("compare", program, LLM / "model.pt2", *prompt, *on)["positions"]) == 11
    )


@each_runner
def test_diff_times_both_builds_in_turns(on):
    """The portable program takes many times as long, so no noise changes the verdicts."""
    fast, slow = MODELS / "cnn/xnnpack", MODELS / "cnn"
    flags = [*on, "--threads", 1, "--max-latency", "+5%"]
    slower = json_on_stock("diff", fast, slow, *flags, status=1)
    latency = slower["methods"][0]["latency"]
    assert latency["verdict"] == "slower" and latency["layers"]
    assert 1.05 < latency["turns"]["low"] <= latency["turns"]["ratio"] <= latency["turns"]["high"]
    faster = json_on_stock("diff", slow, fast, *flags, "--inputs", slow / "io/0")
    assert faster["methods"][0]["latency"]["verdict"] == "faster"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", MLP, "--on", "phone"], "Give executorch, ssh://HOST, adb or adb:SERIAL"),
        (["run", MLP, "--on", ""], "the value is empty"),
        (["run", MLP, *PACKAGE, "--mode", "plain"], "--mode is for etlens's own executor"),
        (["run", MLP, "--runner", "/bin/true"], "neither etlens's runner nor executor_runner"),
        (["run", MLP, "--runner", MLP / "model.pte"], "could not be started"),
        (["diff", MLP, MLP, *PACKAGE, "--noise", 5], "--on makes its own"),
        (["diff", MLP, MLP, "--inputs", MLP / "io/0"], "Add --on"),
    ],
)
def test_bad_usage(arguments, cause):
    assert cause in on_stock(*arguments, status=2).stderr


class TestExecutorRunner:
    @pytest.fixture
    def on(self, tmp_path_factory):
        script = ROOT / "tests/support/fake_executor_runner.py"
        path = tmp_path_factory.mktemp("runner") / "executor_runner"
        return ["--runner", write_script(path, f'#!/bin/sh\nexec python3 {script} "$@"\n')]

    @pytest.mark.parametrize("name", ["mlp", "two_methods", "external_weights"])
    def test_outputs_times_and_trace(self, name, on, tmp_path):
        case, trace = MODELS / name, tmp_path / "run.etdp"
        flags = ["--repeat", 3, "--trace", trace, "--output-dir", tmp_path]
        ran = json_on_stock("run", *program_of(case), *calls_of(case), *on, *flags)
        assert ran["runtime"] == "executor_runner" and ran["peak_memory_bytes"] is None
        assert ran["load_ms"] > 0 and ran["latency_ms"]["min"] > 0
        for number, folder in enumerate(call_folders(case)):
            assert_outputs_match(tmp_path / str(number), folder)
        blocks = etlens_json("inspect", trace)["blocks"]
        calls = sum(each["runs"] for each in blocks if each["name"] == "Execute")
        assert calls == 4 * len(ran["calls"])

    def test_it_refuses_what_it_would_get_wrong(self, on):
        for arguments, cause in [
            (["run", MODELS / "stateful/model.bpte"], "keeps no state"),
            (["run", MODELS / "dynamic", *calls_of(MODELS / "dynamic")], "largest sizes"),
            (["compare", MLP], "logs no values"),
        ]:
            assert cause in on_stock(*arguments, *on, status=2).stderr
