"""A language model, from `compile --llm` through `generate` to its profile and `compare`."""

import re

import numpy as np
import pytest
from harness import LLM, MODELS, etlens, etlens_json, refusal
from samples import save_calls, text_calls

SOURCE = LLM / "model.pt2"
TEXT = np.load(LLM / "tokens.npy").tolist()  # After the prompt, PyTorch's likeliest tokens.
PROMPT, CONTINUATION = TEXT[:11], TEXT[11:]
CONTEXT = 24
CACHE_BYTES = 4 * CONTEXT * 32 * 4


def tokens(ids):
    return ["--tokens", ",".join(map(str, ids))]


def build(folder, *flags, sources=(SOURCE,)):
    folder.mkdir(exist_ok=True)
    outputs = ["-o", folder / "model.pte", "--record", folder / "model.etrecord"]
    return etlens_json("compile", *sources, "--llm", "--target=xnnpack", *outputs, *flags)


def generated(folder, *flags, prompt=PROMPT):
    return etlens_json("generate", folder / "model.pte", *tokens(prompt), *flags)


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    build(folder)
    generated(folder, "--trace", folder / "run.etdp")
    return folder


@pytest.mark.parametrize("kernels", [[], ["--no-llm-kernels"]])
@pytest.mark.parametrize("target", ["xnnpack", "portable"])
def test_it_continues_as_pytorch_does(tmp_path, target, kernels):
    program = tmp_path / "model.pte"
    made = etlens_json("compile", SOURCE, "--llm", "--target", target, "-o", program, *kernels)
    assert made["llm"] == {
        "context": CONTEXT,
        "max_tokens": 8,
        "vocabulary": 40,
        "cache_bytes": CACHE_BYTES,
        "uses_llm_kernels": not kernels,
        "fast_attention": 2,
        "slow_attention": [],
    }
    operators = etlens_json("show", program)["methods"][0]["operators"]
    assert any("llama::" in name for name in operators) == (not kernels)
    for mode in "tuned", "plain":
        result = generated(tmp_path, "--mode", mode)
        assert (result["tokens"], result["stop"]) == (CONTINUATION, "context")


def test_an_empty_cache_takes_no_bytes(traced):
    assert bytes(CACHE_BYTES // 4) not in (traced / "model.pte").read_bytes()


def test_generate_prints_the_tokens_and_both_rates(traced):
    first, *rest = etlens("generate", traced / "model.pte", *tokens(PROMPT)).stdout.splitlines()
    assert first == ",".join(map(str, CONTINUATION))
    assert re.search(r"prefill +11 tokens, [\d,.]+ a second", rest[1])
    assert re.search(r"decode +13 tokens, [\d,.]+ a second", rest[2])
    result = generated(traced, "--repeat", 1)
    assert result["prefill_per_s"] == pytest.approx(11e3 / result["first_token_ms"])
    assert result["tokens"] == CONTINUATION


def test_it_stops_at_an_end_token_or_at_the_count(tmp_path):
    build(tmp_path, "--constant", f"get_eos_ids=[39, {CONTINUATION[3]}]")
    for flags, count, stop in [
        ([], 4, "eos"),
        (["--eos", CONTINUATION[1]], 2, "eos"),
        (["--ignore-eos", "--max-new", 6], 6, "max_new"),
    ]:
        result = generated(tmp_path, *flags)
        assert (result["tokens"], result["stop"]) == (CONTINUATION[:count], stop)


def test_a_seed_repeats_a_sampled_text(traced):
    def sampled(*flags):
        return generated(traced, "--temperature", 2, *flags)["tokens"]

    assert sampled("--seed", 1) == sampled("--seed", 1) != sampled("--seed", 2)
    assert sampled("--top-k", 1) == sampled("--top-p", 1e-6) == CONTINUATION


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (tokens([1] * 25), "a prompt of 25 tokens does not fit into its context of 24"),
        ([*tokens(PROMPT), "--max-new", 15], "Give --max-new 14 or less"),
        (tokens([1, 40]), "the token 40 is not in its vocabulary of 40"),
        (["--tokens", "hello"], "hello is no token's id"),
        ([], "there is no prompt"),
        ([*tokens(PROMPT), "--top-p", 2], "out of range"),
    ],
)
def test_generate_refuses(traced, flags, message):
    assert message in refusal("generate", traced / "model.pte", *flags)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([MODELS / "mlp/model.pt2", "--llm"], "--llm needs"),
        ([f"step={SOURCE}", "--llm"], "a method called forward or prefill"),
        ([SOURCE, "--no-llm-kernels"], "needs --llm"),
        ([SOURCE, "--llm", "--constant", "get_max_context_len=25"], "from 1 to 24"),
        ([SOURCE, "--constant", "get_eos_ids=[1,"], "NAME=VALUE"),
        ([SOURCE, "--constant", "forward=1"], "two methods are called forward"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, arguments, message):
    assert message in refusal("compile", *arguments, "-o", tmp_path / "model.pte")


def test_generate_refuses_another_kind_of_program():
    assert "with --llm" in refusal("generate", MODELS / "mlp/model.pte", *tokens([1]))


def test_a_call_past_the_context_fails(traced, tmp_path):
    call = np.array([[1, 2]]), np.array([CONTEXT - 1, CONTEXT])
    inputs = save_calls(tmp_path, [call]) / "0"
    assert "context" in refusal("run", traced / "model.pte", "--inputs", inputs)


def test_two_methods_work_on_one_cache(tmp_path):
    made = build(tmp_path, sources=[f"prefill={SOURCE}", f"decode={SOURCE}"])
    assert [method["name"] for method in made["methods"][:2]] == ["prefill", "decode_shared"]
    assert generated(tmp_path, "--trace", tmp_path / "run.etdp")["tokens"] == CONTINUATION
    calls = {each["name"]: each["calls"] for each in etlens_json("inspect", tmp_path)["profiles"]}
    assert calls["decode_shared"] == 13


def test_inspect_keeps_shapes_apart(traced):
    def calls(*flags):
        profiles = etlens_json("inspect", traced, *flags)["profiles"]
        return {each["shapes"]: each["calls"] for each in profiles if each["name"] == "forward"}

    assert calls() == {"[1, 8], [8]": 1, "[1, 3], [3]": 1, "[1, 1], [1]": 13}
    assert calls("--merge-shapes") == {None: 15}
    assert "forward on [1, 1], [1]: " in etlens("inspect", traced).stdout


def test_diff_sets_like_shapes_side_by_side(traced, tmp_path):
    build(tmp_path)
    generated(tmp_path, "--trace", tmp_path / "run.etdp", prompt=PROMPT[:8])
    method = etlens_json("diff", traced, tmp_path)["methods"][0]
    assert method["latency"]["shapes"] == "[1, 1], [1]"
    runs = {each["shapes"]: (each["old_runs"], each["new_runs"]) for each in method["other_shapes"]}
    assert runs == {"[1, 8], [8]": (1, 1), "[1, 3], [3]": (1, 0)}


def test_doctor_takes_neither_the_prefill_nor_the_cache_for_a_fault(traced):
    findings = etlens_json("doctor", traced)["findings"]
    assert {each["kind"] for each in findings} == {"needs_linking", "emulated_times"}


def test_doctor_accepts_an_empty_cache_without_the_llm_kernels(tmp_path):
    build(tmp_path, "--no-llm-kernels")
    assert etlens_json("doctor", tmp_path)["findings"] == []


def test_compare_measures_each_position(traced):
    result = etlens_json("compare", traced / "model.pte", SOURCE, *tokens(TEXT[:CONTEXT]))
    tops = np.load(LLM / "logits.npy").argmax(1).tolist()
    assert [each["top"] for each in result["positions"]] == tops
    assert [each["expected_top"] for each in result["positions"]] == tops
    assert max(each["kl"] for each in result["positions"]) < 1e-9
    assert result["parting"] is None


def test_compare_finds_the_token_and_the_layer_at_which_builds_part(traced, tmp_path):
    layers = ["words", "blocks.0", "blocks.1.expand", "scores"]
    new = tmp_path / "new"
    build(new, "--quantize=int4", *(f"--keep-float={x}" for x in layers))
    files = [folder / name for folder in (traced, new) for name in ("model.pte", "model.etrecord")]
    parting = etlens_json("compare", *files, *tokens(PROMPT), status=1)["parting"]
    assert (parting["position"], parting["module"]) == (0, "blocks.1.mix")


def test_compare_finds_no_fault_in_a_traced_call(traced, tmp_path):
    inputs = save_calls(tmp_path, text_calls(2))
    files = traced / "model.pte", traced / "model.etrecord"
    assert etlens_json("compare", *files, SOURCE, "--inputs", inputs)["passed"]


def test_compare_ranks_the_layers_that_see_only_the_last_token_too(tmp_path):
    build(tmp_path, "--quantize=int4")
    inputs = save_calls(tmp_path / "calls", text_calls(4))
    files = tmp_path / "model.pte", tmp_path / "model.etrecord", SOURCE
    layers = etlens_json("compare", *files, "--inputs", inputs)["layers"]
    shares = {layer["module"]: layer["weight_share"] for layer in layers}
    assert shares["blocks.1.mix"] > 0.01
    assert shares["scores"] > 0


def test_the_quantizer_judges_every_position(tmp_path):
    samples = save_calls(tmp_path / "samples", text_calls())
    flags = ["--quantize=auto", "--max-kl=0.002", "--calibrate", samples]
    report = build(tmp_path / "out", *flags)["quantization"]
    assert 0 < report["kl"] <= 0.002
    assert report["bytes"] < report["float_bytes"]
    files = tmp_path / "out/model.pte", SOURCE
    assert etlens_json("compare", *files, *tokens(TEXT[:CONTEXT]), "--min-snr=20")["kl"] < 0.004
