"""One call of an operator, to be made by PyTorch and then by our kernels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    operator: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    raises: bool
    if_supported: bool
    give_dtypes: bool
    compare_values: bool
    shape_from_values: bool
    reference: Callable[..., Any] | None


def case(
    operator: str,
    /,
    *args: Any,
    raises: bool = False,
    if_supported: bool = False,
    give_dtypes: bool = False,
    compare_values: bool = True,
    shape_from_values: bool = False,
    reference: Callable[..., Any] | None = None,
    **kwargs: Any,
) -> Case:
    """`case("aten::add.out", a, b, alpha=2)`, with the arguments of the graph's overload.

    A keyword that the out variant lacks, such as the `dtype` of `full`, goes only to PyTorch.

    raises: PyTorch must refuse the call, and so must we.
    if_supported: leave the case out if PyTorch has no kernel for its dtypes.
    give_dtypes: only the `out` arguments say the results' dtypes, as for factories and casts.
    compare_values: false if only dtypes and shapes are defined, as for `empty` and `rand`.
    shape_from_values: the results' sizes cannot be inferred without the arguments' elements.
    reference: called with the same arguments, in place of the graph's overload.
    """
    return Case(
        operator,
        args,
        kwargs,
        raises,
        if_supported,
        give_dtypes,
        compare_values,
        shape_from_values,
        reference,
    )
