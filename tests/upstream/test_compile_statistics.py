"""Order statistics, distinct elements, special functions and random draws."""

import numpy as np
import pytest
import torch
from compile_check import TARGETS, check, run_on_etlens, run_on_upstream, sample, saved
from harness import etlens
from torch import special
from torch.export import Dim


def test_order_statistics_of_any_length():
    def statistics(x):
        with_nan = torch.where(x > 1.5, torch.nan, x)
        shares = torch.tensor([0.0, 0.3, 1.0])
        return {
            "median": (x.median(), *x.median(1), with_nan.nanmedian(1).values),
            "kth": tuple(x.kthvalue(2, 1, keepdim=True)),
            "quantile": (x.quantile(shares, 1), with_nan.nanquantile(0.4, 1, keepdim=True)),
            "mode": x.round().mode(1).values,
            "histogram": (x.histc(4), x.histc(3, -1, 1)),
        }

    more = [(sample(3, length),) for length in (2, 40)]
    check(statistics, sample(3, 9), dynamic_shapes=[{1: Dim.DYNAMIC(max=40)}], more_inputs=more)


def test_medians_of_nothing_and_of_nans():
    def medians(x):
        chosen = x[x > 0]
        return chosen.median(), chosen.nanmedian(), *torch.where(x > 0, x, torch.nan).median(1)

    check(medians, sample(3, 9), more_inputs=[(-sample(3, 9).abs(),)])


def test_an_indexed_reduction_of_nothing_or_of_a_nan():
    def largest(x, index, source):
        kept = index >= 0
        return x.index_reduce(0, index[kept], source[kept], "amax")

    x, index, source = sample(4), torch.tensor([3, 1, 3]), sample(3, seed=1)
    with_nan = torch.tensor([1.0, torch.nan, 2.0])
    check(largest, x, index, source, more_inputs=[(x, -index, source), (x, index, with_nan)])


def test_a_factorization_that_only_reports_raises_no_alarm():
    check(lambda a: torch.linalg.cholesky_ex(a)[1], torch.tensor([[1.0, 2], [2, 1]]))


def test_a_quotient_is_exact_before_it_is_rounded():
    def cells(x, size):
        return (x / 49).floor(), (x / size).long()

    check(cells, torch.arange(200.0) * 49, torch.tensor(49.0))


def test_distinct_elements_and_rows():
    def distinct(x):
        both = {"return_inverse": True, "return_counts": True}
        counts = torch.bincount(x.flatten(), minlength=2)
        torch._check(counts.shape[0] <= 8)
        return {
            "values": torch.unique(x),
            "elements": torch.unique(x, **both),
            "rows": torch.unique(x, dim=0, **both),
            "columns": torch.unique(x, dim=1, **both),
            "runs": torch.unique_consecutive(x, **both),
            "counts": counts,
        }

    x = torch.randint(0, 3, (4, 12, 2))
    check(distinct, x[0], more_inputs=[(x[1],), (x[2] * 0,), (x[3] * 3,)])


def test_every_form_of_indexed_update():
    def updates(x, index, source):
        one = index[0] * 0
        return {
            "add": (x.index_add(1, index, source, alpha=2), x[0, 0].index_add(0, one, x[1, 1])),
            "copy": (x.index_copy(-1, index[:2].long(), source[:, :2]),),
            "fill": (x.index_fill(1, -index.long(), 7), x.index_fill(0, one.long(), x[1, 1])),
            "reduce": [
                x.index_reduce(1, index, source, how, include_self=includes)
                for how in ("prod", "mean", "amax", "amin")
                for includes in (False, True)
            ],
        }

    for dtype in (torch.int32, torch.int64):
        check(updates, sample(2, 4), torch.tensor([3, 1, 3], dtype=dtype), sample(2, 3, seed=1))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-6), (torch.float64, 1e-9)])
def test_special_functions_from_end_to_end(dtype, tolerance):
    def functions(x, p):
        return {
            "gamma": (x.lgamma(), x.digamma(), x.abs().polygamma(1), x.polygamma(2)),
            "error": (p.erfinv(), (-p).erfinv(), special.ndtri(p)),
            "tails": (special.erfcx(x.abs()), special.log_ndtr(x)),
        }

    x = torch.tensor([-30.5, -2.25, -1e-3, 1e-9, 0.5, 1, 1.46, 2, 9.9, 171, 1e15], dtype=dtype)
    p = torch.tensor([1e-30, 1e-6, 0.1, 0.5, 0.9, 0.999, 1 - 2**-20], dtype=dtype)
    check(functions, x, p, tolerance=tolerance)


def draws(function, weights, folder):
    """The results of one call, for each target on each runtime."""
    source = saved(folder, function, weights)
    for target in TARGETS:
        program = folder / f"{target}.pte"
        etlens("compile", source, "--target", target, "-o", program, "--record", folder / "r")
        etlens("compare", program, folder / "r", source)
        for run in (run_on_upstream, run_on_etlens):
            yield from run(program, [(weights,)])


def test_multinomial_follows_its_weights(tmp_path):
    def draw(weights):
        rows = weights.expand(20_000, -1)
        return rows.multinomial(1), weights.multinomial(20_000, True), rows.multinomial(3)

    weights = torch.tensor([0.0, 2.0, 0.0, 5.0, 3.0, 0.0])
    for one, replaced, three in draws(draw, weights, tmp_path):
        for firsts in (one[:, 0], replaced, three[:, 0]):
            shares = np.bincount(firsts, minlength=6) / len(firsts)
            np.testing.assert_allclose(shares, weights / 10, rtol=0.1)
        assert (np.sort(three) == [1, 3, 4]).all()


def test_other_draws_have_their_means(tmp_path):
    def draw(x):
        return (
            x.bernoulli(),
            x.clone().uniform_(2, 4),
            x.clone().exponential_(4),
            torch.normal(x, 2.0) ** 2,
            torch.randint_like(x, 2, 5),
            torch.randperm(len(x)).sort().values,
        )

    for results in draws(draw, torch.full([40_000], 0.3), tmp_path):
        means = [result.mean() for result in results]
        np.testing.assert_allclose(means, [0.3, 3, 0.25, 4.09, 3, 19_999.5], rtol=0.06)
