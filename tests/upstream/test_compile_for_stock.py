"""The compiler goes round half precision's overflows and the stock runtime's faults, or refuses."""

import numpy as np
import pytest
import torch
from compile_check import check, sample, saved
from executorch.runtime import Runtime
from harness import etlens, refusal
from torch import nn
from torch._higher_order_ops.map import map as map_over
from torch.ao.quantization.fx import _decomposed  # noqa: F401
from torch.export import Dim
from torch.export.experimental import _export_forward_backward
from torch.nn import functional
from torchao.quantization.quant_primitives import dequantize_affine


def overflowing(tens, hundreds):
    heads = hundreds[:64].view(1, 1, 1, 64)
    return {
        "normalize": functional.normalize(tens[None]),
        "softplus": functional.softplus(tens[:3] + torch.tensor([2, 5, 9])),
        "norm": tens.norm(),
        "mse": functional.mse_loss(tens, tens * 0),
        "l1": functional.l1_loss(hundreds, hundreds * 0),
        "attention": functional.scaled_dot_product_attention(heads, heads, heads),
        "weight_norm": torch._weight_norm(tens[None], tens[None, :1]),
        "hypot": torch.hypot(hundreds * 3, hundreds * 3),
        "std": torch.cat([hundreds[:1] * 3, hundreds[:1] * -3]).std(),
        "cosine": functional.cosine_similarity(tens, tens, 0),
        "hardswish": functional.hardswish(hundreds * 120),
        "glu": functional.glu(-tens),
        "logit": (tens / 16).logit(),
        "item": tens * tens[0].item(),
        "tiny factor": hundreds * 100 * torch.tensor(1e-8),
        "batch_norm": functional.batch_norm(
            hundreds[:1, None] * 10, tens[:1], tens[:1] * 1e-5, tens[:1] * 1e-3
        ),
        "flat layer_norm": functional.layer_norm(tens, [768], eps=1e-12),
    }


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("level", "01")
def test_half_precision_computes_in_float32(dtype, level):
    inputs = (torch.full([768], value, dtype=dtype) for value in (10, 100))
    check(overflowing, *inputs, tolerance=2 * torch.finfo(dtype).eps, flags=["-O", level])


def test_constants_fold_in_float32():
    tens, hundreds = (torch.full([768], value, dtype=torch.float16) for value in (10, 100))
    check(lambda x: (x, overflowing(tens, hundreds)["normalize"] + x), tens, tolerance=2e-3)


def test_group_norm_does_not_cancel():
    flat = torch.tensor([0.9, 7.7, 200.3]).view(1, 3, 1, 1).expand(1, 3, 64, 64)
    check(functional.instance_norm, flat.contiguous(), tolerance=1e-2)
    check(nn.GroupNorm(2, 4), sample(2, 4, 16, 16) + 300, tolerance=1e-3)


@pytest.mark.parametrize("level", "01")
def test_alpha_scales_the_second_operand(level):
    def sums(one, many):
        return (
            one.add(many, alpha=2),
            one.sub(many, alpha=3),
            torch.addcmul(one, many, many, value=0.5),
        )

    check(sums, sample(1), sample(4, seed=1), flags=["-O", level])
    check(
        sums,
        sample(3),
        sample(1),
        dynamic_shapes=({0: Dim("n", max=4)}, None),
        more_inputs=[(sample(1), sample(1))],
    )


def test_integers_keep_their_low_digits():
    def exact(x, n):
        odd = 2 * x + 1
        results = (odd.sum(0), odd.floor(), odd.fmod(7), odd.div(-3, rounding_mode="trunc"))
        return [
            value % 1000 for value in (*results, n**19, 7 ** (n + 12), n ** (n * 2), n << (n * 9))
        ]

    check(exact, torch.tensor([2**60 + 3, -(2**58), 2**25]), torch.tensor([9, -3, 7]), tolerance=0)


def test_sizes_mix_with_floats_and_bits():
    def scaled(x):
        n = x.shape[0]
        return (
            x + (n & 3),
            x + (n | 5),
            x * torch.sym_max(n / 4, 1.0),
            x * torch.sym_min(n / 4, 1.0),
        )

    check(
        scaled,
        sample(6, 3),
        dynamic_shapes=({0: Dim("n", min=2, max=16)},),
        more_inputs=[(sample(3, 3),)],
    )


def test_map_over_rows_of_a_dynamic_length():
    calls = [(sample(3, n),) for n in (8, 2, 5)]
    check(
        lambda x: map_over(torch.sin, x),
        sample(3, 4),
        dynamic_shapes=({1: Dim("n", min=2, max=8)},),
        more_inputs=calls,
    )


@pytest.mark.parametrize("sizes", [[2], [9, 9], [2, 2, 2], [15, 130], [9, 3, 4]], ids=str)
def test_a_scale_factor_that_keeps_or_doubles_a_size(sizes):
    blend = ("linear", "bilinear", "trilinear")[len(sizes) - 1]

    def resized(x):
        return {
            f"{mode} {factor}": functional.interpolate(x, scale_factor=factor, mode=mode)
            for mode in ("nearest", "nearest-exact", blend)
            for factor in (1.05, 2.06)
        }

    check(resized, sample(1, 1, *sizes))


def test_small_scales_are_chosen_as_in_pytorch():
    def parameters(x):
        ops = torch.ops.quantized_decomposed
        whole = ops.choose_qparams.tensor(x, -128, 127, 1e-9, torch.int8)
        tokens = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
        return whole[0].log(), whole[1], tokens[0].log(), tokens[1]

    check(parameters, sample(3, 8) * 1e-4)


class NarrowWeights(nn.Module):
    def __init__(self):
        super().__init__()
        for name in ("affine", "plain"):
            self.register_buffer(name, torch.randint(-99, 99, (128, 128), dtype=torch.int8))
        self.register_buffer("scales", torch.rand(128, 1) / 99)
        self.register_buffer("half_weight", torch.randn(128, 128).half())

    def forward(self, x):
        affine = dequantize_affine(self.affine, [1, 128], self.scales, None, torch.int8)
        x = functional.linear(functional.linear(x, affine), self.plain * self.scales)
        return functional.linear(x, self.half_weight.float())


def test_narrow_weights_stay_narrow(tmp_path):
    check(NarrowWeights(), sample(1, 128), tolerance=1e-3)
    etlens("compile", saved(tmp_path, NarrowWeights(), sample(1, 128)), "-o", tmp_path / "m.pte")
    assert (tmp_path / "m.pte").stat().st_size < 4 * 128 * 128 + 6000


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x, target):
        prediction = self.layer(x)
        return functional.mse_loss(prediction, target), prediction.detach()


def test_a_training_program_gives_its_loss_gradients_and_parameters(tmp_path):
    model, inputs = Regression(), (sample(5, 3), sample(5, 2, seed=1))
    source, record, program = (tmp_path / name for name in ("m.pt2", "m.etrecord", "m.pte"))
    torch.export.save(_export_forward_backward(torch.export.export(model, inputs)), source)
    loss, prediction = model(*inputs)
    parameters = list(model.parameters())
    expected = [loss, prediction, *torch.autograd.grad(loss, parameters), *parameters]

    for files in ([source, "--record", record], [record]):
        etlens("compile", *files, "-o", program)
        loaded = Runtime.get().load_program(program)
        torch.testing.assert_close(loaded.load_method("forward").execute(inputs), expected)
        told = {
            name: loaded.load_method(f"__et_training_{name}_forward").execute([])
            for name in ("gradients_index", "parameters_index", "fqn")
        }
        assert told == {
            "gradients_index": [2],
            "parameters_index": [4],
            "fqn": ["layer.weight", "layer.bias"],
        }


def test_a_dynamic_number_among_the_inputs_is_refused(tmp_path):
    source = saved(tmp_path, torch.add, sample(3), 4, dynamic_shapes=(None, Dim.DYNAMIC))
    assert "is a dynamic number" in refusal("compile", source, "-o", tmp_path / "m.pte")
    assert not (tmp_path / "m.pte").exists()
    etlens("run", source, "--input", "[1,2,3]", "--input", "7", "--output-dir", tmp_path)
    assert np.load(tmp_path / "0" / "output_0.npy").tolist() == [8, 9, 10]


def test_a_call_with_no_way_round_is_refused(tmp_path):
    source = saved(tmp_path, lambda x: x.to(torch.float8_e4m3fn).float(), sample(3))
    assert "the stock runtime would reject aten::_to_copy.out" in refusal(
        "compile", source, "-o", tmp_path / "m.pte"
    )
