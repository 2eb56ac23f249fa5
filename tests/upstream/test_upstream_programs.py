"""`run`, `verify`, `plan` and `bundle` on programs that upstream exports with unusual settings."""

import re

import etlens as package
import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import ExecutorchBackendConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.dialects._ops import ops
from executorch.exir.memory_planning import MemoryPlanningAlgorithmSuite, naive
from executorch.exir.passes import MemoryPlanningPass
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime
from harness import etlens, etlens_json, refusal
from model_zoo import Function
from torch.export.experimental import _export_forward_backward

pytestmark = pytest.mark.filterwarnings("ignore")

NAIVE = MemoryPlanningAlgorithmSuite([naive])


def write(exported, path, **config):
    path.write_bytes(to_edge(exported).to_executorch(ExecutorchBackendConfig(**config)).buffer)
    return path


def folder_of(path, inputs, expected=()):
    path.mkdir(exist_ok=True)
    for stem, tensors in (("input", inputs), ("expected", expected)):
        for index, tensor in enumerate(tensors):
            np.save(path / f"{stem}_{index}.npy", tensor.detach().numpy())
    return path


def last_outputs(program, *flags, calls=1):
    out = program.parent / "out"
    result = etlens("run", program, *flags, "--output-dir", out)
    assert "unsound" not in result.stderr
    return [np.load(path) for path in sorted((out / str(calls - 1)).iterdir())]


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted.detach(), 1e-4, 1e-5)


@pytest.mark.parametrize("is_batch_dynamic", [False, True])
@pytest.mark.parametrize("compiler", ["upstream", "etlens"])
def test_attention_is_fused_at_dynamic_sizes(compiler, is_batch_dynamic, tmp_path):
    model = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval()
    dims = {1: torch.export.Dim("length", max=12)}
    if is_batch_dynamic:
        dims[0] = torch.export.Dim("batch", max=4)
    exported = torch.export.export(model, (torch.randn(2, 5, 16),), dynamic_shapes=(dims,))
    program, trace = tmp_path / "model.pte", tmp_path / "run.etdp"
    if compiler == "upstream":
        write(exported, program)
    else:
        torch.export.save(exported, tmp_path / "model.pt2")
        etlens("compile", tmp_path / "model.pt2", "-o", program)

    for length in (12, 2, 7) if compiler == "upstream" else (12, 0, 7):
        x = torch.randn(3 if is_batch_dynamic else 2, length, 16)
        flags = "--inputs", folder_of(tmp_path / "io", [x]), "--trace", trace
        assert_close(last_outputs(program, *flags)[0], model(x))
    events = etlens_json("inspect", trace)["blocks"][1]["events"]
    (softmax,) = (event for event in events if "_softmax" in event["name"])
    assert softmax.get("tuning", "").startswith("fused into")


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("a", torch.zeros(4))
        self.register_buffer("b", torch.zeros(4))

    def forward(self, x):
        self.a.copy_(x + 1)
        self.b.copy_(x * 5)
        return (x - 1).sin().cos()


def test_a_new_plan_leaves_named_buffers_readable(tmp_path):
    exported, planned = torch.export.export(Recorder(), (torch.ones(4),)), tmp_path / "new.pte"
    settings = {
        "memory_planning_pass": MemoryPlanningPass(NAIVE),
        "emit_mutable_buffer_names": True,
    }
    program = write(exported, tmp_path / "model.pte", **settings)
    (report,) = etlens_json("plan", program, "-o", planned)["methods"]
    assert report["arena_bytes"] < report["arena_bytes_before"]
    method = Runtime.get().load_program(planned).load_method("forward")
    method.execute([torch.ones(4)])
    assert [method._method.get_attribute(name).tolist() for name in "ab"] == [[2] * 4, [5] * 4]


@pytest.mark.parametrize("alignment", [64, 256, 16384])
@pytest.mark.parametrize("size", [3, 64])
def test_a_new_plan_keeps_the_files_alignment(alignment, size, tmp_path):
    model, x = Function(lambda x: x.sin().sum(0).cos() + x.exp()), torch.ones(2, size)
    planning, planned = MemoryPlanningPass(NAIVE, alignment=alignment), tmp_path / "new.pte"
    program = write(torch.export.export(model, (x,)), tmp_path / "a", memory_planning_pass=planning)
    (report,) = etlens_json("plan", program, "-o", planned)["methods"]
    assert report["arena_bytes"] < report["arena_bytes_before"]
    offsets = re.findall(r"@1\+(\d+)", etlens("show", planned, "--memory").stdout)
    assert len(set(offsets)) > 1 and {int(offset) % alignment for offset in offsets} == {0}


class Peak(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("peak", torch.zeros(67))

    def forward(self, x, y):
        self.peak.copy_(torch.maximum(self.peak, x))
        return torch.minimum(torch.maximum(x + 1, y).sin(), y) + self.peak


@pytest.mark.parametrize("make", [Peak, lambda: Function(lambda x, y: (x + 1).maximum(y).sin())])
def test_a_result_planned_onto_its_operand_is_sound(make, tmp_path):
    calls = [(torch.randn(67), torch.randn(67)) for _ in range(2)]
    program, planned = tmp_path / "model.pte", tmp_path / "new.pte"
    in_place = frozenset({ops.edge.aten.maximum.default, ops.edge.aten.minimum.default})
    exported = torch.export.export(make(), calls[0])
    write(exported, program, run_reinplace_pass=True, reinplace_extra_ops=in_place)
    model = make()
    wanted = [model(*inputs) for inputs in calls][-1]

    assert etlens_json("verify", program)["problems"] == []
    (report,) = etlens_json("plan", program, "-o", planned)["methods"]
    assert report["was_sound"] and report["arena_bytes"] <= report["arena_bytes_before"]
    method = Runtime.get().load_program(planned).load_method("forward")
    assert_close([method.execute(inputs)[0].clone() for inputs in calls][-1], wanted)
    flags = [x for i in (0, 1) for x in ("--inputs", folder_of(tmp_path / str(i), calls[i]))]
    for mode in ("tuned", "faithful", "plain"):
        assert_close(last_outputs(program, *flags, "--mode", mode, calls=2)[0], wanted)


class Loss(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 1)

    def forward(self, x, y):
        return (self.linear(x) - y).pow(2).mean()


def test_a_training_program_gives_its_loss_gradients_and_parameters(tmp_path):
    model, inputs = Loss(), (torch.randn(5, 3), torch.randn(5, 1))
    program = write(_export_forward_backward(torch.export.export(model, inputs)), tmp_path / "a")
    loss, parameters = model(*inputs), list(model.parameters())
    wanted = [loss, *torch.autograd.grad(loss, parameters), *parameters]
    from_command = last_outputs(program, "--inputs", folder_of(tmp_path / "io", inputs))
    for found in (from_command, package.load(program)(*inputs)):
        for one, other in zip(found, wanted, strict=True):
            assert_close(one, other)


def test_weights_of_another_dim_order_are_refused(tmp_path):
    for name in ("contiguous_format", "channels_last"):
        layout = getattr(torch, name)
        model, x = torch.nn.Conv2d(2, 3, 2).to(memory_format=layout), torch.ones(1, 2, 3, 3)
        exported = torch.export.export(model, (x.to(memory_format=layout),))
        manager = to_edge(exported).to_executorch(ExecutorchBackendConfig(external_constants=True))
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}.pte").write_bytes(manager.buffer)
        manager.write_tensor_data_to_file(tmp_path / name)
    etlens("run", tmp_path / "channels_last.pte", tmp_path / "channels_last")
    message = refusal("run", tmp_path / "contiguous_format.pte", tmp_path / "channels_last")
    assert "weight has the dim order [0, 1, 2, 3] here, but [0, 2, 3, 1] in the .ptd" in message


def test_a_bundle_tests_a_mutated_input_too(tmp_path):
    x, bundle = torch.arange(4.0), tmp_path / "model.bpte"
    exported = torch.export.export(Function(lambda x: x.add_(1) * 2), (x.clone(),))
    program = write(exported, tmp_path / "model.pte")
    etlens("bundle", program, "--inputs", folder_of(tmp_path / "a", [x], [2 * x + 2]), "-o", bundle)
    (case,) = package.load(bundle).test_cases
    assert_close(case.expected[0], x + 1)
    stock = portable_lib._load_bundled_program_from_buffer(bundle.read_bytes())
    assert stock.verify_result_with_bundled_expected_output("forward", 0, 1e-4, 1e-5)
    etlens("run", bundle)

    wrong = folder_of(tmp_path / "b", [x], [x, 2 * x + 2])
    etlens("bundle", program, "--inputs", wrong, "-o", bundle)
    assert "mutated input 0: 4 of 4 elements differ" in etlens("run", bundle, status=1).stdout
    assert not package.load(bundle).run_tests()[0].passed


@pytest.mark.parametrize(
    ("make", "sizes"),
    [
        (lambda: torch.nn.Conv2d(1, 3, 3), (1, 1, 10, 6)),
        (lambda: torch.nn.Conv2d(4, 3, 1), (2, 4, 1, 1)),
        (lambda: torch.nn.Conv2d(3, 1, 3), (1, 3, 10, 6)),
        (lambda: torch.nn.Conv2d(3, 2, 3), (1, 3, 3, 3)),
        (torch.nn.Sigmoid, (1, 1, 10, 6)),
    ],
)
def test_an_ambiguous_channels_last_layout_is_refused_just_when_stock_fails(make, sizes, tmp_path):
    model = make()
    x = torch.randn(sizes).to(memory_format=torch.channels_last)
    lowered = to_edge_transform_and_lower(
        torch.export.export(model, (x,)), partitioner=[XnnpackPartitioner()]
    )
    program, io = tmp_path / "model.pte", folder_of(tmp_path / "io", [x])
    program.write_bytes(lowered.to_executorch().buffer)
    try:
        Runtime.get().load_program(program).load_method("forward").execute([x])
    except RuntimeError:
        message = refusal("run", program, "--inputs", io)
        assert re.search(r"put 0 \(f32\[.*\) is channels-last with one (channel|pixel)", message)
    else:
        assert_close(last_outputs(program, "--inputs", io)[0], model(x))
