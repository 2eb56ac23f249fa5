"""Small models for the end-to-end tests: the fixtures' own, and the kinds that they lack."""

import sys

import torch
from harness import ROOT
from torch import nn
from torch._higher_order_ops import while_loop

sys.path.append(str(ROOT / "tools" / "fixtures"))
import models as fixture_models

__all__ = ["fixture_models"]


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def chain(x, y):
    """Each result dies with the next, so a planner can reuse its place."""
    for _ in range(4):
        x = x * y + y
    return x


def cond_on(flag, x):
    return torch.cond(flag, lambda x: x.sin(), lambda x: x.cos(), (x,))


def counted_loop(x, step):
    count = (x > 0).sum()
    return while_loop(lambda i, y: i > 0, lambda i, y: (i - 1, step(y)), (count, x))[1]


def while_in_cond(x):
    return torch.cond(x.sum() > 0, lambda x: counted_loop(x, torch.sin), lambda x: x * 2, (x,))


def cond_in_while(x):
    return counted_loop(x, lambda y: cond_on(y.sum() > 0, y) - 0.5)


class KvCache(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(4, 12)
        self.register_buffer("keys", torch.zeros(6, 4))
        self.register_buffer("values", torch.zeros(6, 4))

    def forward(self, x, positions):
        query, key, value = self.qkv(x).chunk(3, dim=-1)
        self.keys.index_copy_(0, positions[:1], key)
        self.values.index_copy_(0, positions[1:], value)
        return (query @ self.keys.T).softmax(-1) @ self.values


class Translator(nn.Module):
    """It has no `forward`."""

    def __init__(self):
        super().__init__()
        self.transformer = nn.Transformer(16, 2, 2, 1, 32, batch_first=True)

    def encode(self, source):
        return self.transformer.encoder(source)
