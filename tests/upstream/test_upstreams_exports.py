"""`verify`, `doctor` and the readers, on files that torch and upstream's exporter make here."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from harness import etlens, etlens_json, refusal
from model_zoo import Function
from torch import nn
from torch.export.experimental import _export_forward_backward

pytestmark = pytest.mark.filterwarnings("ignore")


def lowered(module, inputs, folder, *, delegates=False, **options):
    export = torch.export.export(module.eval(), inputs, **options)
    partitioners = [XnnpackPartitioner()] if delegates else []
    edge = to_edge_transform_and_lower(export, partitioner=partitioners, generate_etrecord=True)
    program = edge.to_executorch()
    (folder / "model.pte").write_bytes(program.buffer)
    program.get_etrecord().save(str(folder / "model.etrecord"))
    return folder / "model.pte"


def on_stock(program, inputs):
    return Runtime.get().load_program(program).load_method("forward").execute(inputs)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.query = nn.Linear(6, 6)

    def forward(self, x):
        return nn.functional.scaled_dot_product_attention(self.query(x), x, x, is_causal=True)


@pytest.mark.parametrize("length", [5, 6], ids=["other shapes", "one shape"])
def test_nodes_that_a_partitioner_reordered_are_no_problem(length, tmp_path):
    lowered(Attention(), (torch.randn(2, 3, length, 6),), tmp_path, delegates=True)
    assert etlens_json("verify", tmp_path)["problems"] == []


def test_a_grey_image_in_channels_last(tmp_path):
    inputs = (torch.randn(2, 1, 5, 6).to(memory_format=torch.channels_last),)
    module = nn.Conv2d(1, 4, 3).to(memory_format=torch.channels_last)
    program = lowered(module, inputs, tmp_path, delegates=True)
    with pytest.raises(RuntimeError):
        on_stock(program, inputs)
    (problem,) = etlens_json("verify", tmp_path, status=1)["problems"]
    assert problem["kind"] == "layout"
    assert "input 0" in problem["message"] and "channels-last" in problem["message"]


def test_calls_that_the_stock_runtime_miscomputes(tmp_path):
    module = Function(lambda a, b: (torch.add(a, b, alpha=2), torch.add(a, b, alpha=3), a + b))
    inputs = (torch.ones(1), torch.full((3,), 10.0))
    program = lowered(module, inputs, tmp_path)
    assert not torch.equal(on_stock(program, inputs)[0], module(*inputs)[0])
    (warning,) = etlens_json("verify", program)["warnings"]
    assert (warning["kind"], warning["instruction"]) == ("stock_miscomputes", 0)
    assert "alpha" in warning["message"] and "1 later call" in warning["message"]


def test_a_call_that_the_stock_runtime_rejects(tmp_path):
    inputs = (torch.tensor([True, False]),)
    program = lowered(Function(lambda x: torch.cumsum(x[0], -1)), inputs, tmp_path)
    with pytest.raises(RuntimeError):
        on_stock(program, inputs)
    assert [each["kind"] for each in etlens_json("verify", program)["warnings"]] == [
        "stock_rejects"
    ]
    assert etlens_json("doctor", program)["findings"][0]["kind"] == "fails_on_stock"


def test_the_bound_behind_a_huge_arena(tmp_path):
    module = Function(lambda x: (x @ x.T).softmax(-1) @ x)
    shapes = ((({0: torch.export.Dim("n", max=9000)}),),)
    program = lowered(module, (torch.randn(8, 4),), tmp_path, dynamic_shapes=shapes)
    top = etlens_json("doctor", program)["findings"][0]
    assert top["kind"] == "large_arena" and "9,000" in top["evidence"]
    assert top["bytes"] == etlens_json("show", program)["methods"][0]["arena_bytes"] > 6e8


class Pair(NamedTuple):
    first: torch.Tensor
    second: torch.Tensor


def test_an_example_in_a_named_tuple(tmp_path):
    torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="tests.Pair")
    example = Pair(torch.tensor([7.0]), torch.tensor([3.0]))
    export = torch.export.export(Function(lambda pair: pair.first - pair.second), (example,))
    torch.export.save(export, tmp_path / "model.pt2")
    etlens("run", tmp_path / "model.pt2", "--output-dir", tmp_path / "out")
    assert [np.load(path).tolist() for path in (tmp_path / "out").rglob("*.npy")] == [[4]]


def test_weights_on_the_meta_device(tmp_path):
    with torch.device("meta"):
        export = torch.export.export(nn.Linear(2, 2), (torch.ones(1, 2),))
    torch.export.save(export, tmp_path / "model.pt2")
    assert "meta device" in refusal("compile", tmp_path / "model.pt2", "-o", tmp_path / "a.pte")


def test_a_record_that_differs_only_inside_a_delegate(tmp_path):
    for width in 4, 8:
        (tmp_path / str(width)).mkdir()
        module = nn.Sequential(nn.Linear(2, width), nn.Linear(width, 2))
        program = lowered(module, (torch.ones(1, 2),), tmp_path / str(width), delegates=True)
    assert "another shape in the record" in refusal(
        "verify", program, tmp_path / "4/model.etrecord"
    )


class Loss(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x):
        return (self.layer(x) ** 2).mean()


def test_a_training_program_fits_its_record(tmp_path):
    export = _export_forward_backward(torch.export.export(Loss(), (torch.ones(4, 3),)))
    program = to_edge_transform_and_lower(export, generate_etrecord=True).to_executorch()
    (tmp_path / "model.pte").write_bytes(program.buffer)
    program.get_etrecord().save(str(tmp_path / "model.etrecord"))
    assert etlens_json("verify", tmp_path)["problems"] == []
