"""Batch, layer and group normalization, and softmax."""

import math
from collections.abc import Iterator

import torch
from operator_case import Case, case
from sample_tensors import FLOATS, bf16, channels_last, layouts, rand, with_nonfinite

INFERENCE = "aten::_native_batch_norm_legit_no_training.out"
BATCH = "aten::_native_batch_norm_legit.out"
NO_STATS = "aten::_native_batch_norm_legit.no_stats_out"
LAYER = "aten::native_layer_norm.out"
GROUP = "aten::native_group_norm.out"


def batch_norm_cases() -> Iterator[Case]:
    images = [rand(2, 3, 4, dtype=dtype) for dtype in FLOATS]
    for image in (*images, *layouts(2, 3, 2, 2), channels_last(rand(2, 3, 2, 2)), rand(5, 3)):
        weight, bias, mean = (rand(3, dtype=image.dtype, low=-1, high=1) for _ in range(3))
        variance = rand(3, dtype=image.dtype, low=0.5)
        yield case(INFERENCE, image, weight, bias, mean, variance, 0.1, 1e-5)
        yield case(BATCH, image, weight, None, mean, variance, True, 0.25, 1e-3)
        yield case(NO_STATS, image, None, bias, True, 0.1, 1e-5)
    statistics = (rand(3), rand(3, low=0.5))
    yield case(BATCH, rand(2, 3, 2), None, None, *statistics, False, 0.1, 1e-5)
    for image in (rand(2, 3, 2, dtype=bf16), with_nonfinite(rand(2, 3, 2)), rand(0, 3, 2)):
        yield case(INFERENCE, image, rand(3), rand(3), *statistics, 0.1, 1e-5)


def layer_norm_cases() -> Iterator[Case]:
    for image in (*(rand(2, 3, 4, dtype=dtype) for dtype in FLOATS), *layouts(2, 3, 4)):
        weight, bias = (rand(4, dtype=image.dtype) for _ in range(2))
        yield case(LAYER, image, [4], weight, bias, 1e-5)
        yield case(LAYER, image, [3, 4], None, None, 1e-3)
    yield case(LAYER, rand(2, 37), [37], rand(37), None, 1e-5)
    yield case(LAYER, rand(2, 3), [2, 3], None, rand(2, 3), 1e-5)
    yield case(LAYER, rand(2, 5, dtype=bf16), [5], rand(5), rand(5), 1e-5)
    yield case(LAYER, rand(0, 3), [3], None, None, 1e-5)
    yield case(LAYER, rand(2, 0), [0], None, None, 1e-5)
    yield case(LAYER, torch.tensor([[1, math.nan], [1, 2]]), [2], None, None, 1e-5)
    yield case(LAYER, rand(2, 3), [2], None, None, 1e-5, raises=True)
    yield case(LAYER, rand(2, 3), [3], rand(2), None, 1e-5, raises=True)


def group_norm_cases() -> Iterator[Case]:
    images = [rand(2, 4, 3, 2, dtype=dtype) for dtype in FLOATS]
    for image in (*images, channels_last(rand(2, 4, 3, 2))):
        weight, bias = (rand(4, dtype=image.dtype) for _ in range(2))
        yield case(GROUP, image, weight, bias, 2, 4, 6, 2, 1e-5)
    for groups in (1, 4):
        yield case(GROUP, rand(2, 4, 5), None, None, 2, 4, 5, groups, 1e-3)
    yield case(GROUP, rand(2, 4, 5), None, None, 2, 4, 5, 3, 1e-5, raises=True)
    yield case(GROUP, rand(2, 4, 5), None, None, 2, 4, 6, 2, 1e-5, raises=True)


def softmax_cases(operator: str) -> Iterator[Case]:
    for dtype in FLOATS:
        yield case(operator, rand(2, 5, dtype=dtype), -1, False)
    for tensor, dim in zip(layouts(2, 3, 4), (0, 1, 2, -2), strict=True):
        yield case(operator, tensor, dim, False)
    masked = torch.tensor([[-math.inf, 1, 2], [-math.inf] * 3, [1000, 999, -1000]])
    for tensor in (rand(), rand(0, 3), rand(3, 0), rand(2, 37), masked, with_nonfinite(rand(5, 3))):
        yield case(operator, tensor, -1, False)
    yield case(operator, rand(2, 3), 2, False, raises=True)


def cases() -> Iterator[Case]:
    yield from batch_norm_cases()
    yield from layer_norm_cases()
    yield from group_norm_cases()
    yield from softmax_cases("aten::_softmax.out")
    yield from softmax_cases("aten::_log_softmax.out")
