"""The Cortex-M operators, against the references in ExecuTorch's wheel."""

import importlib
from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import channels_last, i8, i16, i32, rand, u8
from torch import Tensor

importlib.import_module("executorch.backends.cortex_m.ops.operators")

SCRATCH = torch.zeros(4, dtype=u8)
MULTIPLIER = 1_518_500_250


def op(name: str, *args: Any) -> Case:
    return case(f"cortex_m::{name}.out", *args)


def levels(*sizes: int, dtype: torch.dtype = i8) -> Tensor:
    return torch.randint(-128, 128, sizes, dtype=dtype)


def elementwise_cases() -> Iterator[Case]:
    a, b = channels_last(levels(2, 5, 4, 3)), channels_last(levels(2, 5, 4, 3))
    for other, shift in product((b, levels(1, 5, 1, 1)), (0, -1, -3)):
        scalings = 3, MULTIPLIER, shift, other, -20, 2**30, -1
        yield op("quantized_add", a, *scalings, 7, MULTIPLIER, -19, -100, 120)
        yield op("quantized_mul", a, 3, other, -20, 7, 2**30, shift - 4)
    yield op("quantized_div", a, 3, b, 0, -7, 20.5)
    yield op("quantized_div", a.to(i16), 0, b.to(i16), 0, 0, 3000.0)
    yield op("quantized_activation", a, levels(256))
    yield op("minimum", a, b)
    yield op("maximum", a, levels(1))
    yield op("quantize_per_tensor", rand(3, 7), 0.02, 5, -128, 127, i8)
    yield op("dequantize_per_tensor", a, 0.02, 5, -128, 127, i8)
    for dim in 1, -1:
        yield op("softmax", levels(3, 6, 9), dim, 4, -128, MULTIPLIER, 21, -248)
    yield op("transpose", levels(2, 3, 4), [2, 0, 1])
    for x in a, levels(2, 5, 4, 3), levels(3, 4):
        yield op("pad", x, [0, 1, 2, 0], [0, 0, 1, 3], -5)


def product_cases() -> Iterator[Case]:
    x, weight, bias = levels(2, 3, 20), levels(6, 20), levels(6, dtype=i32) * 50
    for given, filter_offset in product(((bias, None), (None, bias), (None, None)), (0, 2)):
        offsets = 9, filter_offset, -3
        yield op("quantized_linear", x, weight, *given, *offsets, [MULTIPLIER], [-8], 100, -90)
    yield op("quantized_batch_matmul", x, 9, levels(2, 5, 20), -4, 3, MULTIPLIER, -9, SCRATCH)


def image_cases(suffix: str) -> Iterator[Case]:
    x = levels(2, 6, 7, 4) if suffix else channels_last(levels(2, 4, 6, 7))
    bias = levels(8, dtype=i32) * 50
    shifts = torch.randint(-10, -7, (8,), dtype=i32)
    ending = 9, -3, MULTIPLIER + levels(8, dtype=i32) * 2**20, shifts, -120, 110, SCRATCH
    for stride, padding in ([1, 1], [1, 0]), ([2, 1], [0, 1]), ([2, 2], [0, 1, 1, 1]):
        window = stride, padding, [1, 1]
        for depth in 4, 2:
            yield op(f"quantized_conv2d{suffix}", x, levels(8, 3, 3, depth), bias, *window, *ending)
        yield op(
            f"quantized_depthwise_conv2d{suffix}", x, levels(1, 3, 3, 8), None, *window, 2, *ending
        )
    for stride, extra in ([1, 1], [0, 0]), ([2, 3], [1, 2]):
        settings = stride, [1, 0], extra, [1, 1]
        weight = levels(8, 3, 2, 4)
        yield op(
            f"quantized_transpose_conv2d{suffix}", x, weight, bias, *settings, *ending, SCRATCH
        )
    for window in ([2, 2], [2, 2], [0, 0]), ([3, 2], [2, 1], [1, 1]):
        yield op(f"quantized_max_pool2d{suffix}", x, *window, [1, 1], False, 3, 3, -100, 120)
        for ceil_mode in False, True:
            yield op(
                f"quantized_avg_pool2d{suffix}", x, *window, ceil_mode, 3, MULTIPLIER, -4, SCRATCH
            )


def cases() -> Iterator[Case]:
    yield from elementwise_cases()
    yield from product_cases()
    yield from image_cases("")
    yield from image_cases("_nhwc")
