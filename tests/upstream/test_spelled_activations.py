"""Activations that an export spells out are fused into the layer before, and lookalikes are not."""

import math

import numpy as np
import pytest
import torch
from executorch.exir import to_edge
from harness import etlens, etlens_json
from torch import nn


def gpt2_gelu(x, cubic=0.044715):
    inner = math.sqrt(2 / math.pi) * (x + cubic * torch.pow(x, 3.0))
    return 0.5 * x * (1.0 + torch.tanh(inner))


def silu_plus_its_gate(x):
    gate = torch.sigmoid(x)
    return x * gate + gate


class Layer(nn.Module):
    def __init__(self, activation):
        super().__init__()
        self.linear = nn.Linear(8, 40)
        self.activation = activation

    def forward(self, x):
        return self.activation(self.linear(x))


@pytest.mark.parametrize(
    ("activation", "is_fused"),
    [
        (nn.functional.silu, True),
        (nn.functional.hardswish, True),
        (gpt2_gelu, True),
        (silu_plus_its_gate, False),
        (lambda x: x * (x + 3).clamp(min=0).clamp(max=5) / 6, False),
        (lambda x: gpt2_gelu(x, cubic=0.05), False),
    ],
)
def test_only_the_real_thing_is_fused(activation, is_fused, tmp_path):
    layer, x = Layer(activation), 4 * torch.randn(2, 3, 8)
    program, trace = tmp_path / "model.pte", tmp_path / "run.etdp"
    program.write_bytes(to_edge(torch.export.export(layer, (x,))).to_executorch().buffer)
    np.save(tmp_path / "input_0.npy", x.numpy())

    etlens("run", program, "--inputs", tmp_path, "--output-dir", tmp_path, "--trace", trace)
    found = np.load(tmp_path / "0" / "output_0.npy")
    np.testing.assert_allclose(found, layer(x).detach().numpy(), rtol=1e-4, atol=1e-5)
    events = etlens_json("inspect", trace)["blocks"][1]["events"]
    products = [event for event in events if event["name"] == "native_call_mul.out"]
    assert {"fused" in (event.get("tuning") or "") for event in products} == {is_fused}
