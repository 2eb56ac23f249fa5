"""The operators that follow indices or masks."""

from collections.abc import Iterator

import torch
from operator_case import Case, case
from sample_tensors import DTYPES, extremes, i32, indices, layouts, rand
from torch import Tensor, tensor


def mask(*sizes: int) -> Tensor:
    return rand(*sizes, dtype=torch.bool)


def matrices() -> list[Tensor]:
    return [*layouts(3, 4), *(rand(3, 4, dtype=dtype) for dtype in DTYPES)]


def lookups() -> Iterator[Case]:
    embedding, select = "aten::embedding.out", "aten::index_select.out"
    for matrix in matrices():
        yield case(embedding, matrix, indices(2, 3, below=3).T)
        yield case(select, matrix, -1, indices(5, below=4))
    for chosen in (indices(below=3), indices(0, below=3), indices(4, below=3, dtype=i32)):
        yield case(embedding, rand(3, 4), chosen, 1)
        yield case(select, rand(3, 4), 0, chosen)
    for wrong in (tensor([0, 3]), tensor([-1]), rand(2)):
        yield case(embedding, rand(3, 4), wrong, raises=True)
        yield case(select, rand(3, 4), 0, wrong, raises=True)
    yield case(embedding, rand(3), tensor([0]), raises=True)
    yield case(select, rand(), 0, tensor([0]))
    yield case(select, rand(3), 0, tensor([[0]]), raises=True)


def along_a_dimension() -> Iterator[Case]:
    accepted = [(matrix, 1, indices(2, 5, below=4)) for matrix in matrices()]
    accepted += [
        (rand(3, 4), -2, indices(4, 2, below=3).T),
        (rand(2, 3, 2), 1, indices(2, 2, 1, below=3)),
        (rand(3, 4), 0, indices(0, 4, below=3)),
        (rand(), 0, tensor(0)),
        (rand(3), 0, tensor(2)),
    ]
    refused = [
        (rand(3, 4), 1, index)
        for index in (
            tensor([[4]]),
            tensor([[-1]]),
            tensor([0]),
            indices(4, 1, below=4),
            rand(1, 1),
        )
    ]
    for raises, calls in ((False, accepted), (True, refused)):
        for self, dim, index in calls:
            source = rand(*(size + 1 for size in index.shape), dtype=self.dtype)
            yield case("aten::gather.out", self, dim, index, raises=raises)
            yield case("aten::scatter.value_out", self, dim, index, 2.5, raises=raises)
            yield case("aten::scatter.src_out", self, dim, index, source, raises=raises)
            yield case("aten::scatter_add.out", self, dim, index, source, raises=raises)
    yield case("aten::scatter.src_out", rand(3), 0, tensor([0, 1]), rand(1), raises=True)


def subscripts() -> Iterator[Case]:
    pair, column = tensor([1, -2]), tensor([[0], [1], [-1]])
    accepted: list[tuple[Tensor, list[Tensor | None]]] = [
        (m, [None, tensor([3, 0, 3])]) for m in matrices()
    ]
    chosen_lists: list[list[Tensor | None]] = [
        [pair],
        [tensor(1)],
        [column, pair.int()],
        [None, column, pair],
        [pair, None, column],
        [None, pair, None, column],
        [None, pair, pair, None],
        [None, None, indices(0, below=2)],
        [mask(2, 3)],
        [None, mask(3, 2).T.contiguous().T, None],
        [mask(2, 3, 2, 3)],
        [torch.zeros(2, dtype=torch.bool)],
        [None, tensor([True, False, True]), None, pair],
        [tensor([[True, False, False], [False, False, True]]), column],
    ]
    accepted += [(rand(2, 3, 2, 3), chosen) for chosen in chosen_lists]
    for self, chosen in accepted:
        has_mask = any(index is not None and index.dtype == torch.bool for index in chosen)
        yield case("aten::index.Tensor_out", self, chosen, shape_from_values=has_mask)
        sizes = torch.ops.aten.index(self, chosen).shape
        for name in ("aten::index_put.out", "aten::index_put_"):
            yield case(name, self.clone(), chosen, rand(*sizes, dtype=self.dtype), True)
            yield case(name, self.clone(), chosen, rand(*sizes[-1:], dtype=self.dtype))
    refused: list[list[Tensor | None]] = [
        [tensor([3])],
        [None, tensor([-5])],
        [pair, tensor([0, 1, 2])],
        [pair, pair, pair],
        [mask(4)],
        [rand(2)],
    ]
    for chosen in refused:
        yield case("aten::index.Tensor_out", rand(3, 4), chosen, raises=True)
        yield case("aten::index_put_", rand(3, 4), chosen, rand(), raises=True)
    yield case("aten::index_put.out", rand(3, 4), [pair], rand(3), raises=True)


def masks() -> Iterator[Case]:
    pairs = [(matrix, mask(3, 4)) for matrix in matrices()]
    pairs += [
        (rand(3, 4), mask(4)),
        (rand(4), mask(3, 1)),
        (rand(), tensor(True)),
        (rand(0), mask(0)),
    ]
    for self, chosen in pairs:
        source = rand(4, 3, dtype=self.dtype).T
        yield case("aten::masked_select.out", self, chosen, shape_from_values=True)
        yield case("aten::masked_scatter.out", self, chosen, source)
    for wrong in (mask(2), rand(3)):
        yield case("aten::masked_select.out", rand(3), wrong, raises=True)
        yield case("aten::masked_scatter.out", rand(3), wrong, rand(3), raises=True)
    yield case("aten::masked_scatter.out", rand(2), tensor([True, True]), rand(1), raises=True)
    sparse = [tensor(0), tensor(2), rand(0, 2), torch.zeros(3), mask(2, 3, 2).permute(2, 0, 1)]
    for self in (*sparse, *map(extremes, DTYPES)):
        yield case("aten::nonzero.out", self, shape_from_values=True)


def cases() -> Iterator[Case]:
    yield from lookups()
    yield from along_a_dimension()
    yield from subscripts()
    yield from masks()
