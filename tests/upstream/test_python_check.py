"""`etlens.testing.check`: its options, and what it says of a mismatch."""

import re

import etlens
import pytest
import torch
from etlens.testing import Mismatch, check
from model_zoo import Function, fixture_models
from remotes import PATH
from torch import nn, randn
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("ignore")


def eager_inputs(*example, **options):
    """The input sets that `check` tries."""
    seen = []

    def note(*inputs):
        if not torch.compiler.is_exporting():
            seen.append(inputs)
        return [value.clone() for value in inputs]

    check(Function(note), example, **options)
    return seen


def test_the_sets_begin_with_the_example_and_follow_the_seed():
    x = randn(4)
    sets = eager_inputs(x, input_sets=5)
    assert torch.equal(sets[0][0], x) and len({tuple(x.tolist()) for (x,) in sets}) == 5
    assert torch.equal(eager_inputs(x)[2][0], sets[2][0])
    assert not torch.equal(eager_inputs(x, seed=1)[2][0], sets[2][0])
    with pytest.raises(ValueError, match="input_sets"):
        eager_inputs(x, input_sets=0)


def test_it_checks_the_target_and_the_release_that_are_asked_for():
    options = {"dynamic_shapes": [{0: Dim("rows", max=9)}], "runtime_version": "1.0"}
    made = check(nn.Linear(4, 3), randn(2, 4), target="xnnpack", **options).compilation
    assert (made.methods[0].delegate_calls, made.runtime_version) == (1, "1.0")


def test_the_sets_are_like_the_example():
    example = torch.tensor([3, 5, 4]), torch.tensor([0.5, 2.0]), torch.tensor([0, -torch.inf])
    for ids, positive, mask in eager_inputs(*example, input_sets=10):
        assert set(ids.tolist()) <= {3, 4, 5} and set(mask.tolist()) <= {0, -torch.inf}
        assert positive.min() >= 0.5


def test_dynamic_shapes_vary_together():
    rows = Dim("rows", min=2, max=6)
    shapes = (({0: rows}, {0: 2 * rows}),)
    sets = eager_inputs(randn(3, 2), randn(6), dynamic_shapes=shapes, input_sets=10)
    assert all(2 * len(x) == len(y) for x, y in sets)
    assert {len(x) for x, _ in sets} <= set(range(2, 7)) and len({len(x) for x, _ in sets}) > 2


def test_the_callback_sees_the_graph():
    seen = []
    check(nn.Linear(2, 2), randn(1, 2), on_graph=seen.append)
    (exported,) = seen
    assert torch.ops.aten.linear.default in {node.target for node in exported.graph.nodes}


def test_the_module_and_the_program_that_is_returned_have_fresh_state():
    module, x = fixture_models.Stateful(), randn(4)
    program = check(module, x)
    assert not module.total.any()
    torch.testing.assert_close(program(x), module(x))


def test_a_method_that_calls_forward():
    class Doubled(nn.Linear):
        def twice(self, x, *, gain):
            return self(self(x)) * gain

    program = check(Doubled(2, 2), randn(1, 2), kwargs={"gain": randn(2)}, method="twice")
    assert list(program.methods) == ["twice"]


def test_narrow_floats_get_a_wider_tolerance():
    check(fixture_models.Mlp().bfloat16(), randn(2, 8).bfloat16())


class Between(nn.Module):
    def __init__(self, middle):
        super().__init__()
        self.first, self.middle, self.last = nn.Linear(4, 4), middle, nn.Linear(4, 4)

    def forward(self, x):
        return self.last(self.middle(self.first(x)))


class TwoFaced(nn.Module):
    def forward(self, x):
        x = x.tanh()
        x = x.sin() if torch.compiler.is_exporting() else x.cos()
        return x.exp()


class Counting(nn.Module):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return (x.tanh() * self.calls).exp()


def mismatch(module, x, folder, **options):
    with pytest.raises(Mismatch) as caught:
        check(module, x, report_dir=folder, **options)
    assert caught.value.report_path == folder / "report.html"
    assert type(module).__name__ in caught.value.report_path.read_text()
    assert str(caught.value).endswith(str(caught.value.report_path))
    return str(caught.value)


def test_a_layer_that_differs_under_export_is_named(tmp_path):
    message = mismatch(Between(TwoFaced()), randn(2, 4), tmp_path / "new")
    assert message.startswith("On input set 0, output 0: ")
    assert re.search(r"operator is sin \(aten.sin.default\) in middle at \S+_check.py:\d+", message)
    assert "operator is sin (aten.sin.default) at " in mismatch(TwoFaced(), randn(4), tmp_path)


def test_state_that_is_kept_in_python_is_named(tmp_path):
    check(Between(Counting()), randn(2, 4), input_sets=1)
    message = mismatch(Between(Counting()), randn(2, 4), tmp_path)
    assert message.startswith("On input set 1, ")
    assert "operator is mul (aten.mul.Tensor) in middle" in message


def test_a_step_that_the_export_lacks_at_its_end(tmp_path):
    module = Function(lambda x: x.sin() if torch.compiler.is_exporting() else x.sin() + 1)
    assert "after sin (aten.sin.default)" in mismatch(module, randn(4), tmp_path)


def test_a_mismatch_in_which_nothing_can_be_checked(tmp_path):
    assert "output 0" in mismatch(Function(torch.rand_like), randn(4), tmp_path)


def test_tolerances_can_be_loose():
    check(TwoFaced(), randn(4), atol=3)
    check(TwoFaced(), randn(4), rtol=10)


def test_a_tolerance_that_is_too_tight_names_the_operator_that_rounds(tmp_path):
    module = nn.Sequential(nn.ReLU(), nn.Linear(300, 40))
    message = mismatch(module, randn(8, 300), tmp_path, rtol=0, atol=0)
    assert re.search(r"mm.default\) in module 1 ", message) and "export itself" not in message


def test_a_wrong_program_is_named_by_its_operator(monkeypatch, tmp_path):
    """A compiler that swaps an operator stands in for a real fault."""
    compile_soundly = etlens.compile

    def compile_wrongly(exported, values=False, **options):
        files = tmp_path / "model.pte", tmp_path / "model.etrecord"
        compile_soundly(exported, **options).save(*files)
        program = files[0].read_bytes().replace(b"aten::sin", b"aten::cos")
        return etlens.load(program, files[1], values=values)

    monkeypatch.setattr(etlens, "compile", compile_wrongly)
    message = mismatch(Between(Function(torch.sin)), randn(2, 4), tmp_path)
    assert re.search(r"first bad operator is \S+ \(aten.sin.default\) in middle", message), message
    assert "export itself" not in message


@pytest.mark.parametrize(
    "before",
    [fixture_models.Cond, lambda: nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)],
    ids=["control flow", "a layer that eager fuses"],
)
def test_what_comes_before_a_departure_is_not_blamed(before, tmp_path):
    message = mismatch(nn.Sequential(before(), TwoFaced()).eval(), randn(1, 3, 4), tmp_path)
    assert "operator is sin (aten.sin.default) in 1 " in message, message


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_it_runs_on_executorch(dtype, monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    shapes = [{0: Dim("rows", max=9)}]
    check(nn.Linear(4, 3).to(dtype), randn(2, 4).to(dtype), dynamic_shapes=shapes, on="executorch")
    check(fixture_models.Stateful(), randn(4), on="executorch")
    with pytest.raises(etlens.Error, match="names no place"):
        check(nn.Linear(4, 3), randn(2, 4), on="nowhere")


def test_a_mismatch_on_executorch_has_its_trace(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", PATH)
    module = Function(lambda x: x.sin() * (2 if torch.compiler.is_exporting() else 3))
    with pytest.raises(Mismatch, match="the export itself departs") as raised:
        check(module, randn(4), on="executorch", report_dir=tmp_path)
    assert raised.value.comparison is not None
    assert "executorch 1.6.0" in raised.value.report_path.read_text()
