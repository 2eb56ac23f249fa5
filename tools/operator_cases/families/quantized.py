"""The quantized_decomposed operators, against PyTorch's references or ExecuTorch's kernels."""

import importlib
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import (
    column_major,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    indices,
    layouts,
    rand,
    u8,
)
from torch import Tensor
from torch_schemas import overload_named

# Importing these registers the operators.
importlib.import_module("executorch.exir.passes._quant_patterns_and_replacements")
importlib.import_module("executorch.kernels.quantized")

RANGES = ((-128, 127, i8), (0, 255, u8), (-8, 7, i8), (-32768, 32767, i16), (-(2**20), 2**20, i32))


def quantized(name: str, *args: Any, **options: Any) -> Case:
    return case(f"quantized_decomposed::{name}", *args, **options)


def upstream_kernel(name: str, out: Tensor) -> Callable[..., Any]:
    """For an operator that has no reference in Python."""
    return lambda *args: overload_named(f"quantized_decomposed::{name}")(*args, out=out)


def scales(*sizes: int, dtype: torch.dtype = f32) -> Tensor:
    return rand(*sizes, low=0.01, high=0.1).to(dtype)


def conversion_cases() -> Iterator[Case]:
    for limits in RANGES:
        reals = rand(2, 3, 4)
        levels = rand(2, 3, 4, dtype=limits[2], low=limits[0], high=limits[1])
        for overload, pair in (("out", (0.03, 3)), ("Tensor_out", (scales(1), rand(1, dtype=i64)))):
            yield quantized(f"quantize_per_tensor.{overload}", reals, *pair, *limits)
            yield quantized(f"dequantize_per_tensor.{overload}", levels, *pair, *limits)
        for axis in range(3):
            pair = (scales(2 + axis, dtype=f64), rand(2 + axis, dtype=i64))
            yield quantized("quantize_per_channel.out", reals, *pair, axis, *limits)
            yield quantized("dequantize_per_channel.out", levels, *pair, axis, *limits)
        pair = (scales(2, 3, 1), rand(2, 3, 1, dtype=i64))
        yield quantized("quantize_per_token.out", reals, *pair, *limits)
        yield quantized("dequantize_per_token.out", levels, *pair, *limits, f32)
    int8 = RANGES[0]
    ties = torch.tensor([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, torch.inf, -torch.inf])
    for reals in (*layouts(3, 4), rand(), rand(0, 2), rand(5, dtype=f16), ties):
        yield quantized("quantize_per_tensor.out", reals, 1.0, 1, *int8)
    for levels in layouts(3, 4, dtype=i8):
        yield quantized("dequantize_per_tensor.out", levels, 0.25, -1, *int8, out_dtype=f16)
        yield quantized("dequantize_per_channel.out", levels, scales(3), None, 0, *int8)
    several_pieces = column_major(rand(3, 900, dtype=i8, low=0, high=1))
    yield quantized("dequantize_per_channel.out", several_pieces, scales(3), None, 0, *int8)
    pair = (scales(2), rand(2, dtype=i64))
    yield quantized("quantize_per_channel.out", rand(3, 4), *pair, 0, *int8, raises=True)


def parameter_cases() -> Iterator[Case]:
    for reals in (*layouts(2, 3, 5), rand(2, 4, low=1), rand(2, 4, high=-1), torch.zeros(2, 2)):
        yield quantized("choose_qparams_per_token_asymmetric.out", reals, i8)
        for least, greatest, dtype in RANGES[:3]:
            yield quantized("choose_qparams.Tensor_out", reals, least, greatest, 1e-6, dtype)


def embedding_cases() -> Iterator[Case]:
    kinds = (("byte", i8, -128, 127), ("4bit", u8, -8, 7), ("2bit", u8, -2, 1))
    for (kind, dtype, *limits), groups in product(kinds, ((), (2,))):
        weight = rand(5, 4, dtype=dtype, low=-128, high=torch.iinfo(dtype).max)
        for zero_points, chosen in (
            (None, indices(3, below=5)),
            (rand(5, *groups).round(), indices(2, 2, below=5)),
        ):
            table = (weight, scales(5, *groups), zero_points, *limits)
            yield quantized(f"embedding_{kind}.out", *table, chosen)
            yield quantized(f"embedding_{kind}.dtype_out", *table, chosen, dtype=f16)
        yield quantized(f"embedding_{kind}.out", *table, torch.tensor([5]), raises=True)


def arithmetic_cases() -> Iterator[Case]:
    for rows, depth, columns in ((1, 4, 2), (3, 10, 5)):
        reals, weight = rand(rows, depth), rand(depth, columns, dtype=i8, low=-128, high=127)
        kernel = upstream_kernel("mixed_mm.out", torch.empty(rows, columns))
        yield quantized("mixed_mm.out", reals, weight, scales(depth), None, reference=kernel)
        for groups in ((), (2,), (4,)):
            kernel = upstream_kernel("mixed_linear.out", torch.empty(rows, columns))
            matrix = (weight.T.contiguous(), scales(columns, *groups), None)
            yield quantized("mixed_linear.out", reals, *matrix, f32, reference=kernel)
    for scale in (0.02, 0.11):
        a, b = (rand(3, 7, dtype=u8, low=0, high=255) for _ in range(2))
        terms = (a, 0.03, 120, 0, 255, b, 0.05, 99, 0, 255)
        kernel = upstream_kernel("add.out", torch.empty_like(a))
        yield quantized("add.out", *terms, scale, 128, 0, 255, reference=kernel)


def cases() -> Iterator[Case]:
    yield from conversion_cases()
    yield from parameter_cases()
    yield from embedding_cases()
    yield from arithmetic_cases()
