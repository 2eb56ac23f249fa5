"""How the files of the XNNPACK target store weights, and that every reader of them agrees."""

import subprocess

import numpy as np
import pytest
import torch
from compile_check import sample, saved
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime
from harness import BUILD, etlens, etlens_json
from torch import nn

TOKENS = torch.tensor([[3, 999, 0, 41]])


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    """The module, and a folder with whole.pte, split.pte, split.ptd and the input."""
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Embedding(1000, 32), nn.Linear(32, 32), nn.RMSNorm(32), nn.Linear(32, 1000, bias=False)
    )
    nn.init.normal_(model[2].weight)
    model[3].weight = model[0].weight
    folder = tmp_path_factory.mktemp("tied")
    np.save(folder / "input_0.npy", TOKENS.numpy())
    command = "compile", saved(folder, model, TOKENS), "--target", "xnnpack"
    etlens(*command, "-o", folder / "whole.pte")
    etlens(*command, "-o", folder / "split.pte", "--weights", folder / "split.ptd")
    return model, folder


def require_right_everywhere(model, inputs, out, program, weights=None):
    mapped = Runtime.get().load_program(program, data_path=weights)
    found = [mapped.load_method("forward").execute([TOKENS])[0].numpy()]

    # The runner reads each segment into memory of its own.
    runner = [BUILD / "etlens-executorch-runner", program, "--input", inputs / "input_0.npy"]
    runner += ["--weights", weights] if weights else []
    subprocess.run([*runner, "--trace", out / "run.etdp", "--output-dir", out / "read"], check=True)
    files = [program, weights] if weights else [program]
    etlens("run", *files, "--inputs", inputs, "--output-dir", out / "ours")
    found += [np.load(out / name / "0/output_0.npy") for name in ("read", "ours")]
    for output in found:
        np.testing.assert_allclose(output, model(TOKENS).detach().numpy(), 1e-4, 1e-4)

    etlens("verify", *files)
    sizes = etlens_json("size", *files)
    assert sizes["duplicates"] == []
    assert "unexplained" not in [row["name"] for row in sizes["parts"]]
    assert sum(row["bytes"] for row in sizes["parts"]) == sum(path.stat().st_size for path in files)


def test_a_tied_table_is_stored_once(tied, tmp_path):
    model, folder = tied
    program = folder / "whole.pte"
    assert program.stat().st_size < 1.1 * model[0].weight.nbytes
    require_right_everywhere(model, folder, tmp_path, program)
    read_back = deserialize_pte_binary(program.read_bytes()).named_data
    assert model[0].weight.detach().numpy().tobytes() in map(bytes, read_back.buffers)


def test_a_new_plan_keeps_the_tied_table(tied, tmp_path):
    model, folder = tied
    etlens("plan", folder / "whole.pte", "-o", tmp_path / "planned.pte")
    assert (tmp_path / "planned.pte").stat().st_size < 1.1 * model[0].weight.nbytes
    require_right_everywhere(model, folder, tmp_path, tmp_path / "planned.pte")


def test_the_weights_file_takes_the_delegates_weights_too(tied, tmp_path):
    model, folder = tied
    assert (folder / "split.pte").stat().st_size < model[1].weight.nbytes
    assert (folder / "split.ptd").stat().st_size < 1.1 * model[0].weight.nbytes
    require_right_everywhere(model, folder, tmp_path, folder / "split.pte", folder / "split.ptd")


def test_a_file_of_many_small_weights_is_no_larger_than_upstreams(tmp_path):
    model = nn.Sequential(*(nn.Conv2d(4, 4, 1) for _ in range(8)))
    source = saved(tmp_path, model, sample(1, 4, 5, 5))
    etlens("compile", source, "--target", "xnnpack", "-o", tmp_path / "model.pte")
    edge = to_edge_transform_and_lower(
        torch.export.load(source), partitioner=[XnnpackPartitioner()]
    )
    assert (tmp_path / "model.pte").stat().st_size <= len(edge.to_executorch().buffer)
