"""Operators that become loops: recurrent layers, detectors' boxes and small linear algebra."""

import contextlib

import pytest
import torch
from compile_check import check, export, refusal_of_call, run_on_upstream, sample, saved
from harness import etlens
from torch import linalg, nn
from torch.export import Dim, _patches
from torchvision import ops

LENGTH = Dim.DYNAMIC(max=50)


@contextlib.contextmanager
def any_length():
    """torch remembers how it last exported these, whatever has been patched since."""
    caches = torch.ops.aten.lstm.input._dispatch_cache, torch.ops.aten.gru.input._dispatch_cache
    with contextlib.ExitStack() as stack:
        for cache in caches:
            cache.clear()
            stack.callback(cache.clear)
        stack.enter_context(_patches.register_lstm_while_loop_decomposition())
        stack.enter_context(_patches.register_gru_while_loop_decomposition())
        yield


class Recurrent(nn.Module):
    def __init__(self, kind, **settings):
        super().__init__()
        self.layers = kind(4, 6, **settings)

    def forward(self, x):
        return self.layers(x)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (nn.LSTM, {"num_layers": 2, "bidirectional": True, "proj_size": 3}),
        (nn.GRU, {"num_layers": 2, "bidirectional": True, "bias": False}),
    ],
)
def test_a_recurrent_layer_of_any_length_and_batch(kind, settings):
    shapes = [{0: Dim.DYNAMIC(max=4), 1: LENGTH}]
    more = [(sample(batch, length, 4),) for batch, length in ((1, 1), (4, 50), (2, 3))]
    model = Recurrent(kind, batch_first=True, **settings)
    with any_length():
        check(model, sample(3, 7, 4), dynamic_shapes=shapes, more_inputs=more)


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU, nn.RNN])
def test_a_long_sequence_makes_no_long_program(kind):
    method = check(
        Recurrent(kind, bidirectional=True), sample(300, 2, 4), targets=["xnnpack", "portable"]
    )
    assert len(method["instructions"]) < 100


def test_an_empty_sequence_fails_the_call(tmp_path):
    with any_length():
        source = saved(tmp_path, Recurrent(nn.GRU), sample(7, 2, 4), dynamic_shapes=[{0: LENGTH}])
    etlens("compile", source, "-o", tmp_path / "m.pte")
    assert "must not be empty" in refusal_of_call(tmp_path / "m.pte", sample(0, 2, 4))


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (linalg.inv, "must not be singular"),
        (lambda a: linalg.solve(a, a), "must not be singular"),
        (linalg.lu_factor, "must not be singular"),
        (lambda a: linalg.inv_ex(a, check_errors=True), "must not be singular"),
        (torch.cholesky_inverse, "must not be singular"),
        (linalg.cholesky, "must be positive definite"),
    ],
)
@pytest.mark.parametrize("decomposed", [False, True], ids=["whole", "decomposed"])
def test_a_singular_matrix_fails_the_call(function, rule, decomposed, tmp_path):
    sound = torch.eye(2).repeat(2, 1, 1)
    exported = export(function, sound)
    torch.export.save(exported.run_decompositions() if decomposed else exported, tmp_path / "m.pt2")
    etlens("compile", tmp_path / "m.pt2", "-o", tmp_path / "m.pte")
    assert list(run_on_upstream(tmp_path / "m.pte", [(sound,)]))
    singular = torch.stack([torch.eye(2), torch.tensor([[1.0, 0], [0, 0]])])
    assert rule in refusal_of_call(tmp_path / "m.pte", singular)


def boxes(count, seed=0):
    corners = sample(count, 2, seed=seed) * 4 + 8
    return torch.cat([corners, corners + sample(count, 2, seed=seed + 1).abs() * 8], 1)


def test_suppression_keeps_any_number_of_boxes():
    def detect(boxes, scores):
        is_likely = scores > 0
        kept = ops.nms(boxes[is_likely], scores[is_likely], 0.3)
        return kept, boxes[is_likely][kept]

    same = boxes(1).expand(60, 4).clone()
    tied = sample(60).sign()
    more = [(same, sample(60)), (boxes(60), -torch.ones(60)), (boxes(60, 2), tied)]
    check(detect, boxes(60), sample(60, seed=3), more_inputs=more)


def test_an_overlap_equal_to_the_threshold_goes_as_in_torchvision():
    pair = torch.tensor([[0.0, 0, 10, 10], [0, 0, 10, 3], [0, 0, 10, 5]])
    check(lambda b, s: [ops.nms(b, s, t) for t in (0.3, 0.5)], pair, torch.tensor([3.0, 2, 1]))


@pytest.mark.parametrize("ratio", [2, 3, -1])
def test_regions_of_any_number_are_aligned(ratio):
    def align(images, regions):
        return [ops.roi_align(images, regions, (2, 3), 0.5, ratio, way) for way in (False, True)]

    def regions(count):
        return torch.cat([torch.arange(count)[:, None] % 2, boxes(count, count) - 4], 1)

    images = sample(2, 3, 7, 9)
    more = [(images, regions(count)) for count in (0, 1, 12)]
    shapes = None, {0: Dim.DYNAMIC(max=12)}
    check(align, images, regions(5), dynamic_shapes=shapes, more_inputs=more)


@pytest.mark.parametrize("decomposed", [False, True])
@pytest.mark.parametrize("size", [1, 3, 8])
def test_small_matrices(size, decomposed):
    def algebra(a, b):
        positive = a @ a.mT + torch.eye(size)
        lower = linalg.cholesky(positive)
        return {
            "inverse": linalg.inv(a),
            "determinant": (linalg.det(a), *linalg.slogdet(a)),
            "solve": (linalg.solve(a, b), linalg.solve(a, b[..., 0])),
            "cholesky": (lower, torch.cholesky_solve(b, lower)),
            "triangular": linalg.solve_triangular(lower, b.mT, upper=False, left=False),
            "qr": tuple(linalg.qr(a)),
            "exponential": linalg.matrix_exp(a - a.mT),
        }

    # Without a swap of rows, the first pivot would be zero.
    a = sample(3, size, size) + 4 * torch.eye(size).flip(0)
    a[0, 0, 0] = size == 1
    more = [(a[:1], sample(1, size, 2))]
    shapes = [{0: Dim("batch", max=3)}] * 2
    check(
        algebra,
        a,
        sample(3, size, 2),
        dynamic_shapes=shapes,
        more_inputs=more,
        decomposed=decomposed,
    )


def test_a_singular_matrix_has_its_determinant_and_its_info():
    def algebra(a):
        return linalg.det(a), linalg.lu_factor_ex(a).info

    check(algebra, torch.tensor([[1.0, 2, 3], [2, 4, 6], [0, 0, 1]]))
