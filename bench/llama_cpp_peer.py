"""Usage: llama_cpp_peer.py MODEL.gguf THREADS STEPS TOKEN... Prints llama.cpp's two rates.

If the file is not there, it is made first: SmolLM2 as Q4_0, with llama.cpp's own choice of the
tensors to keep in 8 bits.
"""

import ctypes
import sys
import tempfile
import time
from pathlib import Path

import gguf
import llama_cpp
import numpy as np
from llm_artifacts import CONTEXT, pretrained, renamed_weights

NAMES = {
    "model.embed_tokens": "token_embd",
    "model.norm": "output_norm",
    "model.layers": "blk",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.down_proj": "ffn_down",
    "mlp.up_proj": "ffn_up",
    "input_layernorm": "attn_norm",
    "post_attention_layernorm": "ffn_norm",
}


def write_float_model(path: Path) -> None:
    model = pretrained()
    config = model.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(CONTEXT)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    for name, weight in renamed_weights(model, NAMES).items():
        if name != "lm_head.weight":  # It is tied to the table.
            writer.add_tensor(name, weight.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_q4_0(path: Path) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        floats, partial = Path(scratch, "f32.gguf"), Path(scratch, "q4_0.gguf")
        write_float_model(floats)
        settings = llama_cpp.llama_model_quantize_default_params()
        settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
        if llama_cpp.llama_model_quantize(bytes(floats), bytes(partial), ctypes.byref(settings)):
            raise SystemExit("llama.cpp could not quantize the model")
        partial.rename(path)


def rates(path: Path, threads: int, steps: int, prompt: list[int]) -> tuple[float, float]:
    """Through the C interface, so that Python adds no copy of the logits."""
    model = llama_cpp.llama_model_load_from_file(
        bytes(path), llama_cpp.llama_model_default_params()
    )
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx, settings.n_threads, settings.n_threads_batch = CONTEXT, threads, threads
    context = llama_cpp.llama_init_from_model(model, settings)
    vocabulary = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(model))

    def next_token(tokens: list[int]) -> int:
        held = (llama_cpp.llama_token * len(tokens))(*tokens)
        if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(held, len(tokens))):
            raise SystemExit("llama.cpp could not run the model")
        logits = llama_cpp.llama_get_logits_ith(context, -1)
        return int(np.ctypeslib.as_array(logits, (vocabulary,)).argmax())

    def timed_round() -> tuple[float, float]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        start = time.perf_counter()
        token = next_token(prompt)
        middle = time.perf_counter()
        for _ in range(steps):
            token = next_token([token])
        return len(prompt) / (middle - start), steps / (time.perf_counter() - middle)

    first, second = timed_round(), timed_round()
    return max(first[0], second[0]), max(first[1], second[1])


def main() -> None:
    path = Path(sys.argv[1])
    threads, steps, *prompt = map(int, sys.argv[2:])
    llama_cpp.llama_backend_init()
    if not path.exists():
        write_q4_0(path)
    print(*rates(path, threads, steps, prompt))


if __name__ == "__main__":
    main()
