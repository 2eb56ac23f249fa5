"""The llama operators, against ExecuTorch's own kernels."""

import importlib
from collections.abc import Iterator
from itertools import product

import torch
from operator_case import Case, case
from sample_tensors import f16, f32, i8, rand
from torch import Tensor

# Importing these registers the operators.
importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
importlib.import_module("executorch.extension.llm.custom_ops.op_fallback")

CAPACITY = 6
WIDTH = 4


def vectors(positions: int, heads: int, dtype: torch.dtype = f32) -> Tensor:
    limit = 100 if dtype == i8 else 2
    return rand(2, positions, heads, WIDTH, dtype=dtype, low=-limit, high=limit)


def attention_cases() -> Iterator[Case]:
    for (start, count), key_heads in product(((0, 3), (2, 2), (5, 1)), (1, 2)):
        mask = rand(count, CAPACITY)
        mask[:, 1] = -torch.inf
        for options in ((None, 0.0, True), (None, 0.0, False, 0.3), (mask, 0.0, False)):
            query = vectors(count, 2)
            caches = [vectors(CAPACITY, key_heads) for _ in range(2)]
            news = [vectors(count, key_heads) for _ in range(2)]
            yield case("llama::custom_sdpa.out", query, *caches, start, *options)
            yield case(
                "llama::sdpa_with_kv_cache.out", query, *news, *caches, start, count, *options
            )
    caches = [vectors(CAPACITY, 2) for _ in range(2)]
    yield case("llama::custom_sdpa.out", vectors(2, 4), *caches, 1, None, 0.0, True)


def quantized_attention_cases() -> Iterator[Case]:
    for (start, count), is_seq_at_dim_2 in product(((0, 3), (4, 1)), (False, True)):
        levels = [vectors(count, 2, i8), vectors(CAPACITY, 1, i8), vectors(CAPACITY, 1, i8)]
        if is_seq_at_dim_2:
            levels = [tensor.transpose(1, 2).contiguous() for tensor in levels]
        parameters = []
        for tensor in levels:
            sizes = (*tensor.shape[:3], 1)
            parameters += [rand(*sizes, dtype=i8), rand(*sizes, low=0.005, high=0.02)]
        options = (start, None, 0.0, True, None, *parameters, is_seq_at_dim_2)
        yield case("llama::custom_quantized_sdpa.out", *levels, *options)


def update_upstream(value: Tensor, cache: Tensor, start: int, *places: Tensor) -> Tensor:
    """The kernel's own result is uninitialized, so this gives the one that an export plans for."""
    update = torch.ops.llama.update_cache_with_indices if places else torch.ops.llama.update_cache
    update(value, cache, start, *places)
    arguments = (value.to("meta"), cache.to("meta"), start, *(p.to("meta") for p in places))
    return torch.zeros_like(update(*arguments), device="cpu")


def update_in_pytorch(value: Tensor, cache: Tensor, start: int, *places: Tensor) -> Tensor:
    """For bad positions, on which ExecuTorch's kernel aborts."""
    positions = places[0][0] if places else start + torch.arange(value.shape[1])
    return cache.index_copy_(1, positions, value)


def cache_cases() -> Iterator[Case]:
    append, scatter = "llama::update_cache.out", "llama::update_cache_with_indices.out"
    places = torch.tensor([[5, 0], [2, 3]])
    for dtype in (f32, f16, i8):
        value, cache = vectors(2, 2, dtype), vectors(CAPACITY, 2, dtype)
        for start in (0, 4):
            yield case(append, value, cache, start, reference=update_upstream)
        yield case(scatter, value, cache, 0, places, reference=update_upstream)
        yield case("llama::fallback.out", value)
    for shift in (-1, 5):
        yield case(append, value, cache, shift, reference=update_in_pytorch, raises=True)
        yield case(
            scatter, value, cache, 0, places + shift, reference=update_in_pytorch, raises=True
        )


def cases() -> Iterator[Case]:
    yield from attention_cases()
    yield from quantized_attention_cases()
    yield from cache_cases()
