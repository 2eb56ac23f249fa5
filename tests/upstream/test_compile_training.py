"""A joint graph's program trains on the stock runtime as its model does in PyTorch."""

import copy

import pytest
import torch
from compile_check import TARGETS, run_on_etlens, sample
from executorch.exir import to_edge
from harness import etlens, refusal
from torch import nn
from torch.export.experimental import _export_forward_backward

STEPS = 4
RATE = 0.1


class WithLoss(nn.Module):
    def __init__(self, *layers):
        super().__init__()
        self.layers = nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(3))

    def forward(self, x, labels):
        return nn.functional.cross_entropy(self.layers(x), labels)


class Distances(nn.Module):
    def __init__(self, p):
        super().__init__()
        self.p, self.centers = p, nn.Parameter(sample(10, 10))

    def forward(self, x):
        return torch.cdist(x, self.centers, self.p) / 10


def images():
    return sample(4, 2, 9, 8)


NETWORKS = {
    "convolutions": lambda: (
        images(),
        [
            nn.Conv2d(2, 4, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(3, 2, 1),
            nn.Conv2d(4, 6, (2, 3), stride=2, padding=2, dilation=(2, 1), groups=2, bias=False),
            nn.ConvTranspose2d(6, 4, 3, stride=2, padding=1, output_padding=1, groups=2),
            nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
            nn.AdaptiveAvgPool2d((3, 2)),
        ],
    ),
    "norms": lambda: (
        images(),
        [nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.SiLU(), nn.GroupNorm(2, 4), nn.Hardswish()],
    ),
    "a bias that its norm cancels": lambda: (
        sample(4, 2, 34, 34),
        [
            nn.Conv2d(2, 8, 3),
            nn.BatchNorm2d(8),
            nn.ReLU(),
            nn.Conv2d(8, 8, 3),
            nn.BatchNorm2d(8),
            nn.AvgPool2d(10),
        ],
    ),
    "weight norms and distances": lambda: (
        sample(4, 2, 12),
        [nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 3)), Distances(2.0), Distances(1.0)],
    ),
    "lines and volumes": lambda: (
        sample(4, 2, 48),
        [nn.Conv1d(2, 2, 1), nn.Unflatten(2, (3, 4, 4)), nn.Conv3d(2, 3, 2), nn.MaxPool3d(2)],
    ),
    "resizing": lambda: (
        images(),
        [
            nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"),
            nn.Upsample(scale_factor=2),
            nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"),
            nn.Upsample(size=(5, 7), mode="bilinear"),
        ],
    ),
    "transformer": lambda: (
        torch.randint(0, 10, (4, 5)),
        [
            nn.Embedding(10, 8, padding_idx=0),
            nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True),
        ],
    ),
}


def joint_graph(x, layers):
    model, inputs = WithLoss(*layers), (x, torch.tensor([0, 2, 1, 2]))
    model(*inputs)  # It gives the last layer its size.
    exported = torch.export.export(copy.deepcopy(model), inputs)
    return model, inputs, _export_forward_backward(exported)


def losses_in_pytorch(model, inputs):
    optimizer = torch.optim.SGD(model.parameters(), RATE)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = model(*inputs)
        loss.backward()
        optimizer.step()
        yield loss.item()


def losses_on_stock(program, inputs):
    """Through the bindings that hand out the parameters themselves, and their optimizer."""
    from executorch.extension.training import (
        _load_for_executorch_for_training_from_buffer,
        get_sgd_optimizer,
    )

    module = _load_for_executorch_for_training_from_buffer(program.read_bytes())
    optimizer = None
    for _ in range(STEPS):
        (loss,) = module.forward_backward("forward", inputs)
        optimizer = optimizer or get_sgd_optimizer(module.named_parameters(), RATE, 0, 0, 0, False)
        optimizer.step(module.named_gradients())
        yield loss.item()


@pytest.mark.parametrize("network", NETWORKS)
def test_gradient_descent_follows_pytorch(network, tmp_path):
    model, inputs, joint = joint_graph(*NETWORKS[network]())
    source, record = tmp_path / "m.pt2", tmp_path / "m.etrecord"
    torch.export.save(joint, source)
    gradients = torch.autograd.grad(model(*inputs), list(model.parameters()))
    expected = list(losses_in_pytorch(model, inputs))
    assert expected[-1] < expected[0]

    for target in TARGETS:
        program = tmp_path / f"{target}.pte"
        etlens("compile", source, "--target", target, "-o", program, "--record", record)
        assert list(losses_on_stock(program, inputs)) == pytest.approx(expected, rel=1e-3)
        (outputs,) = run_on_etlens(program, [inputs])
        found = [torch.from_numpy(output) for output in outputs[1 : 1 + len(gradients)]]
        torch.testing.assert_close(found, gradients, rtol=1e-3, atol=1e-5)
        etlens("compare", program, record, source, "--inputs", tmp_path / "0")


def test_a_gradient_that_is_left_out_gets_advice(tmp_path):
    *_, joint = joint_graph(torch.randint(0, 10, (4, 5)), [nn.EmbeddingBag(10, 8)])
    torch.export.save(joint, tmp_path / "m.pt2")
    assert "train an Embedding" in refusal("compile", tmp_path / "m.pt2", "-o", tmp_path / "m.pte")


def test_upstreams_training_program_runs(tmp_path):
    model, inputs, joint = joint_graph(images(), [nn.Conv2d(2, 3, 3), nn.MaxPool2d(2)])
    program = tmp_path / "m.pte"
    program.write_bytes(to_edge(joint).to_executorch().buffer)
    gradients = torch.autograd.grad(model(*inputs), list(model.parameters()))
    (outputs,) = run_on_etlens(program, [inputs])
    torch.testing.assert_close([torch.from_numpy(x) for x in outputs[1:5]], gradients)
