"""Functions of one element, and activations."""

from collections.abc import Iterator

import torch
from operator_case import Case, case
from sample_tensors import DTYPES, FLOATS, INTEGERS, extremes, f32, i32, i64, layouts, rand

FUNCTIONS = (
    "abs acos acosh asin asinh atan atanh bitwise_not ceil _conj_physical cos cosh elu erf exp "
    "expm1 floor hardtanh isinf isnan leaky_relu log log10 log1p log2 logical_not logit neg "
    "reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc"
)
REFUSE_BOOL = ("abs", "ceil", "floor", "hardtanh", "neg", "relu", "round", "trunc")


def every_dtype(name: str) -> Iterator[Case]:
    operator = f"aten::{name}.out"
    for dtype in DTYPES:
        refused = (
            (dtype == torch.bool and name in REFUSE_BOOL)
            or (dtype in FLOATS and name == "bitwise_not")
            or (dtype not in FLOATS and name in ("elu", "leaky_relu"))
        )
        values = [extremes(dtype), rand(6, dtype=dtype), rand(3, dtype=dtype, low=0, high=1)]
        yield case(operator, torch.cat(values), raises=refused)
    dtype = i32 if name == "bitwise_not" else f32
    for x in (rand(dtype=dtype), rand(2, 0, dtype=dtype), *layouts(3, 7, dtype=dtype)):
        yield case(operator, x)


def activations() -> Iterator[Case]:
    for dtype in FLOATS:
        x = torch.cat([extremes(dtype), rand(12, dtype=dtype)])
        yield case("aten::elu.out", x, 1.67, 1.05, 0.5)
        yield case("aten::leaky_relu.out", x, 0.2)
        yield case("aten::leaky_relu.out", x, -2)
        yield case("aten::hardtanh.out", x, 0, 6)
        yield case("aten::hardtanh.out", x, 0.3, -0.3)
        for eps in (0.0, 0.125, 0.75, -1.0):
            yield case("aten::logit.out", x, eps)
        # PyTorch's own kernels disagree about the gelu of infinity.
        for approximate in ("none", "tanh"):
            yield case("aten::gelu.out", x[~x.isposinf()], approximate=approximate)
        for dim in (0, 1, -1):
            yield case("aten::glu.out", rand(2, 4, 6, dtype=dtype), dim)
    yield case("aten::logit.out", extremes(), 1e-6)
    for dtype in INTEGERS:
        yield case("aten::hardtanh.out", extremes(dtype), 0.5, 6.5)
    for x in (rand(0, 2), *layouts(3, 14)):
        yield case("aten::gelu.out", x)
        yield case("aten::glu.out", x)
    yield case("aten::gelu.out", rand())
    yield case("aten::gelu.out", rand(2), approximate="fast", raises=True)
    for x in (rand(), rand(2, 3), rand(2, dtype=i64)):
        yield case("aten::glu.out", x, raises=True)


def cases() -> Iterator[Case]:
    for name in FUNCTIONS.split():
        yield from every_dtype(name)
    yield from activations()
