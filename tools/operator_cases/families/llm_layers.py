"""The other layers of the LLM library, against ExecuTorch's own kernels."""

import importlib
from collections.abc import Iterator
from itertools import product

import torch
from operator_case import Case, case
from sample_tensors import rand, u8
from torch import Tensor

# Importing it registers the operators.
importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")


def delta_rule_cases() -> Iterator[Case]:
    for positions, query_heads, is_channelwise in product((1, 5), (2, 4), (False, True)):
        query, key = (rand(2, heads, positions, 3, low=-1, high=1) for heads in (query_heads, 2))
        decay = rand(2, 2, positions, *[3] * is_channelwise, low=0.5, high=1)
        beta = rand(2, 2, positions, low=0, high=1)
        arguments = query, key, rand(2, 2, positions, 4), decay, beta, rand(2, 2, 3, 4)
        yield case("llama::gated_delta_rule.out", *arguments)
        if is_channelwise:
            yield case("llama::channelwise_gated_delta_rule.out", *arguments)


def packed(experts: int, rows: int, columns: int, group_size: int, bits: int) -> Tensor:
    """A header, and for each group of each 8 rows random levels, their scales, and unused sums."""
    groups = experts, rows // 8 * columns // group_size
    levels = torch.randint(0, 256, (*groups, group_size * bits), dtype=u8)
    scales = rand(*groups, 8, low=2.0**-bits / 4, high=2.0**-bits).view(u8)
    body = torch.cat([levels, scales, torch.zeros_like(scales)], -1).flatten(1)
    header = torch.tensor([6712, 1, 1, bits, 0, 0, 8, 16, 2, *[0] * 7], dtype=torch.int32)
    return torch.cat([header.view(u8).expand(experts, -1), body], 1)


def mixture_cases() -> Iterator[Case]:
    experts, hidden, width = 3, 32, 32
    for bits, group_size, score, biases in ((4, 32, "sigmoid", 3), (8, 16, "softmax", 0)):
        gate = (
            rand(3, width, low=-1, high=1),
            rand(experts, width, low=-0.5, high=0.5),
            rand(biases),
        )
        up = packed(experts, 2 * hidden, width, group_size, bits)
        down = packed(experts, width, hidden, group_size, bits)
        settings = 2, experts, hidden, width, group_size, bits, score, 1.5
        yield case("llama::quantized_moe_ffn.out", *gate, up, down, *settings)


def tiles_of(image: Tensor, side: int) -> Tensor:
    """The library's wrapper for PyTorch takes images of only one size."""
    return image.unfold(1, side, side).unfold(2, side, side).permute(1, 2, 0, 3, 4).flatten(0, 1)


def cases() -> Iterator[Case]:
    for size in (1, 2, 8, 28, 56):
        yield case("llama::fast_hadamard_transform.out", rand(3, size))
    for side in (1, 2):
        yield case("preprocess::tile_crop.out", rand(2, 4, 6), side, reference=tiles_of)
    yield from delta_rule_cases()
    yield from mixture_cases()
