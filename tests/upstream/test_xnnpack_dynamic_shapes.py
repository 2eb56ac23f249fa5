"""A blob is compiled once, so it must be right at every shape that its bounds admit."""

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from harness import etlens, etlens_json
from torch import nn
from torch.export import Dim

pytestmark = pytest.mark.filterwarnings("ignore")


class Broadcasts(nn.Module):
    def forward(self, column, row):
        return torch.maximum(column * row + row, column).softmax(-1)


class Products(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(4, 4)

    def forward(self, queries, keys):
        weights = torch.bmm(self.project(queries), keys.permute(0, 2, 1)).softmax(-1)
        return torch.cat([queries + torch.bmm(weights, keys), keys], 1)


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide = nn.ModuleList(nn.Conv2d(3, 3, 3, 2, 1) for _ in range(2))
        self.narrow = nn.ModuleList(nn.Conv2d(3, 3, 1, 2) for _ in range(2))
        self.up = nn.ConvTranspose2d(3, 2, 2, 2)

    def forward(self, x):
        x = nn.functional.max_pool2d(x, 3, 1, 1)
        for wide, narrow in zip(self.wide, self.narrow, strict=True):
            x = (wide(x) + narrow(x)).relu()
        return self.up(x)


class Reshapes(nn.Module):
    """Each step ties the rows of two tensors, which the program does not say."""

    def __init__(self):
        super().__init__()
        self.steps = nn.ModuleList(nn.Linear(3, 3) for _ in range(24))

    def forward(self, x):
        for step in self.steps:
            x = (x + step(x.view(-1, 3)).view(-1, 6)).tanh()
        return x


BATCH, ROWS, COLUMNS = Dim("batch", max=3), Dim("rows", max=6), Dim("columns", max=7)
HEIGHT, WIDTH = (4 * Dim(name, min=2, max=4) for name in ("height", "width"))


class AfterCond(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(6, 4)

    def forward(self, x):
        return self.linear(torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)))


# For each model its dynamic dimensions, and the shapes of its inputs in each call.
CASES = {
    Broadcasts: (
        ({0: ROWS}, {1: COLUMNS}),
        [[(rows, 1), (1, columns)] for rows, columns in ((3, 4), (1, 7), (6, 1), (1, 1))],
    ),
    Products: (
        ({0: BATCH, 1: ROWS}, {0: BATCH, 1: COLUMNS}),
        [[(n, q, 4), (n, k, 4)] for n, q, k in ((2, 3, 5), (1, 1, 7), (3, 6, 1), (3, 6, 7))],
    ),
    Images: (
        ({0: BATCH, 2: HEIGHT, 3: WIDTH},),
        [[(2, 3, 12, 8)], [(1, 3, 8, 16)], [(3, 3, 16, 16)], [(1, 3, 8, 8)]],
    ),
    AfterCond: (({0: ROWS},), [[(rows, 6)] for rows in (3, 2, 6)]),
    Reshapes: (({0: ROWS},), [[(rows, 6)] for rows in (3, 1, 6, 2)]),
}


@pytest.mark.parametrize("make", CASES, ids=lambda make: make.__name__)
def test_each_shape_gives_pytorchs_outputs(make, tmp_path):
    dynamic, shapes = CASES[make]
    model = make().eval()
    calls = [tuple(map(torch.randn, call)) for call in shapes]
    exported = torch.export.export(model, calls[0], dynamic_shapes=dynamic)
    lowered = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    program = tmp_path / "model.pte"
    program.write_bytes(lowered.to_executorch().buffer)
    assert etlens_json("show", program)["methods"][0]["backends"] == ["XnnpackBackend"]

    flags = []
    for number, inputs in enumerate(calls):
        (folder := tmp_path / str(number)).mkdir()
        for index, tensor in enumerate(inputs):
            np.save(folder / f"input_{index}.npy", tensor.numpy())
        flags += ["--inputs", folder]
    for mode in ("tuned", "faithful", "plain"):
        result = etlens("run", program, *flags, "--mode", mode, "--output-dir", tmp_path / mode)
        assert result.stderr == ""
        for number, inputs in enumerate(calls):
            found = np.load(tmp_path / mode / str(number) / "output_0.npy")
            np.testing.assert_allclose(found, model(*inputs).detach(), 1e-4, 1e-4, strict=True)
