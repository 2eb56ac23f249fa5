"""`run` gives the very bits of XNNPACK's static int8 nodes, and packs a portable int8 weight."""

import re

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # Registers the operators.
from compile_check import export, run_on_upstream, sample, saved
from executorch.backends.xnnpack.utils.configs import get_xnnpack_edge_compile_config
from executorch.backends.xnnpack.utils.quant_utils import is_dequant, is_quant, tag_as_implicit_q_dq
from executorch.exir import to_edge
from executorch.exir.backend.backend_api import to_backend
from harness import etlens, etlens_json
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore")

OPS = torch.ops.quantized_decomposed
INT8 = -128, 127, torch.int8
INPUT = 0.0213, -11  # A scale and a zero point.
OTHER = 0.0371, 23


def rounded(x, parameters=INPUT):
    levels = OPS.quantize_per_tensor(x, *parameters, *INT8)
    return OPS.dequantize_per_tensor(levels, *parameters, *INT8)


class Weighted(nn.Module):
    """A layer with int8 weights, which have a scale for each output."""

    def __init__(self, function, *sizes, axis=0, **settings):
        super().__init__()
        self.function, self.axis, self.settings = function, axis, settings
        random = torch.Generator().manual_seed(0)
        levels = torch.randint(-127, 128, sizes, dtype=torch.int8, generator=random)
        typical = (levels.numel() / sizes[axis]) ** -0.5 / 100
        self.register_buffer("levels", levels)
        self.register_buffer("scales", (0.5 + torch.rand(sizes[axis], generator=random)) * typical)
        self.register_buffer("zeros", torch.zeros(sizes[axis], dtype=torch.int64))
        self.register_buffer("bias", sample(sizes[axis]))

    def forward(self, x):
        stored = self.levels, self.scales, self.zeros, self.axis, -127, 127, torch.int8
        return self.function(x, OPS.dequantize_per_channel(*stored), self.bias, **self.settings)


class Static(nn.Module):
    def __init__(self, layer, result):
        super().__init__()
        self.layer, self.result = layer, result

    def forward(self, x):
        return rounded(self.layer(rounded(x)), self.result)


def other(x):
    return rounded(functional.gelu(x), OTHER)


IMAGE = 2, 6, 19, 17
UP = functional.conv_transpose2d
LAYERS = {
    "FullyConnected": (Weighted(functional.linear, 37, 17), OTHER),
    "Convolution": (Weighted(functional.conv2d, 35, 6, 3, 2, stride=(2, 1), padding=1), OTHER),
    "Convolution in groups": (Weighted(functional.conv2d, 8, 3, 3, 3, groups=2, dilation=2), OTHER),
    "DepthwiseConvolution": (Weighted(functional.conv2d, 6, 1, 5, 5, groups=6, padding=2), OTHER),
    "DepthwiseConvolution doubling": (Weighted(functional.conv2d, 12, 1, 3, 3, groups=6), OTHER),
    "TransposedConvolution": (Weighted(UP, 6, 5, 3, 3, axis=1, stride=2, padding=1), OTHER),
    "TransposedConvolution cropped": (Weighted(UP, 6, 5, 2, 3, axis=1, stride=3, padding=2), OTHER),
    "Add": (lambda x: x + other(x), (0.041, 5)),
    "Add with a clamp": (lambda x: functional.relu6(x + other(x)), (0.041, -99)),
    "Subtract": (lambda x: x - other(x), (0.011, 5)),
    "Multiply": (lambda x: x * other(x), (0.019, -70)),
    "Sigmoid": (torch.sigmoid, (1 / 256, -128)),
    "Tanh": (torch.tanh, (1 / 128, 0)),
    "Gelu": (functional.gelu, (0.0113, -110)),
    "Hardswish": (functional.hardswish, (0.0113, -90)),
    "Clamp": (lambda x: functional.hardtanh(x, -0.7, 1.3), INPUT),
    "Convert": (lambda x: x, OTHER),
    "MaxPooling": (lambda x: functional.max_pool2d(x, 3, 2, 1), INPUT),
    "GlobalAveragePooling": (lambda x: x.mean((2, 3), keepdim=True), (0.0011, 7)),
    "Concatenate": (lambda x: torch.cat([x, rounded(x.tanh())], 1), INPUT),
    "Pad": (lambda x: functional.pad(x, (1, 2, 0, 3), value=0.5), INPUT),
    "ResizeBilinear": (lambda x: functional.interpolate(x, (31, 24), mode="bilinear"), INPUT),
}


# No partitioner gives XNNPACK these in int8, though it takes them.
RARE_LAYERS = {
    "Clamp to other levels": (lambda x: functional.hardtanh(x, -0.7, 1.3), (0.009, -40)),
    "LeakyRelu": (lambda x: functional.leaky_relu(x, 0.13), (0.0171, -60)),
    "Elu": (functional.elu, (0.0171, -60)),
    "BatchMatrixMultiply": (lambda x: torch.bmm(x, rounded(x.tanh(), (0.008, 0))), (0.11, -30)),
}


def run_in_mode(program, x, mode):
    folder = program.parent
    np.save(folder / "x.npy", x.numpy())
    flags = "--input", folder / "x.npy", "--mode", mode, "--output-dir", folder / mode
    assert etlens_json("run", program, *flags)["mode"] == mode
    return np.load(folder / mode / "0" / "output_0.npy")


def assert_same_bits(program, name, x):
    assert re.search(rf"qint8\[[^\n]* = {name.split()[0]}\(", etlens("show", program).stdout)
    ((expected,),) = run_on_upstream(program, [(x,)])
    assert len(np.unique(expected)) > 8
    for mode in "tuned", "faithful", "plain":
        np.testing.assert_array_equal(run_in_mode(program, x, mode), expected, mode)


@pytest.mark.parametrize("name", LAYERS)
def test_a_static_node_gives_the_bits_of_xnnpack(name, tmp_path):
    x, program = sample(*IMAGE), tmp_path / "model.pte"
    source = saved(tmp_path, Static(*LAYERS[name]), x)
    etlens("compile", source, "--target", "xnnpack", "-o", program)
    assert_same_bits(program, name, x)


@pytest.mark.parametrize("name", RARE_LAYERS)
def test_a_rare_static_node_gives_the_bits_of_xnnpack(name, tmp_path):
    x, program = sample(6, 19, 19), tmp_path / "model.pte"
    edge = to_edge(
        export(Static(*RARE_LAYERS[name]), x), compile_config=get_xnnpack_edge_compile_config()
    )
    nodes = edge.exported_program().graph.nodes
    for inner in [node for node in nodes if is_quant(node) or is_dequant(node)][1:-1]:
        tag_as_implicit_q_dq(inner)
    program.write_bytes(to_backend("XnnpackBackend", edge.exported_program(), []).buffer())
    assert_same_bits(program, name, x)


@pytest.mark.parametrize(
    "layer",
    [
        Weighted(functional.linear, 37, 17),
        Weighted(functional.conv2d, 36, 4, 3, 3, groups=2, padding=1),
        Weighted(functional.conv2d, 8, 1, 3, 3, groups=8),
    ],
    ids=["linear", "convolution", "depthwise"],
)
def test_a_portable_layer_with_int8_weights_agrees_with_pytorch(layer, tmp_path):
    x, program = sample(2, 8, 19, 17), tmp_path / "model.pte"
    etlens("compile", saved(tmp_path, layer, x), "-o", program)
    np.testing.assert_allclose(run_in_mode(program, x, "tuned"), layer(x), atol=1e-5)
