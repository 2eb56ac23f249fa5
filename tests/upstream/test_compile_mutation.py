"""In-place operators, state, and grad-mode and autocast blocks, against eager PyTorch."""

import pytest
import torch
import torch.nn.functional as F
from compile_check import check, sample, saved
from harness import refusal
from torch.export import Dim


def each_on_a_copy(edits):
    """A function that applies each edit to its own copy of the input."""

    def apply(x):
        copies = {name: x * 2 for name in edits}
        for name, edit in edits.items():
            edit(copies[name])
        return copies

    return apply


def test_in_place_operators():
    edits = {
        "arithmetic": lambda y: y.add_(1).mul_(y).sub_(y[0].clone(), alpha=2).div_(3).pow_(2),
        "floor_divide": lambda y: y.floor_divide_(torch.full((6,), 0.7)),
        "activations": lambda y: F.hardtanh(F.silu(y, inplace=True), inplace=True).relu_(),
        "clamp": lambda y: y.clamp_(-1, 1).clamp_min_(-0.5),
        "copy": lambda y: y.copy_(torch.arange(6)),
        "fill": lambda y: y.fill_(y.sum()),
        "fill_diagonal": lambda y: y.fill_diagonal_(8),
        "zero": lambda y: y.zero_(),
        "masked_fill": lambda y: y.masked_fill_(y > 0, 7),
        "mask": lambda y: y.__setitem__(y > 0, 3.0),
        "comparison": lambda y: y.lt_(0),
        "wider": lambda y: y.add_(y.double()),
        "dropout": lambda y: F.dropout(y, training=False, inplace=True).neg_(),
        "shape": lambda y: y.t_().unsqueeze_(0).transpose_(0, 1).squeeze_(1).abs_(),
        "out": lambda y: torch.add(y.sin(), y.cos(), out=y),
    }

    def function(x):
        mask = x > 0
        mask &= x < 1
        mask |= x < -1
        return each_on_a_copy(edits)(x), mask

    check(function, sample(4, 6))


VIEW_EDITS = {
    "slices": lambda y: y[1:, ::2].add_(1),
    "select": lambda y: y[-1, 2].fill_(5),
    "assignment": lambda y: y.__setitem__((slice(None), 0), y[:, 1] * 3),
    "chain": lambda y: y.permute(2, 0, 1)[1].t().unsqueeze(0)[..., 1:].mul_(3),
    "flat": lambda y: y.view(-1)[3:9].zero_(),
    "reshape_view": lambda y: y.flatten(1).unflatten(1, (2, 6))[:, 0].neg_(),
    "reshape_copy": lambda y: y.transpose(1, 2).reshape(-1).zero_(),
    "contiguous_view": lambda y: y.contiguous().to(torch.float32).detach().add_(1),
    "contiguous_copy": lambda y: y.mT.contiguous().add_(1),
    "cast_copy": lambda y: y.double().add_(1),
    "narrow": lambda y: y.narrow(2, -2, 2).add_(1).narrow(0, 1, y.shape[0] - 2).mul_(2),
    "movedim": lambda y: y.movedim(0, 2)[0].add_(1),
    "diagonal": lambda y: y.diagonal(1, 1, 2).add_(9),
    "expand": lambda y: y.expand(1, -1, -1, -1).add_(1),
    "pieces": lambda y: [piece.mul_(i) for i, piece in enumerate(y.chunk(2, -1))],
    "unbind": lambda y: y.unbind(1)[2].add_(y.unbind(1)[0]),
    "split": lambda y: y.split([y.shape[0] - 2, 2])[1].add_(4),
}


@pytest.mark.parametrize("dynamic", [False, True])
def test_writes_through_views(dynamic):
    def function(x):
        y = x + 1
        row, column = y[0], y[:, 1]
        before = column.clone()
        row.add_(10)
        column.mul_(2)
        return each_on_a_copy(VIEW_EDITS)(x), before, row, column, y

    shapes = [{0: Dim("rows", min=4, max=8)}] if dynamic else None
    more = [(sample(7 if dynamic else 5, 3, 4, seed=1),)]
    check(function, sample(5, 3, 4), dynamic_shapes=shapes, more_inputs=more)


class Caches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        for seed, name in enumerate(["sliced", "copied", "put", "rolled"]):
            self.register_buffer(name, sample(2, 8, 3, seed=seed))
        self.register_buffer("calls", torch.tensor(5), persistent=False)

    def forward(self, x, positions):
        start = positions[0].item()
        torch._check(start >= 0)
        torch._check(start <= 6)
        self.sliced[:, start : start + 2] = x
        self.copied.index_copy_(1, positions, x)
        self.put[:, positions] = x
        oldest = self.rolled[:, :2].clone()
        self.rolled.copy_(torch.cat([self.rolled[:, 2:], x], 1))
        self.calls += 1
        return self.sliced * self.calls, self.copied, self.put + 1, oldest, self.rolled[0]


@pytest.mark.parametrize("decomposed", [False, True])
def test_caches_keep_their_state(decomposed):
    calls = [(sample(2, 2, 3, seed=at), torch.tensor([at, at + 1])) for at in (0, 2, 6, 1)]
    check(Caches(), *calls[0], more_inputs=calls[1:], decomposed=decomposed)


class Swap(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("a", sample(3, seed=1))
        self.register_buffer("b", sample(3, seed=2))
        self.scale = torch.nn.Parameter(sample(3, seed=3))

    def forward(self, x):
        old = self.a.clone()
        self.a.copy_(self.b)
        self.b.copy_(old)
        with torch.no_grad():
            self.scale.mul_(1.5)
        return old, self.a * x + self.scale


@pytest.mark.parametrize("flags", [(), ("-O0",)])
def test_state_is_read_before_it_is_overwritten(flags):
    check(Swap(), sample(3), more_inputs=[(sample(3),)] * 3, flags=flags)


def test_changed_inputs():
    def function(x, y):
        before = x.clone()
        x[0].add_(y)
        y.mul_(2)
        return before, x + y

    check(function, sample(2, 3), sample(3), more_inputs=[(sample(2, 3, seed=1), sample(3))])


class CountsBranches(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("taken", torch.ones(2))

    def forward(self, x):
        def positive(x):
            self.taken[0].add_(1)
            y = x + 1
            y[0] = 7
            return y

        with torch.no_grad():
            y = torch.cond(x.sum() > 0, positive, lambda x: x * 2, (x,))
        return y * self.taken


def test_a_branch_changes_state():
    ones = torch.ones(2)
    check(CountsBranches(), ones, more_inputs=[(-ones,), (ones,)])


def test_grad_mode_and_autocast_blocks():
    def function(x):
        with torch.no_grad():
            y = x * 2
            with torch.autocast("cpu", dtype=torch.bfloat16):
                # Whole numbers, so that the order of a sum cannot change its rounding.
                narrow = y.round() @ (x * 1000).round()[:, :1]
                product = narrow.prod(1)
                with torch.autocast("cpu", enabled=False):
                    wide = y @ x
            y.add_(1)
        return narrow.float(), product, wide, y

    check(function, sample(4, 4))


def test_writes_through_rearranged_views():
    def written(x):
        bases = [x * 2 for _ in range(7)]
        torch.einsum("ii->i", bases[0]).zero_()
        torch.einsum("...j->j...", bases[1])[0].add_(1)
        torch.einsum("ij->i", bases[2]).zero_()  # A sum, and so no view.
        torch.meshgrid(bases[3][0], bases[3][1, :1], indexing="ij")[0].zero_()
        torch.broadcast_tensors(bases[4], x[0])[0].neg_()
        bases[5].unfold(1, 2, 2)[..., 0].fill_(7)
        grid, _ = torch.meshgrid(bases[6][0], x[1], indexing="ij")
        bases[6].mul_(3)
        return bases, grid + 0

    check(written, sample(4, 4))


class AliasedBuffers(torch.nn.Module):
    def __init__(self, registers_base):
        super().__init__()
        storage = sample(3, 4)
        if registers_base:
            self.register_buffer("kv", storage)
        self.register_buffer("rows", storage[:2])
        self.register_buffer("column", storage[:, 1])
        self.register_buffer("same_rows", self.rows)

    def forward(self, x):
        self.rows.add_(x)
        self.column.mul_(2)
        return [buffer.sum(0) for _, buffer in self.named_buffers(remove_duplicate=False)]


@pytest.mark.parametrize("registers_base", [True, False])
def test_buffers_that_share_storage(registers_base):
    check(AliasedBuffers(registers_base), sample(4), more_inputs=[(sample(4, seed=1),)] * 2)


class OverlappingParameters(torch.nn.Module):
    def __init__(self):
        super().__init__()
        storage = sample(3, 4)
        self.whole = torch.nn.Parameter(storage, requires_grad=False)
        self.row = torch.nn.Parameter(storage[1], requires_grad=False)

    def forward(self, x):
        self.row.add_(x)
        return self.whole.sum(0)


def test_a_write_to_parameters_that_share_storage_is_refused(tmp_path):
    source = saved(tmp_path, OverlappingParameters(), sample(4))
    assert "share their storage" in refusal("compile", source, "-o", tmp_path / "m.pte")
