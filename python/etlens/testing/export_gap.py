"""Finds where an export itself departs from the eager model, which no record can show."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor)]


class _EagerResults(TorchDispatchMode):
    """Keeps a copy of every tensor that is computed."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.tensors: list[Tensor] = []

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True  # Eager control flow goes through torch.compile.

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        self.tensors += [tensor.clone() for tensor in _tensors_in(result)]
        return result


class _GraphResults(fx.Interpreter):
    def __init__(self, graph: fx.GraphModule) -> None:
        super().__init__(graph)
        self.results: dict[fx.Node, Any] = {}

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        self.results[node] = tree_map_only(Tensor, torch.clone, result)
        return result


def run_graph(graph: fx.GraphModule, inputs: Sequence[Any]) -> dict[fx.Node, Any]:
    """Each node's result, in order."""
    interpreter = _GraphResults(graph)
    with torch.no_grad():
        interpreter.run(*inputs, enable_io_processing=False)
    return interpreter.results


def find_departure(
    run_eagerly: Callable[[], Sequence[Any]],
    graph: fx.GraphModule,
    inputs: Sequence[Any],
    is_close: Callable[[Any, Any], bool],
) -> str | None:
    """Walks back from a wrong output, for as long as a result is one that eager never computes."""
    with _EagerResults() as eager:
        expected = run_eagerly()
    results = run_graph(graph, inputs)
    output = graph.graph.output_node()
    outputs = zip(tree_leaves(output.args), expected, tree_leaves(results[output]), strict=False)
    wrong = [node for node, wanted, found in outputs if not is_close(wanted, found)]
    if not wrong:
        return None
    node = wrong[0]
    if not isinstance(node, fx.Node):
        return f"The first bad output is the constant {node}"
    given = [result for each, result in results.items() if each.op != "call_function"][:-1]
    known = eager.tensors + _tensors_in(given)

    @functools.cache
    def is_foreign(node: fx.Node) -> bool:
        return not all(
            any(other.shape == tensor.shape and is_close(other, tensor) for other in known)
            for tensor in _tensors_in(results[node])
        )

    if not is_foreign(node):
        return f"The first bad operator is one that is missing after {_describe(node)}"
    while foreign := [operand for operand in node.all_input_nodes if is_foreign(operand)]:
        node = min(foreign)
    # A counter that was frozen at 0 or 1 makes its operator repeat a result that eager has too.
    node = next((each for each in node.all_input_nodes if _is_idle(each, results)), node)
    return f"The first bad operator is {_describe(node)}"


def _is_idle(node: fx.Node, results: Mapping[fx.Node, Any]) -> bool:
    """Whether it is arithmetic with a number that leaves its tensor as it was."""
    if torch.Tag.pointwise not in getattr(node.target, "tags", ()) or len(node.args) != 2:
        return False
    operand, number = node.args
    before = results[operand] if isinstance(operand, fx.Node) else None
    is_scaled = isinstance(before, Tensor) and isinstance(number, int | float)
    return is_scaled and torch.equal(before, results[node])


def _describe(node: fx.Node) -> str:
    paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values() if path]
    lines = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    own = [line for line in lines if "/torch/" not in line[0]] or lines
    module = f" in {paths[-1]}" if paths else ""
    place = " at {}:{}".format(*own[-1]) if own else ""
    return f"{node.name} ({node.target}){module}{place}"
