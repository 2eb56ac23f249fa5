"""Usage: upstream_llm.py OUTPUT.pte. Prints the CPU seconds that `export_llm` takes for SmolLM2.

They leave out the imports, and renaming the weights, for which upstream would need torchtune.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
from executorch.examples.models.llama.export_llama_lib import export_llama
from executorch.extension.llm.export.config.llm_config import LlmConfig, ModelType
from llm_artifacts import CONTEXT, MOST_TOKENS, pretrained, renamed_weights
from upstream_lowering import cpu_seconds

NAMES = {
    "model.embed_tokens": "tok_embeddings",
    "model.": "",
    "lm_head": "output",
    "self_attn.q_proj": "attention.wq",
    "self_attn.k_proj": "attention.wk",
    "self_attn.v_proj": "attention.wv",
    "self_attn.o_proj": "attention.wo",
    "mlp.gate_proj": "feed_forward.w1",
    "mlp.down_proj": "feed_forward.w2",
    "mlp.up_proj": "feed_forward.w3",
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "ffn_norm",
}


def parameters(config: Any) -> dict[str, Any]:
    return {
        "dim": config.hidden_size,
        "hidden_dim": config.intermediate_size,
        "n_layers": config.num_hidden_layers,
        "n_heads": config.num_attention_heads,
        "n_kv_heads": config.num_key_value_heads,
        "norm_eps": config.rms_norm_eps,
        "rope_theta": config.rope_parameters["rope_theta"],
        "vocab_size": config.vocab_size,
    }


def settings(folder: Path, output: str) -> LlmConfig:
    config = LlmConfig()
    config.base.model_class = ModelType.smollm2
    config.base.checkpoint = str(folder / "weights.pth")
    config.base.params = str(folder / "params.json")
    config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = True
    config.export.max_seq_length, config.export.max_context_length = MOST_TOKENS, CONTEXT
    config.export.output_name = output
    config.quantization.qmode, config.quantization.group_size = "8da4w", 32
    config.quantization.embedding_quantize = "8,0"
    config.backend.xnnpack.enabled = True
    return config


def main() -> None:
    torch.set_num_threads(1)  # Idle threads spin, which would count as work.
    model = pretrained()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        torch.save(renamed_weights(model, NAMES), folder / "weights.pth")
        (folder / "params.json").write_text(json.dumps(parameters(model.config)))
        start = cpu_seconds()
        export_llama(settings(folder, sys.argv[1]))
        print(cpu_seconds() - start)


if __name__ == "__main__":
    main()
