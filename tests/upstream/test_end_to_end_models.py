"""Each kind of model, on ten random input sets. Upstream's parser reads each program."""
# ruff: noqa: E501

import model_zoo as zoo
import pytest
import torch
from etlens.testing import check
from executorch.exir import schema
from executorch.exir._serialize._program import deserialize_pte_binary
from model_zoo import Function, fixture_models
from torch import nn, randn, tensor
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = {0: Dim("rows", min=2, max=8)}
torch.manual_seed(0)
BATCH = {"pair": [randn(4), randn(4)], "scale": randn(2)}


def case(name, module, *inputs, lists, **options):
    """`lists` is a piece of the listing."""
    module = module if isinstance(module, nn.Module) else Function(module)
    return pytest.param(module.eval(), inputs, lists, options, id=name)


# fmt: off
CASES = [
    case("basic", lambda x: x.sin().max(), randn(10), lists="aten::sin"),
    case("add", torch.add, randn(2, 2), randn(2, 2), lists="aten::add"),
    case("several results", fixture_models.SeveralResults(), randn(2, 8), lists="aten::topk"),
    case("float alpha", lambda x, y: x.add(y, alpha=2.5), randn(3), randn(3), lists="2.5"),
    case("int alpha", lambda x, y: x.add(y, alpha=7), tensor([0, 9]), tensor([-4, 4]), lists=", 7"),
    case("containers", fixture_models.Containers(), BATCH, 3, kwargs={"bias": randn(4)}, lists="'pair'"),
    case("planning chain", zoo.chain, randn(8, 8), randn(8, 8), lists="aten::mul"),
    case("linear", nn.Linear(3, 5), randn(2, 3), lists="aten::mm"),
    case("two linears", fixture_models.Mlp(), randn(2, 8), lists="layer10"),
    case("tensor list", lambda x: torch.cat(x.tensor_split(3)[::-1]), randn(7, 2), lists="aten::cat"),
    case("returned input", lambda x, y: (x, x + y), randn(3), randn(3), lists="aten::add"),
    case("cond", fixture_models.Cond(), randn(4), lists="jump"),
    case("cond on a tensor", zoo.cond_on, tensor(True), randn(4), lists="jump"),
    case("cond on True", zoo.cond_on, True, randn(4), lists="aten::sin"),
    case("cond on False", zoo.cond_on, False, randn(4), lists="aten::cos"),
    case("while in cond", zoo.while_in_cond, randn(4), lists="jump"),
    case("cond in while", zoo.cond_in_while, randn(4), lists="jump"),
    case("dynamic input", fixture_models.Dynamic(), randn(3, 4), dynamic_shapes=[ROWS], lists="<=8"),
    case("data-dependent shape", lambda x: (x > 0).nonzero(), randn(3, 4), lists="<=12"),
    case("map", fixture_models.Map(), randn(3, 4), randn(4), lists="jump"),
    case("dynamic map", fixture_models.Map(), randn(3, 4), randn(4), dynamic_shapes=[ROWS, None], lists="<=8"),
    case("dynamic cond", fixture_models.Cond(), randn(3, 4), dynamic_shapes=[ROWS], lists="<=8"),
    case("batch norm", fixture_models.Cnn().norm, randn(2, 4, 3, 3), lists="f32[2, 4, 3, 3]"),
    case("cnn", fixture_models.Cnn(), randn(1, 3, 8, 8), lists="aten::convolution"),
    case("lstm", nn.LSTM(4, 4), randn(3, 1, 4), lists="aten::sigmoid"),
    case("kv cache", zoo.KvCache(), randn(1, 4), tensor([0, 5]), lists="aten::copy_"),
    case("transformer", zoo.Translator(), randn(1, 6, 16), method="encode", lists="method encode"),
]
# fmt: on


@pytest.mark.parametrize(("module", "inputs", "listed", "options"), CASES)
def test_the_model(module, inputs, listed, options):
    program = check(module, inputs, input_sets=10, **options)
    assert program.buffer[4:8] == b"ET12"
    assert listed in program.listing()

    (plan,) = deserialize_pte_binary(program.buffer).program.execution_plan
    assert plan.name == options.get("method", "forward")
    assert plan.non_const_buffer_sizes == [0, *program.method().arena_sizes]
    assert min(program.method().arena_sizes) > 0
    tensors = [value.val for value in plan.values if isinstance(value.val, schema.Tensor)]
    assert tensors
    for each in tensors:
        assert (list(each.dim_order), each.storage_offset) == (list(range(len(each.sizes))), 0)
