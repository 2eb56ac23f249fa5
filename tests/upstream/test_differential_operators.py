"""Whatever compiles of PyTorch's own operator samples gives eager's results, on both runtimes."""

import random

import torch
from differential import problems_of
from operator_samples import VARIANTS, operators, saved_samples

# The quick run always has these, whose lowering goes round a fault of the stock runtime or of half
# precision, and a seeded draw of the others.
DELICATE = (
    *("dist", "logit", "addbmm", "__rpow__", "pow", "sum", "add", "fmod", "hypot", "std", "einsum"),
    *("masked_select", "logspace", "nn.functional.avg_pool3d", "nn.functional.embedding_bag"),
    *("nn.functional.group_norm", "nn.functional.normalize", "nn.functional.softplus"),
    "nn.functional.scaled_dot_product_attention",
    "torch.ops.aten._safe_softmax.default",
    *("fft.hfftn", "linalg.lu_solve", "ormqr", "nanquantile", "polygamma.polygamma_n_1", "frexp"),
)
QUICK_DRAW = 60


def pytest_generate_tests(metafunc):
    if "name" not in metafunc.fixturenames:
        return
    names = sorted(operators())
    if metafunc.config.getoption("--differential") == "quick":
        draw = random.Random(metafunc.config.getoption("--differential-seed"))
        names = sorted({*DELICATE, *draw.sample(names, QUICK_DRAW)})
    metafunc.parametrize("name", names)


def test_samples_are_right_or_refused(name, tmp_path, pytestconfig):
    count = 1 if pytestconfig.getoption("--differential") == "quick" and name not in DELICATE else 3
    seed = pytestconfig.getoption("--differential-seed")
    outcomes = {
        f"{call.folder.name}: {call.title}": problems_of(call)
        for variant in VARIANTS
        for call in saved_samples(operators()[name], variant, count, tmp_path, seed)
    }
    assert not {title: problems for title, problems in outcomes.items() if problems}
    if name in DELICATE:
        assert [] in outcomes.values(), "none of its samples compiled"


def test_a_wrong_result_is_noticed(tmp_path):
    (call,) = saved_samples(operators()["exp"], (torch.float16, 1), 1, tmp_path)
    call.expected = call.exact = [call.expected[0] * 1.01]
    runtimes = [problem.split(":")[0] for problem in problems_of(call)]
    assert runtimes == ["stock", "etlens", "host", "xnnpack-stock", "xnnpack-etlens"]
