"""Exports as people save them: torchao's subclasses, 8-bit floats, open bounds, any size rule."""

import importlib
import math

import pytest
import torch
from compile_check import check, refusal_of_call, run_on_upstream, sample, saved
from harness import etlens, refusal
from torch import nn
from torch.export import Dim
from torchao import quantization as ao

CONFIGS = {
    "8-bit weights": lambda: ao.IntxWeightOnlyConfig(torch.int8, ao.PerAxis(0)),
    "4-bit groups": lambda: ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)),
    "8da4w": lambda: ao.Int8DynamicActivationIntxWeightConfig(torch.int4, ao.PerGroup(32)),
    "int8 weight only": ao.Int8WeightOnlyConfig,
    "int8 dynamic": ao.Int8DynamicActivationInt8WeightConfig,
    "float8 weight only": ao.Float8WeightOnlyConfig,
}


@pytest.mark.parametrize("config", CONFIGS)
def test_torchao_weights_are_read_as_data(config):
    model = nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 32, bias=False))
    ao.quantize_(model, CONFIGS[config]())
    check(model, sample(3, 64), tolerance=1e-2 if "d" in config else 1e-4)


class Scaled(nn.Module):
    def __init__(self, dtype):
        super().__init__()
        self.register_buffer("scales", (sample(64, 64).exp() * 2).to(dtype))

    def forward(self, x):
        return x @ self.scales.float()


@pytest.mark.parametrize("dtype", [torch.float8_e8m0fnu, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_weight_of_8_bit_floats(dtype):
    check(Scaled(dtype), sample(2, 64))


def test_an_input_of_exponents_is_refused(tmp_path):
    source = saved(tmp_path, lambda x: x[1:], torch.ones(3).to(torch.float8_e8m0fnu))
    assert "a program cannot hold" in refusal("compile", source, "-o", tmp_path / "m.pte")


def test_max_dim_bounds_what_the_export_left_open(tmp_path):
    class Pairs(nn.Module):
        def forward(self, x, y):
            return x[:, None] * y[x.shape[0] :]

    rows = Dim("rows")
    source = saved(
        tmp_path, Pairs(), sample(3), sample(6), dynamic_shapes=[{0: rows}, {0: 2 * rows}]
    )
    program = tmp_path / "m.pte"
    assert "--max-dim x:0=1024" in refusal("compile", source, "-o", program)
    for bound in ("x:0=10", "y:-1=21", "0:0=10"):
        etlens("compile", source, "--max-dim", bound, "-o", program)
        inputs = sample(10), sample(20)
        ((found,),) = run_on_upstream(program, [inputs])
        torch.testing.assert_close(torch.from_numpy(found), Pairs()(*inputs))
        assert "10" in refusal_of_call(program, sample(11), sample(22))
    for bound, cause in (("z:0=9", "which are x:0, y:0"), ("x:0=2", "example"), ("x=9", "lacks")):
        assert cause in refusal("compile", source, "--max-dim", bound, "-o", program)


SIZES = {
    "root": lambda n: int(n**0.5) if isinstance(n, int) else torch.sym_int(n**0.5),
    "sqrt": lambda n: torch.sym_int(torch.sym_sqrt(n) * 2),
    "power of two": lambda n: 2 ** (n // 8),
    "negative power": lambda n: math.trunc(100 * torch.sym_float(n + 1) ** -1),
    "shifts": lambda n: (n >> 1) + (n << 2) + (1 << (n % 3)),
    "bits": lambda n: (n & 6) + (n | 9),
    "piecewise": lambda n: torch.sym_ite(n % 2 == 0, n // 2, n + 1),
}


@pytest.mark.parametrize("rule", SIZES)
def test_a_size_expression(rule):
    def sized(x):
        return x.sum() + torch.arange(SIZES[rule](x.shape[0]) + 2)

    more = [(sample(n),) for n in (2, 3, 7, 8, 9, 25, 40)]
    check(sized, sample(16), dynamic_shapes=[{0: Dim.DYNAMIC(max=40)}], more_inputs=more)


@pytest.mark.parametrize(
    ("holds", "broken"),
    [
        (lambda n: torch._sym_log2(n) < 4.5, 32),
        (lambda n: torch._sym_cos(n) < 0, 19),
        (lambda n: n & 3 == 0, 6),
        (lambda n: n**0.5 > 3, 9),
    ],
)
def test_a_guard_of_any_expression(holds, broken, tmp_path):
    def branching(x):
        return x + 1 if holds(torch.sym_max(x.shape[0], 1)) else x

    source = saved(tmp_path, branching, sample(16), dynamic_shapes=[{0: Dim.DYNAMIC(max=40)}])
    etlens("compile", source, "-o", tmp_path / "m.pte")
    list(run_on_upstream(tmp_path / "m.pte", [(sample(16),)]))
    refusal_of_call(tmp_path / "m.pte", sample(broken))


def test_the_llm_librarys_other_kernels():
    importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
    llama = torch.ops.llama

    def layers(x, state):
        gates = x[..., 0].sigmoid()
        return {
            "hadamard": llama.fast_hadamard_transform(x),
            "delta": llama.gated_delta_rule(x, x / 4, x, gates, gates, state),
            "channelwise": llama.channelwise_gated_delta_rule(
                x, x / 4, x, x.sigmoid(), gates, state
            ),
        }

    state = sample(1, 2, 8, 8)
    shapes = {2: Dim("positions", max=9)}, None
    more = [(sample(1, 2, 9, 8), state)]
    check(layers, sample(1, 2, 3, 8), state, dynamic_shapes=shapes, more_inputs=more)


def test_a_reshaped_output_is_not_copied():
    method = check(nn.Linear(4, 1000, bias=False), sample(2, 8, 4), targets=["portable"])
    assert method["arena_bytes"] < 1.1 * 2 * 8 * 1000 * 4


def test_a_refusal_says_what_to_do_instead(tmp_path):
    source = saved(tmp_path, lambda x: torch.linalg.pinv(x).i0(), sample(3, 3))
    message = refusal("compile", source, "-o", tmp_path / "m.pte")
    assert "use linalg.qr, solve or cholesky" in message and "keep it in a buffer" in message
    assert "run_decompositions" not in message
