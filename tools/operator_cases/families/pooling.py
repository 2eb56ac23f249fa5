"""Maxima and averages over windows."""

import math
from collections.abc import Iterator
from itertools import product

import torch
from operator_case import Case, case
from sample_tensors import FLOATS, bf16, channels_last, f16, i64, layouts, rand, u8, with_nonfinite


def cases_of_rank(rank: int) -> Iterator[Case]:
    maximum = f"aten::max_pool{rank}d_with_indices.out"
    average = f"aten::avg_pool{rank}d.out"
    adaptive = (f"aten::adaptive_max_pool{rank}d.out", f"aten::_adaptive_avg_pool{rank}d.out")
    sizes, twos = (5, 6, 3)[:rank], [2] * rank
    kernel, stride = [3, 2, 2][:rank], [2, 3, 1][:rank]

    for ceil_mode, padding in product((False, True), ([0] * rank, [1] * rank)):
        image = rand(1, 2, *sizes)
        yield case(maximum, image, kernel, stride, padding, [1] * rank, ceil_mode)
        yield case(maximum, image, kernel, stride, padding, twos, ceil_mode)
        for counts_padding, divisor in ((True, None), (False, None), (True, 5)):
            yield case(average, image, kernel, stride, padding, ceil_mode, counts_padding, divisor)
    for image in (
        *(rand(2, *sizes, dtype=dtype) for dtype in FLOATS),
        *layouts(2, 2, *sizes),
        channels_last(rand(1, 3, *sizes)),
        with_nonfinite(rand(1, *sizes)),
        torch.full((1, *sizes), -math.inf),
        rand(0, 2, *sizes),
    ):
        yield case(maximum, image, twos)
        yield case(average, image, [2], if_supported=image.dtype in (f16, bf16))
        for operator in adaptive:
            yield case(operator, image, [3, 4, 2][:rank])
    for dtype in (i64, u8):
        yield case(maximum, rand(1, *sizes, dtype=dtype), kernel, stride, [1])
    yield case(average, rand(1, *sizes, dtype=i64), twos)
    for operator in adaptive:
        yield case(operator, rand(1, 2, *sizes), [1] * rank)
        yield case(operator, rand(1, *twos), [3] * rank)
        yield case(operator, rand(*sizes), twos, raises=True)
    for operator in (maximum, average):
        yield case(operator, rand(1, *sizes), [7] * rank, raises=True)
        yield case(operator, rand(1, *sizes), twos, [0], raises=True)
        yield case(operator, rand(1, *sizes), twos, twos, twos, raises=True)
    yield case(average, rand(1, *sizes), twos, divisor_override=0, raises=True)


def cases() -> Iterator[Case]:
    yield from cases_of_rank(2)
    yield from cases_of_rank(3)
