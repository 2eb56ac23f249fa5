"""Everyday tensor methods compile, as exported and decomposed, and at static and dynamic sizes."""

import math

import pytest
import torch
from compile_check import check
from harness import refusal
from torch.nn.functional import one_hot

# Each family takes x and y: f32[2, n, 4], and i: i64[2, n, 4], whose elements lie in [0, 4).


def views(x, y, i):
    n = x.shape[1]
    return {
        "view": x.view(-1, 4),
        "reshape": x.transpose(0, 1).reshape(n, -1),
        "view_as": x.flatten().view_as(y) + x.ravel().reshape_as(y),
        "unflatten": x.unflatten(2, (2, -1)).flatten(1, 2),
        "squeeze": x[:1, :, None].squeeze() + x[:1].squeeze(0) + x[:1].squeeze((0, 2)),
        "permute": x.permute(2, 0, -2).contiguous(),
        "transposes": x[0].t() + x[1].T + x.mT,
        "movedim": x.movedim(0, -1).swapaxes(0, 1).movedim((0, 1), (2, 0)),
        "expand": x[:, :1].expand(3, -1, n, 4) + x[0].expand_as(y) + x[0, 0].broadcast_to(n, 4),
        "broadcast": torch.broadcast_tensors(x[:, :, :1], y[0]),
        "slice": x[:, 1:, ::2],
        "from the end": x[-1, -2:, :-1],
        "narrow": x.narrow(2, -3, 2).narrow(1, 1, n - 1),
        "diagonal": x.diagonal(1, 0, 2),
        "unfold": x.unfold(-1, 2, 2),
        "as_strided": x.as_strided((2, 3), (1, 2), 1),
        "copies": x.detach().clone() + torch.tensor([1.0, 2, 3, 4]),
        "casts": (x.to(torch.int32), i.type_as(x), i.bool(), x.to("cpu", torch.float64), x.to(i)),
        "meshgrid": torch.meshgrid(x[0, :, 0], y[0, 0], indexing="xy"),
    }


def pieces(x, y, i):
    n = x.shape[1]
    return {
        "split": x.split(3, -1) + x.split([1, n - 1], 1),
        "chunk": x.chunk(3, 2) + x.unsafe_chunk(2),
        "tensor_split": x.tensor_split(3, 2) + x.tensor_split([1, 3], -1),
        "unbind": x.unbind(-1),
        "cat": torch.cat([torch.empty(0), x, i, y[:, :0]], -2),
        "stack": torch.stack([x, y], -1),
        "stacks": (torch.hstack([x, y]), torch.vstack([x[0, 0], y[0]]), torch.dstack([x[0], y[0]])),
        "repeat": (x.repeat(2, 1, 2, 1), x.tile(2), x[0, 0].repeat(n)),
        "repeat_interleave": (x.repeat_interleave(2, 1), x.repeat_interleave(3)),
        "by tensor": x.repeat_interleave(torch.tensor([2, 1]), 0, output_size=3),
        "roll": (x.roll(3), x.roll((1, -1), (1, -1))),
        "flip": (x.flip(0, -1), x.rot90(1, (1, 2)), x.rot90(2), x.rot90(-1)),
        "triangles": (x.tril(), x.triu(1), i.bool().triu(-1), i.bool().tril(1)),
        "diag": (x[0, 0].diag(1), x[0, :2].diag(), torch.diag_embed(x, -1, 0, 2)),
        "diagonal_scatter": x.diagonal_scatter(y[0, :, :2], 1, 0, 2),
    }


def factories(x, y, i):
    n = x.shape[1]
    return {
        "filled": (torch.zeros(n, 2), torch.ones(n, dtype=torch.bool), torch.full((2, n), 7)),
        "with a size": torch.full((2,), n),
        "like": (torch.zeros_like(i), torch.ones_like(x), torch.full_like(x, -math.inf)),
        "new": (x.new_zeros(n), i.new_ones(2, n), x.new_full((n,), 2, dtype=torch.int32)),
        "arange": (torch.arange(n), torch.arange(2, n + 3), torch.arange(0, 1, 0.3)),
        "backwards": torch.arange(n, 0, -1, dtype=torch.float32),
        "linspace": (torch.linspace(-1, n, 5), torch.linspace(3, 4, 1), torch.logspace(0, 1, 3)),
        "eye": (torch.eye(n), torch.eye(2, 3, dtype=torch.int64)),
        "scalar": torch.scalar_tensor(3) + torch.fill(x, 2),
        "random": (torch.rand_like(x) < 1, torch.randn(n).isfinite(), torch.randint(3, 4, (n,))),
    }


def indexing(x, y, i):
    pair = torch.tensor([3, 0])
    written = x.clone()
    written[x > 0] = 2
    written[:, :, pair] = y[:, :, :2]
    return {
        "index": (x[0, 0][i], x[:, :, pair - 4], x[pair % 2, :, pair], x[..., pair.int()]),
        "setitem": written,
        "index_put": x.index_put((pair * 0,), y, accumulate=True),
        "index_copy": x.index_copy(2, pair, y[..., :2]),
        "index_add": x.index_add(-1, pair, y[..., :2], alpha=2),
        "index_fill": x.index_fill(2, pair, -1),
        "index_select": x.index_select(-1, pair.int()),
        "gather": (x.gather(-1, i), x.take(i[:, 0]), x[:, 0].take_along_dim(i[:1, 0], 1)),
        "scatter": (x.scatter(2, i[..., :1], y), x.scatter(-1, i, 5), x.scatter_add(2, i, y)),
        "scatter_reduce": [
            x.scatter_reduce(2, i[:1], y, how, include_self=own)
            for how, own in [("sum", False), ("mean", True), ("amax", False), ("prod", True)]
        ],
        "masked_fill": (x.masked_fill(i[0] > 1, -math.inf), x.masked_fill(i > 1, y.sum())),
        "where": (torch.where(x > 0, i, y), torch.where(x > 0, 1, 0.5), torch.where(x > 0, i, 7)),
        "one_hot": one_hot(i, 5),
        "searchsorted": torch.searchsorted(torch.arange(3.0), x, right=True),
    }


def masks(x, y, i):
    return {
        "nonzero": i.nonzero(),
        "where": torch.where(x > 0),
        "index": (x[x > 0], x[:, y[0, :, 0] > 0]),
        "index_put": x.index_put((x > 0,), y[x > 0]),
    }


def arithmetic(x, y, i):
    n = x.shape[1]
    signed, positive = i * 3 - 5, x.abs() + 0.5
    odd = torch.where(i == 0, math.nan, x / (i - 1))
    return {
        "add": (x + i, torch.add(x, y, alpha=2), i + 0.5, i.int() + 1, (i > 1) + (x > 0)),
        "sub": (1 - x, 2.5 - i, x - y[0], torch.rsub(x, y, alpha=3)),
        "mul": (x * i, i.int() * i.sum(), (i > 1) * 2.0, (i > 1) * (x > 0), x.half() * 0.1),
        "sizes": (x * n, i + n, i / n, i * (n / 2), i < n, x / math.sqrt(4)),
        "div": (i / 2, 2 / positive, signed.div(2, rounding_mode="trunc"), signed // 2, x // 0.3),
        "remainder": (signed % 3, signed % -(i + 1), x % 0.7, signed.fmod(3)),
        "pow": (x**2, i**2, i**0.5, 2**x, 2**i, positive**y, x.square()),
        "compare": (x > i, i == 2, i <= 1.5, i.int() != i, (i > 1) == (x > 0), x >= y[0]),
        "bits": ((i > 1) & (x > 0), ~(i > 1) | (x > 0), i ^ 1, i << 2, i >> 1, ~i),
        "clamp": (x.clamp(-0.5, 0.5), i.clamp(max=1.5), x.clamp_min(0), x.clip(y, y + 1)),
        "extremes": (torch.max(x, y), torch.min(x, i), odd.fmax(y)),
        "blends": (x.lerp(y, 0.3), x.addcmul(x, y, value=2), x.addcdiv(y, positive)),
        "logarithms": (x.exp2(), x.logaddexp(y), x.logaddexp2(y), torch.xlogy(i, positive)),
        "odd": (odd.nan_to_num(), odd.isfinite(), odd.isclose(odd), odd.isneginf(), i.isfinite()),
        "parts": (x.frac(), x.sgn(), x.copysign(y), x.round(decimals=1), x.signbit()),
        "others": (x.erfc(), x.sinc(), x.hypot(y), x.atan2(i), x.deg2rad(), i.sin(), i.rsqrt()),
        "isin": torch.isin(i, torch.tensor([1, 3])),
    }


def reductions(x, y, i):
    return {
        "sum": (x.sum(), x.sum((0, -1), True), (x > 0).sum(1), i.int().sum(), x.sum().sum()),
        "mean": (x.mean(), x.mean(1), i.mean(-1, dtype=torch.float32)),
        "prod": (x.prod(), x.prod(1, True), i.int().prod(-1)),
        "var": (x.var(), x.var(1, False), x.std((0, 2), correction=0, keepdim=True), x.std()),
        "with mean": (*torch.var_mean(x, 1), *torch.std_mean(x)),
        "norm": [x.norm(p, -1) for p in (0, 1, 2, 3, math.inf)] + [x.norm()],
        "matrix norm": [torch.linalg.norm(x[:, 0], p) for p in (None, "fro", 1, -math.inf)],
        "truth": (i.all(), i.all(1), (x > 1).any(), i.any((0, 2), True), i.count_nonzero(1)),
        "extremes": (x.max(), i.min(), *x.max(1), *i.min(-1, True), *x.aminmax(dim=1), x.amax()),
        "of booleans": (*(i > 1).max(1), (i > 1).max()),
        "arg": (x.argmax(), i.argmin(1), x.argmax(-1, True)),
        "logsumexp": (x.logsumexp(1), x.masked_fill(i >= 0, -math.inf).logsumexp((0, 2), True)),
        "running": (x.cumsum(1), (x > 0).cumsum(-1), x.cumprod(1), x.logcumsumexp(1), *i.cummax(1)),
        "diff": (x.diff(dim=1), x.diff(2, prepend=y)),
        "sort": (*x.sort(1), *i.sort(dim=1, descending=True, stable=True), i.argsort(stable=True)),
        "ranks": (*x.topk(2), *x.kthvalue(2), *x.median(-1)),
        "cdist": (torch.cdist(x, y), torch.cdist(x, y, 1)),
    }


def products(x, y, i):
    vector, matrix = y[0, 0], y[0].T
    equations = ["bik,bjk->bij", "bik,cjk", "...k,...k->...", "b i k, b j l -> lib", "abc,abc->"]
    return {
        "matmul": (x @ matrix, x @ y.mT, x[:, None] @ y.mT, x[0] @ y.mT, i @ i.mT),
        "vectors": (
            x @ vector,
            vector @ y.mT,
            vector @ vector,
            x[0].mv(vector),
            vector.dot(vector),
        ),
        "outer": (x[0, :, 0].outer(vector), x[:, 0].inner(y[:, 1]), x[:, 1].kron(y[:, 0])),
        "added": (x.baddbmm(x @ y.mT, y, beta=0.5, alpha=2), vector.addmv(matrix, x[0, :, 0])),
        "tensordot": torch.tensordot(x, y, ([0, 2], [0, -1])),
        "einsum": [torch.einsum(equation, x, y) for equation in equations],
        "three": torch.einsum("bik,kj,bjl->bil", x, matrix, y),
        "diagonal": torch.einsum("bii->bi", x @ y.mT),
        "broadcast": torch.einsum("...ik,...jk->...ij", x[:, None], y[:, :1]),
        "cross": torch.linalg.cross(x[..., :3], y[..., 1:]),
    }


def edges(x, y, i):
    """Where the stock kernels part from PyTorch's."""
    one, large, holed = x.sum(), i + 2**40, torch.where(i > 0, x, math.nan)
    return {
        "no dimensions": (one.cumsum(0), one.argmax(), one.any(), one.sort()[0], *one.max(0)),
        "no elements": (x[:, :0].sum(1), x[..., :0] @ y[..., :0].mT, x[0, :, :0] @ y[0, :0]),
        "large": (large * 3 + 1, large // 7, large % 7, large.sum(), large.clamp(max=2**40 + 1)),
        "bytes": (i.byte() - 1, i.byte() * 100, i.byte() / 255, i.short() * i.byte()),
        "nan": (holed.sign(), holed.sort(2)[0], holed.amax(1), holed.maximum(y)),
    }


def rarities(x, y, i):
    a, b = x[:, 0], y[0, 0]
    return {
        "splits": (*x.hsplit([1]), *x.vsplit(2), *x.dsplit(2)),
        "layouts": (torch.block_diag(a, b), torch.cartesian_prod(b, a[0]), b.diagflat()),
        "triangles": (torch.tril_indices(3, 3), torch.triu_indices(3, 4, 1)),
        "shifted triangles": [
            indices(3, 4, offset)
            for indices in (torch.tril_indices, torch.triu_indices)
            for offset in (-2, 0, 1, 3)
        ],
        "scalar scatter": b[0].scatter_reduce(0, i[0, 0, 0] * 0, b[1], "amax"),
        "windows": (torch.hann_window(8), torch.hamming_window(8, periodic=False)),
        "chains": (torch.linalg.multi_dot([a, a.T, a]), (a @ a.T).matrix_power(3)),
        "powers": (x.float_power(2), x.ldexp(i)),
        "totals": (x.renorm(2, 0, 1.0), torch.trapezoid(x), x.histc(4, -1, 1)),
    }


FAMILIES = [views, pieces, factories, indexing, masks, arithmetic, reductions, products]


def inputs(n):
    torch.manual_seed(n)
    return torch.randn(2, n, 4), torch.randn(2, n, 4), torch.randint(4, (2, n, 4))


@pytest.mark.parametrize("family", [*FAMILIES, edges, rarities])
def test_static_sizes(family):
    check(family, *inputs(5))


@pytest.mark.parametrize("family", FAMILIES)
def test_dynamic_sizes(family):
    shapes = [{1: torch.export.Dim("n", min=3, max=9)}] * 3
    check(family, *inputs(5), dynamic_shapes=shapes, more_inputs=[inputs(9), inputs(3)])


@pytest.mark.parametrize("family", FAMILIES)
def test_after_run_decompositions(family):
    check(family, *inputs(5), decomposed=True)


def test_what_cannot_be_lowered_is_explained(tmp_path):
    class Spectral(torch.nn.Module):
        def forward(self, x):
            return torch.linalg.matrix_norm(x, 2), x.view(torch.int32), x.T.as_strided([2], [1])

    torch.export.save(torch.export.export(Spectral(), (torch.eye(3),)), tmp_path / "model.pt2")
    line = refusal("compile", tmp_path / "model.pt2", "-o", tmp_path / "model.pte")
    assert "singular values" in line
    assert "the bits of float32 as int32" in line
    assert "its source is not contiguous" in line


def test_an_offset_into_the_storage_behind_a_slice_is_refused(tmp_path):
    class Strided(torch.nn.Module):
        def forward(self, x):
            return x[1:].flatten().as_strided([2], [1], 4)

    torch.export.save(torch.export.export(Strided(), (torch.eye(3),)), tmp_path / "model.pt2")
    assert "only a part" in refusal("compile", tmp_path / "model.pt2", "-o", tmp_path / "out")
