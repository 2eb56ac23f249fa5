"""The operators that turn a tensor into a number."""

from collections.abc import Iterator

from operator_case import Case, case
from sample_tensors import DTYPES, rand


def cases() -> Iterator[Case]:
    for dim in (0, 2, -2):
        yield case("aten::sym_size.int", rand(2, 0, 4), dim)
    yield case("aten::sym_size.int", rand(2, 3), 2, raises=True)
    yield case("aten::sym_size.int", rand(), 0, raises=True)
    for sizes in ((), (0, 3), (2, 3)):
        yield case("aten::sym_numel", rand(*sizes))
    for dtype in DTYPES:
        yield case("aten::_local_scalar_dense", rand(dtype=dtype))
