"""Tiny language models of several families, with random weights, and their exports."""

import torch
import transformers
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from torch.export import Dim
from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

VOCABULARY = 96
CONTEXT = 48
WINDOW = 8

_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
_ALTERNATING = {"sliding_window": WINDOW, "layer_types": ["sliding_attention", "full_attention"]}

FAMILIES = {
    "llama": ("llama", {"tie_word_embeddings": True}),
    "qwen2": ("qwen2", {}),
    "qwen3": ("qwen3", {"head_dim": 32}),
    "gemma3": ("gemma3_text", {"head_dim": 32, **_ALTERNATING}),
    "gemma2": ("gemma2", {"head_dim": 16, "attn_implementation": "eager", **_ALTERNATING}),
    "phi3": ("phi3", {"num_key_value_heads": 4}),
    "gpt2": ("gpt2", {"num_key_value_heads": 4}),
    "eager": ("llama", {"attn_implementation": "eager"}),
    "mistral": ("mistral", {"sliding_window": WINDOW}),
}


def pretend_trained(family, **settings):
    kind, own = FAMILIES[family]
    config = transformers.AutoConfig.for_model(kind, **{**_SIZES, **own, **settings})
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def export(model, path, *, strict=False, length=None, context=CONTEXT, most_tokens=None):
    """As transformers' manual does it. Without `length`, a call takes any number of tokens."""
    model.generation_config.cache_implementation = "static"
    wrapper = TorchExportableModuleForDecoderOnlyLM(model, batch_size=1, max_cache_len=context)
    tokens = Dim("tokens", max=most_tokens or context - 1)
    shapes = None if length else {"input_ids": {1: tokens}, "cache_position": {0: tokens}}
    example = torch.arange(length or 3)
    program = wrapper.export(
        input_ids=example[None] + 3, cache_position=example, dynamic_shapes=shapes, strict=strict
    )
    torch.export.save(program, path)
    return path


def executorch_llama(custom_operators):
    """Upstream's own Llama, whose second input is only the first position."""
    torch.manual_seed(0)
    sizes = {"dim": 64, "hidden_dim": 128, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2}
    lengths = {"max_seq_len": 16, "max_context_len": CONTEXT, "max_batch_size": 1}
    settings = ModelArgs(
        **sizes, **lengths, vocab_size=VOCABULARY, use_kv_cache=True, enable_dynamic_shape=True
    )
    model = construct_transformer(settings).eval()
    if not custom_operators:
        return model
    from executorch.examples.models.llama.source_transformation import custom_kv_cache, sdpa

    return sdpa.replace_sdpa_with_custom_op(
        custom_kv_cache.replace_kv_cache_with_custom_kv_cache(model)
    )


def export_executorch_llama(model, path):
    inputs = torch.ones(1, 3, dtype=torch.long), {"input_pos": torch.tensor([0])}
    shapes = {1: Dim("tokens", max=15)}, {"input_pos": None}
    with torch.no_grad():
        program = torch.export.export(model, inputs, dynamic_shapes=shapes)
    torch.export.save(program, path)
    return path
