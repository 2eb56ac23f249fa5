"""What PyTorch declares about the operators that programs name."""

from functools import cache
from typing import Any

import torch

# A factory takes these in a graph, while in a program its `out` argument stands for them.
TENSOR_OPTIONS = {"dtype", "layout", "device", "pin_memory"}


def overload_named(operator: str) -> Any:
    namespace, _, name = operator.partition("::")
    base, _, overload = name.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def parameters(overload: Any) -> list[Any]:
    return [argument for argument in overload._schema.arguments if not argument.is_out]


def is_mutated(parameter: Any) -> bool:
    return parameter.alias_info is not None and parameter.alias_info.is_write


@cache
def graph_overload(operator: str) -> Any:
    """The overload that takes the same arguments without the `out` ones, or None."""
    program_overload = overload_named(operator)
    packet = program_overload.overloadpacket
    overloads = [getattr(packet, name) for name in packet.overloads()]
    functional = [o for o in overloads if not any(a.is_out for a in o._schema.arguments)]

    def outline(overload: Any, ignored: set[str]) -> list[tuple[str, str]]:
        return [(p.name, str(p.type)) for p in parameters(overload) if p.name not in ignored]

    for ignored in (set(), TENSOR_OPTIONS):
        for overload in functional:
            if outline(overload, ignored) == outline(program_overload, ignored):
                return overload
    return None


def describe(operator: str) -> dict[str, Any]:
    """The schema, and the parameters in the notation of our table's signatures."""
    program_overload, in_graph = overload_named(operator), graph_overload(operator)
    return {
        "schema": str(program_overload._schema),
        "graph_overload": in_graph._overloadname if in_graph else "",
        "parameters": [
            {
                "name": p.name,
                "default": repr(p.default_value).replace(" ", "") if p.has_default_value() else "",
                "is_mutated": is_mutated(p),
            }
            for p in parameters(program_overload)
        ],
    }
