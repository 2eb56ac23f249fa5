"""What `--target xnnpack` delegates, and in how many calls. `check` holds each to eager PyTorch."""

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as functional
from compile_check import (
    delegated,
    export,
    node_counts,
    refusal_of_call,
    run_on_upstream,
    sample,
    saved,
)
from executorch.runtime import Runtime
from harness import etlens, etlens_json
from torch import nn
from torch.export import Dim

INF = math.inf


def only_one_call(method):
    assert (method["delegate_calls"], method["undelegated"]) == (1, [])
    return node_counts(method)


def outside(method):
    return {entry["op"].split(".")[1] for entry in method["undelegated"]}


def randomized(model):
    """Norms start out as the identity, which would hide a weight in the wrong place."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if tensor.is_floating_point() and tensor.dim() == 1:
                tensor.copy_(
                    torch.rand_like(tensor) + 0.5
                    if "var" in name
                    else tensor + 0.3 * torch.randn_like(tensor)
                )
    return model.eval()


class Lambda(nn.Module):
    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)

    def forward(self, *inputs):
        return self.function(*inputs, *self.layers)


def test_a_convolutional_network_is_transposed_once_and_fuses_its_layers():
    def forward(x, first, norm, depthwise, squeeze, head):
        x = norm(first(functional.pad(x, (0, 1, 0, 1)))).relu()
        x = x + functional.relu6(depthwise(x))
        x = functional.hardswish(x) * squeeze(x.mean((2, 3), keepdim=True)).sigmoid()
        x = torch.cat([functional.max_pool2d(x, 2), functional.avg_pool2d(x, 2)], 1)
        return head(functional.adaptive_avg_pool2d(x[:, 2:], 1).flatten(1))

    layers = nn.Conv2d(3, 8, 3, 2), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, padding=1, groups=8)
    model = Lambda(forward, *layers, nn.Conv2d(8, 8, 1), nn.Linear(14, 5))
    nodes = only_one_call(delegated(randomized(model), sample(2, 3, 12, 12)))
    # The one clamp helps to carry NaNs past the max pooling.
    assert (nodes["Transpose"], nodes["Hardswish"], nodes["Pad"], nodes["Clamp"]) == (1, 1, 0, 1)


def test_channels_last_layers_between_convolutions_need_no_transpose():
    def forward(x, first, norm, linear, last):
        return last(linear(norm(first(x).permute(0, 2, 3, 1))).permute(0, 3, 1, 2))

    layers = nn.Conv2d(6, 6, 3), nn.LayerNorm(6), nn.Linear(6, 6), nn.Conv2d(6, 6, 1)
    method = delegated(randomized(Lambda(forward, *layers)), sample(6, 6, 8, 8))
    assert only_one_call(method)["Transpose"] == 2


@pytest.mark.parametrize("channels", [1, 4])
def test_softmax_after_a_convolution_on_each_axis(channels):
    model = Lambda(
        lambda x, conv: [conv(x).softmax(dim) for dim in range(4)], nn.Conv2d(channels, 4, 1)
    )
    only_one_call(delegated(model, sample(4, channels, 4, 4).to(memory_format=torch.channels_last)))


def test_windows():
    layers = [
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2, bias=False),
        nn.Conv2d(4, 8, 3, groups=4),
        nn.Conv2d(4, 5, (2, 3), (2, 3)),
        nn.Conv2d(4, 4, 4, padding="same"),
        nn.Conv2d(4, 4, 3, padding=2, padding_mode="reflect"),
        nn.Conv2d(4, 4, 3, padding=1, padding_mode="replicate"),
        nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular"),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1),
        nn.ConvTranspose2d(4, 6, (2, 3), (2, 3), groups=2, dilation=(2, 1)),
        nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        nn.MaxPool2d((2, 3), 1, 1, dilation=2),
        nn.AvgPool2d(3, 2, 1),
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        nn.AdaptiveAvgPool2d((4, 5)),
        nn.Upsample(scale_factor=(2, 3)),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Upsample((5, 13), mode="bilinear", align_corners=True),
        nn.PixelShuffle(2),
        nn.PixelUnshuffle(2),
        nn.PReLU(4),
        nn.BatchNorm2d(4),
        nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 6, 3, 2, 1), nn.MaxPool1d(2), nn.AvgPool1d(2)),
        nn.Sequential(nn.Flatten(2), nn.ConvTranspose1d(4, 2, 4, 2), nn.Conv1d(2, 2, 3, groups=2)),
    ]
    model = Lambda(
        lambda x, *all: {f"{i} {layer}": layer(x) for i, layer in enumerate(all)}, *layers
    )
    only_one_call(delegated(randomized(model), sample(2, 4, 8, 10)))


DYNAMISM = {
    "static": ([None], []),
    "length": ([{2: Dim("n", max=12)}], [(3, 6, 12, 4), (3, 6, 1, 4)]),
    "batch and length": ([{0: Dim("b", max=5), 2: Dim("n", max=12)}], [(5, 6, 9, 4), (1, 6, 2, 4)]),
}


def at_each_size(model, dynamism, dtype=torch.float32, **options):
    shapes, more = DYNAMISM[dynamism]
    if isinstance(model, Lambda):
        shapes = (tuple(shapes),)
    inputs = [(sample(*sizes).to(dtype) + 2,) for sizes in [(3, 6, 5, 4), *more]]
    return delegated(model, *inputs[0], dynamic_shapes=shapes, more_inputs=inputs[1:], **options)


@pytest.mark.parametrize("dynamism", DYNAMISM)
def test_norms(dynamism):
    layers = nn.LayerNorm(4), nn.RMSNorm(4), nn.GroupNorm(2, 6), nn.InstanceNorm2d(6, affine=True)
    model = Lambda(lambda x, *norms: [norm(x) for norm in norms], *layers)
    only_one_call(at_each_size(randomized(model), dynamism))


@pytest.mark.parametrize("dynamism", DYNAMISM)
def test_reductions_and_powers(dynamism):
    def forward(x):
        dims = [0], [1], [2], [3], [1, 3], [0, 2], [1, 2, 3], [0, 1, 2, 3]
        means = {f"mean {d} {keep}": x.mean(d, keep) for d in dims for keep in (False, True)}
        powers = {f"pow {e}": (x.abs() + 1) ** e for e in (2, 3, 4, -1, -2, 0.5, -0.5, 1.5)}
        softmaxes = {f"softmax {dim}": x.softmax(dim) for dim in range(4)}
        others = {"sum": x.sum(), "rows": x.sum(2), "var": x.var(3), "norm": x.norm(dim=1)}
        return means | powers | softmaxes | others

    method = at_each_size(forward, dynamism)
    assert method["delegate_calls"] == 1
    assert outside(method) <= {"full"}  # The count of a dynamic sum.


@pytest.mark.parametrize("dynamism", DYNAMISM)
def test_views_and_slices(dynamism):
    def forward(x):
        y = x.sin()
        first, second = y.chunk(2, -1)
        return {
            "rotated": torch.cat([-second, first], -1),
            "select": y[:, 2] + y[:, -1],
            "from the second on": torch.cat([y, y], 2)[:, :, 1:] * 2,
            "unsqueeze": y.unsqueeze(2) + 1,
            "squeeze": y[:, :1].squeeze(1).exp(),
            "stack": torch.stack([y[:, i] for i in range(6)], 2),
            "permute": y.permute(3, 1, 0, 2),
            "flatten": y.reshape(-1, 4) * 2,
            "expand": y[..., :1].expand(-1, -1, -1, 3),
            "roll": y.roll(2, 1),
            "pad": functional.pad(y, (1, 0, 0, 2), value=3),
            "twice": (y, y.permute(0, 1, 3, 2).permute(0, 1, 3, 2), x[:, None][:, 0]),
        }

    method = at_each_size(forward, dynamism)
    assert method["delegate_calls"] == 1
    assert outside(method) <= {"full"}


def test_sizes_that_must_be_equal_are_still_compared(tmp_path):
    side, program = Dim("side", max=7), tmp_path / "model.pte"
    source = saved(
        tmp_path, lambda x: x.tanh().T, sample(4, 4), dynamic_shapes=[{0: side, 1: side}]
    )
    etlens("compile", source, "--target", "xnnpack", "-o", program)
    assert "must equal dimension 0" in refusal_of_call(program, sample(4, 5))


def test_six_dimensions_are_the_most():
    def forward(x):
        means = [(x * 2).mean(dim, keep) for dim in range(6) for keep in (False, True)]
        return (
            means,
            torch.stack([x, x]).tanh(),
            x.repeat(2, 1, 1, 1, 1, 2),
            x.softmax(1),
            x[..., ::2] * 2,
        )

    delegated(forward, sample(2, 1, 3, 2, 3, 4))


def gelu_spellings(x):
    x, y, z, w = x - 1, x + 1, x + 2, x + 3
    cubic = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    return [
        0.5 * x * (1 + cubic.tanh()),
        y * 0.5 * (1 + torch.erf(y / math.sqrt(2))),
        0.5 * z * (1 + torch.tanh(z * 0.7978845608 * (1 + 0.044715 * z * z))),
        functional.gelu(w, approximate="tanh"),
    ]


@pytest.mark.parametrize(("release", "tanh_nodes"), [("1.6", 3), ("1.5", 0)])
def test_each_spelling_of_gelu_is_one_node_where_the_release_has_it(release, tanh_nodes):
    flags = ["--runtime-version", release]
    method = delegated(lambda x: gelu_spellings(x * 3), sample(4, 50), flags=flags)
    nodes = only_one_call(method)
    assert (nodes["Gelu"], nodes["ApproximateGelu"], nodes["Tanh"]) == (1, tanh_nodes, 0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_special_values_are_pytorchs(dtype, tmp_path):
    def forward(x, y):
        unary = torch.exp, torch.log, torch.sqrt, torch.rsqrt, torch.reciprocal
        return [f(x) for f in unary] + [x.maximum(y), y.maximum(x), x.minimum(y), x**1.5]

    x = torch.tensor([0, 1, -1, INF, math.nan, 4] * 6, dtype=dtype)
    inputs, program = (x, torch.full_like(x, 2)), tmp_path / "model.pte"
    source = saved(tmp_path, forward, *inputs)
    report = etlens_json("compile", source, "--target", "xnnpack", "-o", program)
    assert report["methods"][0]["undelegated"] == []
    (found,) = run_on_upstream(program, [inputs])
    np.testing.assert_allclose(found, forward(*inputs), rtol=2e-3)


def test_the_largest_numbers_give_pytorchs_results():
    x = torch.tensor([88.3, 88.6, 88.72, 88.8, 2e30, 1e38, 3.4e38, -0.0] * 4)
    only_one_call(delegated(lambda x: (x.exp(), x.log(), x.sqrt(), x.rsqrt() * 1e19), x))


def test_a_subnormal_epsilon_keeps_its_effect():
    weight = sample(8, 8)

    def forward(x):
        logs = (functional.linear(x, weight) + 1e-40).log(), x.clamp(min=1e-45).log()
        return *logs, functional.normalize(x, eps=1e-38), (x * x + 1e-40).sum(1).rsqrt()

    method = delegated(forward, torch.zeros(4, 8))
    assert "a tiny constant" in method["undelegated"][0]["reason"]


def test_a_float16_average_does_not_overflow():
    x = (sample(1, 2, 16, 16) + 1000).half()
    only_one_call(delegated(lambda x: functional.avg_pool2d(x, 16), x, tolerance=1e-3))


def test_a_wide_float16_layer_is_added_up_in_blocks():
    model = nn.Sequential(nn.Conv1d(700, 2100, 2), nn.Flatten(), nn.Linear(2100, 4)).half()
    nodes = only_one_call(delegated(model, sample(2, 700, 2).half(), tolerance=3e-3))
    assert (nodes["Convolution"], nodes["FullyConnected"]) == (2, 3)


def test_a_long_sum_does_not_drift():
    x = torch.full((2, 1_000_003), 0.1)
    only_one_call(delegated(lambda x: (x.mean(1), x.T.sum(0), x.sum(), x.var(1)), x))


def test_a_sum_of_nothing_is_zero():
    shapes, empty = [{0: Dim("n", max=8)}], (torch.zeros(0, 4),)
    delegated(lambda x: (x * 2).sum(0), sample(3, 4), dynamic_shapes=shapes, more_inputs=[empty])


@pytest.mark.parametrize(
    "layer", [nn.Conv2d(4, 4, 3), nn.MaxPool2d(2), nn.LayerNorm(6), nn.Softmax(0)], ids=repr
)
def test_a_guard_says_which_node_takes_no_empty_batch(layer, tmp_path):
    source = saved(tmp_path, layer, sample(3, 4, 6, 6), dynamic_shapes=[{0: Dim("n", max=8)}])
    etlens("compile", source, "--target", "xnnpack", "-o", tmp_path / "m.pte")
    message = refusal_of_call(tmp_path / "m.pte", sample(0, 4, 6, 6))
    assert "dimension 0 of the input" in message and "must not be 0" in message


def test_whole_numbers_do_not_depend_on_approximate_kernels():
    def forward(x):
        return x.sqrt().long(), (x.log() / math.log(4)).floor(), (x * 0 + 1).sum().long(), x.tanh()

    method = delegated(forward, torch.arange(1.0, 50) ** 2)
    reasons = {entry["op"]: entry["reason"] for entry in method["undelegated"]}
    assert reasons["aten.sqrt.default"] == "an index or a condition depends on its exact result"
    assert node_counts(method)["Tanh"] == 1


class Attention(nn.Module):
    """Two layers, with four query heads."""

    def __init__(self, attend, key_heads=4):
        super().__init__()
        self.attend = attend
        widths = 32, 8 * key_heads, 8 * key_heads
        self.layers = nn.ModuleList(
            nn.ModuleList(nn.Linear(32, n) for n in widths) for _ in range(2)
        )
        self.norm = nn.LayerNorm(32)

    def forward(self, x, mask):
        for layer in self.layers:
            q, k, v = (each(self.norm(x)).unflatten(-1, (-1, 8)).transpose(1, 2) for each in layer)
            x = x + self.attend(q, k, v, mask).transpose(1, 2).flatten(2)
        return x


def repeated(x):
    return x[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2)


def by_hand(q, k, v, mask):
    scores = (q @ k.mT / math.sqrt(8)).masked_fill(~mask, torch.finfo(q.dtype).min)
    return scores.softmax(-1) @ v


sdpa = functional.scaled_dot_product_attention
ATTENTIONS = {
    "plain": (lambda q, k, v, _: sdpa(q, k, v), 4),
    "causal": (lambda q, k, v, _: sdpa(q, k, v, is_causal=True), 4),
    "bool mask": (sdpa, 4),
    "float mask": (lambda q, k, v, mask: sdpa(q, k, v, torch.where(mask, 0.5, -INF)), 4),
    "grouped": (lambda q, k, v, mask: sdpa(q, k, v, mask, enable_gqa=True), 2),
    "repeated": (lambda q, k, v, mask: sdpa(q, repeated(k), repeated(v), mask), 2),
    "by hand": (by_hand, 4),
}


def masked_tokens(length, batch=2):
    mask = sample(batch, 1, length, length) > 0
    mask[0, 0, 1] = False  # A row that is wholly masked.
    return sample(batch, length, 32), mask


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("kind", ATTENTIONS)
def test_attention_of_any_length_is_one_call(kind, decomposed):
    length = Dim("length", min=2, max=40)
    method = delegated(
        randomized(Attention(*ATTENTIONS[kind])),
        *masked_tokens(7),
        dynamic_shapes=[{1: length}, {2: length, 3: length}],
        more_inputs=[masked_tokens(40), masked_tokens(2)],
        decomposed=decomposed,
    )
    assert method["delegate_calls"] == 1


def test_scales_go_into_weights_and_shared_heads_are_not_repeated():
    model = randomized(Attention(lambda q, k, v, _: sdpa(q, repeated(k), repeated(v)), 2))
    nodes = only_one_call(delegated(model, *masked_tokens(7)))
    # A layer multiplies only by its norm's inverse deviation, and adds an epsilon and a residual.
    assert (nodes["Multiply"], nodes["Add"]) == (2, 4)


def test_a_dynamic_batch_and_length_cut_only_at_the_heads():
    batch, length = Dim("batch", max=4), Dim("length", min=2, max=40)
    method = delegated(
        randomized(Attention(sdpa)),
        *masked_tokens(7),
        dynamic_shapes=[{0: batch, 1: length}, {0: batch, 2: length, 3: length}],
        more_inputs=[masked_tokens(40, 1), masked_tokens(2, 4)],
    )
    assert method["delegate_calls"] <= 5


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2e-2), (torch.bfloat16, 8e-2)])
def test_half_precision(dtype, tolerance):
    def forward(tokens, image, mask, table, attention, stem):
        x = table(tokens) + stem(image).flatten(2).mT
        return functional.gelu(attention(x, mask))

    stem = nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2))
    model = randomized(Lambda(forward, nn.Embedding(9, 32), Attention(sdpa), stem)).to(dtype)
    inputs = torch.randint(9, (2, 4)), sample(2, 3, 6, 6).to(dtype), masked_tokens(4)[1]
    method = delegated(model, *inputs, tolerance=tolerance)
    assert method["delegate_calls"] == 1
    assert outside(method) <= {"embedding", "_to_copy", "where", "any"}


@pytest.mark.parametrize("has_bias", [False, True])
def test_half_precision_convolutions_store_the_weights_that_every_release_takes(has_bias):
    model = nn.Sequential(
        nn.Conv2d(3, 4, 3, bias=has_bias),
        nn.Conv2d(4, 4, 3, groups=4, bias=has_bias),
        nn.ConvTranspose2d(4, 2, 2, bias=has_bias),
    )
    method = delegated(model.half(), sample(1, 3, 7, 7).half(), tolerance=5e-3)
    assert only_one_call(method)["TransposedConvolution"] == 1
    assert "const f32[4, 3, 3, 3]" in str(method) and "const f16" not in str(method)


def test_one_square_weight_either_way_round():
    def forward(x, layer):
        return x @ layer.weight, layer(x), torch.addmm(layer.bias, x, layer.weight).relu()

    nodes = only_one_call(delegated(Lambda(forward, nn.Linear(8, 8)), sample(3, 8)))
    assert nodes == {"FullyConnected": 3}


def test_bodies_of_control_flow_have_calls_of_their_own():
    def forward(x, first, second):
        y = torch.cond(x.max() > 0, lambda x: first(x).relu(), lambda x: second(x), (x,))
        turn = lambda i, y: (i - 1, first(y).tanh())  # noqa: E731
        return torch.while_loop(lambda i, _: i > 0, turn, (torch.tensor(3), y))[1]

    model = Lambda(forward, nn.Linear(8, 8), nn.Linear(8, 8))
    method = delegated(model, sample(2, 8), more_inputs=[(-sample(2, 8).abs(),)])
    assert node_counts(method)["FullyConnected"] == method["delegate_calls"] == 3


class Step(nn.Module):
    """Each scales the shared layer by another factor, and adds that to the shared total."""

    def __init__(self, shared, factor):
        super().__init__()
        self.shared, self.factor = shared, factor

    def forward(self, x):
        self.shared.total.add_(self.shared(x) * self.factor)
        return self.shared.total.tanh()


def test_methods_share_their_state_and_store_each_weight_once(tmp_path):
    shared, x = nn.Linear(256, 256).requires_grad_(False), sample(2, 256) / 4
    shared.register_buffer("total", torch.full((2, 256), 0.5))
    steps = {"up": Step(shared, 2.0), "down": Step(shared, -3.0)}
    for name, step in steps.items():
        torch.export.save(export(step, x), tmp_path / f"{name}.pt2")
    program, files = tmp_path / "model.pte", [f"{name}={tmp_path / name}.pt2" for name in steps]
    report = etlens_json("compile", *files, "--target", "xnnpack", "-o", program)
    assert [method["delegate_calls"] for method in report["methods"]] == [1, 1]
    assert program.stat().st_size < 1.1 * shared.weight.nbytes
    loaded = Runtime.get().load_program(program)
    methods = {name: loaded.load_method(name) for name in steps}
    for name in "up", "down", "down", "up":
        torch.testing.assert_close(methods[name].execute([x])[0], steps[name](x))


def test_an_unrolled_recurrence_does_not_pack_its_weight_for_each_step():
    def unrolled(x, cell):
        state = torch.zeros(1, 384)
        for step in x:
            state = cell(step, state)
        return state

    method = delegated(Lambda(unrolled, nn.RNNCell(4, 384)), sample(40, 1, 4))
    assert method["delegate_calls"] == 1
    assert node_counts(method)["BatchMatrixMultiply"] == 39  # The first is of zeros.


def test_more_arguments_than_a_call_takes():
    def forward(x):
        return [x * (i + 2) for i in range(2100)]

    method = delegated(forward, sample(3))
    assert (method["delegate_calls"], method["undelegated"]) == (2, [])
