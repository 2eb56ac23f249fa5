"""Tensors for cases. They draw on torch's generator, which is seeded anew for each family."""

import math

import torch
from torch import Tensor

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64
i8, i16, i32, i64, u8 = torch.int8, torch.int16, torch.int32, torch.int64, torch.uint8

FLOATS = (f32, f64, f16, bf16)
INTEGERS = (i8, i16, i32, i64, u8)
NUMBERS = FLOATS + INTEGERS
DTYPES = (*NUMBERS, torch.bool)


def rand(*sizes: int, dtype: torch.dtype = f32, low: float = -4, high: float = 4) -> Tensor:
    """Uniform from `low` to `high`, both included. `rand()` has no dimensions; `rand(0)` is empty.

    Reals take one of 257 values, so that the fixtures deflate well.
    """
    if dtype == torch.bool:
        return torch.randint(0, 2, sizes).bool()
    if dtype.is_floating_point:
        return (torch.randint(0, 257, sizes, dtype=f64) / 256 * (high - low) + low).to(dtype)
    return torch.randint(max(int(low), torch.iinfo(dtype).min), int(high) + 1, sizes, dtype=dtype)


def indices(*sizes: int, below: int, dtype: torch.dtype = i64) -> Tensor:
    return torch.randint(0, below, sizes, dtype=dtype)


def extremes(dtype: torch.dtype = f32) -> Tensor:
    """A vector of the dtype's awkward values."""
    if dtype == torch.bool:
        return torch.tensor([False, True])
    if dtype.is_floating_point:
        values = [math.nan, math.inf, -math.inf, 0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 100.0]
        return torch.tensor(values, dtype=dtype)
    limits = torch.iinfo(dtype)
    return torch.tensor([limits.min, limits.max, 0, 1, -1, 2, -7]).to(dtype)


def with_nonfinite(tensor: Tensor) -> Tensor:
    """A copy with a NaN and both infinities at random places."""
    flat = tensor.flatten().clone()
    flat[torch.randperm(len(flat))[:3]] = extremes(tensor.dtype)[:3]
    return flat.view(tensor.shape)


def in_dim_order(tensor: Tensor, *order: int) -> Tensor:
    """The same elements, with the dimensions lying in `order`, outermost first."""
    return torch.empty_permuted(tensor.shape, order, dtype=tensor.dtype).copy_(tensor)


def channels_last(tensor: Tensor) -> Tensor:
    return in_dim_order(tensor, 0, *range(2, tensor.dim()), 1)


def column_major(tensor: Tensor) -> Tensor:
    return in_dim_order(tensor, *reversed(range(tensor.dim())))


def layouts(*sizes: int, dtype: torch.dtype = f32) -> list[Tensor]:
    """Random tensors that are contiguous, permuted, gapped and broadcast."""
    return [
        rand(*sizes, dtype=dtype),
        column_major(rand(*sizes, dtype=dtype)),
        rand(*sizes, 2, dtype=dtype)[..., 1],
        rand(*sizes[1:], dtype=dtype).expand(sizes),
    ]
