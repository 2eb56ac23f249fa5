"""Random graphs give eager's results at every size that the export accepts, and fail at others."""

import itertools
import re

import torch
from compile_check import TARGETS, check, export, refusal_of_call
from harness import etlens
from random_graphs import COLUMNS, ROWS, RandomGraph, inputs_of, random_steps
from torch.export import Dim

EXAMPLE = inputs_of(5, 4)
# These let the export narrow the ranges, or add guards, where a step needs it.
DYNAMIC_SHAPES = (
    {0: Dim.AUTO(min=ROWS[0], max=ROWS[1]), 1: Dim.AUTO(min=COLUMNS[0], max=COLUMNS[1])},
    {0: Dim.AUTO(min=COLUMNS[0], max=COLUMNS[1])},
)


def pytest_generate_tests(metafunc):
    count = 12 if metafunc.config.getoption("--differential") == "quick" else 300
    first = metafunc.config.getoption("--differential-seed") * 1000
    metafunc.parametrize("seed", range(first, first + count))


def accepts(module, inputs):
    try:
        module(*inputs)
    except AssertionError:
        return False
    return True


def test_graph(seed, tmp_path):
    steps = random_steps(seed)
    exported = export(RandomGraph(steps), *EXAMPLE, dynamic_shapes=DYNAMIC_SHAPES)
    torch.export.save(exported, tmp_path / "model.pt2")
    # Every size in the ranges, since a bound need not lie at a corner, and the next ones beyond.
    sizes = itertools.product(range(ROWS[0], ROWS[1] + 2), range(COLUMNS[0] - 1, COLUMNS[1] + 2))
    calls = [inputs_of(*each) for each in sizes]
    guarded = exported.module()
    accepted, rejected = [], []
    for inputs in calls:
        (accepted if accepts(guarded, inputs) else rejected).append(inputs)

    check(
        RandomGraph(steps),
        *EXAMPLE,
        dynamic_shapes=DYNAMIC_SHAPES,
        more_inputs=accepted,
        tolerance=1e-3,
    )
    for target in TARGETS:
        program = tmp_path / f"{target}.pte"
        etlens("compile", tmp_path / "model.pt2", "--target", target, "-o", program)
        for inputs in rejected[::3]:
            assert re.search("must|requires|expected", refusal_of_call(program, *inputs))
