"""`--llm` programs give eager PyTorch's logits on the stock runtime, and its text in the runner."""

import importlib

import etlens as api
import numpy as np
import pytest
import tokenizers
import torch
import transformers
from executorch.extension.llm.runner import GenerationConfig, TextLLMRunner
from executorch.runtime import Runtime
from harness import etlens, etlens_json, refusal
from language_models import (
    CONTEXT,
    FAMILIES,
    VOCABULARY,
    executorch_llama,
    export,
    export_executorch_llama,
    pretend_trained,
)
from quantize_check import write_samples

importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")

# Calls of several lengths, which cross the sliding window and fill the context.
COUNTS = [5, 1, 1, 11, 1, 2, 12, *[1] * 15]
FORMS = [["--target=xnnpack"], ["--target=portable"], ["--target=xnnpack", "--no-llm-kernels"]]
TEXT = torch.randint(3, VOCABULARY, (1, CONTEXT), generator=torch.Generator().manual_seed(0))


@torch.no_grad()
def eager_logits(model):
    return model(TEXT, use_cache=False).logits[0]


def logits_on_stock(program, counts):
    """After each call's last token."""
    method = Runtime.get().load_program(program).load_method("forward")
    takes_all = method.metadata.input_tensor_meta(1).sizes()[0] > 1
    rows, start = [], 0
    for count in counts:
        positions = torch.arange(start, start + (count if takes_all else 1))
        (logits,) = method.execute([TEXT[:, start : start + count].contiguous(), positions])
        rows.append(logits.reshape(VOCABULARY).float())
        start += count
    return torch.stack(rows)


def check_forms(folder, sources, expected, counts=COUNTS):
    for flags in FORMS:
        made = etlens_json("compile", *sources, "--llm", "-o", folder / "model.pte", *flags)
        found = logits_on_stock(folder / "model.pte", counts)
        torch.testing.assert_close(found, expected[np.cumsum(counts) - 1], rtol=0, atol=1e-4)
    return made["llm"]


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    model = pretend_trained("llama")
    return model, export(model, tmp_path_factory.mktemp("llama") / "model.pt2")


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family(tmp_path, family):
    model = pretend_trained(family)
    expected = eager_logits(model)
    summary = check_forms(tmp_path, [export(model, tmp_path / "model.pt2")], expected)
    reasons = [each["reason"] for each in summary["slow_attention"]]
    has_soft_cap = family == "gemma2"
    assert reasons == (["its scores go through tanh"] * 2 if has_soft_cap else [])
    assert summary["fast_attention"] == 2 - len(reasons)


@pytest.mark.parametrize(
    ("how", "counts"), [({"strict": True}, COUNTS), ({"length": 1}, [1] * CONTEXT)]
)
def test_other_exports(tmp_path, llama, how, counts):
    source = export(llama[0], tmp_path / "model.pt2", **how)
    assert check_forms(tmp_path, [source], eager_logits(llama[0]), counts)["fast_attention"] == 2


@pytest.mark.parametrize("custom_operators", [False, True])
def test_upstreams_own_llama(tmp_path, custom_operators):
    eager = executorch_llama(custom_operators=False)
    with torch.no_grad():
        rows = [eager(TEXT[:, [i]], {"input_pos": torch.tensor([i])}) for i in range(CONTEXT)]
    source = export_executorch_llama(executorch_llama(custom_operators), tmp_path / "model.pt2")
    assert check_forms(tmp_path, [source], torch.cat(rows))["fast_attention"] == 2


@pytest.mark.parametrize("most_tokens", [8, 12])
def test_a_rotation_that_changes_once_the_text_is_long(tmp_path, most_tokens):
    factors = {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "rope_theta": 1e4}
    rope = {"rope_type": "longrope", "original_max_position_embeddings": 16, **factors}
    settings = {"rope_parameters": rope, "original_max_position_embeddings": 16}
    source = tmp_path / "model.pt2"
    export(pretend_trained("phi3", **settings), source, most_tokens=most_tokens)
    eager, cache, calls = pretend_trained("phi3", **settings), transformers.DynamicCache(), []
    for first, end in (0, 6), (6, 12), (12, 20):
        calls.append((TEXT[:, first:end], torch.arange(first, end)))
        with torch.no_grad():
            expected = eager(calls[-1][0], past_key_values=cache).logits[0, -1]
    program = tmp_path / "model.pte"
    etlens("compile", source, "--llm", "--target=xnnpack", "-o", program)
    found = logits_on_stock(program, [6, 6, 8])[-1]
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-4)
    inputs = write_samples(tmp_path / "calls", calls)
    assert etlens_json("compare", program, source, "--inputs", inputs, "--min-snr=90")["passed"]


def test_the_stock_runtime_refuses_a_call_past_the_context(tmp_path, llama):
    for flags in FORMS:
        etlens("compile", llama[1], "--llm", "-o", tmp_path / "model.pte", *flags)
        method = Runtime.get().load_program(tmp_path / "model.pte").load_method("forward")
        with pytest.raises(RuntimeError):
            method.execute([TEXT[:, :2].contiguous(), torch.tensor([CONTEXT - 1, CONTEXT])])


def test_a_fixed_count_of_tokens_is_refused(tmp_path, llama):
    source = export(llama[0], tmp_path / "model.pt2", length=8)
    assert "cannot take a single token" in refusal("compile", source, "--llm", "-o", tmp_path / "a")


def character_tokenizer():
    names = ["<pad>", "<s>", "</s>", *map(chr, range(ord("!"), ord("!") + VOCABULARY - 3))]
    vocabulary = {name: token for token, name in enumerate(names)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.add_special_tokens(names[:3])
    return tokenizer


PROMPT = "Prompts-longer-than-one-call"


def eager_text(model, count):
    tokenizer = character_tokenizer()
    tokens = tokenizer.encode(PROMPT).ids
    with torch.no_grad():
        for _ in range(count):
            tokens.append(
                int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax())
            )
    return tokenizer.decode(tokens[-count:], skip_special_tokens=False)


def text_in_runner(program, count):
    tokenizer = program.with_name("tokenizer.json")
    character_tokenizer().save(str(tokenizer))
    pieces = []
    settings = GenerationConfig(echo=False, max_new_tokens=count, temperature=0)
    TextLLMRunner(str(program), str(tokenizer)).generate(PROMPT, settings, pieces.append)
    return "".join(pieces)


def test_one_call_makes_a_program_for_the_runner(tmp_path):
    model = pretend_trained("gemma3")
    program = api.compile_llm(model, context=CONTEXT, max_tokens=16)
    program.save(tmp_path / "model.pte")
    assert (program.get_max_seq_len(), program.get_eos_ids()) == (16, 2)
    expected = eager_text(model, 12)
    assert text_in_runner(tmp_path / "model.pte", 12) == expected
    made = api.generate(program, prompt=PROMPT, tokenizer=character_tokenizer(), max_new=12)
    assert made.text == expected


@pytest.mark.parametrize("most", [1, 2])
def test_the_runner_feeds_a_prompt_in_small_calls(tmp_path, llama, most):
    api.compile_llm(llama[0], context=CONTEXT, max_tokens=most).save(tmp_path / "model.pte")
    assert text_in_runner(tmp_path / "model.pte", 6) == eager_text(llama[0], 6)


def test_two_methods_are_right_in_the_runner_and_on_shared_memory(tmp_path, llama):
    model, source = llama
    step = export(model, tmp_path / "step.pt2", length=1)
    program = tmp_path / "model.pte"
    etlens("compile", f"prefill={source}", f"decode={step}", "--llm", "-o", program)
    assert text_in_runner(program, 12) == eager_text(model, 12)

    loaded = Runtime.get().load_program(program)  # Its methods share their arenas.
    prefill, decode = loaded.load_method("prefill"), loaded.load_method("decode_shared")
    prefill.execute([TEXT[:, :9].contiguous(), torch.arange(9)])
    (found,) = decode.execute([TEXT[:, 9:10].contiguous(), torch.tensor([9])])
    torch.testing.assert_close(found[0, 0], eager_logits(model)[9], rtol=0, atol=1e-4)


def test_methods_with_caches_of_two_lengths_are_refused(tmp_path, llama):
    step = export(llama[0], tmp_path / "step.pt2", length=1, context=CONTEXT - 8)
    line = refusal(
        "compile", f"prefill={llama[1]}", f"decode={step}", "--llm", "-o", tmp_path / "a"
    )
    assert "step.pt2" in line
    assert "one length of cache" in line


def mean_kl(expected, found):
    wanted, given = expected.log_softmax(-1), found.log_softmax(-1)
    return float((wanted.exp() * (wanted - given)).sum(-1).mean())


def test_text_calibrates_four_bits(tmp_path, llama):
    tokenizer = character_tokenizer()
    text = tokenizer.decode(torch.randint(3, VOCABULARY, (24 * 32,)).tolist())
    kls = []
    for given in None, text:
        options = {"context": CONTEXT, "max_tokens": 32, "quantize": "int4", "text": given}
        api.compile_llm(llama[0], tokenizer, **options).save(tmp_path / "model.pte")
        found = logits_on_stock(tmp_path / "model.pte", [1] * CONTEXT)
        kls.append(mean_kl(eager_logits(llama[0]), found))
    assert kls[1] < 0.85 * kls[0] < 0.15


def test_a_tied_table_is_stored_once(tmp_path):
    sizes, packed = [], []
    for is_tied in True, False:
        model = pretend_trained("llama", tie_word_embeddings=is_tied)
        with torch.no_grad():  # So that the head is equalized.
            model.model.norm.weight[:4] *= 8
            model.model.norm.weight /= 4
        program = tmp_path / "model.pte"
        flags = ["--llm", "--target=xnnpack", "--quantize=int8-dynamic", "-o", program]
        etlens("compile", export(model, tmp_path / "model.pt2"), *flags)
        assert mean_kl(eager_logits(model), logits_on_stock(program, [1] * CONTEXT)) < 0.005
        sizes.append(program.stat().st_size)
        packed.append(etlens_json("doctor", program)["requirements"]["ram"][-1]["bytes"])
    assert sizes[1] - sizes[0] > 0.8 * VOCABULARY * 64
    assert packed[0] == pytest.approx(packed[1], abs=1024)
