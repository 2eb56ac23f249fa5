"""Inputs like an example, in every size that an export allows."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram

_LARGEST_SIZE = 1024  # A bound may be far above what is sensible to try.


def inputs_like(
    example: Sequence[Any], exported: ExportedProgram, seed: int
) -> Iterator[list[Any]]:
    """Endless flat sets. Whatever is no tensor stays as it is."""
    generator = torch.Generator().manual_seed(seed)
    specs = exported.graph_signature.input_specs
    nodes = [node for node in exported.graph.nodes if node.op == "placeholder"]
    declared = [
        node.meta.get("val")
        for node, spec in zip(nodes, specs, strict=True)
        if spec.kind.name == "USER_INPUT"
    ]
    while True:
        symbols = {
            symbol: _size_between(bounds.lower, bounds.upper, generator)
            for symbol, bounds in exported.range_constraints.items()
            if symbol.is_Symbol
        }
        yield [
            _tensor_like(value, _sizes_of(fake, symbols), generator)
            if isinstance(value, Tensor)
            else value
            for value, fake in zip(example, declared, strict=True)
        ]


def _size_between(lower: Any, upper: Any, generator: torch.Generator) -> int:
    least = int(max(lower, 1))
    most = int(min(upper, max(least, _LARGEST_SIZE)))
    return int(torch.randint(least, max(least, most) + 1, (), generator=generator))


def _sizes_of(fake: Tensor, symbols: dict[Any, int]) -> list[int]:
    return [
        int(size.node.expr.subs(symbols)) if isinstance(size, torch.SymInt) else size
        for size in fake.shape
    ]


def _tensor_like(example: Tensor, sizes: list[int], generator: torch.Generator) -> Tensor:
    """Integers, and floats that are all positive, stay in the example's range: they may have to."""
    if example.numel() == 0 or example.is_complex():
        return torch.zeros(sizes, dtype=example.dtype)
    if example.dtype == torch.bool:
        return torch.rand(sizes, generator=generator) < 0.5
    low, high = example.min().item(), example.max().item()
    if not example.is_floating_point():
        return torch.randint(int(low), int(high) + 1, sizes, generator=generator).to(example.dtype)
    if not example.isfinite().all():  # A mask: draw from its own elements.
        return example.flatten()[torch.randint(example.numel(), sizes, generator=generator)]
    if low >= 0:
        low, high = (low, high) if low < high else (low / 2, low * 1.5 or 1)
        return (low + (high - low) * torch.rand(sizes, generator=generator)).to(example.dtype)
    scale = example.double().square().mean().sqrt().item()
    return (scale * torch.randn(sizes, generator=generator)).to(example.dtype)
