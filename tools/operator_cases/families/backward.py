"""The gradients that the stock runtime has kernels for."""

from collections.abc import Iterator
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import channels_last, f32, f64, rand
from torch import Tensor

CONVOLUTION = "aten::convolution_backward.out"
POOLING = "aten::max_pool2d_with_indices_backward.grad_input"


def with_empty_gradients(*arguments: Any) -> list[Tensor]:
    """A program has an empty tensor for a gradient that is not wanted."""
    gradients = torch.ops.aten.convolution_backward(*arguments)
    pairs = zip(gradients, arguments[-1], strict=True)
    return [gradient if is_wanted else torch.empty(0) for gradient, is_wanted in pairs]


def convolution_case(image: Tensor, weight: Tensor, *settings: Any, mask: list[bool]) -> Case:
    result = torch.convolution(image, weight, None, *settings)
    gradient = rand(*result.shape, dtype=image.dtype)
    arguments = gradient, image, weight, [result.shape[1]], *settings, mask
    return case(CONVOLUTION, *arguments, reference=with_empty_gradients)


def cases() -> Iterator[Case]:
    plain = [1, 1], [1, 1], [1, 1], False, [0, 0], 1
    for mask in ([True] * 3, [False, True, True], [True, False, False]):
        yield convolution_case(rand(2, 2, 5, 4), rand(3, 2, 3, 3), *plain, mask=mask)
    for is_transposed in (False, True):
        settings = [2, 1], [1, 0], [1, 2], is_transposed, [int(is_transposed), 0], 2
        image = channels_last(rand(2, 4, 5, 6))
        yield convolution_case(image, rand(4, 2, 3, 2), *settings, mask=[True] * 3)
    yield convolution_case(
        rand(1, 2, 7), rand(3, 2, 2), [2], [0], [1], False, [0], 1, mask=[True] * 3
    )
    for dtype in (f32, f64):
        for image in (rand(2, 2, 5, 6, dtype=dtype), rand(3, 5, 6, dtype=dtype)):
            window = [3, 2], [1, 2], [1, 0], [1, 1], False
            maxima, places = torch.ops.aten.max_pool2d_with_indices(image, *window)
            yield case(POOLING, rand(*maxima.shape, dtype=dtype), image, *window, places)
