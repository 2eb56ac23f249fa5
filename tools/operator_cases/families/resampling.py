"""Resizing images, and sampling them on a grid."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import FLOATS, channels_last, f32, f64, layouts, rand, u8, with_nonfinite
from torch import Tensor

NEAREST = "aten::upsample_nearest2d.vec_out"
BILINEAR = "aten::upsample_bilinear2d.vec_out"
ANTIALIASED = ("aten::_upsample_bilinear2d_aa.out", "aten::_upsample_bicubic2d_aa.out")
GRID = "aten::grid_sampler_2d.out"


def upsampling_cases() -> Iterator[Case]:
    for size, align in product(([1, 1], [2, 3], [5, 7], [10, 4], [7, 9]), (False, True)):
        image = rand(1, 2, 5, 7)
        yield case(NEAREST, image, size, None)
        yield case(BILINEAR, image, size, align, None)
        for operator in ANTIALIASED:
            yield case(operator, image, size, align)
    for factors in ([2.0, 2.0], [1.7, 0.6], [0.5, 2.3]):
        image = rand(1, 1, 5, 7)
        yield case(NEAREST, image, None, factors)
        for align in (False, True):
            yield case(BILINEAR, image, None, align, factors)
        for operator in ANTIALIASED:
            yield case(operator, image, [int(5 * factors[0]), int(7 * factors[1])], False, *factors)
    images = [rand(1, 2, 3, 4, dtype=dtype) for dtype in FLOATS]
    for image in (*images, *layouts(2, 2, 3, 4), channels_last(rand(1, 4, 3, 4)), rand(0, 1, 3, 4)):
        yield case(NEAREST, image, [4, 3], None)
        yield case(BILINEAR, image, [4, 3], False, None)
        for operator in ANTIALIASED:
            yield case(operator, image, [4, 3], False, if_supported=True)
    pixels = rand(1, 3, 4, 4, dtype=u8, low=0, high=255)
    yield case(NEAREST, pixels, [5, 3], None)
    yield case(BILINEAR, pixels, [8, 2], False, None)
    yield case(NEAREST, with_nonfinite(rand(1, 1, 3, 3)), [6, 4], None)

    image = rand(1, 1, 2, 2)
    yield case(NEAREST, image, None, None, raises=True)
    yield case(NEAREST, image, [4, 4], [2.0, 2.0], raises=True)
    yield case(BILINEAR, image, [0, 4], False, None, raises=True)
    yield case(BILINEAR, image[0], [4, 4], False, None, raises=True)


def sample_in_float(image: Tensor, grid: Tensor, *modes: Any) -> Tensor:
    """PyTorch's own kernel rounds every step to 16 bits."""
    return torch.grid_sampler_2d(image.float(), grid.float(), *modes).to(image.dtype)


def grid_cases() -> Iterator[Case]:
    for modes in product(range(3), range(3), (False, True)):
        yield case(GRID, rand(2, 2, 3, 4), rand(2, 2, 4, 2, low=-2.3, high=2.1), *modes)
        yield case(GRID, rand(1, 1, 1, 2), rand(1, 1, 4, 2, low=-2.3, high=2.1), *modes)
    for dtype in FLOATS:
        image, grid = rand(1, 2, 3, 3, dtype=dtype), rand(1, 2, 2, 2, dtype=dtype, low=-1, high=1)
        reference = None if dtype in (f32, f64) else sample_in_float
        yield case(GRID, image, grid, 0, 0, False, reference=reference)
    for image, grid in zip(layouts(2, 2, 3, 3), reversed(layouts(2, 2, 3, 2)), strict=True):
        yield case(GRID, image, grid, 0, 1, True)
    yield case(GRID, rand(1, 1, 2, 2), rand(2, 1, 1, 2), 0, 0, False, raises=True)
    yield case(GRID, rand(1, 1, 2, 2), rand(1, 1, 1, 3), 0, 0, False, raises=True)


def cases() -> Iterator[Case]:
    yield from upsampling_cases()
    yield from grid_cases()
