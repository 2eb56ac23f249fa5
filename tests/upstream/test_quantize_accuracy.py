"""Samples make quantized programs more accurate, and `auto` meets its budget on stock."""

import pytest
import torch
from harness import etlens_json
from quantize_check import Subject
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")

WIDTH = 128


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def correlated(rows=32):
    """Inputs as real ones are: off center, and mostly in a few directions."""
    mixing = torch.randn(WIDTH, WIDTH) * 0.9 ** torch.arange(WIDTH).unsqueeze(1)
    center = torch.randn(WIDTH)
    return lambda: (torch.randn(rows, WIDTH) @ mixing + center,)


def stack(depth=3):
    pairs = [(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(depth)]
    return nn.Sequential(*(module for pair in pairs for module in pair))[:-1]


@pytest.mark.parametrize(("scheme", "gain"), [("f16", 3), ("int8-dynamic", 1.5), ("int4", 3)])
def test_samples_improve_a_scheme_that_needs_none(tmp_path, scheme, gain):
    subject = Subject(tmp_path, stack(), correlated())
    without = subject.quantized(scheme, calibrated=False)
    assert subject.quantized(scheme).snr_db > without.snr_db + gain


def with_outliers(norm):
    model = nn.Sequential(norm, nn.Linear(WIDTH, WIDTH))
    with torch.no_grad():
        norm.weight[:3] = 60
        model[1].weight[:, :3] /= 60
    return model


@pytest.mark.parametrize("scheme", ["int8", "int8-dynamic"])
@pytest.mark.parametrize("norm", [nn.LayerNorm, nn.RMSNorm])
def test_outlier_channels_move_into_the_weights(tmp_path, norm, scheme):
    subject = Subject(tmp_path, with_outliers(norm(WIDTH)), lambda: (torch.randn(32, WIDTH),))
    result = subject.quantized(scheme)
    assert result.snr_db > 33
    assert result.node_counts()["Multiply"] <= 2  # The norm's own.


def test_channels_are_equalized_between_convolutions(tmp_path):
    model = nn.Sequential(nn.Conv2d(4, 32, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(32, 8, 3))
    with torch.no_grad():
        factors = torch.logspace(-1.5, 1.5, 32).view(-1, 1, 1)
        model[0].weight *= factors.unsqueeze(1)
        model[0].bias *= factors.flatten()
        model[3].weight /= factors
    result = Subject(tmp_path, model, lambda: (torch.randn(1, 4, 24, 24),)).quantized("int8")
    assert result.snr_db > 30
    assert result.node_counts()["Multiply"] == 0


class Fragile(nn.Module):
    """`middle` gives a small difference of large numbers, so that it needs many bits."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.middle = nn.Linear(WIDTH, WIDTH, bias=False)
        self.register_buffer("rotation", torch.linalg.qr(torch.randn(WIDTH, WIDTH)).Q)
        self.order = torch.randperm(WIDTH)
        with torch.no_grad():
            self.middle.weight += 40 * torch.eye(WIDTH)[self.order]

    def forward(self, x):
        x = self.first(x).tanh()
        return self.last(self.middle(x) - 40 * x[:, self.order])


def fragile(folder):
    return Subject(folder, Fragile(), lambda: (torch.randn(32, WIDTH),))


def test_the_costliest_layer_comes_first_with_what_keeping_it_gains(tmp_path):
    subject = fragile(tmp_path)
    result = subject.quantized("int8-dynamic")
    kept = subject.quantized("int8-dynamic", "--keep-float", "middle")
    assert result.layers[0]["module"] == "middle"
    assert kept.schemes["middle"] == "float"
    assert result.layers[0]["cost_db"] == pytest.approx(kept.snr_db - result.snr_db, abs=2)


def test_auto_spends_bits_where_they_are_needed(tmp_path):
    subject = fragile(tmp_path)
    result = subject.quantized("auto", "--min-snr", "32")
    assert result.schemes == {"first": "int8-dynamic", "middle": "f16", "last": "int8-dynamic"}
    assert result.snr_db > 32


def test_a_higher_budget_buys_a_more_exact_program(tmp_path):
    subject = Subject(tmp_path, stack(4), correlated())
    budgets = [10, 36, 55, 100]
    results = [subject.quantized("auto", "--min-snr", str(budget)) for budget in budgets]
    assert all(result.snr_db > db - 1 for result, db in zip(results, budgets, strict=True))
    sizes = [result.size for result in results]
    assert sizes == sorted(set(sizes))
    assert set(results[0].schemes.values()) == {"int4"}


def test_a_size_alone_buys_the_most_exact_program_that_fits(tmp_path):
    result = fragile(tmp_path).quantized("auto", "--max-size", "80000")
    assert result.size <= 80_000
    assert result.schemes["middle"] == "f16"


def test_a_size_is_met_where_converting_to_int8_outweighs_a_small_layer(tmp_path):
    model = nn.Sequential(nn.Conv1d(32, 32, 5, groups=32))
    subject = Subject(tmp_path, model, lambda: (torch.randn(1, 32, 20),))
    halved = subject.quantized("f16").size
    assert subject.quantized("int8").size > halved
    assert subject.quantized("auto", "--max-size", halved).schemes == {"0": "f16"}


def test_a_size_and_an_snr_that_exclude_each_other_give_no_program(tmp_path):
    subject = fragile(tmp_path)
    flags = "--quantize", "auto", "--min-snr", "32", "--max-size", "60000"
    program, arguments = subject.arguments(*flags)
    best = etlens_json(*arguments, status=1)["quantization"]
    assert best["bytes"] <= 60_000
    assert best["snr_db"] < 32
    assert not program.exists()


def test_a_budget_on_the_divergence_holds(tmp_path):
    subject = Subject(tmp_path, stack(), correlated())
    loose, tight = (subject.quantized("auto", "--max-kl", kl) for kl in ("0.1", "1e-5"))
    assert tight.report["quantization"]["kl"] <= 1e-5
    assert loose.size < tight.size


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.usual, self.rare = stack(2), stack(2)

    def forward(self, x):
        return torch.cond(x.abs().max() < 100, self.usual, self.rare, (x,))


def test_a_branch_that_no_sample_takes_is_not_vouched_for(tmp_path):
    subject = Subject(tmp_path, Branching(), lambda: (torch.randn(16, WIDTH),))
    for flags, rare in ([["int8"], "int8-dynamic"], [["int8", "--min-snr", "20"], "float"]):
        result = subject.quantized(*flags)
        assert sorted(result.schemes.values()) == sorted(["int8"] * 2 + [rare] * 2)
        assert result.snr_db > 30


class Integrator(nn.Module):
    """`update` reaches only later calls, in which its errors add up."""

    def __init__(self):
        super().__init__()
        self.update, self.read = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.register_buffer("total", torch.zeros(16, WIDTH))

    def forward(self, x):
        scores = self.read(self.total)
        self.total.add_(self.update(x).detach())
        return scores


def test_state_is_carried_from_sample_to_sample(tmp_path):
    subject = Subject(tmp_path, Integrator(), lambda: (torch.randn(16, WIDTH),))
    for scheme, least in [("int8", 15), ("int4", 15)]:
        result = subject.quantized(scheme)
        assert result.snr_db > least, scheme
        assert result.report["quantization"]["snr_db"] < result.snr_db + 6, scheme
    assert subject.quantized("auto", "--min-snr", "35").snr_db > 35
    assert subject.quantized("auto", "--max-kl", "1e-3").schemes["update"] != "int4"


def test_a_tiny_layer_that_static_ranges_would_ruin_stays_in_float(tmp_path):
    model = nn.Sequential(
        nn.Conv2d(3, 8, 1, bias=False),
        nn.SiLU(),
        nn.Conv2d(8, 8, 1, groups=8),
        nn.Conv2d(8, 64, 3),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3),
    )
    with torch.no_grad():
        model[0].weight[0] *= 2000
        model[2].weight[0] /= 2000
    subject = Subject(tmp_path, model, lambda: (torch.randn(1, 3, 16, 16),))
    result = subject.quantized("int8")
    assert result.schemes == {"0": "float", "2": "float", "3": "int8", "5": "int8"}
    assert result.snr_db > 28
