"""The package, given torch's and upstream's objects."""

import collections
import dataclasses
import sys

import etlens
import numpy as np
import pytest
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from explorer import uploaded_graphs
from model_zoo import Function, fixture_models
from torch import randn
from torch.testing import assert_close
from torch.utils._pytree import tree_leaves, tree_structure
from transformers.modeling_outputs import BaseModelOutput

pytestmark = pytest.mark.filterwarnings("ignore")

Pair = collections.namedtuple("Pair", ["low", "high"])


@dataclasses.dataclass
class Scores:
    best: torch.Tensor
    rest: torch.Tensor


torch.export.register_dataclass(Scores)


def compiled(function, *inputs):
    return etlens.compile(torch.export.export(Function(function), inputs))


DTYPES = "float32 float64 float16 bfloat16 int64 int32 int16 int8 uint8 bool"


@pytest.mark.parametrize("name", DTYPES.split())
def test_torch_tensors_go_in_and_come_out(name):
    x = torch.arange(6).view(2, 3).to(getattr(torch, name))
    assert_close(compiled(lambda x: x.flip(1), x)(x), x.flip(1))


def test_any_torch_tensor_is_taken():
    x = randn(3, 3)
    program = compiled(torch.sin, x)
    for given in x.T, x[0].expand(3, 3), torch.nn.Parameter(x), randn(5, 6)[2:, ::2]:
        assert_close(program(given), given.detach().sin())
    assert isinstance(program(x.numpy()), np.ndarray)
    with pytest.raises(etlens.Error, match="meta"):
        program(x.to("meta"))


def test_numbers_serve_as_scalar_tensors():
    program = compiled(torch.mul, torch.tensor(1.0), torch.tensor(2))
    assert_close(program(torch.tensor(1.5), 3), torch.tensor(4.5))
    for result in program(1.5, 3), program(np.float32(1.5), np.array(3)):
        np.testing.assert_array_equal(result, np.array(4.5, "float32"), strict=True)


def test_numpy_has_float32_for_bfloat16():
    x = randn(4).bfloat16()
    result = compiled(torch.neg, x)(x.float().numpy())
    np.testing.assert_array_equal(result, -x.float().numpy(), strict=True)


def test_an_empty_result():
    x = torch.zeros(3)
    assert_close(compiled(torch.nonzero, x)(x), x.nonzero())


def test_the_callers_input_is_not_changed():
    x = torch.ones(3)
    assert_close(compiled(lambda x: x.add_(1) * 2, x.clone())(x), x * 4)
    assert_close(x, torch.ones(3))


RESULTS = {
    "one in a tuple": lambda x: (x + 1,),
    "nested": lambda x: {"a": [x + 1, (x + 2, None)], 3: {}, "b": 2.5},
    "ordered dict": lambda x: collections.OrderedDict(z=x + 1, a=x + 2),
    "namedtuple": lambda x: {"pair": Pair(x - 1, [x + 1])},
    "torch's own": lambda x: x.max(0),
    "dataclass": lambda x: Scores(x.max(), x + 1),
    "model output": lambda x: BaseModelOutput(x + 1, attentions=(x + 2, x + 3)),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_the_result_has_the_structure_of_the_eager_one(kind):
    function, x = RESULTS[kind], randn(2, 3)
    found, wanted = compiled(function, x)(x), function(x)
    assert tree_structure(found) == tree_structure(wanted)
    assert_close(tree_leaves(found), tree_leaves(wanted))


def test_a_saved_program_still_gives_a_registered_class():
    x = randn(3)
    result = etlens.load(compiled(RESULTS["model output"], x).buffer)(x)
    assert isinstance(result, BaseModelOutput) and result.hidden_states is None
    assert_close(result.attentions[1], x + 3)


def test_a_models_own_classes_go_in():
    pair, scores = Pair(randn(3), randn(3)), Scores(randn(3), randn(3))
    program = compiled(lambda pair, scores: pair.low * scores.rest, pair, scores)
    assert_close(program(pair, scores), pair.low * scores.rest)


def test_a_module_must_be_exported_first():
    with pytest.raises(etlens.Error, match="Export it first"):
        etlens.compile(fixture_models.Mlp())


def test_an_infinity_cast_to_an_integer_counts_unless_it_is_dropped():
    class Buckets(torch.nn.Module):
        def __init__(self, is_guarded):
            super().__init__()
            self.is_guarded = is_guarded

        def forward(self, x):
            bucket = x.log().long() + 1
            return torch.where(x < 1, 0, bucket) if self.is_guarded else bucket

    def first_bad(is_guarded):
        x = torch.tensor([0.0, 3.0, 30.0])
        program = etlens.compile(torch.export.export(Buckets(is_guarded), (x,)))
        return etlens.compare(program, inputs=[(x,)]).first_divergence

    assert first_bad(is_guarded=True) is None
    assert first_bad(is_guarded=False).op == "aten.log.default"


X = randn(2, 8)
MODEL = fixture_models.PartlyDelegated().eval()


def exported():
    return torch.export.export(MODEL, (X,))


def edge(**options):
    return exir.to_edge(exported(), **options)


def delegated(**options):
    return exir.to_edge_transform_and_lower(
        exported(), partitioner=[XnnpackPartitioner()], **options
    )


SUBJECTS = {
    "export": exported,
    "edge program": lambda: edge().exported_program(),
    "edge": edge,
    "executorch": lambda: edge().to_executorch(),
    "executorch with a record": lambda: edge(generate_etrecord=True).to_executorch(),
    "delegated edge": delegated,
    "delegated executorch": lambda: delegated().to_executorch(),
    "delegated with a record": lambda: delegated(generate_etrecord=True).to_executorch(),
}


@pytest.mark.parametrize("kind", SUBJECTS)
def test_visualize(kind, server_port):
    view = etlens.visualize(SUBJECTS[kind](), "127.0.0.1", server_port, no_open_in_browser=True)
    for shown in uploaded_graphs(view.url), view.report.html:
        assert "cumsum" in shown
        assert ("XnnpackBackend" in shown) == ("delegated" in kind)


def test_visualize_falls_back_to_the_report(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "model_explorer", None)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert etlens.visualize(exported(), no_open_in_browser=True).url.startswith("file:")


def test_upstreams_managers_run_and_compile():
    manager = edge(generate_etrecord=True)
    assert_close(etlens.compile(manager)(X), MODEL(X))
    program = etlens.load(manager.to_executorch())
    assert_close(program(X), MODEL(X))
    assert etlens.compare(program, inputs=[[X]]).ok


def test_a_managers_external_weights_come_along():
    manager = edge().to_executorch(exir.ExecutorchBackendConfig(external_constants=True))
    assert_close(etlens.load(manager)(X), MODEL(X))
