"""The operators that make, copy and cast tensors."""

import math
from collections.abc import Iterator

import executorch.exir.passes._device_copy_ops_registry
import executorch.exir.passes.dim_order_ops_registry  # noqa: F401
import torch
from operator_case import Case, case
from sample_tensors import DTYPES, FLOATS, NUMBERS, channels_last, extremes, f32, i64, layouts, rand

SIZES: tuple[list[int], ...] = ([], [0, 2], [2, 3])


def filling() -> Iterator[Case]:
    for dtype in DTYPES:
        for value in (True, 3, 2.75):
            yield case("aten::full.out", [2, 2], value, dtype=dtype, give_dtypes=True)
            yield case("aten::scalar_tensor.out", value, dtype=dtype, give_dtypes=True)
            yield case("aten::full_like.out", rand(2), value, dtype=dtype, give_dtypes=True)
            yield case("aten::fill.Scalar_out", rand(3, dtype=dtype), value)
        yield case("aten::fill.Tensor_out", rand(2, 2, dtype=dtype), rand(low=0))
        for name in ("aten::ones.out", "aten::zeros.out"):
            yield case(name, [3], dtype=dtype, give_dtypes=True)
    for size in SIZES:
        for value in (False, -(2**62) - 1, -math.inf, math.nan):
            yield case("aten::full.out", size, value)
        yield case("aten::full_like.out", rand(*size, dtype=i64), 7)
        yield case("aten::ones.out", size)
        yield case("aten::zeros.out", size)
        for name in ("aten::empty.out", "dim_order_ops::_empty_dim_order.out"):
            yield case(name, size, reference=torch.zeros)
    yield case("aten::scalar_tensor.out", 3)
    yield case("aten::zeros.out", [2], dtype=torch.complex128, give_dtypes=True)
    yield case("aten::zeros.out", [2, -1], raises=True)
    yield case("aten::fill.Tensor_out", rand(2), rand(2), raises=True)


def counting() -> Iterator[Case]:
    for end in (0, 5, 3.5):
        yield case("aten::arange.out", end)
    yield case("aten::arange.out", -1, raises=True)
    large = 2**60
    for bounds in (
        (2, 9, 3),
        (5, -4, -2),
        (3, 3, -1),
        (0, 1, 0.1),
        (1.5, -1, -0.75),
        (large, large + 3, 1),
    ):
        yield case("aten::arange.start_out", *bounds)
    for dtype in NUMBERS:
        yield case("aten::arange.out", 6, dtype=dtype, give_dtypes=True)
        yield case("aten::arange.start_out", 1.0, 8.0, 2.0, dtype=dtype, give_dtypes=True)
    for wrong in ((0, 4, 0), (0, 4, -1), (0, math.inf, 1), (0, math.nan, 1)):
        yield case("aten::arange.start_out", *wrong, raises=True)


def drawing() -> Iterator[Case]:
    for size in SIZES:
        yield case("aten::rand.out", size, compare_values=False)
        yield case("aten::randn.out", size, compare_values=False)
    dropout = "aten::native_dropout.out"
    for dtype in FLOATS:
        for probability, train in ((0.0, True), (1.0, True), (1.0, None), (0.5, False)):
            yield case(dropout, extremes(dtype), probability, train)
    yield case(dropout, rand(2, 3), 0.5, True, compare_values=False)
    yield case(dropout, rand(2, 3), 1.5, True, raises=True)


def copying() -> Iterator[Case]:
    samples = [rand(), rand(0, 2), *layouts(2, 3), *map(extremes, DTYPES)]
    for name in (
        "aten::alias_copy.out",
        "aten::detach_copy.out",
        "aten::lift_fresh_copy.out",
        "aten::clone.out",
        "aten::_to_copy.out",
        "dim_order_ops::_clone_dim_order.out",
        "dim_order_ops::_to_dim_order_copy.out",
        "et_copy::_h2d_copy.out",
        "et_copy::_d2h_copy.out",
    ):
        for sample in samples:
            yield case(name, sample, reference=torch.clone)
    for name in ("dim_order_ops::_clone_dim_order.out", "dim_order_ops::_to_dim_order_copy.out"):
        yield case(name, rand(2, 3, 2, 2), dim_order=[0, 2, 3, 1])
        yield case(name, channels_last(rand(2, 3, 2, 2)), dim_order=[0, 1, 2, 3])
    for source in DTYPES:
        for target in DTYPES:
            # A real that no integer holds has no defined conversion.
            is_defined = target in FLOATS or target == torch.bool or source not in FLOATS
            values = extremes(source) if is_defined else rand(6, dtype=source, low=0)
            yield case("aten::_to_copy.out", values, dtype=target, give_dtypes=True)
        yield case(
            "dim_order_ops::_to_dim_order_copy.out", extremes(source), dtype=f32, give_dtypes=True
        )
    for name in ("aten::copy.out", "aten::copy_"):
        for src in (*layouts(2, 3), rand(3), rand(), rand(2, 1, dtype=i64)):
            yield case(name, rand(2, 3), src)
        yield case(name, rand(3, dtype=i64), rand(3))
        yield case(name, rand(0, 3), rand(3))
        yield case(name, rand(2, 3), rand(2), raises=True)


def cases() -> Iterator[Case]:
    yield from filling()
    yield from counting()
    yield from drawing()
    yield from copying()
