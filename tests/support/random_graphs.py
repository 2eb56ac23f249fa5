"""Random models with views, writes, state and two dynamic sizes."""

import itertools
import random

import torch
from torch import nn
from torch.nn import functional

ROWS, COLUMNS = (2, 9), (3, 7)  # The ranges of the two sizes.
_MOST_ELEMENTS = 5000


def _written(view, value):
    view.mul_(0.5).add_(value)
    return view


# Each takes the model, two matrices, the two sizes and a small positive number. It gives a matrix.
STEPS = (
    lambda m, a, b, r, c, k: a.sin() + b.mean(),
    lambda m, a, b, r, c, k: a * b.sum(0).amax().tanh() + r,
    lambda m, a, b, r, c, k: a.t(),
    lambda m, a, b, r, c, k: a[k - 1 :, ::k],
    lambda m, a, b, r, c, k: a[r // 2 :],
    lambda m, a, b, r, c, k: a[:, -(c - 1) :],
    lambda m, a, b, r, c, k: a.flatten()[c:].unsqueeze(0),
    lambda m, a, b, r, c, k: a.reshape(1, -1),
    lambda m, a, b, r, c, k: a.repeat(k, 1).view(-1, a.shape[1] * k),
    lambda m, a, b, r, c, k: torch.cat([a, a.new_ones(12 - r, a.shape[1])]),
    lambda m, a, b, r, c, k: torch.cat([a.flatten(), b.flatten()]).unsqueeze(1),
    lambda m, a, b, r, c, k: functional.pad(a, (0, 5 - a.shape[1] % 4)),
    lambda m, a, b, r, c, k: functional.pad(a, (9 - c, 0, 1, r % 3), value=2.0),
    lambda m, a, b, r, c, k: functional.pad(a[None], (1, 1), mode="circular")[0],
    lambda m, a, b, r, c, k: (a @ a.t()).tanh(),
    lambda m, a, b, r, c, k: torch.outer(a.sum(1), b.mean(0)).cos(),
    lambda m, a, b, r, c, k: a.softmax(0).cumsum(1),
    lambda m, a, b, r, c, k: a.triu(1).flip(0).roll(k, 1),
    lambda m, a, b, r, c, k: torch.arange(20 - 2 * r)[:, None] * a[:1] / 8,
    lambda m, a, b, r, c, k: torch.einsum("ij->ji", a),
    lambda m, a, b, r, c, k: functional.conv1d(a[:, None], m.kernel, stride=k, padding=2)[:, 0],
    lambda m, a, b, r, c, k: functional.conv_transpose1d(a[:, None], m.kernel, stride=k)[:, 0],
    lambda m, a, b, r, c, k: functional.max_pool2d(a[None], 2, k, 1, ceil_mode=True)[0],
    lambda m, a, b, r, c, k: functional.avg_pool1d(a, 3, 2, 1),
    lambda m, a, b, r, c, k: functional.interpolate(a[None], scale_factor=0.7 + k / 2)[0],
    lambda m, a, b, r, c, k: functional.interpolate(a[None], size=11 - c, mode="linear")[0],
    lambda m, a, b, r, c, k: a.sort(1).values,
    lambda m, a, b, r, c, k: a.index_select(0, torch.arange(10 - r) % 1),
    lambda m, a, b, r, c, k: _written(a[:, :1], b.amax().clone()),
    lambda m, a, b, r, c, k: _written(a.t()[-1:], k),
    lambda m, a, b, r, c, k: _written(a.diagonal(), 1.0).unsqueeze(0),
    lambda m, a, b, r, c, k: _written(m.cache[:r, :c], a.mean()),
    lambda m, a, b, r, c, k: _written(m.last_rows[k % 2], a.amin().clone()).unsqueeze(0),
    lambda m, a, b, r, c, k: m.cache[r:] + 1,
)


class RandomGraph(nn.Module):
    def __init__(self, steps):
        super().__init__()
        self.steps = steps
        self.kernel = nn.Parameter(torch.tensor([[[0.5, -1.0, 0.25]]]), requires_grad=False)
        self.register_buffer("cache", torch.linspace(-1, 1, 96).view(12, 8))
        self.register_buffer("last_rows", self.cache[10:])

    def forward(self, x, y):
        values = [x * 1, y.unsqueeze(0) * 1]
        for step, a, b, k in self.steps:
            values.append(STEPS[step](self, values[a], values[b], x.shape[0], x.shape[1], k))
        return [value * 1 for value in values[-4:]], values[0].sum(), self.cache.sum(1)


def inputs_of(rows, columns):
    generator = torch.Generator().manual_seed(100 * rows + columns)
    return torch.randn(rows, columns, generator=generator), torch.randn(
        columns, generator=generator
    )


def corners():
    return list(itertools.product(ROWS, COLUMNS))


def _runs_everywhere(steps):
    try:
        results = [RandomGraph(steps)(*inputs_of(*sizes))[0][-1] for sizes in corners()]
    except (RuntimeError, IndexError):
        return False
    return all(0 < result.numel() <= _MOST_ELEMENTS for result in results)


def random_steps(seed, count=8):
    draw, steps = random.Random(seed), []
    while len(steps) < count:
        operands = (draw.randrange(max(0, len(steps) - 2), len(steps) + 2) for _ in range(2))
        step = (draw.randrange(len(STEPS)), *operands, draw.randint(1, 3))
        if _runs_everywhere([*steps, step]):
            steps.append(step)
    return steps
