"""The models that benchmarks run. To add one, add an entry to `NETWORKS`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Network = tuple[nn.Module, tuple[Tensor, ...]]  # a module and its example inputs


class AddChain(nn.Module):
    """So little work per operator that a tracer's own cost shows."""

    def forward(self, x: Tensor) -> Tensor:
        total = x
        for _ in range(1000):
            total = total + x
        return total


class Logits(nn.Module):
    """A causal language model reduced to tokens in, logits out."""

    def __init__(self, name: str) -> None:
        from transformers import AutoModelForCausalLM  # slow to import, and seldom needed

        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(input_ids=tokens, use_cache=False).logits


def small_transformer() -> Network:
    layer = nn.TransformerEncoderLayer(d_model=32, nhead=4, dim_feedforward=64, batch_first=True)
    tagger = nn.Sequential(
        nn.Embedding(100, 32),
        nn.LayerNorm(32),
        nn.TransformerEncoder(layer, 2, norm=nn.LayerNorm(32), enable_nested_tensor=False),
        nn.Linear(32, 32),
        nn.GELU(),
        nn.Linear(32, 10),
        nn.LogSoftmax(dim=-1),
    )
    return tagger, (torch.randint(100, (2, 8)),)


def smollm2() -> Network:
    return Logits("HuggingFaceTB/SmolLM2-135M-Instruct"), (torch.randint(1000, (1, 8)),)


NETWORKS: dict[str, Callable[[], Network]] = {
    "add_chain": lambda: (AddChain(), (torch.ones(4),)),
    "small_transformer": small_transformer,
    "smollm2_135m": smollm2,
}
