"""`etlens.compare` ranks the layers of upstream's quantized models and of ours."""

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

WIDTH = 64
SCHEMES = ["f16", "int8", "int8-dynamic", "int4"]


class Chain(nn.Module):
    """No factor passes through its activations, so each layer keeps its own outliers."""

    def __init__(self):
        super().__init__()
        self.stem, self.middle, self.head = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.register_buffer("gain", torch.ones(WIDTH))
        for layer in self.stem, self.middle, self.head:
            nn.init.normal_(layer.weight, std=WIDTH**-0.5)

    def forward(self, x):
        return self.head(self.middle(self.stem(x).sin() * self.gain).sin())


def with_outlier_activations(model):
    with torch.no_grad():
        model.gain[0] = 30
        model.middle.weight[:, 0] = 0  # Or the outlier would magnify the rounding of these too.
    return model


def with_outlier_weights(model):
    with torch.no_grad():
        model.gain[0] = 1 / 30
        model.middle.weight[:, 0] = 8
    return model


def calls(*shape, count=16):
    return [[randn(shape)] for _ in range(count)]


def lowered_by_upstream(model, samples, folder, modules=("stem", "middle", "head"), **scheme):
    config = get_symmetric_quantization_config(is_per_channel=True, **scheme)
    quantizer = XNNPACKQuantizer() if modules else XNNPACKQuantizer().set_global(config)
    for name in modules:
        quantizer.set_module_name(name, config)
    observed = prepare_pt2e(export(copy.deepcopy(model), tuple(samples[0])).module(), quantizer)
    for inputs in samples:
        observed(*inputs)
    lowered = exir.to_edge_transform_and_lower(
        export(convert_pt2e(observed), tuple(samples[0])),
        partitioner=[XnnpackPartitioner()],
        generate_etrecord=True,
    ).to_executorch()
    files = folder / "model.pte", folder / "model.etrecord"
    files[0].write_bytes(lowered.buffer)
    lowered.get_etrecord().save(str(files[1]))
    return files


def quantized_here(model, samples, folder, scheme, **options):
    files = folder / "model.pte", folder / "model.etrecord"
    exported = export(model, tuple(samples[0]))
    etlens.compile(exported, target="xnnpack", quantize=scheme, calibrate=samples, **options).save(
        *files
    )
    return files


def ranked(files, model, inputs):
    found = etlens.compare(*files, export(model, tuple(inputs[0])), inputs=inputs, min_snr=0)
    assert found.ok and found.notes == []
    return found


@pytest.mark.parametrize("is_dynamic", [False, True])
@pytest.mark.parametrize(
    ("plant", "column"),
    [(with_outlier_activations, "activation_share"), (with_outlier_weights, "weight_share")],
)
def test_outliers_come_first_in_their_column(plant, column, is_dynamic, tmp_path):
    model, samples = plant(Chain()), calls(16, WIDTH)
    files = lowered_by_upstream(model, samples, tmp_path, is_dynamic=is_dynamic)
    worst = ranked(files, model, samples[:4]).layers[0]
    assert (worst.name, worst.scheme) == ("middle", "int8-dynamic" if is_dynamic else "int8")
    assert getattr(worst, column) > 0.8


def test_the_gain_is_what_leaving_the_layer_in_float_gives(tmp_path):
    model, samples = with_outlier_activations(Chain()), calls(16, WIDTH)
    whole = ranked(lowered_by_upstream(model, samples, tmp_path, is_dynamic=True), model, samples)
    files = lowered_by_upstream(model, samples, tmp_path, modules=("stem", "head"), is_dynamic=True)
    mixed = ranked(files, model, samples)
    assert "middle" not in [layer.name for layer in mixed.layers]
    assert whole.layers[0].cost_db > 10
    assert mixed.snr_db - whole.snr_db == pytest.approx(whole.layers[0].cost_db, abs=1)


def convolutions():
    """With channels of very different sizes, which our quantizer evens out."""
    model = nn.Sequential(
        *(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3), nn.BatchNorm2d(32), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 32)),
    ).eval()
    with torch.no_grad():
        sizes = torch.logspace(-1, 1, 16)
        model[1].weight.copy_(sizes)
        model[1].running_mean.normal_(std=0.2)
        model[3].weight /= sizes[:, None, None]
    return model, calls(1, 3, 12, 12, count=32)


def one_row():
    """The same, where one call is too little to tell a rescaling from an error."""
    model = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
    with torch.no_grad():
        sizes = torch.logspace(-1, 1, WIDTH)
        model[0].weight *= sizes[:, None]
        model[0].bias *= sizes
        model[2].weight /= sizes
    return model, calls(1, WIDTH, count=128)


def text():
    block = nn.TransformerEncoderLayer(WIDTH, 2, 128, dropout=0, batch_first=True)
    model = nn.Sequential(nn.Embedding(500, WIDTH), block, nn.Linear(WIDTH, WIDTH)).eval()
    return model, [[torch.randint(500, (1, 32))] for _ in range(32)]


def patches():
    """Its convolution becomes a product, and most of what goes into its GELU is far below zero."""
    model = nn.Sequential(nn.Conv2d(3, WIDTH, 8, stride=8), nn.GELU(), nn.Conv2d(WIDTH, 32, 1))
    with torch.no_grad():
        model[0].bias[: WIDTH // 2] = -20
    return model, calls(1, 3, 32, 32, count=32)


def outliers():
    return with_outlier_activations(Chain()), calls(16, WIDTH, count=32)


def test_a_folded_batch_norm_is_no_loss(tmp_path):
    model, samples = convolutions()
    files = lowered_by_upstream(model, samples, tmp_path, modules=())
    layers = ranked(files, model, samples[:4]).layers
    assert {layer.name for layer in layers if layer.weight_share is not None} == {"0", "3", "8"}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("make", [convolutions, one_row, text, patches, outliers])
def test_our_rescalings_are_no_loss_and_no_fault(make, scheme, tmp_path):
    model, samples = make()
    files = quantized_here(model, samples, tmp_path, scheme)
    found = etlens.compare(*files, export(model, tuple(samples[0])), inputs=samples[:4])
    assert found.ok, found.verdict
    assert found.notes == []  # As there would be, if the losses did not add up to the outputs'.
    weights = [layer.weight_snr_db for layer in found.layers if layer.weight_snr_db is not None]
    assert len(weights) >= 2 and min(weights) > found.snr_db - 2


def test_the_scales_of_a_table_are_not_left_in_float(tmp_path):
    model = nn.Sequential(nn.Embedding(4096, WIDTH), nn.Linear(WIDTH, WIDTH))
    files = quantized_here(
        model, [[torch.arange(16)[None] + i] for i in range(16)], tmp_path, "int4"
    )
    assert etlens.size(*files).float_weights == []


def test_the_gain_of_one_of_our_layers(tmp_path):
    model, samples = Chain(), calls(16, WIDTH, count=32)
    unseen = calls(16, WIDTH)
    whole = ranked(quantized_here(model, samples, tmp_path, "int4"), model, unseen)
    worst = whole.layers[0]
    files = quantized_here(model, samples, tmp_path, "int4", keep_float=[worst.name])
    gain = ranked(files, model, unseen).snr_db - whole.snr_db
    assert gain == pytest.approx(worst.cost_db, abs=0.5)
