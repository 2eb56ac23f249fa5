"""`etlens.compare` judges each quantized layer by the noise that its own scales predict."""

import copy

import etlens
import pytest
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from torch import nn, randn
from torch.export import export
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

pytestmark = pytest.mark.filterwarnings("ignore")

SHAPE = 16, 32
SCHEMES = {
    "per_tensor": {},
    "per_channel": {"is_per_channel": True},
    "dynamic": {"is_per_channel": True, "is_dynamic": True},
    "four_bits": {"is_per_channel": True, "is_dynamic": True, "weight_qmin": -8, "weight_qmax": 7},
}


def layers():
    model = nn.Sequential(
        nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 8)
    )
    for layer in model[::2]:
        nn.init.kaiming_normal_(layer.weight)
    return model


def quantized(model, scheme):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**SCHEMES[scheme]))
    observed = prepare_pt2e(export(copy.deepcopy(model), (randn(SHAPE),)).module(), quantizer)
    for _ in range(16):
        observed(randn(SHAPE))
    return convert_pt2e(observed)


def files_of(converted, folder, delegates=False):
    exported = export(converted, (randn(SHAPE),))
    files = folder / "model.pte", folder / "model.etrecord"
    if not delegates:
        etlens.compile(exported).save(*files)
        return files
    lowered = exir.to_edge_transform_and_lower(
        exported, partitioner=[XnnpackPartitioner()], generate_etrecord=True
    ).to_executorch()
    files[0].write_bytes(lowered.buffer)
    lowered.get_etrecord().save(str(files[1]))
    return files


def compared(files, model, calls=1):
    """Against the float model, and against only its outputs."""
    inputs = [randn(SHAPE) for _ in range(calls)]
    cases = [etlens.TestCase([x], [model(x).detach()]) for x in inputs]
    exported = export(model, (inputs[0],))
    return (
        etlens.compare(*files, exported, inputs=[[x] for x in inputs]),
        etlens.compare(*files, inputs=cases),
    )


def middle_layer(converted):
    return [node for node in converted.graph.nodes if "linear" in str(node.target)][1]


@pytest.mark.parametrize(
    ("scheme", "delegates"),
    [(scheme, False) for scheme in SCHEMES] + [("per_tensor", True), ("four_bits", True)],
)
def test_a_sound_model_raises_no_alarm(scheme, delegates, tmp_path):
    model = layers()
    for comparison in compared(files_of(quantized(model, scheme), tmp_path, delegates), model, 4):
        assert comparison.ok, comparison.verdict
        low, high = (8, 22) if scheme == "four_bits" else (25, 45)
        assert [low < output.snr_db < high for output in comparison.outputs] == [True] * 4


@pytest.mark.parametrize(
    ("scheme", "fault", "delegates"),
    [
        ("per_channel", "zero_rows", False),
        ("per_channel", "scale", True),
        ("dynamic", "scale", False),
        ("four_bits", "scale", False),
    ],
)
def test_a_ruined_layer_is_named(scheme, fault, delegates, tmp_path):
    model = layers()
    converted = quantized(model, scheme)
    levels, scales = (
        getattr(converted, x.target) for x in middle_layer(converted).args[1].args[:2]
    )
    if fault == "zero_rows":
        levels[:4] = 0
    else:
        scales *= 1.6 if scheme == "four_bits" else 1.1
    beside_model, beside_outputs = compared(files_of(converted, tmp_path, delegates), model)
    (found,) = beside_model.divergences
    assert (found.module, found.cause.kind) == ("2", "weight")
    if not delegates:
        assert "(aten.addmm.default) in module 2 " in beside_model.verdict
    assert beside_outputs.first_divergence.kind == "output"


def test_a_dequantize_with_another_scale_than_its_quantize(tmp_path):
    model = layers()
    converted = quantized(model, "per_tensor")
    dequantize = middle_layer(converted).args[0]
    dequantize.update_arg(1, dequantize.args[1] * 1.2)
    converted.recompile()
    (found,) = compared(files_of(converted, tmp_path), model)[0].divergences
    assert found.op == "quantized_decomposed.dequantize_per_tensor.default"


def test_an_outlier_weight_is_named_unless_it_has_its_own_scale(tmp_path):
    model = layers()
    with torch.no_grad():
        model[2].weight[0] = 0
        model[2].weight[0, 0] = -20  # The ReLU hides it, but it stretches the range.
    for comparison in compared(files_of(quantized(model, "per_tensor"), tmp_path), model):
        (found,) = comparison.divergences
        assert (found.module, found.cause.kind) == ("2", "coarse")
    for comparison in compared(files_of(quantized(model, "per_channel"), tmp_path), model):
        assert comparison.ok


def test_a_range_of_activations_that_is_far_too_wide(tmp_path):
    model = layers()
    converted = quantized(model, "per_channel")
    dequantize = middle_layer(converted).args[0]
    for node in dequantize, dequantize.args[0]:
        node.update_arg(1, node.args[1] * 16)
    converted.recompile()
    (found,) = compared(files_of(converted, tmp_path), model)[0].divergences
    assert found.cause.kind == "coarse" and "relu" in found.cause.name


def test_one_output_near_zero_is_no_fault_unless_all_are(tmp_path):
    model = nn.Linear(32, 1, bias=False)
    inputs = [randn(1, 32) for _ in range(64)]
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config())

    def files_for(calibration):
        observed = prepare_pt2e(export(copy.deepcopy(model), (inputs[0],)).module(), quantizer)
        for x in calibration:
            observed(x)
        files = tmp_path / "model.pte", tmp_path / "model.etrecord"
        etlens.compile(export(convert_pt2e(observed), (inputs[0],))).save(*files)
        return files

    def cases(calls):
        return [etlens.TestCase([x], [model(x).detach()]) for x in calls]

    direction = model.weight.detach() / model.weight.detach().square().sum()
    near_zero = inputs[0] + (0.002 - model(inputs[0]).item()) * direction
    files = files_for([*inputs, near_zero])
    for calls in [near_zero], [near_zero.clone() for _ in range(8)], [near_zero, *inputs]:
        comparison = etlens.compare(*files, inputs=cases(calls))
        assert comparison.ok, comparison.verdict
    stretched = files_for([*inputs, 100 * direction])
    found = etlens.compare(*stretched, inputs=cases(inputs[:16])).first_divergence
    assert found.cause.kind == "coarse"
