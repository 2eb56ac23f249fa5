"""Products of matrices."""

from collections.abc import Iterator

from operator_case import Case, case
from sample_tensors import NUMBERS, extremes, i64, layouts, rand, with_nonfinite

MM, BMM, ADDMM, LINEAR = (f"aten::{name}.out" for name in ("mm", "bmm", "addmm", "linear"))


def cases() -> Iterator[Case]:
    for dtype in NUMBERS:
        a, b, bias = (rand(*sizes, dtype=dtype) for sizes in ((3, 5), (5, 2), (2,)))
        yield case(MM, a, b)
        yield case(BMM, rand(2, 3, 4, dtype=dtype), rand(2, 4, 2, dtype=dtype))
        yield case(ADDMM, bias, a, b, beta=2, alpha=3)
        yield case(LINEAR, a, b.T, bias)
    for rows, depth, columns in ((1, 1, 1), (2, 19, 35), (0, 3, 2), (2, 0, 3), (2, 3, 0)):
        a, b = rand(rows, depth), rand(depth, columns)
        yield case(MM, a, b)
        yield case(BMM, rand(2, rows, depth), rand(2, depth, columns))
        yield case(ADDMM, rand(columns), a, b)
        yield case(LINEAR, a, b.T.contiguous())
    for a, b in zip(layouts(3, 4), reversed(layouts(4, 5)), strict=True):
        yield case(MM, a, b)
    for a, b in zip(layouts(2, 3, 4), reversed(layouts(2, 4, 5)), strict=True):
        yield case(BMM, a, b)
        yield case(LINEAR, a, rand(5, 4), rand(5))
    for addend in (rand(), rand(3, 1), rand(1, 2), *layouts(3, 2)):
        yield case(ADDMM, addend, rand(3, 4), rand(4, 2), beta=0.5, alpha=-1.5)
    yield case(ADDMM, with_nonfinite(rand(3, 2)), rand(3, 4), rand(4, 2), beta=0)
    yield case(MM, with_nonfinite(rand(5, 3)), rand(3, 4))
    yield case(MM, extremes(i64)[:, None], extremes(i64)[None])
    yield case(LINEAR, rand(4), rand(3, 4), rand(3))
    yield case(LINEAR, rand(2, 4), rand(4))

    yield case(MM, rand(2, 3), rand(4, 2), raises=True)
    yield case(MM, rand(3), rand(3, 2), raises=True)
    yield case(BMM, rand(2, 2, 3), rand(1, 3, 2), raises=True)
    yield case(ADDMM, rand(3), rand(2, 3), rand(3, 2), raises=True)
    yield case(LINEAR, rand(2, 3), rand(3, 2), raises=True)
