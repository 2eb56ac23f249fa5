"""What `compile` and `doctor` say of a program, and programs for older runtimes."""

import subprocess

import numpy as np
import torch
from compile_check import check, sample, saved
from harness import BUILD, etlens, etlens_json
from torch import nn

OLDEST = ["--runtime-version", "1.0"]
LENGTH = torch.export.Dim("length", min=3, max=12)


def choose_by_size(x):
    n = x.shape[0]
    return {
        "integer": x * torch.sym_ite(n > 5, n, n - 1),
        "real": x * torch.sym_max(n / 4, 1.5),
        "boolean": x * torch.sym_ite((n > 4) & (n != 7), n + 1, n + 3),
    }


def test_choices_between_sizes_need_no_newer_prim_op():
    check(
        choose_by_size,
        sample(6, 2),
        dynamic_shapes=[{0: LENGTH}],
        more_inputs=[(sample(n, 2),) for n in (3, 5, 7, 12)],
        flags=OLDEST,
    )


def test_an_even_adaptive_pool_needs_no_newer_kernel():
    check(nn.AdaptiveAvgPool2d((2, 3)), sample(1, 2, 8, 6), flags=OLDEST)


class Step(nn.Module):
    def forward(self, x):
        return (x * x).cumsum(1)


def test_hundreds_of_undelegated_operators_are_listed_in_a_few_lines(tmp_path):
    model = nn.Sequential(*(Step() for _ in range(100)))
    for letter in "abcdefghij":
        model.add_module(letter, Step())
    source = saved(tmp_path, model, sample(2, 3))
    command = "compile", source, "--target", "xnnpack", "-o", tmp_path / "model.pte"
    (method,) = etlens_json(*command)["methods"]
    assert sum("cumsum" in each["op"] for each in method["undelegated"]) == 110
    text = etlens(*command).stdout
    assert "    *: cumsum (100) at" in text and "    a: cumsum at" in text
    assert "and 5 more, which --format json lists" in text
    assert len(text.splitlines()) < 25


def test_a_costly_operator_outside_gets_no_advice_on_upstreams_partitioner(tmp_path):
    x = sample(256, 256)
    source = saved(tmp_path, lambda x: (x.double() @ x.double()).float().sigmoid(), x)
    program, record, trace = (tmp_path / f"model.{suffix}" for suffix in ("pte", "record", "etdp"))
    made = etlens_json("compile", source, "--target", "xnnpack", "-o", program, "--record", record)
    (reason,) = [each["reason"] for each in made["methods"][0]["undelegated"] if "mm" in each["op"]]
    np.save(tmp_path / "x.npy", x)
    runner = [BUILD / "etlens-executorch-runner", program, "--input", tmp_path / "x.npy"]
    subprocess.run([*runner, "--repeat", "3", "--trace", trace], check=True)
    for files in [program, record, trace], [program, record], [program, trace], [record, trace]:
        findings = etlens_json("doctor", *files)["findings"]
        (found,) = [each for each in findings if each["title"] == "mm is not delegated"]
        assert (reason in found["evidence"]) == (record in files)
        assert (found["share"] is not None) == (trace in files)
        assert not [word for word in ("partitioner", "compile", "bmm") if word in found["advice"]]


class CachingLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(8, 8)
        self.register_buffer("cache", torch.zeros(4, 8))

    def forward(self, x, position):
        self.cache[position] = self.project(x).erf()
        return x @ self.cache.T @ self.cache


class CachingModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(CachingLayer() for _ in range(4))

    def forward(self, x, position):
        for layer in self.layers:
            x = layer(x, position)
        return x


def test_doctor_does_not_blame_an_operator_for_the_cuts_of_a_cache(tmp_path):
    source = saved(tmp_path, CachingModel(), sample(1, 8), torch.tensor([1]))
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    made = etlens_json("compile", source, "--target", "xnnpack", "-o", program, "--record", record)
    assert made["methods"][0]["delegate_calls"] == 5
    for files in [program, record], [program]:
        assert etlens_json("doctor", *files)["findings"] == []
