"""Graphs that PT2E or torchao quantized compile to XNNPACK's integer nodes."""

import re

import numpy as np
import pytest
import torch
from compile_check import export, run_on_etlens, run_on_upstream, sample
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from harness import etlens, etlens_json
from torch import nn
from torchao.quantization import (
    Int8DynamicActivationIntxWeightConfig,
    IntxWeightOnlyConfig,
    PerAxis,
    PerGroup,
    quantize_,
)
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.utils import unwrap_tensor_subclass

pytestmark = pytest.mark.filterwarnings("ignore")

DYNAMIC = {"is_per_channel": True, "is_dynamic": True}
FOUR_BITS = DYNAMIC | {"weight_qmin": -8, "weight_qmax": 7}


def by_pt2e(model, x, shapes=None, **config):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**config))
    observed = prepare_pt2e(export(model.eval(), x, dynamic_shapes=shapes).module(), quantizer)
    observed(x)
    return convert_pt2e(observed)


def filters_of(folder, model, x, least_snr, shapes=None, decomposed=False):
    """Requires eager's output on both runtimes. Gives the filters' types, and the report."""
    exported = export(model, x, dynamic_shapes=shapes)
    torch.export.save(
        exported.run_decompositions() if decomposed else exported, folder / "model.pt2"
    )
    program, record = folder / "model.pte", folder / "model.etrecord"
    files = folder / "model.pt2", "-o", program, "--record", record
    report = etlens_json("compile", *files, "--target", "xnnpack")["methods"][0]
    expected = model(x).detach().float().numpy()
    for run in run_on_upstream, run_on_etlens:
        ((found,),) = run(program, [(x,)])
        noise = np.square(found - expected).sum()
        assert noise <= np.square(expected).sum() * 10 ** (-least_snr / 10), run.__name__
    etlens("compare", program, record, "--inputs", folder / "0")
    shown = etlens("show", program).stdout
    return re.findall(r"(?:Connected|Convolution)\(v\d+, const (\w+)", shown), report


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU())
        self.depthwise = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.ReLU6())
        self.up = nn.ConvTranspose2d(16, 4, 2, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 6))

    def forward(self, x):
        x = nn.functional.max_pool2d(self.first(x), 2)
        y = (x + self.depthwise(x)).relu()
        return self.head(self.up(torch.cat([y, y * x], 1)))


class Gated(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(width, 64), nn.Linear(width, 64), nn.Linear(64, 9)

    def forward(self, x):
        return self.down(self.gate(x).relu() * self.up(x))


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("is_per_channel", [False, True])
def test_static_int8(is_per_channel, decomposed, tmp_path):
    x = sample(4, 3, 12, 12)
    model = by_pt2e(Residual(), x, is_per_channel=is_per_channel)
    filters, report = filters_of(tmp_path, model, x, 40, decomposed=decomposed)
    assert (filters, report["delegate_calls"], report["undelegated"]) == (["qcint8"] * 4, 1, [])


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize(
    ("config", "width", "expected"),
    [
        ({"is_per_channel": True}, 64, ["qcint8"] * 3),
        (DYNAMIC, 64, ["qcint8"] * 3),
        (FOUR_BITS, 64, ["qcint4"] * 3),
        (FOUR_BITS, 33, ["qcint8", "qcint8", "qcint4"]),  # An odd width cannot be packed.
    ],
)
def test_linear_layers_of_any_length(config, width, expected, decomposed, tmp_path):
    x, shapes = sample(2, 5, width), [{1: torch.export.Dim("n", max=9)}]
    model = by_pt2e(Gated(width), x, shapes, **config)
    filters, report = filters_of(tmp_path, model, x, 30, shapes, decomposed)
    assert (filters, report["delegate_calls"], report["undelegated"]) == (expected, 1, [])


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("config", [{"is_per_channel": True}, DYNAMIC], ids=["static", "dynamic"])
def test_a_transformer_layer_is_one_call(config, decomposed, tmp_path):
    x, shapes = sample(2, 7, 32), [{1: torch.export.Dim("n", max=9)}]
    layer = nn.TransformerEncoderLayer(32, 2, 48, batch_first=True)
    model = by_pt2e(layer, x, shapes, **config)
    filters, report = filters_of(tmp_path, model, x, 30, shapes, decomposed)
    assert (filters, report["delegate_calls"]) == (["qcint8"] * 4, 1)


def test_dynamic_convolutions(tmp_path):
    x = sample(2, 3, 8, 8)
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.Tanh(), nn.Conv2d(8, 4, 3))
    filters, _ = filters_of(tmp_path, by_pt2e(model, x, **DYNAMIC), x, 30)
    assert filters == ["qcint8"] * 2


def by_torchao(model, config, kinds=(nn.Linear,)):
    quantize_(model, config, lambda module, _: isinstance(module, kinds))
    return unwrap_tensor_subclass(model)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_groups_of_four_bits(dtype, tmp_path):
    config = Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32))
    model = by_torchao(Gated().to(dtype), config)
    filters, report = filters_of(tmp_path, model, sample(2, 5, 64).to(dtype), 30)
    assert (filters, report["delegate_calls"]) == (["qbint4"] * 3, 1)


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (Int8DynamicActivationIntxWeightConfig(torch.int8, PerAxis(0)), ["qcint8"] * 3),
        (IntxWeightOnlyConfig(torch.int8, PerAxis(0)), ["qcint8"] * 3),
        (IntxWeightOnlyConfig(torch.int4, PerAxis(0)), ["qcint4"] * 3),
        # XNNPACK has no node for these two, so their weights are widened in each call.
        (IntxWeightOnlyConfig(torch.int4, PerGroup(32)), []),
        (Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(16)), []),
    ],
)
def test_torchaos_other_schemes(config, expected, tmp_path):
    filters, _ = filters_of(tmp_path, by_torchao(Gated(), config), sample(2, 5, 64), 35)
    assert filters == expected
    assert (tmp_path / "model.pte").stat().st_size < 3 * sum(
        w.numel() for w in Gated().parameters()
    )


def test_a_quantized_table_is_not_widened_whole(tmp_path):
    model = nn.Sequential(nn.Embedding(1000, 64), nn.Linear(64, 8))
    model = by_torchao(model, IntxWeightOnlyConfig(torch.int4, PerGroup(32)), nn.Embedding)
    _, report = filters_of(tmp_path, model, torch.randint(1000, (2, 3)), 100)
    assert report["arena_bytes"] < 10_000
