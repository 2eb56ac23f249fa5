"""Reductions, scans, topk, bucketize and distances."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import (
    DTYPES,
    FLOATS,
    NUMBERS,
    extremes,
    f32,
    f64,
    i8,
    i32,
    layouts,
    rand,
    with_nonfinite,
)
from torch import Tensor

WHOLE = ("mean.dtype_out", "prod.out", "any.all_out", "max.unary_out", "min.unary_out")
ONE_DIM = ("prod.int_out", "any.out", "argmax.out", "argmin.out", "max.dim_max", "min.dim_min")
MANY_DIMS = ("sum.IntList_out", "mean.out", "amax.out", "amin.out", "any.dims_out")
VARIANCES = ("var.out", "var.correction_out", "var_mean.correction_out")


def samples(name: str) -> Iterator[Tensor]:
    """Tensors of three dimensions."""
    dtypes: tuple[torch.dtype, ...] = FLOATS if name.startswith(("mean", "var")) else DTYPES
    if name.startswith(("arg", "topk")):
        dtypes = NUMBERS
    yield from (rand(2, 3, 4, dtype=dtype, low=-2, high=2) for dtype in dtypes)
    yield from layouts(2, 3, 5)
    # Whether PyTorch's running mean of an infinity is NaN depends on where it lies.
    if not name.startswith("var_mean"):
        yield with_nonfinite(rand(2, 3, 4))
    yield torch.tensor([[[1, math.nan, 0, math.nan], [2, 2, -1, -1]]])


def reductions() -> Iterator[Case]:
    for name in WHOLE + ONE_DIM + MANY_DIMS + VARIANCES:
        operator = f"aten::{name}"
        needs_elements = "max" in name or "min" in name
        if name in WHOLE:
            yield from (case(operator, x) for x in (*samples(name), rand()))
            yield case(operator, rand(2, 0), raises=needs_elements)
            continue
        dims: list[Any] = [-1, 0, 1] if name in ONE_DIM else [[-1], [0], [1], [2, 0], [1, 2], []]
        for x, dim in zip(samples(name), itertools.cycle(dims)):
            yield case(operator, x, dims[0])
            yield case(operator, x, dim, keepdim=True)
        yield from (case(operator, rand(2, 3, 4), dim) for dim in dims)
        yield case(operator, rand(), dims[0], keepdim=True)
        yield case(operator, rand(0, 2), dims[0])
        yield case(operator, rand(2, 0), dims[0], raises=needs_elements)
        yield case(operator, rand(2), dims[2], raises=True)
        if name not in ONE_DIM:
            yield case(operator, rand(2, 2), [1, -1], raises=True)
        if name.startswith(("sum", "mean", "arg", "var", "any.dims")):
            yield case(operator, rand(2, 3), None)
            yield case(operator, rand(2, 3), None, keepdim=True)


def options() -> Iterator[Case]:
    for source, dtype in ((f32, i32), (i8, i8), (i32, f64), (f32, torch.bool)):
        x = rand(2, 5, dtype=source, low=-99, high=99)
        yield case("aten::sum.IntList_out", x, [1], dtype=dtype)
        yield case("aten::prod.int_out", x, 0, dtype=dtype)
        yield case("aten::cumsum.out", x, 1, dtype=dtype, if_supported=True)
    yield case("aten::prod.out", rand(3, dtype=i8), dtype=f32)
    yield case("aten::sum.IntList_out", extremes(torch.int64)[1:], [0])
    yield case("aten::mean.out", rand(2, 3, dtype=i32), [1], dtype=f32)
    yield case("aten::mean.out", rand(2, 3, dtype=i32), [1], raises=True)
    yield case("aten::mean.dtype_out", rand(2, 3), dtype=f64)
    yield case("aten::var.out", rand(2, 3), [1], False)
    yield case("aten::var.out", rand(2, dtype=i32), [0], raises=True)
    for name, correction in itertools.product(VARIANCES[1:], (0, 1.5, 3, 7)):
        yield case(f"aten::{name}", rand(2, 3), [1], correction=correction)


def orderings() -> Iterator[Case]:
    for name in ("cumsum.out", "cummin.out"):
        for x, dim in zip(samples(name), itertools.cycle((-1, 0, 1))):
            yield case(f"aten::{name}", x, dim)
        for x in (rand(), rand(0, 2), rand(2, 0), torch.tensor([1, math.nan, 0, math.nan])):
            yield case(f"aten::{name}", x, -1)
        yield case(f"aten::{name}", rand(2), 1, raises=True)
    for x, largest in itertools.product(samples("topk"), (True, False)):
        yield case("aten::topk.values", x, 3, -1, largest)
    for k, dim in ((0, 0), (2, 0), (1, 1), (3, 1), (5, 1)):
        yield case("aten::topk.values", rand(2, 200), k, dim)
    yield case("aten::topk.values", rand(2, 9), 4, sorted=False)
    yield case("aten::topk.values", rand(), 1)
    yield case("aten::topk.values", rand(2), 3, raises=True)
    for dtype, right in itertools.product(NUMBERS, (False, True)):
        edges = torch.tensor([0, 1, 1, 2, 100], dtype=dtype)
        for x in (extremes(dtype), rand(2, 3)):
            yield case("aten::bucketize.Tensor_out", x, edges, right=right, out_int32=right)
        for scalar in (1, 1.5):
            yield case("aten::bucketize.Scalar_out", scalar, edges, right=right, out_int32=right)
    yield case("aten::bucketize.Tensor_out", rand(2), rand(0))
    yield case("aten::bucketize.Tensor_out", rand(2), rand(2, 2), raises=True)


def distances() -> Iterator[Case]:
    cdist, pdist = "aten::_cdist_forward.out", "aten::_pdist_forward.out"
    for dtype, p in itertools.product((f32, f64), (0.0, 0.5, 1.0, 2.0, 3.0, math.inf)):
        yield case(cdist, rand(2, 1, 3, 4, dtype=dtype), rand(2, 2, 4, dtype=dtype), p, None)
        yield case(pdist, rand(4, 3, dtype=dtype), p)
    for x in (rand(0, 3), rand(1, 3), rand(3, 0), *layouts(4, 3)):
        yield case(cdist, x, rand(2, x.shape[1]), 2.0, 2)
    yield case(pdist, rand(1, 3))
    yield case(cdist, rand(2, 3), rand(2, 4), 2.0, None, raises=True)
    yield case(cdist, rand(2, 3), rand(2, 3), -1.0, None, raises=True)


def cases() -> Iterator[Case]:
    for group in (reductions, options, orderings, distances):
        yield from group()
