"""Writes graphs of any size as .pt2 files, in a second where torch would take minutes."""

import json
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Json = dict[str, Any]
Shape = tuple[int, ...]

ROWS, WIDTH = 4, 16
FLOAT32 = 7  # In torch's schema.
LEAF: Json = {"type": None, "context": None, "children_spec": []}


class Graph:
    """Operators on named float tensors. A value's name is that of the node that makes it."""

    def __init__(self, has_modules: bool = True) -> None:
        self.has_modules = has_modules
        self.nodes: list[Json] = []
        self.shapes: dict[str, Shape] = {}
        self.weights: dict[str, str] = {}  # The parameter that each of these inputs holds.

    def input(self, name: str, shape: Shape) -> str:
        self.shapes[name] = shape
        return name

    def weight(self, parameter: str, *shape: int) -> str:
        name = "p_" + parameter.replace(".", "_")
        self.weights[name] = parameter
        return self.input(name, shape)

    def call(self, module: str, op: str, result: Shape = (ROWS, WIDTH), /, **arguments: Any) -> str:
        name = f"{op.split('.')[0]}_{len(self.nodes)}"
        inputs = [{"name": key, "arg": _argument(x), "kind": 1} for key, x in arguments.items()]
        self.add_node(module, f"torch.ops.aten.{op}", name, result, inputs)
        return name

    def add_node(self, module: str, op: str, name: str, result: Shape, inputs: list[Json]) -> None:
        self.shapes[name] = result
        parts = module.split(".") if self.has_modules else []
        paths = [".".join(parts[:depth]) for depth in range(len(parts) + 1)]
        line = 1 + len(self.nodes) % 20 if self.has_modules else 1 + len(self.nodes)
        metadata = {
            "nn_module_stack": ";".join(f"L__self__{path},{path},model.Layer" for path in paths),
            "stack_trace": f'File "model.py", line {line}, in forward\n    x = layer(x)',
        }
        outputs = [_argument(name)]
        self.nodes.append(
            {"name": name, "target": op, "inputs": inputs, "outputs": outputs, "metadata": metadata}
        )

    def linear(self, module: str, x: str, width: int) -> str:
        weight = self.weight(f"{module}.weight", width, self.shapes[x][-1])
        bias = self.weight(f"{module}.bias", width)
        return self.call(module, "linear.default", (ROWS, width), input=x, weight=weight, bias=bias)

    def norm(self, module: str, x: str) -> str:
        affine = {key: self.weight(f"{module}.{key}", WIDTH) for key in ("weight", "bias")}
        return self.call(module, "layer_norm.default", input=x, normalized_shape=[WIDTH], **affine)

    def json(self, inputs: list[str], output: str) -> Json:
        return {
            "inputs": [_argument(name) for name in inputs],
            "outputs": [_argument(output)],
            "nodes": self.nodes,
            "tensor_values": {name: _tensor_meta(shape) for name, shape in self.shapes.items()},
        }

    def save(self, path: Path, x: str, output: str) -> None:
        parameters = [
            {"parameter": {"arg": {"name": name}, "parameter_name": parameter}}
            for name, parameter in self.weights.items()
        ]
        signature = {
            "input_specs": [*parameters, {"user_input": {"arg": _argument(x)}}],
            "output_specs": [{"user_output": {"arg": _argument(output)}}],
        }
        keywords = {"type": "builtins.dict", "context": "[]", "children_spec": []}
        trees = {"in_spec": _tuple_of(_tuple_of(LEAF), keywords), "out_spec": LEAF}
        call = {"fqn": "", "signature": {key: json.dumps([1, x]) for key, x in trees.items()}}
        graph = self.json([*self.weights, x], output)
        model = {
            "graph_module": {"graph": graph, "signature": signature, "module_call_graph": [call]},
            "range_constraints": {},
            "schema_version": {"major": 8, "minor": 14},
        }
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model/archive_format", "pt2")
            archive.writestr("model/models/model.json", json.dumps(model))
            self._save_weights(archive)

    def _save_weights(self, archive: zipfile.ZipFile) -> None:
        generator = np.random.default_rng(0)
        config = {}
        for name, parameter in self.weights.items():
            shape = self.shapes[name]
            numbers = generator.standard_normal(shape, np.float32) / np.float32(shape[-1] ** 0.5)
            archive.writestr(f"model/data/weights/{name}", numbers.tobytes())
            meta = _tensor_meta(shape)
            config[parameter] = {"path_name": name, "use_pickle": False, "tensor_meta": meta}
        text = json.dumps({"config": config})
        archive.writestr("model/data/weights/model_weights_config.json", text)


def _argument(value: Any) -> Json:
    if isinstance(value, str):
        return {"as_tensor": {"name": value}}
    if isinstance(value, int):
        return {"as_int": value}
    if all(isinstance(item, str) for item in value):
        return {"as_tensors": [{"name": name} for name in value]}
    return {"as_ints": value}


def _tensor_meta(shape: Shape) -> Json:
    return {
        "dtype": FLOAT32,
        "sizes": [{"as_int": size} for size in shape],
        "strides": [{"as_int": math.prod(shape[axis + 1 :])} for axis in range(len(shape))],
        "storage_offset": {"as_int": 0},
    }


def _tuple_of(*children: Any) -> Json:
    return {"type": "builtins.tuple", "context": "null", "children_spec": children}


OPERATORS_PER_BLOCK = 14


def _transformer_block(graph: Graph, block: str, x: str) -> str:
    attention, mlp, square = f"{block}.attention", f"{block}.mlp", (ROWS, ROWS)
    q, k, v = (graph.linear(f"{attention}.{part}", x, WIDTH) for part in "qkv")
    k = graph.call(attention, "transpose.int", (WIDTH, ROWS), self=k, dim0=0, dim1=1)
    scores = graph.call(attention, "matmul.default", square, self=q, other=k)
    scores = graph.call(attention, "softmax.int", square, self=scores, dim=-1)
    mixed = graph.call(attention, "matmul.default", self=scores, other=v)
    x = graph.norm(f"{block}.norm1", graph.call(block, "add.Tensor", self=x, other=mixed))
    hidden = graph.linear(f"{mlp}.up", x, 2 * WIDTH)
    hidden = graph.call(mlp, "gelu.default", (ROWS, 2 * WIDTH), self=hidden)
    hidden = graph.linear(f"{mlp}.down", hidden, WIDTH)
    return graph.norm(f"{block}.norm2", graph.call(block, "add.Tensor", self=x, other=hidden))


def transformer(path: Path, operators: int, has_modules: bool = True) -> None:
    """With modules, there are about as many of them as of operators."""
    graph = Graph(has_modules)
    x = y = graph.input("x", (ROWS, WIDTH))
    for block in range(operators // OPERATORS_PER_BLOCK):
        y = _transformer_block(graph, f"layers.{block}", y)
    graph.save(path, x, y)


def one_module(path: Path, operators: int) -> None:
    """Each operator has a source line of its own."""
    transformer(path, operators, has_modules=False)


def ensemble(path: Path, operators: int) -> None:
    """Every expert reads the input, and all their results are alive until they are joined."""
    graph = Graph()
    x = graph.input("x", (ROWS, WIDTH))
    results = []
    for index in range(operators // 2):
        expert, width = f"experts.{index}", 4 * (1 + index % 7)
        hidden = graph.linear(f"{expert}.linear", x, width)
        results.append(graph.call(expert, "tanh.default", (ROWS, width), self=hidden))
    joined = ROWS, sum(graph.shapes[result][1] for result in results)
    graph.save(path, x, graph.call("head", "cat.default", joined, tensors=results, dim=1))


def loop(path: Path, operators: int) -> None:
    """A small body that is mapped over so many rows that this many operators run."""
    body = Graph()
    row = body.input("row", (ROWS, WIDTH))
    result = body.call("cell", "tanh.default", self=row)
    result = body.call("cell", "mul.Tensor", self=result, other=row)
    graph, shape = Graph(), (operators // len(body.nodes), ROWS, WIDTH)
    x = graph.input("x", shape)
    function = {"as_graph": {"name": "body", "graph": body.json([row], result)}}
    inputs = [{"name": "", "arg": arg} for arg in (function, _argument([x]), _argument([]))]
    graph.add_node("cell", "torch.ops.higher_order.map_impl", "mapped", shape, inputs)
    graph.save(path, x, "mapped")


Writer = Callable[[Path, int], None]
