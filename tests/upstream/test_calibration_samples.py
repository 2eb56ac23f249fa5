"""`compile` takes its samples as torch's objects, and holds them to the export's rules."""

import etlens
import pytest
import torch
from torch import nn
from torch.export import Dim, export
from torch.utils.data import DataLoader, TensorDataset


class Masked(nn.Module):
    def __init__(self):
        super().__init__()
        self.scores = nn.Linear(32, 32)

    def forward(self, x, mask):
        return (self.scores(x) + mask).softmax(-1)


MASK = torch.full((4, 32), -torch.inf).triu(9)
ROWS = torch.randn(80, 32, generator=torch.Generator().manual_seed(0))
CALLS = [(x, MASK) for x in ROWS.split(4)]


def quantized(exported, calibrate):
    return etlens.compile(exported, target="xnnpack", quantize="int8", calibrate=calibrate)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_tuples_keywords_and_a_loader_give_the_same_program(dtype):
    calls = [(x.to(dtype), mask.to(dtype)) for x, mask in CALLS]
    exported = export(Masked().to(dtype), (), {"x": calls[0][0], "mask": calls[0][1]})
    expected = quantized(exported, calls)
    assert expected.compilation.quantization.snr_db > 25
    loader = DataLoader(TensorDataset(*map(torch.cat, zip(*calls, strict=True))), batch_size=4)
    for samples in loader, ({"mask": mask, "x": x} for x, mask in calls):
        assert quantized(exported, samples).buffer == expected.buffer
    with pytest.raises(etlens.Error, match=r"sample 0: .* should have the keys"):
        quantized(exported, [{"x": calls[0][0]}])


def test_a_sample_must_pass_the_guards():
    rows = {0: Dim("rows", max=8)}
    exported = export(Masked(), CALLS[0], dynamic_shapes=(rows, rows))
    with pytest.raises(etlens.Error, match=r"sample 20: .* dimension 0 of the input mask"):
        quantized(exported, [*CALLS, (ROWS[:3], MASK)])
