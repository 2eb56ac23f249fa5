"""Elementwise operators of two or three terms."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import (
    DTYPES,
    FLOATS,
    INTEGERS,
    NUMBERS,
    bf16,
    channels_last,
    extremes,
    f16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    layouts,
    rand,
    u8,
)
from torch import Tensor

BITS = (*INTEGERS, torch.bool)
MIXED = ((i8, u8), (i32, i64), (torch.bool, i16), (i64, f16), (f16, bf16), (f32, f64), (u8, f32))

# Each entry has an operator's form for two tensors, its form for a scalar, and its dtypes.
FORMS = [
    ("add.out", "add.Scalar_out", DTYPES),
    ("sub.out", "sub.Scalar_out", NUMBERS),
    (None, "rsub.Scalar_out", NUMBERS),
    ("mul.out", "mul.Scalar_out", DTYPES),
    ("div.out", "div.Scalar_out", DTYPES),
    ("pow.Tensor_Tensor_out", None, NUMBERS),
    *((f"{name}.out", None, DTYPES) for name in ("atan2", "minimum", "maximum")),
    *((f"logical_{name}.out", None, DTYPES) for name in ("and", "or", "xor")),
    *((f"{n}.Tensor_out", f"{n}.Scalar_out", DTYPES) for n in ("eq", "ne", "lt", "le", "gt", "ge")),
    *((f"bitwise_{n}.Tensor_out", f"bitwise_{n}.Scalar_out", BITS) for n in ("and", "or", "xor")),
    *(
        (f"bitwise_{side}_shift.Tensor_out", f"bitwise_{side}_shift.Tensor_Scalar_out", INTEGERS)
        for side in ("left", "right")
    ),
]


def tensor_pairs(dtypes: tuple[torch.dtype, ...]) -> Iterator[tuple[Tensor, Tensor]]:
    for dtype in dtypes:
        yield extremes(dtype)[:, None], extremes(dtype)
        yield rand(2, 1, 3, dtype=dtype), rand(2, 1, dtype=dtype)
    for a, b in MIXED:
        if a in dtypes and b in dtypes:
            yield rand(4, dtype=a), rand(4, dtype=b)
            yield rand(4, dtype=a), rand(dtype=b)
    usual = dtypes[0]
    yield rand(dtype=usual), rand(dtype=usual)
    yield rand(0, 1, dtype=usual), rand(3, dtype=usual)
    yield channels_last(rand(1, 3, 2, 2, dtype=usual)), rand(3, 1, 1, dtype=usual)
    for x in layouts(2, 9, dtype=usual):
        yield x, rand(2, 9, dtype=usual)


def scalar_pairs(dtypes: tuple[torch.dtype, ...]) -> Iterator[tuple[Tensor, float]]:
    for dtype in dtypes:
        for scalar in (2, -1, 0.5) if f32 in dtypes else (2, -1, 9):
            yield extremes(dtype), scalar
    yield rand(dtype=dtypes[0]), 3
    yield rand(3, 0, dtype=dtypes[0]), 3


def total_operators() -> Iterator[Case]:
    for tensor_form, scalar_form, dtypes in FORMS:
        if tensor_form:
            operator = f"aten::{tensor_form}"
            yield from (case(operator, a, b) for a, b in tensor_pairs(dtypes))
            yield case(operator, rand(2, dtype=i32), rand(3, dtype=i32), raises=True)
            if f32 not in dtypes:
                yield case(operator, rand(2), rand(2), raises=True)
        if scalar_form:
            yield from (case(f"aten::{scalar_form}", a, b) for a, b in scalar_pairs(dtypes))


def scalars() -> Iterator[Case]:
    for name in ("add.out", "sub.out", "add.Scalar_out", "sub.Scalar_out", "rsub.Scalar_out"):
        for dtype, alpha in ((f32, 0.3), (f64, -2), (i8, 100), (i64, -3), (i32, 0.5)):
            other = 3 if "Scalar" in name else rand(5, dtype=dtype)
            x = rand(5, dtype=dtype)
            yield case(f"aten::{name}", x, other, alpha=alpha, raises=dtype == i32)
    mask = extremes(torch.bool)
    yield case("aten::sub.out", mask, mask, raises=True)
    yield case("aten::sub.out", rand(2), mask, raises=True)
    yield case("aten::mul.Scalar_out", mask, True)
    for dtype in FLOATS:
        yield case("aten::eq.Scalar_out", torch.tensor([0.1, 0.2], dtype=dtype), 0.1)
        yield case("aten::mul.Scalar_out", rand(4, dtype=dtype, low=0, high=0.1), 1e5)
        yield case("aten::div.Scalar_out", rand(4, dtype=dtype) * 1000, 1e5)
    yield case("aten::eq.Tensor_out", torch.tensor([2**24 + 1]), torch.tensor([2.0**24]))
    yield case("aten::gt.Scalar_out", torch.tensor([2**60, 2**60 + 1]), 2**60)


def divisions() -> Iterator[Case]:
    forms: list[tuple[str, str | None, dict[str, Any]]] = [
        ("floor_divide.out", None, {}),
        ("fmod.Tensor_out", "fmod.Scalar_out", {}),
        ("remainder.Tensor_out", "remainder.Scalar_out", {}),
        ("div.out_mode", "div.Scalar_mode_out", {"rounding_mode": "floor"}),
        ("div.out_mode", "div.Scalar_mode_out", {"rounding_mode": "trunc"}),
    ]
    for tensor_form, scalar_form, mode in forms:
        operator = f"aten::{tensor_form}"
        for a, b in tensor_pairs(NUMBERS):
            if not torch.result_type(a, b).is_floating_point:
                # The least integer over -1 traps in PyTorch.
                b = b.masked_fill((b == 0) | (b == -1), 3)
            yield case(operator, a, b, **mode)
        yield case(operator, torch.tensor([1.0, -1.0, 0.7]), torch.tensor([0.1] * 3), **mode)
        yield case(operator, rand(3, dtype=i64), torch.tensor(-1), **mode)
        yield case(operator, rand(2, dtype=i32), torch.tensor([1, 0]), raises=True, **mode)
        if scalar_form:
            for dtype, scalar in itertools.product(NUMBERS, (3, -2, 0.75)):
                yield case(f"aten::{scalar_form}", extremes(dtype)[2:], scalar, **mode)
            yield case(f"aten::{scalar_form}", rand(2, dtype=i8), 0, raises=True, **mode)
    for operator, other in (("aten::div.out_mode", rand(3)), ("aten::div.Scalar_mode_out", 2)):
        yield case(operator, rand(3, dtype=i32), other, rounding_mode=None)
        yield case(operator, rand(3), other, rounding_mode="up", raises=True)


def powers() -> Iterator[Case]:
    for dtype, scalar in itertools.product(NUMBERS, (0, 2, 3, 0.5, -0.5, -1, 1.7)):
        refused = scalar == -1 and dtype in INTEGERS
        yield case("aten::pow.Tensor_Scalar_out", extremes(dtype), scalar, raises=refused)
        yield case("aten::pow.Scalar_out", scalar, rand(4, dtype=dtype))
    yield from (case("aten::pow.Tensor_Scalar_out", x, 2) for x in layouts(3, 7))


def choices() -> Iterator[Case]:
    for dtype in NUMBERS:
        x = extremes(dtype)
        for low, high in ((0, 2), (None, 1), (0.5, None), (3, 1), (math.nan, 1)):
            yield case("aten::clamp.out", x, low, high)
        yield case("aten::clamp.Tensor_out", x[:, None], x, rand(dtype=dtype))
        yield case("aten::clamp.Tensor_out", x, None, rand(2, 1))
        yield case("aten::clamp.Tensor_out", x, rand(1, dtype=i16))
    yield case("aten::clamp.out", rand(2), raises=True)
    for operator, dtype in itertools.product(("aten::clamp.out", "aten::hardtanh.out"), (i8, u8)):
        yield case(operator, extremes(dtype), -1, 1000)
        yield case(operator, extremes(dtype), -1000, 1)
        yield case(operator, extremes(dtype), 1000, 2000, raises=True)
        yield case(operator, extremes(dtype), -2000, -1000, raises=True)
    yield case("aten::clamp.Tensor_out", rand(2), raises=True)
    yield from (case("aten::clamp.out", x, -1, 1.5) for x in (rand(), rand(0), *layouts(3, 7)))
    for a, b in tensor_pairs(DTYPES):
        sizes = torch.broadcast_shapes(a.shape, b.shape)
        yield case("aten::where.self_out", rand(*sizes[1:], dtype=torch.bool), a, b)
    yield case("aten::where.self_out", rand(2, 3, dtype=torch.bool), rand(), rand(dtype=f64))
    yield case("aten::where.self_out", rand(2), rand(2), rand(2), raises=True)
    fill = "aten::masked_fill.Scalar_out"
    for dtype, value in itertools.product(DTYPES, (0.5, -1, True)):
        yield case(fill, rand(2, 3, dtype=dtype), rand(3, dtype=torch.bool), value)
    for x in (rand(), rand(0, 1, 1), *layouts(3, 7)):
        yield case(fill, x, rand(3, 7, dtype=torch.bool), -math.inf)
    yield case(fill, rand(2), rand(2), 0, raises=True)
    yield case(fill, rand(2, dtype=i8), rand(2, dtype=torch.bool), 300, raises=True)


def cases() -> Iterator[Case]:
    for group in (total_operators, scalars, divisions, powers, choices):
        yield from group()
