"""Upstream's own tools read the records and the weight files that we compile."""

import zipfile

import numpy as np
import pytest
import torch
from executorch.devtools import Inspector, parse_etrecord
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.extension.pybindings.portable_lib import _load_for_executorch
from fixture_calls import call_folders, inputs_of
from harness import MODELS, etlens
from torch.export import Dim
from torch.utils._pytree import tree_leaves
from upstream_runner import trace_on_upstream

pytestmark = pytest.mark.filterwarnings("ignore")


def compiled(source, folder, *flags):
    program, record = folder / "model.pte", folder / "model.etrecord"
    etlens("compile", source, "-o", program, "--record", record, *flags)
    return program, str(record)


def recorded(module, inputs, folder, **options):
    torch.export.save(torch.export.export(module, inputs, **options), folder / "model.pt2")
    return parse_etrecord(compiled(folder / "model.pt2", folder)[1])


def run_graph(program, inputs):
    """Interprets the edge graph, which works only if each node fits its operator's schema."""
    weights, inputs = program.state_dict | program.constants, iter(inputs)
    specs = program.graph_signature.input_specs
    values = [weights[spec.target] if spec.target else next(inputs) for spec in specs]
    return torch.fx.Interpreter(program.graph_module).run(*values, enable_io_processing=False)


def assert_gives_expected(outputs, call_folder):
    count = len(list(call_folder.glob("expected_*.npy")))
    assert len(outputs) >= count > 0
    for index, found in enumerate(outputs[-count:]):
        expected = np.load(call_folder / f"expected_{index}.npy")
        np.testing.assert_allclose(found, expected, 1e-4, 1e-4)


def tensors_in(call_folder):
    return [torch.from_numpy(np.load(path)) for path in inputs_of(call_folder)]


@pytest.mark.parametrize(
    "name", ["mlp", "cnn", "transformer", "several_results", "stateful", "dynamic", "containers"]
)
def test_the_inspector_traces_each_kernel_to_its_source(name, tmp_path):
    program, record = compiled(MODELS / name / "model.pt2", tmp_path)
    trace_on_upstream(MODELS / name, tmp_path, program=program)
    inspector = Inspector(etdump_path=str(tmp_path / "run.etdp"), etrecord=record)
    kernels = [
        event
        for event in inspector.event_blocks[1].events
        if event.name.startswith("native_call_") and event.name != "native_call_copy_"
    ]
    assert kernels
    for event in kernels:
        (op_type,) = event.op_types
        assert op_type.split(".")[1] == event.name.removeprefix("native_call_").split(".")[0]
        assert all("File " in trace for trace in event.stack_traces.values())
        assert all(event.module_hierarchy.values())

    call = call_folders(MODELS / name)[0]
    assert_gives_expected(run_graph(inspector.get_exported_program(), tensors_in(call)), call)


class Assorted(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 6)

    def forward(self, x, options):
        rows = x.shape[0]
        y = self.linear(x) * options["gain"]
        return (
            torch.full((rows + 1, 2), 3, dtype=torch.int32),
            torch.arange(rows // 2, dtype=torch.float64),
            y.to(torch.float16).masked_fill(y > 0, -torch.inf),
            y[:, torch.tensor([2, 0])].reshape(rows * 2) * (rows / 4),
            *y.split([2, 4], dim=1),
            *y.max(dim=1),
            torch.nonzero(y > 0),
            2.5,
            True,
        )


def test_a_dynamic_graph_computes_what_its_module_does(tmp_path):
    module, inputs = Assorted(), (torch.randn(5, 4), {"gain": 1.5})
    shapes = ({0: Dim("rows", min=4, max=8)}, {"gain": None})
    record = recorded(module, inputs, tmp_path, dynamic_shapes=shapes)
    program = record.edge_dialect_program
    torch.testing.assert_close(program.example_inputs, (inputs, {}))
    torch.testing.assert_close(record._representative_inputs, tree_leaves(inputs))
    longer = (torch.randn(8, 4), inputs[1])
    torch.testing.assert_close(run_graph(program, tree_leaves(longer)), module(*longer))


def test_each_method_has_its_graph_and_every_checksum_holds(tmp_path):
    sources = [f"{name}={MODELS / name / 'model.pt2'}" for name in ("mlp", "cnn")]
    _, record = compiled(sources[0], tmp_path, sources[1])
    assert set(parse_etrecord(record).edge_dialect_program) == {"mlp", "cnn"}
    with zipfile.ZipFile(record) as archive:
        assert archive.testzip() is None


def test_its_parser_reads_our_program(tmp_path):
    program, _ = compiled(MODELS / "stateful" / "model.pt2", tmp_path)
    (plan,) = deserialize_pte_binary(program.read_bytes()).program.execution_plan
    assert plan.name == "forward"
    assert plan.chains[0].inputs == plan.inputs


def test_its_runtime_loads_our_external_weights(tmp_path):
    weights = tmp_path / "model.ptd"
    program, _ = compiled(MODELS / "cnn" / "model.pt2", tmp_path, "--weights", weights)
    call = call_folders(MODELS / "cnn")[0]
    module = _load_for_executorch(str(program), str(weights))
    assert_gives_expected(module.forward(tensors_in(call)), call)
