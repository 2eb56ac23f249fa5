"""Every torch.nn layer compiles to a program that gives PyTorch's results on both runtimes."""

from itertools import product

import pytest
import torch
from compile_check import TARGETS, check, sample
from torch import nn, randn
from torch.export import Dim
from torch.nn import functional as F
from torchao.quantization.pt2e import quantize_pt2e

both_forms = pytest.mark.parametrize("decomposed", [False, True], ids=["whole", "decomposed"])


class Layers(nn.Module):
    """Gives the same inputs to each of its layers, which may be functions."""

    def __init__(self, *layers):
        super().__init__()
        self.layers = layers
        self.owned = nn.ModuleList(layer for layer in layers if isinstance(layer, nn.Module))
        for name, tensor in self.state_dict().items():
            if "running" in name or (tensor.is_floating_point() and tensor.dim() == 1):
                tensor.uniform_(0.5, 1.5)
        self.eval()

    def forward(self, *inputs):
        return {
            f"{index} {type(layer).__name__}": layer(*inputs)
            for index, layer in enumerate(self.layers)
        }


def resized(**settings):
    return lambda x: F.interpolate(x, **settings)


@both_forms
def test_activations(decomposed):
    plain = (
        "ReLU ReLU6 SiLU Mish Hardswish Hardsigmoid Hardtanh PReLU RReLU SELU ELU GELU LeakyReLU "
        "Softplus Softsign LogSigmoid Hardshrink Softshrink Tanhshrink Tanh Sigmoid GLU Softmax2d "
        "Dropout Dropout2d AlphaDropout FeatureAlphaDropout"
    )
    layers = Layers(
        *(getattr(nn, name)() for name in plain.split()),
        nn.PReLU(3),
        nn.CELU(0.7),
        nn.GELU("tanh"),
        nn.Softplus(2, 5),
        nn.Threshold(0.3, -2),
        nn.Softmax(1),
        nn.Softmin(-1),
        nn.LogSoftmax(2),
    )
    x = randn(2, 3, 4, 6)
    check(layers, x * 3, more_inputs=[(x * 60,)], decomposed=decomposed)


@both_forms
def test_layers_of_lines(decomposed):
    layers = Layers(
        nn.Linear(9, 5),
        nn.Linear(9, 5, bias=False),
        lambda x: F.linear(x[0, 0], x[1]),
        lambda x: F.linear(x, x[0, 0]),
        nn.Conv1d(4, 6, 3, stride=2, padding=1, groups=2),
        nn.Conv1d(4, 2, 4, padding="same"),
        nn.ConvTranspose1d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
        nn.BatchNorm1d(4),
        nn.InstanceNorm1d(4, affine=True),
        nn.LayerNorm(9),
        nn.RMSNorm([4, 9]),
        nn.LocalResponseNorm(2),
        nn.MaxPool1d(3, 2, 1, return_indices=True),
        nn.MaxPool1d(2, dilation=2, ceil_mode=True),
        nn.AvgPool1d(3, 2, 1, count_include_pad=False),
        nn.LPPool1d(2, 3),
        nn.AdaptiveAvgPool1d(4),
        nn.AdaptiveMaxPool1d(4, return_indices=True),
        lambda x: F.max_unpool1d(*F.max_pool1d(x, 2, return_indices=True), 2),
        nn.ReflectionPad1d((2, 3)),
        nn.ReplicationPad1d((2, -1)),
        nn.CircularPad1d((2, 1)),
        resized(size=13),
        resized(scale_factor=1.7, mode="linear"),
        resized(size=4, mode="nearest-exact"),
    )
    check(layers, randn(2, 4, 9), decomposed=decomposed)


def image_layers():
    return [
        nn.Conv2d(4, 6, 3, stride=2, padding=1),
        nn.Conv2d(4, 4, (2, 3), padding="same", dilation=(1, 2), groups=4),
        nn.Conv2d(4, 2, 3, padding="valid", bias=False),
        nn.Conv2d(4, 2, 3, padding=1, padding_mode="circular"),
        nn.utils.parametrizations.weight_norm(nn.Conv2d(4, 2, 1)),
        nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2, dilation=2),
        nn.BatchNorm2d(4),
        nn.BatchNorm2d(4, track_running_stats=False),
        nn.InstanceNorm2d(4),
        nn.InstanceNorm2d(4, affine=True, track_running_stats=True),
        nn.GroupNorm(2, 4),
        F.normalize,
        nn.MaxPool2d(3, 2, 1, return_indices=True),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(1),
        nn.AdaptiveMaxPool2d(1),
        nn.ZeroPad2d((1, -2, 0, 3)),
        nn.ReflectionPad2d((1, 2, 0, 1)),
        nn.ReplicationPad2d(2),
        nn.ChannelShuffle(2),
        nn.PixelShuffle(2),
        nn.Unfold((2, 3), padding=1, stride=(2, 1)),
        resized(scale_factor=2),
        resized(scale_factor=2, mode="bilinear"),
        resized(scale_factor=2, mode="bicubic"),
        resized(size=(5, 12), mode="bicubic", align_corners=True),
        resized(size=(5, 12), mode="nearest-exact"),
    ]


@both_forms
def test_layers_of_images(decomposed):
    layers = Layers(
        *image_layers(),
        lambda x: F.conv2d(x[0], x[:, :, :3, :3]),
        lambda x: F.max_pool2d(x[0], 2),
        nn.LocalResponseNorm(3),
        nn.MaxPool2d(2, dilation=2, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AvgPool2d(3, divisor_override=2),
        nn.LPPool2d(2, 2),
        nn.AdaptiveAvgPool2d((3, None)),
        nn.AdaptiveMaxPool2d((3, 5), return_indices=True),
        lambda x: F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2),
        nn.ConstantPad2d(1, 2.5),
        nn.CircularPad2d((1, -1, 2, 0)),
        nn.ReflectionPad2d((3, -1, -2, 1)),
        nn.PixelUnshuffle(2),
        nn.Sequential(nn.Unfold(3, 2, 1, 2), nn.Fold((8, 10), 3, 2, 1, 2)),
        resized(scale_factor=1.7),
        resized(scale_factor=(1.09, 2.09)),
        resized(scale_factor=1.09, mode="bicubic"),
        resized(size=(3, 4), mode="area"),
        resized(size=(5, 13), mode="bilinear", align_corners=True),
        resized(scale_factor=0.7, mode="bilinear"),
        resized(size=(2, 13), mode="bilinear", antialias=True),
        resized(scale_factor=0.45, mode="bicubic", antialias=True),
        lambda x: F.grid_sample(x, x[..., :2], align_corners=False),
        lambda x: F.grid_sample(x, x[..., :2], "bicubic", "reflection", align_corners=True),
        lambda x: F.affine_grid(x[:, 0, :2, :3], [2, 1, 3, 4], align_corners=False),
    )
    check(layers, randn(2, 4, 8, 10), decomposed=decomposed)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_poolings_keep_nans_and_infinities(dtype):
    layers = Layers(
        nn.MaxPool1d(3, return_indices=True),
        nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.MaxPool2d((2, 3), 1, dilation=2),
        nn.MaxPool2d(3, 2, 1, return_indices=True),
        nn.AdaptiveMaxPool2d((4, 3), return_indices=True),
        lambda x: F.max_pool3d(x[None], 2),
        lambda x: F.max_pool3d(x[None], 2, return_indices=True),
        lambda x: F.avg_pool2d(x[None], 3, 1, 1),
        lambda x: F.avg_pool2d(x[None], (2, 3), 1),
        nn.AvgPool2d(3, 2, 1, count_include_pad=False),
    )
    x, draws = sample(6, 11, 12), sample(6, 11, 12, seed=1)
    x[draws > 1.3] = 0  # Over a divisor of zero these give NaN, and the others infinity.
    divisors = (draws < 1.3) & (draws > -1.4)
    check(lambda x, y: layers(x / y), x.to(dtype), divisors.to(dtype), tolerance=2e-3)


def test_resized_bytes_are_exact():
    sizes = (
        {"size": (7, 32)},
        {"size": (50, 1), "align_corners": True},
        {"scale_factor": (1.01, 1.7)},
    )
    layers = Layers(
        *(
            resized(mode=mode, antialias=antialias, **size)
            for mode, antialias, size in product(["bilinear", "bicubic"], [False, True], sizes)
        )
    )
    image = torch.randint(256, (1, 3, 37, 301), generator=torch.Generator().manual_seed(0))
    check(layers, image.byte(), tolerance=0)


def test_images_of_dynamic_size():
    layers = Layers(*image_layers(), nn.AdaptiveAvgPool2d(3), resized(scale_factor=1.5))
    sizes = {0: Dim("n", max=4), 2: Dim.DYNAMIC(min=8, max=16), 3: Dim.DYNAMIC(min=8, max=16)}
    others = [(randn(4, 4, 16, 16),), (randn(3, 4, 11, 9),)]
    check(layers, randn(2, 4, 9, 10), dynamic_shapes=((sizes,),), more_inputs=others)


@both_forms
def test_layers_of_volumes(decomposed):
    layers = Layers(
        nn.Conv3d(4, 6, (3, 2, 3), stride=(2, 1, 2), padding=1, groups=2),
        nn.Conv3d(4, 2, 2, padding="same", dilation=(3, 1, 2)),
        nn.ConvTranspose3d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2),
        nn.ConvTranspose3d(4, 2, 2, padding=(3, 0, 1), dilation=2),
        nn.BatchNorm3d(4),
        nn.InstanceNorm3d(4),
        nn.Dropout3d(),
        nn.MaxPool3d(3, 2, 1, return_indices=True),
        nn.MaxPool3d((2, 1, 3), ceil_mode=True),
        nn.AvgPool3d(3, 2, 1, count_include_pad=False),
        nn.AvgPool3d(2, divisor_override=3),
        nn.AdaptiveAvgPool3d((2, 4, 3)),
        nn.AdaptiveMaxPool3d((2, 3, 4), return_indices=True),
        lambda x: F.max_unpool3d(*F.max_pool3d(x, 2, return_indices=True), 2, 2, 0, x.shape),
        nn.ReflectionPad3d(1),
        nn.ReplicationPad3d((1, 0, 2, 1, 0, 2)),
        nn.CircularPad3d(1),
        resized(scale_factor=2),
        resized(size=(7, 4, 9), mode="trilinear"),
        lambda x: F.grid_sample(x, x[..., :3], align_corners=False),
        lambda x: F.grid_sample(x, x[..., :3], "bilinear", "reflection", align_corners=False),
        lambda x: F.grid_sample(x, x[..., :3], "nearest", "border", align_corners=True),
        lambda x: F.affine_grid(x[:, 0, 0, :3, :4], [2, 1, 2, 3, 4], align_corners=True),
    )
    check(layers, randn(2, 4, 5, 6, 7), decomposed=decomposed)


@both_forms
def test_layers_of_pairs(decomposed):
    layers = Layers(
        nn.Bilinear(5, 5, 3),
        nn.CosineSimilarity(),
        nn.PairwiseDistance(),
        nn.MSELoss(),
        nn.L1Loss(reduction="sum"),
        nn.HuberLoss(reduction="none", delta=0.3),
        nn.SmoothL1Loss(beta=0.2),
        nn.BCELoss(),
        nn.BCEWithLogitsLoss(pos_weight=torch.rand(5)),
        nn.KLDivLoss(reduction="batchmean"),
        nn.SoftMarginLoss(),
        lambda x, y: F.margin_ranking_loss(x, y, (x - 0.5).sign(), 0.2),
        lambda x, y: F.hinge_embedding_loss(x, (y - 0.5).sign()),
        lambda x, y: F.cosine_embedding_loss(x, y, (y[:, 0] - 0.5).sign(), 0.1),
        lambda x, y: F.triplet_margin_loss(x, y, x * y, swap=True),
        nn.CrossEntropyLoss(label_smoothing=0.1),
        lambda x, y: F.cross_entropy(x, y.argmax(1), y[0], ignore_index=1, label_smoothing=0.2),
        lambda x, y: F.nll_loss(x, y.argmax(1), reduction="none"),
    )
    check(layers, torch.rand(6, 5), torch.rand(6, 5), decomposed=decomposed)


def test_embeddings():
    layers = Layers(
        nn.Embedding(7, 3, padding_idx=0),
        *(nn.EmbeddingBag(7, 3, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")),
    )
    check(layers, torch.tensor([[1, 2, 6], [2, 2, 2], [0, 5, 5]]))


def attention_layers():
    attend = F.scaled_dot_product_attention
    return Layers(
        attend,
        lambda q, k, v: attend(q, k, v, is_causal=True, scale=0.3),
        lambda q, k, v: attend(q, k, v, q[..., :1] + k[:, :, None, :, 0]),
        lambda q, k, v: attend(q, k, v, q[:, :1, :, :1] > k[:, :1, None, :, 0].abs()),
        lambda q, k, v: attend(q, k[:, :2], v[:, :2], enable_gqa=True),
        lambda q, k, v: attend(q[0], k[0, :1], v[0, :1]),
    )


@both_forms
def test_attention(decomposed):
    inputs = randn(2, 4, 5, 8), randn(2, 4, 6, 8), randn(2, 4, 6, 3)
    check(attention_layers(), *inputs, decomposed=decomposed)


def test_attention_of_dynamic_length():
    def inputs(length):
        return tuple(randn(2, 4, length, 8) for _ in range(3))

    shapes = (({2: Dim("length", max=12)},) * 3,)
    check(
        attention_layers(), *inputs(5), dynamic_shapes=shapes, more_inputs=[inputs(12), inputs(3)]
    )


class Transformers(nn.Module):
    def __init__(self):
        super().__init__()
        self.whole = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", norm_first=True)
        self.heads = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x, y):
        causal = nn.Transformer.generate_square_subsequent_mask(y.shape[1])
        padding = torch.arange(x.shape[1]).expand(x.shape[0], -1) > 3
        return (
            self.whole(x, y, tgt_mask=causal, tgt_is_causal=True),
            self.encoder(x),
            self.heads(y, x, x, key_padding_mask=padding),
            self.heads(x, x, x, need_weights=False)[0],
        )


def test_transformers():
    check(Transformers().eval(), randn(2, 5, 8), randn(2, 4, 8))


def test_recurrent_layers():
    layers = Layers(
        nn.LSTM(4, 5, 2, bidirectional=True, batch_first=True),
        nn.LSTM(4, 5, proj_size=2, bias=False),
        nn.GRU(4, 5, 2, bidirectional=True),
        nn.RNN(4, 5),
        nn.RNN(4, 5, nonlinearity="relu", batch_first=True),
    )
    check(layers, randn(3, 2, 4))


def test_recurrent_cells():
    cells = nn.LSTMCell(4, 5), nn.GRUCell(4, 5), nn.RNNCell(4, 5), nn.RNNCell(4, 5, False, "relu")
    shapes = (({0: Dim("n", max=6)},),)
    check(Layers(*cells), randn(3, 4), dynamic_shapes=shapes, more_inputs=[(randn(6, 4),)])


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_quantized_model(dynamic):
    import executorch.kernels.quantized  # noqa: F401 (registers upstream's kernels)
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack

    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(36, 5)).eval()
    x = randn(2, 3, 5, 5)
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=dynamic)
    quantizer = xnnpack.XNNPACKQuantizer().set_global(config)
    observed = quantize_pt2e.prepare_pt2e(torch.export.export(model, (x,)).module(), quantizer)
    observed(x)
    # XNNPACK chooses a dynamic range for each sample, and so has tests of its own.
    targets = ["portable"] if dynamic else TARGETS
    check(quantize_pt2e.convert_pt2e(observed), x, tolerance=1e-3, targets=targets)


def test_quantization_by_token_and_by_group():
    import executorch.kernels.quantized  # noqa: F401

    ops = torch.ops.quantized_decomposed
    int8 = -128, 127, torch.int8

    def round_trips(x, scales, zeros):
        by_token = ops.choose_qparams_per_token_asymmetric(x, torch.int8)
        tokens = ops.quantize_per_token(x, *by_token, *int8)
        groups = ops.quantize_per_channel_group(x, scales, zeros, *int8, 4)
        symmetric = ops.choose_qparams_symmetric.tensor(x, -128, 127, 1e-6, torch.int8)
        whole = ops.quantize_per_tensor.tensor(x, *symmetric, *int8)
        return (
            ops.dequantize_per_token(tokens, *by_token, *int8, torch.float32),
            ops.dequantize_per_channel_group(groups, scales, zeros, *int8, 4, torch.float32),
            ops.dequantize_per_tensor.tensor(whole, *symmetric, *int8),
        )

    check(round_trips, randn(3, 8), torch.rand(3, 2) / 10 + 0.02, torch.randint(-5, 5, (3, 2)))
