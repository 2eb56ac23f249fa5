"""The operators that view, cut, join, rearrange and pad tensors."""

from collections.abc import Iterator
from typing import Any

import torch
from operator_case import Case, case
from sample_tensors import (
    DTYPES,
    channels_last,
    f16,
    f64,
    i32,
    i64,
    layouts,
    rand,
    u8,
    with_nonfinite,
)

Calls = list[tuple[Any, ...]]
LARGEST = 2**63 - 1


def calls(name: str, sizes: tuple[int, ...], accepted: Calls, refused: Calls) -> Iterator[Case]:
    """Every call on a plain tensor, and the first also on each layout and each size of element."""
    for arguments in accepted:
        yield case(name, rand(*sizes), *arguments)
    for arguments in refused:
        yield case(name, rand(*sizes), *arguments, raises=True)
    typed = [rand(*sizes, dtype=dtype) for dtype in (f16, i64, u8)]
    for tensor in (*layouts(*sizes)[1:], *typed, with_nonfinite(rand(*sizes))):
        yield case(name, tensor, *accepted[0])


def views() -> Iterator[Case]:
    cube = (2, 3, 4)
    yield from calls(
        "aten::permute_copy.out", cube, [([2, 0, 1],), ([-1, -2, 0],)], [([0, 1],), ([0, 1, 1],)]
    )
    yield from calls("aten::transpose_copy.int_out", cube, [(0, 2), (-1, 1), (1, 1)], [(0, 3)])
    yield from calls("aten::t_copy.out", (2, 3), [()], [])
    yield from calls(
        "aten::view_copy.out",
        cube,
        [([4, 6],), ([-1],), ([2, -1, 2, 1],)],
        [([5, -1],), ([-1, -1],), ([25],)],
    )
    yield from calls(
        "aten::expand_copy.out",
        (3, 1),
        [([2, 3, 2],), ([-1, 4],), ([3, 0],)],
        [([2, 2],), ([3],), ([-1, 3, 1],)],
    )
    yield from calls("aten::squeeze_copy.dim_out", (2, 1, 3), [(1,), (-2,), (0,)], [(3,)])
    yield from calls(
        "aten::squeeze_copy.dims_out", (1, 4, 1), [([0, -1],), ([1, 2],), ([],)], [([0, -3],)]
    )
    yield from calls("aten::unsqueeze_copy.out", (2, 3), [(1,), (2,), (-1,), (-3,)], [(3,), (-4,)])
    yield from calls(
        "aten::diagonal_copy.out",
        cube,
        [(1, 1, 2), (), (-1, -1, 0), (2, 2, 1), (9,), (-9,)],
        [(0, 1, -2)],
    )
    yield from calls(
        "aten::unfold_copy.out", (2, 7), [(1, 3, 2), (0, 2, 5), (-1, 0, 3)], [(1, 8, 1), (1, 2, 0)]
    )
    for name, arguments in (
        ("aten::permute_copy.out", ([],)),
        ("aten::transpose_copy.int_out", (0, -1)),
        ("aten::t_copy.out", ()),
        ("aten::view_copy.out", ([1, -1],)),
        ("aten::expand_copy.out", ([2],)),
        ("aten::squeeze_copy.dim_out", (0,)),
        ("aten::unsqueeze_copy.out", (-1,)),
        ("aten::unfold_copy.out", (0, 1, 1)),
        ("aten::flip.out", ([0],)),
        ("aten::roll.out", ([2],)),
        ("aten::repeat.out", ([3],)),
        ("aten::constant_pad_nd.out", ([],)),
    ):
        yield case(name, rand(), *arguments)
    for name, others in (
        ("aten::permute_copy.out", ([1, 0],)),
        ("aten::view_copy.out", ([3, -1],)),
        ("aten::diagonal_copy.out", ()),
        ("aten::slice_copy.Tensor_out", (1, 1)),
        ("aten::select_copy.int_out", (1, 2)),
        ("aten::split_copy.Tensor_out", (2,)),
        ("aten::unbind_copy.int_out", (1,)),
        ("aten::flip.out", ([0, 1],)),
        ("aten::roll.out", ([1], [0])),
        ("aten::repeat.out", ([2, 2],)),
        ("aten::tril.out", ()),
        ("aten::constant_pad_nd.out", ([0, 0, 1, 1], 5)),
    ):
        yield case(name, rand(0, 3), *others)
    yield case("aten::t_copy.out", rand(*cube), raises=True)

    strided = "aten::as_strided_copy.out"
    for window in (([2, 2], [1, 2]), ([3, 2], [0, 5], 6), ([], [], 11), ([0, 2], [9, 9])):
        yield case(strided, rand(3, 4), *window)
    for window in (([2, 2], [1]), ([2], [12]), ([2], [-1], 3), ([1], [1], -1)):
        yield case(strided, rand(3, 4), *window, raises=True)
    for pairs in (rand(2), rand(3, 2, dtype=f64), rand(2, 3, 2).transpose(0, 1)):
        yield case("aten::view_as_real_copy.out", torch.view_as_complex(pairs))


def slices() -> Iterator[Case]:
    bounds: Calls = [
        (1, 1, 5, 2),
        (),
        (-1, -4, LARGEST),
        (1, None, -1, 3),
        (1, 4, 2),
        (0, -9, 9, 7),
    ]
    yield from calls("aten::slice_copy.Tensor_out", (3, 6), bounds, [(2,), (0, 0, 2, 0)])
    yield from calls("aten::select_copy.int_out", (3, 4), [(1, 2), (-2, -3)], [(0, 3), (1, -5)])
    yield from calls(
        "aten::narrow_copy.out",
        (3, 5),
        [(1, 1, 3), (-1, -2, 2), (0, 3, 0)],
        [(1, 3, 3), (1, 0, -1)],
    )
    yield case("aten::select_copy.int_out", rand(), 0, 0, raises=True)
    for arguments in bounds:
        part = torch.ops.aten.slice(rand(3, 6), *arguments)
        yield case("aten::slice_scatter.out", rand(3, 6), part.contiguous(), *arguments)
    yield from calls(
        "aten::slice_scatter.out", (3, 4), [(rand(3, 2, low=0), 1, 1, 3)], [(rand(3, 3), 1, 1, 3)]
    )
    yield from calls(
        "aten::select_scatter.out",
        (3, 4),
        [(rand(3, low=0), 1, -1), (rand(4), 0, 1)],
        [(rand(4), 1, 0), (rand(4), 0, 3)],
    )


def splits_and_joins() -> Iterator[Case]:
    yield from calls("aten::split_copy.Tensor_out", (2, 5), [(2, 1), (1,), (9, -1)], [(0,), (-1,)])
    yield from calls(
        "aten::split_with_sizes_copy.out", (2, 5), [([1, 0, 4], -1), ([2],)], [([1, 2], 1)]
    )
    yield case("aten::split_with_sizes_copy.out", rand(20), [1] * 20)
    yield from calls("aten::unbind_copy.int_out", (2, 3), [(1,), (), (-1,)], [(2,)])
    for name in ("aten::cat.out", "aten::stack.out"):
        for dim in (0, 1, -1, -2):
            yield case(name, layouts(2, 3), dim)
        for dtype in DTYPES:
            yield case(name, [rand(2, dtype=dtype), rand(2, dtype=i32)])
        yield case(name, [rand(1) for _ in range(20)])
        yield case(name, [rand(0), rand(0)])
        yield case(name, [], raises=True)
        yield case(name, [rand(2, 3), rand(2, 4)], raises=True)
        yield case(name, [rand(2, 3), rand(3)], raises=True)
        yield case(name, [rand(2, 3)], 3, raises=True)
    yield case("aten::cat.out", [rand(0, dtype=f64), rand(2, 1), rand(2, 0), rand(2, 3)], 1)
    yield case("aten::cat.out", [rand(), rand()], raises=True)
    yield case("aten::stack.out", [rand(), rand()], -1)
    yield case("aten::stack.out", [rand(2, 3), rand(2, 3)], 2)


def rearrangements() -> Iterator[Case]:
    yield from calls(
        "aten::repeat.out", (2, 3), [([2, 2],), ([2, 1, 3],), ([0, 1],)], [([2],), ([1, -1],)]
    )
    yield from calls("aten::flip.out", (2, 3, 2), [([0, 1],), ([-1],), ([],)], [([1, -2],), ([3],)])
    yield from calls(
        "aten::roll.out",
        (3, 4),
        [([1, -6], [0, 1]), ([5],), ([-13],), ([1, 2], [-1, 1])],
        [([1, 2],), ([1], [2]), ([],)],
    )
    yield from calls("aten::tril.out", (2, 3, 4), [(), (1,), (-1,), (9,), (-9,)], [])
    yield case("aten::tril.out", rand(3, 3, dtype=torch.bool))
    yield case("aten::tril.out", rand(3), raises=True)
    yield from calls("aten::pixel_shuffle.out", (2, 8, 1, 3), [(2,), (1,)], [(3,), (0,)])
    yield from calls("aten::pixel_unshuffle.out", (2, 2, 2, 6), [(2,), (1,)], [(3,), (-2,)])
    yield case("aten::pixel_shuffle.out", rand(9, 2, 2), 3)
    yield case("aten::pixel_shuffle.out", channels_last(rand(1, 8, 2, 3)), 2)
    yield case("aten::pixel_unshuffle.out", rand(1, 6, 3), 3)
    yield case("aten::pixel_unshuffle.out", rand(2, 2), 2, raises=True)
    interleave = "aten::repeat_interleave.Tensor_out"
    for dtype in (i32, i64):
        yield case(interleave, torch.tensor([2, 0, 3, 1], dtype=dtype), output_size=6)
    yield case(interleave, rand(0, dtype=i64), output_size=0)
    yield case(interleave, torch.tensor([2, 1]), output_size=4, raises=True)
    yield case(interleave, torch.tensor([2, -1]), raises=True)


def pads() -> Iterator[Case]:
    yield from calls(
        "aten::constant_pad_nd.out",
        (3, 4),
        [([1, 2, 0, 1], 2.5), ([2, 0],), ([-1, 2, 1, -2], float("-inf")), ([-2, -2],)],
        [([1],), ([1] * 6,), ([-3, -2],)],
    )
    for border in ("reflection", "replication"):
        for rank, sizes in ((1, (2, 4)), (2, (1, 3, 4)), (3, (1, 2, 3, 4))):
            name = f"aten::{border}_pad{rank}d.out"
            growing, cropping = [3, 1, 0, 2, 1, 1][: 2 * rank], [-1, 2, 2, -1, 0, 0][: 2 * rank]
            yield from calls(name, sizes, [(growing,), (cropping,)], [([1] * (2 * rank + 2),)])
            yield case(name, channels_last(rand(2, 2, *sizes[1:])), growing)
            yield case(name, rand(*sizes[1:]), growing, raises=True)
            yield case(name, rand(*sizes), [4, *growing[1:]], raises=border == "reflection")


def cases() -> Iterator[Case]:
    yield from views()
    yield from slices()
    yield from splits_and_joins()
    yield from rearrangements()
    yield from pads()
