"""`compare`, `verify` and both inspectors on our own XNNPACK programs, traced on stock."""

import functools
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from comparing import first_divergence, sound, statuses
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.devtools import Inspector, parse_etrecord
from harness import BUILD, etlens, etlens_json
from torch import nn
from torch.export import Dim, export
from torch.nn import functional
from torchao.quantization import (
    Int8DynamicActivationIntxWeightConfig,
    IntxWeightOnlyConfig,
    quantize_,
)
from torchao.quantization.granularity import PerAxis, PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.utils import unwrap_tensor_subclass

from delegates import BlobEditor, inner_events, nodes_of

pytestmark = pytest.mark.filterwarnings("ignore")


class Decoder(nn.Module):
    """A head has as many channels as there are tokens, so sizes alone do not tell a layout."""

    shape = 1, 8, 32

    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.RMSNorm(32, 0.1), nn.LayerNorm(32, 0.1)
        self.query, self.key_value = nn.Linear(32, 32), nn.Linear(32, 32, bias=False)
        self.feed = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))
        self.register_buffer("angles", torch.randn(8))
        for norm in self.first_norm, self.second_norm:
            nn.init.uniform_(norm.weight, 0.5, 1.5)

    def rotated(self, x):
        return x * self.angles.cos() + torch.cat([-x[..., 4:], x[..., :4]], -1) * self.angles.sin()

    def forward(self, x):
        normed = self.first_norm(x)
        query = self.query(normed).unflatten(-1, (4, 8)).transpose(1, 2)
        key, value = self.key_value(normed).unflatten(-1, (4, 8)).transpose(1, 2).chunk(2, 1)
        mixed = functional.scaled_dot_product_attention(
            self.rotated(query), self.rotated(key), value, is_causal=True, enable_gqa=True
        )
        x = x + mixed.transpose(1, 2).flatten(2)
        return x + self.feed(self.second_norm(x))


class Images(nn.Module):
    """As many channels as rows and columns."""

    shape = 2, 8, 8, 8

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())
        self.depthwise = nn.Sequential(
            nn.ZeroPad2d(1), nn.Conv2d(8, 8, 3, groups=8), nn.Hardswish()
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        self.norm = nn.Sequential(nn.GroupNorm(2, 8, 0.1), nn.PReLU(8), nn.Softmax(1))
        self.rows = nn.Conv1d(16, 4, 3)
        self.head = nn.Linear(4, 5)
        nn.init.normal_(self.norm[0].bias)

    def forward(self, x):
        x = x + self.depthwise(self.stem(x))
        x = torch.cat([x * self.gate(x), self.norm(x)], 1)
        return self.head(self.rows(functional.max_pool2d(x, 2).flatten(2)).sum(-1))


def by_pt2e(**settings):
    def quantized(model, x):
        quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config(**settings))
        observed = prepare_pt2e(export(model, (x,)).module(), quantizer)
        observed(x)
        return export(convert_pt2e(observed), (x,))

    return quantized


def by_torchao(config):
    def quantized(model, x):
        quantize_(model, config)
        return export(unwrap_tensor_subclass(model), (x,))

    return quantized


def as_it_is(model, x):
    return export(model.to(x.dtype), (x,))


def with_any_length(model, x):
    return export(model, (x,), dynamic_shapes=({1: Dim("length", max=12)},))


FOUR_BITS = Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32))
WEIGHT_ONLY = IntxWeightOnlyConfig(torch.int8, PerAxis(0))
CASES = {
    "decoder": (Decoder, torch.float32, as_it_is),
    "any_length": (Decoder, torch.float32, with_any_length),
    "float16": (Decoder, torch.float16, as_it_is),
    "bfloat16": (Decoder, torch.bfloat16, as_it_is),
    "dynamic_int8": (Decoder, torch.float32, by_pt2e(is_per_channel=True, is_dynamic=True)),
    "int4": (Decoder, torch.float32, by_torchao(FOUR_BITS)),
    "weight_only": (Decoder, torch.float32, by_torchao(WEIGHT_ONLY)),
    "images": (Images, torch.float32, as_it_is),
    "static_int8": (Images, torch.float32, by_pt2e(is_per_channel=True)),
}


def save_case(name: str, folder: Path) -> None:
    make, dtype, exported = CASES[name]
    torch.manual_seed(0)
    x = torch.randn(make.shape).to(dtype)
    torch.export.save(exported(make().eval(), x), folder / "model.pt2")
    np.save(folder / "input_0.npy", (x.float() if dtype == torch.bfloat16 else x).numpy())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Gives a case's folder, with its export, its program, its record and a trace from stock."""

    @functools.cache
    def build(name):
        folder = tmp_path_factory.mktemp(name)
        save_case(name, folder)
        outputs = "-o", folder / "model.pte", "--record", folder / "model.etrecord"
        etlens("compile", folder / "model.pt2", "--target", "xnnpack", *outputs)
        trace_on_stock(folder / "model.pte", folder)
        return folder

    return build


def trace_on_stock(program, inputs):
    trace = program.with_name("run.etdp")
    command = [BUILD / "etlens-executorch-runner", program, "--input", inputs / "input_0.npy"]
    command += ["--output-dir", program.with_name("outputs")]
    subprocess.run([*command, "--trace", trace, "--values", trace.with_suffix(".bin")], check=True)
    return trace


def program_and_record(folder):
    return folder / "model.pte", folder / "model.etrecord"


@pytest.mark.parametrize("name", CASES)
def test_a_sound_program_raises_no_alarm(name, built):
    folder = built(name)
    program, record = program_and_record(folder)
    assert etlens_json("verify", program, record)["problems"] == []
    sound(folder / "run.etdp", record, "--inputs", folder)
    sound(folder / "run.etdp", record, program, folder / "model.pt2", "--inputs", folder)
    computing = {
        node["graph_nodes"][-1]
        for node in nodes_of(program, record)
        if node["kind"] not in ("Convert", "Reshape", "Transpose")
    }
    for evidence in [folder / "run.etdp"], ["--inputs", folder]:
        found = statuses(sound(program, record, *evidence))
        assert {found.get(node) for node in computing} == {"ok"}


@pytest.mark.parametrize("name", CASES)
def test_each_event_has_its_layer(name, built):
    folder = built(name)
    events = inner_events(folder / "run.etdp", *program_and_record(folder))
    assert {event["mapping"] for event in events} == {"exact", "inserted"}
    products = [e for e in events if e["name"].startswith(("Fully Connected", "Convolution"))]
    assert {event["module"] for event in products} == (
        {"query", "key_value", "feed.0", "feed.2"}
        if CASES[name][0] is Decoder
        else {"stem.0", "depthwise.1", "gate.1", "rows", "head"}
    )
    assert all(Path(__file__).name in event["source"] for event in products)


def test_a_square_that_xnnpack_merges_into_its_mean(built):
    folder = built("images")
    events = inner_events(folder / "run.etdp", *program_and_record(folder))
    merged = {(e["module"], *e["op_types"]) for e in events if e["name"].startswith("Mean Squared")}
    assert merged == {("norm.0", "aten.mean.dim", "aten.mul.Tensor")}


@pytest.mark.parametrize("name", ["decoder", "images"])
def test_a_layer_of_another_kind_is_named(name, built, tmp_path):
    add, maximum, multiply, subtract, negate, square, absolute = 1, 26, 15, 16, 27, 28, 30
    others = {add: subtract, subtract: add, multiply: maximum, negate: absolute, square: absolute}
    folder = built(name)
    program, record = program_and_record(folder)
    kinds = set()
    for index, node in enumerate(nodes_of(program, record)):
        editor = BlobEditor(program)
        if (kind := editor.kind(index)) not in others:
            continue
        damaged = editor.set_kind(index, others[kind]).save(tmp_path / "model.pte")
        trace = trace_on_stock(damaged, folder)
        right, wrong = (np.load(each / "outputs/0/output_0.npy") for each in (folder, tmp_path))
        if np.allclose(right, wrong, 1e-5, 1e-5):
            continue  # The layer only corrects rounding.
        kinds.add(kind)
        found = first_divergence(trace, damaged, record)
        assert (found["node"], found["module"]) == (node["graph_nodes"][0], node["module"])
        assert Path(__file__).name in found["source"]
    assert kinds >= {add, multiply, square}


def test_a_transpose_that_confuses_equal_sizes_is_found_at_its_reader(built, tmp_path):
    folder = built("images")
    program, record = program_and_record(folder)
    assert nodes_of(program)[0]["kind"] == "Transpose"
    damaged = BlobEditor(program).swap_in_list(0, 1, 3).save(tmp_path / "model.pte")
    assert first_divergence(trace_on_stock(damaged, folder), damaged, record)["module"] == "stem.0"


@pytest.mark.parametrize("name", ["decoder", "images", "float16", "static_int8"])
def test_each_changed_constant_is_named(name, built, tmp_path):
    """Filters and biases are named data, and the other constants are arguments of the call."""
    folder = built(name)
    program, record = program_and_record(folder)
    exported = parse_etrecord(str(record)).edge_dialect_program
    data = program.read_bytes()
    changed = 0
    for weight, tensor in (exported.state_dict | exported.constants).items():
        stored = tensor.movedim(1, -1) if tensor.dim() > 2 else tensor  # Channels last.
        pattern = stored.detach().numpy().tobytes()
        if len(tensor.unique()) < 4 or data.count(pattern) != 1 or "scale" in weight:
            continue
        wrong = (stored.detach().flatten().flip(0) + 1).numpy().tobytes()
        damaged = tmp_path / "model.pte"
        damaged.write_bytes(data.replace(pattern, wrong))
        cause = first_divergence(damaged, record, "--inputs", folder)["cause"]
        assert cause["kind"] == "weight" and weight in cause["message"]
        changed += 1
    assert changed >= 4


@pytest.mark.parametrize("module", ["query", "key_value", "feed.0"])
def test_another_export_differs_in_its_own_layer_not_in_a_folded_norm(module, built, tmp_path):
    folder = built("decoder")
    other = torch.export.load(folder / "model.pt2")
    other.state_dict[f"{module}.weight"].data *= 1.5
    torch.export.save(other, tmp_path / "other.pt2")
    files = *program_and_record(folder), tmp_path / "other.pt2"
    assert first_divergence(*files, "--inputs", folder)["module"] == module


def test_a_wrong_layer_is_reduced_to_a_call_in_its_own_layout(built, tmp_path):
    folder = built("images")
    program, record = program_and_record(folder)
    index = [node["kind"] for node in nodes_of(program)].index("Add")
    subtract = 16
    damaged = BlobEditor(program).set_kind(index, subtract).save(tmp_path / "model.pte")
    bundle = tmp_path / "bug.bpte"
    etlens("compare", damaged, record, "--inputs", folder, "--reduce", bundle, status=1)
    assert [node["kind"] for node in nodes_of(bundle)] == ["Subtract"]
    etlens("run", bundle, status=1)
    add = 1
    etlens("run", BlobEditor(bundle).set_kind(0, add).save(bundle))


@pytest.mark.parametrize("name", ["decoder", "any_length", "static_int8"])
def test_upstreams_inspector_attributes_the_calls(name, built):
    folder = built(name)
    inspector = Inspector(str(folder / "run.etdp"), etrecord=str(folder / "model.etrecord"))
    calls = [e for e in inspector.event_blocks[1].events if e.name == "DELEGATE_CALL"]
    assert len(calls) == 1
    assert {op.split(".")[1] for op in calls[0].op_types} >= {"linear", "mean", "_softmax"}
    assert any(Path(__file__).name in trace for trace in calls[0].stack_traces.values() if trace)
    inner = [e for e in inspector.event_blocks[1].events if e.is_delegated_op]
    assert {event.delegate_backend_name for event in inner} == {"XnnpackBackend"}
