"""cond, map, scan and while_loop, alone and nested, against eager PyTorch."""

import pytest
import torch
from compile_check import check, sample
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from torch.export import Dim

ROWS = Dim("rows", min=2, max=6)


# Each of these wraps a function that keeps its argument's shape in another such function.
def in_cond(inner):
    return lambda x: torch.cond(x.sum() > 0, inner, lambda x: x.cos(), (x,))


def in_map(inner):
    return lambda x: map_rows(inner, x)


def in_scan(inner):
    def step(total, row):
        return total + inner(row), total * 2

    def function(x):
        total, steps = scan(step, torch.zeros_like(x[0]), x)
        return steps + total

    return function


def in_while(inner):
    def function(x):
        count = (x > 0).sum() % 3
        return while_loop(lambda i, y: i > 0, lambda i, y: (i - 1, inner(y)), (count, x))[1]

    return function


def edit(x):
    y = x.sin()
    y[..., 0] += 1
    return y


CONSTRUCTS = [in_cond, in_map, in_scan, in_while]


@pytest.mark.parametrize("outer", CONSTRUCTS)
def test_each_construct_inside_another(outer):
    def function(x):
        return {inner.__name__: outer(inner(edit))(x) for inner in CONSTRUCTS}

    more = [(sample(rows, 3, 2, seed=seed),) for seed, rows in enumerate([2, 6, 3, 5])]
    check(function, sample(4, 3, 2), dynamic_shapes=[{0: ROWS}], more_inputs=more)


def test_several_results_and_captured_values():
    def function(x, w):
        branch = torch.cond(
            x.shape[0] > 3, lambda x: (x + w, x.sum(0)), lambda x: (x * w, w.clone()), (x,)
        )
        mapped = map_rows(lambda rows, w: (rows[0] * w, rows[1].sum()), (x, x + 1), w)
        scanned = scan(
            lambda c, row: ((c[1] + row, c[0].clone()), (c[0] * w, row.sum())), (w * 2, w * 3), x
        )
        swapped = while_loop(
            lambda i, a, b: i < x.shape[0],
            lambda i, a, b: (i + 1, b.clone(), a.clone()),
            (torch.tensor(0), x * 2, x + w),
        )
        return branch, mapped, scanned, swapped

    more = [(sample(rows, 3, seed=rows), sample(3)) for rows in (2, 6, 3)]
    check(function, sample(4, 3), sample(3), dynamic_shapes=[{0: ROWS}, None], more_inputs=more)
