"""Hugging Face's language models compile, at toy size."""

import pytest
import torch
import transformers as hf
from compile_check import check

WORDS = 50
LAYERS = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "vocab_size": WORDS}


class FirstOutput(torch.nn.Module):
    def __init__(self, model, *names):
        super().__init__()
        self.model, self.names = model.eval(), names
        with torch.no_grad():  # Freshly made weights are too small for a wrong mask to show.
            for weight in model.parameters():
                weight.add_(0.2 * torch.randn_like(weight))

    def forward(self, first, second):
        return self.model(**dict(zip(self.names, (first, second), strict=True)))[0]


def bert():
    model = hf.BertModel(hf.BertConfig(num_attention_heads=2, **LAYERS))
    return FirstOutput(model, "input_ids", "attention_mask")


def gpt2():
    config = hf.GPT2Config(n_embd=16, n_layer=2, n_head=2, vocab_size=WORDS, use_cache=False)
    return FirstOutput(hf.GPT2LMHeadModel(config), "input_ids", "attention_mask")


def llama():
    config = hf.LlamaConfig(num_attention_heads=4, num_key_value_heads=2, use_cache=False, **LAYERS)
    return FirstOutput(hf.LlamaForCausalLM(config), "input_ids", "attention_mask")


def mixtral():
    config = hf.MixtralConfig(
        num_attention_heads=2, num_key_value_heads=1, num_local_experts=4, use_cache=False, **LAYERS
    )
    return FirstOutput(hf.MixtralModel(config), "input_ids", "attention_mask")


def t5():
    config = hf.T5Config(
        vocab_size=WORDS, d_model=16, d_kv=8, d_ff=24, num_layers=1, num_heads=2, use_cache=False
    )
    return FirstOutput(hf.T5ForConditionalGeneration(config), "input_ids", "decoder_input_ids")


def tokens(length):
    """Two sentences, the second of them padded."""
    mask = torch.ones(2, length, dtype=torch.int64)
    mask[1, -2:] = 0
    return torch.randint(WORDS, (2, length)), mask


@pytest.mark.parametrize("make", [bert, gpt2, llama, mixtral, t5])
def test_as_exported(make):
    check(make(), *tokens(7), more_inputs=[tokens(7)])


@pytest.mark.parametrize("make", [bert, gpt2, llama, t5])
def test_dynamic_length(make):
    shapes = [{1: torch.export.Dim("length", min=3, max=24)}] * 2
    check(make(), *tokens(7), dynamic_shapes=shapes, more_inputs=[tokens(24), tokens(3)])


@pytest.mark.parametrize("make", [llama, t5])
def test_after_run_decompositions(make):
    check(make(), *tokens(7), decomposed=True)


def test_whisper():
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 24}
    config = hf.WhisperConfig(
        vocab_size=WORDS,
        pad_token_id=0,
        num_mel_bins=8,
        d_model=16,
        max_source_positions=10,
        use_cache=False,
        **{f"{half}_{key}": sizes[key] for half in ("encoder", "decoder") for key in sizes},
    )
    model = hf.WhisperForConditionalGeneration(config)
    module = FirstOutput(model, "input_features", "decoder_input_ids")
    check(module, torch.randn(2, 8, 20), tokens(5)[0])
