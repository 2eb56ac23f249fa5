"""Convolution and its transpose."""

from collections.abc import Iterator
from itertools import product

from operator_case import Case, case
from sample_tensors import FLOATS, channels_last, i64, layouts, rand, with_nonfinite
from torch import Tensor


def convolution(
    image: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    stride: tuple[int, ...] = (1,),
    padding: tuple[int, ...] = (0,),
    dilation: tuple[int, ...] = (1,),
    transposed: bool = False,
    extra: tuple[int, ...] = (0,),
    groups: int = 1,
    raises: bool = False,
) -> Case:
    geometry = (stride, padding, dilation, transposed, extra, groups)
    return case("aten::convolution.out", image, weight, bias, *geometry, raises=raises)


def cases() -> Iterator[Case]:
    for rank, transposed, groups in product((1, 2, 3), (False, True), (1, 2, 4)):
        yield convolution(
            rand(2 if rank < 3 else 1, 4, *(5, 4, 3)[:rank]),
            rand(4, 4 // groups, *(3, 2, 2)[:rank]),
            rand(4),
            stride=(2, 1, 2)[:rank],
            padding=(1, 2, 0)[:rank],
            dilation=(1, 2, 1)[:rank],
            transposed=transposed,
            extra=(1, 0, 1)[:rank] if transposed else (0,),
            groups=groups,
        )
    for dtype, transposed in product((*FLOATS, i64), (False, True)):
        image, weight = (rand(n, 2, 3, 3, dtype=dtype, low=0) for n in (1, 2))
        yield convolution(image, weight, padding=(1,), transposed=transposed)
    for image in (*layouts(2, 3, 4, 4), channels_last(rand(2, 3, 4, 4)), rand(0, 3, 4, 4)):
        yield convolution(image, channels_last(rand(2, 3, 3, 3)), rand(2), padding=(1,))
    yield convolution(rand(1, 19, 3, 3), rand(5, 19, 1, 1), stride=(2,))
    yield convolution(rand(1, 3, 5, 5), rand(6, 1, 3, 3), rand(6), padding=(1,), groups=3)
    yield convolution(rand(1, 4, 3), rand(4, 3, 2), rand(6), stride=(3,), transposed=True, groups=2)
    yield convolution(with_nonfinite(rand(1, 1, 6, 6)), rand(2, 1, 2, 2))

    image, weight = rand(1, 2, 3, 3), rand(2, 2, 2, 2)
    yield convolution(image, rand(2, 3, 2, 2), raises=True)
    yield convolution(image, rand(2, 2, 4, 4), raises=True)
    yield convolution(image, weight, rand(3), raises=True)
    yield convolution(image, weight, stride=(0,), raises=True)
    yield convolution(image, weight, padding=(-1,), raises=True)
    yield convolution(image, weight, groups=2, raises=True)
