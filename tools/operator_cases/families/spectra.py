"""Fourier transforms, and the arithmetic that the stock runtime has on complex tensors."""

from collections.abc import Iterator

import torch
from operator_case import Case, case
from sample_tensors import f32, f64, layouts, rand
from torch import Tensor

FORWARD, INVERSE = "aten::_fft_r2c.out", "aten::_fft_c2r.out"


def complex_rand(*sizes: int, dtype: torch.dtype = f32) -> Tensor:
    return torch.complex(rand(*sizes, dtype=dtype), rand(*sizes, dtype=dtype))


def cases() -> Iterator[Case]:
    for length in (1, 2, 4, 7, 12, 25, 30):
        signal = rand(2, length)
        yield case(FORWARD, signal, [1], length % 3, True)
        yield case(INVERSE, torch.fft.rfft(signal), [1], length % 3, length)
    for signal in (*layouts(3, 4, 6), rand(3, 4, 6, dtype=f64)):
        yield case(FORWARD, signal, [2, 0], 1, True)
        yield case(FORWARD, signal, [1], 0, False)
        yield case(INVERSE, torch.fft.rfftn(signal, dim=[2, 0]), [2, 0], 2, 3)
    yield case(INVERSE, rand(2, 4), [1], 0, 6, raises=True)
    for dtype in (f32, f64):
        a, b = complex_rand(2, 3, 4, dtype=dtype), complex_rand(2, 3, 4, dtype=dtype)
        for name in ("add", "sub", "mul", "div"):
            yield case(f"aten::{name}.out", a, b)
        yield case("aten::_conj_physical.out", a)
        yield case("aten::abs.out", a)
        yield case("aten::sum.IntList_out", a, [0, 2])
        yield case("aten::bmm.out", a, b.mT.contiguous())
