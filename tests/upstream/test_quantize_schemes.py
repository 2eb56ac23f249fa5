"""Each scheme, on each kind of layer, gives nearly eager's outputs on the stock runtime."""

import json

import pytest
import torch
from compile_check import saved
from executorch.runtime import Runtime
from harness import etlens, etlens_json, refusal
from quantize_check import Subject, snr_db, write_samples
from torch import nn
from torch.export import Dim
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore")

# What a few layers of random weights keep at least, in decibels.
LEAST_SNR = {"f16": 60, "int8": 25, "int8-dynamic": 33, "int4": 15}


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def normal(*sizes, dtype=torch.float32):
    return lambda: (torch.randn(sizes).to(dtype),)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU())
        self.inner = nn.Sequential(
            nn.Conv2d(16, 48, 1), nn.ReLU6(), nn.Conv2d(48, 48, 3, padding=1, groups=48), nn.ReLU()
        )
        self.outer = nn.Conv2d(48, 16, 1, bias=False)
        self.last = nn.Conv2d(16, 32, 3, stride=2, dilation=2, groups=2)
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        x = functional.max_pool2d(self.stem(x), 2)
        x = (x + self.outer(self.inner(x))).relu()
        return self.head(self.last(functional.pad(x, (0, 1, 0, 1))).mean((2, 3)))


class Segmenter(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Conv2d(4, 16, 3, stride=2, padding=1)
        self.gate = nn.Conv2d(16, 16, 1)
        self.up = nn.ConvTranspose2d(16, 8, 2, stride=2)
        self.out = nn.Conv2d(28, 3, 3, padding=1)

    def forward(self, x):
        low = functional.silu(self.down(x))
        low = low * self.gate(low.mean((2, 3), keepdim=True)).sigmoid()
        resized = functional.interpolate(low, scale_factor=2, mode="bilinear")
        return self.out(torch.cat([functional.hardswish(self.up(low)), resized, x], 1))


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(200, 64)
        self.positions = nn.Parameter(torch.randn(1, 256, 64))
        self.block = nn.TransformerEncoderLayer(64, 4, 128, 0, "gelu", batch_first=True)
        self.norm = nn.RMSNorm(64)
        self.head = nn.Linear(64, 200, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        x = self.table(tokens) + self.positions[:, : tokens.shape[1]]
        return self.head(self.norm(self.block(x)))


def lines():
    return nn.Sequential(nn.Conv1d(8, 32, 5, padding=2), nn.Tanh(), nn.Conv1d(32, 8, 3, stride=2))


def tokens(length):
    return lambda: (torch.randint(200, (1, length)),)


class Branches(nn.Module):
    """XNNPACK runs only the first as a linear layer, which changes how its input is quantized."""

    def __init__(self):
        super().__init__()
        sizes = (
            {"kernel_size": 1},
            {"kernel_size": 3, "padding": 1},
            {"kernel_size": 1, "groups": 2},
        )
        self.branches = nn.ModuleList(nn.Conv2d(16, 16, **each) for each in sizes)

    def forward(self, x):
        return sum(branch(x) for branch in self.branches)


NETWORKS = {
    "branches": (Branches, normal(2, 16, 8, 8)),
    "residual": (Residual, normal(2, 3, 24, 24)),
    "segmenter": (Segmenter, normal(1, 4, 16, 16)),
    "encoder": (Encoder, tokens(256)),
    "lines": (lines, normal(1, 8, 64)),
}


@pytest.mark.parametrize("network", NETWORKS)
def test_each_scheme_keeps_the_outputs_and_says_how_well(tmp_path, network):
    make, inputs = NETWORKS[network]
    subject = Subject(tmp_path, make(), inputs)
    for scheme, least in LEAST_SNR.items():
        result = subject.quantized(scheme)
        assert result.snr_db >= least, scheme
        assert result.report["quantization"]["snr_db"] == pytest.approx(result.snr_db, abs=2)
        assert result.report["quantization"]["bytes"] == result.size
        assert result.report["methods"][0]["delegate_calls"] == 1
        assert "f32" not in result.filters()
        subject.require_no_false_alarm(result)


@pytest.mark.parametrize(
    ("settings", "is_by_pixel"),
    [({}, True), ({"dilation": 2}, True), ({"stride": 2}, False), ({"padding": 1}, False)],
)
def test_a_plain_1x1_convolution_has_a_range_for_each_pixel(tmp_path, settings, is_by_pixel):
    def with_a_bright_pixel():
        x = torch.randn(1, 16, 32, 32)
        x[0, 0, 1, 1] = 50
        return (x,)

    subject = Subject(tmp_path, nn.Conv2d(16, 16, 1, **settings), with_a_bright_pixel)
    result = subject.quantized("int8-dynamic", calibrated=False)
    assert (result.snr_db > 38) == is_by_pixel
    subject.require_no_false_alarm(result)


def test_a_static_network_is_int8_from_its_input_to_its_head(tmp_path):
    result = Subject(tmp_path, Residual(), normal(1, 3, 24, 24)).quantized("int8")
    assert result.schemes.pop("head") == "int8-dynamic"
    assert result.node_counts()["Convert"] == 3  # In, out, and for the head.


@pytest.mark.parametrize("activation", [nn.GELU, nn.Sigmoid, nn.Tanh, nn.Hardswish, nn.SiLU])
def test_an_activation_between_static_layers_stays_in_int8(tmp_path, activation):
    model = nn.Sequential(nn.Linear(64, 128), activation(), nn.Linear(128, 64))
    result = Subject(tmp_path, model, normal(16, 64)).quantized("int8")
    assert result.node_counts()["Convert"] == 2
    assert result.snr_db > 30


@pytest.mark.parametrize(
    ("scheme", "share"), [("f16", 0.53), ("int8-dynamic", 0.29), ("int4", 0.2)]
)
def test_schemes_without_samples_shrink_the_file(tmp_path, scheme, share):
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 256))
    result = Subject(tmp_path, model, normal(4, 256)).quantized(scheme, calibrated=False)
    assert result.size < share * 4 * sum(weight.numel() for weight in model.parameters())
    assert result.snr_db >= LEAST_SNR[scheme]


@pytest.mark.parametrize("width", [64, 50])
@pytest.mark.parametrize(
    ("scheme", "bits", "least"), [("f16", 16, 65), ("int8", 8, 42), ("int4", 4, 20)]
)
def test_a_table_is_stored_in_its_scheme(tmp_path, scheme, bits, least, width):
    model = nn.Sequential(nn.Embedding(4000, width))
    subject = Subject(tmp_path, model, tokens(9))
    recipe = tmp_path / "recipe.json"
    recipe.write_text(f'{{"version": 1, "scheme": "f16", "layers": {{"0": "{scheme}"}}}}')
    if scheme == "int4" and width % 32 != 0:
        _, arguments = subject.arguments("--recipe", recipe)
        assert "cannot be int4" in refusal(*arguments)
        return
    result = subject.quantized("f16", "--recipe", recipe, calibrated=False)
    assert result.size < 4000 * (width * bits / 8 + 4) + 5000
    assert result.snr_db > least
    subject.require_no_false_alarm(result)


class Embeddings(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(50, 64), nn.Embedding(50, 64)

    def forward(self, ids):
        return self.words(ids) + self.places(ids.flip(1))


@pytest.mark.parametrize("scheme", ["int8", "int4"])
def test_compare_allows_a_table_its_rounding_and_no_more(tmp_path, scheme):
    model = Embeddings()
    subject = Subject(tmp_path, model, lambda: (torch.randint(50, (1, 40)),))
    recipe = tmp_path / "recipe.json"
    layers = dict.fromkeys(["words", "places"], scheme)
    recipe.write_text(json.dumps({"version": 1, "scheme": "f16", "layers": layers}))
    result = subject.quantized("f16", "--recipe", recipe, calibrated=False)
    subject.require_no_false_alarm(result)

    table = model.words.weight.data
    table += torch.randn_like(table) * 4 * 10 ** (-result.snr_db / 20)
    (tmp_path / "other").mkdir()
    other = saved(tmp_path / "other", model, *subject.unseen[0])
    etlens("compare", result.program, result.program.with_suffix(".etrecord"), other, status=1)


class LogOfNegatives(nn.Linear):
    def forward(self, x):
        return (super().forward(x) - 100).log()


def test_outputs_that_are_all_nan_give_no_figure(tmp_path):
    subject = Subject(tmp_path, LogOfNegatives(32, 32), normal(2, 32))
    _, arguments = subject.arguments("--quantize", "int8-dynamic", calibrated=False)
    report = etlens_json(*arguments)["quantization"]
    assert (report["judged_on"], report["snr_db"]) == ("nothing", None)
    _, arguments = subject.arguments("--quantize", "auto")
    assert "output 0 of the float model is all NaN" in refusal(*arguments)


def test_a_width_that_has_no_groups_falls_back_to_8_bits(tmp_path):
    model = nn.Sequential(nn.Linear(33, 64), nn.ReLU(), nn.Linear(64, 7))
    result = Subject(tmp_path, model, normal(8, 33)).quantized("int4")
    assert result.schemes == {"0": "int8-dynamic", "2": "int4"}


@pytest.mark.parametrize("scheme", LEAST_SNR)
def test_dynamic_sizes_stay_dynamic(tmp_path, scheme):
    lengths = iter([7, *range(3, 99, 3)])
    shapes = ({1: Dim("length", min=2, max=256)},)
    subject = Subject(tmp_path, Encoder(), lambda: tokens(next(lengths))(), shapes)
    assert subject.quantized(scheme).snr_db >= LEAST_SNR[scheme]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_an_export_in_16_bits_is_quantized_too(tmp_path, dtype):
    subject = Subject(tmp_path, Encoder().to(dtype), tokens(256))
    for scheme, least in LEAST_SNR.items():
        assert subject.quantized(scheme).snr_db >= min(least, 33), scheme


class Repeated(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(128, 128)

    def forward(self, x):
        for _ in range(4):
            x = x + self.layer(x).tanh()
        return x


def test_a_weight_that_is_applied_again_is_stored_once(tmp_path):
    outliers = torch.ones(128).index_fill(0, torch.tensor([5]), 30)
    subject = Subject(tmp_path, Repeated(), lambda: (torch.randn(8, 128) * outliers,))
    result = subject.quantized("int8")
    assert result.schemes == {"layer": "int8-dynamic"}
    assert result.size < 2 * 128 * 128
    assert result.snr_db > 35


def twins():
    model = nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 256))
    model[2].weight = model[0].weight
    return model, lambda: (torch.randn(32, 256) * torch.logspace(-1, 1, 256),)


def table_and_head():
    model = nn.Sequential(nn.Embedding(256, 256), nn.LayerNorm(256), nn.Linear(256, 256))
    model[2].weight = model[0].weight
    return model, tokens(32)


@pytest.mark.parametrize(
    ("make", "scheme", "bits"),
    [(twins, "f16", 16), (twins, "int8", 8), (twins, "int4", 4.5), (table_and_head, "f16", 16)],
)
def test_samples_leave_a_tied_weight_tied(tmp_path, make, scheme, bits):
    result = Subject(tmp_path, *make()).quantized(scheme)
    assert result.size < 256 * 256 * bits / 8 + 12_000
    assert result.report["quantization"]["float_bytes"] < 256 * 256 * 4 + 12_000
    assert result.snr_db >= LEAST_SNR[scheme] - 6


def test_methods_share_their_quantized_weights(tmp_path):
    model = nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.Linear(256, 256)).eval()
    arguments, inputs = [], {"many": normal(16, 256), "one": normal(1, 256)}
    for method, make in inputs.items():
        (tmp_path / method).mkdir()
        samples = write_samples(tmp_path / method / "samples", [make() for _ in range(16)])
        source = saved(tmp_path / method, model, *make())
        arguments += [f"{method}={source}", "--calibrate", f"{method}={samples}"]
    program = tmp_path / "model.pte"
    etlens_json("compile", *arguments, "--target", "xnnpack", "--quantize", "auto", "-o", program)
    assert program.stat().st_size < 1.2 * 2 * 256 * 256
    loaded = Runtime.get().load_program(program)
    for method, make in inputs.items():
        (x,) = make()
        (found,) = loaded.load_method(method).execute([x])
        assert snr_db([[model(x).detach().numpy()]], [[found.numpy()]]) > 30


def odd_channels():
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 32), nn.Linear(32, 32))
    with torch.no_grad():
        model[0].weight[0] = 0
        model[0].weight[1] *= 1e-20
        model[0].bias[1] = 0.5
        model[0].bias[2] = -1e4
        model[2].weight[:, 3] = 0
    return model


@pytest.mark.parametrize("scheme", LEAST_SNR)
def test_dead_and_tiny_channels_load_and_stay_integer(tmp_path, scheme):
    result = Subject(tmp_path, odd_channels(), normal(16, 32)).quantized(scheme)
    assert result.snr_db >= LEAST_SNR[scheme]
    assert len(result.filters()) == 3
    assert "f32" not in result.filters()


class Adapted(nn.Module):
    """A low-rank adapter starts with a weight of zeros."""

    def __init__(self):
        super().__init__()
        self.base, self.down = nn.Linear(64, 64), nn.Linear(64, 32)
        self.up = nn.Linear(32, 64, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, x):
        return self.base(x) + self.up(self.down(x))


def test_a_weight_of_zeros_raises_no_alarm(tmp_path):
    subject = Subject(tmp_path, Adapted(), normal(8, 64))
    subject.require_no_false_alarm(subject.quantized("int4"))


@pytest.mark.parametrize("factor", [1e7, 1e-5])
def test_a_weight_that_a_scheme_cannot_hold_stays_float(tmp_path, factor):
    model = nn.Sequential(nn.Linear(32, 32, bias=False), nn.Linear(32, 32, bias=False))
    with torch.no_grad():
        model[0].weight *= factor
    result = Subject(tmp_path, model, normal(4, 32)).quantized("f16")
    assert result.schemes == {"0": "float", "1": "f16"}
    assert result.snr_db > LEAST_SNR["f16"]
